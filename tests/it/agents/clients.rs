//! The real clients, wired by `install --agent`, against a scripted model. Each test runs itself again in a network
//! namespace of its own, where there is only loopback.

use std::process::Command;

use serde_json::json;

use super::model::{Model, Step};
use super::{contested, footprint};
use crate::world::{Person, Run};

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
    let model = Model::following(script);
    let (url, dir) = (&model.url, person.dir.display());
    let configure = |file: &str, text: String| person.write(person.home.join(file), &text);
    let line = match client {
        "claude" => format!(
            "ANTHROPIC_BASE_URL={url} ANTHROPIC_API_KEY=dummy CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 \
             claude -p go --permission-mode acceptEdits --allowedTools mcp__abcd"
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
            "COPILOT_OFFLINE=true COPILOT_PROVIDER_BASE_URL={url}/v1 COPILOT_PROVIDER_API_KEY=dummy COPILOT_MODEL=fake \
             COPILOT_ALLOW_ALL=true copilot -p go --allow-all-tools"
        ),
        _ => {
            let options = json!({"baseURL": format!("{url}/v1"), "apiKey": "dummy"});
            let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}});
            configure(".config/opencode/opencode.json", json!({"provider": {"fake": provider}}).to_string());
            "OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_DEFAULT_PLUGINS=1 \
             npm_config_offline=true opencode run -m fake/m go"
                .to_owned()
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

fn is_protected(client: &str) {
    if std::env::var_os(INSIDE).is_none() {
        let (program, test) = (std::env::current_exe().unwrap(), std::thread::current().name().unwrap().to_owned());
        let flags = if rustix::process::geteuid().is_root() { "-n" } else { "-rn" };
        let mut again = Command::new("unshare");
        again
            .args([flags, "sh", "-c", r#"ip link set lo up && exec "$0" --ignored --exact "$1""#])
            .arg(program)
            .arg(test);
        again.env(INSIDE, "1").stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped());
        Run::of(again.spawn().unwrap()).ok().says("1 passed");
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
