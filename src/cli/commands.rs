//! From parsed arguments to an operation, and from its result to the output and the exit code.

use super::args::{self, Cli, Command, Implement};
use super::output::{self, GOOD, Output, paint};
use super::{hook, manual, mcp, text, usage};
use crate::claim::data::record::RecordId;
use crate::claim::rules::plan::Act;
use crate::error::{Code, Error, Result};
use crate::lane::FinishOptions;
use crate::lane::drain::LaneResult;
use crate::ledger::pick::Filter;
use crate::ops::check::{CheckPaths, Paths};
use crate::ops::lanes::{GivenUp, Stepped};
use crate::ops::{self, Context, ReserveArgs};
use crate::report::{headline, redact, safe};
use crate::text::quoted;

/// Returns the exit code.
pub fn dispatch(cli: Cli, context: &Context<'_>, out: &Output) -> Result<u8> {
    let command = match (cli.id, cli.command) {
        (None, None) => return out.show(&ops::look::board(context)?, text::look::board),
        (Some(word), None) if !usage::may_be_id(&word) => return Err(usage::unknown_command(&word)),
        (Some(id), None) => return out.show(&ops::look::show(context, &id)?, text::look::record),
        (Some(word), Some(_)) => {
            return Err(Error::usage(
                format!("{} stands before the command", quoted(&word)),
                "put the command first, as in `git abcd reserve iss-42 --renew`",
            ));
        }
        (None, Some(command)) => command,
    };
    match command {
        Command::Reserve(args) => reserve(args, context, out),
        Command::Peers(args) => peers(&args, context, out),
        Command::Check(args) => check(args, context, out),
        Command::Conflicts { offline } => {
            let found = ops::conflicts::conflicts(context, offline)?;
            out.show(&found, text::conflicts::conflicts)?;
            Ok(text::conflicts::hint(&found).map_or(0, |hint| {
                out.hint(&hint);
                Code::Overlap.exit()
            }))
        }
        Command::Log(args) => out.show(&ops::log::log(context, args.id.as_deref())?, text::log::log),
        Command::Run(args) => run(args, context, out),
        Command::Fence(args) => out.show(&ops::manage::fence(context, args.id.as_deref())?, text::acts::acts),
        Command::Merged(args) => {
            out.show(&ops::manage::merged(context, &args.branch, args.holder.as_deref())?, text::acts::merged)
        }
        Command::Build(args) => build(args, context, out),
        Command::Implement(Implement::Step(args)) => {
            let finish = FinishOptions { resolution: args.resolution, impact: args.impact };
            stepped(&ops::lanes::step(context, args.id.as_deref(), args.land.then_some(&finish))?, out)
        }
        Command::Implement(Implement::Claim(args::Claim { id, agent, lease, release })) => out
            .show(&ops::run::claim(context, &ops::run::ClaimLocally { id, agent, lease, release })?, text::acts::claim),
        Command::Drain(args) => drain(args, context, out),
        Command::Sweep(args) => {
            out.show(&ops::sweep::sweep(context, args.apply)?, |swept| text::acts::sweep(swept, args.apply))
        }
        Command::Install(args) => install(args, context, out),
        Command::Uninstall(args) if !args.agent.is_empty() => out
            .show(&ops::setup::unwire(context, &args.agent, args.dry_run)?, |changes| {
                text::setup::changes(changes, "nothing to take out")
            }),
        Command::Uninstall(_) => out.show(&ops::setup::uninstall(context)?, |changes| {
            text::setup::changes(changes, "nothing to undo in this clone")
        }),
        Command::Doctor => {
            let diagnosis = ops::setup::doctor(context)?;
            out.show(&diagnosis, text::setup::doctor).map(|_| u8::from(!diagnosis.ok))
        }
        Command::Settings => out.show(&ops::setup::settings(context)?, text::setup::settings),
        Command::Preflight => out.show(&ops::setup::preflight(context)?, |passed| {
            paint(GOOD, format!("the preflight passed: commit {} may be pushed", passed.commit.short()))
        }),
        // Standard output is the protocol's, whatever --json says.
        Command::Mcp => mcp::serve(context.dir()).or_else(|cause| Ok(Output { json: false }.error(&cause))),
        Command::Hook { client } => hook::run(client, context.dir()),
        Command::Warden { orders, report, command } => {
            let (program, args) =
                command.split_first().map_or(("".as_ref(), &[][..]), |(program, args)| (program.as_ref(), args));
            ops::run::warden(&orders, &report, program, args)
        }
        Command::Ids => {
            out.show(&ops::look::ids(context)?, |ids| Vec::from_iter(ids.iter().map(RecordId::as_str)).join("\n"))
        }
        Command::Generate { dir } => {
            manual::generate(&dir)?;
            let share = dir.join("share").to_string_lossy().into_owned();
            out.show(&serde_json::json!({"written": redact(&share)}), |_| {
                safe(&format!("wrote the man pages and completions under {share}"))
            })
        }
        Command::Demo => out.show(&ops::demo::demo(!out.json && output::has_colour())?, text::setup::demo),
    }
}

