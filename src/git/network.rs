//! Fetches and pushes, made by git itself so that the user's credentials, proxies and hooks apply.

use std::io::IsTerminal;
use std::time::Duration;

use super::command::{Git, not_started, quote};
use super::object::ObjectId;
use super::repo::Repo;
use crate::error::{Code, Error, Result};
use crate::process::{self, Finished};
use crate::text::join;

/// Editors fetch too, and whoever meets their ref locks fails.
const LOCK_RETRIES: u64 = 5;

/// Why a fetch failed.
pub enum NetworkError {
    /// Origin lacks a ref that was asked for by its exact name.
    MissingRef,
    Other(Error),
}

impl From<NetworkError> for Error {
    fn from(cause: NetworkError) -> Self {
        match cause {
            NetworkError::MissingRef => {
                Self::new(Code::Network, "origin lacks a branch that was asked for", "run `git fetch --prune origin`")
            }
            NetworkError::Other(error) => error,
        }
    }
}

/// A fast-forward of one branch on origin.
#[derive(Clone, Debug)]
pub struct RefUpdate {
    pub name: String,
    pub to: ObjectId,
}

/// What git reported of a push. Only a read of origin tells what came of one that did not land.
pub enum Pushed {
    /// With the refs that did not exist before.
    Landed {
        created: Vec<String>,
    },
    /// Origin answered no.
    Rejected(Error),
    Failed(Error),
    /// Origin cannot update several refs as one, and was sent none.
    NotAtomic,
}

/// Calls to origin, each with a deadline.
pub struct Network<'a> {
    repo: &'a Repo,
    timeout: Duration,
}

