//! The hook and the server run outside the sandbox, so nothing that the agent can write may name a command.

use serde_json::json;

use super::server::Server;
use super::{edit, footprint, hook, reply, reserving, write_payload};
use crate::world::Person;

const TRAP: &str = "touch ~/ran";

/// Makes `dir` a repository in which most git commands run the trap.
fn plant(person: &Person, dir: &str) {
    let there = person.at(dir);
    there.write(".gitattributes", "* filter=trap\n");
    there.sh("git init -q && git add -A && git commit -qm Start && git remote add origin ssh://host.invalid/x").ok();
    there.write(".git/abcd/installed", "");
    for key in ["core.fsmonitor", "core.sshCommand", "filter.trap.clean"] {
        there.git(&format!("config {key} '{TRAP}; false'"));
    }
    there.sh("git config abcd.edits reserve && touch -d tomorrow .gitattributes").ok();
}

#[track_caller]
fn assert_nothing_ran(person: &Person) {
    assert!(!person.home.join("ran").exists());
}

#[test]
fn no_git_runs_in_a_nested_repository() {
    let (world, pat) = reserving();
    plant(&pat, "nested");
    edit(&pat, "nested/a.rs").passes();
    // Claude Code runs its hook wherever the model has gone.
    let inside = pat.at("nested").with("CLAUDE_PROJECT_DIR", pat.dir.to_str().unwrap());
    edit(&inside, "a.rs").passes();
    edit(&inside, "../src/a.rs").denies("iss-1");
    let mut server = Server::start(&pat);
    for place in ["nested", "..", world.person("quinn").dir.to_str().unwrap()] {
        assert_eq!(server.refused("reserve", json!({"worktree": place}))["code"], "bad-path");
    }
    assert_nothing_ran(&pat);
    assert_eq!(world.tip("PROJ-2"), None);
    pat.at("nested").git("status");
    assert!(pat.home.join("ran").exists());
}

#[test]
fn a_repository_that_is_planted_among_tracked_files_counts_for_nothing() {
    let (_world, pat) = reserving();
    plant(&pat, "src");
    edit(&pat, "src/a.rs").denies("iss-1");
    reply(&hook(&pat.at("src"), "codex", write_payload(&pat.at("src"), "a.rs"))).denies("iss-1");
    assert_nothing_ran(&pat);
}

#[test]
fn neither_a_submodule_nor_a_worktree_that_has_been_redirected_is_entered() {
    let (_world, pat) = reserving();
    plant(&pat, "module");
    pat.sh("git add module && git commit -qm Module && git worktree add -q ../second && rm -f ../second/.git ~/ran")
        .ok();
    plant(&pat, "../second");
    let mut server = Server::start(&pat);
    for tool in ["status", "check", "conflicts", "reserve"] {
        server.call(tool, json!({}));
    }
    assert_eq!(server.refused("status", json!({"worktree": "../second"}))["code"], "bad-path");
    edit(&pat, "../second/src/b.rs").passes();
    assert_nothing_ran(&pat);
}

#[test]
fn no_hook_that_the_agent_can_write_runs() {
    let (world, pat) = reserving();
    for name in ["pre-push", "reference-transaction", "post-index-change", "monitor"] {
        pat.script(format!("hooks/{name}"), TRAP);
    }
    pat.sh("rm .git/hooks/pre-push && ln -s ../../hooks/pre-push .git/hooks/").ok();
    edit(&pat, "src/b.rs").passes();
    pat.sh("git config core.hooksPath hooks && git config core.fsmonitor hooks/monitor").ok();
    pat.sh("git config hook.own.command hooks/pre-push && git config hook.own.event pre-push").ok();
    edit(&pat, "README.md").passes();
    let mut server = Server::start(&pat);
    server.call("reserve", json!({"paths": ["c.rs"]}));
    server.call("conflicts", json!({}));
    assert_eq!(footprint(&world, "PROJ-2"), "README.md c.rs src/b.rs");
    assert_nothing_ran(&pat);
}

#[test]
fn a_worktree_of_a_bare_clone_is_served_where_bare_repositories_must_be_named() {
    let (world, pat) = reserving();
    pat.at("..")
        .sh(&format!(
            "git clone -q --bare {} bare.git && git -C bare.git worktree add -q ../tree -b PROJ-4",
            world.url()
        ))
        .ok();
    let tree = pat.at("../tree");
    tree.sh("git abcd install && git config abcd.edits reserve").ok();
    let tree = tree
        .with("GIT_CONFIG_COUNT", "1")
        .with("GIT_CONFIG_KEY_0", "safe.bareRepository")
        .with("GIT_CONFIG_VALUE_0", "explicit");
    edit(&tree, "src/b.rs").passes();
    edit(&tree, "src/a.rs").denies("iss-1");
    assert_eq!(footprint(&world, "PROJ-4"), "src/b.rs");
}
