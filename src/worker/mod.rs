//! The user's command, run while its reservation is kept renewed.

mod command;
pub mod local_claim;
mod outage;
pub mod renewal;
mod run;
mod warden;
mod watch;

pub use self::command::{Ending, Job, Worker};
pub use self::outage::Outage;
pub use self::run::{Supervised, run};
pub use self::warden::watch_over;
