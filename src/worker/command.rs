//! The user's command, run under a reservation. It gets its arguments as given and its facts in the
//! environment, and nothing that it started outlives it.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, PipeWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use super::local_claim::Running;
use super::renewal::Renewer;
use super::watch::Order;
use crate::claim::data::message::Claim;
use crate::claim::data::path::RepoPath;
use crate::error::{Error, OnFile, Result};
use crate::sys::deadline::Deadline;
use crate::sys::process_tree::{POLL, ProcessTree};
use crate::sys::search_path::on_path;
use crate::sys::signals::{Interruption, Signals};
use crate::sys::tap::{Stream, Tap};
use crate::sys::{files, process};
use crate::text::{Time, quoted};

pub enum Ending {
    Exited(u8),
    /// With the exit code that stands for the signal.
    Interrupted(u8),
    Lost(Error),
}

/// How long a release may take after a signal.
const WIND_DOWN: Duration = Duration::from_secs(15);
/// Longer than a warden takes to end a command that ignores all but SIGKILL.
const WARDEN_PATIENCE: Duration = Duration::from_secs(35);

/// One run of the command.
pub struct Job<'a> {
    pub claim: &'a Claim,
    /// The record's file in the ledger.
    pub file: Option<&'a str>,
    /// With none, it runs where it was typed.
    pub lane: Option<&'a Path>,
    /// With none, it writes to our own streams.
    pub tap: Option<&'a Tap>,
}

pub struct Worker {
    argv: Vec<OsString>,
    /// Where the command was typed, in full and relative to the top of its checkout.
    dir: PathBuf,
    typed_in: PathBuf,
    /// Whether our stdout is kept for a JSON document.
    quiet: bool,
    signals: Signals,
    deadline: Deadline,
    /// This program, found before an upgrade can replace it.
    warden: PathBuf,
}

impl Worker {
    /// From here on, SIGINT and SIGTERM wait for the reservation to be given up.
    pub fn new(deadline: &Deadline, argv: &[OsString], dir: &Path, top: &Path, quiet: bool) -> Result<Self> {
        let signals = Signals::catch(deadline).on_file("catch signals in", dir)?;
        let typed_in = dir.strip_prefix(top).unwrap_or(Path::new("")).to_owned();
        let warden = std::env::current_exe().on_file("find", "git-abcd".as_ref())?;
        let worker = Self {
            argv: argv.to_vec(),
            dir: dir.to_owned(),
            typed_in,
            quiet,
            signals,
            deadline: deadline.clone(),
            warden,
        };
        if !worker.names_a_file() && on_path(&worker.program().to_string_lossy()).is_none() {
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
            if self.names_a_file() && self.dir.join(self.program()).is_file() {
                "make it executable, and check that its #! line names a program that exists"
            } else {
                "name a program and its arguments after --; for a shell line, write `-- sh -c '...'`"
            },
        )
    }

    /// The exit code that stands for the signal, if one has come.
    pub fn interruption(&self) -> Option<u8> {
        self.signals.caught().map(Interruption::exit_code)
    }

    /// After a signal, gives the release a little time. A second signal ends that too.
    pub fn wind_down(&self) {
        if self.interruption().is_some() {
            self.deadline.reset(WIND_DOWN);
        }
    }

    /// Runs the command to its end, while `renewer` keeps its hold.
    pub fn supervise(&self, job: &Job<'_>, claim: &Running<'_>, mut renewer: Renewer<'_>) -> Result<Ending> {
        // Setting a lane up may have outlasted the lease.
        while renewer.has_lapsed() && self.interruption().is_none() {
            if let Err(cause) = renewer.look(&|_| ()) {
                return Ok(Ending::Lost(cause));
            }
            std::thread::sleep(POLL);
        }
        if let Some(code) = self.interruption() {
            return Ok(Ending::Interrupted(code));
        }
        let (mut warden, orders) =
            self.start(job, claim, renewer.held_until()).map_err(|cause| self.not_started(&cause))?;
        // If the warden is gone, its exit says so.
        let order = |order: Order| drop((&orders).write_all(order.line().as_bytes()));
        let (alive, ended) = mpsc::channel::<()>();
        let ending = std::thread::scope(|scope| {
            // On a thread of its own, since this one may be in a call to the remote.
            let (signals, order) = (&self.signals, &order);
            scope.spawn(move || {
                while signals.caught().is_none() && ended.recv_timeout(POLL) == Err(mpsc::RecvTimeoutError::Timeout) {}
                order(if signals.caught() == Some(Interruption::CtrlC) { Order::Interrupt } else { Order::End });
            });
            let _alive = alive;
            loop {
                let exited = warden.ends_within(POLL);
                if let Some(ending) = self.interruption().map(Ending::Interrupted).or(exited.map(Ending::Exited)) {
                    break ending;
                }
                match renewer.look(&|until| order(Order::HeldUntil(until))) {
                    // The claim lasts a day, so one missed renewal does not end it.
                    Ok(true) => drop(claim.renew()),
                    Ok(false) => {}
                    Err(cause) => break Ending::Lost(cause),
                }
            }
        });
        // What a warden that was killed has left comes to this process.
        warden.ends_within(WARDEN_PATIENCE);
        warden.end(|| renewer.has_lapsed());
        Ok(ending)
    }

    fn start(&self, job: &Job<'_>, claim: &Running<'_>, held_until: Time) -> io::Result<(ProcessTree, PipeWriter)> {
        let ((their_orders, mut orders), (report, their_report)) = (io::pipe()?, io::pipe()?);
        orders.write_all(Order::HeldUntil(held_until).line().as_bytes())?;
        let warden = {
            let (pipes, _lock) =
                ([files::inheritable(their_orders)?, files::inheritable(their_report)?], claim.inheritable_lock()?);
            ProcessTree::start(&mut self.command(job, pipes.each_ref().map(files::Inherited::path))?)?
        };
        match BufReader::new(report).lines().next().transpose()? {
            Some(why) if why.is_empty() => Ok((warden, orders)),
            why => Err(io::Error::other(why.unwrap_or_else(|| "its warden ended at once".to_owned()))),
        }
    }

    fn command(&self, Job { claim, file, lane, tap }: &Job<'_>, pipes: [PathBuf; 2]) -> io::Result<Command> {
        // `./fix.sh` is the lane's own script if it has one, and otherwise the one that was typed.
        let own = lane.map(|dir| dir.join(&self.typed_in).join(self.program())).filter(|own| own.exists());
        let file_named = self.names_a_file().then(|| own.unwrap_or_else(|| self.dir.join(self.program())));
        let mut command = Command::new(&self.warden);
        command.arg("warden").args(pipes).arg("--").arg(file_named.as_deref().unwrap_or(self.program()));
        command.current_dir(&self.dir).args(self.argv.iter().skip(1));
        command.env("ABCD_RECORD", claim.record.as_str()).env("ABCD_RECORD_FILE", file.unwrap_or_default());
        command.env("ABCD_FOOTPRINT", claim.footprint.iter().map(RepoPath::as_str).collect::<Vec<_>>().join("\n"));
        if let Some(dir) = lane {
            command.current_dir(dir).env("PWD", dir).stdin(Stdio::null());
            for name in process::REPOSITORY_VARIABLES {
                command.env_remove(name);
            }
        }
        if let Some(tap) = tap {
            command.stdout(tap.end(if self.quiet { Stream::Err } else { Stream::Out })?).stderr(tap.end(Stream::Err)?);
        } else if self.quiet {
            command.stdout(io::stderr());
        }
        Ok(command)
    }
}
