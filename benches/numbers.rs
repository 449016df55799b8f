//! `cargo bench --bench numbers -- MIRROR DIRECTORY` replays a repository's pull requests, and compares the repeated
//! numbers that `check --range` reports with those in a directory that is known to be a sequence. It prints a row of
//! the table in `docs/dev/benchmarks.md`, and fails if a clash is missed or over 2% of the reports are false.

#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

#[allow(dead_code)]
#[path = "../tests/it/world.rs"]
mod world;

use std::collections::BTreeSet;
use std::process::ExitCode;

use world::{Person, World};

/// How long after its last commit a pull request counts as open, unless the target has taken its files.
const OPEN_SECONDS: i64 = 7 * 24 * 3600;

/// A pull request that adds a file with a digit in its path.
struct Request {
    name: String,
    commit: String,
    at: i64,
    /// The default branch at the time of the last commit.
    target: String,
    added: BTreeSet<String>,
}

fn lines(text: &str) -> BTreeSet<String> {
    text.lines().map(str::to_owned).collect()
}

fn changes(clone: &Person, kind: char, target: &str, commit: &str) -> BTreeSet<String> {
    lines(&clone.try_git(&format!("diff --name-only --no-renames --diff-filter={kind} {target}...{commit}")).stdout)
}

fn requests(clone: &Person) -> Vec<Request> {
    let history = clone.git("log --first-parent --format='%ct %H' HEAD");
    let history = Vec::from_iter(history.lines().filter_map(|line| line.split_once(' ')));
    let heads = clone.git("for-each-ref --format='%(refname) %(objectname) %(committerdate:unix)' refs/pull/*/head");
    let mut found = Vec::new();
    for line in heads.lines() {
        let [name, commit, at] = Vec::from_iter(line.split(' '))[..] else { panic!("{line}") };
        let at = at.parse().unwrap();
        let Some((_, target)) = history.iter().find(|(time, _)| time.parse::<i64>().unwrap() < at) else { continue };
        let mut added = changes(clone, 'A', target, commit);
        added.retain(|path| path.split('/').any(|name| name.chars().take(6).any(|c| c.is_ascii_digit())));
        let name = name.replace("refs/pull/", "pr").replace("/head", "");
        if !added.is_empty() {
            found.push(Request { name, commit: commit.to_owned(), at, target: (*target).to_owned(), added });
        }
    }
    found
}

/// Returns the digits that begin the name of a file in `directory`.
fn number<'p>(path: &'p str, directory: &str) -> Option<&'p str> {
    let name = path.strip_prefix(directory)?.strip_prefix('/')?;
    name.split(['_', '-']).next().filter(|word| word.chars().all(|c| c.is_ascii_digit()))
}

fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|argument| argument != "--bench"));
    let [mirror, directory] = &arguments[..] else { panic!("give a mirror, and its directory of numbered files") };
    let world = World::empty("");
    let clone = world.person("pat");
    let all = requests(&clone.at(mirror));
    clone.write(".git/objects/info/alternates", &format!("{mirror}/objects\n"));
    clone.git("config abcd.activeFor 3650d");
    clone.git("symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main");

    let (mut real, mut reported) = (BTreeSet::new(), BTreeSet::new());
    for request in &all {
        let Request { name, commit, at, target, added } = request;
        let in_target = lines(&clone.git(&format!("ls-tree -r --name-only {target}")));
        let is_open =
            |other: &&Request| (at - OPEN_SECONDS..*at).contains(&other.at) && other.added.is_disjoint(&in_target);
        let open = Vec::from_iter(all.iter().filter(is_open));
        let refs = open.iter().map(|other| (&*other.name, &other.commit)).chain([("main", target)]);
        let create = String::from_iter(refs.map(|(name, id)| format!("update refs/remotes/origin/{name} {id}\n")));
        let delete = clone.git("for-each-ref --format='delete %(refname)' refs/remotes/origin/pr*");
        for input in [String::from_iter(delete.lines().map(|line| format!("{line}\n"))), create] {
            clone.feed("git", &["update-ref", "--stdin"], input).ok();
        }

        // A clash is real if a merge of the two would have both files. It would not if one side has renamed the other's.
        let others = open.iter().map(|other| (&*other.name, &other.commit, &other.added));
        for (other, tip, files) in others.chain([("main", target, &in_target)]) {
            for ours in (&(added - files) - &in_target).iter().filter(|path| number(path, directory).is_some()) {
                let clashes = |theirs: &String| {
                    number(theirs, directory) == number(ours, directory)
                        && !added.contains(theirs)
                        && !changes(&clone, 'D', tip, commit).contains(theirs)
                };
                real.extend(files.iter().any(clashes).then(|| format!("{name} and {other}: {ours}")));
            }
        }
        let checked = clone.abcd(&format!("check --range {target}...{commit} --branch {name} --json")).ok().json();
        for other in checked["branches"].as_array().unwrap() {
            for clash in other["names"].as_array().into_iter().flatten() {
                reported.insert(format!(
                    "{name} and {}: {}",
                    other["name"].as_str().unwrap(),
                    clash["ours"].as_str().unwrap()
                ));
            }
        }
    }
    let (missed, others) = (&real - &reported, &reported - &real);
    missed.iter().for_each(|clash| println!("missed: {clash}"));
    others.iter().for_each(|clash| println!("also reported: {clash}"));
    let in_directory = others.iter().filter(|clash| clash.contains(&format!(": {directory}/"))).count();
    println!("| repository | pull requests | real clashes | missed | false | reported in other directories |");
    println!("|---|--:|--:|--:|--:|--:|");
    let elsewhere = others.len() - in_directory;
    println!("| {mirror} | {} | {} | {} | {in_directory} | {elsewhere} |", all.len(), real.len(), missed.len());
    ExitCode::from(u8::from(!missed.is_empty() || 50 * in_directory > reported.len()))
}
