//! Reading and writing the protocol's messages, on standard input and output.
//!
//! The library's own connection ends at the first message that is not UTF-8, so one odd file would take every mark
//! away. It also allocates as much memory as a header asks for.

use std::io::{self, BufRead, Read};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread::JoinHandle;

use lsp_server::{Connection, Message};

use super::Input;
use super::actions::Notice;
use crate::error::Error;

/// The most bytes in one message, and in one line of its header.
const LARGEST_MESSAGE: u64 = 64 << 20;
const LONGEST_HEADER: u64 = 4096;

pub(super) struct Link {
    pub connection: Connection,
    /// The thread that writes. It ends once all output is written.
    pub writer: JoinHandle<io::Result<()>>,
    /// Why the editor's messages could not be read any further, if that is so.
    pub fault: Arc<OnceLock<Error>>,
}

/// Connects to the editor.
pub(super) fn connect(inputs: mpsc::Sender<Input>) -> Link {
    let (connection, Connection { sender, receiver }) = Connection::memory();
    let fault = Arc::new(OnceLock::new());
    let found_fault = Arc::clone(&fault);
    std::thread::spawn(move || {
        while let Some(body) = read_body(&mut io::stdin().lock()).map_err(|cause| found_fault.set(cause)).ok()? {
            match serde_json::from_slice::<Message>(&body) {
                Ok(message) => sender.send(message).ok()?,
                Err(_) => {
                    let text = "the editor sent text that is not valid Unicode or JSON, so one file's marks may be missing or misplaced";
                    inputs.send(Input::Notice(Notice::warning(text))).ok()?;
                }
            }
        }
        Some(())
    });
    let write_all = move || receiver.iter().try_for_each(|message| message.write(&mut io::stdout().lock()));
    Link { connection, writer: std::thread::spawn(write_all), fault }
}

/// Reads one message without its header. Returns `None` at the end of the input.
fn read_body(input: &mut impl BufRead) -> Result<Option<Vec<u8>>, Error> {
    let mut length = None;
    loop {
        let mut line = String::new();
        if input.take(LONGEST_HEADER).read_line(&mut line).unwrap_or_default() == 0 {
            return Ok(None);
        }
        match line.split_once(':') {
            Some((name, value)) if name.eq_ignore_ascii_case("Content-Length") => length = value.trim().parse().ok(),
            Some(_) => {}
            None => break,
        }
    }
    let Some(length) = length.filter(|&length: &u64| length <= LARGEST_MESSAGE) else {
        let message = format!("the editor's message has no Content-Length of up to {} MiB", LARGEST_MESSAGE >> 20);
        return Err(Error::usage(message, "close any file that is larger, and have the editor start the server again"));
    };
    let mut body = Vec::new();
    Ok(input.take(length).read_to_end(&mut body).is_ok_and(|read| read as u64 == length).then_some(body))
}
