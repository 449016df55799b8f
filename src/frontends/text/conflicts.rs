//! Text for `git abcd conflicts`, with and without `--all`.

use super::left_out_lines;
use crate::commands::conflicts::{Conflicts, Other, OtherKind};
use crate::commands::in_flight::BranchRow;
use crate::commands::pairs::Pairs;
use crate::commands::rows::Row;
use crate::commands::trial_rows::{Finding, MergeResult, NeedsRebase, Unknown};
use crate::frontends::output::{BAD, CAUTION, DIM, GOOD, paint};
use crate::messages::{Audience, LACKS_OBJECTS, RENAME, needs_rebase, safe, target_words};
use crate::rules::data::collision::Collision;
use crate::rules::data::names::apart_from_names;
use crate::text::count;

const ADVICE: &str = "agree who merges first, or avoid those lines; whoever merges second resolves the conflict";

/// Formats the result of each trial merge.
pub fn conflicts(found: &Conflicts, reader: Audience) -> String {
    let (unrelated, related): (Vec<_>, Vec<_>) = found.branches.iter().partition(|other| other.merge.is_unrelated());
    let mut entries = Vec::from_iter(found.against.iter().map(|other| (describe_other(other, reader), &other.merge)));
    entries.extend(related.iter().map(|other| (describe_branch(&other.branch), &other.merge)));
    entries.sort_by_key(|(_, merge)| merge.result);

    let mut lines =
        Vec::from_iter(entries.iter().map(|(title, merge)| trial_merge(title, merge, ["yours", "theirs"], reader)));
    let (elsewhere, unrelated): (Vec<_>, Vec<_>) = unrelated.into_iter().partition(|other| other.merge.other_target);
    for (group, why) in [(unrelated, "change none of your files"), (elsewhere, "are for other target branches")] {
        match group.as_slice() {
            [] => {}
            [only] => lines.push(trial_merge(&describe_branch(&only.branch), &only.merge, ["yours", "theirs"], reader)),
            all => lines.push(format!("{}  {} other branches, which {why}", label(Finding::Clean), all.len())),
        }
    }
    lines.extend(left_out_lines(&found.left_out, reader));
    lines.join("\n")
}

/// Formats the pairs of branches that do not merge cleanly, and counts the rest.
pub fn pairs(found: &Pairs, reader: Audience) -> String {
    let mut lines = Vec::new();
    for pair in found.pairs.iter().filter(|pair| pair.merge.result != Finding::Clean) {
        let (first, second) = pair.positions;
        let title = format!(
            "{}\n     and  {}",
            describe_branch(&found.branches[first]),
            describe_branch(&found.branches[second])
        );
        lines.push(trial_merge(&title, &pair.merge, ["first", "second"], reader));
    }
    let with = |result| found.pairs.iter().filter(|pair| pair.merge.result == result).count();
    lines.push(format!(
        "{} in flight, making {}: {} in conflict, {} unknown and {} clean",
        count(found.branches.len(), "piece") + " of work",
        count(found.pairs.len(), "pair"),
        with(Finding::Conflict),
        with(Finding::Unknown),
        with(Finding::Clean)
    ));
    lines.extend(left_out_lines(&found.left_out, reader));
    lines.join("\n")
}

fn label(result: Finding) -> String {
    match result {
        Finding::Conflict => paint(BAD, "conflict"),
        Finding::Unknown => paint(CAUTION, "unknown "),
        Finding::Clean => paint(GOOD, "clean   "),
    }
}

/// Formats the result of one trial merge under its `title`. `sides` are the names of the two sides' lines.
fn trial_merge(title: &str, merge: &MergeResult, sides: [&str; 2], reader: Audience) -> String {
    let mut lines = vec![format!("{}  {title}", label(merge.result))];
    lines.extend(reader.name_clashes(&merge.names));
    let unmergeable = apart_from_names(&merge.conflicts, &merge.names);
    let clean = merge.clean.iter().collect();
    for (what, files) in [("conflicts in", unmergeable), ("both change, without a conflict:", clean)] {
        if !files.is_empty() {
            lines.push(format!("{what} {}", reader.paths(&files)));
        }
    }
    for NeedsRebase { branch, files } in &merge.needs_rebase {
        let whose = branch.as_deref().map_or_else(|| "your work".to_owned(), |branch| reader.name(branch));
        lines.push(needs_rebase(&whose, files, reader));
    }
    let reason = match merge.why_unknown {
        Some(Unknown::Unpublished) => Some("none of its work has been pushed, as far as this clone knows"),
        Some(Unknown::PartlyPublished) => {
            Some("it has reserved files that you change, and has pushed no change to them")
        }
        Some(Unknown::CannotMerge) => Some(LACKS_OBJECTS),
        Some(Unknown::TooLarge) => Some("the changes are too large for a trial merge"),
        Some(Unknown::NeedsRebase) => Some("both change a place that the rebase has to settle"),
        None => merge.other_target.then_some("it is for another target branch"),
    };
    lines.extend(reason.map(str::to_owned));
    lines.extend(merge.lines.iter().flat_map(|collision| collision_lines(collision, sides, reader)));
    lines.join("\n          ")
}

