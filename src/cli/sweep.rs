//! `git abcd sweep`.

use serde_json::json;

use super::args::Sweep;
use super::output::Output;
use super::rows::{Row, reservation_table};
use crate::claim::view::Reservation;
use crate::error::Result;
use crate::remote::sweep::{self, Swept};
use crate::remote::wording::Wording;
use crate::remote::{Checkout, Origin};
use crate::text::{count, join};

pub fn sweep(args: &Sweep, out: &Output) -> Result<u8> {
    let checkout = Checkout::discover()?;
    let origin = Origin::new(&checkout)?;
    let view = origin.read(&[], false)?;
    let spent = sweep::spent(&view);
    let Swept { deleted, moved } = if args.apply { sweep::delete(&origin, &spent)? } else { Swept::default() };
    let wording = Wording::for_copy(&checkout)?;
    let ids = |tips: &[&Reservation]| tips.iter().map(|tip| tip.record.to_string()).collect::<Vec<_>>();
    let rows = Vec::from_iter(spent.iter().map(|tip| Row::new(tip, &wording)));
    out.show(&json!({"spent": rows, "deleted": ids(&deleted), "moved": ids(&moved)}), || {
        if spent.is_empty() {
            return "nothing to sweep: a reservation is spent 7 days after it ends".to_owned();
        }
        let mut lines = vec![reservation_table(&spent, &wording)];
        lines.push(if args.apply {
            format!("deleted {}", count(deleted.len(), "spent reservation"))
        } else {
            format!("`git abcd sweep --apply` deletes {}", count(spent.len(), "spent reservation"))
        });
        lines.extend((!moved.is_empty()).then(|| format!("kept {}: reserved again meanwhile", join(ids(&moved)))));
        lines.join("\n")
    })
}
