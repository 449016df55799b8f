//! Keeping a reservation alive while its work goes on.

use chrono::{TimeDelta, Utc};

use crate::act::{Backend, Session};
use crate::claim::conflict::Addition;
use crate::claim::lease::{self, Lease};
use crate::claim::outcome::Outcome;
use crate::claim::record::RecordId;
use crate::claim::request::Request;
use crate::claim::view::View;
use crate::error::{Code, Error, Result};
use crate::report::Event;
use crate::text::Time;

/// `renewal`, if it is to be made now. Where `view` shows that the hold is lost, the act will say how.
pub fn due(session: &Session<'_>, view: &View, renewal: &Request) -> Result<Option<Request>> {
    let (me, now, record, mut request) = (&session.me, Utc::now(), &renewal.records[0], renewal.clone());
    let own = view.reservations.get(record).filter(|tip| me.of_copy(tip).is_some() && !tip.is_tombstone());
    let Some(tip) = own else { return Ok(Some(request)) };
    // An act that was killed before it confirmed may have left the tip in a rival's way.
    let parts = Vec::from_iter(tip.claim().map(|claim| (claim.footprint.clone(), claim.details.excuses.clone())));
    let addition = Addition { request: renewal, parts, counts_to_cap: false };
    let contested = addition.conflict(view, me, now).is_some()
        && session.confirmed(record)?.is_none_or(|confirmed| confirmed.commit != tip.commit);
    request.lease = Lease::AtLeast(tip.term().length().max(lease::SHORTEST));
    Ok((contested || !tip.is_live(now) || lease::is_half_spent(tip.term(), now)).then_some(request))
}

/// Whether a renewal was refused, as against not getting through.
pub fn is_loss(cause: &Error) -> bool {
    cause.backs_off() || matches!(cause.code, Code::NotHeld | Code::Cap)
}

/// The same as a back-off, whatever kind of refusal it was.
pub fn loss(record: &RecordId, cause: Error) -> Error {
    let code = if cause.backs_off() { cause.code } else { Code::FenceFailed };
    Error { code, ..cause.meaning(&format!("this copy no longer holds {record}")) }
}

/// Renews one hold for as long as a command runs.
pub struct Renewer<'a> {
    session: &'a Session<'a>,
    record: &'a RecordId,
    renewal: Request,
    /// Adds to the hold what the command has changed.
    follow: Option<&'a dyn Fn()>,
    expiry: Time,
    /// By the wall clock, which goes on while a laptop sleeps.
    next_look: Time,
    retry: TimeDelta,
}

impl<'a> Renewer<'a> {
    const LOOK_EVERY: TimeDelta = TimeDelta::seconds(1);
    const LONGEST_RETRY: TimeDelta = TimeDelta::seconds(60);

    pub fn new(session: &'a Session<'a>, held: &'a Outcome, renewal: Request, follow: Option<&'a dyn Fn()>) -> Self {
        let (record, expiry) = (&held.claim.record, held.claim.term.expires_at);
        Self { session, record, renewal, follow, expiry, next_look: Utc::now(), retry: Self::LOOK_EVERY }
    }

    /// Says whether it renewed. An error means that the hold is lost.
    ///
    /// It judges by the view on disk, so a take-over that any fetch brings is noticed at once.
    pub fn look(&mut self) -> Result<bool> {
        if Utc::now() < self.next_look {
            return Ok(false);
        }
        let renewed = self.renew();
        let now = Utc::now();
        self.retry = if renewed.is_ok() { Self::LOOK_EVERY } else { (self.retry * 2).min(Self::LONGEST_RETRY) };
        self.next_look = (now + self.retry).min(self.expiry);
        match renewed {
            // The command may have merged its own work, and must not be stopped in what it does next.
            Err(cause) if cause.code == Code::Finished && self.is_last_holder() => {
                self.next_look = Time::MAX_UTC;
                self.session.tell(Event::NoLongerRenewed(cause));
                Ok(false)
            }
            Err(cause) if is_loss(&cause) => Err(loss(self.record, cause)),
            Err(cause) if now >= self.expiry => Err(loss(self.record, cause.meaning("the lease ran out"))),
            Err(cause) => {
                self.session.tell(Event::RenewalFailed { record: self.record.clone(), cause });
                Ok(false)
            }
            renewed => renewed,
        }
    }

    fn is_last_holder(&self) -> bool {
        let session = self.session;
        let view = session.last_view(std::slice::from_ref(self.record));
        view.is_ok_and(|view| view.reservations.get(self.record).is_some_and(|tip| session.me.of_copy(tip).is_some()))
    }

    fn renew(&mut self) -> Result<bool> {
        let session = self.session;
        let view = session.last_view(std::slice::from_ref(self.record))?;
        // The command may have changed the lease itself.
        let stated = view.reservations.get(self.record).map_or(self.expiry, |tip| tip.liveness(Utc::now()).expiry);
        let Some(request) = due(session, &view, &self.renewal)? else {
            self.expiry = stated;
            return Ok(false);
        };
        self.expiry = self.expiry.min(stated);
        let renewed = session.perform_one(&request)?;
        self.expiry = renewed.claim.term.expires_at;
        session.tell(Event::acted(&renewed));
        self.follow.iter().for_each(|follow| follow());
        Ok(true)
    }
}
