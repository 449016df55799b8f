//! The rules for who may reserve what, as pure functions over the types in `data`.
//!
//! `reserve` turns a person's options into a request. `decide` then takes that request and a `situation`, and returns a
//! `plan` to push or a `refusal`. It calls `grow` and `fold` to fit changed files into a reservation, `hold` to write
//! the claim, and `policy` to rule on overlaps. `outcome` is what is reported at the end.
//!
//! Two people can push overlapping reservations at the same moment, because each ticket has its own branch. So a
//! command fetches again after its push, and repeats the check in `conflict`. If that passes, the reservation is
//! *confirmed*. If not, the command *withdraws* it with another push. The numbered rules that comments cite are in
//! `docs/guarantees.md`.
//!
//! `merged` decides how much of a reservation's work has been merged. `flight` has the rules about
//! branches in flight, which only give advice.

pub mod conflict;
pub mod decide;
pub mod flight;
pub mod fold;
pub mod grow;
pub mod hold;
pub mod merged;
pub mod outcome;
pub mod plan;
pub mod policy;
pub mod refusal;
pub mod reserve;
pub mod situation;
