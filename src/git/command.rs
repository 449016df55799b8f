//! The one builder of git commands. Every restriction on what git may run for an agent is applied here.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::Arc;
use std::time::Instant;

use duct::Expression;
use once_cell::sync::OnceCell;
use tracing::debug;

use super::config::Config;
use super::runner::Runner;
use crate::error::{Cause, Code, Error, Result};
use crate::object::ObjectId;
use crate::sys::{NO_DIRECTORY, process, slow};
use crate::text::{quoted, redacted};

/// The code with which git exits when it is given an option that it does not know.
const USAGE_EXIT: i32 = 129;

/// How a git command finds its repository.
#[derive(Clone)]
enum Site {
    /// Git uses the repository that this process was started in by another git, as a remote helper is.
    Inherited,
    /// Git searches upwards from this directory, unless `GIT_DIR` names a repository.
    TypedIn(PathBuf),
    /// Git searches upwards from this directory, whatever the environment says.
    Inside(PathBuf),
    /// Git is told which directories to use, and searches for nothing.
    Pinned { git_dir: PathBuf, work_tree: Option<PathBuf> },
    /// Git uses no repository.
    Nowhere,
}

/// A git command that is being built. Clones share the repository's config, which is read at most once.
#[derive(Clone)]
#[must_use]
pub(super) struct Git {
    pub runner: Runner,
    site: Site,
    config: Arc<OnceCell<Config>>,
    /// The `-c` and `--config-env` options, which go before the subcommand.
    settings: Vec<OsString>,
    /// The subcommand and its arguments.
    args: Vec<OsString>,
    env: Vec<(String, OsString)>,
    stdin: Option<Vec<u8>>,
    skips_hooks: bool,
}

impl Git {
    /// Starts a command for the repository that git started this process in.
    pub fn new<T: AsRef<OsStr>>(runner: &Runner, args: impl IntoIterator<Item = T>) -> Self {
        Self::base(runner).args(args)
    }

    /// Starts a command that has no arguments yet, so that many commands can be cloned from it.
    pub fn base(runner: &Runner) -> Self {
        Self {
            runner: runner.clone(),
            site: Site::Inherited,
            config: Arc::default(),
            settings: Vec::new(),
            args: Vec::new(),
            env: Vec::new(),
            stdin: None,
            skips_hooks: false,
        }
    }

    pub fn args<T: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = T>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    /// Adds an argument only if `condition` is true.
    pub fn arg_if(self, condition: bool, arg: &str) -> Self {
        if condition { self.arg(arg) } else { self }
    }

    /// Overrides a setting for this command. It is given as `key=value`.
    pub fn setting(mut self, setting: &str) -> Self {
        self.settings.extend(["-c".into(), setting.into()]);
        self
    }

    /// Overrides a setting with the value of an environment variable. Here the key may contain any character.
    pub fn setting_from_env(mut self, key: &str, variable: &str) -> Self {
        self.settings.push(format!("--config-env={key}={variable}").into());
        self
    }

