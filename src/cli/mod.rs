//! The command line: arguments in, one operation, and its result as text or JSON.

mod args;
mod commands;
mod hook;
pub mod log;
mod manual;
mod mcp;
mod outlet;
pub mod output;
mod text;
mod usage;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use self::args::{Cli, Command};
use self::output::Output;
use crate::agent::Client;
use crate::git::Runner;
use crate::ops::Context;
use crate::sys::slow;

/// Runs `git abcd` on this process's arguments.
pub fn main() -> ExitCode {
    log::start_log();
    let words = usage::arguments();
    // It runs before every edit, so it is spared building the parser.
    if let [_, command, name] = &words[..]
        && let Some(client) = name.to_str().filter(|_| command == "hook").and_then(Client::named)
    {
        return ExitCode::from(hook::run(client, &current_dir()).unwrap_or_default());
    }
    let cli = match Cli::try_parse_from(words) {
        Ok(cli) => cli,
        Err(cause) => return usage::report(&cause),
    };
    let out = Output { json: cli.json };
    if std::io::stderr().is_terminal() && !matches!(cli.command, Some(Command::Hook { .. } | Command::Mcp)) {
        slow::tell_with(|what| output::progress(&format!("waiting for {what}")));
    }
    if matches!(cli.command, Some(Command::Run(_) | Command::Drain(_))) {
        outlet::detach();
    }
    let steps_are_results = matches!(cli.command, Some(Command::Build(_) | Command::Implement(_)));
    let sink = |event| out.event(&event, steps_are_results);
    let context = Context::new(Runner::default(), current_dir(), &sink);
    let code = commands::dispatch(cli, &context, &out).unwrap_or_else(|error| out.error(&error));
    outlet::flush(&context.runner().deadline);
    ExitCode::from(code)
}

/// In a directory that has been deleted, git says why there is no repository.
fn current_dir() -> PathBuf {
    std::env::current_dir().unwrap_or_else(|_| ".".into())
}
