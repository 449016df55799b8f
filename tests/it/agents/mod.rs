//! Agents' clients: the wiring, the edit hook, the start of a session and the MCP server.

mod checking;
#[cfg(target_os = "linux")]
mod clients;
mod confinement;
#[cfg(target_os = "linux")]
mod model;
mod payloads;
mod reserving;
pub mod server;
mod session;
mod shells;
mod wiring;

use serde_json::{Value, json};

use crate::fixtures::hooked;
use crate::world::{ABCD, OTHER_COPY, Person, World};

/// What the hook told the client.
#[derive(Debug, PartialEq)]
pub enum Reply {
    Nothing,
    Denied(String),
    Warned(String),
}

impl Reply {
    #[track_caller]
    pub fn passes(self) {
        assert_eq!(self, Self::Nothing);
    }

    #[track_caller]
    pub fn denies(self, part: &str) -> String {
        match self {
            Self::Denied(text) if text.contains(part) => text,
            other => panic!("no denial with {part:?}: {other:?}"),
        }
    }

    #[track_caller]
    pub fn warns(self, part: &str) -> String {
        match self {
            Self::Warned(text) if text.contains(part) => text,
            other => panic!("no warning with {part:?}: {other:?}"),
        }
    }
}

/// The hook's JSON, or null. It must succeed, and keep stderr empty.
#[track_caller]
pub fn hook(person: &Person, client: &str, payload: impl ToString) -> Value {
    let run = person.feed(ABCD, &["hook", client], payload.to_string()).ok();
    assert_eq!(run.stderr, "");
    if run.stdout.is_empty() { Value::Null } else { run.json() }
}

/// For the two clients that share a shape.
#[track_caller]
pub fn reply(answer: &Value) -> Reply {
    let output = &answer["hookSpecificOutput"];
    match (output["permissionDecision"].as_str(), output["additionalContext"].as_str()) {
        _ if answer.is_null() => Reply::Nothing,
        (Some("deny"), None) => Reply::Denied(output["permissionDecisionReason"].as_str().unwrap().to_owned()),
        (None, Some(text)) => Reply::Warned(text.to_owned()),
        _ => panic!("{answer}"),
    }
}

fn write_payload(person: &Person, path: &str) -> Value {
    json!({"cwd": person.dir, "hook_event_name": "PreToolUse", "tool_name": "Write", "tool_input": {"file_path": path, "content": "x"}})
}

#[track_caller]
fn edit(person: &Person, path: &str) -> Reply {
    reply(&hook(person, "claude", write_payload(person, path)))
}

/// Asks the hook about an edit in the session with this id.
pub fn edit_in(person: &Person, session: &str, path: &str) -> Reply {
    let payload =
        json!({"session_id": session, "cwd": person.dir, "tool_name": "Write", "tool_input": {"file_path": path}});
    reply(&hook(person, "claude", payload))
}

/// Starts the session with this id, and returns its briefing.
pub fn start_session(person: &Person, session: &str) -> String {
    reply(&hook(person, "claude", json!({"session_id": session, "hook_event_name": "SessionStart"}))).warns("git-abcd")
}

#[track_caller]
pub fn patch(person: &Person, body: &str) -> Reply {
    let command = format!("*** Begin Patch\n{body}\n*** End Patch\n");
    let payload = json!({"cwd": person.dir, "hook_event_name": "PreToolUse", "tool_name": "apply_patch", "tool_input": {"command": command}});
    reply(&hook(person, "codex", payload))
}

/// Quinn holds `src/a.rs`. Pat has seen that, has run `install`, and is on the branch of PROJ-2.
fn contested() -> (World, Person) {
    let world = World::new();
    world.hold("iss-1", "quinn", OTHER_COPY, &["src/a.rs"], -5, 115);
    let pat = hooked(&world, "pat");
    pat.git("switch -q -c PROJ-2-work");
    pat.abcd("peers").ok();
    (world, pat)
}

/// The same, where each edit reserves.
fn reserving() -> (World, Person) {
    let (world, pat) = contested();
    pat.git("config abcd.edits reserve");
    (world, pat)
}

fn footprint(world: &World, record: &str) -> String {
    crate::fixtures::sorted(world.trailers(record, "Abcd-Footprint")).join(" ")
}

pub fn age_view(person: &Person, minutes: i64) {
    person.write(".git/abcd/fetched-at", &crate::world::time(-minutes));
}
