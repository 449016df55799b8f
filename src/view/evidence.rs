//! Whether a hold's work has been merged, by what the default branch shows. Where that cannot decide, the hold stands.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use chrono::Utc;
use tracing::debug;

use super::branches::{BranchTip, RemoteBranches};
use super::fetcher::Fetcher;
use super::history;
use super::merges::{Fate, Merges};
use super::read::Scope;
use super::timeline::TargetCommit;
use crate::claim::data::holder::Holder;
use crate::claim::data::id_rules::IdRules;
use crate::claim::data::lease::{GRACE, KEPT};
use crate::claim::data::merge_message::{MergedBranch, merged_branch, reverted_subject};
use crate::claim::data::message::Claim;
use crate::claim::data::path::{PathIndex, RepoPath, uncovered};
use crate::claim::data::record::RecordId;
use crate::claim::data::reservation::{Merge, MergeState, Reservation};
use crate::claim::data::shared::SharedFiles;
use crate::claim::data::trial::touches;
use crate::claim::data::view::View;
use crate::error::Result;
use crate::local::Checkout;
use crate::object::{ObjectId, Signature};
use crate::text::Time;

/// The holds that a render judges.
#[derive(Clone, Copy, PartialEq)]
pub enum Judged {
    /// Those that could be in somebody's way.
    Held,
    /// Also those that lapsed in the last week.
    Recent,
}

impl Checkout {
    /// The view as a render shows it, with merged holds released.
    pub fn judged_view(&self, scope: Scope<'_>, judged: Judged, now: Time) -> Result<View> {
        let mut view = self.view(scope, now)?;
        self.judge(&mut view, judged, now).map(|()| view)
    }

    pub fn judge(&self, view: &mut View, judged: Judged, now: Time) -> Result<()> {
        let is_due = |tip: &&Reservation| {
            tip.is_held(now) || (judged == Judged::Recent && tip.liveness(now).expiry >= now - KEPT)
        };
        let due = Vec::from_iter(view.reservations.values().filter(|tip| tip.open_claim().is_some()).filter(is_due));
        let Some(merges) = (!due.is_empty()).then(|| Merges::of(self)).transpose()?.flatten() else { return Ok(()) };
        let found =
            Vec::from_iter(due.into_iter().map(|tip| (tip.record.clone(), merges.work_of(tip, &view.id_rules, now))));
        for (record, work) in found {
            view.reservations.entry(record).and_modify(|tip| tip.work = work);
        }
        Ok(())
    }
}

/// One hold, and the commits of the default branch that may be its work.
struct Case<'a, 'm> {
    merges: &'a Merges<'m>,
    claim: &'a Claim,
    id_rules: &'a IdRules,
    /// Who wrote the reservation, and so who commits for its holder.
    writer: Signature,
    began: Time,
    /// The tree that the default branch had before them.
    before: Option<ObjectId>,
    /// Whether they were told by the hold's base. Otherwise it was by their dates, which say less.
    is_by_base: bool,
    since: Vec<Rc<TargetCommit>>,
}

impl<'m> Merges<'m> {
    pub fn work_of(&self, tip: &Reservation, id_rules: &IdRules, now: Time) -> MergeState {
        let judge = || -> Result<MergeState> {
            let Some(claim) = tip.open_claim() else { return Ok(MergeState::Unknown) };
            // Of a hold that stands, all that matters is whether it is merged.
            if tip.is_held(now) && !self.may_have_merged(tip) {
                return Ok(MergeState::Unknown);
            }
            self.case(tip, claim, id_rules)?.judge(now)
        };
        let work = judge().unwrap_or(MergeState::Unknown);
        debug!("decided: the work of {} is {work:?}", tip.record);
        work
    }

