//! The work in one worktree: its branch, the record that it is held under, and what it has changed.

mod branch;
mod changes;
mod stored;
mod trial;

pub use self::branch::CurrentBranch;
pub use self::changes::{Changed, progress};
pub use self::stored::WorkFile;
pub use self::trial::TrialMerger;
