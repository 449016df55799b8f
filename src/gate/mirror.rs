//! Running a kept hook under the name that it had. Many find their parts, or choose what to do, by their own path.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{OnFile, Result};
use crate::sys::files;
use crate::sys::sharing::create_dirs;

const HOOK: &str = "pre-push";
const KEPT: &str = "pre-push.abcd-kept";
/// Ends the name of what the hook has deleted. It may have meant to move the file, and have moved only the link.
const REMOVED: &str = ".abcd-removed";

/// A directory beside the hooks, and so as deep. It has the kept hook as `pre-push`, and a link to all else in them.
pub struct Mirror {
    hooks: PathBuf,
    dir: PathBuf,
    /// The names that had a link when the hook started.
    linked: Vec<OsString>,
}

impl Mirror {
    fn beside(hooks: &Path) -> Self {
        let mut dir = hooks.components().collect::<PathBuf>().into_os_string();
        dir.push(".abcd");
        Self { hooks: hooks.to_owned(), dir: dir.into(), linked: Vec::new() }
    }

    /// Brings it up to date, if `program` is a kept hook.
    pub(super) fn for_kept(program: &Path) -> Result<Option<Self>> {
        let Some(mut mirror) = program.parent().filter(|_| program.ends_with(KEPT)).map(Self::beside) else {
            return Ok(None);
        };
        let (hook, up) = (mirror.hook(), Path::new("..").join(mirror.hooks.file_name().unwrap_or_default()));
        // A copy, since a program may follow a link back to the other name. One that was a link stays one.
        match fs::read_link(program) {
            Ok(target) if fs::read_link(&hook).ok().as_ref() == Some(&target) => {}
            Ok(target) => {
                create_dirs(&mirror.dir).on_file("create", &mirror.dir).and_then(|()| files::remove(&hook))?;
                files::symlink(&target, &hook).on_file("link", &hook)?;
            }
            Err(_) => {
                let content = files::read(program)?;
                if hook.is_symlink() || files::read(&hook)? != content {
                    files::replace(&hook, &content.unwrap_or_default(), 0o755)?;
                }
            }
        }
        for stale in mirror.entries().filter(|entry| {
            entry.is_symlink()
                && entry.file_name().is_some_and(|name| mirror.hooks.join(name).symlink_metadata().is_err())
        }) {
            files::remove(&stale)?;
        }
        for name in files::entries(&mirror.hooks).iter().filter_map(|entry| entry.file_name()).filter(|name| {
            *name != HOOK && ![".abcd-kept", REMOVED].iter().any(|end| name.to_string_lossy().ends_with(end))
        }) {
            let link = mirror.dir.join(name);
            // Another push may be doing the same.
            files::symlink(&up.join(name), &link)
                .or_else(|cause| link.symlink_metadata().map(drop).map_err(|_| cause))
                .on_file("link", &link)?;
            mirror.linked.push(name.to_owned());
        }
        Ok(Some(mirror))
    }

    pub fn hook(&self) -> PathBuf {
        self.dir.join(HOOK)
    }

    fn entries(&self) -> impl Iterator<Item = PathBuf> {
        files::entries(&self.dir).into_iter().filter(|entry| !entry.ends_with(HOOK))
    }

    /// What the hook has written, renamed or deleted beside itself is done where it would have been.
    pub fn hand_back(&self) {
        // Without the hook, it is `uninstall` that has taken the links.
        let is_there = |path: PathBuf| path.symlink_metadata().is_ok();
        for name in self.linked.iter().filter(|name| !is_there(self.dir.join(name)) && is_there(self.hook())) {
            let leads_there = |link: &PathBuf| fs::read_link(link).is_ok_and(|to| to.file_name() == Some(name));
            let renamed = self.entries().find(leads_there).inspect(|link| drop(files::remove(link)));
            let removed = || OsString::from_iter([name.as_os_str(), REMOVED.as_ref()]);
            let new = renamed.as_deref().and_then(Path::file_name).map_or_else(removed, OsString::from);
            let _ = fs::rename(self.hooks.join(name), self.hooks.join(new));
        }
        for entry in self.entries().filter(|entry| !entry.is_symlink()) {
            let name = entry.file_name().filter(|name| !name.as_encoded_bytes().starts_with(b".tmp"));
            // What cannot be moved is still found here.
            name.into_iter().for_each(|name| drop(fs::rename(&entry, self.hooks.join(name))));
        }
    }

    pub(crate) fn remove_beside(hooks: &Path) {
        let mirror = Self::beside(hooks);
        mirror.hand_back();
        std::iter::once(mirror.hook())
            .chain(mirror.entries().filter(|entry| entry.is_symlink()))
            .for_each(|entry| drop(files::remove(&entry)));
        // It stays if anything else is in it.
        let _ = fs::remove_dir(&mirror.dir);
    }
}
