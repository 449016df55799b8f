//! The ledger, lanes, landing and the forge.

mod board;
mod building;
mod clones;
mod crashes;
mod finishing;
#[cfg(unix)]
mod forge;
#[cfg(unix)]
mod github;
mod landing;
mod ledgers;
mod real_repositories;
mod stepping;
mod tidying;

use serde_json::Value;

use crate::fixtures::intent;
use crate::world::{OTHER_COPY, Person, World, issue};

const OPEN: &str = ".abcd/work/issues/open/iss-1-slug.md";
const RESOLVED: &str = ".abcd/work/issues/resolved/iss-1-slug.md";

/// A lane, and its opener standing in its worktree.
struct Lane {
    inside: Person,
    branch: String,
}

impl Lane {
    /// Runs `build` with these arguments.
    #[track_caller]
    fn open(opener: &Person, arguments: &str) -> Self {
        let built = opener.abcd(&format!("build {arguments} --json")).ok().json();
        let dir = opener.home.join(built["worktree"].as_str().unwrap().strip_prefix("~/").unwrap());
        Self { inside: opener.at(dir), branch: built["branch"].as_str().unwrap().to_owned() }
    }

    /// The same, with one commit of work.
    #[track_caller]
    fn worked(opener: &Person, arguments: &str) -> Self {
        let lane = Self::open(opener, arguments);
        lane.inside.commit("src/a.rs", "mended\n");
        lane
    }

    #[track_caller]
    fn land(&self) {
        self.inside.abcd("implement step --land").ok();
    }

    fn head(&self) -> String {
        self.inside.git("rev-parse HEAD")
    }

    /// The tip of its branch in a repository, or nothing.
    fn tip_in(&self, repository: &Person) -> String {
        repository.git(&format!("for-each-ref --format=%(objectname) refs/heads/{}", self.branch))
    }

    /// Merges the published branch into origin's `main`.
    fn merge(&self, world: &World) {
        self.commit_to_main(world, &format!("-p {} -m Merge", self.branch));
    }

    /// Squashes it there and deletes it, as a forge does. No message of the lane's is kept.
    fn squash(&self, world: &World) {
        self.commit_to_main(world, "-m Squash");
        world.origin.git(&format!("branch -D {}", self.branch));
    }

    fn commit_to_main(&self, world: &World, options: &str) {
        let tree = world.origin.git(&format!("merge-tree --write-tree main {}", self.branch));
        let commit = world.origin.git(&format!("commit-tree {tree} -p main {options}"));
        world.origin.git(&format!("update-ref refs/heads/main {commit}"));
    }

    #[track_caller]
    fn assert_gone(&self, opener: &Person) {
        assert!(!self.inside.dir.exists());
        assert_eq!(self.tip_in(opener), "");
        assert_eq!(opener.git("worktree list").lines().count(), 1);
        assert_eq!(opener.abcd("--json").ok().json()["lanes"], Value::Array(Vec::new()));
    }
}

fn file(world: &World, files: &[(String, String)]) {
    world.land("File records", &Vec::from_iter(files.iter().map(|(path, text)| (path.as_str(), text.as_str()))));
}

/// An origin whose ledger has iss-1, found in `src/a.rs`, and Pat's clone of it.
fn one_issue() -> (World, Person) {
    let world = World::new();
    file(&world, &[issue(1, "src/a.rs:3", "")]);
    let pat = world.person("pat");
    (world, pat)
}

/// The same, with a commit in Pat's lane for it.
fn one_lane() -> (World, Person, Lane) {
    let (world, pat) = one_issue();
    let lane = Lane::worked(&pat, "iss-1");
    (world, pat, lane)
}

fn quinn_takes(world: &World) -> String {
    world.hold("iss-1", "quinn", OTHER_COPY, &["src/a.rs"], 0, 120)
}

/// Finishes iss-1 on origin without the lane.
fn resolve_elsewhere(world: &World) {
    world.land("Resolve", &[(OPEN, ""), (RESOLVED, &issue(1, "src/a.rs:3", "").1)]);
}

/// One text field of each row of a JSON list.
fn column<'a>(rows: &'a Value, key: &str) -> Vec<&'a str> {
    rows.as_array().unwrap().iter().map(|row| row[key].as_str().unwrap()).collect()
}
