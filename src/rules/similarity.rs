//! How alike two pieces of work are, and what shows it.
//!
//! Each aspect of two sketches is compared by the cosine of their tokens, in which a token counts for more the fewer
//! other pieces of work have it. The constants were chosen on real duplicates; `cargo bench --bench duplicates` checks
//! them.

use std::collections::BTreeSet;

use fnv::FnvHashMap;

use crate::rules::data::flight::Version;
use crate::rules::data::sketch::{Aspect, Sketch, Tokens};
use crate::rules::data::words::Token;

/// The lowest score of work that is worth listing.
pub const CLOSE: f32 = 0.2;
/// The lowest score of a likely duplicate.
pub const LIKELY: f32 = 0.62;
/// The factor for the score of merged work that ours is built on. Ours is more often a follow-up than a duplicate.
const FOLLOW_UP: f32 = 0.75;
/// The weight that is added to each side of a comparison, so that a few common tokens never make a close match. A word
/// that no other work has weighs about 28. Titles get more, since they are short.
const DOUBT: f32 = 15.0;
const DOUBT_OF_TITLES: f32 = 60.0;
/// The number of pieces of work that tokens are rare among. A smaller collection is weighed as if it had as many.
const USUAL_COLLECTION: usize = 200;
/// A young repository has few places to change, and no history to show which are busy. So a match in one place loses
/// up to this share of its score. The loss shrinks to nothing at [`MATURE_COLLECTION`] pieces of work.
const CROWDING: f32 = 0.1;
const MATURE_COLLECTION: f32 = 100.0;

/// How many pieces of work have each token.
#[derive(Default)]
pub struct Rarity {
    counts: [FnvHashMap<Token, u32>; 5],
    collection: usize,
}

/// A sketch with the total weight of each aspect. The total for [`Aspect::Words`] counts only the words of its titles.
///
/// A reference to an issue counts only where both sides have it, because two tickets may be for the same work.
pub struct Weighed<'s> {
    sketch: &'s Sketch,
    totals: [f32; 5],
}

impl Rarity {
    pub fn add(&mut self, sketch: &Sketch) {
        self.collection += 1;
        for (counts, tokens) in self.counts.iter_mut().zip(&sketch.aspects) {
            tokens.iter().for_each(|&token| *counts.entry(token).or_default() += 1);
        }
    }

    fn weight(&self, aspect: Aspect, token: Token) -> f32 {
        let having = self.counts[aspect as usize].get(&token).copied().unwrap_or(1);
        (token.weight() * (self.collection.max(USUAL_COLLECTION) as f32 / having as f32).ln()).powi(2)
    }

