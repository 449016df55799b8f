//! Waiting for a record or a path to become free.

use std::time::Duration;

use chrono::{TimeDelta, Utc};

use super::Session;
use super::act::Outcome;
use crate::claim::decide::Request;
use crate::claim::lease::{LONGEST, parse_duration};
use crate::error::{Code, Error, Result};
use crate::text::{quoted, span};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub fn parse(text: &str) -> Result<TimeDelta> {
    parse_duration(text).filter(|&length| length <= LONGEST).ok_or_else(|| {
        Error::usage(
            format!("cannot wait for {}", quoted(text)),
            "give --wait a time up to 24h, such as 30s, 10m or 1h30m",
        )
    })
}

/// Repeats `request` while others are in its way. Once origin has answered, it outlasts network faults too.
pub fn until_free(
    session: &Session<'_>,
    request: &Request,
    patience: TimeDelta,
    progress: &dyn Fn(&str),
) -> Result<Vec<Outcome>> {
    let deadline = Utc::now() + patience;
    let mut pause = FIRST_PAUSE;
    loop {
        let passes = |code| match code {
            Code::Held | Code::HeldByOtherCopy | Code::Overlap | Code::RaceLost => true,
            Code::Network | Code::UnknownOutcome => pause > FIRST_PAUSE,
            _ => false,
        };
        let obstacle = match session.perform(request) {
            Err(obstacle) if passes(obstacle.code) => obstacle,
            settled => return settled,
        };
        let left = deadline - Utc::now();
        let Ok(longest) = left.to_std() else { return Err(obstacle.meaning(&format!("waited {}", span(patience)))) };
        progress(&format!("waiting up to {} more: {obstacle}", span(left)));
        std::thread::sleep(pause.mul_f64(0.75 + fastrand::f64() / 2.0).min(longest));
        pause = (pause * 3 / 2).min(LONGEST_PAUSE);
    }
}
