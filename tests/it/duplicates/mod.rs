//! Noticing that somebody is doing the same work under another name.

mod asking;
mod lookalikes;
mod news;

use serde_json::Value;

use crate::fixtures::hooked;
use crate::in_flight::world_with;
use crate::world::{Person, World, time};

const QUEUE: &str = "\
pub fn send(job: &Job) -> Result<()> {
    let body = job.encode()?;
    post(&job.url, &body)?;
    Ok(())
}

pub fn drain(jobs: &[Job]) {
    for job in jobs {
        log(job);
    }
}

pub const CAPACITY: usize = 10;
";

/// A change to `src/queue.rs`: its subject, the text that it replaces, and the new text.
type Change = (&'static str, &'static str, &'static str);

const POST: &str = "post(&job.url, &body)?;";
const RETRY: Change = ("Retry failed uploads (#412)", POST, "retry_upload(MAX_ATTEMPTS, || post(&job.url, &body))?;");
/// The same work as [`RETRY`], by somebody who put it in other words.
const SURVIVE: Change =
    ("Survive a flaky network\n\nFixes #412.", POST, "retry_upload(attempts, backoff, || post(&job.url, &body))?;");
/// Other work in the same line.
const RENAME: Change = ("Rename the transport's entry point", POST, "submit(&job.url, &body)?;");
const GROW: Change = ("Hold more jobs", "10", "500");

fn project(settings: &str) -> World {
    let world = world_with(settings);
    world.land("Add a queue", &[("src/queue.rs", QUEUE), ("CHANGELOG.md", "# Changes\n")]);
    world
}

fn on_branch(world: &World, name: &str, branch: &str) -> Person {
    let person = hooked(world, name);
    person.git(&format!("switch -qc {branch}"));
    person
}

fn edit(person: &Person, (_, old, new): Change) {
    person.write("src/queue.rs", &person.read("src/queue.rs").replace(old, new));
}

fn commit_all(person: &Person, message: &str) {
    person.git("add -A");
    person.run("git", &["commit", "-qm", message]).ok();
}

fn commit(person: &Person, change: Change) {
    edit(person, change);
    commit_all(person, change.0);
}

/// Pushes quietly, and returns all that was printed.
fn push(person: &Person) -> String {
    person.try_git("push -qu origin HEAD").ok().stderr
}

/// Has a person make a change on a new branch, and push it.
fn pushed(world: &World, name: &str, branch: &str, change: Change) -> Person {
    let person = on_branch(world, name, branch);
    commit(&person, change);
    push(&person);
    person
}

fn minutes_ago(person: &Person, minutes: i64) -> Person {
    person.with("GIT_AUTHOR_DATE", &time(-minutes)).with("GIT_COMMITTER_DATE", &time(-minutes))
}

#[track_caller]
fn similar(person: &Person, arguments: &str) -> Vec<Value> {
    person.abcd(&format!("similar --json {arguments}")).ok().json()["similar"].as_array().unwrap().clone()
}

/// Lists the subjects of the work that is likely to be the same.
#[track_caller]
fn likely(person: &Person, arguments: &str) -> Vec<String> {
    let found = similar(person, arguments).into_iter().filter(|row| row["likely"] == true);
    found.map(|row| row["subject"].as_str().unwrap().to_owned()).collect()
}
