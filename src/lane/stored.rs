//! What a checkout remembers of each lane: the branch and worktree in which one record is worked.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::claim::data::branch::is_branch_name;
use crate::claim::data::path::RepoPath;
use crate::claim::data::record::RecordId;
use crate::claim::data::request::{Request, Verb};
use crate::error::{Code, Error, Result};
use crate::git::{Remote, Repo, top_of};
use crate::local::json_settings::user_dir;
use crate::local::{Checkout, LANES, LocalState};
use crate::object::ObjectId;
use crate::report::Event;
use crate::text::{Time, join, rfc3339};

const LOG_LIMIT: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// Written before the reservation is pushed, so that a crash leaves no hold that nothing remembers.
    Opening,
    Working,
    /// Declared done, but not yet published or proposed.
    Landing,
    Waiting,
    Finished,
    Released,
}

impl Stage {
    /// Such a lane is remembered only while its worktree holds something that must not be lost.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Finished | Self::Released)
    }

    pub fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Opener {
    Build,
    Drain,
    /// A drain with a command. The next one runs its command again in a lane that this one left.
    Worker,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lane {
    pub record: RecordId,
    /// Starts with the record's id, by which other drains know the branch.
    pub run: String,
    pub stage: Stage,
    pub opened_by: Opener,
    pub footprint: Vec<RepoPath>,
    pub allow_own_overlap: bool,
    /// False until the worktree is complete. Before that nobody has been told of it.
    pub checked_out: bool,
    /// The commit last offered to origin.
    pub head: Option<ObjectId>,
    pub pull_request: Option<String>,
    pub armed: bool,
    pub log: Vec<String>,
    /// What its branch has before `run`.
    #[serde(default = "usual_prefix")]
    pub prefix: String,
    /// From when its worktree is made until its submodules have been seen to.
    #[serde(default)]
    pub needs_submodules: bool,
    /// From then until `abcd.laneSetup`, which may be set only later, has succeeded.
    #[serde(default)]
    pub needs_setup: bool,
    /// What a try at that has left and git does not ignore.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub setup_left: Vec<String>,
    /// The tree that a landing has put in the index, until that is committed.
    #[serde(default)]
    pub staged: Option<ObjectId>,
    /// Where `git worktree move` has put it.
    #[serde(skip)]
    moved_to: Option<PathBuf>,
}

fn usual_prefix() -> String {
    Remote::LANE_PREFIX.to_owned()
}

pub(super) fn logs_dir() -> Result<PathBuf> {
    Ok(user_dir()?.join("logs"))
}

fn file(record: &RecordId) -> String {
    format!("{LANES}/{record}")
}

impl Lane {
    pub fn new(record: &RecordId, opened_by: Opener, prefix: String) -> Self {
        Self {
            prefix,
            needs_submodules: false,
            needs_setup: false,
            setup_left: Vec::new(),
            staged: None,
            moved_to: None,
            record: record.clone(),
            run: format!("{record}-{:08x}", fastrand::u32(..)),
            stage: Stage::Opening,
            opened_by,
            footprint: Vec::new(),
            allow_own_overlap: false,
            checked_out: false,
            head: None,
            pull_request: None,
            armed: false,
            log: Vec::new(),
        }
    }

    pub fn load(state: &LocalState, record: &RecordId) -> Result<Option<Self>> {
        let lane: Option<Self> = state.read_json(&file(record))?;
        // The name becomes a ref and a directory that is later removed.
        let is_plain = |lane: &Self| {
            let suffix = lane.run.strip_prefix(&format!("{record}-"));
            lane.record == *record
                && is_branch_name(&lane.branch())
                && suffix.is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_alphanumeric()))
        };
        // Its file may have been copied here with another checkout's ignored files.
        let is_ours = |lane: &Self| {
            let worktree = lane.worktree().ok().filter(|dir| dir.join(".git").exists());
            let opener = worktree.and_then(|dir| Checkout::opener(&Repo::open(state.runner(), &dir).ok()?).ok()?);
            opener.is_none_or(|opener| opener.top() == state.top())
        };
        let followed = |lane: Self| {
            let is_missing = lane.checked_out && lane.worktree().is_ok_and(|dir| !dir.exists());
            Self { moved_to: is_missing.then(|| top_of(&state.linked_git_dir(&lane.run))).flatten(), ..lane }
        };
        Ok(lane.filter(is_plain).map(followed).filter(is_ours))
    }

    pub fn require(state: &LocalState, record: &RecordId) -> Result<Self> {
        Self::load(state, record)?.ok_or_else(|| {
            let hint = format!("`git abcd` lists this checkout's lanes, and `git abcd build {record}` opens one");
            Error::new(Code::Lane, format!("{record} has no lane here"), hint)
        })
    }

    pub fn all(state: &LocalState) -> Result<Vec<Self>> {
        let mut records: Vec<RecordId> = state.list(LANES).iter().filter_map(|name| RecordId::parse(name)).collect();
        records.sort();
        records.iter().filter_map(|record| Self::load(state, record).transpose()).collect()
    }

    /// The record that a command without an id means: of the lane it runs in, or of the only one.
    pub fn implied(checkout: &Checkout) -> Result<RecordId> {
        let lanes = Self::all(&checkout.state)?;
        let here =
            lanes.iter().find(|lane| checkout.top.ends_with(&lane.run) || checkout.repo.git_dir.ends_with(&lane.run));
        match (here, lanes.as_slice()) {
            (Some(lane), _) => Ok(lane.record.clone()),
            (None, _) if checkout.top != checkout.state.top() => Err(Error::new(
                Code::Lane,
                "this worktree is left from a lane that has ended",
                "`git abcd` lists the open lanes; once nothing here is needed, `git worktree remove` removes it",
            )),
            (None, [lane]) => Ok(lane.record.clone()),
            (None, []) => Err(Error::new(Code::Lane, "this checkout has no lane", "`git abcd build <id>` opens one")),
            (None, _) => Err(Error::usage(
                format!("this checkout has several lanes: {}", join(lanes.iter().map(|lane| &lane.record))),
                "give the id of one, or run the command inside it",
            )),
        }
    }

    pub fn save(&self, state: &LocalState) -> Result<()> {
        state.write_json(&file(&self.record), self)
    }

    pub fn forget(&self, state: &LocalState) -> Result<()> {
        state.remove(&file(&self.record))
    }

    pub fn remember(&mut self, event: &Event, now: Time) {
        self.log.push(format!("{} {}", rfc3339(now), event.words().1));
        self.log.drain(..self.log.len().saturating_sub(LOG_LIMIT));
    }

    /// A request for its hold.
    pub fn request(&self, verb: Verb) -> Request {
        Request {
            allow_own_overlap: self.allow_own_overlap,
            skip_merge_check: true,
            ..Request::new(&self.record, verb)
        }
    }

    pub fn branch(&self) -> String {
        format!("{}{}", self.prefix, self.run)
    }

    pub fn branch_ref(&self) -> String {
        Remote::head(&self.branch())
    }

    /// Its commit on the remote, as last fetched.
    pub fn published(&self, repo: &Repo) -> Result<Option<ObjectId>> {
        repo.resolve(&repo.remote()?.tracking(&self.branch()))
    }

    pub fn worktree(&self) -> Result<PathBuf> {
        self.moved_to.clone().map_or_else(|| Ok(user_dir()?.join("lanes").join(&self.run)), Ok)
    }

    /// Where a drain keeps what was printed in it. It outlasts the lane.
    pub fn log_file(&self) -> Result<PathBuf> {
        Ok(logs_dir()?.join(format!("{}.log", self.run)))
    }
}
