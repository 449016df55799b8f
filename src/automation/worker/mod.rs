//! Running the user's command under a reservation, for `git abcd run` and `git abcd drain`.
//!
//! The command must never write while its reservation has expired, even if a renewal hangs or `git abcd` is killed. So
//! three processes are involved: `git abcd` renews the reservation, its child, the *warden*, watches the clock, and the
//! warden's child is the command. `git abcd` tells the warden through a pipe how long the reservation is good for.
//!
//! - `run.rs` is `git abcd run`: it reserves, runs the command, and then keeps or releases the reservation.
//! - `command.rs` starts the warden, and waits for the command to end. Meanwhile it polls `renewal.rs`, which renews.
//! - `warden.rs` is the warden's main loop. `watch.rs` decides for it when to pause, resume or end the command.
//! - `local_claim.rs` keeps two agents in one checkout from working on the same record.
//! - `outage.rs` retries while the remote does not answer.

mod command;
pub mod local_claim;
mod outage;
pub mod renewal;
mod run;
mod warden;
mod watch;

pub use self::command::{Ending, Job, Worker};
pub use self::outage::Outage;
pub use self::run::{RunOptions, run};
pub use self::warden::run_warden;
