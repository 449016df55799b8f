//! Pushing to the remote, and reading what git reports about a push.

use std::time::Duration;

use super::command::{Git, quote};
use super::network::{Network, mentions_disk_fault};
use crate::error::{Cause, Code, Error, Result};
use crate::object::ObjectId;
use crate::sys::process::Finished;

/// The phrases in which a remote says that it failed to store a push, apart from those about its disk.
const STORAGE_FAULTS: [&str; 3] = ["(unpacker error)", "(unable to migrate objects", ".lock': File exists"];

/// The phrases in which git and the forges say that an account may not push at all.
const NO_PERMISSION: [&str; 4] = ["returned error: 403", " denied to ", "not allowed to push", "marked as read only"];
/// The phrases, in lower case, in which a remote rejects a branch because this account may not write to it. Any other
/// rejection may be temporary, or may be about this one commit.
const NO_PERMISSION_FOR_BRANCH: [&str; 10] = [
    "not allowed to push",
    "not authorized",
    "not permitted",
    "permission",
    "denied",
    "forbidden",
    "prohibited",
    "protected ref",
    "being restricted",
    "through a pull request",
];

/// The environment variable that tells our pre-push hook that git-abcd itself is pushing, so that it reserves nothing.
pub const OWN_PUSH: &str = "ABCD_OWN_PUSH";

/// A request to move one branch on the remote. It must be a fast-forward, unless `replaces` is set.
#[derive(Clone, Debug)]
pub struct RefUpdate {
    /// The full name of the ref on the remote.
    pub name: String,
    pub to: ObjectId,
    /// Forces the update, but only if the branch is still at this commit. This is for a lane that was rewritten.
    pub replaces: Option<ObjectId>,
}

/// What git reported about a push. Unless it is `Landed`, only a fetch can tell what really happened on the remote.
pub enum Pushed {
    /// Every ref was updated.
    Landed {
        /// The refs that did not exist before.
        created: Vec<String>,
    },
    /// The remote answered, and at least one ref was rejected.
    Rejected(Error),
    /// Git reported no rejected ref. For example, the connection broke, time ran out, or a local hook refused.
    Failed(Error),
    /// The remote cannot update several refs atomically, so nothing was sent.
    NotAtomic,
}

