//! Arguments in, text or JSON out. This is the only part of the crate that prints.

mod args;
mod board;
mod build;
mod check;
mod demo;
mod drain;
mod lanes;
mod log;
mod look;
mod manual;
pub mod output;
mod reserve;
mod rows;
mod run;
mod setup;
mod sweep;
mod usage;

use std::process::ExitCode;

use clap::Parser;

use self::args::{Cli, Command, Implement};
use self::output::Output;
use crate::claim::record::RecordId;
use crate::error::{Code, Error, Result};
use crate::text::quoted;

/// Runs `git abcd` on this process's arguments.
pub fn main() -> ExitCode {
    let cli = match Cli::try_parse_from(usage::arguments()) {
        Ok(cli) => cli,
        Err(cause) => return usage::report(&cause),
    };
    let out = Output { json: cli.json };
    ExitCode::from(dispatch(cli, &out).unwrap_or_else(|error| out.error(&error)))
}

/// Returns the exit code.
fn dispatch(cli: Cli, out: &Output) -> Result<u8> {
    let command = match (cli.id, cli.command) {
        (None, None) => return board::board(out),
        (Some(word), None) if !usage::may_be_id(&word) => return Err(usage::unknown_command(&word)),
        (Some(id), None) => return look::record(&RecordId::from_argument(&id)?, out),
        (Some(word), Some(_)) => {
            return Err(Error::new(
                Code::Usage,
                format!("{} stands before the command", quoted(&word)),
                "put the command first, as in `git abcd reserve iss-42 --renew`",
            ));
        }
        (None, Some(command)) => command,
    };
    match command {
        Command::Reserve(args) => reserve::reserve(&args, out),
        Command::Peers(args) => look::peers(&args, out),
        Command::Check(args) => check::check(&args, out),
        Command::Log(args) => log::log(&RecordId::from_argument(&args.id)?, out),
        Command::Run(args) => run::run(&args, out),
        Command::Fence(args) => run::fence(&RecordId::from_argument(&args.id)?, out),
        Command::Build(args) => build::build(&args, out),
        Command::Implement(Implement::Step(args)) => lanes::step(&args, out),
        Command::Implement(Implement::Claim(args)) => run::claim(&args, out),
        Command::Drain(args) => drain::drain(&args, out),
        Command::Sweep(args) => sweep::sweep(&args, out),
        Command::Install(args) => setup::install(&args, out),
        Command::Uninstall => setup::uninstall(out),
        Command::Doctor => setup::doctor(out),
        Command::Preflight => setup::preflight(out),
        Command::Generate { dir } => manual::generate(&dir).map(|()| 0),
        Command::Demo => demo::play(out),
    }
}
