//! Trial merges in a temporary repository. It borrows the clone's objects and has none of anybody's settings, so a
//! merge there comes out the same for everybody, and leaves nothing in the clone.
//!
//! Git can only merge commits, and finds their base by itself. To merge any three trees, this makes a commit of the
//! base, and a child of it for each side. That also works where a shallow clone has cut the real history.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Component, Path, PathBuf};

use tempfile::TempDir;

use super::command::Git;
use super::repo::Repo;
use crate::error::{OnFile, Result};
use crate::object::{Authorship, Commit, Entry, Kind, ObjectId, Signature};
use crate::rules::data::collision::MARKER_LENGTH;
use crate::sys::files;
use crate::sys::process::{in_parallel, parallelism};
use crate::text::Time;

/// The fewest merges that are worth a git process of their own.
const WORTH_A_PROCESS: usize = 3;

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
    /// The merged tree. A text file that conflicts has conflict markers of [`MARKER_LENGTH`] in it.
    pub tree: ObjectId,
    /// The paths that conflict. One may be a directory, as when one side splits it and the other adds a file.
    pub conflicts: BTreeSet<String>,
}

/// A temporary repository, which is deleted when this is dropped.
pub struct Scratch {
    /// Reads the clone's objects, and those that have been made here.
    pub repo: Repo,
    pub(super) dir: TempDir,
    /// The objects that have been stored, by their content.
    stored: RefCell<HashMap<Vec<u8>, ObjectId>>,
}

impl Repo {
    /// Writes a git directory at `dir` that borrows this repository's objects, and has these `settings` in its config.
    pub(super) fn write_borrower(&self, dir: &Path, settings: &str) -> Result<()> {
        let side_store = Some(self.side_store_dir()).filter(|dir| dir.join("HEAD").exists());
        let lenders = || [&self.common_dir].into_iter().chain(&side_store);
        let alternates = Vec::from_iter(lenders().map(|dir| dir.join("objects").into_os_string().into_encoded_bytes()));
        let shallow = Vec::from_iter(lenders().filter_map(|dir| std::fs::read(dir.join("shallow")).ok())).concat();
        let format = self.config()?.get("extensions.objectformat").filter(|format| *format == "sha256");
        let config = format!(
            "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {}\n{settings}",
            format.unwrap_or("sha1")
        );
        write(dir.join("config"), config.as_bytes())?;
        write(dir.join("objects/info/alternates"), &alternates.join(&b'\n'))?;
        write(dir.join("refs/.keep"), &[])?;
        write(dir.join("HEAD"), b"ref: refs/heads/none\n")?;
        if shallow.is_empty() { files::remove(&dir.join("shallow")) } else { write(dir.join("shallow"), &shallow) }
    }
}

impl Scratch {
    pub fn over(clone: &Repo) -> Result<Self> {
        let dir = tempfile::tempdir().on_file("write in", &std::env::temp_dir())?;
        // The objects are soon deleted, and compressing a large merged file takes longer than merging it.
        clone.write_borrower(dir.path(), "[core]\nlooseCompression = 0\nattributesFile = /dev/null\n")?;
        write(dir.path().join("info/attributes"), format!("* conflict-marker-size={MARKER_LENGTH}\n").as_bytes())?;
        let mut repo = Repo::pinned(clone.runner(), dir.path(), dir.path(), None);
        // The config only says which hooks to turn off, and the clone's has every one that could apply here.
        repo.base = repo.base.sharing_config_with(&clone.base);
        Ok(Self { repo, dir, stored: RefCell::default() })
    }

    /// Returns the directory that stands for a checkout of `tree`, as far as its attributes go.
    fn checkout_of(&self, tree: ObjectId) -> PathBuf {
        self.dir.path().join(tree.to_string())
    }

