//! What happens without anybody typing a command: checking and reserving on push, news, background fetches, and notes
//! for agents.

mod checking;
mod fetching;
mod news;
mod notes;
mod other_hooks;
mod pushing;
mod rough_edges;
mod tickets;
mod weeks;

use crate::agents::{edit_in, start_session};
use crate::fixtures::{hooked, sorted};
use crate::in_flight::{text, world_with};
use crate::world::{Person, Run, World, time};

/// Makes a clone in which `install` has run, on a new branch.
fn on_branch(world: &World, name: &str, branch: &str) -> Person {
    let person = hooked(world, name);
    person.git(&format!("switch -qc {branch}"));
    person
}

/// Lists the records that have a reservation branch on origin.
fn records(world: &World) -> String {
    world.origin.git("for-each-ref --format=%(refname:lstrip=3) refs/heads/abcd-reserved").replace('\n', " ")
}

fn reserved_files(world: &World, record: &str) -> String {
    sorted(world.trailers(record, "Abcd-Footprint")).join(" ")
}

/// Counts the commits on a reservation branch.
fn commits(world: &World, record: &str) -> usize {
    world.origin.git(&format!("rev-list --count abcd-reserved/{record}")).parse().unwrap()
}

/// Makes the person's own reservation expire an hour ago, and lets them fetch that.
fn expire(world: &World, person: &Person, record: &str) {
    let line = |line: &str| match line.split_once(": ") {
        Some((key @ "Abcd-Claimed-At", _)) => format!("{key}: {}\n", time(-180)),
        Some((key @ "Abcd-Expires-At", _)) => format!("{key}: {}\n", time(-60)),
        _ => format!("{line}\n"),
    };
    world.forge(record, &world.message(record).lines().map(line).collect::<String>(), -180);
    person.git("fetch -q");
}

/// Makes a world whose team file is the one from `install --team`.
fn with_starter_file() -> World {
    let world = world_with("");
    world.land("Start afresh", &[(".abcdconfig", "")]);
    let founder = world.person("founder");
    founder.abcd("install --team").ok();
    world.land("Set up", &[(".abcdconfig", &founder.read(".abcdconfig"))]);
    world
}

/// Returns the same person, with commits that are dated so many minutes ago.
fn earlier(person: &Person, minutes: i64) -> Person {
    person.with("GIT_AUTHOR_DATE", &time(-minutes)).with("GIT_COMMITTER_DATE", &time(-minutes))
}

/// Commits a file in which the person has written these lines, and pushes quietly. Returns all that was printed.
#[track_caller]
fn push_lines(person: &Person, path: &str, lines: &[usize]) -> String {
    let name = person.home.file_name().unwrap().to_str().unwrap();
    person.commit(path, &text(&Vec::from_iter(lines.iter().map(|&line| (line, name)))));
    person.try_git("push -qu origin HEAD").ok().stderr
}

/// Lists the lines that git-abcd has added to the output of a push.
fn ours(push: &Run) -> Vec<&str> {
    let is_ours = |line: &&str| ["abcd:", "warning:", "hint:"].iter().any(|label| line.starts_with(label));
    push.stderr.lines().filter(is_ours).collect()
}
