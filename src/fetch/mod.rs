//! Reading from the remote. Nothing else fetches, apart from a partial clone that gets a file for a trial merge.
//!
//! [`Fetcher::fetch`] takes what it is to bring as [`Wants`]. It never moves the tracking ref of anybody's work branch,
//! so `storing` moves the other refs by hand when those branches come too. `turn` keeps two processes from fetching at
//! once, and `background` fetches for agents' hooks without keeping them waiting. `evidence` brings what proves a
//! merge.
//!
//! `side_fetch` brings pull requests, and the branches of a shallow or single-branch clone, to the side store.
//! `downloader` keeps that within limits, and `pull_requests` reads the refs that forges publish.

pub mod background;
mod downloader;
mod evidence;
mod fetcher;
mod pull_requests;
mod side_fetch;
mod storing;
mod turn;

pub use self::fetcher::{Fetcher, OtherBranches, Wants};
pub use self::pull_requests::{AskForge, OpenRequest, RequestRefs};
pub use self::side_fetch::{SideFetch, remove_fetched_work};
pub use self::turn::Turn;
