//! `.abcdconfig`, and `git abcd settings`.

use serde_json::{Value, json};

use crate::fixtures::{alone, finds, hooked};
use crate::world::{Person, World};

const FILE: &str = ".abcdconfig";
const FROM_TEAM: &str = ".abcdconfig on origin/main";

/// A setting's values, and where they come from.
fn setting(person: &Person, key: &str) -> Value {
    let listing = person.abcd("settings --json").ok().json();
    let row = listing["settings"].as_array().unwrap().iter().find(|row| row["key"] == key).unwrap();
    json!([row["values"], row["source"]])
}

fn force_push(person: &Person, branch: &str) -> i32 {
    person.sh(&format!("git commit -q --allow-empty -m One && git push -q origin HEAD:refs/heads/{branch} && git commit -q --amend --allow-empty -m Two")).ok();
    let code = person.try_git(&format!("push -f origin HEAD:refs/heads/{branch}")).code;
    person.git("reset -q --hard origin/main");
    code
}

#[test]
fn it_is_read_from_the_default_branch_and_the_persons_config_wins_key_by_key() {
    let (world, pat) = alone();
    pat.commit(FILE, "[abcd]\nlease = 9h\n");
    assert_eq!(setting(&pat, "abcd.lease"), json!([["2h"], "default"]));
    world.land("Set", &[(FILE, "[abcd]\nlease = 4h\nkeys = PROJ\nkeys = OPS\nfootprints = refuse\n")]);
    pat.sh("git fetch && git config --global abcd.keys MINE").ok();
    assert_eq!(setting(&pat, "abcd.lease"), json!([["4h"], FROM_TEAM]));
    assert_eq!(setting(&pat, "abcd.keys"), json!([["MINE"], "git config (global)"]));
    pat.abcd("reserve mine-1 --footprint a").ok();
    assert_eq!(world.lease("MINE-1"), 240);
    pat.abcd("settings").ok().says("abcd.footprints").says("\"refuse\"").says("reservation.max_live");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn it_sets_no_command_remote_or_identity_and_includes_nothing() {
    let world = World::new();
    let included = world.root.join("included");
    world.origin.write(&included, "[abcd]\nlease = 5h\n");
    let keys = "preflight = touch ~/ran\nremote = other\nuser = eve\nautoMerge = true\nsign = true\nlater = 1";
    world.land(
        "Set",
        &[(FILE, &format!("[abcd]\n{keys}\n[core]\nsshCommand = x\n[include]\npath = {}\n", included.display()))],
    );
    let pat = hooked(&world, "pat");
    assert_eq!(pat.abcd("reserve iss-1 --footprint a").ok().says("for pat").stderr, "");
    assert_eq!((world.lease("iss-1"), setting(&pat, "abcd.autoMerge")), (120, json!([["false"], "default"])));
    pat.abcd("preflight").exits(2).says("is not set");
    let report = pat.abcd("doctor").ok();
    for key in [
        "abcd.preflight",
        "abcd.remote",
        "abcd.user",
        "abcd.automerge",
        "abcd.later",
        "core.sshcommand",
        "include.path",
    ] {
        assert!(report.stdout.contains(key), "{key}");
    }
}

#[test]
fn a_syntax_error_discards_it_whole_and_a_bad_value_only_its_key() {
    let world = World::new();
    world.land("Set", &[(FILE, "[abcd]\nallowRewrite = *\nlease = 4h\n[oops\nallowRewrite = !main\n")]);
    let pat = hooked(&world, "pat");
    pat.abcd("reserve iss-1 --footprint a").ok().says(&format!("{FROM_TEAM} is ignored: line 4"));
    assert_eq!((world.lease("iss-1"), force_push(&pat, "topic")), (120, 1));
    finds(&pat, &["settings"]);

    world.land("Mend", &[(FILE, "[abcd]\nlease = 4h\nfootprints = sometimes\n")]);
    pat.abcd("peers").ok();
    pat.abcd("reserve iss-2 --footprint b").ok().says("abcd.footprints in .abcdconfig on origin/main is \"sometimes\"");
    assert_eq!((world.lease("iss-2"), setting(&pat, "abcd.footprints")), (240, json!([["warn"], "default"])));
    finds(&pat, &["settings"]);
}

#[test]
fn it_is_read_however_an_editor_saved_it() {
    let (_world, pat) = alone();
    let text = "\u{feff}[ABCD]\r\n\u{a0} Keys\u{a0}= proj, ops ; ours\r\n";
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        std::fs::write(pat.dir.join(FILE), bytes).unwrap();
        pat.sh("git add -A && git commit -q -m Save && git push -q").ok();
        assert_eq!(setting(&pat, "abcd.keys"), json!([["proj", "ops"], FROM_TEAM]));
    }
}

#[test]
fn the_starter_allows_rewriting_all_but_the_default_branch_and_overwrites_nothing() {
    let (world, pat) = alone();
    pat.abcd("install --team --dry-run").ok().says("would write .abcdconfig");
    assert!(!pat.has(FILE));
    pat.abcd("install --team").ok().says("commit it");
    assert_eq!(force_push(&pat, "before"), 1);
    let starter =
        pat.read(FILE).replace("# lease", "lease").replace("# keys", "keys").replace("# footprints", "footprints");
    pat.write(FILE, &starter);
    pat.abcd("install --team").ok().says("left as it is");
    assert_eq!(pat.read(FILE), starter);
    pat.sh("git add -A && git commit -q -m Share && git push -q").ok();

    let quinn = world.person("quinn");
    quinn.abcd("install").ok().never_says("force pushes");
    quinn.abcd("generate ..").ok();
    quinn.abcd("doctor").ok().never_says("ignored").never_says("warning");
    assert_eq!([force_push(&quinn, "feature/x"), force_push(&quinn, "main")], [0, 1]);
    quinn.sh("git config abcd.allowRewrite '* !release/*' && git config --add abcd.allowRewrite release/next").ok();
    assert_eq!([force_push(&quinn, "release/1"), force_push(&quinn, "release/next")], [1, 0]);
}

#[test]
fn a_partial_clone_fetches_it() {
    let world = World::new();
    let pat = world.person_with("pat", "--filter=blob:none");
    world.land("Set", &[(FILE, "[abcd]\nlease = 4h\n")]);
    pat.abcd("peers").ok();
    assert_eq!(setting(&pat, "abcd.lease"), json!([["4h"], FROM_TEAM]));
}

#[test]
fn a_misspelt_key_gets_a_warning_from_the_commands_that_it_would_have_affected() {
    let world =
        crate::in_flight::world_with("footprint = refuse\nleases = 8h\nedit = off\nfromTheFuture = 1\npreflight = x");
    let pat = crate::fixtures::hooked(&world, "pat");
    pat.git("switch -qc PROJ-1");
    pat.commit("src/a.rs", "pat\n");
    pat.abcd("").ok().never_says("warning");
    pat.abcd("reserve").ok().says("did you mean abcd.lease?").never_says("abcd.footprints");
    let pushed = pat.try_git("push -q origin HEAD").ok().stderr;
    assert_eq!(
        pushed,
        "warning: \"abcd.footprint\" in .abcdconfig on origin/main is not a setting, and is ignored; did you mean abcd.footprints?\n"
    );
    crate::agents::edit_in(&pat, "one", "src/b.rs").warns("did you mean abcd.edits?");
    crate::agents::edit_in(&pat, "one", "src/b.rs").passes();
    pat.abcd("doctor").says("did you mean abcd.footprints, abcd.lease, abcd.edits?");
}
