//! The rules, as pure functions over the types in `data`.
//!
//! `reserve` turns a person's options into a request. `decide` then takes that request and a `situation`, and returns a
//! `plan` to push or a `refusal`. It calls `grow` and `fold` to fit changed files into a reservation, `hold` to write
//! the claim, and `policy` to rule on overlaps. `conflict` is the check that is repeated after the push, and `outcome`
//! is what is reported at the end. `merged_paths` and `merged` decide how much of a reservation's work has been merged.

pub mod conflict;
pub mod decide;
pub mod fold;
pub mod grow;
pub mod hold;
pub mod merged;
pub mod merged_paths;
pub mod outcome;
pub mod plan;
pub mod policy;
pub mod refusal;
pub mod reserve;
pub mod situation;
