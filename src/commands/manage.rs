//! The commands that change an existing reservation: `reserve` with `--renew`, `--release` or `--hand-to`, and
//! `merged`. `reserve --holder`, which only shows the user's name, is here too.

use serde::Serialize;

use super::context::Context;
use super::fence::{own_ticket, reserve_if_pushed};
use super::input::{self, ReserveArgs};
use super::rows::{Acts, Row};
use crate::error::{Error, Result};
use crate::fetch::Wants;
use crate::last_fetch::{Scope, history};
use crate::messages::Event;
use crate::rules::data::holder::Holder;
use crate::rules::data::lease::Phase;
use crate::rules::data::record::{RecordId, RecordKind};
use crate::rules::data::request::{Request, Verb};
use crate::rules::data::reservation::Reservation;
use crate::rules::outcome::Outcome;
use crate::rules::refusal::Refusal;
use crate::text::Time;
use crate::transaction::Session;
use crate::work::{MergeCheck, NameLookup};
use crate::workspace::identity::Identity;

/// The reservations that a command is about.
pub enum Which {
    /// The reservation of the current branch.
    ThisBranch,
    /// The reservations with these ids, as they were typed.
    Named(Vec<String>),
    /// Every reservation that this worktree holds.
    All,
}

/// The arguments of `git abcd reserve --hand-to`.
pub struct HandTo {
    /// The record to hand over. With `None`, it is the current branch's.
    pub id: Option<String>,
    /// The login or e-mail address of the person who gets the reservation.
    pub holder: String,
    pub lease: Option<String>,
    pub note: Option<String>,
}

impl Which {
    /// Returns the records that are meant. With `All`, those are the ones whose reservation `is_meant` accepts.
    fn records(&self, context: &Context<'_>, is_meant: impl Fn(&Reservation, Time) -> bool) -> Result<Vec<RecordId>> {
        match self {
            Self::Named(ids) => input::records(context, ids),
            Self::ThisBranch => Ok(vec![input::record_or_this(context, None)?]),
            Self::All => {
                let snapshot = context.snapshot(MergeCheck::Held, NameLookup::Strict)?;
                let is_own = |tip: &&Reservation| snapshot.viewer.is_this_copy(tip) && tip.open_claim().is_some();
                let own = snapshot.view.reservations.values().filter(is_own);
                Ok(own.filter(|tip| is_meant(tip, snapshot.now)).map(|tip| tip.record.clone()).collect())
            }
        }
    }

    /// Carries out the request. With `All`, the result is always a list, even if it has one entry or none.
    fn perform(&self, context: &Context<'_>, request: Request) -> Result<Acts> {
        let session = context.session()?;
        let outcomes = if request.records.is_empty() {
            Vec::new()
        } else {
            let request = with_stack(&session, request)?;
            session.perform(&request).inspect_err(|cause| session.note_told(cause))?
        };
        session.settle(&Outcome::records(&outcomes));
        Ok(if matches!(self, Self::All) { Acts::listed(&outcomes, &session) } else { Acts::new(&outcomes, &session) })
    }
}

/// Names the reservations of stacked branches in a request. If the reservation has to be confirmed again, it must not
/// be refused for the paths that it has shared with them all along.
pub(super) fn with_stack(session: &Session<'_>, mut request: Request) -> Result<Request> {
    let known = session.checkout().state.records_with_work_files();
    if !request.verb.releases() && known.len() > 1 {
        let record = &request.records[0];
        let snapshot = session.snapshot(Scope::Only(&known))?;
        let branch = snapshot.branch.for_record(record)?;
        request.stacked = branch.stacked(&snapshot.view, &session.me, record, snapshot.now)?;
    }
    Ok(request)
}

/// Extends reservations. Of the arguments, only the lease, the note and the two that allow overlaps are used.
pub fn renew(context: &Context<'_>, which: &Which, args: &ReserveArgs) -> Result<Acts> {
    let records = which.records(context, Reservation::is_held)?;
    let (options, _) = args.options(context)?;
    which.perform(context, options.request(records, Verb::Renew))
}

/// Releases reservations. With `take_over`, it also releases those that the user holds in another worktree or clone.
pub fn release(context: &Context<'_>, which: &Which, take_over: bool) -> Result<Acts> {
    let records = match which {
        Which::ThisBranch => vec![own_ticket(context, None)?],
        _ => which.records(context, |tip, now| tip.liveness(now).phase != Phase::Expired)?,
    };
    for record in records.iter().filter(|record| record.kind() != RecordKind::Wip) {
        // Only a release on the remote can tell others that a branch no longer keeps its ticket.
        reserve_if_pushed(context, record, |tip, _| tip.open_claim().is_some())?;
    }
    which.perform(context, Request::of(records, Verb::Release { take_over, hand_back: None }))
}

