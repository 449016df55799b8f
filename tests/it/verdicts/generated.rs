//! Seeded pairs of changes. Every front end is asked about each, from both sides, and real merges give the truth.
//!
//! `CASES=1000 cargo test --test it generated -- --nocapture` gives the figures in the manual, and `SEED=7` replays a
//! single case.

use std::collections::BTreeMap;
use std::sync::Mutex;

use fastrand::Rng;
use serde_json::{Value, json};

use super::changes;
use crate::agents::server::Server;
use crate::agents::{Reply, edit_in};
use crate::editor::client::{Editor, uri};
use crate::world::{Person, World};

const NAMES: [&str; 2] = ["left", "right"];

#[test]
fn every_front_end_agrees_with_real_merges() {
    let number = |variable| std::env::var(variable).ok().map(|value| value.parse::<u64>().unwrap());
    let seeds = Mutex::new(number("SEED").map_or(0..number("CASES").unwrap_or(40), |seed| seed..seed + 1));
    let next_seed = || seeds.lock().unwrap().next();
    let play_all = || Vec::from_iter(std::iter::from_fn(next_seed).map(Case::play));
    let cases: Vec<Case> = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(play_all)).into_iter().flat_map(|player| player.join().unwrap()).collect()
    });

    let mut tally = BTreeMap::new();
    for case in &cases {
        *tally.entry((case.truth.name(), &case.answers[0].1)).or_insert(0) += 1;
    }
    println!(
        "{} answers; cases by truth and answer: {tally:#?}",
        cases.iter().map(|case| case.answers.len()).sum::<usize>()
    );
    let wrong: Vec<String> = cases.iter().filter_map(Case::mistake).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
    let has = |truth| tally.keys().any(|(name, _)| *name == truth);
    assert!(cases.len() == 1 || (has("clean") && has("conflict")));
}

/// What real merges say about a pair.
#[derive(Debug)]
enum Truth {
    /// Each side merges into the target by itself. This says whether both do, in either order.
    Known { is_clean: bool },
    /// A side does not merge into the target, so git has no answer. If both began at one commit, and the target has
    /// repeated no change of theirs, this says whether they merge with each other there.
    Behind { was_clean: Option<bool> },
}

impl Truth {
    fn name(&self) -> &'static str {
        match self {
            Self::Known { is_clean: true } => "clean",
            Self::Known { is_clean: false } => "conflict",
            Self::Behind { .. } => "behind",
        }
    }
}

struct Case {
    story: String,
    /// Who was asked, and whether they said `clean`, `conflict` or `unknown`. One that can only warn says `silent`.
    answers: Vec<(String, String)>,
    truth: Truth,
}

impl Case {
    fn mistake(&self) -> Option<String> {
        let first = self.answers[0].1.as_str();
        let agrees = |answer: &str| answer == first || (answer == "silent" && first != "conflict");
        let is_right = match self.truth {
            Truth::Known { .. } => first == self.truth.name(),
            Truth::Behind { was_clean: Some(was_clean) } => first != if was_clean { "conflict" } else { "clean" },
            Truth::Behind { was_clean: None } => true,
        };
        let is_right = is_right && self.answers.iter().all(|(_, answer)| agrees(answer));
        (!is_right).then(|| format!("{}\n{:?}, but {:?}", self.story, self.truth, self.answers))
    }

    fn play(seed: u64) -> Self {
        let mut stage = Stage::new(seed);
        let is_stacked = stage.random.usize(..3) == 0;
        let in_worktrees = stage.random.usize(..3) == 0;
        if is_stacked {
            // Where this is `right`, the bottom of the stack gains a commit after `left` has been built on it.
            stage.base = Some(["base", "right"][usize::from(stage.random.bool() && !in_worktrees)]);
            stage.land(stage.base.unwrap(), "base");
        }
        let left = stage.begin(0, None);
        let has_moved_between = stage.random.usize(..4) == 0;
        if has_moved_between {
            stage.land("main", "early");
        }
        let right = stage.begin(1, in_worktrees.then_some(&left));
        if stage.random.usize(..3) == 0 {
            stage.land("main", "late");
        }

        let people = [left, right];
        for side in [1, 0] {
            if (side == 1 && !in_worktrees) || stage.random.bool() {
                stage.commit(&people[side], side);
            }
        }
        if !in_worktrees {
            stage.run(&people[1], "git push -q origin HEAD");
        }
        for side in [0, 1] {
            stage.ask(&people[side], side);
            if !in_worktrees && side == 0 {
                stage.commit(&people[0], 0);
                stage.push_with_hook(&people[0]);
            }
        }
        for side in [0, 1] {
            stage.commit(&people[side], side);
            people[side].git("push -q --no-verify origin HEAD");
        }
        let truth = stage.truth(is_stacked || !has_moved_between);
        Self { story: stage.story, answers: stage.answers, truth }
    }
}

