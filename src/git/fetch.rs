//! Reading from the remote: fetching refs and objects, and listing branches.

use std::time::Duration;

use super::command::Git;
use super::network::Network;
use super::stale_locks::is_lock_contention;
use super::temporary_refs::TemporaryRefs;
use crate::error::{Code, Error, Result};
use crate::object::ObjectId;
use crate::sys::process::Finished;

/// How often a fetch is tried again after it has met a locked ref. That is common, because editors fetch too.
const LOCK_RETRIES: u64 = 5;
/// The first version of git that has `fetch --porcelain`.
const FIRST_WITH_PORCELAIN: (u32, u32) = (2, 41);

/// The tips that the remote showed during a fetch, each with the name of the local ref that it was fetched to.
pub type RemoteTips = Vec<(String, ObjectId)>;

/// What a fetch has done to one local ref, or would do.
pub struct FetchedRef {
    pub name: String,
    /// Where the ref was, or `None` if it is new.
    pub old: Option<ObjectId>,
    /// Where the remote has it, or `None` if the remote has deleted it.
    pub new: Option<ObjectId>,
}

/// Why a fetch failed.
pub enum NetworkError {
    /// The remote lacks this ref, which was asked for by its exact name.
    MissingRef(String),
    Other(Error),
}

impl From<Error> for NetworkError {
    fn from(cause: Error) -> Self {
        Self::Other(cause)
    }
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

impl Network<'_> {
    /// Starts a `git fetch` that does only what it is asked to, whatever the user has configured.
    pub(super) fn fetch_command(&self) -> Git {
        self.repo
            .git(["fetch", "--no-progress", "--no-tags", "--no-prune-tags", "--no-recurse-submodules"])
            // FETCH_HEAD is the user's, and so is the choice of when to repack.
            .args(["--no-write-fetch-head", "--no-auto-maintenance", "--no-write-commit-graph"])
            // Update the refs that are named, and none that the configured refspecs map them to.
            .arg("--refmap=")
            .setting(&self.remote.key("followRemoteHEAD=never"))
    }

    /// Whether this git can list what a fetch has brought.
    pub fn can_list_fetches(&self) -> Result<bool> {
        Ok(!self.repo.runner().git_is_before(FIRST_WITH_PORCELAIN)?)
    }

    /// Fetches and prunes the refs that `refspecs` name, in one connection. Returns the tips that the remote showed for
    /// them, which no other fetch can have changed.
    pub fn fetch(&self, refspecs: &[String]) -> std::result::Result<RemoteTips, NetworkError> {
        if self.can_list_fetches()?
            && let Some(listing) = self.run_fetch(refspecs, true)?
        {
            let fetched = listing.lines().filter_map(parse_fetched_ref);
            return Ok(fetched.filter_map(|fetched| Some((fetched.name, fetched.new?))).collect());
        }
        let temporary = TemporaryRefs::new(self.repo, self.remote)?;
        let twice: Vec<String> =
            refspecs.iter().flat_map(|refspec| [refspec.clone(), temporary.redirect(refspec)]).collect();
        self.run_fetch(&twice, false)?;
        Ok(temporary.tips()?)
    }

    /// Runs one fetch, and tries again if it meets a locked ref. With `lists`, it returns git's listing of the refs,
    /// unless part of that was lost.
    fn run_fetch(&self, refspecs: &[String], lists: bool) -> std::result::Result<Option<String>, NetworkError> {
        let mut git = self.fetch_command();
        if lists {
            // Without `--verbose` the refs that did not move are left out.
            git = git.args(["--porcelain", "--verbose"]);
        }
        // To check what arrives, git would read the commit of every tracking ref, and there may be thousands. The refs
        // that are being fetched are enough for that.
        git = git.setting(&format!("fetch.hideRefs={}", self.remote.tracking("").trim_end_matches('/')));
        for (_, destination) in refspecs.iter().filter_map(|refspec| refspec.split_once(':')) {
            git = git.setting(&format!("fetch.hideRefs=!{}", destination.trim_end_matches("/*")));
        }
        let git = git.args(["--prune", self.remote.name()]).args(refspecs);

        let mut retries = 0;
        loop {
            let finished = self.call(git.clone(), Some(self.timeout()))?;
            if finished.succeeded() {
                return Ok(finished.stdout_is_whole.then_some(finished.stdout));
            }
            if let Some((_, rest)) = finished.stderr.split_once("couldn't find remote ref ") {
                let name = rest.lines().next().unwrap_or_default();
                return Err(NetworkError::MissingRef(name.to_owned()));
            }
            let timed_out = finished.status.is_none();
            if timed_out || retries == LOCK_RETRIES || !is_lock_contention(&finished.stderr) {
                return Err(NetworkError::Other(self.fetch_failure(finished)));
            }
            retries += 1;
            std::thread::sleep(Duration::from_millis(fastrand::u64(10..60) * retries));
            self.repo.wait_for_ref_locks(refspecs);
        }
    }

    pub(super) fn fetch_failure(&self, mut finished: Finished) -> Error {
        // The table of refs that did move, and the list of HTTP requests, are no part of the cause.
        let is_cause = |line: &&str| !line.contains(" -> ") && !line.starts_with("POST git-upload-pack");
        finished.stderr = Vec::from_iter(finished.stderr.lines().filter(is_cause)).join("\n");
        self.failure(&format!("fetch from {}", self.remote), &finished)
    }

