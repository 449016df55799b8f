//! The commands that only read: the board, `peers`, one record, `check` and `log`.

mod board;
mod check;
mod freshness;
mod log;
#[cfg(unix)]
mod presentation;