impl Network<'_> {
    /// Pushes reservations: either every update lands, or none does. Our own pre-push check runs as usual.
    pub fn push(&self, updates: &[RefUpdate]) -> Result<Pushed> {
        let git = self.repo.with_only_our_check(self.push_command(updates.len()))?;
        self.run_push(git, updates, Some(self.timeout()))
    }

    /// Pushes updates that include code: either every update lands, or none does. All of the user's hooks run, and
    /// there is no time limit, because a hook may run a test suite.
    pub fn push_code(&self, updates: &[RefUpdate]) -> Result<Pushed> {
        self.run_push(self.push_command(updates.len()), updates, None)
    }

    /// Starts a `git push` that sends only what it is asked to. The push is atomic if `ref_count` is more than one.
    pub(super) fn push_command(&self, ref_count: usize) -> Git {
        self.repo
            .git(["push", "--porcelain", "--no-progress", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"])
            .arg_if(ref_count > 1, "--atomic")
            .env(OWN_PUSH, "1")
            // A remote that is configured as a mirror takes no refspec.
            .setting(&self.remote.key("mirror=false"))
            // Negotiation costs another connection.
            .setting("push.negotiate=false")
            // Options such as `merge_request.create` are meant for the user's own pushes.
            .setting("push.pushOption=")
    }

    fn run_push(&self, mut git: Git, updates: &[RefUpdate], limit: Option<Duration>) -> Result<Pushed> {
        for update in updates {
            if let Some(expected) = update.replaces {
                git = git.arg(format!("--force-with-lease={}:{expected}", update.name));
            }
        }
        let refspecs = updates.iter().map(|update| format!("{}:{}", update.to, update.name));
        let finished = self.call(git.arg(self.remote.name()).args(refspecs), limit)?;
        Ok(self.push_outcome(finished))
    }

    /// Works out what happened from the exit status and the output of `git push --porcelain`.
    pub(super) fn push_outcome(&self, finished: Finished) -> Pushed {
        let reports = Vec::from_iter(finished.stdout.lines().filter_map(RefReport::parse));
        if finished.succeeded() {
            let created = reports.iter().filter(|report| report.is_created());
            return Pushed::Landed { created: created.map(|report| report.name.to_owned()).collect() };
        }
        if finished.stderr.contains("does not support --atomic push") {
            return Pushed::NotAtomic;
        }
        let rejected = reports.iter().filter(|report| report.is_rejected());
        let rejections = String::from_iter(rejected.map(|report| format!("\n{} {}", report.name, report.summary)));
        let timed_out = finished.status.is_none();
        if rejections.is_empty() || timed_out {
            return Pushed::Failed(self.push_failure(finished));
        }
        Pushed::Rejected(self.rejection(&(finished.stderr + &rejections)))
    }

    /// Explains a push that ran out of time, or that failed without any ref being rejected.
    fn push_failure(&self, mut finished: Finished) -> Error {
        // A local hook that refused may have said why on its stdout.
        finished.stderr.insert_str(0, &finished.stdout);
        let mut error = self.failure(&format!("push to {}", self.remote), &finished);
        if finished.status.is_none() {
            error.code = Code::UnknownOutcome;
        }
        // Git has no exit code for a push that a local hook refused. But it prints this phrase only then, or when the
        // remote has answered.
        if finished.stderr.contains("failed to push some refs") {
            return error.caused_by(Cause::HookRefused);
        }
        if NO_PERMISSION.iter().any(|phrase| finished.stderr.contains(phrase)) {
            return error.caused_by(Cause::PushForbidden);
        }
        error
    }

    /// Explains a push that the remote rejected. `said` is git's stderr, followed by a line for each rejected ref.
    fn rejection(&self, said: &str) -> Error {
        let remote = self.remote;
        let mut cause = Cause::Unspecified;
        let hint = if STORAGE_FAULTS.iter().any(|phrase| said.contains(phrase)) || mentions_disk_fault(said) {
            format!(
                "{remote} could not store it; try again, and if this lasts, show the message to whoever runs {remote}"
            )
        } else if said.contains("' exists; cannot create '") {
            format!("ask somebody who may delete branches on {remote} to delete the one that is in the way")
        } else {
            // A ticket or a repository may have one of the phrases in its name.
            let words = said.split_whitespace().filter(|word| !word.contains('/'));
            let reasons = Vec::from_iter(words).join(" ").to_lowercase();
            if said.contains("[remote rejected]") && NO_PERMISSION_FOR_BRANCH.iter().any(|it| reasons.contains(it)) {
                cause = Cause::PushForbidden;
            }
            format!("fix what {remote} reports; its branch rules must let you create and update the branches named")
        };
        Error::new(Code::Rejected, format!("{remote} rejected the push{}", quote(said)), hint).caused_by(cause)
    }
}

/// The line that `git push --porcelain` prints for one ref: `<flag> TAB <source>:<name> TAB <summary>`.
pub(super) struct RefReport<'a> {
    flag: &'a str,
    /// The full name of the ref on the remote.
    pub name: &'a str,
    /// Git's description of the result, such as `[rejected] (fetch first)`.
    pub summary: &'a str,
}

impl<'a> RefReport<'a> {
    /// Parses one line. Returns `None` for any other line, since a hook's output may be mixed in.
    pub fn parse(line: &'a str) -> Option<Self> {
        let mut fields = line.rsplitn(3, '\t');
        let summary = fields.next()?;
        let (_source, name) = fields.next()?.rsplit_once(':')?;
        let flag = fields.next()?;
        (flag.len() == 1).then_some(Self { flag, name, summary })
    }

    fn is_created(&self) -> bool {
        self.flag == "*"
    }

    pub fn is_rejected(&self) -> bool {
        self.flag == "!"
    }
}
