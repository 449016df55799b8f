//! Leases, which say how long a reservation lasts unless it is renewed. [`liveness`] decides whether one has expired.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::text::Time;

/// The shortest lease that can be asked for.
pub const SHORTEST: TimeDelta = TimeDelta::minutes(1);
/// The lease that is used if none is asked for.
pub const DEFAULT: TimeDelta = TimeDelta::hours(2);
/// The longest lease. A reservation that states a longer one is read as having this one.
pub const LONGEST: TimeDelta = TimeDelta::hours(24);
/// How far two clocks may differ. A reservation keeps others out for this long after its lease ends.
pub const GRACE: TimeDelta = TimeDelta::minutes(5);
/// How long a reservation branch is kept after the reservation has ended.
pub const KEPT: TimeDelta = TimeDelta::days(7);

/// The length of lease that a request asks for.
#[derive(Clone, Copy, Debug)]
pub enum Lease {
    /// The user chose this length, so it applies even if it shortens the reservation.
    Exactly(TimeDelta),
    /// This length applies unless the current lease is longer.
    AtLeast(TimeDelta),
}

impl Default for Lease {
    fn default() -> Self {
        Self::AtLeast(DEFAULT)
    }
}

impl Lease {
    /// Reads a length that the user typed. The error completes the sentence "the lease ...".
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        match parse_duration(text) {
            None => Err("is not a length of time"),
            Some(length) if length < SHORTEST => Err("is shorter than 1 minute"),
            Some(length) if length > LONGEST => Err("is longer than 24 hours"),
            Some(length) => Ok(Self::Exactly(length)),
        }
    }

    /// Returns the length to use. `running` is the length of the current lease, if there is one.
    pub fn length(self, running: Option<TimeDelta>) -> TimeDelta {
        match self {
            Self::Exactly(length) => length,
            Self::AtLeast(length) => running.map_or(length, |running| running.max(length)),
        }
    }
}

/// Reads a length of time such as `90m`, `2h` or `1h30m`, in either case. Fractions of a second are dropped.
pub fn parse_duration(text: &str) -> Option<TimeDelta> {
    let length = humantime::parse_duration(&text.trim().to_ascii_lowercase()).ok()?;
    TimeDelta::try_seconds(length.as_secs().try_into().ok()?)
}

/// The start and end of a lease, as its writer stated them. Use [`liveness`] to learn when it really ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Term {
    pub claimed_at: Time,
    pub expires_at: Time,
}

impl Term {
    /// Makes a term that starts at `now`, rounded down to the second as it will be stored.
    pub fn starting(now: Time, length: TimeDelta) -> Self {
        let claimed_at = chrono::SubsecRound::trunc_subsecs(now, 0);
        Self { claimed_at, expires_at: after(claimed_at, length) }
    }

    /// Returns the stated length, limited to [`LONGEST`].
    pub fn length(self) -> TimeDelta {
        (self.expires_at - self.claimed_at).min(LONGEST)
    }

    /// Whether the term starts further in the future than a difference between clocks can explain.
    pub fn is_ahead_of(self, now: Time) -> bool {
        self.claimed_at > after(now, GRACE)
    }
}

/// Adds `length` to `time`. Returns `time` unchanged if the sum would overflow.
fn after(time: Time, length: TimeDelta) -> Time {
    time.checked_add_signed(length).unwrap_or(time)
}

/// How far a lease has run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Live,
    /// The lease has ended, but the holder's clock may be slower, so nobody else may take the reservation yet.
    Grace,
    /// Both the lease and the [`GRACE`] after it are over.
    Expired,
}

/// The state of a lease at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Liveness {
    pub phase: Phase,
    /// When the lease ends, not counting the [`GRACE`].
    pub expiry: Time,
}

/// Decides whether a lease is still running. Reservations and local claims both use this rule.
///
/// A term that starts in the future is counted from `first_seen`, when the reader first saw it. Otherwise a clock that
/// is a year fast would reserve a ticket for a year.
pub fn liveness(term: Term, now: Time, first_seen: Option<Time>) -> Liveness {
    let expiry = if term.is_ahead_of(now) {
        after(first_seen.map_or(now, |seen| seen.min(now)), term.length().max(-GRACE))
    } else {
        after(term.claimed_at, term.length())
    };
    let phase = if now < expiry {
        Phase::Live
    } else if now < after(expiry, GRACE) {
        Phase::Grace
    } else {
        Phase::Expired
    };
    Liveness { phase, expiry }
}

/// Whether half of a lease has passed, which is when automatic renewal is due.
pub fn is_half_spent(term: Term, now: Time) -> bool {
    now >= after(term.claimed_at, term.length() / 2)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::rules::testing::{at, seeded};

    #[test]
    fn the_phases_change_at_the_expiry_and_five_minutes_on() {
        let phases = [59, 60, 359, 360].map(|now| liveness(Term::starting(at(0), SHORTEST), at(now), None).phase);
        assert_eq!(phases, [Phase::Live, Phase::Grace, Phase::Grace, Phase::Expired]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn nothing_is_held_past_a_day_from_its_first_sighting(claimed in -200_000..9_000_000i64, asked in -9_000..9_000_000i64, seen in -200_000..0i64) {
            let term = Term { claimed_at: at(claimed), expires_at: at(claimed + asked) };
            let Liveness { expiry, .. } = liveness(term, at(0), Some(at(seen)));
            let (start, asked) = if claimed > 300 { (seen, asked.max(-300)) } else { (claimed, asked) };
            prop_assert_eq!(expiry, at(start + asked.min(86_400)));
        }

        #[test]
        fn extreme_times_do_not_panic(claimed in any::<i64>(), expires in any::<i64>()) {
            let time = |seconds: i64| Time::from_timestamp(seconds >> 19, 0).unwrap_or(if seconds < 0 { Time::MIN_UTC } else { Time::MAX_UTC });
            let judged = liveness(Term { claimed_at: time(claimed), expires_at: time(expires) }, at(0), None);
            prop_assert!(judged.expiry <= at(86_400 + 300));
        }

        #[test]
        fn a_lease_in_range_round_trips(minutes in 1..=1440i64) {
            let lease = Lease::parse(&format!("{}h{}m", minutes / 60, minutes % 60)).unwrap();
            prop_assert_eq!(lease.length(None), TimeDelta::minutes(minutes));
        }

        #[test]
        fn any_text_gives_a_lease_in_range_or_an_error(text in "[0-9]{0,22}\\.?[0-9]{0,3}[smhdy ]{0,2}[0-9]{0,12}[a-z]{0,2}|.*") {
            if let Ok(lease) = Lease::parse(&text) {
                prop_assert!((SHORTEST..=LONGEST).contains(&lease.length(None)));
            }
        }
    }
}
