//! Pull requests on the forge, which is the site that hosts the remote. Landing a lane opens its pull request, and may
//! turn on auto-merge for it.
//!
//! Only GitHub is supported for that. `host.rs` works out where the remote is hosted and whether that is GitHub, and
//! `github.rs` runs the `gh` program to find, open and merge pull requests there. `open_requests.rs` asks GitHub or
//! GitLab which pull requests are open.

mod github;
mod host;
mod open_requests;

pub use self::github::{GitHub, PullRequest, PullState};
pub use self::host::{GITHUB_HOST, gh_login, hosted_repositories};
pub use self::open_requests::open_requests;
