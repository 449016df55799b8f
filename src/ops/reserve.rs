//! `reserve` in each of its forms, and `fence`.

use std::ffi::OsString;

use chrono::Utc;
use schemars::JsonSchema;
use serde::Serialize;

use super::context::Context;
use super::follow::{Follow, warn_if_behind};
use super::input::{self, Hold};
use super::rows::{ActRow, Row};
use crate::act::Session;
use crate::act::wait::{until_free, until_whole};
use crate::claim::data::holder::Holder;
use crate::claim::data::lease::Phase;
use crate::claim::data::path::{common, uncovered};
use crate::claim::data::record::RecordId;
use crate::claim::data::request::{Request, Verb};
use crate::claim::data::reservation::Reservation;
use crate::claim::data::view::View;
use crate::claim::rules::outcome::Outcome;
use crate::claim::rules::plan::Act;
use crate::error::{Error, Result};
use crate::local::identity::Identity;
use crate::local::typed_paths::TypedPaths;
use crate::report::{Event, Wording};
use crate::text::Time;
use crate::view::{Judged, Scope};
use crate::work::{Changed, CurrentBranch, WorkFile};

#[derive(Default)]
pub struct Reserve {
    /// With none, the record is this branch's.
    pub ids: Vec<String>,
    pub hold: Hold,
    /// Whether to take every path that the work has changed. With no id and no paths, that goes without saying.
    pub changed: bool,
    pub add: Vec<OsString>,
    pub drop: Vec<OsString>,
    /// How long to keep trying while others are in the way.
    pub wait: Option<String>,
}

/// The holds that a command is about.
pub enum Which {
    ThisBranch,
    Named(Vec<String>),
    /// All of this copy's.
    All,
}

pub struct Renew {
    pub which: Which,
    /// Its footprint is not used.
    pub hold: Hold,
}

pub struct Release {
    pub which: Which,
    pub take_over: bool,
}

pub struct HandTo {
    pub id: Option<String>,
    pub holder: String,
    pub lease: Option<String>,
    pub note: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Acts {
    One(Box<ActRow>),
    Several { reservations: Vec<ActRow> },
}

impl Acts {
    pub(super) fn new(outcomes: &[Outcome], session: &Session<'_>) -> Self {
        let [outcome] = outcomes else { return Self::listed(outcomes, session) };
        session.warn_about(outcomes);
        Self::One(Box::new(ActRow::new(outcome, session)))
    }

    fn listed(outcomes: &[Outcome], session: &Session<'_>) -> Self {
        session.warn_about(outcomes);
        Self::Several { reservations: outcomes.iter().map(|outcome| ActRow::new(outcome, session)).collect() }
    }

    /// What to say of the changed paths that others hold.
    pub fn shortfall(&self) -> Option<&Error> {
        self.rows().iter().find_map(|row| row.growth.as_ref()?.shortfall.as_ref())
    }

