//! `cargo bench --bench agents` times the edit hook among 20 worktrees. With `-- PATH...`, it instead replays each
//! repository's recent commits as concurrent tasks in eight worktrees, edit by edit through the hook. It prints the
//! tables of `docs/dev/benchmarks.md`, and fails if a limit is passed or the hook judges an edit wrongly.

#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

#[allow(dead_code)]
mod common;
#[allow(dead_code)]
#[path = "../tests/it/world.rs"]
mod world;

use std::collections::{BTreeSet, VecDeque};
use std::fmt::Write;
use std::ops::Range;
use std::path::Path;
use std::process::ExitCode;

use common::{Verdict, race};
use serde_json::{Value, json};
use world::{ABCD, Person, World};

const COMMITS: usize = 240;
const AGENTS: usize = 8;
/// The most edits of one task that are replayed.
const MOST_EDITS: usize = 40;

/// Makes a clone with the starter file's settings for agents, and some worktrees.
fn with_worktrees(world: &World, count: usize) -> Vec<Person> {
    let pat = world.person_with("pat", &format!("--reference '{}'", world.origin.dir.display()));
    pat.sh("git abcd install && git config abcd.overlap conflict && git config abcd.edits reserve").ok();
    let add = |number: usize| {
        pat.git(&format!("worktree add -q -b TASK-{number} ../w{number}"));
        pat.at(format!("../w{number}"))
    };
    (1..=count).map(add).collect()
}

fn hook(agent: &Person, session: &str, client: &str, (tool, input): (&str, Value)) -> String {
    let payload = json!({"session_id": session, "tool_name": tool, "tool_input": input});
    agent.feed(ABCD, &["hook", client], payload.to_string()).ok().stdout
}

/// Times the hook among 20 worktrees of so many files. Each has a commit, and three have changed one file on disk.
fn time(files: usize, verdict: &mut Verdict) {
    let world = World::empty("");
    let mut stream = "commit refs/heads/main\ncommitter P <p@example.com> 1700000000 +0000\ndata 0\n".to_owned();
    let text: String = (0..300).map(|line| format!("line {line}\n")).collect();
    for file in 0..files {
        writeln!(stream, "M 644 inline d{}/f{file}.rs\ndata {}\n{text}", file / 50, text.len()).unwrap();
    }
    world.origin.feed("git", &["fast-import", "--quiet"], stream).ok();
    let agents = with_worktrees(&world, 20);
    // Like a client, this makes the edit unless it is denied.
    let change = |agent: &Person, session: &str, path: &str, line: usize| {
        let (old, new) = (format!("line {line}\n"), format!("{} {line}\n", agent.dir.display()));
        let input = json!({"file_path": path, "old_string": old, "new_string": new});
        let reply = hook(agent, session, "claude", ("Edit", input));
        if !reply.contains("\"deny\"") {
            agent.write(path, &agent.read(path).replacen(&old, &new, 1));
        }
        reply
    };
    for (at, agent) in agents.iter().enumerate().skip(1) {
        agent.commit(&format!("d1/f{}.rs", 50 + at), "changed\n");
        if at <= 3 {
            change(agent, "", "d0/f1.rs", at * 10);
        } else if at < 10 {
            agent.abcd("reserve").ok();
        }
    }
    let ours = &agents[0];
    let rev_parse = |_| drop(ours.git("rev-parse --git-dir"));
    let mut row = |what: &str, limit: f64, edit: &dyn Fn(usize)| {
        let [hook, git] = race(41, [edit, &rev_parse]);
        verdict.row(what, files, hook, git, Some(limit));
    };
    let passes = |session: &str, path, line| assert_eq!(change(ours, session, path, line), "");
    row("a file that nobody else has changed", 10.0, &|round| passes("one", "d0/f2.rs", round));
    row("the same, as a session's first edit", 10.0, &|round| passes(&round.to_string(), "d0/f2.rs", 100 + round));
    row("a file that three others have changed", 30.0, &|round| passes("one", "d0/f1.rs", 100 + round));
    row("the same, and denied", 30.0, &|_| assert!(change(ours, "one", "d0/f1.rs", 10).contains("would conflict")));
}

/// One edit of a task.
enum Edit {
    Create(String),
    Delete,
    /// These lines, as the window's base numbers them, become this text.
    Lines(Range<usize>, String),
}

/// One agent, with the edits that it has yet to make.
struct Agent {
    person: Person,
    edits: VecDeque<(String, Edit)>,
    /// A commit of its files as they are, on top of the window's base.
    state: String,
    made: usize,
}

/// Reads a plain text file of a commit. An agent's tools cannot write anything else.
fn text_of(person: &Person, commit: &str, path: &str) -> Option<String> {
    let entry = person.run("git", &["ls-tree", commit, "--", path]).ok().stdout;
    let bytes = person.command("git", &["cat-file", "blob", &format!("{commit}:{path}")]).output().unwrap().stdout;
    String::from_utf8(bytes).ok().filter(|text| entry.starts_with("100") && !text.contains(['\0', '\r']))
}

