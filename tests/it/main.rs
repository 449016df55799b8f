//! The programs as people run them: real git, real hooks and real processes.

// A fixture that cannot be built should stop its test.
#![allow(clippy::unwrap_used, clippy::panic)]

mod agents;
mod automatic;
mod branches;
mod ci_jobs;
mod compatibility;
mod draining;
mod editor;
mod faults;
mod fixtures;
mod histories;
mod in_flight;
mod lanes;
mod layout;
mod logging;
mod looking;
mod manual;
mod overlapping;
mod parsers;
mod pushing;
mod reserving;
mod running;
mod setup;
mod sweeping;
mod teams;
mod terminal;
mod world;
