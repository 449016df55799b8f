//! Which of a reservation's paths have been merged, judged by the work that it records.
//!
//! A merge frees a path when a target branch has taken the holder's work on that path. It ends the whole reservation
//! only when none of the work that the holder's last command saw is left over.
//!
//! Content decides wherever it can. Where it cannot, the holder's authorship or a merge message may, but never against
//! work that is known to be left over. Whatever is still ambiguous stays reserved.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::merged::Attribution;
use crate::claim::data::content::{Mark, Text};
use crate::claim::data::history::TargetCommit;
use crate::claim::data::holder::Holder;
use crate::claim::data::message::Claim;
use crate::claim::data::path::RepoPath;
use crate::claim::data::recorded_work::{RecordedChange, RecordedWork, StepMarks};
use crate::claim::data::reservation::{Merge, MergeState};
use crate::object::ObjectId;

/// How many commits of other people are searched for the holder's lines, at each end of a path's history.
const OTHERS_SEARCHED: usize = 8;

/// What one commit or branch does to one file. A file that does not exist has no blob.
#[derive(Clone, Debug)]
pub struct FileEdit {
    pub old: Option<ObjectId>,
    pub new: Option<ObjectId>,
}

/// The edit to each file, by its path.
pub type FileEdits = BTreeMap<String, FileEdit>;

/// One step that a target branch itself took: a merge, a squash, or a commit that was pushed to it.
pub struct Landing {
    pub commit: Rc<TargetCommit>,
    /// The commits that it brought in. A commit that is no merge brings in only itself.
    pub brought: Rc<[Rc<TargetCommit>]>,
    /// What it does to the files that matter for this reservation.
    pub edits: FileEdits,
    /// Whether it is the holder's work by its authors, by the branch that it names, or by closing the ticket.
    pub is_attributed: bool,
    /// Whether its message names the reservation's branch or ticket.
    pub names_the_work: bool,
}

impl Attribution<'_> {
    /// Builds a [`Landing`], and decides whether it can be attributed to the holder.
    pub fn landing(&self, commit: Rc<TargetCommit>, brought: Rc<[Rc<TargetCommit>]>, edits: FileEdits) -> Landing {
        let is_closing = brought.iter().chain([&commit]).any(|commit| Some(commit.id) == self.closed_by);
        let is_by_holder = brought.iter().any(|commit| self.is_holders(commit));
        // Anybody's fork can have a branch of the same name.
        let owner = self.merged_by(&commit).and_then(|merged| Holder::named(&merged.owner?));
        let is_from_authors_fork =
            owner.is_some_and(|owner| brought.iter().any(|commit| owner.is_login_of(&commit.author)));
        let names_the_work = is_closing || (self.names_own_branch(&commit) && (is_by_holder || !is_from_authors_fork));
        let is_attributed =
            !commit.is_revert() && (names_the_work || (is_by_holder && !self.names_other_branch(&commit)));
        Landing { commit, brought, edits, is_attributed, names_the_work }
    }
}

/// The work's branch on the reservation remote.
pub enum BranchState {
    /// This clone has not seen it, or it is in a fork, or the work has no branch.
    Unseen,
    /// The remote has deleted it, or a target has all of its commits. No unmerged work is published on it.
    Finished,
    /// The branch is on the remote, and has commits that no target has.
    Open(OpenBranch),
}

/// A branch on the remote with commits that no target has.
pub struct OpenBranch {
    pub name: String,
    /// Its commits that no target has, newest first.
    pub commits: Vec<Rc<TargetCommit>>,
    /// What they do to each file, taken together.
    pub edits: FileEdits,
}

/// What a shallow clone knows when it lacks the commits since the reservation began.
pub struct ShallowTip {
    /// The target's commit that the clone does have.
    pub commit: Merge,
    /// The blob that this commit has at each reserved path.
    pub files: BTreeMap<String, Option<ObjectId>>,
}

