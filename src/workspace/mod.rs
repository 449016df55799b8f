//! What is known without asking the remote: the worktree, its private files, the person's name, and the settings.
//!
//! Commands start from a [`Checkout`], which is one worktree. `state` reads and writes its private files, and `copy`
//! keeps among them the random key that tells its reservations from those of the person's other worktrees and clones.
//! `home` notices when a clone has been copied with that key. `worktree_files` has the few files that the Go tool
//! shares, and `migration` moves the private files of earlier releases. `identity` finds out who the person is.
//!
//! `settings` lists every setting. `sources` reads each from git config or from the `team_file`, and `json_settings`
//! reads the few that are kept in JSON. `typed_paths` turns paths on the command line into paths to reserve. `heard`
//! keeps what news has been told, and `edits` what the worktrees' edit hooks leave for each other.

mod checkout;
mod copy;
mod edits;
mod heard;
mod home;
pub mod identity;
pub mod json_settings;
mod migration;
pub mod misspelling;
mod permission;
mod settings;
mod sources;
mod state;
mod team_file;
pub mod typed_paths;
mod worktree_files;

pub use self::checkout::{Checkout, Place};
pub use self::edits::PendingEdit;
pub use self::heard::{Listener, Memory, NewsFile};
pub use self::settings::{Edits, Enforcement, Forge, MergeMethod};
pub use self::sources::Listed;
pub use self::state::{CLAIMS, LANES, LocalState, RECEIPTS, SIGHTINGS, WORK};
pub use self::team_file::{FILE_LIMIT, SOLO_FILE, TEAM_FILE};
pub use self::worktree_files::SHARED_DIR;
