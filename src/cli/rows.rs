//! Reservations and acts as JSON rows and as table lines.

use serde::Serialize;

use super::output::{BAD, CAUTION, DIM, GOOD, paint, table};
use crate::claim::decide::Act;
use crate::claim::holder::Holder;
use crate::claim::message::Claim;
use crate::claim::path::RepoPath;
use crate::claim::record::RecordId;
use crate::claim::view::{Reservation, State};
use crate::git::ObjectId;
use crate::remote::act::Outcome;
use crate::remote::wording::Wording;
use crate::text::{Time, count, moment, quoted_list, rfc3339, span};

pub fn copy(claim: &Claim, wording: &Wording<'_>) -> &'static str {
    if wording.is_this_copy(claim) { "this" } else { "another" }
}

#[derive(Serialize)]
pub struct Row<'a> {
    record: &'a RecordId,
    holder: Option<&'a Holder>,
    copy: Option<&'static str>,
    footprint: &'a [RepoPath],
    claimed_at: Option<String>,
    effective_expiry: String,
    state: State,
    released_by: Option<&'static str>,
    unreadable: Option<String>,
    commit: ObjectId,
}

impl<'a> Row<'a> {
    pub fn new(tip: &'a Reservation, wording: &Wording<'_>) -> Self {
        Self {
            record: &tip.record,
            holder: tip.claim().map(|claim| &claim.holder),
            copy: tip.claim().map(|claim| copy(claim, wording)),
            footprint: tip.footprint(),
            claimed_at: tip.claim().map(|claim| rfc3339(claim.term.claimed_at)),
            effective_expiry: rfc3339(tip.liveness(wording.now).expiry),
            state: tip.state(wording.now),
            released_by: if tip.is_tombstone() { Some("tombstone") } else { tip.finished.then_some("default-branch") },
            unreadable: tip.content.as_ref().err().map(ToString::to_string),
            commit: tip.commit,
        }
    }
}

#[derive(Serialize)]
pub struct ActRow<'a> {
    act: Act,
    record: &'a RecordId,
    holder: &'a Holder,
    copy: &'static str,
    footprint: &'a [RepoPath],
    claimed_at: String,
    effective_expiry: String,
    commit: ObjectId,
    #[serde(skip_serializing_if = "Option::is_none")]
    replaced: Option<Row<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    dropped: &'a [RepoPath],
}

impl<'a> ActRow<'a> {
    pub fn new(outcome: &'a Outcome, wording: &Wording<'_>) -> Self {
        let claim = &outcome.claim;
        Self {
            act: outcome.act,
            record: &claim.record,
            holder: &claim.holder,
            copy: copy(claim, wording),
            footprint: &claim.footprint,
            claimed_at: rfc3339(claim.term.claimed_at),
            effective_expiry: rfc3339(claim.term.expires_at),
            commit: outcome.commit,
            replaced: outcome.replaced.as_ref().map(|tip| Row::new(tip, wording)),
            dropped: &outcome.dropped,
        }
    }
}

/// How old the view is.
#[derive(Clone, Copy, Serialize)]
pub struct Age {
    fetched_at: Option<Time>,
    age_seconds: Option<i64>,
}

impl Age {
    pub fn of(wording: &Wording<'_>) -> crate::error::Result<Self> {
        let fetched_at = crate::remote::freshness::fetched_at(wording.checkout, chrono::Utc::now())?;
        Ok(Self { fetched_at, age_seconds: fetched_at.map(|time| (wording.now - time).num_seconds().max(0)) })
    }

    pub fn is_known(self) -> bool {
        self.fetched_at.is_some()
    }

    pub fn words(self) -> String {
        match self.fetched_at.zip(self.age_seconds) {
            Some((time, age)) => {
                format!("view fetched {} ({} ago)", rfc3339(time), span(chrono::TimeDelta::seconds(age)))
            }
            None => "nothing has been fetched that dates this view, so it may be incomplete; `git abcd peers` fetches"
                .to_owned(),
        }
    }

    pub fn line(self) -> String {
        paint(if self.is_known() { DIM } else { CAUTION }, self.words())
    }
}

pub fn state_word(tip: &Reservation, now: Time) -> String {
    match tip.state(now) {
        State::Live => paint(GOOD, "live"),
        State::Expired => paint(CAUTION, "expired"),
        State::Unreadable => paint(BAD, "unreadable"),
        State::Released if tip.is_tombstone() => paint(DIM, "released"),
        State::Released => paint(DIM, "released (finished)"),
    }
}

/// A footprint, cut short to keep a table readable. `git abcd <id>` shows it whole.
pub fn brief(paths: &[RepoPath]) -> String {
    const SHOWN: usize = 4;
    match paths.split_at_checked(SHOWN) {
        Some((shown, rest)) if rest.len() > 1 => {
            format!("{} and {}", quoted_list(shown), count(rest.len(), "more path"))
        }
        _ => quoted_list(paths),
    }
}

pub fn reservation_table(tips: &[&Reservation], wording: &Wording<'_>) -> String {
    let line = |tip: &&Reservation| {
        let (holder, detail) = match &tip.content {
            Ok(claim) if wording.is_this_copy(claim) => (format!("{} (you)", claim.holder), brief(&claim.footprint)),
            Ok(claim) => (wording.holder(tip), brief(&claim.footprint)),
            Err(reason) => ("?".to_owned(), format!("(commit {}: {reason})", tip.commit.short())),
        };
        format!(
            "{}\t{holder}\t{}\t{}\t{detail}",
            tip.record,
            state_word(tip, wording.now),
            moment(tip.liveness(wording.now).expiry, wording.now)
        )
    };
    table([paint(DIM, "RECORD\tHOLDER\tSTATE\tEXPIRES\tFOOTPRINT")].into_iter().chain(tips.iter().map(line)))
}