    pub fn rows(&self) -> &[ActRow] {
        match self {
            Self::One(row) => std::slice::from_ref(row),
            Self::Several { reservations } => reservations,
        }
    }
}

pub fn reserve(context: &Context<'_>, asked: &Reserve) -> Result<Acts> {
    let (hold, edits) = (&asked.hold, !asked.add.is_empty() || !asked.drop.is_empty());
    let is_only_a_note = hold.note.is_some() && !hold.take_over;
    if hold.footprint.is_empty() && (asked.ids.is_empty() || asked.changed || edits || is_only_a_note) {
        return follow(context, asked);
    }
    let (mut request, typed) = hold.request(context, input::records(context, &asked.ids)?)?;
    let or_else = |error: Error| Error {
        hint: format!(
            "{}, or take what the work has changed with --changed; --renew extends a reservation that you hold",
            error.hint
        ),
        ..error
    };
    hold.require_footprint(&request).map_err(or_else)?;
    let patience = asked.wait.as_deref().map(input::wait).transpose()?;
    let session = context.session()?;
    let outcomes = on_this_branch(&session, &mut request, |request| match patience {
        Some(patience) => until_free(&session, request, patience),
        None => session.perform(request),
    })?;
    context.tell_doubts(typed);
    outcomes.iter().for_each(|outcome| session.repeat_trials(outcome));
    Ok(Acts::new(&outcomes, &session))
}

/// Makes a request for typed paths from the branch that is checked out, and remembers that it is that branch's.
pub(super) fn on_this_branch(
    session: &Session<'_>,
    request: &mut Request,
    perform: impl FnOnce(&Request) -> Result<Vec<Outcome>>,
) -> Result<Vec<Outcome>> {
    let (checkout, now) = (session.checkout(), Utc::now());
    let (here, state) = (CurrentBranch::of(checkout)?, &checkout.state);
    let last_view = || checkout.view(Scope::All(&[]), now);
    // A hold that is another branch's already stays so, and a take-over is for the work as it was.
    let is_new_here = matches!(request.verb, Verb::Reserve { footprint: Some(_), .. })
        && here.for_record(&request.records[0])?.branch == here.branch;
    if here.branch.is_some() && is_new_here {
        let view = last_view()?;
        (request.branch, request.stacked) =
            (here.work_branch(&view)?, here.stacked(&view, &session.me, &request.records[0], now)?);
    }
    let outcomes = perform(request)?;
    for outcome in &outcomes {
        let (record, stored) = (&outcome.claim.record, WorkFile::load(state, &outcome.claim.record)?);
        let mut file = stored.clone().filter(|_| outcome.act == Act::Renewed).unwrap_or_default();
        if is_new_here {
            file = WorkFile {
                branch: here.branch.clone(),
                lane: here.lane.clone(),
                dropped: uncovered(&file.dropped, &outcome.claim.footprint),
                ..WorkFile::default()
            };
        }
        if !outcome.dropped.is_empty() {
            let changed = Changed::of(here.changed(&last_view()?, &session.me)?).paths;
            let dropped = uncovered(&common(&changed, &outcome.dropped), &outcome.claim.footprint);
            if !dropped.is_empty() {
                file.dropped.extend(dropped.iter().cloned());
                session.tell(Event::DroppedChanges(dropped));
            }
        }
        if file != stored.unwrap_or_default() {
            file.save(state, record)?;
        }
        warn_if_behind(session, outcome);
    }
    Ok(outcomes)
}

fn follow(context: &Context<'_>, asked: &Reserve) -> Result<Acts> {
    let record = match asked.ids.as_slice() {
        [] => None,
        [id] => Some(input::record(context, id)?),
        _ => {
            return Err(Error::usage(
                "--changed, --add, --drop and --note alone take one record",
                "give the records one command each",
            ));
        }
    };
    let checkout = context.checkout()?;
    let (mut add, drop) = (
        TypedPaths::resolve(checkout, context.dir(), &asked.add)?,
        TypedPaths::resolve(checkout, context.dir(), &asked.drop)?,
    );
    add.count_directories(checkout)?;
    let changed = asked.changed || (record.is_none() && add.paths.is_empty() && drop.paths.is_empty());
    let follow = Follow {
        record,
        changed,
        add: add.paths.clone(),
        directories: add.directories.clone(),
        drop: drop.paths,
        ..asked.hold.following(context)?
    };
    let patience = asked.wait.as_deref().map(input::wait).transpose()?;
    let session = context.session()?;
    let outcome = match patience {
        Some(patience) => until_whole(&session, patience, || follow.perform(&session))?,
        None => follow.perform(&session)?,
    };
    context.tell_doubts(add);
    session.repeat_trials(&outcome);
    session.warn_about(std::slice::from_ref(&outcome));
    Ok(Acts::One(Box::new(ActRow::grown(&outcome, &session))))
}

impl Which {
    /// With `All`, only the holds that `is_meant` accepts.
    fn records(&self, context: &Context<'_>, is_meant: impl Fn(&Reservation, Time) -> bool) -> Result<Vec<RecordId>> {
        match self {
            Self::Named(ids) => input::records(context, ids),
            Self::ThisBranch => Ok(vec![input::record_or_this(context, None)?]),
            Self::All => {
                let checkout = context.checkout()?;
                let wording = Wording::for_person(checkout)?;
                let view = checkout.judged_view(Scope::All(&[]), Judged::Held, wording.now)?;
                let own =
                    view.reservations.values().filter(|tip| wording.is_this_copy(tip) && tip.open_claim().is_some());
                Ok(own.filter(|tip| is_meant(tip, wording.now)).map(|tip| tip.record.clone()).collect())
            }
        }
    }

