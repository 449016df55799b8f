//! Questions about history, and about which paths the index or some commits change. Nothing here writes a ref or uses
//! the network.

use std::collections::HashSet;

use super::command::Git;
use super::remote::Remote;
use super::repo::Repo;
use crate::error::Result;
use crate::object::ObjectId;

impl Repo {
    /// Whether `ancestor` is in the history of `of`. A commit counts as its own ancestor.
    pub fn is_ancestor(&self, ancestor: ObjectId, of: ObjectId) -> Result<bool> {
        let answer =
            self.query(["merge-base", "--is-ancestor", &ancestor.to_string(), &of.to_string()]).text_if_found()?;
        Ok(answer.is_some())
    }

    /// Lists the paths that have staged changes. A rename counts as a deletion and an addition.
    pub fn staged(&self) -> Result<Vec<String>> {
        let diff = self.query(["diff", "--cached", "--name-only", "-z", "--no-renames", "--no-relative"]);
        diff.arg("--ignore-submodules=none").fields()
    }

    /// Lists the files that a merge, a rebase or a cherry-pick has left in conflict, once for each stage in the index.
    pub fn unmerged(&self) -> Result<Vec<String>> {
        let entries = self.query(["ls-files", "--unmerged", "--full-name", "-z", "--", ":/"]).fields()?;
        let split_entries = entries.iter().filter_map(|entry| entry.split_once('\t'));
        Ok(split_entries.map(|(_stage, path)| path.to_owned()).collect())
    }

    /// Returns those of `paths` that git ignores, which a tracked file never is. Paths start at the top of the work
    /// tree.
    pub fn ignored(&self, paths: &[&str]) -> Result<Vec<String>> {
        // Without the `./`, a name that starts with a colon would be read as pathspec magic.
        let input = String::from_iter(paths.iter().map(|path| format!("./{path}\0")));
        let check_ignore = self.at_top(self.query(["check-ignore", "--stdin", "-z"])).stdin(input);
        let listing = check_ignore.text_if_found()?.unwrap_or_default();
        Ok(listing.split('\0').filter_map(|path| path.strip_prefix("./")).map(str::to_owned).collect())
    }

    /// Whether git converts a file as it checks it out, beyond its line endings. The file on disk is then not the text
    /// that its commits have, as with Git LFS.
    pub fn is_converted(&self, path: &str) -> Result<bool> {
        let check_attr = self.query(["check-attr", "--stdin", "-z", "filter", "working-tree-encoding", "ident"]);
        let fields = self.at_top(check_attr).stdin(format!("./{path}\0")).text()?;
        // Each answer has three fields: the path, the attribute and its value.
        Ok(fields.split('\0').skip(2).step_by(3).any(|value| !["unspecified", "unset"].contains(&value)))
    }

    /// Removes from `paths` the files that a merge in progress takes unchanged from the other branch. They are not the
    /// user's own changes, and will not count as changes of the merge commit either.
    ///
    /// With `with_unstaged`, a file is kept if it has been edited on disk, even though the edit is not staged.
    pub fn unless_merged_in(&self, mut paths: Vec<String>, with_unstaged: bool) -> Result<Vec<String>> {
        if !self.git_dir.join("MERGE_HEAD").exists() {
            return Ok(paths);
        }
        let differing_from_other_branch = self
            .query(["diff-index", "--name-only", "-z", "--no-renames", self.submodules_option()])
            .arg_if(!with_unstaged, "--cached")
            .args(["MERGE_HEAD", "--"])
            .fields()?;
        let mut merged_in = HashSet::<String>::from_iter(self.staged()?);
        for path in &differing_from_other_branch {
            merged_in.remove(path);
        }
        paths.retain(|path| !merged_in.contains(path));
        Ok(paths)
    }

    /// Lists the paths that are changed by the commits of `tip` that are neither published nor in the history of
    /// `known`. Changes are counted as in [`Self::changed_by_each`].
    pub fn changed_by_unpublished(&self, tip: ObjectId, known: &[ObjectId]) -> Result<Vec<String>> {
        let commits = self.rev_list_unpublished(tip, known)?.arg("--").bytes()?;
        self.changed_by_listed(commits)
    }

