//! The error type that the whole crate uses, with its table of error codes and their exit codes.

use std::path::Path;
use std::{fmt, io};

use schemars::JsonSchema;
use serde::Serialize;

use crate::rules::refusal::Refusal;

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
    InFlight,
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
    /// Returns the process's exit code. 3 tells an agent to take other work, and 2 says that something must be fixed
    /// first.
    pub(crate) fn exit(self) -> u8 {
        match self {
            Self::Held
            | Self::HeldByOtherCopy
            | Self::Overlap
            | Self::Finished
            | Self::RaceLost
            | Self::FenceFailed
            | Self::PassedOver
            | Self::Claimed
            | Self::InFlight => 3,
            _ => 2,
        }
    }
}

/// An error that says what went wrong, and what its reader should do next.
#[derive(Clone, Debug)]
pub struct Error {
    pub(crate) code: Code,
    /// What happened. It is printed after `error:`.
    pub(crate) message: String,
    /// What to do about it. It is printed after `hint:`.
    pub(crate) hint: String,
    pub(crate) cause: Cause,
    /// Whether the hint offers a way past somebody's reservation. That is a person's decision, and never an agent's.
    pub(crate) needs_person: bool,
}

/// The details of an error that other code needs for its decisions. No code may read the text of a message for that.
#[derive(Clone, Debug)]
pub(crate) enum Cause {
    /// The error's code says all that there is to know.
    Unspecified,
    /// The rules refused the request. A front end may put that in its own words.
    Refused(Box<Refusal>),
    /// A git command failed, and wrote this on its standard error.
    GitSaid(String),
    /// A hook on this machine refused a push, so trying again will not help.
    HookRefused,
    /// The remote does not let this account push the branch.
    PushForbidden,
    /// A signal from outside ended the preflight, so it has not judged the commit.
    PreflightKilled,
}

impl Error {
    pub(crate) fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: hint.into(), cause: Cause::Unspecified, needs_person: false }
    }

    pub(crate) fn caused_by(self, cause: Cause) -> Self {
        Self { cause, ..self }
    }

    /// Marks the hint as one that only a person may follow.
    pub(crate) fn for_person_to_decide(self) -> Self {
        Self { needs_person: true, ..self }
    }

    /// Returns what the rules said, if it was the rules that refused.
    pub(crate) fn refusal(&self) -> Option<&Refusal> {
        if let Cause::Refused(refusal) = &self.cause { Some(refusal) } else { None }
    }

    /// Returns what git wrote, if it was a git command that failed. For any other error the text is empty.
    pub(crate) fn git_said(&self) -> &str {
        if let Cause::GitSaid(text) = &self.cause { text } else { "" }
    }

    /// Makes the error for a program that was given arguments or input that it cannot understand.
    pub fn usage(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Code::Usage, message, hint)
    }

    /// Puts what the error means for the user in front of its message, as `<consequence>: <message>`.
    #[must_use]
    pub fn context(mut self, consequence: &str) -> Self {
        self.message = format!("{consequence}: {}", self.message);
        self
    }

    /// Whether the error means that this work is not available, so that the caller should take other work.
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

/// Turns an I/O error into an [`Error`] that names the file.
pub(crate) trait OnFile<T> {
    /// Gives the error the message `could not <verb> <path>: <cause>`.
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
