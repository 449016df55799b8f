//! Fetches and pushes, made by git itself so that the user's credentials, proxies and hooks apply.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::command::{Git, quote};
use super::remote::Remote;
use super::repo::Repo;
use super::ssh::ConnectionSharing;
use crate::error::{Cause, Code, Error, Result};
use crate::object::ObjectId;
use crate::sys::files;
use crate::sys::process::Finished;

/// Editors fetch too, and whoever meets their ref locks fails.
const LOCK_RETRIES: u64 = 5;
/// Git itself waits a tenth of a second for a ref's lock. One that is this old has lost its owner.
const LOCK_LIFE: Duration = Duration::from_secs(10);
/// How git says that it could not write a file.
const DISK_FAULTS: [&str; 6] = [
    "No space left on device",
    "Out of diskspace",
    "Disk quota exceeded",
    "Read-only file system",
    "File too large",
    "couldn't write '",
];
/// The first git with `fetch --porcelain`.
const LISTS_FETCHED_REFS: (u32, u32) = (2, 41);

/// Where origin's refs stood, by the names that they were fetched to.
pub type Listing = Vec<(String, ObjectId)>;

/// Why a fetch failed.
pub enum NetworkError {
    /// The remote lacks this ref, which was asked for by its exact name.
    MissingRef(String),
    Other(Error),
}

impl From<NetworkError> for Error {
    fn from(cause: NetworkError) -> Self {
        match cause {
            NetworkError::MissingRef(_) => Self::new(
                Code::Network,
                "the remote lacks a branch that was asked for",
                "run `git fetch --all --prune`",
            ),
            NetworkError::Other(error) => error,
        }
    }
}

/// A fast-forward of one branch on origin.
#[derive(Clone, Debug)]
pub struct RefUpdate {
    pub name: String,
    pub to: ObjectId,
    /// For a lane that was rewritten: it is forced, but only over this commit.
    pub replaces: Option<ObjectId>,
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
    pub(super) repo: &'a Repo,
    pub(super) remote: &'a Remote,
    timeout: Duration,
    sharing: ConnectionSharing,
    listener: Listener<'a>,
    /// How long all the calls so far have taken.
    waited: Cell<Duration>,
    /// Whether a call has failed for a reason that lies neither on this machine nor in the command's deadline.
    has_remote_failed: Cell<bool>,
}

pub type Listener<'a> = Box<dyn Fn(Notice) + 'a>;

/// What there is to say while something is waited for.
pub enum Notice {
    /// What git or a credential helper has said on a terminal.
    GitSays(String),
    /// These processes have a lock.
    Blocked(String),
    /// They are stopped, and the lock is one that can be done without.
    Bypassed(String),
}

