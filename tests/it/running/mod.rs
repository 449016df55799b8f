//! `run`, and local claims.

mod local_claim;
mod run;