/// Everything that the rule looks at.
pub struct WorkFacts<'a> {
    pub claim: &'a Claim,
    pub work: &'a RecordedWork,
    /// For each target, its steps since the reservation began that change a file that matters, oldest first.
    pub targets: Vec<Vec<Landing>>,
    pub branch: BranchState,
    pub shallow_tip: Option<ShallowTip>,
    /// Returns the text of a blob. That is unknown for one that is binary, very large, or missing from a partial clone.
    pub text: &'a dyn Fn(Option<ObjectId>) -> Option<Rc<Text>>,
    /// Returns the blob that a commit has at a path.
    pub blob: &'a dyn Fn(&TargetCommit, &str) -> Option<ObjectId>,
}

/// The files that a recorded change is about.
#[derive(Clone, Copy)]
enum Scope<'a> {
    Path(&'a RepoPath),
    OutsideOf(&'a [RepoPath]),
    Everything,
}

impl Scope<'_> {
    fn contains(self, file: &str) -> bool {
        let covers = |path: &RepoPath| {
            file.strip_prefix(path.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        match self {
            Self::Path(path) => covers(path),
            Self::OutsideOf(footprint) => !footprint.iter().any(covers),
            Self::Everything => true,
        }
    }

    /// Lists those of `edits` that are to files in this scope.
    fn edits_in(self, edits: &FileEdits) -> impl Iterator<Item = (&str, &FileEdit)> {
        edits.iter().filter(move |(file, _)| self.contains(file)).map(|(file, edit)| (file.as_str(), edit))
    }
}

impl WorkFacts<'_> {
    /// Decides which of the reserved paths have been merged, and whether that ends the whole reservation.
    pub fn judge(&self) -> MergeState {
        let published = self.published_files();
        let mut freed = Vec::new();
        let mut merges = Vec::new();
        let mut is_work_left = published.values().any(Option::is_none);
        for path in &self.claim.footprint {
            let change = self.work.by_path.get(path);
            match self.merge_of(Scope::Path(path), change, &published) {
                Some(merge) => {
                    freed.push(path.clone());
                    merges.push(merge);
                }
                None => is_work_left |= change.is_some(),
            }
        }
        let outside = Scope::OutsideOf(&self.claim.footprint);
        for (part, change) in [(outside, &self.work.elsewhere), (Scope::Everything, &self.work.whole)] {
            let merge = change.as_ref().and_then(|change| self.merge_of(part, Some(change), &published));
            is_work_left |= change.is_some() && merge.is_none();
            merges.extend(merge);
        }
        // Without a record for each path, unpublished work may be on any of them.
        if self.work.whole.is_some() {
            freed.clear();
        }
        let branch = match &self.branch {
            BranchState::Open(branch) if published.values().any(Option::is_none) => Some(branch.name.as_str().into()),
            _ => None,
        };
        match merges.into_iter().max_by_key(|merge| merge.at) {
            Some(last) if !is_work_left && !self.work.is_inherited => MergeState::Merged(last),
            _ if !freed.is_empty() => MergeState::PartlyMerged { paths: freed, branch },
            _ => branch.map_or(MergeState::Unknown, MergeState::Unmerged),
        }
    }

    /// Lists the landings on each target that change this part, without those that have been reverted since.
    fn unreverted_landings(&self, part: Scope<'_>) -> Vec<&Landing> {
        let mut standing = Vec::new();
        for landings in &self.targets {
            let mut remaining =
                Vec::from_iter(landings.iter().filter(|landing| part.edits_in(&landing.edits).next().is_some()));
            let mut of_target = Vec::new();
            // Going backwards, a revert that has itself been reverted is removed before it can remove anything.
            while let Some(last) = remaining.pop() {
                if let Some(undone) = remaining.iter().rposition(|earlier| undoes(last, earlier, part)) {
                    remaining.remove(undone);
                }
                of_target.push(last);
            }
            standing.extend(of_target.into_iter().rev());
        }
        standing
    }

    /// Finds the merge that took the work on one part. With no recorded `change`, only the branch can show any work.
    /// `published` is the result of [`Self::published_files`].
    fn merge_of(
        &self,
        part: Scope<'_>,
        change: Option<&RecordedChange>,
        published: &BTreeMap<&str, Option<Merge>>,
    ) -> Option<Merge> {
        let mut of_branch = None;
        for (_, merge) in published.iter().filter(|(file, _)| part.contains(file)) {
            // Published work that is still unmerged outweighs everything else.
            of_branch = Some((*merge)?);
        }
        let Some(change) = change else { return of_branch };
        if of_branch.is_some() && (change.is_published || self.reached_the_branch(part, change)) {
            return of_branch;
        }
        let landings = self.unreverted_landings(part);
        let found = self.by_content(part, change, &landings).or_else(|| self.by_attribution(part, change, &landings));
        found.map(|landing| landing.commit.as_merge()).or_else(|| self.in_shallow_tip(part, change))
    }

    /// Whether work that was unpublished at the holder's last command has been pushed to the branch since.
    fn reached_the_branch(&self, part: Scope<'_>, change: &RecordedChange) -> bool {
        let BranchState::Open(branch) = &self.branch else { return false };
        let edits = Vec::from_iter(part.edits_in(&branch.edits));
        // If the whole change was unpublished, then whatever the branch now does to those files came from it.
        let is_first_push =
            !change.has_steps && branch.commits.iter().any(|commit| commit.at >= self.claim.term.claimed_at);
        self.passes_through(&branch.commits, &edits, change)
            || (edits.len() >= change.files && (is_first_push || self.adds_lines(&edits, change, false)))
    }

    /// Whether any of `commits` has the edited files exactly as the holder's last command saw them.
    fn passes_through(
        &self,
        commits: &[Rc<TargetCommit>],
        edits: &[(&str, &FileEdit)],
        change: &RecordedChange,
    ) -> bool {
        let content =
            |commit: &TargetCommit| Mark::of_files(edits.iter().map(|&(file, _)| (file, (self.blob)(commit, file))));
        edits.len() == change.files && commits.iter().any(|commit| Some(content(commit)) == change.content)
    }

    /// Returns the text before and after each of these edits, where both are known.
    fn texts_of(&self, edits: &[(&str, &FileEdit)]) -> Vec<(Rc<Text>, Rc<Text>)> {
        edits.iter().filter_map(|(_, edit)| (self.text)(edit.old).zip((self.text)(edit.new))).collect()
    }

    /// Whether these edits add the lines that were sampled from the last step, and have the first step too. Unless `all`
    /// are asked for, one line of each step is enough, because a review may have changed the others.
    fn adds_lines(&self, edits: &[(&str, &FileEdit)], change: &RecordedChange, all: bool) -> bool {
        let texts = self.texts_of(edits);
        let is_added = |line: &Mark| is_added(&texts, *line);
        let has = |step: &StepMarks| match step.lines.as_slice() {
            [] => step.place.is_none_or(|place| is_changed(&texts, place)),
            lines if all => lines.iter().all(is_added),
            lines => lines.iter().any(is_added),
        };
        !change.last_step.lines.is_empty() && has(&change.last_step) && has(&change.first_step)
    }

    /// Finds a landing whose content is the recorded work.
    fn by_content<'l>(
        &self,
        part: Scope<'_>,
        change: &RecordedChange,
        landings: &[&'l Landing],
    ) -> Option<&'l Landing> {
        // A rebase lands the work one commit at a time, so the holder's landings are also taken together.
        let mut holders_so_far = FileEdits::new();
        for (position, &landing) in landings.iter().enumerate() {
            let edits = Vec::from_iter(part.edits_in(&landing.edits));
            let is_near_an_end = position < OTHERS_SEARCHED || position + OTHERS_SEARCHED >= landings.len();
            let has_all_lines =
                || is_near_an_end && edits.len() >= change.files && self.adds_lines(&edits, change, true);
            if Some(content_of(&edits)) == change.content
                || self.passes_through(&landing.brought, &edits, change)
                || has_all_lines()
            {
                return Some(landing);
            }
            if landing.is_attributed {
                for (file, edit) in edits {
                    holders_so_far.entry(file.to_owned()).or_insert(edit.clone()).new = edit.new;
                }
                let edits = Vec::from_iter(part.edits_in(&holders_so_far));
                if Some(content_of(&edits)) == change.content
                    || (edits.len() >= change.files && self.adds_lines(&edits, change, false))
                {
                    return Some(landing);
                }
            }
        }
        None
    }

    /// Finds a landing that must be a later form of the recorded work, although none of its content is recognised.
    fn by_attribution<'l>(
        &self,
        part: Scope<'_>,
        change: &RecordedChange,
        landings: &[&'l Landing],
    ) -> Option<&'l Landing> {
        let was_pushed_and_finished = change.is_published && matches!(self.branch, BranchState::Finished);
        // While the branch is open, it shows the work better than any guess could.
        if matches!(self.branch, BranchState::Open(_)) {
            return None;
        }
        let mut files = BTreeSet::new();
        let mut last = None;
        for &landing in landings.iter().filter(|landing| landing.is_attributed) {
            let edits = Vec::from_iter(part.edits_in(&landing.edits));
            let is_earlier_step = Some(content_of(&edits)) == change.earlier_content;
            let could_have_it = landing.commit.at >= self.claim.term.claimed_at && self.has_each_step(&edits, change);
            if !is_earlier_step && (was_pushed_and_finished || could_have_it) {
                files.extend(edits.iter().map(|&(file, _)| file));
                last = Some(landing);
            }
        }
        last.filter(|_| files.len() >= change.files)
    }

    /// Whether these edits have some form of both the first and the last step of the work. An edit at another place in the
    /// same file is other work, and an early step may have been merged without the rest.
    fn has_each_step(&self, edits: &[(&str, &FileEdit)], change: &RecordedChange) -> bool {
        if !change.has_steps && change.last_step == StepMarks::default() {
            // A binary file has neither lines nor places.
            return change.content.is_some();
        }
        let texts = self.texts_of(edits);
        let has = |step: &StepMarks| {
            step.place.is_some_and(|place| is_changed(&texts, place))
                || step.lines.iter().any(|&line| is_added(&texts, line))
        };
        has(&change.last_step) && (!change.has_steps || has(&change.first_step))
    }

    /// Looks for the work in the tip of a shallow clone, which has no history to search. Only a change to a single file
    /// can be recognised there.
    fn in_shallow_tip(&self, part: Scope<'_>, change: &RecordedChange) -> Option<Merge> {
        let ShallowTip { commit: tip, files } = self.shallow_tip.as_ref()?;
        let Scope::Path(path) = part else { return None };
        if change.files != 1 {
            return None;
        }
        let edit = FileEdit { old: None, new: *files.get(path.as_str())? };
        let edits = [(path.as_str(), &edit)];
        (Some(content_of(&edits)) == change.content || self.adds_lines(&edits, change, true)).then_some(*tip)
    }

    /// Says, for each file that the open branch changes, which merge has taken that change, if any has.
    fn published_files(&self) -> BTreeMap<&str, Option<Merge>> {
        let BranchState::Open(branch) = &self.branch else { return BTreeMap::new() };
        let mut files = BTreeMap::new();
        for (file, edit) in &branch.edits {
            let landings =
                RepoPath::parse(file).map(|path| self.unreverted_landings(Scope::Path(&path))).unwrap_or_default();
            let has_edit = |blob| self.has_edit(blob, edit);
            let taken = landings
                .iter()
                .find(|landing| landing.edits.get(file).is_some_and(|its| has_edit(its.new) && !has_edit(its.old)));
            files.insert(file.as_str(), taken.map(|landing| landing.commit.as_merge()));
        }
        if files.values().any(Option::is_none)
            && let Some(squash) = self
                .unreverted_landings(Scope::Everything)
                .into_iter()
                .find(|landing| self.is_tidied_squash(landing, branch))
        {
            files.values_mut().for_each(|merge| *merge = Some(squash.commit.as_merge()));
        }
        files
    }

    /// Whether the version of a file in `blob` includes all of `edit`.
    fn has_edit(&self, blob: Option<ObjectId>, edit: &FileEdit) -> bool {
        if blob == edit.new || blob == edit.old {
            return blob == edit.new;
        }
        match [blob, edit.old, edit.new].map(self.text) {
            [Some(text), Some(old), Some(new)] => edit.new.is_some() && text.has_edit(&old, &new),
            _ => false,
        }
    }

    /// Whether a landing is the whole branch, with some lines rewritten by whoever squashed it.
    ///
    /// A cherry-pick of some of its commits also lacks lines, but has nothing of its own in their place. A separate fix
    /// by the holder has lines of its own, but none of the branch's.
    fn is_tidied_squash(&self, landing: &Landing, branch: &OpenBranch) -> bool {
        let is_after_last_commit = branch.commits.iter().all(|commit| commit.at <= landing.commit.at);
        if !landing.is_attributed || !is_after_last_commit {
            return false;
        }
        let mut has_branchs_lines = false;
        for (file, edit) in &branch.edits {
            let Some(squashed) = landing.edits.get(file) else { return false };
            if self.has_edit(squashed.new, edit) {
                has_branchs_lines = true;
                continue;
            }
            let versions = [edit.old, edit.new, squashed.old, squashed.new].map(self.text);
            let [Some(base), Some(tip), Some(before), Some(after)] = versions else { return false };
            let steps = Vec::from_iter(branch.commits.iter().map(|commit| (self.blob)(commit, file)));
            let steps_texts = Vec::from_iter(steps.iter().filter_map(|&blob| (self.text)(blob)));
            let added = tip.lines_not_in(&base);
            let missing = added.iter().filter(|&&line| !after.has_line(line)).count();
            let is_new = |line: &Mark| !steps_texts.iter().any(|step| step.has_line(*line));
            let rewritten = after.lines_not_in(&before).into_iter().filter(is_new).count();
            let mut removed = steps_texts.iter().chain([&base]).flat_map(|step| step.lines_not_in(&tip));
            if steps.contains(&squashed.new) || missing > rewritten || removed.any(|line| after.has_line(line)) {
                return false;
            }
            has_branchs_lines |= missing < added.len();
        }
        let has_a_subject =
            branch.commits.iter().any(|commit| landing.commit.subject.starts_with(&format!("{} (#", commit.subject)));
        has_branchs_lines || landing.names_the_work || has_a_subject
    }
}

