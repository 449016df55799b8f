//! `abcd-pre-push`, the program behind our pre-push hook.
//!
//! It reads the refs that git is about to push, and runs the pre-push check in `src/push_check` on them. If they pass,
//! it runs the command after `--then`, which is usually the hook that the user had before ours. That command is skipped
//! for a push that has nothing but reservations. Last, it tells the news on the branches that are pushed.
//!
//! The program writes only to stderr, and exits with 1 to refuse the push.

use std::ffi::OsString;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Read;
use std::path::Path;
use std::process::ExitCode;

use git_abcd::internal::{
    Error, Gate, HOOK_USAGE, Push, Result, Via, complain, parse_hook_input, shell, start_log, stderr_audience, warn,
};

/// The most bytes that are read from git. This is enough for half a million refs.
const INPUT_LIMIT: u64 = 128 << 20;
/// The environment variable that tells the `--then` command which push has passed the check. With it, a script can pass
/// itself as the `--then` command, and is run that way exactly once.
const PASSED_VARIABLE: &str = "ABCD_GATE_PASSED";

fn main() -> ExitCode {
    start_log();
    let args = Vec::from_iter(std::env::args_os().skip(1));
    match may_push(&args) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            complain(&error.context("abcd-pre-push could not judge this push, and refuses it"));
            ExitCode::FAILURE
        }
    }
}

/// The command line, which is `[--then <command>... --] <remote> <url>`.
struct Arguments<'a> {
    /// The command after `--then`. It is empty if there is none.
    next_hook: &'a [OsString],
    /// The arguments that git gave the hook: the remote's name and its URL.
    from_git: &'a [OsString],
}

impl<'a> Arguments<'a> {
    fn parse(args: &'a [OsString]) -> Option<Self> {
        let parsed = match args {
            [flag, rest @ ..] if flag == "--then" => {
                // The command may have a `--` of its own, so the last one ends it.
                let end = rest.iter().rposition(|arg| arg == "--")?;
                if end == 0 {
                    return None;
                }
                Self { next_hook: &rest[..end], from_git: &rest[end + 1..] }
            }
            [dashes, rest @ ..] if dashes == "--" => Self { next_hook: &[], from_git: rest },
            [flag, ..] if flag.as_encoded_bytes().starts_with(b"-") => return None,
            _ => Self { next_hook: &[], from_git: args },
        };
        (parsed.from_git.len() <= 2).then_some(parsed)
    }

    /// Whether the push goes through our remote helper.
    fn uses_remote_helper(&self) -> bool {
        self.from_git.last().is_some_and(|url| url.as_encoded_bytes().starts_with(b"abcd::"))
    }
}

/// Checks the push and runs the next hook. Returns whether both allow the push.
fn may_push(args: &[OsString]) -> Result<bool> {
    let Some(args) = Arguments::parse(args) else {
        return Err(Error::usage("its arguments are not those of a pre-push hook", HOOK_USAGE));
    };
    let input = read_input()?;
    let updates = parse_hook_input(&input)?;
    let gate = Gate::discover(".".as_ref(), stderr_audience())?;
    let remote = args.from_git.first().map(|remote| remote.to_string_lossy()).unwrap_or_default();
    let via = if args.uses_remote_helper() { Via::HookBeforeHelper } else { Via::Hook };
    let push = Push::new(&gate, &remote, &updates, via);
    let decision = push.check()?;
    if !decision.refused.is_empty() {
        return Ok(false);
    }
    let has_next_hook = !args.next_hook.is_empty() && !decision.exempt;
    if has_next_hook && !run_next_hook(&gate, &args, input, &push)? {
        return Ok(false);
    }
    Ok(push.finish()?.refused.is_empty())
}

fn read_input() -> Result<Vec<u8>> {
    let mut input = Vec::new();
    std::io::stdin()
        .take(INPUT_LIMIT)
        .read_to_end(&mut input)
        .map_err(|cause| Error::usage(format!("its input cannot be read: {cause}"), HOOK_USAGE))?;
    if input.len() as u64 == INPUT_LIMIT {
        return Err(Error::usage("its input is over 128 MiB", "push fewer refs at once"));
    }
    Ok(input)
}

/// Runs the `--then` command with the arguments and the input that git gave us. Returns whether it allows the push.
fn run_next_hook(gate: &Gate, args: &Arguments<'_>, input: Vec<u8>, push: &Push<'_>) -> Result<bool> {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one((args.next_hook, args.from_git, &input));
    let fingerprint = format!("{hash:x}");
    // The next hook is already running, and has called us again for this very push. Running it again would never end.
    if std::env::var_os(PASSED_VARIABLE).is_some_and(|outer| outer == *fingerprint) {
        return Ok(true);
    }
    let mirror = match args.next_hook {
        [program] => gate.mirror_for(program.as_ref())?,
        _ => None,
    };
    let mut shell_args = match &mirror {
        Some(mirror) => shell_arguments(&[mirror.path()]),
        None => shell_arguments(args.next_hook),
    };
    shell_args.extend_from_slice(args.from_git);

    let (name, value) = push.variable_for_next_hook();
    let command = shell(shell_args).env(PASSED_VARIABLE, fingerprint).env(name, value);
    let result = command.stdin_bytes(input).stdout_to_stderr().unchecked().run();
    if let Some(Err(cause)) = mirror.map(|mirror| mirror.apply_changes()) {
        warn(&format!("a file that your hook wrote beside itself was not kept: {cause}"));
    }
    match result {
        Ok(output) => Ok(output.status.success()),
        Err(cause) => Err(Error::usage(format!("sh could not run the next hook: {cause}"), "check that sh is on PATH")),
    }
}

/// Returns the arguments that make `sh` run `command`. Git runs hooks through `sh` too, so a script need not have a
/// `#!`.
///
/// A single word that has a space in it, and that names no file, is taken for a line of shell code.
fn shell_arguments(command: &[OsString]) -> Vec<OsString> {
    if let [line] = command
        && line.as_encoded_bytes().contains(&b' ')
        && !Path::new(line).exists()
    {
        return vec!["-c".into(), line.clone(), "pre-push".into()];
    }
    let mut args = vec!["-c".into(), r#""$0" "$@""#.into()];
    args.extend_from_slice(command);
    args
}
