//! The acts: reserving, renewing and releasing, and the sweep that follows them.

mod backend;
mod clear;
mod confirm;
mod deliver;
pub mod merged;
mod moves;
mod prepare;
mod publish;
mod retry;
mod session;
#[cfg(test)]
mod simulation;
pub mod sweep;
mod transaction;
mod trials;
pub mod wait;

pub use self::backend::{Backend, Failure};
pub use self::session::Session;
