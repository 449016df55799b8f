//! `cargo bench` runs the programs beside plain git, prints the tables of `docs/dev/benchmarks.md`, and fails
//! if a limit is passed. Numbers after `--` replace the branch counts. Peak memory needs GNU time.

#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

mod common;
#[allow(dead_code)]
#[path = "../tests/it/world.rs"]
mod world;

use std::fmt::Write;
use std::process::ExitCode;

use common::{VIEW, Verdict, list_with_git, milliseconds, race, reserve_with_git};
use world::{ABCD, OTHER_COPY, Person, World, claim_message, issue, time};

const BRANCHES: [usize; 3] = [150, 5_000, 50_000];
const LATENCIES_MS: [u32; 2] = [0, 50];
/// For ten times the input.
const MOST_GROWTH: f64 = 12.0;
const MOST_MEGABYTES_AT_5000: f64 = 50.0;
const MOST_BOARD_MS: f64 = 100.0;
/// Where plain git pushes, so that `reserve` does not take each of its pushes for a colleague's new branch.
const NOT_A_BRANCH: &str = "refs/plain/";

/// An origin on which one reservation in ten is live, and the rest were released yesterday.
fn with_branches(branches: usize) -> World {
    released_before(branches, 1500)
}

fn released_before(branches: usize, minutes: i64) -> World {
    let world = World::new();
    let mut stream = String::new();
    for n in 1..=branches {
        let (record, holder, path) = (format!("iss-{n}"), format!("user{}", n / 50), format!("lib/part{n}/mod.rs"));
        let message = if n % 10 == 0 {
            claim_message(&record, &holder, OTHER_COPY, &[&path], -5, 600)
        } else {
            let released = format!("Abcd-Released-At: {}\nAssisted-by", time(-minutes));
            claim_message(&record, &holder, OTHER_COPY, &[&path], -minutes, -minutes).replace("Assisted-by", &released)
        };
        let head = format!("commit refs/heads/abcd-reserved/{record}\ncommitter a <a@example.com> now");
        writeln!(stream, "{head}\ndata {}\n{message}", message.len()).unwrap();
    }
    world.origin.feed("git", &["fast-import", "--quiet", "--date-format=now"], stream).ok();
    world.origin.git("pack-refs --all");
    world
}

/// The largest process of the command, which may be git.
fn megabytes(person: &Person, line: &str) -> f64 {
    let args: Vec<&str> = ["-f", "%M", ABCD].into_iter().chain(line.split(' ')).collect();
    person.run("time", &args).ok().stderr.lines().last().unwrap().parse::<f64>().unwrap() / 1024.0
}

