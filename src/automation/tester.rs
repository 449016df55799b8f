//! Running a person's test command on merged results, and remembering how each run went.
//!
//! The checkout, the logs and the results are in a directory of the user's, outside the clone. Inside it, a build tool
//! that looks in the directories above would find the clone's own files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::Utc;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::error::{Code, Error, OnFile, Result};
use crate::git::{Repo, Scratch, digest};
use crate::messages::{Event, Sink};
use crate::sys::files;
use crate::sys::lock::{Access, Lock};
use crate::sys::{process, signals};
use crate::text::Time;
use crate::work::Merged;
use crate::workspace::json_settings::user_dir;

/// The most results that are kept, each with its log if it failed.
const MOST_RESULTS: usize = 500;
/// The most sets of branches that are remembered to have failed together.
const MOST_SUSPECTS: usize = 50;
/// How much of the end of a log is shown.
const TAIL_LINES: usize = 15;
const TAIL_BYTES: u64 = 4096;

/// Returns the directory that has a clone's test checkout and results.
pub fn directory_of(repo: &Repo) -> Result<PathBuf> {
    Ok(user_dir()?.join("plans").join(name_for(repo.common_dir.as_os_str().as_encoded_bytes())?))
}

fn name_for(bytes: &[u8]) -> Result<String> {
    let id = digest(bytes).ok_or_else(|| Error::new(Code::Git, "a name could not be hashed", "try again"))?;
    Ok(id.to_string().chars().take(20).collect())
}

/// How one command has gone on one tree.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Runs {
    has_passed: bool,
    failures: u32,
    at: Time,
}

/// What earlier runs have shown.
#[derive(Default, Serialize, Deserialize)]
struct Learned {
    /// The results, by a digest of the tree and the command.
    runs: BTreeMap<String, Runs>,
    /// The names of the branches that have been found to fail together, each with the command. The latest are first.
    suspects: Vec<(String, Vec<String>)>,
}

/// Runs one command on any number of merged results.
pub struct Tester<'t> {
    repo: &'t Repo,
    /// The worktree whose submodules are copied.
    source: &'t Path,
    command: &'t str,
    sink: Sink<'t>,
    dir: PathBuf,
    /// The checkout for a stranger's code, which is deleted afterwards.
    throwaway: Option<TempDir>,
    learned: Learned,
    /// The results from before this time are not used.
    trusted_since: Time,
    pub runs: usize,
    /// The logs of the trees that have both failed and passed.
    pub flaky: Vec<PathBuf>,
    _lock: Lock,
}

impl<'t> Tester<'t> {
    /// Takes the clone's test checkout. With `is_fresh`, no earlier result is used.
    pub fn open(repo: &'t Repo, source: &'t Path, command: &'t str, is_fresh: bool, sink: Sink<'t>) -> Result<Self> {
        let dir = directory_of(repo)?;
        files::create_private_dir(&dir)?;
        let lock = Lock::take(&dir.join("lock"), Access::Exclusive, Duration::from_secs(2), &repo.runner().deadline)?;
        let stored = files::read(&dir.join("results-v1.json"))?.unwrap_or_default();
        Ok(Self {
            repo,
            source,
            command,
            sink,
            dir,
            throwaway: None,
            learned: serde_json::from_slice(&stored).unwrap_or_default(),
            trusted_since: if is_fresh { Utc::now() } else { Time::MIN_UTC },
            runs: 0,
            flaky: Vec::new(),
            _lock: lock,
        })
    }

    /// Makes all further runs use a new checkout, which is then thrown away.
    pub fn distrust(&mut self) -> Result<()> {
        self.throwaway = Some(tempfile::tempdir().on_file("write in", &std::env::temp_dir())?);
        Ok(())
    }

    fn key(&self, merged: Merged) -> Result<String> {
        name_for(format!("{} {}", merged.tree, self.command).as_bytes())
    }

    fn runs_of(&self, key: &str) -> Runs {
        self.learned.runs.get(key).copied().filter(|runs| runs.at >= self.trusted_since).unwrap_or_default()
    }

    fn log(&self, key: &str) -> PathBuf {
        self.dir.join("logs").join(format!("{key}.log"))
    }

    /// Whether the command is known to fail on `merged`, so that [`Self::fails`] would run nothing.
    pub fn has_failed(&self, merged: Merged) -> Result<bool> {
        let runs = self.runs_of(&self.key(merged)?);
        Ok(runs.failures > 0 && !runs.has_passed)
    }

