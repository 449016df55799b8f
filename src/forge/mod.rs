//! Pull requests.

mod github;

pub use self::github::{GitHub, PullRequest, PullState, gh_login, hosted};
