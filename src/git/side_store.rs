//! The side store: a small bare repository inside the clone's git directory, for work that must stay out of the clone.
//!
//! Pull requests from forks go there, because `git push --mirror` would publish any ref of the clone. So do other
//! people's branches if the clone is shallow or has a single branch, because it is meant to stay that way.
//!
//! The store reads the clone's objects and config, and the clone knows nothing of the store. It can be deleted at any
//! time, and nothing in it is ever checked out.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::command::Git;
use super::network::Network;
use super::plumbing::Plumbing;
use super::remote::ref_moves;
use super::repo::Repo;
use super::store::Store;
use crate::error::Result;
use crate::object::{Commit, Kind, ObjectId};
use crate::sys::deadline::Deadline;
use crate::sys::files;
use crate::sys::process::side_by_side;

/// The prefix of the store's refs. Each is named for its commit.
const TIPS: &str = "refs/tips/";
/// How many packs the store may have before they are joined. Each download adds one.
const MOST_PACKS: usize = 8;
const COMMIT_LIMIT: usize = 1 << 20;
/// How often the size of a running download is measured.
const SIZE_CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// How much to download of each commit's history.
#[derive(Clone, Copy)]
pub enum Download {
    /// Everything that the clone lacks is downloaded.
    Whole,
    /// The history is cut after this many commits.
    Depth(u32),
    /// Only the commit itself is downloaded, without its files if the server can leave them out.
    CommitOnly,
}

/// A bare repository beside the clone.
pub struct SideStore<'a> {
    clone: &'a Repo,
    dir: PathBuf,
    /// The command that every git command for the store is cloned from.
    git: Git,
}

impl Repo {
    /// Returns the directory of the side store, which need not exist.
    pub fn side_store_dir(&self) -> PathBuf {
        self.shared_state().join("side.git")
    }
}

impl<'a> SideStore<'a> {
    /// Opens the store at `dir`, and creates it if need be. `dir` must be directly inside the clone's shared state.
    pub fn open(clone: &'a Repo, dir: &Path) -> Result<Self> {
        if !dir.join("HEAD").exists() {
            // The paths are relative, so that the clone can be moved.
            let format = clone.config()?.get("extensions.objectformat").filter(|format| *format == "sha256");
            let config = format!(
                "[include]\npath = ../../config\n[core]\nrepositoryformatversion = 1\nbare = true\n\
                 logAllRefUpdates = false\n[extensions]\nobjectformat = {}\n",
                format.unwrap_or("sha1")
            );
            for (name, content) in [
                ("config", config.as_str()),
                ("objects/info/alternates", "../../../objects\n"),
                // git2 notices a new pack only if this directory was there when it opened the store.
                ("objects/pack/.exists", ""),
                ("refs/.keep", ""),
                ("HEAD", "ref: refs/heads/none\n"),
            ] {
                files::replace(&dir.join(name), content.as_bytes(), 0o644)?;
            }
        }
        // Git runs at the top of the work tree, because a remote's URL may be relative to that.
        let git = Git::base(clone.runner()).pinned(dir, clone.work_tree.as_deref()).without_hooks();
        Ok(Self { clone, dir: dir.to_owned(), git })
    }

    /// Returns this store, or an empty one in its place if some of its work can no longer be read. That happens when
    /// the clone prunes a commit that the store has only borrowed.
    pub fn unless_broken(self) -> Result<Self> {
        let tips = Vec::from_iter(self.tips());
        if tips.is_empty() {
            return Ok(self);
        }
        self.write_boundary(&self.history_boundary()?)?;
        // A partial clone lacks objects by design.
        let is_partial = self.clone.is_partial_clone()?;
        let walk = self.git.clone().as_stored().args(["rev-list", "--quiet"]).arg_if(!is_partial, "--objects");
        if walk.args(["--stdin", "--not", "--alternate-refs"]).stdin_ids(&tips).run().is_ok() {
            return Ok(self);
        }
        files::remove_all(&self.dir)?;
        Self::open(self.clone, &self.dir)
    }

    /// Joins the store's packs if there are many, or if it has more than `limit` bytes and work that is not `wanted`.
    /// Such work is dropped then.
    pub fn make_room(&self, wanted: &[ObjectId], limit: u64) -> Result<()> {
        let packs = self.pack_files().iter().filter(|file| file.extension() == Some("pack".as_ref())).count();
        let tips = self.tips();
        let still_wanted: BTreeSet<ObjectId> = tips.iter().copied().filter(|tip| wanted.contains(tip)).collect();
        if packs < MOST_PACKS && (self.size() <= limit || (packs == 1 && still_wanted == tips)) {
            return Ok(());
        }
        self.keep_only(&still_wanted)?;
        self.git.clone().as_stored().args(["repack", "-a", "-d", "-l", "-n", "-q", "--no-write-bitmap-index"]).run()
    }

    fn pack_files(&self) -> Vec<PathBuf> {
        files::entries(&self.dir.join("objects/pack"))
    }

    /// Returns how many bytes have been downloaded to the store.
    pub fn size(&self) -> u64 {
        size_of(&self.pack_files())
    }