    /// Adds settings that may contain a secret, and so must not appear in the list of processes.
    pub fn with_hidden_settings(mut self, settings: &[(&str, &str)]) -> Self {
        let inherited: usize = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0);
        for (number, (key, value)) in (inherited..).zip(settings) {
            self = self.env(&format!("GIT_CONFIG_KEY_{number}"), key).env(&format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        self.env("GIT_CONFIG_COUNT", (inherited + settings.len()).to_string())
    }

    /// Returns the git directory that the command has been pinned to.
    pub fn git_dir(&self) -> Option<&Path> {
        if let Site::Pinned { git_dir, .. } = &self.site { Some(git_dir) } else { None }
    }

    /// Sets an environment variable, in place of any value that was set for it before.
    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.retain(|(earlier, _)| earlier != name);
        self.env.push((name.to_owned(), value.into()));
        self
    }

    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = Some(bytes.into());
        self
    }

    /// Gives the command these ids on its standard input, one on each line.
    pub fn stdin_ids(self, ids: &[ObjectId]) -> Self {
        self.stdin(String::from_iter(ids.iter().map(|id| format!("{id}\n"))))
    }

    /// Moves the command to another repository, whose config may be different.
    fn at(self, site: Site) -> Self {
        Self { site, ..self.with_config_unread() }
    }

    /// Forgets the config that has been read, so that it is read again when it is next needed.
    pub fn with_config_unread(self) -> Self {
        Self { config: Arc::default(), ..self }
    }

    /// Uses the config that `other` has read, or will read. Both commands must be for the same worktree.
    pub fn sharing_config_with(self, other: &Self) -> Self {
        Self { config: Arc::clone(&other.config), ..self }
    }

    /// Runs the command as if it had been typed in `dir`, where `GIT_DIR` may name the repository.
    pub fn typed_in(self, dir: &Path) -> Self {
        self.at(Site::TypedIn(dir.to_owned()))
    }

    /// Runs the command in the repository around `dir`, whatever the environment says.
    pub fn inside(self, dir: &Path) -> Self {
        self.at(Site::Inside(dir.to_owned()))
    }

    /// Runs the command with exactly this git directory and work tree, so that git never looks at a `.git` entry.
    pub fn pinned(self, git_dir: &Path, work_tree: Option<&Path>) -> Self {
        self.at(Site::Pinned { git_dir: git_dir.to_owned(), work_tree: work_tree.map(Path::to_owned) })
    }

    /// Runs the command with no repository, so that no repository's config applies.
    pub fn outside_any_repository(self) -> Self {
        self.at(Site::Nowhere)
    }

    /// Keeps the command from running any hook or file monitor. For an agent, every command is run this way.
    pub fn without_hooks(self) -> Self {
        Self { skips_hooks: true, ..self }
    }

    /// Turns off one hook that is defined in config, which git has from 2.54. Its `section` is `hook.<name>`.
    pub fn without_config_hook(self, section: &str) -> Self {
        self.env("ABCD_FALSE", "false").setting_from_env(&format!("{section}.enabled"), "ABCD_FALSE")
    }

    /// Returns the config of this command's repository, as git itself resolves it.
    pub fn config(&self) -> Result<&Config> {
        self.config.get_or_try_init(|| {
            let list = Self::new(&self.runner, ["config", "--list", "--show-scope", "-z"]).at(self.site.clone());
            Ok(Config::parse(&list.fields()?))
        })
    }

    /// Makes the command read objects as they are stored, without replace refs or grafts, and only from the disk.
    #[allow(clippy::wrong_self_convention, reason = "a step of the builder, not a conversion")]
    pub(super) fn as_stored(self) -> Self {
        self.env("GIT_NO_REPLACE_OBJECTS", "1")
            .env("GIT_GRAFT_FILE", format!("{NO_DIRECTORY}/none"))
            // A partial clone would fetch any missing object that it is asked about. Older versions of git ignore
            // GIT_NO_LAZY_FETCH, so every protocol is forbidden as well.
            .env("GIT_NO_LAZY_FETCH", "1")
            .env("GIT_ALLOW_PROTOCOL", "")
            // `git status` would otherwise refresh the user's index.
            .env("GIT_OPTIONAL_LOCKS", "0")
            // Our pathspecs use magic such as `:/`, which the user's environment must not turn off.
            .env("GIT_LITERAL_PATHSPECS", "0")
    }

    /// Returns the command ready to run, with this process's standard streams. A failing exit code is not an error to
    /// it.
    pub fn expression(&self) -> Result<Expression> {
        let git = self.with_restrictions()?;
        // Git's messages are read in English. The rest of the locale is left alone for the user's hooks.
        let mut command = git.runner.program("git", git.settings.iter().chain(&git.args)).env("LANGUAGE", "en");
        for (name, value) in &git.env {
            command = command.env(name, value);
        }
        // With duct, the innermost setting of a variable wins. So `elsewhere` clears only what is not set above.
        let placed = match &git.site {
            Site::Inherited => command,
            Site::TypedIn(dir) => command.dir(dir),
            Site::Inside(dir) => process::elsewhere(&command, dir),
            Site::Pinned { git_dir, work_tree: None } => process::elsewhere(&command.env("GIT_DIR", git_dir), git_dir),
            Site::Pinned { git_dir, work_tree: Some(top) } => {
                process::elsewhere(&command.env("GIT_DIR", git_dir).env("GIT_WORK_TREE", top), top)
            }
            Site::Nowhere => process::elsewhere(&command.env("GIT_DIR", "/dev/null"), "/".as_ref()),
        };
        Ok(placed.unchecked())
    }

    /// Turns hooks and file monitors off where they must not run. Either may lie in a work tree, or read its commands
    /// from one.
    fn with_restrictions(&self) -> Result<Self> {
        let is_restricted = self.skips_hooks || self.runner.is_for_agent();
        // These two subcommands run no hook, and `git config` is how the hooks in config are found.
        if !is_restricted || ["config", "version"].contains(&&*self.subcommand()) {
            return Ok(self.clone());
        }
        let mut git = self.clone().setting(&format!("core.hooksPath={NO_DIRECTORY}")).setting("core.fsmonitor=false");
        for section in self.config()?.hook_sections() {
            git = git.without_config_hook(section);
        }
        Ok(git)
    }

    /// Returns the command ready to run, reading only the input that it was given and never this process's own.
    pub fn expression_with_input(&self) -> Result<Expression> {
        let command = self.expression()?;
        Ok(match &self.stdin {
            Some(bytes) => command.stdin_bytes(bytes.clone()),
            None => command.stdin_null(),
        })
    }

    fn subcommand(&self) -> Cow<'_, str> {
        self.args.first().map(|word| word.to_string_lossy()).unwrap_or_default()
    }

    /// Runs the command by way of `run`, and logs its arguments and duration. Settings are not logged, because a
    /// proxy setting can contain a password.
    pub fn timed<T>(&self, run: impl FnOnce(Expression) -> io::Result<T>) -> Result<T> {
        let command = self.expression_with_input()?;
        let started = Instant::now();
        let result = slow::waiting_for(|| self.description(), || run(command));
        debug!(
            "git {} ({:.1} ms)",
            Vec::from_iter(self.args.iter().map(|arg| arg.to_string_lossy())).join(" "),
            started.elapsed().as_secs_f64() * 1e3
        );
        result.map_err(|cause| {
            Error::new(Code::Git, format!("could not run git: {cause}"), "check that git is installed and on PATH")
        })
    }

    /// Names the command for a user who is told what is taking so long.
    fn description(&self) -> String {
        match &*self.subcommand() {
            "fetch" | "ls-remote" => "a read of the remote".to_owned(),
            "merge-tree" => "trial merges".to_owned(),
            "push" => "the push to the remote".to_owned(),
            subcommand => format!("`git {subcommand}`"),
        }
    }

    fn output(&self) -> Result<Output> {
        self.timed(|command| command.stdout_capture().stderr_capture().run())
    }

    /// Runs the command and returns its standard output. If it fails, the error quotes what git said.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output)) }
    }

    /// Runs a command whose hooks or transfers may take long. It has no time limit, but the runner's deadline ends it.
    pub fn run_until_deadline(&self) -> Result<()> {
        let finished = self.clone().run_with_prompts(None, &|_| ())?;
        if finished.succeeded() {
            return Ok(());
        }
        Err(self.failure(&Output {
            status: finished.status.unwrap_or_default(),
            stdout: finished.stdout.into_bytes(),
            stderr: finished.stderr.into_bytes(),
        }))
    }

    /// Runs the command and discards its output.
    pub fn run(&self) -> Result<()> {
        self.bytes().map(drop)
    }

    /// Runs the command and returns its output as text, without the final newlines.
    pub fn text(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end_matches('\n').to_owned())
    }

    /// Runs a command that prints one object id, and returns the id.
    pub fn object_id(&self) -> Result<ObjectId> {
        let text = self.text()?;
        text.parse().map_err(|_| {
            Error::new(
                Code::Git,
                format!("git printed {} for an object id", quoted(&text)),
                "check which git is on PATH",
            )
        })
    }

    /// Runs a command that was given `-z`, and returns the NUL-separated fields of its output.
    pub fn fields(&self) -> Result<Vec<String>> {
        Ok(split_fields(&self.bytes()?))
    }

    /// Returns the NUL-separated fields that a command printed, even if it then failed.
    pub fn fields_so_far(&self) -> Result<Vec<String>> {
        Ok(split_fields(&self.output()?.stdout))
    }

    /// Runs a command that exits with 1 to say "no" or "not found", such as `git config --get`. Returns `None` in that
    /// case, and otherwise the output.
    pub fn text_if_found(&self) -> Result<Option<String>> {
        let output = self.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())),
            Some(1) => Ok(None),
            _ => Err(self.failure(&output)),
        }
    }

    /// Builds the error for a command that ran and failed.
    fn failure(&self, output: &Output) -> Error {
        let subcommand = self.subcommand();
        // Commands that only read do not check git's version first, because that costs a process. So an unknown option
        // may be the first sign that git is too old.
        if output.status.code() == Some(USAGE_EXIT)
            && subcommand != "version"
            && let Err(too_old) = self.runner.require_supported_git()
        {
            return too_old;
        }
        let said = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
        Error::new(
            Code::Git,
            format!("`git {subcommand}` failed{}", quote(&said)),
            "fix what git reports, then run the command again",
        )
        .caused_by(Cause::GitSaid(said.into_owned()))
    }
}

