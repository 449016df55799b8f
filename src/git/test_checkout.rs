//! A checkout in which merged results are tested. It is a repository of its own that borrows the clone's objects, so it
//! is no worktree of the clone, and nothing that a test does there changes the clone's refs.

use std::path::Path;
use std::time::{Duration, SystemTime};

use super::repo::Repo;
use super::scratch::{Scratch, write};
use crate::error::{OnFile, Result};
use crate::object::ObjectId;
use crate::sys::files;

/// Writes a path as a value in a config file.
fn config_value(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

impl Repo {
    /// Makes the directory `top` a checkout of `commit`, which may have been made in `scratch`. Only the files that
    /// differ are written, and ignored files stay, so that a build there is incremental. Submodules are copied from the
    /// worktree `source` where it has them.
    pub fn check_out_for_test(&self, top: &Path, commit: ObjectId, scratch: &Scratch, source: &Path) -> Result<()> {
        let git_dir = top.join(".git");
        self.write_test_repository(&git_dir)?;
        for file in files::entries(&scratch.dir.path().join("objects")).iter().flat_map(|dir| files::entries(dir)) {
            let copy = file.strip_prefix(scratch.dir.path()).map(|below| git_dir.join(below));
            if let Some(copy) = copy.ok().filter(|copy| !copy.exists()) {
                write(copy, &std::fs::read(&file).on_file("read", &file)?)?;
            }
        }
        write(git_dir.join("HEAD"), format!("{commit}\n").as_bytes())?;
        // Only an earlier run that was killed can have left this, because the caller has the checkout to itself.
        files::remove(&git_dir.join("index.lock"))?;
        self.wait_for_a_new_second(&git_dir.join("index"));

        let run = |args: &[&str]| self.git(args).inside(top).run_until_deadline();
        run(&["read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"])?;
        run(&["clean", "-ffdq"])?;
        if !top.join(".gitmodules").is_file() {
            return Ok(());
        }
        let update = || {
            self.copy_submodules(source, top)?;
            run(&["submodule", "update", "--init", "--recursive", "--force", "--checkout"])
        };
        // A submodule's commit may be only in the worktree's copy, and newer than ours.
        update().or_else(|_| {
            run(&["submodule", "deinit", "--all", "--force"])?;
            files::remove_all(&git_dir.join("modules"))?;
            update()
        })
    }

    /// Writes a repository that has this clone's objects, tags, tracking refs, settings and LFS files, but no hook.
    fn write_test_repository(&self, git_dir: &Path) -> Result<()> {
        let lfs = self.common_dir.join(self.config()?.get("lfs.storage").unwrap_or("lfs"));
        let settings = format!(
            "[include]\npath = {}\n[core]\nbare = false\nsparseCheckout = false\nfsmonitor = false\nhooksPath = {}\n\
             [gc]\nauto = 0\n[maintenance]\nauto = false\n[lfs]\nstorage = {}\n",
            config_value(&self.common_dir.join("config")),
            config_value(&git_dir.join("hooks")),
            config_value(&lfs),
        );
        self.write_borrower(git_dir, &settings)?;
        // A build may take its version from `git describe`, or test only what differs from `origin/main`.
        let mut refs = String::new();
        for prefix in ["refs/remotes/", "refs/tags/"] {
            refs.extend(self.refs(prefix)?.into_iter().map(|(name, id)| format!("{id} {prefix}{name}\n")));
        }
        write(git_dir.join("packed-refs"), refs.as_bytes())?;
        write(git_dir.join("info/exclude"), &files::read(&self.common_dir.join("info/exclude"))?.unwrap_or_default())
    }

    /// Waits until the clock is in a later second than when `file` was written. Python's cache, among others, takes a
    /// file for unchanged if its size and its time in whole seconds are the same.
    fn wait_for_a_new_second(&self, file: &Path) {
        /// A file system's clock may run this far behind.
        const MARGIN: Duration = Duration::from_millis(20);
        let since_epoch = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let Ok(written) = file.metadata().and_then(|meta| meta.modified()) else { return };
        let next = Duration::from_secs(since_epoch(written).as_secs() + 1);
        let wait = (next + MARGIN).saturating_sub(since_epoch(SystemTime::now()));
        self.runner().deadline.sleep(wait.min(Duration::from_secs(1) + MARGIN));
    }
}
