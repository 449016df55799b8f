//! Running the user's own pre-push hook under its original name.
//!
//! `install` renames an existing hook to `pre-push.abcd-kept`, to make room for ours. But many hooks look at their own
//! path: they choose what to do by their file name, or find other scripts relative to their directory. So this kept
//! hook is run from a mirror of the hooks directory, in which it is still called `pre-push`:
//!
//! ```text
//! .git/hooks/pre-push              our shim
//! .git/hooks/pre-push.abcd-kept    the user's hook
//! .git/hooks/lib.sh
//! .git/hooks.abcd/pre-push         a copy of the user's hook
//! .git/hooks.abcd/lib.sh           a symlink to ../hooks/lib.sh
//! ```

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use super::hooks_copy::HooksCopy;
use crate::error::{OnFile, Result};
use crate::sys::paths::PathStyle;
use crate::sys::sharing::create_dirs;
use crate::sys::{HAS_SYMLINKS, files};

pub(super) const HOOK: &str = "pre-push";
/// The name that `install` gives to the user's own hook.
pub(super) const KEPT: &str = "pre-push.abcd-kept";
/// The suffix for a file that the hook has deleted. The real file is only renamed, because the hook may have meant to
/// move it elsewhere, and have moved only the symlink.
const REMOVED: &str = ".abcd-removed";

/// The place where the kept hook is run under its original name.
pub enum KeptHook {
    Linked(Mirror),
    Copied(HooksCopy),
}

impl KeptHook {
    /// Prepares to run `program`. Returns `None` if `program` is not a kept hook.
    pub(super) fn prepare(program: &Path) -> Result<Option<Self>> {
        let Some(hooks_dir) = program.parent().filter(|_| program.ends_with(KEPT)) else { return Ok(None) };
        let place =
            if HAS_SYMLINKS { Self::Linked(Mirror::of(hooks_dir)?) } else { Self::Copied(HooksCopy::of(hooks_dir)?) };
        Ok(Some(place))
    }

    /// Returns the path that a shell is to run.
    pub fn path(&self) -> OsString {
        match self {
            Self::Linked(mirror) => mirror.hook().into(),
            Self::Copied(copy) => PathStyle::NATIVE.with_slashes(&copy.hook().to_string_lossy()).into_owned().into(),
        }
    }

    /// Carries over to the real hooks directory what the hook has done beside itself.
    pub fn apply_changes(&self) -> Result<()> {
        match self {
            Self::Linked(mirror) => mirror.apply_changes(),
            Self::Copied(copy) => copy.apply_changes()?,
        }
        Ok(())
    }
}

/// A directory that has the kept hook as `pre-push`, and a symlink to everything else in the hooks directory. It is a
/// sibling of the hooks directory, so that a path such as `../..` leads to the same place from both.
pub struct Mirror {
    hooks_dir: PathBuf,
    dir: PathBuf,
    /// The names that had a symlink in the mirror when the hook started.
    linked: Vec<OsString>,
}

impl Mirror {
    fn beside(hooks_dir: &Path) -> Self {
        // Going through the components removes a trailing slash.
        let mut dir = PathBuf::from_iter(hooks_dir.components()).into_os_string();
        dir.push(".abcd");
        Self { hooks_dir: hooks_dir.to_owned(), dir: dir.into(), linked: Vec::new() }
    }

    /// Creates or updates the mirror of a hooks directory that has a kept hook.
    fn of(hooks_dir: &Path) -> Result<Self> {
        let mut mirror = Self::beside(hooks_dir);
        mirror.copy_hook(&hooks_dir.join(KEPT))?;
        mirror.remove_stale_links()?;
        mirror.link_other_files()?;
        Ok(mirror)
    }

    /// Puts the kept hook into the mirror, unless it is there already.
    ///
    /// It is copied and not linked, because a program may follow a symlink back to the name `pre-push.abcd-kept`. If
    /// the kept hook is itself a symlink, the copy is a symlink with the same target.
    fn copy_hook(&self, kept_hook: &Path) -> Result<()> {
        let copy = self.hook();
        let Ok(target) = fs::read_link(kept_hook) else {
            let content = files::read(kept_hook)?;
            if copy.is_symlink() || files::read(&copy)? != content {
                files::replace(&copy, &content.unwrap_or_default(), 0o755)?;
            }
            return Ok(());
        };
        if fs::read_link(&copy).is_ok_and(|current| current == target) {
            return Ok(());
        }
        create_dirs(&self.dir).on_file("create", &self.dir)?;
        files::remove(&copy)?;
        files::symlink(&target, &copy).on_file("link", &copy)
    }

