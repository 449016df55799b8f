//! Doing reserved work without a person at each step.
//!
//! `ledger` reads the records that say what there is to do, and picks among them. `lane` gives one record a worktree
//! and lands its work, and drains many. `worker` runs the user's command while it keeps a reservation alive, and
//! `forge` opens pull requests and asks which are open. `tester` runs the tests of `plan --test`.

pub mod forge;
pub mod lane;
pub mod ledger;
pub mod tester;
pub mod worker;
