//! `git abcd hook`, which an agent's client runs before an edit and when a session starts. It prints one JSON reply or
//! nothing. It always exits with 0, because some clients treat a failure as a denial of the edit.

use std::cell::RefCell;
use std::io::Read;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use super::output::Output;
use super::text::agent::{answer, briefing, no_briefing};
use crate::agent::{Answer, Call, Change, Client, Edit, PAYLOAD_LIMIT, Reach};
use crate::commands::{self, Context};
use crate::error::{Code, Error, OnFile, Result};
use crate::messages::{Audience, Event, Tone};
use crate::setup::agents;
use crate::sys::deadline::Deadline;

/// The hook replies within this time, even if something is stuck. Clients are configured to wait twice as long.
/// Network calls and waits for locks stop sooner, after [`commands::edit::PATIENCE`].
const REPLY_LIMIT: Duration = Duration::from_secs(agents::TIMEOUT_SECONDS / 2);

/// Answers one call from `client`. The work is done on another thread, so that it can be abandoned at [`REPLY_LIMIT`].
pub fn run(client: Client, dir: &Path) -> Result<u8> {
    let deadline = Deadline::after(commands::edit::PATIENCE);
    let start_dir = client.start_dir().unwrap_or_else(|| dir.to_owned());
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(respond(client, &start_dir, deadline)));
    let result = receiver.recv_timeout(REPLY_LIMIT).unwrap_or_else(|_| {
        Err(Error::new(Code::Busy, format!("it took over {} s", REPLY_LIMIT.as_secs()), "run `git abcd doctor`"))
    });
    let reply = result.unwrap_or_else(|cause| answer(&[Err(cause)], Vec::new(), false).for_client(client));
    if let Some(reply) = reply {
        let _ = Output::new(true).show(&reply, |_| String::new());
    }
    Ok(0)
}

/// Runs `git abcd auto-fetch` in `dir`, under the same restrictions as the hook that started it.
pub fn fetch_in_background(dir: &Path) -> Result<u8> {
    if let Some(Reach { clone, .. }) = Reach::of(dir)? {
        commands::auto_fetch::run(&Context::for_model(clone.runner.clone(), clone.top.clone(), &clone.top, &|_| ())?)?;
    }
    Ok(0)
}

/// Reads the client's payload from stdin. It stops one byte past the limit, which is enough to tell that it is too
/// long.
fn read_payload() -> Result<Vec<u8>> {
    let mut payload = Vec::new();
    let mut stdin = std::io::stdin().take(PAYLOAD_LIMIT as u64 + 1);
    stdin.read_to_end(&mut payload).on_file("read", "standard input".as_ref())?;
    Ok(payload)
}

/// Reads the client's call and returns the reply, or `None` if there is nothing to say.
fn respond(client: Client, start_dir: &Path, deadline: Deadline) -> Result<Option<serde_json::Value>> {
    let payload = read_payload()?;
    let Some(reach) = Reach::of(start_dir)? else { return Ok(None) };
    // The client may run the hook in any directory that the model has entered. Programs that we start must not run
    // there.
    std::env::set_current_dir(&reach.clone.top).on_file("enter", &reach.clone.top)?;
    let is_borrowed = client.is_borrowed_by_copilot();
    if is_borrowed && agents::has_hooks(&reach.clone.top, Client::Copilot) {
        // Copilot also runs its own hook, and would otherwise get every reply twice.
        return Ok(None);
    }
    let notices = RefCell::new(Vec::new());
    let sink = |event: Event| {
        if let (Tone::Warning, text) = event.words(Audience::Model)
            && !matches!(event, Event::Trouble(_) | Event::Unprotected(_) | Event::TicketInFlight(..))
        {
            notices.borrow_mut().push(text);
        }
    };
    let context_in =
        |top: &Path| Context::for_model(reach.clone.runner.until(deadline.clone()), top.to_owned(), top, &sink);
    Ok(match Call::parse(&payload)? {
        Call::Other => None,
        Call::SessionStart { session } => {
            let found = context_in(&reach.clone.top)
                .and_then(|context| commands::briefing::briefing(&context, session.as_deref()));
            let text = found.map_or_else(|cause| no_briefing(&cause), |found| briefing(&found));
            Answer::Context(text).for_client(if is_borrowed { Client::Copilot } else { client })
        }
        Call::Edit { session, cwd, mut touches, is_made } => {
            if client == Client::Gemini {
                touches =
                    touches.into_iter().map(|touch| reach.corrected_as_by_gemini(cwd.as_deref(), touch)).collect();
            }
            if is_made {
                // The files are already what they were to become.
                touches.iter_mut().for_each(|touch| touch.change = Change::Replace(Vec::new()));
            }
            let edits = reach.edits(if is_borrowed { Client::Copilot } else { client }, cwd.as_deref(), &touches);
            // Gemini's model can be told nothing before an edit. It hears afterwards what the person was shown.
            let late_listener = edits.first().filter(|_| client == Client::Gemini).map(|edit| context_in(&edit.top));
            let late_listener = late_listener.transpose()?;
            if let Some(context) = late_listener.as_ref().filter(|_| is_made)
                && let kept @ [_, ..] = &commands::edit::take_kept(context, session.as_deref())?[..]
            {
                return Ok(Answer::WarnAfter(kept.join("\n")).for_client(client));
            }
            let judge = |edit: &Edit| commands::edit::judge(&context_in(&edit.top)?, edit, is_made, session.as_deref());
            let judgements = Vec::from_iter(edits.iter().filter_map(|edit| judge(edit).transpose()));
            if let Some(edit) = edits.first() {
                notices
                    .borrow_mut()
                    .extend(commands::edit::untold_misspellings(|| context_in(&edit.top), session.as_deref())?);
            }
            let answer = answer(&judgements, notices.take(), is_made);
            if let (Some(context), Answer::Warn(text)) = (&late_listener, &answer) {
                // If this fails, the hook after the edit judges it again.
                let _ = commands::edit::keep_for_later(context, session.as_deref(), text);
            }
            answer.for_client(client)
        }
    })
}
