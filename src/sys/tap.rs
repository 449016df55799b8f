//! Copying a child's output both to a log file and to the person, like `tee`.
//!
//! The child writes to pipes that are always read, so it never notices if the log's disk is full or the terminal is
//! gone.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

/// How long to wait for the last output to be copied. A daemon that the child started may keep a pipe open for ever.
const LINGER: Duration = Duration::from_secs(2);

/// One of a process's two output streams.
#[derive(Clone, Copy)]
pub enum Stream {
    Out,
    Err,
}

/// A function that shows a piece of a child's output to the person.
pub type ShowOutput = fn(Stream, &[u8]);

/// A pair of pipes to use as a child's stdout and stderr. Dropping it waits briefly until all output has been copied.
pub struct Tap {
    // Fields are dropped in this order. The pipes must be closed first, or the threads that read them would never end.
    out: PipeWriter,
    err: PipeWriter,
    _copiers: WaitForCopiers,
}

/// Waits, when it is dropped, for the threads that copy the output. Nothing is ever sent on the channel. It disconnects
/// when both threads have ended.
struct WaitForCopiers(Receiver<()>);

impl Drop for WaitForCopiers {
    fn drop(&mut self) {
        let _ = self.0.recv_timeout(LINGER);
    }
}

impl Tap {
    /// Makes the pipes. Whatever is written to them is appended to the file `log`, and passed to `relay`.
    pub fn open(log: &Path, relay: ShowOutput) -> io::Result<Self> {
        let (still_copying, finished) = mpsc::channel();
        let out = start_copier(Stream::Out, log, relay, still_copying.clone())?;
        let err = start_copier(Stream::Err, log, relay, still_copying)?;
        Ok(Self { out, err, _copiers: WaitForCopiers(finished) })
    }

    /// Returns the writing end of one pipe, to give to a child.
    pub fn end(&self, stream: Stream) -> io::Result<PipeWriter> {
        match stream {
            Stream::Out => self.out.try_clone(),
            Stream::Err => self.err.try_clone(),
        }
    }
}

/// Makes one pipe and starts a thread that copies from it. The thread drops `still_copying` when the pipe has closed.
fn start_copier(stream: Stream, log: &Path, relay: ShowOutput, still_copying: Sender<()>) -> io::Result<PipeWriter> {
    let (mut reader, writer) = io::pipe()?;
    let mut log = File::options().append(true).create(true).open(log)?;
    std::thread::spawn(move || {
        let _still_copying = still_copying;
        let mut buffer = [0; 8192];
        while let Ok(length @ 1..) = reader.read(&mut buffer) {
            let _ = log.write_all(&buffer[..length]);
            relay(stream, &buffer[..length]);
        }
    });
    Ok(writer)
}
