//! Whether a reservation's work has been merged, judged by the history of a target branch alone.
//!
//! This rule is for reservations that record no work: those that an older version wrote, those on a ledger's records,
//! and those that were made before the work began. It frees all or nothing. `merged_paths.rs` has the rule for the rest.
//!
//! The first kind of evidence that can tell decides: the work's branch, then a forge's merge message, then the holder's
//! own commits. Where none can tell, the reservation stands.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use crate::claim::data::history::{Fate, Files, TargetCommit};
use crate::claim::data::holder::Holder;
use crate::claim::data::id_rules::IdRules;
use crate::claim::data::lease::GRACE;
use crate::claim::data::merge_message::{MergedBranch, merged_branch};
use crate::claim::data::message::Claim;
use crate::claim::data::path::{PathIndex, RepoPath};
use crate::claim::data::reservation::MergeState;
use crate::claim::data::trial::touches;
use crate::object::{ObjectId, Signature};
use crate::text::Time;

/// Who a reservation's work is by, and which branch it is on. This is used to attribute commits to it.
pub struct Attribution<'a> {
    pub claim: &'a Claim,
    pub id_rules: &'a IdRules,
    /// The author of the reservation commit, who also authors the holder's ordinary commits.
    pub writer: Signature,
    /// The name of the target branch that is being looked at.
    pub target: &'a str,
    /// The commit whose closing words name the reservation's ticket, if there is one.
    pub closed_by: Option<ObjectId>,
}

impl Attribution<'_> {
    /// Whether a commit's author or committer is the reservation's holder.
    fn is_holder(&self, person: &Signature) -> bool {
        person.resembles(&self.writer) || self.claim.holder.is_login_of(person)
    }

    /// Whether the holder authored this commit. A revert never counts as their work.
    pub fn is_holders(&self, commit: &TargetCommit) -> bool {
        !commit.is_revert() && self.is_holder(&commit.author)
    }

    /// Whether a commit can count as a merge on a target that the work is not known to be for. That target may have been
    /// cut from the unmerged work itself, so a commit that the holder simply made proves nothing there.
    pub fn is_deliberate_merge(&self, commit: &TargetCommit) -> bool {
        !self.is_holder(&commit.committer) || self.names_own_branch(commit)
    }

    /// Returns the branch that a commit's subject says it merged into the target.
    pub fn merged_by(&self, commit: &TargetCommit) -> Option<MergedBranch> {
        merged_branch(&commit.subject)
            .filter(|merged| merged.name != self.target && merged.into.as_ref().is_none_or(|into| into == self.target))
    }

    /// Whether a commit's subject says that it merged the reservation's branch.
    pub fn names_own_branch(&self, commit: &TargetCommit) -> bool {
        self.merged_by(commit).is_some_and(|merged| self.id_rules.is_for(self.claim, &merged.name))
    }

    /// Whether a commit's subject says that it merged some other piece of work. A reservation that names no branch may
    /// have been worked on in any branch that is not plainly another ticket's.
    pub fn names_other_branch(&self, commit: &TargetCommit) -> bool {
        let Some(merged) = self.merged_by(commit) else { return false };
        match self.claim.details.branch {
            Some(_) => !self.id_rules.is_for(self.claim, &merged.name),
            None => self.id_rules.record_of(&merged.name).is_some_and(|record| record != self.claim.record),
        }
    }
}

/// One commit that the target has gained since the reservation began.
pub struct NewCommit {
    pub commit: Rc<TargetCommit>,
    /// The commits that it brought in, if its subject names a branch. A squash brings in only itself.
    pub brought: Rc<[Rc<TargetCommit>]>,
    /// The files that it changes. This is only filled in if the commit is the holder's, or names their branch.
    pub changed: Files,
}

