//! The branch that is being worked on, where it is pushed, and which record is its own.

use std::rc::Rc;

use chrono::Utc;
use once_cell::unsync::OnceCell;

use crate::error::{Code, Error, Result};
use crate::git::{ReflogEntry, Remote, Uncommitted};
use crate::last_fetch::DefaultBranch;
use crate::object::ObjectId;
use crate::rules::data::branch::{GivenBranch, WorkBranch};
use crate::rules::data::holder::{CopyKey, Holder};
use crate::rules::data::id_rules::{IdRules, wip_id};
use crate::rules::data::message::Claim;
use crate::rules::data::ownership::Viewer;
use crate::rules::data::record::{RecordId, RecordKind};
use crate::rules::data::reservation::Reservation;
use crate::rules::data::view::View;
use crate::rules::data::work_file::WorkFile;
use crate::text::Time;
use crate::workspace::{Checkout, LANES};

/// The branch that one worktree is working on.
#[derive(Clone)]
pub struct CurrentBranch<'a> {
    pub checkout: &'a Checkout,
    /// The branch that the work is on. It is `None` on a target branch, and on a detached HEAD.
    pub branch: Option<String>,
    /// The target branch that is checked out, if one is.
    pub on_target: Option<String>,
    /// If this worktree is a lane, the record that the lane is for.
    pub lane: Option<RecordId>,
    /// What is known of the branch from a push or a pull request, which overrides what the clone says.
    given: Option<GivenBranch>,
    /// The commit that a `git push` is sending to the branch. The remote has not accepted it yet.
    pub being_pushed: Option<ObjectId>,
    /// The uncommitted work. One command asks several times, and `git status` is slow in a large work tree.
    pub(super) status: Rc<OnceCell<Vec<Uncommitted>>>,
}

/// Whether a local branch stands for one of the remote's target branches. A branch that only has a target's name, such
/// as a new `release/2.0`, is ordinary work: before it is pushed, and afterwards too if it was reserved.
fn is_target(checkout: &Checkout, name: &str) -> Result<bool> {
    if DefaultBranch::name_in(checkout)?.as_deref() == Some(name) {
        return Ok(true);
    }
    if !checkout.settings()?.targets()?.matches(name)
        || checkout.repo.resolve(&checkout.remote()?.tracking(name))?.is_none()
    {
        return Ok(false);
    }
    let state = &checkout.state;
    let is_for_it = |record: &RecordId| {
        state.work_file(record).is_ok_and(|file| file.is_some_and(|file| file.branch.as_deref() == Some(name)))
    };
    Ok(!state.records_with_work_files().iter().any(is_for_it))
}

/// Whether `source` is a name for the branch `name` of some remote, such as `origin/retry` for `retry`.
pub(super) fn is_remote_name_of(source: &str, name: &str) -> bool {
    source.strip_suffix(name).is_some_and(|remote| remote.ends_with('/'))
}

impl<'a> CurrentBranch<'a> {
    /// Finds out which branch `checkout` is on, and whether it is a lane.
    pub fn of(checkout: &'a Checkout) -> Result<Self> {
        let mut branch = checkout.repo.working_branch()?;
        let mut on_target = None;
        if let Some(name) = &branch
            && is_target(checkout, name)?
        {
            on_target = branch.take();
        }
        // A lane uses the local state of another worktree, and its git directory is named after its record.
        let is_lane = checkout.top != checkout.state.top();
        let git_dir_name = checkout.repo.git_dir.file_name().and_then(|name| name.to_str());
        let lane = if is_lane { git_dir_name.and_then(RecordId::of_lane) } else { None };
        Ok(Self { checkout, branch, on_target, lane, given: None, being_pushed: None, status: Rc::default() })
    }

    /// Returns this worktree as if it were on the branch `given`.
    pub fn as_given(&self, given: &GivenBranch) -> Self {
        Self { branch: Some(given.local.clone()), on_target: None, given: Some(given.clone()), ..self.clone() }
    }

    /// Returns the same branch with only its commits, whatever is uncommitted in this worktree.
    pub fn only_committed(self) -> Self {
        self.with_changes(Vec::new())
    }

    /// Returns the same branch as if exactly these changes were uncommitted.
    pub(super) fn with_changes(self, changes: Vec<Uncommitted>) -> Self {
        Self { status: Rc::new(OnceCell::with_value(changes)), ..self }
    }

    /// Returns what was given about the branch, unless [`Self::for_record`] has since moved on to another.
    fn given(&self) -> Option<&GivenBranch> {
        self.given.as_ref().filter(|given| Some(&given.local) == self.branch.as_ref())
    }

