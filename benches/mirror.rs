//! `cargo bench --bench mirror -- PATH...` takes the 100 newest pull requests of each mirror as branches. It times the
//! commands that compare work, and checks every verdict of `conflicts --all` against merges made with plain git. It
//! prints the tables of `docs/dev/benchmarks.md`, and fails if a limit is missed.
//!
//! `OLD` may name the `git-abcd` of 0.3.0, which the first `conflicts` is then compared with.

#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

#[allow(dead_code)]
mod common;
#[allow(dead_code)]
#[path = "../tests/it/world.rs"]
mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::ExitCode;

use common::{Verdict, median, milliseconds, race};
use serde_json::Value;
use world::{Person, World};

const BRANCHES: usize = 100;
/// The most pairs that are checked against plain git. They are those with a file in common, and an even share of the
/// rest.
const MOST_CHECKED: usize = 600;

/// Merges two commits with plain git, and returns the tree and the files that conflict. It is `None` if git cannot,
/// because the mirror lacks a file.
fn merge(git: &Person, ours: &str, theirs: &str) -> Option<(String, BTreeSet<String>)> {
    let run = git.run("git", &["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs]);
    let mut fields = run.stdout.split_terminator('\0').map(str::to_owned);
    let tree = fields.next()?;
    let mut conflicts: BTreeSet<String> = fields.collect();
    if run.code != 0 && conflicts.is_empty() {
        conflicts.insert("a directory".to_owned());
    }
    Some((tree, conflicts))
}

/// One pull request, and what happens if it is merged into the default branch.
struct Request {
    tip: String,
    /// The merge commit, which has conflict markers in the files of `behind`.
    merged: String,
    behind: BTreeSet<String>,
}

impl Request {
    fn new(git: &Person, tip: &str) -> Option<Self> {
        let (tree, behind) = merge(git, "origin/HEAD", tip)?;
        let merged = git.git(&format!("commit-tree -m Merge -p origin/HEAD -p {tip} {tree}"));
        Some(Self { tip: tip.to_owned(), merged, behind })
    }

    /// Lists the files in which `other` conflicts once this request has been merged, and neither did before.
    fn conflicts_with(&self, git: &Person, other: &Self) -> Option<BTreeSet<String>> {
        let (_, conflicts) = merge(git, &self.merged, &other.tip)?;
        Some(&conflicts - &(&self.behind | &other.behind))
    }
}

/// Makes an origin with the mirror's default branch and its newest pull requests as branches, and returns it with a
/// clone.
fn clone_of(mirror: &Path) -> (World, Person) {
    let world = World::empty("");
    let ann = world.person("ann.2").at("..");
    let source = world.origin.at(mirror);
    world.origin.write("objects/info/alternates", &source.git("rev-parse --path-format=absolute --git-path objects"));
    let format = "'--format=create refs/heads/pr/%(refname:lstrip=2) %(objectname)'";
    let requests =
        source.git(&format!("for-each-ref --sort=-v:refname --count={BRANCHES} {format} 'refs/pull/*/head'"));
    let refs = format!("{requests}\ncreate refs/heads/main {}\n", source.git("rev-parse HEAD"));
    world.origin.feed("git", &["update-ref", "--stdin"], refs).ok();

    // A mirror may lack its largest files. Those stay out of the work tree, and count as unchanged.
    ann.git(&format!("clone -q --shared --no-checkout {} work", world.origin.dir.display()));
    let ann = ann.at("work");
    ann.git("config abcd.activeFor 3000d");
    (world, ann)
}

/// Checks out, as Ann's own work, the ordinary request that has a file in common with the most others.
fn begin_work(ann: &Person) {
    let listing = ann.abcd("peers --json").ok().json();
    let branches = listing["branches"].as_array().unwrap();
    let paths = |branch: &Value| -> BTreeSet<String> { serde_json::from_value(branch["paths"].clone()).unwrap() };
    let neighbours = |own: &&Value| branches.iter().filter(|other| !paths(other).is_disjoint(&paths(own))).count();
    let own = branches.iter().filter(|branch| paths(branch).len() <= 30).max_by_key(neighbours).unwrap();
    let name = own["name"].as_str().unwrap();
    ann.sh(&format!(
        "git branch -q {name} origin/{name} && git symbolic-ref HEAD refs/heads/{name} && git read-tree HEAD"
    ))
    .ok();
    ann.sh("git checkout-index -afuq; git ls-files -dz | git update-index -z --skip-worktree --stdin").ok();
    // Git reads a file again for as long as it is no older than the index.
    std::thread::sleep(std::time::Duration::from_secs(2));
    ann.git("update-index -q --refresh --force-write-index");
}

/// Times a command that has nothing to remember.
fn first_run(person: &Person, line: &str) -> (f64, Value) {
    person.sh("rm -rf .git/abcd/in-flight-v1.json .git/abcd/older-v1.json .git/abcd/verdicts-v1").ok();
    let mut document = Value::Null;
    let time = milliseconds(|| document = person.abcd(&format!("{line} --offline --json")).json());
    (time, document)
}

/// Prints the rows of times for one mirror, and returns the result of `conflicts --all`.
fn measure(name: &str, world: &World, ann: &Person, limits: &mut Verdict) -> Value {
    let mut row = |what: &str, ours: f64, against: &str, theirs: f64, limit: Option<f64>| {
        println!(
            "| {name} | {what} | {ours:.0} | {against} | {theirs:.0} | {} |",
            limits.against(ours / theirs, limit)
        );
    };
    let first_of = |person: &Person| median(Vec::from_iter((0..3).map(|_| first_run(person, "conflicts").0)));
    if let Some(old) = std::env::var_os("OLD") {
        row(
            "the first `conflicts`",
            first_of(ann),
            "0.3.0",
            first_of(&Person { program: old.into(), ..ann.clone() }),
            Some(0.5),
        );
    }
    let tips = ann.git("for-each-ref --format=%(objectname) refs/remotes/origin/pr");
    let merges = milliseconds(|| tips.lines().for_each(|tip| drop(merge(ann, "HEAD", tip))));
    row("the first `conflicts`", first_of(ann), "a `merge-tree` for each branch", merges, None);

    let without_advice = ann.with("GIT_CONFIG_PARAMETERS", "'abcd.branches'='off'");
    let reserve = |person: &Person| drop(person.abcd("reserve").ok());
    let [status, again, advised, unadvised] = race(
        11,
        [&|_| drop(ann.git("status")), &|_| drop(ann.abcd("conflicts --offline")), &|_| reserve(ann), &|_| {
            reserve(&without_advice)
        }],
    );
    row("`conflicts` again", again, "`git status`", status, Some(5.0));
    row("the advice in `reserve`", advised - unadvised, "`git status`", status, Some(5.0));

    let (first, document) = first_run(ann, "conflicts --all");
    let moved = &document["branches"][document["branches"].as_array().unwrap().len() / 2];
    let (branch, tip) = (moved["name"].as_str().unwrap(), moved["commit"].as_str().unwrap());
    let add_file = format!("git ls-tree {tip}; printf '100644 blob %s\\tadded\\n' $(git hash-object -w HEAD)");
    let commit = format!("git commit-tree -p {tip} -m More $( ({add_file}) | git mktree --missing)");
    world.origin.sh(&format!("git update-ref refs/heads/{branch} $({commit})")).ok();
    ann.git("fetch -q");
    let after_move = milliseconds(|| drop(ann.abcd("conflicts --all --offline --json").json()));
    row("`conflicts --all`, after one branch has moved", after_move, "its first run", first, Some(0.1));
    document
}

/// Checks the verdicts in `document` against plain git, and returns the row of counts and the number that are wrong.
fn judge(name: &str, git: &Person, document: &Value) -> (String, usize) {
    let branches = document["branches"].as_array().unwrap();
    let request = |branch: &Value| (branch["name"].to_string(), Request::new(git, branch["commit"].as_str().unwrap()));
    let requests = BTreeMap::from_iter(branches.iter().map(request));
    let pairs = document["pairs"].as_array().unwrap();
    let has_common_file = |pair: &&Value| pair["result"] != "clean" || pair["clean"] != Value::Array(Vec::new());
    let (related, unrelated): (Vec<_>, Vec<_>) = pairs.iter().partition(has_common_file);
    let share = |pairs: Vec<&Value>| -> Vec<Value> {
        pairs.iter().step_by(pairs.len().div_ceil(MOST_CHECKED / 2).max(1)).map(|pair| (*pair).clone()).collect()
    };

    let mut checked = 0;
    let mut wrong = 0;
    for pair in [share(related), share(unrelated)].concat() {
        let [Some(first), Some(second)] = [0, 1].map(|side| &requests[&pair["between"][side].to_string()]) else {
            continue;
        };
        // Either may land first. Git has no answer for a file in which one is behind.
        let Some((one, other)) = first.conflicts_with(git, second).zip(second.conflicts_with(git, first)) else {
            continue;
        };
        let reported: BTreeSet<String> = serde_json::from_value(pair["conflicts"].clone()).unwrap();
        let is_reported = !(&reported - &(&first.behind | &second.behind)).is_empty();
        let is_true = !(&one | &other).is_empty();
        checked += 1;
        if is_true != is_reported && pair["result"] != "unknown" {
            println!("git disagrees with {pair}");
            wrong += 1;
        }
    }
    let count = |key: &str, value: &str| pairs.iter().filter(|pair| pair[key] == value).count();
    let behind = pairs.iter().filter(|pair| pair["needs_rebase"].is_array()).count();
    let unknown = count("why_unknown", "needs_rebase");
    let row = format!(
        "| {name} | {} | {} | {} | {behind} | {unknown}, or {:.1}% | {} | {checked} | {wrong} |",
        branches.len(),
        pairs.len(),
        count("result", "conflict"),
        100.0 * unknown as f64 / pairs.len() as f64,
        count("result", "unknown") - unknown,
    );
    (row, wrong)
}

fn main() -> ExitCode {
    let mirrors = Vec::from_iter(std::env::args().skip(1).filter(|word| !word.starts_with("--")));
    if mirrors.is_empty() {
        println!("this needs a mirror with pull request refs: cargo bench --bench mirror -- PATH");
        return ExitCode::SUCCESS;
    }
    println!(
        "| repository | command | ours, ms | compared with | its ms | ratio | limit |\n|---|---|--:|---|--:|--:|--:|"
    );
    let mut limits = Verdict::default();
    let mut rows = Vec::new();
    for name in &mirrors {
        let (world, ann) = clone_of(&dunce::canonicalize(name).unwrap());
        begin_work(&ann);
        let document = measure(name, &world, &ann, &mut limits);
        let (row, wrong) = judge(name, &ann, &document);
        limits.over += wrong;
        rows.push(row);
    }
    println!(
        "\n| repository | in flight | pairs | conflicts | behind in a common file | unknown for that | other unknown | checked | wrong |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|\n{}", rows.join("\n"));
    if limits.over == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