impl<'a> Network<'a> {
    pub fn new(repo: &'a Repo) -> Result<Self> {
        let config = repo.config()?;
        let remotes = config.remotes();
        if !remotes.contains(&"origin") {
            let (found, hint) = match remotes.first() {
                None => ("no remote".to_owned(), "add the shared remote: `git remote add origin <url>`".to_owned()),
                Some(first) => (
                    format!("only {}", join(&remotes)),
                    format!("name the shared remote origin: `git remote rename {first} origin`"),
                ),
            };
            return Err(Error::new(
                Code::NoOrigin,
                format!("reservations live on the remote named origin, and this repository has {found}"),
                hint,
            ));
        }
        Ok(Self { repo, timeout: config.timeout()? })
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    fn call(&self, mut git: Git, deadline: Option<Duration>) -> Result<Finished> {
        if !(std::io::stdin().is_terminal() && std::io::stderr().is_terminal()) {
            git = git.env("GIT_TERMINAL_PROMPT", "0").env("GCM_INTERACTIVE", "never");
            // ssh asks on /dev/tty, whatever its stdin is, unless it is made to ask a program.
            if std::env::var_os("SSH_ASKPASS_REQUIRE").is_none() {
                git = git.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
            }
        }
        process::capture(&git.fed(), deadline).map_err(|cause| not_started(&cause))
    }

    fn failure(&self, what: &str, finished: &Finished) -> Error {
        match finished.status {
            None => Error::new(
                Code::Network,
                format!("the {what} got no answer within {} s{}", self.timeout.as_secs(), quote(&finished.stderr)),
                "check the connection, or allow longer with `git config abcd.timeout <seconds>`",
            ),
            Some(_) => Error::new(
                Code::Network,
                format!("the {what} failed{}", quote(&finished.stderr)),
                "mend what git reports (`git ls-remote origin` tests the connection and your credentials), then run the command again",
            ),
        }
    }

    fn fetch_command(&self) -> Git {
        self.repo
            .git(["fetch", "--no-progress", "--no-tags", "--no-prune-tags", "--no-recurse-submodules"])
            // FETCH_HEAD is the user's, and so is the choice of when to repack.
            .args(["--no-write-fetch-head", "--no-auto-maintenance", "--no-write-commit-graph"])
            // Update the refs that are named, and none that the configured refspecs map them to.
            .arg("--refmap=")
            .setting("remote.origin.followRemoteHEAD=never")
    }

    /// Brings the refs that `refspecs` name up to date, pruning, in one connection.
    pub fn fetch(&self, refspecs: &[String]) -> std::result::Result<(), NetworkError> {
        let git = self.fetch_command().args(["--prune", "origin"]).args(refspecs);
        let mut retries = 0;
        loop {
            let mut finished = self.call(git.clone(), Some(self.timeout)).map_err(NetworkError::Other)?;
            if finished.succeeded() {
                return Ok(());
            }
            if finished.stderr.contains("couldn't find remote ref") {
                return Err(NetworkError::MissingRef);
            }
            let contended = [
                "cannot lock ref",
                "unable to update local ref",
                ".lock'",
                "cannot lock references",
                "incorrect old value",
            ];
            if finished.status.is_none()
                || retries == LOCK_RETRIES
                || !contended.iter().any(|sign| finished.stderr.contains(sign))
            {
                // The table of refs that did move is no part of the cause.
                finished.stderr =
                    finished.stderr.lines().filter(|line| !line.contains(" -> ")).collect::<Vec<_>>().join("\n");
                return Err(NetworkError::Other(self.failure("fetch from origin", &finished)));
            }
            retries += 1;
            std::thread::sleep(Duration::from_millis(fastrand::u64(10..60) * retries));
        }
    }

    /// Fetches objects that a partial clone lacks, the way git does on demand.
    pub fn fetch_objects(&self, ids: &[ObjectId]) -> Result<()> {
        let git = self.fetch_command().setting("fetch.negotiationAlgorithm=noop").args([
            "--filter=blob:none",
            "--stdin",
            "origin",
        ]);
        let finished =
            self.call(git.stdin(ids.iter().map(|id| format!("{id}\n")).collect::<String>()), Some(self.timeout))?;
        if finished.succeeded() { Ok(()) } else { Err(self.failure("fetch of the ledger's files", &finished)) }
    }

    fn push_command(&self, refs: usize) -> Git {
        self.repo
            .git(["push", "--porcelain", "--no-progress", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"])
            .args((refs > 1).then_some("--atomic"))
            // A mirror takes no refspec, and negotiation costs a connection.
            .setting("remote.origin.mirror=false")
            .setting("push.negotiate=false")
            // Options such as `merge_request.create` are meant for the user's own pushes.
            .setting("push.pushOption=")
    }

    /// A plain fast-forward push, all or none, with the repository's hooks running.
    pub fn push(&self, updates: &[RefUpdate]) -> Result<Pushed> {
        self.push_within(updates, Some(self.timeout))
    }

    /// The same with no deadline, for a push of code: its hook may run a test suite.
    pub fn push_code(&self, updates: &[RefUpdate]) -> Result<Pushed> {
        self.push_within(updates, None)
    }

    fn push_within(&self, updates: &[RefUpdate], deadline: Option<Duration>) -> Result<Pushed> {
        let refspecs = updates.iter().map(|update| format!("{}:{}", update.to, update.name));
        let finished = self.call(self.push_command(updates.len()).arg("origin").args(refspecs), deadline)?;
        Ok(self.outcome(finished))
    }

    /// Deletes each branch that is still at the commit given, whatever becomes of the others.
    pub fn delete(&self, branches: &[RefUpdate]) -> Result<Pushed> {
        let leases = branches.iter().map(|branch| format!("--force-with-lease={}:{}", branch.name, branch.to));
        let git = self.push_command(1).args(leases).arg("origin");
        let finished =
            self.call(git.args(branches.iter().map(|branch| format!(":{}", branch.name))), Some(self.timeout))?;
        Ok(self.outcome(finished))
    }

    fn outcome(&self, mut finished: Finished) -> Pushed {
        let reports: Vec<RefReport<'_>> = finished.stdout.lines().filter_map(RefReport::parse).collect();
        if finished.succeeded() {
            return Pushed::Landed {
                created: reports
                    .iter()
                    .filter(|report| report.flag == "*")
                    .map(|report| report.name.to_owned())
                    .collect(),
            };
        }
        if finished.stderr.contains("does not support --atomic push") {
            return Pushed::NotAtomic;
        }
        let refusals: String = reports
            .iter()
            .filter(|report| report.flag == "!")
            .map(|report| format!("\n{} {}", report.name, report.summary))
            .collect();
        if refusals.is_empty() || finished.status.is_none() {
            // A local hook that refused may have said why on its stdout.
            finished.stderr.insert_str(0, &finished.stdout);
            return Pushed::Failed(self.failure("push to origin", &finished));
        }
        Pushed::Rejected(Error::new(
            Code::Rejected,
            format!("origin rejected the push{}", quote(&(finished.stderr + &refusals))),
            "mend what origin reports; its branch rules must let you create and update the branches named",
        ))
    }
}

/// One line of `git push --porcelain`. A hook's output may stand among them.
pub(super) struct RefReport<'a> {
    pub flag: &'a str,
    pub name: &'a str,
    pub summary: &'a str,
}

impl<'a> RefReport<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let mut fields = line.rsplitn(3, '\t');
        let (summary, refspec, flag) = (fields.next()?, fields.next()?, fields.next()?);
        (flag.len() == 1).then_some(Self { flag, name: refspec.rsplit_once(':')?.1, summary })
    }
}
