//! Running each command. A function here turns parsed arguments into a call to `commands`, prints the result, and
//! returns the exit code.

use std::ffi::OsString;
use std::path::Path;

use super::args::{
    BuildArgs, CheckArgs, ClaimArgs, Cli, Command, ConflictsArgs, DrainArgs, HoldArgs, ImplementCommand, InstallArgs,
    MergedArgs, PeersArgs, PlanArgs, ReleaseArgs, RenewArgs, ReserveArgs, RunArgs, SimilarArgs, StepArgs, SweepArgs,
    UninstallArgs,
};
use super::hook;
use super::lsp;
use super::manual;
use super::mcp;
use super::output::{self, GOOD, Output, paint};
use super::text::{self, dated};
use super::usage;
use crate::automation::lane::FinishOptions;
use crate::automation::lane::drain::LaneResult;
use crate::automation::ledger::pick::Filter;
use crate::commands::check::{CheckPaths, Paths};
use crate::commands::conflicts::ConflictsOptions;
use crate::commands::lanes::{GivenUp, Stepped};
use crate::commands::manage::{HandTo, Which};
use crate::commands::plan::PlanOptions;
use crate::commands::rows::Acts;
use crate::commands::{self, Context};
use crate::error::{Code, Error, Result};
use crate::messages::{headline, redact, safe};
use crate::rules::data::record::RecordId;
use crate::rules::plan::Act;
use crate::text::quoted;
use crate::work::Selection;

/// Runs the command that `cli` names, and returns the exit code.
pub fn dispatch(cli: Cli, context: &Context<'_>, out: &Output) -> Result<u8> {
    let command = match (cli.id, cli.command) {
        (None, None) => return board(cli.all, context, out),
        _ if cli.all => {
            return Err(Error::usage("--all goes with the board, or after a command", "run `git abcd --all`"));
        }
        (Some(word), None) if !usage::may_be_id(&word) => return Err(usage::unknown_command(&word)),
        (Some(id), None) => return out.show_to_reader(&commands::look::show(context, &id)?, text::look::record),
        (Some(word), Some(_)) => {
            return Err(Error::usage(
                format!("{} comes before the command", quoted(&word)),
                "put the command first, as in `git abcd reserve iss-42 --renew`",
            ));
        }
        (None, Some(command)) => command,
    };
    match command {
        Command::Status(args) => board(args.all, context, out),
        Command::Reserve(args) => reserve(args, context, out),
        Command::Renew(RenewArgs { which, lease, note }) => {
            let args = commands::ReserveArgs { lease, note, ..commands::ReserveArgs::default() };
            out.show_to_reader(
                &commands::manage::renew(context, &which_reservations(which.ids, which.all), &args)?,
                text::acts::acts,
            )
        }
        Command::Release(ReleaseArgs { which, take_over }) => out.show_to_reader(
            &commands::manage::release(context, &which_reservations(which.ids, which.all), take_over)?,
            text::acts::acts,
        ),
        Command::AutoFetch => hook::fetch_in_background(context.dir()),
        Command::AfterPush { push } => super::push::after(&push, context.dir()),
        Command::Peers(args) => peers(&args, context, out),
        Command::Check(args) => check(args, context, out),
        Command::Conflicts(args) => conflicts(&args, context, out),
        Command::Similar(args) => similar(&args, context, out),
        Command::Plan(args) => plan(args, context, out),
        Command::Log(args) => out.show(&commands::log::log(context, args.id.as_deref())?, text::log::log),
        Command::Run(args) => run(args, context, out),
        Command::Fence(args) => {
            out.show_to_reader(&commands::fence::fence(context, args.id.as_deref())?, text::acts::acts)
        }
        Command::Merged(args) => merged(&args, context, out),
        Command::Build(args) => build(args, context, out),
        Command::Implement(ImplementCommand::Step(args)) => step(args, context, out),
        Command::Implement(ImplementCommand::Claim(args)) => claim(args, context, out),
        Command::Drain(args) => drain(args, context, out),
        Command::Sweep(args) => sweep(&args, context, out),
        Command::Install(args) => install(args, context, out),
        Command::Uninstall(args) => uninstall(&args, context, out),
        Command::Doctor => doctor(context, out),
        Command::Settings => out.show(&commands::setup::settings(context)?, text::setup::settings),
        Command::Preflight => preflight(context, out),
        Command::Mcp => served(mcp::serve(context.dir())),
        Command::Lsp { .. } => served(lsp::serve()),
        Command::Hook { client } => hook::run(client, context.dir()),
        Command::Warden { orders, report, command } => warden(&orders, &report, &command),
        Command::Ids => ids(context, out),
        Command::Generate { dir } => generate(&dir, out),
        Command::Demo => out.show(&commands::demo::demo(!out.json && output::has_colour())?, text::setup::demo),
    }
}

