//! Answering the lines that are not JSON. The library drops those in silence, and their sender would wait for ever.

use std::io::{BufRead, Read, Write};

use rmcp::transport::async_rw::DEFAULT_MAX_LINE_LENGTH;
use serde::de::IgnoredAny;
use tokio::io::{AsyncWriteExt, DuplexStream};

/// Returns standard input without the lines that are not JSON, each of which gets an error. Call it in the runtime.
pub fn checked_stdin() -> DuplexStream {
    let (mut checked, input) = tokio::io::duplex(1 << 16);
    let runtime = tokio::runtime::Handle::current();
    std::thread::spawn(move || -> Option<()> {
        let mut is_too_long = false;
        loop {
            let mut line = Vec::new();
            let read = std::io::stdin().lock().take(DEFAULT_MAX_LINE_LENGTH as u64).read_until(b'\n', &mut line);
            let length = read.ok().filter(|&length| length > 0)?;
            // The library answers a line that is too long, so all of its parts are passed on.
            let is_cut = length == DEFAULT_MAX_LINE_LENGTH && !line.ends_with(b"\n");
            let is_part = std::mem::replace(&mut is_too_long, is_cut) || is_cut;
            let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
            let is_json =
                || std::str::from_utf8(text).is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok());
            if is_part || text.is_empty() || is_json() {
                runtime.block_on(checked.write_all(&line)).ok()?;
            } else {
                let reply = r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"this line is not JSON"}}"#;
                writeln!(std::io::stdout().lock(), "{reply}").ok()?;
            }
        }
    });
    input
}