    /// Returns this worktree as if it were on the branch that `record` was reserved for. If that branch is unknown or
    /// has been deleted, the current branch is kept.
    pub fn for_record(&self, record: &RecordId) -> Result<Self> {
        let stored = self.checkout.state.work_file(record)?.and_then(|file| file.branch);
        let branch =
            stored.filter(|branch| self.checkout.repo.resolve(&Remote::head(branch)).is_ok_and(|tip| tip.is_some()));
        let being_pushed = self.being_pushed.filter(|_| branch.is_none() || branch == self.branch);
        Ok(Self { branch: branch.or(self.branch.clone()), being_pushed, ..self.clone() })
    }

    /// Returns the work's newest commit. During a rebase or a bisect, that is the branch's tip and not HEAD.
    pub fn tip(&self) -> Result<Option<ObjectId>> {
        if let Some(given) = self.given() {
            return Ok(Some(given.tip));
        }
        self.checkout.repo.resolve(&self.branch.as_deref().map_or_else(|| "HEAD".to_owned(), Remote::head))
    }

    /// Returns the remote that the branch is pushed to, and the branch's name there.
    pub fn destination(&self, view: &View) -> Result<Option<(Remote, String)>> {
        if let Some(given) = self.given() {
            return Ok(Some((Remote::named(&given.remote)?, given.name.clone())));
        }
        let Some(branch) = &self.branch else { return Ok(None) };
        let repo = &self.checkout.repo;
        let reservation_remote = self.checkout.remote()?;
        let config = repo.config()?;
        let branch_config = |name| config.get(&format!("branch.{branch}.{name}"));
        let has_branch = |remote: &Remote| repo.resolve(&remote.tracking(branch)).is_ok_and(|tip| tip.is_some());

        let default = DefaultBranch::name_in(self.checkout)?;
        let targets = self.checkout.settings()?.targets()?;
        let copy = self.checkout.state.copy_key()?;
        // A branch that was started from a target, or from other work, tracks that branch but is not pushed to it.
        let is_only_start_point = |name: &str| {
            if Some(name) == default.as_deref() {
                return true;
            }
            name != branch
                && (targets.matches(name)
                    || self.was_only_started_from(name)
                    || self.is_reserved_for_other_work(name, view, copy.as_ref()))
        };
        let upstream = branch_config("merge").and_then(|merge| merge.strip_prefix("refs/heads/"));
        let upstream = upstream.filter(|name| !is_only_start_point(name));
        let upstream_remote = branch_config("remote").filter(|remote| *remote != "." && upstream.is_some());

        let configured = branch_config("pushremote").or(config.get("remote.pushdefault")).or(upstream_remote);
        let remote = match configured.and_then(|name| Remote::named(name).ok()) {
            Some(remote) => remote,
            None => {
                let remotes = Vec::from_iter(config.remotes().into_iter().filter_map(|name| Remote::named(name).ok()));
                let pushed_to = [reservation_remote].into_iter().chain(&remotes).find(|remote| has_branch(remote));
                let usual = remotes.iter().find(|remote| **remote == Remote::default());
                pushed_to.or(usual).unwrap_or(reservation_remote).clone()
            }
        };
        let name = match upstream {
            Some(upstream) if upstream_remote == Some(remote.name()) && !has_branch(&remote) => upstream,
            _ => branch,
        };
        Ok(Some((remote, name.to_owned())))
    }

    /// Whether this branch was created from the remote's branch `name`, and has never been pushed to it. A plain
    /// `git push` would then not go there, unless `push.default` says so.
    fn was_only_started_from(&self, name: &str) -> bool {
        let repo = &self.checkout.repo;
        let log = repo.moves_of(self.branch.as_deref()).unwrap_or_default();
        let Some(source) = log.last().and_then(ReflogEntry::source).filter(|source| is_remote_name_of(source, name))
        else {
            return false;
        };
        let tracking = format!("refs/remotes/{}", source.trim_start_matches("refs/").trim_start_matches("remotes/"));
        let is_own_push = |moved: &ReflogEntry| {
            moved.action == "update by push" && log.iter().rev().skip(1).any(|own| own.commit == moved.commit)
        };
        let push_default = repo.config().ok().and_then(|config| config.get("push.default"));
        !matches!(push_default, Some("upstream" | "tracking"))
            && !repo.reflog(&tracking).unwrap_or_default().iter().any(is_own_push)
    }

