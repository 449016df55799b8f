//! Our own output, for a process that must go on renewing and obeying signals while nobody reads it.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use crate::sys::deadline::Deadline;
use crate::sys::tap::Stream;

/// After this long a reader counts as stalled, and nothing waits for it until it has caught up.
const PATIENCE: Duration = Duration::from_secs(1);
/// How many bytes are kept for such a reader before what is also in a log is left out.
const MOST_KEPT: usize = 8 << 20;

type Piece = (Stream, Vec<u8>, Sender<io::Result<()>>);

static QUEUE: OnceLock<Sender<Piece>> = OnceLock::new();
static UNWRITTEN: AtomicUsize = AtomicUsize::new(0);
static IS_STALLED: AtomicBool = AtomicBool::new(false);

/// From here on a thread of its own does the writing, and `flush` must come before the exit.
pub fn detach() {
    let (queue, pieces) = mpsc::channel::<Piece>();
    std::thread::spawn(move || {
        for (stream, bytes, done) in pieces {
            let written = write_now(stream, &bytes);
            if UNWRITTEN.fetch_sub(bytes.len(), SeqCst) == bytes.len() {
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

pub fn write(stream: Stream, bytes: &[u8]) -> io::Result<()> {
    let Some(queue) = QUEUE.get() else { return write_now(stream, bytes) };
    let (done, written) = mpsc::channel();
    UNWRITTEN.fetch_add(bytes.len(), SeqCst);
    queue.send((stream, bytes.to_vec(), done)).map_err(io::Error::other)?;
    if IS_STALLED.load(SeqCst) {
        return Ok(());
    }
    written.recv_timeout(PATIENCE).unwrap_or_else(|_| {
        IS_STALLED.store(true, SeqCst);
        Ok(())
    })
}

pub fn is_full() -> bool {
    UNWRITTEN.load(SeqCst) > MOST_KEPT
}

/// Waits for the reader, but not past the deadline.
pub fn flush(deadline: &Deadline) {
    while UNWRITTEN.load(SeqCst) > 0 && !deadline.has_passed() {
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
