//! The acts: reserving, renewing and releasing, and the sweep that follows them.

mod backend;
mod confirm;
mod deliver;
mod moves;
mod prepare;
mod session;
#[cfg(test)]
mod simulation;
pub mod sweep;
mod transaction;
pub mod wait;

pub use self::backend::{Backend, Failure};
pub use self::session::Session;
