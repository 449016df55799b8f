//! Commands that run unattended or every day: drain, run, fence, claim, check, log, wait and sweep.

mod check;
mod claim;
mod fence;
mod fixture;
mod log;
mod run;
mod sweep;
mod wait;
