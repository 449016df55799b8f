//! Choosing which of a worktree's uncommitted files a merge has to read.

use std::collections::HashMap;
use std::path::Path;

use once_cell::unsync::Lazy;

use super::compare::Meeting;
use super::sides::Side;
use crate::git::{Overlay, Repo, Uncommitted};
use crate::last_fetch::{ATTRIBUTES, Trees};
use crate::object::ObjectId;
use crate::rules::data::outline::{Outline, meets};

/// The size that is assumed for a file which may have been renamed, if it is larger or cannot be read.
const LARGEST_MEASURED: usize = 16 << 20;

/// Chooses, for each worktree among `meetings`, the uncommitted changes that can affect one of its merges. A worktree
/// may have huge untracked files, and the others are never read.
pub(super) fn overlays<'w>(
    trees: &Trees<'_>,
    repo: &Repo,
    meetings: &'w [Meeting<'w, '_>],
) -> HashMap<&'w Path, Overlay<'w>> {
    let mut involved: HashMap<_, (&Side<'_>, ObjectId, Vec<&Outline>)> = HashMap::new();
    for [first, second] in meetings {
        for ((side, own), (_, other)) in [(first, second), (second, first)] {
            if let Some(top) = side.dirty_top() {
                involved.entry(top).or_insert_with(|| (side, own.tree, Vec::new())).2.push(other);
            }
        }
    }
    let mut overlays = HashMap::new();
    for (top, (side, tree, others)) in involved {
        let Some(branch) = &side.dirty else { continue };
        let own = side.version.outline.as_deref().ok();
        let displaced = || others.iter().copied().chain(own).filter(|outline| !outline.displaced.is_empty());
        let is_met = |path: &str| {
            path.ends_with(ATTRIBUTES)
                || others.iter().any(|other| other.changes_attributes || meets(&other.reach, path))
                || displaced().any(|outline| meets(&outline.displaced, path))
        };

        // Any file that has gone may have been renamed to one that is on disk.
        let deleted_here =
            side.uncommitted().iter().filter(|change| change.is_deleted()).map(|change| (tree, change.path()));
        let deleted_by_commits = own.into_iter().flat_map(|own| {
            let is_deleted = move |path: &&String| matches!(trees.at(own.tree, path), Ok(None));
            own.reach.iter().filter(is_deleted).map(|path| (own.start, path.clone()))
        });
        let moved = displaced().flat_map(|outline| outline.displaced.iter().map(|path| (outline.start, path.clone())));
        let size_of = |(tree, path): (ObjectId, String)| {
            let (id, _) = trees.at(tree, &path).ok()??;
            let data = repo.object(id, LARGEST_MEASURED).ok().flatten().and_then(|object| object.data);
            Some(data.map_or(LARGEST_MEASURED, |data| data.len()) as u64)
        };
        let largest_gone = Lazy::new(|| deleted_here.chain(deleted_by_commits).chain(moved).filter_map(size_of).max());
        // Git sees a rename only where half of the content is the same. The slack allows for filters such as CRLF.
        let may_be_renamed = |change: &Uncommitted| {
            let size = top.join(change.path()).symlink_metadata().map_or(0, |meta| meta.len());
            largest_gone.is_some_and(|largest| !change.is_untracked() || size / 4 <= largest.max(4096))
        };

        let matters = |change: &&Uncommitted| {
            let path = change.path();
            !path.ends_with('/') && (!change.is_on_disk() || is_met(&path) || may_be_renamed(change))
        };
        let changes = side.uncommitted().iter().filter(matters).collect();
        overlays.insert(top, Overlay { worktree: &branch.checkout.repo, tree, changes });
    }
    overlays
}
