//! The one builder of git commands. Every restriction on what git may run for an agent is applied here.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::Arc;
use std::time::{Duration, Instant};

use duct::Expression;
use once_cell::sync::OnceCell;
use tracing::debug;

use super::config::Config;
use super::runner::Runner;
use crate::error::{Cause, Code, Error, Result};
use crate::object::ObjectId;
use crate::sys::process::{self, Finished};
use crate::sys::slow;
use crate::text::{quoted, redacted};

/// How git exits on an option that it does not know.
const USAGE_EXIT: i32 = 129;

/// How a git command finds its repository.
#[derive(Clone)]
enum Site {
    /// It uses the repository that git started this process in, as for a remote helper.
    Inherited,
    /// It searches from this directory, unless `GIT_DIR` names a repository.
    TypedIn(PathBuf),
    /// It searches from this directory, whatever the environment says.
    Inside(PathBuf),
    /// It is told which directories to use, and searches for nothing.
    Pinned { git_dir: PathBuf, work_tree: Option<PathBuf> },
    /// It uses no repository.
    Nowhere,
}

/// A git command that is being built. Clones share the repository's config, which is read at most once.
#[derive(Clone)]
#[must_use]
pub(super) struct Git {
    pub runner: Runner,
    site: Site,
    config: Arc<OnceCell<Config>>,
    /// These options go before the subcommand.
    settings: Vec<OsString>,
    args: Vec<OsString>,
    env: Vec<(&'static str, OsString)>,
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

    /// Overrides a setting for this command: `key=value`.
    pub fn setting(mut self, setting: &str) -> Self {
        self.settings.extend(["-c".into(), setting.into()]);
        self
    }

    /// Overrides a setting with the value of an environment variable. Here the key may contain any character.
    pub fn setting_from_env(mut self, key: &str, variable: &str) -> Self {
        self.settings.push(format!("--config-env={key}={variable}").into());
        self
    }

    pub fn env(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.env.push((name, value.into()));
        self
    }

    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = Some(bytes.into());
        self
    }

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

    /// Makes it read objects as they are stored, and only from the disk.
    #[allow(clippy::wrong_self_convention, reason = "a step of the builder, not a conversion")]
    pub(super) fn as_stored(self) -> Self {
        self.env("GIT_NO_REPLACE_OBJECTS", "1")
            .env("GIT_GRAFT_FILE", "/dev/null/none")
            // A partial clone fetches whatever it is asked about. Older gits know only the second.
            .env("GIT_NO_LAZY_FETCH", "1")
            .env("GIT_ALLOW_PROTOCOL", "")
            // `git status` would otherwise refresh the user's index.
            .env("GIT_OPTIONAL_LOCKS", "0")
            .env("GIT_LITERAL_PATHSPECS", "0")
    }

