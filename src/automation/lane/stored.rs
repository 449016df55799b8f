//! The state of each lane, which a checkout saves as one JSON file for each record.
//!
//! The names of the fields and variants here are the stored format, which other versions of git-abcd read too.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::{Code, Error, Result};
use crate::git::{Remote, Repo, top_of};
use crate::messages::{Audience, Event};
use crate::object::ObjectId;
use crate::rules::data::branch::is_branch_name;
use crate::rules::data::path::RepoPath;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::{Request, Verb};
use crate::text::{Time, join, rfc3339};
use crate::workspace::json_settings::user_dir;
use crate::workspace::{Checkout, LANES, LocalState};

/// How many entries a lane's log keeps.
const LOG_LIMIT: usize = 50;

/// How far a lane has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// The lane is being opened. This is saved before the reservation is pushed, so that a crash cannot leave a
    /// reservation that no lane knows about.
    Opening,
    /// The worktree is ready, and the work is in progress.
    Working,
    /// The work has been declared done, but it is not yet both published and proposed.
    Landing,
    /// The lane is published, and waits to be merged.
    Waiting,
    /// The lane was merged, or the default branch finished its record in some other way.
    Finished,
    /// The lane was given up.
    Released,
}

impl Stage {
    /// Whether the lane is finished or released. Such a lane stays on record only while its worktree has something that
    /// must not be lost.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Finished | Self::Released)
    }

    /// Returns the stage's name in lower case, as in JSON.
    pub fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// The command that opened a lane, or last resumed it. This decides whether a later drain resumes the lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OpenedBy {
    /// `git abcd build` opened the lane.
    Build,
    /// A drain with no command opened the lane, and left it to the user.
    Drain,
    /// A drain with a command opened the lane. If it leaves the lane unfinished, the next such drain runs its own
    /// command there.
    Worker,
}

/// A branch and a worktree in which one record is worked on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lane {
    pub record: RecordId,
    /// The lane's unique name, such as `iss-9-5c1e77a0`, which names its branch, its worktree and its log file. It
    /// starts with the record's id, which is how other drains tell what the branch is for.
    pub run: String,
    pub stage: Stage,
    pub opened_by: OpenedBy,
    /// The files that were reserved when the lane was last opened.
    pub footprint: Vec<RepoPath>,
    /// Whether the reservation may overlap the user's other reservations.
    pub allow_own_overlap: bool,
    /// Whether the worktree has been completely created. Until then, nobody has been told where it is.
    pub checked_out: bool,
    /// The commit that we last tried to push to the remote. The push may have failed.
    pub head: Option<ObjectId>,
    /// The URL of the lane's pull request.
    pub pull_request: Option<String>,
    /// Whether auto-merge may be turned on for the pull request.
    pub armed: bool,
    /// The latest events, oldest first. Each entry starts with its time.
    pub log: Vec<String>,
    /// The part of the branch's name that comes before `run`, such as `build/`.
    #[serde(default = "default_prefix")]
    pub prefix: String,
    /// Whether the worktree is new, and copying its submodules has yet to be tried.
    #[serde(default)]
    pub needs_submodules: bool,
    /// Whether `abcd.laneSetup` has yet to succeed in this worktree. This stays true while no command is configured,
    /// because the user may configure one later.
    #[serde(default)]
    pub needs_setup: bool,
    /// The files that the last attempt at `abcd.laneSetup` changed, and that git does not ignore.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub setup_left: Vec<String>,
    /// The tree that a landing has staged in the index, until it is committed.
    #[serde(default)]
    pub staged: Option<ObjectId>,
    /// The worktree's new path, if `git worktree move` has moved it.
    #[serde(skip)]
    moved_to: Option<PathBuf>,
}

fn default_prefix() -> String {
    Remote::LANE_PREFIX.to_owned()
}

/// Returns the directory in which drains keep the output of each lane's commands.
pub(super) fn logs_dir() -> Result<PathBuf> {
    Ok(user_dir()?.join("logs"))
}

/// Returns the name of a lane's JSON file within the local state.
fn state_file_name(record: &RecordId) -> String {
    format!("{LANES}/{record}")
}

impl Lane {
    /// Creates the state for a new lane with a random name. Nothing is written yet.
    pub fn new(record: &RecordId, opened_by: OpenedBy, prefix: String) -> Self {
        Self {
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
            prefix,
            needs_submodules: false,
            needs_setup: false,
            setup_left: Vec::new(),
            staged: None,
            moved_to: None,
        }
    }

    /// Loads the record's lane. Returns `None` if there is none, if its name is unsafe, or if it is another checkout's.
    pub fn load(state: &LocalState, record: &RecordId) -> Result<Option<Self>> {
        let Some(mut lane) = state.read_json::<Self>(&state_file_name(record))? else { return Ok(None) };
        if !lane.has_valid_name_for(record) {
            return Ok(None);
        }
        let is_worktree_missing = lane.checked_out && lane.worktree().is_ok_and(|dir| !dir.exists());
        if is_worktree_missing {
            lane.moved_to = top_of(&state.linked_git_dir(&lane.run));
        }
        if lane.belongs_to_another_checkout(state) {
            return Ok(None);
        }
        Ok(Some(lane))
    }

