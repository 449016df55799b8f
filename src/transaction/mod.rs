//! Changing reservations on the remote: reserving, renewing, taking over, handing over and releasing.
//!
//! One such change is called an *act*. Commands ask a [`Session`] to perform one. The `rules` decide what the new
//! reservation should say. This folder pushes it, and makes sure that two racing commands cannot both win.
//!
//! Start reading at `steps`, which takes an act through these steps:
//!
//! | file | step |
//! |---|---|
//! | `prepare` | asks the rules for a plan, and writes it as a `planned_commit` |
//! | `obstacles` | releases blocking reservations that have been merged, and asks for trial merges with the rest |
//! | `deliver` | pushes, and finds out what happened if the push fails |
//! | `confirm` | fetches again to look for a racing rival, and withdraws the push if there is one |
//!
//! A transaction reaches the clock, the disk and the remote only through the trait in `backend`. `real_backend`
//! implements the trait with git, helped by `publish`. For tests, `simulation` implements it in memory.
//!
//! Three files are separate from all this. `settle` releases this worktree's own merged work after a command. `advice`
//! warns of other people's work, or refuses a ticket because of it. [`sweep`] deletes reservation branches that ended
//! long ago.
//!
//! Comments in this folder cite numbered rules, such as "Rule 6". `docs/dev/guarantees.md` lists them, and
//! `.ci/mutants` checks that the tests notice when one is removed. That script edits lines here with sed, so keep it in
//! step.

mod advice;
mod backend;
mod confirm;
mod deliver;
mod obstacles;
mod planned_commit;
mod prepare;
mod publish;
mod real_backend;
mod record_lock;
mod session;
mod settle;
#[cfg(test)]
mod simulation;
mod steps;
pub mod sweep;

pub use self::backend::Failure;
pub use self::record_lock::RecordLock;
pub use self::session::Session;