    /// Whether the default branch has changed anything that the hold may be for. It is quick.
    pub fn may_have_merged(&self, tip: &Reservation) -> bool {
        let Some(claim) = tip.open_claim() else { return false };
        let before = || -> Result<Option<ObjectId>> {
            if let Some(tree) = claim.details.base.and_then(|base| self.tree_of(base).ok()) {
                return Ok(Some(tree));
            }
            self.tree_at(self.began(tip)?)
        };
        let Ok(Some(before)) = before() else { return true };
        let differs =
            |path: &RepoPath| self.trees.differ_at(before, self.default_branch.tree, path.as_str()).unwrap_or(true);
        // Work that was merged under a branch's name need not have touched what the hold lists.
        let is_named =
            || claim.details.branch.as_ref().is_some_and(|branch| self.timeline.borrow().has_merged(&branch.name));
        before != self.default_branch.tree
            && (claim.footprint.is_empty()
                || claim.footprint.iter().any(differs)
                || self.reach(claim).is_ok() && is_named())
    }

    /// When the hold began, or with a long chain some time after that. Then a merge can be missed, and never made up.
    fn began(&self, tip: &Reservation) -> Result<Time> {
        let mut steps = 0..self.chain_limit;
        Ok(history::held_since(&self.checkout.repo, tip, |_| steps.next().is_some())?.0)
    }

    fn reach(&self, claim: &Claim) -> Result<()> {
        let base = claim.details.base.map(|base| TargetCommit::read(&self.checkout.repo, base)).transpose()?.flatten();
        self.timeline.borrow_mut().extend_to(base.map_or(claim.term.claimed_at, |base| base.at))
    }

    /// The tree of the default branch's last commit before `time`, or of its very first. A shallow clone may have neither.
    fn tree_at(&self, time: Time) -> Result<Option<ObjectId>> {
        self.timeline.borrow_mut().extend_to(time)?;
        let timeline = self.timeline.borrow();
        // Dates need not rise from one commit to the next.
        let steps = Vec::from_iter(timeline.first_parents());
        let first_older = steps.iter().rposition(|step| step.at >= time).map_or(0, |newer| newer + 1);
        Ok(steps.get(first_older).or(steps.last().filter(|step| step.parents.is_empty())).map(|step| step.tree))
    }

    fn case<'a>(&'a self, tip: &Reservation, claim: &'a Claim, id_rules: &'a IdRules) -> Result<Case<'a, 'm>> {
        let repo = &self.checkout.repo;
        let began = self.began(tip)?;
        self.reach(claim)?;
        // A shallow clone may lack the base, and a clone that has not fetched for a while.
        let base = claim.details.base.and_then(|base| self.timeline.borrow().get(base));
        let (before, since) = match &base {
            Some(base) => (Some(base.tree), self.timeline.borrow().between(base.id, None)),
            None => (self.tree_at(began)?, self.timeline.borrow().since(began)),
        };
        let writer = repo.authored_commit(tip.commit)?.map(|(_, author)| author).unwrap_or_default();
        Ok(Case { merges: self, claim, id_rules, writer, began, before, is_by_base: base.is_some(), since })
    }
}

impl Case<'_, '_> {
    fn judge(&self, now: Time) -> Result<MergeState> {
        let (published, mut found, mut is_there) = (&self.merges.published, None, false);
        for branch in published.tips_for(self.claim, self.id_rules)? {
            let merge = match self.merges.fate(branch.commit) {
                Ok(Fate::Squashed(step)) => self.since.iter().any(|since| since.id == step.id).then_some(step),
                Ok(Fate::Contained) => self.brought_in(&branch)?,
                _ if published.is_gone(&branch.name)? => continue,
                Ok(Fate::Unmerged) => return Ok(MergeState::Unmerged(branch.name.into())),
                Err(cause) => return Err(cause),
            };
            let is_gone = published.is_gone(&branch.name)?;
            is_there |= merge.is_none() && !is_gone;
            match merge {
                // A deleted branch may have had more commits than this clone saw.
                Some(step) if is_gone && !self.counts(&step, branch.commit, now)? => {}
                merge => found = found.or(merge.map(|step| (step, branch.commit))),
            }
        }
        if found.is_none() {
            let step = match self.named()? {
                None if !is_there => self.changed_every_file()?,
                named => named,
            };
            found = step.map(|step| (Rc::clone(&step), step.id));
        }
        Ok(match found {
            Some((step, work)) if self.counts(&step, work, now)? => {
                MergeState::Merged(Merge { commit: step.id, at: step.at })
            }
            _ => MergeState::Unknown,
        })
    }

