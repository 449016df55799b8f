//! Reading a child's output in the background, within a limit on memory.

use std::collections::VecDeque;
use std::io::{PipeReader, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bstr::ByteVec;

/// How long to wait for more output after a child has exited. A daemon that it started may keep the pipe open for ever.
const LINGER: Duration = Duration::from_millis(500);

/// The last bytes that have come through a pipe. The end is what is kept, because that is where a program says how it
/// went.
pub(super) struct Tail {
    kept: Arc<Mutex<VecDeque<u8>>>,
    /// The most bytes that are kept.
    limit: usize,
    /// Nothing is ever sent on this channel. It disconnects when the pipe closes.
    closed: Receiver<()>,
}

/// The text that a [`Tail`] has kept.
pub(super) struct TailText {
    pub text: String,
    /// False if the start was dropped, or if the pipe was still open so that more may have come.
    pub is_whole: bool,
}

impl Tail {
    /// Starts a thread that reads `pipe` until it closes, and keeps the last `limit` bytes.
    pub fn start(mut pipe: PipeReader, limit: usize) -> Self {
        let (still_open, closed) = mpsc::channel();
        let tail = Self { kept: Arc::default(), limit, closed };
        let kept = Arc::clone(&tail.kept);
        std::thread::spawn(move || {
            let _still_open = still_open;
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = pipe.read(&mut buffer)
                && let Ok(mut kept) = kept.lock()
            {
                let excess = (kept.len() + length).saturating_sub(limit);
                kept.drain(..excess);
                kept.extend(&buffer[..length]);
            }
        });
        tail
    }

    /// Returns the bytes that are kept at this moment, without the first `start` of them.
    pub fn after(&self, start: usize) -> Vec<u8> {
        let Ok(kept) = self.kept.lock() else { return Vec::new() };
        kept.iter().skip(start).copied().collect()
    }

    /// Waits briefly for the pipe to close, and returns what has been kept.
    pub fn finish(self) -> TailText {
        let is_closed = self.closed.recv_timeout(LINGER) == Err(RecvTimeoutError::Disconnected);
        let mut bytes = match self.kept.lock() {
            Ok(mut kept) => Vec::from(std::mem::take(&mut *kept)),
            Err(_) => Vec::new(),
        };
        let is_truncated = bytes.len() == self.limit;
        if is_truncated {
            // The first word may be half a URL. Redaction would not recognise it, and would leave its password in.
            let first_word = bytes.iter().take_while(|byte| !byte.is_ascii_whitespace()).count();
            bytes.drain(..first_word);
        }
        TailText { text: bytes.into_string_lossy(), is_whole: is_closed && !is_truncated }
    }
}
