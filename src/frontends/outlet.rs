//! Writing to stdout and stderr without being blocked by the reader.
//!
//! `run` and `drain` must keep renewing and handling signals even if nobody reads their output, as when it is piped to
//! a pager. They call [`detach`], which hands the writing to a background thread. Other commands write directly.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use crate::sys::deadline::Deadline;
use crate::sys::tap::Stream;

/// If a write takes this long, the reader counts as stalled. Later writes do not wait until it has caught up.
const STALL_TIMEOUT: Duration = Duration::from_secs(1);
/// With more bytes than this queued, the output of a lane's command is dropped. The lane's log still has it.
const QUEUE_LIMIT: usize = 8 << 20;

/// A write that is waiting for the background thread.
struct QueuedWrite {
    stream: Stream,
    bytes: Vec<u8>,
    /// Where to send the result of the write.
    done: Sender<io::Result<()>>,
}

/// The channel that sends writes to the background thread. It is unset until [`detach`] is called.
static QUEUE: OnceLock<Sender<QueuedWrite>> = OnceLock::new();
static QUEUED_BYTES: AtomicUsize = AtomicUsize::new(0);
static IS_STALLED: AtomicBool = AtomicBool::new(false);

/// Hands all later writes to a background thread. The caller must call [`flush`] before the process exits.
pub fn detach() {
    let (queue, writes) = mpsc::channel::<QueuedWrite>();
    std::thread::spawn(move || {
        for QueuedWrite { stream, bytes, done } in writes {
            let written = write_now(stream, &bytes);
            let has_caught_up = QUEUED_BYTES.fetch_sub(bytes.len(), SeqCst) == bytes.len();
            if has_caught_up {
                IS_STALLED.store(false, SeqCst);
            }
            let _ = done.send(written);
        }
    });
    let _ = QUEUE.set(queue);
}

fn write_now(stream: Stream, bytes: &[u8]) -> io::Result<()> {
    match stream {
        Stream::Out => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
        Stream::Err => io::stderr().write_all(bytes),
    }
}

/// Writes `bytes` to `stream`. After [`detach`], this waits for [`STALL_TIMEOUT`] at most, and then reports success
/// with the bytes still queued.
pub fn write(stream: Stream, bytes: &[u8]) -> io::Result<()> {
    let Some(queue) = QUEUE.get() else { return write_now(stream, bytes) };
    let (done, written) = mpsc::channel();
    QUEUED_BYTES.fetch_add(bytes.len(), SeqCst);
    queue.send(QueuedWrite { stream, bytes: bytes.to_vec(), done }).map_err(io::Error::other)?;
    if IS_STALLED.load(SeqCst) {
        return Ok(());
    }
    written.recv_timeout(STALL_TIMEOUT).unwrap_or_else(|_| {
        IS_STALLED.store(true, SeqCst);
        Ok(())
    })
}

/// Whether so much is queued that output which is also logged should be dropped.
pub fn is_full() -> bool {
    QUEUED_BYTES.load(SeqCst) > QUEUE_LIMIT
}

/// Waits until everything queued has been written, or until `deadline`.
pub fn flush(deadline: &Deadline) {
    while QUEUED_BYTES.load(SeqCst) > 0 && !deadline.has_passed() {
        deadline.sleep(Duration::from_millis(20));
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        write(*self, bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
