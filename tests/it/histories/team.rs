//! The people in a history, the steps that Pat can take, and the record of what has become of each edit.

use std::collections::BTreeSet;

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
    /// Whether Pat has run `reserve` since making it.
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
    pub fn new(seed: u64) -> Self {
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
                self.pat.write(&file, &format!("a new file, {file}\n{old}"));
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
    }

    /// Publishes Pat's commits with a script. With `lands`, that puts them straight on the target.
    pub fn push(&mut self, script: &str, lands: bool) {
        self.pat.sh(script).ok();
        self.note("push");
        for edit in self.edits.iter_mut().filter(|edit| edit.commit.is_some()) {
            edit.is_pushed = true;
            edit.is_merged |= lands;
        }
    }

    pub fn reserve(&mut self, flags: &str) {
        let run = self.pat.abcd(&format!("reserve --json {flags}"));
        assert_eq!(run.code, 0, "{}\n{run:?}", self.log.join(", "));
        let held = run.json();
        self.record.get_or_insert(held["record"].as_str().unwrap().to_owned());
        self.reserved
            .extend(held["footprint"].as_array().unwrap().iter().map(|path| path.as_str().unwrap().to_owned()));
        self.note(format!("reserve {flags}").trim());
        for edit in &mut self.edits {
            edit.is_seen = true;
        }
    }

    /// Whether some edit to `file` that was pushed, or that Pat's last command saw, is unmerged.
    pub fn has_unmerged_work(&self, file: &str) -> bool {
        self.edits.iter().any(|edit| edit.file == file && !edit.is_merged && (edit.is_pushed || edit.is_seen))
    }
}
