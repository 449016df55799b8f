//! `abcd-pre-push`: git's pre-push hook. It reads git's lines, asks the gate, and then runs the
//! hook that was there before, unless the push holds nothing but reservations.
//!
//! It writes only to stderr, and exits 1 to refuse.

use std::ffi::OsString;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Read;
use std::path::Path;
use std::process::ExitCode;

use git_abcd::internal::{
    Error, Gate, HOOK_USAGE as USAGE, Mirror, Result, complain, parse_hook_input, start_log, warn,
};

/// Room for half a million refs.
const INPUT_LIMIT: u64 = 128 << 20;
/// Set for the `--then` command, so that a script can run itself through the gate exactly once.
const PASSED: &str = "ABCD_GATE_PASSED";

fn main() -> ExitCode {
    start_log();
    match run(&std::env::args_os().skip(1).collect::<Vec<_>>()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            complain(&error.meaning("abcd-pre-push could not judge this push, and refuses it"));
            ExitCode::FAILURE
        }
    }
}

/// Whether the push may go.
fn run(args: &[OsString]) -> Result<bool> {
    let (then, from_git) = split(args)?;
    let mut input = Vec::new();
    std::io::stdin()
        .take(INPUT_LIMIT)
        .read_to_end(&mut input)
        .map_err(|cause| Error::usage(format!("its input cannot be read: {cause}"), USAGE))?;
    if input.len() as u64 == INPUT_LIMIT {
        return Err(Error::usage("its input is over 128 MiB", "push fewer refs at once"));
    }
    let updates = parse_hook_input(&input)?;
    let gate = Gate::discover(".".as_ref())?;
    let verdict = gate.judge(&updates)?;
    // The remote helper is about to give the same warnings.
    if !from_git.last().is_some_and(|url| url.as_encoded_bytes().starts_with(b"abcd::")) {
        verdict.warnings.iter().for_each(|warning| warn(warning));
    }
    verdict.refused.iter().for_each(|refused| complain(&refused.error));
    if !verdict.refused.is_empty() {
        return Ok(false);
    }
    if then.is_empty() || verdict.exempt { Ok(true) } else { chain(&gate, then, from_git, input) }
}

/// The `--then` command, and git's own arguments.
fn split(args: &[OsString]) -> Result<(&[OsString], &[OsString])> {
    let parts = match args {
        [flag, rest @ ..] if flag == "--then" => {
            rest.iter().rposition(|arg| arg == "--").filter(|&end| end > 0).map(|end| (&rest[..end], &rest[end + 1..]))
        }
        [dashes, rest @ ..] if dashes == "--" => Some((&[][..], rest)),
        [flag, ..] if flag.as_encoded_bytes().starts_with(b"-") => None,
        _ => Some((&[][..], args)),
    };
    parts
        .filter(|(_, from_git)| from_git.len() <= 2)
        .ok_or_else(|| Error::usage("its arguments are not those of a pre-push hook", USAGE))
}

/// Runs the next hook with the same arguments and input.
fn chain(gate: &Gate, then: &[OsString], from_git: &[OsString], input: Vec<u8>) -> Result<bool> {
    let call = format!("{:x}", BuildHasherDefault::<DefaultHasher>::default().hash_one((then, from_git, &input)));
    // That hook has led back here with the very same push.
    if std::env::var_os(PASSED).is_some_and(|outer| outer == *call) {
        return Ok(true);
    }
    let mirror = if let [program] = then { gate.mirror_for(program.as_ref())? } else { None };
    let mirrored = mirror.as_ref().map(|mirror| [mirror.hook().into_os_string()]);
    // Through sh, as git runs hooks, so that a script with no `#!` line works.
    let script: Vec<OsString> = match mirrored.as_ref().map_or(then, |hook| hook) {
        [line] if line.as_encoded_bytes().contains(&b' ') && !Path::new(line).exists() => {
            vec![line.clone(), "pre-push".into()]
        }
        words => [&[r#""$0" "$@""#.into()], words].concat(),
    };
    let command = duct::cmd("sh", [&["-c".into()], &script[..], from_git].concat()).env(PASSED, call);
    let output = command.stdin_bytes(input).stdout_to_stderr().unchecked().run();
    mirror.iter().for_each(Mirror::hand_back);
    Ok(output
        .map_err(|cause| Error::usage(format!("sh could not run the next hook: {cause}"), "check that sh is on PATH"))?
        .status
        .success())
}