    /// Whether `merge`, which brought in `work`, came after the holder's last word and still stands.
    fn counts(&self, merge: &TargetCommit, work: ObjectId, now: Time) -> Result<bool> {
        let (claimed_at, trees) = (self.claim.term.claimed_at, &self.merges.trees);
        let is_undone = |later: &Rc<TargetCommit>| {
            later.at >= merge.at
                && (later.reverts.contains(&merge.id) || reverted_subject(&later.subject) == Some(&merge.subject))
        };
        let had_more = match self.claim.details.ahead_of.filter(|_| merge.at <= claimed_at) {
            Some(published) => trees.fingerprint(self.merges.tree_of(work)?, &self.claim.footprint)? == published,
            None => false,
        };
        let is_after = self.is_by_base || (claimed_at..=now + GRACE).contains(&merge.at);
        Ok(is_after && !had_more && !self.since.iter().any(is_undone))
    }

    fn is_holders(&self, step: &TargetCommit) -> bool {
        !step.is_revert() && (step.author.resembles(&self.writer) || self.claim.holder.is_login_of(&step.author))
    }

    /// The branch that a commit says it merged into the default branch.
    fn merged_by(&self, step: &TargetCommit) -> Option<MergedBranch> {
        let default = &self.merges.default_branch.name;
        merged_branch(&step.subject)
            .filter(|merged| merged.name != *default && merged.into.as_ref().is_none_or(|into| into == default))
    }

    /// The commits that a merge or a squash brought in.
    fn brought_by(&self, merge: &Rc<TargetCommit>) -> Vec<Rc<TargetCommit>> {
        match merge.parents.as_slice() {
            [first, second, ..] => self.merges.timeline.borrow().between(*first, Some(*second)),
            _ => vec![Rc::clone(merge)],
        }
    }

    /// The holder's own commits, but for those that came in as another branch.
    fn own_commits(&self) -> Vec<Rc<TargetCommit>> {
        let mut own =
            Vec::from_iter(self.since.iter().filter(|step| step.parents.len() == 1 && self.is_holders(step)).cloned());
        // A hold that names no branch may have been worked on in any that is not plainly another record's.
        let is_other = |name: &str| match self.claim.details.branch {
            Some(_) => !self.id_rules.is_for(self.claim, name),
            None => self.id_rules.record_of(name).is_some_and(|record| record != self.claim.record),
        };
        for merge in &self.since {
            if !own.is_empty() && self.merged_by(merge).is_some_and(|merged| is_other(&merged.name)) {
                let others = HashSet::<ObjectId>::from_iter(self.brought_by(merge).iter().map(|step| step.id));
                own.retain(|step| !others.contains(&step.id));
            }
        }
        own
    }

    /// The commit that merged a branch whose tip the default branch has. One that never had a commit of its own
    /// and was pulled up to date looks the same, but for whose commits they are and what they change.
    fn brought_in(&self, branch: &BranchTip) -> Result<Option<Rc<TargetCommit>>> {
        let Some(tip) = self.since.iter().find(|step| step.id == branch.commit).filter(|tip| self.is_holders(tip))
        else {
            return Ok(None);
        };
        let is_its_merge = |step: &&Rc<TargetCommit>| {
            step.parents.get(1) == Some(&tip.id)
                && merged_branch(&step.subject).is_none_or(|merged| merged.name == branch.name)
        };
        if let Some(merge) = self.since.iter().find(is_its_merge) {
            return Ok(Some(Rc::clone(merge)));
        }
        // So a fast-forward counts only if they changed all that the hold lists.
        let (mut waiting, timeline) = (self.telling_paths()?, self.merges.timeline.borrow());
        let has_any = !waiting.is_empty();
        for step in self.own_commits().iter().filter(|step| timeline.place(step.id) >= timeline.place(tip.id)) {
            let changes = self.merges.changes(step)?;
            waiting.retain(|path| !touches(changes, path.as_str()));
        }
        Ok((has_any && waiting.is_empty()).then(|| Rc::clone(tip)))
    }

