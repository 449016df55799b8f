//! Starting the user's command under a warden, and waiting for it to end.
//!
//! The command gets its arguments exactly as they were given, and learns about its reservation from `ABCD_*`
//! environment variables. No process that it started outlives it.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, BufRead, BufReader, PipeWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use super::local_claim::RunningClaim;
use super::renewal::Renewer;
use super::watch::Order;
use crate::error::{Error, OnFile, Result};
use crate::rules::data::message::Claim;
use crate::rules::data::path::RepoPath;
use crate::sys::deadline::Deadline;
use crate::sys::process_tree::{POLL, ProcessTree};
use crate::sys::search_path::on_path;
use crate::sys::signals::{Interruption, Signals};
use crate::sys::tap::{Stream, Tap};
use crate::sys::{files, process};
use crate::text::{Time, quoted};

/// How long releasing the reservation may take after a signal.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(15);
/// How long to wait for the warden to exit. This is longer than the warden needs to end a command that ignores every
/// signal but SIGKILL.
const WARDEN_TIMEOUT: Duration = Duration::from_secs(35);

/// How one run of the command ended.
pub enum Ending {
    /// The command exited with this code.
    Exited(u8),
    /// `git abcd` got a signal and stopped the command. The value is the signal's exit code, such as 130 for Ctrl-C.
    Interrupted(u8),
    /// The reservation was lost, so the command was stopped.
    Lost(Error),
}

/// The inputs for one run of the command.
pub struct Job<'a> {
    /// The reservation that the command works under.
    pub claim: &'a Claim,
    /// The path of the record's file in the ledger, if it has one.
    pub file: Option<&'a str>,
    /// The lane's worktree to run in. With `None`, the command runs in the directory where it was typed.
    pub lane: Option<&'a Path>,
    /// Where the command's output goes. With `None`, it writes to our own stdout and stderr.
    pub tap: Option<&'a Tap>,
}

/// The user's command, ready to be run. `run` runs it once, and `drain` runs it once for each issue.
pub struct Worker {
    /// The program and its arguments.
    argv: Vec<OsString>,
    /// The absolute path of the directory where the command was typed.
    dir: PathBuf,
    /// The path of `dir` relative to the top of its checkout.
    relative_dir: PathBuf,
    /// Whether the command's stdout goes to stderr, so that our stdout is free for a JSON document.
    quiet: bool,
    signals: Signals,
    /// The deadline for every wait of this process. A signal cuts it short.
    deadline: Deadline,
    /// The path of `git-abcd`, which also serves as the warden. It is looked up before an upgrade can replace it.
    own_executable: PathBuf,
}

impl Worker {
    /// Prepares to run `argv`, which was typed in `dir`, in the checkout whose top is `top`.
    ///
    /// From here on SIGINT and SIGTERM no longer end this process at once, so that it can release the reservation.
    pub fn new(deadline: &Deadline, argv: &[OsString], dir: &Path, top: &Path, quiet: bool) -> Result<Self> {
        let signals = Signals::catch(deadline).on_file("catch signals in", dir)?;
        let relative_dir = dir.strip_prefix(top).unwrap_or(Path::new("")).to_owned();
        let own_executable = std::env::current_exe().on_file("find", "git-abcd".as_ref())?;
        let worker = Self {
            argv: argv.to_vec(),
            dir: dir.to_owned(),
            relative_dir,
            quiet,
            signals,
            deadline: deadline.clone(),
            own_executable,
        };
        if !worker.program_is_path() && on_path(&worker.program().to_string_lossy()).is_none() {
            return Err(worker.start_error(&"it is not on PATH"));
        }
        Ok(worker)
    }

    fn program(&self) -> &Path {
        self.argv.first().map_or(Path::new(""), Path::new)
    }

    /// Whether the program is given as a path, such as `./fix.sh`, and so is not looked up on `PATH`.
    fn program_is_path(&self) -> bool {
        self.program().to_string_lossy().contains('/')
    }

    /// Fails if the program is given as a path, and that is not an executable file in the current directory.
    ///
    /// This is separate from [`Self::new`] because a drain must skip it: a lane may have a script that is missing here.
    pub fn require_file(&self) -> Result<()> {
        if self.program_is_path() && !files::is_executable(&self.dir.join(self.program())) {
            return Err(self.start_error(&"it is not an executable file"));
        }
        Ok(())
    }

    /// Builds the error for a command that could not be started.
    fn start_error(&self, cause: &dyn Display) -> Error {
        let hint = if self.program_is_path() && self.dir.join(self.program()).is_file() {
            "make it executable, and check that its #! line names a program that exists"
        } else {
            "name a program and its arguments after --; for a shell line, write `-- sh -c '...'`"
        };
        Error::usage(format!("could not start {}: {cause}", quoted(&self.program().to_string_lossy())), hint)
    }

    /// Returns the exit code for the signal that this process has caught, if it has caught one.
    pub fn interruption(&self) -> Option<u8> {
        self.signals.caught().map(Interruption::exit_code)
    }

    /// Allows a little time to release the reservation, if a signal has cut the deadline short. A second signal ends
    /// that time too.
    pub fn allow_time_to_release(&self) {
        if self.interruption().is_some() {
            self.deadline.reset(RELEASE_TIMEOUT);
        }
    }

