//! What is news. A fact is told once, and again only if it has changed, or has ended and begun anew.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::rules::data::collision::Collision;
use crate::rules::data::flight::Version;
use crate::rules::data::names::{NameClash, apart_from_names};
use crate::rules::data::overlap::Overlap;
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::verdict::Merging;
use crate::rules::similarity::Resemblance;
use crate::rules::waiting::Wait;
use crate::text::Time;

/// How long a branch's news is remembered after the last look at that branch.
const REMEMBERED: TimeDelta = TimeDelta::days(90);
/// The prefix of a duplicate's subject. Such a subject is never forgotten, or a wavering score would repeat the news.
const DUPLICATE: &str = "duplicate";

/// Something about our work that the person, or their agent, can act on.
pub enum Fact {
    Conflict(Box<Conflict>),
    /// It could not be told whether our work conflicts with this.
    NotCompared(Box<Version>),
    /// Other work is likely to be the same as ours.
    Duplicate(Box<Resemblance>),
    /// Somebody else has this branch for our ticket.
    TicketOnBranch(RecordId, Box<Version>),
    /// Somebody else has reserved our ticket, and pushed nothing for it.
    TicketReserved(Box<Reservation>),
    /// Our reservation is gone. This is the ticket's newest commit, which is the new holder's if it was taken.
    Lost(Loss, Box<Reservation>),
    /// A push changes these files of one reservation, whose holder has not pushed their own change to them.
    Reserved(Vec<Overlap>),
    /// Another worktree of this clone waits for our work.
    Waiter(Box<Wait>),
    /// Our work, in the worktree at this path, is in this circle of waits. The first of them should give way.
    Circle(Vec<Wait>, PathBuf),
}

/// Other work that conflicts with ours.
#[derive(Clone)]
pub struct Conflict {
    /// The name of our branch, unless it is the one that the person is working on.
    pub ours: Option<String>,
    pub other: Version,
    pub files: Vec<String>,
    /// The places that collide, as far as they have been read.
    pub places: Vec<Collision>,
    /// The names that collide. Their paths are among `files`.
    pub names: Vec<NameClash>,
}

impl Conflict {
    pub fn with(other: Version, Merging { conflicts, collisions, names, .. }: Merging) -> Self {
        Self { ours: None, other, files: conflicts.into_iter().collect(), places: collisions, names }
    }

    /// Lists the files that git cannot merge.
    pub fn unmergeable(&self) -> Vec<&String> {
        apart_from_names(&self.files, &self.names)
    }

    /// Says which of our lines of `file` collide, as in `line 5` or `lines 3 and 40-52`.
    pub fn lines_in(&self, file: &str) -> Option<String> {
        let range = |place: &Collision| match place.last_line - place.line {
            0 => place.line.to_string(),
            _ => format!("{}-{}", place.line, place.last_line),
        };
        let ranges = Vec::from_iter(self.places.iter().filter(|place| place.path == file).map(range)).join(" and ");
        let noun = if ranges.contains(['-', ' ']) { "lines" } else { "line" };
        (!ranges.is_empty()).then(|| format!("{noun} {ranges}"))
    }
}

/// How a reservation was lost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    Taken,
    Expired,
    /// It was released from elsewhere, as when somebody has found its work merged.
    Ended,
}

/// Returns the subject of the facts on how our work merges with `other`. It stays the same while that work grows, and
/// when it is pushed.
pub fn subject_of_work(other: &Version) -> String {
    match &other.worktree {
        Some(top) if other.name == "HEAD" => format!("worktree {}", top.display()),
        _ => format!("work {}", other.name),
    }
}

/// Returns the subject of the facts on the files that a ticket's holder has reserved.
pub fn subject_of_files(record: &RecordId) -> String {
    format!("files {record}")
}

impl Fact {
    /// Returns the fact's subject and its details, such as the files that conflict. A new detail makes the fact news
    /// again.
    pub fn topic(&self) -> (String, BTreeSet<String>) {
        let plain = |subject| (subject, BTreeSet::new());
        match self {
            Self::Conflict(conflict) => (subject_of_work(&conflict.other), conflict.files.iter().cloned().collect()),
            Self::NotCompared(other) => plain(subject_of_work(other)),
            Self::Duplicate(found) => plain(match (found.is_merged, &found.other.reserved_as) {
                (true, _) => format!("{DUPLICATE} {}", found.other.tip),
                (false, Some(record)) if found.other.name.is_empty() => format!("{DUPLICATE} {record}"),
                (false, _) => format!("{DUPLICATE} {}", subject_of_work(&found.other)),
            }),
            Self::TicketOnBranch(record, branch) => plain(format!("ticket {record} {}", branch.name)),
            // This has the same subject as the holder's branch will have, once they push that.
            Self::TicketReserved(tip) | Self::Lost(Loss::Taken, tip) => {
                let place = tip.claim().map(|claim| match &claim.details.branch {
                    Some(branch) => branch.name.as_str(),
                    None => claim.holder.as_str(),
                });
                let details = matches!(self, Self::Lost(..)).then(|| "taken".to_owned());
                (format!("ticket {} {}", tip.record, place.unwrap_or_default()), details.into_iter().collect())
            }
            Self::Waiter(wait) => plain(format!("waiter {} {} {}", wait.top.display(), wait.path, wait.since)),
            Self::Circle(waits, _) => {
                plain(format!("circle {:?}", Vec::from_iter(waits.iter().map(|wait| wait.since))))
            }
            Self::Lost(loss, tip) => plain(format!("{loss:?} {}", tip.commit)),
            Self::Reserved(found) => (
                found.first().map(|overlap| subject_of_files(&overlap.by.record)).unwrap_or_default(),
                found.iter().map(|overlap| overlap.wanted.clone()).collect(),
            ),
        }
    }
}

