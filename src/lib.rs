//! git-abcd reserves work items on a git remote, so that two people or agents never do the same
//! work twice.
//!
//! The product is its three programs. This library is what they share, and it exposes only what
//! they call. `docs/dev/architecture.md` maps the modules.

mod agent;
mod automation;
mod commands;
mod error;
mod fetch;
mod frontends;
mod git;
mod last_fetch;
mod messages;
mod object;
mod push_check;
mod rules;
mod setup;
mod sys;
mod text;
mod transaction;
mod work;
mod workspace;

pub use frontends::main;

/// What the hook, the remote helper, the fuzzers and the benchmarks call. It is no public interface, and may change in
/// any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::agent::Call;
    pub use crate::automation::ledger::{
        document::Document,
        stated_paths::{found_at, packages},
    };
    pub use crate::error::{Error, Result};
    pub use crate::frontends::log::start_log;
    pub use crate::frontends::output::{complain, stderr_audience, warn};
    pub use crate::frontends::push::{Push, Via};
    pub use crate::git::{Relay, RelayedPush};
    pub use crate::messages::Audience;
    pub use crate::object::ObjectId;
    pub use crate::push_check::input::{
        HELPER_USAGE, HOOK_USAGE, HelperCommand, HelperOption, Refspec, parse_helper_command, parse_hook_input,
    };
    pub use crate::push_check::{Gate, KeptHook, PushDecision, Refused, Update};
    pub use crate::rules::data::{message::Claim, record::RecordId};
    pub use crate::sys::{os_string, process::shell};
    pub use crate::text::quoted;
    pub use crate::work::{Piece, Search};
    pub use crate::{git::Runner, last_fetch::Merges, workspace::Checkout};
}
