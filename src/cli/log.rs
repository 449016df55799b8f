//! `ABCD_LOG=debug`: each git call and each decision, on stderr.

use std::io::{self, Write};

use tracing::level_filters::LevelFilter;

use super::output::warn;
use crate::report::safe;
use crate::sys::tap::Stream;
use crate::text::quoted;

/// Every line is redacted on its way out, so no call that logs has to think of it.
struct Redacting;

impl Write for Redacting {
    /// The subscriber writes each line whole.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        Stream::Err.write_all(safe(&String::from_utf8_lossy(line)).as_bytes()).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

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
