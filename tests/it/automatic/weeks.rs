//! Seeded weeks of a team of three that has the starter file, and never types a git-abcd command.
//!
//! Their tasks are the commits of a repository. They push, answer reviews, rebase, stack and squash, and one of them
//! takes a holiday. Plain git says which branches conflict at each push, and that is compared with what the push
//! printed. `FROM=<repository> WEEKS=20 cargo test --test it weeks -- --nocapture` gives the figures in the manual.

#![allow(clippy::print_stdout, reason = "prints the figures, and what was wrong")]

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::{earlier, records};
use crate::fixtures::{DAY, hooked};
use crate::world::{Person, World};

const NAMES: [&str; 3] = ["ann", "bob", "cat"];
const DAYS: i64 = 7;
const STEPS_A_DAY: i64 = 8;
/// How many commits of the repository one week may use.
const TASKS: usize = (DAYS * STEPS_A_DAY) as usize;

type Files = BTreeSet<String>;

#[derive(Debug, Default)]
struct Tally {
    pushes: usize,
    /// How often a conflict had begun or grown since a branch's last push.
    due: usize,
    missed: usize,
    /// The messages that were printed, without their hints.
    messages: usize,
    /// Those of the messages that told of such a conflict.
    news: usize,
    /// Those that told of a conflict in a file where one side needed a rebase, so that plain git has no answer.
    while_behind: usize,
    quiet_weeks: usize,
}

struct Branch {
    name: String,
    owner: usize,
    /// The branch that it is stacked on.
    base: Option<String>,
}

struct Week {
    world: World,
    people: Vec<Person>,
    tasks: Vec<String>,
    branches: Vec<Branch>,
    /// For each branch and each other, the files in which the two conflicted at the first one's last push.
    known: BTreeMap<(String, String), Files>,
    /// The time, in minutes before now.
    minutes_ago: i64,
}

impl Week {
    /// Starts a team at a random place in the history of `source`.
    fn new(source: &Person, rng: &mut Rng) -> Self {
        let history = source.git("rev-list --first-parent --max-count=3000 HEAD");
        let history: Vec<&str> = history.lines().collect();
        let start = rng.usize(TASKS..history.len());
        let world = World::empty("");
        let objects = source.git("rev-parse --path-format=absolute --git-path objects");
        world.origin.write("objects/info/alternates", &objects);
        let root = world.origin.git(&format!("commit-tree -m Start {}^{{tree}}", history[start]));
        world.origin.git(&format!("update-ref refs/heads/main {root}"));
        let founder = world.person("founder");
        founder.sh("git abcd install --team && git add -f .abcdconfig && git commit -qm Team && git push -q").ok();
        let people = Vec::from(NAMES.map(|name| hooked(&world, name)));
        people.iter().for_each(|person| person.write(".git/objects/info/alternates", &objects));
        let tasks = history[start - TASKS..start].iter().map(|commit| (*commit).to_owned()).collect();
        Self { world, people, tasks, branches: Vec::new(), known: BTreeMap::new(), minutes_ago: 0 }
    }

    fn sh(&self, who: usize, script: &str) -> bool {
        earlier(&self.people[who], self.minutes_ago).sh(script).code == 0
    }

    /// Commits the next task on the current branch. Where it does not apply, its own side wins.
    fn work(&mut self, who: usize) {
        let task = self.tasks.pop().unwrap();
        let pick =
            format!("git cherry-pick -n -m 1 -X theirs {task}; git add -A; git commit -q --allow-empty -m {task}");
        assert!(self.sh(who, &pick));
    }

