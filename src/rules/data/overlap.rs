//! Where the paths that somebody wants meet the paths that others have reserved.

use std::sync::Arc;

use super::path::{PathIndex, RepoPath};
use super::reservation::Reservation;
use super::shared::SharedFiles;

/// A path that somebody wants, and the reservation that holds it.
#[derive(Clone, Debug)]
pub struct Overlap {
    /// The path that is wanted.
    pub wanted: String,
    /// The reserved path. It equals `wanted`, or one of the two is a directory that contains the other.
    pub held: RepoPath,
    /// The reservation that has `held`.
    pub by: Arc<Reservation>,
    /// What a trial merge showed, if one was made and is worth reporting.
    pub trial_result: Option<TrialResult>,
}

impl Overlap {
    /// Whether the overlap is known to get in nobody's way, so that there is nothing to say about it.
    pub fn is_harmless(&self) -> bool {
        matches!(self.trial_result, Some(TrialResult::Inherited | TrialResult::Foreseen))
    }

    /// Returns what the two paths have in common, which is the deeper of them. For `src` and `src/a.rs` it is
    /// `src/a.rs`.
    pub fn shared(&self) -> &str {
        let depth = |path: &str| path.matches('/').count();
        if depth(self.held.as_str()) > depth(&self.wanted) { self.held.as_str() } else { &self.wanted }
    }
}

/// Finds every overlap between `paths` and the reservations in `holds`. Shared files never overlap. The result is
/// grouped by reservation, and then follows the order of `paths`.
pub fn overlaps<'a, P: AsRef<str>>(
    shared: &SharedFiles,
    holds: impl Iterator<Item = &'a Reservation>,
    paths: &[P],
) -> Vec<Overlap> {
    let wanted = PathIndex::new(paths);
    let mut found = Vec::new();
    for tip in holds {
        let mut clashes = Vec::new();
        for held in tip.footprint() {
            let key = held.key();
            let within = wanted.within(&key).filter(|&at| !shared.contains(paths[at].as_ref()));
            let above = wanted.above(&key).filter(|_| !shared.contains(held.as_str()));
            clashes.extend(within.chain(above).map(|at| (at, held)));
        }
        if !clashes.is_empty() {
            clashes.sort_by_key(|&(at, _)| at);
            let by = Arc::new(tip.clone());
            found.extend(clashes.into_iter().map(|(at, held)| Overlap {
                wanted: paths[at].as_ref().to_owned(),
                held: held.clone(),
                by: Arc::clone(&by),
                trial_result: None,
            }));
        }
    }
    found
}

/// What a trial merge says about one overlap.
#[derive(Clone, Debug, PartialEq)]
pub enum TrialResult {
    /// Both sides change the file, and their work merges without conflicts.
    Clean,
    /// The rival has the path only as part of a folded directory, and has not changed it.
    OnlyFolded,
    /// The path is a number, which is never shared. This is the next free one, if that is known.
    NumberTaken(Option<String>),
    /// The path is a directory. Only files that both sides have changed can be shared.
    Directory,
    /// Our work is built on all that the rival, which is in this clone, has done to the file.
    Inherited,
    /// An agent is about to edit the file, and its hook merges that edit with all that the rival has done to it.
    Foreseen,
    /// An agent is about to edit the file in a way that is not known yet. The rival has published work, so the two can
    /// be tried once the edit is made.
    AboutToBeEdited,
    /// Our work has not changed the path, so the merge says nothing about it.
    NotChangedHere,
    /// The rival has published no change to the path.
    NotChangedThere,
    /// The rival has published no work.
    Unpublished,
    /// This clone could not try the merge.
    Impossible,
    /// The merge conflicts in these files, which need not include the overlapping path.
    Conflicts(Vec<String>),
    /// In these files, both change a place in which our side or theirs already conflicts with the target.
    Behind { ours: Vec<String>, theirs: Vec<String> },
}