/// One case while it is being played.
struct Stage {
    world: World,
    keeper: Person,
    random: Rng,
    theme: changes::Theme,
    /// The branch that both sides start from, unless that is `main`.
    base: Option<&'static str>,
    is_committed: [bool; 2],
    story: String,
    answers: Vec<(String, String)>,
}

impl Stage {
    fn new(seed: u64) -> Self {
        let world = World::empty("");
        let keeper = changes::start(&world);
        let mut random = Rng::with_seed(seed);
        let story = format!("seed {seed}");
        Self {
            world,
            keeper,
            theme: changes::Theme::new(&mut random),
            random,
            base: None,
            is_committed: [false; 2],
            story,
            answers: Vec::new(),
        }
    }

    fn run(&mut self, person: &Person, script: &str) {
        self.story += &format!("\n  {}$ {script}", person.dir.strip_prefix(&self.world.root).unwrap().display());
        let run = person.sh(script);
        assert_eq!(run.code, 0, "{}\n{}", self.story, run.stderr);
    }

    /// Pushes one more commit on top of `main` to `branch`.
    fn land(&mut self, branch: &str, who: &str) {
        let change = self.theme.changes(&mut self.random, who);
        let push = format!("git add -A && git commit -qm {who} && git push -q origin HEAD:refs/heads/{branch}");
        self.run(&self.keeper.clone(), &format!("git switch -q --detach origin/main; {change}; {push}"));
    }

    /// Has one side start its branch and make its changes, in a new clone or in a worktree beside `neighbour`.
    fn begin(&mut self, side: usize, neighbour: Option<&Person>) -> Person {
        let name = NAMES[side];
        let start = self.base.unwrap_or("main");
        let person = match neighbour {
            Some(neighbour) => {
                self.run(
                    neighbour,
                    &format!("git fetch -q && git worktree add -q --no-track -b {name} ../{name} origin/{start}"),
                );
                neighbour.at(format!("../{name}"))
            }
            None => {
                let options = ["", "--depth 1", "--filter=blob:none"][self.random.usize(..3)];
                let person = self.world.person_with(name, options);
                self.story += &format!("\n  {name}$ git clone {options}");
                let fetch = format!("git fetch -q origin {start}:refs/remotes/origin/{start}");
                self.run(&person, &format!("{fetch} && git switch -q --no-track -c {name} origin/{start}"));
                person
            }
        };
        let change = self.theme.changes(&mut self.random, name);
        self.run(&person, &change);
        person
    }

    fn commit(&mut self, person: &Person, side: usize) {
        if !std::mem::replace(&mut self.is_committed[side], true) {
            self.run(person, &format!("git add -A && git commit -qm {}", NAMES[side]));
        }
    }

    fn note(&mut self, side: usize, front_end: &str, answer: &str) {
        self.answers.push((format!("{} {front_end}", NAMES[side]), answer.to_owned()));
    }

    /// Notes the answer of a front end that speaks only of a conflict.
    fn note_warning(&mut self, side: usize, front_end: &str, has_warned: bool) {
        self.note(side, front_end, if has_warned { "conflict" } else { "silent" });
    }

