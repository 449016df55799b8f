//! The simulated remote, the copies that push to it, and their clocks.
//!
//! Each act runs as a coroutine, so a test decides which one moves next.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;
use std::time::Duration;

use chrono::TimeDelta;
use corosensei::{Coroutine, CoroutineResult};

use super::fake_backend::FakeBackend;
use super::promises::Promises;
use crate::git::RefUpdate;
use crate::object::ObjectId;
use crate::rules::data::allowed::OverlapPolicy;
use crate::rules::data::holder::{CopyKey, Holder};
use crate::rules::data::message::Claim;
use crate::rules::data::ownership::Me;
use crate::rules::data::path::RepoPath;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::Request;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::shared::SharedFiles;
use crate::rules::data::view::{LedgerFile, RequestView, View};
use crate::rules::outcome::Outcome;
use crate::rules::testing::at;
use crate::text::Time;
use crate::transaction::{Failure, steps};

/// The number of records in the simulation.
pub const RECORDS: usize = 4;

/// Returns the id of a record, counting from 1. Each id is of a different kind, because the order of ids decides which
/// racer yields.
pub fn record(number: usize) -> RecordId {
    RecordId::parse(["PROJ-9", "iss-2", "itd-1", "wip-four"][number - 1]).unwrap()
}

/// A place where an act is suspended. Each variant names what the act is about to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Point {
    /// Try to lock its records.
    Lock,
    /// Start a fetch.
    Connect,
    /// Read the branch of the record with this number. A fetch is not atomic, so it sees each branch at a different
    /// time.
    Read(usize),
    /// Read the default branch, which a fetch does last.
    ReadDefaultBranch,
    /// Receive the result of the fetch.
    Receive,
    /// Check whether the blocking reservations have been merged.
    Judge,
    /// Start a push.
    Push,
    /// Have the remote apply the push.
    Commit,
    /// Receive the remote's reply to the push.
    Reply,
    /// Save or forget its confirmed commit. No time passes here, because nobody could tell a delay after the last check
    /// from a delay after the report.
    Note,
    /// Sleep for up to this long.
    Pause(Duration),
}

/// What goes wrong when an act is resumed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    /// The connection is cut.
    Cut,
    /// The connection is cut. If that happens at [`Point::Commit`], the remote may still apply the push later.
    Linger,
}

/// A commit for each record, such as the tips of the reservation branches.
pub type Refs = BTreeMap<RecordId, ObjectId>;

/// One clone or worktree, with its local state.
pub struct SimulatedCopy {
    pub me: Me,
    /// How far its clock is ahead of the true time.
    pub skew: TimeDelta,
    /// The records whose work it believes to be merged. Each copy has its own evidence, and any of it may be wrong.
    pub merged_records: BTreeSet<RecordId>,
    /// The paths that it believes to be merged, in whichever reservation it finds them.
    pub merged_paths: BTreeSet<RepoPath>,
    /// The records whose work merges cleanly with its own.
    pub merges_with: BTreeSet<RecordId>,
    /// The remote's branches as of its last fetch or push.
    pub tracking_refs: Refs,
    /// The commit that it last confirmed for each record.
    pub confirmed: Refs,
    /// The records that its running acts have locked.
    pub locked: BTreeSet<RecordId>,
}

impl SimulatedCopy {
    /// Makes a copy for the person `name`. Each copy needs a different `key`.
    fn new(name: &str, key: u8) -> Self {
        Self {
            me: Me::new(Holder::username(name).unwrap(), Vec::new(), CopyKey::from_random([key; 16])),
            skew: TimeDelta::zero(),
            merged_records: BTreeSet::new(),
            merged_paths: BTreeSet::new(),
            merges_with: BTreeSet::new(),
            tracking_refs: Refs::new(),
            confirmed: Refs::new(),
            locked: BTreeSet::new(),
        }
    }
}

/// A push that the remote has received, but not yet applied.
pub struct PendingPush {
    /// The index of the copy that sent it.
    pub copy: usize,
    pub updates: Vec<BranchUpdate>,
    pub has_lane: bool,
}

/// The change that a push makes to one reservation branch.
pub struct BranchUpdate {
    pub record: RecordId,
    /// The tip when the push began, or `None` if the branch did not exist.
    pub old: Option<ObjectId>,
    pub new: ObjectId,
}

/// Everything in the simulation: the remote, the copies, and the promises that have been made to them.
pub struct WorldState {
    /// The true time. Each copy's clock differs from it by that copy's skew.
    pub now: Time,
    /// The most reservations that one person may have at once.
    pub cap: usize,
    pub copies: Vec<SimulatedCopy>,
    /// The reservation branches on the remote.
    pub refs: Refs,
    /// Every commit that any copy has written, whether or not it was pushed.
    pub commits: HashMap<ObjectId, Reservation>,
    /// The records that the ledger on the default branch shows as finished.
    pub finished: BTreeSet<RecordId>,
    /// The pushes whose senders were cut off, and that the remote may still apply.
    pub lingering: Vec<PendingPush>,
    pub promises: Promises,
}

