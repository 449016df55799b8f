//! Real editors, each set up with the very lines that the manual gives for it.

use super::{FILE, team};
use crate::world::{Person, World};

/// Returns the manual's one block of code in this language.
fn set_up_in(language: &str) -> &'static str {
    let manual = include_str!("../../../docs/editors.md");
    manual.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap()
}

/// Returns the path of a file in the repository.
fn in_repository(name: &str) -> String {
    format!("{}/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// Makes a team in which Bob has reserved [`FILE`], and pushed a change to its line 10.
fn reserved_by_bob() -> (World, Person) {
    let (world, ann, bob) = team();
    bob.abcd("reserve --note 'new names'").ok();
    ann.abcd("peers").ok();
    (world, ann)
}

#[test]
#[ignore = "needs Neovim"]
fn neovim_shows_the_marks_and_the_hover_and_reserves_a_file() {
    let (world, ann) = reserved_by_bob();
    ann.write("../init.lua", set_up_in("lua"));
    let script = in_repository("tests/it/editor/neovim.lua");
    ann.run("nvim", &["--headless", "-i", "NONE", "-n", "-u", "../init.lua", "-l", &script]).ok();
    assert_eq!(world.trailers("PROJ-1", "Abcd-Footprint"), ["src/b.rs"]);
}

#[test]
#[ignore = "needs .ci/editors"]
fn other_editors_helix_shows_the_reservation() {
    let (_world, ann) = reserved_by_bob();
    ann.write("../.config/helix/languages.toml", set_up_in("toml"));
    let ann = ann.with("HELIX_RUNTIME", &std::env::var("HELIX_RUNTIME").unwrap()).with("TERM", "xterm");
    let tmux = |line: &str| ann.sh(&format!("tmux -S ../tmux {line}"));
    tmux(&format!("new-session -d -x 160 -y 40 hx {FILE}")).ok();
    crate::world::wait_for("the warning", || tmux("capture-pane -p").stdout.contains("reserved for PROJ-2 by bob"));
    tmux("send-keys 10G Space k").ok();
    crate::world::wait_for("the hover", || tmux("capture-pane -p").stdout.contains("Rename options"));
    tmux("kill-server").ok();
}

#[test]
#[ignore = "needs .ci/editors"]
fn other_editors_emacs_shows_the_marks() {
    let (_world, ann) = reserved_by_bob();
    ann.write("../.emacs.d/init.el", set_up_in("elisp"));
    let script = in_repository("tests/it/editor/emacs.el");
    let shown = ann.run("emacs", &["-Q", "--batch", "-l", "../.emacs.d/init.el", "-l", &script]).ok();
    shown.says("reserved for PROJ-2 by bob").says("changes these lines");
}

/// The file in the manual's screenshot.
const QUEUE: &str = "\
use std::io::{ErrorKind, Result};

/// Jobs that are waiting to be written to disk.
pub struct Queue(Vec<Job>);

impl Queue {
    const ATTEMPTS: u32 = 1;

    pub fn flush(&mut self) -> Result<()> {
        while let Some(job) = self.0.pop() {
            match job.write() {
                Ok(()) => continue,
                Err(cause) => return Err(cause),
            }
        }
        Ok(())
    }
}
";

#[test]
#[ignore = "needs .ci/editors"]
fn other_editors_vs_code_shows_the_marks_and_runs_the_commands() {
    let world = World::new();
    world.land("Add a queue", &[("src/queue.rs", QUEUE)]);
    let bob = world.person("bob");
    bob.git("switch -qc PROJ-2-retry");
    let retry = "Err(cause) if cause.kind() == ErrorKind::StorageFull => self.retry(job),\n                Err(other) => return Err(other)";
    bob.write("src/queue.rs", &QUEUE.replace("= 1", "= 5").replace("Err(cause) => return Err(cause)", retry));
    bob.sh("git commit -qam 'Retry when the disk is full' && git push -q origin HEAD").ok();
    bob.abcd("reserve --note 'retry on a full disk'").ok();
    let ann = world.person("ann");
    ann.git("switch -qc PROJ-1");

    let namespaces = ["--map-root-user", "--net", "--pid", "--fork", "--mount-proc"];
    let command = ["sh", "-c", r#"ip link set lo up && exec node "$@""#, "sh"];
    let files = ["helpers/vscode/test/drive.mjs", "target/editors/git-abcd.vsix", "target/editors"].map(in_repository);
    ann.run("unshare", &[&namespaces[..], &command, &files.each_ref().map(String::as_str)].concat()).ok();
    assert!(world.is_released("PROJ-1"));
}
