//! For people who keep their own workflow: `run`, `fence` and the local claim.

use chrono::Utc;
use serde_json::json;

use super::args::{Claim, Run};
use super::lanes::with_workshop;
use super::output::{self, Output};
use super::reserve::{report, warn_about};
use super::rows::ActRow;
use crate::claim::decide::{Act, Intent, Request};
use crate::claim::lease::Lease;
use crate::claim::record::RecordId;
use crate::error::Result;
use crate::remote::{Checkout, Session};
use crate::text::{moment, quoted, rfc3339};
use crate::work::local_claim::Slot;
use crate::work::worker::Worker;

/// Stdout is the command's, so all that we say goes to stderr.
pub fn run(args: &Run, out: &Output) -> Result<u8> {
    let record = RecordId::from_argument(&args.id)?;
    let checkout = Checkout::discover()?;
    let (request, warnings) = args.hold.request(&checkout, vec![record.clone()])?;
    args.hold.require_footprint(&request)?;
    let worker = Worker::new(&args.command, &checkout.top, out.json)?;
    with_workshop(&checkout, None, |workshop| {
        let (code, last) = workshop.run(&request, &worker, args.release, |held| {
            warnings.iter().for_each(|warning| output::warn(warning));
            warn_about(std::slice::from_ref(held));
            output::progress(&workshop.session.wording().headline(held));
        })?;
        let wording = workshop.session.wording();
        if out.json {
            let reservation = last.as_ref().map(|last| ActRow::new(last, &wording));
            out.show(&json!({"record": record, "exit_code": code, "reservation": reservation}), String::new)?;
        } else if let Some(last) = last {
            output::progress(&wording.headline(&last));
            if last.act == Act::Renewed {
                output::hint(&format!("merge the work, or give it up with `git abcd reserve {record} --release`"));
            }
        }
        Ok(code)
    })
}

pub fn fence(record: &RecordId, out: &Output) -> Result<u8> {
    let checkout = Checkout::discover()?;
    let session = Session::new(&checkout)?;
    report(&session.perform(&Request::new(record, Intent::Fence))?, &session.wording(), out)
}

pub fn claim(args: &Claim, out: &Output) -> Result<u8> {
    let (record, lease) = (RecordId::from_argument(&args.id)?, Lease::asked(args.lease.as_deref())?);
    let checkout = Checkout::discover()?;
    let slot = Slot::of(&checkout.tier, &record)?;
    let agent = quoted(&args.agent);
    let (act, expiry, text) = if !args.release {
        let (claim, renewed) = slot.take(&args.agent, lease, false)?;
        let (act, expiry) = (if renewed { "renewed" } else { "claimed" }, claim.term.expires_at);
        (act, Some(expiry), format!("{act} {record} in this checkout for {agent} until {}", moment(expiry, Utc::now())))
    } else if slot.release(&args.agent)? {
        ("released", None, format!("released the claim of {agent} on {record}"))
    } else {
        ("already_released", None, format!("{agent} has no claim on {record}"))
    };
    out.show(
        &json!({"act": act, "record": record, "agent": args.agent, "effective_expiry": expiry.map(rfc3339)}),
        || text,
    )
}
