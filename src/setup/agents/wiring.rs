//! What goes into each client's project files, and how to recognise it there.

use std::path::Path;

use serde_json::{Value, json};

use crate::agent::Client;

/// The program that the clients run. It is not spelled `git abcd`, because on a machine that lacks the program git
/// would then try aliases and corrected spellings.
pub const PROGRAM: &str = "git-abcd";
/// The start of a command that both bash and PowerShell can run.
const TWO_SHELLS: &str = "echo `# <#`";
/// How long a client is told to wait for the hook.
pub const TIMEOUT_SECONDS: u64 = 30;
/// The name of our MCP server in a client's list of servers.
pub const SERVER: &str = "abcd";
/// The reason for leaving a file alone in which some other server has our server's name.
pub const SERVER_NAME_TAKEN: &str = "it has another server named abcd";
/// The list of MCP servers that Claude Code and Copilot both read.
pub const SHARED_MCP_FILE: &str = ".mcp.json";
/// The plugin that takes the place of hooks in OpenCode.
pub const PLUGIN: &str = include_str!("plugin.js");
/// The start of our server's table in Codex's `config.toml`. [`CODEX_VARIABLES`] completes it.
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
    /// An entry in the list `hooks.<event>`.
    Hook { event: &'static str, entry: Value, client: Client },
    /// Our MCP server, in the object of servers that is under `key`.
    Server { key: &'static str, entry: Value },
    /// The top-level `version`, without which Copilot ignores the file.
    Version,
}

/// The wiring that belongs in one file. `edit.rs` has the methods that add and remove it.
pub enum Content {
    /// Entries in a JSON file.
    Json {
        parts: Vec<Part>,
        /// Whether the client accepts comments in this file.
        allows_comments: bool,
    },
    /// Our server's table in Codex's TOML file.
    CodexServer,
    /// The OpenCode plugin, which is a whole file.
    Plugin,
}

impl Content {
    fn plain_json(parts: Vec<Part>) -> Self {
        Self::Json { parts, allows_comments: false }
    }

    fn json_with_comments(parts: Vec<Part>) -> Self {
        Self::Json { parts, allows_comments: true }
    }
}

/// A file in the work tree that a client reads, with the wiring that belongs in it.
pub struct ProjectFile {
    /// The file's path from the top of the worktree.
    pub path: &'static str,
    pub content: Content,
    /// What messages call the wiring in this file, such as "the hooks".
    pub description: &'static str,
}

/// Lists the project files of a client, for the worktree at `top`. The file with the hooks comes first.
pub fn files(client: Client, top: &Path) -> Vec<ProjectFile> {
    match client {
        Client::Claude => {
            let hooks = vec![
                hook(client, "PreToolUse", Some("Edit|MultiEdit|Write|NotebookEdit")),
                hook(client, "SessionStart", None),
            ];
            vec![hooks_file(".claude/settings.json", hooks), shared_mcp_file()]
        }
        Client::Codex => {
            let hooks = vec![hook(client, "PreToolUse", Some("apply_patch")), hook(client, "SessionStart", None)];
            vec![hooks_file(".codex/hooks.json", hooks), server_file(".codex/config.toml", Content::CodexServer)]
        }
        Client::Gemini => {
            let editing_tools = Some("^(write_file|replace)$");
            let entry = json!({"command": PROGRAM, "args": ["mcp"], "env": {"SSH_AUTH_SOCK": "$SSH_AUTH_SOCK"}});
            let content = Content::json_with_comments(vec![
                hook(client, "BeforeTool", editing_tools),
                hook(client, "AfterTool", editing_tools),
                hook(client, "SessionStart", None),
                Part::Server { key: "mcpServers", entry },
            ]);
            vec![ProjectFile { path: ".gemini/settings.json", description: "the hooks and the MCP server", content }]
        }
        Client::Copilot => {
            let hooks = vec![
                Part::Version,
                hook(client, "preToolUse", Some("create|edit|str_replace_editor|apply_patch")),
                hook(client, "sessionStart", None),
            ];
            vec![hooks_file(".github/hooks/abcd.json", hooks), shared_mcp_file()]
        }
        Client::OpenCode => {
            let has_only_jsonc = top.join("opencode.jsonc").exists() && !top.join("opencode.json").exists();
            let settings_path = if has_only_jsonc { "opencode.jsonc" } else { "opencode.json" };
            let entry = json!({"type": "local", "command": [PROGRAM, "mcp"]});
            vec![
                ProjectFile { path: ".opencode/plugins/abcd.js", description: "the plugin", content: Content::Plugin },
                server_file(settings_path, Content::json_with_comments(vec![Part::Server { key: "mcp", entry }])),
            ]
        }
    }
}

fn hooks_file(path: &'static str, parts: Vec<Part>) -> ProjectFile {
    ProjectFile { path, description: "the hooks", content: Content::plain_json(parts) }
}

fn server_file(path: &'static str, content: Content) -> ProjectFile {
    ProjectFile { path, description: "the MCP server", content }
}

fn shared_mcp_file() -> ProjectFile {
    let entry = json!({"command": PROGRAM, "args": ["mcp"]});
    server_file(SHARED_MCP_FILE, Content::plain_json(vec![Part::Server { key: "mcpServers", entry }]))
}

/// Returns the line of `sh` that runs our hook. It is the whole command in the wiring that 0.2.0 wrote.
fn unix_command(client: &str) -> String {
    format!("{PROGRAM} hook {client} 2>/dev/null || true")
}

/// Returns the keys under which `client` finds the command for our hook, each with its command.
///
/// One file serves the whole team, so it must work on every platform. For a colleague who lacks the program, each
/// command must succeed and print nothing.
fn commands(client: Client) -> Vec<(&'static str, String)> {
    let name = client.name();
    let unix = unix_command(name);
    let powershell = format!("try {{ {PROGRAM} hook {name} }} catch {{}}; exit 0");
    match client {
        // On Windows, Claude Code runs its hooks in Git Bash.
        Client::Claude | Client::OpenCode => vec![("command", unix)],
        Client::Copilot => vec![("bash", unix), ("powershell", powershell)],
        // Codex may use PowerShell or cmd, and both can start PowerShell. Unlike cmd, that does not look for
        // `git-abcd` in the current directory, where the agent could have written one.
        Client::Codex => {
            vec![("command", unix), ("commandWindows", format!("powershell -NoProfile -Command \"{powershell}\""))]
        }
        // Gemini gives its one command to bash or to PowerShell. PowerShell reads everything from `<#` to `#>` as a
        // comment. Bash reads `# <#` as a comment, and also everything from `#>` on.
        Client::Gemini => vec![("command", format!("{TWO_SHELLS} >/dev/null; {unix} #> >$null; {powershell}"))],
    }
}

/// Returns the entry that makes `client` run our hook on `event`. The `matcher` limits it to the tools that it matches.
fn hook(client: Client, event: &'static str, matcher: Option<&str>) -> Part {
    let mut entry = json!({});
    if let Some(matcher) = matcher {
        entry["matcher"] = json!(matcher);
    }
    if client != Client::Copilot {
        entry["hooks"] = json!([{}]);
    }
    let hook = if client == Client::Copilot { &mut entry } else { &mut entry["hooks"][0] };
    hook["type"] = json!("command");
    if client == Client::Gemini {
        // Gemini shows the command itself unless the hook has a name.
        hook["name"] = json!(PROGRAM);
    }
    for (key, command) in commands(client) {
        hook[key] = json!(command);
    }
    match client {
        Client::Copilot => hook["timeoutSec"] = json!(TIMEOUT_SECONDS),
        // Gemini counts in milliseconds.
        Client::Gemini => hook["timeout"] = json!(TIMEOUT_SECONDS * 1000),
        _ => hook["timeout"] = json!(TIMEOUT_SECONDS),
    }
    Part::Hook { event, entry, client }
}

/// Returns the commands that a hook lacks, if 0.2.0 wrote it and nobody has changed its command since.
pub fn commands_to_update(client: Client, hook: &Value) -> Vec<(&'static str, String)> {
    let old = unix_command(client.name());
    let mut commands = commands(client);
    let is_untouched = commands.iter().any(|(key, _)| hook[key] == old);
    commands
        .retain(|(key, command)| is_untouched && hook[key] != *command && (hook[key].is_null() || hook[key] == old));
    commands
}

/// Whether `command_line` runs `git abcd <subcommand>`, however it is spelled. For example, `/opt/bin/git-abcd mcp`
/// and `["git", "abcd", "mcp"]` both run `mcp`.
pub fn runs_subcommand(command_line: &str, subcommand: &str) -> bool {
    let words = Vec::from_iter(command_line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()));
    words.windows(3).any(|words| words == ["git", "abcd", subcommand])
}

/// Whether the source text of an entry spells the program as `install` does. An entry that spells it in another way,
/// such as with a full path, was written by hand and is not ours to remove.
pub fn is_written_by_install(entry: &str) -> bool {
    [format!("\"{PROGRAM}"), format!("'{PROGRAM}"), format!("\"{TWO_SHELLS} >/dev/null; {PROGRAM}")]
        .iter()
        .any(|start| entry.contains(start))
}

/// Returns what each person must still do before `client` uses its project files.
pub fn trust_step(client: Client) -> &'static str {
    match client {
        Client::Claude => "start it at the top of the worktree, accept the folder, and approve the abcd server once",
        Client::Codex => "trust the project, then review the two hooks under /hooks; until then it skips them silently",
        Client::Gemini => "start it at the top of the worktree, and trust the folder",
        Client::Copilot => "trust the folder",
        Client::OpenCode => "restart it",
    }
}
