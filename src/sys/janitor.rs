//! Cleaning up after this process, even if it is killed.

use std::io;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::platform::shield_from_terminal;

const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// A shell that runs a script once this value is dropped, or once this process has ended in any way.
///
/// The shell waits to read from a pipe that only this process can write to. Even after SIGKILL the kernel closes that
/// pipe, and the shell goes on to the script.
pub struct Janitor(Child);

/// The process ids of the janitors that are running.
static JANITORS: Mutex<Vec<u32>> = Mutex::new(Vec::new());

/// Whether a process is one of our janitors. A janitor must not be ended with the processes that a command left behind.
pub(super) fn is_janitor(pid: u32) -> bool {
    JANITORS.lock().is_ok_and(|janitors| janitors.contains(&pid))
}

impl Janitor {
    /// Starts `shell`, which waits and then runs `script` in `dir`, with `argument` as its `$0`.
    pub fn start(mut shell: Command, script: &str, argument: &str, dir: &Path) -> io::Result<Self> {
        let child = shield_from_terminal(&mut shell)
            .arg("-c")
            .arg(format!("trap '' HUP INT TERM; read -r _; {script}"))
            .arg(argument)
            .current_dir(dir)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        if let Ok(mut janitors) = JANITORS.lock() {
            janitors.push(child.id());
        }
        Ok(Self(child))
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        // Closing the shell's input makes it run the script. A script that hangs is left to finish by itself.
        drop(self.0.stdin.take());
        let started = Instant::now();
        while matches!(self.0.try_wait(), Ok(None)) && started.elapsed() < LONGEST_WAIT {
            std::thread::sleep(Duration::from_millis(1));
        }
        if let Ok(mut janitors) = JANITORS.lock() {
            janitors.retain(|&pid| pid != self.0.id());
        }
    }
}
