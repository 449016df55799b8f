//! Which record a branch is reserved under.

use super::{on_branch, paths, record, reserve};
use crate::fixtures::{alone, ledger, refused};
use crate::world::World;

#[test]
fn the_name_gives_the_record_and_the_hold_names_the_branch() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "feature/PROJ-12-retry");
    pat.abcd("reserve").ok().says("reserved PROJ-12 for pat").says("files: none yet");
    assert_eq!(world.trailers("PROJ-12", "Abcd-Branch"), ["feature/PROJ-12-retry"]);
    assert_eq!(world.trailers("PROJ-12", "Abcd-Pushed-To"), ["remote"]);
    let quinn = on_branch(&world, "quinn", "PROJ-12-too");
    refused(&world, &quinn, "reserve", 3).says("by pat").says("feature/PROJ-12-retry").says("wip-<name> --changed");
    reserve(&quinn, "wip-other --changed");
    assert_eq!(record(&quinn), "wip-other");
}

#[test]
fn any_other_name_gives_a_wip_id_of_the_persons_own() {
    let world = World::new();
    let [pat, quinn] = ["pat", "quinn"].map(|name| record(&on_branch(&world, name, "Fix_it")));
    assert!(pat.starts_with("wip-fix-it-") && quinn.starts_with("wip-fix-it-") && pat != quinn);
    let laptop = on_branch(&world, "pat.2", "Fix_it");
    refused(&world, &laptop, "reserve", 3).says(&format!("reserve {pat} --take-over"));
    assert_eq!(reserve(&laptop, "--take-over")["record"], pat);
}

#[test]
fn so_does_a_name_whose_record_is_finished_or_is_for_another_branch() {
    let world = ledger(1);
    world.land("Finish", &[(".abcd/work/issues/resolved/iss-3.md", "Done\n")]);
    let pat = on_branch(&world, "pat", "iss-3-more");
    assert!(record(&pat).starts_with("wip-iss-3-more-"));
    for (branch, again) in [("PROJ-1-a", "PROJ-1-b"), ("fix/iss-1", "iss-1-too")] {
        pat.git(&format!("switch -q -c {branch} main"));
        assert!(!record(&pat).starts_with("wip-"));
        pat.git(&format!("switch -q -c {again}"));
        assert!(record(&pat).starts_with("wip-"));
    }
    // Beside the Go tool a hold says nothing that was not asked for.
    assert_eq!(world.message("iss-1").lines().filter(|line| line.starts_with("Abcd-")).count(), 5);
}

#[test]
fn the_record_is_followed_through_a_rename_a_rebase_and_a_bisect() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "first");
    pat.commit("src/a.rs", "mine\n");
    pat.commit("src/b.rs", "mine\n");
    let id = record(&pat);
    pat.git("branch -m PROJ-9-second");
    assert_eq!(record(&pat), id);
    assert_eq!(world.trailers(&id, "Abcd-Branch"), ["PROJ-9-second"]);
    pat.try_git("rebase -q -x false main").exits(1);
    assert_eq!(record(&pat), id);
    pat.sh("git rebase --abort && git bisect start HEAD main").ok();
    assert_eq!((record(&pat), pat.git("branch --show-current")), (id, String::new()));
}

#[test]
fn on_the_default_branch_and_a_detached_head_each_copy_has_one_record() {
    let (world, pat) = alone();
    pat.stage("notes", "x");
    let id = record(&pat);
    pat.git("switch -q --detach");
    assert_eq!(record(&pat), id);
    assert!(
        id.starts_with("wip-main-")
            && world.trailers(&id, "Abcd-Branch").is_empty()
            && !id.contains(&pat.copy_key()[..6])
    );
    assert_ne!(record(&world.person("pat.2")), id);

    // The work may move on to a branch.
    pat.git("switch -q -c PROJ-1");
    assert_eq!(paths(&reserve(&pat, "")["footprint"]), "notes");
}

#[test]
fn the_branch_is_named_as_it_is_pushed_and_where() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "local");
    pat.git("push -q -u origin local:pat/remote");
    assert_eq!(reserve(&pat, "")["branch"], "pat/remote");
    pat.sh(
        "git clone -q --bare . ../fork.git && git remote rename origin upstream && git remote add origin ../fork.git",
    )
    .ok();
    pat.sh("git config abcd.remote upstream && git switch -q -c forked upstream/main").ok();
    let held = reserve(&pat, "");
    assert!(held["branch"] == "forked" && held["on_fork"] == true);
}

#[test]
fn a_trailer_that_is_no_branch_or_is_the_default_one_is_ignored() {
    let (world, pat) = alone();
    reserve(&pat, "iss-1 --footprint a");
    let plain = world.message("iss-1");
    assert!(!plain.contains("Abcd-Base") && !plain.contains("Abcd-Branch"));
    for name in ["main", "--upload-pack=x", "a..b", "a*"] {
        world.forge("iss-1", &plain.replace("Assisted", &format!("Abcd-Branch: {name}\nAssisted")), 0);
        let row = crate::fixtures::row(&pat, "iss-1");
        assert!(row["state"] == "live" && row["branch"].is_null(), "{name}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn commands_with_no_id_mean_this_branchs_record() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "topic");
    for line in ["reserve --renew", "reserve --release", "fence", "log"] {
        refused(&world, &pat, line, 2).says("this branch has no reservation");
    }
    reserve(&pat, "iss-7 --footprint a");
    pat.abcd("reserve --renew --lease 3h").ok().says("renewed iss-7");
    pat.abcd("fence").ok().says("renewed iss-7");
    pat.abcd("run -- sh -c 'echo $ABCD_RECORD | tee new >scratch && git add new'").ok().says("added \"new\"");
    assert_eq!(
        (pat.read("new").as_str(), world.trailers("iss-7", "Abcd-Footprint").join(" ").as_str()),
        ("iss-7\n", "a new")
    );
    pat.abcd("run -- false").exits(1);
    pat.abcd("reserve --release").ok().says("released iss-7");
    pat.abcd("log").ok().says("released");
}

#[test]
fn all_of_a_copys_holds_are_renewed_or_released_in_one_push() {
    let (world, pat) = alone();
    pat.abcd("reserve --release --all").ok().says("has no reservation");
    reserve(&pat, "iss-1 --footprint a");
    reserve(&pat, "PROJ-2 --footprint b");
    reserve(&world.person("pat.2"), "iss-3 --footprint c");
    pat.git("fetch");
    pat.on_connection("");
    assert_eq!(reserve(&pat, "--renew --all --lease 5h")["reservations"].as_array().unwrap().len(), 2);
    reserve(&pat, "--release --all");
    assert_eq!(pat.connections(), ["receive"; 2]);
    assert_eq!(["iss-1", "PROJ-2", "iss-3"].map(|id| world.is_released(id)), [true, true, false]);
    refused(&world, &pat, "reserve --all", 2).says("--renew or --release");
}

#[test]
fn typed_paths_for_a_record_that_another_branch_had_before_name_this_branch() {
    for ending in ["git abcd reserve --release", "git abcd merged first"] {
        let world = World::new();
        let pat = on_branch(&world, "pat", "first");
        reserve(&pat, "PROJ-1 --footprint a");
        pat.sh(&format!("{ending} && git switch -qc second")).ok();
        assert_eq!(reserve(&pat, "PROJ-1 --footprint x")["branch"], "second");
    }
}
