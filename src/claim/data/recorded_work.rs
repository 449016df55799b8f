//! What a reservation records about its work, so that others can tell which parts of it have been merged.
//!
//! It is stored in one trailer, `Abcd-Work`. That has the time of the claim that it was written with, and then one word
//! for each path of the footprint. `docs/formats.md` has the grammar.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::content::Mark;
use super::path::RepoPath;
use crate::text::{Time, parse_time, rfc3339};

/// What the holder's last command saw in some part of the work tree: in one file, or in many.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RecordedChange {
    /// Whether all of it was on the work's branch on the reservation remote.
    pub is_published: bool,
    /// Whether it was made in several steps, such as a commit and then an uncommitted edit. Only some of those steps may
    /// ever be merged.
    pub has_steps: bool,
    /// How many files were changed.
    pub files: usize,
    /// The fingerprint of the files as the holder's last command saw them.
    pub content: Option<Mark>,
    /// The fingerprint of the files before the last step.
    pub earlier_content: Option<Mark>,
    /// What the last step did.
    pub last_step: StepMarks,
    /// What the first step did, if there were several.
    pub first_step: StepMarks,
}

/// The marks by which one step of the work can be recognised.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StepMarks {
    /// A few of the lines that it added.
    pub lines: Vec<Mark>,
    /// One place in the original files that it changed. A review may rewrite the lines, but they stay in that place.
    pub place: Option<Mark>,
}

impl RecordedChange {
    /// Appends this change as one word of the trailer, such as `u:s:n3:l00000c`.
    fn write(&self, word: &mut String) {
        word.push(if self.is_published { 'p' } else { 'u' });
        if self.has_steps {
            word.push_str(":s");
        }
        if self.files > 1 {
            let _ = write!(word, ":n{}", self.files);
        }
        for (letter, marks) in [
            ('c', self.content.as_slice()),
            ('e', self.earlier_content.as_slice()),
            ('l', &self.last_step.lines),
            ('a', self.last_step.place.as_slice()),
            ('f', &self.first_step.lines),
            ('b', self.first_step.place.as_slice()),
        ] {
            if !marks.is_empty() {
                let _ = write!(word, ":{letter}{}", String::from_iter(marks.iter().map(Mark::to_string)));
            }
        }
    }

    /// Reads one word of the trailer.
    fn parse(word: &str) -> Option<Self> {
        let mut fields = word.split(':');
        let state = fields.next().filter(|state| ["p", "u"].contains(state))?;
        let mut change = Self { is_published: state == "p", files: 1, ..Self::default() };
        for field in fields {
            match field.split_at_checked(1)? {
                ("s", _) => change.has_steps = true,
                ("n", number) => change.files = number.parse().ok()?,
                ("c", marks) => change.content = Mark::parse_all(marks)?.pop(),
                ("e", marks) => change.earlier_content = Mark::parse_all(marks)?.pop(),
                ("l", marks) => change.last_step.lines = Mark::parse_all(marks)?,
                ("f", marks) => change.first_step.lines = Mark::parse_all(marks)?,
                ("a", marks) => change.last_step.place = Mark::parse_all(marks)?.pop(),
                ("b", marks) => change.first_step.place = Mark::parse_all(marks)?.pop(),
                // A later version may say more.
                _ => {}
            }
        }
        Some(change)
    }
}

/// The work that the holder's last command saw.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RecordedWork {
    /// The change at each reserved path that had one.
    pub by_path: BTreeMap<RepoPath, RecordedChange>,
    /// The changes outside the footprint, such as those to files that somebody else holds.
    pub elsewhere: Option<RecordedChange>,
    /// All the changes taken as one. It is stored only if the message has no room for `by_path` and `elsewhere`.
    pub whole: Option<RecordedChange>,
    /// Whether all the changes belong to a branch that this one is stacked on. Their merge does not finish this work.
    pub is_inherited: bool,
    /// Whether somebody has already taken merged paths out of the footprint.
    pub is_partly_merged: bool,
}

impl RecordedWork {
    /// Whether no change is recorded.
    pub fn is_empty(&self) -> bool {
        self.by_path.is_empty() && self.elsewhere.is_none() && self.whole.is_none()
    }

