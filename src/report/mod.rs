//! The words for refusals and events, which every front end, the gate and a lane's log share.

mod event;
mod refusal;
mod safe_text;
mod wording;

pub use self::event::{Awaits, Event, Sink, Tone, to_release};
pub use self::refusal::{no_footprint, too_large};
pub use self::safe_text::{ErrorDocument, redact, safe};
pub use self::wording::{
    Audience, LACKS_OBJECTS, MOST_LISTED, Wording, about, age, branch_words, headline, target_words,
};
