//! Times the language server on a file of 5,000 lines, with 100 branches in flight. It prints the table of
//! `docs/dev/benchmarks.md`, and fails if a limit is passed. It reads `/proc`, and so needs Linux.

#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

#[allow(dead_code)]
#[path = "../tests/it/editor/client.rs"]
mod client;
#[allow(dead_code)]
mod common;
#[allow(dead_code)]
#[path = "../tests/it/world.rs"]
mod world;

use std::fmt::Write;
use std::process::ExitCode;
use std::time::Duration;

use client::{Editor, uri};
use common::{Verdict, median, milliseconds};
use world::World;

const BRANCHES: usize = 100;
const IDLE: Duration = Duration::from_secs(70);

/// Returns a text of 5,000 lines, in which the line with the number `changed` is different.
fn text(changed: usize) -> String {
    let line = |number| format!("    let value_{number} = compute({number}, {});\n", number == changed);
    (1..=5000).map(line).collect()
}

/// Makes an origin on which every branch changes a line of `all.rs`, and one in ten also changes `some.rs`.
fn with_branches() -> World {
    let world = World::new();
    world.land("Start", &[("all.rs", &text(0)), ("some.rs", &text(0))]);
    let mut stream = String::new();
    for number in 1..=BRANCHES {
        let content = text(number * 40);
        let head = format!("commit refs/heads/WORK-{number}\ncommitter user{number} <{number}@example.com> now");
        writeln!(stream, "{head}\ndata 4\nWork\nfrom main^0").unwrap();
        for path in if number % 10 == 0 { &["all.rs", "some.rs"][..] } else { &["all.rs"] } {
            writeln!(stream, "M 644 inline {path}\ndata {}\n{content}", content.len()).unwrap();
        }
    }
    world.origin.feed("git", &["fast-import", "--quiet", "--date-format=now"], stream).ok();
    world
}

/// Returns the milliseconds of processor time that the server and its finished children have used.
fn processor_time(editor: &Editor) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", editor.server.id())).unwrap();
    stat.split(' ').skip(13).take(4).map(|ticks| ticks.parse::<f64>().unwrap() * 10.0).sum()
}

fn megabytes(editor: &Editor) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", editor.server.id())).unwrap();
    status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1024.0
}

fn main() -> ExitCode {
    let world = with_branches();
    let ann = world.person("ann");
    ann.git("switch -qc PROJ-1");
    let content = text(0);
    let mut verdict = Verdict::default();
    let mut row = |what: &str, value: f64, limit: f64| println!("| {what} | {} |", verdict.against(value, Some(limit)));
    println!("| measure | result | limit |\n|---|--:|--:|");

    for (path, branches) in [("some.rs", BRANCHES / 10), ("all.rs", BRANCHES)] {
        let file = uri(&ann, path);
        let open = |_| {
            let _ = std::fs::remove_file(ann.dir.join(".git/abcd/in-flight-v1.json"));
            let mut editor = Editor::start(&ann);
            milliseconds(|| assert_eq!(editor.open(&file, &content).len(), branches))
        };
        row(&format!("opening a file that {branches} branches change, ms"), median((0..21).map(open).collect()), 200.0);
    }

    let file = uri(&ann, "all.rs");
    let mut editor = Editor::start(&ann);
    editor.open(&file, &content);
    let keystroke =
        |round: usize| milliseconds(|| assert_eq!(editor.type_at(&file, 1 + round * 40, 0, "x").len(), BRANCHES));
    row("a keystroke in the second file, ms", median((0..101).map(keystroke).collect()), 50.0);

    let before = processor_time(&editor);
    std::thread::sleep(IDLE);
    row("idle, % of one core", (processor_time(&editor) - before) / IDLE.as_secs_f64() / 10.0, 0.5);
    row("idle, MB", megabytes(&editor), 30.0);
    if verdict.over == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
