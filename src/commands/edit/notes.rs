//! Notes for an agent about other people's work on its files. A note never denies an edit.

use super::ruling::{Inquiry, Ruling};
use crate::agent::{Edit, Told};
use crate::error::Result;
use crate::rules::data::flight::Version;
use crate::work::Changing;

/// The most branches that one note names.
const MOST_BRANCHES_NAMED: usize = 3;
/// The most files that a note names for one branch.
pub const FILES_NAMED: usize = 3;

/// The branches in flight that an agent should know about.
pub struct BranchNote {
    /// The first few branches, each with those of the agent's files that it changes.
    pub named: Vec<(Version, Vec<String>)>,
    /// How many more branches there are.
    pub more: usize,
}

impl BranchNote {
    /// Makes a note about some branches, each with those of the agent's files that it changes. Those with any come
    /// first.
    pub fn new(mut found: Vec<(&Version, Vec<String>)>) -> Option<Self> {
        found.sort_by_key(|(_, files)| files.is_empty());
        let more = found.split_off(found.len().min(MOST_BRANCHES_NAMED)).len();
        let named = Vec::from_iter(found.into_iter().map(|(branch, files)| (branch.clone(), files)));
        (!named.is_empty()).then_some(Self { named, more })
    }
}

/// Returns the topic under which a session is told about the branches that change `file`.
pub fn branch_topic(file: &str) -> String {
    format!("branches {file}")
}

/// What an agent is told about other work in the files of one edit, unless its session has been told before.
#[derive(Default)]
pub struct Notes {
    /// The branches in flight that change the files.
    pub branches: Option<BranchNote>,
    /// The other worktrees that have changed the files, each with those files.
    pub worktrees: Vec<(Version, Vec<String>)>,
}

impl Inquiry<'_> {
    /// Finds the other work in those files of an edit of which `ruling` knows nothing more.
    pub(super) fn notes_on(&self, edit: &Edit, ruling: &Ruling, told: &Told) -> Result<Notes> {
        let mut paths = edit.paths();
        paths.retain(|path| {
            !ruling.foreseen.contains(path) && ruling.allowed.iter().all(|overlap| overlap.wanted != path.as_str())
        });
        let mut untold = self.contested_among(&paths);
        if untold.is_empty() {
            return Ok(Notes::default());
        }
        let (in_worktrees, mut pushed): (Vec<_>, Vec<_>) =
            self.work()?.changing(Some(&untold))?.into_iter().partition(|other| other.version.worktree.is_some());
        let mut worktrees = Vec::new();
        for Changing { version, mut files, .. } in in_worktrees {
            files.retain(|file| told.is_first_time(&format!("worktree {:?} {file}", version.worktree)));
            worktrees.extend((!files.is_empty()).then(|| (version.clone(), files)));
        }
        let is_pushed = |file: &str| pushed.iter().any(|other| other.files.iter().any(|own| own == file));
        untold.retain(|file| is_pushed(file) && told.is_first_time(&branch_topic(file)));
        pushed.iter_mut().for_each(|other| other.files.retain(|file| untold.contains(&file.as_str())));
        let branches = pushed.into_iter().filter(|other| !other.files.is_empty());
        Ok(Notes { branches: BranchNote::new(branches.map(|other| (other.version, other.files)).collect()), worktrees })
    }
}
