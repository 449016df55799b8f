//! What 0.2.0 and 0.3.0 stored about branches, teams and agents, under the current programs.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::{Value, json};

use super::interface::shape;
use super::{CURRENT, V0_2, V0_3, Version, upgrading};
use crate::agents::server::Server;
use crate::fixtures::{hooks_and_config, sorted, with_newest_git};
use crate::world::{OTHER_COPY, Person, World};

/// Makes a clone that runs `version`, on a new branch with `file` changed.
fn working(world: &World, version: Version, name: &str, branch: &str, file: &str) -> Person {
    let person = version.of(&world.person(name));
    person.git(&format!("switch -qc {branch}"));
    person.commit(file, &format!("{name}\n"));
    person
}

#[test]
#[ignore = "needs .ci/released"]
fn an_old_reservation_for_a_branch_grows_and_is_seen_to_merge() {
    upgrading(&[V0_2, V0_3], |world, writer, reader| {
        let ann = working(world, writer, "ann", "retry", "src/a.rs");
        ann.write("scratch", "x");
        let record = ann.abcd("reserve --json").ok().json()["record"].as_str().unwrap().to_owned();
        ann.abcd("reserve --drop scratch").ok();

        let ann = reader.of(&ann);
        ann.write("src/b.rs", "ann\n");
        let grown = ann.abcd("reserve --json").ok().json();
        assert_eq!((&grown["record"], &grown["act"]), (&json!(record), &json!("renewed")));
        assert_eq!(sorted(world.trailers(&record, "Abcd-Footprint")), ["src/a.rs", "src/b.rs"]);
        assert_eq!(world.trailers(&record, "Abcd-Branch"), ["retry"]);

        let bob = working(world, reader, "bob", "other", "src/b.rs");
        bob.abcd("reserve").exits(3);
        ann.sh("rm scratch && git commit -qam More && git push -q origin HEAD HEAD:main").ok();
        bob.abcd("reserve").ok();
        assert_eq!(world.trailers(&record, "Abcd-Released-By"), ["merge"]);
    });
}

#[test]
#[ignore = "needs .ci/released"]
fn an_overlap_that_a_release_allowed_stands() {
    upgrading(&[V0_2, V0_3], |world, writer, reader| {
        let ann = working(world, reader, "ann", "PROJ-1", "src/a.rs");
        ann.abcd("reserve").ok();
        let bob = working(world, writer, "bob", "PROJ-2", "src/a.rs");
        bob.abcd("reserve --allow-overlap --note hotfix").ok();
        for person in [ann, reader.of(&bob)] {
            person.abcd("fence").ok();
            assert_eq!(person.abcd("--json").ok().json()["allowed_overlaps"][0]["paths"], json!(["src/a.rs"]));
        }
    });
}

#[test]
#[ignore = "needs .ci/released"]
fn an_old_hand_over_is_accepted_or_recalled() {
    upgrading(&[V0_2, V0_3], |world, writer, reader| {
        let ann = working(world, writer, "ann", "PROJ-1", "src/a.rs");
        ann.sh("git abcd reserve && git abcd reserve --hand-to bob").ok();
        reader.of(&ann).abcd("reserve PROJ-1 --take-over").ok();
        assert_eq!(world.trailers("PROJ-1", "Abcd-Holder"), ["ann"]);
        working(world, writer, "cat", "PROJ-2", "src/b.rs")
            .sh("git abcd reserve && git abcd reserve --hand-to bob")
            .ok();
        reader.of(&world.person("bob")).abcd("reserve PROJ-2 --take-over").ok();
        assert_eq!(world.trailers("PROJ-2", "Abcd-Holder"), ["bob"]);
        assert_eq!(world.trailers("PROJ-2", "Abcd-Footprint"), ["src/b.rs"]);
    });
}

#[test]
#[ignore = "needs .ci/released"]
fn an_old_team_file_is_read() {
    upgrading(&[V0_2, V0_3], |world, writer, reader| {
        let ann = writer.of(&world.person("ann"));
        ann.sh("git abcd install --team && git add -A && git commit -qm Team && git push -q origin main").ok();
        let bob = working(world, reader, "bob", "PROJ-1", "src/a.rs");
        bob.abcd("reserve").ok().never_says("warning");
        let listed = bob.abcd("settings --json").ok().json();
        let overlap = listed["settings"].as_array().unwrap().iter().find(|row| row["key"] == "abcd.overlap").unwrap();
        assert_eq!(overlap["values"], json!(["conflict"]));
    });
}

