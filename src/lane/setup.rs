//! What a new worktree lacks: its submodules, and whatever `abcd.laneSetup` gives it.

use super::Lanes;
use super::stored::Lane;
use crate::error::{Code, Error, OnFile, Result};
use crate::git::{Repo, copy_submodules};
use crate::report::Event;
use crate::sys::{process, slow};
use crate::text::quoted;

impl Lanes<'_> {
    /// Each part is tried again until it has once been done.
    pub(super) fn set_up(&self, lane: &mut Lane, repo: &Repo) -> Result<()> {
        let (checkout, dir) = (self.checkout(), lane.worktree()?);
        if std::mem::take(&mut lane.needs_submodules) {
            if let Err(cause) = copy_submodules(&checkout.top, &dir) {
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

    fn run_setup(&self, line: &str, lane: &Lane, repo: &Repo) -> Result<()> {
        let (checkout, dir, record) = (self.checkout(), lane.worktree()?, &lane.record);
        let failed = |why: String, remedy: &str| {
            let hint = format!("{remedy}; `git abcd build {record}` tries again");
            Err(Error::new(Code::Setup, format!("the lane of {record} is not set up: abcd.laneSetup {why}"), hint))
        };
        let (env, before) =
            ([("ABCD_RECORD", record.as_str().as_ref()), ("ABCD_CHECKOUT", checkout.top.as_os_str())], repo.unsaved()?);
        let tap = self.tap(lane)?;
        match slow::waiting_for(|| "abcd.laneSetup".to_owned(), || process::run_line(line, &dir, &env, tap.as_ref()))
            .on_file("run abcd.laneSetup in", &dir)?
        {
            None => failed("was interrupted".to_owned(), "the lane is kept"),
            Some(status) if !status.success() => failed(format!("failed ({status})"), "mend what it reports"),
            // It would be taken for the worker's.
            Some(_) => match repo.unsaved()?.iter().find(|path| !before.contains(path)) {
                Some(path) => {
                    failed(format!("changed {}, which git does not ignore", quoted(path)), "have git ignore that file")
                }
                None => Ok(()),
            },
        }
    }
}
