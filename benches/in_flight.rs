//! `cargo bench --bench in_flight` times the commands that look at work in flight, with 100 branches in flight among
//! 5,000 stale ones. It prints the table of `docs/dev/benchmarks.md`, and fails if a limit is passed.

#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

#[allow(dead_code)]
mod common;
#[allow(dead_code)]
#[path = "../tests/it/world.rs"]
mod world;

use std::fmt::Write;
use std::process::ExitCode;

use common::{Verdict, race, reserve_with_git};
use world::{ABCD, World};

const IN_FLIGHT: usize = 100;
const STALE: usize = 5_000;
const BRANCHES: usize = IN_FLIGHT + STALE;

/// Returns a text of 200 lines, in which the line with the number `changed` is different.
fn text(changed: usize) -> String {
    (1..=200).map(|line| if line == changed { "changed\n".to_owned() } else { format!("line {line}\n") }).collect()
}

/// Makes an origin whose branches each add a file. One in ten of those in flight also changes a line of `common.rs`.
fn with_branches() -> World {
    let world = World::new();
    world.land("Start", &[("common.rs", &text(0)), (".abcdconfig", "[abcd]\noverlap = conflict\nbranches = refuse\n")]);
    let now = chrono::Utc::now().timestamp();
    let mut stream = String::new();
    for number in 1..=BRANCHES {
        let date = if number <= IN_FLIGHT { now } else { now - 100 * 86_400 };
        let person = format!("user{0} <user{0}@example.com>", number % 50);
        writeln!(stream, "commit refs/heads/user{}/WORK-{number}\ncommitter {person} {date} +0000", number % 50)
            .unwrap();
        writeln!(stream, "data 4\nWork\nfrom main^0\nM 644 inline lib/{number}.rs\ndata 6\n{number:05}\n").unwrap();
        if number <= IN_FLIGHT && number % 10 == 0 {
            stream.pop();
            writeln!(stream, "M 644 inline common.rs\ndata {}\n{}", text(number).len(), text(number)).unwrap();
        }
    }
    world.origin.feed("git", &["fast-import", "--quiet"], stream).ok();
    world.origin.git("pack-refs --all");
    world
}

fn main() -> ExitCode {
    let world = with_branches();
    let ours = world.person("ann");
    let plain = world.person("bob");
    let mut verdict = Verdict::default();
    ours.sh("git abcd install && git switch -qc PROJ-1").ok();
    assert_eq!(ours.abcd("peers --json").ok().json()["branches"].as_array().unwrap().len(), IN_FLIGHT);
    println!("| operation | branches | ours, ms | git, ms | ratio | limit |\n|---|--:|--:|--:|--:|--:|");

    let list = |_| drop(ours.git("for-each-ref --sort=committerdate refs/remotes"));
    let [board, git] = race(41, [&|_| drop(ours.abcd("").ok()), &list]);
    verdict.row("the board", BRANCHES, board, git, Some(3.0));
    let first_board = |_| {
        std::fs::remove_file(ours.dir.join(".git/abcd/in-flight-v1.json")).unwrap();
        ours.abcd("").ok();
    };
    let [board, git] = race(21, [&first_board, &list]);
    verdict.row("the board, first after a fetch", BRANCHES, board, git, None);

    for (path, what) in [("free.rs", "a free file"), ("common.rs", "a file that ten branches change")] {
        let edit = |round: usize| {
            let input = format!(r#""tool_name": "Write", "tool_input": {{"file_path": "{path}"}}"#);
            let reply = ours.feed(ABCD, &["hook", "claude"], format!(r#"{{"session_id": "{round}", {input}}}"#)).ok();
            assert_eq!(reply.stdout.contains("WORK-"), path == "common.rs");
        };
        let [hook, git] = race(101, [&edit, &|_| drop(ours.git("rev-parse --git-dir"))]);
        verdict.row(&format!("a session's first edit, of {what}"), BRANCHES, hook, git, Some(10.0));
    }

    let tree = plain.git("mktree");
    for (path, what, limit) in
        [("free.rs", "a free file", Some(1.5)), ("common.rs", "a file that ten branches change", None)]
    {
        ours.write(path, &text(150));
        ours.git(&format!("add {path}"));
        let [reserve, git, _] = race(
            21,
            [
                &|_| drop(ours.abcd("reserve").ok()),
                &|round| reserve_with_git(&plain, &tree, &format!("refs/heads/plain/{path}-{round}")),
                &|_| drop(ours.abcd("reserve --release").ok()),
            ],
        );
        verdict.row(&format!("bare `reserve` of {what}"), BRANCHES, reserve, git, limit);
    }
    if verdict.over == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
