//! The acts: reserving, renewing and releasing, and the sweep that follows them.

mod backend;
mod clear;
mod confirm;
mod deliver;
mod moves;
mod prepare;
mod publish;
mod real_backend;
mod session;
#[cfg(test)]
mod simulation;
pub mod sweep;
mod transaction;
mod trials;

pub use self::backend::Failure;
pub use self::session::Session;
