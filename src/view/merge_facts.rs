//! Gathering the facts for `claim/rules/merged.rs`, which judges a reservation by a target branch's history.

use std::collections::HashSet;
use std::rc::Rc;

use super::history;
use super::merges::Merges;
use super::read::Scope;
use super::target::Target;
use super::timeline::read_commit;
use crate::claim::data::history::{Files, TargetCommit};
use crate::claim::data::id_rules::IdRules;
use crate::claim::data::message::Claim;
use crate::claim::data::path::{RepoPath, uncovered};
use crate::claim::data::reservation::{MergeState, Reservation};
use crate::claim::data::view::View;
use crate::claim::rules::merged::{
    Attribution, EvidencePath, HistoryFacts, NewCommit, WorkBranchFacts, unmerged_branch,
};
use crate::error::Result;
use crate::object::ObjectId;
use crate::text::Time;

/// The part of a target's history that came after a reservation began.
pub(super) struct Since {
    /// The tree that the target had at that time. A shallow clone may lack it.
    pub tree: Option<ObjectId>,
    /// The newer commits, newest first.
    pub commits: Vec<Rc<TargetCommit>>,
    /// Whether these were found from the reservation's base, rather than by their dates.
    pub is_from_base: bool,
}

impl Merges<'_> {
    /// Whether `target` has changed anything that the reservation may be for. This is quick, and errs towards yes.
    pub(super) fn may_have_taken(&self, target: &Target<'_>, tip: &Reservation) -> bool {
        let Some(claim) = tip.open_claim() else { return false };
        let is_own_target = self.target_of(claim).is_some_and(|own| own.name == target.name);
        let base_tree = claim.details.base.filter(|_| is_own_target).and_then(|base| target.tree_of(base).ok());
        let Some(before) = base_tree.or_else(|| target.tree_at(self.began(tip).ok()?).ok()?) else { return true };
        if before == target.tree {
            return false;
        }
        let differs = |path: &RepoPath| self.trees.differ_at(before, target.tree, path.as_str()).unwrap_or(true);
        if claim.footprint.is_empty() || claim.footprint.iter().any(differs) {
            return true;
        }
        if claim.details.work.as_ref().is_some_and(|work| work.elsewhere.is_some()) {
            return true;
        }
        // Work that was merged under its branch's name need not have touched any reserved path.
        let Some(branch) = &claim.details.branch else { return false };
        self.read_back_to_base(target, claim).is_ok() && target.timeline.borrow().has_merged(&branch.name)
    }

    /// Returns when the reservation began. If its branch is very long, this is some time after that, so a merge can be
    /// missed but never made up.
    fn began(&self, tip: &Reservation) -> Result<Time> {
        let mut steps = 0..self.chain_limit;
        let (since, _) = history::held_since(&self.checkout.repo, tip, |_| steps.next().is_some())?;
        Ok(since)
    }

    /// Reads the target's history back to the reservation's base commit, or to the claim's date if the base is unknown.
    fn read_back_to_base(&self, target: &Target<'_>, claim: &Claim) -> Result<()> {
        let base = match claim.details.base {
            Some(id) => read_commit(&self.checkout.repo, id)?,
            None => None,
        };
        target.timeline.borrow_mut().extend_to(base.map_or(claim.term.claimed_at, |base| base.at))
    }

    /// Returns the part of the target's history that came after the reservation began.
    pub(super) fn since(&self, target: &Target<'_>, tip: &Reservation, claim: &Claim) -> Result<Since> {
        self.read_back_to_base(target, claim)?;
        // A shallow clone may lack the base, and so may a clone that has not fetched for a while.
        if let Some(base) = claim.details.base.and_then(|base| target.timeline.borrow().get(base)) {
            let commits = target.timeline.borrow().between(base.id, None);
            return Ok(Since { tree: Some(base.tree), commits, is_from_base: true });
        }
        let began = self.began(tip)?;
        let tree = target.tree_at(began)?;
        Ok(Since { tree, commits: target.timeline.borrow().since(began), is_from_base: false })
    }

    /// Decides whether `target` has merged a reservation's work, from its branches and from the target's new commits.
    pub(super) fn judge_by_history(
        &self,
        target: &Target<'_>,
        tip: &Reservation,
        claim: &Claim,
        view: &View,
        now: Time,
    ) -> Result<MergeState> {
        let branches = self.branch_facts(target, claim, &view.id_rules)?;
        // This is the usual case, and the rule would need none of the other facts for it.
        if let Some(branch) = unmerged_branch(&branches) {
            return Ok(MergeState::Unmerged(branch.name.as_str().into()));
        }
        let attribution = self.attribution(target, tip, claim, view)?;
        let since = self.since(target, tip, claim)?;
        let mut commits = Vec::new();
        let mut candidates = Vec::from_iter(branches.iter().map(|branch| branch.tip));
        for commit in since.commits.into_iter().filter(|commit| self.can_count(&attribution, commit)) {
            let may_be_the_work = attribution.is_holders(&commit) || attribution.names_own_branch(&commit);
            let changed = if may_be_the_work { target.changes(&commit)? } else { Files::default() };
            let brought =
                if attribution.merged_by(&commit).is_some() { target.brought_by(&commit) } else { Rc::default() };
            candidates.extend(may_be_the_work.then_some(commit.id));
            commits.push(NewCommit { commit, brought, changed });
        }
        let has_holders_commit = commits.iter().any(|new| attribution.is_holders(&new.commit));
        let paths = if has_holders_commit {
            self.paths_that_count_as_evidence(target, tip, claim, since.tree, now)?
        } else {
            Vec::new()
        };
        let incomplete = self.incomplete(target, claim, &candidates)?;
        Ok(HistoryFacts { attribution, commits, is_since_base: since.is_from_base, branches, paths, incomplete }
            .judge(now))
    }

    /// Gathers what is needed to tell whether a commit on `target` belongs to this reservation's work.
    pub(super) fn attribution<'t>(
        &self,
        target: &'t Target<'_>,
        tip: &Reservation,
        claim: &'t Claim,
        view: &'t View,
    ) -> Result<Attribution<'t>> {
        let repo = &self.checkout.repo;
        // A rival who takes merged paths out of a reservation writes its tip, but leaves the time of the claim alone.
        let mut written_by_holder = tip.commit;
        if tip.is_partly_merged() {
            let same_claim = history::ancestors(repo, tip).flatten().take_while(|earlier| earlier.term() == claim.term);
            written_by_holder = same_claim.last().map_or(tip.commit, |earlier| earlier.commit);
        }
        let writer = repo.authored_commit(written_by_holder)?.map(|(_, author)| author).unwrap_or_default();
        let closed_by = view.closings.get(&claim.record).map(|closing| closing.commit);
        Ok(Attribution { claim, id_rules: &view.id_rules, writer, target: &target.name, closed_by })
    }

    /// Whether a commit on the attribution's target can be a merge of the work at all.
    pub(super) fn can_count(&self, attribution: &Attribution<'_>, commit: &TargetCommit) -> bool {
        let is_expected = [self.default_target(), self.target_of(attribution.claim)]
            .into_iter()
            .flatten()
            .any(|target| target.name == attribution.target);
        is_expected || attribution.is_deliberate_merge(commit)
    }

    /// Says what `target` has done with each of a reservation's branches. A deleted branch that cannot be judged is
    /// left out.
    fn branch_facts(&self, target: &Target<'_>, claim: &Claim, id_rules: &IdRules) -> Result<Vec<WorkBranchFacts>> {
        let mut facts = Vec::new();
        for branch in self.branches.tips_for(claim, id_rules)? {
            let is_gone = self.branches.is_gone(&branch.name)?;
            match target.fate(branch.commit) {
                Ok(fate) => facts.push(WorkBranchFacts { name: branch.name, tip: branch.commit, fate, is_gone }),
                Err(_) if is_gone => {}
                Err(cause) => return Err(cause),
            }
        }
        Ok(facts)
    }

    /// Returns those of `commits` whose reserved paths have the content that `Abcd-Ahead-Of` describes.
    fn incomplete(&self, target: &Target<'_>, claim: &Claim, commits: &[ObjectId]) -> Result<HashSet<ObjectId>> {
        let mut found = HashSet::new();
        let Some(published) = claim.details.ahead_of else { return Ok(found) };
        for &commit in commits {
            if self.trees.fingerprint(target.tree_of(commit)?, &claim.footprint)? == published {
                found.insert(commit);
            }
        }
        Ok(found)
    }

    /// Lists the reserved paths that no other work could account for, with what has become of each since `before`.
    fn paths_that_count_as_evidence(
        &self,
        target: &Target<'_>,
        tip: &Reservation,
        claim: &Claim,
        before: Option<ObjectId>,
        now: Time,
    ) -> Result<Vec<EvidencePath>> {
        let view = self.whole_view.get_or_try_init(|| self.checkout.view(Scope::All(&[]), now))?;
        let began = self.began(tip)?;
        let concurrent = view
            .reservations
            .values()
            .filter(|other| other.record != claim.record && other.liveness(now).expiry > began);
        let holders_others = concurrent.filter_map(Reservation::claim).filter(|other| other.holder == claim.holder);
        let held_elsewhere = Vec::from_iter(holders_others.flat_map(|other| other.footprint.iter().cloned()));
        let paths = uncovered(&claim.footprint, &held_elsewhere);
        let shared = self.checkout.shared_among(&paths)?;
        let mut facts = Vec::new();
        for path in paths.into_iter().filter(|path| !shared.contains(path.as_str())) {
            let old = match before {
                Some(tree) => self.trees.at(tree, path.as_str())?,
                None => None,
            };
            let new = self.trees.at(target.tree, path.as_str())?;
            let is_directory = old.into_iter().chain(new).any(|(_, is_directory)| is_directory);
            facts.push(EvidencePath { path, is_directory, differs: old != new });
        }
        Ok(facts)
    }
}
