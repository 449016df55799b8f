//! Running git commands that may ask for a password or a passphrase.
//!
//! On a terminal the user can answer. Anywhere else a question would make the command hang, so every way of asking is
//! turned off.

use std::io::{self, IsTerminal};
use std::time::Duration;

use super::command::Git;
use super::config::Config;
use crate::error::Result;
use crate::sys::process::{self, Finished};

impl Git {
    /// Runs a command that may ask for a secret, for at most `limit`. On a terminal, `listener` is given the question.
    /// Without a terminal, no question is asked.
    pub fn run_with_prompts(self, limit: Option<Duration>, listener: &dyn Fn(&str)) -> Result<Finished> {
        let deadline = self.runner.deadline.clone();
        if io::stdin().is_terminal() && io::stderr().is_terminal() {
            return self.timed(|command| process::capture(&command, limit, &deadline, Some(listener)));
        }
        self.without_prompts().timed(|command| process::capture(&command, limit, &deadline, None))
    }

    /// Keeps git, ssh and Git Credential Manager from asking anything.
    ///
    /// An askpass program usually opens a dialog, so it is turned off too. CI systems such as Jenkins instead use one
    /// to hand over a token, so it stays on where the environment says that nobody is there to be asked.
    fn without_prompts(self) -> Self {
        let is_unattended = env_flag("CI") == Some(true) || env_flag("GIT_TERMINAL_PROMPT") == Some(false);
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
}

/// Reads an environment variable as git reads a boolean. Returns `None` if it is unset, or is no boolean.
fn env_flag(name: &str) -> Option<bool> {
    Config::parse_bool(&std::env::var(name).ok()?)
}
