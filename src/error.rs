//! The one error type, and the one table of codes and exits.

use std::path::Path;
use std::{fmt, io};

use schemars::JsonSchema;
use serde::Serialize;

use crate::claim::rules::refusal::Refusal;

/// A result whose error says what happened and what to do next.
pub type Result<T> = std::result::Result<T, Error>;

/// The stable name of a kind of error. Scripts match on its JSON spelling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Code {
    Held,
    HeldByOtherCopy,
    Overlap,
    Finished,
    RaceLost,
    FenceFailed,
    PassedOver,
    Claimed,
    Usage,
    BadId,
    BadPath,
    BadLease,
    BadConfig,
    NoFootprint,
    TooLarge,
    NoRepository,
    NoOrigin,
    NoHolder,
    NotYours,
    NotHeld,
    Cap,
    Network,
    Rejected,
    UnknownOutcome,
    Busy,
    Git,
    Io,
    Setup,
    Preflight,
    Ledger,
    Lane,
    Forge,
}

impl Code {
    /// 3 tells an agent to take other work; 2 that something needs mending first.
    pub(crate) fn exit(self) -> u8 {
        match self {
            Self::Held
            | Self::HeldByOtherCopy
            | Self::Overlap
            | Self::Finished
            | Self::RaceLost
            | Self::FenceFailed
            | Self::PassedOver
            | Self::Claimed => 3,
            _ => 2,
        }
    }
}

/// What went wrong, with the next step for whoever reads it.
#[derive(Clone, Debug)]
pub struct Error {
    pub(crate) code: Code,
    pub(crate) message: String,
    pub(crate) hint: String,
    /// What the rules said, where they refused. A front end may word it in its own way.
    pub(crate) refusal: Option<Box<Refusal>>,
}

impl Error {
    pub(crate) fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: hint.into(), refusal: None }
    }

    /// A program was called with arguments or input that it cannot read.
    pub fn usage(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Code::Usage, message, hint)
    }

    /// Puts the consequence for the user in front of the cause.
    #[must_use]
    pub fn meaning(mut self, consequence: &str) -> Self {
        self.message = format!("{consequence}: {}", self.message);
        self
    }

    pub(crate) fn backs_off(&self) -> bool {
        self.code.exit() == 3
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Names the file behind an I/O error.
pub(crate) trait OnFile<T> {
    fn on_file(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> OnFile<T> for io::Result<T> {
    fn on_file(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| {
            Error::new(
                Code::Io,
                format!("could not {verb} {}: {cause}", path.display()),
                "check that path, its permissions and the disk's free space, then run the command again",
            )
        })
    }
}
