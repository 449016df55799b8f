//! The target branches: the long-lived ones that work is merged into.

use gix_glob::wildmatch::Mode;

/// The branches that are targets if `abcd.targets` is not set. Release branches are targets then too.
const USUAL_NAMES: [&str; 4] = ["main", "master", "develop", "trunk"];

/// The patterns of `abcd.targets`. The default branch is always a target, whatever they say.
#[derive(Clone, Debug, Default)]
pub struct TargetNames(pub Vec<String>);

/// Where to look for target branches.
pub enum Place<'a> {
    /// A target may have exactly this name.
    Name(&'a str),
    /// A target's name may start with this.
    Prefix(&'a str),
}

impl TargetNames {
    /// Whether the patterns make `branch` a target. With no patterns, the usual names and release branches are targets.
    pub fn matches(&self, branch: &str) -> bool {
        if self.0.is_empty() {
            return USUAL_NAMES.contains(&branch) || is_release_branch(branch);
        }
        matches_globs(&self.0, branch)
    }

    /// Lists places to look, such that every target is found in one of them. A search then need not list every branch.
    pub fn places(&self) -> Vec<Place<'_>> {
        if self.0.is_empty() {
            return USUAL_NAMES.map(Place::Name).into_iter().chain([Place::Prefix("release")]).collect();
        }
        let wanted =
            self.0.iter().filter(|glob| !glob.starts_with('!')).map(|glob| glob.trim_start_matches("refs/heads/"));
        let place = |glob| match str::split_once(glob, ['*', '?', '[', '\\']) {
            Some((prefix, _)) => Place::Prefix(prefix),
            None => Place::Name(glob),
        };
        wanted.map(place).collect()
    }
}

/// Whether a branch matches a list of globs. The last glob that matches decides, and one that starts with `!` says no.
pub fn matches_globs(globs: &[String], branch: &str) -> bool {
    let matches = |pattern: &&String| {
        let glob = pattern.trim_start_matches('!').trim_start_matches("refs/heads/");
        gix_glob::wildmatch(glob.into(), branch.into(), Mode::empty())
    };
    globs.iter().rfind(matches).is_some_and(|pattern| !pattern.starts_with('!'))
}

/// Whether a name is `release/` or `release-` and then only a version, such as `1.x` or `v2.0`.
fn is_release_branch(branch: &str) -> bool {
    let Some(version) = branch.strip_prefix("release").and_then(|rest| rest.strip_prefix(['/', '-'])) else {
        return false;
    };
    let version = version.strip_prefix('v').unwrap_or(version);
    let is_part = |part: &str| {
        part.eq_ignore_ascii_case("x") || (!part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()))
    };
    version.starts_with(|c: char| c.is_ascii_digit()) && version.split('.').all(is_part)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_names_count_until_the_team_lists_its_own() {
        let usual = TargetNames::default();
        assert!(["develop", "release/1.x", "release-v2.0", "release/2026.12"].iter().all(|name| usual.matches(name)));
        for name in
            ["release/notes", "release/1.x-fix", "release/1.x/fix", "release-please--main", "developer", "release/"]
        {
            assert!(!usual.matches(name), "{name}");
        }
        let own = TargetNames(vec!["stable/*".to_owned(), "!stable/old".to_owned()]);
        assert_eq!(["stable/3", "stable/old", "develop"].map(|name| own.matches(name)), [true, false, false]);
    }
}
