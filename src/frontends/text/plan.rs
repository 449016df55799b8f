//! Text for `git abcd plan`.

use super::left_out_lines;
use crate::commands::plan::rows::{Failure, Later, Plan, Reason, TargetRow, Tested, UncommittedRow};
use crate::frontends::output::{BAD, CAUTION, DIM, GOOD, paint};
use crate::messages::{Audience, LACKS_OBJECTS, redact, safe};
use crate::text::shortened;
use crate::work::Omission;

/// The most characters that are shown of one line of a test's output.
const LONGEST_LINE: usize = 200;

/// Formats the plan for each target, and then what was left out of all of them.
pub fn plan(plan: &Plan, reader: Audience) -> String {
    let mut lines = Vec::new();
    for target in &plan.targets {
        let later = Vec::from_iter(plan.later.iter().filter(|later| later.target == target.name));
        let into = if plan.targets.len() > 1 { format!(" into {}", reader.name(&target.name)) } else { String::new() };
        lines.push(if target.order.is_empty() {
            format!("nothing can be merged{into} yet")
        } else {
            format!("merge{into} in this order:")
        });
        lines.extend(
            target.order.iter().zip(1..).map(|(name, place)| safe(&format!("  {place}. {}", reader.name(name)))),
        );
        lines.extend(test_lines(target, reader));
        lines.extend((!later.is_empty() && !target.order.is_empty()).then(|| "then:".to_owned()));
        let width = later.iter().map(|later| reader.name(&later.branch).chars().count()).max().unwrap_or_default();
        for later in later {
            let name = paint(BAD, safe(&format!("{:width$}", reader.name(&later.branch))));
            lines.push(format!("  {name}   {}", safe(&why_later(later, reader))));
            lines.extend(later.trouble.failure.iter().flat_map(failure_lines));
        }
    }
    if plan.targets.is_empty() {
        lines.push("there is no branch to merge".to_owned());
    }
    for log in &plan.flaky {
        let text = format!("the command both failed and passed on the same files, so it is flaky; see {}", redact(log));
        lines.push(paint(CAUTION, safe(&text)));
    }
    lines.extend(skipped_lines(plan, reader));
    for UncommittedRow { worktree, branch } in &plan.uncommitted {
        let on = branch.as_ref().map(|name| format!(", on {}", reader.name(name))).unwrap_or_default();
        lines
            .push(paint(CAUTION, safe(&format!("left out: the uncommitted changes in {}{on}", reader.name(worktree)))));
    }
    if !plan.unpulled.is_empty() {
        let text = format!("left out: the commits that only the remote has on {}", reader.branches(&plan.unpulled));
        lines.push(paint(CAUTION, safe(&text)));
    }
    lines.extend(left_out_lines(&plan.left_out, reader));
    lines.join("\n")
}

/// Says how the test of an order went, if one was asked for.
fn test_lines(target: &TargetRow, reader: Audience) -> Vec<String> {
    let (text, failure) = match &target.test {
        Some(Tested::Passed) if !target.order.is_empty() => {
            return vec![paint(GOOD, "  the command passes on the result")];
        }
        Some(Tested::TargetFails(failure)) => {
            (format!("the command fails on {} by itself, so no branch is blamed", reader.name(&target.name)), failure)
        }
        Some(Tested::Inconclusive(failure)) => (
            "the command fails on the result, but its results contradict each other, so no branch is blamed".to_owned(),
            failure,
        ),
        _ => return Vec::new(),
    };
    [paint(BAD, safe(&format!("  {text}{}", last_words(failure))))].into_iter().chain(failure_lines(failure)).collect()
}

fn why_later(Later { trouble, with, stacked, .. }: &Later, reader: Audience) -> String {
    let names = Vec::from_iter(with.iter().map(|name| reader.name(name)));
    let others = match names.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} and {last}", rest.join(", ")),
        _ => names.concat(),
    };
    let place = reader.where_in_conflict(&trouble.files, &trouble.names);
    let said = trouble.failure.as_ref().map(last_words).unwrap_or_default();
    match trouble.reason {
        _ if *stacked => format!("is stacked on {others}"),
        Reason::Rebase => format!("needs a rebase: it conflicts with {others}{place}"),
        Reason::Conflict | Reason::Number | Reason::Case => format!("conflicts with {others}{place}"),
        Reason::Test if with.is_empty() => format!("fails by itself{said}"),
        Reason::Test => format!("passes alone, and fails with {others}{said}"),
    }
}

/// Returns one line from the end of a failure's output, to follow a sentence about it. That is the first that names an
/// error, or else the last.
fn last_words(Failure { output, .. }: &Failure) -> String {
    let names_error = |line: &&String| {
        let line = line.to_ascii_lowercase();
        ["error: ", "error[", "exception: "].iter().any(|sign| line.contains(sign))
    };
    output
        .iter()
        .find(names_error)
        .or(output.last())
        .map(|line| format!(": {}", shortened(line.trim(), LONGEST_LINE)))
        .unwrap_or_default()
}

/// Shows the end of a failure's output, if there is more than its last line. Each line has a bar in front, so that none
/// can pass for a message of ours.
fn failure_lines(Failure { log, output }: &Failure) -> Vec<String> {
    let shown = output.iter().filter(|_| output.len() > 1).map(|line| format!("| {}", shortened(line, LONGEST_LINE)));
    let lines = shown.chain([format!("the whole log is {}", redact(log))]);
    lines.map(|line| format!("      {}", paint(DIM, safe(line.trim_end())))).collect()
}

/// Lists the branches that are in no plan, with a line for each reason.
fn skipped_lines(plan: &Plan, reader: Audience) -> Vec<String> {
    let mut lines = Vec::new();
    for (reason, why) in [
        (Omission::Merged, "there is nothing to merge"),
        (Omission::Older, "a branch with no recent commit counts only if you name it"),
        (Omission::CannotMerge, LACKS_OBJECTS),
        (
            Omission::Colleague,
            "commits that were not made in this clone are run only if you name the branch or add --all",
        ),
        (
            Omission::Fork,
            "commits that are neither from this clone nor on the remote's branches are run only if you name the branch",
        ),
    ] {
        let names = Vec::from_iter(plan.skipped.iter().filter(|row| row.reason == reason).map(|row| &row.branch));
        if !names.is_empty() {
            lines.push(paint(CAUTION, safe(&format!("skipped {}: {why}", reader.branches(&names)))));
        }
    }
    lines
}

/// Returns advice on a plan that does not merge everything, or on an order that did not pass.
pub fn hint(plan: &Plan) -> Option<&'static str> {
    let has_failure = plan.is_unproven() || plan.later.iter().any(|later| later.trouble.failure.is_some());
    if has_failure && plan.test_runs == Some(0) {
        Some("these results were remembered; if something besides the files has changed, add --fresh")
    } else if plan.is_unproven() {
        Some("fix what the log shows, and plan again; if that changes no file, add --fresh")
    } else if plan.targets.is_empty() && plan.skipped.is_empty() {
        Some("a plan takes only commits, and only your own branches unless you name others or add --all")
    } else if plan.later.is_empty() || plan.order.is_empty() {
        None
    } else {
        Some("merge those in the order, then bring each of the others up to date and fix it")
    }
}