    /// Asks every front end how one side merges with the other.
    fn ask(&mut self, person: &Person, side: usize) {
        let other = NAMES[1 - side];
        let entry_in = |document: &Value| {
            let entries = ["against", "branches"].into_iter().flat_map(|key| document[key].as_array().unwrap().clone());
            let found: Vec<_> = entries.filter(|entry| entry["branch"] == other || entry["name"] == other).collect();
            assert!(found.len() <= 1, "{document}");
            // The bottom of a stack, and for a model any unrelated work, is not listed.
            found.into_iter().next().unwrap_or(json!({"result": "clean", "conflicts": []}))
        };
        let entry = entry_in(&person.abcd("conflicts --json").json());
        self.note(side, "conflicts", entry["result"].as_str().unwrap());
        let by_mcp = entry_in(&Server::start(person).call("conflicts", json!({"offline": true})));
        self.note(side, "mcp", by_mcp["result"].as_str().unwrap());

        let all = person.abcd("conflicts --all --json").json();
        let is_ours =
            |pair: &&Value| NAMES.iter().all(|name| pair["between"].as_array().unwrap().contains(&json!(name)));
        let pair = all["pairs"].as_array().unwrap().iter().find(is_ours);
        self.note(side, "conflicts --all", pair.map_or("clean", |pair| pair["result"].as_str().unwrap()));

        if self.is_committed[side] {
            let checked = person.abcd(&format!("check --range HEAD~...HEAD --branch {} --json", NAMES[side])).json();
            let has =
                |key: &str| checked[key].as_array().is_some_and(|rows| rows.iter().any(|row| row["name"] == other));
            let answer = [("branches", "conflict"), ("unknown", "unknown")].into_iter().find(|(key, _)| has(key));
            self.note(side, "check --range", answer.map_or("clean", |(_, answer)| answer));
        }
        self.ask_about_a_file(person, side, &entry["conflicts"]);
        let said = person.abcd("reserve").ok().stderr;
        self.note_warning(side, "reserve", warns_of(&said, other));
        person.abcd("release").ok();
    }

    /// Asks the edit hook and the language server about a file that this side has changed. They speak of that file
    /// alone, so it is one of the `conflicts` if there are any.
    fn ask_about_a_file(&mut self, person: &Person, side: usize, conflicts: &Value) {
        let conflicts = conflicts.as_array().unwrap();
        let since = if self.is_committed[side] { "HEAD~" } else { "HEAD" };
        let changed = person.sh(&format!("git diff --no-renames --name-only {since}; git ls-files -o")).ok().stdout;
        let is_plain_file = |path: &&str| person.dir.join(path).symlink_metadata().is_ok_and(|meta| meta.is_file());
        let mut files = changed.lines().filter(is_plain_file);
        // A file that is new here conflicts only by way of another path, which these two are not asked about.
        let is_old = |path: &str| person.try_git(&format!("rev-parse -q --verify {since}:{path}")).code == 0;
        let Some(file) = files.find(|path| conflicts.is_empty() || (conflicts.contains(&json!(path)) && is_old(path)))
        else {
            return;
        };
        let reply = edit_in(person, "session", file);
        self.note_warning(side, "edit hook", matches!(reply, Reply::Warned(text) if text.contains("now conflict")));
        let marks = Editor::start(person).open(&uri(person, file), &person.read(file));
        self.note_warning(side, "editor", marks.iter().any(|mark| mark.contains("conflicts with")));
    }

    /// Pushes the left side under `abcd.checkOnPush`, as if `reserve` had not just told the terminal.
    fn push_with_hook(&mut self, person: &Person) {
        person.sh("git abcd install && git config abcd.checkOnPush true && rm -f .git/abcd/heard-v1.json").ok();
        let said = person.try_git("push origin HEAD").ok().stderr;
        self.note_warning(0, "push", warns_of(&said, "right"));
    }

    /// Makes real merges, in a work tree and with git's default settings.
    fn truth(&self, has_one_start: bool) -> Truth {
        self.keeper.git("fetch -q");
        let merges = |onto: &str, branches: &[&str]| {
            let steps: Vec<String> =
                branches.iter().map(|name| format!("git merge -q --no-edit origin/{name}")).collect();
            let reset = format!("git reset -q --hard; git clean -qfd; git switch -q --detach origin/{onto}");
            self.keeper.sh(&reset).ok();
            self.keeper.sh(&steps.join(" && ")).code == 0
        };
        if merges("main", &["left"]) && merges("main", &["right"]) {
            Truth::Known { is_clean: merges("main", &["left", "right"]) && merges("main", &["right", "left"]) }
        } else {
            // Once the target has made one side's change too, a conflict with that change is with the target.
            let summary = |range: &str| self.keeper.git(&format!("diff --summary --no-renames {range}"));
            let by_target = summary("origin/left...origin/main");
            let by_sides = NAMES.map(|name| summary(&format!("origin/main...origin/{name}"))).join("\n");
            let is_repeated = by_sides.lines().any(|line| by_target.lines().any(|same| same.trim() == line.trim()));
            Truth::Behind { was_clean: (has_one_start && !is_repeated).then(|| merges("left", &["right"])) }
        }
    }
}

fn warns_of(said: &str, other: &str) -> bool {
    said.lines().any(|line| line.contains("your changes") && line.contains(&format!("conflict with \"{other}\"")))
}
