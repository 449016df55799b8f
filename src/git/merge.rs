//! Trial merges, which touch no index, work tree or ref.

use std::collections::BTreeSet;

use tempfile::TempDir;

use super::command::Git;
use super::repo::Repo;
use crate::claim::trial::Merging;
use crate::error::{OnFile, Result};
use crate::object::ObjectId;
use crate::sys::files;

impl Repo {
    /// The tree that a merge of the two gives. `None` on a conflict, and where git cannot tell, as in a partial
    /// clone that lacks a file.
    pub fn merged_tree(&self, ours: ObjectId, theirs: ObjectId) -> Option<ObjectId> {
        self.merge_command(ours, theirs).ok()?.fields().ok()?.first()?.parse().ok()
    }

    /// Each of the user's merge drivers is replaced by git's own: under `merge=ours` anything would look merged.
    fn merge_command(&self, ours: ObjectId, theirs: ObjectId) -> Result<Git> {
        let git = self.query([
            "merge-tree",
            "--write-tree",
            "--name-only",
            "--no-messages",
            "-z",
            &ours.to_string(),
            &theirs.to_string(),
        ]);
        let git =
            git.setting("merge.renormalize=false").env("ABCD_PLAIN_MERGE", "git merge-file -q %A %O %B || exit 1");
        let drivers =
            self.config()?.keys().into_iter().filter(|key| key.starts_with("merge.") && key.ends_with(".driver"));
        Ok(drivers.fold(git, |git, key| git.setting_from_env(key, "ABCD_PLAIN_MERGE")))
    }
}

/// An object store that lies over the repository's and goes when it is dropped, so that unsaved work is stored nowhere.
pub struct Scratch<'a> {
    repo: &'a Repo,
    dir: TempDir,
}

impl<'a> Scratch<'a> {
    pub fn over(repo: &'a Repo) -> Result<Self> {
        let dir = tempfile::tempdir().on_file("write in", &std::env::temp_dir())?;
        let objects = repo.common_dir.join("objects");
        files::replace(&dir.path().join("info/alternates"), objects.as_os_str().as_encoded_bytes(), 0o600)?;
        Ok(Self { repo, dir })
    }

    fn within(&self, git: Git) -> Git {
        git.env("GIT_OBJECT_DIRECTORY", self.dir.path())
    }

    /// A commit on `parent` with the `unsaved` paths as they are in `worktree`, which is any of this clone's.
    pub fn snapshot(&self, worktree: &Repo, parent: ObjectId, unsaved: &[String]) -> Result<ObjectId> {
        if unsaved.is_empty() {
            return Ok(parent);
        }
        let git = |args: &[&str]| {
            let settings = [
                "core.splitIndex=false",
                "core.fsmonitor=false",
                "core.hooksPath=/dev/null",
                "core.safecrlf=false",
                "index.sparse=false",
                "user.name=abcd",
                "user.email=abcd",
            ];
            let git = self.within(worktree.query(args)).env("GIT_INDEX_FILE", self.dir.path().join("index"));
            settings.into_iter().fold(git, Git::setting)
        };
        // A path that ends in a slash is a nested repository.
        let paths = unsaved.iter().filter(|path| !path.ends_with('/')).map(|path| format!("{path}\0"));
        git(&["read-tree", &parent.to_string()]).run()?;
        git(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"])
            .stdin(String::from_iter(paths))
            .run()?;
        let tree = git(&["write-tree", "--missing-ok"]).text()?;
        // A merge in progress counts as made once its conflicts are resolved.
        let is_resolved =
            |_: &ObjectId| worktree.query(["ls-files", "--unmerged"]).bytes().is_ok_and(|files| files.is_empty());
        let parents = [parent].into_iter().chain(worktree.rev_parse("MERGE_HEAD".as_ref())?.filter(is_resolved));
        git(&["commit-tree", "--no-gpg-sign", "-m", "Unsaved work", &tree])
            .args(parents.flat_map(|id| ["-p".to_owned(), id.to_string()]))
            .object_id()
    }

    /// `None` for commits that share none that this clone has.
    pub fn merge(&self, ours: ObjectId, theirs: ObjectId) -> Result<Option<Merging>> {
        let sides = [ours, theirs].map(|id| id.to_string());
        let Some(base) = self.within(self.repo.query(["merge-base"]).args(&sides)).answer()? else { return Ok(None) };
        let changed = |side: &str| {
            let diff = self.repo.query(["diff-tree", "-r", "--name-only", "-z", "--no-renames", &base, side, "--"]);
            self.within(diff).fields().map(BTreeSet::from_iter)
        };
        // The first field is the tree.
        let conflicts = self.within(self.repo.merge_command(ours, theirs)?).findings()?.into_iter().skip(1);
        // Git moves a file that is in a directory's way to a name that ends in its side's.
        let unmoved = |path: String| {
            sides.iter().find_map(|side| Some(path.strip_suffix(side)?.strip_suffix('~')?.to_owned())).unwrap_or(path)
        };
        let conflicts = conflicts.map(unmoved).collect();
        Ok(Some(Merging { ours: changed(&sides[0])?, theirs: changed(&sides[1])?, conflicts }))
    }
}
