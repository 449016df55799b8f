//! Files marked `linguist-generated`, which everybody rewrites and nobody can hold.

use gix_attributes::StateRef;
use gix_attributes::parse::Kind;
use gix_glob::Pattern;
use gix_glob::pattern::Case;
use gix_glob::wildmatch::Mode;

/// The lines of a `.gitattributes` that set or unset the mark. The last that matches decides.
#[derive(Debug, Default)]
pub struct Generated(Vec<(Pattern, bool)>);

impl Generated {
    /// Like git, this passes over a line that it cannot parse.
    pub fn parse(attributes: &[u8]) -> Self {
        let rules = gix_attributes::parse(attributes).flatten().filter_map(|(kind, assignments, _)| {
            let Kind::Pattern(pattern) = kind else { return None };
            let mark =
                assignments.flatten().filter(|assignment| assignment.name.as_str() == "linguist-generated").last()?;
            let marked = match mark.state {
                StateRef::Set => true,
                StateRef::Value(value) => value.as_bstr() != "false",
                StateRef::Unset | StateRef::Unspecified => false,
            };
            Some((pattern, marked))
        });
        Self(rules.collect())
    }

    pub fn contains(&self, path: &str) -> bool {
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
        self.0.iter().rfind(|(pattern, _)| matches(pattern)).is_some_and(|&(_, marked)| marked)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_git() {
        let generated = Generated::parse(
            b"\xef\xbb\xbf*.lock linguist-generated\r\n/gen/** -diff linguist-generated=true\ngen/own.rs -linguist-generated\n\"a b\" linguist-generated\nx linguist-generated=false\n",
        );
        assert!(["Cargo.lock", "web/yarn.lock", "gen/a/b.rs", "a b"].iter().all(|path| generated.contains(path)));
        assert!(!["gen", "gen/own.rs", "src/gen/a.rs", "x"].iter().any(|path| generated.contains(path)));
    }
}