    /// Merges two commits on origin, and returns the merge and the files that conflict.
    fn merge(&self, ours: &str, theirs: &str) -> (String, Files) {
        let origin = &self.world.origin;
        let merge =
            origin.run("git", &["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs]);
        let mut fields = merge.stdout.split_terminator('\0').map(str::to_owned);
        let commit = origin.git(&format!("commit-tree -m Merge -p {ours} -p {theirs} {}", fields.next().unwrap()));
        (commit, fields.collect())
    }

    /// Returns the files in which two branches conflict because of each other, and whether either needs a rebase in a
    /// file that both change. Files that the team shares do not count.
    fn conflicts(&self, ours: &str, theirs: &str) -> (Files, bool) {
        let [(with_ours, our_behind), (with_theirs, their_behind)] =
            [ours, theirs].map(|name| self.merge("main", name));
        let behind = &our_behind | &their_behind;
        let mut files = &(&self.merge(&with_ours, theirs).1 | &self.merge(&with_theirs, ours).1) - &behind;
        files.retain(|file| {
            let marks = self.people[0].run("git", &["check-attr", "linguist-generated", "merge", "--", file]).stdout;
            !["generated: set", "generated: true", "merge: union"].iter().any(|mark| marks.contains(mark))
        });
        let changed = |name: &str| self.world.origin.git(&format!("diff --name-only --no-renames main...{name}"));
        let is_common =
            |file: &String| [ours, theirs].iter().all(|name| changed(name).lines().any(|line| line == file));
        (files, behind.iter().any(is_common))
    }

    /// Pushes the current branch, and checks what that prints against the truth.
    fn push(&mut self, who: usize, name: &str, tally: &mut Tally) {
        let said = self.people[who].try_git("push -qu --force-with-lease origin HEAD").ok().stderr;
        let messages: Vec<&str> = said.lines().filter(|line| !line.starts_with("hint:")).collect();
        tally.pushes += 1;
        tally.messages += messages.len();
        let mut explained = BTreeSet::new();
        // The push speaks of all the person's branches. Two of their own are compared only when one is pushed.
        let own = self.branches.iter().filter(|own| own.owner == who);
        let pairs = own.flat_map(|own| self.branches.iter().map(move |other| (own, other)));
        let is_covered =
            |(own, other): &(&Branch, &Branch)| other.name != own.name && (own.name == name || other.owner != who);
        for (own, other) in pairs.filter(is_covered) {
            let (files, is_behind) = self.conflicts(&own.name, &other.name);
            let known = self.known.entry((own.name.clone(), other.name.clone())).or_default();
            let on = if own.name == name { String::new() } else { format!(" on \"{}\"", own.name) };
            let words = format!("your changes{on} now conflict with \"{}\"", other.name);
            let told = messages.iter().position(|line| line.contains(&words));
            let is_counted = told.is_none() && said.contains("and with ");
            if !files.is_subset(known) {
                tally.due += 1;
                tally.news += usize::from(told.is_some_and(|line| explained.insert(line)));
                if told.is_none() && !is_counted {
                    tally.missed += 1;
                    println!("{} was not told of {} in {files:?}: {said}", own.name, other.name);
                }
            } else if is_behind && told.is_some_and(|line| explained.insert(line)) {
                tally.while_behind += 1;
            }
            // A conflict in a file that needs a rebase may have been told, and may still be there afterwards.
            if !is_behind {
                known.clear();
            }
            known.extend(files);
            if let Some(line) = told.filter(|_| is_behind) {
                known.extend(messages[line].split('"').map(str::to_owned));
            }
        }
        for (_, line) in messages.iter().enumerate().filter(|(at, _)| !explained.contains(at)) {
            println!("no news to {name}: {line}");
        }
    }

    /// Lets one person take one step.
    fn step(&mut self, who: usize, rng: &mut Rng, tally: &mut Tally) {
        let own = Vec::from_iter((0..self.branches.len()).filter(|&at| self.branches[at].owner == who));
        let chosen = rng.choice(own.iter().copied());
        let roll = rng.u8(..100);
        let Some(at) = chosen.filter(|_| roll >= 25 || own.len() >= 3) else {
            let base = chosen.filter(|_| roll < 6).map(|at| self.branches[at].name.clone());
            let name = format!("PROJ-{}-{}", TASKS + 1 - self.tasks.len(), NAMES[who]);
            let start = base.as_deref().unwrap_or("origin/main");
            assert!(self.sh(who, &format!("git fetch -q && git switch -q --no-track -c {name} {start}")));
            self.work(who);
            self.branches.push(Branch { name: name.clone(), owner: who, base });
            return self.push(who, &name, tally);
        };
        let name = self.branches[at].name.clone();
        let is_on_top = self.branches.iter().any(|base| Some(&base.name) == self.branches[at].base.as_ref());
        assert!(self.sh(who, &format!("git switch -q {name}")));
        if roll < 60 || is_on_top {
            self.work(who);
        } else if roll >= 75 && self.merge("main", &name).1.is_empty() {
            return self.squash(at);
        } else if self.branches.iter().any(|upper| upper.base.as_ref() == Some(&name)) {
            self.work(who);
        } else {
            let rebase = "git fetch -q; git rebase -X theirs origin/main || until git add -A; git -c core.editor=true rebase --continue; do :; done";
            assert!(self.sh(who, rebase));
            if self.people[who].git("rev-parse HEAD") == self.world.origin.git(&format!("rev-parse {name}")) {
                return;
            }
        }
        self.push(who, &name, tally);
    }

    /// Has the forge squash a branch and delete it. Its owner then deletes it too.
    fn squash(&mut self, at: usize) {
        let Branch { name, owner, .. } = self.branches.remove(at);
        let forge = earlier(&self.world.origin, self.minutes_ago);
        let merged = self.merge("main", &name).0;
        let commit = forge.git(&format!("commit-tree -m {name} -p main {merged}^{{tree}}"));
        forge.sh(&format!("git update-ref refs/heads/main {commit} && git branch -D {name}")).ok();
        assert!(self.sh(owner, &format!("git switch -q --detach && git branch -D {name}")));
    }

    fn play(mut self, rng: &mut Rng, tally: &mut Tally) {
        let (on_holiday, first_day_off) = (rng.usize(..NAMES.len()), rng.i64(1..DAYS - 3));
        let (due_before, messages_before) = (tally.due + tally.while_behind, tally.messages);
        for day in 0..DAYS {
            for hour in 0..STEPS_A_DAY {
                self.minutes_ago = (DAYS - day) * DAY - hour * 60;
                let who = rng.usize(..NAMES.len());
                if who != on_holiday || !(first_day_off..first_day_off + 3).contains(&day) {
                    self.step(who, rng, tally);
                }
            }
        }
        assert_eq!(records(&self.world), "");
        if tally.due + tally.while_behind == due_before {
            tally.quiet_weeks += 1;
            assert_eq!(tally.messages, messages_before, "a week with no conflict printed something");
        }
    }
}

/// Makes a repository in which each commit changes one line of one of ten files. With no `clashes`, no line is changed
/// twice, and no two lines that are changed are neighbours.
fn made_up(world: &World, clashes: bool, rng: &mut Rng) -> Person {
    let mut files = vec![Vec::from_iter((0..40).map(|line| format!("line {line}\n"))); 10];
    let mut stream = String::new();
    for number in 0..=TASKS {
        let (file, line) = if clashes { (rng.usize(..3), rng.usize(..20)) } else { (number % 10, number / 10 * 4) };
        files[file][line] = format!("task {number}\n");
        stream += "commit refs/heads/main\ncommitter A <a@example.com> 0 +0000\ndata 0\n";
        for (name, text) in files.iter().map(|lines| lines.concat()).enumerate() {
            stream += &format!("M 644 inline file{name}\ndata {}\n{text}\n", text.len());
        }
    }
    world.origin.feed("git", &["fast-import", "--quiet"], stream).ok();
    world.origin.clone()
}

fn play_weeks(source: &Person, weeks: u64) -> Tally {
    let mut tally = Tally::default();
    for seed in 0..weeks {
        println!("week {seed}");
        let mut rng = Rng::with_seed(seed);
        Week::new(source, &mut rng).play(&mut rng, &mut tally);
    }
    println!("{tally:?}");
    tally
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn every_conflict_reaches_both_sides_by_their_next_push_and_little_else_is_said() {
    let world = World::empty("");
    let source = match std::env::var_os("FROM") {
        Some(path) => world.origin.at(dunce::canonicalize(path).unwrap()),
        None => made_up(&world, true, &mut Rng::with_seed(0)),
    };
    let tally = play_weeks(&source, std::env::var("WEEKS").map_or(1, |weeks| weeks.parse().unwrap()));
    assert!(tally.due > 0 && tally.missed == 0, "{tally:?}");
    assert!((tally.news + tally.while_behind) * 10 >= tally.messages * 9, "{tally:?}");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_week_with_no_conflict_prints_nothing() {
    let world = World::empty("");
    let tally = play_weeks(&made_up(&world, false, &mut Rng::with_seed(0)), 1);
    assert!(tally.pushes > 20 && tally.quiet_weeks == 1, "{tally:?}");
}
