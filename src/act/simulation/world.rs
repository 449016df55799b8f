//! Origin, the copies and their clocks. Each act is a coroutine, so a scheduler decides who moves next.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;
use std::time::Duration;

use chrono::TimeDelta;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::promises::Promises;
use crate::act::backend::Backend;
use crate::act::{Failure, transaction};
use crate::claim::data::allowed::OverlapPolicy;
use crate::claim::data::holder::{CopyKey, Holder};
use crate::claim::data::message::Claim;
use crate::claim::data::overlap::Overlap;
use crate::claim::data::ownership::Me;
use crate::claim::data::path::RepoPath;
use crate::claim::data::record::RecordId;
use crate::claim::data::recorded_work::RecordedWork;
use crate::claim::data::request::Request;
use crate::claim::data::reservation::{Merge, MergeState, Reservation};
use crate::claim::data::shared::SharedFiles;
use crate::claim::data::trial::{Merging, Trial, Trials};
use crate::claim::data::view::{LedgerFile, RequestView, View};
use crate::claim::rules::outcome::Outcome;
use crate::claim::rules::plan::Progress;
use crate::claim::testing::at;
use crate::error::{Code, Error, Result};
use crate::git::{Pushed, RefUpdate, Remote};
use crate::object::ObjectId;
use crate::text::Time;

pub const RECORDS: usize = 4;

/// Each of another kind, since racing acts settle who yields by the order of their ids.
pub fn record(number: usize) -> RecordId {
    RecordId::parse(["PROJ-9", "iss-2", "itd-1", "wip-four"][number - 1]).unwrap()
}

/// Where an act stands still. It is about to do what is named.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Point {
    Lock,
    Connect,
    /// A read is not atomic: each branch is seen at its own moment, and the default branch last.
    Read(usize),
    ReadDefaultBranch,
    Receive,
    Judge,
    Push,
    Commit,
    Reply,
    /// No time passes here, since nothing could tell a pause after the last check from one after the report.
    Note,
    Pause(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    Cut,
    /// The client is cut off, and the server gets to the update later.
    Linger,
}

pub type Refs = BTreeMap<RecordId, ObjectId>;

pub struct Copy {
    pub me: Me,
    pub skew: TimeDelta,
    /// The records whose holds it takes for merged. Each copy has its own evidence, and any of it may be wrong.
    pub evidence: BTreeSet<RecordId>,
    /// The paths that it takes for merged, in whichever reservation it finds them.
    pub merged_paths: BTreeSet<RepoPath>,
    /// The records whose work its own merges cleanly with.
    pub merges_with: BTreeSet<RecordId>,
    view: Refs,
    notes: Refs,
    locked: BTreeSet<RecordId>,
}

/// An update that origin has accepted in principle: each branch with its old and new commit.
pub struct Transaction {
    copy: usize,
    updates: Vec<(RecordId, Option<ObjectId>, ObjectId)>,
    lane: bool,
}

pub struct State {
    /// The true time, which no copy's clock shows.
    pub now: Time,
    pub cap: usize,
    pub copies: Vec<Copy>,
    pub refs: Refs,
    pub commits: HashMap<ObjectId, Reservation>,
    pub finished: BTreeSet<RecordId>,
    pub lingering: Vec<Transaction>,
    pub promises: Promises,
}

impl State {
    pub fn tip(&self, number: usize) -> &Claim {
        self.commits[&self.refs[&record(number)]].claim().unwrap()
    }

    fn descends(&self, commit: ObjectId, from: ObjectId) -> bool {
        std::iter::successors(Some(commit), |id| self.commits[id].parent).any(|id| id == from)
    }

    /// Compares and swaps, all or none.
    pub fn commit(&mut self, transaction: &Transaction) -> bool {
        let unmoved = transaction.updates.iter().all(|(record, old, _)| self.refs.get(record) == old.as_ref());
        for (record, _, new) in transaction.updates.iter().filter(|(_, old, new)| unmoved && *old != Some(*new)) {
            self.refs.insert(record.clone(), *new);
            let parent = self.commits[new].parent.map(|parent| &self.commits[&parent]);
            self.promises.landed(transaction.copy, &self.commits[new], parent, transaction.lane, self.now);
        }
        unmoved
    }

    pub fn finish(&mut self, record: RecordId) {
        self.promises.finished(&record);
        self.finished.insert(record);
    }

    pub fn rename(&mut self, copy: usize, name: &str) {
        self.promises.log(format!("copy {copy} is now {name}'s"));
        let me = &mut self.copies[copy].me;
        *me = Me::new(Holder::username(name).unwrap(), Vec::new(), me.copy.clone());
    }

    pub fn delete(&mut self, record: &RecordId) {
        self.refs.remove(record);
        self.promises.deleted(record);
    }

