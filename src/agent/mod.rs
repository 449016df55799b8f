//! Coding agents' clients: what each says to a hook, what it understands in reply, and where it may be served.

mod client;
mod gemini;
mod payload;
mod reach;
mod reply;
mod wanted;

pub use self::client::Client;
pub use self::payload::{Call, PAYLOAD_LIMIT};
pub use self::reach::{Edit, Reach};
pub use self::reply::Answer;
pub use self::wanted::Wanted;