/// A branch on the remote that the work may be on.
pub struct WorkBranchFacts {
    pub name: String,
    pub tip: ObjectId,
    /// What the target has done with the branch's commits.
    pub fate: Fate,
    /// Whether the remote is known to have deleted it.
    pub is_gone: bool,
}

/// A reserved path that counts as evidence: it is neither shared, nor in another of the holder's reservations.
pub struct EvidencePath {
    pub path: RepoPath,
    pub is_directory: bool,
    /// Whether the target has something else there than it had when the reservation began.
    pub differs: bool,
}

/// Everything that the rule looks at, for one reservation and one target branch.
pub struct HistoryFacts<'a> {
    pub attribution: Attribution<'a>,
    /// The target's new commits, newest first.
    pub commits: Vec<NewCommit>,
    /// Whether `commits` starts at the reservation's base. Otherwise they were chosen by date, which says less.
    pub is_since_base: bool,
    pub branches: Vec<WorkBranchFacts>,
    pub paths: Vec<EvidencePath>,
    /// The commits whose content is what `Abcd-Ahead-Of` describes. The holder had more work than these have.
    pub incomplete: HashSet<ObjectId>,
}

/// Returns a branch that is still on the remote with unmerged commits. No other evidence can outweigh that.
pub fn unmerged_branch(branches: &[WorkBranchFacts]) -> Option<&WorkBranchFacts> {
    branches.iter().find(|branch| matches!(branch.fate, Fate::Unmerged) && !branch.is_gone)
}

