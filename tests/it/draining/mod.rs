//! `drain`.

mod crashes;
mod plan;
mod races;
mod verdicts;
mod working;
