//! What goes into each client's project files.
//!
//! The program is named as `git-abcd`. Where that is missing, `git abcd` would try aliases and corrected spellings.

use std::path::Path;

use serde_json::{Value, json};

use crate::agent::Client;

pub const PROGRAM: &str = "git-abcd";
/// How long a client is told to wait for the hook.
pub const TIMEOUT_SECONDS: u64 = 30;
pub const SERVER: &str = "abcd";
pub const PLUGIN: &str = include_str!("plugin.js");
pub const CODEX_SERVER: &str = r#"[mcp_servers.abcd]
command = "git-abcd"
args = ["mcp"]
"#;
/// Codex passes a server only the environment variables that its table names.
pub const CODEX_VARIABLES: &str = r#"env_vars = [
  "SSH_AUTH_SOCK", "GIT_SSH_COMMAND", "GIT_SSH", "GH_TOKEN", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS",
  "http_proxy", "https_proxy", "all_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY",
  "GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE",
]"#;
/// The list that 0.2.0 wrote, which lacks the proxy variables. Installing again replaces it.
pub const OLD_CODEX_VARIABLES: &str = r#"env_vars = ["SSH_AUTH_SOCK", "GIT_SSH_COMMAND", "GIT_SSH", "GH_TOKEN", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"]"#;

/// One thing that is added to a JSON file.
pub enum Part {
    /// An entry in the list for an event, under `hooks`.
    Hook { event: &'static str, entry: Value },
    /// The server, in this table.
    Server { table: &'static str, entry: Value },
    /// The `version` that the file must have, to mean anything.
    Version,
}

pub enum Content {
    /// With whether the client takes comments there.
    Json {
        parts: Vec<Part>,
        has_comments: bool,
    },
    CodexServer,
    Plugin,
}

pub struct ProjectFile {
    /// From the top of the worktree.
    pub path: &'static str,
    pub content: Content,
    /// What it holds, as messages put it.
    pub what: &'static str,
}

/// The file with the hooks comes first.
pub fn files(client: Client, top: &Path) -> Vec<ProjectFile> {
    // It must succeed, and say nothing, for a colleague who lacks the program.
    let command = format!("{PROGRAM} hook {} 2>/dev/null || true", client.name());
    let hook = |event, matcher: Option<&str>| {
        let mut entry = Value::from_iter(matcher.map(|matcher| ("matcher", matcher)));
        if client == Client::Copilot {
            (entry["type"], entry["bash"], entry["timeoutSec"]) =
                ("command".into(), command.as_str().into(), TIMEOUT_SECONDS.into());
        } else {
            let timeout = if client == Client::Gemini { TIMEOUT_SECONDS * 1000 } else { TIMEOUT_SECONDS };
            entry["hooks"] = json!([{"type": "command", "command": command, "timeout": timeout}]);
        }
        Part::Hook { event, entry }
    };
    let file =
        |path, what, parts, has_comments| ProjectFile { path, what, content: Content::Json { parts, has_comments } };
    let (hooks, server) = ("the hooks", "the MCP server");
    let mcp_json = || {
        let entry = json!({"command": PROGRAM, "args": ["mcp"]});
        file(".mcp.json", server, vec![Part::Server { table: "mcpServers", entry }], false)
    };
    match client {
        Client::Claude => {
            let parts = vec![hook("PreToolUse", Some("Edit|MultiEdit|Write|NotebookEdit")), hook("SessionStart", None)];
            vec![file(".claude/settings.json", hooks, parts, false), mcp_json()]
        }
        Client::Codex => vec![
            file(
                ".codex/hooks.json",
                hooks,
                vec![hook("PreToolUse", Some("apply_patch")), hook("SessionStart", None)],
                false,
            ),
            ProjectFile { path: ".codex/config.toml", what: server, content: Content::CodexServer },
        ],
        Client::Gemini => {
            let tools = Some("^(write_file|replace)$");
            let entry = json!({"command": PROGRAM, "args": ["mcp"], "env": {"SSH_AUTH_SOCK": "$SSH_AUTH_SOCK"}});
            let parts = vec![
                hook("BeforeTool", tools),
                hook("AfterTool", tools),
                hook("SessionStart", None),
                Part::Server { table: "mcpServers", entry },
            ];
            vec![file(".gemini/settings.json", "the hooks and the MCP server", parts, true)]
        }
        Client::Copilot => {
            let parts = vec![
                Part::Version,
                hook("preToolUse", Some("create|edit|str_replace_editor|apply_patch")),
                hook("sessionStart", None),
            ];
            vec![file(".github/hooks/abcd.json", hooks, parts, false), mcp_json()]
        }
        Client::OpenCode => {
            let path = if top.join("opencode.jsonc").exists() && !top.join("opencode.json").exists() {
                "opencode.jsonc"
            } else {
                "opencode.json"
            };
            let entry = json!({"type": "local", "command": [PROGRAM, "mcp"]});
            vec![
                ProjectFile { path: ".opencode/plugins/abcd.js", what: "the plugin", content: Content::Plugin },
                file(path, server, vec![Part::Server { table: "mcp", entry }], true),
            ]
        }
    }
}

/// What each person must still do before the client uses those files.
pub fn trust_step(client: Client) -> &'static str {
    match client {
        Client::Claude => "start it at the top of the worktree, accept the folder, and approve the abcd server once",
        Client::Codex => {
            "trust the project, then review the two hooks under /hooks; until then it skips them without a word"
        }
        Client::Gemini => "start it at the top of the worktree, and trust the folder",
        Client::Copilot => "trust the folder",
        Client::OpenCode => "start it anew; it has no trust step",
    }
}
