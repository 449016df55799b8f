//! `git abcd reserve`, and the report of any act.

use serde_json::json;

use super::args::{Hold, Reserve};
use super::output::{self, GOOD, Output, paint, safe};
use super::rows::ActRow;
use crate::claim::decide::{Intent, Request};
use crate::claim::lease::Lease;
use crate::claim::record::RecordId;
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::remote::act::Outcome;
use crate::remote::footprint::Typed;
use crate::remote::identity::Identity;
use crate::remote::trunk::Trunk;
use crate::remote::wording::{self, Wording};
use crate::remote::{Checkout, Session, wait};
use crate::text::quoted_list;

pub fn reserve(args: &Reserve, out: &Output) -> Result<u8> {
    if args.holder {
        let Identity { holder, source, .. } = Identity::find(Repo::discover()?.config()?)?;
        return out.show(&json!({"holder": holder, "source": source.name()}), || {
            format!("{holder} (from {})", source.name())
        });
    }
    let records = records(&args.ids)?;
    let checkout = Checkout::discover()?;
    let (mut request, warnings) = args.hold.request(&checkout, records)?;
    if args.release {
        request.intent = Intent::Release { take_over: args.hold.take_over, hand_back: None };
    } else if args.renew {
        request.intent = Intent::Renew;
    } else {
        let or_renew = |error: Error| Error {
            hint: format!("{}; --renew extends a reservation that you hold", error.hint),
            ..error
        };
        args.hold.require_footprint(&request).map_err(or_renew)?;
    }
    let patience = args.wait.as_deref().map(wait::parse).transpose()?;
    let session = Session::new(&checkout)?;
    let outcomes = match patience {
        Some(patience) => wait::until_free(&session, &request, patience, &output::progress)?,
        None => session.perform(&request)?,
    };
    warnings.iter().for_each(|warning| output::warn(warning));
    report(&outcomes, &session.wording(), out)
}

fn records(ids: &[String]) -> Result<Vec<RecordId>> {
    let mut records = Vec::new();
    for id in ids {
        let record = RecordId::from_argument(id)?;
        if !records.contains(&record) {
            records.push(record);
        }
    }
    if records.is_empty() {
        return Err(Error::new(
            Code::Usage,
            "no record id was given before --footprint",
            "put the id first: `git abcd reserve iss-42 --footprint <path>...`",
        ));
    }
    Ok(records)
}

impl Hold {
    /// The request that these flags make, and the warnings to print if it succeeds.
    pub fn request(&self, checkout: &Checkout, records: Vec<RecordId>) -> Result<(Request, Vec<String>)> {
        let lease = Lease::asked(self.lease.as_deref())?;
        let mut typed = Typed::resolve(checkout, &self.footprint)?;
        crate::claim::decide::check_size(&records[0], &typed.paths).map_err(|size| wording::too_large(size, false))?;
        typed.warn_of_directories(checkout)?;
        let footprint = (!typed.paths.is_empty()).then_some(typed.paths);
        let intent = Intent::Reserve { footprint, take_over: self.take_over, queued: false };
        Ok((Request { records, intent, lease, allow_own_overlap: self.allow_own_overlap }, typed.warnings))
    }

    pub fn require_footprint(&self, request: &Request) -> Result<()> {
        if self.footprint.is_empty() && !self.take_over {
            Err(wording::no_footprint(&request.records[0]))
        } else {
            Ok(())
        }
    }
}

pub fn report(outcomes: &[Outcome], wording: &Wording<'_>, out: &Output) -> Result<u8> {
    warn_about(outcomes);
    let text = || outcomes.iter().map(|outcome| describe(outcome, wording)).collect::<Vec<_>>().join("\n");
    match outcomes.iter().map(|outcome| ActRow::new(outcome, wording)).collect::<Vec<_>>().as_slice() {
        [row] => out.show(row, text),
        rows => out.show(&json!({"reservations": rows}), text),
    }
}

pub fn warn_about(outcomes: &[Outcome]) {
    for outcome in outcomes {
        let record = &outcome.claim.record;
        if let Some(closing) = outcome.reopens {
            output::warn(&format!(
                "commit {} on origin's default branch closed {record}; check that it was reopened",
                closing.commit.short()
            ));
        }
        if outcome.trunk_unchecked {
            output::warn(&format!(
                "did not check whether {record} is finished: origin's default branch could not be found or fetched"
            ));
            output::hint(Trunk::HOW_TO_FIND);
        }
    }
}

pub fn describe(outcome: &Outcome, wording: &Wording<'_>) -> String {
    let mut lines = vec![paint(GOOD, wording.headline(outcome))];
    if outcome.claim.released_at.is_none() {
        lines.push(format!("footprint: {}", quoted_list(&outcome.claim.footprint)));
    }
    if !outcome.dropped.is_empty() {
        lines.push(format!("dropped: {}", quoted_list(&outcome.dropped)));
    }
    lines.extend(outcome.replaced.iter().map(|tip| format!("it was {}", safe(&wording.replaced(tip)))));
    lines.join("\n  ")
}
