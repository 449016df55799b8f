//! Seeded team histories, played with real git and the real program, in which the truth is known for every path.
//!
//! In each history Pat reserves and does one piece of work, and all, some or none of it is merged. A rival then asks for
//! every path that Pat held. `HISTORIES=1000 cargo test --test it histories -- --nocapture` gives the figures
//! in the manual, and `SEED=7` replays a single history.

mod forge;
mod story;
mod team;

use std::sync::Mutex;

use story::Verdict;

fn number_from(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|value| value.parse().unwrap())
}

#[test]
fn no_unmerged_path_is_freed_and_few_merges_are_missed() {
    let all = 0..number_from("HISTORIES").unwrap_or(60);
    let seeds = Mutex::new(number_from("SEED").map_or(all, |seed| seed..seed + 1));
    let next_seed = || seeds.lock().unwrap().next();
    let play = || Vec::from_iter(std::iter::from_fn(next_seed).map(story::play));
    let verdicts: Vec<Verdict> = std::thread::scope(|scope| {
        let players = [scope.spawn(play), scope.spawn(play)];
        players.into_iter().flat_map(|player| player.join().unwrap()).collect()
    });

    let (merged, unmerged): (Vec<_>, Vec<_>) = verdicts.iter().partition(|verdict| verdict.is_fully_merged);
    let wrong = Vec::from_iter(verdicts.iter().filter(|verdict| !verdict.wrongly_freed.is_empty()));
    let missed = Vec::from_iter(merged.iter().filter(|verdict| verdict.is_still_in_the_way));
    let merged_paths: usize = unmerged.iter().map(|verdict| verdict.merged_paths).sum();
    let freed_paths: usize = unmerged.iter().map(|verdict| verdict.merged_paths_freed).sum();
    let mut report = String::new();
    for verdict in &wrong {
        report += &format!("FREED {:?} in {}\n", verdict.wrongly_freed, verdict.story);
    }
    for verdict in &missed {
        report += &format!("MISSED in {}\n", verdict.story);
    }
    report += &format!("{} with unmerged work, of which {} freed some of it\n", unmerged.len(), wrong.len());
    report += &format!("{merged_paths} merged paths in those, of which {freed_paths} were freed\n");
    report += &format!("{} fully merged, of which {} were missed\n", merged.len(), missed.len());
    std::io::Write::write_all(&mut std::io::stderr(), report.as_bytes()).unwrap();
    assert!(wrong.is_empty() && missed.len() * 20 <= merged.len());
}
