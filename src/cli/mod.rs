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

use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

use self::args::{Cli, Command, Implement};
use self::output::Output;
use crate::claim::record::RecordId;
use crate::error::{Code, Error, Result};
use crate::text::{join, quoted};

/// Runs `git abcd` on this process's arguments.
pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(cause) => return usage(&cause),
    };
    let out = Output { json: cli.json };
    ExitCode::from(dispatch(cli, &out).unwrap_or_else(|error| out.error(&error)))
}

/// Returns the exit code.
fn dispatch(cli: Cli, out: &Output) -> Result<u8> {
    let command = match (cli.id, cli.command) {
        (None, None) => return board::board(out),
        (Some(word), None) if !word.contains(|c: char| c.is_ascii_digit()) => return Err(unknown_command(&word)),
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

fn unknown_command(word: &str) -> Error {
    let cli = Cli::command();
    let commands = cli.get_subcommands().filter(|command| !command.is_hide_set()).map(clap::Command::get_name);
    Error::new(
        Code::Usage,
        format!("{} is neither a command nor a record id", quoted(word)),
        format!("an id reads iss-42; the commands are {}", join(commands)),
    )
}

/// Help goes out as clap renders it. A mistake goes through our printer, so that `--json` holds for it too.
fn usage(cause: &clap::Error) -> ExitCode {
    if matches!(cause.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion) {
        let _ = cause.print();
        return ExitCode::SUCCESS;
    }
    let words: Vec<_> = std::env::args_os().skip(1).take_while(|word| word != "--").collect();
    let cli = Cli::command();
    let command = words
        .iter()
        .find_map(|word| cli.find_subcommand(word))
        .map(|command| format!(" {}", command.get_name()))
        .unwrap_or_default();
    let json = words.iter().any(|word| word == "--json");
    if command.is_empty()
        && let Some(verb) =
            words.iter().filter_map(|word| word.to_str()).find(|word| ["renew", "release"].contains(word))
    {
        let error = Error::usage(format!("{verb} is not a command"), format!("run `git abcd reserve <id> --{verb}`"));
        return ExitCode::from(Output { json }.error(&error));
    }
    let rendered = match cause.kind() {
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => format!("`git abcd{command}` needs a subcommand"),
        _ => cause.render().to_string(),
    };
    let message =
        rendered.split("\n\nUsage:").next().and_then(|text| text.split("\n\nFor more").next()).unwrap_or_default();
    let error = Error::new(
        Code::Usage,
        message.trim_start_matches("error: ").replace("\n\n", "\n"),
        format!("`git abcd{command} -h` shows the options and an example"),
    );
    ExitCode::from(Output { json }.error(&error))
}