impl<'a> Network<'a> {
    pub fn new(repo: &'a Repo, timeout: Duration, sharing: ConnectionSharing, listener: Listener<'a>) -> Result<Self> {
        let remote = repo.remote()?;
        remote.require_in(repo.config()?)?;
        Ok(Self {
            repo,
            remote,
            timeout,
            sharing,
            listener,
            waited: Cell::default(),
            has_remote_failed: Cell::new(false),
        })
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Whether the remote is to blame for a failed command: a call to it failed, or the calls took `too_long` in all.
    /// A call that was cut short because the command had spent its time elsewhere says nothing about the remote.
    pub fn is_to_blame(&self, too_long: Duration) -> bool {
        self.has_remote_failed.get() || self.waited.get() >= too_long
    }

    pub fn tell(&self, notice: Notice) {
        (self.listener)(notice);
    }

    pub(super) fn call(&self, git: Git, deadline: Option<Duration>) -> Result<Finished> {
        let is_chatter = |line: &&str| {
            ["POST git-", "From ", "To "].iter().any(|start| line.starts_with(start)) || line.contains(" -> ")
        };
        let listener = |said: &str| {
            let question = String::from_iter(said.split_inclusive('\n').filter(|line| !is_chatter(line)));
            if !question.is_empty() {
                self.tell(Notice::GitSays(question));
            }
        };
        let run = |git: Git| git.attended(deadline, &listener);
        let started = Instant::now();
        let finished = match self.repo.shared_connection(self.sharing)? {
            Some(connection) => connection.call(self.repo, git, run),
            None => run(git),
        };
        self.waited.set(self.waited.get() + started.elapsed());
        finished
    }

    fn failure(&self, what: &str, finished: &Finished) -> Error {
        let said = quote(&finished.stderr);
        if finished.status.is_none() && self.repo.runner().deadline.has_passed() {
            let hint = format!("`git ls-remote {}` tests the connection", self.remote);
            return Error::new(Code::Network, format!("the {what} was cut short{said}"), hint);
        }
        let local_remedy = self.local_remedy(&finished.stderr);
        if local_remedy.is_none() {
            self.has_remote_failed.set(true);
        }
        if finished.status.is_none() {
            return Error::new(
                Code::Network,
                format!("the {what} did not finish within {} s{said}", self.timeout.as_secs()),
                "check the connection, or allow longer with `git config abcd.timeout <seconds>`",
            );
        }
        let remedy = local_remedy.unwrap_or_else(|| {
            if finished.stderr.contains("terminal prompts disabled") {
                return "without a terminal nothing prompts: give git a credential helper, or set GIT_TERMINAL_PROMPT=0 \
 if your GIT_ASKPASS program answers by itself"
                    .to_owned();
            }
            format!("mend what git reports (`git ls-remote {}` tests the connection and your credentials)", self.remote)
        });
        Error::new(Code::Network, format!("the {what} failed{said}"), remedy + ", then run the command again")
    }

    /// The next step, where git blames this machine and not the network.
    fn local_remedy(&self, said: &str) -> Option<String> {
        said.lines().filter(|line| line.starts_with("error: ") || line.starts_with("fatal: ")).find_map(|line| {
            if DISK_FAULTS.iter().any(|sign| line.contains(sign)) {
                return Some("check that this repository's disk has free space and can be written".to_owned());
            }
            let lock = match line.split_once("Unable to create '") {
                Some((_, rest)) => Path::new(rest.split_once("': File exists")?.0).canonicalize().ok()?,
                // Reftable has one lock for all refs, and does not name it.
                None if line.contains("cannot lock references") => {
                    self.repo.common_dir.join("reftable/tables.list.lock")
                }
                None => return None,
            };
            // Over ssh, origin can write such a line too, and must not get to choose what is deleted.
            (lock.starts_with(&self.repo.common_dir) && is_lock(&lock) && lock.exists())
                .then(|| format!("if no other git is running in this repository, delete {}", lock.display()))
        })
    }

    fn fetch_command(&self) -> Git {
        self.repo
            .git(["fetch", "--no-progress", "--no-tags", "--no-prune-tags", "--no-recurse-submodules"])
            // FETCH_HEAD is the user's, and so is the choice of when to repack.
            .args(["--no-write-fetch-head", "--no-auto-maintenance", "--no-write-commit-graph"])
            // Update the refs that are named, and none that the configured refspecs map them to.
            .arg("--refmap=")
            .setting(&self.remote.key("followRemoteHEAD=never"))
    }

    /// Brings the refs that `refspecs` name up to date, pruning, in one connection.
    ///
    /// Returns what origin showed, where git can tell. The tracking refs are no proof of that:
    /// a slower fetch by an editor, or by a killed act's orphan, may put older tips back at any moment.
    pub fn fetch(&self, refspecs: &[String]) -> std::result::Result<Option<Listing>, NetworkError> {
        let listed = !self.repo.runner().git_is_before(LISTS_FETCHED_REFS).map_err(NetworkError::Other)?;
        // Without `--verbose` the refs that did not move are left out.
        let listing = if listed { &["--porcelain", "--verbose"][..] } else { &[] };
        let git = self.fetch_command().args(listing).args(["--prune", self.remote.name()]).args(refspecs);
        let mut retries = 0;
        loop {
            let mut finished = self.call(git.clone(), Some(self.timeout)).map_err(NetworkError::Other)?;
            if finished.succeeded() {
                let lines = finished.stdout.lines();
                return Ok((listed && finished.stdout_is_whole).then(|| lines.filter_map(fetched_ref).collect()));
            }
            if let Some((_, rest)) = finished.stderr.split_once("couldn't find remote ref ") {
                return Err(NetworkError::MissingRef(rest.lines().next().unwrap_or_default().to_owned()));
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
                // The table of refs that did move, and the list of requests, are no part of the cause.
                let is_cause = |line: &&str| !line.contains(" -> ") && !line.starts_with("POST git-upload-pack");
                finished.stderr = finished.stderr.lines().filter(is_cause).collect::<Vec<_>>().join("\n");
                return Err(NetworkError::Other(self.failure(&format!("fetch from {}", self.remote), &finished)));
            }
            retries += 1;
            std::thread::sleep(Duration::from_millis(fastrand::u64(10..60) * retries));
            self.outlast_locks(refspecs);
        }
    }

    /// Waits for the locks on the tracking refs that `refspecs` write, and removes those that a killed
    /// git left: each would stop every later act. These refs only mirror origin, so a mistake costs a
    /// slow rival its fetch and nobody any work. Locks that guard other refs too are never touched.
    fn outlast_locks(&self, refspecs: &[String]) {
        let mut locks = Vec::new();
        let destinations = refspecs.iter().filter_map(|refspec| Some(refspec.split_once(':')?.1));
        for name in destinations.filter(|name| name.starts_with("refs/remotes/") || name.starts_with("refs/abcd/")) {
            match name.strip_suffix("/*").or_else(|| name.strip_suffix("/HEAD*")) {
                Some(dir) => find_locks(&self.repo.common_dir.join(dir), &mut locks),
                None => locks.push(self.repo.common_dir.join(format!("{name}.lock"))),
            }
        }
        let made = |lock: &Path| lock.symlink_metadata().and_then(|meta| meta.modified()).ok();
        let locks: Vec<(SystemTime, PathBuf)> =
            locks.into_iter().filter_map(|lock| Some((made(&lock)?, lock))).collect();
        // The file system's clock may be ahead of ours.
        let first_seen = Instant::now();
        for (since, lock) in locks {
            while made(&lock) == Some(since) && !self.repo.runner().deadline.has_passed() {
                if since.elapsed().unwrap_or_default().max(first_seen.elapsed()) >= LOCK_LIFE {
                    // If it stays, the next fetch names it.
                    let _ = files::remove(&lock);
                    break;
                }
                std::thread::sleep(Duration::from_millis(20));
            }
        }
    }

    /// The branch that the remote's HEAD names, if that exists.
    pub fn default_branch(&self) -> Result<Option<String>> {
        let listing = self.list(&["--symref", self.remote.name(), "HEAD"])?;
        Ok(listing
            .lines()
            .find_map(|line| line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD"))
            .map(str::to_owned))
    }

    /// The name of each of the remote's branches.
    pub fn branches(&self) -> Result<Vec<String>> {
        let listing = self.list(&["--heads", self.remote.name()])?;
        Ok(listing.lines().filter_map(|line| Some(line.split_once("\trefs/heads/")?.1.to_owned())).collect())
    }

    /// Fetches exactly these branches, and returns the tip of each, or `None` for a branch that the remote lacks. No
    /// tracking ref moves, because `push --force-with-lease` relies on those.
    ///
    /// Git fails a whole fetch if a branch that is named exactly is missing. So each is asked for with a pattern,
    /// `refs/heads*/NAME`, together with a negative pattern that excludes everything else that the first one matches.
    pub fn fetch_branches(&self, names: &[String]) -> Result<Vec<Option<ObjectId>>> {
        let scratch = format!("refs/abcd/{}/branches/", self.remote);
        let mut pending = Vec::from_iter(names.iter().enumerate());
        while !pending.is_empty() {
            // The negative pattern for `fix` would exclude `team/fix`, so such a pair takes a second fetch.
            let is_excluded = |name: &str| pending.iter().any(|(_, other)| name.ends_with(&format!("/{other}")));
            let (later, now): (Vec<_>, Vec<_>) = pending.iter().partition(|(_, name)| is_excluded(name));
            let refspecs = now.iter().flat_map(|(index, name)| {
                [format!("+refs/heads*/{name}:{scratch}{index}/is*"), format!("^refs/heads/*/{name}")]
            });
            self.fetch(&Vec::from_iter(refspecs))?;
            pending = later;
        }
        let tips = (0..names.len()).map(|index| self.repo.resolve(&format!("{scratch}{index}/is"))).collect();
        for (name, _) in self.repo.refs(&scratch)? {
            self.repo.take_fetched(&format!("{scratch}{name}"))?;
        }
        tips
    }

    fn list(&self, args: &[&str]) -> Result<String> {
        let finished = self.call(self.repo.git(["ls-remote"]).args(args), Some(self.timeout))?;
        if finished.succeeded() {
            Ok(finished.stdout)
        } else {
            Err(self.failure(&format!("listing of {}", self.remote), &finished))
        }
    }

    /// Fetches objects that a partial clone lacks, the way git does on demand.
    pub fn fetch_objects(&self, ids: &[ObjectId]) -> Result<()> {
        let git = self.fetch_command().setting("fetch.negotiationAlgorithm=noop").args([
            "--filter=blob:none",
            "--stdin",
            self.remote.name(),
        ]);
        let finished =
            self.call(git.stdin(ids.iter().map(|id| format!("{id}\n")).collect::<String>()), Some(self.timeout))?;
        if finished.succeeded() { Ok(()) } else { Err(self.failure("fetch of the ledger's files", &finished)) }
    }

    pub(super) fn push_command(&self, refs: usize) -> Git {
        self.repo
            .git(["push", "--porcelain", "--no-progress", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"])
            .args((refs > 1).then_some("--atomic"))
            // A mirror takes no refspec, and negotiation costs a connection.
            .setting(&self.remote.key("mirror=false"))
            .setting("push.negotiate=false")
            // Options such as `merge_request.create` are meant for the user's own pushes.
            .setting("push.pushOption=")
    }

    /// A plain fast-forward push, all or none, with the repository's hooks running.
    pub fn push(&self, updates: &[RefUpdate]) -> Result<Pushed> {
        self.push_within(self.repo.gate_alone(self.push_command(updates.len()))?, updates, Some(self.timeout))
    }

    /// The same with no deadline, for a push of code: its hook may run a test suite.
    pub fn push_code(&self, updates: &[RefUpdate]) -> Result<Pushed> {
        self.push_within(self.push_command(updates.len()), updates, None)
    }

    fn push_within(&self, git: Git, updates: &[RefUpdate], deadline: Option<Duration>) -> Result<Pushed> {
        let leases = updates
            .iter()
            .filter_map(|update| Some(format!("--force-with-lease={}:{}", update.name, update.replaces?)));
        let refspecs = updates.iter().map(|update| format!("{}:{}", update.to, update.name));
        let finished = self.call(git.args(leases).arg(self.remote.name()).args(refspecs), deadline)?;
        Ok(self.outcome(finished))
    }

    pub(super) fn outcome(&self, mut finished: Finished) -> Pushed {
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
            let cause = self.failure(&format!("push to {}", self.remote), &finished);
            let code = if finished.status.is_none() { Code::UnknownOutcome } else { cause.code };
            // Git has no exit code for a push that a local hook refused. But it speaks of refs only then, or when the
            // remote has answered.
            let is_refused = finished.stderr.contains("failed to push some refs");
            let failure = Error { code, ..cause };
            return Pushed::Failed(if is_refused { failure.caused_by(Cause::HookRefused) } else { failure });
        }
        let broken = ["(unpacker error)", "(unable to migrate objects", ".lock': File exists"];
        let said = finished.stderr + &refusals;
        let remote = self.remote;
        let hint = if broken.iter().chain(&DISK_FAULTS).any(|sign| said.contains(sign)) {
            format!(
                "{remote} could not store it; try again, and if this lasts, show the message to whoever runs {remote}"
            )
        } else if said.contains("' exists; cannot create '") {
            format!("ask somebody who may delete branches on {remote} to delete the one that is in the way")
        } else {
            format!("mend what {remote} reports; its branch rules must let you create and update the branches named")
        };
        Pushed::Rejected(Error::new(Code::Rejected, format!("{remote} rejected the push{}", quote(&said)), hint))
    }
}

/// Whether a failure may well be gone in a moment, so that trying again is worthwhile.
pub fn may_pass(error: &Error) -> bool {
    matches!(error.code, Code::Network | Code::UnknownOutcome | Code::Busy)
        && !matches!(error.cause, Cause::HookRefused)
}

/// One line of `git fetch --porcelain`: a flag, the old id, the new id and the ref. A pruned ref has no new id.
fn fetched_ref(line: &str) -> Option<(String, ObjectId)> {
    let mut fields = line.rsplit(' ');
    let (name, id) = (fields.next()?, fields.next()?.parse::<ObjectId>().ok()?);
    (!id.is_null()).then(|| (name.to_owned(), id))
}

fn is_lock(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "lock")
}

fn find_locks(dir: &Path, found: &mut Vec<PathBuf>) {
    for entry in std::fs::read_dir(dir).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            find_locks(&entry.path(), found);
        } else if is_lock(&entry.path()) {
            found.push(entry.path());
        }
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
