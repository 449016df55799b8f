//! The warden's decisions: whether the command runs, is paused or is ended. They depend only on the events so far and
//! on the time, so they can be tested without processes.

use chrono::{DateTime, TimeDelta};

use crate::text::Time;

/// How long before the end of the lease the command is paused. A rival whose clock is as far ahead as is allowed may
/// take the record at the very end of the lease.
const MARGIN: TimeDelta = TimeDelta::seconds(1);

/// A message from `run` or `drain` to its warden. Each is sent as one line of text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    /// The reservation is confirmed until this time.
    HeldUntil(Time),
    /// The user pressed Ctrl-C.
    Interrupt,
    /// The command must end.
    End,
}

impl Order {
    /// Formats the order as a line, with its newline.
    pub fn line(self) -> String {
        match self {
            Self::HeldUntil(time) => format!("{}\n", time.timestamp()),
            Self::Interrupt => "interrupt\n".to_owned(),
            Self::End => "end\n".to_owned(),
        }
    }

    /// Parses a line that [`Self::line`] wrote. To be safe, a line that is not understood means [`Self::End`].
    pub fn parse(line: &str) -> Self {
        let line = line.trim();
        if let Ok(seconds) = line.parse()
            && let Some(time) = DateTime::from_timestamp(seconds, 0)
        {
            return Self::HeldUntil(time);
        }
        if line == "interrupt" { Self::Interrupt } else { Self::End }
    }
}

/// Something that the warden has noticed.
#[derive(Clone, Copy, Debug)]
pub enum WardenEvent {
    /// Time has passed, and nothing else has happened.
    Tick,
    /// An order has arrived.
    Ordered(Order),
    /// `git abcd` is gone, so nothing renews the reservation any more.
    Orphaned,
    /// The command has exited.
    Exited,
}

/// What the warden does with the command next. After `Interrupt`, `End` or `Kill`, the warden exits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WardenAction {
    /// Lets the command run, and resumes it if it is paused.
    Run,
    /// Pauses the command until the reservation is renewed.
    Pause,
    /// Passes Ctrl-C on to the command, and then ends it.
    Interrupt,
    /// Ends the command, and gives it time to clean up.
    End,
    /// Kills the command at once. Its reservation has expired, so it is not resumed even to clean up.
    Kill,
}

/// Whether a command must stop writing at `now`, if its reservation is confirmed until `held_until`.
pub fn has_expired(held_until: Time, now: Time) -> bool {
    now + MARGIN >= held_until
}

/// What the warden remembers between events.
pub struct Watch {
    /// The time that the latest [`Order::HeldUntil`] gave.
    pub held_until: Time,
}

impl Watch {
    /// Takes note of an event, and returns what to do with the command.
    pub fn decide(&mut self, event: WardenEvent, now: Time) -> WardenAction {
        if let WardenEvent::Ordered(Order::HeldUntil(time)) = event {
            self.held_until = time;
        }
        let is_expired = has_expired(self.held_until, now);
        match event {
            WardenEvent::Tick | WardenEvent::Ordered(Order::HeldUntil(_)) => {
                if is_expired {
                    WardenAction::Pause
                } else {
                    WardenAction::Run
                }
            }
            _ if is_expired => WardenAction::Kill,
            WardenEvent::Ordered(Order::Interrupt) => WardenAction::Interrupt,
            WardenEvent::Ordered(Order::End) | WardenEvent::Orphaned | WardenEvent::Exited => WardenAction::End,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::WardenAction::{End, Interrupt, Kill, Pause, Run};
    use super::WardenEvent::{Exited, Ordered, Orphaned, Tick};
    use super::*;

    fn at(seconds: i64) -> Time {
        DateTime::from_timestamp(seconds, 0).expect("a time")
    }

    #[test]
    fn a_command_runs_only_while_its_reservation_is_confirmed() {
        let held = |seconds| Ordered(Order::parse(&Order::HeldUntil(at(seconds)).line()));
        let ordered = |order: Order| Ordered(Order::parse(&order.line()));
        type Story<'a> = (&'a str, &'a [(i64, WardenEvent, WardenAction)]);
        let stories: [Story<'_>; 9] = [
            ("renewed in time", &[(50, held(200), Run), (150, Tick, Run), (160, Exited, End)]),
            ("a renewal hangs", &[(98, Tick, Run), (99, Tick, Pause), (400, Tick, Pause)]),
            ("wakes late, and renews", &[(900, Tick, Pause), (902, held(1000), Run), (903, Tick, Run)]),
            ("wakes late, and has lost", &[(900, Tick, Pause), (902, ordered(Order::End), Kill)]),
            ("a renewal is answered too late", &[(900, held(500), Pause)]),
            ("the lease is shortened", &[(10, held(20), Run), (19, Tick, Pause)]),
            ("Ctrl-C", &[(10, ordered(Order::Interrupt), Interrupt)]),
            ("Ctrl-C while paused", &[(100, Tick, Pause), (101, ordered(Order::Interrupt), Kill)]),
            ("git abcd is killed", &[(10, Orphaned, End)]),
        ];
        for (story, events) in stories {
            let mut watch = Watch { held_until: at(100) };
            for &(now, event, action) in events {
                assert_eq!(watch.decide(event, at(now)), action, "{story}, at {now}");
            }
        }
    }
}
