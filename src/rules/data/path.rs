//! The paths that can be reserved, and how they are compared.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicase::UniCase;
use unicode_normalization::UnicodeNormalization;

use super::numbering::Numbered;
use crate::text::{is_printable, quoted};

/// A clean, repository-relative path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct RepoPath(String);

impl RepoPath {
    /// Checks a path as it is stored. The error completes the sentence "the path ...".
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        if text.is_empty() {
            Err("is empty")
        } else if !text.chars().all(is_printable) {
            Err("contains a character that is not printable")
        } else if text.contains('\\') {
            Err("contains a backslash")
        } else if text.starts_with(' ') || text.ends_with(' ') {
            Err("starts or ends with a space")
        } else if text.split('/').any(|segment| matches!(segment, "" | "." | "..")) {
            Err("is not relative to the repository's root")
        } else {
            Ok(Self(text.to_owned()))
        }
    }

    /// Checks a path as somebody typed it, after tidying forms such as `./a`, `a//b`, `a/` and `a/../b`.
    pub fn clean(text: &str) -> Result<Self, &'static str> {
        if text.contains("://") {
            return Err("is a URL");
        }
        let mut segments = Vec::new();
        for segment in text.split('/') {
            match segment {
                "" | "." => {}
                ".." => drop(segments.pop().ok_or("is outside the checkout")?),
                name => segments.push(name),
            }
        }
        if segments.is_empty() && !text.is_empty() {
            return Err("is the whole repository");
        }
        Self::parse(&segments.join("/"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns the host if this path looks like a link to an agent's transcript without its `https://`, such as
    /// `claude.ai/chat/1`. Callers treat it as a path only if the repository has a directory of that name.
    pub fn transcript_host(&self) -> Option<&str> {
        const SITES: [&str; 17] = [
            "claude.ai",
            "claude.com",
            "chatgpt.com",
            "chat.openai.com",
            "gemini.google.com",
            "aistudio.google.com",
            "jules.google.com",
            "g.co/gemini",
            "github.com/copilot",
            "copilot.microsoft.com",
            "cursor.com",
            "app.devin.ai",
            "opencode.ai",
            "opncd.ai",
            "ampcode.com",
            "app.all-hands.dev",
            "grok.com",
        ];
        let (host, below) = self.0.split_once('/')?;
        // It may have been pasted with the brackets or quotes around it.
        let name = host.rsplit(|c: char| !c.is_alphanumeric() && !".-_".contains(c)).next()?;
        let lower = format!("{name}/{below}").to_ascii_lowercase();
        let is_at =
            |site: &&str| lower.trim_start_matches("www.").strip_prefix(site).is_some_and(|rest| rest.starts_with('/'));
        SITES.iter().any(is_at).then_some(host)
    }

    /// Whether this stands for a number in a directory of numbered files, as `db/0042*` does.
    pub fn is_number(&self) -> bool {
        Numbered::reserved_as(&self.0).is_some()
    }

    /// Returns the form in which this path is compared with others.
    pub fn key(&self) -> PathKey {
        PathKey::new(&self.0)
    }
}

impl TryFrom<String> for RepoPath {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text)
    }
}

impl AsRef<str> for RepoPath {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

/// A path is always quoted, because somebody else may have written it.
impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&quoted(&self.0))
    }
}

/// A path in the form that is used for comparing: case-folded and in Unicode NFC. On a teammate's file system, `README`
/// and `readme` may be one file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PathKey(String);

impl PathKey {
    pub fn new(path: &str) -> Self {
        // A reserved number is no file, so it is kept apart: no directory covers it, and its padding does not matter.
        if let Some(number) = Numbered::reserved_as(path) {
            return Self(number.key().replace('/', "\0"));
        }
        if path.is_ascii() {
            return Self(path.to_ascii_lowercase());
        }
        Self(UniCase::new(path.nfd().collect::<String>()).to_folded_case().nfc().collect())
    }