    /// Runs the command to its end, while `renewer` keeps its reservation alive.
    pub fn supervise(&self, job: &Job<'_>, local_claim: &RunningClaim<'_>, mut renewer: Renewer<'_>) -> Result<Ending> {
        // Setting up a lane may have taken longer than the lease. There is no warden to notify yet.
        while renewer.has_expired() && self.interruption().is_none() {
            if let Err(cause) = renewer.poll(&|_| ()) {
                return Ok(Ending::Lost(cause));
            }
            std::thread::sleep(POLL);
        }
        if let Some(code) = self.interruption() {
            return Ok(Ending::Interrupted(code));
        }

        let (mut warden, orders) =
            self.start_warden(job, local_claim, renewer.held_until()).map_err(|cause| self.start_error(&cause))?;
        let ending = std::thread::scope(|scope| {
            // Nothing is ever sent on this channel. Dropping the sender, as this closure returns, wakes the thread.
            let (_still_waiting, wait_ended) = mpsc::channel();
            let signals = &self.signals;
            let orders = &orders;
            scope.spawn(move || send_final_order(signals, &wait_ended, orders));
            self.wait_and_renew(&mut warden, orders, local_claim, &mut renewer)
        });

        // If the warden was killed, the processes that it left are now children of this process, and are ended here.
        warden.ends_within(WARDEN_TIMEOUT);
        warden.end(|| renewer.has_expired());
        Ok(ending)
    }

    /// Keeps renewing until the warden exits, a signal arrives or the reservation is lost.
    fn wait_and_renew(
        &self,
        warden: &mut ProcessTree,
        orders: &PipeWriter,
        local_claim: &RunningClaim<'_>,
        renewer: &mut Renewer<'_>,
    ) -> Ending {
        loop {
            let exit_code = warden.ends_within(POLL);
            if let Some(code) = self.interruption() {
                return Ending::Interrupted(code);
            }
            if let Some(code) = exit_code {
                return Ending::Exited(code);
            }
            match renewer.poll(&|until| send_order(orders, Order::HeldUntil(until))) {
                Ok(true) => {
                    // The local claim lasts a day, so one missed renewal does not end it.
                    let _ = local_claim.renew();
                }
                Ok(false) => {}
                Err(cause) => return Ending::Lost(cause),
            }
        }
    }

    /// Starts the warden, and waits until it has started the command. Returns the warden and the pipe for its orders.
    fn start_warden(
        &self,
        job: &Job<'_>,
        local_claim: &RunningClaim<'_>,
        held_until: Time,
    ) -> io::Result<(ProcessTree, PipeWriter)> {
        let (orders_reader, mut orders_writer) = io::pipe()?;
        let (report_reader, report_writer) = io::pipe()?;
        orders_writer.write_all(Order::HeldUntil(held_until).line().as_bytes())?;
        // This block closes our handles on the warden's ends of the pipes. Otherwise the read below would never end
        // if the warden died.
        let warden = {
            let orders = files::inheritable(orders_reader)?;
            let report = files::inheritable(report_writer)?;
            let _lock = local_claim.inheritable_lock()?;
            ProcessTree::start(&mut self.warden_command(job, &orders.path(), &report.path())?)?
        };
        // The warden reports one line: an empty one on success, and otherwise why the command could not start.
        let Some(line) = BufReader::new(report_reader).lines().next() else {
            return Err(io::Error::other("its warden ended at once"));
        };
        let why = line?;
        if !why.is_empty() {
            return Err(io::Error::other(why));
        }
        Ok((warden, orders_writer))
    }

    /// Builds `git-abcd warden <orders> <report> -- <command>`. The user's command inherits the warden's directory,
    /// environment and streams, so they are set here.
    fn warden_command(&self, job: &Job<'_>, orders: &Path, report: &Path) -> io::Result<Command> {
        let mut command = Command::new(&self.own_executable);
        command.arg("warden").arg(orders).arg(report).arg("--");
        command.arg(self.program_to_run(job.lane)).args(self.argv.iter().skip(1));
        command.current_dir(&self.dir);

        let footprint = Vec::from_iter(job.claim.footprint.iter().map(RepoPath::as_str));
        command.env("ABCD_RECORD", job.claim.record.as_str());
        command.env("ABCD_RECORD_FILE", job.file.unwrap_or_default());
        command.env("ABCD_FOOTPRINT", footprint.join("\n"));

        if let Some(worktree) = job.lane {
            command.current_dir(worktree).env("PWD", worktree).stdin(Stdio::null());
            for name in process::REPOSITORY_VARIABLES {
                command.env_remove(name);
            }
        }
        if let Some(tap) = job.tap {
            let stdout_stream = if self.quiet { Stream::Err } else { Stream::Out };
            command.stdout(tap.end(stdout_stream)?);
            command.stderr(tap.end(Stream::Err)?);
        } else if self.quiet {
            command.stdout(io::stderr());
        }
        Ok(command)
    }

    /// Returns the program to start. A path such as `./fix.sh` means the lane's own script if the lane has one, and
    /// otherwise the script in the directory where the command was typed.
    fn program_to_run(&self, lane: Option<&Path>) -> PathBuf {
        if !self.program_is_path() {
            return self.program().to_owned();
        }
        if let Some(worktree) = lane {
            let in_lane = worktree.join(&self.relative_dir).join(self.program());
            if in_lane.exists() {
                return in_lane;
            }
        }
        self.dir.join(self.program())
    }
}

/// Tells the warden to end the command, as soon as a signal arrives or the sender of `wait_ended` is dropped.
///
/// This runs on a thread of its own, because the main thread may be blocked in a call to the remote.
fn send_final_order(signals: &Signals, wait_ended: &Receiver<()>, orders: &PipeWriter) {
    while signals.caught().is_none() {
        if wait_ended.recv_timeout(POLL) != Err(RecvTimeoutError::Timeout) {
            break;
        }
    }
    let order = if signals.caught() == Some(Interruption::CtrlC) { Order::Interrupt } else { Order::End };
    send_order(orders, order);
}

/// Writes an order to the warden. A failure means that the warden is gone, which its exit will show, so it is ignored.
fn send_order(mut orders: &PipeWriter, order: Order) {
    let _ = orders.write_all(order.line().as_bytes());
}
