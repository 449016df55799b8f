//! One committed file must run the hook in the shell that each client uses on each platform.

use serde_json::{Value, json};

use super::contested;
use crate::world::Person;

/// Returns the value at `pointer` in one of the person's JSON files.
fn command_in(person: &Person, file: &str, pointer: &str) -> String {
    let wiring: Value = serde_json::from_str(&person.read(file)).unwrap();
    wiring.pointer(pointer).unwrap().as_str().unwrap().to_owned()
}

/// Checks that a shell's line gives the briefing, and does nothing for a colleague who lacks the program.
#[track_caller]
fn assert_works(person: &Person, shell: &[&str], line: &str) {
    let program = person.sh(&format!("command -v {}", shell[0])).ok().stdout;
    let payload = json!({"hook_event_name": "SessionStart", "source": "startup", "cwd": person.dir}).to_string();
    let run = |who: &Person| who.feed(program.trim(), &[&shell[1..], &[line]].concat(), &payload).ok();
    assert!(run(person).says("src/a.rs").json().is_object());
    let without_program = run(&person.with("PATH", "/usr/bin:/bin"));
    assert_eq!([without_program.stdout, without_program.stderr], ["", ""]);
}

#[test]
fn geminis_command_works_in_bash() {
    let (_world, ann) = contested();
    ann.abcd("install --agent gemini").ok();
    let line = command_in(&ann, ".gemini/settings.json", "/hooks/SessionStart/0/hooks/0/command");
    assert_works(&ann, &["bash", "-c"], &line);
}

#[test]
#[ignore = "needs PowerShell; .ci/platforms installs it"]
fn the_commands_for_windows_work_in_powershell() {
    let (_world, ann) = contested();
    ann.abcd("install --agent gemini --agent copilot --agent codex").ok();
    let ann = ann.with("POWERSHELL_TELEMETRY_OPTOUT", "1").with("POWERSHELL_UPDATECHECK", "Off");
    let ann = ann.with("DOTNET_ROOT", &std::env::var("DOTNET_ROOT").unwrap_or_default());
    let shell = ["pwsh", "-NoProfile", "-NonInteractive", "-Command"];
    let gemini = command_in(&ann, ".gemini/settings.json", "/hooks/SessionStart/0/hooks/0/command");
    // Gemini adds this to each command that it gives to PowerShell.
    assert_works(&ann, &shell, &format!("{gemini}; if ($LASTEXITCODE -ne 0) {{ exit $LASTEXITCODE }}"));
    assert_works(&ann, &shell, &command_in(&ann, ".github/hooks/abcd.json", "/hooks/sessionStart/0/powershell"));

    // Codex's command starts Windows' own PowerShell, so that name is given to this one.
    ann.script("../tools/powershell", &format!("exec {} \"$@\"", ann.sh("command -v pwsh").ok().stdout.trim()));
    let codex = command_in(&ann, ".codex/hooks.json", "/hooks/SessionStart/0/hooks/0/commandWindows");
    assert_works(&ann, &shell, &format!("../tools/{codex}"));
}

#[test]
fn installing_again_adds_windows_to_old_wiring_but_not_to_a_changed_command() {
    for (client, file, event, key, new_key) in [
        ("codex", ".codex/hooks.json", "SessionStart", "command", "commandWindows"),
        ("gemini", ".gemini/settings.json", "SessionStart", "command", "command"),
        ("copilot", ".github/hooks/abcd.json", "sessionStart", "bash", "powershell"),
    ] {
        for before in ["", "nice "] {
            let (_world, ann) = contested();
            let hook = json!({"type": "command", key: format!("{before}git-abcd hook {client} 2>/dev/null || true")});
            let entry = if client == "copilot" { hook } else { json!({"hooks": [hook]}) };
            ann.write(file, &json!({"hooks": {event: [entry]}}).to_string());
            ann.abcd(&format!("install --agent {client}")).ok();
            let entry = &serde_json::from_str::<Value>(&ann.read(file)).unwrap()["hooks"][event][0];
            let hook = entry.pointer("/hooks/0").unwrap_or(entry);
            assert_eq!(hook[new_key].to_string().contains("exit 0"), before.is_empty(), "{hook}");
            ann.abcd(&format!("uninstall --agent {client}")).ok();
            assert_eq!(ann.read_so_far(file).contains("git-abcd"), !before.is_empty());
        }
    }
}