fn split_fields(output: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(output).split_terminator('\0').map(str::to_owned).collect()
}

/// Formats a program's error output as an indented block, to be appended to one of our messages. If the output is long,
/// only its end is kept, because that is where the cause is.
pub fn quote(said: &str) -> String {
    const MOST_LINES: usize = 30;
    let all_lines = said.split(['\n', '\r']).map(str::trim_end);
    let newest_first = Vec::from_iter(all_lines.rev().filter(|line| is_worth_quoting(line)).take(MOST_LINES));
    let mut block = String::new();
    for line in newest_first.into_iter().rev() {
        block.push_str("\n  | ");
        // Redact before shortening: a URL that has lost its `@` can no longer be told from one without a password.
        block.push_str(&shorten_middle(&redacted(line, None)));
    }
    block
}

/// Whether a line of git's output helps the user. Git's own hints advise a pull, which is never the fix here. The
/// askpass program called `false` is only our way of turning prompts off.
fn is_worth_quoting(line: &str) -> bool {
    !line.is_empty() && !line.starts_with("hint:") && !line.contains("askpass response from 'false'")
}

/// Replaces the middle of a very long line with `...`.
fn shorten_middle(line: &str) -> String {
    const MOST_CHARS: usize = 400;
    let mut chars = Vec::from_iter(line.chars());
    if chars.len() > MOST_CHARS {
        chars.splice(MOST_CHARS / 2..chars.len() - MOST_CHARS / 2, "...".chars());
    }
    String::from_iter(chars)
}
