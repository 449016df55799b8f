//! Real processes at once, and pushes that land at the worst moment.

use std::process::Child;

use super::{alone, chain, meanwhile, pair, user_settings};
use crate::world::{OTHER_COPY, Person, Run, World};

fn all_at_once<'a>(acts: impl IntoIterator<Item = (&'a Person, String)>) -> Vec<Run> {
    let children: Vec<Child> = acts.into_iter().map(|(person, line)| person.start(&line)).collect();
    children.into_iter().map(Run::of).collect()
}

/// Eight clones whose first pushes wait for each other, so that all have judged the same view.
fn eight(world: &World, name: impl Fn(usize) -> String) -> Vec<Person> {
    let gate = world.root.join("gate");
    std::fs::create_dir(&gate).unwrap();
    let wait = format!(
        "[ $N != 2 ] || (cd '{}' && touch $$ && for _ in $(seq 1200); do set -- *; [ $# -lt 8 ] || break; sleep 0.05; done)",
        gate.display()
    );
    (0..8).map(|n| world.person(&name(n))).inspect(|person| person.on_connection(&wait)).collect()
}

/// The one that succeeded. Each of the others must end with one of these exits.
#[track_caller]
fn winner(runs: &[Run], lost: &[i32]) -> usize {
    let winners: Vec<usize> = (0..runs.len()).filter(|&n| !lost.contains(&runs[n].code)).collect();
    assert!(winners.len() == 1 && runs[winners[0]].code == 0, "{runs:#?}");
    winners[0]
}

fn live(person: &Person) -> Vec<String> {
    let listing = person.abcd("peers --json").ok().json();
    let rows = listing["reservations"].as_array().unwrap().iter().filter(|row| row["state"] == "live");
    rows.map(|row| row["record"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn eight_racing_for_one_record_give_one_winner() {
    let world = World::new();
    let people = eight(&world, |n| format!("racer{n}"));
    let runs = all_at_once(people.iter().zip(0..).map(|(who, n)| (who, format!("reserve iss-1 --footprint f{n}"))));
    let won = winner(&runs, &[3]);
    assert_eq!(chain(&world, "iss-1").len(), 1);
    for run in runs {
        run.says(&format!("racer{won} until"));
    }
}

#[test]
fn eight_racing_for_one_path_under_different_records_give_one_winner() {
    let world = World::new();
    let people = eight(&world, |n| format!("racer{n}"));
    let runs = all_at_once(people.iter().zip(1..).map(|(who, n)| (who, format!("reserve iss-{n} --footprint a"))));
    assert_eq!(live(&people[0]), [format!("iss-{}", winner(&runs, &[3]) + 1)]);
}

#[test]
fn eight_copies_racing_for_the_last_place_under_the_cap_give_one_winner() {
    let world = World::new();
    world.hold("iss-99", "pat", OTHER_COPY, &["z"], 0, 60);
    let copies = eight(&world, |n| format!("pat.{n}"));
    copies.iter().for_each(|copy| user_settings(copy, r#"{"reservation": {"max_live": 2}}"#));
    let runs = all_at_once(copies.iter().zip(1..).map(|(who, n)| (who, format!("reserve iss-{n} --footprint f{n}"))));
    assert_eq!(live(&copies[0]), [format!("iss-{}", winner(&runs, &[2, 3]) + 1), "iss-99".to_owned()]);
}

#[test]
fn many_processes_in_one_clone_and_its_worktrees_work_side_by_side() {
    let (world, pat) = alone();
    pat.sh("git worktree add -q ../one && git worktree add -q ../two").ok();
    let copies = [pat.clone(), pat.at("../one"), pat.at("../two")];
    for flags in ["--footprint f#", "--renew", "--release"] {
        let acts = (1..=9).map(|n| (&copies[n % 3], format!("reserve iss-# {flags}").replace('#', &n.to_string())));
        for run in all_at_once(acts.chain(copies.iter().map(|copy| (copy, "peers".to_owned())))) {
            run.ok();
        }
    }
    for n in 1..=9 {
        let record = format!("iss-{n}");
        assert!(world.is_released(&record));
        assert_eq!(world.trailers(&record, "Abcd-Copy"), [copies[n % 3].copy_key()]);
    }
}

#[test]
fn one_copys_acts_on_one_record_take_turns() {
    let (_world, pat) = alone();
    let runs = all_at_once((0..5).map(|_| (&pat, "reserve iss-1 --footprint a --json".to_owned())));
    let mut acts: Vec<String> = runs.into_iter().map(|run| run.ok().json()["act"].as_str().unwrap().into()).collect();
    acts.sort();
    assert_eq!(acts, ["renewed", "renewed", "renewed", "renewed", "reserved"]);
}

#[test]
fn a_rival_that_lands_between_the_fetch_and_the_push_wins() {
    let (world, pat, quinn) = pair();
    quinn.on_connection(&format!("[ $N != 2 ] || {}", meanwhile(&pat, "reserve iss-1 --footprint a")));
    quinn.abcd("reserve iss-1 --footprint b").exits(3).says("reserved by pat");
    assert_eq!(quinn.connections(), ["upload", "receive", "upload"]);
    assert_eq!(chain(&world, "iss-1"), [quinn.git("rev-list --all --not main")]);
}

#[test]
fn a_rival_that_lands_during_the_push_wins() {
    let (world, pat, quinn) = pair();
    world.origin.script("hooks/pre-receive", &format!("rm \"$0\"; {}", meanwhile(&pat, "reserve iss-1 --footprint a")));
    quinn.abcd("reserve iss-1 --footprint b").exits(3).says("reserved by pat");
    assert_eq!(chain(&world, "iss-1"), [quinn.git("rev-list --all --not main")]);
}

#[test]
fn a_path_lost_during_the_push_withdraws_every_record_of_the_act() {
    let (world, pat, quinn) = pair();
    pat.on_connection(&format!("[ $N != 2 ] || {}", meanwhile(&quinn, "reserve iss-2 --footprint a")));
    pat.abcd("reserve iss-1 iss-3 --footprint a").exits(3).says("iss-2 by quinn");
    assert!(world.is_released("iss-1") && world.is_released("iss-3"));
    assert_eq!(live(&quinn), ["iss-2"]);
}
