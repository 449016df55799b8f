//! A bare origin and people with clones of it, each in a cleared environment with a home of their own.

#[path = "watchdog.rs"]
mod watchdog;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::Sender;

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use serde_json::Value;
use tempfile::TempDir;

use self::watchdog::Watchdog;

pub const ABCD: &str = env!("CARGO_BIN_EXE_git-abcd");
pub const OTHER_COPY: &str = "5f0c9a1be27d4c38a6b1e09d7c3f8a24";

pub struct World {
    _dir: TempDir,
    watchdog: Watchdog,
    pub root: PathBuf,
    /// The bare repository, as a place to run git.
    pub origin: Person,
}

#[derive(Clone)]
pub struct Person {
    pub dir: PathBuf,
    pub home: PathBuf,
    pub env: Vec<(String, String)>,
    /// The `git-abcd` that they run.
    pub program: PathBuf,
    /// Tells the world's watchdog that the test is getting on.
    pub pulse: Sender<()>,
}

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl World {
    /// An origin whose `main` holds a few files.
    pub fn new() -> Self {
        let world = Self::empty("");
        world.land(
            "Start",
            &[("README.md", "hello\n"), ("src/a.rs", "a\n"), ("src/b.rs", "b\n"), ("docs/guide.md", "guide\n")],
        );
        world
    }

    /// An origin with no commit, made with these options to `git init`.
    pub fn empty(options: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        // Paths go into lines of shell, where a backslash would be lost.
        let root = dunce::canonicalize(dir.path()).unwrap().to_str().unwrap().replace('\\', "/");
        let root = PathBuf::from(root);
        let watchdog = Watchdog::start(&root);
        let origin = Person::new(&root, &watchdog, "origin", format!("{}/origin.git", root.display()).into());
        fs::create_dir(&origin.dir).unwrap();
        origin.git(&format!("init --bare -b main {options}"));
        origin.git("config uploadpack.allowFilter true");
        Self { _dir: dir, watchdog, root, origin }
    }

    pub fn url(&self) -> String {
        format!("file://{}", self.origin.dir.display())
    }

    /// A new clone, whose `user.email` is the no-reply address of `name`. A second copy of the same
    /// person is `name.2`.
    pub fn person(&self, name: &str) -> Person {
        self.person_with(name, "")
    }

    pub fn person_with(&self, name: &str, clone_options: &str) -> Person {
        let outside = Person::new(&self.root, &self.watchdog, name, self.root.clone());
        let dir = PathBuf::from(format!("{}/repo", outside.home.display()));
        outside.git(&format!("clone -q {clone_options} {} {}", self.url(), dir.display()));
        outside.at(dir)
    }

    /// Commits files to origin's `main`. An empty content removes the file.
    pub fn land(&self, message: &str, files: &[(&str, &str)]) {
        let keeper = Person::new(&self.root, &self.watchdog, "keeper", self.root.join("keeper/tree"));
        fs::create_dir_all(&keeper.dir).unwrap();
        let keeper = keeper
            .with("GIT_DIR", self.origin.dir.to_str().unwrap())
            .with("GIT_WORK_TREE", ".")
            .with("GIT_INDEX_FILE", "../index");
        keeper.sh("! git rev-parse -q --verify main || git read-tree --reset -u main").ok();
        for (path, content) in files {
            if content.is_empty() {
                fs::remove_file(keeper.dir.join(path)).unwrap()
            } else {
                keeper.write(path, content)
            }
        }
        keeper.git("add -A -f");
        keeper.run("git", &["commit", "-q", "--allow-empty", "-m", message]).ok();
    }

    /// The tip of a reservation branch on origin.
    pub fn tip(&self, record: &str) -> Option<String> {
        let run =
            self.origin.run("git", &["rev-parse", "-q", "--verify", &format!("refs/heads/abcd-reserved/{record}")]);
        (run.code == 0).then(|| run.stdout.trim().to_owned())
    }

    pub fn message(&self, record: &str) -> String {
        self.origin.git(&format!("log -1 --format=%B refs/heads/abcd-reserved/{record}"))
    }

    pub fn trailers(&self, record: &str, key: &str) -> Vec<String> {
        self.message(record)
            .lines()
            .filter_map(|line| Some(line.strip_prefix(key)?.strip_prefix(": ")?.to_owned()))
            .collect()
    }

    /// Whether the tip is a tombstone.
    pub fn is_released(&self, record: &str) -> bool {
        let times = self.trailers(record, "Abcd-Released-At");
        assert!(times.len() <= 1, "{times:?}");
        !times.is_empty()
    }

    /// The length of the lease at the tip, in minutes.
    pub fn lease(&self, record: &str) -> i64 {
        let time = |key| DateTime::parse_from_rfc3339(&self.trailers(record, key)[0]).unwrap();
        (time("Abcd-Expires-At") - time("Abcd-Claimed-At")).num_minutes()
    }

    /// Every ref of origin, to show that nothing was pushed.
    pub fn refs(&self) -> String {
        self.origin.git("for-each-ref")
    }

    /// Puts an empty commit with any message on a reservation branch, as another tool might. The
    /// programs have no test clock, so this is how time passes.
    pub fn forge(&self, record: &str, message: &str, minutes_from_now: i64) -> String {
        let tree = self.origin.feed("git", &["mktree"], "").ok().stdout;
        let parent = self.tip(record).map(|tip| format!("-p {tip}")).unwrap_or_default();
        let dated = self.origin.with("GIT_COMMITTER_DATE", &time(minutes_from_now));
        let id = dated
            .feed("sh", &["-c", &format!("git commit-tree {} {parent}", tree.trim())], message)
            .ok()
            .stdout
            .trim()
            .to_owned();
        self.origin.git(&format!("update-ref refs/heads/abcd-reserved/{record} {id}"));
        id
    }

    /// A well-formed reservation, claimed and expiring so many minutes from now.
    pub fn hold(&self, record: &str, holder: &str, copy: &str, paths: &[&str], claimed: i64, expires: i64) -> String {
        self.forge(record, &claim_message(record, holder, copy, paths, claimed, expires), claimed)
    }
}

