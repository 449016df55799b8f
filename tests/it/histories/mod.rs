//! Seeded team histories, played with real git and the real program, in which the truth is known for every path.
//!
//! In each history Pat reserves and does one piece of work, and all, some or none of it is merged. A rival then asks
//! for every path that Pat held, before and after Pat's next command. `HISTORIES=1000 cargo test --test it histories`
//! gives the figures in the manual, and `SEED=7` replays a single history.

mod forge;
mod story;
mod team;

use std::sync::Mutex;

use story::Verdict;

fn number_from(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|value| value.parse().unwrap())
}

#[test]
fn no_unmerged_path_is_freed_with_reserve_on_push() {
    play_all(true);
}

#[test]
fn no_unmerged_path_is_freed_with_no_hook() {
    play_all(false);
}

fn play_all(is_hooked: bool) {
    let all = 0..number_from("HISTORIES").unwrap_or(40);
    let seeds = Mutex::new(number_from("SEED").map_or(all, |seed| seed..seed + 1));
    let next_seed = || seeds.lock().unwrap().next();
    let play = || Vec::from_iter(std::iter::from_fn(next_seed).map(|seed| story::play(seed, is_hooked)));
    let verdicts: Vec<Verdict> = std::thread::scope(|scope| {
        let players = [(); 3].map(|()| scope.spawn(play));
        players.into_iter().flat_map(|player| player.join().unwrap()).collect()
    });

    let (merged, unmerged): (Vec<_>, Vec<_>) = verdicts.iter().partition(|verdict| verdict.is_fully_merged);
    let wrong = Vec::from_iter(verdicts.iter().filter(|verdict| !verdict.wrongly_freed.is_empty()));
    let missed = Vec::from_iter(merged.iter().filter(|verdict| verdict.is_still_in_the_way));
    let unsettled = missed.iter().filter(|verdict| verdict.stays_after_holders_command).count();
    let merged_paths: usize = unmerged.iter().map(|verdict| verdict.merged_paths).sum();
    let freed_paths: usize = unmerged.iter().map(|verdict| verdict.merged_paths_freed).sum();
    let mut report = format!("with {}:\n", if is_hooked { "reserveOnPush" } else { "no hook" });
    for verdict in &wrong {
        report += &format!("FREED {:?} in {}\n", verdict.wrongly_freed, verdict.story);
    }
    for verdict in &missed {
        let word = if verdict.stays_after_holders_command { "UNSETTLED" } else { "MISSED" };
        report += &format!("{word} in {}\n", verdict.story);
    }
    report += &format!("{} with unmerged work, of which {} freed some of it\n", unmerged.len(), wrong.len());
    report += &format!("{merged_paths} merged paths in those, of which {freed_paths} were freed\n");
    report += &format!("{} fully merged, of which {} were missed\n", merged.len(), missed.len());
    report += &format!("{unsettled} of those were still reserved after the holder's next command\n");
    std::io::Write::write_all(&mut std::io::stderr(), report.as_bytes()).unwrap();
    assert!(wrong.is_empty());
    // Missing a merge is allowed, but a rule that freed nothing would be of no use.
    assert!(verdicts.len() == 1 || unsettled * 2 < merged.len());
}
