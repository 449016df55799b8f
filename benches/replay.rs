//! `cargo bench --bench replay -- PATH...` replays each repository's recent commits as concurrent tasks, under each
//! policy for overlap. It prints the table of `docs/dev/benchmarks.md`, and fails if `conflict` misses its targets.

#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

#[allow(dead_code)]
#[path = "../tests/it/world.rs"]
mod world;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::ExitCode;

use world::{Person, World};

const COMMITS: usize = 240;
const WINDOW: usize = 8;
const POLICIES: [&str; 3] = ["refuse", "conflict", "warn"];
const MOST_NEEDLESS_PERCENT: usize = 5;

#[derive(Default)]
struct Tally {
    tasks: usize,
    refused: usize,
    needless: usize,
    let_through: usize,
    /// Of those, the ones in a file that both sides change and that is not shared.
    in_common_files: usize,
}

/// One commit, as its own person's branch from the window's base.
struct Task {
    person: Person,
    tip: String,
    changed: BTreeSet<String>,
}

fn fields(person: &Person, args: &[&str]) -> BTreeSet<String> {
    person.run("git", args).ok().stdout.split_terminator('\0').map(str::to_owned).collect()
}

impl Task {
    fn new(world: &World, name: &str, commit: &str) -> Self {
        let person = world.person_with(name, &format!("--reference '{}'", world.origin.dir.display()));
        person.git("switch -q --detach main");
        person.try_git(&format!("cherry-pick -n -m 1 -X theirs {commit}"));
        // That option settles lines. Where whole files clash, the commit's side wins too.
        for path in fields(&person, &["diff", "--name-only", "-z", "--diff-filter=U"]) {
            if person.run("git", &["checkout", commit, "--", &path]).code != 0 {
                person.run("git", &["rm", "-qf", "--", &path]).ok();
            }
        }
        person.git("commit -q --allow-empty -m Task");
        let changed = fields(&person, &["diff", "--name-only", "-z", "--no-renames", "main", "HEAD"]);
        Self { tip: person.git("rev-parse HEAD"), person, changed }
    }

    /// The files in which it conflicts with work that has been pushed, by plain git.
    fn conflicts(&self, other: &Self) -> Vec<String> {
        let merge = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", &self.tip, &other.tip];
        let run = self.person.run("git", &merge);
        assert!(!run.stdout.is_empty(), "{}", run.stderr);
        run.stdout.split_terminator('\0').skip(1).map(str::to_owned).collect()
    }

    fn is_shared(&self, path: &str) -> bool {
        let said = self
            .person
            .run("git", &["check-attr", "abcd-shared", "linguist-generated", "merge", "--", path])
            .ok()
            .stdout;
        let has = |marks: &[&str]| said.lines().any(|line| marks.iter().any(|mark| line.ends_with(mark)));
        has(&["shared: set", "generated: set", "generated: true", "merge: union"]) && !has(&["shared: unset"])
    }
}

fn play(tasks: &[Task], policy: &str, tally: &mut Tally) {
    let mut admitted: Vec<&Task> = Vec::new();
    for (number, task) in tasks.iter().enumerate() {
        let person = &task.person;
        person
            .sh(&format!("git config abcd.overlap {policy} && git switch -qc {policy}/task{number} {}", task.tip))
            .ok();
        let run = person.abcd("reserve");
        person.git("fetch -q");
        let conflicts = Vec::from_iter(
            admitted.iter().flat_map(|other| task.conflicts(other).into_iter().map(move |path| (*other, path))),
        );
        tally.tasks += 1;
        if run.code == 0 {
            let is_common = |(other, path): &(&Task, String)| {
                task.changed.contains(path) && other.changed.contains(path) && !task.is_shared(path)
            };
            tally.let_through += usize::from(!conflicts.is_empty());
            tally.in_common_files += usize::from(conflicts.iter().any(is_common));
            person.git("push -q origin HEAD");
            admitted.push(task);
        } else {
            run.exits(3);
            tally.refused += 1;
            tally.needless += usize::from(conflicts.is_empty());
            person.abcd("reserve --release").ok();
        }
    }
    admitted.iter().for_each(|task| drop(task.person.abcd("reserve --release").ok()));
}

fn replay(repository: &Path) -> [Tally; 3] {
    let outside = World::empty("");
    let source = outside.origin.at(repository);
    let objects = source.git("rev-parse --path-format=absolute --git-path objects");
    let history = source.git(&format!("rev-list --first-parent --reverse -n {} HEAD", COMMITS + 1));
    let history = Vec::from_iter(history.lines());
    let mut tallies = <[Tally; 3]>::default();
    for (base, window) in history.iter().step_by(WINDOW).zip(history[1..].chunks(WINDOW)) {
        let world = World::empty("");
        world.origin.write("objects/info/alternates", &objects);
        world.origin.git(&format!("update-ref refs/heads/main {base}"));
        let tasks =
            Vec::from_iter(window.iter().zip(1..).map(|(commit, n)| Task::new(&world, &format!("person{n}"), commit)));
        POLICIES.iter().zip(&mut tallies).for_each(|(policy, tally)| play(&tasks, policy, tally));
    }
    tallies
}

fn main() -> ExitCode {
    let repositories = Vec::from_iter(std::env::args().skip(1).filter(|word| !word.starts_with("--")));
    if repositories.is_empty() {
        println!("the replay needs a repository: cargo bench --bench replay -- PATH");
        return ExitCode::SUCCESS;
    }
    println!(
        "| repository | policy | tasks | refused | needlessly | conflicts let through | in a file that both change |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|");
    let mut missed = false;
    for name in &repositories {
        for (policy, tally) in POLICIES.iter().zip(replay(&dunce::canonicalize(name).unwrap())) {
            let Tally { tasks, refused, needless, let_through, in_common_files } = tally;
            println!("| {name} | `{policy}` | {tasks} | {refused} | {needless} | {let_through} | {in_common_files} |");
            missed |=
                *policy == "conflict" && (needless * 100 > refused * MOST_NEEDLESS_PERCENT || in_common_files > 0);
        }
    }
    if missed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
