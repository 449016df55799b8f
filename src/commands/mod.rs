//! The commands, without their front ends. The command line, the MCP server and the agent hooks all call these.
//!
//! Each command is one function. It takes a [`Context`] and a request, and returns a result or an error. Nothing here
//! prints: progress and warnings go to the context's sink.
//!
//! - `board`, `look`, `check`, `conflicts`, `pairs`, `log` and `briefing` show reservations, and change none.
//! - `reserve` makes or grows a reservation, `wait` retries it, and `after_reserve` gives its news and warnings.
//! - `manage` renews, releases and hands over reservations, `fence` checks one before a merge, and `sweep` deletes old
//!   reservation branches.
//! - `run`, `lanes` and `drain` keep a reservation while the work is done. `edit` answers an agent's edit hook.
//! - `push` checks what git is pushing, and `after_push` does what must wait for the remote. `news` finds what has not
//!   been told yet, `auto_fetch` keeps agents up to date, and `range` judges a pull request.
//! - `plan` puts branches in an order that merges, and can test the result.
//! - `open_files` describes the files that are open in an editor, with `other_versions` for other people's changes.
//! - `setup` installs and diagnoses, and `demo` plays an example in a temporary directory.
//! - `context`, `input` and `rows` serve all the others. They open the repository, check what the user typed, and
//!   define the parts that several results share. `in_flight` and `trial_rows` do that for branches and trial merges.
//!
//! A result serializes as the command's JSON document, so the names and the order of its fields are a public interface.
//! Fields marked `#[serde(skip)]` are for a front end that shows more. If a type derives `JsonSchema`, its doc comments
//! are sent to MCP clients as descriptions. Notes for readers of the source are plain `//` comments on those types.

pub mod after_push;
mod after_reserve;
pub mod auto_fetch;
pub mod board;
pub mod briefing;
pub mod check;
pub mod conflicts;
mod context;
pub mod demo;
pub mod drain;
pub mod edit;
pub mod fence;
pub mod in_flight;
mod input;
pub mod lanes;
pub mod log;
pub mod look;
pub mod manage;
pub mod news;
pub mod open_files;
pub mod other_versions;
pub mod pairs;
pub mod plan;
pub mod push;
mod range;
pub mod reserve;
pub mod rows;
pub mod run;
pub mod setup;
pub mod similar;
pub mod sweep;
pub mod trial_rows;
mod wait;

pub use self::context::Context;
pub use self::input::ReserveArgs;
