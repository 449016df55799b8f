//! The front ends: the `git abcd` command line, the MCP server, the language server and the agents' edit hook. They
//! parse a request, call an operation in `commands`, and print its result as text or JSON.
//!
//! `args` defines the command line, `help` groups its commands, and `usage` explains one that does not parse. `manual`
//! generates man pages and completions. `dispatch` calls the operation for each command, and `text` formats its result.
//! `output` does the printing, `wrap` fits it to a terminal, and `outlet` keeps a stalled reader from blocking it.
//! `mcp` and `hook` serve coding agents, `lsp` serves editors, `push` serves the pre-push hook and the remote helper,
//! and `log` sets up the debug log.

mod args;
mod dispatch;
mod help;
mod hook;
pub mod log;
mod lsp;
mod manual;
mod mcp;
mod outlet;
pub mod output;
pub mod push;
mod text;
mod usage;
mod wrap;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::FromArgMatches;

use self::args::{Cli, Command};
use self::output::Output;
use crate::agent::Client;
use crate::commands::Context;
use crate::git::Runner;
use crate::sys::slow;

/// Runs `git abcd` on this process's arguments.
pub fn main() -> ExitCode {
    log::start_log();
    let words = usage::arguments();
    // The hook runs before every edit, so it skips the cost of building the parser.
    if let Some(client) = hook_client(&words) {
        return ExitCode::from(hook::run(client, &current_dir()).unwrap_or_default());
    }
    let matches = help::command_line().try_get_matches_from(words);
    let cli = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli,
        Err(cause) => return usage::report(&cause),
    };
    let out = Output::new(cli.json);
    if std::io::stderr().is_terminal()
        && !matches!(cli.command, Some(Command::Hook { .. } | Command::Mcp | Command::Lsp { .. }))
    {
        slow::tell_with(|what| output::progress(&format!("waiting for {what}")));
    }
    if matches!(cli.command, Some(Command::Run(_) | Command::Drain(_))) {
        outlet::detach();
    }
    let steps_are_results = matches!(cli.command, Some(Command::Build(_) | Command::Implement(_)));
    let sink = |event| out.event(&event, steps_are_results);
    let mut context = Context::new(Runner::default(), current_dir(), &sink);
    context.audience = out.audience;
    context.asks_for_pull_requests = cli.asks_for_pull_requests();
    let result = dispatch::dispatch(cli, &context, &out);
    output::warn_of_misspellings();
    let code = result.unwrap_or_else(|error| out.error(&error));
    outlet::flush(&context.runner().deadline);
    ExitCode::from(code)
}

/// Returns the client if the command line is exactly `git-abcd hook <client>`.
fn hook_client(words: &[OsString]) -> Option<Client> {
    match words {
        [_, command, name] if command == "hook" => Client::named(name.to_str()?),
        _ => None,
    }
}

/// Returns the current directory. If it has been deleted, this returns `.`, so that git gets to explain the problem.
fn current_dir() -> PathBuf {
    std::env::current_dir().unwrap_or_else(|_| ".".into())
}
