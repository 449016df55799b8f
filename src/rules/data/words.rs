//! Splitting prose and code into tokens that can be compared, in any language.
//!
//! No dictionary is used. An identifier also counts as its parts, a word is known by its first few letters, and a
//! script that has no spaces is read two characters at a time.

use std::borrow::Cow;
use std::hash::Hasher;

use fnv::FnvHasher;
use once_cell::sync::Lazy;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::text::grammar;

/// How many letters of a word count, so that `retry` and `retries` are one token. A shorter word weighs less.
const STEM: usize = 4;
/// The most bytes in a word. Anything longer is data, such as an encoded picture.
const LONGEST_WORD: usize = 120;

/// The stems that fill commit messages. A history shows which words are common in its own language, and this list
/// stands in for that while a repository is young.
const FILLERS: [&str; 28] = [
    "add", "adde", "adds", "and", "are", "chan", "edit", "feat", "fix", "fixe", "for", "from", "in", "is", "it", "not",
    "of", "on", "that", "the", "this", "to", "upda", "use", "when", "wip", "with", "work",
];

/// The hash of a word, a path or a line. Its lowest bits are its weight, which says how telling its kind is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Token(u64);

impl Token {
    const WEIGHT_BITS: u32 = 4;
    /// The weight of a reference to an issue, which no other kind has.
    const REFERENCE: u8 = 9;

    /// Makes the token for these texts together. Its weight is in quarters of an ordinary word's, up to 15.
    pub fn of(texts: &[&str], quarters: u8) -> Self {
        let mut hasher = FnvHasher::default();
        for text in texts {
            hasher.write(text.as_bytes());
            hasher.write_u8(0xff);
        }
        Self(hasher.finish() << Self::WEIGHT_BITS | u64::from(quarters))
    }

    /// Returns the weight, which is 1 for an ordinary word.
    pub fn weight(self) -> f32 {
        (self.0 % (1 << Self::WEIGHT_BITS)) as f32 / 4.0
    }

    pub fn is_reference(self) -> bool {
        self.0 % (1 << Self::WEIGHT_BITS) == u64::from(Self::REFERENCE)
    }

    /// Returns the token that stands for taking this word away.
    pub fn removed(self) -> Self {
        Self(self.0 ^ (u64::MAX << Self::WEIGHT_BITS))
    }
}

/// Gives `found` each token of `text`, with its spelling there.
pub fn each_word(text: &str, found: &mut impl FnMut(Token, &str)) {
    let composed: Option<String> = (!text.is_ascii()).then(|| text.nfkc().collect());
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_' || (!c.is_ascii() && is_combining_mark(c));
    for mut rest in composed.as_deref().unwrap_or(text).split(|c| !is_in_word(c)) {
        while let Some(first) = rest.chars().next() {
            let (run, after) = rest.split_at(rest.find(|c| is_unspaced(c) != is_unspaced(first)).unwrap_or(rest.len()));
            rest = after;
            if is_unspaced(first) {
                let starts: Vec<usize> = run.char_indices().map(|(at, _)| at).chain([run.len()]).collect();
                for pair in starts.windows(3).map(|three| &run[three[0]..three[2]]) {
                    found(Token::of(&[pair], 3), pair);
                }
            } else if run.len() <= LONGEST_WORD {
                each_part(run, found);
            }
        }
    }
}

/// Whether a character is of a script that does not put spaces around its words or their endings: Thai, Lao, Burmese,
/// Khmer, Japanese, Chinese or Korean.
fn is_unspaced(c: char) -> bool {
    matches!(c as u32, 0xe00..=0xeff | 0x1000..=0x109f | 0x1780..=0x17ff | 0x3040..=0xd7af | 0x20000..=0x3ffff)
}

