//! The programs as people run them: real git, real hooks and real processes.

// A fixture that cannot be built should stop its test.
#![allow(clippy::unwrap_used, clippy::panic)]

mod faults;
mod inside_git;
mod reserving;
mod world;