/// Hands a reservation to another person, who accepts it with `--take-over`.
pub fn hand_to(context: &Context<'_>, args: &HandTo) -> Result<Acts> {
    let record = own_ticket(context, args.id.as_deref())?;
    let holder = input::holder(&args.holder)?;
    let lease = input::lease(context, args.lease.as_deref())?;
    let note = input::note(args.note.as_deref())?;
    let session = context.session()?;
    if session.me.goes_by(&holder) {
        let hint = format!("in your other clone or worktree, run `git abcd reserve {record} --take-over`");
        return Err(Error::usage(format!("{holder} is your own name"), hint));
    }
    reserve_if_pushed(context, &record, Reservation::is_live)?;
    let verb = Verb::HandTo(holder.clone(), session.checkout().state.draw_key()?);
    let request = with_stack(&session, Request { lease, note, ..Request::new(&record, verb) })?;
    let outcomes = session.perform(&request)?;
    session.settle(&request.records);
    // The reservation has been handed over, and a failure of this check must not hide that.
    let _ = warn_if_unknown(&session, &record, &holder);
    Ok(Acts::new(&outcomes, &session))
}

/// Warns if nobody has reserved anything as `recipient`, who has just been handed `record`. The name may be a mistake.
fn warn_if_unknown(session: &Session<'_>, record: &RecordId, recipient: &Holder) -> Result<()> {
    const HISTORY_READ: usize = 16;
    let view = session.snapshot(Scope::All(&[]))?.view;
    let mut known = Vec::new();
    for tip in view.reservations.values() {
        let earlier = history::ancestors(&session.checkout().repo, tip).flatten().take(if tip.record == *record {
            HISTORY_READ
        } else {
            0
        });
        // A name that a reservation has only been handed to may be just as mistaken.
        let claims = earlier.chain([tip.clone()]).filter_map(|commit| commit.content.ok());
        known.extend(claims.map(|claim| claim.details.handed_from.clone().unwrap_or(claim.holder.clone())));
    }
    if !known.contains(recipient) {
        known.retain(|holder| !session.me.goes_by(holder));
        let closest = recipient.closest_among(&known).cloned();
        session.tell(Event::UnknownRecipient { record: record.clone(), recipient: recipient.clone(), closest });
    }
    Ok(())
}

/// The result of `git abcd merged`.
#[derive(Serialize)]
pub struct Merged {
    pub branch: String,
    pub released: Vec<Row>,
}

/// Releases the reservations of a branch that has been merged. With a `holder`, it releases only that person's, and
/// those for a branch in a fork count too.
pub fn merged(context: &Context<'_>, branch: &str, holder: Option<&str>) -> Result<Merged> {
    let holder = holder.map(input::holder).transpose()?;
    let branch = branch.trim_start_matches("refs/heads/");
    let session = context.anonymous_session()?;
    let view = session.fetcher.fetch(Wants::default())?;
    let claims = view.reservations.values().filter_map(Reservation::open_claim);
    let mut released = Vec::new();
    for claim in claims.filter(|claim| view.id_rules.is_for_pull_request(claim, branch, holder.as_ref())) {
        let verb = Verb::ReleaseMerged { branch: branch.to_owned(), holder: holder.clone() };
        match session.perform(&Request::new(&claim.record, verb)) {
            Ok(_) => released.push(claim.record.clone()),
            // Somebody else has released the reservation, or taken the record for other work.
            Err(cause) if matches!(cause.refusal(), Some(Refusal::NotHeld(..))) => {}
            Err(cause) => return Err(cause.context("not every reservation of the branch was released")),
        }
    }
    let wording = session.wording();
    let tombstones = session.last_view(&released)?.reservations.into_values();
    Ok(Merged { branch: branch.to_owned(), released: tombstones.map(|tip| Row::new(tip, &wording)).collect() })
}

/// The result of `git abcd reserve --holder`.
#[derive(Serialize)]
pub struct Named {
    pub holder: Holder,
    #[serde(skip_serializing_if = "Option::is_none")]
    holder_name: Option<String>,
    /// Where the name came from, in the words that messages use.
    pub source: &'static str,
}

/// Finds the name that the user reserves under.
pub fn holder(context: &Context<'_>) -> Result<Named> {
    let place = context.place()?;
    let Identity { holder, source, .. } = Identity::find(place.repo(), &*place.settings()?)?;
    Ok(Named { holder_name: holder.name().map(str::to_owned), holder, source })
}
