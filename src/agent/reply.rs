//! A hook's answer, in the shape that each client understands. A wrong shape would let the edit through.

use serde_json::{Value, json};

use super::client::Client;

/// There is no "allow": some clients would then skip the permission that they ask of the person.
#[derive(Debug, PartialEq)]
pub enum Answer {
    Nothing,
    Deny(String),
    /// The person decides. A client that cannot ask denies.
    Ask(String),
    /// The edit goes ahead.
    Warn(String),
    /// The same, about an edit that has been made.
    WarnAfter(String),
    /// For the start of a session.
    Context(String),
}

impl Answer {
    pub fn for_client(&self, client: Client) -> Option<Value> {
        use Client::{Claude, Codex, Copilot, Gemini, OpenCode};
        let context = |event: &str, text: &str| json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}});
        let decision = |word: &str, text: &str| json!({"permissionDecision": word, "permissionDecisionReason": text});
        let before_tool = |mut fields: Value| {
            fields["hookEventName"] = "PreToolUse".into();
            json!({"hookSpecificOutput": fields})
        };
        Some(match (self, client) {
            (Self::Nothing, _) => return None,
            (Self::Ask(text), Claude) => before_tool(decision("ask", text)),
            (Self::Ask(text), Copilot) => decision("ask", text),

            (Self::Deny(text) | Self::Ask(text), Claude | Codex) => before_tool(decision("deny", text)),
            (Self::Deny(text), Copilot) => decision("deny", text),
            // Gemini can ask, but a headless one then waits for ever, and its payload does not say which it is.
            (Self::Deny(text) | Self::Ask(text), Gemini) => json!({"decision": "deny", "reason": text}),
            (Self::Deny(text) | Self::Ask(text), OpenCode) => json!({"deny": text}),
            (Self::Warn(text) | Self::WarnAfter(text), Claude | Codex) => context("PreToolUse", text),
            // Before an edit, Gemini tells only the person. Its model hears afterwards.
            (Self::Warn(text), Gemini) => json!({"systemMessage": text}),
            (Self::WarnAfter(text), Gemini) => context("AfterTool", text),
            (Self::Warn(text) | Self::WarnAfter(text), OpenCode) => json!({"warn": text}),
            (Self::Warn(text) | Self::WarnAfter(text) | Self::Context(text), Copilot) => {
                json!({"additionalContext": text})
            }
            (Self::Context(text), Claude | Codex | Gemini) => context("SessionStart", text),
            (Self::Context(text), OpenCode) => json!({"context": text}),
        })
    }
}
