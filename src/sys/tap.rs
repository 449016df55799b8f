//! A child's output on its way to a log file and to the person. The child never learns that either has failed.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

#[derive(Clone, Copy)]
pub enum Stream {
    Out,
    Err,
}

/// Shows some of it.
pub type Relay = fn(Stream, &[u8]);

pub struct Tap {
    /// In this order, so that they are closed before the rest is waited for.
    out: PipeWriter,
    err: PipeWriter,
    _rest: Rest,
}

/// Nothing is sent: it disconnects when both pipes have been emptied.
struct Rest(Receiver<()>);

impl Drop for Rest {
    /// A daemon that the child left may hold a pipe open.
    fn drop(&mut self) {
        let _ = self.0.recv_timeout(Duration::from_secs(2));
    }
}

impl Tap {
    pub fn open(log: &Path, relay: Relay) -> io::Result<Self> {
        let (open, closed) = mpsc::channel();
        let start = |stream| -> io::Result<PipeWriter> {
            let ((mut reader, writer), open) = (io::pipe()?, open.clone());
            let mut log = File::options().append(true).create(true).open(log)?;
            std::thread::spawn(move || {
                let (_open, mut buffer) = (open, [0; 8192]);
                while let Ok(n @ 1..) = reader.read(&mut buffer) {
                    let _ = log.write_all(&buffer[..n]);
                    relay(stream, &buffer[..n]);
                }
            });
            Ok(writer)
        };
        Ok(Self { out: start(Stream::Out)?, err: start(Stream::Err)?, _rest: Rest(closed) })
    }

    pub fn end(&self, stream: Stream) -> io::Result<PipeWriter> {
        match stream {
            Stream::Out => self.out.try_clone(),
            Stream::Err => self.err.try_clone(),
        }
    }
}