/// Prints the rows for one size, and returns the costs whose growth is limited.
fn measure(branches: usize, verdict: &mut Verdict) -> Vec<(&'static str, f64)> {
    let world = with_branches(branches);
    let (ours, plain) = (world.person("ann"), world.person("bob"));
    let tree = plain.git("mktree");
    let rounds = (300_000 / branches).clamp(7, 41) | 1;
    // The limits are stated for up to 5,000 branches.
    let limit = |ratio| (branches <= 5_000).then_some(ratio);
    let mut costs = Vec::new();
    for latency in LATENCIES_MS {
        for (person, kind) in [&ours, &plain].into_iter().flat_map(|person| [(person, "upload"), (person, "receive")]) {
            if latency > 0 {
                person.git(&format!("config remote.origin.{kind}pack 'sleep {latency}e-3; git-{kind}-pack'"));
            }
        }
        let record = |round| format!("itd-1{latency}{round:03}");
        let act = |round, flags| drop(ours.abcd(&format!("reserve {} {flags}", record(round))).ok());
        let [git, reserve, renew, release] = race(
            rounds,
            [
                &|round| reserve_with_git(&plain, &tree, &format!("{NOT_A_BRANCH}{}", record(round))),
                &|round| act(round, "--footprint src/a.rs"),
                &|round| act(round, "--renew"),
                &|round| act(round, "--release"),
            ],
        );
        for (what, time, ratio) in [("reserve", reserve, 1.15), ("renew", renew, 0.6), ("release", release, 0.6)] {
            if latency == 0 {
                verdict.row(what, branches, time, git, limit(ratio));
                costs.push((what, time));
            } else {
                verdict.row(&format!("{what}, +{latency} ms"), branches, time, git, None);
            }
        }
    }
    let [peers, git] = race(41, [&|_| drop(ours.abcd("peers --offline --json").ok()), &|_| list_with_git(&ours)]);
    verdict.row("`peers --offline --json`", branches, peers, git, (branches == 5_000).then_some(1.25));

    ours.abcd("reserve iss-1 --footprint src/a.rs").ok();
    let [new, old] = ["", "^"].map(|step| ours.git(&format!("rev-parse {VIEW}iss-1{step}")));
    let line = format!("{new} {new} refs/heads/abcd-reserved/iss-1 {old}\n");
    let [git, one, hook] = race(
        201,
        [&|_| drop(ours.git("rev-parse --git-dir")), &|_| drop(ours.abcd("iss-10").ok()), &|_| {
            ours.feed(env!("CARGO_BIN_EXE_abcd-pre-push"), &["origin", "url"], &line).ok();
        }],
    );
    verdict.row("one ticket", branches, one, git, Some(4.0));
    verdict.row("the hook", branches, hook, git, limit(2.5));
    // With a team file, which takes a git of its own to read.
    world.land("Share settings", &[(".abcdconfig", "[abcd]\noverlap = conflict\n")]);
    ours.sh("git pull -q && git abcd install").ok();
    for (mode, path, what) in [
        ("check", "free.rs", "the edit hook, a free file"),
        ("reserve", "src/a.rs", "the edit hook, a file already reserved"),
    ] {
        ours.git(&format!("config abcd.edits {mode}"));
        let payload = format!(r#"{{"tool_name": "Write", "tool_input": {{"file_path": "{path}"}}}}"#);
        let edit = |_| assert_eq!(ours.feed(ABCD, &["hook", "claude"], &payload).ok().stdout, "");
        if branches < 5_000 {
            let [hook, git] = race(201, [&edit, &|_| drop(ours.git("rev-parse --git-dir"))]);
            verdict.row(what, branches, hook, git, Some(5.0));
        } else {
            let [hook, git] = race(41, [&edit, &|_| list_with_git(&ours)]);
            verdict.row(what, branches, hook, git, limit(1.25));
        }
    }
    for person in [&ours, &plain] {
        person.sh("git config --unset remote.origin.uploadpack && git config --unset remote.origin.receivepack").ok();
    }
    let [git, reserve, _] = race(
        rounds,
        [
            &|round| reserve_with_git(&plain, &tree, &format!("refs/heads/plain/{round}")),
            &|round| drop(ours.abcd(&format!("reserve itd-2{round:03} --footprint src/c.rs")).ok()),
            &|round| drop(ours.abcd(&format!("release itd-2{round:03}")).ok()),
        ],
    );
    verdict.row("reserve, with a new branch to download", branches, reserve, git, None);
    costs.extend([
        ("peers", peers),
        ("reserve, peak MB", megabytes(&ours, "reserve iss-2 --footprint src/b.rs")),
        ("peers, peak MB", megabytes(&ours, "peers --json")),
    ]);
    costs
}

/// The times of `build next` and `drain --dry-run` with so many issues, intents and specs, a tenth of them reserved.
fn with_ledger(records: usize) -> [f64; 2] {
    let world = with_branches(records);
    let files = (1..=records).flat_map(|n| {
        let spec = format!("---\nintent: itd-{n}\n---\n## Footprint\n\n- packages: lib/part{n}, docs/{n}.md\n");
        [
            issue(u32::try_from(n).unwrap(), &format!("lib/part{n}/mod.rs:12"), "category: bug\nblocked_by: []\n"),
            (
                format!(".abcd/development/intents/planned/itd-{n}.md"),
                format!("---\nspec_id: spc-{n}\n---\n# Intent\n"),
            ),
            (format!(".abcd/development/specs/open/spc-{n}.md"), spec),
        ]
    });
    let files: Vec<(String, String)> = files.collect();
    world.land("File them", &Vec::from_iter(files.iter().map(|(path, text)| (path.as_str(), text.as_str()))));
    let ann = world.person("ann");
    race(11, [&|_| drop(ann.abcd("build next").ok()), &|_| drop(ann.abcd("drain --dry-run").ok())])
}

/// Bare `reserve` for new work in a tree of so many files, and `git status` with a reservation by plain git.
fn in_large_tree(files: usize) -> [f64; 2] {
    let world = with_branches(150);
    let mut stream = "commit refs/heads/main\ncommitter a <a@example.com> now\ndata 0\nfrom main^0\n".to_owned();
    for n in 0..files {
        writeln!(stream, "M 644 inline tree/{}/{n}.rs\ndata 3\n//\n", n / 100).unwrap();
    }
    world.origin.feed("git", &["fast-import", "--quiet", "--date-format=now"], stream).ok();
    let ann = world.person("ann");
    let tree = ann.git("mktree");
    // Git reads a file again for as long as it is no older than the index.
    ann.sh("sleep 1; git update-index --refresh --force-write-index && git switch -q -c PROJ-1").ok();
    ann.write("tree/0/0.rs", "changed\n");
    let plain = |round| {
        ann.git("status --porcelain");
        reserve_with_git(&ann, &tree, &format!("{NOT_A_BRANCH}iss-{round}"));
    };
    let [ours, git, _] =
        race(21, [&|_| drop(ann.abcd("reserve").ok()), &plain, &|_| drop(ann.abcd("reserve --release").ok())]);
    [ours, git]
}

/// The board, with live holds whose branches are pushed and unmerged. A tenth of the commits since touch held files.
fn board(holds: usize, commits: usize) -> f64 {
    let world = World::new();
    let (base, mut stream) = (world.origin.git("rev-parse main"), String::new());
    let mut commit = |branch: &str, who: &str, message: &str, rest: &str| {
        let head = format!("commit refs/heads/{branch}\ncommitter {who} <{who}@example.com> now");
        writeln!(stream, "{head}\ndata {}\n{message}\n{rest}", message.len()).unwrap();
    };
    let change = |path: &str, text: usize| format!("M 644 inline {path}\ndata 6\n{text:05}\n");
    for n in 1..=holds {
        let (record, holder, path) = (format!("PROJ-{n}"), format!("user{n}"), format!("lib/part{n}/mod.rs"));
        let message = claim_message(&record, &holder, OTHER_COPY, &[&path], -5, 600)
            .replace("Assisted-by", &format!("Abcd-Branch: {record}\nAbcd-Base: {base}\nAssisted-by"));
        commit(&format!("abcd-reserved/{record}"), &holder, &message, "");
        commit(&record, &holder, "Work", &format!("from {base}\n{}", change(&path, 0)));
    }
    for n in 1..=commits {
        let path = if n % 10 == 0 { format!("lib/part{}/mod.rs", n / 10) } else { format!("other/{}/{n}.rs", n % 30) };
        let from = if n == 1 { format!("from {base}\n") } else { String::new() };
        commit("main", "merger", &format!("Change {n} (#{n})"), &(from + &change(&path, n)));
    }
    world.origin.feed("git", &["fast-import", "--quiet", "--date-format=now"], stream).ok();
    let ann = world.person("ann");
    assert_eq!(ann.abcd("peers --json").ok().json()["live_by_holder"].as_object().unwrap().len(), holds);
    race(21, [&|_| drop(ann.abcd("").ok())])[0]
}

/// `check`, where each of so many holds has been renewed so many times.
fn under_long_chains(holds: usize, commits: i64) -> f64 {
    let (world, mut stream) = (World::new(), String::new());
    for (record, at) in (1..=holds).flat_map(|n| (-commits..0).map(move |at| (format!("iss-{n}"), at))) {
        let message = claim_message(&record, "bob", OTHER_COPY, &[&record], at, at + 600);
        let head = format!("commit refs/heads/abcd-reserved/{record}\ncommitter a <a@example.com> now");
        writeln!(stream, "{head}\ndata {}\n{message}", message.len()).unwrap();
    }
    world.origin.feed("git", &["fast-import", "--quiet", "--date-format=now"], stream).ok();
    let ann = world.person("ann");
    race(21, [&|_| drop(ann.abcd("check src/a.rs").ok())])[0]
}

/// One `sweep --apply` through the hook, where nine branches in ten are spent.
fn sweep(branches: usize) -> f64 {
    let world = released_before(branches, 8 * 24 * 60);
    let ann = world.person("ann");
    ann.abcd("install").ok();
    let took = milliseconds(|| drop(ann.abcd("sweep --apply --json").ok()));
    assert_eq!(world.refs().lines().count(), branches / 10 + 1);
    took
}

fn main() -> ExitCode {
    let asked: Vec<usize> = std::env::args().filter_map(|word| word.parse().ok()).collect();
    let sizes = if asked.is_empty() { BRANCHES.to_vec() } else { asked };
    let mut verdict = Verdict::default();
    println!("| operation | branches | ours, ms | git, ms | ratio | limit |\n|---|--:|--:|--:|--:|--:|");
    let costs: Vec<_> = sizes.iter().map(|&branches| measure(branches, &mut verdict)).collect();
    let [ours, git] = in_large_tree(50_000);
    verdict.row("bare `reserve` among 50,000 files", 150, ours, git, Some(1.25));
    let shown = board(100, 1_000);
    verdict.over += usize::from(shown > MOST_BOARD_MS);
    println!("| the board, 1,000 commits after 100 reservations began | 100 | {shown:.1} | | | {MOST_BOARD_MS} ms |");

    let checked = under_long_chains(100, 1_000);
    verdict.over += usize::from(checked > MOST_BOARD_MS);
    println!("| `check`, with reservations of 1,000 commits each | 100 | {checked:.1} | | | {MOST_BOARD_MS} ms |");
    for &branches in sizes.iter().filter(|&&branches| branches >= 5_000) {
        println!("| `sweep --apply` of nine in ten, once | {branches} | {:.0} | | | |", sweep(branches));
    }

    println!("\n| cost, ms or MB | size | at that size | at 10 times | growth | limit |\n|---|--:|--:|--:|--:|--:|");
    let at = |branches| sizes.iter().position(|&size| size == branches).map_or(&[][..], |at| &costs[at]);
    let mut growths: Vec<_> =
        at(5_000).iter().zip(at(50_000)).map(|(small, large)| (small.0, 5_000, small.1, large.1)).collect();
    let (small, large) = (with_ledger(500), with_ledger(5_000));
    growths.extend([("`build next`", 500, small[0], large[0]), ("`drain --dry-run`", 500, small[1], large[1])]);
    for (what, size, small, large) in growths {
        println!(
            "| {what} | {size} | {small:.1} | {large:.1} | {} |",
            verdict.against(large / small, Some(MOST_GROWTH))
        );
    }
    for (what, peak) in at(5_000).iter().filter(|(what, peak)| what.ends_with("MB") && *peak > MOST_MEGABYTES_AT_5000) {
        println!("\n{what} is {peak:.0} at 5,000 branches: OVER {MOST_MEGABYTES_AT_5000}");
        verdict.over += 1;
    }
    if verdict.over == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
