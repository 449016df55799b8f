//! Renewing a reservation while its work goes on.
//!
//! [`request_if_due`] decides whether it is time to renew, and lanes use it too. [`Renewer`] applies it
//! repeatedly while a command runs.

use chrono::{TimeDelta, Utc};

use super::outage::Outage;
use super::watch::has_expired;
use crate::error::{Code, Error, Result};
use crate::messages::Event;
use crate::rules::data::lease::{self, Lease};
use crate::rules::data::overlap::overlaps;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::Request;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::view::View;
use crate::rules::outcome::Outcome;
use crate::text::Time;
use crate::transaction::Session;

/// Returns the request to perform if the reservation should be renewed now, and otherwise `None`. The request is
/// `renewal`, with a lease at least as long as the current one.
///
/// If `view` shows that this copy has lost the reservation, `renewal` is returned unchanged. Performing it then fails
/// with an error that says how the reservation was lost.
pub fn request_if_due(session: &Session<'_>, view: &View, renewal: &Request) -> Result<Option<Request>> {
    let now = Utc::now();
    let tip = view.reservations.get(&renewal.records[0]);
    let Some(tip) = tip.filter(|tip| session.me.of_copy(tip).is_some() && !tip.is_tombstone()) else {
        return Ok(Some(renewal.clone()));
    };
    let is_due = has_unconfirmed_overlap(session, view, renewal, tip, now)?
        || !tip.is_live(now)
        || lease::is_half_spent(tip.term(), now);
    if !is_due {
        return Ok(None);
    }
    let lease = Lease::AtLeast(tip.term().length().max(lease::SHORTEST));
    Ok(Some(Request { lease, ..renewal.clone() }))
}

/// Whether this copy's reservation `tip` was never confirmed, and has an overlap with a rival that is not allowed.
///
/// A command that is killed between pushing and confirming can leave such a tip in the rival's way. Renewing at once
/// either confirms the tip or withdraws it.
fn has_unconfirmed_overlap(
    session: &Session<'_>,
    view: &View,
    renewal: &Request,
    tip: &Reservation,
    now: Time,
) -> Result<bool> {
    let shared_files = session.checkout().shared_files(view, now, tip.footprint(), &[])?;
    let allowed = tip.claim().map_or(&[][..], |claim| &claim.details.allowed_overlaps);
    let found = overlaps(&shared_files, renewal.rivals(view, &session.me, now), tip.footprint());
    if found.iter().all(|overlap| allowed.iter().any(|allowed| allowed.covers(overlap))) {
        return Ok(false);
    }
    let confirmed = session.confirmed(&renewal.records[0])?;
    Ok(confirmed.is_none_or(|confirmed| confirmed.commit != tip.commit))
}

/// Whether a renewal's error means that the reservation is lost. That is so if the renewal was refused, and not if it
/// merely failed to get through.
pub fn is_loss(cause: &Error) -> bool {
    cause.backs_off() || matches!(cause.code, Code::NotHeld | Code::Cap)
}

/// Builds the error that reports a lost reservation. Whatever the cause, it has exit code 3, which tells the caller to
/// back off.
pub fn loss_error(record: &RecordId, cause: Error) -> Error {
    let code = if cause.backs_off() { cause.code } else { Code::FenceFailed };
    Error { code, ..cause.context(&format!("{record} is no longer reserved for this worktree")) }
}

/// Renews one reservation for as long as a command runs.
pub struct Renewer<'a> {
    session: &'a Session<'a>,
    record: &'a RecordId,
    /// The request that each renewal is based on.
    renewal: Request,
    /// Adds the files that the command has changed to the reservation. It is called after each renewal.
    reserve_changes: Option<&'a dyn Fn()>,
    /// The time up to which this copy has confirmed the reservation.
    held_until: Time,
    /// When to check next. This is wall-clock time, because that goes on while a laptop sleeps.
    next_check: Time,
    /// The time between checks. It doubles after each failure.
    interval: TimeDelta,
    /// Limits how long failed renewals are retried. It counts only while the command is paused.
    outage: Outage<'a>,
    /// Whether the lease had expired at the last check, in which case the warden has paused the command.
    is_paused: bool,
}

impl<'a> Renewer<'a> {
    const USUAL_INTERVAL: TimeDelta = TimeDelta::seconds(1);
    const LONGEST_INTERVAL: TimeDelta = TimeDelta::seconds(60);
    const LONGEST_INTERVAL_WHILE_PAUSED: TimeDelta = TimeDelta::seconds(4);

    /// Prepares to renew the reservation that `reserved` has just won.
    pub fn new(
        session: &'a Session<'a>,
        reserved: &'a Outcome,
        renewal: Request,
        reserve_changes: Option<&'a dyn Fn()>,
    ) -> Result<Self> {
        let outage = Outage::of(session)?;
        Ok(Self {
            session,
            record: &reserved.claim.record,
            renewal,
            reserve_changes,
            held_until: reserved.claim.term.expires_at,
            next_check: Utc::now(),
            interval: Self::USUAL_INTERVAL,
            outage,
            is_paused: false,
        })
    }

    /// Returns the time up to which this copy has confirmed the reservation.
    pub(super) fn held_until(&self) -> Time {
        self.held_until
    }

    /// Whether the confirmed lease has run out, so that the command must not run.
    pub(super) fn has_expired(&self) -> bool {
        has_expired(self.held_until, Utc::now())
    }

