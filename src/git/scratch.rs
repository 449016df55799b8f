//! Trial merges in a temporary object store. Nothing is left in the repository.
//!
//! Git can only merge commits, and finds their base by itself. To merge any three trees, this makes a commit of the
//! base, and a child of it for each side. That also works where a shallow clone has cut the real history.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use tempfile::TempDir;

use super::command::Git;
use super::repo::Repo;
use super::snapshot::SnapshotKey;
use crate::error::{OnFile, Result};
use crate::object::{Authorship, Commit, ObjectId, Signature};
use crate::sys::files;
use crate::sys::process::side_by_side;
use crate::text::Time;

/// The three trees of one merge.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TreeMerge {
    pub base: ObjectId,
    pub ours: ObjectId,
    pub theirs: ObjectId,
}

/// The result of one merge.
#[derive(Clone)]
pub struct MergedTree {
    /// The merged tree. A text file that conflicts has git's conflict markers in it.
    pub tree: ObjectId,
    pub conflicts: BTreeSet<String>,
}

/// A commit to make: its tree, and its parent.
type NewCommit = (ObjectId, Option<ObjectId>);

/// A temporary object store, which can also read the repository's objects. It is deleted when this is dropped.
pub struct Scratch<'a> {
    pub(super) repo: &'a Repo,
    pub(super) dir: TempDir,
    /// The trees that have been made of uncommitted work.
    pub(super) snapshots: RefCell<HashMap<SnapshotKey, ObjectId>>,
    /// The merges that have been made or tried.
    merged: RefCell<HashMap<TreeMerge, Option<MergedTree>>>,
}

impl<'a> Scratch<'a> {
    /// Creates an empty temporary store that has the objects of `repo` as an alternate.
    pub fn over(repo: &'a Repo) -> Result<Self> {
        let dir = tempfile::tempdir().on_file("write in", &std::env::temp_dir())?;
        let objects = repo.side_store.as_ref().unwrap_or(&repo.common_dir).join("objects");
        files::replace(&dir.path().join("info/alternates"), objects.as_os_str().as_encoded_bytes(), 0o600)?;
        Ok(Self { repo, dir, snapshots: RefCell::default(), merged: RefCell::default() })
    }

    /// Makes a command write its objects to the temporary store.
    pub(super) fn with_scratch_objects(&self, git: Git) -> Git {
        // The objects are soon deleted, and compressing a large merged file takes longer than merging it.
        git.env("GIT_OBJECT_DIRECTORY", self.dir.path()).setting("core.looseCompression=0")
    }

    /// Makes any number of merges with a few git processes. A result is `None` if git could not make that merge, as in
    /// a partial clone that lacks a file.
    pub fn merge_all(&self, merges: &[TreeMerge]) -> Result<Vec<Option<MergedTree>>> {
        let mut known = self.merged.borrow_mut();
        let mut pending = Vec::new();
        for &merge in merges {
            known.entry(merge).or_insert_with(|| {
                // If one side has changed nothing, the result is the other side.
                let only_change = [(merge.ours, merge.theirs), (merge.theirs, merge.ours)];
                let tree = only_change.into_iter().find(|(side, _)| *side == merge.base).map(|(_, other)| other);
                if tree.is_none() {
                    pending.push(merge);
                }
                Some(MergedTree { tree: tree?, conflicts: BTreeSet::new() })
            });
        }

        let bases = self.write_commits(pending.iter().map(|merge| (merge.base, None)))?;
        let children = |merge: &TreeMerge| {
            let parent = bases.get(&(merge.base, None)).copied();
            [(merge.ours, parent), (merge.theirs, parent)]
        };
        let sides = self.write_commits(pending.iter().flat_map(children))?;
        let commit_pairs = pending.iter().filter_map(|merge| {
            let [ours, theirs] = children(merge);
            Some((*sides.get(&ours)?, *sides.get(&theirs)?))
        });
        known.extend(pending.iter().copied().zip(self.merge_commits(&Vec::from_iter(commit_pairs))?));
        Ok(merges.iter().map(|merge| known.get(merge).cloned().flatten()).collect())
    }