    /// Makes merges on top of `tree` follow these `.gitattributes` files, each of which is given with its directory.
    pub fn set_attributes(&self, tree: ObjectId, files: &[(String, Vec<u8>)]) -> Result<()> {
        let top = self.checkout_of(tree);
        std::fs::create_dir_all(&top).on_file("write", &top)?;
        let stays_inside = |dir: &str| Path::new(dir).components().all(|part| matches!(part, Component::Normal(_)));
        for (dir, content) in files.iter().filter(|(dir, _)| stays_inside(dir)) {
            write(top.join(dir).join(".gitattributes"), content)?;
        }
        Ok(())
    }

    /// Starts a command that reads no config but this repository's, with the attributes of the tree `on_top_of`.
    fn git(&self, on_top_of: ObjectId, args: &[&str]) -> Git {
        let git = self.repo.query(args).pinned(self.dir.path(), Some(&self.checkout_of(on_top_of)));
        git.sharing_config_with(&self.repo.base)
            .env("GIT_CONFIG_GLOBAL", self.dir.path().join("none"))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_ATTR_NOSYSTEM", "1")
            .env("GIT_CONFIG_PARAMETERS", "")
            .env("GIT_CONFIG_COUNT", "0")
    }

    /// Makes any number of merges with a few git processes. [`Self::set_attributes`] must have been called for
    /// `on_top_of`. A result is `None` if git could not make that merge, as in a partial clone that lacks a file.
    pub fn merge_all(&self, on_top_of: ObjectId, merges: &[TreeMerge]) -> Result<Vec<Option<MergedTree>>> {
        let mut pairs = Vec::new();
        for merge in merges {
            let base = self.commit(merge.base, &[], Time::UNIX_EPOCH)?;
            let child = |tree| self.commit(tree, &[base], Time::UNIX_EPOCH);
            pairs.push((child(merge.ours)?, child(merge.theirs)?));
        }
        self.merge_commits(on_top_of, &pairs)
    }

    /// Merges each pair of commits, as [`Self::merge_all`] merges trees.
    pub fn merge_commits(
        &self,
        on_top_of: ObjectId,
        pairs: &[(ObjectId, ObjectId)],
    ) -> Result<Vec<Option<MergedTree>>> {
        // Slow merges tend to be neighbours, so the processes take turns through the list.
        let processes = (pairs.len() / WORTH_A_PROCESS).clamp(1, parallelism());
        let shares: Vec<Vec<_>> =
            (0..processes).map(|first| pairs.iter().copied().skip(first).step_by(processes).collect()).collect();
        let merge_tree =
            self.git(on_top_of, &["merge-tree", "--write-tree", "--name-only", "--messages", "-z", "--stdin"]);
        let results = in_parallel(&shares, |share| run_merges(&merge_tree, share));
        let mut results = results.into_iter().collect::<Result<Vec<_>>>()?;
        Ok((0..pairs.len()).map(|at| results[at % processes][at / processes].take()).collect())
    }

    /// Returns `tree` with this mode and blob at `path`. With no `tree`, the result has nothing but that file.
    pub fn tree_with(&self, tree: Option<ObjectId>, path: &str, mode: u32, blob: ObjectId) -> Result<ObjectId> {
        let data = match tree {
            Some(tree) => self.repo.tree(tree)?.ok_or_else(|| git2::Error::from_str("a tree is missing"))?,
            None => Vec::new(),
        };
        let (name, below) = path.split_once('/').map_or((path, None), |(name, below)| (name, Some(below)));
        let (replaced, mut entries): (Vec<_>, Vec<_>) =
            Entry::all(blob, &data).partition(|entry| entry.name == name.as_bytes());
        let subtree = replaced.iter().find(|entry| entry.is_tree()).map(|entry| entry.id);
        let (mode, id) = match below {
            Some(below) => ("40000".to_owned(), self.tree_with(subtree, below, mode, blob)?),
            None => (format!("{mode:o}"), blob),
        };
        let entry = Entry { name: name.as_bytes(), id, mode: mode.as_bytes() };
        entries.insert(entries.partition_point(|other| other.in_gits_order(&entry).is_lt()), entry);
        let parts = entries.iter().flat_map(|entry| [entry.mode, b" ", entry.name, b"\0", entry.id.as_bytes()]);
        self.store(Kind::Tree, parts.collect::<Vec<_>>().concat())
    }