    fn perform(&self, context: &Context<'_>, request: Request) -> Result<Acts> {
        let session = context.session()?;
        let outcomes = if request.records.is_empty() { Vec::new() } else { perform(&session, request, None)? };
        Ok(if matches!(self, Self::All) { Acts::listed(&outcomes, &session) } else { Acts::new(&outcomes, &session) })
    }
}

/// A hold that has to be confirmed again meets the stacked branches that it has shared paths with all along.
fn perform(session: &Session<'_>, mut request: Request, fetched: Option<View>) -> Result<Vec<Outcome>> {
    let (checkout, now) = (session.checkout(), Utc::now());
    if !request.verb.releases() && WorkFile::records(&checkout.state).len() > 1 {
        let (record, view) =
            (&request.records[0], checkout.view(Scope::Only(&WorkFile::records(&checkout.state)), now)?);
        request.stacked = CurrentBranch::of(checkout)?.for_record(record)?.stacked(&view, &session.me, record, now)?;
    }
    session.perform_by(&request, fetched)
}

pub fn renew(context: &Context<'_>, asked: &Renew) -> Result<Acts> {
    let (records, hold) = (asked.which.records(context, Reservation::is_held)?, &asked.hold);
    let (lease, note) = (input::lease(context, hold.lease.as_deref())?, input::note(hold.note.as_deref())?);
    let (allow_own_overlap, allow_overlap) = (hold.allow_own_overlap, hold.allows_overlap()?);
    asked.which.perform(
        context,
        Request { lease, note, allow_own_overlap, allow_overlap, ..Request::of(records, Verb::Renew) },
    )
}

pub fn release(context: &Context<'_>, asked: &Release) -> Result<Acts> {
    let records = asked.which.records(context, |tip, now| tip.liveness(now).phase != Phase::Lapsed)?;
    asked.which.perform(context, Request::of(records, Verb::Release { take_over: asked.take_over, hand_back: None }))
}

pub fn hand_to(context: &Context<'_>, asked: &HandTo) -> Result<Acts> {
    let (record, holder) = (input::record_or_this(context, asked.id.as_deref())?, input::holder(&asked.holder)?);
    let (lease, note) = (input::lease(context, asked.lease.as_deref())?, input::note(asked.note.as_deref())?);
    let session = context.session()?;
    if session.me.goes_by(&holder) {
        let hint = format!("in your other copy, run `git abcd reserve {record} --take-over`");
        return Err(Error::usage(format!("{holder} is your own name"), hint));
    }
    let verb = Verb::HandTo(holder, session.checkout().state.draw_key()?);
    Ok(Acts::new(&perform(&session, Request { lease, note, ..Request::new(&record, verb) }, None)?, &session))
}

/// With no id, the record is this branch's.
pub fn fence(context: &Context<'_>, id: Option<&str>) -> Result<Acts> {
    let (record, session) = (input::record_or_this(context, id)?, context.session()?);
    let mut request = Request::new(&record, Verb::Fence);
    let view = session.fetch_for(&request)?;
    request.merging = Some(CurrentBranch::of(session.checkout())?.for_record(&record)?.committed(&view, &session.me)?);
    let outcomes = perform(&session, request, Some(view))?;
    outcomes.iter().for_each(|outcome| session.repeat_trials(outcome));
    Ok(Acts::new(&outcomes, &session))
}

#[derive(Serialize)]
pub struct Merged {
    pub branch: String,
    pub released: Vec<Row>,
}

/// Releases the holds of a branch that has been merged. With a `holder`, only theirs, and from a fork too.
pub fn merged(context: &Context<'_>, branch: &str, holder: Option<&str>) -> Result<Merged> {
    let (holder, branch) = (holder.map(input::holder).transpose()?, branch.trim_start_matches("refs/heads/"));
    let (checkout, fetcher) = (context.checkout()?, context.fetcher()?);
    checkout.repo.require_one_repository()?;
    let (released, wording) =
        (crate::act::merged::release(&fetcher, branch, holder.as_ref())?, Wording::for_copy(checkout)?);
    Ok(Merged {
        branch: branch.to_owned(),
        released: released.into_iter().map(|tip| Row::new(tip, &wording)).collect(),
    })
}

#[derive(Serialize)]
pub struct Named {
    pub holder: Holder,
    #[serde(skip_serializing_if = "Option::is_none")]
    holder_name: Option<String>,
    pub source: &'static str,
}

/// The name that this person reserves under.
pub fn holder(context: &Context<'_>) -> Result<Named> {
    let place = context.place()?;
    let Identity { holder, source, .. } = Identity::find(place.repo(), &*place.settings()?)?;
    Ok(Named { holder_name: holder.name().map(str::to_owned), holder, source })
}
