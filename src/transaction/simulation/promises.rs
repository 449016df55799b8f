//! What each copy has been told that it has reserved, and the check that those promises never collide.
//!
//! The simulation reports every event here. The check reuses none of the product's rules, so that a bug in those rules
//! cannot hide itself. A promise ends when:
//!
//! - it expires, or its copy asks to give it up;
//! - the same person takes it over on purpose from another copy;
//! - its record is finished, or somebody deletes its branch;
//! - a commit lands that releases it as merged. If the commit frees only some paths, the promise loses only those.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::TimeDelta;

use super::world::Report;
use crate::object::ObjectId;
use crate::rules::data::holder::Holder;
use crate::rules::data::lease::Lease;
use crate::rules::data::path::RepoPath;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::{Request, Verb};
use crate::rules::data::reservation::Reservation;
use crate::rules::outcome::Outcome;
use crate::rules::plan::Act;
use crate::rules::refusal::Refusal;
use crate::text::Time;
use crate::transaction::Failure;

/// The position of an event in the history. A later event has a larger number.
type Moment = usize;

/// A reservation that a copy has been told that it has.
#[derive(Clone, Debug)]
struct Promise {
    copy: usize,
    person: String,
    record: RecordId,
    paths: Vec<String>,
    /// When the promise expires, in true time rather than by the copy's clock.
    until: Time,
    /// When its commit reached the remote.
    landed: Moment,
}

/// What is known about one act.
struct TrackedAct {
    copy: usize,
    person: String,
    request: Request,
    /// The copy's promises as they were before this act's push reduced them. They come back if the act is refused.
    restore_if_refused: Vec<Promise>,
    has_won: bool,
    /// The rivals with which the act made a clean trial merge.
    merges_with: BTreeSet<RecordId>,
    /// When the act last began a fetch or a push.
    last_call: Moment,
    last_push: Moment,
}

/// An event that ends every earlier promise on a record: a take-over, a release as merged, or a deleted branch.
struct Revocation {
    record: RecordId,
    at: Moment,
    /// The act that took the record over, if that was the cause. Promises to that act's own copy survive.
    by: Option<usize>,
}

/// The promises that have been made in one simulation, and the events that affect them.
#[derive(Default)]
pub struct Promises {
    cap: usize,
    /// One line for each event. It is printed when a promise is broken.
    pub history: Vec<String>,
    acts: Vec<TrackedAct>,
    /// The latest promise for each copy and record, including those that have ended.
    latest: Vec<Promise>,
    /// When each commit reached the remote.
    landings: HashMap<ObjectId, Moment>,
    /// When each branch moved, and which copy moved it.
    moves: Vec<(RecordId, Moment, usize)>,
    revocations: Vec<Revocation>,
    /// The paths that a merge has taken out of a reservation, and when. Promises that landed earlier lose them.
    freed: Vec<(RecordId, Moment, String)>,
    finished: BTreeMap<RecordId, Moment>,
    /// The pairs of one person's records that may share paths. `None` stands for any other record of that person.
    own_overlaps: BTreeSet<(String, RecordId, Option<RecordId>)>,
    /// The allowed overlaps that acts were entitled to record, each as the act's record, the rival's record and the
    /// path.
    allowed_overlaps: BTreeSet<(RecordId, RecordId, String)>,
    /// The number of promises made, not counting renewals.
    pub wins: usize,
    /// How often a check found two promises sharing a path through an allowed overlap.
    pub shares: Cell<usize>,
}

/// Whether `above` is `path` or a directory that contains it.
fn covers(above: &str, path: &str) -> bool {
    format!("{path}/").starts_with(&format!("{above}/"))
}

fn any_covers(paths: &[RepoPath], path: &str) -> bool {
    paths.iter().any(|above| covers(above.as_str(), path))
}

/// Lists the paths that `commit` frees as merged. Such a commit must keep its parent's writer and lease.
fn freed_by(commit: &Reservation, parent: Option<&Reservation>) -> Vec<String> {
    let Some(parent) = parent else { return Vec::new() };
    if !commit.is_partly_merged() || !commit.has_writer_of(parent) || commit.term() != parent.term() {
        return Vec::new();
    }
    let removed = parent.footprint().iter().filter(|path| !commit.footprint().contains(path));
    removed.map(|path| path.as_str().to_owned()).collect()
}

