//! Tests that run the real transaction code against a remote in memory, to check that no race has two winners.
//!
//! `world` models the remote and several *copies*, each of which is a clone or worktree with its own clock. It runs
//! each act as a coroutine, which `fake_backend` suspends wherever time could pass or the network could fail. A test
//! decides which act moves next and which fault it meets. `random` makes those choices from a seed, while `rules`
//! scripts the races that each numbered rule exists for. In both, `promises` tracks what every copy has been told that
//! it has reserved, and panics if two of those promises collide.

// A broken promise should stop its test.
#![allow(clippy::panic)]

mod fake_backend;
mod promises;
mod random;
mod rules;
mod world;
