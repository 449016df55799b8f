//! The thread that does what a person asks for in the editor. It does one thing at a time, in order.

use std::cell::RefCell;
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use lsp_server::{RequestId, Response};

use super::Input;
use super::watcher::Task;
use super::workspace::Located;
use crate::commands::manage::Which;
use crate::commands::other_versions;
use crate::commands::rows::Acts;
use crate::commands::{self, Context, ReserveArgs};
use crate::error::{Error, Result};
use crate::messages::{Audience, Event, Tone, headline, safe};
use crate::work::Source;

/// The commands that an editor can run. Each takes the URI of an open file.
pub const COMMANDS: [(&str, Action); 5] = [
    ("abcd.reserveFile", Action::ReserveFile),
    ("abcd.releaseFile", Action::ReleaseFile),
    ("abcd.reserve", Action::ReserveBranch),
    ("abcd.release", Action::ReleaseBranch),
    ("abcd.refresh", Action::Refresh),
];

/// Something that uses the network, done for one open file or for its branch.
#[derive(Clone, Copy)]
pub enum Action {
    ReserveFile,
    ReleaseFile,
    /// Reserve the file under `abcd.reserveOnSave`.
    ReserveSaved,
    ReserveBranch,
    ReleaseBranch,
    Refresh,
}

/// What the thread is asked to do.
pub enum Job {
    Act(Action),
    /// Answer a request with the text of somebody else's version.
    ReadVersion(RequestId, Source),
}

/// A message for the person.
pub struct Notice {
    /// The protocol's number for an error, a warning or information.
    pub kind: u8,
    pub text: String,
}

impl Notice {
    /// VS Code turns `[text](target)` in a message into a link, which can even run a command. A space prevents that.
    fn new(kind: u8, text: &str) -> Self {
        Self { kind, text: safe(text).replace("](", "] (") }
    }

    pub fn failure(Error { message, hint, .. }: &Error) -> Self {
        Self::new(1, &format!("{message}. Next: {hint}"))
    }

    pub fn warning(text: &str) -> Self {
        Self::new(2, text)
    }

    fn news(text: &str) -> Self {
        Self::new(3, text)
    }
}

/// Starts the thread. It ends once nobody can send it a job any more, and it has done those that it has.
pub fn start(inputs: Sender<Input>, watcher: Sender<Task>) -> (Sender<(Located, Job)>, JoinHandle<()>) {
    let (jobs, queue) = mpsc::channel::<(Located, Job)>();
    let thread = std::thread::spawn(move || {
        for (place, job) in queue {
            let results = match job {
                Job::Act(action) => act(&place, action).into_iter().map(Input::Notice).collect(),
                Job::ReadVersion(id, source) => {
                    let text = place.context(&|_| ()).and_then(|context| other_versions::read(&context, &source));
                    vec![Input::Answer(Response::new_ok(id, text.unwrap_or_default()))]
                }
            };
            // These fail only once the server has stopped.
            let _ = results.into_iter().try_for_each(|result| inputs.send(result).ok());
            let _ = watcher.send(Task::Look);
        }
    });
    (jobs, thread)
}

/// Performs an action, and returns its warnings followed by its result.
fn act(place: &Located, action: Action) -> Vec<Notice> {
    let notices = RefCell::new(Vec::new());
    let sink = |event: Event| {
        if let (Tone::Warning, text) = event.words(Audience::Pipe) {
            notices.borrow_mut().push(Notice::warning(&text));
        }
    };
    let result = place.context(&sink).and_then(|context| perform(&context, place, action));
    notices.borrow_mut().push(result.map_or_else(|cause| Notice::failure(&cause), |text| Notice::news(&text)));
    notices.take()
}

fn perform(context: &Context<'_>, place: &Located, action: Action) -> Result<String> {
    let file = Vec::from_iter(place.edit.files.iter().map(|file| place.edit.top.join(file.as_str()).into()));
    let reserve = |args: ReserveArgs| commands::reserve::reserve(context, &args, None);
    let acts = match action {
        Action::ReserveFile => reserve(ReserveArgs { add: file, ..ReserveArgs::default() })?,
        Action::ReleaseFile => reserve(ReserveArgs { drop: file, ..ReserveArgs::default() })?,
        Action::ReserveSaved => commands::open_files::reserve_saved(context, &place.edit)?,
        Action::ReserveBranch => reserve(ReserveArgs::default())?,
        Action::ReleaseBranch => commands::manage::release(context, &Which::ThisBranch, false)?,
        Action::Refresh => {
            let failure = commands::look::peers(context, false)?.failure;
            return failure.map_or_else(|| Ok("fetched everybody's reservations and branches".to_owned()), Err);
        }
    };
    acts.shortfall().cloned().map_or_else(|| Ok(summary(&acts)), Err)
}

/// Says in one line what was done to the reservation.
fn summary(acts: &Acts) -> String {
    let reader = Audience::Pipe;
    let mut parts = Vec::new();
    for row in acts.rows() {
        parts.push(headline(&row.outcome, reader));
        for (verb, paths) in [("added", &row.outcome.added), ("dropped", &row.dropped)] {
            parts.extend((!paths.is_empty()).then(|| format!("{verb} {}", reader.paths(paths))));
        }
    }
    parts.join("; ")
}
