//! Recording the state of the work in a reservation, so that others can later tell how much of it has been merged.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::branch::CurrentBranch;
use crate::claim::data::content::{Mark, Text};
use crate::claim::data::details::Details;
use crate::claim::data::message::{Claim, MESSAGE_LIMIT};
use crate::claim::data::ownership::Viewer;
use crate::claim::data::path::PathIndex;
use crate::claim::data::record::RecordId;
use crate::claim::data::recorded_work::{RecordedChange, RecordedWork, StepMarks};
use crate::claim::data::view::View;
use crate::error::Result;
use crate::git::{Current, Remote, blob_id};
use crate::local::FILE_LIMIT;
use crate::object::ObjectId;
use crate::view::Merges;

/// How many lines are sampled from one step of the work.
const LINES_SAMPLED: usize = 2;
/// The most uncommitted files that are read. Beyond that, the work has no fingerprint until it is committed.
const MOST_FILES_READ: usize = 1000;

/// One version of a file.
#[derive(Clone)]
enum Version {
    /// A blob in the repository, or no file at all.
    Stored(Option<ObjectId>),
    /// Content that is only on disk, with the id that it would have.
    OnDisk(Option<ObjectId>, Rc<[u8]>),
    Unknown,
}

impl Version {
    /// Returns the blob's id, `Some(None)` if there is no file, and `None` if the version is unknown.
    fn blob(&self) -> Option<Option<ObjectId>> {
        match self {
            Self::Stored(blob) | Self::OnDisk(blob, _) => Some(*blob),
            Self::Unknown => None,
        }
    }

    fn text(&self, merges: &Merges<'_>) -> Option<Rc<Text>> {
        match self {
            Self::Stored(blob) => merges.text(*blob),
            Self::OnDisk(_, bytes) => Text::of(bytes).map(Rc::new),
            Self::Unknown => None,
        }
    }
}

/// One commit, or all the uncommitted changes: the files that it changes, each with its version before and after.
type Step = BTreeMap<String, (Version, Version)>;

/// The commits and uncommitted changes of the work, with the versions of each file that they change.
struct WorkState<'m, 'c> {
    merges: &'m Merges<'c>,
    /// The steps of the work, newest first.
    steps: Vec<Step>,
    /// The files that really differ from where the work started, each with its version then and now.
    files: Step,
    /// The tree of the work's branch on the reservation remote.
    published: Option<ObjectId>,
}

impl CurrentBranch<'_> {
    /// Writes the work's target, and the state of the work, into a claim that is about to be pushed.
    ///
    /// If this worktree does not have the claim's branch, as after a take-over, the earlier record is kept.
    pub fn record_work(&self, claim: &mut Claim, view: &View, viewer: &Viewer, merges: &Merges<'_>) -> Result<()> {
        // A lane records no work, because its last commit closes its record, and every version of git-abcd sees that.
        if claim.details.base.is_none() || self.lane.as_ref() == Some(&claim.record) || !self.has(&claim.record) {
            claim.details.work = None;
            return Ok(());
        }
        let branch = self.for_record(&claim.record)?;
        let pushed_as = branch.work_branch(view)?;
        let Some(target) = branch.target(merges)?.filter(|_| pushed_as == claim.details.branch) else { return Ok(()) };
        retarget(claim, merges.name_unless_default(target), target.commit);
        let published = match pushed_as.filter(|branch| !branch.is_on_fork) {
            Some(branch) => merges.branches.tip(&branch.name)?,
            None => None,
        };
        let state = branch.work_state(view, viewer, merges, published)?;
        let mut work = RecordedWork::default();
        let mut unreserved: BTreeSet<&str> = state.files.keys().map(String::as_str).collect();
        let names = Vec::from_iter(unreserved.iter().copied());
        let index = PathIndex::new(&names);
        for path in &claim.footprint {
            let files = BTreeSet::from_iter(index.within(&path.key()).map(|position| names[position]));
            unreserved.retain(|file| !files.contains(file));
            work.by_path.extend(state.describe(&files).map(|change| (path.clone(), change)));
        }
        // An untracked file that nobody reserved, such as one that was dropped, may never be committed.
        let untracked = BTreeSet::from_iter(
            branch.uncommitted()?.iter().filter(|change| change.is_untracked()).map(|change| change.path()),
        );
        let ignored = BTreeSet::from_iter(unreserved.iter().copied().filter(|file| untracked.contains(*file)));
        work.elsewhere = state.describe(&(&unreserved - &ignored));
        work.whole = state.describe(&names.iter().copied().filter(|file| !ignored.contains(file)).collect());
        work.is_inherited = !work.is_empty() && branch.has_only_inherited_work(&claim.record)?;
        claim.details.work = Some(work);
        Ok(())
    }

    /// Whether the branch has nothing beyond another branch of this worktree, which was reserved for other work.
    fn has_only_inherited_work(&self, record: &RecordId) -> Result<bool> {
        let repo = &self.checkout.repo;
        let state = &self.checkout.state;
        let (Some(name), Some(tip)) = (&self.branch, self.tip()?) else { return Ok(false) };
        for other in state.records_with_work_files().iter().filter(|other| *other != record) {
            let Some(other_branch) = state.work_file(other)?.and_then(|file| file.branch).filter(|other| other != name)
            else {
                continue;
            };
            // Both branches are at this commit. This one was created there, so the commits are the other's.
            if repo.resolve(&Remote::head(&other_branch))? == Some(tip) && repo.start_of_branch(name) == Some(tip) {
                return Ok(self.uncommitted()?.is_empty());
            }
        }
        Ok(false)
    }

    /// Reads the work's commits, stashes and uncommitted changes. `published` is the branch's tip on the remote.
    fn work_state<'m, 'c>(
        &self,
        view: &View,
        viewer: &Viewer,
        merges: &'m Merges<'c>,
        published: Option<ObjectId>,
    ) -> Result<WorkState<'m, 'c>> {
        let repo = &self.checkout.repo;
        let stored = |tree: Option<ObjectId>, file: &str| match tree.map(|tree| merges.blob(tree, file)) {
            Some(Ok(blob)) => Version::Stored(blob),
            _ => Version::Unknown,
        };
        let commits = self.own_commits(view, viewer, merges)?;
        let tip = self.tip()?;
        let tip_tree = tip.map(|tip| merges.trees.of(tip)).transpose()?;

        // What is stashed is work too, and nothing is known of how it will end up.
        let mut uncommitted = Step::new();
        for file in self.stashed(merges)? {
            uncommitted.insert(file, (Version::Unknown, Version::Unknown));
        }
        for (position, change) in self.uncommitted()?.iter().enumerate() {
            let size_limit = if position < MOST_FILES_READ { FILE_LIMIT } else { 0 };
            let now = match repo.current(change, size_limit) {
                Current::Deleted => Version::Stored(None),
                Current::Staged(blob) => Version::Stored(Some(blob)),
                Current::OnDisk(bytes) => Version::OnDisk(tip.and_then(|sample| blob_id(&bytes, sample)), bytes.into()),
                Current::Unknown => Version::Unknown,
            };
            let file = change.path().trim_end_matches('/').to_owned();
            uncommitted.insert(file.clone(), (stored(tip_tree, &file), now));
        }
        let mut files = Step::new();
        for file in commits.files.iter().chain(uncommitted.keys()) {
            let now = uncommitted.get(file).map_or_else(|| stored(tip_tree, file), |(_, now)| now.clone());
            files.insert(file.clone(), (stored(commits.start, file), now));
        }
        let mut steps = vec![uncommitted];
        for id in commits.ids {
            let Some(commit) = repo.commit(id)? else { continue };
            // A merge commit only brings in what the target already has.
            let [parent] = commit.parents[..] else { continue };
            let before = merges.trees.of(parent)?;
            let versions =
                |file: String| (file.clone(), (stored(Some(before), &file), stored(Some(commit.tree), &file)));
            steps.push(merges.trees.changed(before, commit.tree)?.into_iter().map(versions).collect());
        }
        Ok(WorkState { merges, steps, files, published: published.and_then(|commit| merges.trees.of(commit).ok()) })
    }
}

