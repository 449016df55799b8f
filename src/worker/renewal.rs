//! Keeping a reservation alive while its work goes on.

use chrono::{TimeDelta, Utc};

use super::outage::Outage;
use super::watch::has_lapsed;
use crate::act::Session;
use crate::claim::data::lease::{self, Lease};
use crate::claim::data::overlap::overlaps;
use crate::claim::data::record::RecordId;
use crate::claim::data::request::Request;
use crate::claim::data::view::View;
use crate::claim::rules::outcome::Outcome;
use crate::error::{Code, Error, Result};
use crate::report::Event;
use crate::text::Time;

/// `renewal`, if it is to be made now. Where `view` shows that the hold is lost, the act will say how.
pub fn due(session: &Session<'_>, view: &View, renewal: &Request) -> Result<Option<Request>> {
    let (me, now, record, mut request) = (&session.me, Utc::now(), &renewal.records[0], renewal.clone());
    let own = view.reservations.get(record).filter(|tip| me.of_copy(tip).is_some() && !tip.is_tombstone());
    let Some(tip) = own else { return Ok(Some(request)) };
    // An act that was killed before it confirmed may have left the tip in a rival's way.
    let shared = session.checkout().shared_files(view, now, tip.footprint(), &[])?;
    let allowed = tip.claim().map_or(&[][..], |claim| &claim.details.allowed_overlaps);
    let mut met = overlaps(&shared, renewal.rivals(view, me, now), tip.footprint());
    met.retain(|overlap| !allowed.iter().any(|allowed| allowed.covers(overlap)));
    let contested =
        !met.is_empty() && session.confirmed(record)?.is_none_or(|confirmed| confirmed.commit != tip.commit);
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
    /// The end of what this copy has confirmed.
    held_until: Time,
    /// By the wall clock, which goes on while a laptop sleeps.
    next_look: Time,
    retry: TimeDelta,
    /// Counts only while the command is paused.
    outage: Outage<'a>,
    is_paused: bool,
}

impl<'a> Renewer<'a> {
    const LOOK_EVERY: TimeDelta = TimeDelta::seconds(1);
    const LONGEST_RETRY: TimeDelta = TimeDelta::seconds(60);
    const LONGEST_RETRY_WHILE_PAUSED: TimeDelta = TimeDelta::seconds(4);

    pub fn new(
        session: &'a Session<'a>,
        held: &'a Outcome,
        renewal: Request,
        follow: Option<&'a dyn Fn()>,
    ) -> Result<Self> {
        let (record, held_until, outage) = (&held.claim.record, held.claim.term.expires_at, Outage::of(session)?);
        Ok(Self {
            session,
            record,
            renewal,
            follow,
            held_until,
            next_look: Utc::now(),
            retry: Self::LOOK_EVERY,
            outage,
            is_paused: false,
        })
    }

    pub(super) fn held_until(&self) -> Time {
        self.held_until
    }

    pub(super) fn has_lapsed(&self) -> bool {
        has_lapsed(self.held_until, Utc::now())
    }

    /// Says whether it renewed. An error means that the hold is lost. `warden` hears of each change to its end.
    ///
    /// It judges by the view on disk, so a take-over that any fetch brings is noticed at once.
    pub(super) fn look(&mut self, warden: &dyn Fn(Time)) -> Result<bool> {
        if Utc::now() < self.next_look && self.is_paused == self.has_lapsed() {
            return Ok(false);
        }
        let renewed = self.renew(warden);
        let longest = if self.is_paused { Self::LONGEST_RETRY_WHILE_PAUSED } else { Self::LONGEST_RETRY };
        self.retry = if renewed.is_ok() { Self::LOOK_EVERY } else { (self.retry * 2).min(longest) };
        self.next_look = Utc::now() + self.retry;
        match renewed {
            // The command may have merged its own work, and must not be stopped in what it does next.
            Err(cause) if cause.code == Code::Finished && self.is_last_holder() => {
                self.next_look = Time::MAX_UTC;
                self.session.tell(Event::NoLongerRenewed(cause));
                self.hold_until(Time::MAX_UTC, warden);
                Ok(false)
            }
            Err(cause) if is_loss(&cause) => Err(loss(self.record, cause)),
            // A signal has cut it short.
            Err(_) if self.session.checkout().runner().deadline.has_passed() => Ok(false),
            Err(cause) if self.is_paused && self.outage.left().is_zero() => {
                Err(loss(self.record, cause.meaning("the lease ran out")))
            }
            Err(cause) => {
                self.session.tell(Event::RenewalFailed { record: self.record.clone(), cause });
                Ok(false)
            }
            renewed => renewed,
        }
    }

    fn hold_until(&mut self, time: Time, warden: &dyn Fn(Time)) {
        if std::mem::replace(&mut self.held_until, time) != time {
            warden(time);
        }
        let is_paused = self.has_lapsed();
        if std::mem::replace(&mut self.is_paused, is_paused) != is_paused {
            self.outage.end();
            self.retry = Self::LOOK_EVERY / 2;
            self.session.tell(if is_paused { Event::Paused } else { Event::Unpaused }(self.record.clone()));
        }
    }

    fn is_last_holder(&self) -> bool {
        let session = self.session;
        let view = session.last_view(std::slice::from_ref(self.record));
        view.is_ok_and(|view| view.reservations.get(self.record).is_some_and(|tip| session.me.of_copy(tip).is_some()))
    }

    fn renew(&mut self, warden: &dyn Fn(Time)) -> Result<bool> {
        let session = self.session;
        self.hold_until(self.held_until, warden);
        let (view, confirmed) =
            (session.last_view(std::slice::from_ref(self.record))?, session.confirmed(self.record)?);
        // The command may have changed the lease itself. A push that was never confirmed can only shorten it.
        if let Some(tip) = view.reservations.get(self.record).filter(|tip| !tip.is_tombstone()) {
            let stated = tip.liveness(Utc::now()).expiry;
            let is_confirmed = confirmed.is_some_and(|confirmed| confirmed.commit == tip.commit);
            self.hold_until(if is_confirmed { stated } else { stated.min(self.held_until) }, warden);
        }
        let is_near = Utc::now() + lease::SHORTEST / 4 >= self.held_until;
        let Some(request) = due(session, &view, &self.renewal)?
            .or_else(|| is_near.then(|| Request { lease: Lease::AtLeast(lease::SHORTEST), ..self.renewal.clone() }))
        else {
            return Ok(false);
        };
        let renewed = session.perform_one(&request)?;
        self.hold_until(renewed.claim.term.expires_at, warden);
        session.tell(Event::acted(&renewed));
        self.follow.iter().for_each(|follow| follow());
        Ok(true)
    }
}