    /// Returns the finished command, with this process's standard streams.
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
        let git = self.clone().setting("core.hooksPath=/dev/null").setting("core.fsmonitor=false");
        Ok(self.config()?.hook_sections().into_iter().fold(git, Self::without_config_hook))
    }

    /// Returns the finished command, reading only the input that it was given.
    pub fn fed(&self) -> Result<Expression> {
        let command = self.expression()?;
        Ok(match &self.stdin {
            Some(bytes) => command.stdin_bytes(bytes.clone()),
            None => command.stdin_null(),
        })
    }

    fn subcommand(&self) -> std::borrow::Cow<'_, str> {
        self.args.first().map(|word| word.to_string_lossy()).unwrap_or_default()
    }

    /// Runs the command by way of `run`, and logs its arguments and duration. Settings are not logged, because a
    /// proxy setting can contain a password.
    pub fn timed<T>(&self, run: impl FnOnce(Expression) -> io::Result<T>) -> Result<T> {
        let command = self.fed()?;
        let started = Instant::now();
        let what = || match &*self.subcommand() {
            "fetch" | "ls-remote" => "a read of the remote".to_owned(),
            "push" => "the push to the remote".to_owned(),
            verb => format!("`git {verb}`"),
        };
        let result = slow::waiting_for(what, || run(command));
        debug!(
            "git {} ({:.1} ms)",
            Vec::from_iter(self.args.iter().map(|arg| arg.to_string_lossy())).join(" "),
            started.elapsed().as_secs_f64() * 1e3
        );
        result.map_err(|cause| {
            Error::new(Code::Git, format!("could not run git: {cause}"), "check that git is installed and on PATH")
        })
    }

    /// Runs a command that may ask for a secret, for at most `limit`. On a terminal, `listener` is given the question.
    /// Without a terminal, no question is asked.
    pub fn attended(self, limit: Option<Duration>, listener: &dyn Fn(&str)) -> Result<Finished> {
        let deadline = self.runner.deadline.clone();
        if io::stdin().is_terminal() && io::stderr().is_terminal() {
            return self.timed(|command| process::capture(&command, limit, &deadline, Some(listener)));
        }
        self.without_prompts().timed(|command| process::capture(&command, limit, &deadline, None))
    }

    /// An askpass program usually opens a dialog, so it is turned off too. CI systems such as Jenkins instead use one
    /// to hand over a token, so it stays on where the environment says that nobody is there to be asked.
    fn without_prompts(self) -> Self {
        let flag = |name| std::env::var(name).ok().and_then(|value| Config::parse_bool(&value));
        let is_unattended = flag("CI") == Some(true) || flag("GIT_TERMINAL_PROMPT") == Some(false);
        let may_run_askpass = is_unattended && !self.runner.is_for_agent();
        // Whatever its stdin is, ssh asks on /dev/tty unless it is forced to ask a program.
        let mut git = self.env("SSH_ASKPASS_REQUIRE", "force");
        if !may_run_askpass || std::env::var_os("SSH_ASKPASS").is_none() {
            git = git.env("SSH_ASKPASS", "false");
        }
        if !may_run_askpass {
            // An empty GIT_ASKPASS also keeps git from using core.askPass and SSH_ASKPASS.
            git = git.env("GIT_ASKPASS", "");
        }
        git.env("GIT_TERMINAL_PROMPT", "0").env("GCM_INTERACTIVE", "never")
    }

    fn output(&self) -> Result<Output> {
        self.timed(|command| command.stdout_capture().stderr_capture().run())
    }

    /// Its standard output, or its complaint passed on whole.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output)) }
    }

    /// For a command whose hooks or transfers may take long, and that the deadline must be able to end.
    pub fn run_until_deadline(&self) -> Result<()> {
        let finished = self.clone().attended(None, &|_| ())?;
        if finished.succeeded() {
            return Ok(());
        }
        let (stdout, stderr) = (finished.stdout.into_bytes(), finished.stderr.into_bytes());
        Err(self.failure(&Output { status: finished.status.unwrap_or_default(), stdout, stderr }))
    }

    pub fn run(&self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub fn text(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end_matches('\n').to_owned())
    }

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

    /// The fields of output asked for with `-z`.
    pub fn fields(&self) -> Result<Vec<String>> {
        Ok(String::from_utf8_lossy(&self.bytes()?).split_terminator('\0').map(str::to_owned).collect())
    }

    /// The same, for a command that exits 1 when it has found something.
    pub fn findings(&self) -> Result<Vec<String>> {
        let output = self.output()?;
        if !matches!(output.status.code(), Some(0 | 1)) || output.stdout.is_empty() {
            return Err(self.failure(&output));
        }
        Ok(String::from_utf8_lossy(&output.stdout).split_terminator('\0').map(str::to_owned).collect())
    }

    /// For commands that say no by exit 1.
    pub fn answer(&self) -> Result<Option<String>> {
        let output = self.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())),
            Some(1) => Ok(None),
            _ => Err(self.failure(&output)),
        }
    }

    fn failure(&self, output: &Output) -> Error {
        let verb = self.subcommand();
        // Renders do not spend a process on asking the version first.
        if output.status.code() == Some(USAGE_EXIT)
            && verb != "version"
            && let Err(too_old) = self.runner.require_supported_git()
        {
            return too_old;
        }
        let said = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
        Error::new(
            Code::Git,
            format!("`git {verb}` failed{}", quote(&said)),
            "mend what git reports, then run the command again",
        )
        .caused_by(Cause::GitSaid(said.into_owned()))
    }
}

/// A program's complaint as an indented block. Of a long one the end is kept, where the cause is.
pub fn quote(said: &str) -> String {
    const MOST_LINES: usize = 30;
    const MOST_CHARS: usize = 400;
    // Git's own hints advise a pull, which is never the remedy here.
    let wanted =
        |line: &&str| !line.is_empty() && !line.starts_with("hint:") && !line.contains("askpass response from 'false'");
    let mut lines: Vec<&str> =
        said.split(['\n', '\r']).map(str::trim_end).rev().filter(wanted).take(MOST_LINES).collect();
    lines.reverse();
    // Redacted first: a URL that loses its `@` can no longer be told from one without a password.
    let shortened = |line| {
        let mut chars: Vec<char> = redacted(line, None).chars().collect();
        if chars.len() > MOST_CHARS {
            chars.splice(MOST_CHARS / 2..chars.len() - MOST_CHARS / 2, "...".chars());
        }
        String::from_iter(chars)
    };
    lines.into_iter().flat_map(|line| ["\n  | ".to_owned(), shortened(line)]).collect()
}