    /// Lists the ways to write the trailer's value, from the most detailed to the shortest.
    pub fn stored_forms(&self, claimed_at: Time, footprint: &[RepoPath]) -> Vec<String> {
        let mut start = rfc3339(claimed_at);
        if self.is_inherited {
            start.push_str(" inherited");
        }
        if self.is_partly_merged {
            start.push_str(" partly-merged");
        }
        let by_path = |shorten: fn(&RecordedChange) -> RecordedChange| {
            let mut value = start.clone();
            for path in footprint {
                value.push(' ');
                match self.by_path.get(path) {
                    Some(change) => shorten(change).write(&mut value),
                    None => value.push('-'),
                }
            }
            if let Some(change) = &self.elsewhere {
                value.push_str(" +");
                shorten(change).write(&mut value);
            }
            value
        };
        let mut forms = Vec::new();
        if !self.by_path.is_empty() || self.elsewhere.is_some() || self.whole.is_none() {
            forms.push(by_path(RecordedChange::clone));
            // Published work can be recognised by its branch, so its fingerprints are the first to go.
            forms.push(by_path(|change| match change {
                RecordedChange { is_published: true, files, .. } => {
                    RecordedChange { is_published: true, has_steps: true, files: *files, ..RecordedChange::default() }
                }
                _ => change.clone(),
            }));
        }
        if let Some(change) = &self.whole {
            let mut value = start.clone() + " *";
            change.write(&mut value);
            forms.push(value);
        }
        forms
    }

    /// Reads the trailer's value. Returns `None` if it is malformed, or was written for another claim: an older version
    /// carries the trailer forward unchanged, even as the work moves on.
    pub fn parse(value: &str, claimed_at: Time, footprint: &[RepoPath]) -> Option<Self> {
        let mut words = value.split(' ');
        parse_time(words.next()?).filter(|&written_for| written_for == claimed_at)?;
        let mut work = Self::default();
        let mut paths = footprint.iter();
        for word in words {
            match word.split_at_checked(1)? {
                _ if word == "inherited" => work.is_inherited = true,
                _ if word == "partly-merged" => work.is_partly_merged = true,
                ("*", change) => work.whole = Some(RecordedChange::parse(change)?),
                ("+", change) => work.elsewhere = Some(RecordedChange::parse(change)?),
                ("-", "") => drop(paths.next()?),
                _ => drop(work.by_path.insert(paths.next()?.clone(), RecordedChange::parse(word)?)),
            }
        }
        (work.whole.is_some() || paths.next().is_none()).then_some(work)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::claim::testing::{at, paths};

    #[test]
    fn each_stored_form_is_read_back_only_for_its_own_claim() {
        let footprint = paths("a b c");
        let change = |word| RecordedChange::parse(word).unwrap();
        let work = RecordedWork {
            by_path: [
                (footprint[0].clone(), change("p:c00000a:a00000b")),
                (footprint[2].clone(), change("u:s:n3:l00000c00000d")),
            ]
            .into(),
            elsewhere: Some(change("u:e00000e:f00000f:b000001")),
            is_partly_merged: true,
            ..RecordedWork::default()
        };
        let forms = RecordedWork { whole: Some(change("u:n5")), ..work.clone() }.stored_forms(at(0), &footprint);
        let read = Vec::from_iter(forms.iter().map(|form| RecordedWork::parse(form, at(0), &footprint).unwrap()));
        assert_eq!(read[0], work);
        assert_eq!(read[1].by_path[&footprint[0]], change("p:s"));
        assert_eq!((read[2].by_path.len(), &read[2].whole), (0, &Some(change("u:n5"))));

        assert_eq!(RecordedWork::parse(&forms[0], at(1), &footprint), None);
        for other_footprint in ["a b", "a b c d"] {
            assert_eq!(RecordedWork::parse(&forms[0], at(0), &paths(other_footprint)), None);
        }
        for malformed in ["x", "p:c12", "p:né", "p::", "é", ""] {
            assert_eq!(RecordedWork::parse(&format!("{} {malformed}", rfc3339(at(0))), at(0), &paths("a")), None);
        }
    }
}
