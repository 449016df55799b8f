//! The user's command, run while its reservation is kept renewed.

mod command;
pub mod local_claim;
pub mod renewal;
mod run;

pub use self::command::{Ending, Worker};
pub use self::run::{Supervised, run};
