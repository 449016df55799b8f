//! Running a command on a real pseudo-terminal.

use std::fs::File;
use std::io::Read;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::world::{Person, Run};

/// Runs a shell line on a terminal that has this many columns. All that the terminal showed is in `stdout`, apart from
/// the notices that only a busy machine causes.
pub fn on_colour_terminal(person: &Person, columns: u16, line: &str) -> Run {
    let screen = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&screen).unwrap();
    unlockpt(&screen).unwrap();
    let name = ptsname(&screen, Vec::new()).unwrap();
    let terminal = rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
    tcsetwinsize(&terminal, Winsize { ws_row: 50, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();

    let mut command = person.with("TERM", "xterm").command("sh", &["-c", line]);
    let mut child = command.stdout(terminal.try_clone().unwrap()).stderr(terminal).spawn().unwrap();
    drop(command);
    let mut shown = Vec::new();
    // Linux reports the end of a terminal's output as an error.
    let _ = File::from(screen).read_to_end(&mut shown);
    let shown = String::from_utf8(shown).unwrap();
    let lines = shown.lines().filter(|line| !(line.contains("abcd:") && line.contains(" waiting for ")));
    let stdout = lines.map(|line| format!("{line}\n")).collect();
    Run { code: child.wait().unwrap().code().unwrap(), stdout, stderr: String::new() }
}

/// Runs a shell line as [`on_colour_terminal`] does, but without colour.
pub fn on_terminal(person: &Person, columns: u16, line: &str) -> Run {
    on_colour_terminal(&person.with("NO_COLOR", "1"), columns, line)
}
