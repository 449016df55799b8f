//! Closing words in commit messages, which end the reservation of a record that has no ledger file.

use once_cell::sync::Lazy;
use regex::Regex;

use super::merge_message::reverted_subject;
use super::record::{RecordId, names_a_standard};
use crate::object::ObjectId;
use crate::text::{Time, grammar};

/// A commit on the default branch that closes a record.
#[derive(Clone, Copy, Debug)]
pub struct Closing {
    pub commit: ObjectId,
    pub at: Time,
}

/// What it takes to tell this repository's issues from others.
#[derive(Default)]
pub struct Tracker {
    pub keys: Vec<String>,
    /// The repository's path on its forge, such as `owner/name`.
    pub repository: Option<String>,
}

impl Tracker {
    /// The records that a message closes, by the words of GitHub, GitLab and Gitea.
    pub fn closed_by(&self, message: &str) -> Vec<RecordId> {
        static WORD: Lazy<Regex> = Lazy::new(|| {
            grammar(
                r"(?i-u:(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?)(?::[ \t]*|[ \t]+))",
            )
        });
        // Most messages close nothing, and a render that meets only those need not compile the grammar.
        let lower = message.to_ascii_lowercase();
        if !["clos", "fix", "resolv", "implement"].iter().any(|word| lower.contains(word)) {
            return Vec::new();
        }
        let mut closed = Vec::new();
        for line in message.lines().filter(|line| reverted_subject(line).is_none()) {
            let starts_a_word = |word: &regex::Match<'_>| {
                !line[..word.start()].ends_with(|c: char| c.is_alphanumeric() || "-_".contains(c))
            };
            for word in WORD.find_iter(line).filter(starts_a_word) {
                self.read_list(&line[word.end()..], &mut closed);
            }
        }
        closed
    }

    /// Reads `#1, issue #2 and #3`, up to the first word that names no issue.
    fn read_list(&self, text: &str, closed: &mut Vec<RecordId>) {
        let mut words = text.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        let is_filler = |word: &&str| ["and", "issue", "issues"].iter().any(|filler| filler.eq_ignore_ascii_case(word));
        while let Some(word) = words.find(|word| !is_filler(word)) {
            // The sentence may go on or end, but `#17-beta` and `#5a` are other things.
            let name = word.trim_end_matches(|c: char| !c.is_alphanumeric());
            match self.reference(name) {
                Some(record) => closed.extend(record),
                None => return,
            }
            if name.len() < word.len() {
                return;
            }
        }
    }

    /// `Some(None)` for an issue of another repository.
    fn reference(&self, word: &str) -> Option<Option<RecordId>> {
        let issue = |number: &str| RecordId::parse(&format!("iss-{number}"));
        let is_here = |path: &str| self.repository.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(path));
        if let Some((_, rest)) = word.split_once("://") {
            let (path, number) = rest.split_once('/')?.1.rsplit_once("/issues/")?;
            return Some(Some(issue(number)?).filter(|_| is_here(path.trim_end_matches("/-"))));
        }
        if let Some((path, number)) = word.split_once('#') {
            return Some(Some(issue(number)?).filter(|_| path.is_empty() || is_here(path)));
        }
        // "Fix UTF-8 decoding" closes nothing.
        if word
            .split_once('-')
            .is_some_and(|(key, rest)| names_a_standard(key, rest) && !self.keys.iter().any(|listed| listed == key))
        {
            return None;
        }
        let lower = word.to_ascii_lowercase();
        let on_github = lower.strip_prefix("gh-").filter(|_| !self.keys.iter().any(|key| key == "GH")).and_then(issue);
        on_github.or_else(|| RecordId::parse_typed(word, &self.keys)).or_else(|| RecordId::parse(&lower)).map(Some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_closing_words_close() {
        let tracker = Tracker { keys: Vec::new(), repository: Some("team/app".to_owned()) };
        let closed = |message| crate::text::join(tracker.closed_by(message));
        assert_eq!(closed("Fixes #12, closes #3.\n\nResolves: iss-007\nRESOLVED itd-4"), "iss-12, iss-3, iss-7, itd-4");
        assert_eq!(closed("See #1 (#2), prefix #3, fixes other/repo#4, fixes #5a, fix\n#6, fixes #0, fix UTF-8"), "");
        assert_eq!(closed("Closes #1, #2 and #3 but not #4 (fixes #5) #6"), "iss-1, iss-2, iss-3, iss-5");
        assert_eq!(closed("Fixing #1\nImplements #2\nCloses issue #3\nFixes GH-4"), "iss-1, iss-2, iss-3, iss-4");
        assert_eq!(closed("Fixes Team/App#1, other/app#2, https://host/team/app/-/issues/3"), "iss-1, iss-3");
        assert_eq!(closed("Fixes PROJ-1 and wip-a-b; fixes proj-2"), "PROJ-1, wip-a-b");
        assert_eq!(
            closed(
                "Revert \"Fix #13\"\nhot-fix #19\nFixes #17-beta\nFixes https://host/other/app/issues/3\nFix #9 (#10)"
            ),
            "iss-9"
        );
    }
}
