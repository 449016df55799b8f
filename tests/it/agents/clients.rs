//! The real clients, wired by `install --agent`, against a scripted model. Each test runs itself again in a network
//! namespace of its own, where there is only loopback.

use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::model::{Model, Step};
use super::{contested, footprint};
use crate::worktrees::agents;
use crate::worktrees::foreseeing::{BEFORE, foreseen};
use crate::world::{Person, Run, wait_for};

const INSIDE: &str = "ABCD_TEST_HAS_OWN_NETWORK";
const DENIAL: &str = "a file in this edit is reserved for other work";

/// The calls that replace the one line of `src/<name>.rs`, which is its name.
fn editing(client: &str, person: &Person, name: &str) -> Vec<Step> {
    let (path, old) = (person.dir.join(format!("src/{name}.rs")), format!("{name}\n"));
    match client {
        "claude" => vec![
            ("Read", json!({"file_path": path})),
            ("Edit", json!({"file_path": path, "old_string": old, "new_string": "edited\n"})),
        ],
        "codex" => vec![(
            "apply_patch",
            json!(format!("*** Begin Patch\n*** Update File: src/{name}.rs\n@@\n-{old}+edited\n*** End Patch\n")),
        )],
        "gemini" => vec![("write_file", json!({"file_path": format!("src/{name}.rs"), "content": "edited\n"}))],
        "copilot" => vec![("edit", json!({"path": path, "old_str": old, "new_str": "edited\n"}))],
        _ => vec![("read", json!({"filePath": path})), ("write", json!({"filePath": path, "content": "edited\n"}))],
    }
}

fn checking(client: &str) -> Step {
    let name = match client {
        "claude" => "mcp__abcd__check",
        "codex" => "check",
        "gemini" => "mcp_abcd_check",
        "copilot" => "abcd-check",
        _ => "abcd_check",
    };
    (name, json!({"paths": ["src"]}))
}

/// One headless session. Returns what the model heard.
fn session(client: &str, person: &Person, script: Vec<Step>) -> String {
    session_with(client, person, &Model::following(script), "fake")
}

