//! git-abcd reserves work items on a git remote, so that two people or agents never do the same
//! work twice.
//!
//! The product is its three programs. This library is what they share, and it exposes only what
//! they call. `docs/architecture.md` maps the modules.

mod claim;
mod cli;
mod error;
mod files;
mod git;
mod process;
mod remote;
mod text;
mod work;

pub use cli::main;