    /// Renews the reservation if that is due, and returns whether it did. An error means that the reservation is lost.
    /// `notify_warden` is called with the new end of the lease whenever that changes.
    ///
    /// This is cheap to call often. It reads the last fetch from disk, so it notices a take-over as soon as any fetch
    /// brings one.
    pub(super) fn poll(&mut self, notify_warden: &dyn Fn(Time)) -> Result<bool> {
        // A lease that has just expired is dealt with at once, without waiting for the next check.
        if Utc::now() < self.next_check && self.is_paused == self.has_expired() {
            return Ok(false);
        }
        let result = self.renew_if_due(notify_warden);
        self.schedule_next_check(result.is_ok());
        match result {
            Ok(renewed) => Ok(renewed),
            Err(cause) => {
                self.handle_failure(cause, notify_warden)?;
                Ok(false)
            }
        }
    }

    fn schedule_next_check(&mut self, has_succeeded: bool) {
        let longest = if self.is_paused { Self::LONGEST_INTERVAL_WHILE_PAUSED } else { Self::LONGEST_INTERVAL };
        self.interval = if has_succeeded { Self::USUAL_INTERVAL } else { (self.interval * 2).min(longest) };
        self.next_check = Utc::now() + self.interval;
    }

    /// Decides what a failed renewal means. Returns an error if the reservation is lost.
    fn handle_failure(&mut self, cause: Error, notify_warden: &dyn Fn(Time)) -> Result<()> {
        if cause.code == Code::Finished && self.is_last_holder() {
            // The command may have merged its own work, and must not be stopped in whatever it does next.
            self.next_check = Time::MAX_UTC;
            self.session.tell(Event::NoLongerRenewed(cause));
            self.set_held_until(Time::MAX_UTC, notify_warden);
            return Ok(());
        }
        if is_loss(&cause) {
            return Err(loss_error(self.record, cause));
        }
        if self.session.checkout().runner().deadline.has_passed() {
            // A signal cut the renewal short, and the caller is about to notice the signal.
            return Ok(());
        }
        if self.is_paused && self.outage.note_failure().is_zero() {
            return Err(loss_error(self.record, cause.context("the lease ran out")));
        }
        self.session.tell(Event::RenewalFailed { record: self.record.clone(), cause });
        Ok(())
    }

    /// Notes a new end of the lease, and passes it on to the warden if it differs from the old one.
    fn set_held_until(&mut self, time: Time, notify_warden: &dyn Fn(Time)) {
        if self.held_until != time {
            self.held_until = time;
            notify_warden(time);
        }
        self.update_paused();
    }

    /// Tells the user if the command has been paused or resumed since the last check, and restarts the retries.
    fn update_paused(&mut self) {
        let is_paused = self.has_expired();
        if self.is_paused == is_paused {
            return;
        }
        self.is_paused = is_paused;
        self.outage.reset();
        // The next failure doubles this, which gives the usual interval.
        self.interval = Self::USUAL_INTERVAL / 2;
        let record = self.record.clone();
        self.session.tell(if is_paused { Event::Paused(record) } else { Event::Unpaused(record) });
    }

    /// Whether the record's newest reservation commit is this copy's, according to the last fetch.
    fn is_last_holder(&self) -> bool {
        let Ok(view) = self.session.last_view(std::slice::from_ref(self.record)) else { return false };
        view.reservations.get(self.record).is_some_and(|tip| self.session.me.of_copy(tip).is_some())
    }

    /// Makes one check, and returns whether it renewed the reservation.
    fn renew_if_due(&mut self, notify_warden: &dyn Fn(Time)) -> Result<bool> {
        self.update_paused();
        let view = self.session.last_view(std::slice::from_ref(self.record))?;
        self.adopt_lease_from(&view, notify_warden)?;

        let is_about_to_expire = Utc::now() + lease::SHORTEST / 4 >= self.held_until;
        let request = match request_if_due(self.session, &view, &self.renewal)? {
            Some(request) => request,
            // The view can show a longer lease than this copy has confirmed, and the warden goes by the confirmed one.
            None if is_about_to_expire => Request { lease: Lease::AtLeast(lease::SHORTEST), ..self.renewal.clone() },
            None => return Ok(false),
        };
        let renewed = self.session.perform_one(&request)?;
        self.set_held_until(renewed.claim.term.expires_at, notify_warden);
        self.session.tell(Event::from_outcome(&renewed));
        if let Some(reserve_changes) = self.reserve_changes {
            reserve_changes();
        }
        Ok(true)
    }

    /// Takes the end of the lease from `view`, because the command may have changed the lease itself, for example with
    /// `git abcd reserve --renew`. A push that was never confirmed can shorten the lease, but not extend it.
    fn adopt_lease_from(&mut self, view: &View, notify_warden: &dyn Fn(Time)) -> Result<()> {
        let confirmed = self.session.confirmed(self.record)?;
        let Some(tip) = view.reservations.get(self.record).filter(|tip| !tip.is_tombstone()) else { return Ok(()) };
        let expiry = tip.liveness(Utc::now()).expiry;
        let is_confirmed = confirmed.is_some_and(|confirmed| confirmed.commit == tip.commit);
        let held_until = if is_confirmed { expiry } else { expiry.min(self.held_until) };
        self.set_held_until(held_until, notify_warden);
        Ok(())
    }
}
