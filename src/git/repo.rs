//! One repository: where it is, its configuration, its refs and its objects.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use git2::RepositoryOpenFlags as Flags;
use once_cell::unsync::OnceCell;

use super::command::{Git, quote};
use super::config::Config;
use super::native::Native;
use super::plumbing::Plumbing;
use super::remote::{REMOTE_KEY, Remote};
use super::runner::Runner;
use super::ssh::SharedConnection;
use super::store::Store;
use super::trust::{not_a_worktree, worktree_git_dir};
use crate::error::{Code, Error, OnFile, Result};
use crate::object::{Authorship, Commit, Entry, Kind, Object, ObjectId};
use crate::sys::os_string;
use crate::sys::paths::RealPath;

/// The size of the largest commit that is loaded, in bytes.
const COMMIT_LIMIT: usize = 1 << 20;
/// The size of the largest tree that is loaded, in bytes.
const TREE_LIMIT: usize = 64 << 20;
/// How many of the commits and trees that were read last are kept, and the most bytes that one of them may have.
const RECENT_COUNT: usize = 8;
const RECENT_SIZE: usize = 16 << 10;

/// An open repository: one worktree of a clone, or a bare clone. The other files in this folder add methods to it.
pub struct Repo {
    pub(super) store: Box<dyn Store>,
    /// Whether git2 could open the repository. If not, `store` runs git.
    pub(super) is_native: bool,
    /// The command that every git command for this repository is cloned from.
    pub(super) base: Git,
    remote: OnceCell<Remote>,
    /// The small commits and trees that were read last. One command asks for the default branch's tip dozens of times,
    /// and the content of an object never changes.
    recent: RefCell<VecDeque<(ObjectId, Kind, Vec<u8>)>>,
    /// The shared ssh connection, if there is one. It lasts as long as the command has the repository open.
    pub(super) connection: OnceCell<Option<Arc<SharedConnection>>>,
    /// This worktree's own git directory.
    pub git_dir: PathBuf,
    /// The git directory that all worktrees share.
    pub common_dir: PathBuf,
    /// The top of the work tree, or `None` in a bare repository.
    pub work_tree: Option<PathBuf>,
    /// The side store, if this handle reads its objects too. See [`Self::reading_side_store`].
    pub side_store: Option<PathBuf>,
}

/// Whether git2 has found the same work tree from `dir` as git would. For a linked worktree it takes the registered
/// path, even if `dir` is in a copy of that worktree.
fn is_where_git_finds_it(repository: &git2::Repository, dir: &Path) -> bool {
    let is_around_dir = |top: &Path| Some(dir.real_path().ok()?.starts_with(top.real_path().ok()?));
    !repository.is_worktree() || repository.workdir().and_then(is_around_dir) == Some(true)
}

impl Repo {
    /// Opens the repository that git would use if it were run in `dir`.
    pub fn discover(runner: &Runner, dir: &Path) -> Result<Self> {
        let open = |start: &Path, flags| git2::Repository::open_ext(start, Flags::FROM_ENV | flags, [""; 0]).ok();
        let native = match std::env::var_os("GIT_DIR") {
            None => open(dir, Flags::empty()).filter(|repository| is_where_git_finds_it(repository, dir)),
            // Given `GIT_DIR` alone, git takes the current directory for the work tree and git2 does not.
            Some(git_dir) => open(&dir.join(git_dir), Flags::NO_SEARCH | Flags::NO_DOTGIT)
                .filter(|repository| repository.is_bare() || repository.workdir() == dir.real_path().ok().as_deref()),
        };
        Self::load(native, Git::base(runner).typed_in(dir))
    }

    /// Opens the repository at `dir`, whatever the environment says. For an agent, `dir` must be the top of a worktree
    /// of the trusted clone.
    pub fn open(runner: &Runner, dir: &Path) -> Result<Self> {
        let trusted = runner.restrictions.as_ref().and_then(|restrictions| restrictions.common_dir.as_ref());
        let Some(common_dir) = trusted else {
            let native = git2::Repository::open(dir).ok().filter(|repository| is_where_git_finds_it(repository, dir));
            return Self::load(native, Git::base(runner).inside(dir));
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
        let mut dirs = Vec::new();
        if let Some(repository) = &native {
            dirs.push(repository.path().to_owned());
            dirs.push(repository.commondir().to_owned());
            dirs.extend(repository.workdir().map(Path::to_owned));
        } else {
            dirs = Self::locate(&base)?;
        }
        for dir in &mut dirs {
            *dir = dir.real_path().on_file("find", dir)?;
        }
        let mut dirs = dirs.into_iter();
        let git_dir = dirs.next().unwrap_or_default();
        let common_dir = dirs.next().unwrap_or_default();
        let work_tree = dirs.next();
        Ok(Self::new(native, base, git_dir, common_dir, work_tree))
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
            recent: RefCell::default(),
            connection: OnceCell::new(),
            git_dir,
            common_dir,
            work_tree,
            side_store: None,
        }
    }

    pub fn runner(&self) -> &Runner {
        &self.base.runner
    }