impl HoldArgs {
    /// Returns the operation's arguments for reserving `ids` with these options.
    fn for_ids(self, ids: impl IntoIterator<Item = String>) -> commands::ReserveArgs {
        let Self { footprint, lease, take_over, allow_own_overlap, allow_overlap, note } = self;
        let ids = ids.into_iter().collect();
        commands::ReserveArgs {
            ids,
            footprint,
            lease,
            take_over,
            allow_own_overlap,
            allow_overlap,
            note,
            ..commands::ReserveArgs::default()
        }
    }
}

/// Runs `git abcd reserve`. If only some of the changed paths could be reserved, it prints both the result and an
/// error.
fn reserve(args: ReserveArgs, context: &Context<'_>, out: &Output) -> Result<u8> {
    if args.holder {
        return out
            .show(&commands::manage::holder(context)?, |named| format!("{} (from {})", named.holder, named.source));
    }
    let acts = change_reservations(args, context)?;
    out.show_to_reader(&acts, text::acts::acts)?;
    let Some(shortfall) = acts.shortfall() else { return Ok(0) };
    output::complain(shortfall);
    Ok(shortfall.code.exit())
}

/// Releases, renews, hands over or reserves, according to the flags of `git abcd reserve`.
fn change_reservations(args: ReserveArgs, context: &Context<'_>) -> Result<Acts> {
    let ReserveArgs { ids, hold, wait, changed, add, drop, .. } = args;
    if args.release {
        return commands::manage::release(context, &which_reservations(ids, args.all), hold.take_over);
    }
    if args.renew {
        return commands::manage::renew(context, &which_reservations(ids, args.all), &hold.for_ids([]));
    }
    if args.all {
        return Err(Error::usage("--all goes with --renew or --release", "add the one that you mean"));
    }
    if let Some(holder) = args.hand_to {
        if ids.len() > 1 {
            return Err(Error::usage("--hand-to takes one id", "run one command for each id"));
        }
        let request = HandTo { id: ids.into_iter().next(), holder, lease: hold.lease, note: hold.note };
        return commands::manage::hand_to(context, &request);
    }
    let request = commands::ReserveArgs { changed, add, drop, ..hold.for_ids(ids) };
    commands::reserve::reserve(context, &request, wait.as_deref())
}

/// Returns the reservations that `--renew` or `--release` applies to.
fn which_reservations(ids: Vec<String>, all: bool) -> Which {
    if all {
        Which::All
    } else if ids.is_empty() {
        Which::ThisBranch
    } else {
        Which::Named(ids)
    }
}

/// Runs `git abcd peers`. If the fetch fails, it lists the reservations from the last fetch and exits with 1.
fn peers(args: &PeersArgs, context: &Context<'_>, out: &Output) -> Result<u8> {
    let commands::look::Peers { listing, failure } = commands::look::peers(context, args.offline)?;
    let is_from_disk = args.offline || failure.is_some();
    out.show(&listing, |listing| {
        dated(text::look::peers(listing, args.all, out.audience), listing.view, is_from_disk, out.audience)
    })?;
    // The process is about to end, and freeing thousands of reservations would cause a noticeable delay.
    std::mem::forget(listing);
    let Some(cause) = failure else { return Ok(0) };
    output::complain(&cause.context("could not fetch, so this is from your last fetch"));
    Ok(1)
}

fn check(args: CheckArgs, context: &Context<'_>, out: &Output) -> Result<u8> {
    let paths = match args.range {
        Some(range) => Paths::Range(range),
        None if args.staged => Paths::Staged,
        None if args.changed => Paths::Changed,
        None => Paths::Typed(args.paths),
    };
    let checked = commands::check::check(context, &CheckPaths { paths, branch: args.branch, holder: args.holder })?;
    out.show_to_reader(&checked, text::look::check)?;
    if !out.json && std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
        for annotation in text::annotations::of_check(&checked) {
            out.show(&(), |()| annotation.clone())?;
        }
    }
    let Some(hint) = text::look::check_hint(&checked) else { return Ok(0) };
    out.hint(&hint);
    Ok(Code::Overlap.exit())
}

fn conflicts(args: &ConflictsArgs, context: &Context<'_>, out: &Output) -> Result<u8> {
    let options = ConflictsOptions { offline: args.offline, shows_lines: args.diff };
    let reader = out.audience;
    let hint = if args.all {
        let found = commands::pairs::pairs(context, options)?;
        out.show(&found, |found| dated(text::conflicts::pairs(found, reader), found.view, args.offline, reader))?;
        text::conflicts::pairs_hint(&found).map(str::to_owned)
    } else {
        let found = commands::conflicts::conflicts(context, options)?;
        out.show(&found, |found| dated(text::conflicts::conflicts(found, reader), found.view, args.offline, reader))?;
        text::conflicts::hint(&found, reader)
    };
    let Some(hint) = hint else { return Ok(0) };
    out.hint(&hint);
    Ok(Code::Overlap.exit())
}