    /// Whether a reservation names the remote's branch `name` for other work than ours. That is so if the reservation
    /// was made under another key than `copy`, or if a local branch has that name.
    fn is_reserved_for_other_work(&self, name: &str, view: &View, copy: Option<&CopyKey>) -> bool {
        let exists_locally = || self.checkout.repo.resolve(&Remote::head(name)).is_ok_and(|tip| tip.is_some());
        view.reservations.values().filter_map(Reservation::open_claim).any(|claim| {
            let names_it = claim.details.branch.as_ref().is_some_and(|branch| branch.name == name);
            names_it && (Some(&claim.copy) != copy || exists_locally())
        })
    }

    /// Returns the branch as a reservation records it: its name on the remote, and whether it is pushed to a fork.
    pub fn work_branch(&self, view: &View) -> Result<Option<WorkBranch>> {
        let shared = self.checkout.remote()?;
        Ok(self.destination(view)?.and_then(|(remote, name)| WorkBranch::new(&name, remote != *shared)))
    }

    /// Whether the reservation of `record` is for this very worktree, given that it was made under our copy key. A
    /// worktree and its lanes share that key.
    pub fn has(&self, record: &RecordId) -> bool {
        let state = &self.checkout.state;
        let has_own_lane = state.list(LANES).iter().any(|name| name == record.as_str());
        if has_own_lane {
            return self.lane.as_ref() == Some(record);
        }
        let made_in_lane = state.work_file(record).ok().flatten().and_then(|file| file.lane);
        made_in_lane == self.lane
    }

