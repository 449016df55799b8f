//! Text for `install`, `uninstall`, `doctor`, `settings` and `demo`.

use crate::commands::demo::{Demo, DemoStep};
use crate::commands::setup::{Diagnosis, EffectiveSettings};
use crate::frontends::output::{BAD, BOLD, CAUTION, DIM, GOOD, paint, table, terminal_width};
use crate::frontends::wrap::wrapped_message;
use crate::setup::SetupReport;
use crate::setup::doctor::Check;
use crate::text::quoted_list;
use crate::workspace::{Listed, TEAM_FILE};

/// Formats what `install` or `uninstall` changed, and what is left to do. `if_unchanged` is shown if nothing changed.
pub fn changes(changes: &SetupReport, if_unchanged: &str) -> String {
    let label = paint(GOOD, if changes.dry_run { "would" } else { "done:" });
    let mut lines = Vec::from_iter(changes.changes.iter().map(|change| format!("{label} {change}")));
    if lines.is_empty() {
        lines.push(if_unchanged.to_owned());
    }
    lines.extend(changes.to_do.iter().map(|step| format!("{} {step}", paint(CAUTION, "to do:"))));
    lines.extend(changes.notes.iter().map(|note| format!("note: {note}")));
    wrapped_message(&lines.join("\n"), terminal_width())
}

/// Formats each of `doctor`'s checks, with the fix for any that did not pass.
pub fn doctor(diagnosis: &Diagnosis) -> String {
    // JSON calls the first check "origin", which scripts rely on. The remote may have another name.
    let name = |check: &Check| if check.check == "origin" { "remote" } else { check.check };
    let line = |check: &Check| match &check.fix {
        None => format!("{}       {:<15} {}", paint(GOOD, "ok"), name(check), check.detail),
        Some(fix) if check.warning => {
            format!("{}  {:<15} {}\n  {fix}", paint(CAUTION, "warning"), name(check), check.detail)
        }
        Some(fix) => format!("{}  {:<15} {}\n  fix: {fix}", paint(BAD, "problem"), name(check), check.detail),
    };
    wrapped_message(&Vec::from_iter(diagnosis.checks.iter().map(line)).join("\n"), terminal_width())
}

/// Formats the settings as a table, followed by any keys in the team's file that were ignored.
pub fn settings(EffectiveSettings { settings, ignored }: &EffectiveSettings) -> String {
    let line = |Listed { key, values, source, .. }: &Listed| {
        let value = if values.is_empty() { paint(DIM, "unset") } else { quoted_list(values) };
        format!("{key}\t{value}\t{source}")
    };
    let listing = table([paint(DIM, "SETTING\tVALUE\tFROM")].into_iter().chain(settings.iter().map(line)));
    if ignored.is_empty() { listing } else { format!("{listing}\nignored in {TEAM_FILE}: {}", quoted_list(ignored)) }
}

/// Formats the demo as a transcript of commands and their output.
pub fn demo(demo: &Demo) -> String {
    let scene = |DemoStep { narration, who, command, exit_code, output }: &DemoStep| {
        let status = if *exit_code == 0 { String::new() } else { paint(DIM, format!("\n(exit {exit_code})")) };
        let narration = paint(DIM, format!("# {narration}"));
        let typed = paint(BOLD, format!("{who}$ {command}"));
        format!("{narration}\n{typed}\n{output}{status}\n\n")
    };
    String::from_iter(demo.steps.iter().map(scene))
        + "That was a temporary remote, and it is gone. In your own clone, start with `git abcd peers`."
}