impl Agent {
    /// Turns a commit into edits of the window's base. A file's edits go from its end to its start.
    fn new(person: Person, commit: &str) -> Self {
        let base = person.git("rev-parse HEAD");
        person.try_git(&format!("cherry-pick -n -m 1 -X theirs {commit}"));
        person.git("add -A");
        let goal = person.git("write-tree");
        person.git("reset -q --hard");
        let mut edits = VecDeque::new();
        let changed = person.run("git", &["diff", "--name-status", "-z", "--no-renames", &base, &goal]).ok().stdout;
        for change in Vec::from_iter(changed.split_terminator('\0')).chunks(2).take(MOST_EDITS) {
            let path = change[1];
            let edit = |edit| (path.to_owned(), edit);
            match (change[0], text_of(&person, &base, path), text_of(&person, &goal, path)) {
                ("A", _, Some(text)) => edits.push_back(edit(Edit::Create(text))),
                ("D", Some(_), _) => edits.push_back(edit(Edit::Delete)),
                ("M", Some(_), Some(text)) => {
                    let lines = Vec::from_iter(text.split_inclusive('\n'));
                    let diff = person.run("git", &["diff", "-U0", "--text", &base, &goal, "--", path]).ok().stdout;
                    for header in diff.lines().rev().filter(|line| line.starts_with("@@ ")) {
                        let [old, new] = [1, 2].map(|at| {
                            let field = &header.split(' ').nth(at).unwrap()[1..];
                            let (start, count) = field.split_once(',').unwrap_or((field, "1"));
                            let count: usize = count.parse().unwrap();
                            let start = start.parse::<usize>().unwrap() - count.min(1);
                            start..start + count
                        });
                        edits.push_back(edit(Edit::Lines(old, lines[new].concat())));
                    }
                }
                _ => {}
            }
        }
        edits.truncate(MOST_EDITS);
        Self { person, edits, state: base, made: 0 }
    }

