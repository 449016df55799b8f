//! Closing words in commit messages, which end the reservation of a record that has no ledger file.

use once_cell::sync::Lazy;
use regex::Regex;

use super::record::RecordId;
use crate::object::ObjectId;
use crate::text::{Time, grammar};

/// A commit on the default branch that closes a record.
#[derive(Clone, Copy, Debug)]
pub struct Closing {
    pub commit: ObjectId,
    pub at: Time,
}

/// The records that a message closes, by the nine words that GitHub, GitLab and Gitea share.
pub fn closed_by(message: &str, keys: &[String]) -> Vec<RecordId> {
    static CLOSES: Lazy<Regex> = Lazy::new(|| {
        grammar(
            r"(?i-u:\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?::[ \t]*|[ \t]+)(#[0-9]+|wip-[a-z0-9-]+|[a-z]\w*-[0-9]+)\b)",
        )
    });
    // Most messages close nothing, and a render that meets only those need not compile the grammar.
    let lower = message.to_ascii_lowercase();
    if !["close", "fix", "resolve"].iter().any(|word| lower.contains(word)) {
        return Vec::new();
    }
    let record = |found: regex::Captures<'_>| {
        let id = found[1].replace('#', "iss-");
        RecordId::parse_typed(&id, keys).or_else(|| RecordId::parse(&id.to_ascii_lowercase()))
    };
    // The grammar's word boundary knows only ASCII.
    let starts_a_word = |found: &regex::Captures<'_>| {
        found.get(0).is_some_and(|all| !message[..all.start()].ends_with(char::is_alphabetic))
    };
    CLOSES.captures_iter(message).filter(starts_a_word).filter_map(record).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_closing_words_close() {
        let closed = |message| crate::text::join(closed_by(message, &[]));
        assert_eq!(closed("Fixes #12, closes #3.\n\nResolves: iss-007\nRESOLVED itd-4"), "iss-12, iss-3, iss-7, itd-4");
        assert_eq!(closed("See #1 (#2), prefix #3, fixes other/repo#4, fixes #5a, fix\n#6, fixes #0"), "");
    }
}