impl Promise {
    /// Removes the paths and the time that `request` gives up by pushing `commit`.
    fn reduce(&mut self, request: &Request, commit: &Reservation, skew: TimeDelta) {
        match &request.verb {
            Verb::Reserve { footprint: Some(wanted), .. } => self.paths.retain(|path| any_covers(wanted, path)),
            Verb::Grow(growth) => self.paths.retain(|path| !any_covers(&growth.dropped, path)),
            _ => {}
        }
        if let Verb::Release { .. } | Verb::HandTo(..) = request.verb {
            self.until = Time::MIN_UTC;
        } else if matches!(request.lease, Lease::Exactly(length) if length == commit.term().length()) {
            self.until = self.until.min(commit.term().expires_at - skew);
        }
    }
}

impl Promises {
    pub fn new(cap: usize) -> Self {
        Self { cap, ..Self::default() }
    }

    /// Adds an event to the history, and returns its position.
    pub fn log(&mut self, event: String) -> Moment {
        self.history.push(event);
        self.history.len()
    }

    /// Fails the test, and prints the history that led here.
    fn broken(&self, why: &str) -> ! {
        panic!("{}\n\n{why}", self.history.join("\n"))
    }

    /// Notes that an act has started, and returns the number that identifies it.
    pub fn asked(&mut self, copy: usize, person: &Holder, request: &Request) -> usize {
        let person = person.to_string();
        let act = self.acts.len();
        self.log(format!("act {act}: copy {copy} of {person} asks {request:?}"));
        for record in &request.records {
            for partner in request.records.iter().chain(&request.stacked) {
                self.own_overlaps.insert((person.clone(), record.clone(), Some(partner.clone())));
            }
            if request.allow_own_overlap {
                self.own_overlaps.insert((person.clone(), record.clone(), None));
            }
        }
        self.acts.push(TrackedAct {
            copy,
            person,
            request: request.clone(),
            restore_if_refused: Vec::new(),
            has_won: false,
            merges_with: BTreeSet::new(),
            last_call: 0,
            last_push: 0,
        });
        act
    }

    /// Notes that an act made a clean trial merge with `rival`, which entitles it to overlap that rival.
    pub fn merges_cleanly(&mut self, act: usize, rival: &RecordId) {
        self.acts[act].merges_with.insert(rival.clone());
    }

    /// Notes that an act has connected to the remote, to push or to fetch.
    pub fn connected(&mut self, act: usize, to_push: bool) {
        let now = self.log(format!("act {act}: {}", if to_push { "pushes" } else { "reads" }));
        self.acts[act].last_call = now;
        if to_push {
            self.acts[act].last_push = now;
        }
    }

    /// Notes that an act is about to push `commit` on top of `old_tip`.
    ///
    /// From now on, a copy that asks for less than it has can no longer count on the rest. A copy that is being taken
    /// over can no longer count on anything.
    pub fn pushing(&mut self, act: usize, commit: &Reservation, old_tip: Option<&Reservation>, skew: TimeDelta) {
        // Releasing merged work takes effect only when the commit lands.
        if commit.is_merged() || !freed_by(commit, old_tip).is_empty() {
            return;
        }
        self.note_allowed_overlaps(act, commit);
        let tracked = &mut self.acts[act];
        let record = &commit.record;

        let takes_over = match &tracked.request.verb {
            Verb::Reserve { take_over, .. } | Verb::Release { take_over, .. } => *take_over,
            Verb::Grow(growth) => growth.take_over,
            Verb::Renew | Verb::Fence | Verb::HandTo(..) | Verb::ReleaseMerged { .. } | Verb::UndoHandBack(_) => false,
        };
        if takes_over {
            self.revocations.push(Revocation { record: record.clone(), at: self.history.len() + 1, by: Some(act) });
        }

        // A push that asks for new paths or a new holder can lose a race, and must then leave the old promise intact.
        let can_lose_race = match (&tracked.request.verb, old_tip) {
            (Verb::Reserve { footprint: Some(wanted), .. }, Some(old_tip)) => {
                wanted.iter().any(|path| !any_covers(old_tip.footprint(), path.as_str()))
            }
            (Verb::HandTo(..), _) => true,
            _ => false,
        };
        for promise in self.latest.iter_mut().filter(|old| old.copy == tracked.copy && old.record == *record) {
            let is_saved = tracked.restore_if_refused.iter().any(|old| old.record == *record);
            if can_lose_race && !tracked.has_won && !is_saved {
                tracked.restore_if_refused.push(promise.clone());
            }
            promise.reduce(&tracked.request, commit, skew);
        }
    }

