//! `reserve` in each of its forms, and `fence`.

use serde::Serialize;

use super::context::Context;
use super::input::{self, Hold};
use super::rows::ActRow;
use crate::act::Session;
use crate::act::wait::until_free;
use crate::claim::decide::{Request, Verb};
use crate::claim::holder::Holder;
use crate::claim::lease::Lease;
use crate::claim::outcome::Outcome;
use crate::error::{Error, Result};
use crate::local::identity::Identity;

pub struct Reserve {
    pub ids: Vec<String>,
    pub hold: Hold,
    /// How long to keep trying while others are in the way.
    pub wait: Option<String>,
}

pub struct Renew {
    pub ids: Vec<String>,
    pub lease: Option<String>,
    pub allow_own_overlap: bool,
}

pub struct Release {
    pub ids: Vec<String>,
    pub take_over: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Acts {
    One(Box<ActRow>),
    Several { reservations: Vec<ActRow> },
}

impl Acts {
    pub(super) fn new(outcomes: &[Outcome], session: &Session<'_>) -> Self {
        session.warn_about(outcomes);
        match outcomes {
            [outcome] => Self::One(Box::new(ActRow::new(outcome, session))),
            _ => Self::Several { reservations: outcomes.iter().map(|outcome| ActRow::new(outcome, session)).collect() },
        }
    }

    pub fn rows(&self) -> &[ActRow] {
        match self {
            Self::One(row) => std::slice::from_ref(row),
            Self::Several { reservations } => reservations,
        }
    }
}

pub fn reserve(context: &Context<'_>, asked: &Reserve) -> Result<Acts> {
    let (request, typed) = asked.hold.request(context, input::records(context, &asked.ids)?)?;
    let or_renew =
        |error: Error| Error { hint: format!("{}; --renew extends a reservation that you hold", error.hint), ..error };
    asked.hold.require_footprint(&request).map_err(or_renew)?;
    let patience = asked.wait.as_deref().map(input::wait).transpose()?;
    let session = context.session()?;
    let outcomes = match patience {
        Some(patience) => until_free(&session, &request, patience)?,
        None => session.perform(&request)?,
    };
    context.tell_doubts(typed);
    Ok(Acts::new(&outcomes, &session))
}

pub fn renew(context: &Context<'_>, asked: &Renew) -> Result<Acts> {
    let (records, lease) = (input::records(context, &asked.ids)?, input::lease(context, asked.lease.as_deref())?);
    perform(context, &Request { records, verb: Verb::Renew, lease, allow_own_overlap: asked.allow_own_overlap })
}

pub fn release(context: &Context<'_>, asked: &Release) -> Result<Acts> {
    let (records, verb) =
        (input::records(context, &asked.ids)?, Verb::Release { take_over: asked.take_over, hand_back: None });
    perform(context, &Request { records, verb, lease: Lease::default(), allow_own_overlap: false })
}

pub fn fence(context: &Context<'_>, id: &str) -> Result<Acts> {
    perform(context, &Request::new(&input::record(context, id)?, Verb::Fence))
}

fn perform(context: &Context<'_>, request: &Request) -> Result<Acts> {
    let session = context.session()?;
    Ok(Acts::new(&session.perform(request)?, &session))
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
    let Identity { holder, source, .. } = Identity::find(place.repo().config()?, &*place.settings()?)?;
    Ok(Named { holder_name: holder.name().map(str::to_owned), holder, source })
}