/// Formats the lines of one collision. Each has a label in front, so that none can pass for a message of ours.
fn collision_lines(
    Collision { path, line, before, ours, theirs, after, .. }: &Collision,
    sides: [&str; 2],
    reader: Audience,
) -> Vec<String> {
    let mut lines = vec![format!("{}, line {line}:", reader.name(path))];
    for (side, style, version) in [("", DIM, before), (sides[0], GOOD, ours), (sides[1], BAD, theirs), ("", DIM, after)]
    {
        if version.is_empty() && !side.is_empty() {
            lines.push(paint(style, format!("{side:>8}   (deleted)")));
        }
        lines.extend(version.iter().map(|text| paint(style, format!("{side:>8} | {}", safe(text)).trim_end())));
    }
    lines
}

/// Names a branch in flight, such as `PROJ-12, "retry" by "Ann", updated 3h ago`.
fn describe_branch(BranchRow { branch, wording, .. }: &BranchRow) -> String {
    let record = branch.record().map(|record| format!("{record}, ")).unwrap_or_default();
    safe(&format!("{record}{}", wording.branch(branch)))
}

/// Names the other side of a trial merge, such as `PROJ-12 by alice, on "retry"`.
fn describe_other(other: &Other, reader: Audience) -> String {
    let is_target = other.kind == OtherKind::DefaultBranch;
    let mut parts = Vec::new();
    if let Some(top) = &other.worktree {
        parts.push(format!("the worktree {}", reader.name(top)));
    }
    if is_target {
        let name = if other.is_other_target { "the target branch" } else { "the default branch" };
        parts.push(name.to_owned());
    }
    if let Some(Row { tip, wording }) = &other.reservation {
        let holder = if other.kind == OtherKind::Hold { format!(" by {}", wording.holder(tip)) } else { String::new() };
        let ended = if tip.is_held(wording.now) { "" } else { " (ended)" };
        parts.push(safe(&format!("{}{holder}{ended}", tip.record)));
    }
    if let Some(branch) = &other.branch {
        let on = if is_target { "" } else { "on " };
        parts.push(format!("{on}{}", reader.name(branch)));
    }
    parts.join(", ")
}

/// Returns advice on the results of some trial merges, or `None` if none is a conflict.
fn advice<'m>(merges: impl Iterator<Item = &'m MergeResult>) -> Option<&'static str> {
    let conflicting = Vec::from_iter(merges.filter(|merge| merge.result == Finding::Conflict));
    if conflicting.iter().any(|merge| !apart_from_names(&merge.conflicts, &merge.names).is_empty()) {
        Some(ADVICE)
    } else {
        (!conflicting.is_empty()).then_some(RENAME)
    }
}

/// Returns advice on the conflicts, or `None` if there are none.
pub fn hint(found: &Conflicts, reader: Audience) -> Option<String> {
    let target = found.against.iter().find(|other| other.kind == OtherKind::DefaultBranch);
    if let Some(target) = target.filter(|target| advice([&target.merge].into_iter()) == Some(ADVICE)) {
        let name = target_words(target.branch.as_deref().filter(|_| target.is_other_target), reader);
        return Some(format!("merge {name} into your branch or rebase onto it, and then try again"));
    }
    let merges = found.against.iter().map(|other| &other.merge).chain(found.branches.iter().map(|other| &other.merge));
    advice(merges).map(str::to_owned)
}

/// Returns advice on the pairs that conflict, or `None` if none does.
pub fn pairs_hint(found: &Pairs) -> Option<&'static str> {
    advice(found.pairs.iter().map(|pair| &pair.merge))
}