/// Gives `found` the parts of an identifier such as `retry_upload` or `retryUpload`, and the whole if it has several.
fn each_part(identifier: &str, found: &mut impl FnMut(Token, &str)) {
    let parts: Vec<&str> = identifier.split('_').flat_map(split_at_capitals).collect();
    if parts.len() > 1 {
        found(Token::of(&["whole", &parts.concat().to_lowercase()], 4), identifier);
    }
    for part in parts {
        let length = if part.contains(char::is_numeric) { usize::MAX } else { STEM };
        let stem: String = part.chars().flat_map(char::to_lowercase).take(length).collect();
        let quarters = if FILLERS.contains(&stem.as_str()) { 1 } else { stem.chars().take(STEM).count() };
        found(Token::of(&[&stem], quarters as u8), part);
    }
}

/// Splits `parseHTTPHeader` into `parse`, `HTTP` and `Header`.
fn split_at_capitals(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let starts_part = |&((at, c), before): &((usize, char), char)| {
            c.is_uppercase() && (before.is_lowercase() || rest[at..].chars().nth(1).is_some_and(char::is_lowercase))
        };
        let end = rest.char_indices().skip(1).zip(rest.chars()).find(starts_part).map_or(rest.len(), |((at, _), _)| at);
        let (part, after) = rest.split_at(end);
        rest = after;
        Some(part).filter(|part| !part.is_empty())
    })
}

/// Gives `found` each issue that `text` refers to, as `#412` or `PROJ-12`. A link counts as its number. Returns the
/// text without the tickets, whose prefix all of a team's work has.
pub fn take_references<'t>(text: &'t str, found: &mut impl FnMut(Token, &str)) -> Cow<'t, str> {
    static REFERENCE: Lazy<Regex> =
        Lazy::new(|| grammar("(?:#|/issues/|/pull/|/merge_requests/)([0-9]{1,9})|[A-Z][A-Z0-9]{1,15}-[0-9]{1,9}"));
    REFERENCE.replace_all(text, |captures: &Captures<'_>| {
        let number = captures.get(1).map(|number| number.as_str());
        let name = number.map_or_else(|| captures[0].to_owned(), |number| format!("#{number}"));
        found(Token::of(&[&name], Token::REFERENCE), &name);
        format!(" {} ", number.unwrap_or_default())
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    fn tokens(text: &str) -> BTreeSet<Token> {
        let mut tokens = BTreeSet::new();
        let rest = take_references(text, &mut |token, _| _ = tokens.insert(token));
        each_word(&rest, &mut |token, _| _ = tokens.insert(token));
        tokens
    }

    #[test]
    fn two_texts_share_the_terms_that_a_reader_would_match() {
        for (one, other, shared) in [
            ("retry_upload", "RetryUpload", 3),
            ("parseHTTPHeader", "the http headers", 2),
            ("Retries uploads", "retry-uploading", 2),
            ("Загрузка файлов", "загрузки файла", 2),
            ("re\u{301}essayer", "Réessayer", 1),
            ("上传失败时重试", "重试上传", 2),
            ("修复retry_upload函数", "ｒｅｔｒｙ＿ｕｐｌｏａｄ", 3),
            ("fixes #412", "https://example.com/app/issues/412", 2),
            ("PROJ-12", "PROJ-120", 0),
            ("PROJ-12-retry", "For PROJ-12.", 1),
            ("17351", "17359", 0),
            ("-> {}", "-> {}", 0),
        ] {
            assert_eq!(tokens(one).intersection(&tokens(other)).count(), shared, "{one} and {other}");
        }
    }

    proptest! {
        #![proptest_config(crate::rules::testing::seeded())]
        #[test]
        fn a_spelling_is_short_and_cannot_end_a_quotation(text in ".{0,300}") {
            let mut spellings = Vec::new();
            each_word(&text, &mut |_, spelling| spellings.push(spelling.to_owned()));
            let is_odd = |c: char| c.is_whitespace() || c.is_control() || (c.is_ascii_punctuation() && c != '_');
            prop_assert!(spellings.iter().all(|word| (1..=LONGEST_WORD).contains(&word.len()) && !word.contains(is_odd)));
        }
    }
}
