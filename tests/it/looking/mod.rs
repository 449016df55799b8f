//! The renders: the board, `peers`, one record, `check` and `log`.

mod board;
mod check;
mod freshness;
mod log;
