//! What the index, the work tree and ranges of commits change. Nothing here writes a ref or uses the network.

use std::collections::HashSet;

use super::command::Git;
use super::remote::Remote;
use super::repo::Repo;
use crate::error::Result;
use crate::object::ObjectId;

impl Repo {
    pub fn is_ancestor(&self, ancestor: ObjectId, of: ObjectId) -> Result<bool> {
        Ok(self.query(["merge-base", "--is-ancestor", &ancestor.to_string(), &of.to_string()]).answer()?.is_some())
    }

    /// The paths that the next commit changes.
    pub fn staged(&self) -> Result<Vec<String>> {
        let diff = self.query(["diff", "--cached", "--name-only", "-z", "--no-renames", "--no-relative"]);
        diff.arg("--ignore-submodules=none").fields()
    }

    /// The files that a merge, a rebase or a cherry-pick has left in conflict.
    pub fn unmerged(&self) -> Result<Vec<String>> {
        let entries = self.query(["ls-files", "--unmerged", "--full-name", "-z", "--", ":/"]).fields()?;
        Ok(entries.iter().filter_map(|entry| Some(entry.split_once('\t')?.1.to_owned())).collect())
    }

    /// Those of `paths`, which start at the top, that git ignores. A tracked file is never one.
    pub fn ignored(&self, paths: &[&str]) -> Result<Vec<String>> {
        // A name that starts with a colon would be read as magic.
        let asked = String::from_iter(paths.iter().map(|path| format!("./{path}\0")));
        let found =
            self.at_top(self.query(["check-ignore", "--stdin", "-z"])).stdin(asked).answer()?.unwrap_or_default();
        Ok(found.split('\0').filter_map(|path| Some(path.strip_prefix("./")?.to_owned())).collect())
    }

    /// Drops what a merge in progress takes unchanged from the other side, as is done for a merge commit.
    pub fn unless_merged_in(&self, mut paths: Vec<String>, with_unstaged: bool) -> Result<Vec<String>> {
        if self.git_dir.join("MERGE_HEAD").exists() {
            let diff = self.query(["diff-index", "--name-only", "-z", "--no-renames", self.submodules_option()]);
            let differing = diff.args((!with_unstaged).then_some("--cached")).args(["MERGE_HEAD", "--"]).fields()?;
            let mut merged_in: HashSet<String> = self.staged()?.into_iter().collect();
            for path in &differing {
                merged_in.remove(path);
            }
            paths.retain(|path| !merged_in.contains(path));
        }
        Ok(paths)
    }

    /// The paths that the commits of `tip` change, but for those that are published or that `known` have. A rename
    /// counts as a deletion and an addition, and a merge for what it changes from all its parents.
    pub fn changed_by_unpublished(&self, tip: ObjectId, known: &[ObjectId]) -> Result<Vec<String>> {
        self.changed_in(&self.unpublished(tip, known)?)
    }

    /// Whether `commit` is on an ordinary branch of the reservation remote. What a fork has was never judged.
    pub fn is_published(&self, commit: ObjectId) -> Result<bool> {
        Ok(self.unpublished(commit, &[])?.arg("--max-count=1").text()?.is_empty())
    }

    pub fn commits_of(&self, tip: ObjectId, known: &[ObjectId]) -> Result<Vec<ObjectId>> {
        Ok(self.commits(tip, known).arg("--").text()?.lines().filter_map(|id| id.parse().ok()).collect())
    }

    pub fn merge_base(&self, a: ObjectId, b: ObjectId) -> Result<Option<ObjectId>> {
        Ok(self.query(["merge-base", &a.to_string(), &b.to_string()]).answer()?.and_then(|id| id.parse().ok()))
    }

    fn commits(&self, tip: ObjectId, known: &[ObjectId]) -> Git {
        self.query(["rev-list", "--ignore-missing", &tip.to_string(), "--not"])
            .args(known.iter().map(ObjectId::to_string))
    }

    fn unpublished(&self, tip: ObjectId, known: &[ObjectId]) -> Result<Git> {
        let remote = self.remote()?;
        Ok(self
            .commits(tip, known)
            .args([format!("--exclude={remote}/{}*", Remote::PREFIX), format!("--remotes={remote}")]))
    }

    fn changed_in(&self, commits: &Git) -> Result<Vec<String>> {
        self.changed_by_listed(commits.clone().arg("--").bytes()?)
    }

    /// The paths that these commits change.
    pub fn changed_by_each(&self, commits: &[ObjectId]) -> Result<Vec<String>> {
        self.changed_by_listed(String::from_iter(commits.iter().map(|id| format!("{id}\n"))).into_bytes())
    }

    fn changed_by_listed(&self, commits: Vec<u8>) -> Result<Vec<String>> {
        if commits.is_empty() {
            return Ok(Vec::new());
        }
        let diff = self.query(["diff-tree", "--stdin", "-r", "-c", "--root", "--no-renames", "--no-commit-id"]);
        let mut paths = diff.args(["--name-only", "-z"]).stdin(commits).fields()?;
        paths.sort_unstable();
        paths.dedup();
        Ok(paths)
    }

    /// The subject of the first commit that `tip` has and `base` lacks.
    pub fn first_subject(&self, tip: ObjectId, base: ObjectId) -> Result<Option<String>> {
        let subjects = self
            .commits(tip, &[base])
            .args(["--no-merges", "--topo-order", "--no-commit-header", "--format=%s", "--"])
            .text()?;
        Ok(subjects.lines().last().map(str::to_owned))
    }

    /// The messages of the commits that `tip` has and `base` lacks, one after another.
    pub fn messages(&self, tip: ObjectId, base: ObjectId) -> Result<String> {
        self.commits(tip, &[base]).args(["--format=%B", "--"]).text()
    }
}