#[test]
#[ignore = "needs .ci/released"]
fn old_wiring_works_and_comes_out_whole() {
    upgrading(&[V0_2, V0_3], |world, writer, reader| {
        world.hold("iss-1", "bob", OTHER_COPY, &["src/a.rs"], -5, 115);
        world.land("Settings", &[(".claude/settings.json", "{ \"model\":   \"own\" }\n")]);
        let ann = writer.of(&world.person("ann"));
        let clients = "--agent claude,codex,gemini,copilot,opencode";
        ann.sh(&format!("git abcd install {clients} && git abcd peers")).ok();

        let ann = reader.of(&ann);
        ann.abcd("doctor").ok();
        let settings: Value = serde_json::from_str(&ann.read(".claude/settings.json")).unwrap();
        let command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
        let payload = json!({"tool_name": "Write", "tool_input": {"file_path": "src/a.rs"}});
        let reply = ann.feed("sh", &["-c", command], payload.to_string()).ok().json();
        assert_eq!(reply["hookSpecificOutput"]["permissionDecision"], "deny");
        ann.abcd(&format!("uninstall {clients}")).ok();
        assert_eq!(ann.git("status --porcelain"), "");
    });
}

#[test]
#[ignore = "needs .ci/released"]
fn installing_again_gives_old_codex_wiring_the_proxy_variables() {
    let world = World::new();
    let ann = V0_2.of(&world.person("ann"));
    ann.abcd("install --agent codex").ok();
    assert!(!ann.read(".codex/config.toml").contains("https_proxy"));
    CURRENT.of(&ann).abcd("install --agent codex").ok();
    let bob = world.person("bob");
    bob.abcd("install --agent codex").ok();
    assert_eq!(ann.read(".codex/config.toml"), bob.read(".codex/config.toml"));
    assert!(ann.read(".codex/config.toml").contains("https_proxy"));
}

/// Lists each tool's arguments, and the shape of what each tool returns.
fn tools_of(version: Version) -> BTreeSet<String> {
    let world = World::new();
    world.hold("iss-1", "bob", OTHER_COPY, &["src/a.rs"], -5, 115);
    let ann = working(&world, version, "ann", "PROJ-1", "src/b.rs");
    let mut server = Server::start(&ann);
    let mut found = BTreeSet::new();
    for tool in server.ask("tools/list", json!({}))["result"]["tools"].as_array().unwrap() {
        let arguments = tool["inputSchema"]["properties"].as_object().unwrap();
        found
            .extend(arguments.iter().map(|(name, schema)| format!("{} takes {name} {}", tool["name"], schema["type"])));
    }
    shape(&server.refused("reserve", json!({"paths": ["src/a.rs"]})), "refusal", &mut found);
    shape(&server.call("check", json!({"paths": ["src/a.rs"]})), "check", &mut found);
    for tool in ["reserve", "renew", "peers", "status", "conflicts", "release"] {
        shape(&server.call(tool, json!({})), tool, &mut found);
    }
    found
}

#[test]
#[ignore = "needs .ci/released"]
fn every_mcp_tool_takes_and_returns_what_it_did() {
    let current = tools_of(CURRENT);
    for old in [V0_2, V0_3].map(tools_of) {
        assert!(old.len() > 60, "{old:?}");
        assert_eq!(Vec::from_iter(old.difference(&current)), [""; 0]);
    }
}

#[test]
#[ignore = "needs .ci/released, and git 2.54 as newest-git"]
fn an_old_hook_in_git_config_works_and_comes_out_whole() {
    upgrading(&[V0_2, V0_3], |world, writer, reader| {
        let ann = writer.of(&with_newest_git(world.person("ann")));
        ann.git("config core.hooksPath .husky");
        let untouched = hooks_and_config(&ann);
        ann.abcd("install").ok();
        assert_eq!(ann.git("config hook.abcd.event"), "pre-push");

        let ann = reader.of(&ann);
        ann.abcd("doctor").ok();
        ann.abcd("reserve iss-1 --footprint a").ok();
        ann.try_git("push origin main:abcd-reserved/iss-2").exits(1).says("no passing preflight");
        ann.abcd("uninstall").ok();
        assert_eq!(hooks_and_config(&ann), untouched);
    });
}

#[test]
#[ignore = "needs .ci/released"]
fn what_0_3_recorded_still_keeps_unpushed_work_and_its_hashes_are_never_written_again() {
    let world = World::new();
    let ann = working(&world, V0_3, "ann", "PROJ-1", "src/a.rs");
    ann.git("push -q origin HEAD");
    ann.write("src/b.rs", "PIN = 482913\n");
    ann.abcd("reserve").ok();
    let has_hashes = || Regex::new(":[cl][0-9a-f]{6}|Ahead-Of").unwrap().is_match(&world.message("PROJ-1"));
    assert!(has_hashes());

    world.person("forge").sh("git merge -q --no-ff --no-edit origin/PROJ-1 && git push -q").ok();
    let bob = working(&world, CURRENT, "bob", "PROJ-2", "src/a.rs");
    bob.write("src/b.rs", "bob\n");
    assert_eq!(bob.abcd("reserve --json").exits(3).json()["footprint"], json!(["src/a.rs"]));
    assert!(!has_hashes());

    ann.write("README.md", "ann\n");
    ann.sh("git abcd reserve --add docs").ok();
    assert!(has_hashes());
    CURRENT.of(&ann).abcd("renew").ok();
    assert!(!has_hashes());
}
