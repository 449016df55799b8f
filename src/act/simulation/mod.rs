//! The product's own act code, run against an origin in memory.
//!
//! `world` stops each act at every point where time can pass, `promises` checks what the copies were
//! told, `random` schedules by seed, and `rules` by hand.

// A broken promise should stop its test.
#![allow(clippy::panic)]

mod promises;
mod random;
mod rules;
mod world;