/// One headless session with a model that goes by `name`, for the clients that choose their tools by that.
fn session_with(client: &str, person: &Person, model: &Model, name: &str) -> String {
    let main = person.home.join("repo");
    let (url, dir) = (&model.url, main.display());
    let configure = |file: &str, text: String| person.write(person.home.join(file), &text);
    let line = match client {
        "claude" => format!(
            "ANTHROPIC_BASE_URL={url} ANTHROPIC_API_KEY=dummy CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 \
             claude -p go --permission-mode acceptEdits --allowedTools mcp__abcd 'Bash(git merge:*)'"
        ),
        "codex" => {
            let provider =
                format!("[model_providers.fake]\nname = 'fake'\nbase_url = '{url}/v1'\nenv_key = 'FAKE_KEY'");
            configure(
                ".codex/config.toml",
                format!(
                    "model = 'gpt-5.5'\nmodel_provider = 'fake'\n{provider}\n[projects.'{dir}']\ntrust_level = 'trusted'\n"
                ),
            );
            "FAKE_KEY=dummy codex exec -s workspace-write --dangerously-bypass-hook-trust go".to_owned()
        }
        "gemini" => {
            let settings = json!({"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false}});
            configure(".gemini/settings.json", settings.to_string());
            format!(
                "GOOGLE_GEMINI_BASE_URL={url} GEMINI_API_KEY=dummy GEMINI_CLI_TRUST_WORKSPACE=true \
                 gemini -m gemini-2.5-flash -p go --approval-mode yolo"
            )
        }
        "copilot" => format!(
            "COPILOT_OFFLINE=true COPILOT_PROVIDER_BASE_URL={url}/v1 COPILOT_PROVIDER_API_KEY=dummy COPILOT_MODEL={name} \
             COPILOT_ALLOW_ALL=true copilot -p go --allow-all-tools"
        ),
        _ => {
            let options = json!({"baseURL": format!("{url}/v1"), "apiKey": "dummy"});
            let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": options, "models": {name: {}}});
            configure(".config/opencode/opencode.json", json!({"provider": {"fake": provider}}).to_string());
            format!(
                "OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_DEFAULT_PLUGINS=1 \
             npm_config_offline=true opencode run -m fake/{name} go"
            )
        }
    };
    person.sh(&format!("timeout 120 env {line}")).ok();
    model.heard()
}

#[track_caller]
fn assert_heard(heard: &str, text: &str) {
    assert!(
        heard.contains(text),
        "no {text:?} in ...{}",
        String::from_iter(heard.chars().skip(heard.len().saturating_sub(3000)))
    );
}

/// Runs the current test again with a network of its own, and returns true. It returns false in that second run.
fn has_run_inside() -> bool {
    let is_outside = std::env::var_os(INSIDE).is_none();
    if is_outside {
        let (program, test) = (std::env::current_exe().unwrap(), std::thread::current().name().unwrap().to_owned());
        let flags = if rustix::process::geteuid().is_root() { "-n" } else { "-rn" };
        let mut again = Command::new("unshare");
        again
            .args([flags, "sh", "-c", r#"ip link set lo up && exec "$0" --ignored --exact "$1""#])
            .arg(program)
            .arg(test);
        again.env(INSIDE, "1").stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped());
        Run::of(again.spawn().unwrap()).ok().says("1 passed");
    }
    is_outside
}

fn is_protected(client: &str) {
    if has_run_inside() {
        return;
    }
    let (world, pat) = contested();
    // Each must work beside the others, and Copilot reads Claude Code's files too.
    pat.abcd("install --agent claude,codex,gemini,copilot,opencode").ok();
    let (held, free) = (|| editing(client, &pat, "a"), || editing(client, &pat, "b"));
    let files = || [pat.read("src/a.rs"), pat.read("src/b.rs")];

    let heard = session(client, &pat, [held(), free(), vec![checking(client)]].concat());
    for text in ["Others have 1 reservation", DENIAL, "effective_expiry"] {
        assert_heard(&heard, text);
    }
    assert_eq!(heard.matches("Others have 1 reservation").count(), 1);
    assert_eq!(files(), ["a\n", "edited\n"]);
    assert_eq!(world.tip("PROJ-2"), None);

    pat.git("checkout -- src");
    pat.git("config abcd.edits reserve");
    assert_heard(&session(client, &pat, [free(), held()].concat()), DENIAL);
    assert_eq!(files(), ["a\n", "edited\n"]);
    assert_eq!(footprint(&world, "PROJ-2"), "src/b.rs");

    // With nobody to ask, the answer is no.
    pat.git("config abcd.edits ask");
    session(client, &pat, held());
    assert_eq!(pat.read("src/a.rs"), "a\n");

    pat.git("config abcd.overlap warn");
    assert_heard(&session(client, &pat, held()), "policy lets you share it");
    assert_eq!(pat.read("src/a.rs"), "edited\n");
}

#[test]
#[ignore = "needs Claude Code, unshare and ip; .ci/agent-clients installs the client"]
fn claude_code_is_kept_off_a_held_file() {
    is_protected("claude");
}

#[test]
#[ignore = "needs Codex, unshare and ip; .ci/agent-clients installs the client"]
fn codex_is_kept_off_a_held_file() {
    is_protected("codex");
}

#[test]
#[ignore = "needs Gemini CLI, unshare and ip; .ci/agent-clients installs the client"]
fn gemini_is_kept_off_a_held_file() {
    is_protected("gemini");
}

#[test]
#[ignore = "needs Copilot CLI, unshare and ip; .ci/agent-clients installs the client"]
fn copilot_is_kept_off_a_held_file() {
    is_protected("copilot");
}

#[test]
#[ignore = "needs OpenCode, unshare and ip; .ci/agent-clients installs the client"]
fn opencode_is_kept_off_a_held_file() {
    is_protected("opencode");
}

/// Each way in which a client edits the file at `path`, with the name of a model that is offered that tool.
fn ways_to_edit(client: &str, path: &str) -> Vec<(&'static str, Step)> {
    let patches = [
        "@@ fn two() {\n-    a\n+    x",
        "@@\n fn one() {\n-    a\n+    x\n@@\n-}\n+y\n*** End of File",
        "@@\n-    b \n+    x",
        "@@ fn one() {\n+x",
    ];
    let patches = patches.map(|body| format!("*** Begin Patch\n*** Update File: {path}\n{body}\n*** End Patch\n"));
    let replacing = |tool, [file, old, new, all]: [&str; 4]| {
        let mut inputs = vec![
            json!({file: path, old: "    a\n    b", new: "    $& x\n    y"}),
            json!({file: path, old: "    b\n", new: ""}),
            json!({file: path, old: "    b", new: ""}),
            json!({file: path, old: "one() {", new: ""}),
        ];
        inputs.extend((!all.is_empty()).then(|| json!({file: path, old: "    a", new: "x", all: true})));
        if tool == "replace" {
            inputs.iter_mut().for_each(|input| input["instruction"] = "do it".into());
        }
        Vec::from_iter(inputs.into_iter().map(|input| ("fake", (tool, input))))
    };
    let content = BEFORE.replace("one", "1");
    let writing = |tool, file: &str| vec![("fake", (tool, json!({file: path, "content": content})))];
    let patching = |input: fn(String) -> serde_json::Value| {
        Vec::from(patches.clone().map(|patch| ("gpt-5.5", ("apply_patch", input(patch)))))
    };
    match client {
        "claude" => {
            [replacing("Edit", ["file_path", "old_string", "new_string", "replace_all"]), writing("Write", "file_path")]
                .concat()
        }
        "codex" => patching(|patch| json!(patch)),
        "gemini" => [
            replacing("replace", ["file_path", "old_string", "new_string", "allow_multiple"]),
            writing("write_file", "file_path"),
        ]
        .concat(),
        "copilot" => [replacing("edit", ["path", "old_str", "new_str", ""]), patching(|patch| json!(patch))].concat(),
        _ => [
            replacing("edit", ["filePath", "oldString", "newString", "replaceAll"]),
            writing("write", "filePath"),
            patching(|patch| json!({"patchText": patch})),
        ]
        .concat(),
    }
}

#[test]
#[ignore = "needs the five clients, unshare and ip; .ci/agent-clients installs the clients"]
fn the_hook_foresees_what_each_client_makes_of_a_file() {
    if has_run_inside() {
        return;
    }
    let (_world, pat, [_]) = agents("overlap = conflict");
    pat.abcd("install --agent claude,codex,gemini,copilot,opencode").ok();
    // Gemini's hook after an edit would forget that edit before the model's turn.
    let mut gemini: serde_json::Value = serde_json::from_str(&pat.read(".gemini/settings.json")).unwrap();
    gemini["hooks"]["AfterTool"] = json!([]);
    pat.write(".gemini/settings.json", &gemini.to_string());
    let mut wrong = Vec::new();
    for client in ["claude", "codex", "gemini", "copilot", "opencode"] {
        for name in ["fake", "gpt-5.5"] {
            // Each way has two files of its own, one for each kind of line ending.
            let mut files = Vec::new();
            let mut script = Vec::new();
            for at in 0..ways_to_edit(client, "").len() * 2 {
                let path = pat.dir.join(format!("{client}-{at}.rs")).display().to_string();
                let (model, step) = ways_to_edit(client, &path).swap_remove(at / 2);
                if model == name {
                    pat.write(&path, &BEFORE.replace('\n', ["\n", "\r\n"][at % 2]));
                    script.extend((client == "claude").then(|| ("Read", json!({"file_path": path}))));
                    files.push((path, step.1.clone()));
                    script.push(step);
                }
            }
            if script.is_empty() {
                continue;
            }
            // A hook forgets an edit once it has been made, so the model collects them between its turns.
            let expected = Arc::new(Mutex::new(Vec::new()));
            let (person, collected) = (pat.clone(), Arc::clone(&expected));
            let model = Model::watching(script, move || collected.lock().unwrap().extend(foreseen(&person)));
            session_with(client, &pat, &model, name);
            let expected = expected.lock().unwrap();
            assert_eq!(expected.len(), files.len(), "{client} {name}: {expected:?}");
            for ((path, input), expected) in files.iter().zip(expected.iter()) {
                if pat.read(path) != *expected {
                    wrong.push(format!("{client} {input}\n  made {:?}\n  not  {expected}", pat.read(path)));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
#[ignore = "needs Claude Code, Codex, unshare and ip; .ci/agent-clients installs the clients"]
fn one_client_is_denied_waits_and_goes_on_when_the_other_has_merged() {
    if has_run_inside() {
        return;
    }
    let (world, pat, [one, two]) = agents("overlap = conflict\nedits = reserve\ncheckOnPush = true");
    pat.sh("git abcd install --agent claude,codex && git add -A && git commit -qm Wire && git push -q origin main")
        .ok();
    for agent in [&one, &two] {
        agent.git("merge -q main");
    }
    let patch = "*** Begin Patch\n*** Update File: src/a.rs\n@@\n-line 5\n+by codex\n*** End Patch\n";
    session("codex", &one, vec![("apply_patch", json!(patch))]);
    assert_eq!(footprint(&world, "PROJ-1"), "src/a.rs");

    let path = two.dir.join("src/a.rs");
    let read = || ("Read", json!({"file_path": path}));
    let edit = |old: &str| ("Edit", json!({"file_path": path, "old_string": old, "new_string": "by claude\n"}));
    let update = ("Bash", json!({"command": "git merge origin/main"}));
    let script = vec![read(), edit("line 5\n"), ("mcp__abcd__wait", json!({})), update, read(), edit("by codex\n")];
    let heard = std::thread::scope(|scope| {
        let claude = scope.spawn(|| session("claude", &two, script));
        wait_for("Claude Code is denied", || pat.abcd("").ok().stdout.contains("waits for PROJ-1"));
        one.sh("git commit -qam Codex && git push -q origin HEAD:main").ok();
        claude.join().unwrap()
    });
    for text in ["this edit would conflict with reserved work", "by codex", r#"is_behind\":true"#] {
        assert_heard(&heard, text);
    }
    assert_eq!(two.read("src/a.rs"), crate::in_flight::text(&[(5, "by claude")]));
}
