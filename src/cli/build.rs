//! `git abcd build`.

use serde_json::json;

use super::args::Build;
use super::drain::{EMPTY_LEDGER, excluded_rows, excluded_section};
use super::lanes::{self, with_workshop};
use super::output::{self, GOOD, Output, paint, safe};
use super::reserve::{describe, report, warn_about};
use super::rows::{ActRow, Age, brief};
use crate::claim::decide::{Act, Refusal, Request};
use crate::claim::record::RecordId;
use crate::error::{Code, Error, Result};
use crate::remote::act::Outcome;
use crate::remote::footprint::Typed;
use crate::remote::wording::Wording;
use crate::remote::{Checkout, Scope};
use crate::text::quoted;
use crate::work::lane::Lane;
use crate::work::pick::Picks;
use crate::work::{self, Workshop};

pub fn build(args: &Build, out: &Output) -> Result<u8> {
    if args.id == "next" {
        return next(args, out);
    }
    let record = RecordId::from_argument(&args.id)?;
    if args.start {
        return Err(Error::usage(
            "--start goes with `build next`",
            format!("`git abcd build {record}` starts {record}"),
        ));
    }
    let here = Checkout::discover()?;
    let checkout = here.opener()?;
    if args.release {
        return release(&checkout, &record, out);
    }
    let (request, warnings) = args.hold.request(&here, vec![record.clone()])?;
    let advised = |error| with_next_step(error, &checkout, &record);
    check_view(&checkout, &request, args.hold.take_over).map_err(advised)?;
    with_workshop(&checkout, Some(out), |workshop| {
        let (lane, held) = workshop.build(request).map_err(advised)?;
        warnings.iter().for_each(|warning| output::warn(warning));
        opened(workshop, &lane, &held, args.hold.footprint.is_empty(), out)
    })
}

/// What the last view already refuses costs no connection.
fn check_view(checkout: &Checkout, request: &Request, take_over: bool) -> Result<()> {
    let (wording, record) = (Wording::for_person(checkout)?, &request.records[0]);
    let view = checkout.view(Scope::Only(&request.records), wording.now)?;
    // Where only gh knows the person's name, the act must tell whether the tip is theirs.
    let may_be_mine = |claim| wording.is_mine(claim) || wording.names.0.is_empty();
    let rival = view.reservations.get(record).filter(|tip| {
        tip.is_held(wording.now)
            && !tip.claim().is_some_and(|claim| wording.is_this_copy(claim) || (take_over && may_be_mine(claim)))
    });
    let finished = view.finished_as(record).map(|status| Refusal::Finished(record.clone(), status));
    let Some(refusal) = finished.or(rival.map(|tip| Refusal::Held(Box::new(tip.clone())))) else { return Ok(()) };
    let mut error = wording.refusal(&refusal, &request.intent);
    error.message = format!("{}\n  {}", error.message, Age::of(&wording)?.words());
    error.hint = "take other work, or refresh the view with `git abcd peers` and try again".to_owned();
    Err(error)
}

/// A refusal's own hint is for somebody who reserves without a lane.
fn with_next_step(error: Error, checkout: &Checkout, record: &RecordId) -> Error {
    let hint = match error.code {
        Code::HeldByOtherCopy => format!("to continue here instead, run `git abcd build {record} --take-over`"),
        Code::Finished if matches!(Lane::load(&checkout.tier, record), Ok(Some(_))) => {
            format!("`git abcd implement step {record}` tidies up its lane")
        }
        _ => error.hint,
    };
    Error { hint, ..error }
}

fn opened(workshop: &Workshop<'_>, lane: &Lane, held: &Outcome, from_ledger: bool, out: &Output) -> Result<u8> {
    let wording = workshop.session.wording();
    warn_about(std::slice::from_ref(held));
    if from_ledger && held.act != Act::Renewed {
        let mut stated = Typed { paths: held.claim.footprint.clone(), ..Typed::default() };
        stated.warn_of_directories(workshop.checkout())?;
        stated.warnings.iter().for_each(|warning| output::warn(warning));
    }
    workshop.warn_of_missing_hook(lane)?;
    let dir = lanes::worktree(lane)?.unwrap_or_default();
    out.show(&lanes::document(lane, ActRow::new(held, &wording))?, || {
        format!("{}\n  branch: {}\n  worktree: {}", describe(held, &wording), lane.branch(), safe(&dir))
    })?;
    if !out.json {
        output::hint(
            "commit your work in that worktree; there `git abcd implement step` renews, and with --land it lands",
        );
    }
    Ok(0)
}

fn release(checkout: &Checkout, record: &RecordId, out: &Output) -> Result<u8> {
    with_workshop(checkout, Some(out), |workshop| {
        if Lane::load(&checkout.tier, record)?.is_some() {
            return lanes::show(&workshop.release(record, None)?, checkout, out);
        }
        report(&workshop.session.perform(&Request::release(record))?, &workshop.session.wording(), out)
    })
}

fn next(args: &Build, out: &Output) -> Result<u8> {
    if args.release || args.hold.take_over || !args.hold.footprint.is_empty() {
        return Err(Error::usage(
            "`build next` takes no --footprint, --take-over or --release",
            "name a record for those",
        ));
    }
    let checkout = Checkout::discover()?.opener()?;
    let plan = || work::intents(&checkout, &checkout.view(Scope::All(&[]), chrono::Utc::now())?);
    if args.start {
        return with_workshop(&checkout, Some(out), |workshop| start(workshop, args, &plan, out));
    }
    let (wording, picks) = (Wording::for_person(&checkout)?, plan()?);
    let (pick, age) = (picks.ready.first(), Age::of(&wording)?);
    let document =
        json!({"pick": pick.map(|pick| &pick.record), "excluded": excluded_rows(&picks, &wording), "view": age});
    out.show(&document, || {
        let mut lines = vec![pick.map_or_else(
            || match picks.excluded.len() {
                0 => format!("no planned intent is ready: {EMPTY_LEDGER}"),
                _ => "no planned intent is ready".to_owned(),
            },
            |pick| {
                let heading =
                    paint(GOOD, format!("next: {} {}", pick.record, quoted(pick.title.as_deref().unwrap_or_default())));
                format!("{heading}\n  footprint: {}\n  `git abcd build next --start` starts it", brief(&pick.footprint))
            },
        )];
        lines.extend(excluded_section(&picks, &wording));
        lines.push(age.line());
        lines.join("\n")
    })
}

fn start(workshop: &Workshop<'_>, args: &Build, plan: &dyn Fn() -> Result<Picks>, out: &Output) -> Result<u8> {
    let mut tried: Vec<RecordId> = Vec::new();
    let mut fetched = false;
    loop {
        let Some(pick) = plan()?.ready.into_iter().find(|ready| !tried.contains(&ready.record)) else {
            if std::mem::replace(&mut fetched, true) {
                return Err(Error::new(
                    Code::PassedOver,
                    "no planned intent is ready",
                    "`git abcd build next` says why",
                ));
            }
            workshop.session.origin.read(&[], false)?;
            continue;
        };
        let (request, _) = args.hold.request(workshop.checkout(), vec![pick.record.clone()])?;
        match workshop.build(request) {
            Ok((lane, held)) => return opened(workshop, &lane, &held, true, out),
            Err(lost) if lost.backs_off() => output::progress(&format!("passed over {}: {lost}", pick.record)),
            Err(cause) => return Err(cause),
        }
        fetched = true;
        tried.push(pick.record);
    }
}
