//! Each client's payloads, and the reply that it needs. `<client>-start`, `-edit` and `-after` in the seeds were
//! recorded from the real ones, with the paths changed; `borrowed` is Copilot running Claude Code's hook.

use serde_json::Value;

use super::{contested, hook};
use crate::world::Person;

const SEEDS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/seeds/payload");

fn replay(person: &Person, client: &str, seed: &str) -> Value {
    let payload = std::fs::read_to_string(format!("{SEEDS}/{seed}")).unwrap();
    hook(person, client, payload.replace("/repo", person.dir.to_str().unwrap()))
}

#[track_caller]
fn assert_at(reply: &Value, pointer: &str, part: &str) {
    assert!(
        reply.pointer(pointer).and_then(Value::as_str).is_some_and(|text| text.contains(part)),
        "{pointer}: {reply}"
    );
}

#[test]
fn every_editing_tool_of_every_client_is_answered_in_its_own_shape() {
    let (_world, pat) = contested();
    let (reason, context) = ("/hookSpecificOutput/permissionDecisionReason", "/hookSpecificOutput/additionalContext");
    for (client, denial, warning, briefing) in [
        ("claude", reason, context, context),
        ("codex", reason, context, context),
        ("gemini", "/reason", "/systemMessage", context),
        ("copilot", "/permissionDecisionReason", "/additionalContext", "/additionalContext"),
        ("opencode", "/deny", "/warn", "/context"),
    ] {
        assert_at(&replay(&pat, client, &format!("{client}-start")), briefing, "iss-1");
        let seeds = std::fs::read_dir(SEEDS).unwrap().map(|seed| seed.unwrap().file_name().into_string().unwrap());
        for seed in seeds.filter(|seed| seed.starts_with(&format!("{client}-edit"))) {
            pat.git("config abcd.overlap refuse");
            assert_at(&replay(&pat, client, &seed), denial, "iss-1");
            pat.git("config abcd.overlap warn");
            let reply = replay(&pat, client, &seed);
            assert_at(&reply, warning, "iss-1");
            assert!(!reply.to_string().to_lowercase().contains("decision"), "{reply}");
        }
    }
}

#[test]
fn geminis_model_hears_after_the_edit_with_no_connection() {
    let (world, pat) = contested();
    assert_eq!(replay(&pat, "gemini", "gemini-after"), Value::Null);
    pat.git("config abcd.edits reserve");
    world.hold("PROJ-2", "quinn", crate::world::OTHER_COPY, &["elsewhere"], -1, 60);
    super::edit(&pat, "src/b.rs").warns("PROJ-2 is reserved");
    pat.on_connection("");
    assert_at(&replay(&pat, "gemini", "gemini-after"), "/hookSpecificOutput/additionalContext", "PROJ-2 is reserved");
    assert_eq!(pat.connections(), [""; 0]);
}

#[test]
fn copilot_hears_once_whichever_files_it_finds() {
    let (_world, pat) = contested();
    let pat = pat.with("COPILOT_PROJECT_DIR", pat.dir.to_str().unwrap());
    assert_at(&replay(&pat, "claude", "borrowed-start"), "/additionalContext", "iss-1");
    assert_at(&replay(&pat, "claude", "borrowed-edit"), "/hookSpecificOutput/permissionDecision", "deny");
    pat.abcd("install --agent copilot").ok();
    assert_eq!(replay(&pat, "claude", "borrowed-edit"), Value::Null);
    assert_at(
        &replay(&pat.with("CLAUDECODE", "1"), "claude", "claude-edit"),
        "/hookSpecificOutput/permissionDecision",
        "deny",
    );
}

#[test]
fn a_path_is_judged_as_the_file_that_gemini_will_edit() {
    let (_world, pat) = contested();
    let is_denied = |path: &str, old_string: &str| {
        let input = serde_json::json!({"file_path": path, "old_string": old_string, "new_string": "b"});
        let payload = serde_json::json!({"cwd": pat.dir, "tool_name": "replace", "tool_input": input});
        hook(&pat, "gemini", payload)["decision"] == "deny"
    };
    for path in ["a.rs", "@src/a.rs", "@/src/a.rs", "@a.rs", "src/%61.rs", "rc/a.rs"] {
        assert!(is_denied(path, "a"), "{path}");
    }
    // With nothing to replace it creates a file, and it refuses a name that two files have.
    assert!(!is_denied("a.rs", "") && is_denied("@src/a.rs", ""));
    pat.write("@src/a.rs", "a\n");
    assert!(!is_denied("@src/a.rs", "a") && !is_denied("a.rs", "a"));
}
