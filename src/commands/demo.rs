//! `git abcd demo`, which plays a short story of three people. It runs the real programs against a temporary remote.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::error::{Code, Error, OnFile, Result};
use crate::git::quote;
use crate::sys::files;
use crate::sys::paths::RealPath;
use crate::sys::process::shell;

/// One command of the story.
struct Scene {
    narration: &'static str,
    /// The person who types the command. This is also the name of their clone's directory.
    who: &'static str,
    command: &'static str,
    /// The exit code that the command must have.
    exit: i32,
}

const fn scene(narration: &'static str, who: &'static str, command: &'static str, exit: i32) -> Scene {
    Scene { narration, who, command, exit }
}

const STORY: &[Scene] = &[
    scene(
        "Alice makes a branch, starts on a file, and reserves her work.",
        "alice",
        "git switch -qc PROJ-12-retry && echo '// Retry.' >>src/queue.rs && git abcd reserve",
        0,
    ),
    scene(
        "Bob, in his own clone, tries to reserve the same ticket.",
        "bob",
        "git switch -qc fix/PROJ-12 && git abcd reserve",
        3,
    ),
    scene(
        "He takes other work, which turns out to need her file too. His other file is reserved.",
        "bob",
        "git switch -qc logging && echo '// Log.' | tee -a src/queue.rs >src/log.rs && git add . && git abcd reserve",
        3,
    ),
    scene(
        "Carol has never installed git-abcd. She pushes a branch with plain git.",
        "carol",
        "git switch -qc PROJ-14-log-levels && echo '// Levels.' >src/log.rs && git add . && git commit -qm 'Add log levels' && git push -q origin HEAD",
        0,
    ),
    scene("Everybody sees all the work, reserved or not.", "alice", "git abcd peers", 0),
    scene("Bob finds out today that he will collide with her.", "bob", "git abcd conflicts --diff", 3),
    scene(
        "Alice pushes her branch and merges it, and runs no git-abcd command.",
        "alice",
        "git commit -qam 'Retry on a full disk' && git push -q origin HEAD HEAD:main",
        0,
    ),
    scene(
        "After a plain fetch, Bob sees that the merge has released her reservation.",
        "bob",
        "git fetch --quiet && git abcd PROJ-12",
        0,
    ),
    scene("Now Bob can have the file.", "bob", "git abcd reserve", 0),
    scene("He installs the pre-push check.", "bob", "git abcd install", 0),
    scene("The check keeps code off the reservation branches.", "bob", "git push origin main:abcd-reserved/iss-44", 1),
];

/// A temporary directory, and an environment in which nothing of the user's is read or written.
struct Sandbox {
    root: PathBuf,
    env: Vec<(&'static str, OsString)>,
}

impl Sandbox {
    /// Prepares an environment whose home is `root`, and whose `PATH` finds this build of git-abcd first.
    fn new(root: &Path, colour: bool) -> Result<Self> {
        let program = std::env::current_exe().on_file("find", "git-abcd".as_ref())?;
        let mut dirs = vec![program.parent().unwrap_or(root).to_owned()];
        dirs.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
        let path = std::env::join_paths(dirs).map_err(std::io::Error::other).on_file("find", &program)?;
        let mut env = vec![("PATH", path), ("HOME", root.into()), ("GIT_CONFIG_NOSYSTEM", "1".into())];
        // Programs on Windows need the last two.
        for name in ["TZ", "SYSTEMROOT", "TEMP"] {
            env.extend(std::env::var_os(name).map(|value| (name, value)));
        }
        if colour {
            env.push(("CLICOLOR_FORCE", "1".into()));
        }
        Ok(Self { root: root.to_owned(), env })
    }

    /// Runs a shell command in `dir`, which is relative to the root, and returns what it printed. It fails unless the
    /// command's exit code is `exit`.
    fn run(&self, dir: &str, line: &str, exit: i32) -> Result<String> {
        let dir = self.root.join(dir);
        let command = shell(["-c", line]).full_env(self.env.clone()).dir(&dir).stdin_null();
        let output = command.stderr_to_stdout().stdout_capture().unchecked().run().on_file("run the demo in", &dir)?;
        let printed = String::from_utf8_lossy(&output.stdout).trim_end().to_owned();
        if output.status.code() != Some(exit) {
            return Err(Error::new(
                Code::Setup,
                format!("the demo's `{line}` should exit {exit}, and gave {}{}", output.status, quote(&printed)),
                "check that git works, and that git-abcd's programs are installed side by side",
            ));
        }
        Ok(printed)
    }

    /// Creates the remote, with one commit by Alice, and a clone for each person.
    fn set_up(&self) -> Result<()> {
        self.run("", "git init --bare -b main origin.git", 0)?;
        self.clone_for("alice")?;
        files::replace(&self.root.join("alice/src/queue.rs"), b"// The queue.\n", 0o644)?;
        let push = "git checkout -B main && git add . && git commit -m 'Add the queue' && git push -u origin main";
        self.run("alice", push, 0)?;
        self.clone_for("bob")?;
        self.clone_for("carol")
    }

    /// Clones the remote into a directory that is named after the person.
    fn clone_for(&self, who: &str) -> Result<()> {
        let line =
            format!("git clone -c user.name={who} -c user.email={who}@users.noreply.github.com origin.git {who}");
        self.run("", &line, 0)?;
        Ok(())
    }
}

/// The result of `git abcd demo`.
#[derive(Serialize)]
pub struct Demo {
    pub steps: Vec<DemoStep>,
}

/// One command that the demo ran.
#[derive(Serialize)]
pub struct DemoStep {
    #[serde(skip)]
    pub narration: &'static str,
    pub who: &'static str,
    pub command: &'static str,
    pub exit_code: i32,
    /// The command's stdout and stderr, with `~` in place of the temporary directory.
    pub output: String,
}

/// Plays the story in a temporary directory, so it needs no [`Context`](super::Context). With `colour`, the commands
/// colour their output as they would for a terminal.
pub fn demo(colour: bool) -> Result<Demo> {
    let dir = tempfile::Builder::new()
        .prefix("git-abcd-demo-")
        .tempdir()
        .on_file("create a directory in", &std::env::temp_dir())?;
    let root = dir.path().real_path().on_file("find", dir.path())?;
    let sandbox = Sandbox::new(&root, colour)?;
    sandbox.set_up()?;
    let mut steps = Vec::new();
    for &Scene { narration, who, command, exit } in STORY {
        let output = sandbox.run(who, command, exit)?.replace(&*root.to_string_lossy(), "~");
        steps.push(DemoStep { narration, who, command, exit_code: exit, output });
    }
    Ok(Demo { steps })
}