    fn view(&self, copy: usize, refs: &Refs, finished: &BTreeSet<RecordId>) -> RequestView {
        let tip = |(record, id): (&RecordId, &ObjectId)| {
            let confirmed = self.copies[copy].notes.get(record).and_then(|id| self.commits[id].content.clone().ok());
            (record.clone(), Reservation { finished: finished.contains(record), confirmed, ..self.commits[id].clone() })
        };
        let file = LedgerFile { status: "resolved", terminal: true, path: String::new(), blob: object_id("file") };
        let view = View {
            reservations: refs.iter().map(tip).collect(),
            ledger: finished.iter().map(|record| (record.clone(), file.clone())).collect(),
            default_branch_read: true,
            ..View::default()
        };
        RequestView { view, shared: SharedFiles::default(), policy: OverlapPolicy::Conflict, cap: self.cap }
    }
}

/// As in git, the same content has the same id.
fn object_id(content: impl Hash) -> ObjectId {
    let mut hasher = DefaultHasher::new();
    content.hash(&mut hasher);
    ObjectId::from_bytes(&hasher.finish().to_le_bytes().repeat(4)).unwrap()
}

#[derive(Clone)]
pub struct World(pub Rc<RefCell<State>>);

pub type Report = std::result::Result<Vec<Outcome>, Failure>;

/// One act. Dropping it kills it where it stands.
pub struct Process {
    coroutine: Coroutine<Fault, Point, Report>,
    pub at: Point,
}

impl World {
    /// A copy for each name. Copies of one person share theirs.
    pub fn new(people: &[&str], cap: usize) -> Self {
        let copy = |(name, key): (&&str, u8)| {
            let holder = Holder::username(name).unwrap();
            let me = Me::new(holder, Vec::new(), CopyKey::from_random([key; 16]));
            Copy {
                me,
                skew: TimeDelta::zero(),
                evidence: BTreeSet::new(),
                merged_paths: BTreeSet::new(),
                merges_with: BTreeSet::new(),
                view: Refs::new(),
                notes: Refs::new(),
                locked: BTreeSet::new(),
            }
        };
        Self(Rc::new(RefCell::new(State {
            now: at(0),
            cap,
            copies: people.iter().zip(0..).map(copy).collect(),
            refs: Refs::new(),
            commits: HashMap::new(),
            finished: BTreeSet::new(),
            lingering: Vec::new(),
            promises: Promises::new(cap),
        })))
    }

    pub fn start(&self, copy: usize, request: Request, with_lane: bool) -> Process {
        let world = self.clone();
        let coroutine = Coroutine::new(move |yielder, _| {
            let me = world.0.borrow().copies[copy].me.clone();
            let act = world.0.borrow_mut().promises.asked(copy, &me.holder, &request);
            let lane = with_lane.then(|| RefUpdate {
                name: "refs/heads/build/lane".to_owned(),
                to: object_id("lane"),
                replaces: None,
            });
            let report = transaction::perform(
                &Simulated { world: &world, copy, act, yielder },
                &me,
                &request,
                lane.as_ref(),
                None,
            );
            let state = &mut *world.0.borrow_mut();
            state.promises.reported(act, &report, state.now, state.copies[copy].skew);
            report
        });
        Process { coroutine, at: Point::Lock }
    }
}

impl Process {
    /// Does what it was about to, and goes on to the next point or to its report.
    pub fn step(&mut self, fault: Fault) -> Option<Report> {
        match self.coroutine.resume(fault) {
            CoroutineResult::Yield(point) => self.at = point,
            CoroutineResult::Return(report) => return Some(report),
        }
        None
    }
}

struct Simulated<'a> {
    world: &'a World,
    copy: usize,
    act: usize,
    yielder: &'a Yielder<Fault, Point>,
}

struct Held(World, usize, Vec<RecordId>);

impl Drop for Held {
    fn drop(&mut self) {
        self.0.0.borrow_mut().copies[self.1].locked.retain(|record| !self.2.contains(record));
    }
}

fn cut() -> Error {
    Error::new(Code::Network, "the connection was cut", "")
}

impl Simulated<'_> {
    fn state(&self) -> std::cell::RefMut<'_, State> {
        self.world.0.borrow_mut()
    }

    fn reach(&self, point: Point) -> Result<()> {
        if self.yielder.suspend(point) == Fault::None { Ok(()) } else { Err(cut()) }
    }
}

