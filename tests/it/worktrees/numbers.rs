//! Repeated numbers and names that differ only in case: finding them everywhere, and reserving a number.

use regex::Regex;

use super::{STARTER, elsewhere, worktree, write};
use crate::editor::client::{Editor, uri};
use crate::fixtures::hooked;
use crate::in_flight::world_with;
use crate::world::{Person, Run, World, time};

fn with_migrations(settings: &str) -> World {
    let world = world_with(settings);
    let files = ["db/0001_init.sql", "db/0002_users.sql", "conf.d/10-a", "conf.d/10-b", "steps/001_init/up.sql"];
    world.land("Migrations", &files.map(|path| (path, "old\n")));
    world
}

fn on_branch(world: &World, name: &str, branch: &str) -> Person {
    let person = hooked(world, name);
    person.git(&format!("switch -qc {branch}"));
    person
}

#[test]
fn names_collide_only_where_the_result_would_be_broken() {
    for (ours, theirs, says) in [
        ("db/0003_a.sql", "db/0003_b.sql", Some("the next free number is 0004")),
        ("steps/002_a/up.sql", "steps/002_b/up.sql", Some("the next free number is 003")),
        ("docs/Intro.md", "docs/intro.md", Some("differ only in letter case")),
        ("db/0003_a.up.sql", "db/0003_a.down.sql", None),
        ("db/0003_a.sql", "db/0004_b.sql", None),
        ("conf.d/11-a", "conf.d/11-b", None),
    ] {
        let world = with_migrations("");
        let (ann, bob) = (on_branch(&world, "ann", "ours"), on_branch(&world, "bob", "theirs"));
        bob.commit(theirs, "theirs\n");
        ann.write(ours, "ours\n");
        // First with their branch, and then with the target once that has their file.
        for push in ["HEAD", "HEAD:main :theirs"] {
            bob.git(&format!("push -q origin {push}"));
            match says {
                Some(text) => drop(ann.abcd("conflicts").exits(3).says(text).says("another name")),
                None => drop(ann.abcd("conflicts").ok()),
            }
        }
    }
}

#[test]
fn a_push_ci_the_board_the_fence_and_the_editor_all_report_a_repeated_number() {
    for destination in ["theirs", "main"] {
        let world = with_migrations("checkOnPush = true\nshared = db/**");
        let (ann, bob) = (on_branch(&world, "ann", "PROJ-1"), world.person("bob"));
        bob.commit("db/0003_b.sql", "b\n");
        bob.git(&format!("push -q origin HEAD:refs/heads/{destination}"));
        ann.commit("db/0003_a.sql", "a\n");
        let told = r#""db/0003_a.sql" has the same number as "db/0003_b.sql"; the next free number is 0004"#;
        ann.try_git("push -u origin HEAD").ok().says(told);
        ann.commit("more", "x\n");
        ann.try_git("push").ok().never_says("0003");
        ann.abcd("").ok().says(told);
        let in_ci = ann.with("GITHUB_ACTIONS", "true").abcd("check --range origin/main...HEAD --branch PROJ-1");
        in_ci.ok().says(told).says("::warning file=db/0003_a.sql");
        let marks = Editor::start(&ann).open(&uri(&ann, "db/0003_a.sql"), "a\n");
        assert!(matches!(&marks[..], [only] if only.contains("the next free number is 0004")), "{marks:?}");
        if destination == "main" {
            ann.abcd("fence").ok().says(told);
        }
    }
}

#[test]
fn renaming_a_numbered_file_or_building_on_one_is_no_collision() {
    let world = with_migrations(STARTER);
    let pat = hooked(&world, "pat");
    let lower = worktree(&pat, 1, "main");
    lower.commit("db/0003_a.sql", "a\n");
    lower.abcd("reserve").ok();
    let [left, right] = [2, 3].map(|number| worktree(&pat, number, "PROJ-1"));
    left.sh("git mv db/0003_a.sql db/0003_better.sql && git mv db/0002_users.sql db/0002_people.sql").ok();
    right.commit("db/0004_b.sql", "b\n");
    right.abcd("reserve").ok();
    left.abcd("conflicts").ok();
}

#[test]
fn a_number_is_reserved_without_the_name_and_is_never_shared() {
    let world = with_migrations("overlap = warn\nshared = db/**");
    let (ann, bob) = (on_branch(&world, "ann", "PROJ-1"), on_branch(&world, "bob", "PROJ-2"));
    ann.write("db/0003_secret.sql", "a\n");
    ann.abcd("reserve --changed --add db").ok();
    assert!(world.message("PROJ-1").contains("db/0003*") && !world.message("PROJ-1").contains("secret"));

    let taken = r#"the number 0003 in "db" is reserved for PROJ-1"#;
    for line in [
        "reserve --add db/0003_b.sql",
        "reserve PROJ-2 --footprint db/0003_b.sql --allow-overlap --note x",
        "check db/0003_b.sql",
    ] {
        bob.abcd(line).exits(3).says(taken).says("the next free number is 0004");
    }
    bob.commit("db/3_b.sql", "b\n");
    bob.abcd("reserve").exits(3).says("the next free number is 0004");
    bob.git("mv db/3_b.sql db/0004_b.sql");
    bob.abcd("reserve").ok();
    assert!(world.message("PROJ-2").contains("db/0004*"));

    ann.sh("rm db/0003_secret.sql && git abcd reserve").ok();
    assert!(!world.message("PROJ-1").contains("0003"));
}

