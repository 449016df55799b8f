//! The user's command, run under a reservation. It gets its arguments as given and its facts in the
//! environment, and nothing that it started outlives it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::local_claim::Running;
use super::renewal::Renewer;
use crate::claim::message::Claim;
use crate::claim::path::RepoPath;
use crate::error::{Error, OnFile, Result};
use crate::sys::process_tree::{POLL, ProcessTree};
use crate::sys::signals::{Interruption, Signals};
use crate::sys::{files, process};
use crate::text::quoted;

pub enum Ending {
    Exited(u8),
    /// With the exit code that stands for the signal.
    Interrupted(u8),
    Lost(Error),
}

pub struct Worker {
    argv: Vec<OsString>,
    /// Where the command was typed, in full and relative to the top of its checkout.
    dir: PathBuf,
    typed_in: PathBuf,
    /// Whether our stdout is kept for a JSON document.
    quiet: bool,
    signals: Signals,
}

impl Worker {
    /// From here on, SIGINT and SIGTERM wait for the reservation to be given up.
    pub fn new(argv: &[OsString], dir: &Path, top: &Path, quiet: bool) -> Result<Self> {
        let signals = Signals::catch().on_file("catch signals in", dir)?;
        let typed_in = dir.strip_prefix(top).unwrap_or(Path::new("")).to_owned();
        let worker = Self { argv: argv.to_vec(), dir: dir.to_owned(), typed_in, quiet, signals };
        if !worker.names_a_file() && process::on_path(&worker.program().to_string_lossy()).is_none() {
            return Err(worker.not_started(&"it is not on PATH"));
        }
        Ok(worker)
    }

    fn program(&self) -> &Path {
        self.argv.first().map_or(Path::new(""), Path::new)
    }

    fn names_a_file(&self) -> bool {
        self.program().to_string_lossy().contains('/')
    }

    /// Refuses a file that cannot be run in the current directory. A lane may have one that is missing here.
    pub fn require_file(&self) -> Result<()> {
        if self.names_a_file() && !files::is_executable(&self.dir.join(self.program())) {
            return Err(self.not_started(&"it is not an executable file"));
        }
        Ok(())
    }

    fn not_started(&self, cause: &dyn std::fmt::Display) -> Error {
        Error::usage(
            format!("could not start {}: {cause}", quoted(&self.program().to_string_lossy())),
            "name a program and its arguments after --; for a shell line, write `-- sh -c '...'`",
        )
    }

    /// The exit code that stands for the signal, if one has come.
    pub fn interruption(&self) -> Option<u8> {
        self.signals.caught().map(Interruption::exit_code)
    }

    /// The command for `claim`, in the current directory or in a lane.
    pub fn command(&self, claim: &Claim, file: Option<&str>, lane: Option<&Path>) -> Command {
        // `./fix.sh` is the lane's own script if it has one, and otherwise the one that was typed.
        let own = lane.map(|dir| dir.join(&self.typed_in).join(self.program())).filter(|own| own.exists());
        let file_named = self.names_a_file().then(|| own.unwrap_or_else(|| self.dir.join(self.program())));
        let mut command = Command::new(file_named.as_deref().unwrap_or(self.program()));
        command.current_dir(&self.dir).args(self.argv.iter().skip(1));
        command.env("ABCD_RECORD", claim.record.as_str()).env("ABCD_RECORD_FILE", file.unwrap_or_default());
        command.env("ABCD_FOOTPRINT", claim.footprint.iter().map(RepoPath::as_str).collect::<Vec<_>>().join("\n"));
        if let Some(dir) = lane {
            command.current_dir(dir).env("PWD", dir).stdin(Stdio::null());
            for name in process::REPOSITORY_VARIABLES {
                command.env_remove(name);
            }
        }
        if self.quiet {
            command.stdout(std::io::stderr());
        }
        command
    }

    pub fn supervise(&self, mut command: Command, claim: &Running<'_>, mut renewer: Renewer<'_>) -> Result<Ending> {
        if let Some(code) = self.interruption() {
            return Ok(Ending::Interrupted(code));
        }
        let started = claim.inheritable_lock().and_then(|_open| ProcessTree::start(&mut command));
        let mut tree = started.map_err(|cause| self.not_started(&cause))?;
        let ending = loop {
            let exited = tree.ends_within(POLL);
            if let Some(interruption) = self.signals.caught() {
                if interruption == Interruption::CtrlC {
                    tree.interrupt();
                }
                break Ending::Interrupted(interruption.exit_code());
            }
            if let Some(code) = exited {
                break Ending::Exited(code);
            }
            match renewer.look() {
                // The claim lasts a day, so one missed renewal does not end it.
                Ok(true) => drop(claim.renew()),
                Ok(false) => {}
                Err(cause) => break Ending::Lost(cause),
            }
        };
        tree.end();
        Ok(ending)
    }
}
