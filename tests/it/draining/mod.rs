//! `drain`.

mod crashes;
mod plan;
mod races;
mod working;
