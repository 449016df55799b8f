//! One repository: where it is, its configuration, its refs and its objects.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use once_cell::unsync::OnceCell;

use super::command::Git;
use super::config::Config;
use super::native::Native;
use super::object::{Commit, Entry, Kind, Object, ObjectId, Signature};
use super::plumbing::Plumbing;
use super::store::Store;
use crate::error::{Code, Error, OnFile, Result};
use crate::files;
use crate::text::Time;

/// The largest commit and tree that are loaded.
const COMMIT_LIMIT: usize = 1 << 20;
const TREE_LIMIT: usize = 64 << 20;

pub struct Repo {
    store: Box<dyn Store>,
    /// Every command for this repository starts from this one.
    base: Git,
    config: OnceCell<Config>,
    pub git_dir: PathBuf,
    /// The directory that all worktrees share.
    pub common_dir: PathBuf,
    /// `None` in a bare repository.
    pub work_tree: Option<PathBuf>,
}

impl Repo {
    /// The repository that git would use here.
    pub fn discover() -> Result<Self> {
        let native = git2::Repository::open_from_env().ok();
        // Given `GIT_DIR` alone, git takes the current directory for the work tree and git2 does not.
        let agrees = |repository: &git2::Repository| {
            std::env::var_os("GIT_DIR").is_none()
                || repository.is_bare()
                || repository.workdir() == std::env::current_dir().ok().as_deref()
        };
        Self::load(native.filter(agrees), Git::default())
    }

    pub fn open(dir: &Path) -> Result<Self> {
        Self::load(git2::Repository::open(dir).ok(), Git::default().inside(dir))
    }

    fn load(native: Option<git2::Repository>, base: Git) -> Result<Self> {
        let (store, dirs): (Box<dyn Store>, Vec<PathBuf>) = match native {
            Some(repository) => {
                let dirs = [repository.path(), repository.commondir()].into_iter().chain(repository.workdir());
                let dirs = dirs.map(Path::to_owned).collect();
                (Box::new(Native::new(repository)), dirs)
            }
            None => (Box::new(Plumbing::new(base.clone().as_stored())), Self::locate(&base)?),
        };
        let dirs = dirs.iter().map(|dir| dir.canonicalize().on_file("find", dir)).collect::<Result<Vec<_>>>()?;
        let mut dirs = dirs.into_iter();
        let (git_dir, common_dir) = (dirs.next().unwrap_or_default(), dirs.next().unwrap_or_default());
        Ok(Self { store, base, config: OnceCell::new(), git_dir, common_dir, work_tree: dirs.next() })
    }

    fn locate(base: &Git) -> Result<Vec<PathBuf>> {
        Git::require_supported()?;
        let ask = base.clone().args(["rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir"]);
        let listing = ask.clone().arg("--show-toplevel").bytes().or_else(|_| ask.bytes()).map_err(|said| {
            let message = said.message.replacen("`git rev-parse` failed", "there is no git repository to use here", 1);
            Error::new(Code::NoRepository, message, "run this inside a clone, or try `git abcd demo`, which needs none")
        })?;
        Ok(listing
            .split(|&byte| byte == b'\n')
            .filter(|line| !line.is_empty())
            .map(|line| OsStr::from_bytes(line).into())
            .collect())
    }

