//! How one command starts programs: for a person or for an agent, and until which deadline.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use duct::Expression;

use super::command::Git;
use crate::error::{Code, Error, Result};
use crate::sys::NO_DIRECTORY;
use crate::sys::deadline::Deadline;
use crate::sys::process::{self, Finished};
use crate::sys::search_path::{SafePath, on_path};

/// The oldest git that the test suite runs on.
const OLDEST_GIT: (u32, u32) = (2, 39);

/// Starts git and other programs for one command. Every [`super::Repo`] has a runner, and passes it on to the
/// repositories that it opens.
///
/// The default runner is a person's: programs are found and run as if the person had typed them. An agent's runner
/// starts nothing that the agent could have planted in a work tree. `trust.rs` makes those.
#[derive(Clone, Default)]
pub struct Runner {
    /// The limits on what may run for an agent. A person's runner has none.
    pub(super) restrictions: Option<Arc<Restrictions>>,
    /// When the command must stop waiting for the programs that it has started.
    pub deadline: Deadline,
}

/// What is trusted when working for an agent.
pub(super) struct Restrictions {
    /// The directories in which programs are looked for.
    pub path: SafePath,
    /// The shared git directory of the one clone that may be opened. It is `None` only while that clone is looked for.
    pub common_dir: Option<PathBuf>,
}

impl Runner {
    pub fn is_for_agent(&self) -> bool {
        self.restrictions.is_some()
    }

    /// Returns a runner with the same restrictions and another deadline.
    pub fn until(&self, deadline: Deadline) -> Self {
        Self { deadline, ..self.clone() }
    }

    /// Returns the full path of a program, where it can be found. Given only a name, the standard library forks to
    /// search PATH, which is slow when many reservations are in memory.
    fn locate(&self, program: &str) -> OsString {
        let path = match &self.restrictions {
            // A missing program becomes a path that cannot exist, so that nothing else searches for it.
            Some(restrictions) => {
                restrictions.path.find(program).unwrap_or_else(|| Path::new(NO_DIRECTORY).join(program))
            }
            None => on_path(program).filter(|path| path.is_absolute()).unwrap_or_else(|| program.into()),
        };
        path.into_os_string()
    }

    /// Builds a command for any program. Git's commands are built by [`Git`], which adds more restrictions.
    pub fn program<T: Into<OsString>>(&self, program: &str, args: impl IntoIterator<Item = T>) -> Expression {
        let command = duct::cmd(self.locate(program), args);
        match &self.restrictions {
            Some(restrictions) => command.env("PATH", restrictions.path.value()),
            None => command,
        }
    }

    /// Builds a command for `sh`, for a caller that needs more control over the process than duct gives.
    pub(super) fn shell(&self) -> std::process::Command {
        let mut command = std::process::Command::new(self.locate("sh"));
        if let Some(restrictions) = &self.restrictions {
            command.env("PATH", restrictions.path.value());
        }
        command
    }

    /// Builds a command for the GitHub CLI that neither prompts nor colours its output.
    pub fn gh<T: Into<OsString>>(&self, args: impl IntoIterator<Item = T>) -> Expression {
        self.program("gh", args)
            .stdin_null()
            .env("GH_PROMPT_DISABLED", "1")
            .env("GH_NO_UPDATE_NOTIFIER", "1")
            .env("NO_COLOR", "1")
            .env("CLICOLOR_FORCE", "0")
            .env("GH_FORCE_TTY", "")
    }

    /// Runs a command for at most `limit`, and keeps its output.
    pub fn capture(&self, command: &Expression, limit: Duration) -> io::Result<Finished> {
        process::capture(command, Some(limit), &self.deadline, None)
    }

    /// Returns what `git version` prints. A process uses one git, so it asks only once.
    pub fn git_version(&self) -> Result<&'static str> {
        static VERSION: once_cell::sync::OnceCell<String> = once_cell::sync::OnceCell::new();
        Ok(VERSION.get_or_try_init(|| Git::new(self, ["version"]).outside_any_repository().text())?)
    }

    /// Whether git is older than this major and minor version. A version that cannot be read counts as a new one.
    pub(super) fn git_is_before(&self, release: (u32, u32)) -> Result<bool> {
        Ok(parse_version(self.git_version()?).is_some_and(|version| version < release))
    }

    /// Fails if git is too old for git-abcd.
    pub fn require_supported_git(&self) -> Result<()> {
        if !self.git_is_before(OLDEST_GIT)? {
            return Ok(());
        }
        let (major, minor) = OLDEST_GIT;
        Err(Error::new(
            Code::Git,
            format!("git abcd needs git {major}.{minor} or newer, and this is {}", self.git_version()?),
            "upgrade git, or put a newer one first on PATH",
        ))
    }
}

/// Returns the major and minor version from a line such as `git version 2.39.5 (Apple Git-154)`.
fn parse_version(line: &str) -> Option<(u32, u32)> {
    let mut numbers = line.trim_start_matches("git version ").split('.');
    let major = numbers.next()?.parse().ok()?;
    let minor = numbers.next()?.parse().ok()?;
    Some((major, minor))
}