impl HistoryFacts<'_> {
    /// Decides whether the reservation's work has been merged into this target.
    pub fn judge(&self, now: Time) -> MergeState {
        if let Some(branch) = unmerged_branch(&self.branches) {
            return MergeState::Unmerged(branch.name.as_str().into());
        }
        let closing = self.all_commits().find(|commit| Some(commit.id) == self.attribution.closed_by);
        if let Some(closing) = closing.filter(|closing| !self.all_commits().any(|later| later.undoes(closing))) {
            return MergeState::Merged(closing.as_merge());
        }
        let mut is_branch_still_open = false;
        for branch in &self.branches {
            match self.merge_of(branch) {
                Some(merge) if self.counts(merge, branch.tip, now) => return MergeState::Merged(merge.as_merge()),
                Some(_) if !branch.is_gone => return MergeState::Unknown,
                // A deleted branch may have had more commits than this clone saw, so other evidence is still tried.
                Some(_) => {}
                None => is_branch_still_open |= !branch.is_gone,
            }
        }
        let merge = match self.merge_that_names_the_branch() {
            None if !is_branch_still_open => self.last_commit_if_every_file_changed(),
            named => named,
        };
        match merge {
            Some(merge) if self.counts(merge, merge.id, now) => MergeState::Merged(merge.as_merge()),
            _ => MergeState::Unknown,
        }
    }

    fn claim(&self) -> &Claim {
        self.attribution.claim
    }

    fn all_commits(&self) -> impl Iterator<Item = &TargetCommit> {
        self.commits.iter().map(|new| &*new.commit)
    }

    /// Whether `merge`, which brought in the commit `work`, can end the reservation. It must be newer than the
    /// reservation, must not be known to lack some of the holder's work, and must not have been reverted.
    fn counts(&self, merge: &TargetCommit, work: ObjectId, now: Time) -> bool {
        let claimed_at = self.claim().term.claimed_at;
        let is_new = self.is_since_base || (claimed_at..=now + GRACE).contains(&merge.at);
        let holder_had_more = merge.at <= claimed_at && self.incomplete.contains(&work);
        let is_reverted = self.all_commits().any(|later| later.at >= merge.at && later.undoes(merge));
        is_new && !holder_had_more && !is_reverted
    }

    /// Lists the holder's own commits, newest first, without those that came in as part of another branch.
    fn holder_commits(&self) -> Vec<&NewCommit> {
        let other_merges = self.commits.iter().filter(|new| self.attribution.names_other_branch(&new.commit));
        let of_other_work: HashSet<ObjectId> =
            other_merges.flat_map(|new| new.brought.iter()).map(|commit| commit.id).collect();
        let is_own = |commit: &TargetCommit| {
            commit.parents.len() == 1 && self.attribution.is_holders(commit) && !of_other_work.contains(&commit.id)
        };
        self.commits.iter().filter(|new| is_own(&new.commit)).collect()
    }

    /// Finds the commit that merged this branch.
    fn merge_of(&self, branch: &WorkBranchFacts) -> Option<&TargetCommit> {
        match &branch.fate {
            Fate::Unmerged => None,
            Fate::Squashed(squash) => self.all_commits().find(|commit| commit.id == squash.id),
            Fate::Contained => self.merge_of_contained(branch),
        }
    }

    /// Finds the commit that merged a branch whose tip is in the target. A branch with no commits of its own, which was
    /// merely pulled up to date, looks the same. The two differ only in whose commits they are and what those change.
    fn merge_of_contained(&self, branch: &WorkBranchFacts) -> Option<&TargetCommit> {
        let position = self.all_commits().position(|commit| commit.id == branch.tip)?;
        let tip = &*self.commits[position].commit;
        if !self.attribution.is_holders(tip) {
            return None;
        }
        let is_its_merge = |commit: &&TargetCommit| {
            commit.parents.get(1) == Some(&tip.id)
                && merged_branch(&commit.subject).is_none_or(|merged| merged.name == branch.name)
        };
        if let Some(merge) = self.all_commits().find(is_its_merge) {
            return Some(merge);
        }
        // With no merge commit it was a fast-forward, which counts only if the holder's commits change every path.
        let newer: HashSet<ObjectId> = self.all_commits().take(position).map(|commit| commit.id).collect();
        let mut in_branch = self.holder_commits();
        in_branch.retain(|new| !newer.contains(&new.commit.id));
        let is_changed = |held: &EvidencePath| in_branch.iter().any(|new| touches(&new.changed, held.path.as_str()));
        (!self.paths.is_empty() && self.paths.iter().all(is_changed)).then_some(tip)
    }

    /// Finds the latest commit whose subject says that it merged the reservation's branch. Anybody's fork can have a
    /// branch of that name, so the commit must also bring in the holder's work, or change every reserved path.
    fn merge_that_names_the_branch(&self) -> Option<&TargetCommit> {
        let claim = self.claim();
        let is_on_fork = claim.details.branch.as_ref().is_some_and(|branch| branch.is_on_fork);
        let is_the_work = |new: &&NewCommit| {
            if !new.brought.is_empty() && new.brought.iter().all(|commit| commit.is_revert()) {
                return false;
            }
            let owner = self.attribution.merged_by(&new.commit).and_then(|merged| Holder::named(&merged.owner?));
            if owner.as_ref() == Some(&claim.holder)
                || new.brought.iter().any(|commit| self.attribution.is_holders(commit))
            {
                return true;
            }
            let is_from_authors_fork =
                owner.is_some_and(|owner| new.brought.iter().any(|commit| owner.is_login_of(&commit.author)));
            let changed = PathIndex::new(&Vec::from_iter(new.changed.iter()));
            let changes_every_path = claim.footprint.iter().all(|path| changed.within(&path.key()).next().is_some());
            !is_on_fork && !is_from_authors_fork && !claim.footprint.is_empty() && changes_every_path
        };
        let mut named = self.commits.iter().filter(|new| self.attribution.names_own_branch(&new.commit));
        named.find(is_the_work).map(|new| &*new.commit)
    }

    /// Returns the latest of the holder's own commits, if between them they changed every reserved file. A directory
    /// says nothing either way.
    fn last_commit_if_every_file_changed(&self) -> Option<&TargetCommit> {
        let files = Vec::from_iter(self.paths.iter().filter(|held| !held.is_directory));
        if files.iter().any(|file| !file.differs) {
            return None;
        }
        let names = BTreeSet::from_iter(files.iter().map(|file| file.path.as_str()));
        let commits = self.holder_commits();
        let is_changed = |name: &&str| commits.iter().any(|new| new.changed.contains(*name));
        let latest = commits.iter().find(|new| names.iter().any(|name| new.changed.contains(*name)))?;
        names.iter().all(is_changed).then_some(&*latest.commit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::claim::data::branch::WorkBranch;
    use crate::claim::testing::{at, claim, id, paths};

    /// Judges Ann's reservation of `a` and `b` for the branch `work`. The commits are given oldest first, each as its
    /// author, its subject and the files that it changes. The branch is given as its fate and whether it is gone.
    fn is_merged(commits: &[(&str, &str, &str)], branch: Option<(&str, bool)>) -> bool {
        let mut claim = claim("PROJ-1", "ann", "a b");
        claim.details.branch = WorkBranch::new("work", false);
        let new_commit = |(&(author, subject, files), number): (&(&str, &str, &str), u8)| {
            let commit = Rc::new(TargetCommit {
                id: id(number),
                tree: id(0),
                parents: vec![id(number - 1)],
                at: at(number.into()),
                author: Signature { name: author.to_owned(), email: String::new() },
                committer: Signature::default(),
                subject: subject.to_owned(),
                reverts: Vec::new(),
            });
            let changed = Rc::new(files.split_whitespace().map(str::to_owned).collect());
            NewCommit { brought: Rc::from([Rc::clone(&commit)]), commit, changed }
        };
        let mut commits = Vec::from_iter(commits.iter().zip(1..).map(new_commit));
        let first = Rc::clone(&commits[0].commit);
        commits.reverse();
        let branch = branch.map(|(fate, is_gone)| {
            let fate = match fate {
                "squashed" => Fate::Squashed(first),
                "contained" => Fate::Contained,
                _ => Fate::Unmerged,
            };
            WorkBranchFacts { name: "work".to_owned(), tip: id(1), fate, is_gone }
        });
        let evidence = |path: RepoPath| {
            let differs = commits.iter().any(|new| new.changed.contains(path.as_str()));
            EvidencePath { path, is_directory: false, differs }
        };
        let facts = HistoryFacts {
            attribution: Attribution {
                claim: &claim,
                id_rules: &IdRules::default(),
                writer: Signature::default(),
                target: "main",
                closed_by: None,
            },
            paths: paths("a b").into_iter().map(evidence).collect(),
            commits,
            is_since_base: true,
            branches: Vec::from_iter(branch),
            incomplete: HashSet::new(),
        };
        matches!(facts.judge(at(60)), MergeState::Merged(_))
    }

    #[test]
    fn the_first_evidence_that_can_tell_decides() {
        let whole = ("ann", "Work", "a b");
        let half = ("ann", "Work", "a");
        for (commits, branch, expected) in [
            (&[("bob", "Squash", "a")][..], Some(("squashed", false)), true),
            (&[whole], Some(("contained", false)), true),
            (&[half], Some(("contained", false)), false),
            (&[whole], Some(("unmerged", false)), false),
            (&[whole], Some(("unmerged", true)), true),
            (&[whole], None, true),
            (&[half, ("ann", "More", "b")], None, true),
            (&[half, ("bob", "More", "b")], None, false),
            (&[("ann", "Merged in work (pull request #1)", "a")], None, true),
            (&[("bob", "Merged in work (pull request #1)", "a")], None, false),
            (&[("bob", "Merged in work (pull request #1)", "a b")], None, true),
            (&[("ann", "Merged in other (pull request #1)", "a b")], None, false),
            (&[whole, ("bob", "Revert \"Work\"", "a b")], None, false),
        ] {
            assert_eq!(is_merged(commits, branch), expected, "{commits:?} {branch:?}");
        }
    }
}
