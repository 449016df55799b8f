//! What each copy has been told that it holds, and the check that those promises never collide.
//!
//! It shares no rule with the product. A promise ends when it expires, when its copy asks to give it
//! up, when its person's other copy takes it over on purpose, when its record is finished, when
//! a tombstone for its merge lands, or when somebody deletes its branch. It loses a path when a commit lands that
//! takes the path out as merged.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::TimeDelta;

use super::world::Report;
use crate::act::Failure;
use crate::claim::data::holder::Holder;
use crate::claim::data::lease::Lease;
use crate::claim::data::path::RepoPath;
use crate::claim::data::record::RecordId;
use crate::claim::data::request::{Request, Verb};
use crate::claim::data::reservation::Reservation;
use crate::claim::rules::plan::Act;
use crate::object::ObjectId;
use crate::text::Time;

/// The place of an event in the history.
type Moment = usize;

#[derive(Clone, Debug)]
struct Promise {
    copy: usize,
    person: String,
    record: RecordId,
    paths: Vec<String>,
    /// In true time.
    until: Time,
    landed: Moment,
}

struct Asked {
    copy: usize,
    person: String,
    request: Request,
    /// The promises that it has cut down in asking. They stand again if it is refused.
    before: Vec<Promise>,
    has_won: bool,
    merges_with: BTreeSet<RecordId>,
    last_call: Moment,
    last_push: Moment,
}

/// Ends the promises on a record that landed before it. An act's spares those of its own copy.
struct End {
    record: RecordId,
    at: Moment,
    by: Option<usize>,
}

#[derive(Default)]
pub struct Promises {
    cap: usize,
    pub history: Vec<String>,
    acts: Vec<Asked>,
    standing: Vec<Promise>,
    landings: HashMap<ObjectId, Moment>,
    /// When each branch moved, and by which copy.
    moves: Vec<(RecordId, Moment, usize)>,
    ends: Vec<End>,
    /// The paths that a merge has taken out of a reservation, and when. Promises that landed earlier lose them.
    pub freed: Vec<(RecordId, Moment, String)>,
    finished: BTreeMap<RecordId, Moment>,
    /// A person's pairs of records that may share paths.
    exempt: BTreeSet<(String, RecordId, Option<RecordId>)>,
    /// What an act that had the right recorded: its record, the rival's and the path.
    allowed: BTreeSet<(RecordId, RecordId, String)>,
    pub wins: usize,
    /// How often two promises shared a path in that way.
    pub shares: Cell<usize>,
}

fn covers(above: &str, path: &str) -> bool {
    format!("{path}/").starts_with(&format!("{above}/"))
}

/// Lists the paths that `commit` frees as merged. A commit that does so must change nothing else.
fn freed_by(commit: &Reservation, parent: Option<&Reservation>) -> Vec<String> {
    let Some(parent) = parent
        .filter(|parent| commit.is_partly_merged() && commit.has_writer_of(parent) && commit.term() == parent.term())
    else {
        return Vec::new();
    };
    parent
        .footprint()
        .iter()
        .filter(|path| !commit.footprint().contains(path))
        .map(|path| path.as_str().to_owned())
        .collect()
}