impl WorldState {
    /// Returns the claim at the tip of the remote's branch for the record with this number.
    pub fn tip(&self, number: usize) -> &Claim {
        self.commits[&self.refs[&record(number)]].claim().unwrap()
    }

    /// Whether `commit` is `ancestor` or descends from it.
    pub fn descends(&self, commit: ObjectId, ancestor: ObjectId) -> bool {
        std::iter::successors(Some(commit), |id| self.commits[id].parent).any(|id| id == ancestor)
    }

    /// Applies `push` to the remote, and returns whether it did. If any branch has moved since the push began, nothing
    /// is applied.
    pub fn commit(&mut self, push: &PendingPush) -> bool {
        if push.updates.iter().any(|update| self.refs.get(&update.record) != update.old.as_ref()) {
            return false;
        }
        for update in push.updates.iter().filter(|update| update.old != Some(update.new)) {
            self.refs.insert(update.record.clone(), update.new);
            let commit = &self.commits[&update.new];
            let parent = commit.parent.map(|parent| &self.commits[&parent]);
            self.promises.landed(push.copy, commit, parent, push.has_lane, self.now);
        }
        true
    }

    /// Marks `record` as finished in the ledger.
    pub fn finish(&mut self, record: RecordId) {
        self.promises.finished(&record);
        self.finished.insert(record);
    }

    /// Changes the user name that a copy acts under. The copy keeps its key.
    pub fn rename(&mut self, copy: usize, name: &str) {
        self.promises.log(format!("copy {copy} is now {name}'s"));
        let me = &mut self.copies[copy].me;
        *me = Me::new(Holder::username(name).unwrap(), Vec::new(), me.copy.clone());
    }

    /// Deletes the branch of `record` from the remote, as a person might with plain git.
    pub fn delete(&mut self, record: &RecordId) {
        self.refs.remove(record);
        self.promises.deleted(record);
    }

    /// Builds the view that a copy has when it sees these branches and these finished records.
    pub fn view(&self, copy: usize, refs: &Refs, finished: &BTreeSet<RecordId>) -> RequestView {
        let tip = |(record, id): (&RecordId, &ObjectId)| {
            let confirmed_commit = self.copies[copy].confirmed.get(record);
            let confirmed = confirmed_commit.and_then(|id| self.commits[id].content.clone().ok());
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

/// Makes up an object id. As in git, equal content gets an equal id.
pub fn object_id(content: impl Hash) -> ObjectId {
    let mut hasher = DefaultHasher::new();
    content.hash(&mut hasher);
    ObjectId::from_bytes(&hasher.finish().to_le_bytes().repeat(4)).unwrap()
}

/// A handle to the simulation, which the test and all of its acts share.
#[derive(Clone)]
pub struct World(pub Rc<RefCell<WorldState>>);

/// What an act tells its user when it ends.
pub type Report = Result<Vec<Outcome>, Failure>;

/// One running act. Dropping it kills the act wherever it is suspended.
pub struct Process {
    coroutine: Coroutine<Fault, Point, Report>,
    /// Where the act is suspended.
    pub at: Point,
}

impl World {
    /// Makes an empty remote, and one copy for each entry of `people`. Repeat a name to give that person two copies.
    pub fn new(people: &[&str], cap: usize) -> Self {
        Self(Rc::new(RefCell::new(WorldState {
            now: at(0),
            cap,
            copies: people.iter().zip(0..).map(|(name, key)| SimulatedCopy::new(name, key)).collect(),
            refs: Refs::new(),
            commits: HashMap::new(),
            finished: BTreeSet::new(),
            lingering: Vec::new(),
            promises: Promises::new(cap),
        })))
    }

    /// Prepares an act in the copy with index `copy`. Nothing happens until the first [`Process::step`].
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
            let backend = FakeBackend { world: &world, copy, act, yielder };
            let report = steps::perform(&backend, &me, &request, lane.as_ref(), None);
            let state = &mut *world.0.borrow_mut();
            state.promises.reported(act, &report, state.now, state.copies[copy].skew);
            report
        });
        Process { coroutine, at: Point::Lock }
    }
}

impl Process {
    /// Resumes the act with `fault`, and runs it to its next point. Returns its report if it ends instead.
    pub fn step(&mut self, fault: Fault) -> Option<Report> {
        match self.coroutine.resume(fault) {
            CoroutineResult::Yield(point) => {
                self.at = point;
                None
            }
            CoroutineResult::Return(report) => Some(report),
        }
    }
}