    /// Reads some commits from the store or the clone, giving `None` for each that neither has.
    pub fn commits(&self, ids: &[ObjectId]) -> Result<Vec<Option<Commit>>> {
        let objects = Plumbing::new(self.git.clone().as_stored()).read(ids, COMMIT_LIMIT)?;
        Ok(objects.into_iter().map(|object| Commit::parse(&object?.data_if(Kind::Commit)?)).collect())
    }

    /// Lists the commits that the store has refs for.
    pub fn tips(&self) -> BTreeSet<ObjectId> {
        let refs = files::entries(&self.dir.join(TIPS));
        refs.iter().filter_map(|path| path.file_name()?.to_str()?.parse().ok()).collect()
    }

    /// Gives the store a ref for each of `tips`, and no others. Git tells the remote about those when it fetches, so
    /// that their commits are not sent again.
    pub fn keep_only(&self, tips: &BTreeSet<ObjectId>) -> Result<()> {
        let kept = self.tips();
        let change = |tip: &ObjectId| (format!("{TIPS}{tip}"), tips.get(tip).copied());
        ref_moves(&self.git, &Vec::from_iter(tips.symmetric_difference(&kept).map(change)), None)
            .iter()
            .try_for_each(Git::run)
    }

    /// Downloads these commits in one call. If that brings more than `limit` bytes, it is stopped and undone, and the
    /// result is false.
    pub fn download(&self, network: &Network<'_>, tips: &[ObjectId], how: Download, limit: u64) -> Result<bool> {
        let boundary = self.history_boundary()?;
        self.write_boundary(&boundary)?;
        let old_files = self.pack_files();
        let pack_dir = self.dir.join("objects/pack");
        let largest_size = size_of(&old_files) + limit;
        let is_too_large = || size_of(&files::entries(&pack_dir)) > largest_size;

        // With these limits git always stores a pack, which is easy to measure and to take back.
        let fetch = network.fetch_command().setting("fetch.unpackLimit=1").setting("transfer.unpackLimit=1");
        let mut git = fetch.pinned(&self.dir, self.clone.work_tree.as_deref()).sharing_config_with(&self.clone.base);
        // The store includes the clone's config, but a conditional include there may not match the store's directory.
        git = git.with_hidden_settings(&self.clone.config()?.missing_from(self.git.config()?));
        git = match how {
            Download::Whole => git,
            Download::Depth(depth) => git.arg(format!("--depth={depth}")),
            Download::CommitOnly => git.args(["--depth=1", "--filter=tree:0"]),
        };
        git = git.without_hooks().args(["--stdin", network.remote.name()]).stdin_ids(tips);

        // A second thread ends the download once it is too large, or the command's own deadline has passed.
        let command_deadline = &self.clone.runner().deadline;
        let stop = Deadline::default();
        git.runner = git.runner.until(stop.clone());
        let (running, ended) = mpsc::channel::<()>();
        let call = move || {
            let _running = running;
            network.call(git, Some(network.timeout()))
        };
        let watch = move || {
            while ended.recv_timeout(SIZE_CHECK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if is_too_large() || command_deadline.has_passed() {
                    stop.cut_short();
                    return is_too_large();
                }
            }
            is_too_large()
        };
        let (finished, was_too_large) = side_by_side(call, watch);
        let finished = finished?;
        if finished.succeeded() && !was_too_large {
            return Ok(true);
        }

        for file in self.pack_files().iter().filter(|file| !old_files.contains(file)) {
            files::remove(file)?;
        }
        self.write_boundary(&boundary)?;
        if was_too_large { Ok(false) } else { Err(network.fetch_failure(finished)) }
    }

    /// Lists the commits at which the history of the store and the clone together really ends.
    ///
    /// Git notes where each shallow fetch stopped, even if the older commits are already here. It would then ask for
    /// those again.
    fn history_boundary(&self) -> Result<Vec<ObjectId>> {
        let mut noted = BTreeSet::new();
        for dir in [&self.clone.common_dir, &self.dir] {
            let bytes = files::read(&dir.join("shallow"))?.unwrap_or_default();
            noted.extend(bytes.split(|&byte| byte == b'\n').filter_map(ObjectId::from_hex));
        }
        if noted.is_empty() {
            return Ok(Vec::new());
        }
        let noted = Vec::from_iter(noted);
        let commits = self.commits(&noted)?;
        let parents = Vec::from_iter(commits.iter().flatten().flat_map(|commit| commit.parents.iter().copied()));
        let found = parents.iter().zip(self.commits(&parents)?);
        let missing = BTreeSet::from_iter(found.filter(|(_, commit)| commit.is_none()).map(|(id, _)| id));
        let lacks_a_parent = |commit: &Commit| commit.parents.iter().any(|parent| missing.contains(parent));
        let boundary = noted.iter().zip(&commits).filter(|(_, commit)| commit.as_ref().is_some_and(lacks_a_parent));
        Ok(boundary.map(|(id, _)| *id).collect())
    }

    fn write_boundary(&self, boundary: &[ObjectId]) -> Result<()> {
        let path = self.dir.join("shallow");
        if boundary.is_empty() {
            return files::remove(&path);
        }
        files::replace(&path, String::from_iter(boundary.iter().map(|id| format!("{id}\n"))).as_bytes(), 0o644)
    }
}

fn size_of(files: &[PathBuf]) -> u64 {
    files.iter().filter_map(|file| file.metadata().ok()).map(|meta| meta.len()).sum()
}
