//! Everything that differs between Unix and Windows. The two files define the same items, and `unix.rs` documents them.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use self::unix::*;
#[cfg(windows)]
pub use self::windows::*;

/// What is done to another process.
#[derive(Clone, Copy)]
pub enum Signal {
    /// Do what Ctrl-C does.
    Interrupt,
    /// Ask it to clean up and end.
    Terminate,
    Kill,
    Pause,
    Resume,
}
