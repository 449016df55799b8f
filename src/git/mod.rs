//! The only code that knows git2 or starts git.

mod command;
mod config;
mod native;
mod network;
mod object;
mod plumbing;
mod relay;
mod repo;
mod store;

pub use command::{Git, quote};
pub use config::Config;
pub use native::digest;
pub use network::{Network, NetworkError, Pushed, RefUpdate};
pub use object::{Commit, Kind, Object, ObjectId, Signature};
pub use relay::{Relay, RelayedPush};
pub use repo::Repo;
