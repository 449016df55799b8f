//! The branch that is being worked on, where it is pushed, and which record is its own.

use std::rc::Rc;

use chrono::Utc;
use once_cell::unsync::OnceCell;

use crate::claim::data::branch::WorkBranch;
use crate::claim::data::holder::{CopyKey, Holder};
use crate::claim::data::id_rules::{IdRules, wip_id};
use crate::claim::data::message::Claim;
use crate::claim::data::ownership::Viewer;
use crate::claim::data::record::{RecordId, RecordKind};
use crate::claim::data::reservation::Reservation;
use crate::claim::data::view::View;
use crate::claim::data::work_file::WorkFile;
use crate::error::{Code, Error, Result};
use crate::git::{Remote, Uncommitted};
use crate::local::{Checkout, LANES};
use crate::object::ObjectId;
use crate::text::Time;
use crate::view::DefaultBranch;

/// One worktree, as it stands.
#[derive(Clone)]
pub struct CurrentBranch<'a> {
    pub checkout: &'a Checkout,
    /// The branch that the work is on. It is `None` on a target branch, and on a detached HEAD.
    pub branch: Option<String>,
    /// The target branch that is checked out, if one is.
    pub on_target: Option<String>,
    /// The record of the lane that this worktree is.
    pub lane: Option<RecordId>,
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

impl<'a> CurrentBranch<'a> {
    pub fn of(checkout: &'a Checkout) -> Result<Self> {
        let mut branch = checkout.repo.working_branch()?;
        let mut on_target = None;
        if let Some(name) = &branch
            && is_target(checkout, name)?
        {
            on_target = branch.take();
        }
        let name = checkout.repo.git_dir.file_name().filter(|_| checkout.top != checkout.state.top());
        Ok(Self {
            checkout,
            branch,
            on_target,
            status: Rc::default(),
            lane: name.and_then(|name| RecordId::of_lane(name.to_str()?)),
        })
    }

    /// The same worktree, with the branch that `record` was reserved for.
    pub fn for_record(&self, record: &RecordId) -> Result<Self> {
        let stored = self.checkout.state.work_file(record)?.and_then(|file| file.branch);
        let branch =
            stored.filter(|branch| self.checkout.repo.resolve(&Remote::head(branch)).is_ok_and(|tip| tip.is_some()));
        Ok(Self { branch: branch.or(self.branch.clone()), ..self.clone() })
    }

    /// The work's newest commit. During a rebase or a bisect that is not HEAD.
    pub fn tip(&self) -> Result<Option<ObjectId>> {
        self.checkout.repo.resolve(&self.branch.as_deref().map_or_else(|| "HEAD".to_owned(), Remote::head))
    }

    /// The remote that the branch is pushed to, and its name there.
    pub fn destination(&self, view: &View) -> Result<Option<(Remote, String)>> {
        let Some(branch) = &self.branch else { return Ok(None) };
        let (repo, shared) = (&self.checkout.repo, self.checkout.remote()?);
        let config = repo.config()?;
        let key = |name| config.get(&format!("branch.{branch}.{name}"));
        let has = |remote: &Remote| repo.resolve(&remote.tracking(branch)).is_ok_and(|tip| tip.is_some());
        // A branch that was started from a target, or from somebody's work, tracks it and is not pushed to it.
        let default = DefaultBranch::name_in(self.checkout)?;
        let targets = self.checkout.settings()?.targets()?;
        let copy = self.checkout.state.copy_key()?;
        let is_anothers = |name: &str| {
            let is_theirs = |claim: &Claim| claim.details.branch.as_ref().is_some_and(|theirs| theirs.name == name);
            let is_also_here = |claim: &Claim| {
                Some(&claim.copy) != copy.as_ref() || repo.resolve(&Remote::head(name)).is_ok_and(|tip| tip.is_some())
            };
            name != branch
                && view
                    .reservations
                    .values()
                    .filter_map(Reservation::open_claim)
                    .any(|claim| is_theirs(claim) && is_also_here(claim))
        };
        let upstream = key("merge").and_then(|merge| merge.strip_prefix("refs/heads/")).filter(|name| {
            Some(*name) != default.as_deref() && (name == branch || !targets.matches(name)) && !is_anothers(name)
        });
        let tracked = key("remote").filter(|remote| *remote != "." && upstream.is_some());
        let stated = key("pushremote").or(config.get("remote.pushdefault")).or(tracked);
        let remote = match stated.and_then(|name| Remote::named(name).ok()) {
            Some(remote) => remote,
            None if has(shared) || !config.remotes().contains(&Remote::default().name()) => shared.clone(),
            None => Remote::default(),
        };
        let name = upstream.filter(|_| tracked == Some(remote.name()) && !has(&remote)).unwrap_or(branch).to_owned();
        Ok(Some((remote, name)))
    }

    /// The branch as a hold names it.
    pub fn work_branch(&self, view: &View) -> Result<Option<WorkBranch>> {
        let shared = self.checkout.remote()?;
        Ok(self.destination(view)?.and_then(|(remote, name)| WorkBranch::new(&name, remote != *shared)))
    }

    /// Whether one of this copy's holds is for this worktree. Each lane is a worktree of its own.
    pub fn has(&self, record: &RecordId) -> bool {
        let state = &self.checkout.state;
        let own_lane = state.list(LANES).iter().any(|name| name == record.as_str()).then(|| record.clone());
        own_lane.or_else(|| state.work_file(record).ok()??.lane) == self.lane
    }