impl Backend for Simulated<'_> {
    type Lock = Held;

    fn now(&self) -> Time {
        let state = self.state();
        state.now + state.copies[self.copy].skew
    }

    fn pause(&self, at_most: Duration) {
        self.yielder.suspend(Point::Pause(at_most));
    }

    fn lock(&self, records: &[RecordId]) -> Result<Held> {
        while records.iter().any(|record| self.state().copies[self.copy].locked.contains(record)) {
            self.yielder.suspend(Point::Lock);
        }
        self.state().copies[self.copy].locked.extend(records.iter().cloned());
        Ok(Held(self.world.clone(), self.copy, records.to_vec()))
    }

    fn recall(&self, _: &Request) -> Result<RequestView> {
        let state = self.state();
        Ok(state.view(self.copy, &state.copies[self.copy].view, &BTreeSet::new()))
    }

    fn fetch(&self, _: &Request) -> Result<RequestView> {
        self.reach(Point::Connect)?;
        self.state().promises.connected(self.act, false);
        let mut refs = Refs::new();
        for number in 1..=RECORDS {
            self.reach(Point::Read(number))?;
            refs.extend(self.state().refs.get(&record(number)).map(|&id| (record(number), id)));
        }
        self.reach(Point::ReadDefaultBranch)?;
        let finished = self.state().finished.clone();
        self.reach(Point::Receive)?;
        let view = self.state().view(self.copy, &refs, &finished);
        self.state().copies[self.copy].view = refs;
        Ok(view)
    }

    fn merged(&self, tips: &[&Reservation], _: &RequestView) -> Result<Vec<(RecordId, MergeState)>> {
        self.reach(Point::Judge)?;
        let copy = &self.state().copies[self.copy];
        let state = |tip: &&Reservation| {
            let paths =
                Vec::from_iter(tip.footprint().iter().filter(|path| copy.merged_paths.contains(*path)).cloned());
            if copy.evidence.contains(&tip.record) {
                return Some((tip.record.clone(), MergeState::Merged(Merge { commit: tip.commit, at: at(0) })));
            }
            (!paths.is_empty()).then(|| (tip.record.clone(), MergeState::PartlyMerged { paths, branch: None }))
        };
        Ok(tips.iter().filter_map(state).collect())
    }

    fn record_work(&self, claim: &mut Claim, _: &RequestView) {
        claim.details.work = Some(RecordedWork::default());
    }

    fn trials(&self, _: &RecordId, refused: &[&Overlap], _: &RequestView) -> Result<Trials> {
        let state = &mut *self.state();
        let clean = refused.iter().filter(|overlap| state.copies[self.copy].merges_with.contains(&overlap.by.record));
        let both = BTreeSet::from_iter(refused.iter().map(|overlap| overlap.shared().to_owned()));
        let trial = Trial::Made(Merging { ours: both.clone(), theirs: both, conflicts: BTreeSet::new() });
        Ok(clean
            .map(|overlap| {
                state.promises.merges_cleanly(self.act, &overlap.by.record);
                (overlap.by.commit, trial.clone())
            })
            .collect())
    }

    fn progress(&self, _: &RecordId, _: ObjectId, _: &RequestView) -> Result<Progress> {
        Ok(Progress::default())
    }

    fn confirmed(&self, record: &RecordId) -> Result<Option<Reservation>> {
        let state = self.state();
        Ok(state.copies[self.copy].notes.get(record).map(|id| state.commits[id].clone()))
    }

    fn note(&self, record: &RecordId, commit: Option<ObjectId>) -> Result<()> {
        self.reach(Point::Note)?;
        let state = &mut *self.state();
        state.copies[self.copy].notes.remove(record);
        if let Some(id) = commit {
            state.promises.confirmed(self.act, &state.commits[&id]);
            state.copies[self.copy].notes.insert(record.clone(), id);
        }
        Ok(())
    }

    fn write(&self, claim: &Claim, parent: Option<ObjectId>) -> Result<ObjectId> {
        let commit = object_id((claim.message(), parent));
        let (record, content) = (claim.record.clone(), Ok(claim.clone().into()));
        let written = Reservation {
            record,
            commit,
            parent,
            content,
            committed_at: None,
            first_seen: None,
            finished: false,
            confirmed: None,
            work: MergeState::Unknown,
        };
        self.state().commits.insert(commit, written);
        Ok(commit)
    }

    fn push(&self, reservations: &[RefUpdate], lane: Option<&RefUpdate>) -> Result<Pushed> {
        let rejected = Ok(Pushed::Rejected(Error::new(Code::Rejected, "fetch first", "")));
        if self.reach(Point::Push).is_err() {
            return Ok(Pushed::Failed(cut()));
        }
        let mut transaction = Transaction { copy: self.copy, updates: Vec::new(), lane: lane.is_some() };
        for update in reservations {
            let state = &mut *self.state();
            let record = state.commits[&update.to].record.clone();
            let old = state.refs.get(&record).copied();
            if old.is_some_and(|old| !state.descends(update.to, old)) {
                return rejected;
            }
            let over = old.map(|id| &state.commits[&id]);
            state.promises.pushing(self.act, &state.commits[&update.to], over, state.copies[self.copy].skew);
            transaction.updates.push((record, old, update.to));
        }
        self.state().promises.connected(self.act, true);
        match self.yielder.suspend(Point::Commit) {
            Fault::None => {}
            fault => {
                self.state().lingering.extend((fault == Fault::Linger).then_some(transaction));
                return Ok(Pushed::Failed(cut()));
            }
        }
        let landed = self.state().commit(&transaction);
        if self.reach(Point::Reply).is_err() {
            return Ok(Pushed::Failed(cut()));
        }
        if !landed {
            return rejected;
        }
        let moved = transaction.updates.iter().map(|(record, _, new)| (record.clone(), *new));
        self.state().copies[self.copy].view.extend(moved);
        let created = transaction.updates.iter().filter(|(_, old, _)| old.is_none());
        Ok(Pushed::Landed { created: created.map(|(record, ..)| Remote::head(&Remote::branch(record))).collect() })
    }
}
