//! Running the user's own pre-push hook under its original name, on a platform without symlinks.
//!
//! This does the job of `mirror.rs` with a temporary copy of the hooks directory, which is made for one push. The files
//! that the hook creates or changes there are copied back. Files that it deletes stay in the real directory.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::mirror::{HOOK, KEPT};
use crate::error::{OnFile, Result};
use crate::sys::files;

pub struct HooksCopy {
    hooks_dir: PathBuf,
    /// The copy. It is a sibling of the hooks directory, so that `../..` leads to the same place from both.
    dir: TempDir,
    /// Each file that was copied, by its path from the hooks directory, with the content that it had.
    originals: Vec<(PathBuf, Vec<u8>)>,
}

/// Lists the files below `top`, by their paths from there. It skips our shim and the hooks that we have renamed.
fn files_below(top: &Path) -> Vec<PathBuf> {
    // A link to a directory is followed, and may lead in a circle.
    const DEEPEST: usize = 8;
    let mut found = Vec::new();
    let mut pending = files::entries(top);
    pending.retain(|entry| !entry.ends_with(HOOK) && !entry.to_string_lossy().ends_with(".abcd-kept"));
    while let Some(entry) = pending.pop() {
        if entry.is_file() {
            found.extend(entry.strip_prefix(top).map(Path::to_owned));
        } else if entry.strip_prefix(top).is_ok_and(|dir| dir.iter().count() <= DEEPEST) {
            pending.extend(files::entries(&entry));
        }
    }
    found
}

/// Copies a file with its permissions, and returns its content.
fn copy(from: &Path, to: &Path) -> Result<Vec<u8>> {
    let content = fs::read(from).on_file("read", from)?;
    files::replace(to, &content, files::mode(from)?)?;
    Ok(content)
}

impl HooksCopy {
    pub(super) fn of(hooks_dir: &Path) -> Result<Self> {
        let parent = hooks_dir.join("..");
        let dir = TempDir::with_prefix_in("hooks.abcd-", &parent).on_file("write in", &parent)?;
        let mut originals = Vec::new();
        for file in files_below(hooks_dir) {
            let content = copy(&hooks_dir.join(&file), &dir.path().join(&file))?;
            originals.push((file, content));
        }
        copy(&hooks_dir.join(KEPT), &dir.path().join(HOOK))?;
        Ok(Self { hooks_dir: hooks_dir.to_owned(), dir, originals })
    }

    /// Returns the path by which the kept hook is to be run.
    pub(super) fn hook(&self) -> PathBuf {
        self.dir.path().join(HOOK)
    }

    /// Copies back the files that the hook has created or changed.
    pub(super) fn apply_changes(&self) -> Result<()> {
        for file in files_below(self.dir.path()) {
            let copied = self.dir.path().join(&file);
            let original = self.originals.iter().find(|(path, _)| *path == file).map(|(_, content)| content);
            if files::read(&copied)?.as_ref() != original {
                copy(&copied, &self.hooks_dir.join(&file))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hook_has_its_name_and_its_neighbours_and_what_it_writes_is_kept()
    -> std::result::Result<(), Box<dyn std::error::Error>> {
        let git_dir = tempfile::tempdir()?;
        let hooks = git_dir.path().join("hooks");
        let script = r#"cd "${0%/*}" && . lib/name.sh && echo "$name ${0##*/}" >log && echo 2 >count && rm old"#;
        for (name, text) in [(HOOK, "shim"), (KEPT, script), ("lib/name.sh", "name=ann"), ("count", "1"), ("old", "")] {
            files::replace(&hooks.join(name), text.as_bytes(), 0o755).map_err(|cause| cause.message)?;
        }
        let copy = HooksCopy::of(&hooks).map_err(|cause| cause.message)?;
        fs::write(hooks.join("lib/name.sh"), "edited meanwhile")?;
        crate::sys::process::shell([copy.hook().to_string_lossy().replace('\\', "/")]).run()?;
        copy.apply_changes().map_err(|cause| cause.message)?;
        drop(copy);

        let after = [HOOK, "log", "count", "old", "lib/name.sh"].map(|name| fs::read_to_string(hooks.join(name)).ok());
        assert_eq!(after, ["shim", "ann pre-push\n", "2\n", "", "edited meanwhile"].map(|text| Some(text.to_owned())));
        assert_eq!(files::entries(git_dir.path()), [hooks]);
        Ok(())
    }
}