/// Points a claim at another target, whose tip becomes its base. The claim is left alone if that already is its target,
/// or if its message would become too long.
fn retarget(claim: &mut Claim, target_name: Option<String>, target_tip: ObjectId) {
    if target_name == claim.details.target {
        return;
    }
    let details = Details { target: target_name, base: Some(target_tip), ..Details::clone(&claim.details) };
    let retargeted = Claim { details: details.into(), ..claim.clone() };
    if retargeted.room_needed() <= MESSAGE_LIMIT {
        *claim = retargeted;
    }
}

impl WorkState<'_, '_> {
    /// Describes the change to some of the changed files. Returns `None` if there are none.
    fn describe(&self, files: &BTreeSet<&str>) -> Option<RecordedChange> {
        if files.is_empty() {
            return None;
        }
        let now = |file: &str| &self.files[file].1;
        let steps = Vec::from_iter(self.steps.iter().filter(|step| files.iter().any(|&file| step.contains_key(file))));
        let content = |version: &dyn Fn(&str) -> Option<Option<ObjectId>>| {
            let blobs = files.iter().map(|&file| Some((file, version(file)?))).collect::<Option<Vec<_>>>()?;
            Some(Mark::of_files(blobs))
        };
        let is_published = |file: &&str| {
            self.published.is_some_and(|tree| {
                self.merges.blob(tree, file).ok().is_some_and(|blob| Some(blob) == now(file).blob())
            })
        };
        let mut change = RecordedChange {
            is_published: files.iter().all(is_published),
            has_steps: steps.len() != 1,
            files: files.len(),
            content: content(&|file| now(file).blob()),
            last_step: steps.first().map(|last| self.marks_of(last, files)).unwrap_or_default(),
            ..RecordedChange::default()
        };
        if let [last, .., first] = steps.as_slice() {
            change.first_step = self.marks_of(first, files);
            change.earlier_content = content(&|file| last.get(file).map_or(now(file), |(before, _)| before).blob());
        }
        Some(change)
    }

    /// Samples what one step did to `files`: a few lines that it added, and the first place that it changed. Changes
    /// that a later step undid are not sampled, because no merge would contain them.
    fn marks_of(&self, step: &Step, files: &BTreeSet<&str>) -> StepMarks {
        const MOST_FILES_TRIED: usize = 8;
        let mut marks = StepMarks::default();
        let edits = step.iter().filter(|(file, _)| files.contains(file.as_str()));
        for (file, (before, after)) in edits.take(MOST_FILES_TRIED) {
            let (start, now) = &self.files[file];
            let [Some(before), Some(after), Some(start), Some(now)] =
                [before, after, start, now].map(|version| version.text(self.merges))
            else {
                continue;
            };
            let added =
                after.lines_not_in(&before).into_iter().filter(|&line| now.has_line(line) && !start.has_line(line));
            marks.lines.extend(added.take(LINES_SAMPLED - marks.lines.len()));
            marks.place = marks.place.or_else(|| start.first_place_changed(&before, [&after, &now]));
            if marks.lines.len() == LINES_SAMPLED {
                break;
            }
        }
        marks
    }
}