impl Promises {
    /// Lists the paths of a promise that no merge has freed since it was made.
    fn still_promised<'a>(&self, promise: &'a Promise) -> Vec<&'a str> {
        let is_freed = |path: &str| {
            self.freed
                .iter()
                .any(|(record, at, freed)| *record == promise.record && promise.landed < *at && covers(freed, path))
        };
        promise.paths.iter().map(String::as_str).filter(|path| !is_freed(path)).collect()
    }

    pub fn new(cap: usize) -> Self {
        Self { cap, ..Self::default() }
    }

    pub fn log(&mut self, event: String) -> Moment {
        self.history.push(event);
        self.history.len()
    }

    fn broken(&self, why: &str) -> ! {
        panic!("{}\n\n{why}", self.history.join("\n"))
    }

    pub fn asked(&mut self, copy: usize, person: &Holder, request: &Request) -> usize {
        let (person, act) = (person.to_string(), self.acts.len());
        self.log(format!("act {act}: copy {copy} of {person} asks {request:?}"));
        for record in &request.records {
            let together = request.records.iter().map(|other| Some(other.clone()));
            let partners = together
                .chain(request.allow_own_overlap.then_some(None))
                .chain(request.stacked.iter().cloned().map(Some));
            self.exempt.extend(partners.map(|other| (person.clone(), record.clone(), other)));
        }
        self.acts.push(Asked {
            copy,
            person,
            request: request.clone(),
            before: Vec::new(),
            has_won: false,
            merges_with: BTreeSet::new(),
            last_call: 0,
            last_push: 0,
        });
        act
    }

    pub fn merges_cleanly(&mut self, act: usize, rival: &RecordId) {
        self.acts[act].merges_with.insert(rival.clone());
    }

    pub fn connected(&mut self, act: usize, to_push: bool) {
        let now = self.log(format!("act {act}: {}", if to_push { "pushes" } else { "reads" }));
        self.acts[act].last_call = now;
        if to_push {
            self.acts[act].last_push = now;
        }
    }

    /// A copy that asks for less than it has can no longer count on the rest, nor can one that it takes over.
    pub fn pushing(&mut self, act: usize, commit: &Reservation, over: Option<&Reservation>, skew: TimeDelta) {
        if commit.is_merged() || !freed_by(commit, over).is_empty() {
            return;
        }
        let (asked, record) = (&mut self.acts[act], &commit.record);
        let excuses = commit.claim().into_iter().flat_map(|claim| &claim.details.allowed_overlaps);
        let rightful =
            excuses.filter(|excuse| asked.request.allow_overlap || asked.merges_with.contains(&excuse.record));
        self.allowed
            .extend(rightful.map(|excuse| (record.clone(), excuse.record.clone(), excuse.path.as_str().to_owned())));
        let (wanted, take_over) = match &asked.request.verb {
            Verb::Reserve { footprint, take_over, .. } => (footprint.as_deref(), *take_over),
            Verb::Release { take_over, .. } => (None, *take_over),
            Verb::Grow(growth) => (None, growth.take_over),
            Verb::Renew | Verb::Fence | Verb::HandTo(..) | Verb::ReleaseMerged { .. } | Verb::UndoHandBack(_) => {
                (None, false)
            }
        };
        if take_over {
            self.ends.push(End { record: record.clone(), at: self.history.len() + 1, by: Some(act) });
        }
        let within = |paths: &[RepoPath], path: &str| paths.iter().any(|above| covers(above.as_str(), path));
        let adds =
            wanted.zip(over).is_some_and(|(new, over)| new.iter().any(|path| !within(over.footprint(), path.as_str())));
        for promise in self.standing.iter_mut().filter(|old| old.copy == asked.copy && old.record == *record) {
            let adds = adds || matches!(asked.request.verb, Verb::HandTo(..));
            if adds && !asked.has_won && !asked.before.iter().any(|old| old.record == *record) {
                asked.before.push(promise.clone());
            }
            promise.paths.retain(|path| wanted.is_none_or(|new| within(new, path)));
            if let Verb::Grow(growth) = &asked.request.verb {
                promise.paths.retain(|path| !within(&growth.dropped, path));
            }
            if let Verb::Release { .. } | Verb::HandTo(..) = asked.request.verb {
                promise.until = Time::MIN_UTC;
            } else if matches!(asked.request.lease, Lease::Exactly(length) if length == commit.term().length()) {
                promise.until = promise.until.min(commit.term().expires_at - skew);
            }
        }
    }

    pub fn landed(
        &mut self,
        copy: usize,
        commit: &Reservation,
        parent: Option<&Reservation>,
        with_lane: bool,
        now: Time,
    ) {
        let claim = commit.claim().unwrap();
        let what = if commit.is_tombstone() { "a tombstone" } else { "a hold" };
        let (record, key) = (&commit.record, &claim.copy.stored_form()[..2]);
        let moment =
            self.log(format!("{now}: {record} moves to {what} of {key}: {:?} {:?}", claim.footprint, claim.term));
        self.landings.insert(commit.commit, moment);
        self.moves.push((record.clone(), moment, copy));
        if commit.is_merged() {
            self.ends.push(End { record: record.clone(), at: moment, by: None });
        }
        for path in freed_by(commit, parent) {
            self.freed.push((record.clone(), moment, path));
        }
        if with_lane && self.in_force(now).any(|promise| promise.record == *record && promise.copy != copy) {
            self.broken("a lane was published while another copy holds its record");
        }
    }

    /// Once an act knows that it has won, what it asked to replace is given up for good.
    pub fn confirmed(&mut self, act: usize, commit: &Reservation) {
        let asked = &mut self.acts[act];
        let wants = |new: &Vec<RepoPath>| new.iter().all(|path| commit.footprint().contains(path));
        if !matches!(&asked.request.verb, Verb::Reserve { footprint: Some(new), .. } if !wants(new)) {
            asked.has_won = true;
            asked.before.clear();
        }
    }

    pub fn finished(&mut self, record: &RecordId) {
        let moment = self.log(format!("{record} is finished"));
        self.finished.entry(record.clone()).or_insert(moment);
    }

    pub fn deleted(&mut self, record: &RecordId) {
        let moment = self.log(format!("{record} is deleted"));
        self.ends.push(End { record: record.clone(), at: moment, by: None });
    }

    pub fn reported(&mut self, act: usize, report: &Report, now: Time, skew: TimeDelta) {
        let summary = report.as_ref().map(|outcomes| Vec::from_iter(outcomes.iter().map(|outcome| outcome.act)));
        self.log(format!("{now}: act {act} is told {:.90}", format!("{summary:?}")));
        let Asked { copy, ref person, last_call, last_push, .. } = self.acts[act];
        let person = person.clone();
        let mut made = Vec::new();
        if matches!(report, Err(Failure::Refused(_))) && !self.acts[act].has_won {
            made = std::mem::take(&mut self.acts[act].before);
            self.ends.retain(|end| end.by != Some(act));
        }
        for outcome in report
            .iter()
            .flatten()
            .filter(|outcome| outcome.claim.released_at.is_none() && outcome.act != Act::HandedOver)
        {
            let (record, landed) = (outcome.claim.record.clone(), self.landings[&outcome.commit]);
            let until = outcome.claim.term.expires_at - skew;
            if until <= now {
                self.broken("a copy was told that it holds what has lapsed");
            }
            if self
                .moves
                .iter()
                .any(|(moved, at, by)| *moved == record && (landed..last_call).contains(at) && *by != copy)
            {
                self.broken("a copy was told that it holds what another had replaced before it last called origin");
            }
            if outcome.act == Act::Reserved
                && last_call > last_push
                && self.finished.get(&record).is_some_and(|&at| at < last_push)
            {
                self.broken("a copy was told that it has reserved finished work");
            }
            self.wins += usize::from(outcome.act != Act::Renewed);
            let paths = outcome.claim.footprint.iter().map(|path| path.as_str().to_owned()).collect();
            made.push(Promise { copy, person: person.clone(), record, paths, until, landed });
        }
        self.standing.retain(|old| !made.iter().any(|new| (new.copy, &new.record) == (old.copy, &old.record)));
        self.standing.extend(made);
        self.check(now);
    }

    fn in_force(&self, now: Time) -> impl Iterator<Item = &Promise> {
        self.standing.iter().filter(move |promise| {
            let is_own = |act: usize| self.acts[act].copy == promise.copy;
            let ends =
                |end: &End| end.record == promise.record && promise.landed < end.at && !end.by.is_some_and(is_own);
            now < promise.until && !self.finished.contains_key(&promise.record) && !self.ends.iter().any(ends)
        })
    }

    fn check(&self, now: Time) {
        let promises: Vec<&Promise> = self.in_force(now).collect();
        for (at, a) in promises.iter().enumerate() {
            for b in &promises[..at] {
                let allowed = |one: &Promise, other: Option<&Promise>| {
                    self.exempt.contains(&(
                        one.person.clone(),
                        one.record.clone(),
                        other.map(|other| other.record.clone()),
                    ))
                };
                let exempt = a.person == b.person
                    && (allowed(a, Some(b)) || allowed(b, Some(a)) || allowed(a, None) || allowed(b, None));
                let is_allowed = |path: &str| {
                    let pairs = [(&a.record, &b.record), (&b.record, &a.record)];
                    let found =
                        self.allowed.iter().any(|(one, other, dir)| pairs.contains(&(one, other)) && covers(dir, path));
                    self.shares.set(self.shares.get() + usize::from(found));
                    found
                };
                let clash = |x: &str, y: &str| covers(x, y) && !is_allowed(y);
                let overlap = self
                    .still_promised(a)
                    .iter()
                    .any(|x| self.still_promised(b).iter().any(|y| clash(x, y) || clash(y, x)));
                if a.record == b.record || (overlap && !exempt) {
                    self.broken(&format!("two winners:\n{a:?}\n{b:?}"));
                }
            }
            if promises.iter().filter(|b| b.person == a.person).count() > self.cap {
                self.broken(&format!("{} is past the cap", a.person));
            }
        }
    }
}