    /// The hold that this copy has for this branch, even if it has lapsed or been merged.
    pub fn hold<'v>(&self, view: &'v View, viewer: &Viewer) -> Result<Option<&'v Reservation>> {
        let own = view
            .reservations
            .values()
            .filter(|tip| viewer.is_this_copy(tip) && tip.open_claim().is_some() && self.has(&tip.record));
        let mut own =
            own.map(|tip| Ok((tip, self.checkout.state.work_file(&tip.record)?))).collect::<Result<Vec<_>>>()?;
        let now = Utc::now();
        own.sort_by_key(|(tip, _)| std::cmp::Reverse((tip.is_held(now), tip.term().claimed_at)));
        let former_names = OnceCell::new();
        let was_renamed = |old: &String, new: &String| {
            self.checkout.repo.resolve(&Remote::head(old)).is_ok_and(|tip| tip.is_none())
                && former_names.get_or_init(|| self.checkout.repo.former_names(new)).contains(old)
        };
        let is_for = |tip: &Reservation, file: Option<&WorkFile>| match (
            file.and_then(|file| file.branch.as_ref()),
            &self.branch,
            tip.claim(),
        ) {
            _ if self.lane.as_ref() == Some(&tip.record) => true,
            (Some(old), Some(new), _) => old == new || was_renamed(old, new),
            (None, Some(branch), Some(claim)) => view.id_rules.is_for(claim, branch),
            // There are many ways to be on no branch, so only a hold that stands is taken for this one's.
            (None, None, Some(claim)) => {
                claim.details.branch.is_none() && (tip.is_held(now) || tip.record.kind() == RecordKind::Wip)
            }
            _ => false,
        };
        Ok(own.iter().find(|(tip, file)| is_for(tip, file.as_ref())).map(|(tip, _)| *tip))
    }

    /// The records that the branch's name may stand for: the one that it gives, and the one that is left otherwise.
    pub fn candidates(&self, id_rules: &IdRules, viewer: &Viewer) -> Result<(Option<RecordId>, RecordId)> {
        let named = self.lane.clone().or_else(|| id_rules.record_of(self.branch.as_ref()?));
        let wip = match &self.branch {
            Some(branch) => wip_id(branch, viewer.holder.as_ref().map_or("", Holder::as_str)),
            None => wip_id(
                &self.on_target.clone().or(DefaultBranch::name_in(self.checkout)?).unwrap_or_default(),
                viewer.copy.as_ref().map_or("", CopyKey::stored_form),
            ),
        };
        Ok((named, wip))
    }

    /// The record that a command with no id means: the branch's hold, or else the last that it had.
    pub fn record(&self, view: &View, viewer: &Viewer) -> Result<RecordId> {
        let (state, (named, wip)) = (&self.checkout.state, self.candidates(&view.id_rules, viewer)?);
        let was_its = |record: &RecordId| {
            state
                .work_file(record)
                .ok()
                .flatten()
                .is_some_and(|file| (file.branch, file.lane) == (self.branch.clone(), self.lane.clone()))
        };
        let earlier = state.records_with_work_files().into_iter().filter(was_its).chain([wip]).chain(named);
        let mut known = self.hold(view, viewer)?.map(|tip| tip.record.clone()).into_iter().chain(earlier);
        known.find(|record| view.reservations.contains_key(record)).ok_or_else(|| {
            Error::new(
                Code::NotHeld,
                "this branch has no reservation",
                "`git abcd reserve` makes one; to mean another record, give its id",
            )
        })
    }

    /// The record for a branch that this copy holds nothing for.
    pub fn new_record(&self, view: &View, me: &Viewer) -> Result<RecordId> {
        let (named, wip) = self.candidates(&view.id_rules, me)?;
        let (pushed, now) = (self.work_branch(view)?.map(|branch| branch.name), Utc::now());
        let own = || view.held(now).filter_map(|tip| me.of_person(tip));
        let names = |claim: &Claim| claim.details.branch.as_ref().map(|branch| branch.name.clone());
        // It may have been handed to them, or reserved in another copy.
        if let Some(claim) =
            own().find(|claim| pushed.is_some() && names(claim) == pushed && !claim.record.is_foreign())
        {
            return Ok(claim.record.clone());
        }
        let is_for_another = |record: &RecordId| {
            let stored = self.checkout.state.work_file(record).ok().flatten().and_then(|file| file.branch);
            own().any(|claim| claim.record == *record && (names(claim).is_some() || stored.is_some()))
        };
        Ok(named
            .filter(|record| {
                !view.is_finished(record) && !view.closings.contains_key(record) && !is_for_another(record)
            })
            .unwrap_or(wip))
    }

    /// This worktree's other holds that may share the branch's paths: where one branch has the other's commits.
    pub fn stacked(&self, view: &View, viewer: &Viewer, record: &RecordId, now: Time) -> Result<Vec<RecordId>> {
        let (repo, mut stacked) = (&self.checkout.repo, Vec::new());
        for other in view
            .held(now)
            .filter(|other| other.record != *record && viewer.is_this_copy(other) && self.has(&other.record))
        {
            let Some(file) = self.checkout.state.work_file(&other.record)? else { continue };
            let is_stacked = match (&file.branch, &self.branch) {
                // Work that began on the default branch goes on in the branch that is made from it.
                (None, Some(_)) => !file.found.is_empty(),
                (Some(theirs), Some(ours)) if theirs != ours => {
                    let tips = repo.resolve(&Remote::head(theirs))?.zip(self.tip()?);
                    let base = other
                        .claim()
                        .filter(|claim| claim.details.target.is_some())
                        .and_then(|claim| claim.details.base);
                    match (tips.map(|(a, b)| repo.merge_base(a, b)).transpose()?.flatten(), base.or(view.default_tip)) {
                        (Some(shared), Some(default)) => !repo.is_ancestor(shared, default)?,
                        _ => false,
                    }
                }
                _ => false,
            };
            stacked.extend(is_stacked.then(|| other.record.clone()));
        }
        Ok(stacked)
    }
}