    /// Puts an edit as the client of the agent with this number would. Also returns what the file becomes.
    fn call(&self, number: usize, path: &str, edit: &Edit) -> (&'static str, (&'static str, Value), Option<String>) {
        let patch =
            |body: String| ("apply_patch", json!({"command": format!("*** Begin Patch\n{body}*** End Patch\n")}));
        let write = |text: &str| ("Write", json!({"file_path": path, "content": text}));
        let (place, new) = match edit {
            Edit::Create(text) => return ("claude", write(text), Some(text.clone())),
            Edit::Delete => return ("codex", patch(format!("*** Delete File: {path}\n")), None),
            Edit::Lines(place, new) => (place, new),
        };
        let before = self.person.read(path);
        let lines = Vec::from_iter(before.split_inclusive('\n'));
        let after = [lines[..place.start].concat(), new.clone(), lines[place.end..].concat()].concat();
        // A model adds context until the place is the only one of its kind.
        let context = |size: usize| {
            (
                lines[place.start.saturating_sub(size)..place.start].concat(),
                lines[place.end..lines.len().min(place.end + size)].concat(),
            )
        };
        let old = lines[place.clone()].concat();
        let is_unique = |(above, below): &(String, String)| {
            let text = format!("{above}{old}{below}");
            before.find(&text) == before.rfind(&text)
        };
        let signed = |sign: char, text: &str| String::from_iter(text.lines().map(|line| format!("{sign}{line}\n")));
        let (client, call) = match (number % 3, (1..50).map(context).find(is_unique)) {
            (1, Some((above, below))) => {
                let [old, new] = [&old, new].map(|text| format!("{above}{text}{below}"));
                ("claude", ("Edit", json!({"file_path": path, "old_string": old, "new_string": new})))
            }
            (2, Some((above, below))) if before.ends_with('\n') && after.ends_with('\n') => {
                let hunk = [signed(' ', &above), signed('-', &old), signed('+', new), signed(' ', &below)].concat();
                ("codex", patch(format!("*** Update File: {path}\n@@\n{hunk}")))
            }
            _ => ("claude", write(&after)),
        };
        (client, call, Some(after))
    }

    /// Returns a commit of its files as they would be with `text` at `path`. Its own index is left alone.
    fn state_with(&self, path: &str, text: Option<&str>) -> String {
        let git = self.person.with("GIT_INDEX_FILE", self.person.home.join("truth").to_str().unwrap());
        git.git(&format!("read-tree {}", self.state));
        let entry = git.run("git", &["ls-tree", &self.state, "--", path]).ok().stdout;
        match text {
            Some(text) => {
                let blob = git.feed("git", &["hash-object", "-w", "--stdin", "--path", path], text).ok().stdout;
                let mode = entry.get(..6).unwrap_or("100644");
                git.run("git", &["update-index", "--add", "--replace", "--cacheinfo", mode, blob.trim(), path]).ok()
            }
            None => git.run("git", &["update-index", "--force-remove", "--", path]).ok(),
        };
        git.git(&format!("commit-tree -p main -m State {}", git.git("write-tree")))
    }

    /// Lists the files in which plain git cannot merge two commits, apart from shared files.
    fn conflicts(&self, ours: &str, theirs: &str) -> BTreeSet<String> {
        let merge =
            self.person.run("git", &["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs]);
        assert!(!merge.stdout.is_empty(), "{}", merge.stderr);
        let is_shared = |path: &&str| {
            let said = self.person.run("git", &["check-attr", "linguist-generated", "merge", "--", path]).ok().stdout;
            ["generated: set\n", "generated: true\n", "merge: union\n"].iter().any(|mark| said.contains(mark))
        };
        merge.stdout.split_terminator('\0').skip(1).filter(|path| !is_shared(path)).map(str::to_owned).collect()
    }
}

#[derive(Default)]
struct Tally {
    edits: usize,
    /// The edits of a file that another agent has changed.
    contested: usize,
    conflicts: usize,
    denied: usize,
    needless: usize,
    missed: usize,
}

/// Lets the agents take turns at their edits. An edit that is denied is left out.
fn play(agents: &mut [Agent], tally: &mut Tally) {
    let mut changed: Vec<BTreeSet<String>> = vec![BTreeSet::new(); agents.len()];
    for at in (0..MOST_EDITS).flat_map(|_| 0..changed.len()).collect::<Vec<_>>() {
        let Some((path, edit)) = agents[at].edits.pop_front() else { continue };
        let agent = &agents[at];
        let (client, call, text) = agent.call(at, &path, &edit);
        let state = agent.state_with(&path, text.as_deref());
        let begins_conflict = agents.iter().filter(|other| !std::ptr::eq(*other, agent)).any(|other| {
            let after = agent.conflicts(&state, &other.state);
            !after.is_empty() && !after.is_subset(&agent.conflicts(&agent.state, &other.state))
        });
        let reply = hook(&agent.person, "", client, call);
        let is_denied = reply.contains("\"permissionDecision\"");
        let is_missed = begins_conflict && !is_denied && !reply.contains("begins a conflict");
        if is_missed || (is_denied && !begins_conflict) {
            println!("wrong, for {path} in {}: {reply}", agent.person.git("log -1 --format=%h main"));
        }
        tally.edits += 1;
        tally.contested +=
            usize::from(changed.iter().enumerate().any(|(other, files)| other != at && files.contains(&path)));
        tally.conflicts += usize::from(begins_conflict);
        tally.denied += usize::from(is_denied);
        tally.needless += usize::from(is_denied && !begins_conflict);
        tally.missed += usize::from(is_missed);
        if is_denied {
            continue;
        }

        let Agent { person, state: old_state, made, .. } = &mut agents[at];
        *old_state = state;
        *made += 1;
        match text {
            Some(text) => person.write(&path, &text),
            None => std::fs::remove_file(person.dir.join(&path)).unwrap(),
        }
        if matches!(edit, Edit::Create(_)) {
            person.run("git", &["add", "-f", "--", &path]).ok();
        }
        // Half of the agents commit as they go, and half of those push too.
        if at % 2 == 0 && *made % 5 == 0 {
            person.try_git("commit -qam Step");
            if at % 4 == 0 {
                person.git("push -q origin HEAD");
            }
        }
        changed[at].insert(path);
    }
}

fn replay(repository: &Path) -> Tally {
    let outside = World::empty("");
    let source = outside.origin.at(repository);
    let objects = source.git("rev-parse --path-format=absolute --git-path objects");
    let history = source.git(&format!("rev-list --first-parent --reverse -n {} HEAD", COMMITS + 1));
    let history = Vec::from_iter(history.lines());
    let mut tally = Tally::default();
    for (base, window) in history.iter().step_by(AGENTS).zip(history[1..].chunks(AGENTS)) {
        let world = World::empty("");
        world.origin.write("objects/info/alternates", &objects);
        world.origin.git(&format!("update-ref refs/heads/main {base}"));
        let people = with_worktrees(&world, window.len());
        play(
            &mut Vec::from_iter(people.into_iter().zip(window).map(|(person, commit)| Agent::new(person, commit))),
            &mut tally,
        );
    }
    tally
}

fn main() -> ExitCode {
    let repositories = Vec::from_iter(std::env::args().skip(1).filter(|word| !word.starts_with("--")));
    let mut verdict = Verdict::default();
    if repositories.is_empty() {
        println!("| an edit of | files | hook, ms | git, ms | ratio | limit |\n|---|--:|--:|--:|--:|--:|");
        for files in [500, 5_000, 20_000] {
            time(files, &mut verdict);
        }
    } else {
        println!(
            "| repository | edits | of a file that another has changed | begin a conflict | denied | needlessly | missed |"
        );
        println!("|---|--:|--:|--:|--:|--:|--:|");
    }
    for name in &repositories {
        let Tally { edits, contested, conflicts, denied, needless, missed } =
            replay(&dunce::canonicalize(name).unwrap());
        println!("| {name} | {edits} | {contested} | {conflicts} | {denied} | {needless} | {missed} |");
        verdict.over += needless + missed;
    }
    if verdict.over == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
