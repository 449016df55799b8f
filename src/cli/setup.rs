//! `install`, `uninstall`, `doctor` and `preflight`.

use serde_json::json;

use super::args::Install;
use super::output::{BAD, CAUTION, GOOD, Output, paint, safe};
use crate::error::Result;
use crate::gate::receipt;
use crate::remote::Checkout;
use crate::setup::{self, Changes};

pub fn install(args: &Install, out: &Output) -> Result<u8> {
    let changes = setup::install(&Checkout::discover()?, args.guard, args.username.as_deref(), args.dry_run)?;
    let idle = if changes.to_do.is_empty() { "nothing to change: this clone is set up" } else { "nothing was changed" };
    report(changes, idle, out)
}

pub fn uninstall(out: &Output) -> Result<u8> {
    report(setup::uninstall(&Checkout::discover()?)?, "nothing to undo in this clone", out)
}

fn report(mut changes: Changes, idle: &str, out: &Output) -> Result<u8> {
    for line in changes.changes.iter_mut().chain(&mut changes.notes).chain(&mut changes.to_do) {
        *line = safe(line);
    }
    out.show(&changes, || {
        let label = paint(GOOD, if changes.dry_run { "would" } else { "done:" });
        let mut lines: Vec<String> = changes.changes.iter().map(|change| format!("{label} {change}")).collect();
        if lines.is_empty() {
            lines.push(idle.to_owned());
        }
        lines.extend(changes.to_do.iter().map(|step| format!("{} {step}", paint(CAUTION, "to do:"))));
        lines.extend(changes.notes.iter().map(|note| format!("note: {note}")));
        lines.join("\n")
    })
}

pub fn doctor(out: &Output) -> Result<u8> {
    let mut checks = setup::doctor::examine(&Checkout::discover()?);
    for check in &mut checks {
        check.detail = safe(&check.detail);
        check.fix = check.fix.as_deref().map(safe);
    }
    let healthy = checks.iter().all(|check| check.ok);
    out.show(&json!({"ok": healthy, "checks": checks}), || {
        let line = |check: &setup::doctor::Check| match &check.fix {
            None => format!("{}       {:<15} {}", paint(GOOD, "ok"), check.check, check.detail),
            Some(fix) => format!("{}  {:<15} {}\n  fix: {fix}", paint(BAD, "problem"), check.check, check.detail),
        };
        checks.iter().map(line).collect::<Vec<_>>().join("\n")
    })?;
    Ok(u8::from(!healthy))
}

pub fn preflight(out: &Output) -> Result<u8> {
    let checkout = Checkout::discover()?;
    let commit = receipt::earn(&checkout.repo, &checkout.top)?;
    out.show(&json!({"commit": commit}), || {
        paint(GOOD, format!("the preflight passed: commit {} may be pushed", commit.short()))
    })
}
