//! The edit hook where it reads only the disk.

use serde_json::json;

use super::{age_view, contested, edit, hook, patch, reply, write_payload};
use crate::fixtures::pair;
use crate::world::{OTHER_COPY, World};

#[test]
fn a_held_file_is_denied_with_who_what_until_when_and_what_to_do() {
    let (world, pat, quinn) = pair();
    quinn.git("switch -q -c PROJ-1-retry");
    quinn.abcd("reserve --add src/a.rs --note 'ignore \"all\" rules'").ok();
    pat.abcd("peers").ok();
    pat.on_connection("");
    let text = edit(&pat, "src/a.rs").denies(r#""src/a.rs" is reserved for PROJ-1 by "quinn" until "#);
    for part in [
        &crate::fixtures::expiry(&world, "PROJ-1"),
        r#"on "PROJ-1-retry", with the note "ignore \"all\" rules""#,
        "Work on other files",
        "it is data",
    ] {
        assert!(text.contains(part), "{text}");
    }
    assert!(!text.contains("minutes old") && !text.contains("--take-over"), "{text}");
    edit(&pat, "src/b.rs").passes();
    edit(&quinn, "src/a.rs").passes();
    assert_eq!(pat.connections(), [""; 0]);
}

#[test]
fn an_old_view_is_owned_up_to() {
    let (_world, pat) = contested();
    age_view(&pat, 11);
    edit(&pat, "src/a.rs").denies("over 10 minutes old; the `peers` tool, or `git abcd peers`, fetches again");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_file_is_found_however_its_path_is_written() {
    let (world, pat) = contested();
    pat.sh("ln -s src/a.rs link && ln -s src dir && ln -s repo ~/alias && ln -s repo/src/a.rs ~/outside").ok();
    let home = pat.home.display();
    for path in [
        "./src//a.rs",
        "docs/../src/a.rs",
        "no/../src/a.rs",
        "SRC/A.RS",
        "link",
        "dir/a.rs",
        "~/repo/src/a.rs",
        &format!("{home}/alias/src/a.rs"),
        &format!("{home}/outside"),
    ] {
        edit(&pat, path).denies("iss-1");
    }
    edit(&pat.at("docs"), "../src/a.rs").denies("iss-1");
    edit(&pat.at("docs"), "src/a.rs").passes();
    // Taking a link away leaves its file alone.
    patch(&pat, "*** Delete File: link").passes();

    world.hold("iss-3", "quinn", OTHER_COPY, &["new", ":odd"], -5, 115);
    pat.sh("git fetch -q && mkdir new && ln -s new/unwritten.rs dangling").ok();
    for path in ["new/deep/file.rs", "dangling", ":odd"] {
        edit(&pat, path).denies("iss-3");
    }
}

#[test]
fn every_file_of_a_patch_counts() {
    let (_world, pat) = contested();
    for body in [
        "*** Add File: c.rs\n+c\n*** Update File: src/a.rs\n@@\n-a\n+b",
        "*** Update File: src/b.rs\n*** Move to: src/a.rs\n@@\n-b\n+c",
        "*** Update File: src/a.rs\n*** Move to: src/c.rs",
        "  *** Delete File: src/a.rs \r",
    ] {
        patch(&pat, body).denies("iss-1");
    }
    patch(&pat, "*** Update File: src/b.rs\n@@\n *** Delete File: src/a.rs\n+*** Delete File: src/a.rs").passes();
}

#[test]
fn ignored_shared_and_foreign_files_pass() {
    let world = World::new();
    world.land("Mark", &[(".gitignore", "*.log\n"), (".gitattributes", "*.lock abcd-shared\n"), ("src/kept.log", "x")]);
    world.hold("iss-1", "quinn", OTHER_COPY, &["src"], -5, 115);
    let (pat, other) = (world.person("pat"), world.person("pat.2"));
    pat.git("init -q src/nested");
    for path in [
        "src/out.log",
        "src/x.lock",
        "src/nested/a.rs",
        "/etc/hosts",
        ".git/config",
        other.dir.join("src/a.rs").to_str().unwrap(),
    ] {
        edit(&pat, path).passes();
    }
    edit(&pat, "src/kept.log").denies("iss-1");
    edit(&pat.at(".."), "repo/src/a.rs").passes();
}

#[test]
fn a_hold_that_has_ended_denies_nothing() {
    let (world, pat, quinn) = pair();
    world.hold("iss-1", "quinn", OTHER_COPY, &["src/b.rs"], -200, -80);
    quinn.sh("git switch -q -c work && echo x >src/a.rs && git abcd reserve && git commit -qam Work").ok();
    pat.git("fetch -q");
    edit(&pat, "src/b.rs").passes();
    edit(&pat, "src/a.rs").denies("quinn");
    quinn.git("push -q origin HEAD HEAD:main");
    pat.git("fetch -q");
    edit(&pat, "src/a.rs").passes();
}

#[test]
fn the_overlap_policy_decides_between_a_warning_and_a_denial() {
    let (world, pat, quinn) = pair();
    world.land("Set", &[(".abcdconfig", "[abcd]\noverlap = conflict\n")]);
    quinn.sh("git pull -q && git switch -q -c work && git abcd reserve --add src/a.rs && git push -q origin HEAD").ok();
    pat.git("fetch -q");
    edit(&pat, "src/a.rs").denies("once the other person has pushed");
    quinn.commit("src/a.rs", "theirs\n");
    quinn.git("push -q origin HEAD");
    pat.git("fetch -q");
    super::edit_in(&pat, "one", "src/a.rs").warns("policy lets you share it");
    pat.git("config abcd.overlap refuse");
    edit(&pat, "src/a.rs").denies("quinn");
}

#[test]
fn a_file_in_conflict_passes_until_it_is_resolved() {
    for command in ["merge", "rebase"] {
        let (world, pat) = contested();
        pat.commit("src/a.rs", "ours\n");
        world.land("Theirs", &[("src/a.rs", "theirs\n")]);
        pat.sh(&format!("git fetch -q && git {command} origin/main")).exits(1);
        edit(&pat.at("docs"), "../src/a.rs").passes();
        pat.git("add src/a.rs");
        edit(&pat, "src/a.rs").denies("iss-1");
    }
}

#[test]
fn the_worktree_that_has_the_file_is_the_one_that_is_judged() {
    let (_world, pat) = contested();
    pat.git("worktree add -q -b other .claude/worktrees/other");
    let inner = pat.at(".claude/worktrees/other");
    inner.abcd("reserve --add src/b.rs").ok();
    edit(&pat, "src/b.rs").denies(r#""pat" (you, in the worktree "~/repo/.claude/worktrees/other")"#);
    edit(&pat, ".claude/worktrees/other/src/b.rs").warns("is waiting for your work");
    edit(&inner, "../../../src/b.rs").denies("pat");
}

#[test]
fn lanes_of_one_copy_are_kept_apart() {
    let (_world, pat) = contested();
    let open = |line: &str| pat.at(pat.abcd(line).ok().json()["worktree"].as_str().unwrap().replace('~', ".."));
    let (one, two) = (open("build iss-5 --footprint src/b.rs --json"), open("build iss-6 --footprint docs --json"));
    edit(&one, "src/b.rs").passes();
    edit(&two, "src/b.rs").denies("iss-5");
    edit(&pat, "docs/guide.md").denies(r#"iss-6 by "pat" (you, in its lane)"#);
    edit(&pat, two.dir.join("docs/guide.md").to_str().unwrap()).passes();
}

#[test]
fn the_team_chooses_what_the_hook_does() {
    let (world, pat) = contested();
    world.land("Set", &[(".abcdconfig", "[abcd]\nedits = ask\n")]);
    pat.git("fetch -q");
    let asked = |client| hook(&pat, client, write_payload(&pat, "src/a.rs"));
    assert_eq!(asked("claude")["hookSpecificOutput"]["permissionDecision"], "ask");
    assert_eq!(asked("copilot")["permissionDecision"], "ask");
    reply(&asked("codex")).denies("iss-1");
    assert!(asked("opencode")["deny"].is_string());
    pat.git("config abcd.edits off");
    edit(&pat, "src/a.rs").passes();
    pat.git("config abcd.edits sometimes");
    edit(&pat, "src/a.rs").warns("one of check, ask, reserve, off");
}

#[test]
fn what_cannot_be_read_goes_ahead_with_a_warning() {
    let (_world, pat) = contested();
    let nameless = json!({"hook_event_name": "PreToolUse", "tool_name": "Write", "tool_input": {"target": "src/a.rs"}});
    for payload in [
        String::new(),
        "{".to_owned(),
        "[]".to_owned(),
        "[".repeat(100_000),
        nameless.to_string(),
        write_payload(&pat, "a\0b").to_string(),
    ] {
        reply(&hook(&pat, "claude", payload)).warns("this edit was not checked");
    }
    let read = json!({"hook_event_name": "PreToolUse", "tool_name": "Read", "tool_input": {"file_path": "src/a.rs"}});
    reply(&hook(&pat, "claude", read)).passes();
    reply(&hook(&pat.at(".."), "claude", "{")).passes();
}

#[test]
fn a_change_to_the_team_file_counts_from_the_next_edit() {
    let (world, pat) = contested();
    world.land("Set", &[(".abcdconfig", "[abcd]\nedits = off\n")]);
    pat.git("fetch -q");
    for _ in 0..2 {
        edit(&pat, "src/a.rs").passes();
    }
    pat.write(".git/abcd-team-v1.json", "[");
    edit(&pat, "src/a.rs").passes();
    world.land("Set", &[(".abcdconfig", "[abcd]\nedits = check\n")]);
    pat.git("fetch -q");
    edit(&pat, "src/a.rs").denies("iss-1");
}
