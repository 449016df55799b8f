//! What is to be done with a running command, as a pure function of what has happened and the time.

use chrono::{DateTime, TimeDelta};

use crate::text::Time;

/// A rival whose clock is as fast as is allowed may take the record at the very end of the lease.
const MARGIN: TimeDelta = TimeDelta::seconds(1);

/// What `run` or `drain` tells its warden, one on each line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    /// The hold is confirmed until then.
    HeldUntil(Time),
    /// Ctrl-C.
    Interrupt,
    End,
}

impl Order {
    pub fn line(self) -> String {
        match self {
            Self::HeldUntil(time) => format!("{}\n", time.timestamp()),
            Self::Interrupt => "interrupt\n".to_owned(),
            Self::End => "end\n".to_owned(),
        }
    }

    pub fn parse(line: &str) -> Self {
        match line.trim().parse().ok().and_then(|seconds| DateTime::from_timestamp(seconds, 0)) {
            Some(time) => Self::HeldUntil(time),
            None if line.trim() == "interrupt" => Self::Interrupt,
            None => Self::End,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Happened {
    Time,
    Ordered(Order),
    /// Nothing renews the hold any more.
    Orphaned,
    Exited,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WardenAction {
    Run,
    Pause,
    /// The rest end the watch. This passes Ctrl-C on first.
    Interrupt,
    End,
    /// With no hold, it is not woken even to clean up.
    Kill,
}

/// Whether a command may not write under a hold that is confirmed until then.
pub fn has_lapsed(held_until: Time, now: Time) -> bool {
    now + MARGIN >= held_until
}

pub struct Watch {
    pub held_until: Time,
}

impl Watch {
    pub fn after(&mut self, happened: Happened, now: Time) -> WardenAction {
        if let Happened::Ordered(Order::HeldUntil(time)) = happened {
            self.held_until = time;
        }
        match (happened, has_lapsed(self.held_until, now)) {
            (Happened::Time | Happened::Ordered(Order::HeldUntil(_)), false) => WardenAction::Run,
            (Happened::Time | Happened::Ordered(Order::HeldUntil(_)), true) => WardenAction::Pause,
            (_, true) => WardenAction::Kill,
            (Happened::Ordered(Order::Interrupt), false) => WardenAction::Interrupt,
            (Happened::Ordered(Order::End) | Happened::Orphaned | Happened::Exited, false) => WardenAction::End,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Happened::{Exited, Ordered, Orphaned, Time as Tick};
    use super::WardenAction::{End, Interrupt, Kill, Pause, Run};
    use super::*;

    fn at(seconds: i64) -> Time {
        DateTime::from_timestamp(seconds, 0).expect("a time")
    }

    #[test]
    fn a_command_runs_only_while_its_hold_is_confirmed() {
        let held = |seconds| Ordered(Order::parse(&Order::HeldUntil(at(seconds)).line()));
        let ordered = |order: Order| Ordered(Order::parse(&order.line()));
        type Story<'a> = (&'a str, &'a [(i64, Happened, WardenAction)]);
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
            for &(now, happened, step) in events {
                assert_eq!(watch.after(happened, at(now)), step, "{story}, at {now}");
            }
        }
    }
}
