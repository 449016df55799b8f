//! The programs as people run them: real git, real hooks and real processes.

// A fixture that cannot be built should stop its test.
#![allow(clippy::unwrap_used, clippy::panic)]
// Some fixtures serve only the tests that need Linux.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

mod agents;
mod automatic;
mod branches;
mod ci_jobs;
#[cfg(unix)]
mod compatibility;
#[cfg(unix)]
mod draining;
mod duplicates;
mod editor;
#[cfg(unix)]
mod faults;
mod fixtures;
mod histories;
mod in_flight;
mod lanes;
mod layout;
mod logging;
mod looking;
#[cfg(unix)]
mod manual;
mod overlapping;
mod parsers;
mod planning;
#[cfg(target_os = "linux")]
mod platforms;
mod pushing;
mod reserving;
#[cfg(unix)]
mod running;
mod setup;
mod sweeping;
mod teams;
#[cfg(unix)]
mod terminal;
#[cfg(unix)]
mod verdicts;
mod worktrees;
mod world;
