//! What a reservation records about its work, so that others can tell which parts of it have been merged.
//!
//! The record is public, and the work may not be. So it has only the dates of commits, and the id of a commit that the
//! remote already has. It must never have a hash of anything else, because a short secret can be guessed from one.
//!
//! It is stored in one trailer, `Abcd-Work`. `docs/dev/formats.md` has the grammar.

use std::collections::BTreeMap;

use chrono::TimeDelta;

use super::history::TargetCommit;
use super::path::{PathKey, RepoPath};
use crate::object::ObjectId;
use crate::text::{Time, parse_time, rfc3339};

/// The two dates of a commit, by which it is recognised without its id.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CommitDates {
    pub authored_at: Time,
    pub committed_at: Time,
}

impl CommitDates {
    pub fn of(commit: &TargetCommit) -> Self {
        Self { authored_at: commit.authored_at, committed_at: commit.at }
    }

    /// Whether `commit` may be the commit with these dates, or a later copy of it.
    ///
    /// A rebase keeps the author date. So does an amend, which means that an amended commit shares that date with an
    /// older version that has less in it. Such a commit is therefore recognised only by both dates.
    pub fn fit(self, commit: &TargetCommit) -> bool {
        let was_rewritten = self.committed_at != self.authored_at;
        commit.authored_at == self.authored_at && (!was_rewritten || commit.at == self.committed_at)
    }

    /// Writes the dates as seconds before `start`: `90`, or `90/5` if they differ.
    fn stored_form(self, start: Time) -> String {
        let [authored, committed] = [self.authored_at, self.committed_at].map(|at| (start - at).num_seconds());
        if authored == committed { authored.to_string() } else { format!("{authored}/{committed}") }
    }

    fn parse(text: &str, start: Time) -> Option<Self> {
        let date = |seconds: &str| start.checked_sub_signed(TimeDelta::try_seconds(seconds.parse().ok()?)?);
        let (authored, committed) = text.split_once('/').unwrap_or((text, text));
        Some(Self { authored_at: date(authored)?, committed_at: date(committed)? })
    }
}

/// How far a change has got. A change to several files is as far as the one that has got least far, which sorts last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// All of it was on the work's branch, on the remote or in a fork, or was being pushed there.
    Pushed,
    Committed,
    /// Some of it was not committed, or an agent was about to make it.
    Uncommitted,
    /// Some of it was in a stash, so a later commit would not have it.
    Stashed,
}

/// The letter that each stage is stored as.
const LETTERS: [(Stage, &str); 4] =
    [(Stage::Pushed, "p"), (Stage::Committed, "c"), (Stage::Uncommitted, "u"), (Stage::Stashed, "s")];

/// The unmerged work that the holder's last command saw in one file, or in many.
#[derive(Clone, Debug, PartialEq)]
pub struct RecordedChange {
    pub stage: Stage,
    /// The commits that make the change.
    pub commits: Vec<CommitDates>,
}

impl RecordedChange {
    /// Writes this change as one word of the trailer, such as `u:d90,600/5`.
    fn stored_form(&self, start: Time) -> String {
        let letter = LETTERS.iter().find(|(stage, _)| *stage == self.stage).map_or("", |(_, letter)| letter);
        let dates: Vec<String> = self.commits.iter().map(|dates| dates.stored_form(start)).collect();
        if dates.is_empty() { letter.to_owned() } else { format!("{letter}:d{}", dates.join(",")) }
    }

    /// Reads one word of the trailer. Other fields than the dates are dropped, and that includes the hashes that 0.3.0
    /// wrote.
    fn parse(word: &str, start: Time) -> Option<Self> {
        let mut fields = word.split(':');
        let first = fields.next()?;
        let (stage, _) = LETTERS.into_iter().find(|(_, letter)| *letter == first)?;
        let dates = fields.filter_map(|field| field.strip_prefix('d')).flat_map(|list| list.split(','));
        Some(Self { stage, commits: dates.map(|text| CommitDates::parse(text, start)).collect::<Option<_>>()? })
    }
}

/// The files that a recorded change is about.
pub enum Part {
    Path(PathKey),
    OutsideOf(Vec<PathKey>),
}

impl Part {
    pub fn outside_of(footprint: &[RepoPath]) -> Self {
        Self::OutsideOf(footprint.iter().map(RepoPath::key).collect())
    }

    pub fn contains(&self, file: &PathKey) -> bool {
        match self {
            Self::Path(path) => path.covers(file),
            Self::OutsideOf(footprint) => !footprint.iter().any(|path| path.covers(file)),
        }
    }
}

/// The unmerged work that the holder's last command saw.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RecordedWork {
    /// The tip of the work's branch on the reservation remote. It lets others fetch the work after the branch is gone.
    pub accepted: Option<ObjectId>,
    /// The change at each reserved path that had one.
    pub by_path: BTreeMap<RepoPath, RecordedChange>,
    /// The changes outside the footprint, such as those to files that somebody else holds.
    pub elsewhere: Option<RecordedChange>,
    /// All the changes taken as one. It is stored only if the message has no room for `by_path` and `elsewhere`.
    pub whole: Option<RecordedChange>,
    /// Whether all the changes belong to a branch that this one is stacked on. Their merge does not finish this work.
    pub is_inherited: bool,
    /// Whether each push of the work brings this record up to date.
    pub follows_pushes: bool,
    /// Whether somebody has already taken merged paths out of the footprint.
    pub is_partly_merged: bool,
}

