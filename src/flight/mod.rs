//! Work in flight: the branches and pull requests that people are working on, whether or not they have reserved them.
//!
//! `survey` looks through the remote's branches on the disk, and finds those with recent, unmerged changes. That is too
//! slow for the edit hook, so `saved` keeps the result until one of its inputs changes. [`InFlight`] is what commands
//! use, and the rules that it applies are in `claim/rules/flight.rs`.
//!
//! In a full clone, the fetch of the reservations brings the branches too. `side_fetch` brings pull requests, and the
//! branches of a shallow or single-branch clone, to the side store. It is the only code here that uses the network,
//! with `downloader` to keep it within limits. `pull_requests` reads the refs that forges publish, and
//! `known_history` and `dates` read the commits themselves.

mod compare;
mod dates;
mod describe;
mod downloader;
mod known_history;
mod list;
mod local;
mod memo;
mod merger;
mod overlays;
mod paths;
mod pull_requests;
mod saved;
mod side_fetch;
mod survey;

pub use self::compare::Comparing;
pub use self::list::{Counted, Work, WorkList};
pub use self::local::LocalBranch;
pub use self::paths::Changing;
pub use self::pull_requests::{AskForge, OpenRequest, RequestRefs};
pub use self::saved::take_stamps;
pub use self::side_fetch::{SideFetch, remove_fetched_work};
pub use self::survey::{MOST_BRANCHES, MOST_PULL_REQUESTS, name_filter};
