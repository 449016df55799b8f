//! Closing words in commit messages, such as `Fixes #12`. They end the reservation of a ticket that has no ledger file.

use once_cell::sync::Lazy;
use regex::Regex;

use super::merge_message::reverted_subject;
use super::record::{RecordId, names_a_standard};
use crate::object::ObjectId;
use crate::text::{Time, grammar};

/// A commit on the default branch that closes a ticket.
#[derive(Clone, Copy, Debug)]
pub struct Closing {
    pub commit: ObjectId,
    pub at: Time,
}

/// What is needed to tell this repository's tickets from those of other projects.
#[derive(Default)]
pub struct Tracker {
    /// The team's tracker keys, such as `PROJ`. If there are none, any key counts.
    pub keys: Vec<String>,
    /// The repository's path on its forge, such as `owner/name`.
    pub repository: Option<String>,
}

/// A ticket that a commit message mentions.
enum Reference {
    Here(RecordId),
    /// An issue of another repository. It closes nothing here, but the list that it is in goes on.
    OtherRepository,
}

impl Reference {
    fn new(record: RecordId, is_here: bool) -> Self {
        if is_here { Self::Here(record) } else { Self::OtherRepository }
    }
}

impl Tracker {
    /// Lists the tickets that a commit message closes, using the keywords of GitHub, GitLab and Gitea. A line that
    /// quotes a reverted subject closes nothing.
    pub fn closed_by(&self, message: &str) -> Vec<RecordId> {
        static WORD: Lazy<Regex> = Lazy::new(|| {
            grammar(
                r"(?i-u:(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?)(?::[ \t]*|[ \t]+))",
            )
        });
        // Most messages close nothing. This test saves compiling the regex for them.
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

    /// Reads a list such as `#1, issue #2 and #3` into `closed`. It stops at the first word that names no ticket.
    fn read_list(&self, text: &str, closed: &mut Vec<RecordId>) {
        let mut words = text.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        let is_filler = |word: &&str| ["and", "issue", "issues"].iter().any(|filler| filler.eq_ignore_ascii_case(word));
        while let Some(word) = words.find(|word| !is_filler(word)) {
            // The sentence may go on or end, but `#17-beta` and `#5a` are other things.
            let name = word.trim_end_matches(|c: char| !c.is_alphanumeric());
            match self.reference(name) {
                Some(Reference::Here(record)) => closed.push(record),
                Some(Reference::OtherRepository) => {}
                None => return,
            }
            if name.len() < word.len() {
                return;
            }
        }
    }

    /// Reads one word as a reference to a ticket: a URL, `#12`, `owner/name#12`, `GH-12` or an id.
    fn reference(&self, word: &str) -> Option<Reference> {
        let issue = |number: &str| RecordId::parse(&format!("iss-{number}"));
        let is_here = |path: &str| self.repository.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(path));
        if let Some((_, rest)) = word.split_once("://") {
            let (_host, url_path) = rest.split_once('/')?;
            let (path, number) = url_path.rsplit_once("/issues/")?;
            return Some(Reference::new(issue(number)?, is_here(path.trim_end_matches("/-"))));
        }
        if let Some((path, number)) = word.split_once('#') {
            return Some(Reference::new(issue(number)?, path.is_empty() || is_here(path)));
        }
        // "Fix UTF-8 decoding" closes nothing.
        if let Some((key, rest)) = word.split_once('-')
            && names_a_standard(key, rest)
            && !self.keys.iter().any(|listed| listed == key)
        {
            return None;
        }
        let lower = word.to_ascii_lowercase();
        // `GH-12` is GitHub's issue 12, unless the team has a tracker whose key is `GH`.
        if let Some(number) = lower.strip_prefix("gh-")
            && !self.keys.iter().any(|key| key == "GH")
            && let Some(record) = issue(number)
        {
            return Some(Reference::Here(record));
        }
        RecordId::parse_typed(word, &self.keys).or_else(|| RecordId::parse(&lower)).map(Reference::Here)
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
