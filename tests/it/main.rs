//! The programs as people run them: real git, real hooks and real processes.

// A fixture that cannot be built should stop its test.
#![allow(clippy::unwrap_used, clippy::panic)]

mod daily;
mod faults;
mod inside_git;
mod lanes;
mod manual;
mod parsers;
mod reserving;
mod world;
