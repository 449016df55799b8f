//! Writing a hook's answer as the JSON that each client understands. The exact shape matters: a client that does not
//! recognise a denial lets the edit through.

use serde_json::{Value, json};

use super::client::Client;

/// What a hook tells its client.
///
/// There is deliberately no "allow". Some clients would take that as a reason not to ask the person for permission.
#[derive(Debug, PartialEq)]
pub enum Answer {
    /// The hook has nothing to say, and the client goes on as it would without the hook.
    Nothing,
    /// The edit must not be made, for this reason.
    Deny(String),
    /// The person decides whether the edit is made. A client that cannot ask denies it.
    Ask(String),
    /// The edit goes ahead, with this warning.
    Warn(String),
    /// This warning is about an edit that has already been made.
    WarnAfter(String),
    /// This text is given to the model at the start of its session.
    Context(String),
}

impl Answer {
    /// Returns the JSON to print for `client`, or `None` if nothing is to be printed.
    pub fn for_client(&self, client: Client) -> Option<Value> {
        match self {
            Self::Nothing => None,
            Self::Deny(text) => Some(deny(client, text)),
            Self::Ask(text) => Some(ask(client, text)),
            // Before an edit, Gemini can only show a message to the person. Its model is told after the edit.
            Self::Warn(text) if client == Client::Gemini => Some(json!({"systemMessage": text})),
            Self::Warn(text) | Self::WarnAfter(text) => Some(warn_model(client, text)),
            Self::Context(text) => Some(session_context(client, text)),
        }
    }
}

fn deny(client: Client, reason: &str) -> Value {
    match client {
        Client::Claude | Client::Codex => pre_tool_use(permission("deny", reason)),
        Client::Copilot => permission("deny", reason),
        Client::Gemini => json!({"decision": "deny", "reason": reason}),
        Client::OpenCode => json!({"deny": reason}),
    }
}

fn ask(client: Client, reason: &str) -> Value {
    match client {
        Client::Claude => pre_tool_use(permission("ask", reason)),
        Client::Copilot => permission("ask", reason),
        // Gemini can ask, but when it runs headless it then waits for ever. Its payload does not say how it is running.
        Client::Gemini | Client::Codex | Client::OpenCode => deny(client, reason),
    }
}

fn warn_model(client: Client, text: &str) -> Value {
    match client {
        Client::Claude | Client::Codex => additional_context("PreToolUse", text),
        Client::Gemini => additional_context("AfterTool", text),
        Client::Copilot => json!({"additionalContext": text}),
        Client::OpenCode => json!({"warn": text}),
    }
}

fn session_context(client: Client, text: &str) -> Value {
    match client {
        Client::Claude | Client::Codex | Client::Gemini => additional_context("SessionStart", text),
        Client::Copilot => json!({"additionalContext": text}),
        Client::OpenCode => json!({"context": text}),
    }
}

fn permission(decision: &str, reason: &str) -> Value {
    json!({"permissionDecision": decision, "permissionDecisionReason": reason})
}

/// Wraps the fields of an answer to a `PreToolUse` event as Claude Code and Codex expect them.
fn pre_tool_use(mut fields: Value) -> Value {
    fields["hookEventName"] = "PreToolUse".into();
    json!({"hookSpecificOutput": fields})
}

fn additional_context(event: &str, text: &str) -> Value {
    json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}})
}
