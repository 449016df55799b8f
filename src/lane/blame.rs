//! Why a lane fails the preflight, found by running it on other commits.

use std::path::Path;

use bstr::ByteSlice;

use super::resolve::OUR_TRAILER;
use super::stored::Lane;
use super::{Lanes, worktree};
use crate::claim::data::record::RecordId;
use crate::error::{Code, Result};
use crate::gate::receipt;
use crate::git::Repo;
use crate::local::Checkout;
use crate::object::ObjectId;
use crate::report::Event;
use crate::view::DefaultBranch;

pub(super) enum Blame {
    Work,
    /// The commit that finishes the record. It has been taken off, so that the next landing makes it anew.
    Landing,
    DefaultBranch,
    /// The default branch failed too when the lane left it, and no longer does. It has been merged in.
    Outdated,
}

impl Lanes<'_> {
    pub(super) fn blame_preflight(&self, record: &RecordId) -> Result<Blame> {
        let _lock = self.lock(record)?;
        let mut lane = self.lane(record)?;
        let (inside, default_branch) =
            (Checkout::of(self.check_out(&mut lane)?)?, DefaultBranch::require(self.checkout())?);
        let (repo, head) = (&inside.repo, worktree::head(&lane, &inside.repo)?);
        // The lane has been set up for the preflight, so it is tried first.
        let passes_in_lane = |commit, what| {
            if !repo.uncommitted_paths()?.is_empty() {
                return Ok(false);
            }
            self.tell(Event::PreflightAgain { commit, what, is_afresh: false });
            repo.switch(None, commit)?;
            let passed = self.passes(&lane, &inside);
            repo.switch(Some(&lane.branch()), head).and(passed)
        };
        // What the work has left in ignored files may be the cause there.
        let passes =
            |commit, what| Result::Ok(passes_in_lane(commit, what)? || self.passes_afresh(&lane, commit, what)?);
        if let Some(work) = before_finishing(&lane, repo, head)?
            && passes_in_lane(work, "the work before the record is finished")?
        {
            return repo.switch(Some(&lane.branch()), work).map(|()| Blame::Landing);
        }
        let start = repo.merge_base(head, default_branch.commit)?.unwrap_or(default_branch.commit);
        if passes(start, "where the lane began")? {
            return Ok(Blame::Work);
        }
        if start == default_branch.commit || !passes(default_branch.commit, "the default branch as it is now")? {
            return Ok(Blame::DefaultBranch);
        }
        repo.merge_in(self.session.authorship(), default_branch.commit, &default_branch.name)?;
        self.tell(Event::Mended(format!(
            "merged {default_branch} into the lane, since the preflight has been mended there"
        )));
        Ok(Blame::Outdated)
    }

    fn passes(&self, lane: &Lane, checkout: &Checkout) -> Result<bool> {
        match receipt::check(checkout, self.tap(lane)?.as_ref()) {
            Err(cause)
                if cause.code == Code::Preflight
                    && !receipt::was_killed(&cause)
                    && !checkout.runner().deadline.has_passed() =>
            {
                Ok(false)
            }
            checked => checked.map(|_| true),
        }
    }

    /// In a worktree that is made for this, and set up as a new lane is.
    fn passes_afresh(&self, lane: &Lane, commit: ObjectId, what: &'static str) -> Result<bool> {
        self.tell(Event::PreflightAgain { commit, what, is_afresh: true });
        let checkout = self.checkout();
        self.in_scratch_worktree(lane, commit, |dir: &Path| {
            let repo = Repo::open(checkout.runner(), dir)?;
            checkout.adopt(&repo)?;
            // A lane goes on without them too.
            let _ = repo.copy_submodules(&checkout.top, dir);
            checkout.settings()?.lane_setup.iter().try_for_each(|line| self.run_setup_in(dir, line, lane))?;
            self.passes(lane, &Checkout::of(repo)?)
        })
    }
}

/// The commit beneath `head`, if that is the one by which a landing moved the record, and was never offered.
fn before_finishing(lane: &Lane, repo: &Repo, head: ObjectId) -> Result<Option<ObjectId>> {
    let commit = repo.commit(head)?.filter(|_| lane.head != Some(head));
    let ours = commit.filter(|commit| commit.message.lines().any(|line| line.starts_with_str(OUR_TRAILER)));
    Ok(ours.and_then(|commit| <[ObjectId; 1]>::try_from(commit.parents).ok()).map(|[parent]| parent))
}
