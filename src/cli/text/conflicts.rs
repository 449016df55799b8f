//! Text for `git abcd conflicts`.

use super::age_line;
use crate::cli::output::{BAD, CAUTION, GOOD, paint};
use crate::ops::conflicts::{Conflicts, Finding, Other, OtherKind, Unknown};
use crate::ops::rows::Row;
use crate::report::{LACKS_OBJECTS, MOST_LISTED, safe, target_words};
use crate::text::{quoted, some_of};

/// Formats the result of each trial merge, followed by the age of the last fetch.
pub fn conflicts(found: &Conflicts) -> String {
    let mut lines = Vec::from_iter(found.against.iter().map(trial_merge));
    lines.push(age_line(found.view));
    lines.join("\n")
}

/// Formats the result of the trial merge with one other branch or worktree.
fn trial_merge(other: &Other) -> String {
    let label = match other.result {
        Finding::Conflict => paint(BAD, "conflict"),
        Finding::Unknown => paint(CAUTION, "unknown "),
        Finding::Clean => paint(GOOD, "clean   "),
    };
    let mut lines = vec![format!("{label}  {}", describe_other(other))];
    for (what, files) in [("conflicts in", &other.conflicts), ("both change, and it merges:", &other.clean)] {
        if !files.is_empty() {
            lines.push(format!("{what} {}", some_of(files, MOST_LISTED)));
        }
    }
    if let Some(why) = other.why_unknown {
        let reason = match why {
            Unknown::Unpublished => "none of its work has been seen on the remote",
            Unknown::PartlyPublished => "it holds files that you change, and has published no change to them",
            Unknown::CannotMerge => LACKS_OBJECTS,
        };
        lines.push(reason.to_owned());
    }
    lines.join("\n          ")
}

/// Names the other side of a trial merge, such as `PROJ-12 by alice, on "retry"`.
fn describe_other(other: &Other) -> String {
    let is_target = other.kind == OtherKind::DefaultBranch;
    let mut parts = Vec::new();
    if let Some(top) = &other.worktree {
        parts.push(format!("the worktree {}", quoted(top)));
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
        parts.push(format!("{on}{}", quoted(branch)));
    }
    parts.join(", ")
}

/// Returns advice on the conflicts, or `None` if there are none.
pub fn hint(found: &Conflicts) -> Option<String> {
    let conflicting = Vec::from_iter(found.against.iter().filter(|other| other.result == Finding::Conflict));
    if let Some(target) = conflicting.iter().find(|other| other.kind == OtherKind::DefaultBranch) {
        let name = target_words(target.branch.as_deref().filter(|_| target.is_other_target));
        return Some(format!("merge or rebase {name} in first, and then try again"));
    }
    let advice = "agree who merges first, or keep clear of those lines; the second to merge resolves the conflict";
    (!conflicting.is_empty()).then(|| advice.to_owned())
}