    /// Fetches exactly these branches, and returns the tip of each, or `None` for a branch that the remote lacks. No
    /// tracking ref moves, because `push --force-with-lease` relies on those.
    ///
    /// Git fails a whole fetch if a branch that is named exactly is missing. So each is asked for with a pattern,
    /// `refs/heads*/NAME`, together with a negative pattern that excludes everything else that the first one matches.
    pub fn fetch_branches(&self, names: &[String]) -> Result<Vec<Option<ObjectId>>> {
        // The branch at position N is fetched to the temporary ref `<prefix>N/is`.
        let temporary = TemporaryRefs::new(self.repo, self.remote)?;
        let prefix = &temporary.prefix;
        let mut pending = Vec::from_iter(names.iter().enumerate());
        while !pending.is_empty() {
            let mut refspecs = Vec::new();
            let mut postponed = Vec::new();
            for &(position, name) in &pending {
                // The negative pattern for `fix` would exclude `team/fix`, so such a pair takes a second fetch.
                if pending.iter().any(|(_, other)| name.ends_with(&format!("/{other}"))) {
                    postponed.push((position, name));
                } else {
                    refspecs.push(format!("+refs/heads*/{name}:{prefix}{position}/is*"));
                    refspecs.push(format!("^refs/heads/*/{name}"));
                }
            }
            self.run_fetch(&refspecs, false)?;
            pending = postponed;
        }
        (0..names.len()).map(|position| self.repo.resolve(&format!("{prefix}{position}/is"))).collect()
    }

    /// Fetches the heads of pull requests, and returns each, or `None` for one that the remote does not publish.
    pub fn fetch_pull_requests(&self, numbers: &[u64]) -> Result<Vec<Option<ObjectId>>> {
        let temporary = TemporaryRefs::new(self.repo, self.remote)?;
        let local = |number: &u64| format!("{}{number}/head", temporary.prefix);
        // A pattern may match nothing, where a missing exact name would fail the whole fetch.
        let refspecs: Vec<String> =
            numbers.iter().map(|number| format!("+refs/pull/{number}/head*:{}*", local(number))).collect();
        self.run_fetch(&refspecs, false)?;
        numbers.iter().map(|number| self.repo.resolve(&local(number))).collect()
    }

    /// Fetches a commit by its id. Most remotes allow that even after its branch has been deleted.
    pub fn fetch_commit(&self, id: ObjectId) -> Result<()> {
        self.run_fetch(&[id.to_string()], false)?;
        Ok(())
    }

    /// Fetches objects that a partial clone lacks, the way git does on demand.
    pub fn fetch_objects(&self, ids: &[ObjectId]) -> Result<()> {
        let git = self
            .fetch_command()
            .setting("fetch.negotiationAlgorithm=noop")
            .args(["--filter=blob:none", "--stdin", self.remote.name()])
            .stdin_ids(ids);
        let finished = self.call(git, Some(self.timeout()))?;
        if !finished.succeeded() {
            return Err(self.failure("fetch of the files that this partial clone lacks", &finished));
        }
        Ok(())
    }

    /// Asks the remote which branch its HEAD names. Returns `None` if that branch does not exist.
    pub fn default_branch(&self) -> Result<Option<String>> {
        let listing = self.ls_remote(&["--symref", self.remote.name(), "HEAD"])?;
        let branch = listing.lines().find_map(|line| line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD"));
        Ok(branch.map(str::to_owned))
    }

    /// Asks the remote for the names of all its branches.
    pub fn branches(&self) -> Result<Vec<String>> {
        let refs = self.list_refs(false)?;
        Ok(refs.iter().filter_map(|(name, _)| name.strip_prefix("refs/heads/")).map(str::to_owned).collect())
    }

    /// Asks the remote for its branches, and with `with_all_refs` for its other refs too. The names are full ref names.
    pub fn list_refs(&self, with_all_refs: bool) -> Result<Vec<(String, ObjectId)>> {
        let listing = self.ls_remote(&[if with_all_refs { "--refs" } else { "--heads" }, self.remote.name()])?;
        let refs = listing.lines().filter_map(|line| line.split_once('\t'));
        Ok(refs.filter_map(|(id, name)| Some((name.to_owned(), id.parse().ok()?))).collect())
    }

    fn ls_remote(&self, args: &[&str]) -> Result<String> {
        let finished = self.call(self.repo.git(["ls-remote"]).args(args), Some(self.timeout()))?;
        if !finished.succeeded() {
            return Err(self.failure(&format!("listing of {}", self.remote), &finished));
        }
        Ok(finished.stdout)
    }
}

/// Parses a line of `git fetch --porcelain`, which is `<flag> <old id> <new id> <local ref>`. An id of all zeros stands
/// for no commit.
pub(super) fn parse_fetched_ref(line: &str) -> Option<FetchedRef> {
    let mut fields = line.rsplit(' ');
    let name = fields.next()?.to_owned();
    let new: ObjectId = fields.next()?.parse().ok()?;
    let old: ObjectId = fields.next()?.parse().ok()?;
    let commit = |id: ObjectId| Some(id).filter(|id| !id.is_null());
    Some(FetchedRef { name, old: commit(old), new: commit(new) })
}
