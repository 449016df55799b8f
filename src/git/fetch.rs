//! Reading from the remote: fetching refs and objects, and listing branches.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::command::{Git, quote};
use super::network::Network;
use super::remote::ref_moves;
use super::stale_locks::is_lock_contention;
use super::temporary_refs::TemporaryRefs;
use crate::error::{Code, Error, Result};
use crate::object::ObjectId;
use crate::sys::process::Finished;

/// How often a fetch is tried again after it has met a locked ref. That is common, because editors fetch too.
const LOCK_RETRIES: u64 = 5;
/// The first version of git that has `fetch --porcelain`.
const FIRST_WITH_PORCELAIN: (u32, u32) = (2, 41);

/// The phrases in which git says that it could not reach the remote, or could not log in.
const NO_ANSWER: [&str; 6] = [
    "Could not read from remote repository",
    "fatal: unable to access",
    "fatal: Authentication failed",
    "fatal: could not read ",
    "fatal: repository '",
    "fatal: unable to connect",
];

/// One fetch of refs, which takes one connection.
#[derive(Clone, Copy, Default)]
pub struct Fetch<'f> {
    pub refspecs: &'f [String],
    /// Whether git moves and prunes the refs. Otherwise it only downloads, and the caller chooses which refs to move.
    pub moves_refs: bool,
    /// Whether the caller can make do with a smaller fetch. This one then gets only half of the usual time.
    pub is_optional: bool,
}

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
    /// The remote answered an optional fetch, which then failed. A smaller one may still work.
    Incomplete(Error),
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
            NetworkError::Incomplete(error) | NetworkError::Other(error) => error,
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

    /// Fetches, and lists the destination refs with the tips that the remote showed. No other fetch can have changed
    /// those.
    pub fn fetch(&self, fetch: Fetch<'_>) -> std::result::Result<Vec<FetchedRef>, NetworkError> {
        if !self.repo.runner().git_is_before(FIRST_WITH_PORCELAIN)? {
            // Without `--verbose` the refs that did not move are left out. Despite its name, `--dry-run` downloads.
            let git = self.fetch_command().args(["--porcelain", "--verbose"]).arg_if(!fetch.moves_refs, "--dry-run");
            let finished = self.run_fetch(git, fetch)?;
            if finished.stdout_is_whole {
                return Ok(finished.stdout.lines().filter_map(parse_fetched_ref).collect());
            }
        }

        // An older git cannot list what it has fetched, so it fetches to temporary refs. The real ones are read first.
        // Otherwise a branch that the user pushes meanwhile would seem to be deleted.
        let mut before = BTreeMap::new();
        for (_, destination) in fetch.refspecs.iter().filter_map(|refspec| refspec.split_once(':')) {
            match destination.split_once('*') {
                Some((prefix, _)) if !fetch.moves_refs => {
                    before
                        .extend(self.repo.refs(prefix)?.into_iter().map(|(rest, id)| (format!("{prefix}{rest}"), id)));
                }
                Some(_) => {}
                None => before.extend(self.repo.resolve(destination)?.map(|id| (destination.to_owned(), id))),
            }
        }
        // The tracking ref named HEAD only points to another one, and is no branch of the remote.
        before.remove(&self.remote.tracking("HEAD"));
        let temporary = TemporaryRefs::new(self.repo, self.remote)?;
        let mut refspecs: Vec<String> = fetch.refspecs.iter().map(|refspec| temporary.redirect(refspec)).collect();
        if fetch.moves_refs {
            refspecs.extend_from_slice(fetch.refspecs);
        }
        self.run_fetch(self.fetch_command().arg("--quiet"), Fetch { refspecs: &refspecs, ..fetch })?;
        let seen = |(name, tip): (String, ObjectId)| FetchedRef { old: before.remove(&name), new: Some(tip), name };
        let mut fetched: Vec<FetchedRef> = temporary.tips()?.into_iter().map(seen).collect();
        fetched.extend(before.into_iter().map(|(name, old)| FetchedRef { name, old: Some(old), new: None }));
        Ok(fetched)
    }

    /// Runs one `git fetch`, and tries again if it meets a locked ref.
    fn run_fetch(&self, mut git: Git, fetch: Fetch<'_>) -> std::result::Result<Finished, NetworkError> {
        let refspecs = fetch.refspecs;
        let limit = if fetch.is_optional { self.timeout() / 2 } else { self.timeout() };
        // To check what arrives, git would read the commit of every tracking ref, and there may be thousands. The refs
        // that are being fetched are enough for that.
        git = git.setting(&format!("fetch.hideRefs={}", self.remote.tracking("").trim_end_matches('/')));
        for (_, destination) in refspecs.iter().filter_map(|refspec| refspec.split_once(':')) {
            git = git.setting(&format!("fetch.hideRefs=!{}", destination.trim_end_matches("/*")));
        }
        let git = git.args(["--prune", self.remote.name()]).args(refspecs);

        let mut retries = 0;
        loop {
            let finished = self.call(git.clone(), Some(limit))?;
            if finished.succeeded() {
                return Ok(finished);
            }
            if let Some((_, rest)) = finished.stderr.split_once("couldn't find remote ref ") {
                let name = rest.lines().next().unwrap_or_default();
                return Err(NetworkError::MissingRef(name.to_owned()));
            }
            let timed_out = finished.status.is_none();
            if timed_out || retries == LOCK_RETRIES || !is_lock_contention(&finished.stderr) {
                return Err(self.explain_failed(fetch, finished, limit));
            }
            retries += 1;
            std::thread::sleep(Duration::from_millis(fastrand::u64(10..60) * retries));
            self.repo.wait_for_ref_locks(refspecs);
        }
    }

    fn explain_failed(&self, fetch: Fetch<'_>, finished: Finished, limit: Duration) -> NetworkError {
        let has_no_answer = NO_ANSWER.iter().any(|phrase| finished.stderr.contains(phrase));
        if !fetch.is_optional || has_no_answer || self.repo.runner().deadline.has_passed() {
            return NetworkError::Other(self.fetch_failure(finished));
        }
        let why = match finished.status {
            Some(_) => format!("the fetch failed{}", quote(&finished.stderr)),
            None => format!("the fetch took over {:.0} s", limit.as_secs_f64()),
        };
        let hint = format!("run `git fetch {}`, or set abcd.branches to off", self.remote);
        NetworkError::Incomplete(Error::new(Code::Network, why, hint))
    }

    pub(super) fn fetch_failure(&self, mut finished: Finished) -> Error {
        // The table of refs that did move, and the list of HTTP requests, are no part of the cause.
        let is_cause = |line: &&str| !line.contains(" -> ") && !line.starts_with("POST git-upload-pack");
        finished.stderr = Vec::from_iter(finished.stderr.lines().filter(is_cause)).join("\n");
        self.failure(&format!("fetch from {}", self.remote), &finished)
    }

    /// Moves refs to commits that have been downloaded. If `expected` is given, each ref must still be at the commit
    /// that it lists.
    ///
    /// The outer error means that time ran out. The inner error means that git refused to move a ref.
    pub fn store_fetched(
        &self,
        moves: &[(String, Option<ObjectId>)],
        expected: Option<&HashMap<String, ObjectId>>,
    ) -> Result<Result<()>> {
        for git in ref_moves(&self.repo.base, moves, expected) {
            // The user's hooks run here, as they would in a fetch, so the same time limit applies.
            let finished = git.run_with_prompts(Some(self.timeout()), &|_| ())?;
            if finished.status.is_none() {
                return Err(self.fetch_failure(finished));
            }
            if !finished.succeeded() {
                let why = format!("what was fetched could not be stored{}", quote(&finished.stderr));
                return Ok(Err(Error::new(Code::Git, why, "`git abcd peers` tries again")));
            }
        }
        Ok(Ok(()))
    }

    /// Downloads the refs with these full names, and returns the tip of each, or `None` for one that the remote lacks.
    /// No ref of the clone moves.
    ///
    /// Git fails a whole fetch if a ref that is named exactly is missing. So `refs/heads/fix` is asked for with the
    /// pattern `refs/heads*/fix`, together with a negative pattern that excludes everything else that the first one
    /// matches.
    pub fn fetch_named(&self, names: &[String]) -> Result<Vec<Option<ObjectId>>> {
        let destination = |position: usize| format!("refs/abcd/{}/named/{position}/is", self.remote);
        let split = |name: &str| {
            let (kind, rest) = name.trim_start_matches("refs/").split_once('/').unwrap_or_default();
            (format!("refs/{kind}"), format!("/{rest}"))
        };
        let mut tips = HashMap::new();
        let mut pending = Vec::from_iter(names.iter().map(|name| split(name)).enumerate());
        while !pending.is_empty() {
            // The negative pattern for `fix` would exclude `team/fix`, so such a pair takes a second fetch.
            let is_excluded =
                |rest: &String| pending.iter().any(|(_, (_, other))| other != rest && rest.ends_with(other));
            let (postponed, now): (Vec<_>, Vec<_>) =
                pending.iter().cloned().partition(|(_, (_, rest))| is_excluded(rest));
            let patterns = |(position, (kind, rest)): (usize, (String, String))| {
                [format!("+{kind}*{rest}:{}*", destination(position)), format!("^{kind}/*{rest}")]
            };
            let refspecs: Vec<String> = now.into_iter().flat_map(patterns).collect();
            let fetched = self.fetch(Fetch { refspecs: &refspecs, ..Fetch::default() })?;
            tips.extend(fetched.into_iter().filter_map(|fetched| Some((fetched.name, fetched.new?))));
            pending = postponed;
        }
        Ok((0..names.len()).map(|position| tips.remove(&destination(position))).collect())
    }

    /// Fetches a commit by its id. Most remotes allow that even after its branch has been deleted.
    pub fn fetch_commit(&self, id: ObjectId) -> Result<()> {
        self.run_fetch(self.fetch_command(), Fetch { refspecs: &[id.to_string()], ..Fetch::default() })?;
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
fn parse_fetched_ref(line: &str) -> Option<FetchedRef> {
    let mut fields = line.rsplit(' ');
    let name = fields.next()?.to_owned();
    let new: ObjectId = fields.next()?.parse().ok()?;
    let old: ObjectId = fields.next()?.parse().ok()?;
    let commit = |id: ObjectId| Some(id).filter(|id| !id.is_null());
    Some(FetchedRef { name, old: commit(old), new: commit(new) })
}
