//! Running a person's shell line on a terminal.

#[path = "../on_terminal/pty.rs"]
mod pty;

use crate::world::{Person, Run};

/// Runs a shell line on a terminal that has this many columns. All that the terminal showed is in `stdout`.
pub fn on_colour_terminal(person: &Person, columns: u16, line: &str) -> Run {
    let (code, stdout) = pty::run(person.command("sh", &["-c", line]), columns);
    Run { code, stdout, stderr: String::new() }
}

/// Runs a shell line as [`on_colour_terminal`] does, but without colour.
pub fn on_terminal(person: &Person, columns: u16, line: &str) -> Run {
    on_colour_terminal(&person.with("NO_COLOR", "1"), columns, line)
}
