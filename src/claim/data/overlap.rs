//! Where the paths that somebody wants meet the paths that others have reserved.

use std::sync::Arc;

use super::path::{PathIndex, RepoPath};
use super::reservation::Reservation;
use super::shared::SharedFiles;

/// A path that somebody wants, and the reservation that holds it.
#[derive(Clone, Debug)]
pub struct Overlap {
    pub wanted: String,
    pub held: RepoPath,
    pub by: Arc<Reservation>,
    /// Where a trial merge was made.
    pub trial_result: Option<TrialResult>,
}

impl Overlap {
    /// What the two paths have in common, which is the deeper of them.
    pub fn shared(&self) -> &str {
        let depth = |path: &str| path.matches('/').count();
        if depth(self.held.as_str()) > depth(&self.wanted) { self.held.as_str() } else { &self.wanted }
    }
}

/// Each of `paths` that a reservation among `holds` covers or lies beneath, by record.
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
    Clean,
    /// The rival has it only as part of a folded directory, and has not changed it.
    OnlyFolded,
    /// Two changes can be tried, and a claim on a whole directory cannot.
    Directory,
    /// An agent is about to edit the file, so there is nothing to merge yet. The rival has published work, so the two
    /// can be tried once the edit is made.
    AboutToBeEdited,
    NotChangedHere,
    NotChangedThere,
    Unpublished,
    Impossible,
    Conflicts(Vec<String>),
}
