//! The parts that several commands' results share. A row is one reservation, overlap or lane, as JSON gives it.
//!
//! An act is one change to a reservation, such as reserving, renewing or releasing it. The doc comments of the types
//! that derive `JsonSchema` are sent to MCP clients, so changing one changes the server's output.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use crate::automation::lane::{Lane, Stage};
use crate::automation::ledger::pick::{Exclusion, Picks};
use crate::error::{Error, Result};
use crate::messages::{Wording, redact, safe};
use crate::object::ObjectId;
use crate::rules::data::allowed::AllowedOverlap;
use crate::rules::data::holder::Holder;
use crate::rules::data::message::Claim;
use crate::rules::data::overlap::{Overlap, TrialResult};
use crate::rules::data::path::RepoPath;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::Verb;
use crate::rules::data::reservation::{Reservation, State};
use crate::rules::outcome::Outcome;
use crate::rules::plan::{Act, Grown};
use crate::rules::policy::AllowedPair;
use crate::text::rfc3339;
use crate::transaction::Session;
use crate::work::Snapshot;

/// Whether this worktree or another wrote something.
#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WhichCopy {
    This,
    Another,
}

impl WhichCopy {
    /// Says whether this worktree wrote `tip`. Returns `None` if the commit cannot be read.
    pub fn of(tip: &Reservation, wording: &Wording) -> Option<Self> {
        tip.claim().map(|_| if wording.viewer.is_this_copy(tip) { Self::This } else { Self::Another })
    }
}

/// A reservation as one reader sees it. Many rows may share one tip, so its fields are made as it is written out.
#[derive(Clone, JsonSchema)]
#[schemars(with = "RowFields<'static>", inline)]
pub struct Row {
    pub tip: Arc<Reservation>,
    pub wording: Wording,
}

// The JSON form of a `Row`.
#[derive(Serialize, JsonSchema)]
struct RowFields<'a> {
    record: &'a RecordId,
    holder: Option<&'a Holder>,
    #[serde(skip_serializing_if = "Option::is_none")]
    holder_name: Option<&'a str>,
    copy: Option<WhichCopy>,
    footprint: &'a [RepoPath],
    claimed_at: Option<String>,
    effective_expiry: String,
    state: State,
    released_by: Option<&'static str>,
    unreadable: Option<String>,
    commit: ObjectId,
    #[serde(flatten)]
    details: DetailFields,
    /// Whether a merge has freed some of its paths. `footprint` then has only the rest.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    partly_merged: bool,
    /// The branch on which an expired reservation has left work.
    #[serde(skip_serializing_if = "Option::is_none")]
    unmerged_branch: Option<&'a str>,
}

impl Row {
    pub fn new(tip: impl Into<Arc<Reservation>>, wording: &Wording) -> Self {
        Self { tip: tip.into(), wording: wording.clone() }
    }

    /// Returns the reservation's state at the moment that the row describes.
    pub fn state(&self) -> State {
        self.tip.state(self.wording.now)
    }

    /// Says what released the reservation, in the words that JSON uses. Returns `None` if nothing has.
    fn released_by(&self) -> Option<&'static str> {
        if self.tip.is_merged() {
            Some("merge")
        } else if self.tip.is_tombstone() {
            Some("tombstone")
        } else if self.tip.finished {
            Some("default-branch")
        } else {
            None
        }
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let Self { tip, wording } = self;
        let fields = RowFields {
            record: &tip.record,
            holder: tip.claim().map(|claim| &claim.holder),
            holder_name: tip.claim().and_then(|claim| claim.holder.name()),
            copy: WhichCopy::of(tip, wording),
            footprint: tip.footprint(),
            claimed_at: tip.claim().map(|claim| rfc3339(claim.term.claimed_at)),
            effective_expiry: rfc3339(tip.liveness(wording.now).expiry),
            state: self.state(),
            released_by: self.released_by(),
            unreadable: tip.content.as_ref().err().map(ToString::to_string),
            commit: tip.commit,
            details: DetailFields::of(tip.claim()),
            partly_merged: tip.is_partly_merged(),
            unmerged_branch: tip.left_unmerged(wording.now),
        };
        fields.serialize(serializer)
    }
}

