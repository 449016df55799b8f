//! Files marked `linguist-generated`, which everybody rewrites and nobody can hold.

use std::collections::{HashMap, HashSet};

use gix_attributes::StateRef;
use gix_attributes::parse::{Iter, Kind};
use gix_glob::Pattern;
use gix_glob::pattern::Case;
use gix_glob::wildmatch::Mode;

#[derive(Debug, Default)]
pub struct Generated {
    /// The lines of a `.gitattributes` that set or unset the mark. The last that matches decides.
    rules: Vec<(Pattern, bool)>,
    /// Paths that are known not to be files.
    pub directories: HashSet<String>,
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
        Self { rules: rules.collect(), directories: HashSet::new() }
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
        !self.directories.contains(path)
            && self.rules.iter().rfind(|(pattern, _)| matches(pattern)).is_some_and(|&(_, marked)| marked)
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
