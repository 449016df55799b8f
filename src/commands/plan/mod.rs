//! `git abcd plan`, which says in what order to merge some branches, and which need work first.
//!
//! `planner` makes the plan for one target, and `testing` runs a command on it. `rows` has the form of the result.

mod planner;
pub mod rows;
mod testing;

use std::collections::BTreeMap;

use self::planner::Planner;
use self::rows::{Plan, SkippedRow, UncommittedRow};
use super::conflicts::fetch_work;
use super::context::Context;
use super::in_flight::LeftOut;
use crate::automation::tester::Tester;
use crate::error::{Error, OnFile, Result};
use crate::last_fetch::freshness::Age;
use crate::messages::redact;
use crate::rules::data::flight::Version;
use crate::sys::signals::Signals;
use crate::work::{Candidates, Comparing, NameLookup, Omission, Origin, Provenance, Selection, WorkList};

/// The options of `git abcd plan`.
#[derive(Default)]
pub struct PlanOptions {
    pub selection: Selection,
    pub offline: bool,
    /// Whether to run a test, and the command if one was typed.
    pub test: Option<Option<String>>,
    /// Whether to use no remembered result of a test.
    pub is_fresh: bool,
}

/// Plans the merges. It changes no branch, worktree or index.
pub fn plan(context: &Context<'_>, options: &PlanOptions) -> Result<Plan> {
    let Some(typed) = &options.test else { return make_plan(context, options, None) };
    // The team's file cannot set `abcd.preflight`.
    let command = typed.clone().or(context.checkout()?.settings()?.preflight.clone());
    let Some(command) = command.filter(|command| !command.trim().is_empty()) else {
        let hint = "give one, as in `git abcd plan --test 'make test'`, or set abcd.preflight";
        return Err(Error::usage("--test has no command to run", hint));
    };
    let signals = Signals::catch(&context.runner().deadline).on_file("catch signals in", context.dir())?;
    let plan = make_plan(context, options, Some(&command));
    signals.die_if_caught();
    plan
}

fn make_plan(context: &Context<'_>, options: &PlanOptions, command: Option<&str>) -> Result<Plan> {
    let fetcher = context.fetcher_unless(options.offline)?;
    let (snapshot, mut work) = fetch_work(context, fetcher.as_ref(), NameLookup::IfKnown)?;
    let checkout = snapshot.checkout;
    let mut candidates = work.candidates(&options.selection)?;
    let mut plan = Plan::new(Age::of(checkout)?);
    plan.uncommitted = uncommitted(&work, &options.selection)?;
    if options.selection.takes_all {
        plan.left_out = LeftOut::of(&work)?;
    } else {
        let pushed = work.pushed();
        let is_behind =
            |local: &&Version| pushed.iter().any(|pushed| pushed.name == local.name && !work.has_had(local, pushed));
        let all = candidates.named.iter().chain(&candidates.unnamed);
        plan.unpulled = all.filter(is_behind).map(|local| local.name.clone()).collect();
    }

    let sink = |event| context.tell(event);
    let mut tester = None;
    if let Some(command) = command {
        let tester = tester.insert(Tester::open(&checkout.repo, &checkout.top, command, options.is_fresh, &sink)?);
        if keep_trusted(&work, &mut candidates, options.selection.takes_all)? == Origin::Stranger {
            tester.distrust()?;
        }
    }
    plan.skipped.extend(candidates.skipped.into_iter().map(|(branch, reason)| SkippedRow { branch, reason }));

    let mut by_target: BTreeMap<(bool, String), Vec<Version>> = BTreeMap::new();
    let default = work.merges()?.default_target().map(|target| target.name.clone());
    for branch in candidates.named.into_iter().chain(candidates.unnamed) {
        by_target.entry((Some(&branch.target) != default.as_ref(), branch.target.clone())).or_default().push(branch);
    }
    let how = Comparing { shows_lines: false, network: fetcher.as_ref().map(|fetcher| &fetcher.network) };
    for ((_, target), mut branches) in by_target {
        let beneath = work.sort_for_merging(&mut branches)?;
        let unpushed = work.unpushed_target(&target)?;
        let positions = Vec::from_iter(branches.iter().chain(&unpushed).map(|branch| work.add_version(branch)));
        let mut planner = Planner::new(&work, &branches, beneath, unpushed.as_ref())?;
        planner.add_verdicts(&work, &positions, how)?;
        let tested = tester.as_mut().map(|tester| planner.test(tester, context.audience)).transpose()?;
        planner.add_to(&mut plan, tested)?;
    }
    if let Some(tester) = tester {
        plan.test_runs = Some(tester.runs);
        plan.flaky = tester.flaky.iter().map(|log| log.to_string_lossy().into_owned()).collect();
    }
    Ok(plan)
}

/// Skips the branches whose code was not asked for, and returns the least trusted origin among the rest.
fn keep_trusted(work: &WorkList<'_>, candidates: &mut Candidates, takes_all: bool) -> Result<Origin> {
    let provenance = Provenance::read(work)?;
    let origin_of = |branch: &Version| {
        let merged_here = work.unpushed_target(&branch.target)?.map(|target| target.commits);
        provenance.origin_of(branch, &merged_here.unwrap_or_default())
    };
    let mut least_trusted = Origin::ThisClone;
    for branch in &candidates.named {
        least_trusted = least_trusted.max(origin_of(branch)?);
    }
    for branch in std::mem::take(&mut candidates.unnamed) {
        match origin_of(&branch)? {
            Origin::Stranger => candidates.skipped.push((branch.name, Omission::Fork)),
            Origin::Colleague if !takes_all => candidates.skipped.push((branch.name, Omission::Colleague)),
            _ => candidates.unnamed.push(branch),
        }
    }
    Ok(least_trusted)
}

/// Lists the worktrees that have uncommitted changes. If branches were named, only theirs count.
fn uncommitted(work: &WorkList<'_>, selection: &Selection) -> Result<Vec<UncommittedRow>> {
    let mut rows = Vec::new();
    work.read_worktrees(work.all());
    for local in work.all().filter_map(|piece| piece.local.as_ref()) {
        let checkout = local.branch.checkout;
        let branch = checkout.repo.working_branch()?;
        let is_named = branch.as_ref().is_some_and(|name| selection.names.contains(name));
        if (is_named || selection.takes_all || selection.names.is_empty()) && !local.branch.on_disk()?.is_empty() {
            rows.push(UncommittedRow { worktree: redact(&checkout.top.to_string_lossy()), branch });
        }
    }
    Ok(rows)
}
