//! Help, and command lines that do not parse.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::CommandFactory;
use clap::error::ErrorKind;

use super::args::Cli;
use super::output::Output;
use crate::claim::data::record::RecordId;
use crate::error::Error;
use crate::text::{join, quoted};

/// This process's arguments, with `help <command>` read as `<command> --help`. Git keeps `git abcd --help` for the
/// man page, which may not be installed.
pub fn arguments() -> Vec<OsString> {
    let mut words = Vec::from_iter(std::env::args_os());
    if words.get(1).is_some_and(|word| word == "help") {
        words.remove(1);
        words.push("--help".into());
    }
    words
}

pub fn may_be_id(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_digit()) || word.starts_with("wip-")
}

pub fn unknown_command(word: &str) -> Error {
    let meant = match word {
        "renew" | "release" => format!("reserve <id> --{word}"),
        "step" => "implement step".to_owned(),
        "land" => "implement step --land".to_owned(),
        _ => {
            let cli = Cli::command();
            let commands = cli.get_subcommands().filter(|command| !command.is_hide_set()).map(clap::Command::get_name);
            return Error::usage(
                format!("{} is neither a command nor a record id", quoted(word)),
                format!("`git abcd` alone shows the board; an id reads iss-42; the commands are {}", join(commands)),
            );
        }
    };
    Error::usage(format!("{word} is not a command"), format!("run `git abcd {meant}`"))
}

/// Help goes out as clap renders it. A mistake goes through our printer, so that `--json` holds for it too.
pub fn report(cause: &clap::Error) -> ExitCode {
    if matches!(cause.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion) {
        let _ = cause.print();
        return ExitCode::SUCCESS;
    }
    let typed = Vec::from_iter(std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()));
    let words = Vec::from_iter(typed.iter().map(String::as_str).take_while(|word| *word != "--"));
    ExitCode::from(Output { json: words.contains(&"--json") }.error(&mistake(cause, &words)))
}

/// `words` are the arguments before any `--`.
fn mistake(cause: &clap::Error, words: &[&str]) -> Error {
    let cli = Cli::command();
    let (mut innermost, mut command) = (&cli, "git abcd".to_owned());
    for word in words {
        if let Some(inner) = innermost.find_subcommand(word) {
            (innermost, command) = (inner, format!("{command} {word}"));
        }
    }
    let has = |flag: &str| words.contains(&flag);
    if std::ptr::eq(innermost, &cli)
        && let Some(first) = words.iter().find(|word| !word.starts_with('-'))
    {
        if !may_be_id(first) {
            return unknown_command(first);
        }
        let flags = [("--renew", ""), ("--release", ""), ("--footprint", " <path>..."), ("--take-over", "")];
        if let Some((record, (flag, value))) = RecordId::parse(first).zip(flags.into_iter().find(|flag| has(flag.0))) {
            return Error::usage(
                format!("{flag} needs a command"),
                format!("run `git abcd reserve {record} {flag}{value}`"),
            );
        }
    }
    let rendered = match cause.kind() {
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => format!("`{command}` needs a subcommand"),
        _ => cause.render().to_string(),
    };
    // No id starts with a dash, so there clap's tip on how to pass such a value only leads to another error.
    let takes_any_value = ["run", "drain", "check"].contains(&innermost.get_name());
    let message = rendered
        .trim_start_matches("error: ")
        .lines()
        .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"))
        .filter(|line| !line.is_empty() && (takes_any_value || !line.starts_with("  tip: to pass")));
    let hint = match (innermost.get_name(), cause.kind()) {
        ("run", ErrorKind::MissingRequiredArgument) => {
            "the id comes first, and the command after --: `git abcd run iss-42 --footprint <path>... -- <command>`"
                .to_owned()
        }
        ("reserve", ErrorKind::ArgumentConflict) if has("--renew") && has("--take-over") => {
            "leave out --renew: --take-over keeps the footprint and renews".to_owned()
        }
        _ => format!("`{command} -h` shows the options and an example"),
    };
    Error::usage(Vec::from_iter(message).join("\n"), hint)
}