    /// The latest commit whose subject says that it merged the hold's branch. Anybody's fork may have one of that
    /// name, so it must also be the holder's work, or change all that the hold lists.
    fn named(&self) -> Result<Option<Rc<TargetCommit>>> {
        let is_on_fork = self.claim.details.branch.as_ref().is_some_and(|branch| branch.is_on_fork);
        for step in &self.since {
            let Some(merged) = self.merged_by(step).filter(|merged| self.id_rules.is_for(self.claim, &merged.name))
            else {
                continue;
            };
            let (brought, owner) = (self.brought_by(step), merged.owner.as_deref().and_then(Holder::named));
            if brought.iter().all(|step| step.is_revert()) && !brought.is_empty() {
                continue;
            }
            if owner.as_ref() == Some(&self.claim.holder) || brought.iter().any(|step| self.is_holders(step)) {
                return Ok(Some(Rc::clone(step)));
            }
            let is_authors_fork = owner.is_some_and(|owner| brought.iter().any(|step| owner.is_login_of(&step.author)));
            if !is_on_fork && !is_authors_fork && !self.claim.footprint.is_empty() {
                let changed = Vec::from_iter(self.merges.changes(step)?.iter().cloned());
                let changed = PathIndex::new(&changed);
                if self.claim.footprint.iter().all(|path| changed.within(&path.key()).next().is_some()) {
                    return Ok(Some(Rc::clone(step)));
                }
            }
        }
        Ok(None)
    }

    /// The paths of the hold that nothing else accounts for: not shared, nor in another of the holder's holds.
    fn telling_paths(&self) -> Result<Vec<RepoPath>> {
        let (checkout, now) = (self.merges.checkout, Utc::now());
        let view = self.merges.whole_view.get_or_try_init(|| checkout.view(Scope::All(&[]), now))?;
        let others = view
            .reservations
            .values()
            .filter(|other| other.record != self.claim.record && other.liveness(now).expiry > self.began);
        let theirs = others.filter_map(Reservation::claim).filter(|other| other.holder == self.claim.holder);
        let paths =
            uncovered(&self.claim.footprint, &Vec::from_iter(theirs.flat_map(|other| other.footprint.iter().cloned())));
        let mut shared = SharedFiles::default();
        checkout.learn_attributes(&mut shared, &paths)?;
        Ok(paths.into_iter().filter(|path| !shared.contains(path.as_str())).collect())
    }

    /// The latest of the holder's own commits, if between them they changed every file that the hold lists.
    fn changed_every_file(&self) -> Result<Option<Rc<TargetCommit>>> {
        let (own, trees, tip) = (self.own_commits(), &self.merges.trees, self.merges.default_branch.tree);
        if own.is_empty() {
            return Ok(None);
        }
        let mut waiting = BTreeSet::new();
        for path in self.telling_paths()? {
            let (old, new) = (
                self.before.map(|tree| trees.at(tree, path.as_str())).transpose()?.flatten(),
                trees.at(tip, path.as_str())?,
            );
            if old == new {
                // It is untouched, or its change was undone. A directory tells nothing either way.
                if new.is_none_or(|(_, is_directory)| !is_directory) {
                    return Ok(None);
                }
            } else if !old.into_iter().chain(new).any(|(_, is_directory)| is_directory) {
                waiting.insert(path.as_str().to_owned());
            }
        }
        let mut latest = None;
        for step in own {
            if waiting.is_empty() {
                break;
            }
            let (changes, before) = (self.merges.changes(&step)?, waiting.len());
            waiting.retain(|file| !changes.contains(file));
            latest = latest.or((waiting.len() < before).then_some(step));
        }
        Ok(latest.filter(|_| waiting.is_empty()))
    }
}

