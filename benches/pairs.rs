//! `cargo bench --bench pairs -- PATH...` runs `git abcd conflicts --all` on the recent pull requests of each mirror,
//! and checks every verdict against merges made with plain git. It prints the table of `docs/performance.md`, and fails
//! if a target is missed. `DAYS` says how far back from the mirror's newest commit a request counts, and is 14 by default.

#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

#[allow(dead_code)]
mod common;
#[allow(dead_code)]
#[path = "../tests/it/world.rs"]
mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::ExitCode;

use common::milliseconds;
use serde_json::Value;
use world::{Person, World};

const MOST_FALSE_PERCENT: usize = 5;
/// From this many pieces of work on, the time is limited to this share of one `git merge-tree` for each pair.
const LARGE_TEAM: usize = 50;
const MOST_TIME: f64 = 0.25;

/// Merges two commits with plain git, and returns the tree and the files that conflict.
fn merge(git: &Person, ours: &str, theirs: &str) -> (String, BTreeSet<String>) {
    let run = git.run("git", &["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs]);
    let mut fields = run.stdout.split_terminator('\0').map(str::to_owned);
    (fields.next().unwrap_or_else(|| panic!("{}", run.stderr)), fields.collect())
}

/// One pull request, and what happens if it is merged into the default branch.
struct Request {
    tip: String,
    /// The merge commit, which has conflict markers in the files of `behind`.
    merged: String,
    behind: BTreeSet<String>,
}

impl Request {
    fn new(git: &Person, tip: &str) -> Self {
        let (tree, behind) = merge(git, "origin/HEAD", tip);
        let merged = git.git(&format!("commit-tree -m Merge -p origin/HEAD -p {tip} {tree}"));
        Self { tip: tip.to_owned(), merged, behind }
    }

    /// Whether `other` conflicts once this request has been merged, in a file where neither did before.
    fn conflicts_with(&self, git: &Person, other: &Self) -> bool {
        let (_, conflicts) = merge(git, &self.merged, &other.tip);
        conflicts.iter().any(|path| !self.behind.contains(path) && !other.behind.contains(path))
    }
}

/// Makes an origin with the mirror's default branch and pull requests, and returns it with a clone.
fn clone_of(mirror: &Path) -> (World, Person) {
    let world = World::empty("");
    let source = world.origin.at(mirror);
    world.origin.write("objects/info/alternates", &source.git("rev-parse --path-format=absolute --git-path objects"));
    let requests = source.git("for-each-ref '--format=create %(refname) %(objectname)' 'refs/pull/*/head'");
    let refs = format!("{requests}\ncreate refs/heads/main {}\n", source.git("rev-parse HEAD"));
    world.origin.feed("git", &["update-ref", "--stdin"], refs).ok();
    world.origin.git("pack-refs --all");

    let ann = world.person("ann");
    let days: i64 = std::env::var("DAYS").map_or(14, |days| days.parse().unwrap());
    let age = chrono::Utc::now().timestamp() - source.git("log -1 --format=%ct").parse::<i64>().unwrap();
    ann.git(&format!("config abcd.activeFor {}s", age + days * 86_400));
    ann.git("config abcd.pullRequests true");
    (world, ann)
}

/// Prints the row for one mirror, and returns whether it meets the targets.
fn measure(name: &str) -> bool {
    let (world, ann) = clone_of(&dunce::canonicalize(name).unwrap());
    ann.abcd("peers").ok();
    // The time includes finding out what is in flight.
    let _ = std::fs::remove_file(ann.dir.join(".git/abcd/in-flight-v1.json"));
    let mut document = Value::Null;
    let our_time = milliseconds(|| document = ann.abcd("conflicts --all --offline --json").json());

    let git = world.person("judge");
    git.write(".git/objects/info/alternates", &world.origin.dir.join("objects").display().to_string());
    let request = |branch: &Value| (branch["name"].to_string(), Request::new(&git, branch["commit"].as_str().unwrap()));
    let requests = BTreeMap::from_iter(document["branches"].as_array().unwrap().iter().map(request));
    let pairs = document["pairs"].as_array().unwrap();
    let mut git_time = 0.0;
    let mut tips_conflict = 0;
    let mut false_ones = 0;
    let mut missed = 0;
    for pair in pairs {
        let [first, second] = [0, 1].map(|side| &requests[&pair["between"][side].to_string()]);
        git_time += milliseconds(|| tips_conflict += usize::from(!merge(&git, &first.tip, &second.tip).1.is_empty()));
        // Either may land first. A conflict is missed if one order has it, and false if neither has.
        let is_true = first.conflicts_with(&git, second) || second.conflicts_with(&git, first);
        let is_reported = pair["result"] == "conflict";
        false_ones += usize::from(is_reported && !is_true);
        missed += usize::from(is_true && !is_reported);
        if is_true != is_reported {
            println!("git disagrees with {pair}");
        }
    }

    let with = |result: &str| pairs.iter().filter(|pair| pair["result"] == result).count();
    let reported = with("conflict");
    println!(
        "| {name} | {} | {} | {tips_conflict} | {reported} | {} | {false_ones} | {missed} | {:.2} | {:.2} |",
        requests.len(),
        pairs.len(),
        with("unknown"),
        our_time / 1e3,
        git_time / 1e3
    );
    let is_quick = requests.len() < LARGE_TEAM || our_time <= git_time * MOST_TIME;
    is_quick && missed == 0 && false_ones * 100 <= reported * MOST_FALSE_PERCENT
}

fn main() -> ExitCode {
    let mirrors = Vec::from_iter(std::env::args().skip(1).filter(|word| !word.starts_with("--")));
    if mirrors.is_empty() {
        println!("this needs a mirror with pull request refs: cargo bench --bench pairs -- PATH");
        return ExitCode::SUCCESS;
    }
    println!(
        "| repository | in flight | pairs | tips that do not merge | conflicts | unknown | false | missed | ours, s | git, s |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    let failures = mirrors.iter().filter(|name| !measure(name)).count();
    if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
