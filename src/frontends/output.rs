//! Printing. Results go to stdout, and errors, warnings, hints and progress go to stderr.

use std::collections::BTreeSet;
use std::io::{IsTerminal, Write};
use std::sync::Mutex;

use anstream::ColorChoice;
use anstyle::{AnsiColor, Style};
use serde::Serialize;
use tabwriter::TabWriter;

use super::outlet;
use super::wrap::wrapped_message;
use crate::error::{Error, OnFile, Result};
use crate::messages::{Audience, ErrorDocument, Event, Tone, redact, safe};
use crate::sys::files;
use crate::sys::tap::Stream;
use crate::text::is_printable;
use crate::workspace::misspelling;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const CAUTION: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// Wraps `text` in the escape codes for `style`. They are stripped on printing if the stream does not use colour.
pub fn paint(style: Style, text: impl std::fmt::Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Aligns lines of tab-separated cells into columns.
pub fn table(lines: impl IntoIterator<Item = String>) -> String {
    let text = String::from_iter(lines.into_iter().map(|line| line + "\n"));
    let mut writer = TabWriter::new(Vec::new()).padding(2).ansi(true);
    // Redact first, so that cells are measured as they will be printed, with `~` for the home directory.
    let _ = writer.write_all(redact(&text).as_bytes());
    let aligned = writer.into_inner().unwrap_or_default();
    String::from_utf8_lossy(&aligned).lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
}

/// Formats a bold title with `body` indented under it.
pub fn section(title: &str, body: &str) -> String {
    format!("{}\n  {}", paint(BOLD, title), body.replace('\n', "\n  "))
}

/// Prints `label: text` on stderr.
fn write_labelled(style: Style, label: &str, text: &str) {
    let width = terminal_size::terminal_size_of(std::io::stderr()).map(|(width, _)| usize::from(width.0));
    write_stderr(&wrapped_message(&format!("{} {}\n", paint(style, format!("{label}:")), safe(text)), width));
}

fn write_stderr(text: &str) {
    let has_colour = anstream::AutoStream::choice(&std::io::stderr()) != ColorChoice::Never;
    let _ = write_painted(Stream::Err, text, has_colour);
}

/// Writes text that may contain colour codes. They are stripped beforehand if need be, because a stream that strips
/// them would make a system call for each line.
fn write_painted(stream: Stream, text: &str, has_colour: bool) -> std::io::Result<()> {
    if has_colour {
        return outlet::write(stream, text.as_bytes());
    }
    outlet::write(stream, anstream::adapter::strip_str(text).to_string().as_bytes())
}

/// Prints a warning on stderr.
pub fn warn(text: &str) {
    write_labelled(CAUTION.bold(), "warning", text);
}

/// Warns of each misspelt key of the team file that would have affected this command.
pub fn warn_of_misspellings() {
    misspelling::take_warnings().iter().for_each(|warning| warn(warning));
}

/// Prints a hint on stderr, unless this process has given it already. It does so even with `--json`, which
/// [`Output::hint`] does not.
pub fn hint(text: &str) {
    static GIVEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if GIVEN.lock().is_ok_and(|mut given| given.insert(text.to_owned())) {
        write_labelled(AnsiColor::Cyan.on_default(), "hint", text);
    }
}

/// Prints a progress message on stderr.
pub fn progress(text: &str) {
    write_labelled(DIM, "abcd", text);
}

/// Passes on the output of a lane's command unchanged. It is dropped if too much is already waiting to be read.
pub fn relay(stream: Stream, bytes: &[u8]) {
    if !outlet::is_full() {
        let _ = outlet::write(stream, bytes);
    }
}

/// Prints an error and its hint on stderr.
pub fn complain(error: &Error) {
    write_labelled(BAD, "error", &error.message);
    hint(&error.hint);
}

/// A writer that escapes unprintable characters in JSON. The serializer leaves bidirectional and C1 control characters
/// as they are, and a terminal would obey them.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    /// `bytes` always holds whole characters: the serializer writes them whole, and `BufWriter` never splits a write.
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

/// Prints results and errors as text or as JSON.
pub struct Output {
    /// Whether `--json` was given.
    pub json: bool,
    pub audience: Audience,
}

/// Says who reads the messages of a program that prints only to stderr.
pub fn stderr_audience() -> Audience {
    if std::io::stderr().is_terminal() { Audience::Terminal } else { Audience::Pipe }
}

/// Returns the number of columns that stdout has, or `None` if it is no terminal.
pub fn terminal_width() -> Option<usize> {
    terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| usize::from(width.0))
}

impl Output {
    /// Prepares to print JSON or text. Text is written for a terminal only if both stdout and stderr go to one, because
    /// a message is worded before it is known which of the two it will go to.
    pub fn new(json: bool) -> Self {
        let audience = match (json, std::io::stdout().is_terminal()) {
            (true, _) => Audience::Document,
            (false, true) => stderr_audience(),
            (false, false) => Audience::Pipe,
        };
        Self { json, audience }
    }

    /// Prints a result as [`Self::show`] does, with a formatter that needs to know who is reading.
    pub fn show_to_reader<T: Serialize>(&self, document: &T, text: fn(&T, Audience) -> String) -> Result<u8> {
        self.show(document, |document| text(document, self.audience))
    }

    /// Prints a command's result, and returns exit code 0. `text` formats the result unless JSON was asked for.
    pub fn show<T: Serialize>(&self, document: &T, text: impl FnOnce(&T) -> String) -> Result<u8> {
        let written = if self.json { write_json(document) } else { write_text(&text(document)) };
        ignore_hang_up(written).map(|()| 0)
    }

    /// Prints an event, normally on stderr. For `build` and `implement`, `steps_are_results` is true: completed steps
    /// then go to stdout, and what to do next is shown as a hint.
    pub fn event(&self, event: &Event, steps_are_results: bool) {
        match event.words(self.audience) {
            // A failure to print must not stop an operation halfway.
            (Tone::Done, text) if steps_are_results && !self.json => drop(write_text(&safe(&text))),
            (Tone::Done | Tone::Progress, text) => progress(&text),
            (Tone::Relayed, text) => write_stderr(&safe(&text)),
            (Tone::Warning, text) => warn(&text),
            (Tone::Next, text) if steps_are_results => self.hint(&text),
            (Tone::Next, _) => {}
        }
        if let Some(text) = event.hint(self.audience) {
            hint(&text);
        }
    }

    /// Prints a hint for a person. With `--json` it prints nothing.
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

/// Whether stdout uses colour.
pub fn has_colour() -> bool {
    anstream::AutoStream::choice(&std::io::stdout()) != ColorChoice::Never
}

/// Whether a write failed because the pipe's reader or the terminal has gone.
fn is_hung_up(cause: &std::io::Error) -> bool {
    cause.kind() == std::io::ErrorKind::BrokenPipe || files::is_dead_terminal(std::io::stdout(), cause)
}

/// Converts the result of a write to stdout. A reader that has gone, as in `git abcd peers | head`, is not an error.
fn ignore_hang_up(written: std::io::Result<()>) -> Result<()> {
    match written {
        Err(cause) if is_hung_up(&cause) => Ok(()),
        other => other.on_file("write to", "standard output".as_ref()),
    }
}