    /// Whether `commit` is on an ordinary branch of the reservation remote. Other remotes do not count, because what is
    /// on a fork may never have been through the pre-push check.
    pub fn is_published(&self, commit: ObjectId) -> Result<bool> {
        let first_unpublished = self.rev_list_unpublished(commit, &[])?.arg("--max-count=1").text()?;
        Ok(first_unpublished.is_empty())
    }

    /// Lists the commits in the history of `tip` that are not in the history of `known`, newest first.
    pub fn commits_of(&self, tip: ObjectId, known: &[ObjectId]) -> Result<Vec<ObjectId>> {
        let listing = self.rev_list(tip, known).arg("--").text()?;
        Ok(listing.lines().filter_map(|id| id.parse().ok()).collect())
    }

    /// Returns those of `tips` that are not in the history of any of `merged`.
    pub fn unmerged_among(&self, tips: &[ObjectId], merged: &[ObjectId]) -> Result<HashSet<ObjectId>> {
        let walk = self.query(["rev-list", "--ignore-missing", "--stdin", "--not"]).stdin_ids(tips);
        let listing = walk.args(merged.iter().map(ObjectId::to_string)).arg("--").text()?;
        let unmerged: HashSet<ObjectId> = listing.lines().filter_map(|id| id.parse().ok()).collect();
        Ok(tips.iter().copied().filter(|tip| unmerged.contains(tip)).collect())
    }

    /// Returns the best common ancestor of two commits, or `None` if this clone has none.
    pub fn merge_base(&self, a: ObjectId, b: ObjectId) -> Result<Option<ObjectId>> {
        let id = self.query(["merge-base", &a.to_string(), &b.to_string()]).text_if_found()?;
        Ok(id.and_then(|id| id.parse().ok()))
    }

    /// Returns the commit that is being merged in, if a merge is in progress.
    pub fn merge_head(&self) -> Result<Option<ObjectId>> {
        if !self.git_dir.join("MERGE_HEAD").exists() {
            return Ok(None);
        }
        self.rev_parse("MERGE_HEAD".as_ref())
    }

    /// Starts `git rev-list <tip> --not <known>...`. Commits that this clone lacks are ignored.
    fn rev_list(&self, tip: ObjectId, known: &[ObjectId]) -> Git {
        let excluded = String::from_iter(known.iter().map(|id| format!("^{id}\n")));
        self.query(["rev-list", "--ignore-missing", &tip.to_string(), "--stdin"]).stdin(excluded)
    }

    /// Starts a `git rev-list` that also leaves out every commit on an ordinary branch of the reservation remote.
    fn rev_list_unpublished(&self, tip: ObjectId, known: &[ObjectId]) -> Result<Git> {
        let remote = self.remote()?;
        let except_reservations = format!("--exclude={remote}/{}*", Remote::PREFIX);
        Ok(self.rev_list(tip, known).args(["--not", &except_reservations, &format!("--remotes={remote}")]))
    }

    /// Lists the paths that any of these commits changes, sorted. A rename counts as a deletion and an addition. A
    /// merge commit changes only the paths at which it differs from all of its parents.
    pub fn changed_by_each(&self, commits: &[ObjectId]) -> Result<Vec<String>> {
        let listing = String::from_iter(commits.iter().map(|id| format!("{id}\n")));
        self.changed_by_listed(listing.into_bytes())
    }

    /// Lists the paths that some commits change. `commits` has one id on each line, as `git rev-list` prints them.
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

    /// Returns the subject of the oldest commit that `tip` has and `base` lacks, not counting merges.
    pub fn first_subject(&self, tip: ObjectId, base: ObjectId) -> Result<Option<String>> {
        let subjects = self
            .rev_list(tip, &[base])
            .args(["--no-merges", "--topo-order", "--no-commit-header", "--format=%s", "--"])
            .text()?;
        Ok(subjects.lines().last().map(str::to_owned))
    }

    /// Returns the messages of the commits that `tip` has and `base` lacks, as one text.
    pub fn messages(&self, tip: ObjectId, base: ObjectId) -> Result<String> {
        self.rev_list(tip, &[base]).args(["--format=%B", "--"]).text()
    }
}
