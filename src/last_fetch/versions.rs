//! Finding the commits that are known to be a reservation's work, for the rule in `rules/merged.rs`.
//!
//! They are found on the work's branch, behind a merge commit that names that branch, at the commit that the
//! reservation records, at the ref of a pull request that has a recorded commit, and by their recorded dates. Who wrote
//! a commit can only rule it out.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::history;
use super::merges::Merges;
use super::since::{FileEdit, Since};
use super::target::Target;
use super::timeline::read_commit;
use crate::error::Result;
use crate::object::{ObjectId, Signature};
use crate::rules::data::history::TargetCommit;
use crate::rules::data::merge_message::{merged_branch, merged_pull_request, squashed_pull_request};
use crate::rules::data::message::Claim;
use crate::rules::data::path::{PathKey, RepoPath};
use crate::rules::data::recorded_work::{CommitDates, Part, RecordedChange, Stage};
use crate::rules::data::reservation::{MergeState, Reservation};
use crate::rules::data::view::View;
use crate::rules::merged::{ClosingFacts, KnownVersion, Landing, MergeFacts, WorkCommit};

/// How many of a file's states between the first commit and the last are compared with a target.
const MOST_STATES: usize = 16;
/// How many pull requests are looked at for one reservation.
const MOST_PULL_REQUESTS: usize = 8;

/// What only the holder's own worktree knows about the work.
#[derive(Default)]
pub struct LocalWork {
    /// The newest commit of the work's local branch.
    pub tip: Option<ObjectId>,
    /// The commits that were made on that branch, newest first. They may be older than the reservation.
    pub made_here: Vec<ObjectId>,
    /// The files with uncommitted or stashed work. It is `None` if the branch is gone, so that this is unknown.
    pub left: Option<Vec<String>>,
    /// The files that an agent has reserved in order to edit them. Until one has a commit, its work is still to come.
    pub awaited: Vec<String>,
}

/// The commits of one version of the work, newest first, and what they do to each file.
struct Found {
    commits: Vec<Rc<TargetCommit>>,
    edits: BTreeMap<String, FileEdit>,
    /// Whether the commits are all of a branch as it once was, and not a selection.
    is_whole: bool,
    /// Whether the branch is still there, on the remote or in the holder's clone.
    is_live: bool,
    /// The branch's name, if the remote still has it.
    branch: Option<String>,
}

impl Found {
    /// Whether `later` is a later version of the same work.
    fn is_replaced_by(&self, later: &Self) -> bool {
        let (Some(tip), Some(later_tip)) = (self.commits.first(), later.commits.first()) else { return false };
        let is_built_on = later.commits[1..].iter().any(|commit| commit.id == tip.id);
        later.is_whole && (is_built_on || (!self.is_live && later_tip.at > tip.at))
    }
}

/// The search for one reservation's work.
struct Search<'s, 'a> {
    merges: &'s Merges<'a>,
    claim: &'s Claim,
    view: &'s View,
    recorded: Vec<(Part, &'s RecordedChange)>,
    /// The author of the reservation commit, who also authors the holder's ordinary commits.
    writer: Signature,
    /// What the work's own target has gained.
    own: Since<'s, 'a>,
    /// What each of the other targets has gained.
    others: Vec<Since<'s, 'a>>,
}

impl<'a> Merges<'a> {
    /// Gathers the facts about one reservation, and has the rule judge them.
    pub(super) fn judge(&self, tip: &Reservation, claim: &Claim, view: &View, local: &LocalWork) -> Result<MergeState> {
        let Some(target) = self.target_of(claim) else { return Ok(MergeState::Unknown) };
        let mut search = Search {
            merges: self,
            claim,
            view,
            recorded: claim.details.work.as_ref().map(|work| work.changes(&claim.footprint)).unwrap_or_default(),
            writer: self.writer(tip, claim)?,
            own: self.since(target, tip, claim)?,
            others: Vec::new(),
        };
        for other in self.targets_for(claim).filter(|other| other.name != target.name) {
            let mut since = self.since(other, tip, claim)?;
            // That target may have been cut from the unmerged work, so a commit that the holder simply made is no
            // merge.
            if self.name_unless_default(other).is_some() {
                since
                    .steps
                    .retain(|step| !search.is_holder(&step.committer) || search.names_branch(step) == Some(true));
            }
            search.others.push(since);
        }

        let mut found = search.find()?;
        found.extend(search.find_local(tip, local)?);
        let to_come =
            local.awaited.iter().filter(|file| !found.iter().any(|version| version.edits.contains_key(*file)));
        let facts = MergeFacts {
            claim,
            versions: found.iter().map(|version| search.describe(version, &found)).collect::<Result<_>>()?,
            closing: search.closing()?,
            changed_on_target: claim
                .footprint
                .iter()
                .filter(|path| search.is_changed(path))
                .map(RepoPath::key)
                .collect(),
            left_in_worktree: local
                .left
                .as_ref()
                .map(|files| files.iter().chain(to_come).map(|file| PathKey::new(file)).collect()),
        };
        Ok(facts.judge())
    }

