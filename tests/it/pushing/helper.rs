//! `abcd::<url>` behaves as the URL does without it.

use super::{empty_commit, guarded};
use crate::world::{OTHER_COPY, Person, World};

/// Runs each line in two like worlds, one reached directly and one through the helper, and compares
/// the exit, the output and the refs on both sides. `$URL` is origin and `$ORIGIN` its directory.
fn same_as_without(init: &str, steps: &[(&str, i32)]) {
    let [direct, helped] = ["", "abcd::"].map(|prefix| {
        let world = World::empty(init);
        let person = world.origin.at(&world.root).with("URL", &format!("{prefix}{}", world.url()));
        let person = person.with("ORIGIN", world.origin.dir.to_str().unwrap());
        let person = ["AUTHOR", "COMMITTER"]
            .iter()
            .fold(person, |person, role| person.with(&format!("GIT_{role}_DATE"), "2026-01-01T00:00:00Z"));
        person
            .sh("git config --global abcd.allowRewrite '*' && git init -q seed $(git -C $ORIGIN rev-parse --show-object-format | sed s/^/--object-format=/) &&
                 cd seed && for n in 1 2 3 4; do echo $n >f && git add f && git commit -qm $n && git tag -am $n v$n; done &&
                 git push -q --tags $ORIGIN main main~2:refs/heads/old && mkdir ../work")
            .ok();
        (person.at("work"), world)
    });
    for &(line, exit) in steps {
        let [expected, got] = [&direct, &helped].map(|(person, _)| {
            let run = person.sh(line);
            assert_eq!(run.code, exit, "{line}\n{}{}", run.stdout, run.stderr);
            let state = "git for-each-ref; git rev-list --all; git symbolic-ref HEAD; git -C $ORIGIN for-each-ref";
            let printed = run.stdout.lines().filter(|line| !line.starts_with("To ") && *line != "Done");
            (printed.collect::<Vec<_>>().join("\n"), person.sh(state).stdout)
        });
        assert_eq!(got, expected, "{line}");
    }
}

const CLONE: (&str, i32) = ("git clone -q $URL .", 0);

#[test]
fn clone_fetch_pull_and_prune_give_the_same_refs() {
    for init in ["", "--object-format=sha256"] {
        same_as_without(
            init,
            &[
                ("git ls-remote --symref $URL", 0),
                CLONE,
                (
                    "cd ../seed && git commit -qm 5 --allow-empty && git tag -am 5 v5 && git push -q --tags $ORIGIN main :old",
                    0,
                ),
                ("git pull -q --prune && git fsck", 0),
                ("git fetch origin nothing", 128),
                ("git commit -qm 6 --allow-empty && git push --porcelain", 0),
            ],
        );
    }
}

#[test]
fn shallow_clones_deepen_the_same() {
    same_as_without(
        "",
        &[
            ("git clone -q --depth 1 $URL .", 0),
            // Git 2.39 finds the tags of a deepened history only at the next fetch through a helper.
            ("git fetch -q --deepen 1 && git fetch -q", 0),
            ("git clone -q --single-branch -b old $URL ../one && git -C ../one fsck && git -C ../one tag", 0),
            ("git fetch -q --depth 3 && git fetch -q", 0),
            ("git commit -qm 5 --allow-empty && git push --porcelain", 0),
            ("git fetch -q --unshallow && git fetch -q && git fsck", 0),
        ],
    );
}

#[test]
fn a_source_may_be_any_revision() {
    same_as_without(
        "",
        &[
            CLONE,
            ("git push --porcelain origin HEAD~1:refs/heads/a @:b ':/2:refs/heads/c' v1^{}:refs/heads/d", 0),
            ("git push --porcelain origin $(git rev-parse --short HEAD):refs/heads/e HEAD:f:refs/blobs/f", 0),
            ("git checkout -q --detach HEAD~1 && git push --porcelain origin HEAD:old", 0),
        ],
    );
}

#[test]
fn dry_runs_forces_leases_deletions_and_tags_mean_the_same() {
    same_as_without(
        "",
        &[
            CLONE,
            ("git push --porcelain --dry-run origin main:new :old", 0),
            ("git push --quiet origin main:quietly", 0),
            ("git push --porcelain origin v1^{}:old", 1),
            ("git push --porcelain --force-with-lease=old:v3^{} origin v1^{}:old", 1),
            ("git push --porcelain --force-with-lease origin v1^{}:old", 0),
            ("git push --porcelain --force-with-lease=new: origin main:new", 0),
            ("git push --porcelain --force origin v2^{}:new", 0),
            ("git push --porcelain --force-with-lease=new:main origin :new", 1),
            ("git push --porcelain origin :new :v1", 0),
            ("git push --porcelain origin :refs/heads/never-there", 0),
            ("git tag -f v2 main && git push --porcelain origin v2", 1),
            ("git push --porcelain origin +v2", 0),
            ("git push --porcelain --follow-tags -u origin main:topic", 0),
            ("git push --porcelain --mirror origin >/dev/null", 0),
        ],
    );
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn an_atomic_push_lands_whole_or_not_at_all() {
    let refuse_b = "printf '#!/bin/sh\\n[ $1 != refs/heads/b ]' >$ORIGIN/hooks/update && chmod +x $ORIGIN/hooks/update";
    same_as_without(
        "",
        &[
            CLONE,
            (refuse_b, 0),
            ("git push --porcelain --atomic origin main:a main:b", 1),
            ("git push --porcelain origin main:a main:b", 1),
            ("cd ../seed && git commit -qm theirs --allow-empty && git push -q $ORIGIN main", 0),
            ("git push --atomic origin main main:c", 1),
            ("git push --porcelain origin main main:c", 1),
            ("git push --porcelain --atomic origin main:d main:e", 0),
            ("git -C $ORIGIN config receive.advertiseAtomic false; ! git push --atomic origin main:f main:g", 0),
        ],
    );
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn push_options_arrive_once_and_as_typed() {
    let log = r#"printf '#!/bin/sh\nenv | grep ^GIT_PUSH_OPTION | sort >options' >$ORIGIN/hooks/pre-receive"#;
    same_as_without(
        "",
        &[
            CLONE,
            ("! git push -o early origin main:a", 0),
            (log, 0),
            ("chmod +x $ORIGIN/hooks/pre-receive && git -C $ORIGIN config receive.advertisePushOptions true", 0),
            (r#"git push -q -o ci.skip -o 'title=é "x" \ y' origin main:a && grep title $ORIGIN/options"#, 0),
            ("git config push.pushOption set && git push -q origin main:b && cat $ORIGIN/options", 0),
            ("git config push.gpgSign true && git push --porcelain --no-signed origin main:c", 0),
            ("! git push origin main:d", 0),
        ],
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_branch_name_need_not_be_utf8() {
    same_as_without(
        "",
        &[
            (r"git -C $ORIGIN branch $(printf 'caf\351') main", 0),
            CLONE,
            (r"git branch $(printf 'th\351') && git push --porcelain origin $(printf 'th\351 :caf\351')", 0),
        ],
    );
}

#[test]
fn a_partial_clone_through_the_helper_is_usable() {
    let world = World::new();
    let pat = world.origin.at(&world.root);
    pat.git(&format!("clone --filter=blob:none abcd::{} partial", world.url()));
    world.land("More", &[("more", "more\n")]);
    pat.at("partial").git("pull");
    assert_eq!(pat.read("partial/more"), "more\n");
}

#[test]
fn an_empty_remote_is_cloned_and_filled() {
    let world = World::empty("");
    let outside = world.origin.at(&world.root);
    outside.git(&format!("clone abcd::{} pat", world.url()));
    let pat = outside.at("pat");
    pat.commit("a", "a\n");
    pat.git("push origin HEAD:main");
    pat.abcd("reserve iss-1 iss-2 --footprint a").ok();
    assert_eq!(world.refs().lines().count(), 3);
}

/// Moves origin's `branch` to `to` once the helper has listed the refs, just before it pushes.
fn move_meanwhile(world: &World, person: &Person, branch: &str, to: &str) {
    let origin = world.origin.dir.display();
    person.on_connection(&format!("[ $KIND = upload ] || git -C {origin} update-ref refs/heads/{branch} {to}"));
}

#[test]
fn a_forced_push_replaces_only_the_tip_that_was_judged() {
    let world = World::new();
    let pat = guarded(&world, "pat");
    pat.commit("mine", "mine\n");
    let theirs = world.origin.git("commit-tree main^{tree} -p main -m Theirs");
    move_meanwhile(&world, &pat, "main", &theirs);
    pat.try_git("push --force origin main").exits(1).says("stale info");
    assert_eq!(world.origin.git("rev-parse main"), theirs);
}

#[test]
fn a_race_lost_behind_the_helper_is_a_back_off() {
    let world = World::new();
    let pat = guarded(&world, "pat");
    let theirs = world.hold("iss-1", "quin", OTHER_COPY, &["a"], 0, 120);
    world.origin.git("branch -D abcd-reserved/iss-1");
    move_meanwhile(&world, &pat, "abcd-reserved/iss-1", &theirs);
    pat.abcd("reserve iss-1 --footprint a").exits(3).says("quin");
}

#[test]
fn the_users_hook_runs_once_under_the_guard() {
    let world = World::new();
    let pat = world.person("pat");
    pat.script(".git/hooks/pre-push", "echo ran >>~/ran");
    pat.abcd("install --guard").ok();
    pat.git("push origin main:topic");
    pat.git(&format!("push origin {}:refs/heads/abcd-reserved/iss-1", empty_commit(&pat, None, "one")));
    assert_eq!(pat.read("../ran"), "ran\n");
}

#[test]
fn a_url_that_fails_or_leads_back_to_the_helper_is_an_error() {
    let world = World::new();
    let pat = world.person("pat");
    pat.try_git("push abcd::../nowhere main").exits(128).says("does not appear to be a git repository");
    pat.try_git(&format!("ls-remote abcd::abcd::{}", world.url())).exits(128).says("leads back");
    for rule in ["insteadOf", "pushInsteadOf"] {
        let looped = pat.try_git(&format!("-c url.abcd::file://.{rule}=file:// push origin main:topic"));
        assert_ne!(looped.says("leads back").code, 0);
    }
}
