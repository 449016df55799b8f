//! The one printer. Results go to stdout; errors, warnings and progress to stderr.

use std::io::Write;

use anstream::ColorChoice;
use anstyle::{AnsiColor, Style};
use serde::Serialize;
use tabwriter::TabWriter;

use super::outlet;
use crate::error::{Error, OnFile, Result};
use crate::report::{ErrorDocument, Event, Tone, redact, safe};
use crate::sys::files;
use crate::sys::tap::Stream;
use crate::text::is_printable;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const CAUTION: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// The stream that it is printed on drops the colour, unless it is a terminal that wants it.
pub fn paint(style: Style, text: impl std::fmt::Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Lines of tab-separated cells, in aligned columns.
pub fn table(lines: impl IntoIterator<Item = String>) -> String {
    let mut writer = TabWriter::new(Vec::new()).padding(2).ansi(true);
    // Cells are measured as they will be printed, with `~` for the home directory.
    let _ =
        writer.write_all(redact(&lines.into_iter().fold(String::new(), |text, line| text + &line + "\n")).as_bytes());
    let aligned = writer.into_inner().unwrap_or_default();
    String::from_utf8_lossy(&aligned).lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
}

pub fn section(title: &str, body: &str) -> String {
    format!("{}\n  {}", paint(BOLD, title), body.replace('\n', "\n  "))
}

fn labelled(style: Style, label: &str, text: &str) {
    write_aside(&format!("{} {}\n", paint(style, format!("{label}:")), safe(text)));
}

fn write_aside(text: &str) {
    let _ = write_painted(Stream::Err, text, anstream::AutoStream::choice(&std::io::stderr()) != ColorChoice::Never);
}

/// In one write: a stripping stream would make a system call for each line.
fn write_painted(stream: Stream, text: &str, has_colour: bool) -> std::io::Result<()> {
    if has_colour {
        return outlet::write(stream, text.as_bytes());
    }
    outlet::write(stream, anstream::adapter::strip_str(text).to_string().as_bytes())
}

pub fn warn(text: &str) {
    labelled(CAUTION.bold(), "warning", text);
}

pub fn hint(text: &str) {
    labelled(AnsiColor::Cyan.on_default(), "hint", text);
}

pub fn progress(text: &str) {
    labelled(DIM, "abcd", text);
}

/// What a lane's command has printed, as it printed it. Nobody may be there to see it.
pub fn relay(stream: Stream, bytes: &[u8]) {
    if !outlet::is_full() {
        let _ = outlet::write(stream, bytes);
    }
}

pub fn complain(error: &Error) {
    labelled(BAD, "error", &error.message);
    hint(&error.hint);
}

/// JSON leaves bidi and C1 characters raw, where a terminal would obey them.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    /// The serializer writes whole characters, and a buffer never splits one of its writes.
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if bytes.is_ascii() {
            return self.0.write_all(bytes).map(|()| bytes.len());
        }
        let mut text = String::with_capacity(bytes.len());
        for c in String::from_utf8_lossy(bytes).chars() {
            if c.is_ascii() || is_printable(c) {
                text.push(c);
            } else {
                text.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
            }
        }
        self.0.write_all(text.as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

fn write_json(document: &impl Serialize) -> std::io::Result<()> {
    let mut stdout = std::io::BufWriter::with_capacity(1 << 16, Escaping(Stream::Out));
    serde_json::to_writer_pretty(&mut stdout, document)?;
    writeln!(stdout)?;
    stdout.flush()
}

pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints a command's result in the form that was asked for, and returns exit code 0.
    pub fn show<T: Serialize>(&self, document: &T, text: impl FnOnce(&T) -> String) -> Result<u8> {
        let written = if self.json { write_json(document) } else { write_text(&text(document)) };
        quiet_if_closed(written).map(|()| 0)
    }

    /// Prints an event. Where `is_result`, the steps that are done are the command's result, and otherwise progress.
    pub fn event(&self, event: &Event, is_result: bool) {
        match event.words() {
            // Output that cannot be written must not stop a move half way.
            (Tone::Done, text) if is_result && !self.json => drop(write_text(&safe(&text))),
            (Tone::Done | Tone::Progress, text) => progress(&text),
            (Tone::Relayed, text) => write_aside(&safe(&text)),
            (Tone::Warning, text) => warn(&text),
            (Tone::Next, text) if is_result => self.hint(&text),
            (Tone::Next, _) => {}
        }
        if let Some(text) = event.hint() {
            hint(&text);
        }
    }

    /// The next step, for a person. A script has the document.
    pub fn hint(&self, text: &str) {
        if !self.json {
            hint(text);
        }
    }

    /// Prints an error, and returns its exit code.
    pub fn error(&self, error: &Error) -> u8 {
        let document = ErrorDocument::from(error);
        if !self.json || self.show(&document, |_| String::new()).is_err() {
            complain(error);
        }
        document.exit_code
    }
}

fn write_text(text: &str) -> std::io::Result<()> {
    write_painted(Stream::Out, &(redact(text) + "\n"), has_colour())
}

pub fn has_colour() -> bool {
    anstream::AutoStream::choice(&std::io::stdout()) != ColorChoice::Never
}

/// Whether the reader of a pipe has gone, or the terminal has.
fn is_hung_up(cause: &std::io::Error) -> bool {
    cause.kind() == std::io::ErrorKind::BrokenPipe || files::is_dead_terminal(std::io::stdout(), cause)
}

fn quiet_if_closed(written: std::io::Result<()>) -> Result<()> {
    match written {
        Err(cause) if is_hung_up(&cause) => Ok(()),
        other => other.on_file("write to", "standard output".as_ref()),
    }
}
