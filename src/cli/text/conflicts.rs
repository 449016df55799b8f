//! What the trial merges showed.

use super::age_line;
use crate::cli::output::{BAD, CAUTION, GOOD, paint};
use crate::ops::conflicts::{Conflicts, Finding, Other, OtherKind, Unknown};
use crate::ops::rows::Row;
use crate::report::{LACKS_OBJECTS, MOST_LISTED, safe, target_words};
use crate::text::{quoted, some_of};

pub fn conflicts(found: &Conflicts) -> String {
    Vec::from_iter(found.against.iter().map(other).chain([age_line(found.view)])).join("\n")
}

fn other(other: &Other) -> String {
    let label = match other.result {
        Finding::Conflict => paint(BAD, "conflict"),
        Finding::Unknown => paint(CAUTION, "unknown "),
        Finding::Clean => paint(GOOD, "clean   "),
    };
    let mut words = Vec::from_iter(other.worktree.iter().map(|top| format!("the worktree {}", quoted(top))));
    words.extend(
        (other.kind == OtherKind::DefaultBranch)
            .then(|| if other.is_other_target { "the target branch" } else { "the default branch" }.to_owned()),
    );
    words.extend(other.reservation.iter().map(|Row { tip, wording }| {
        let holder = if other.kind == OtherKind::Hold { format!(" by {}", wording.holder(tip)) } else { String::new() };
        safe(&format!("{}{holder}{}", tip.record, if tip.is_held(wording.now) { "" } else { " (ended)" }))
    }));
    let on = if other.kind == OtherKind::DefaultBranch { "" } else { "on " };
    words.extend(other.branch.iter().map(|branch| format!("{on}{}", quoted(branch))));
    let mut lines = vec![format!("{label}  {}", words.join(", "))];
    for (what, files) in [("conflicts in", &other.conflicts), ("both change, and it merges:", &other.clean)] {
        lines.extend((!files.is_empty()).then(|| format!("{what} {}", some_of(files, MOST_LISTED))));
    }
    lines.extend(other.why_unknown.map(|why| {
        match why {
            Unknown::Unpublished => "none of its work has been seen on the remote",
            Unknown::PartlyPublished => "it holds files that you change, and has published no change to them",
            Unknown::CannotMerge => LACKS_OBJECTS,
        }
        .to_owned()
    }));
    lines.join("\n          ")
}

/// What to do about the conflicts, if there are any.
pub fn hint(found: &Conflicts) -> Option<String> {
    let conflicting = Vec::from_iter(found.against.iter().filter(|other| other.result == Finding::Conflict));
    if let Some(target) = conflicting.iter().find(|other| other.kind == OtherKind::DefaultBranch) {
        let name = target_words(target.branch.as_deref().filter(|_| target.is_other_target));
        return Some(format!("merge or rebase {name} in first, and then try again"));
    }
    let advice = "agree who merges first, or keep clear of those lines; the second to merge resolves the conflict";
    (!conflicting.is_empty()).then(|| advice.to_owned())
}
