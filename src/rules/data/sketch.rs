//! A sketch of a piece of work: what it says, where it changes things and what it puts there, as sets of tokens.

use std::collections::BTreeSet;

use fnv::FnvHashMap;
use serde::{Deserialize, Serialize};

use super::lines::{Edits, split_lines};
use super::words::{Token, each_word, take_references};
use crate::text::start_of;

/// The most changed lines that are read of one file, and of one piece of work.
const MOST_LINES_IN_FILE: usize = 400;
const MOST_LINES: usize = 2000;
/// The most characters that are read of a line, and of a message.
const LONGEST_LINE: usize = 1000;
pub const LONGEST_MESSAGE: usize = 2000;

pub type Tokens = BTreeSet<Token>;

/// One way of looking at a piece of work. Each has its own tokens.
#[derive(Clone, Copy, PartialEq)]
pub enum Aspect {
    /// The words of its name, note and subjects, and the issues that its messages refer to.
    Titles,
    /// The files that it changes.
    Paths,
    /// The lines that it replaces and those beside them. They are known by their text, which outlasts their numbers.
    Places,
    /// The words that each change brings, or those that it takes away if it brings none.
    Changes,
    /// Every word of its messages, paths and changed lines.
    Words,
}

impl Aspect {
    pub const ALL: [Self; 5] = [Self::Titles, Self::Paths, Self::Places, Self::Changes, Self::Words];
}

#[derive(Default, Serialize, Deserialize)]
pub struct Sketch {
    pub aspects: [Tokens; 5],
    /// Whether the work changes any file, even one that was left out.
    pub has_changes: bool,
    /// The text of each word and path, and the file of each pair of lines. It is not saved with the rest.
    #[serde(skip)]
    pub spellings: FnvHashMap<Token, String>,
    #[serde(skip)]
    lines_read: usize,
}

impl Sketch {
    /// Sketches work that is known only by these words.
    pub fn of_title(title: &str) -> Self {
        let mut sketch = Self::default();
        sketch.add_title(title);
        sketch
    }

    pub fn tokens(&self, aspect: Aspect) -> &Tokens {
        &self.aspects[aspect as usize]
    }

    fn add(&mut self, aspects: &[Aspect], token: Token, spelling: &str) {
        for &aspect in aspects {
            self.aspects[aspect as usize].insert(token);
        }
        self.spellings.entry(token).or_insert_with(|| spelling.to_owned());
    }

    /// Adds a note, a branch's name, or the words that somebody is asking about.
    pub fn add_title(&mut self, title: &str) {
        let mut add = |token, word: &str| self.add(&[Aspect::Titles, Aspect::Words], token, word);
        each_word(&take_references(title, &mut add), &mut add);
    }

    /// Adds a commit's message. Trailers that name people are left out, and so are the words that name its files.
    pub fn add_message(&mut self, message: &str, is_file: impl Fn(&str) -> bool) {
        const BOTH: &[Aspect] = &[Aspect::Titles, Aspect::Words];
        let names_person =
            |line: &str| line.split_once(": ").is_some_and(|(key, _)| key.to_lowercase().ends_with("-by"));
        for (at, line) in start_of(message, LONGEST_MESSAGE).lines().filter(|line| !names_person(line)).enumerate() {
            for text in take_references(line, &mut |token, name| self.add(BOTH, token, name)).split_whitespace() {
                let aspects = if at == 0 && !(text.contains('.') && is_file(text)) { BOTH } else { &[Aspect::Words] };
                each_word(text, &mut |token, word| self.add(aspects, token, word));
            }
        }
    }

    /// Adds a file that the work changes.
    pub fn add_path(&mut self, path: &str) {
        self.add(&[Aspect::Paths], Token::of(&["path", path], 8), path);
        each_word(path, &mut |token, word| self.add(&[Aspect::Words], token, word));
    }

    /// Whether more changed lines would be read.
    pub fn has_room(&self) -> bool {
        self.lines_read < MOST_LINES
    }

    /// Adds the difference between two texts of the file at `path`.
    pub fn add_change(&mut self, path: &str, old: &str, new: &str) {
        let [old, new] = [old, new].map(|text| Vec::from_iter(split_lines(text).into_iter().map(str::trim)));
        let limit = MOST_LINES.min(self.lines_read + MOST_LINES_IN_FILE);
        for hunk in Edits::between(&old, &new).hunks {
            let room = limit.saturating_sub(self.lines_read);
            if room == 0 {
                break;
            }
            let [removed, added] =
                [&old[hunk.old.clone()], &new[hunk.new]].map(|lines| &lines[..lines.len().min(room)]);
            self.lines_read += removed.len() + added.len();

            let before = old[..hunk.old.start].iter().copied().rfind(is_telling).unwrap_or_default();
            let after = old[hunk.old.end..].iter().copied().find(is_telling).unwrap_or_default();
            let place: Vec<&str> =
                [before].into_iter().chain(removed.iter().copied().filter(is_telling)).chain([after]).collect();
            let lines = place.iter().filter(|line| !line.is_empty());
            self.aspects[Aspect::Places as usize].extend(lines.map(|line| Token::of(&[path, line], 4)));
            // One line may stand anywhere in a file, so only a pair shows that two changes are in the same place.
            for pair in place.windows(2) {
                let spelling = if old.is_empty() { "" } else { path };
                self.add(&[Aspect::Places], Token::of(&[path, pair[0], pair[1]], 4), spelling);
            }

            let [old_words, new_words] = [removed, added].map(|lines| self.add_lines(lines));
            let changes = &mut self.aspects[Aspect::Changes as usize];
            if new_words.is_subset(&old_words) {
                changes.extend(old_words.difference(&new_words).map(|token| token.removed()));
            } else {
                changes.extend(new_words.difference(&old_words));
            }
        }
    }

    /// Adds the words of some changed lines, and returns them.
    fn add_lines(&mut self, lines: &[&str]) -> Tokens {
        let mut words = Tokens::new();
        for line in lines {
            each_word(start_of(line, LONGEST_LINE), &mut |token, word| {
                if words.insert(token) {
                    self.add(&[Aspect::Words], token, word);
                }
            });
        }
        words
    }
}

/// Whether a line can mark a place. A blank line or a lone bracket cannot.
fn is_telling(line: &&str) -> bool {
    line.contains(char::is_alphanumeric)
}
