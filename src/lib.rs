//! git-abcd reserves work items on a git remote, so that two people or agents never do the same
//! work twice.
//!
//! The product is its three programs. This library is what they share, and it exposes only what
//! they call. `docs/architecture.md` maps the modules.

mod act;
mod agent;
mod claim;
mod cli;
mod error;
mod flight;
mod forge;
mod gate;
mod git;
mod lane;
mod ledger;
mod local;
mod object;
mod ops;
mod report;
mod setup;
mod sys;
mod text;
mod view;
mod work;
mod worker;

pub use cli::main;

/// What the hook, the remote helper and the fuzzers call. It is no public interface, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::agent::Call;
    pub use crate::claim::data::{message::Claim, record::RecordId};
    pub use crate::cli::log::start_log;
    pub use crate::cli::output::{complain, stderr_audience, warn};
    pub use crate::cli::push::{Push, Via};
    pub use crate::error::{Error, Result};
    pub use crate::gate::input::{
        HELPER_USAGE, HOOK_USAGE, HelperCommand, HelperOption, Refspec, parse_helper_command, parse_hook_input,
    };
    pub use crate::gate::{Gate, KeptHook, PushDecision, Refused, Update};
    pub use crate::git::{Relay, RelayedPush};
    pub use crate::ledger::{
        document::Document,
        stated_paths::{found_at, packages},
    };
    pub use crate::object::ObjectId;
    pub use crate::report::Audience;
    pub use crate::sys::{os_string, process::shell};
    pub use crate::text::quoted;
}