/// Whether any of these pairs of old and new text gains `line`.
fn is_added(texts: &[(Rc<Text>, Rc<Text>)], line: Mark) -> bool {
    texts.iter().any(|(old, new)| new.has_line(line) && !old.has_line(line))
}

/// Whether any of these pairs of old and new text has an edit at `place`.
fn is_changed(texts: &[(Rc<Text>, Rc<Text>)], place: Mark) -> bool {
    texts.iter().any(|(old, new)| old.has_place(place) && !new.has_place(place))
}

/// Fingerprints the files as these edits leave them.
fn content_of(edits: &[(&str, &FileEdit)]) -> Mark {
    Mark::of_files(edits.iter().map(|&(file, edit)| (file, edit.new)))
}

/// Whether `later` reverts `earlier`, by its message or by putting back the same content.
fn undoes(later: &Landing, earlier: &Landing, part: Scope<'_>) -> bool {
    let restores = |(file, edit): (&str, &FileEdit)| later.edits.get(file).is_some_and(|back| back.new == edit.old);
    let says_so =
        |revert: &Rc<TargetCommit>| earlier.brought.iter().chain([&earlier.commit]).any(|commit| revert.undoes(commit));
    part.edits_in(&earlier.edits).all(restores) || later.brought.iter().chain([&later.commit]).any(says_so)
}
