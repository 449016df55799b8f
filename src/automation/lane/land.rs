//! Landing a lane: finishing its record, pushing its branch, and proposing the merge.
//!
//! The branch is pushed atomically with a *fence*: a 24 hour renewal that succeeds only if this copy still has the
//! reservation. Each step first checks what is done already, so landing again completes a landing that was cut short.

use std::path::Path;

use chrono::Utc;

use super::Lanes;
use super::finish::FinishOptions;
use super::pull_request::required_closing_words;
use super::stored::{Lane, Stage};
use crate::automation::forge::GitHub;
use crate::error::{Code, Error, Result};
use crate::git::RefUpdate;
use crate::last_fetch::Scope;
use crate::messages::{Awaits, Event};
use crate::object::ObjectId;
use crate::push_check::receipt;
use crate::rules::data::branch::WorkBranch;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::{Request, Verb};
use crate::rules::outcome::Outcome;
use crate::rules::refusal::Refusal;
use crate::text::quoted;
use crate::transaction::{Failure, Session};
use crate::work::{CurrentBranch, MergeCheck, NameLookup, Snapshot};
use crate::workspace::Checkout;

/// A commit that is ready to be pushed to the lane's branch on the remote.
#[derive(Clone, Copy)]
struct PreparedPush {
    head: ObjectId,
    /// The published commit that the push must be forced over, if the lane was amended or rebased.
    replaces: Option<ObjectId>,
}

