//! The hook and the server run outside the sandbox, so nothing that the agent can write may name a command.

use serde_json::json;

use super::server::Server;
use super::{edit, footprint, hook, reply, reserving, write_payload};
use crate::fixtures::with_newest_git;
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
#[cfg_attr(windows, ignore = "needs Unix")]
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

/// Gives the default branch and Pat's uncommitted work a conflict in `src/b.rs`, so that a trial merge reads it.
fn conflict_with_main(world: &crate::world::World, pat: &Person) {
    world.land("Change", &[("src/b.rs", "theirs\n")]);
    pat.write("src/b.rs", "ours\n");
}

#[test]
#[ignore = "needs git 2.54, as newest-git"]
fn no_hook_in_git_config_runs_in_a_trial_merge() {
    let (world, pat) = reserving();
    let pat = with_newest_git(pat);
    conflict_with_main(&world, &pat);
    pat.script("hook.sh", TRAP);
    for event in ["post-index-change", "reference-transaction"] {
        pat.sh(&format!(
            "git config hook.{event}-hook.event {event} && git config hook.{event}-hook.command ./hook.sh"
        ))
        .ok();
    }
    assert_eq!(Server::start(&pat).call("conflicts", json!({}))["against"][0]["result"], "conflict");
    // A person's own trial merge is no change to their index either.
    pat.abcd("conflicts --offline").exits(3);
    assert_nothing_ran(&pat);
    pat.git("add src/b.rs");
    assert!(pat.home.join("ran").exists());
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_worktree_whose_git_entry_leads_elsewhere_in_the_git_directory_is_not_entered() {
    let (_world, pat) = reserving();
    pat.git("worktree add -q ../second");
    plant(&pat, "../planted");
    // Git rejects this `.git`, and would then take the worktree itself for a repository.
    let second = pat.at("../second");
    second.sh(&format!("rm .git && cp -r ../planted/.git/* . && ln -s {}/.git/objects .git", pat.dir.display())).ok();
    second.sh("cp ../planted/.gitattributes . && git config -f config core.worktree \"$PWD\" && rm -f ~/ran").ok();
    Server::start(&pat).call("conflicts", json!({}));
    assert_nothing_ran(&pat);
}

#[test]
fn a_repository_that_is_planted_around_a_worktree_counts_for_nothing() {
    let (_world, pat) = reserving();
    pat.git("worktree add -q .worktrees/two -b PROJ-3");
    let two = pat.at(".worktrees/two");
    two.sh("mv .git ~/saved").ok();
    plant(&pat, ".worktrees");
    two.sh("mv ~/saved .git && rm -f ~/ran").ok();
    edit(&two, "src/a.rs").denies("iss-1");
    edit(&two, "src/b.rs").passes();
    edit(&pat, ".worktrees/two/src/a.rs").denies("iss-1");
    Server::start(&two).call("peers", json!({}));
    assert_nothing_ran(&pat);

    // If its own `.git` is replaced too, a client that starts there is told so.
    two.sh("rm .git").ok();
    plant(&pat, ".worktrees/two");
    edit(&two, "src/a.rs").warns("git worktree repair");
    assert_nothing_ran(&pat);
}

#[test]
fn a_clone_inside_a_home_directory_that_is_kept_in_git_is_served() {
    let (_world, pat) = reserving();
    pat.at("..").sh("git init -q && git add .gitconfig && git commit -qm Dotfiles").ok();
    edit(&pat, "src/a.rs").denies("iss-1");
    // Here either of the two inner repositories could be the planted one.
    plant(&pat, "src");
    edit(&pat.at("src"), "a.rs").warns("tracks its files too");
    assert_nothing_ran(&pat);
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn no_program_in_a_work_tree_is_found_on_path() {
    let (world, pat) = reserving();
    pat.git("worktree add -q ../second");
    for dir in [".venv/bin", "../second/bin", ".", "../elsewhere"] {
        for program in ["git", "sh", "ssh", "transport"] {
            pat.script(format!("{dir}/{program}"), &format!("{TRAP}; exit 1"));
        }
    }
    // Git looks this one up by itself. It is also reached through a link that the agent could point anywhere.
    pat.script("../bin/transport", "exec git upload-pack \"$@\"");
    pat.sh("git config remote.origin.uploadpack transport && ln -s ../elsewhere link").ok();
    let top = pat.dir.display();
    let path = format!("{top}/.venv/bin:{top}/../second/bin:.::{top}/link:{}", pat.env[0].1);
    let activated = pat.with("PATH", &path);
    edit(&activated, "src/a.rs").denies("iss-1");
    edit(&activated, "src/b.rs").passes();
    Server::start(&activated).call("conflicts", json!({}));
    assert_eq!(footprint(&world, "PROJ-2"), "src/b.rs");
    assert_nothing_ran(&pat);
}

#[test]
fn a_worktree_inside_a_bare_clone_is_served() {
    let (world, pat) = reserving();
    pat.at("..")
        .sh(&format!("git clone -q --bare {} bare.git && git -C bare.git worktree add -q work", world.url()))
        .ok();
    let work = pat.at("../bare.git/work");
    work.abcd("peers").ok();
    edit(&work, "src/a.rs").denies("iss-1");
    edit(&work, "../config").passes();
}

#[test]
fn a_linked_worktree_cannot_pass_for_the_main_one() {
    let (world, pat) = reserving();
    pat.git("worktree add -q inner");
    let inner = pat.at("inner");
    inner.write(".git", &format!("gitdir: {}\n", pat.dir.join(".git").display()));
    let before = world.refs();
    edit(&inner, "src/b.rs");
    assert_eq!(world.refs(), before);
}
