//! The clients that can be wired.

use std::fmt;
use std::path::PathBuf;

/// A coding agent's client.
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

    /// As it is typed.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Copilot => "copilot",
            Self::OpenCode => "opencode",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|client| client.name().eq_ignore_ascii_case(name))
    }

    /// Whether this is Claude Code's hook, which Copilot runs as well as its own.
    pub fn is_borrowed_by_copilot(self) -> bool {
        self == Self::Claude && Self::Copilot.start_dir().is_some() && std::env::var_os("CLAUDECODE").is_none()
    }

    /// Where the client was started, if it says. The others run their hooks there. Only its own variable counts,
    /// since it may have been started by another client.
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