    /// Accepts the allowed overlaps that `commit` records, if the act asked to overlap or made a clean trial merge.
    /// Neither entitles it to a number.
    fn note_allowed_overlaps(&mut self, act: usize, commit: &Reservation) {
        let tracked = &self.acts[act];
        let Some(claim) = commit.claim() else { return };
        for overlap in claim.details.allowed_overlaps.iter().filter(|overlap| !overlap.path.as_str().ends_with('*')) {
            if tracked.request.allow_overlap || tracked.merges_with.contains(&overlap.record) {
                let path = overlap.path.as_str().to_owned();
                self.allowed_overlaps.insert((commit.record.clone(), overlap.record.clone(), path));
            }
        }
    }

    /// Notes that the remote has applied a copy's push of `commit`. If a lane came with it, no other copy may have a
    /// promise on the record.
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
        let record = &commit.record;
        let key = &claim.copy.stored_form()[..2];
        let moment =
            self.log(format!("{now}: {record} moves to {what} of {key}: {:?} {:?}", claim.footprint, claim.term));
        self.landings.insert(commit.commit, moment);
        self.moves.push((record.clone(), moment, copy));
        if commit.is_merged() {
            self.revocations.push(Revocation { record: record.clone(), at: moment, by: None });
        }
        for path in freed_by(commit, parent) {
            self.freed.push((record.clone(), moment, path));
        }
        if with_lane && self.in_force(now).any(|promise| promise.record == *record && promise.copy != copy) {
            self.broken("a lane was published while another copy holds its record");
        }
    }

    /// Notes that an act has confirmed `commit`. If the commit has all the paths that the act asked for, the act has
    /// won, and whatever it asked to replace is given up for good.
    pub fn confirmed(&mut self, act: usize, commit: &Reservation) {
        let tracked = &mut self.acts[act];
        let has_wanted_paths = match &tracked.request.verb {
            Verb::Reserve { footprint: Some(wanted), .. } => {
                wanted.iter().all(|path| commit.footprint().contains(path))
            }
            _ => true,
        };
        if has_wanted_paths {
            tracked.has_won = true;
            tracked.restore_if_refused.clear();
        }
    }

    /// Notes that the ledger now shows `record` as finished.
    pub fn finished(&mut self, record: &RecordId) {
        let moment = self.log(format!("{record} is finished"));
        self.finished.entry(record.clone()).or_insert(moment);
    }

    /// Notes that somebody has deleted the branch of `record`.
    pub fn deleted(&mut self, record: &RecordId) {
        let moment = self.log(format!("{record} is deleted"));
        self.revocations.push(Revocation { record: record.clone(), at: moment, by: None });
    }

    /// Notes how an act ended, turns what it won into promises, and then checks all promises against each other.
    pub fn reported(&mut self, act: usize, report: &Report, now: Time, skew: TimeDelta) {
        let summary = report.as_ref().map(|outcomes| Vec::from_iter(outcomes.iter().map(|outcome| outcome.act)));
        self.log(format!("{now}: act {act} is told {:.90}", format!("{summary:?}")));
        let mut made = Vec::new();
        if matches!(report, Err(Failure::Refused(_))) && !self.acts[act].has_won {
            made = std::mem::take(&mut self.acts[act].restore_if_refused);
            // A hand-over cannot be withdrawn once somebody has pushed on top of it, and the giver is told who has it.
            if let Err(Failure::Refused(Refusal::Held(tip))) = report {
                made.retain(|promise| {
                    promise.record != tip.record || !matches!(self.acts[act].request.verb, Verb::HandTo(..))
                });
            }
            self.revocations.retain(|revocation| revocation.by != Some(act));
        }
        for outcome in report.iter().flatten() {
            if outcome.claim.released_at.is_some() || outcome.act == Act::HandedOver {
                continue;
            }
            made.push(self.checked_promise(&self.acts[act], outcome, now, skew));
            self.wins += usize::from(outcome.act != Act::Renewed);
        }
        self.latest.retain(|old| !made.iter().any(|new| new.copy == old.copy && new.record == old.record));
        self.latest.extend(made);
        self.check(now);
    }

    /// Builds the promise that `outcome` makes. Fails the test if the act should have known that the promise is false.
    fn checked_promise(&self, tracked: &TrackedAct, outcome: &Outcome, now: Time, skew: TimeDelta) -> Promise {
        let record = outcome.claim.record.clone();
        let landed = self.landings[&outcome.commit];
        let until = outcome.claim.term.expires_at - skew;
        if until <= now {
            self.broken("a copy was told that it holds what has lapsed");
        }
        let was_replaced = self
            .moves
            .iter()
            .any(|(moved, at, by)| *moved == record && (landed..tracked.last_call).contains(at) && *by != tracked.copy);
        if was_replaced {
            self.broken("a copy was told that it holds what another had replaced before it last called origin");
        }
        let fetched_after_push = tracked.last_call > tracked.last_push;
        let finished_before_push = self.finished.get(&record).is_some_and(|&at| at < tracked.last_push);
        if outcome.act == Act::Reserved && fetched_after_push && finished_before_push {
            self.broken("a copy was told that it has reserved finished work");
        }
        let paths = outcome.claim.footprint.iter().map(|path| path.as_str().to_owned()).collect();
        Promise { copy: tracked.copy, person: tracked.person.clone(), record, paths, until, landed }
    }

    /// Lists the promises that have not ended by `now`.
    fn in_force(&self, now: Time) -> impl Iterator<Item = &Promise> {
        self.latest.iter().filter(move |promise| {
            now < promise.until && !self.finished.contains_key(&promise.record) && !self.is_revoked(promise)
        })
    }

    fn is_revoked(&self, promise: &Promise) -> bool {
        self.revocations.iter().any(|revocation| {
            let is_by_own_copy = revocation.by.is_some_and(|act| self.acts[act].copy == promise.copy);
            revocation.record == promise.record && promise.landed < revocation.at && !is_by_own_copy
        })
    }

    /// Fails the test if two promises in force collide, or if a person has more of them than the cap allows.
    fn check(&self, now: Time) {
        let promises: Vec<&Promise> = self.in_force(now).collect();
        for (index, a) in promises.iter().enumerate() {
            for b in &promises[..index] {
                let paths_clash = self.paths_clash(a, b);
                if a.record == b.record || (paths_clash && !self.is_permitted_own_overlap(a, b)) {
                    self.broken(&format!("two winners:\n{a:?}\n{b:?}"));
                }
            }
            if promises.iter().filter(|b| b.person == a.person).count() > self.cap {
                self.broken(&format!("{} is past the cap", a.person));
            }
        }
    }

    /// Whether both promises are one person's, and that person has asked to let them share paths.
    fn is_permitted_own_overlap(&self, a: &Promise, b: &Promise) -> bool {
        let permits = |one: &Promise, other: Option<&RecordId>| {
            self.own_overlaps.contains(&(one.person.clone(), one.record.clone(), other.cloned()))
        };
        a.person == b.person
            && (permits(a, Some(&b.record)) || permits(b, Some(&a.record)) || permits(a, None) || permits(b, None))
    }

    /// Whether two promises share a path that no allowed overlap covers. Allowed overlaps are counted in `shares`.
    fn paths_clash(&self, a: &Promise, b: &Promise) -> bool {
        let pairs = [(&a.record, &b.record), (&b.record, &a.record)];
        let is_allowed = |path: &str| {
            let mut allowed = self.allowed_overlaps.iter();
            let found = allowed.any(|(one, other, above)| pairs.contains(&(one, other)) && covers(above, path));
            self.shares.set(self.shares.get() + usize::from(found));
            found
        };
        let clash = |above: &str, path: &str| covers(above, path) && !is_allowed(path);
        let paths_of_b = self.still_promised(b);
        self.still_promised(a).iter().any(|x| paths_of_b.iter().any(|y| clash(x, y) || clash(y, x)))
    }

    /// Lists the paths of a promise that no merge has freed since it was made.
    fn still_promised<'a>(&self, promise: &'a Promise) -> Vec<&'a str> {
        let is_freed = |path: &str| {
            self.freed
                .iter()
                .any(|(record, at, freed)| *record == promise.record && promise.landed < *at && covers(freed, path))
        };
        promise.paths.iter().map(String::as_str).filter(|path| !is_freed(path)).collect()
    }
}