    /// Whether the command fails on `merged` in each of `times` runs. Earlier runs count. `what` names the merge.
    pub fn fails(&mut self, merged: Merged, scratch: &Scratch, what: &str, times: u32) -> Result<bool> {
        let key = self.key(merged)?;
        let mut runs = self.runs_of(&key);
        while !runs.has_passed && runs.failures < times {
            self.runs += 1;
            let again = if runs.failures > 0 { ", again" } else { "" };
            (self.sink)(Event::Testing(format!("run {}: {what}{again}", self.runs)));
            runs.has_passed = self.run(merged, scratch, &key)?;
            runs.failures += u32::from(!runs.has_passed);
            self.learned.runs.insert(key.clone(), Runs { at: Utc::now(), ..runs });
            self.save()?;
        }
        if runs.has_passed && runs.failures > 0 && !self.flaky.contains(&self.log(&key)) {
            self.flaky.push(self.log(&key));
        }
        Ok(!runs.has_passed)
    }

    /// Runs the command once, and returns whether it passed. The log of a failure is kept under `key`.
    fn run(&self, merged: Merged, scratch: &Scratch, key: &str) -> Result<bool> {
        let top = self.throwaway.as_ref().map_or(self.dir.as_path(), TempDir::path).join("checkout");
        self.repo.check_out_for_test(&top, merged.commit, scratch, self.source)?;
        let output = self.dir.join("running.log");
        let began = Utc::now();
        let status = process::run_logged(self.command, &top, &output, &self.repo.runner().deadline);
        let code = status.on_file("run the test command in", &top)?.and_then(signals::shell_code);
        let Some(code) = code.filter(|&code| !signals::is_from_outside(code)) else {
            let hint = "run the command again; the results so far are kept";
            return Err(Error::new(Code::Preflight, "a signal ended the test command, so it has no result", hint));
        };
        let verdict = if code == 0 { "passed" } else { "failed" };
        (self.sink)(Event::Testing(format!("  {verdict} in {}", crate::text::span(Utc::now() - began))));
        if code != 0 {
            files::create_private_dir(&self.dir.join("logs"))?;
            std::fs::rename(&output, self.log(key)).on_file("write", &self.log(key))?;
        }
        Ok(code == 0)
    }

    /// Returns the log of the failure on `merged`, and its last lines.
    pub fn failure(&self, merged: Merged) -> Result<(PathBuf, Vec<String>)> {
        let log = self.log(&self.key(merged)?);
        let mut end = Vec::new();
        // The result stands even if somebody has deleted its log.
        let start = File::open(&log).and_then(|mut file| {
            let start = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
            file.take(TAIL_BYTES).read_to_end(&mut end).map(|_| start)
        });
        let text = anstream::adapter::strip_str(&String::from_utf8_lossy(&end)).to_string();
        // A line that was cut may begin in the middle of a secret, which would then not be recognised.
        let lines = text.trim_end().lines().skip(usize::from(start.is_ok_and(|start| start > 0)));
        let mut lines = Vec::from_iter(lines.map(crate::messages::redact));
        Ok((log, lines.split_off(lines.len().saturating_sub(TAIL_LINES))))
    }

    /// Lists the sets of branches that have failed together before, with the latest first.
    pub fn suspects(&self) -> Vec<Vec<String>> {
        let of_command = self.learned.suspects.iter().filter(|(command, _)| command == self.command);
        of_command.map(|(_, names)| names.clone()).collect()
    }

    pub fn add_suspects(&mut self, names: Vec<String>) -> Result<()> {
        let new = (self.command.to_owned(), names);
        self.learned.suspects.retain(|known| *known != new);
        self.learned.suspects.insert(0, new);
        self.learned.suspects.truncate(MOST_SUSPECTS);
        self.save()
    }

    fn save(&mut self) -> Result<()> {
        while self.learned.runs.len() > MOST_RESULTS
            && let Some(oldest) = self.learned.runs.iter().min_by_key(|(_, runs)| runs.at).map(|(key, _)| key.clone())
        {
            self.learned.runs.remove(&oldest);
            files::remove(&self.log(&oldest))?;
        }
        files::replace_with_json(&self.dir.join("results-v1.json"), &self.learned)
    }
}