impl args::Hold {
    /// Returns the arguments for reserving these ids.
    fn for_ids(self, ids: impl IntoIterator<Item = String>) -> ReserveArgs {
        let Self { footprint, lease, take_over, allow_own_overlap, allow_overlap, note } = self;
        let ids = ids.into_iter().collect();
        ReserveArgs {
            ids,
            footprint,
            lease,
            take_over,
            allow_own_overlap,
            allow_overlap,
            note,
            ..ReserveArgs::default()
        }
    }
}

fn reserve(args: args::Reserve, context: &Context<'_>, out: &Output) -> Result<u8> {
    use ops::manage::{HandTo, Which};
    let args::Reserve { ids, hold, wait, changed, add, drop, .. } = args;
    let which = |ids: Vec<String>| match ids.as_slice() {
        _ if args.all => Which::All,
        [] => Which::ThisBranch,
        _ => Which::Named(ids),
    };
    let acts = if args.holder {
        return out.show(&ops::manage::holder(context)?, |named| format!("{} (from {})", named.holder, named.source));
    } else if args.release {
        ops::manage::release(context, &which(ids), hold.take_over)
    } else if args.renew {
        ops::manage::renew(context, &which(ids), &hold.for_ids([]))
    } else if args.all {
        Err(Error::usage("--all goes with --renew or --release", "add the one that you mean"))
    } else if let Some(holder) = args.hand_to {
        if ids.len() > 1 {
            return Err(Error::usage("--hand-to takes one record", "give the records one command each"));
        }
        ops::manage::hand_to(
            context,
            &HandTo { id: ids.into_iter().next(), holder, lease: hold.lease, note: hold.note },
        )
    } else {
        ops::reserve::reserve(context, &ReserveArgs { changed, add, drop, ..hold.for_ids(ids) }, wait.as_deref())
    }?;
    out.show(&acts, text::acts::acts)?;
    Ok(acts.shortfall().map_or(0, |shortfall| {
        output::complain(shortfall);
        shortfall.code.exit()
    }))
}

fn peers(args: &args::Peers, context: &Context<'_>, out: &Output) -> Result<u8> {
    let ops::look::Peers { listing, failure } = ops::look::peers(context, args.offline)?;
    out.show(&listing, |listing| text::look::peers(listing, args.all))?;
    // The process is about to end, and freeing thousands of tips one by one takes time that shows.
    std::mem::forget(listing);
    Ok(failure.map_or(0, |cause| {
        output::complain(&cause.context("this is the last view that was fetched"));
        1
    }))
}

fn check(args: args::Check, context: &Context<'_>, out: &Output) -> Result<u8> {
    let paths = match args.range {
        Some(range) => Paths::Range(range),
        None if args.staged => Paths::Staged,
        None if args.changed => Paths::Changed,
        None => Paths::Typed(args.paths),
    };
    let checked = ops::check::check(context, &CheckPaths { paths, branch: args.branch, holder: args.holder })?;
    out.show(&checked, text::look::check)?;
    Ok(text::look::check_hint(&checked).map_or(0, |hint| {
        out.hint(&hint);
        Code::Overlap.exit()
    }))
}