    /// Returns the author of the last reservation commit that the holder wrote.
    fn writer(&self, tip: &Reservation, claim: &Claim) -> Result<Signature> {
        let repo = &self.checkout.repo;
        // A rival who takes merged paths out of a reservation writes its tip, but leaves the time of the claim alone.
        let mut written_by_holder = tip.commit;
        if tip.is_partly_merged() {
            let same_claim = history::ancestors(repo, tip).flatten().take_while(|earlier| earlier.term() == claim.term);
            written_by_holder = same_claim.last().map_or(tip.commit, |earlier| earlier.commit);
        }
        Ok(repo.authored_commit(written_by_holder)?.map(|(_, by)| by.author).unwrap_or_default())
    }

    /// Works out what `commits`, which are newest first, do to each file. If they are a whole branch, `fork` is the
    /// tree that it builds on. Otherwise each file is compared before and after the commits that change it.
    pub fn edits_of(
        &self,
        target: &Target<'_>,
        commits: &[Rc<TargetCommit>],
        fork: Option<ObjectId>,
    ) -> Result<BTreeMap<String, FileEdit>> {
        let mut edits = BTreeMap::new();
        if let (Some(fork), Some(tip)) = (fork, commits.first()) {
            for file in self.trees.changed(fork, tip.tree)? {
                let before = vec![self.trees.file(fork, &file)?];
                let after = self.trees.file(tip.tree, &file)?;
                edits.insert(file, FileEdit { before, after, commit: tip.id });
            }
        }
        for commit in commits.iter().rev() {
            let [parent] = commit.parents[..] else { continue };
            let parent_tree = target.tree_of(parent)?;
            for file in target.changes(commit)?.iter() {
                if fork.is_none() {
                    let after = self.trees.file(commit.tree, file)?;
                    let before = edits.remove(file).map(|earlier| earlier.before).unwrap_or_default();
                    edits.insert(file.clone(), FileEdit { before, after, commit: commit.id });
                }
                let Some(edit) = edits.get_mut(file) else { continue };
                let before = self.trees.file(parent_tree, file)?;
                if edit.before.len() == MOST_STATES {
                    edit.before.remove(1);
                }
                if !edit.before.contains(&before) {
                    edit.before.push(before);
                }
            }
        }
        edits.retain(|_, edit| edit.before.first() != Some(&edit.after));
        Ok(edits)
    }
}

impl<'a> Search<'_, 'a> {
    fn all_targets(&self) -> impl Iterator<Item = &Since<'_, 'a>> {
        [&self.own].into_iter().chain(&self.others)
    }

    /// Whether a commit's author or committer seems to be the reservation's holder.
    fn is_holder(&self, person: &Signature) -> bool {
        person.resembles(&self.writer) || self.claim.holder.is_login_of(person)
    }

    /// Whether a commit's subject says that it merged the reservation's branch. It is `None` if it names no branch.
    fn names_branch(&self, commit: &TargetCommit) -> Option<bool> {
        merged_branch(&commit.subject).map(|merged| self.view.id_rules.is_for(self.claim, &merged.name))
    }

