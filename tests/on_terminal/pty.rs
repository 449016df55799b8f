//! Running a command on a real pseudo-terminal.

use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};
use std::fs::File;
use std::io::Read;
use std::process::Command;

/// Runs a command on a terminal that has this many columns. Returns its exit code and all that the terminal showed,
/// apart from the notices that only a busy machine causes.
pub fn run(mut command: Command, columns: u16) -> (i32, String) {
    let screen = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&screen).unwrap();
    unlockpt(&screen).unwrap();
    let name = ptsname(&screen, Vec::new()).unwrap();
    let terminal = rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
    tcsetwinsize(&terminal, Winsize { ws_row: 50, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();

    let mut child =
        command.env("TERM", "xterm").stdout(terminal.try_clone().unwrap()).stderr(terminal).spawn().unwrap();
    drop(command);
    let mut shown = Vec::new();
    // Linux reports the end of a terminal's output as an error.
    let _ = File::from(screen).read_to_end(&mut shown);
    let shown = String::from_utf8(shown).unwrap();
    let lines = shown.lines().filter(|line| !(line.contains("abcd:") && line.contains(" waiting for ")));
    (child.wait().unwrap().code().unwrap(), lines.map(|line| format!("{line}\n")).collect())
}
