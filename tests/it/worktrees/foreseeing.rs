//! What each client's editing tools will make of a file. `agents/clients.rs` checks the same calls with the real ones.

use serde_json::{Value, json};

use super::agents;
use crate::agents::hook;
use crate::world::Person;

pub const BEFORE: &str = "fn one() {\n    a\n}\n\nfn two() {\n    a\n    b\n}\n";

/// Returns what the last hook expected a file to become, and forgets that. The clone must have a second worktree.
pub fn foreseen(person: &Person) -> Option<Value> {
    let dir = person.dir.join(person.git("rev-parse --git-common-dir")).join("abcd/edits-v1");
    let file = std::fs::read_dir(dir).ok()?.flatten().find(|entry| entry.file_name().len() > 80)?.path();
    let edit: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    std::fs::remove_file(file).unwrap();
    Some(edit["rewrite"]["after"].clone())
}

fn patch(body: &str) -> Value {
    json!({"patchText": format!("*** Begin Patch\n*** Update File: f\n{body}\n*** End Patch\n")})
}

#[test]
fn every_way_to_edit_is_worked_out_or_left_unknown() {
    let (_world, _, [agent]) = agents("overlap = conflict");
    let with = |old: &str, new: &str| Some(BEFORE.replace(old, new));
    for (tool, input, expected) in [
        ("Write", json!({"content": "x"}), Some("x".to_owned())),
        ("create", json!({"file_text": "x"}), Some("x".to_owned())),
        ("Edit", json!({"old_string": "    b", "new_string": "$&"}), with("    b", "$&")),
        ("Edit", json!({"old_string": "    a", "new_string": "x"}), None),
        ("Edit", json!({"old_string": "", "new_string": "x"}), None),
        ("Edit", json!({"old_string": "    a", "new_string": "x", "replace_all": true}), with("    a", "x")),
        ("replace", json!({"old_string": "    a", "new_string": "x", "allow_multiple": true}), with("    a", "x")),
        ("edit", json!({"oldString": "    a", "newString": "x", "replaceAll": true}), with("    a", "x")),
        ("edit", json!({"old_str": "one", "new_str": "1"}), with("one", "1")),
        (
            "str_replace_editor",
            json!({"command": "insert", "insert_line": 3, "new_str": "x"}),
            with("}\n\n", "}\nx\n\n"),
        ),
        ("str_replace_editor", json!({"command": "insert", "insert_line": 99, "new_str": "x"}), None),
        (
            "MultiEdit",
            json!({"edits": [{"old_string": "one", "new_string": "uno"}, {"old_string": "uno", "new_string": "1"}]}),
            with("one", "1"),
        ),
        ("NotebookEdit", json!({"new_source": "x"}), None),
        ("apply_patch", patch("@@ fn two() {\n-    a\n+    x"), with("    a\n    b", "    x\n    b")),
        ("apply_patch", patch("-    a\n+    x\n }\n"), with("    a\n}", "    x\n}")),
        ("apply_patch", patch("@@\n-}\n+x\n*** End of File"), with("b\n}", "b\nx")),
        ("apply_patch", patch("@@\n-b\n+x\n"), with("    b", "x")),
        ("apply_patch", patch("@@ fn one() {\n+x"), with("b\n}\n", "b\n}\nx\n")),
        ("apply_patch", patch("@@\n-    b\n+x\n*** Update File: f\n@@\n-x\n+y"), with("    b", "y")),
        ("apply_patch", patch("@@\n-missing\n+x"), None),
        ("apply_patch", patch("@@\nnonsense"), None),
    ] {
        for ending in ["\n", "\r\n"] {
            let mut input = input.clone();
            if tool != "apply_patch" {
                input["path"] = "f".into();
            }
            agent.write("f", &BEFORE.replace('\n', ending));
            let client = if tool == "apply_patch" { "codex" } else { "opencode" };
            hook(&agent, client, json!({"tool": tool, "args": input}));
            assert_eq!(foreseen(&agent), expected.as_ref().map(|text| text.replace('\n', ending).into()), "{input}");
        }
    }
}

#[test]
fn the_ways_in_which_the_clients_differ_are_followed() {
    let (_world, _, [agent]) = agents("overlap = conflict");
    let deletion = json!({"path": "f", "old_string": "b", "new_string": ""});
    let write = json!({"path": "f", "content": "x\n"});
    for (client, input, expected) in [
        ("claude", &deletion, "a\r\na\r\n"),
        ("gemini", &deletion, "a\r\n\r\na\r\n"),
        ("claude", &write, "x\n"),
        ("gemini", &write, "x\r\n"),
        ("codex", &patch("@@\n-a\n+x\n*** End of File"), "a\r\nb\r\nx\r\n"),
        ("opencode", &patch("@@\n-a\n+x\n*** End of File"), "x\nb\r\na\r\n"),
    ] {
        agent.write("f", "a\r\nb\r\na\r\n");
        hook(&agent, client, json!({"tool": "edit", "args": input}));
        assert_eq!(foreseen(&agent), Some(expected.into()), "{client} {input}");
    }
}
