//! Fetching without moving the tracking refs, so that the caller can choose which of them to move.

use std::collections::{BTreeMap, HashMap};

use super::command::{Git, quote};
use super::fetch::{FetchedRef, parse_fetched_ref};
use super::network::Network;
use super::remote::ref_moves;
use super::temporary_refs::TemporaryRefs;
use crate::error::{Code, Error, Result};
use crate::object::ObjectId;

/// The phrases in which git says that it could not reach the remote, or could not log in.
const NO_ANSWER: [&str; 6] = [
    "Could not read from remote repository",
    "fatal: unable to access",
    "fatal: Authentication failed",
    "fatal: could not read ",
    "fatal: repository '",
    "fatal: unable to connect",
];

impl Network<'_> {
    /// Downloads every branch, and lists how the tracking refs would move, but moves none of them. With `with_head`,
    /// the remote's HEAD is listed too. The caller must hold the lock on the tracking refs.
    ///
    /// The outer error means that the remote cannot be reached. After the inner error, a smaller fetch may still work.
    pub fn fetch_every_branch(&self, with_head: bool) -> Result<Result<Vec<FetchedRef>>> {
        let mut refspecs = vec![self.remote.refspec("*")];
        refspecs.extend(with_head.then(|| self.remote.head_refspec()));
        if self.can_list_fetches()? {
            return self.fetch_without_refs(&refspecs);
        }
        // These are read first. Otherwise a branch that the user pushes during the fetch would seem to be deleted.
        let tracking_refs = self.repo.refs(&self.remote.tracking(""))?;
        let mut tips = match self.fetch_through_temporary_refs(&refspecs)? {
            Ok(tips) => tips,
            Err(cause) => return Ok(Err(cause)),
        };
        let mut fetched = Vec::new();
        // The tracking ref named HEAD only points to another one, and is no branch of the remote.
        for (branch, old) in tracking_refs.into_iter().filter(|(name, _)| name != "HEAD") {
            let name = self.remote.tracking(&branch);
            fetched.push(FetchedRef { old: Some(old), new: tips.remove(&name), name });
        }
        fetched.extend(tips.into_iter().map(|(name, new)| FetchedRef { name, old: None, new: Some(new) }));
        Ok(Ok(fetched))
    }

    /// Downloads the commits that `refspecs` name, and returns each one under the name of its destination ref.
    ///
    /// A git before 2.41 cannot list what it has fetched. So this fetches to temporary refs in place of the
    /// destinations, reads them, and deletes them.
    fn fetch_through_temporary_refs(&self, refspecs: &[String]) -> Result<Result<BTreeMap<String, ObjectId>>> {
        let temporary = TemporaryRefs::new(self.repo, self.remote)?;
        let redirected = refspecs.iter().map(|refspec| temporary.redirect(refspec));
        match self.try_large_fetch(self.fetch_command().args(["--quiet", self.remote.name()]).args(redirected))? {
            Ok(_) => Ok(Ok(temporary.tips()?.into_iter().collect())),
            Err(cause) => Ok(Err(cause)),
        }
    }

    /// Downloads the commits that `refspecs` name, and lists how the refs would move, but moves none of them. It
    /// needs git 2.41.
    ///
    /// The outer error means that the remote cannot be reached. After the inner error, a smaller fetch may still work.
    pub fn fetch_without_refs(&self, refspecs: &[String]) -> Result<Result<Vec<FetchedRef>>> {
        // Despite its name, `--dry-run` downloads everything.
        let git = self.fetch_command().args(["--dry-run", "--porcelain", "--verbose", "--prune", self.remote.name()]);
        let listing = self.try_large_fetch(git.args(refspecs))?;
        Ok(listing.map(|listing| listing.lines().filter_map(parse_fetched_ref).collect()))
    }

    /// Runs a fetch and returns its output. It gives up after half of the usual time, to leave time for a smaller one.
    fn try_large_fetch(&self, git: Git) -> Result<Result<String>> {
        let limit = self.timeout() / 2;
        let finished = self.call(git, Some(limit))?;
        if finished.succeeded() && finished.stdout_is_whole {
            return Ok(Ok(finished.stdout));
        }
        if self.repo.runner().deadline.has_passed() || NO_ANSWER.iter().any(|phrase| finished.stderr.contains(phrase)) {
            return Err(self.fetch_failure(finished));
        }
        let why = match finished.status {
            Some(_) => format!("the fetch failed{}", quote(&finished.stderr)),
            None => format!("the fetch took over {:.0} s", limit.as_secs_f64()),
        };
        let hint = format!("run `git fetch {}`, or set abcd.branches to off", self.remote);
        Ok(Err(Error::new(Code::Network, why, hint)))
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
}