    /// Whether the stored names have the form that [`Self::new`] gives them. They become a ref, and a directory that is
    /// later deleted, so a name such as `iss-9-/../..` must not be trusted.
    fn has_valid_name_for(&self, record: &RecordId) -> bool {
        let Some(suffix) = self.run.strip_prefix(&format!("{record}-")) else { return false };
        self.record == *record
            && is_branch_name(&self.branch())
            && suffix.bytes().all(|byte| byte.is_ascii_alphanumeric())
    }

    /// Whether the lane's worktree says that a different checkout opened it. The lane's JSON file can get here when
    /// somebody copies that checkout's ignored files.
    fn belongs_to_another_checkout(&self, state: &LocalState) -> bool {
        let Ok(dir) = self.worktree() else { return false };
        if !dir.join(".git").exists() {
            return false;
        }
        let Ok(repo) = Repo::open(state.runner(), &dir) else { return false };
        matches!(Checkout::opener(&repo), Ok(Some(opener)) if opener.top() != state.top())
    }

    /// Loads the record's lane, and fails if there is none.
    pub fn require(state: &LocalState, record: &RecordId) -> Result<Self> {
        Self::load(state, record)?.ok_or_else(|| {
            let hint = format!("`git abcd` lists this checkout's lanes, and `git abcd build {record}` opens one");
            Error::new(Code::Lane, format!("{record} has no lane here"), hint)
        })
    }

    /// Loads all of the checkout's lanes, sorted by record.
    pub fn all(state: &LocalState) -> Result<Vec<Self>> {
        let mut records: Vec<RecordId> = state.list(LANES).iter().filter_map(|name| RecordId::parse(name)).collect();
        records.sort();
        let mut lanes = Vec::new();
        for record in &records {
            if let Some(lane) = Self::load(state, record)? {
                lanes.push(lane);
            }
        }
        Ok(lanes)
    }

    /// Returns the record that a command means if it is given no id. That is the record of the lane that the command
    /// runs in, or else of the checkout's only lane.
    pub fn implied(checkout: &Checkout) -> Result<RecordId> {
        let lanes = Self::all(&checkout.state)?;
        // The git directory keeps the lane's name even if the worktree has been moved.
        let is_current = |lane: &&Self| checkout.top.ends_with(&lane.run) || checkout.repo.git_dir.ends_with(&lane.run);
        if let Some(lane) = lanes.iter().find(is_current) {
            return Ok(lane.record.clone());
        }
        // Only a lane's worktree uses the local state of another checkout.
        if checkout.top != checkout.state.top() {
            return Err(Error::new(
                Code::Lane,
                "this worktree is left from a lane that has ended",
                "`git abcd` lists the open lanes; once nothing here is needed, `git worktree remove` removes it",
            ));
        }
        match lanes.as_slice() {
            [lane] => Ok(lane.record.clone()),
            [] => Err(Error::new(Code::Lane, "this checkout has no lane", "`git abcd build <id>` opens one")),
            _ => Err(Error::usage(
                format!("this checkout has several lanes: {}", join(lanes.iter().map(|lane| &lane.record))),
                "give the id of one, or run the command inside it",
            )),
        }
    }

    /// Writes the lane's JSON file.
    pub fn save(&self, state: &LocalState) -> Result<()> {
        state.write_json(&state_file_name(&self.record), self)
    }

    /// Deletes the lane's JSON file. Its worktree and its branch are not touched.
    pub fn forget(&self, state: &LocalState) -> Result<()> {
        state.remove(&state_file_name(&self.record))
    }

    /// Appends an event to the lane's log, and drops the oldest entries if the log is full.
    pub fn add_to_log(&mut self, event: &Event, now: Time) {
        let (_, text) = event.words(Audience::Document);
        self.log.push(format!("{} {text}", rfc3339(now)));
        let excess = self.log.len().saturating_sub(LOG_LIMIT);
        self.log.drain(..excess);
    }

    /// Builds a request that changes the lane's reservation. It skips the usual check for merged work, because a lane
    /// makes that check itself.
    pub fn request(&self, verb: Verb) -> Request {
        Request {
            allow_own_overlap: self.allow_own_overlap,
            skip_merge_check: true,
            ..Request::new(&self.record, verb)
        }
    }

    /// Returns the short name of the lane's branch, such as `build/iss-9-5c1e77a0`.
    pub fn branch(&self) -> String {
        format!("{}{}", self.prefix, self.run)
    }

    /// Returns the full name of the lane's branch, which starts with `refs/heads/`.
    pub fn branch_ref(&self) -> String {
        Remote::head(&self.branch())
    }

    /// Returns the tip of the lane's branch on the remote, as last fetched.
    pub fn published(&self, repo: &Repo) -> Result<Option<ObjectId>> {
        repo.resolve(&repo.remote()?.tracking(&self.branch()))
    }

    /// Returns the path of the lane's worktree, which need not exist.
    pub fn worktree(&self) -> Result<PathBuf> {
        match &self.moved_to {
            Some(dir) => Ok(dir.clone()),
            None => Ok(user_dir()?.join("lanes").join(&self.run)),
        }
    }

    /// Returns the file in which a drain keeps the output of the lane's commands. It stays after the lane is removed.
    pub fn log_file(&self) -> Result<PathBuf> {
        Ok(logs_dir()?.join(format!("{}.log", self.run)))
    }
}