    /// Whether this path equals `other`, or is a directory that contains it.
    pub fn covers(&self, other: &Self) -> bool {
        other.0.strip_prefix(&self.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

/// An index over a list of paths, which quickly finds those inside or above a given path. Its searches return positions
/// in the original list.
pub struct PathIndex(Vec<(String, usize)>);

impl PathIndex {
    pub fn new<P: AsRef<str>>(paths: &[P]) -> Self {
        let mut keys = Vec::from_iter(paths.iter().map(|path| PathKey::new(path.as_ref()).0 + "/").zip(0..));
        keys.sort_unstable();
        Self(keys)
    }

    /// Returns the entries that sort at or after `start`.
    fn entries_from(&self, start: &str) -> &[(String, usize)] {
        &self.0[self.0.partition_point(|(key, _)| key.as_str() < start)..]
    }

    /// Finds the paths that equal `key` or are inside it.
    pub fn within(&self, key: &PathKey) -> impl Iterator<Item = usize> {
        let dir = format!("{}/", key.0);
        self.entries_from(&dir).iter().take_while(move |(key, _)| key.starts_with(&dir)).map(|&(_, at)| at)
    }

    /// Finds the paths that are directories containing `key`.
    pub fn above(&self, key: &PathKey) -> impl Iterator<Item = usize> {
        let dirs = key.0.match_indices('/').map(|(slash, _)| &key.0[..=slash]);
        dirs.flat_map(|dir| self.entries_from(dir).iter().take_while(move |(key, _)| key == dir)).map(|&(_, at)| at)
    }

    /// Whether any of the paths is `path`, or lies above or beneath it.
    pub fn meets(&self, path: &str) -> bool {
        let key = PathKey::new(path);
        self.within(&key).chain(self.above(&key)).next().is_some()
    }
}

/// Returns the `paths` that neither equal nor lie inside any path in `by`.
pub fn uncovered(paths: &[RepoPath], by: &[RepoPath]) -> Vec<RepoPath> {
    let by: Vec<PathKey> = by.iter().map(RepoPath::key).collect();
    let covered = |key: PathKey| by.iter().any(|above| above.covers(&key));
    paths.iter().filter(|path| !covered(path.key())).cloned().collect()
}

/// Returns the intersection of two lists of paths. For example, `src` and `src/a.rs` have `src/a.rs` in common. If
/// `other` covers all of `paths`, the result is `paths` without any duplicates.
pub fn common(paths: &[RepoPath], other: &[RepoPath]) -> Vec<RepoPath> {
    let not_covered = uncovered(paths, other);
    let covered = paths.iter().filter(|path| !not_covered.contains(path));
    // A directory that `other` does not cover as a whole may still contain some of `other`'s paths.
    let outside = uncovered(other, &not_covered);
    let inside = other.iter().filter(|path| !outside.contains(path));
    distinct(covered.chain(inside).cloned())
}

/// Removes exact duplicates, and keeps the order.
pub fn distinct(paths: impl IntoIterator<Item = RepoPath>) -> Vec<RepoPath> {
    let mut seen = std::collections::HashSet::new();
    paths.into_iter().filter(|path| seen.insert(path.0.clone())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn covering_goes_by_whole_segments_in_nfc_without_case() {
        let covers = |a, b| PathKey::new(a).covers(&PathKey::new(b));
        assert!(
            covers("src", "SRC/a.rs")
                && covers("a", "a")
                && covers("CAF\u{c9}", "cafe\u{301}/x")
                && covers("ΟΔΟΣ", "οδος")
        );
        assert!(!covers("src", "src2/a.rs") && !covers("src/a.rs", "src"));
    }

    proptest::proptest! {
        #![proptest_config(crate::rules::testing::seeded())]

        #[test]
        fn the_index_finds_what_comparing_every_pair_finds(
            paths in proptest::collection::vec("[aA.0-]{1,2}(/[aA.0-]{1,2}){0,2}", 1..40),
        ) {
            let index = PathIndex::new(&paths);
            let key = PathKey::new(&paths[0]);
            let mut found = Vec::from_iter(index.within(&key).chain(index.above(&key)));
            found.sort_unstable();
            let meets = |other: PathKey| key.covers(&other) || other.covers(&key);
            assert_eq!(found, Vec::from_iter((0..paths.len()).filter(|&at| meets(PathKey::new(&paths[at])))));
        }
    }

    #[test]
    fn cleaning_gives_the_stored_form_or_a_reason() {
        for typed in ["./a/b", "a//b/", "a/x/../b"] {
            assert_eq!(RepoPath::clean(typed).unwrap().as_str(), "a/b");
        }
        for bad in ["", ".", "a/../..", "a\\b", " a", "a\nb", "a\u{202e}", "a\u{a0}b", "https://example.com/a"] {
            assert!(RepoPath::clean(bad).is_err(), "{bad:?}");
        }
    }
}