impl RecordedWork {
    /// Lists the recorded changes, each with the files that it is about.
    pub fn changes(&self, footprint: &[RepoPath]) -> Vec<(Part, &RecordedChange)> {
        let by_path = self.by_path.iter().map(|(path, change)| (Part::Path(path.key()), change));
        let elsewhere = self.elsewhere.iter().map(|change| (Part::outside_of(footprint), change));
        by_path.chain(elsewhere).chain(self.whole.iter().map(|change| (Part::outside_of(&[]), change))).collect()
    }

    /// Whether the record says that `file` has work which is in no commit yet.
    pub fn has_uncommitted(&self, footprint: &[RepoPath], file: &RepoPath) -> bool {
        let changes = self.changes(footprint);
        changes.iter().any(|(part, change)| change.stage >= Stage::Uncommitted && part.contains(&file.key()))
    }

    /// Lists the ways to write the trailer's value, from the most detailed to the shortest.
    pub fn stored_forms(&self, claimed_at: Time, footprint: &[RepoPath]) -> Vec<String> {
        let mut start = vec![rfc3339(claimed_at)];
        start.extend(self.accepted.map(|commit| format!("@{commit}")));
        start.extend(self.is_inherited.then(|| "inherited".to_owned()));
        start.extend(self.follows_pushes.then(|| "on-push".to_owned()));
        start.extend(self.is_partly_merged.then(|| "partly-merged".to_owned()));

        let mut forms = Vec::new();
        if !self.by_path.is_empty() || self.elsewhere.is_some() || self.whole.is_none() {
            let word = |path| self.by_path.get(path).map_or("-".to_owned(), |change| change.stored_form(claimed_at));
            let mut words = start.clone();
            words.extend(footprint.iter().map(word));
            words.extend(self.elsewhere.iter().map(|change| format!("+{}", change.stored_form(claimed_at))));
            forms.push(words.join(" "));
        }
        if let Some(change) = &self.whole {
            forms.push(format!("{} *{}", start.join(" "), change.stored_form(claimed_at)));
        }
        forms
    }

    /// Reads the trailer's value. Returns `None` if it is malformed, or was written for another claim: a program that
    /// does not know the trailer carries it forward unchanged, even as the work moves on.
    pub fn parse(value: &str, claimed_at: Time, footprint: &[RepoPath]) -> Option<Self> {
        let mut words = value.split(' ');
        parse_time(words.next()?).filter(|&written_for| written_for == claimed_at)?;
        let mut work = Self::default();
        let mut paths = footprint.iter();
        for word in words {
            match word.split_at_checked(1)? {
                _ if word == "inherited" => work.is_inherited = true,
                _ if word == "on-push" => work.follows_pushes = true,
                _ if word == "partly-merged" => work.is_partly_merged = true,
                ("@", commit) => work.accepted = Some(commit.parse().ok()?),
                ("*", change) => work.whole = Some(RecordedChange::parse(change, claimed_at)?),
                ("+", change) => work.elsewhere = Some(RecordedChange::parse(change, claimed_at)?),
                ("-", "") => drop(paths.next()?),
                _ => drop(work.by_path.insert(paths.next()?.clone(), RecordedChange::parse(word, claimed_at)?)),
            }
        }
        (work.whole.is_some() || paths.next().is_none()).then_some(work)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::testing::{at, id, paths};

    fn read(words: &str, footprint: &str) -> Option<RecordedWork> {
        RecordedWork::parse(&format!("{} {words}", rfc3339(at(0))), at(0), &paths(footprint))
    }

    #[test]
    fn each_stored_form_is_read_back_only_for_its_own_claim() {
        let footprint = paths("a b c");
        let words = format!("@{} on-push partly-merged p:d90 - u:d-2,600/5 +s", id(7));
        let work = read(&words, "a b c").unwrap();
        assert_eq!(work.by_path[&footprint[2]].commits[1], CommitDates { authored_at: at(-600), committed_at: at(-5) });

        let whole = Some(RecordedChange { stage: Stage::Committed, commits: Vec::new() });
        let forms = RecordedWork { whole: whole.clone(), ..work }.stored_forms(at(0), &footprint);
        assert_eq!(forms[0], format!("{} {words}", rfc3339(at(0))));
        assert_eq!(RecordedWork::parse(&forms[1], at(0), &footprint).unwrap().whole, whole);

        assert_eq!(RecordedWork::parse(&forms[0], at(1), &footprint), None);
        assert_eq!((read(&words, "a b"), read(&words, "a b c d")), (None, None));
        for malformed in ["x", "p:d", "p:dé", "p:d1/", "p:d9223372036854775807", "@1 -", "é", ""] {
            assert_eq!(read(malformed, "a"), None, "{malformed}");
        }
    }

    #[test]
    fn the_hashes_of_0_3_0_are_not_written_again() {
        let work = read("p:c5e01aa:l77b2c1:a0d93f4 u:s:n3:e00000d:f00000f", "a b").unwrap();
        assert_eq!(work.stored_forms(at(0), &paths("a b")), [format!("{} p u", rfc3339(at(0)))]);
    }
}
