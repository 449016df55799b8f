//! `install --agent`, `uninstall --agent`, and what `doctor` makes of the files.

use serde_json::Value;

use super::{contested, write_payload};
use crate::fixtures::{alone, finds};
use crate::world::Person;

const ALL: &str = "--agent claude --agent codex --agent gemini --agent copilot --agent opencode";

/// Every directory and file of the work tree, with its content.
fn tree(person: &Person) -> String {
    person.sh("find . -name .git -prune -o -name .abcd -prune -o -type f -exec cksum {} + -o -print | sort").ok().stdout
}

fn with_own_settings(person: &Person) {
    let hooks = r#""hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]}]}"#;
    person.write(
        ".claude/settings.json",
        &format!("\u{feff}{{\r\n\t\"z\": 1.50,\r\n\t{hooks},\r\n\t\"a\": \"\\u00e9\"\r\n}}"),
    );
    person.write(".mcp.json", r#"{"mcpServers":{"other":{"command":"other"}}}"#);
    person.write(
        ".codex/config.toml",
        "# Ours.\r\nmodel = \"x\"\r\n\r\n[mcp_servers.other]\r\ncommand = \"other\"\r\n# The end.",
    );
    person.write(".codex/hooks.json", "{\"hooks\": {}}\n");
    person.write(".gemini/settings.json", "{\n  // Ours.\n  \"theme\": \"x\" // too\n}\n");
    person.write("opencode.jsonc", "{\n  /* Ours. */\n  \"theme\": \"x\",\n}\n");
}

#[test]
fn wiring_is_repeatable_and_can_be_tried_and_taken_back_to_the_byte() {
    for prepare in [|_: &Person| (), with_own_settings] {
        let (world, pat) = alone();
        prepare(&pat);
        let before = tree(&pat);
        pat.abcd(&format!("install {ALL} --dry-run")).ok().says("would add the hooks to .claude/settings.json");
        assert_eq!(tree(&pat), before);
        pat.at("src")
            .abcd(&format!("install {ALL}"))
            .ok()
            .says("to do: commit .claude/settings.json")
            .says("/hooks")
            .never_says("left alone");
        let wired = tree(&pat);
        pat.abcd(&format!("install {ALL}")).ok().says("nothing to change");
        pat.abcd(&format!("uninstall {ALL} --dry-run")).ok().says("would");
        assert_eq!(tree(&pat), wired);
        pat.run("grep", &["-r", "--exclude-dir=.git", world.root.to_str().unwrap(), "."]).exits(1);
        finds(&pat, &[]);
        pat.abcd(&format!("uninstall {ALL}")).ok();
        assert_eq!(tree(&pat), before);
        pat.abcd(&format!("uninstall {ALL}")).ok().says("nothing to take out");
        finds(&pat, &[]);
    }
}

#[test]
fn all_else_keeps_its_order_and_spelling_even_in_a_colleagues_clone() {
    let (world, pat) = alone();
    with_own_settings(&pat);
    pat.abcd(&format!("install {ALL}")).ok();
    let settings = pat.read(".claude/settings.json");
    let places =
        ["\"z\": 1.50,\r\n", "lint", "git-abcd hook", "\"a\": \"\\u00e9\""].map(|part| settings.find(part).unwrap());
    assert!(places.is_sorted() && !settings.replace("\r\n", "").contains('\n'), "{settings}");
    pat.write(
        ".codex/config.toml",
        &(pat.read(".codex/config.toml") + "enabled = true\r\n\r\n# Later.\r\n[later]\r\n"),
    );
    pat.sh("git add -A && git commit -qm Wire && git push -q").ok();

    let quinn = world.person("quinn");
    quinn.abcd(&format!("uninstall {ALL}")).ok();
    quinn.sh("git grep -il abcd").exits(1);
    assert!(
        quinn.read(".codex/config.toml").ends_with("command = \"other\"\r\n# The end.\r\n\r\n# Later.\r\n[later]\r\n")
    );
    assert_eq!(quinn.read(".gemini/settings.json"), "{\n  // Ours.\n  \"theme\": \"x\" // too\n}\n");
    assert!(quinn.read(".claude/settings.json").contains("lint") && quinn.read(".mcp.json").contains("other"));
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_file_that_cannot_be_edited_safely_is_left_with_the_lines_to_add() {
    let (_world, pat) = alone();
    for (client, file, text, why) in [
        ("claude", ".claude/settings.json", "{\"a\": 1,}", "not plain JSON"),
        ("claude", ".claude/settings.json", "[]", "not a JSON object"),
        ("claude", ".claude/settings.json", r#"{"hooks": {"PreToolUse": {}}}"#, "PreToolUse is not a list"),
        ("claude", ".claude/settings.json", r#"{"hooks": {}, "hooks": {}}"#, "hooks twice"),
        ("copilot", ".mcp.json", r#"{"mcpServers": {"abcd": {"command": "abcd"}}}"#, "another server named abcd"),
        ("copilot", ".mcp.json", r#"{"other": {"command": "other"}}"#, "not under mcpServers"),
        ("codex", ".codex/config.toml", "model = ", "not TOML"),
        ("codex", ".codex/config.toml", "mcp_servers = {}", "must first become"),
        ("gemini", ".gemini/settings.json", "<<<<<<< HEAD\n{}", "not JSON"),
        ("opencode", ".opencode/plugins/abcd.js", "export {};", "another plugin"),
    ] {
        pat.write(file, text);
        pat.abcd(&format!("install --agent {client}"))
            .ok()
            .says(&format!("{file} is left alone"))
            .says(why)
            .says("git-abcd");
        pat.abcd(&format!("uninstall --agent {client}")).ok();
        assert_eq!(pat.read(file), text);
        pat.git("clean -fdq");
    }
    pat.sh("mkdir ~/mine && ln -s ~/mine .claude").ok();
    pat.abcd("install --agent claude").ok().says("a symlink leads it out");
    assert_eq!(pat.sh("ls ~/mine").stdout, "");
}

#[test]
fn a_server_that_two_clients_share_stays_until_the_last_goes() {
    let (_world, pat) = alone();
    pat.write(".gitignore", ".claude\n");
    pat.abcd("install --agent Claude,copilot").ok().says("git ignores .claude/settings.json");
    pat.abcd("uninstall").ok().says("Claude Code's hooks remain");
    pat.abcd("uninstall --agent claude").ok().says("Copilot CLI uses it too");
    assert!(pat.read(".mcp.json").contains("abcd"));
    pat.abcd("uninstall --agent copilot").ok().says("remove .mcp.json");
    pat.abcd("install --agent cursor").exits(2).says("claude, codex, gemini, copilot, opencode");
}

#[test]
fn the_command_that_is_written_denies_and_is_harmless_without_the_program() {
    let (_world, pat) = contested();
    pat.abcd("install --agent claude").ok();
    let settings: Value = serde_json::from_str(&pat.read(".claude/settings.json")).unwrap();
    let command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    let run = |person: &Person| person.feed("sh", &["-c", command], write_payload(&pat, "src/a.rs").to_string()).ok();
    run(&pat).says("\"deny\"");
    let without = run(&pat.with("PATH", "/usr/bin:/bin"));
    assert_eq!(without.stdout + &without.stderr, "");
}

#[test]
fn doctor_finds_wiring_that_would_not_work() {
    let (_world, pat) = alone();
    pat.abcd("install --agent claude --agent codex").ok();
    pat.abcd("doctor").ok().says("Claude Code, Codex wired");
    pat.sh("rm .codex/hooks.json").ok();
    assert!(finds(&pat, &["agents"]).contains("git abcd install --agent codex"));
    pat.abcd("install --agent codex").ok();
    let settings = pat.read(".claude/settings.json");
    pat.write(".claude/settings.json", &settings.replacen('{', "\u{feff}{\"disableAllHooks\": true,", 1));
    assert!(finds(&pat, &["agents"]).contains("turns all hooks off"));
    pat.write(".claude/settings.json", &(settings + "}"));
    assert!(finds(&pat, &["agents"]).contains("not plain JSON"));
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn what_was_written_by_hand_stays_and_a_linked_file_is_named_as_git_knows_it() {
    let (_world, pat) = alone();
    let own = r#"{"mcpServers":{"abcd":{"command":"git","args":["abcd","mcp"],"env":{"X":"1"}}}}"#;
    pat.write(".mcp.json", own);
    pat.sh("echo {} >shared.json && mkdir .claude && ln -s ../shared.json .claude/settings.json").ok();
    pat.abcd("install --agent claude").ok().says("commit shared.json, for");
    pat.abcd("uninstall --agent claude").ok();
    assert_eq!([pat.read(".mcp.json"), pat.read(".claude/settings.json")], [own, "{}\n"]);
}
