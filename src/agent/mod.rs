//! Talking to the clients of coding agents, such as Claude Code and Codex, which run our hook before each edit.
//!
//! `client` lists the supported clients. For one run of the hook, `payload` parses what the client sent, and `reach`
//! works out which files in which worktrees the edit changes, with help from `gemini` for that client. `change` says what
//! each file will become. `commands/edit` then decides about the edit, and `reply` puts the answer in the form that the
//! client understands. `wanted` lets hooks that run at the same time reserve their files together, and `told` keeps a
//! session from hearing a note twice.

mod change;
mod client;
mod gemini;
mod payload;
mod reach;
mod reply;
mod told;
mod wanted;

pub use self::change::Change;
pub use self::client::Client;
pub use self::payload::{Call, PAYLOAD_LIMIT};
pub use self::reach::{Edit, Reach, text_on_disk};
pub use self::reply::Answer;
pub use self::told::Told;
pub use self::wanted::QueuedEdit;