    /// A command that behaves as if the user had typed it.
    pub fn git<T: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = T>) -> Git {
        self.base.clone().args(args)
    }

    /// A command that only looks: at objects as stored, and never at the network.
    pub fn query<T: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = T>) -> Git {
        self.git(args).as_stored()
    }

    pub fn config(&self) -> Result<&Config> {
        self.config
            .get_or_try_init(|| Ok(Config::parse(&self.git(["config", "--list", "--show-scope", "-z"]).fields()?)))
    }

    /// Where this tool keeps what all worktrees share.
    pub fn shared_state(&self) -> PathBuf {
        self.common_dir.join("abcd")
    }

    /// The git directory of each worktree, the main one first.
    pub fn git_dirs(&self) -> Vec<PathBuf> {
        [vec![self.common_dir.clone()], files::entries(&self.common_dir.join("worktrees"))].concat()
    }

    /// The top of each worktree that still exists.
    pub fn work_trees(&self) -> Result<Vec<PathBuf>> {
        if self.git_dirs().len() == 1 {
            return Ok(self.work_tree.iter().cloned().collect());
        }
        let listing = self.git(["worktree", "list", "--porcelain", "-z"]).fields()?;
        let tops = listing.iter().filter_map(|field| Path::new(field.strip_prefix("worktree ")?).canonicalize().ok());
        Ok(tops.filter(|top| top.join(".git").exists()).collect())
    }

    pub fn refs(&self, prefix: &str) -> Result<Vec<(String, ObjectId)>> {
        self.store.refs(prefix)
    }

    pub fn resolve(&self, name: &str) -> Result<Option<ObjectId>> {
        self.store.resolve(name)
    }

    pub fn symbolic_target(&self, name: &str) -> Result<Option<String>> {
        self.store.symbolic_target(name)
    }

    pub fn objects(&self, ids: &[ObjectId], limit: usize) -> Result<Vec<Option<Object>>> {
        self.store.read(ids, limit)
    }

    pub fn object(&self, id: ObjectId, limit: usize) -> Result<Option<Object>> {
        Ok(self.objects(&[id], limit)?.pop().flatten())
    }

    /// `None` for an object that is missing, too large or no commit.
    pub fn commit(&self, id: ObjectId) -> Result<Option<Commit>> {
        Ok(self.object(id, COMMIT_LIMIT)?.and_then(|object| Commit::parse(&object.data_if(Kind::Commit)?)))
    }

    /// Passes each entry of a tree to `visit`. False when the tree is not on this disk.
    pub fn each_entry(&self, tree: ObjectId, visit: impl FnMut(Entry<'_>)) -> Result<bool> {
        let data = self.object(tree, TREE_LIMIT)?.and_then(|object| object.data_if(Kind::Tree));
        Ok(data.map(|data| Entry::all(tree, &data).for_each(visit)).is_some())
    }

    /// What stands at `path` below `tree`.
    pub fn find(&self, tree: ObjectId, path: &str) -> Result<Option<ObjectId>> {
        let mut at = tree;
        for segment in path.split('/') {
            let mut next = None;
            self.each_entry(at, |entry| next = next.or((entry.name == segment.as_bytes()).then_some(entry.id)))?;
            let Some(next) = next else { return Ok(None) };
            at = next;
        }
        Ok(Some(at))
    }

    pub fn write_empty_commit(
        &self,
        parent: Option<ObjectId>,
        by: &Signature,
        at: Time,
        message: &str,
    ) -> Result<ObjectId> {
        let tree = self.store.write(Kind::Tree, b"")?;
        self.store.write(Kind::Commit, &Commit::encode(tree, parent, by, at, message))
    }

    pub fn is_ancestor(&self, ancestor: ObjectId, of: ObjectId) -> Result<bool> {
        Ok(self.query(["merge-base", "--is-ancestor", &ancestor.to_string(), &of.to_string()]).answer()?.is_some())
    }

    /// The paths that the commits in a `git rev-list` range change. A rename counts as a deletion and an
    /// addition, and a merge for what it changes from all its parents.
    pub fn changed_by<T: AsRef<OsStr>>(&self, range: impl IntoIterator<Item = T>) -> Result<Vec<String>> {
        let commits = self.query(["rev-list", "--ignore-missing"]).args(range).arg("--").bytes()?;
        let diff = self.query(["diff-tree", "--stdin", "-r", "-c", "--root", "--no-renames", "--no-commit-id"]);
        let mut paths = diff.args(["--name-only", "-z"]).stdin(commits).fields()?;
        paths.sort_unstable();
        paths.dedup();
        Ok(paths)
    }

    /// The paths that the next commit changes.
    pub fn staged(&self) -> Result<Vec<String>> {
        let diff = self.query(["diff", "--cached", "--name-only", "-z", "--no-renames", "--no-relative"]);
        diff.arg("--ignore-submodules=none").fields()
    }

    /// What `git status` would list, whatever the user's settings hide from it.
    pub fn unsaved(&self) -> Result<Vec<String>> {
        let status = self.query([
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=all",
            "--ignore-submodules=none",
        ]);
        Ok(status.fields()?.iter().filter_map(|line| line.get(3..)).map(str::to_owned).collect())
    }
}
