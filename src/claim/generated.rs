//! Files marked `linguist-generated`, which everybody rewrites and nobody can hold.

use std::collections::HashMap;

use gix_attributes::StateRef;
use gix_attributes::parse::{Iter, Kind};
use gix_glob::Pattern;
use gix_glob::pattern::{Case, Mode as Flags};
use gix_glob::wildmatch::Mode;

#[derive(Clone, Debug, Default)]
pub struct Generated {
    /// The lines of a `.gitattributes` that set or unset the mark. The last that matches decides.
    rules: Vec<(Pattern, bool)>,
    /// What is known of the paths in play. A pattern that matches a directory says nothing of what is in it.
    pub kinds: HashMap<String, PathKind>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PathKind {
    File,
    Directory,
}

/// Whether one line's attributes set the mark or unset it, if they name it at all.
fn mark(assignments: Iter<'_>, macros: &HashMap<String, Option<bool>>) -> Option<bool> {
    let said = assignments.flatten().filter_map(|assignment| match (assignment.name.as_str(), assignment.state) {
        ("linguist-generated", StateRef::Value(value)) => Some(value.as_bstr() != "false"),
        ("linguist-generated", state) => Some(state == StateRef::Set),
        (name, StateRef::Set) => *macros.get(name)?,
        _ => None,
    });
    said.last()
}

impl Generated {
    /// Like git, this passes over a line that it cannot parse.
    pub fn parse(attributes: &[u8]) -> Self {
        let lines = || gix_attributes::parse(attributes).flatten();
        // What each `[attr]` macro says of the mark. One may be used above its definition.
        let mut macros = HashMap::new();
        for (kind, assignments, _) in lines() {
            if let Kind::Macro(name) = kind {
                macros.insert(name.as_str().to_owned(), mark(assignments, &macros));
            }
        }
        let rules = lines().filter_map(|(kind, assignments, _)| match kind {
            Kind::Pattern(pattern) => Some((pattern, mark(assignments, &macros)?)),
            Kind::Macro(_) => None,
        });
        Self { rules: rules.collect(), kinds: HashMap::new() }
    }

    /// Whether all that `path` may stand for is generated.
    pub fn contains(&self, path: &str) -> bool {
        match self.kinds.get(path) {
            Some(PathKind::File) => self.marking(path).is_some(),
            Some(PathKind::Directory) => self.marks_all_in(path),
            // It is yet to be made. An extension, or a pattern that spells its name out, tells a file.
            None => self.marking(path).is_some_and(|pattern| {
                let name = path.rsplit('/').next().unwrap_or(path);
                name.contains('.') || pattern.text.ends_with(name.as_bytes()) || self.marks_all_in(path)
            }),
        }
    }

    /// Whether it matters to know what kind of path this is.
    pub fn concerns(&self, path: &str) -> bool {
        self.marking(path).is_some() || self.marks_all_in(path)
    }

    /// The pattern that marks a file at `path`.
    fn marking(&self, path: &str) -> Option<&Pattern> {
        let name_start = path.rfind('/').map(|slash| slash + 1);
        let matches = |pattern: &Pattern| {
            pattern.matches_repo_relative_path(
                path.into(),
                name_start,
                Some(false),
                Case::Sensitive,
                Mode::NO_MATCH_SLASH_LITERAL,
            )
        };
        self.rules
            .iter()
            .rfind(|(pattern, _)| matches(pattern))
            .filter(|(_, marked)| *marked)
            .map(|(pattern, _)| pattern)
    }

    /// Whether one rule marks everything below `dir`, and no later one could unmark any of it.
    fn marks_all_in(&self, dir: &str) -> bool {
        let decisive = |(pattern, marked): &&(Pattern, bool)| {
            if *marked { matches_all_in(pattern, dir) } else { may_match_in(pattern, dir) }
        };
        self.rules.iter().rfind(decisive).is_some_and(|(_, marked)| *marked)
    }
}

fn glob(pattern: &[u8], text: &str) -> bool {
    gix_glob::wildmatch(pattern.into(), text.into(), Mode::NO_MATCH_SLASH_LITERAL)
}

/// Whether the pattern is for a file's name, in any directory.
fn is_for_names(pattern: &Pattern) -> bool {
    pattern.mode.contains(Flags::NO_SUB_DIR) && !pattern.mode.contains(Flags::ABSOLUTE)
}

fn matches_all_in(pattern: &Pattern, dir: &str) -> bool {
    let text = pattern.text.as_slice();
    let mut above = dir.match_indices('/').map(|(slash, _)| &dir[..slash]).chain([dir]);
    let top = text.strip_suffix(b"/**").or_else(|| text.strip_suffix(b"/**/*"));
    !pattern.mode.contains(Flags::MUST_BE_DIR)
        && (matches!(text, b"**" | b"**/*")
            || (is_for_names(pattern) && text == b"*")
            || top.is_some_and(|top| above.any(|dir| glob(top, dir))))
}

fn may_match_in(pattern: &Pattern, dir: &str) -> bool {
    let mut globs = pattern.text.split(|&byte| byte == b'/');
    for name in dir.split('/').filter(|_| !is_for_names(pattern)) {
        match globs.next() {
            Some(b"**") => return true,
            Some(next) if glob(next, name) => {}
            _ => return false,
        }
    }
    globs.next().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directory_is_generated_only_if_all_that_could_be_in_it_is() {
        for (rules, is_generated) in [
            ("vendor/* +", false),
            ("vendor/new +", false),
            ("vendor/new/ +", false),
            ("vendor/new/* +", false),
            ("vendor/**/*.js +", false),
            ("vendor/** +", true),
            ("**/new/**/* +", true),
            ("* +", true),
            ("vendor/** +|*.md -", false),
            ("vendor/** +|vendor/*/own/x -", false),
            ("vendor/** +|vendor/old/** -|/README -", true),
            ("*.md -|vendor/** +", true),
        ] {
            let lines =
                rules.replace('+', "linguist-generated").replace(" -", " -linguist-generated").replace('|', "\n");
            let mut generated = Generated::parse(lines.as_bytes());
            generated.kinds.insert("vendor/new".to_owned(), PathKind::Directory);
            assert_eq!(generated.contains("vendor/new"), is_generated, "{rules}");
        }
    }

    #[test]
    fn patterns_match_as_in_git() {
        let generated = Generated::parse(
            b"\xef\xbb\xbf*.lock linguist-generated\r\n/gen/** -diff linguist-generated=true\ngen/own.rs -linguist-generated\n\"a b\" linguist-generated\nx linguist-generated=false\n",
        );
        assert!(["Cargo.lock", "web/yarn.lock", "gen/a/b.rs", "a b"].iter().all(|path| generated.contains(path)));
        assert!(!["gen", "gen/own.rs", "src/gen/a.rs", "x"].iter().any(|path| generated.contains(path)));
    }
}