impl Fetcher<'_> {
    /// Those of `tips` whose work is merged, by their branches as the remote has them now.
    pub fn merged(&self, tips: &[&Reservation], id_rules: &IdRules, now: Time) -> Result<Vec<RecordId>> {
        let thorough = || {
            Result::Ok(Merges::of(self.checkout)?.map(|merges| Merges { chain_limit: history::CHAIN_LIMIT, ..merges }))
        };
        let Some(merges) = thorough()? else { return Ok(Vec::new()) };
        let likely = Vec::from_iter(tips.iter().filter(|tip| merges.may_have_merged(tip)));
        self.fetch_branches_of(&Vec::from_iter(likely.iter().filter_map(|tip| tip.claim())), id_rules, true)?;
        // In a shallow clone a branch brings history that the default branch lacked.
        let Some(merges) = thorough()? else { return Ok(Vec::new()) };
        let merged =
            likely.into_iter().filter(|tip| matches!(merges.work_of(tip, id_rules, now), MergeState::Merged(_)));
        Ok(merged.map(|tip| tip.record.clone()).collect())
    }

    /// Judges a view that was just fetched. Where the disk cannot tell of a hold, its branch is fetched too.
    pub fn judge(&self, view: &mut View, now: Time) -> Result<()> {
        let held = Vec::from_iter(
            view.held(now).filter(|tip| tip.open_claim().is_some_and(|claim| claim.details.branch.is_some())),
        );
        if let Some(merges) = (!held.is_empty()).then(|| Merges::of(self.checkout)).transpose()?.flatten() {
            let is_decided = |claim: &Claim| {
                let tips = merges.published.tips_for(claim, &view.id_rules).unwrap_or_default();
                tips.iter().any(|tip| matches!(merges.fate(tip.commit), Ok(Fate::Squashed(_))))
            };
            let doubtful = held
                .into_iter()
                .filter(|tip| merges.may_have_merged(tip))
                .filter_map(Reservation::claim)
                .filter(|claim| !is_decided(claim));
            self.fetch_branches_of(&Vec::from_iter(doubtful), &view.id_rules, false)?;
        }
        self.checkout.judge(view, Judged::Recent, now)
    }

    /// The lapsed holds among `tips` whose branch is still on the remote, unmerged.
    pub fn left_unmerged(&self, tips: &[Reservation], now: Time) -> Result<Vec<Reservation>> {
        let Some(merges) = Merges::of(self.checkout)? else { return Ok(Vec::new()) };
        let id_rules = IdRules {
            keys: self.checkout.settings()?.keys(),
            has_ledger: merges.default_branch.has_ledger(&self.checkout.repo)?,
        };
        let is_open = |tip: &&Reservation| !matches!(merges.work_of(tip, &id_rules, now), MergeState::Merged(_));
        let open = Vec::from_iter(tips.iter().filter(is_open));
        let may_be_there = |claim: &&Claim| {
            claim.details.branch.as_ref().is_none_or(|branch| !merges.published.is_gone(&branch.name).unwrap_or(false))
        };
        self.fetch_branches_of(
            &Vec::from_iter(open.iter().filter_map(|tip| tip.claim()).filter(may_be_there)),
            &id_rules,
            false,
        )?;
        let merges = Merges { published: RemoteBranches::of(self.checkout)?, ..merges };
        let judged =
            open.into_iter().map(|tip| Reservation { work: merges.work_of(tip, &id_rules, now), ..tip.clone() });
        Ok(judged.filter(|tip| tip.left_unmerged(now).is_some()).collect())
    }
}
