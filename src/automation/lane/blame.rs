//! Finding out why a lane fails the preflight, by running the preflight again on other commits.
//!
//! A drain hands an issue back only if the work is at fault. A default branch that is broken, for example, would fail
//! every lane, and says nothing about the issue.

use bstr::ByteSlice;

use super::Lanes;
use super::finish::TRAILER_PREFIX;
use super::stored::Lane;
use super::worktree;
use crate::error::{Code, Result};
use crate::git::Repo;
use crate::last_fetch::DefaultBranch;
use crate::messages::Event;
use crate::object::ObjectId;
use crate::push_check::receipt;
use crate::rules::data::record::RecordId;
use crate::workspace::Checkout;

/// What makes a lane fail the preflight.
pub(super) enum Blame {
    /// The lane's own work is at fault: the preflight passes on the commit where the lane began.
    Work,
    /// Our commit that finishes the record is at fault. It has been removed, so that the next landing makes it again.
    FinishingCommit,
    /// The default branch fails the preflight too.
    DefaultBranch,
    /// The default branch was failing when the lane branched off, and has been fixed since. The fixed default branch
    /// has been merged into the lane.
    OutdatedBase,
}

/// The lane's worktree, with what is needed to put it back after trying another commit in it.
struct LaneUnderTest<'a> {
    lane: &'a Lane,
    checkout: &'a Checkout,
    head: ObjectId,
}

impl Lanes<'_> {
    /// Finds out why the record's lane has failed the preflight. In two cases this changes the lane: see [`Blame`].
    pub(super) fn blame_preflight(&self, record: &RecordId) -> Result<Blame> {
        let _lock = self.lock(record)?;
        let mut lane = self.require_lane(record)?;
        let lane_checkout = Checkout::of(self.ensure_worktree(&mut lane)?)?;
        let default_branch = DefaultBranch::require(self.checkout())?;
        let repo = &lane_checkout.repo;
        let head = worktree::branch_head(&lane, repo)?;
        let tested = LaneUnderTest { lane: &lane, checkout: &lane_checkout, head };

        if let Some(work) = parent_of_finishing_commit(&lane, repo, head)?
            && self.passes_in_lane(&tested, work, "the work before the record is finished")?
        {
            repo.switch(Some(&lane.branch()), work)?;
            return Ok(Blame::FinishingCommit);
        }
        let base = repo.merge_base(head, default_branch.commit)?.unwrap_or(default_branch.commit);
        if self.passes_anywhere(&tested, base, "where the lane began")? {
            return Ok(Blame::Work);
        }
        let has_been_fixed = base != default_branch.commit
            && self.passes_anywhere(&tested, default_branch.commit, "the default branch as it is now")?;
        if !has_been_fixed {
            return Ok(Blame::DefaultBranch);
        }
        repo.merge_in(self.session.authorship(), default_branch.commit, &default_branch.name)?;
        let message = format!("merged {default_branch} into the lane, since the preflight has been fixed there");
        self.tell(Event::Repaired(message));
        Ok(Blame::OutdatedBase)
    }

    /// Whether `commit` passes the preflight in the lane, or else in a fresh worktree. `what` describes the commit to
    /// the user.
    ///
    /// The lane is tried first, because it is already set up for the preflight. But a failure there proves nothing,
    /// since the cause may be an ignored file that the work has left.
    fn passes_anywhere(&self, tested: &LaneUnderTest<'_>, commit: ObjectId, what: &'static str) -> Result<bool> {
        if self.passes_in_lane(tested, commit, what)? {
            return Ok(true);
        }
        self.passes_in_fresh_worktree(tested.lane, commit, what)
    }

    /// Whether `commit` passes the preflight in the lane's worktree, which is switched to it and back again. Returns
    /// `false` without trying if the worktree has uncommitted changes.
    fn passes_in_lane(&self, tested: &LaneUnderTest<'_>, commit: ObjectId, what: &'static str) -> Result<bool> {
        let repo = &tested.checkout.repo;
        if !repo.uncommitted_paths()?.is_empty() {
            return Ok(false);
        }
        self.tell(Event::PreflightAgain { commit, what, is_afresh: false });
        repo.switch(None, commit)?;
        let passed = self.passes_preflight(tested.lane, tested.checkout);
        repo.switch(Some(&tested.lane.branch()), tested.head)?;
        passed
    }

    /// Whether `commit` passes the preflight in a temporary worktree, which is set up as a new lane would be.
    fn passes_in_fresh_worktree(&self, lane: &Lane, commit: ObjectId, what: &'static str) -> Result<bool> {
        self.tell(Event::PreflightAgain { commit, what, is_afresh: true });
        let checkout = self.checkout();
        self.in_scratch_worktree(lane, commit, |dir| {
            let repo = Repo::open(checkout.runner(), dir)?;
            checkout.adopt(&repo)?;
            // A real lane also goes on if its submodules cannot be copied.
            let _ = repo.copy_submodules(&checkout.top, dir);
            if let Some(command) = &checkout.settings()?.lane_setup {
                self.run_setup_command(dir, command, lane)?;
            }
            self.passes_preflight(lane, &Checkout::of(repo)?)
        })
    }

    /// Runs the preflight in `checkout`, and returns whether it passed. A preflight that was killed or interrupted gave
    /// no answer, so that is an error.
    fn passes_preflight(&self, lane: &Lane, checkout: &Checkout) -> Result<bool> {
        let tap = self.open_tap(lane)?;
        let Err(cause) = receipt::check(checkout, tap.as_ref()) else { return Ok(true) };
        let was_cut_short = receipt::was_killed(&cause) || checkout.runner().deadline.has_passed();
        if cause.code == Code::Preflight && !was_cut_short { Ok(false) } else { Err(cause) }
    }
}

/// Returns the parent of `head`, if `head` is our commit that moves the record's ledger file, and we have never tried
/// to push it.
fn parent_of_finishing_commit(lane: &Lane, repo: &Repo, head: ObjectId) -> Result<Option<ObjectId>> {
    let Some(commit) = repo.commit(head)? else { return Ok(None) };
    let may_be_published = lane.head == Some(head);
    let is_ours = commit.message.lines().any(|line| line.starts_with_str(TRAILER_PREFIX));
    match commit.parents.as_slice() {
        [parent] if is_ours && !may_be_published => Ok(Some(*parent)),
        _ => Ok(None),
    }
}