impl Lanes<'_> {
    /// Lands the record's lane, and returns the lane as it is afterwards. If the work turns out to be merged already,
    /// this ends the lane instead.
    pub fn land(&self, record: &RecordId, finish: &FinishOptions) -> Result<Lane> {
        let _lock = self.lock(record)?;
        let mut lane = self.require_lane(record)?;
        let github = GitHub::of(self.checkout())?;
        if lane.stage == Stage::Released {
            let hint = format!("`git abcd build {record}` reserves it again and resumes the lane");
            return Err(Error::new(Code::Lane, format!("nothing was published: {record} was released"), hint));
        }
        if lane.stage == Stage::Working {
            lane.stage = Stage::Landing;
            self.save(&lane)?;
        }

        let view = self.fetch(record)?;
        let pull_request = self.renew_or_end(&mut lane, &view, true)?;
        if lane.stage.has_ended() {
            return Ok(lane);
        }
        if let Some(refusal) = Refusal::of_merge(&view, Utc::now()) {
            return Err(self.session.wording().refusal(&refusal, &Verb::Fence));
        }

        let lane_checkout = Checkout::of(self.ensure_worktree(&mut lane)?)?;
        let push = self
            .prepare_push(&mut lane, &lane_checkout, finish)
            .map_err(|cause| cause.context("nothing was published"))?;
        self.publish_renaming_if_needed(&mut lane, &lane_checkout, push)?;

        let awaits = match github {
            Some(github) if GitHub::is_installed() => {
                match self.propose(&mut lane, &github, &view, pull_request, push.head) {
                    Ok(awaits) => awaits,
                    Err(cause) if cause.backs_off() => return Err(cause),
                    Err(cause) => return Err(cause.context("the lane is published and reserved")),
                }
            }
            Some(_) => {
                self.tell(Event::NoGh);
                Awaits::PullRequest(lane.branch())
            }
            None => Awaits::BranchMerge(lane.branch()),
        };
        lane.stage = Stage::Waiting;
        self.save(&lane)?;
        self.tell(Event::Landed { record: record.clone(), awaits, words: required_closing_words(record, &view) });
        Ok(lane)
    }

    /// Does everything that comes before the push: repairs the branch, finishes the record and runs the preflight.
    fn prepare_push(&self, lane: &mut Lane, lane_checkout: &Checkout, finish: &FinishOptions) -> Result<PreparedPush> {
        let repo = &lane_checkout.repo;
        self.reject_relative_remote_url(lane_checkout)?;
        self.return_to_branch(lane, repo)?;
        self.fast_forward_to_remote(lane, repo)?;
        let head = self.finish_record(lane, repo, finish)?;
        let replaces = self.commit_to_force_over(lane, lane_checkout, head)?;
        if lane_checkout.settings()?.preflight.is_some() && !receipt::exists(repo, head)? {
            receipt::run_and_record(lane_checkout, self.open_tap(lane)?.as_ref())?;
            self.log(lane, Event::PreflightPassed);
            // The preflight may have taken longer than the lease.
            let view = self.fetch(&lane.record)?;
            self.renew_if_due(lane, &view)?;
        }
        Ok(PreparedPush { head, replaces })
    }

    /// Fails if the remote's URL is a relative path such as `../origin.git`. Git would resolve it from the lane's
    /// worktree, which is somewhere else.
    fn reject_relative_remote_url(&self, lane_checkout: &Checkout) -> Result<()> {
        let remote = lane_checkout.remote()?;
        let config = lane_checkout.repo.config()?;
        if let Some(url) = config.get(&remote.key("url"))
            && Path::new(url).is_relative()
            && self.checkout().top.join(url).is_dir()
        {
            return Err(Error::new(
                Code::BadConfig,
                format!("{remote}'s URL is the relative path {}, which git cannot follow from a lane", quoted(url)),
                format!("give it in full with `git remote set-url {remote} <absolute path>`, then land again"),
            ));
        }
        Ok(())
    }

    /// Publishes the lane. If the remote rejects it because another branch blocks its name, this renames the lane's
    /// branch and tries once more.
    fn publish_renaming_if_needed(&self, lane: &mut Lane, lane_checkout: &Checkout, push: PreparedPush) -> Result<()> {
        let Err(cause) = self.publish(lane, lane_checkout, push) else { return Ok(()) };
        if cause.code != Code::Rejected {
            return Err(cause);
        }
        match self.rename_if_obstructed(lane, &lane_checkout.repo) {
            Ok(true) => self.publish(lane, lane_checkout, PreparedPush { replaces: None, ..push }),
            Ok(false) | Err(_) => Err(cause),
        }
    }

    /// Pushes the lane's branch, atomically with a fence.
    fn publish(&self, lane: &mut Lane, lane_checkout: &Checkout, push: PreparedPush) -> Result<()> {
        // A fence is first pushed by itself, so that the lease cannot expire while a pre-push hook runs the tests.
        let snapshot = Snapshot::read(lane_checkout, Scope::All(&[]), MergeCheck::Skipped, NameLookup::IfKnown)?;
        let changed_paths = snapshot.committed_paths(&CurrentBranch::of(lane_checkout)?)?;
        self.fence(&self.session, lane, Some(changed_paths), None)?;
        lane.stage = Stage::Landing;
        lane.head = Some(push.head);
        self.save(lane)?;

        // The branch is pushed from inside the lane, so that a pre-push hook tests the lane's files.
        let update = RefUpdate { name: lane.branch_ref(), to: push.head, replaces: push.replaces };
        let fenced = self.fence(&self.session.moved_to(lane_checkout)?, lane, None, Some(&update))?;
        self.log(lane, Event::Published { branch: lane.branch(), fenced: Box::new(fenced) });
        self.save(lane)
    }

    /// Renews the reservation for 24 hours, provided that this copy still has it.
    ///
    /// `merging` is given if a merge is to follow. It lists the paths that the merge would change, which nobody else
    /// may have reserved. `update` moves the lane's branch on the remote in the same atomic push.
    pub(super) fn fence(
        &self,
        session: &Session<'_>,
        lane: &mut Lane,
        merging: Option<Vec<String>>,
        update: Option<&RefUpdate>,
    ) -> Result<Outcome> {
        let request = Request { merging, branch: WorkBranch::new(&lane.branch(), false), ..lane.request(Verb::Fence) };
        match session.attempt(&request, update) {
            Ok(mut outcomes) => Ok(outcomes.swap_remove(0)),
            Err(Failure::Failed(cause)) if update.is_some() => Err(cause.context("the lane was not published")),
            // The merge has to wait, but the reservation still stands.
            Err(Failure::Refused(refusal)) if refusal.only_delays() => Err(session.explain(refusal.into(), &request)),
            Err(refused @ Failure::Refused(_)) => {
                let cause = session.explain(refused, &request);
                Err(self.handle_lost_reservation(lane, cause))
            }
            Err(failure) => Err(session.explain(failure, &request)),
        }
    }
}