    /// Returns this worktree's reservation for this branch, even if it has expired or been merged. If there are
    /// several, one that is still held comes first, and then the newest.
    pub fn hold<'v>(&self, view: &'v View, viewer: &Viewer) -> Result<Option<&'v Reservation>> {
        let mut own = Vec::new();
        for tip in view.reservations.values() {
            if viewer.is_this_copy(tip) && tip.open_claim().is_some() && self.has(&tip.record) {
                own.push((tip, self.checkout.state.work_file(&tip.record)?));
            }
        }
        let now = Utc::now();
        own.sort_by_key(|(tip, _)| std::cmp::Reverse((tip.is_held(now), tip.term().claimed_at)));
        let former_names = OnceCell::new();
        let was_renamed = |old: &String, new: &String| {
            self.checkout.repo.resolve(&Remote::head(old)).is_ok_and(|tip| tip.is_none())
                && former_names.get_or_init(|| self.checkout.repo.former_names(new)).contains(old)
        };
        let is_for_this_branch = |tip: &Reservation, file: Option<&WorkFile>| {
            if self.lane.as_ref() == Some(&tip.record) {
                return true;
            }
            let noted_branch = file.and_then(|file| file.branch.as_ref());
            match (noted_branch, &self.branch, tip.claim()) {
                (Some(noted), Some(current), _) => noted == current || was_renamed(noted, current),
                (None, Some(current), Some(claim)) => view.id_rules.is_for(claim, current),
                // Unrelated pieces of work may all be on no branch. So an expired reservation is not assumed to be for
                // this one, unless it is a `wip-` record.
                (None, None, Some(claim)) => {
                    claim.details.branch.is_none() && (tip.is_held(now) || tip.record.kind() == RecordKind::Wip)
                }
                _ => false,
            }
        };
        Ok(own.iter().find(|(tip, file)| is_for_this_branch(tip, file.as_ref())).map(|(tip, _)| *tip))
    }

    /// Lists the records that this worktree has reserved for this branch, whatever has become of them since.
    pub fn reserved_records(&self) -> Result<Vec<RecordId>> {
        let state = &self.checkout.state;
        let mut records = Vec::new();
        for record in state.records_with_work_files() {
            if state.work_file(&record)?.is_some_and(|file| file.branch == self.branch && file.lane == self.lane) {
                records.push(record);
            }
        }
        Ok(records)
    }

    /// Whether the branch was named for the ticket `record` when that was reserved, and is now named for another.
    pub fn was_renamed_from(&self, record: &RecordId, id_rules: &IdRules) -> Result<bool> {
        let noted = self.checkout.state.work_file(record)?.and_then(|file| file.branch);
        let [then, now] = [&noted, &self.branch].map(|name| id_rules.record_of(name.as_ref()?));
        Ok(then.as_ref() == Some(record) && now.is_some() && now != then)
    }

    /// Returns the two records that the branch may stand for. The first is the lane's record or the id in the branch's
    /// name, if there is one. The second is the `wip-` id that is made up for work without a ticket.
    pub fn candidates(&self, id_rules: &IdRules, viewer: &Viewer) -> Result<(Option<RecordId>, RecordId)> {
        let named = self.lane.clone().or_else(|| id_rules.record_of(self.branch.as_ref()?));
        let wip = match &self.branch {
            Some(branch) => wip_id(branch, viewer.holder.as_ref().map_or("", Holder::as_str)),
            None => {
                let target = self.on_target.clone().or(DefaultBranch::name_in(self.checkout)?).unwrap_or_default();
                wip_id(&target, viewer.copy.as_ref().map_or("", CopyKey::stored_form))
            }
        };
        Ok((named, wip))
    }

    /// Returns the record that a command means when it is given no id. That is the branch's current reservation, or
    /// else an earlier one, or else a reserved record that the branch's name stands for.
    pub fn record(&self, view: &View, viewer: &Viewer) -> Result<RecordId> {
        let (named, wip) = self.candidates(&view.id_rules, viewer)?;
        let earlier = self.reserved_records().unwrap_or_default();
        let current = self.hold(view, viewer)?.map(|tip| tip.record.clone());
        let mut in_order = current.into_iter().chain(earlier).chain([wip]).chain(named);
        in_order.find(|record| view.reservations.contains_key(record)).ok_or_else(|| {
            Error::new(
                Code::NotHeld,
                "this branch has no reservation",
                "`git abcd reserve` makes one; to mean another ticket, give its id",
            )
        })
    }

    /// Chooses the record to reserve for a branch that has no reservation in this worktree. Usually that is the id in
    /// the branch's name. If there is none, or it is finished or in use for another branch, a `wip-` id is chosen.
    pub fn new_record(&self, view: &View, me: &Viewer) -> Result<RecordId> {
        let (named, wip) = self.candidates(&view.id_rules, me)?;
        let pushed_as = self.work_branch(view)?.map(|branch| branch.name);
        let now = Utc::now();
        let my_claims = || view.held(now).filter_map(|tip| me.of_person(tip));
        let branch_of = |claim: &Claim| claim.details.branch.as_ref().map(|branch| branch.name.clone());
        // The person may already hold a record for this branch: handed to them, or reserved in another clone.
        if pushed_as.is_some()
            && let Some(claim) = my_claims().find(|claim| branch_of(claim) == pushed_as && !claim.record.is_foreign())
        {
            return Ok(claim.record.clone());
        }
        let Some(named) = named else { return Ok(wip) };
        if view.is_finished(&named) || view.closings.contains_key(&named) {
            return Ok(wip);
        }
        let noted_branch = self.checkout.state.work_file(&named).ok().flatten().and_then(|file| file.branch);
        let is_for_another_branch =
            my_claims().any(|claim| claim.record == named && (branch_of(claim).is_some() || noted_branch.is_some()));
        Ok(if is_for_another_branch { wip } else { named })
    }

    /// Lists this worktree's reservations, other than `record`, whose branches are stacked with this branch. Stacked
    /// branches share unmerged commits, so they may reserve the same files.
    pub fn stacked(&self, view: &View, viewer: &Viewer, record: &RecordId, now: Time) -> Result<Vec<RecordId>> {
        let mut stacked = Vec::new();
        for other in view.held(now) {
            if other.record == *record || !viewer.is_this_copy(other) || !self.has(&other.record) {
                continue;
            }
            let Some(file) = self.checkout.state.work_file(&other.record)? else { continue };
            let is_stacked = match (&file.branch, &self.branch) {
                // Work that began on the default branch continues in the branch that is made from it.
                (None, Some(_)) => !file.found.is_empty(),
                (Some(theirs), Some(ours)) if theirs != ours => self.shares_unmerged_commits(theirs, other, view)?,
                _ => false,
            };
            if is_stacked {
                stacked.push(other.record.clone());
            }
        }
        Ok(stacked)
    }

    /// Whether this branch and the local branch `other_branch`, which `other` reserves, have a common commit that is
    /// not merged yet.
    fn shares_unmerged_commits(&self, other_branch: &str, other: &Reservation, view: &View) -> Result<bool> {
        let repo = &self.checkout.repo;
        let other_tip = repo.resolve(&Remote::head(other_branch))?;
        let (Some(other_tip), Some(own_tip)) = (other_tip, self.tip()?) else { return Ok(false) };
        let Some(merge_base) = repo.merge_base(other_tip, own_tip)? else { return Ok(false) };
        // For work on another target than the default branch, the reservation's base stands for what is merged.
        let base = other.claim().filter(|claim| claim.details.target.is_some()).and_then(|claim| claim.details.base);
        let Some(merged) = base.or(view.default_tip) else { return Ok(false) };
        Ok(!repo.is_ancestor(merge_base, merged)?)
    }
}
