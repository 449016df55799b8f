//! The debug log. With `ABCD_LOG=debug`, each git call and each decision is logged on stderr.

use std::io::{self, Write};

use tracing::level_filters::LevelFilter;

use super::output::warn;
use crate::messages::safe;
use crate::sys::tap::Stream;
use crate::text::quoted;

/// A writer to stderr that redacts every line, so that the code that logs does not have to.
struct Redacting;

impl Write for Redacting {
    /// The subscriber writes one whole line at a time, so a secret is never split between two calls.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        Stream::Err.write_all(safe(&String::from_utf8_lossy(line)).as_bytes()).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Turns the log on if `ABCD_LOG` names a level, and warns if it is set to anything else.
pub fn start_log() {
    let Some(value) = std::env::var("ABCD_LOG").ok().filter(|value| !value.is_empty()) else { return };
    match value.parse::<LevelFilter>() {
        Ok(level) => {
            let format =
                tracing_subscriber::fmt().with_timer(tracing_subscriber::fmt::time::uptime()).with_target(false);
            format.with_max_level(level).log_internal_errors(false).with_writer(|| Redacting).init();
        }
        Err(_) => {
            warn(&format!("ABCD_LOG is {}, which is no level; `ABCD_LOG=debug` turns the log on", quoted(&value)))
        }
    }
}
