//! What the work has changed, and how far it has got.

use std::collections::HashSet;

use super::branch::CurrentBranch;
use crate::claim::data::ownership::Viewer;
use crate::claim::data::path::RepoPath;
use crate::claim::data::reservation::{MergeState, Reservation};
use crate::claim::data::view::View;
use crate::claim::rules::plan::Progress;
use crate::error::Result;
use crate::local::identity::author;
use crate::object::ObjectId;
use crate::text::Time;
use crate::view::{DefaultBranch, Merges, Trees};

/// The most commits of a branch that are tried for having been squashed in.
const SQUASHED_LIMIT: usize = 50;

/// The changed paths that a footprint can hold, and those that it cannot, with the reason.
#[derive(Default)]
pub struct Changed {
    pub paths: Vec<RepoPath>,
    pub rejected: Vec<(String, &'static str)>,
}

impl Changed {
    pub fn of(paths: Vec<String>) -> Self {
        let mut changed = Self::default();
        for path in paths {
            // Git lists a nested repository as a directory.
            match RepoPath::parse(path.trim_end_matches('/')) {
                Ok(_) if path.contains(char::REPLACEMENT_CHARACTER) => {
                    changed.rejected.push((path, "is not valid UTF-8"))
                }
                Ok(path) => changed.paths.push(path),
                Err(why) => changed.rejected.push((path, why)),
            }
        }
        changed
    }
}

impl CurrentBranch<'_> {
    /// Every path that the work has changed: committed, staged, unsaved or untracked.
    pub fn changed(&self, view: &View, viewer: &Viewer, merges: &Merges<'_>) -> Result<Vec<String>> {
        let mut paths = [self.unsaved()?, self.committed(view, viewer, merges)?].concat();
        paths.sort_unstable();
        paths.dedup();
        Ok(paths)
    }

    /// Whether the work tree's files are this branch's.
    pub(super) fn is_checked_out(&self) -> Result<bool> {
        Ok(self.branch.is_none() || self.checkout.repo.working_branch()? == self.branch)
    }

    fn unsaved(&self) -> Result<Vec<String>> {
        let repo = &self.checkout.repo;
        if !self.is_checked_out()? {
            return Ok(Vec::new());
        }
        repo.unless_merged_in(repo.uncommitted_paths()?, true)
    }

    /// The paths in the commits that are this work's own: not yet merged in any way, and not another holder's.
    pub fn committed(&self, view: &View, viewer: &Viewer, merges: &Merges<'_>) -> Result<Vec<String>> {
        let repo = &self.checkout.repo;
        let Some(tip) = self.tip()?.filter(|&tip| Some(tip) != view.default_tip) else { return Ok(Vec::new()) };
        let Some(default) = view.default_tip else {
            return repo.changed_by_unpublished(tip, &[]);
        };
        let mut commits = repo.commits_of(tip, &[default])?;
        if let Some(&squashed) = commits.iter().take(SQUASHED_LIMIT).find(|&&commit| merges.has(commit)) {
            commits = repo.commits_of(tip, &[default, squashed])?;
        }
        let own_name = self.work_branch(view)?.map(|branch| branch.name);
        let mut theirs = Vec::new();
        for claim in view
            .reservations
            .values()
            .filter(|tip| !commits.is_empty() && viewer.may_take(tip).is_none())
            .filter_map(Reservation::open_claim)
        {
            let tips = merges.branches.tips_for(claim, &view.id_rules)?.into_iter();
            theirs.extend(tips.filter(|tip| Some(&tip.name) != own_name.as_ref()).map(|tip| tip.commit));
        }
        if !theirs.is_empty() {
            theirs.push(default);
            let only_here = HashSet::<ObjectId>::from_iter(repo.commits_of(tip, &theirs)?);
            // Their branch may be the one that was built on ours.
            let me = author(repo.config()?).unwrap_or_default();
            let is_mine =
                |id: ObjectId| repo.authored_commit(id).ok().flatten().is_some_and(|(_, by)| by.resembles(&me));
            commits.retain(|&id| only_here.contains(&id) || is_mine(id));
        }
        repo.changed_by_each(&commits)
    }

    /// Those of `paths` that the default branch has changed since the work left it.
    pub fn behind(&self, paths: &[RepoPath]) -> Result<Vec<RepoPath>> {
        let (repo, default_branch) = (&self.checkout.repo, DefaultBranch::find(self.checkout)?);
        let tips = self.tip()?.zip(default_branch).filter(|(tip, default)| !paths.is_empty() && *tip != default.commit);
        let Some((tip, default)) = tips else { return Ok(Vec::new()) };
        let Some(fork) = repo.merge_base(tip, default.commit)? else { return Ok(Vec::new()) };
        let trees = Trees::new(repo);
        let (fork, own) = (trees.of(fork)?, trees.of(tip)?);
        let is_behind = |path: &str| {
            Result::Ok(trees.differ_at(fork, default.tree, path)? && trees.differ_at(own, default.tree, path)?)
        };
        paths
            .iter()
            .filter_map(|path| is_behind(path.as_str()).map(|behind| behind.then(|| path.clone())).transpose())
            .collect()
    }
}

impl CurrentBranch<'_> {
    /// Says how far the work of `draft` has got. It is a reservation of this copy's that may not have been pushed yet.
    pub fn progress(&self, draft: &Reservation, view: &View, merges: &Merges<'_>, now: Time) -> Result<Progress> {
        let Some(claim) = draft.claim().filter(|_| view.default_tip.is_some()) else { return Ok(Progress::default()) };
        let merged = if let MergeState::Merged(merge) = merges.state_of(draft, &view.id_rules, now) {
            Some(merge)
        } else {
            None
        };
        let repo = &self.checkout.repo;
        let here = self.for_record(&claim.record)?;
        let destination = here.destination(view)?.filter(|(_, name)| view.id_rules.is_for(claim, name));
        let pushed = destination.map(|(remote, name)| repo.resolve(&remote.tracking(&name))).transpose()?.flatten();
        // What is published may have been merged without this copy having heard of it.
        let waiting = pushed.filter(|&pushed| !merges.has(pushed));
        if merged.is_none() && waiting.is_none() {
            return Ok(Progress::default());
        }
        let is_unpushed = |tip: ObjectId| {
            Result::Ok(
                Some(tip) != pushed
                    && !merges.has(tip)
                    && !pushed.map_or(Ok(false), |pushed| repo.is_ancestor(tip, pushed))?,
            )
        };
        let has_more = here.tip()?.map_or(Ok(false), is_unpushed)? || !here.unsaved()?.is_empty();
        let trees = Trees::new(repo);
        let ahead_of = waiting
            .filter(|_| has_more)
            .and_then(|pushed| trees.fingerprint(trees.of(pushed).ok()?, &claim.footprint).ok());
        Ok(Progress { merged, has_more, ahead_of })
    }
}