    /// Weighs a sketch, so that it can be compared with many others.
    pub fn weigh<'s>(&self, sketch: &'s Sketch) -> Weighed<'s> {
        let total = |aspect: Aspect| {
            let tokens = sketch.tokens(if aspect == Aspect::Words { Aspect::Titles } else { aspect });
            tokens.iter().filter(|token| !token.is_reference()).map(|&token| self.weight(aspect, token)).sum()
        };
        Weighed { sketch, totals: Aspect::ALL.map(total) }
    }

    /// Returns the weight of the tokens that two sets share, and the part of it that is in references.
    fn shared(&self, aspect: Aspect, one: &Tokens, other: &Tokens) -> (f32, f32) {
        one.intersection(other).fold((0.0, 0.0), |(all, references), &token| {
            let weight = self.weight(aspect, token);
            (all + weight, if token.is_reference() { references + weight } else { references })
        })
    }

    fn cosine(&self, aspect: Aspect, [one, other]: [&Weighed<'_>; 2], doubt: f32) -> f32 {
        let (shared, references) = self.shared(aspect, one.sketch.tokens(aspect), other.sketch.tokens(aspect));
        let length = |side: &Weighed<'_>| (side.totals[aspect as usize] + references + doubt).sqrt();
        shared / (length(one) * length(other))
    }

    /// Says how well the titles of `one` describe `other`. They are matched with its titles, and with all of its words.
    fn as_described(&self, one: &Weighed<'_>, other: &Weighed<'_>) -> f32 {
        let (found, references) =
            self.shared(Aspect::Words, one.sketch.tokens(Aspect::Titles), other.sketch.tokens(Aspect::Words));
        let share_found = found / (one.totals[Aspect::Words as usize] + references + DOUBT_OF_TITLES);
        f32::midpoint(self.cosine(Aspect::Titles, [one, other], DOUBT_OF_TITLES), share_found)
    }

    /// Says how alike two pieces of work are, from 0 to 1. `is_beneath` says that one is built on the other.
    ///
    /// The square roots make some agreement in each aspect worth more than much in one.
    pub fn score(&self, ours: &Weighed<'_>, theirs: &Weighed<'_>, is_beneath: bool) -> f32 {
        let [by_ours, by_theirs] = [self.as_described(ours, theirs), self.as_described(theirs, ours)];
        let titles = match (ours.sketch.has_changes, theirs.sketch.has_changes) {
            (false, true) => return by_ours.sqrt(),
            (true, false) => return by_theirs.sqrt(),
            (false, false) => return by_ours.max(by_theirs).sqrt(),
            (true, true) => f32::midpoint(by_ours, by_theirs).sqrt(),
        };
        let [paths, places, changes] =
            [Aspect::Paths, Aspect::Places, Aspect::Changes].map(|it| self.cosine(it, [ours, theirs], DOUBT).sqrt());
        let youth = 1.0 - (self.collection as f32 / MATURE_COLLECTION).min(1.0);
        let in_one_place = (titles + paths + 1.5 * places + changes) / 4.5 * (1.0 - CROWDING * youth);
        let anywhere = (titles * changes).sqrt();
        // A title alone makes work worth a look, and never a duplicate.
        in_one_place.max(anywhere).max(titles / 3.0) * if is_beneath { FOLLOW_UP } else { 1.0 }
    }

    /// Finds what two sketches have in common. Both must have their spellings.
    pub fn evidence(&self, ours: &Sketch, theirs: &Sketch) -> Evidence {
        let same_lines = shared_files(Aspect::Places, ours, theirs);
        let mut same_files = shared_files(Aspect::Paths, ours, theirs);
        same_files.retain(|file| !same_lines.contains(file));
        Evidence { same_lines, same_files, words: self.shared_words(ours, theirs) }
    }

    /// Picks the few rarest words that both sketches have, and that one has in a title or both have in their changes.
    fn shared_words(&self, ours: &Sketch, theirs: &Sketch) -> Vec<String> {
        /// The least weight of a word that is worth naming.
        const TELLING: f32 = 3.0;
        const MOST_WORDS: usize = 3;
        let mut words: Vec<(f32, &String)> = Vec::new();
        for &token in ours.tokens(Aspect::Words).intersection(theirs.tokens(Aspect::Words)) {
            let Some((word, other)) = ours.spellings.get(&token).zip(theirs.spellings.get(&token)) else { continue };
            let count = |aspect| [ours, theirs].iter().filter(|sketch| sketch.tokens(aspect).contains(&token)).count();
            let mentions = count(Aspect::Titles) + count(Aspect::Changes) / 2;
            let weight = self.weight(Aspect::Words, token);
            let is_short_or_filler = token.weight() <= 0.5;
            if mentions > 0 && !is_short_or_filler && weight >= TELLING && is_same_word(word, other) {
                let shorter = if folded(other).len() < folded(word).len() { other } else { word };
                words.push((weight * mentions as f32, shorter));
            }
        }
        // An identifier or a reference says all that its parts do.
        let has_part = |whole: &str, part: &str| whole.len() > part.len() && folded(whole).contains(&folded(part));
        words.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.len().cmp(&a.1.len())));
        words.truncate(10 * MOST_WORDS);
        let mut named: Vec<String> = Vec::new();
        for (_, word) in &words {
            let whole = words.iter().map(|(_, whole)| *whole).find(|whole| has_part(whole, word)).unwrap_or(word);
            if named.len() < MOST_WORDS && !named.iter().any(|known| known == whole || has_part(known, whole)) {
                named.push(whole.clone());
            }
        }
        named
    }
}

/// Lists the files in which two sketches share a token of `aspect`, which is their places or their paths.
fn shared_files(aspect: Aspect, ours: &Sketch, theirs: &Sketch) -> Vec<String> {
    let shared = ours.tokens(aspect).intersection(theirs.tokens(aspect));
    let files: BTreeSet<&String> = shared.filter_map(|token| ours.spellings.get(token)).collect();
    files.into_iter().filter(|file| !file.is_empty()).cloned().collect()
}

fn folded(word: &str) -> String {
    word.to_lowercase().replace('_', "")
}

/// Whether two spellings of one token are the same, apart from an ending that one adds. `config` and `confirm` are not.
fn is_same_word(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(folded);
    one.starts_with(&other) || other.starts_with(&one)
}

