//! The commands that set up and examine a clone: `install`, `uninstall`, `doctor`, `settings` and `preflight`.

use serde::Serialize;

use super::context::Context;
use crate::agent::Client;
use crate::error::Result;
use crate::last_fetch::DefaultBranch;
use crate::messages::{Event, redact, safe};
use crate::object::ObjectId;
use crate::push_check::receipt;
use crate::rules::data::view::DEFAULT_CAP;
pub use crate::setup::Install;
use crate::setup::SetupReport;
use crate::setup::doctor::{Check, examine};
use crate::workspace::identity::Identity;
use crate::workspace::json_settings::{REPOSITORY_FILE, USER_FILE};
use crate::workspace::{Checkout, Listed};

/// Sets the clone up as `args` says, and reports what was changed.
pub fn install(context: &Context<'_>, args: &Install) -> Result<SetupReport> {
    crate::setup::install(context.checkout()?, args).map(made_safe)
}

/// Undoes what `install` did to the clone, and reports what was changed.
pub fn uninstall(context: &Context<'_>) -> Result<SetupReport> {
    crate::setup::uninstall(context.checkout()?).map(made_safe)
}

/// Removes what `install --agent` added to the project's files for these clients, and nothing else.
pub fn unwire(context: &Context<'_>, clients: &[Client], dry_run: bool) -> Result<SetupReport> {
    let mut changes = SetupReport { dry_run, ..SetupReport::default() };
    crate::setup::agents::unwire(context.checkout()?, clients, &mut changes)?;
    Ok(made_safe(changes))
}

/// Makes every line of a report safe to print.
fn made_safe(mut changes: SetupReport) -> SetupReport {
    for line in changes.changes.iter_mut().chain(&mut changes.notes).chain(&mut changes.to_do) {
        *line = safe(line);
    }
    changes
}

/// The result of `git abcd doctor`.
#[derive(Serialize)]
pub struct Diagnosis {
    /// Whether every check passed.
    pub ok: bool,
    pub checks: Vec<Check>,
}

/// Examines the clone and its remote. A check that fails is part of the result, and is not an error.
pub fn doctor(context: &Context<'_>) -> Result<Diagnosis> {
    let made_safe = |check: Check| Check { detail: safe(&check.detail), fix: check.fix.as_deref().map(safe), ..check };
    let checks = Vec::from_iter(examine(context.checkout()?, &context.fetcher()).into_iter().map(made_safe));
    Ok(Diagnosis { ok: checks.iter().all(|check| check.ok), checks })
}

/// The result of `git abcd preflight`: the commit that the preflight passed on.
#[derive(Serialize)]
pub struct Passed {
    pub commit: ObjectId,
}

/// Runs `abcd.preflight` on HEAD. If it passes, this writes the receipt that the pre-push check looks for.
pub fn preflight(context: &Context<'_>) -> Result<Passed> {
    Ok(Passed { commit: receipt::run_and_record(context.checkout()?, None)? })
}

/// The result of `git abcd settings`.
#[derive(Serialize)]
pub struct EffectiveSettings {
    pub settings: Vec<Listed>,
    /// The keys in the team file that have no effect.
    pub ignored: Vec<String>,
}

/// Lists each setting in force, and where it came from. A malformed setting gives a warning, and not an error.
pub fn settings(context: &Context<'_>) -> Result<EffectiveSettings> {
    let checkout = context.checkout()?;
    let settings = checkout.settings()?;
    let mut listed = settings.listed.clone();
    if let Ok(Some(identity)) = Identity::offline(checkout.repo.config()?, &settings) {
        fill_in_if_unset(&mut listed, "abcd.user", identity.holder.login(), identity.source);
    }
    if let Ok(Some(name)) = checkout.repo.remote_default() {
        fill_in_if_unset(&mut listed, "abcd.defaultBranch", &name, "the remote");
    }
    listed.push(effective_cap(checkout, settings.max_live.get()));

    let problems = listed.iter().filter_map(|setting| setting.problem.clone());
    for problem in problems.chain(checkout.flaws().unwrap_or_default()) {
        context.tell(Event::Trouble(problem));
    }
    for value in listed.iter_mut().flat_map(|setting| &mut setting.values) {
        *value = redact(value);
    }
    Ok(EffectiveSettings { settings: listed, ignored: settings.ignored.clone() })
}

/// Shows a value that was worked out from `source` for the setting `key`, unless that setting is configured.
fn fill_in_if_unset(listed: &mut [Listed], key: &str, value: &str, source: &str) {
    if let Some(unset) = listed.iter_mut().find(|setting| setting.key == key && setting.values.is_empty()) {
        unset.values = vec![value.to_owned()];
        unset.source = source.to_owned();
    }
}

/// Describes the cap on how many reservations a person may hold. If both the user and the repository set a cap, the
/// lower one applies.
fn effective_cap(checkout: &Checkout, user_cap: Result<Option<usize>>) -> Listed {
    let mut caps = Vec::new();
    if let Ok(Some(cap)) = user_cap {
        caps.push((cap, USER_FILE.to_owned()));
    }
    if let Ok(Some(branch)) = DefaultBranch::find(checkout)
        && let Ok(Some(cap)) = branch.max_live(&checkout.repo)
    {
        caps.push((cap, format!("{REPOSITORY_FILE} on {branch}")));
    }
    let (cap, source) = caps.into_iter().min().unwrap_or((DEFAULT_CAP, "default".to_owned()));
    Listed { key: "reservation.max_live", values: vec![cap.to_string()], source, problem: user_cap.err() }
}