fn board(shows_all: bool, context: &Context<'_>, out: &Output) -> Result<u8> {
    out.show(&commands::board::board(context, true)?, |board| text::board::board(board, shows_all, out.audience))
}

fn similar(args: &SimilarArgs, context: &Context<'_>, out: &Output) -> Result<u8> {
    let words = (!args.words.is_empty()).then(|| args.words.join(" "));
    let found = commands::similar::similar(context, words.as_deref(), args.offline)?;
    out.show(&found, |found| text::similar::similar(found, out.audience))
}

/// Runs `git abcd plan`. If nothing has to wait but an order has not passed its test, it exits with 1.
fn plan(args: PlanArgs, context: &Context<'_>, out: &Output) -> Result<u8> {
    let selection = Selection { names: args.branches, takes_all: args.all };
    let options = PlanOptions { selection, offline: args.offline, test: args.test, is_fresh: args.fresh };
    let plan = commands::plan::plan(context, &options)?;
    out.show(&plan, |plan| dated(text::plan::plan(plan, out.audience), plan.view, args.offline, out.audience))?;
    text::plan::hint(&plan).into_iter().for_each(|hint| out.hint(hint));
    Ok(if plan.later.is_empty() { u8::from(plan.is_unproven()) } else { Code::Overlap.exit() })
}

fn merged(args: &MergedArgs, context: &Context<'_>, out: &Output) -> Result<u8> {
    let merged = commands::manage::merged(context, &args.branch, args.holder.as_deref())?;
    out.show_to_reader(&merged, text::acts::merged)
}

/// Runs `git abcd run`. Without `--json`, stdout belongs to the user's command, so our own messages go to stderr.
fn run(args: RunArgs, context: &Context<'_>, out: &Output) -> Result<u8> {
    commands::run::require_supervision("run")?;
    let RunArgs { id, hold, release, command } = args;
    let request = commands::run::Run { reserve: hold.for_ids(id), release, command, quiet: out.json };
    let ran = commands::run::run(context, &request)?;
    if out.json {
        out.show(&ran, |_| String::new())?;
    } else if let Some(last) = &ran.reservation {
        output::progress(&headline(&last.outcome, out.audience));
        if last.outcome.act == Act::Renewed {
            out.hint(&format!("merge the work, or give it up with `git abcd release {}`", ran.record));
        }
    }
    Ok(ran.exit_code)
}

fn build(args: BuildArgs, context: &Context<'_>, out: &Output) -> Result<u8> {
    let BuildArgs { id, hold, start, release } = args;
    let lane = match id.as_str() {
        "next" if release || hold.take_over || !hold.footprint.is_empty() => {
            return Err(Error::usage(
                "`build next` takes no --footprint, --take-over or --release",
                "to use those options, give an id in place of `next`",
            ));
        }
        "next" if start => commands::lanes::start_next(context, &hold.for_ids([]))?,
        "next" => return out.show_to_reader(&commands::lanes::next(context)?, text::lanes::next),
        _ if start => {
            let hint = format!("leave it out: `git abcd build {}` starts that ticket", shell_words::quote(&id));
            return Err(Error::usage("--start goes with `build next`", hint));
        }
        _ if release => {
            return match commands::lanes::give_up(context, &id)? {
                GivenUp::Lane(lane) => show_stepped(&lane, out),
                GivenUp::Hold(acts) => out.show_to_reader(&acts, text::acts::acts),
            };
        }
        _ => commands::lanes::build(context, &hold.for_ids([id]))?,
    };
    out.show_to_reader(&lane, text::lanes::opened)?;
    out.hint("commit your work in that worktree. There, `git abcd implement step` renews the reservation, and adding --land publishes the work");
    Ok(0)
}

fn step(args: StepArgs, context: &Context<'_>, out: &Output) -> Result<u8> {
    let finish = FinishOptions { resolution: args.resolution, impact: args.impact };
    let stepped = commands::lanes::step(context, args.id.as_deref(), args.land.then_some(&finish))?;
    show_stepped(&stepped, out)
}

/// Prints a lane's state. If the current directory was removed with the lane, it also says where to go back to.
fn show_stepped(stepped: &Stepped, out: &Output) -> Result<u8> {
    out.show(&stepped.lane, text::lanes::standing)?;
    if let Some(top) = &stepped.way_back {
        out.hint(&format!("this directory was removed with the lane; go back to {}", top.display()));
    }
    Ok(0)
}

