//! Preparing a new worktree for work: copying its submodules, and running the user's `abcd.laneSetup` command.

use std::path::Path;

use super::Lanes;
use super::stored::Lane;
use crate::error::{Code, Error, OnFile, Result};
use crate::git::Repo;
use crate::messages::Event;
use crate::sys::{process, slow};
use crate::text::quoted;

impl Lanes<'_> {
    /// Does whatever set-up the lane still needs. Copying the submodules is tried until one attempt has run to its end,
    /// and its failure is only a warning. `abcd.laneSetup` is run each time until it has once succeeded.
    pub(super) fn set_up(&self, lane: &mut Lane, repo: &Repo) -> Result<()> {
        let dir = lane.worktree()?;
        if lane.needs_submodules {
            self.copy_submodules_or_warn(repo, &dir);
            lane.needs_submodules = false;
            self.save(lane)?;
        }
        if lane.needs_setup
            && let Some(command) = &self.checkout().settings()?.lane_setup
        {
            self.run_setup_in_lane(command, lane, repo)?;
            lane.needs_setup = false;
            self.save(lane)?;
        }
        Ok(())
    }

    fn copy_submodules_or_warn(&self, repo: &Repo, dir: &Path) {
        if let Err(cause) = repo.copy_submodules(&self.checkout().top, dir) {
            let hint =
                format!("if the work needs them, run `git submodule update --init --recursive` in {}", dir.display());
            self.tell(Event::Trouble(Error { hint, ..cause.context("the lane lacks some submodules") }));
        }
    }

    /// Runs `abcd.laneSetup` in the lane's worktree. Fails if the command changes a file that git does not ignore,
    /// because that change would be mistaken for part of the work.
    fn run_setup_in_lane(&self, command: &str, lane: &mut Lane, repo: &Repo) -> Result<()> {
        // The files that an earlier attempt left behind are not the user's, so they count against this attempt too.
        let mut users_changes = repo.uncommitted_paths()?;
        users_changes.retain(|path| !lane.setup_left.contains(path));

        let result = self.run_setup_command(&lane.worktree()?, command, lane);

        // This is saved even if the command failed, for the next attempt.
        let mut left_behind = repo.uncommitted_paths()?;
        left_behind.retain(|path| !users_changes.contains(path));
        lane.setup_left = left_behind;
        self.save(lane)?;

        result?;
        if let Some(path) = lane.setup_left.first() {
            let why = format!("changed {}, which git does not ignore", quoted(path));
            return Err(setup_error(lane, &why, "have git ignore that file"));
        }
        Ok(())
    }

    /// Runs the `abcd.laneSetup` command in `dir`, which is the lane's worktree or a temporary one.
    pub(super) fn run_setup_command(&self, dir: &Path, command: &str, lane: &Lane) -> Result<()> {
        let checkout = self.checkout();
        let env = [("ABCD_RECORD", lane.record.as_str().as_ref()), ("ABCD_CHECKOUT", checkout.top.as_os_str())];
        let tap = self.open_tap(lane)?;
        let run = || process::run_line(command, dir, &env, tap.as_ref(), &checkout.runner().deadline);
        let status = slow::waiting_for(|| "abcd.laneSetup".to_owned(), run).on_file("run abcd.laneSetup in", dir)?;
        match status {
            Some(status) if status.success() => Ok(()),
            Some(status) => Err(setup_error(lane, &format!("failed ({status})"), "fix what it reports")),
            None => Err(setup_error(lane, "was interrupted", "the lane is kept")),
        }
    }
}

/// Builds the error for a failed `abcd.laneSetup`. `why` completes the sentence "abcd.laneSetup ...".
fn setup_error(lane: &Lane, why: &str, remedy: &str) -> Error {
    let record = &lane.record;
    let hint = format!("{remedy}; `git abcd build {record}` tries again");
    Error::new(Code::Setup, format!("the lane of {record} is not set up: abcd.laneSetup {why}"), hint)
}