/// What only some reservations say.
#[derive(Default, Serialize, JsonSchema)]
pub struct DetailFields {
    #[serde(skip_serializing_if = "Option::is_none")]
    branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_fork: Option<bool>,
    /// The branch that the work is for, unless that is the default branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    folded: Vec<RepoPath>,
    #[serde(skip_serializing_if = "Option::is_none")]
    handed_from: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    overlaps: Vec<AllowedOverlap>,
}

impl DetailFields {
    /// Takes the optional fields from a reservation commit. They are all empty if the commit could not be read.
    pub fn of(claim: Option<&Claim>) -> Self {
        let Some(Claim { details, .. }) = claim else { return Self::default() };
        Self {
            branch: details.branch.as_ref().map(|branch| branch.name.clone()),
            on_fork: details.branch.as_ref().map(|branch| branch.is_on_fork),
            target: details.target.clone(),
            note: details.note.clone(),
            folded: details.folded.clone(),
            overlaps: details.allowed_overlaps.clone(),
            handed_from: details.handed_from.as_ref().map(|giver| giver.login().to_owned()),
        }
    }
}

// A `path` that overlaps another reservation. `held` is the reserved path that it overlaps, such as its directory.
#[derive(Serialize, JsonSchema)]
pub struct OverlapRow {
    pub path: String,
    pub held: RepoPath,
    pub reservation: Row,
    /// If `held` is a number, as in `db/0042*`, the next one that is free.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_number: Option<String>,
}

impl OverlapRow {
    /// Makes a row for each overlap.
    pub fn all(found: Vec<Overlap>, wording: &Wording) -> Vec<Self> {
        let row = |Overlap { wanted, held, by, trial_result }| {
            let next_number = if let Some(TrialResult::NumberTaken(next)) = trial_result { next } else { None };
            Self { path: wanted, held, reservation: Row::new(by, wording), next_number }
        };
        found.into_iter().map(row).collect()
    }
}

/// An allowed overlap between two reservations. Both holders see it.
#[derive(Serialize)]
pub struct AllowedPairRow {
    /// The reservation that was allowed to overlap the other.
    pub allowed: Row,
    pub rival: Row,
    /// The paths that the two reservations share.
    pub paths: Vec<RepoPath>,
}

impl AllowedPairRow {
    /// Lists the allowed overlaps in which `matters` accepts at least one of the two reservations.
    pub fn all(
        snapshot: &Snapshot<'_>,
        wording: &Wording,
        matters: impl Fn(&Reservation) -> bool,
    ) -> Result<Vec<Self>> {
        let row = |tip: &Reservation| Row::new(tip.clone(), wording);
        let mut rows = Vec::new();
        for AllowedPair { allowed, rival, paths } in snapshot.allowed_overlaps()? {
            if matters(allowed) || matters(rival) {
                rows.push(Self { allowed: row(allowed), rival: row(rival), paths });
            }
        }
        Ok(rows)
    }
}

// One change that a command made to a reservation, and the reservation as it stands afterwards.
#[derive(Serialize, JsonSchema)]
pub struct ActRow {
    act: Act,
    record: RecordId,
    holder: Holder,
    #[serde(skip_serializing_if = "Option::is_none")]
    holder_name: Option<String>,
    copy: WhichCopy,
    footprint: Vec<RepoPath>,
    claimed_at: String,
    effective_expiry: String,
    commit: ObjectId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaced: Option<Row>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<RepoPath>,
    #[serde(flatten)]
    details: DetailFields,
    /// For a reservation that follows its branch.
    #[serde(flatten)]
    pub growth: Option<GrowthFields>,
    #[serde(skip)]
    pub outcome: Box<Outcome>,
}

// What a command that grows a reservation added to it, and what it could not add.
#[derive(Serialize, JsonSchema)]
pub struct GrowthFields {
    /// The paths that this call added.
    pub added: Vec<RepoPath>,
    /// The changed paths that others have reserved, and those that there was no room for.
    blocked: Vec<OverlapRow>,
    unprotected: Vec<RepoPath>,
    /// What to say of the blocked paths.
    #[serde(skip)]
    pub shortfall: Option<Error>,
}

