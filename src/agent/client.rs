//! The clients in which git-abcd can install its hooks.

use std::fmt;
use std::path::PathBuf;

/// A program that runs a coding agent, and that runs our hook for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Client {
    Claude,
    Codex,
    Gemini,
    Copilot,
    OpenCode,
}

impl Client {
    pub const ALL: [Self; 5] = [Self::Claude, Self::Codex, Self::Gemini, Self::Copilot, Self::OpenCode];

    /// Returns the client's name as it is typed on our command line. `Display` gives the product's full name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Copilot => "copilot",
            Self::OpenCode => "opencode",
        }
    }

    /// Finds a client by its command-line name, ignoring case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|client| client.name().eq_ignore_ascii_case(name))
    }

    /// Whether this hook was configured for Claude Code, but is being run by Copilot. Copilot runs Claude Code's hooks
    /// as well as its own.
    pub fn is_borrowed_by_copilot(self) -> bool {
        self == Self::Claude && Self::Copilot.start_dir().is_some() && std::env::var_os("CLAUDECODE").is_none()
    }

    /// Returns the directory that the client was started in, if the client puts that in the environment. The clients
    /// that do not say run their hooks in that directory.
    ///
    /// Only this client's own variable counts. Another client may have started it, and left its own variable behind.
    pub fn start_dir(self) -> Option<PathBuf> {
        let variable = match self {
            Self::Claude => "CLAUDE_PROJECT_DIR",
            Self::Gemini => "GEMINI_PROJECT_DIR",
            Self::Copilot => "COPILOT_PROJECT_DIR",
            Self::Codex | Self::OpenCode => return None,
        };
        std::env::var_os(variable).map(PathBuf::from).filter(|dir| dir.is_absolute())
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Copilot => "Copilot CLI",
            Self::OpenCode => "OpenCode",
        })
    }
}
