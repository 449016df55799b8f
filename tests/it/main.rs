//! The programs as people run them: real git, real hooks and real processes.

// A fixture that cannot be built should stop its test.
#![allow(clippy::unwrap_used, clippy::panic)]

mod compatibility;
mod daily;
mod faults;
mod fixtures;
mod inside_git;
mod lanes;
mod manual;
mod parsers;
mod reserving;
mod world;