    /// Stores some commits with one git process, and returns the id of each.
    fn write_commits(&self, commits: impl Iterator<Item = NewCommit>) -> Result<HashMap<NewCommit, ObjectId>> {
        let commits = BTreeSet::from_iter(commits);
        if commits.is_empty() {
            return Ok(HashMap::new());
        }
        let nobody = Signature { name: "abcd".to_owned(), email: "abcd".to_owned() };
        let by = Authorship { author: nobody.clone(), committer: nobody };
        let mut paths = Vec::new();
        for (number, &(tree, parent)) in commits.iter().enumerate() {
            let path = self.dir.path().join(format!("commit-{number}"));
            std::fs::write(&path, Commit::encode(tree, parent, &by, Time::UNIX_EPOCH, "Trial\n"))
                .on_file("write", &path)?;
            paths.extend(path.as_os_str().as_encoded_bytes());
            paths.push(b'\n');
        }
        let hash_object = self.repo.query(["hash-object", "-w", "-t", "commit", "--no-filters", "--stdin-paths"]);
        let listing = self.with_scratch_objects(hash_object).stdin(paths).text()?;
        Ok(commits.into_iter().zip(listing.lines().filter_map(|id| id.parse().ok())).collect())
    }

    /// Merges each pair of commits. A long list is shared between two processes.
    fn merge_commits(&self, pairs: &[(ObjectId, ObjectId)]) -> Result<Vec<Option<MergedTree>>> {
        const WORTH_SHARING: usize = 16;
        let merge_tree = self.with_scratch_objects(self.repo.merge_command()?).arg("--stdin");
        if pairs.len() < WORTH_SHARING {
            return run_merges(&merge_tree, pairs);
        }
        let (first, second) = pairs.split_at(pairs.len() / 2);
        let (first, second) = side_by_side(|| run_merges(&merge_tree, first), || run_merges(&merge_tree, second));
        Ok([first?, second?].concat())
    }

    /// Returns the text of the file `path` in `tree`, which may be a merged tree or a snapshot. Returns `None` if there
    /// is no such file, or if it is larger than `limit` bytes.
    pub fn text_of(&self, tree: ObjectId, path: &str, limit: usize) -> Option<String> {
        let cat_file = |what| self.with_scratch_objects(self.repo.query(["cat-file", what, &format!("{tree}:{path}")]));
        let size: usize = cat_file("-s").text().ok()?.parse().ok()?;
        if size > limit { None } else { cat_file("blob").text().ok() }
    }
}

/// Gives `pairs` to `git merge-tree --stdin`. Git stops at a merge that it cannot make, so it is started again for the
/// rest.
fn run_merges(merge_tree: &Git, pairs: &[(ObjectId, ObjectId)]) -> Result<Vec<Option<MergedTree>>> {
    let mut results = Vec::new();
    while results.len() < pairs.len() {
        let remaining = &pairs[results.len()..];
        let input = String::from_iter(remaining.iter().map(|(ours, theirs)| format!("{ours} {theirs}\n")));
        let fields = merge_tree.clone().stdin(input).fields_so_far()?;
        // Each result ends with an empty field.
        let complete = fields.split_inclusive(String::is_empty).filter(|result| result.ends_with(&[String::new()]));
        results.extend(complete.zip(remaining).map(|(result, &(ours, theirs))| parse_result(result, ours, theirs)));
        if results.len() < pairs.len() {
            results.push(None);
        }
    }
    Ok(results)
}

/// Parses one result of `git merge-tree --stdin`: a status, the merged tree, the paths that conflict, and an empty field.
fn parse_result(fields: &[String], ours: ObjectId, theirs: ObjectId) -> Option<MergedTree> {
    let [_status, tree, paths @ .., _end] = fields else { return None };
    // Git moves a file that is in a directory's way to `<path>~<commit>`.
    let suffixes = [format!("~{ours}"), format!("~{theirs}")];
    let original =
        |path: &String| suffixes.iter().find_map(|suffix| path.strip_suffix(suffix)).unwrap_or(path).to_owned();
    Some(MergedTree { tree: tree.parse().ok()?, conflicts: paths.iter().map(original).collect() })
}