fn claim(args: ClaimArgs, context: &Context<'_>, out: &Output) -> Result<u8> {
    let ClaimArgs { id, agent, lease, release } = args;
    let claimed = commands::run::claim(context, &commands::run::ClaimLocally { id, agent, lease, release })?;
    out.show_to_reader(&claimed, text::acts::claim)
}

/// Runs `git abcd drain`. `--retry` is applied first. Without a command, that is all that `--retry` does.
fn drain(args: DrainArgs, context: &Context<'_>, out: &Output) -> Result<u8> {
    commands::run::require_supervision("drain")?;
    let mut only = Default::default();
    if let Some(ids) = args.retry {
        let retried = commands::drain::retry(context, &ids)?;
        if args.command.is_empty() {
            return out.show(&retried, text::lanes::retried);
        }
        output::progress(&text::lanes::retried(&retried));
        only = retried.named;
    }
    let filter = Filter { severities: args.severity, categories: args.category, only };
    let request = commands::drain::Drain {
        filter,
        max: args.max.map(Into::into),
        lease: args.lease,
        command: args.command,
        quiet: out.json,
        relay: output::relay,
        keep_going: args.keep_going,
        require_commit: !args.no_require_commit,
    };
    if args.dry_run {
        return out.show_to_reader(&commands::drain::dry_run(context, &request)?, text::lanes::drain_plan);
    }
    let drained = commands::drain::drain(context, &request)?;
    out.show(&drained, text::lanes::drained)?;
    if drained.lanes.iter().any(|lane| lane.result == LaneResult::NotLanded) {
        out.hint(
            "what is not landed stays reserved: drain again once the cause is gone, \
             or give it up with `git abcd build <id> --release`",
        );
    }
    // The JSON document already includes the error.
    if !out.json
        && let Some(fault) = &drained.fault
    {
        output::complain(fault);
    }
    Ok(drained.exit_code)
}

fn sweep(args: &SweepArgs, context: &Context<'_>, out: &Output) -> Result<u8> {
    let swept = commands::sweep::sweep(context, args.apply)?;
    out.show(&swept, |swept| text::acts::sweep(swept, args.apply))
}

fn install(args: InstallArgs, context: &Context<'_>, out: &Output) -> Result<u8> {
    let InstallArgs { guard, username, remote, team, solo, agent: agents, dry_run } = args;
    let request = commands::setup::Install { guard, username, remote, team, solo, agents, dry_run };
    let changes = commands::setup::install(context, &request)?;
    let if_unchanged =
        if changes.to_do.is_empty() { "nothing to change: this clone is set up" } else { "nothing was changed" };
    out.show(&changes, |changes| text::setup::changes(changes, if_unchanged))
}

fn uninstall(args: &UninstallArgs, context: &Context<'_>, out: &Output) -> Result<u8> {
    if args.agent.is_empty() {
        let changes = commands::setup::uninstall(context)?;
        out.show(&changes, |changes| text::setup::changes(changes, "nothing to undo in this clone"))
    } else {
        let changes = commands::setup::unwire(context, &args.agent, args.dry_run)?;
        out.show(&changes, |changes| text::setup::changes(changes, "nothing to take out"))
    }
}

fn doctor(context: &Context<'_>, out: &Output) -> Result<u8> {
    let diagnosis = commands::setup::doctor(context)?;
    out.show(&diagnosis, text::setup::doctor)?;
    Ok(if diagnosis.ok { 0 } else { 1 })
}

fn preflight(context: &Context<'_>, out: &Output) -> Result<u8> {
    let passed = commands::setup::preflight(context)?;
    out.show(&passed, |passed| {
        paint(GOOD, format!("the preflight passed: commit {} may be pushed", passed.commit.short()))
    })
}

/// Reports how a server ended. Stdout belongs to its protocol, so an error goes to stderr even with `--json`.
fn served(ended: Result<u8>) -> Result<u8> {
    ended.or_else(|cause| Ok(Output::new(false).error(&cause)))
}

fn warden(orders: &Path, report: &Path, command: &[OsString]) -> Result<u8> {
    match command.split_first() {
        Some((program, args)) => commands::run::warden(orders, report, Path::new(program), args),
        None => commands::run::warden(orders, report, Path::new(""), &[]),
    }
}

fn ids(context: &Context<'_>, out: &Output) -> Result<u8> {
    let ids = commands::look::ids(context)?;
    out.show(&ids, |ids| Vec::from_iter(ids.iter().map(RecordId::as_str)).join("\n"))
}

fn generate(prefix: &Path, out: &Output) -> Result<u8> {
    manual::generate(prefix)?;
    let share = prefix.join("share").to_string_lossy().into_owned();
    let document = serde_json::json!({"written": redact(&share)});
    out.show(&document, |_| safe(&format!("wrote the man pages and completions under {share}")))
}
