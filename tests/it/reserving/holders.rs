//! Whose name a reservation carries, and who authors its commits.

use serde_json::json;

use super::{alone, refused, user_settings};
use crate::world::{OTHER_COPY, Person, World};

const OCTO: &str = r#"{"reservation": {"github_username": "octo"}}"#;

/// Somebody with an ordinary address, whose `gh` runs this script.
fn unnamed(world: &World, name: &str, gh: &str) -> Person {
    let person = world.person(name);
    person.git("config user.email someone@example.com");
    person.script(person.home.join("bin/gh"), gh);
    person
}

fn signatures(world: &World) -> Vec<String> {
    let log = world.origin.git("log '--format=%an <%ae>%n%cn <%ce>' abcd-reserved/iss-1");
    log.lines().map(str::to_owned).collect()
}

#[test]
fn a_no_reply_address_names_the_holder_before_any_setting() {
    let world = World::new();
    let octo = world.person("octo");
    user_settings(&octo, &OCTO.replace("octo", "other"));
    assert_eq!(octo.abcd("reserve --holder --json").ok().json(), json!({"holder": "octo", "source": "user.email"}));
    octo.abcd("reserve iss-1 --footprint a").ok();
    assert_eq!(world.trailers("iss-1", "Abcd-Holder"), ["octo"]);
}

#[test]
fn the_users_settings_name_the_holder_before_gh() {
    let world = World::new();
    let pat = unnamed(&world, "pat", "echo other");
    user_settings(&pat, OCTO);
    pat.abcd("reserve --holder").ok().says("octo (from ~/.abcd.noindex/config.json)");
    pat.abcd("reserve iss-1 --footprint a").ok();
    assert_eq!(world.trailers("iss-1", "Abcd-Holder"), ["octo"]);
    assert_eq!(signatures(&world), ["pat <someone@example.com>"; 2]);
}

#[test]
fn gh_is_asked_last_and_never_by_a_render() {
    let world = World::new();
    let pat = unnamed(&world, "pat", "echo asked >>~/asked; echo octo");
    pat.abcd("reserve iss-1 --footprint a").ok().says("for octo");
    for line in ["", "iss-1", "peers"] {
        pat.abcd(line).ok().says("octo (you");
    }
    assert_eq!(pat.read("../asked"), "asked\n");
}

#[test]
fn the_repositorys_files_never_name_the_holder() {
    let world = World::new();
    world.land("Name somebody", &[(".abcd/config.json", OCTO), (".abcd.noindex/config.json", OCTO)]);
    let pat = unnamed(&world, "pat", "echo Unauthorized; exit 1");
    let run = refused(&world, &pat, "reserve iss-1 --footprint a", 2).says("user.email");
    run.says("~/.abcd.noindex/config.json").says("git abcd install --username").never_says("octo");
}

#[test]
fn a_second_copy_is_the_same_person_whichever_source_names_them() {
    let world = World::new();
    world.person("octo").abcd("reserve iss-1 --footprint a").ok();
    let second = unnamed(&world, "laptop", "exit 1");
    user_settings(&second, &OCTO.replace("octo", "OCTO"));
    let run = refused(&world, &second, "reserve iss-1 --footprint a", 3);
    run.says("you are already building iss-1 on another computer, until ").says("--take-over");
}

#[test]
fn every_commit_is_the_persons_own_and_names_the_tool() {
    let (world, pat) = alone();
    let in_a_hook = pat.with("GIT_AUTHOR_NAME", "Claude").with("GIT_COMMITTER_EMAIL", "noreply@anthropic.com");
    for flags in ["--footprint a", "--renew", "--release"] {
        in_a_hook.abcd(&format!("reserve iss-1 {flags}")).ok();
        assert_eq!(world.trailers("iss-1", "Assisted-by"), [concat!("abcd:v", env!("CARGO_PKG_VERSION"))]);
        assert!(!world.message("iss-1").to_lowercase().contains("co-authored-by"));
    }
    assert_eq!(signatures(&world), ["pat <1234+pat@users.noreply.github.com>"; 6]);
}

#[test]
fn a_machines_identity_authors_nothing_and_is_never_printed() {
    let world = World::new();
    let hosted = unnamed(&world, "pat", "exit 1");
    hosted.sh("git config user.name Claude && git config user.email noreply@anthropic.com").ok();
    refused(&world, &hosted, "reserve iss-1 --footprint a", 2).never_says("Claude").never_says("anthropic");
    user_settings(&hosted, OCTO);
    hosted.abcd("reserve iss-1 --footprint a").ok().never_says("Claude").never_says("anthropic");
    hosted.sh("git config --remove-section user && git config --global --remove-section user").ok();
    hosted.abcd("reserve iss-1 --release").ok();
    assert_eq!(signatures(&world), ["octo <octo@users.noreply.github.com>"; 4]);
}

#[test]
fn an_opaque_holder_is_mine_when_my_file_or_variable_says_so() {
    let (world, pat) = alone();
    let id = format!("h_{OTHER_COPY}");
    world.hold("iss-1", &id, OTHER_COPY, &["a"], 0, 60);
    refused(&world, &pat, "reserve iss-1 --take-over", 3).says(&format!("reserved by {id}"));
    refused(&world, &pat.with("ABCD_HOLDER_ID", &id), "reserve iss-1 --footprint a", 3).says("you are already");
    pat.write("../.abcd.noindex/holder-id", &format!("\u{feff}{id}\r\n"));
    pat.abcd("reserve iss-1 --take-over").ok().says("took over");
}

#[test]
fn a_copy_that_changed_its_name_can_release_or_take_over_what_it_confirmed() {
    let (world, pat) = alone();
    pat.abcd("reserve iss-1 iss-2 --footprint a").ok();
    // Anybody can copy a key into a tip.
    world.hold("iss-3", "quinn", &pat.copy_key(), &["b"], 0, 60);
    pat.git("config user.email patricia@users.noreply.github.com");

    pat.abcd("reserve iss-1 --release").ok().says("released iss-1");
    refused(&world, &pat, "reserve iss-2 --renew", 3).says("former name").says("reserve iss-2 --take-over");
    pat.abcd("check a").ok();
    pat.abcd("reserve iss-2 --take-over").ok().says("took over iss-2 for patricia");
    assert_eq!(
        (world.trailers("iss-2", "Abcd-Holder"), super::footprint(&world, "iss-2")),
        (vec!["patricia".into()], vec!["a".into()])
    );
    pat.abcd("reserve iss-2 --renew").ok();

    refused(&world, &pat, "reserve iss-3 --release", 2).says("only the person who made");
    refused(&world, &pat, "reserve iss-3 --take-over", 3).says("reserved by quinn until");
    pat.abcd("check b").exits(3);
}
