//! `install`, `uninstall`, `doctor` and `preflight`.

use serde::Serialize;

use super::context::Context;
use crate::error::Result;
use crate::gate::receipt;
use crate::object::ObjectId;
use crate::report::safe;
use crate::setup::Changes;
pub use crate::setup::Install;
use crate::setup::doctor::{Check, examine};

pub fn install(context: &Context<'_>, asked: &Install) -> Result<Changes> {
    crate::setup::install(context.checkout()?, asked).map(made_safe)
}

pub fn uninstall(context: &Context<'_>) -> Result<Changes> {
    crate::setup::uninstall(context.checkout()?).map(made_safe)
}

fn made_safe(mut changes: Changes) -> Changes {
    for line in changes.changes.iter_mut().chain(&mut changes.notes).chain(&mut changes.to_do) {
        *line = safe(line);
    }
    changes
}

#[derive(Serialize)]
pub struct Diagnosis {
    pub ok: bool,
    pub checks: Vec<Check>,
}

pub fn doctor(context: &Context<'_>) -> Result<Diagnosis> {
    let made_safe = |check: Check| Check { detail: safe(&check.detail), fix: check.fix.as_deref().map(safe), ..check };
    let checks = Vec::from_iter(examine(context.checkout()?).into_iter().map(made_safe));
    Ok(Diagnosis { ok: checks.iter().all(|check| check.ok), checks })
}

#[derive(Serialize)]
pub struct Passed {
    pub commit: ObjectId,
}

pub fn preflight(context: &Context<'_>) -> Result<Passed> {
    Ok(Passed { commit: receipt::earn(context.checkout()?)? })
}
