//! The user's command, run under a reservation. It gets its arguments as given and its facts in the
//! environment, and nothing that it started outlives it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Signal, WaitOptions};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::local_claim::Running;
use super::renewal::Keeper;
use crate::claim::message::Claim;
use crate::claim::path::RepoPath;
use crate::error::{Error, OnFile, Result};
use crate::process;
use crate::text::quoted;

const POLL: Duration = Duration::from_millis(20);
/// Ctrl-C reaches the command from the terminal. It gets this long before it is told a second time.
const ECHO: Duration = Duration::from_millis(500);
/// How long a command has to clean up before it is killed.
const FAREWELL: Duration = Duration::from_secs(10);
/// As a shell reports it, death by a signal is this plus the signal's number.
const SIGNALLED: i32 = 128;

pub(super) enum Ending {
    Exited(u8),
    /// With the exit code that stands for the signal.
    Interrupted(u8),
    Lost(Error),
}

pub struct Worker {
    argv: Vec<OsString>,
    /// Where the command was typed, relative to the top of its checkout.
    typed_in: PathBuf,
    /// Whether our stdout is kept for a JSON document.
    quiet: bool,
    signal: Arc<AtomicUsize>,
}

impl Worker {
    /// From here on, SIGINT and SIGTERM wait for the reservation to be given up.
    pub fn new(argv: &[OsString], top: &Path, quiet: bool) -> Result<Self> {
        let typed_in =
            std::env::current_dir().unwrap_or_default().strip_prefix(top).unwrap_or(Path::new("")).to_owned();
        let worker = Self { argv: argv.to_vec(), typed_in, quiet, signal: Arc::default() };
        if !worker.names_a_file() && process::on_path(&worker.program().to_string_lossy()).is_none() {
            return Err(worker.not_started(&"it is not on PATH"));
        }
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register_usize(signal, worker.signal.clone(), signal.unsigned_abs() as usize)
                .on_file("catch signals for", worker.program())?;
        }
        // Orphans of the command then come to us, where they can be found. Other systems have no such call.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        Ok(worker)
    }

    fn program(&self) -> &Path {
        self.argv.first().map_or(Path::new(""), Path::new)
    }

    fn names_a_file(&self) -> bool {
        self.program().to_string_lossy().contains('/')
    }

    /// Refuses a file that cannot be run in the current directory. A lane may have one that is missing here.
    pub(super) fn require_file(&self) -> Result<()> {
        if self.names_a_file() && !process::is_executable(self.program()) {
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

    fn caught(&self) -> Option<Signal> {
        Signal::from_named_raw(self.signal.load(Ordering::SeqCst).try_into().ok()?)
    }

    /// The exit code that stands for the signal, if one has come.
    pub(super) fn interruption(&self) -> Option<u8> {
        u8::try_from(SIGNALLED + self.caught()?.as_raw()).ok()
    }

    /// The command for `claim`, in the current directory or in a lane.
    pub(super) fn command(&self, claim: &Claim, file: Option<&str>, lane: Option<&Path>) -> Command {
        // `./fix.sh` is the lane's own script if it has one, and otherwise the one that was typed.
        let elsewhere = lane.filter(|_| self.names_a_file()).map(|dir| dir.join(&self.typed_in).join(self.program()));
        let program =
            elsewhere.and_then(|own| if own.exists() { Some(own) } else { std::path::absolute(self.program()).ok() });
        let mut command = Command::new(program.as_deref().unwrap_or(self.program()));
        command.args(self.argv.iter().skip(1));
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

    pub(super) fn supervise(
        &self,
        mut command: Command,
        claim: &Running<'_>,
        mut keeper: Keeper<'_>,
    ) -> Result<Ending> {
        if let Some(code) = self.interruption() {
            return Ok(Ending::Interrupted(code));
        }
        let started = claim.heirloom().and_then(|_open| command.spawn());
        let mut family = Family { head: started.map_err(|cause| self.not_started(&cause))?.id(), code: None };
        let ending = loop {
            let exited = family.ends_within(POLL);
            if let (Some(signal), Some(code)) = (self.caught(), self.interruption()) {
                if signal == Signal::INT && family.ends_within(ECHO).is_none() {
                    process::signal(&Family::members(), signal);
                    family.ends_within(FAREWELL);
                }
                break Ending::Interrupted(code);
            }
            if let Some(code) = exited {
                break Ending::Exited(code);
            }
            match keeper.look() {
                // The claim lasts a day, so one missed renewal does not end it.
                Ok(true) => drop(claim.renew()),
                Ok(false) => {}
                Err(cause) => break Ending::Lost(cause),
            }
        };
        family.dismiss();
        Ok(ending)
    }
}

/// The command and all that it started. While this is asked, the process has no other child.
struct Family {
    head: u32,
    code: Option<u8>,
}

impl Family {
    fn members() -> Vec<u32> {
        process::descendants(std::process::id())
    }

    /// Collects every child that has ended, orphans too.
    fn reap(&mut self) {
        while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
            if pid.as_raw_nonzero().get().unsigned_abs() == self.head {
                let code = status.exit_status().or(status.terminating_signal().map(|signal| SIGNALLED + signal));
                self.code = Some(code.and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX));
            }
        }
    }

    fn wait(&mut self, limit: Duration, is_over: impl Fn(&Self) -> bool) {
        let started = Instant::now();
        self.reap();
        while !is_over(self) && started.elapsed() < limit {
            std::thread::sleep(POLL);
            self.reap();
        }
    }

    fn ends_within(&mut self, limit: Duration) -> Option<u8> {
        self.wait(limit, |family| family.code.is_some());
        self.code
    }

    fn dismiss(mut self) {
        // The command counts even if it has made itself a session of its own.
        let left = |family: &Self| match family.code {
            None => [Self::members(), vec![family.head], process::descendants(family.head)].concat(),
            Some(_) => Self::members(),
        };
        let first: std::collections::BTreeSet<u32> = left(&self).into_iter().collect();
        process::signal(&Vec::from_iter(first), Signal::TERM);
        self.wait(FAREWELL, |family| left(family).is_empty());
        self.wait(FAREWELL, |family| {
            let left = left(family);
            process::signal(&left, Signal::KILL);
            left.is_empty()
        });
    }
}