    /// Lists the recorded changes that `commit` may be part of, going by its dates and its files.
    fn changes_with(&self, commit: &TargetCommit) -> impl Iterator<Item = &RecordedChange> {
        self.recorded.iter().filter_map(move |(part, change)| {
            let is_in_part = |file: &String| part.contains(&PathKey::new(file));
            let changes_part = || self.own.target.changes(commit).is_ok_and(|files| files.iter().any(is_in_part));
            (commit.parents.len() == 1 && change.commits.iter().any(|dates| dates.fit(commit)) && changes_part())
                .then_some(*change)
        })
    }

    /// Whether `commit` was made after the holder's last command, and changes a file that was uncommitted then.
    fn commits_recorded_edit(&self, commit: &TargetCommit) -> bool {
        let files = self.own.target.changes(commit).unwrap_or_default();
        let mut uncommitted = self.recorded.iter().filter(|(_, change)| change.stage == Stage::Uncommitted);
        commit.authored_at >= self.claim.term.claimed_at
            && uncommitted.any(|(part, _)| files.iter().any(|file| part.contains(&PathKey::new(file))))
    }

    /// Whether `commit` is one of the recorded commits, although it was not found on the work's branch.
    ///
    /// A date tells commits apart only if its second was over when it was recorded, because otherwise the holder's next
    /// commit may have it too. Work that has no branch is made on the target itself, so no such other commit is
    /// expected.
    fn is_known_by_date(&self, commit: &TargetCommit) -> bool {
        let is_date_unique = commit.authored_at < self.claim.term.claimed_at || self.claim.details.branch.is_none();
        is_date_unique && commit.author.email == self.writer.email && self.changes_with(commit).next().is_some()
    }

    /// Whether the record is brought up to date by each of the holder's pushes.
    fn follows_pushes(&self) -> bool {
        self.claim.details.work.as_ref().is_some_and(|work| work.follows_pushes)
    }

    /// Whether a commit on a target is a recorded commit, or a rebased copy of one. If pushes are recorded, a copy of a
    /// commit that was never pushed is something else, such as one part of it that the holder has picked out.
    fn is_recorded_or_rebased(&self, commit: &TargetCommit) -> bool {
        let is_same = |change: &RecordedChange| {
            !self.follows_pushes() || change.stage == Stage::Pushed || change.commits.contains(&CommitDates::of(commit))
        };
        self.is_known_by_date(commit) && self.changes_with(commit).any(is_same)
    }

    /// Finds every version of the work that anybody can see.
    fn find(&self) -> Result<Vec<Found>> {
        let branches = &self.merges.branches;
        let mut found = Vec::new();
        for branch in branches.tips_for(self.claim, &self.view.id_rules)? {
            let is_live = !branches.is_gone(&branch.name)?;
            match self.at_tip(branch.commit) {
                Ok(version) => found.extend(version.map(|version| Found {
                    is_live,
                    branch: is_live.then_some(branch.name),
                    ..version
                })),
                // A branch that is still there may have unmerged work, so nothing can be proved without it.
                Err(cause) if is_live => return Err(cause),
                Err(_) => {}
            }
        }
        if let Some(accepted) = self.claim.details.work.as_ref().and_then(|work| work.accepted) {
            if self.merges.checkout.repo.commit(accepted)?.is_none() {
                self.merges.missing.borrow_mut().commits.insert(accepted);
            }
            found.extend(self.at_tip(accepted).ok().flatten());
        }
        // A fork may have been pushed to since the record was written. Then only a pull request shows all that it has.
        let is_unseen =
            self.claim.details.branch.as_ref().is_some_and(|branch| branch.is_on_fork) && !self.follows_pushes();
        for since in self.all_targets() {
            for step in since.steps.iter().filter(|step| self.names_branch(step) == Some(true)) {
                let [first, second] = step.parents[..] else { continue };
                let shown = || self.pull_request(merged_pull_request(&step.subject)?);
                let tip = if is_unseen { shown() } else { Some(second) };
                found.extend(tip.and_then(|tip| self.branch_at(since.target, tip, Some(first)).ok().flatten()));
            }
            let dated = since.commits.iter().filter(|commit| !is_unseen && self.is_recorded_or_rebased(commit));
            found.extend(self.selection(dated.cloned().collect()).ok().flatten());
        }
        found.extend(self.pull_requests()?);
        Ok(found)
    }