    /// Asks git for the git directory, the common directory and, if there is one, the top of the work tree.
    fn locate(base: &Git) -> Result<Vec<PathBuf>> {
        base.runner.require_supported_git()?;
        let rev_parse = base.clone().args(["rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir"]);
        // `--show-toplevel` fails in a bare repository, so the second attempt leaves it out.
        let listing = rev_parse.clone().arg("--show-toplevel").bytes().or_else(|_| rev_parse.bytes());
        let listing = listing.map_err(|cause| {
            let message = format!("there is no git repository to use here{}", quote(cause.git_said()));
            Error::new(Code::NoRepository, message, "run this inside a clone, or try `git abcd demo`, which needs none")
        })?;
        let lines = listing.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
        Ok(lines.map(|line| os_string(line).into()).collect())
    }

    /// Returns the directory that git runs other programs in, and that relative URLs start from.
    pub(super) fn top_or_git_dir(&self) -> &Path {
        self.work_tree.as_ref().unwrap_or(&self.git_dir)
    }

    /// Starts a git command that behaves as if the user had typed it.
    pub(super) fn git<T: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = T>) -> Git {
        self.base.clone().args(args)
    }

    /// Starts a git command that only reads. It sees objects as they are stored, and never uses the network.
    pub(super) fn query<T: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = T>) -> Git {
        self.git(args).as_stored()
    }

    /// Makes a command run at the top of the work tree, so that the paths that it reads and prints start there.
    pub(super) fn at_top(&self, git: Git) -> Git {
        git.pinned(&self.git_dir, self.work_tree.as_deref()).sharing_config_with(&self.base)
    }

    /// Returns the repository's config, which is read once. Reading it also makes `core.sharedRepository` apply to the
    /// files that this process writes in the git directory.
    pub fn config(&self) -> Result<&Config> {
        let config = self.base.config()?;
        if let Some(sharing) = config.sharing() {
            sharing.apply_below(&self.common_dir);
        }
        Ok(config)
    }

    /// Returns the remote that has the reservations: the one that `abcd.remote` names, or else origin.
    pub fn remote(&self) -> Result<&Remote> {
        self.remote.get_or_try_init(|| match self.config()?.get(REMOTE_KEY) {
            Some(name) => Remote::named(name),
            None => Ok(Remote::default()),
        })
    }

    /// Opens this repository again, so that changes to its config are seen.
    pub fn reopened(&self) -> Result<Self> {
        let native = git2::Repository::open(&self.git_dir).ok();
        let native = native.filter(|native| native.workdir() == self.work_tree.as_deref());
        Self::load(native, self.base.clone().with_config_unread())
    }

    /// Opens another worktree of this clone. Its config is not read again, unless it can differ between worktrees.
    pub fn other_worktree(&self, top: &Path) -> Result<Self> {
        let mut other = Self::open(self.runner(), top)?;
        let may_differ = |key: &&str| key.starts_with("includeif.") || *key == "extensions.worktreeconfig";
        if !self.config()?.keys().iter().any(may_differ) {
            other.base = other.base.sharing_config_with(&self.base);
        }
        Ok(other)
    }

    /// Returns a second handle on this repository that also reads the objects in the side store, if there is one.
    ///
    /// It is only for reading. Git would not fetch or write an object that it finds in the side store, so the clone
    /// would come to depend on a store that may be deleted at any time.
    pub fn reading_side_store(&self) -> Result<Option<Self>> {
        let dir = self.side_store_dir();
        let objects = dir.join("objects");
        if !dir.join("HEAD").exists() {
            return Ok(None);
        }
        let with_objects = |native: git2::Repository| {
            native.odb().ok()?.add_disk_alternate(objects.to_str()?).ok()?;
            Some(native)
        };
        let native = git2::Repository::open_ext(&self.git_dir, Flags::NO_SEARCH | Flags::NO_DOTGIT, [""; 0]).ok();
        // The side store has the clone as an alternate. This way round, whatever a command writes goes to the store.
        let base = self.base.clone().env("GIT_OBJECT_DIRECTORY", &objects);
        let native = native.and_then(with_objects);
        let repo = Self::new(native, base, self.git_dir.clone(), self.common_dir.clone(), self.work_tree.clone());
        Ok(Some(Self { side_store: Some(dir), ..repo }))
    }

    /// Whether the clone's history has been cut short, as by `git clone --depth`.
    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }

    /// Makes the repository behave as it will once `abcd.remote` names `remote`.
    pub fn with_remote(self, remote: Remote) -> Self {
        Self { remote: OnceCell::with_value(remote), ..self }
    }

    /// Returns the directory in which git-abcd keeps the files that all worktrees share.
    pub fn shared_state(&self) -> PathBuf {
        self.common_dir.join("abcd")
    }

    /// Lists the refs whose names start with `prefix`, in no particular order. The names are given without the prefix.
    pub fn refs(&self, prefix: &str) -> Result<Vec<(String, ObjectId)>> {
        self.store.refs(prefix)
    }

    /// Lists the refs under a `prefix` that few refs have. The names are given without the prefix.
    ///
    /// git2 goes through every packed ref, whatever the prefix. Git searches for the prefix, which is worth starting a
    /// process for once there are a few thousand refs.
    pub fn few_refs(&self, prefix: &str) -> Result<Vec<(String, ObjectId)>> {
        const MANY_REFS_IN_BYTES: u64 = 256 << 10;
        if self.common_dir.join("packed-refs").metadata().is_ok_and(|meta| meta.len() > MANY_REFS_IN_BYTES) {
            return Plumbing::new(self.base.clone().as_stored()).refs(prefix);
        }
        self.refs(prefix)
    }

    /// Returns the object that a ref points to, given its full name or `HEAD`.
    pub fn resolve(&self, name: &str) -> Result<Option<ObjectId>> {
        self.store.resolve(name)
    }

    /// Returns the object that any revision names. It is read as the user's own git reads it, so replace refs apply.
    pub fn rev_parse(&self, revision: &OsStr) -> Result<Option<ObjectId>> {
        let id = self.git(["rev-parse", "--quiet", "--verify", "--end-of-options"]).arg(revision).text_if_found()?;
        Ok(id.and_then(|id| id.parse().ok()))
    }

    /// Returns the full name of the ref that a symbolic ref points to, or `None` if `name` is not a symbolic ref.
    pub fn symbolic_target(&self, name: &str) -> Result<Option<String>> {
        self.store.symbolic_target(name)
    }

    /// Stores an object. In a repository that several users share, git does the writing. git2 would create the object's
    /// directory for one user only, and the others could then store nothing in it.
    pub(super) fn write_object(&self, kind: Kind, data: &[u8]) -> Result<ObjectId> {
        match self.config()?.sharing() {
            Some(_) => Plumbing::new(self.base.clone().as_stored()).write(kind, data),
            None => self.store.write(kind, data),
        }
    }

    /// Reads several objects, giving `None` for each that is missing. An object over `limit` bytes comes without its
    /// data.
    pub fn objects(&self, ids: &[ObjectId], limit: usize) -> Result<Vec<Option<Object>>> {
        self.store.read(ids, limit)
    }

    /// Reads one object, or returns `None` if it is missing. An object over `limit` bytes comes without its data.
    pub fn object(&self, id: ObjectId, limit: usize) -> Result<Option<Object>> {
        Ok(self.objects(&[id], limit)?.pop().flatten())
    }

    /// Returns the bytes of an object, or `None` if it is missing, too large or of another kind.
    fn object_data(&self, id: ObjectId, kind: Kind, limit: usize) -> Result<Option<Vec<u8>>> {
        let mut recent = self.recent.borrow_mut();
        if let Some((.., data)) = recent.iter().find(|(known, known_kind, _)| (*known, *known_kind) == (id, kind)) {
            return Ok(Some(data.clone()));
        }
        let data = self.object(id, limit)?.and_then(|object| object.data_if(kind));
        if let Some(data) = data.as_ref().filter(|data| data.len() <= RECENT_SIZE) {
            recent.truncate(RECENT_COUNT - 1);
            recent.push_front((id, kind, data.clone()));
        }
        Ok(data)
    }

    /// Reads a commit. Returns `None` if the object is missing, too large or not a commit.
    pub fn commit(&self, id: ObjectId) -> Result<Option<Commit>> {
        let Some(data) = self.object_data(id, Kind::Commit, COMMIT_LIMIT)? else { return Ok(None) };
        Ok(Commit::parse(&data))
    }

    /// Reads a commit together with its author and its committer.
    pub fn authored_commit(&self, id: ObjectId) -> Result<Option<(Commit, Authorship)>> {
        let Some(data) = self.object_data(id, Kind::Commit, COMMIT_LIMIT)? else { return Ok(None) };
        Ok(Commit::parse(&data).map(|commit| (commit, Authorship::parse(&data))))
    }

    /// Returns the bytes of a tree, if this clone has it.
    pub fn tree(&self, id: ObjectId) -> Result<Option<Vec<u8>>> {
        self.object_data(id, Kind::Tree, TREE_LIMIT)
    }

    /// Passes each entry of a tree to `visit`. Returns false if this clone does not have the tree.
    pub fn each_entry(&self, tree: ObjectId, visit: impl FnMut(Entry<'_>)) -> Result<bool> {
        let Some(data) = self.tree(tree)? else { return Ok(false) };
        Entry::all(tree, &data).for_each(visit);
        Ok(true)
    }

    /// Returns the id of the file, directory or submodule at `path` in `tree`.
    pub fn find(&self, tree: ObjectId, path: &str) -> Result<Option<ObjectId>> {
        let mut current = tree;
        for segment in path.split('/') {
            let Some(data) = self.tree(current)? else { return Ok(None) };
            match Entry::all(current, &data).find(|entry| entry.name == segment.as_bytes()) {
                Some(entry) => current = entry.id,
                None => return Ok(None),
            }
        }
        Ok(Some(current))
    }
}
