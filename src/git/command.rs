//! The one builder of git commands.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::Output;
use std::time::{Duration, Instant};

use duct::Expression;
use once_cell::sync::OnceCell;
use tracing::debug;

use super::confined;
use crate::error::{Code, Error, Result};
use crate::object::ObjectId;
use crate::sys::process::{self, Finished};
use crate::sys::slow;
use crate::text::{quoted, redacted};

const OLDEST: (u32, u32) = (2, 39);
/// How git exits on an option that it does not know.
const USAGE_EXIT: i32 = 129;

#[derive(Clone, Default)]
#[must_use]
pub(super) struct Git {
    settings: Vec<OsString>,
    args: Vec<OsString>,
    dir: Option<PathBuf>,
    /// Whether `GIT_DIR` and its like are kept from it.
    is_elsewhere: bool,
    env: Vec<(&'static str, OsString)>,
    stdin: Option<Vec<u8>>,
}

impl Git {
    /// A command that needs no repository, or is for the one that git started this process in.
    pub fn new<T: AsRef<OsStr>>(args: impl IntoIterator<Item = T>) -> Self {
        Self::default().args(args)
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

    /// The same for a key that may hold any character.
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

    /// Runs it as if it had been typed in `dir`, where `GIT_DIR` may name the repository.
    pub fn typed_in(self, dir: &Path) -> Self {
        Self { dir: Some(dir.to_owned()), ..self }
    }

    /// Runs it in another repository or worktree.
    pub fn inside(self, dir: &Path) -> Self {
        Self { is_elsewhere: true, ..self.typed_in(dir) }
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

    /// The command, with this process's standard streams.
    pub(super) fn expression(&self) -> Expression {
        let words = confined::settings()
            .iter()
            .map(OsStr::new)
            .chain(self.settings.iter().chain(&self.args).map(OsString::as_os_str));
        // Without its full path the standard library forks, and that costs more the larger the view in memory is.
        let git = process::on_path("git").filter(|git| git.is_absolute()).map_or("git".into(), PathBuf::into_os_string);
        // English messages, with the rest of the locale left alone for the user's hooks.
        let mut command = duct::cmd(git, words).env("LANGUAGE", "en").unchecked();
        for (name, value) in &self.env {
            command = command.env(name, value);
        }
        match &self.dir {
            Some(dir) if self.is_elsewhere => process::elsewhere(&command, dir),
            Some(dir) => command.dir(dir),
            None => command,
        }
    }

    /// The command, reading only what it was given.
    pub(super) fn fed(&self) -> Expression {
        match &self.stdin {
            Some(bytes) => self.expression().stdin_bytes(bytes.clone()),
            None => self.expression().stdin_null(),
        }
    }

    /// Runs `call`, and logs the command line with its duration. Settings stay out of it: a proxy's has a password.
    pub fn timed<T>(&self, call: impl FnOnce() -> io::Result<T>) -> Result<T> {
        let started = Instant::now();
        let verb = || self.args.first().map(|verb| verb.to_string_lossy()).unwrap_or_default();
        let what = || match &*verb() {
            "fetch" | "ls-remote" => "a read of the remote".to_owned(),
            "push" => "the push to the remote".to_owned(),
            verb => format!("`git {verb}`"),
        };
        let result = slow::waiting_for(what, call);
        debug!(
            "git {} ({:.1} ms)",
            Vec::from_iter(self.args.iter().map(|arg| arg.to_string_lossy())).join(" "),
            started.elapsed().as_secs_f64() * 1e3
        );
        result.map_err(|cause| {
            Error::new(Code::Git, format!("could not run git: {cause}"), "check that git is installed and on PATH")
        })
    }

    /// Runs a command that may ask for a secret. On a terminal `listener` hears the question, and elsewhere none is asked.
    pub fn attended(self, deadline: Option<Duration>, listener: &dyn Fn(&str)) -> Result<Finished> {
        if io::stdin().is_terminal() && io::stderr().is_terminal() {
            return self.timed(|| process::capture_attended(&self.fed(), deadline, Some(listener)));
        }
        // Empty, GIT_ASKPASS also keeps git from core.askPass and SSH_ASKPASS.
        let git = self.env("GIT_TERMINAL_PROMPT", "0").env("GIT_ASKPASS", "").env("GCM_INTERACTIVE", "never");
        // ssh asks on /dev/tty, whatever its stdin is, unless it is made to ask a program.
        let git = git.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
        git.timed(|| process::capture(&git.fed(), deadline))
    }

    fn output(&self) -> Result<Output> {
        self.timed(|| self.fed().stdout_capture().stderr_capture().run())
    }

    /// Its standard output, or its complaint passed on whole.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output)) }
    }

    /// For a command whose hooks or transfers may take long, and that the cutoff must be able to end.
    pub fn run_until_cutoff(&self) -> Result<()> {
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
        let verb = self.args.first().map(|verb| verb.to_string_lossy()).unwrap_or_default();
        // Renders do not spend a process on asking the version first.
        if output.status.code() == Some(USAGE_EXIT)
            && verb != "version"
            && let Err(too_old) = require_supported()
        {
            return too_old;
        }
        let said = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
        Error::new(
            Code::Git,
            format!("`git {verb}` failed{}", quote(&said)),
            "mend what git reports, then run the command again",
        )
    }

    /// What `git version` says. It is asked once.
    fn version() -> Result<&'static str> {
        static VERSION: OnceCell<String> = OnceCell::new();
        Ok(VERSION.get_or_try_init(|| Self::new(["version"]).text())?)
    }

    /// A version that cannot be read is taken for a new one.
    pub(super) fn is_before(release: (u32, u32)) -> Result<bool> {
        let mut numbers = Self::version()?.trim_start_matches("git version ").split('.').map(str::parse::<u32>);
        Ok(matches!((numbers.next(), numbers.next()), (Some(Ok(major)), Some(Ok(minor))) if (major, minor) < release))
    }
}

/// Refuses a git that is older than the oldest one that the test suite runs on.
pub fn require_supported() -> Result<()> {
    if !Git::is_before(OLDEST)? {
        return Ok(());
    }
    Err(Error::new(
        Code::Git,
        format!("git abcd needs git {}.{} or newer, and this is {}", OLDEST.0, OLDEST.1, Git::version()?),
        "upgrade git, or put a newer one first on PATH",
    ))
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
