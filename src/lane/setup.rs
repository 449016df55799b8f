//! What a new worktree lacks: its submodules, and whatever `abcd.laneSetup` gives it.

use std::path::Path;

use super::Lanes;
use super::stored::Lane;
use crate::error::{Code, Error, OnFile, Result};
use crate::git::Repo;
use crate::report::Event;
use crate::sys::{process, slow};
use crate::text::quoted;

impl Lanes<'_> {
    /// Each part is tried again until it has once been done.
    pub(super) fn set_up(&self, lane: &mut Lane, repo: &Repo) -> Result<()> {
        let (checkout, dir) = (self.checkout(), lane.worktree()?);
        if std::mem::take(&mut lane.needs_submodules) {
            if let Err(cause) = repo.copy_submodules(&checkout.top, &dir) {
                let hint = format!(
                    "if the work needs them, run `git submodule update --init --recursive` in {}",
                    dir.display()
                );
                self.tell(Event::Trouble(Error { hint, ..cause.meaning("the lane lacks some submodules") }));
            }
            lane.save(&checkout.state)?;
        }
        if lane.needs_setup
            && let Some(line) = &checkout.settings()?.lane_setup
        {
            self.run_setup(line, lane, repo)?;
            lane.needs_setup = false;
            lane.save(&checkout.state)?;
        }
        Ok(())
    }

    fn run_setup(&self, line: &str, lane: &mut Lane, repo: &Repo) -> Result<()> {
        let mut before = repo.uncommitted_paths()?;
        before.retain(|path| !lane.setup_left.contains(path));
        let ended = self.run_setup_in(&lane.worktree()?, line, lane);
        // It would be taken for the worker's.
        lane.setup_left = Vec::from_iter(repo.uncommitted_paths()?.into_iter().filter(|path| !before.contains(path)));
        lane.save(&self.checkout().state)?;
        ended?;
        lane.setup_left.first().map_or(Ok(()), |path| {
            let why = format!("changed {}, which git does not ignore", quoted(path));
            Err(not_set_up(lane, &why, "have git ignore that file"))
        })
    }

    pub(super) fn run_setup_in(&self, dir: &Path, line: &str, lane: &Lane) -> Result<()> {
        let env = [("ABCD_RECORD", lane.record.as_str().as_ref()), ("ABCD_CHECKOUT", self.checkout().top.as_os_str())];
        let tap = self.tap(lane)?;
        match slow::waiting_for(
            || "abcd.laneSetup".to_owned(),
            || process::run_line(line, dir, &env, tap.as_ref(), &self.checkout().runner().deadline),
        )
        .on_file("run abcd.laneSetup in", dir)?
        {
            None => Err(not_set_up(lane, "was interrupted", "the lane is kept")),
            Some(status) if status.success() => Ok(()),
            Some(status) => Err(not_set_up(lane, &format!("failed ({status})"), "mend what it reports")),
        }
    }
}

fn not_set_up(Lane { record, .. }: &Lane, why: &str, remedy: &str) -> Error {
    let hint = format!("{remedy}; `git abcd build {record}` tries again");
    Error::new(Code::Setup, format!("the lane of {record} is not set up: abcd.laneSetup {why}"), hint)
}
