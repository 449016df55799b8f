//! What is known without the remote: this copy's key, notes and locks, the person, and the settings.

mod checkout;
mod copy;
pub mod identity;
pub mod json_settings;
mod settings;
mod sources;
mod state;
mod team_file;
pub mod typed_paths;

pub use self::checkout::{Checkout, LANES, Place};
pub use self::copy::CLAIMS;
pub use self::settings::{Edits, Enforcement, Forge, MergeMethod};
pub use self::sources::Listed;
pub use self::state::LocalState;
pub use self::team_file::{FILE_LIMIT, TEAM_FILE};