pub fn claim_message(record: &str, holder: &str, copy: &str, paths: &[&str], claimed: i64, expires: i64) -> String {
    let footprint: String = paths.iter().map(|path| format!("Abcd-Footprint: {path}\n")).collect();
    format!(
        "abcd reservation: {record}\n\nAbcd-Reservation: {record}\nAbcd-Holder: {holder}\nAbcd-Copy: {copy}\n{footprint}\
         Abcd-Claimed-At: {}\nAbcd-Expires-At: {}\nAssisted-by: abcd:dev\n",
        time(claimed),
        time(expires)
    )
}

pub fn time(minutes_from_now: i64) -> String {
    (Utc::now() + TimeDelta::minutes(minutes_from_now)).to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// Waits for something that another process is about to do. The limit only ends a test that hangs.
#[track_caller]
pub fn wait_for(what: &str, mut happened: impl FnMut() -> bool) {
    let started = std::time::Instant::now();
    while !happened() {
        assert!(started.elapsed().as_secs() < 180, "never happened: {what}");
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

impl Person {
    fn new(root: &Path, watchdog: &Watchdog, name: &str, dir: PathBuf) -> Self {
        let home = PathBuf::from(format!("{}/{name}", root.display()));
        let user = name.split('.').next().unwrap();
        let mut dirs = vec![home.join("bin"), Path::new(ABCD).parent().unwrap().to_owned()];
        dirs.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap()));
        let env = [
            ("PATH", std::env::join_paths(dirs).unwrap().into_string().unwrap()),
            ("HOME", home.display().to_string()),
            ("TZ", "UTC".to_owned()),
            ("GIT_CONFIG_NOSYSTEM", "1".to_owned()),
            ("GIT_CEILING_DIRECTORIES", root.display().to_string()),
        ];
        // Programs on Windows cannot do without these two.
        let inherited = ["SYSTEMROOT", "TEMP"].into_iter().filter_map(|name| Some((name, std::env::var(name).ok()?)));
        let env = env.into_iter().chain(inherited).map(|(name, value)| (name.to_owned(), value)).collect();
        let person = Self { dir, home, env, program: ABCD.into(), pulse: watchdog.pulse.clone() };
        let identity = format!(
            "[user]\nname = {user}\nemail = 1234+{user}@users.noreply.github.com\n[init]\ndefaultBranch = main\n[maintenance]\nauto = false\n[abcd]\noutage = 0s\n"
        );
        person.write(person.home.join(".gitconfig"), &identity);
        person
    }

    /// The same person in another directory, given relative to this one or in full.
    pub fn at(&self, dir: impl AsRef<Path>) -> Self {
        Self { dir: self.dir.join(dir), ..self.clone() }
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut person = self.clone();
        person.env.push((name.to_owned(), value.to_owned()));
        person
    }

    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        let _ = self.pulse.send(());
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.dir).env_clear().envs(self.env.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, program: &str, args: &[&str]) -> Run {
        Run::of(self.command(program, args).spawn().unwrap())
    }

    pub fn feed(&self, program: &str, args: &[&str], input: impl AsRef<[u8]>) -> Run {
        let mut child = self.command(program, args).stdin(Stdio::piped()).spawn().unwrap();
        // It may refuse before it has read everything.
        let _ = child.stdin.take().unwrap().write_all(input.as_ref());
        Run::of(child)
    }

    pub fn sh(&self, script: &str) -> Run {
        self.run("sh", &["-c", script])
    }

    /// Starts `git-abcd`, with the line split as a shell would split it.
    pub fn start(&self, line: &str) -> Child {
        self.command(self.program.to_str().unwrap(), &[]).args(shell_words::split(line).unwrap()).spawn().unwrap()
    }

    pub fn abcd(&self, line: &str) -> Run {
        Run::of(self.start(line))
    }

    /// Git, which must succeed. Returns its trimmed output.
    #[track_caller]
    pub fn git(&self, line: &str) -> String {
        self.try_git(line).ok().stdout.trim().to_owned()
    }

    pub fn try_git(&self, line: &str) -> Run {
        Run::of(self.command("git", &[]).args(shell_words::split(line).unwrap()).spawn().unwrap())
    }

    pub fn write(&self, path: impl AsRef<Path>, content: &str) {
        let path = self.dir.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Writes an executable sh script. A child writes it, because a file that one of this process's
    /// threads holds open while another forks cannot be executed.
    pub fn script(&self, path: impl AsRef<Path>, body: &str) {
        let path = self.dir.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let save = r#"cat >"$0" && chmod 755 "$0""#;
        self.feed("sh", &["-c", save, path.to_str().unwrap()], format!("#!/bin/sh\n{body}\n")).ok();
    }

    /// Returns the content of a file, which must exist.
    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.dir.join(path);
        fs::read_to_string(&path).unwrap_or_else(|cause| panic!("{}: {cause}", path.display()))
    }

    /// Returns the content of a file that some other process may not have written yet, such as a log.
    pub fn read_so_far(&self, path: impl AsRef<Path>) -> String {
        if self.has(&path) { self.read(path) } else { String::new() }
    }

    /// Writes a file and stages it, which makes a new file count as work.
    pub fn stage(&self, path: &str, content: &str) {
        self.write(path, content);
        self.run("git", &["add", "--", path]).ok();
    }

    pub fn commit(&self, path: &str, content: &str) {
        self.write(path, content);
        self.git("add -A");
        self.git(&format!("commit -q -m 'Change {path}'"));
    }

    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        self.dir.join(path).exists()
    }

    pub fn has_copy_key(&self) -> bool {
        self.has(".git/abcd-copy")
    }

    pub fn copy_key(&self) -> String {
        self.read(self.git("rev-parse --git-path abcd-copy")).trim().to_owned()
    }

    /// Runs sh `before` at the start of each later connection to origin, with `$N` its number from 1
    /// and `$KIND` `upload` or `receive`.
    pub fn on_connection(&self, before: &str) {
        let log = self.home.join("connections");
        self.write(&log, "");
        for kind in ["upload", "receive"] {
            let script = self.home.join(kind);
            let log = log.display();
            self.script(
                &script,
                &format!(
                    "KIND={kind}\necho $KIND >>'{log}'\nN=$(($(wc -l <'{log}')))\n{before}\nexec git {kind}-pack \"$@\""
                ),
            );
            self.git(&format!("config remote.origin.{kind}pack {}", script.display()));
        }
    }

    /// The kinds of the connections made since `on_connection`, or since this was last asked.
    pub fn connections(&self) -> Vec<String> {
        let log = self.home.join("connections");
        let kinds = self.read(&log).lines().map(str::to_owned).collect();
        self.write(&log, "");
        kinds
    }
}

impl Run {
    /// Waits for a child. One that a signal ended has code -1.
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Asserts that stdout or stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "{text:?} in\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Stdout, which must be exactly one JSON document.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause} in\n{}{}", self.stdout, self.stderr))
    }
}

/// The path and content of an open issue's file, with more lines of front matter.
pub fn issue(number: u32, found_at: &str, more: &str) -> (String, String) {
    let content = format!("---\nseverity: minor\nfound_at: {found_at}\n{more}---\nTitle of issue {number}\n");
    (format!(".abcd/work/issues/open/iss-{number}-slug.md"), content)
}
