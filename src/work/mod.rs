//! The work in one worktree: its branch, the record that it is reserved under, and what it has changed. Nothing here
//! uses the network.
//!
//! Most commands start from a [`Snapshot`], which combines the last fetch with the [`CurrentBranch`]. `branch` finds
//! where that branch is pushed and which reservation is its own. `changes` lists the files that the work has changed,
//! and `record` describes those changes in a reservation so that others can tell when they are merged. `own_merge`
//! tells that for the holder. `stored` keeps the local notes on each reservation.

mod branch;
mod changes;
mod own_merge;
mod record;
mod snapshot;
mod stored;

pub use self::branch::CurrentBranch;
pub use self::changes::{Changed, is_made_by};
pub use self::snapshot::{MergeCheck, NameLookup, Snapshot};
pub use self::stored::RecordLock;
