//! The one printer. Results go to stdout; errors, warnings and progress to stderr.

use std::io::Write;

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use serde_json::json;
use tabwriter::TabWriter;

use crate::error::{Error, OnFile, Result};
use crate::files;
use crate::text::{escaped, is_printable, redacted};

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
        writer.write_all(discreet(&lines.into_iter().fold(String::new(), |text, line| text + &line + "\n")).as_bytes());
    let aligned = writer.into_inner().unwrap_or_default();
    String::from_utf8_lossy(&aligned).lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
}

pub fn section(title: &str, body: &str) -> String {
    format!("{}\n  {}", paint(BOLD, title), body.replace('\n', "\n  "))
}

/// Text with nothing in it that gives the machine away.
pub fn discreet(text: &str) -> String {
    let home = files::home();
    let real = home.as_ref().and_then(|home| home.canonicalize().ok());
    [real, home]
        .iter()
        .fold(text.to_owned(), |text, home| redacted(&text, home.as_ref().and_then(|home| home.to_str())))
}

/// A message, which may quote another program, made safe to show.
pub fn safe(text: &str) -> String {
    escaped(&discreet(text), &['\n', '\t'])
}

fn labelled(style: Style, label: &str, text: &str) {
    let _ = writeln!(anstream::stderr(), "{} {}", paint(style, format!("{label}:")), safe(text));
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
    let mut stdout = std::io::BufWriter::with_capacity(1 << 16, Escaping(std::io::stdout().lock()));
    serde_json::to_writer_pretty(&mut stdout, document)?;
    writeln!(stdout)?;
    stdout.flush()
}

pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints a command's result in the form that was asked for, and returns exit code 0.
    pub fn show(&self, document: &impl Serialize, text: impl FnOnce() -> String) -> Result<u8> {
        let written = if self.json { write_json(document) } else { write_text(&text()) };
        quiet_if_closed(written).map(|()| 0)
    }

    /// Prints a line of a result that arrives in parts. Under `--json` only the final document counts.
    pub fn say(&self, text: &str) -> Result<()> {
        if self.json { Ok(()) } else { quiet_if_closed(write_text(text)) }
    }

    /// Prints an error, and returns its exit code.
    pub fn error(&self, error: &Error) -> u8 {
        let exit = error.code.exit();
        let document = json!({"abcd": "error", "error": safe(&error.message), "exit_code": exit, "code": error.code, "hint": safe(&error.hint)});
        if !self.json || self.show(&document, String::new).is_err() {
            complain(error);
        }
        exit
    }
}

fn write_text(text: &str) -> std::io::Result<()> {
    let text = discreet(text) + "\n";
    // One write: the stripping stream would otherwise make a system call for each line.
    match anstream::AutoStream::choice(&std::io::stdout()) {
        anstream::ColorChoice::Never => {
            std::io::stdout().write_all(anstream::adapter::strip_str(&text).to_string().as_bytes())
        }
        _ => std::io::stdout().write_all(text.as_bytes()),
    }
}

fn quiet_if_closed(written: std::io::Result<()>) -> Result<()> {
    match written {
        Err(cause) if cause.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        other => other.on_file("write to", "standard output".as_ref()),
    }
}
