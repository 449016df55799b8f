//! The work in one worktree: its branch, the record that it is held under, and what it has changed.

mod branch;
mod changes;
mod record;
mod snapshot;
mod stored;
mod trial;

pub use self::branch::CurrentBranch;
pub use self::changes::Changed;
pub use self::snapshot::{MergeCheck, NameLookup, Snapshot};
pub use self::stored::RecordLock;
pub use self::trial::TrialMerger;
