//! The text of refusals, warnings and progress messages. The front ends, the pre-push check and a lane's log all use
//! it, so that they say things alike. Nothing here prints.
//!
//! `event` lists what an operation can report while it runs, and `event_text` has the message for each event. `refusal`
//! turns a refusal by the rules into an error with a hint. Both use `wording`, which describes holders, times and
//! overlaps for a particular reader, and `branches` does that for work in flight. `audience` decides how names and
//! times are written for that reader, with `clock` for local times. `safe_text` removes secrets and control characters
//! before any text is shown.

mod audience;
mod branches;
mod clock;
mod event;
mod event_text;
mod refusal;
mod resemblance;
mod safe_text;
mod wording;

pub use self::audience::{Audience, MOST_LISTED};
pub use self::branches::RENAME;
pub use self::event::{Awaits, Event, Sink, Tone};
pub use self::event_text::to_release;
pub use self::refusal::{RENUMBER, no_footprint, too_large};
pub use self::safe_text::{ErrorDocument, redact, safe};
pub use self::wording::{LACKS_OBJECTS, Wording, age, branch_words, headline, needs_rebase, target_words};
