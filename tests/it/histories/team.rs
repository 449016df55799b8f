//! The people in a history, the steps that Pat can take, and the record of what has become of each edit.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;

use crate::world::{Person, World};

pub const FILES: [&str; 5] = ["README.md", "src/a.rs", "src/b.rs", "src/net/c.rs", "docs/guide.md"];

/// One edit of Pat's, and how far it has got.
pub struct Edit {
    pub file: String,
    /// The line that it wrote, unless it only deleted something.
    pub line: Option<String>,
    /// The number of the commit that has it, counted from 1.
    pub commit: Option<usize>,
    pub is_pushed: bool,
    /// Whether Pat has reserved since making it, or an agent reserved the file in order to make it.
    pub is_seen: bool,
    pub is_merged: bool,
}

pub struct Team {
    pub rng: Rng,
    pub world: World,
    pub pat: Person,
    /// The clone in which merges, and everybody else's commits, are made.
    pub forge: Person,
    /// The branch that the work is for.
    pub target: &'static str,
    /// Whether Pat has `abcd.reserveOnPush` on.
    pub is_hooked: bool,
    pub edits: Vec<Edit>,
    pub commits: usize,
    /// The record of Pat's first reservation, and every path that Pat has reserved.
    pub record: Option<String>,
    pub reserved: BTreeSet<String>,
    /// What has happened, in words.
    pub log: Vec<String>,
    /// How many places in the files have been used. Each edit has its own, so that no merge conflicts.
    places_used: usize,
}

impl Team {
    pub fn new(seed: u64, is_hooked: bool) -> Self {
        let world = World::empty("");
        let text = |file: &str| String::from_iter((0..200).map(|line| format!("line {line} of {file};\n")));
        let texts = FILES.map(text);
        world.land("Start", &Vec::from_iter(FILES.into_iter().zip(texts.iter().map(String::as_str))));
        Self {
            rng: Rng::with_seed(seed),
            pat: world.person("pat"),
            forge: world.person("forge"),
            world,
            target: "main",
            is_hooked,
            edits: Vec::new(),
            commits: 0,
            record: None,
            reserved: BTreeSet::new(),
            log: vec![format!("seed {seed}")],
            places_used: 0,
        }
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn note(&mut self, step: impl Into<String>) {
        self.log.push(step.into());
    }

    /// Returns a line of `file` that nobody has touched yet, and a new line that could replace it.
    pub fn fresh_place(&mut self, file: &str) -> (String, String) {
        self.places_used += 1;
        let old = format!("line {} of {file};\n", self.places_used * 4);
        (old, format!("change {} with value {};\n", self.places_used, self.rng.u16(..)))
    }

    /// Has Pat change, add or delete a line, add a file, or rewrite a line from an earlier edit.
    pub fn edit(&mut self) {
        let mut file = self.pick(&FILES).to_owned();
        let (mut old, new) = self.fresh_place(&file);
        let kind = self.pick(&["change", "change", "insert", "insert", "delete", "create", "rewrite"]);
        let earlier = self.edits.iter().rposition(|edit| edit.line.is_some() && !edit.is_merged);
        let mut replacement = new.clone();
        match (kind, earlier) {
            ("insert", _) => replacement = format!("{old}{new}"),
            ("delete", _) => replacement.clear(),
            ("create", _) => {
                file = format!("src/new{}.rs", self.places_used);
                self.pat.stage(&file, &format!("a new file, {file}\n{old}"));
            }
            ("rewrite", Some(earlier)) => {
                file.clone_from(&self.edits[earlier].file);
                old = self.edits[earlier].line.take().unwrap();
            }
            _ => {}
        }
        self.pat.write(&file, &self.pat.read(&file).replace(&old, &replacement));
        self.note(format!("{kind} {file}"));
        let line = (kind != "delete").then_some(new);
        self.edits.push(Edit { file, line, commit: None, is_pushed: false, is_seen: false, is_merged: false });
    }

    /// Has Pat change one line of `file`, which no later edit touches. Returns the line before and after.
    pub fn change(&mut self, file: &str) -> (String, String) {
        let (old, new) = self.fresh_place(file);
        self.pat.write(file, &self.pat.read(file).replace(&old, &new));
        self.note(format!("change {file}"));
        let file = file.to_owned();
        self.edits.push(Edit { file, line: None, commit: None, is_pushed: false, is_seen: false, is_merged: false });
        (old, new)
    }

    /// Has the edit hook reserve `file`, and an agent then change it.
    pub fn agent_edits(&mut self, file: &str) {
        let payload = serde_json::json!({"tool_name": "Edit", "tool_input": {"file_path": file}});
        self.pat.feed("git", &["-c", "abcd.edits=reserve", "abcd", "hook", "claude"], payload.to_string()).ok();
        self.note("edit hook");
        self.change(file);
        self.note_reserved();
    }

    /// Notes every path that Pat has reserved, and that Pat's command has seen every edit so far.
    fn note_reserved(&mut self) {
        let branches = self.world.origin.git("for-each-ref --format=%(refname:lstrip=3) refs/heads/abcd-reserved");
        for record in branches.lines() {
            self.record.get_or_insert(record.to_owned());
            self.reserved.extend(self.world.trailers(record, "Abcd-Footprint"));
        }
        self.edits.iter_mut().for_each(|edit| edit.is_seen = true);
    }

    pub fn commit(&mut self) {
        if self.edits.iter().all(|edit| edit.commit.is_some()) {
            return;
        }
        self.commits += 1;
        let subject = self.pick(&["Do step", "fix: PROJ-1 guard step", "PROJ-1: step"]);
        self.pat.sh(&format!("git add -A && git commit -q -m '{subject} {}'", self.commits)).ok();
        self.note(format!("commit \"{subject}\""));
        for edit in &mut self.edits {
            edit.commit.get_or_insert(self.commits);
        }
        // A person takes a moment before their next command, and a script does not.
        if self.chance(70) {
            std::thread::sleep(Duration::from_millis(1010 - u64::from(chrono::Utc::now().timestamp_subsec_millis())));
            self.note("pause");
        }
    }

    /// Publishes Pat's commits with a script. With `lands`, that puts them straight on the target.
    pub fn push(&mut self, script: &str, lands: bool) {
        self.pat.sh(script).ok();
        self.note("push");
        // Git tells the hook nothing about a branch that is up to date.
        let sends_commit = self.edits.iter().any(|edit| edit.commit.is_some() && !edit.is_pushed);
        if self.is_hooked && !lands && sends_commit {
            self.note_reserved();
        }
        for edit in self.edits.iter_mut().filter(|edit| edit.commit.is_some()) {
            edit.is_pushed = true;
            edit.is_merged |= lands;
        }
    }

    pub fn reserve(&mut self, flags: &str) {
        let run = self.pat.abcd(&format!("reserve --json {flags}"));
        assert_eq!(run.code, 0, "{}\n{run:?}", self.log.join(", "));
        self.note(format!("reserve {flags}").trim());
        self.note_reserved();
    }

    /// Whether some edit to `file` that was pushed, or that Pat's last command saw, is unmerged.
    pub fn has_unmerged_work(&self, file: &str) -> bool {
        self.edits.iter().any(|edit| edit.file == file && !edit.is_merged && (edit.is_pushed || edit.is_seen))
    }
}