    /// Returns the head of a pull request. If this clone has never asked for it, it is noted as missing.
    fn pull_request(&self, number: u64) -> Option<ObjectId> {
        let head = self.merges.branches.pull_request(number);
        self.merges.missing.borrow_mut().pull_requests.extend(head.is_none().then_some(number));
        head?
    }

    /// Finds the pull requests that have been squashed into a target, and that have a recorded commit.
    fn pull_requests(&self) -> Result<Vec<Found>> {
        let mut squashes = Vec::new();
        for since in self.all_targets() {
            for step in since.steps.iter().rev() {
                let Some(number) = squashed_pull_request(&step.subject) else { continue };
                let files = since.target.changes(step).unwrap_or_default();
                let pushed = self.recorded.iter().filter(|(_, change)| !change.commits.is_empty());
                if pushed.clone().any(|(part, _)| files.iter().any(|file| part.contains(&PathKey::new(file)))) {
                    squashes.push((!self.is_holder(&step.author), number));
                }
            }
        }
        squashes.sort_by_key(|&(is_by_another, _)| is_by_another);
        let is_recorded = |commit: &Rc<TargetCommit>| {
            self.is_known_by_date(commit)
                || (self.is_holder(&commit.author)
                    && self.changes_with(commit).any(|change| change.stage == Stage::Pushed))
        };
        let mut found = Vec::new();
        for (_, number) in squashes.into_iter().take(MOST_PULL_REQUESTS) {
            let version = self.pull_request(number).and_then(|head| self.at_tip(head).ok().flatten());
            found.extend(version.filter(|version| version.commits.iter().any(is_recorded)));
        }
        Ok(found)
    }

    /// Finds the versions that only the holder's worktree can see.
    fn find_local(&self, tip: &Reservation, local: &LocalWork) -> Result<Vec<Found>> {
        let Some(local_tip) = local.tip else { return Ok(Vec::new()) };
        let mut found = Vec::from_iter(self.at_tip(local_tip)?.map(|version| Found { is_live: true, ..version }));
        // After a fast-forward or a rebase, nothing but the reflog tells the work's commits from the target's own.
        let began = self.merges.began(tip)?;
        let mut made_here = Vec::new();
        for &id in &local.made_here {
            let Some(commit) = read_commit(&self.merges.checkout.repo, id)? else { continue };
            if commit.at >= began || self.changes_with(&commit).next().is_some() {
                made_here.push(commit);
            }
        }
        found.extend(self.selection(made_here)?);
        Ok(found)
    }

    /// Returns the version at a commit that is, or was, the tip of the work's branch.
    fn at_tip(&self, tip: ObjectId) -> Result<Option<Found>> {
        let target = self.own.target;
        if let Some(unmerged) = self.branch_at(target, tip, None)? {
            return Ok(Some(unmerged));
        }
        // The target has the tip. The branch may have been merged, or may just have been brought up to date.
        let brings_tip =
            |step: &&Rc<TargetCommit>| step.id != tip && target.brought_by(step).iter().any(|commit| commit.id == tip);
        let merge = self.own.steps.iter().find(brings_tip);
        if let Some(merge) = merge.filter(|merge| self.names_branch(merge) != Some(false)) {
            return self.branch_at(target, tip, merge.parents.first().copied());
        }
        // After a fast-forward, the work is the holder's commits from the first one that the record accounts for.
        let new_commit = |id: &ObjectId| self.own.commits.iter().find(|commit| commit.id == *id).cloned();
        let history = std::iter::successors(new_commit(&tip), |commit| new_commit(commit.parents.first()?));
        let mut commits: Vec<_> = history.take_while(|commit| self.is_holder(&commit.author)).collect();
        let first_recorded = commits
            .iter()
            .rposition(|commit| self.changes_with(commit).next().is_some() || self.commits_recorded_edit(commit));
        commits.truncate(first_recorded.map_or(0, |position| position + 1));
        // What another branch's merge brought may be that branch's own work, unless it is recorded.
        commits.retain(|commit| merge.is_none() || self.changes_with(commit).next().is_some());
        self.selection(commits)
    }

