//! `install`, `uninstall`, `doctor`, `settings` and `preflight`.

use serde::Serialize;

use super::context::Context;
use crate::agent::Client;
use crate::claim::data::view::DEFAULT_CAP;
use crate::error::Result;
use crate::gate::receipt;
use crate::local::Listed;
use crate::local::identity::Identity;
use crate::local::json_settings::{REPOSITORY_FILE, USER_FILE};
use crate::object::ObjectId;
use crate::report::{Event, redact, safe};
pub use crate::setup::Install;
use crate::setup::SetupReport;
use crate::setup::doctor::{Check, examine};
use crate::view::DefaultBranch;

pub fn install(context: &Context<'_>, asked: &Install) -> Result<SetupReport> {
    crate::setup::install(context.checkout()?, asked).map(made_safe)
}

pub fn uninstall(context: &Context<'_>) -> Result<SetupReport> {
    crate::setup::uninstall(context.checkout()?).map(made_safe)
}

/// Takes these clients' wiring out of the project's files, and nothing else.
pub fn unwire(context: &Context<'_>, clients: &[Client], dry_run: bool) -> Result<SetupReport> {
    let mut changes = SetupReport { dry_run, ..SetupReport::default() };
    crate::setup::agents::unwire(context.checkout()?, clients, &mut changes)?;
    Ok(made_safe(changes))
}

fn made_safe(mut changes: SetupReport) -> SetupReport {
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
    let checks = Vec::from_iter(examine(context.checkout()?, &context.fetcher()).into_iter().map(made_safe));
    Ok(Diagnosis { ok: checks.iter().all(|check| check.ok), checks })
}

#[derive(Serialize)]
pub struct Passed {
    pub commit: ObjectId,
}

pub fn preflight(context: &Context<'_>) -> Result<Passed> {
    Ok(Passed { commit: receipt::run_and_record(context.checkout()?, None)? })
}

#[derive(Serialize)]
pub struct EffectiveSettings {
    pub settings: Vec<Listed>,
    /// The keys of the team file that count for nothing.
    pub ignored: Vec<String>,
}

/// Each setting in force, and where it came from. What is malformed is told as a warning.
pub fn settings(context: &Context<'_>) -> Result<EffectiveSettings> {
    let checkout = context.checkout()?;
    let settings = checkout.settings()?;
    let mut listed = settings.listed.clone();
    let mut found = |key: &str, value: Option<(String, String)>| {
        if let Some((unset, (value, source))) =
            listed.iter_mut().find(|listed| listed.key == key && listed.values.is_empty()).zip(value)
        {
            (unset.values, unset.source) = (vec![value], source);
        }
    };
    let identity = Identity::offline(checkout.repo.config()?, &settings).ok().flatten();
    found("abcd.user", identity.map(|identity| (identity.holder.login().to_owned(), identity.source.to_owned())));
    found(
        "abcd.defaultBranch",
        checkout.repo.remote_default().ok().flatten().map(|name| (name, "the remote".to_owned())),
    );
    let shared = DefaultBranch::find(checkout)
        .ok()
        .flatten()
        .and_then(|branch| Some((branch.max_live(&checkout.repo).ok()??, format!("{REPOSITORY_FILE} on {branch}"))));
    let own = settings.max_live.get().ok().flatten().map(|cap| (cap, USER_FILE.to_owned()));
    let (cap, source) = own.into_iter().chain(shared).min().unwrap_or((DEFAULT_CAP, "default".to_owned()));
    listed.push(Listed {
        key: "reservation.max_live",
        values: vec![cap.to_string()],
        source,
        problem: settings.max_live.get().err(),
    });
    let problems = listed.iter().filter_map(|listed| listed.problem.clone());
    problems.chain(checkout.flaws().unwrap_or_default()).for_each(|problem| context.tell(Event::Trouble(problem)));
    listed.iter_mut().flat_map(|listed| &mut listed.values).for_each(|value| *value = redact(value));
    Ok(EffectiveSettings { settings: listed, ignored: settings.ignored.clone() })
}
