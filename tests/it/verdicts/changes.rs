//! The repository that generated cases start from, and the changes that people make to it.

use fastrand::Rng;

use crate::world::{Person, World};

const TEXTS: [&str; 5] = ["a/one", "a/two", "a/three", "b/one", "top"];

/// Commits some text files, a binary file, a symlink and a submodule to `main`. Returns the clone that did so.
pub fn start(world: &World) -> Person {
    let keeper = world.person("keeper.2");
    for path in TEXTS {
        keeper.write(path, &String::from_iter((1..=20).map(|line| format!("line {line} of {path}\n"))));
    }
    for who in ["base", "early", "late", "left", "right"] {
        keeper.write(format!("zz/{who}"), &format!("notes by {who}\n"));
    }
    keeper.write(".abcdconfig", "[abcd]\noverlap = warn\n");
    let others = format!("printf '\\0picture' >pic && ln -s top link && mkdir sub && {}", point_submodule(1));
    keeper.sh(&format!("{others} && git add -A && git commit -qm Start && git push -q origin HEAD:main")).ok();
    keeper
}

fn point_submodule(digit: usize) -> String {
    format!("git update-index --add --cacheinfo 160000,{},sub", digit.to_string().repeat(40))
}

/// Returns sh that changes one line of a text file, if that file is there.
fn edit(path: &str, line: usize, who: &str) -> String {
    format!(
        "test -f {path} && test ! -L {path} && sed '{line}s/.*/{who} wrote this/' {path} >tmp && cat tmp >{path}; rm -f tmp"
    )
}

/// The file and the kind of change that the people in one case favour, so that their changes often meet.
#[derive(Clone, Copy)]
pub struct Theme {
    file: &'static str,
    kind: usize,
}

impl Theme {
    pub fn new(random: &mut Rng) -> Self {
        Self { file: TEXTS[random.usize(..TEXTS.len())], kind: random.usize(..18) }
    }

    /// Returns sh that makes one or two changes. A change that no longer applies is skipped.
    pub fn changes(self, random: &mut Rng, who: &str) -> String {
        let changes: Vec<String> = (0..random.usize(1..=2)).map(|_| one(self, random, who)).collect();
        // The note keeps the target from having all of the work by chance, which would count as a merge.
        format!("{{ {}; }} 2>/dev/null; echo more >>zz/{who}", changes.join("; "))
    }
}

fn one(theme: Theme, random: &mut Rng, who: &str) -> String {
    let other = Theme::new(random);
    let file = if random.usize(..4) == 0 { other.file } else { theme.file };
    let kind = if random.usize(..4) == 0 { theme.kind } else { other.kind };
    let line = [3, 4, 10, 20][random.usize(..4)];
    let new_name = ["renamed", "a/renamed", "c/one"][random.usize(..3)];
    let new_dir = ["c", "d"][random.usize(..2)];
    match kind {
        0..=4 => edit(file, line, who),
        5 => format!("rm {file}"),
        6 => format!("mkdir -p c && mv {file} {new_name}"),
        7 => format!("{}; mkdir -p c && mv {file} {new_name}", edit(file, line, who)),
        8 => format!("mv a {new_dir}"),
        9 => "mkdir -p c d && mv a/one c/ && mv a/two d/ && rm -r a".to_owned(),
        10 | 11 => format!("mkdir -p a {new_dir} && echo {who} >{}/new", ["a", "a", new_dir][random.usize(..3)]),
        12 => format!("rm {file} && mkdir {file} && echo {who} >{file}/inside"),
        13 => format!("test -f {file} && test ! -L {file} && chmod +x {file}"),
        14 => format!("ln -sfn {who} {}", ["link", file][random.usize(..2)]),
        15 => format!("printf '\\0{who}' >pic"),
        16 => point_submodule(random.usize(2..=4)),
        _ => ["echo x >thing", "mkdir thing && echo x >thing/x"][random.usize(..2)].to_owned(),
    }
}
