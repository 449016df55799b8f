//! Times as people say them, such as `14:30` or `yesterday 17:05`.

use chrono::{DateTime, Datelike, TimeZone};

/// A time of day, and which day it is on.
pub struct ClockTime {
    /// The time, with only as much of the date as the reader needs.
    pub words: String,
    /// How many days after today it is. This is negative in the past.
    pub days_ahead: i64,
}

/// Describes `time` to somebody for whom it is `now`. Both must be in the reader's time zone.
pub fn clock_time<Zone: TimeZone>(time: &DateTime<Zone>, now: &DateTime<Zone>) -> ClockTime {
    let time = time.naive_local();
    let now = now.naive_local();
    let days_ahead = (time.date() - now.date()).num_days();
    let format = match days_ahead {
        0 => "%H:%M",
        1 => "tomorrow %H:%M",
        -1 => "yesterday %H:%M",
        _ if time.year() == now.year() => "%-d %b %H:%M",
        _ => "%-d %b %Y %H:%M",
    };
    ClockTime { words: time.format(format).to_string(), days_ahead }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_day_is_the_readers_own() {
        let now = DateTime::parse_from_rfc3339("2026-12-30T23:30:00+09:00").unwrap();
        for (time, expected) in [
            ("2026-12-30T05:30:00Z", "14:30"),
            ("2026-12-30T15:10:00Z", "tomorrow 00:10"),
            ("2026-12-29T08:05:00Z", "yesterday 17:05"),
            ("2026-12-03T00:00:00Z", "3 Dec 09:00"),
            ("2026-12-31T15:00:00Z", "1 Jan 2027 00:00"),
        ] {
            let time = DateTime::parse_from_rfc3339(time).unwrap().with_timezone(&now.timezone());
            assert_eq!(clock_time(&time, &now).words, expected);
        }
    }
}
