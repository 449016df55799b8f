//! Moving the private files that releases up to 0.3.0 kept in the worktree, under `.abcd/.work.local/git-abcd`, into
//! the local state.

use super::copy::FALLBACK_KEY;
use super::state::{
    CLAIMS, CONFIRMED, FORMAT_FILE, LANES, LocalState, RECEIPTS, SIGHTINGS, WORK, require_known_format, visible_names,
    write_line,
};
use crate::error::Result;

/// The old directory, among the worktree's files.
const OLD_DIR: &str = "git-abcd";

impl LocalState {
    /// Moves the old files, if there are any. The old format file goes last, so an interrupted move is finished by the
    /// next command.
    pub(super) fn migrate(&self) -> Result<()> {
        let old_format = format!("{OLD_DIR}/{FORMAT_FILE}");
        if self.in_worktree.read(&old_format)?.is_none() {
            return Ok(());
        }
        let _lock = self.lock_key()?;
        require_known_format(self.in_worktree.read(&old_format)?, &self.in_worktree.locate(&old_format))?;
        // The files may have been copied here from another worktree. Only a local claim does not say whose it is.
        let are_ours = self.adopt_key_in_worktree()?;
        for dir in [CONFIRMED, WORK, LANES, CLAIMS] {
            let old_dir = format!("{OLD_DIR}/{dir}");
            if are_ours || dir != CLAIMS {
                self.copy_in(&old_dir, dir)?;
            }
            self.remove_old(&old_dir)?;
        }
        // The Go tool reads these where they are.
        for dir in [RECEIPTS, SIGHTINGS] {
            self.copy_in(dir, dir)?;
        }
        for dir in ["locks", "running"] {
            self.remove_old(&format!("{OLD_DIR}/{dir}"))?;
        }
        self.in_worktree.remove(FALLBACK_KEY)?;
        self.in_worktree.remove(&old_format)
    }

    /// Copies each file in the worktree's `old_dir` to the state's `dir`, unless the state has that file already.
    fn copy_in(&self, old_dir: &str, dir: &str) -> Result<()> {
        for name in visible_names(&self.in_worktree.locate(old_dir)) {
            let new = self.locate(&format!("{dir}/{name}"));
            if !new.exists()
                && let Some(text) = self.in_worktree.read(&format!("{old_dir}/{name}"))?
            {
                write_line(&new, &text)?;
            }
        }
        Ok(())
    }

    /// Deletes the files in the worktree's `old_dir`, and then the directory if that leaves it empty.
    fn remove_old(&self, old_dir: &str) -> Result<()> {
        let dir = self.in_worktree.locate(old_dir);
        for name in visible_names(&dir) {
            self.in_worktree.remove(&format!("{old_dir}/{name}"))?;
        }
        let _ = std::fs::remove_dir(dir);
        Ok(())
    }
}
