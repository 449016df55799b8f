//! Showing help, and explaining a command line that does not parse.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::CommandFactory;
use clap::error::ErrorKind;

use super::args::Cli;
use super::output::Output;
use crate::error::Error;
use crate::rules::data::record::RecordId;
use crate::text::{join, quoted};
use crate::workspace::misspelling::closest_key;

/// Returns this process's arguments, with `help <command>` rewritten to `<command> --help`. `help` is needed because
/// git turns `git abcd --help` into a request for the man page, which may not be installed.
pub fn arguments() -> Vec<OsString> {
    let mut words = Vec::from_iter(std::env::args_os());
    if words.get(1).is_some_and(|word| word == "help") {
        words.remove(1);
        words.push("--help".into());
    }
    words
}

/// Whether `word` looks more like an id, such as `PROJ-12` or `wip-retry`, than a mistyped command.
pub fn may_be_id(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_digit()) || word.starts_with("wip-")
}

/// Builds the error for a word that is neither a command nor an id. For a likely guess such as `git abcd land`, the
/// hint gives the real command.
pub fn unknown_command(word: &str) -> Error {
    let meant = match word {
        "step" => "implement step".to_owned(),
        "land" => "implement step --land".to_owned(),
        _ => {
            let cli = Cli::command();
            let commands =
                || cli.get_subcommands().filter(|command| !command.is_hide_set()).map(clap::Command::get_name);
            let guess = closest_key(word, commands()).map(|name| format!("did you mean `git abcd {name}`? "));
            return Error::usage(
                format!("{} is neither a command nor an id", quoted(word)),
                format!(
                    "{}`git abcd` alone shows the board; an id looks like PROJ-12 or iss-42; the commands are {}",
                    guess.unwrap_or_default(),
                    join(commands())
                ),
            );
        }
    };
    Error::usage(format!("{word} is not a command"), format!("run `git abcd {meant}`"))
}

/// Prints the help, version or usage error that stopped clap, and returns the exit code. Errors go through [`Output`],
/// so that `--json` applies to them too.
pub fn report(cause: &clap::Error) -> ExitCode {
    if matches!(cause.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion) {
        let _ = cause.print();
        return ExitCode::SUCCESS;
    }
    let typed = Vec::from_iter(std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()));
    let words = Vec::from_iter(typed.iter().map(String::as_str).take_while(|word| *word != "--"));
    let out = Output::new(words.contains(&"--json"));
    ExitCode::from(out.error(&usage_error(cause, &words)))
}

/// Turns clap's error into one of ours, with a hint. `words` are the arguments before any `--`.
fn usage_error(cause: &clap::Error, words: &[&str]) -> Error {
    let cli = Cli::command();
    let mut innermost = &cli;
    let mut command = "git abcd".to_owned();
    for word in words {
        if let Some(inner) = innermost.find_subcommand(word) {
            innermost = inner;
            command = format!("{command} {word}");
        }
    }
    let has_subcommand = !std::ptr::eq(innermost, &cli);
    if !has_subcommand && let Some(error) = missing_command_error(words) {
        return error;
    }
    let rendered = match cause.kind() {
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => format!("`{command}` needs a subcommand"),
        _ => cause.render().to_string(),
    };
    let has = |flag: &str| words.contains(&flag);
    let hint = match (innermost.get_name(), cause.kind()) {
        ("run", ErrorKind::MissingRequiredArgument) => {
            "the id comes first, and the command after --: `git abcd run iss-42 --footprint <path>... -- <command>`"
                .to_owned()
        }
        ("reserve", ErrorKind::ArgumentConflict) if has("--renew") && has("--take-over") => {
            "leave out --renew: --take-over keeps the reserved files and renews".to_owned()
        }
        _ => format!("`{command} -h` shows the options and an example"),
    };
    Error::usage(trim_clap_message(&rendered, innermost.get_name()), hint)
}

/// Explains a command line that names no command, such as `git abcd iss-42 --renew`. Returns `None` if there is nothing
/// better to say than clap's own message.
fn missing_command_error(words: &[&str]) -> Option<Error> {
    let first = words.iter().find(|word| !word.starts_with('-'))?;
    if !may_be_id(first) {
        return Some(unknown_command(first));
    }
    let record = RecordId::parse(first)?;
    let reserve_flags = [("--renew", ""), ("--release", ""), ("--footprint", " <path>..."), ("--take-over", "")];
    let (flag, value) = reserve_flags.into_iter().find(|(flag, _)| words.contains(flag))?;
    Some(Error::usage(format!("{flag} needs a command"), format!("run `git abcd reserve {record} {flag}{value}`")))
}

/// Removes the label, the usage summary and the blank lines from clap's message about `subcommand`.
fn trim_clap_message(rendered: &str, subcommand: &str) -> String {
    // Clap has a tip on how to pass a value that starts with a dash. No id does, so for most commands the tip would
    // only lead to another error.
    let takes_any_value = ["run", "drain", "check"].contains(&subcommand);
    let lines = rendered
        .trim_start_matches("error: ")
        .lines()
        .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"))
        .filter(|line| !line.is_empty() && (takes_any_value || !line.starts_with("  tip: to pass")));
    Vec::from_iter(lines).join("\n")
}