    /// Stores a merge of real commits. It has the date of its newest parent, so the same merge always gives the same
    /// commit. With an earlier date, git would walk the whole history to find the next merge base.
    pub fn merge_commit(&self, tree: ObjectId, parents: &[ObjectId]) -> Result<ObjectId> {
        let mut newest = Time::UNIX_EPOCH;
        for &parent in parents {
            newest = newest.max(self.repo.commit(parent)?.and_then(|commit| commit.committed_at).unwrap_or(newest));
        }
        self.commit(tree, parents, newest)
    }

    fn commit(&self, tree: ObjectId, parents: &[ObjectId], at: Time) -> Result<ObjectId> {
        let nobody = Signature { name: "abcd".to_owned(), email: "abcd".to_owned() };
        let by = Authorship { author: nobody.clone(), committer: nobody };
        self.store(Kind::Commit, Commit::encode(tree, parents, &by, at, "Trial\n"))
    }

    /// Stores an object, unless that has been done before.
    fn store(&self, kind: Kind, data: Vec<u8>) -> Result<ObjectId> {
        if let Some(&id) = self.stored.borrow().get(&data) {
            return Ok(id);
        }
        let id = self.repo.store.write(kind, &data)?;
        self.stored.borrow_mut().insert(data, id);
        Ok(id)
    }
}

/// Writes a file that need not survive a crash.
pub(super) fn write(path: PathBuf, content: &[u8]) -> Result<()> {
    std::fs::create_dir_all(path.with_file_name(""))
        .and_then(|()| std::fs::write(&path, content))
        .on_file("write", &path)
}

/// Gives `pairs` to `git merge-tree --stdin`. Git stops at a merge that it cannot make, so it is started again for the
/// rest.
fn run_merges(merge_tree: &Git, pairs: &[(ObjectId, ObjectId)]) -> Result<Vec<Option<MergedTree>>> {
    let mut results = Vec::new();
    while results.len() < pairs.len() {
        let remaining = &pairs[results.len()..];
        let input = String::from_iter(remaining.iter().map(|(ours, theirs)| format!("{ours} {theirs}\n")));
        let mut fields = merge_tree.clone().stdin(input).fields_so_far()?.into_iter();
        results.extend(remaining.iter().map_while(|_| parse_result(&mut fields)).map(Some));
        if results.len() < pairs.len() {
            results.push(None);
        }
    }
    Ok(results)
}

/// Parses one result of `git merge-tree --stdin`, or returns `None` if it is cut short. It has a status, the merged
/// tree, the files that conflict and the messages. An empty field ends each of the two lists.
fn parse_result(fields: &mut impl Iterator<Item = String>) -> Option<MergedTree> {
    let is_clean = fields.next()? == "1";
    let tree = fields.next()?.parse().ok()?;
    let mut conflicts: BTreeSet<String> = fields.take_while(|path| !path.is_empty()).collect();
    // A message is a count, that many paths, a kind and a text. Some kinds of conflict have no file in the list.
    let mut unlisted = Vec::new();
    while let Ok(count) = fields.next()?.parse() {
        let paths: Vec<String> = fields.take(count).collect();
        // Git mentions a directory in a file's way even if the file is then deleted, and there is no conflict.
        let kind = fields.next()?;
        if kind.starts_with("CONFLICT")
            && !kind.contains("file/directory")
            && !paths.iter().any(|path| conflicts.contains(path))
        {
            unlisted.extend(paths);
        }
        fields.next()?;
    }
    conflicts.extend(unlisted);
    (is_clean == conflicts.is_empty())
        .then(|| MergedTree { tree, conflicts: conflicts.iter().map(|path| original_name(path).to_owned()).collect() })
}

/// Returns the name that a file had before git moved it out of the way, to `<path>~<commit>`. That may have been done
/// by an earlier merge, and more than once.
fn original_name(mut path: &str) -> &str {
    while let Some((name, suffix)) = path.rsplit_once('~')
        && suffix.split('_').next().is_some_and(|commit| commit.parse::<ObjectId>().is_ok())
    {
        path = name;
    }
    path
}
