//! Following somebody else's changes to a file through the text that a person is editing.
//!
//! There are up to four versions of the file. Their work has a base and a result, and so has ours, where the result is
//! the editor's text. Their changes are first placed in our base, once. After that, each keystroke costs one diff: from
//! our base to the editor's text.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

/// Splits text into lines as an editor does: at `\n`, `\r\n` or `\r`. The line endings are left out, so a file that is
/// checked out with other endings is not seen as changed.
pub fn split_lines(text: &str) -> Vec<&str> {
    text.lines().flat_map(|line| line.split('\r')).collect()
}

/// One place where two versions of a file differ. Both ranges are line numbers, counted from 0.
#[derive(Debug)]
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// The differences between two versions of a file.
pub struct Edits<'a> {
    old: &'a [&'a str],
    new: &'a [&'a str],
    pub hunks: Vec<Hunk>,
}

/// One place that the other work changes.
#[derive(Debug)]
pub struct TheirChange {
    /// The lines that it replaces, in our base. The range is empty if it only adds lines.
    pub lines: Range<usize>,
    /// Their version of those lines.
    pub text: Vec<String>,
    /// Whether the two bases differ at this place. One side must then rebase before a conflict can be told.
    is_behind: bool,
}

/// Where one of their changes is in the editor's text.
#[derive(Debug, PartialEq)]
pub struct Mark {
    /// The lines, counted from 0. The range is empty if their lines would go between two of ours.
    pub lines: Range<usize>,
    /// Whether our own edits conflict with the change.
    pub conflicts: bool,
}

impl<'a> Edits<'a> {
    /// Compares two versions, with the algorithm that git's merge uses.
    pub fn between(old: &'a [&'a str], new: &'a [&'a str]) -> Self {
        let mut input = InternedInput::default();
        input.update_before(old.iter().copied());
        input.update_after(new.iter().copied());
        let mut diff = Diff::compute(Algorithm::Histogram, &input);
        diff.postprocess_no_heuristic(&input);
        let lines = |range: Range<u32>| range.start as usize..range.end as usize;
        let hunks = diff.hunks().map(|hunk| Hunk { old: lines(hunk.before), new: lines(hunk.after) }).collect();
        Self { old, new, hunks }
    }

    /// Whether at least half of the longer version is unchanged, which is when git takes a new file for a renamed one.
    pub fn are_slight(&self) -> bool {
        let removed: usize = self.hunks.iter().map(|hunk| hunk.old.len()).sum();
        !self.old.is_empty() && (self.old.len() - removed) * 2 >= self.old.len().max(self.new.len())
    }

    /// Finds the old `lines` in the new version, where somebody else would replace them with `text`. Returns `None` if
    /// these edits make that very change.
    ///
    /// As in git's merge, two changes conflict if there is no unchanged line between them.
    fn follow(&self, lines: &Range<usize>, text: &[String]) -> Option<Mark> {
        let (before, rest) = self.hunks.split_at(self.hunks.partition_point(|hunk| hunk.old.end < lines.start));
        let touching = &rest[..rest.partition_point(|hunk| hunk.old.start <= lines.end)];
        let (Some(first), Some(last)) = (touching.first(), touching.last()) else {
            let start = before.last().map_or(lines.start, |hunk| hunk.new.end + (lines.start - hunk.old.end));
            return Some(Mark { lines: start..start + lines.len(), conflicts: false });
        };
        let old = lines.start.min(first.old.start)..lines.end.max(last.old.end);
        let new = first.new.start - (first.old.start - old.start)..last.new.end + (old.end - last.old.end);
        let kept_before = self.old[old.start..lines.start].iter().copied();
        let kept_after = self.old[lines.end..old.end].iter().copied();
        let theirs = kept_before.chain(text.iter().map(String::as_str)).chain(kept_after);
        let is_the_same = theirs.eq(self.new[new.clone()].iter().copied());
        (!is_the_same).then_some(Mark { lines: new, conflicts: true })
    }

    /// Lists these edits as somebody else's changes. `to_our_base` must lead from their base to ours. Changes that our
    /// base already has are left out.
    pub fn as_their_changes(&self, to_our_base: &Edits<'_>) -> Vec<TheirChange> {
        let place = |hunk: &Hunk| {
            let text = Vec::from_iter(self.new[hunk.new.clone()].iter().map(|line| (*line).to_owned()));
            let Mark { lines, conflicts } = to_our_base.follow(&hunk.old, &text)?;
            Some(TheirChange { lines, text, is_behind: conflicts })
        };
        self.hunks.iter().filter_map(place).collect()
    }

    /// Marks one of their changes, given that these edits lead from our base to the editor's text. Returns `None` if
    /// the editor's text already has the change.
    pub fn mark(&self, change: &TheirChange) -> Option<Mark> {
        let mark = self.follow(&change.lines, &change.text)?;
        Some(Mark { conflicts: mark.conflicts && !change.is_behind, ..mark })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Marks their changes in our text, where each version is a word that has one letter for each line.
    fn marks(versions: [&str; 4]) -> Vec<(Range<usize>, bool)> {
        let [their_base, theirs, our_base, ours] = versions.map(|word| Vec::from_iter(word.split_inclusive(|_| true)));
        let changes = Edits::between(&their_base, &theirs).as_their_changes(&Edits::between(&their_base, &our_base));
        let edits = Edits::between(&our_base, &ours);
        changes.iter().filter_map(|change| edits.mark(change)).map(|mark| (mark.lines, mark.conflicts)).collect()
    }

    #[test]
    fn a_mark_follows_its_lines_and_conflicts_only_with_our_own_edits() {
        for (versions, expected) in [
            (["abcde", "abXde", "abcde", "abcde"], Some((2..3, false))),
            (["abcde", "abXde", "abcde", "YZabcde"], Some((4..5, false))),
            (["abcde", "abXde", "abcde", "abYde"], Some((2..3, true))),
            // Git cannot merge changes to neighbouring lines.
            (["abcde", "abXde", "abcde", "abcYe"], Some((2..4, true))),
            (["abcde", "abXde", "abcde", "abcdY"], Some((2..3, false))),
            (["abcde", "abXde", "abcde", "abXde"], None),
            (["abcde", "abXde", "abXde", "abYde"], None),
            // The target has added a line since their work began, or has changed the very line.
            (["abcde", "abXde", "Tabcde", "TabYde"], Some((3..4, true))),
            (["abcde", "abXde", "abTde", "abYde"], Some((2..3, false))),
            (["", "X", "", "YZ"], Some((0..2, true))),
            (["abc", "abcX", "abc", "abc"], Some((3..3, false))),
        ] {
            assert_eq!(marks(versions), Vec::from_iter(expected), "{versions:?}");
        }
    }

    #[test]
    fn every_line_ending_gives_the_same_lines() {
        for text in ["a\n\nb\n", "a\r\n\r\nb\r\n", "a\r\rb", "a\n\r\nb"] {
            assert_eq!(split_lines(text), ["a", "", "b"]);
        }
    }

    proptest! {
        #![proptest_config(crate::rules::testing::seeded())]

        #[test]
        fn marks_lie_within_the_text_and_an_unedited_text_has_no_conflict(
            versions in proptest::array::uniform4("[a-d]{0,8}")
        ) {
            let [their_base, theirs, our_base, ours] = &versions;
            for (lines, _) in marks([their_base, theirs, our_base, ours]) {
                prop_assert!(lines.start <= lines.end && lines.end <= ours.len());
            }
            prop_assert!(marks([their_base, theirs, our_base, our_base]).iter().all(|(_, conflicts)| !conflicts));
        }
    }
}