    /// Removes the symlinks to files that are no longer in the hooks directory.
    fn remove_stale_links(&self) -> Result<()> {
        for entry in self.other_entries() {
            let Some(name) = entry.file_name() else { continue };
            if entry.is_symlink() && !is_present(&self.hooks_dir.join(name)) {
                files::remove(&entry)?;
            }
        }
        Ok(())
    }

    /// Makes a symlink to each entry of the hooks directory, apart from our shim and the files that we have renamed.
    fn link_other_files(&mut self) -> Result<()> {
        let hooks_from_mirror = Path::new("..").join(self.hooks_dir.file_name().unwrap_or_default());
        for entry in files::entries(&self.hooks_dir) {
            let Some(name) = entry.file_name() else { continue };
            let is_renamed = [".abcd-kept", REMOVED].iter().any(|suffix| name.to_string_lossy().ends_with(suffix));
            if name == HOOK || is_renamed {
                continue;
            }
            let link = self.dir.join(name);
            let result = files::symlink(&hooks_from_mirror.join(name), &link);
            // The link may exist already, from an earlier push or from one that is running now.
            if result.is_err() && !is_present(&link) {
                return result.on_file("link", &link);
            }
            self.linked.push(name.to_owned());
        }
        Ok(())
    }

    /// Returns the path by which the kept hook is to be run.
    fn hook(&self) -> PathBuf {
        self.dir.join(HOOK)
    }

    /// Lists everything in the mirror except the hook.
    fn other_entries(&self) -> impl Iterator<Item = PathBuf> {
        files::entries(&self.dir).into_iter().filter(|entry| !entry.ends_with(HOOK))
    }

    /// Repeats in the real hooks directory whatever the hook has created, renamed or deleted in the mirror.
    fn apply_changes(&self) {
        for name in &self.linked {
            // If the hook is gone too, it was `uninstall` that removed the links.
            if !is_present(&self.dir.join(name)) && is_present(&self.hook()) {
                self.repeat_rename_or_deletion(name);
            }
        }
        for entry in self.other_entries() {
            let Some(name) = entry.file_name() else { continue };
            let is_temporary = name.as_encoded_bytes().starts_with(b".tmp");
            if !entry.is_symlink() && !is_temporary {
                // If the file cannot be moved, the hook will still find it in the mirror next time.
                let _ = fs::rename(&entry, self.hooks_dir.join(name));
            }
        }
    }

    /// Renames the real file `name`, whose symlink has gone from the mirror. If the hook renamed the symlink, the file
    /// gets that new name. Otherwise it gets the suffix [`REMOVED`].
    fn repeat_rename_or_deletion(&self, name: &OsStr) {
        let points_to_file = |link: &PathBuf| fs::read_link(link).is_ok_and(|target| target.file_name() == Some(name));
        let new_name = match self.other_entries().find(points_to_file) {
            Some(renamed_link) => {
                let _ = files::remove(&renamed_link);
                renamed_link.file_name().unwrap_or_default().to_owned()
            }
            None => OsString::from_iter([name, REMOVED.as_ref()]),
        };
        let _ = fs::rename(self.hooks_dir.join(name), self.hooks_dir.join(new_name));
    }

    /// Removes the mirror of a hooks directory, after moving back any files that the hook has left in it.
    pub(crate) fn remove_beside(hooks_dir: &Path) {
        let mirror = Self::beside(hooks_dir);
        mirror.apply_changes();
        let _ = files::remove(&mirror.hook());
        for link in mirror.other_entries().filter(|entry| entry.is_symlink()) {
            let _ = files::remove(&link);
        }
        // The directory stays if anything else is in it.
        let _ = fs::remove_dir(&mirror.dir);
    }
}

/// Whether anything is at `path`. Unlike for `Path::exists`, a broken symlink counts.
fn is_present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
