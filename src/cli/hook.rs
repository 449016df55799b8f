//! `git abcd hook`: what an agent's client runs before an edit, and as a session starts. It prints one JSON reply or
//! nothing, and never fails, since some clients take a failure for a denial.

use std::cell::RefCell;
use std::io::Read;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use super::output::Output;
use super::text::agent::{answer, briefing, no_briefing};
use crate::agent::{Answer, Call, Client, PAYLOAD_LIMIT, Reach};
use crate::error::{Code, Error, OnFile, Result};
use crate::ops::{self, Context};
use crate::report::{Event, Tone};
use crate::setup::agents;
use crate::sys::deadline::Deadline;

/// The reply comes by this time whatever is stuck. The clients are told to wait twice as long.
const DEADLINE: Duration = Duration::from_secs(agents::TIMEOUT_SECONDS / 2);

pub fn run(client: Client, dir: &Path) -> Result<u8> {
    let deadline = Deadline::after(ops::edit::PATIENCE);
    let (start, (sender, receiver)) = (client.start_dir().unwrap_or_else(|| dir.to_owned()), mpsc::channel());
    std::thread::spawn(move || sender.send(respond(client, &start, deadline)));
    let replied = receiver.recv_timeout(DEADLINE).unwrap_or_else(|_| {
        Err(Error::new(Code::Busy, format!("it took over {} s", DEADLINE.as_secs()), "run `git abcd doctor`"))
    });
    let reply = replied.unwrap_or_else(|cause| answer(&[Err(cause)], Vec::new(), false).for_client(client));
    reply.map_or(Ok(0), |reply| Output { json: true }.show(&reply, |_| String::new()).or(Ok(0)))
}

fn respond(client: Client, start: &Path, deadline: Deadline) -> Result<Option<serde_json::Value>> {
    let mut input = Vec::new();
    std::io::stdin()
        .take(PAYLOAD_LIMIT as u64 + 1)
        .read_to_end(&mut input)
        .on_file("read", "standard input".as_ref())?;
    let Some(reach) = Reach::of(start)? else { return Ok(None) };
    // The client may run this wherever the model has gone. No program that is started from here belongs there.
    std::env::set_current_dir(&reach.clone.top).on_file("enter", &reach.clone.top)?;
    let is_borrowed = client.is_borrowed_by_copilot();
    if is_borrowed && agents::has_hooks(&reach.clone.top, Client::Copilot) {
        // It must not hear everything twice.
        return Ok(None);
    }
    let notices = RefCell::new(Vec::new());
    let sink = |event: Event| {
        if let (Tone::Warning, text) = event.words()
            && !matches!(event, Event::Trouble(_) | Event::Unprotected(_))
        {
            notices.borrow_mut().push(text);
        }
    };
    let within =
        |top: &Path| Context::for_model(reach.clone.runner.until(deadline.clone()), top.to_owned(), top, &sink);
    Ok(match Call::parse(&input)? {
        Call::Other => None,
        Call::SessionStart => {
            let found = within(&reach.clone.top).and_then(|context| ops::briefing::briefing(&context));
            let text = found.map_or_else(|cause| no_briefing(&cause), |found| briefing(&found));
            Answer::Context(text).for_client(if is_borrowed { Client::Copilot } else { client })
        }
        Call::Edit { cwd, mut touches, is_made } => {
            if client == Client::Gemini {
                touches =
                    touches.into_iter().map(|touch| reach.corrected_as_by_gemini(cwd.as_deref(), touch)).collect();
            }
            let edits = reach.edits(cwd.as_deref(), &touches);
            let judged = Vec::from_iter(edits.iter().map(|edit| ops::edit::judge(&within(&edit.top)?, edit, is_made)));
            answer(&judged, notices.take(), is_made).for_client(client)
        }
    })
}