impl ActRow {
    /// Describes an outcome, without the [`GrowthFields`].
    pub fn new(outcome: &Outcome, session: &Session<'_>) -> Self {
        let claim = &outcome.claim;
        Self {
            act: outcome.act,
            record: claim.record.clone(),
            holder: claim.holder.clone(),
            holder_name: claim.holder.name().map(str::to_owned),
            // The commit is another worktree's only if the reservation had been released already.
            copy: if claim.copy == session.me.copy { WhichCopy::This } else { WhichCopy::Another },
            footprint: claim.footprint.clone(),
            claimed_at: rfc3339(claim.term.claimed_at),
            effective_expiry: rfc3339(claim.term.expires_at),
            commit: outcome.commit,
            replaced: outcome.replaced.clone().map(|tip| Row::new(tip, &session.wording())),
            dropped: outcome.dropped.clone(),
            details: DetailFields::of(Some(claim)),
            growth: None,
            outcome: Box::new(outcome.clone()),
        }
    }

    /// Describes the outcome of growing a reservation, including which paths were added and which were not.
    pub fn grown(outcome: &Outcome, session: &Session<'_>) -> Self {
        let Grown { blocked, unprotected, .. } = &outcome.growth;
        let wording = session.wording();
        let growth = GrowthFields {
            added: outcome.added.clone(),
            blocked: OverlapRow::all(blocked.clone(), &wording),
            unprotected: unprotected.clone(),
            shortfall: (!blocked.is_empty()).then(|| wording.blocked(blocked)),
        };
        Self { growth: Some(growth), ..Self::new(outcome, session) }
    }
}

/// A lane and its reservation. `R` is an [`ActRow`] if the command has just reserved the record.
#[derive(Serialize)]
pub struct LaneRow<R = Option<Row>> {
    pub record: RecordId,
    /// The lane's name.
    run: String,
    pub branch: String,
    pub worktree: Option<String>,
    pub stage: Stage,
    pub pull_request: Option<String>,
    log: Vec<String>,
    pub reservation: R,
}

impl<R> LaneRow<R> {
    pub fn new(lane: Lane, reservation: R) -> Result<Self> {
        let branch = lane.branch();
        let worktree = shown_worktree(&lane)?;
        let Lane { record, run, stage, pull_request, log, .. } = lane;
        Ok(Self { record, run, branch, worktree, stage, pull_request, log, reservation })
    }
}

/// Returns the path of the lane's worktree, if it has one. Like every path that is shown, it has `~` for the home
/// directory.
pub fn shown_worktree(lane: &Lane) -> Result<Option<String>> {
    let dir = lane.worktree()?;
    if !lane.checked_out || !dir.exists() {
        return Ok(None);
    }
    Ok(Some(redact(&dir.to_string_lossy())))
}

/// A record in the ledger that cannot be started now, and why.
#[derive(Serialize)]
pub struct Excluded {
    pub record: RecordId,
    pub reason: String,
}

impl Excluded {
    /// Lists the records that `picks` excludes, with each reason put into words.
    pub fn all(picks: &Picks, wording: &Wording) -> Vec<Self> {
        let reason = |why: &Exclusion| match why {
            Exclusion::Unready(why) => safe(why),
            Exclusion::Refused(refusal) => safe(&wording.refusal(refusal, &Verb::Renew).message),
        };
        picks.excluded.iter().map(|(record, why)| Self { record: record.clone(), reason: reason(why) }).collect()
    }
}

/// What a command did, to one reservation or to several.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Acts {
    One(Box<ActRow>),
    Several { reservations: Vec<ActRow> },
}

impl Acts {
    /// Gives the warnings about the outcomes, and describes them. A single outcome is not wrapped in a list.
    pub(super) fn new(outcomes: &[Outcome], session: &Session<'_>) -> Self {
        let [outcome] = outcomes else { return Self::listed(outcomes, session) };
        session.warn_about(outcomes);
        Self::One(Box::new(ActRow::new(outcome, session)))
    }

    /// Gives the warnings about the outcomes, and describes them as a list, however many there are.
    pub(super) fn listed(outcomes: &[Outcome], session: &Session<'_>) -> Self {
        session.warn_about(outcomes);
        Self::Several { reservations: outcomes.iter().map(|outcome| ActRow::new(outcome, session)).collect() }
    }

    /// Returns the error to report if some changed paths were left out because others have reserved them.
    pub fn shortfall(&self) -> Option<&Error> {
        self.rows().iter().find_map(|row| row.growth.as_ref()?.shortfall.as_ref())
    }

    /// Returns one row for each reservation.
    pub fn rows(&self) -> &[ActRow] {
        match self {
            Self::One(row) => std::slice::from_ref(row),
            Self::Several { reservations } => reservations,
        }
    }
}