/// What one look at a piece of work found.
#[derive(Default)]
pub struct Findings {
    pub facts: Vec<Fact>,
    /// Whether everything was looked at. If so, what was heard earlier and not found now has ended.
    pub is_complete: bool,
    /// The subjects that even a complete look could not decide.
    pub undecided: BTreeSet<String>,
    /// Whether time ran out before the other work had been read. The next look goes on from there.
    pub is_unfinished: bool,
    /// Why duplicates could not be looked for, if that is so. The other facts still stand.
    pub search_failure: Option<String>,
}

/// The details that are known of each subject.
type Topics = BTreeMap<String, BTreeSet<String>>;

/// What one listener has heard about each local branch, and when that branch was last looked at.
#[derive(Default, Serialize, Deserialize)]
pub struct Heard(BTreeMap<String, (Time, Topics)>);

impl Heard {
    /// Notes the findings on the work on a branch, and says for each fact whether it is news. `names` has the branch's
    /// name, and then any that it had before.
    ///
    /// With no `names`, the work is often another branch that is being merged. So a fact that was heard about any
    /// branch is not news.
    pub fn note(&mut self, names: &[String], findings: &Findings, now: Time) -> Vec<bool> {
        let key = names.first().map_or("", String::as_str);
        let found: Vec<_> = findings.facts.iter().map(Fact::topic).collect();
        let is_news = |(subject, details): &(String, BTreeSet<String>)| {
            let relevant = self.0.iter().filter(|(name, _)| names.is_empty() || names.contains(name));
            !relevant.filter_map(|(_, (_, topics))| topics.get(subject)).any(|heard| details.is_subset(heard))
        };
        let news = found.iter().map(is_news).collect();

        let earlier = names.iter().map(String::as_str).chain([key]).find_map(|name| self.0.remove(name));
        let mut topics = earlier.unwrap_or_default().1;
        topics.retain(|subject, _| {
            !findings.is_complete || findings.undecided.contains(subject) || subject.starts_with(DUPLICATE)
        });
        for (subject, details) in found {
            topics.entry(subject).or_default().extend(details);
        }
        self.0.insert(key.to_owned(), (now, topics));
        self.0.retain(|_, (at, topics)| *at > now - REMEMBERED && !topics.is_empty());
        news
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::testing::id;

    /// Plays one look after another at a conflict with one branch. A look lists the files that conflict, and `?` if the
    /// rest could not be judged. Returns a `!` for each look that has news, and a `.` for each other.
    fn news_of(looks: &[&str]) -> String {
        let mut heard = Heard::default();
        let other = Version { name: "theirs".to_owned(), ..Version::unread(id(1)) };
        let look = |found: &&str| {
            let files: Vec<String> = found.chars().filter(|c| *c != '?').map(String::from).collect();
            let mut findings = Findings { is_complete: true, ..Findings::default() };
            findings.undecided.extend(found.contains('?').then(|| subject_of_work(&other)));
            if !files.is_empty() {
                let conflict = Conflict { files, ..Conflict::with(other.clone(), Merging::default()) };
                findings.facts.push(Fact::Conflict(Box::new(conflict)));
            } else if found.contains('?') {
                findings.facts.push(Fact::NotCompared(Box::new(other.clone())));
            }
            if heard.note(&["ours".to_owned()], &findings, Time::default()).contains(&true) { '!' } else { '.' }
        };
        looks.iter().map(look).collect()
    }

    #[test]
    fn a_conflict_is_news_when_it_begins_grows_or_begins_anew() {
        assert_eq!(news_of(&["", "a", "a", "ab", "b", "ab"]), ".!.!.!");
        assert_eq!(news_of(&["a", "", "a"]), "!.!");
    }

    #[test]
    fn a_look_that_cannot_decide_forgets_nothing() {
        assert_eq!(news_of(&["a", "?", "a"]), "!..");
        assert_eq!(news_of(&["ab", "a?", "ab"]), "!..");
        assert_eq!(news_of(&["?", "?", "a"]), "!.!");
    }
}
