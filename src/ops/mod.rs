//! One function a command: a [`Context`] and a request in, a result or an error out. Nothing here prints.
//!
//! A result serializes as the command's JSON document. Its skipped fields are for a front end that shows more.

pub mod briefing;
pub mod check;
pub mod conflicts;
mod context;
pub mod demo;
pub mod drain;
pub mod edit;
mod input;
pub mod lanes;
pub mod log;
pub mod look;
pub mod manage;
pub mod reserve;
pub mod rows;
pub mod run;
pub mod setup;
pub mod sweep;
mod wait;

pub use self::context::Context;
pub use self::input::ReserveArgs;
