//! Many agents in the worktrees of one clone: judging each edit, counting work that is not pushed, and waiting.

mod edits;
pub mod foreseeing;
mod numbers;
mod real_work;
mod waiting;

use serde_json::{Value, json};

use crate::agents::{Reply, hook, reply};
use crate::fixtures::hooked;
use crate::in_flight::world_with;
use crate::world::{Person, World};

/// The settings of the starter file that matter here.
const STARTER: &str = "overlap = conflict\nedits = reserve\ncheckOnPush = true";

/// Makes a clone with these team settings, and a worktree for each of the tickets PROJ-1 to PROJ-`N`.
pub fn agents<const N: usize>(settings: &str) -> (World, Person, [Person; N]) {
    let world = world_with(settings);
    let pat = hooked(&world, "pat");
    let agents = std::array::from_fn(|at| worktree(&pat, at + 1, "main"));
    (world, pat, agents)
}

fn worktree(pat: &Person, number: usize, start: &str) -> Person {
    pat.git(&format!("worktree add -q -b PROJ-{number} ../w{number} {start}"));
    pat.at(format!("../w{number}"))
}

/// Asks the hook about a call of Claude Code's, and makes no edit.
#[track_caller]
fn ask(agent: &Person, tool: &str, input: Value) -> Reply {
    reply(&hook(
        agent,
        "claude",
        json!({"session_id": "one", "cwd": agent.dir, "tool_name": tool, "tool_input": input}),
    ))
}

/// Replaces the line `old` as a client would: unless the hook denies that.
#[track_caller]
fn replace(agent: &Person, path: &str, old: &str, new: &str) -> Reply {
    let [old, new] = [old, new].map(|line| format!("{line}\n"));
    let answer = ask(agent, "Edit", json!({"file_path": path, "old_string": old, "new_string": new}));
    if !matches!(answer, Reply::Denied(_)) {
        agent.write(path, &agent.read(path).replacen(&old, &new, 1));
    }
    answer
}

/// Changes a line of `src/<name>.rs` that nobody has changed in this worktree.
#[track_caller]
pub fn change(agent: &Person, name: &str, line: usize, new: &str) -> Reply {
    replace(agent, &format!("src/{name}.rs"), &format!("line {line}"), new)
}

/// Writes a whole file, unless the hook denies that.
#[track_caller]
fn write(agent: &Person, path: &str, content: &str) -> Reply {
    let answer = ask(agent, "Write", json!({"file_path": path, "content": content}));
    if !matches!(answer, Reply::Denied(_)) {
        agent.write(path, content);
    }
    answer
}

/// Runs the hook for a file that nobody cares about.
#[track_caller]
fn elsewhere(agent: &Person) -> Reply {
    ask(agent, "NotebookEdit", json!({"notebook_path": format!("notes-of-{}", agent.git("branch --show-current"))}))
}