/// Stdout is the command's, so all that we say goes to stderr.
fn run(args::Run { id, hold, release, command }: args::Run, context: &Context<'_>, out: &Output) -> Result<u8> {
    let ran = ops::run::run(context, &ops::run::Run { reserve: hold.for_ids(id), release, command, quiet: out.json })?;
    if out.json {
        out.show(&ran, |_| String::new())?;
    } else if let Some(last) = &ran.reservation {
        output::progress(&headline(&last.outcome));
        if last.outcome.act == Act::Renewed {
            out.hint(&format!("merge the work, or give it up with `git abcd reserve {} --release`", ran.record));
        }
    }
    Ok(ran.exit_code)
}

fn build(args::Build { id, hold, start, release }: args::Build, context: &Context<'_>, out: &Output) -> Result<u8> {
    let lane = match id.as_str() {
        "next" if release || hold.take_over || !hold.footprint.is_empty() => {
            return Err(Error::usage(
                "`build next` takes no --footprint, --take-over or --release",
                "name a record for those",
            ));
        }
        "next" if start => ops::lanes::start_next(context, &hold.for_ids([]))?,
        "next" => return out.show(&ops::lanes::next(context)?, text::lanes::next),
        _ if start => {
            let hint = format!("leave it out: `git abcd build {}` starts that record", shell_words::quote(&id));
            return Err(Error::usage("--start goes with `build next`", hint));
        }
        _ if release => {
            return match ops::lanes::give_up(context, &id)? {
                GivenUp::Lane(lane) => stepped(&lane, out),
                GivenUp::Hold(acts) => out.show(&acts, text::acts::acts),
            };
        }
        _ => ops::lanes::build(context, &hold.for_ids([id]))?,
    };
    out.show(&lane, text::lanes::opened)?;
    out.hint("commit your work in that worktree; there `git abcd implement step` renews, and with --land it lands");
    Ok(0)
}

fn stepped(stepped: &Stepped, out: &Output) -> Result<u8> {
    out.show(&stepped.lane, text::lanes::standing)?;
    if let Some(top) = &stepped.way_back {
        out.hint(&format!("this directory went with the lane; its checkout is {}", top.display()));
    }
    Ok(0)
}

fn drain(args: args::Drain, context: &Context<'_>, out: &Output) -> Result<u8> {
    let retried = args.retry.map(|ids| ops::drain::retry(context, &ids)).transpose()?;
    match &retried {
        Some(retried) if args.command.is_empty() => return out.show(retried, text::lanes::retried),
        Some(retried) => output::progress(&text::lanes::retried(retried)),
        None => {}
    }
    let only = retried.map(|retried| retried.named).unwrap_or_default();
    let filter = Filter { severities: args.severity, categories: args.category, only };
    let asked = ops::drain::Drain {
        filter,
        max: args.max.map(Into::into),
        lease: args.lease,
        command: args.command,
        quiet: out.json,
        relay: output::relay,
        keep_going: args.keep_going,
        require_commit: args.require_commit,
    };
    if args.dry_run {
        return out.show(&ops::drain::dry_run(context, &asked)?, text::lanes::drain_plan);
    }
    let drained = ops::drain::drain(context, &asked)?;
    out.show(&drained, text::lanes::drained)?;
    if drained.lanes.iter().any(|lane| lane.result == LaneResult::NotLanded) {
        out.hint(
            "what is not landed stays reserved: drain again once the cause is gone, \
             or give it up with `git abcd build <id> --release`",
        );
    }
    drained.fault.iter().filter(|_| !out.json).for_each(output::complain);
    Ok(drained.exit_code)
}

fn install(
    args::Install { guard, username, remote, team, agent: agents, dry_run }: args::Install,
    context: &Context<'_>,
    out: &Output,
) -> Result<u8> {
    let changes =
        ops::setup::install(context, &ops::setup::Install { guard, username, remote, team, agents, dry_run })?;
    let idle = if changes.to_do.is_empty() { "nothing to change: this clone is set up" } else { "nothing was changed" };
    out.show(&changes, |changes| text::setup::changes(changes, idle))
}