#[test]
fn a_merge_ends_a_reservation_that_has_a_number() {
    let world = with_migrations(STARTER);
    let (ann, bob) = (on_branch(&world, "ann", "PROJ-1"), on_branch(&world, "bob", "PROJ-2"));
    write(&ann, "db/0003_a.sql", "a\n").passes();
    ann.sh("git add . && git commit -qm A && git push -qu origin HEAD").ok();
    world.land("A (#1)", &[("db/0003_a.sql", "a\n")]);
    bob.write("db/0003_b.sql", "b\n");
    bob.abcd("reserve").ok().says("the next free number is 0004");
    assert!(world.is_released("PROJ-1"));
}

#[test]
fn eight_clones_that_race_and_follow_the_advice_end_with_eight_numbers() {
    let world = with_migrations("");
    let people = Vec::from_iter((1..=8).map(|at| on_branch(&world, &format!("p{at}"), &format!("PROJ-{at}"))));
    let advice = Regex::new(r"the next free number is (\d+)").unwrap();
    let follow = |(person, at): (&Person, usize)| {
        let mut number = "0003".to_owned();
        for _ in 0..30 {
            person.sh(&format!("rm -f db/*_mine* && echo > db/{number}_mine{at}.sql")).ok();
            match person.abcd("reserve") {
                Run { code: 0, .. } => return number,
                run => number = advice.captures(&run.exits(3).stderr).map_or(number, |found| found[1].to_owned()),
            }
        }
        panic!("no number was won")
    };
    let mut numbers = std::thread::scope(|scope| {
        let racers = Vec::from_iter(people.iter().zip(1..).map(|racer| scope.spawn(move || follow(racer))));
        Vec::from_iter(racers.into_iter().map(|racer| racer.join().unwrap()))
    });
    numbers.sort();
    numbers.dedup();
    assert_eq!(numbers.len(), 8);
}

#[test]
fn an_agent_is_denied_a_taken_number_and_given_the_next() {
    for settings in [STARTER, "edits = reserve\noverlap = warn", "edits = check"] {
        let world = with_migrations(settings);
        let pat = hooked(&world, "pat");
        let [one, two] = [1, 2].map(|number| worktree(&pat, number, "main"));
        write(&one, "db/0002_again.sql", "1\n").denies("the next free number is 0003");
        write(&one, "db/0003_one.up.sql", "1\n").passes();
        write(&one, "db/0003_one.down.sql", "1\n").passes();
        assert!(!write(&two, "db/0003_two.sql", "2\n").denies("the next free number is 0004").contains("0003_one"));
        write(&two, "db/0004_two.sql", "2\n").passes();
        write(&two, "conf.d/10-c", "2\n").passes();
        elsewhere(&one).passes();
        if settings.contains("reserve") {
            assert!(!world.message("PROJ-1").contains("0003_one"));
            write(&on_branch(&world, "bob", "PROJ-3"), "db/0003_bob.sql", "3\n").denies("the next free number is 0005");
        }
    }
}

#[test]
fn an_agent_hears_when_its_file_comes_to_collide() {
    let world = with_migrations(STARTER);
    let pat = hooked(&world, "pat");
    let [one, two] = [1, 2].map(|number| worktree(&pat, number, "main"));
    write(&one, "db/0003_one.sql", "1\n").passes();
    write(&one, "Guide.md", "1\n").passes();
    write(&two, "guide.md", "2\n").warns("differ only in letter case");
    two.commit("db/0003_two.sql", "2\n");
    elsewhere(&one).warns("the next free number is 0004");
    elsewhere(&one).passes();
}

#[test]
fn a_number_that_is_only_reserved_is_reported_and_one_that_is_only_pushed_is_not_granted() {
    let world = with_migrations("checkOnPush = true");
    let (ann, bob) = (on_branch(&world, "ann", "PROJ-1"), on_branch(&world, "bob", "PROJ-2"));
    ann.abcd("reserve --add db/0003_a.sql").ok();
    let later = bob.with("GIT_AUTHOR_DATE", &time(1));
    later.commit("db/0003_b.sql", "b\n");
    bob.try_git("push -u origin HEAD").ok().says("is reserved for PROJ-1").says("the next free number is 0004");
    for line in ["conflicts", "check --range origin/main...HEAD --branch PROJ-2"] {
        bob.abcd(line).exits(3).says("the next free number is 0004");
    }

    ann.sh("git abcd release && git branch mine && git switch -q mine").ok();
    ann.commit("db/0004_mine.sql", "m\n");
    ann.git("switch -q PROJ-1");
    for taken in ["db/0003_a.sql", "db/0001_a.sql"] {
        ann.abcd(&format!("reserve --add {taken}")).exits(3).says("the next free number is 0005");
    }
    ann.write("db/0003_a.sql", "a\n");
    ann.abcd("reserve").ok().says("the next free number is 0005");
    bob.abcd("reserve").ok();
}

#[test]
fn a_companion_of_an_existing_item_is_no_collision_but_a_rebase_hides_none() {
    let world = with_migrations("");
    let ann = on_branch(&world, "ann", "ours");
    for path in ["db/0002_diagram.png", "db/0001_squashed_0002_users.sql"] {
        write(&ann, path, "x\n").passes();
    }
    ann.sh("git mv README.md Readme.md && git abcd conflicts").ok();
    ann.stage("db/0003_a.sql", "a\n");
    ann.commit("notes.md", "a\n");
    world.land("Theirs", &[("db/0003_b.sql", "b\n"), ("Notes.md", "b\n")]);
    ann.git("pull -q --rebase origin main");
    ann.abcd("conflicts").exits(3).says("the same number").says("differ only in letter case");
}
