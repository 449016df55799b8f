//! One repository: where it is, its configuration, its refs and its objects.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use git2::RepositoryOpenFlags as Flags;
use once_cell::unsync::OnceCell;

use super::command::Git;
use super::config::Config;
use super::native::Native;
use super::plumbing::Plumbing;
use super::remote::{REMOTE_KEY, Remote};
use super::runner::Runner;
use super::ssh::SharedConnection;
use super::store::Store;
use super::trust::{not_a_worktree, worktree_git_dir};
use crate::error::{Code, Error, OnFile, Result};
use crate::object::{Commit, Entry, Kind, Object, ObjectId, Signature};
use crate::sys::os_string;

/// The largest commit and tree that are loaded.
const COMMIT_LIMIT: usize = 1 << 20;
const TREE_LIMIT: usize = 64 << 20;

pub struct Repo {
    pub(super) store: Box<dyn Store>,
    pub(super) is_native: bool,
    /// Every command for this repository starts from this one.
    pub(super) base: Git,
    remote: OnceCell<Remote>,
    /// It lasts as long as the command has the repository open.
    pub(super) connection: OnceCell<Option<Arc<SharedConnection>>>,
    pub git_dir: PathBuf,
    /// The directory that all worktrees share.
    pub common_dir: PathBuf,
    /// `None` in a bare repository.
    pub work_tree: Option<PathBuf>,
}

impl Repo {
    /// The repository that git would use if it were run in `dir`.
    pub fn discover(runner: &Runner, dir: &Path) -> Result<Self> {
        let open = |start: &Path, flags| git2::Repository::open_ext(start, Flags::FROM_ENV | flags, [""; 0]).ok();
        let native = match std::env::var_os("GIT_DIR") {
            None => open(dir, Flags::empty()),
            // Given `GIT_DIR` alone, git takes the current directory for the work tree and git2 does not.
            Some(git_dir) => open(&dir.join(git_dir), Flags::NO_SEARCH | Flags::NO_DOTGIT).filter(|repository| {
                repository.is_bare() || repository.workdir() == dir.canonicalize().ok().as_deref()
            }),
        };
        Self::load(native, Git::base(runner).typed_in(dir))
    }

    /// Opens the repository at `dir`, whatever the environment says. For an agent, `dir` must be the top of a worktree
    /// of the trusted clone.
    pub fn open(runner: &Runner, dir: &Path) -> Result<Self> {
        let trusted = runner.restrictions.as_ref().and_then(|restrictions| restrictions.common_dir.as_ref());
        let Some(common_dir) = trusted else {
            return Self::load(git2::Repository::open(dir).ok(), Git::base(runner).inside(dir));
        };
        let git_dir = worktree_git_dir(dir, common_dir).ok_or_else(|| not_a_worktree(dir))?;
        Ok(Self::pinned(runner, &git_dir, common_dir, Some(dir)))
    }

    /// Opens a repository whose directories are known, without looking at any `.git` entry.
    pub(super) fn pinned(runner: &Runner, git_dir: &Path, common_dir: &Path, work_tree: Option<&Path>) -> Self {
        let native = git2::Repository::open_ext(git_dir, Flags::NO_SEARCH | Flags::NO_DOTGIT, [""; 0]).ok();
        let base = Git::base(runner).pinned(git_dir, work_tree);
        Self::new(native, base, git_dir.to_owned(), common_dir.to_owned(), work_tree.map(Path::to_owned))
    }

    /// Opens a repository whose directories are found by git2, or by git where git2 cannot open it.
    fn load(native: Option<git2::Repository>, base: Git) -> Result<Self> {
        let dirs = match &native {
            Some(repository) => {
                let dirs = [repository.path(), repository.commondir()].into_iter().chain(repository.workdir());
                dirs.map(Path::to_owned).collect()
            }
            None => Self::locate(&base)?,
        };
        let dirs = dirs.iter().map(|dir| dir.canonicalize().on_file("find", dir)).collect::<Result<Vec<_>>>()?;
        let mut dirs = dirs.into_iter();
        let git_dir = dirs.next().unwrap_or_default();
        let common_dir = dirs.next().unwrap_or_default();
        Ok(Self::new(native, base, git_dir, common_dir, dirs.next()))
    }

    fn new(
        native: Option<git2::Repository>,
        base: Git,
        git_dir: PathBuf,
        common_dir: PathBuf,
        work_tree: Option<PathBuf>,
    ) -> Self {
        let is_native = native.is_some();
        let store: Box<dyn Store> = match native {
            Some(repository) => Box::new(Native::new(repository)),
            None => Box::new(Plumbing::new(base.clone().as_stored())),
        };
        Self {
            store,
            is_native,
            base,
            remote: OnceCell::new(),
            connection: OnceCell::new(),
            git_dir,
            common_dir,
            work_tree,
        }
    }