/// What two pieces of work have in common. It has no path or word that our own work lacks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evidence {
    /// The files in which both change the same or neighbouring lines.
    pub same_lines: Vec<String>,
    /// The other files that both change.
    pub same_files: Vec<String>,
    /// The most telling words and references.
    pub words: Vec<String>,
}

/// Other work that resembles ours.
#[derive(Clone)]
pub struct Resemblance {
    /// The other work. Its name is empty if no branch is known, and its tip is null if it is only reserved.
    pub other: Version,
    /// The login of whoever has reserved it.
    pub holder: Option<String>,
    pub is_merged: bool,
    pub score: f32,
    pub is_likely: bool,
    pub evidence: Evidence,
    /// The name of our branch, unless it is the one that the person is working on.
    pub ours: Option<String>,
}

impl Resemblance {
    /// Returns who began the other work, or else who has reserved it.
    pub fn author(&self) -> Option<&str> {
        self.other.began_by.as_ref().map(|author| author.proper.name.as_str()).or(self.holder.as_deref())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUEUE: &str =
        "fn send(job: Job) {\n    let reply = post(job);\n    log(reply);\n}\n\nfn size() -> usize {\n    10\n}\n";

    fn score(rarity: &Rarity, ours: &Sketch, theirs: &Sketch) -> f32 {
        rarity.score(&rarity.weigh(ours), &rarity.weigh(theirs), false)
    }

    /// Sketches work that replaces `old` with `new` in a file that has the text [`QUEUE`].
    fn work(message: &str, path: &str, old: &str, new: &str) -> Sketch {
        let mut sketch = Sketch::default();
        sketch.has_changes = true;
        sketch.add_message(message, |word| word == path);
        sketch.add_path(path);
        sketch.add_change(path, QUEUE, &QUEUE.replace(old, new));
        sketch
    }

    #[test]
    fn work_is_likely_the_same_only_if_several_things_agree() {
        let ours = work("Retry failed uploads (#412)", "q.rs", "post(job)", "retry_upload(|| post(job), MAX_ATTEMPTS)");
        let elsewhere = work("Retry uploads that fail, #412", "b.rs", "10", "retry_upload(MAX_ATTEMPTS)");
        for (theirs, is_close, is_likely) in [
            (work("Survive a flaky network", "q.rs", "post(job)", "retry_upload(MAX_ATTEMPTS, job)"), true, true),
            (work("Send again on failure\n\nFixes #412", "q.rs", "post(job)", "post(job).or(post(job))"), true, true),
            (elsewhere, true, true),
            (Sketch::of_title("retry the failed upload"), true, true),
            (work("Rename post", "q.rs", "post(job)", "submit(job)"), true, false),
            (work("Make the queue larger", "q.rs", "10", "20"), false, false),
            (work("Retry failed uploads (#412)", "b.rs", "10", "20"), true, false),
            (Sketch::of_title("show the progress of uploads"), true, false),
            (work("Fix the size", "b.rs", "10", "20"), false, false),
            (Sketch::default(), false, false),
        ] {
            let rarity = Rarity::default();
            let score = score(&rarity, &ours, &theirs);
            assert_eq!((score >= CLOSE, score >= LIKELY), (is_close, is_likely), "{score} {:?}", theirs.spellings);
            assert_eq!(score, self::score(&rarity, &theirs, &ours));
        }
    }

    #[test]
    fn words_that_all_the_work_has_count_for_little_in_any_language() {
        let [ours, theirs] = ["Übersetzung hinzufügen: Kasse", "Übersetzung hinzufügen: Suche"].map(Sketch::of_title);
        let mut rarity = Rarity::default();
        assert!(score(&rarity, &ours, &theirs) > CLOSE);
        (0..150).for_each(|n| rarity.add(&Sketch::of_title(&format!("Übersetzung hinzufügen: {n}"))));
        assert!(score(&rarity, &ours, &theirs) < CLOSE);
    }

    #[test]
    fn evidence_names_only_what_both_really_have() {
        let ours = work("Read the config, see #412", "q.rs", "post(job)", "retry_upload(job)");
        let theirs = work("Confirm first\n\nFor #412.", "q.rs", "post(job)", "retryUpload(job)");
        let words = vec!["#412".to_owned(), "retry_upload".to_owned()];
        let expected = Evidence { same_lines: vec!["q.rs".to_owned()], same_files: Vec::new(), words };
        assert_eq!(Rarity::default().evidence(&ours, &theirs), expected);
        let apart = Rarity::default().evidence(&ours, &work("Grow", "q.rs", "10", "20"));
        assert_eq!(apart, Evidence { same_files: vec!["q.rs".to_owned()], ..Evidence::default() });
    }
}