    /// Returns the version that is made of the commits which `tip` has and `target` lacks, or lacked at `earlier`.
    fn branch_at(&self, target: &Target<'_>, tip: ObjectId, earlier: Option<ObjectId>) -> Result<Option<Found>> {
        let (commits, fork) = target.own_commits_before(tip, earlier)?;
        if commits.is_empty() {
            return Ok(None);
        }
        let edits = self.merges.edits_of(target, &commits, Some(fork.tree))?;
        Ok(Some(Found { commits, edits, is_whole: true, is_live: false, branch: None }))
    }

    /// Returns the version that is made of just these commits.
    fn selection(&self, commits: Vec<Rc<TargetCommit>>) -> Result<Option<Found>> {
        if commits.is_empty() {
            return Ok(None);
        }
        let edits = self.merges.edits_of(self.own.target, &commits, None)?;
        Ok(Some(Found { commits, edits, is_whole: false, is_live: false, branch: None }))
    }

    /// Describes one of `all` the versions for the rule.
    fn describe<'f>(&self, found: &'f Found, all: &[Found]) -> Result<KnownVersion<'f>> {
        let mut commits = Vec::new();
        for commit in found.commits.iter().filter(|commit| commit.parents.len() == 1) {
            let files = self.own.target.changes(commit)?.iter().map(|file| PathKey::new(file)).collect();
            commits.push(WorkCommit { commit, files, is_holders: self.is_holder(&commit.author) });
        }
        let mut files = BTreeMap::new();
        for (file, edit) in &found.edits {
            let landing = self.landing(file, edit)?;
            // Two files whose names differ only in case have one key, and the one that is not merged must count.
            if landing != Landing::Earlier && matches!(files.get(&PathKey::new(file)), None | Some(Landing::Merged(_)))
            {
                files.insert(PathKey::new(file), landing);
            }
        }
        let is_current = (found.is_whole || found.is_live) && !all.iter().any(|other| found.is_replaced_by(other));
        Ok(KnownVersion { commits, files, is_current, branch: found.branch.as_deref() })
    }

    /// Finds out what the work's own target has done with an edit, or else whether another target has merged it.
    fn landing(&self, file: &str, edit: &FileEdit) -> Result<Landing> {
        let own = self.merges.landing(&self.own, file, edit)?;
        if matches!(own, Landing::Missing | Landing::Unclear) {
            for since in &self.others {
                if let merged @ Landing::Merged(_) = self.merges.landing(since, file, edit)? {
                    return Ok(merged);
                }
            }
        }
        Ok(own)
    }

    /// Whether some target has changed a reserved path since the reservation began.
    fn is_changed(&self, path: &RepoPath) -> bool {
        self.all_targets().any(|since| since.tree.is_none_or(|tree| self.merges.differs(tree, since.target, path)))
    }

    /// Describes the commit that has closed the ticket since the reservation began, unless it has been reverted.
    fn closing(&self) -> Result<Option<ClosingFacts>> {
        let closing = self.view.closings.get(&self.claim.record);
        let Some((closing, target)) = closing.zip(self.merges.default_target()) else { return Ok(None) };
        let mut timeline = target.timeline.borrow_mut();
        timeline.extend_to(closing.at)?;
        let Some((commit, position)) = timeline.get(closing.commit).zip(timeline.position(closing.commit)) else {
            return Ok(None);
        };
        let is_in_base = self.claim.details.base.is_some_and(|base| timeline.reachable(base)[position]);
        let later = timeline.since(closing.at);
        drop(timeline);
        // Reverting a merge undoes every commit that it brought.
        let is_undone = |undone: &TargetCommit| later.iter().any(|later| later.undoes(undone));
        let mut undone_merges = later.iter().filter(|merge| merge.parents.len() > 1 && is_undone(merge));
        let brought_it = |merge| target.brought_by(merge).iter().any(|brought| brought.id == commit.id);
        if is_in_base || is_undone(&commit) || undone_merges.any(brought_it) {
            return Ok(None);
        }
        let may_be_squash = self.is_holder(&commit.author)
            && commit.authored_at > self.claim.term.claimed_at
            && self.changes_with(&commit).next().is_none();
        let files = if may_be_squash { target.changes(&commit).unwrap_or_default() } else { Rc::default() };
        let squashed = files.iter().map(|file| PathKey::new(file)).collect();
        Ok(Some(ClosingFacts { merge: commit.as_merge(), squashed }))
    }
}