    pub fn runner(&self) -> &Runner {
        &self.base.runner
    }

    /// Asks git for the git directory, the common directory and, if there is one, the top of the work tree.
    fn locate(base: &Git) -> Result<Vec<PathBuf>> {
        base.runner.require_supported_git()?;
        let ask = base.clone().args(["rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir"]);
        let listing = ask.clone().arg("--show-toplevel").bytes().or_else(|_| ask.bytes()).map_err(|said| {
            let message = format!("there is no git repository to use here{}", super::command::quote(said.git_said()));
            Error::new(Code::NoRepository, message, "run this inside a clone, or try `git abcd demo`, which needs none")
        })?;
        Ok(listing
            .split(|&byte| byte == b'\n')
            .filter(|line| !line.is_empty())
            .map(|line| os_string(line).into())
            .collect())
    }

    /// A command that behaves as if the user had typed it.
    pub(super) fn git<T: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = T>) -> Git {
        self.base.clone().args(args)
    }

    /// A command that only looks: at objects as stored, and never at the network.
    pub(super) fn query<T: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = T>) -> Git {
        self.git(args).as_stored()
    }

    /// Makes a command run at the top of the work tree, so that the paths that it reads and prints start there.
    pub(super) fn at_top(&self, git: Git) -> Git {
        git.pinned(&self.git_dir, self.work_tree.as_deref()).sharing_config_with(&self.base)
    }

    pub fn config(&self) -> Result<&Config> {
        let config = self.base.config()?;
        if let Some(sharing) = config.sharing() {
            sharing.apply_below(&self.common_dir);
        }
        Ok(config)
    }

    /// The remote that holds the reservations.
    pub fn remote(&self) -> Result<&Remote> {
        self.remote
            .get_or_try_init(|| self.config()?.get(REMOTE_KEY).map_or_else(|| Ok(Remote::default()), Remote::named))
    }

    /// The same repository, with its config read anew.
    pub fn reopened(&self) -> Result<Self> {
        Self::load(
            git2::Repository::open(&self.git_dir).ok().filter(|native| native.workdir() == self.work_tree.as_deref()),
            self.base.clone().with_config_unread(),
        )
    }

    /// The same repository, as it will be once `abcd.remote` names `remote`.
    pub fn with_remote(self, remote: Remote) -> Self {
        Self { remote: OnceCell::with_value(remote), ..self }
    }

    /// Where this tool keeps what all worktrees share.
    pub fn shared_state(&self) -> PathBuf {
        self.common_dir.join("abcd")
    }

    pub fn refs(&self, prefix: &str) -> Result<Vec<(String, ObjectId)>> {
        self.store.refs(prefix)
    }

    pub fn resolve(&self, name: &str) -> Result<Option<ObjectId>> {
        self.store.resolve(name)
    }

    /// The object that a revision names. It is read as the user's own git reads it, so replacements count.
    pub fn rev_parse(&self, revision: &OsStr) -> Result<Option<ObjectId>> {
        let ask = self.git(["rev-parse", "--quiet", "--verify", "--end-of-options"]).arg(revision);
        Ok(ask.answer()?.and_then(|id| id.parse().ok()))
    }

    pub fn symbolic_target(&self, name: &str) -> Result<Option<String>> {
        self.store.symbolic_target(name)
    }

    /// git2 would make an object's directory one user's, and others could then store nothing in it.
    pub(super) fn write_object(&self, kind: Kind, data: &[u8]) -> Result<ObjectId> {
        match self.config()?.sharing() {
            Some(_) => Plumbing::new(self.base.clone().as_stored()).write(kind, data),
            None => self.store.write(kind, data),
        }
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

    pub fn authored_commit(&self, id: ObjectId) -> Result<Option<(Commit, Signature)>> {
        let data = self.object(id, COMMIT_LIMIT)?.and_then(|object| object.data_if(Kind::Commit));
        Ok(data.and_then(|data| Some((Commit::parse(&data)?, Commit::author(&data).unwrap_or_default()))))
    }

    /// The bytes of a tree, if it is on this disk.
    pub fn tree(&self, id: ObjectId) -> Result<Option<Vec<u8>>> {
        Ok(self.object(id, TREE_LIMIT)?.and_then(|object| object.data_if(Kind::Tree)))
    }

    /// Passes each entry of a tree to `visit`. False when the tree is not on this disk.
    pub fn each_entry(&self, tree: ObjectId, visit: impl FnMut(Entry<'_>)) -> Result<bool> {
        Ok(self.tree(tree)?.map(|data| Entry::all(tree, &data).for_each(visit)).is_some())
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
}
