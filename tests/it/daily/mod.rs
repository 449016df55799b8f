//! Commands that run unattended or every day: drain, run, fence, claim, check, log, wait and sweep.

mod check;
mod claim;
mod drain;
mod drain_crashes;
mod drain_plan;
mod drain_races;
mod fence;
mod log;
mod run;
mod sweep;
mod wait;
