//! Reading what decides whether a path is shared: the `.gitattributes` files above it, and whether it is a directory.

use super::default_branch::DefaultBranch;
use super::trees::Trees;
use crate::error::Result;
use crate::git::Repo;
use crate::object::{Kind, ObjectId};
use crate::rules::data::path::RepoPath;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::shared::{PathKind, SharedFiles, directories_above};
use crate::rules::data::verdict::Verdict;
use crate::rules::data::view::View;
use crate::text::Time;
use crate::workspace::{Checkout, FILE_LIMIT};

pub const ATTRIBUTES: &str = ".gitattributes";

impl Checkout {
    /// Finds out which files are shared, among `paths` and the paths of every reservation in `view` that is held.
    /// `directories` are those of `paths` that are known to be directories, even if they do not exist yet.
    pub fn shared_files<P: AsRef<str>>(
        &self,
        view: &View,
        now: Time,
        paths: impl IntoIterator<Item = P>,
        directories: &[RepoPath],
    ) -> Result<SharedFiles> {
        let held = Vec::from_iter(view.held(now).filter_map(Reservation::claim));
        let mut shared = SharedFiles::default();
        let all_directories = held.iter().flat_map(|claim| &claim.details.directories).chain(directories);
        shared.kinds.extend(all_directories.map(|dir| (dir.as_str().to_owned(), PathKind::Directory)));
        let paths = Vec::from_iter(paths);
        let held_paths = held.iter().flat_map(|claim| &claim.footprint).map(RepoPath::as_str);
        self.read_attributes(&mut shared, held_paths.chain(paths.iter().map(P::as_ref)))?;
        Ok(shared)
    }

    /// Finds out which of `paths` are shared, where they are not going to be compared with any reservation.
    pub fn shared_among<P: AsRef<str>>(&self, paths: impl IntoIterator<Item = P>) -> Result<SharedFiles> {
        self.shared_files(&View::default(), Time::MIN_UTC, paths, &[])
    }

    /// Takes the shared files out of a verdict, because the team has chosen to live with conflicts in those. Names that
    /// collide stay, since no merge would point them out.
    pub fn without_shared_files(&self, mut verdict: Verdict) -> Result<Verdict> {
        let merging = &mut verdict.merging;
        let shared = self.shared_among(merging.conflicts.union(&merging.unjudged))?;
        merging.conflicts.retain(|path| !shared.contains(path) || merging.names.iter().any(|clash| clash.has(path)));
        merging.unjudged.retain(|path| !shared.contains(path));
        Ok(verdict)
    }

    /// Reads the attributes from the default branch. Whether a path is a directory is taken from the work tree first.
    fn read_attributes<'p>(&self, shared: &mut SharedFiles, paths: impl Iterator<Item = &'p str>) -> Result<()> {
        let mut paths = paths.peekable();
        if paths.peek().is_none() {
            return Ok(());
        }
        let Some(default_branch) = DefaultBranch::find(self)? else { return Ok(()) };
        let trees = Trees::new(&self.repo);
        // A treeless clone may lack a directory. Nothing in it is then known to be shared.
        let stored = |path: &str| trees.at(default_branch.tree, path).ok().flatten();
        for path in paths {
            for dir in directories_above(path) {
                if !shared.has_read(dir) {
                    let file = stored(format!("{dir}/{ATTRIBUTES}").trim_start_matches('/'));
                    let blob = file.filter(|(_, is_directory)| !is_directory).map(|(id, _)| id);
                    load_attributes(&self.repo, shared, dir, blob)?;
                }
            }
            let in_default_branch = stored(path);
            if let Some((tree, true)) = in_default_branch.filter(|_| !shared.has_read(path)) {
                load_attributes(&self.repo, shared, path, self.repo.find(tree, ATTRIBUTES)?)?;
            }
            if !shared.concerns(path) || shared.kinds.get(path) == Some(&PathKind::Directory) {
                continue;
            }
            let on_disk = self.top.join(path).symlink_metadata().ok().map(|found| found.is_dir());
            if let Some(is_directory) = on_disk.or(in_default_branch.map(|(_, is_directory)| is_directory)) {
                shared.kinds.insert(path.to_owned(), if is_directory { PathKind::Directory } else { PathKind::File });
            }
            // A deeper file may take some of a shared directory out of sharing.
            if let Some((tree, true)) = in_default_branch.filter(|_| shared.shares_all_in(path)) {
                for (dir, file) in attribute_files(&self.repo, path, tree, |_| true)? {
                    load_attributes(&self.repo, shared, &dir, Some(file))?;
                }
            }
        }
        Ok(())
    }
}

/// Gives `shared` the `.gitattributes` of `dir`, which is the blob `file` if there is one. If that blob cannot be read,
/// nothing in `dir` is shared.
fn load_attributes(repo: &Repo, shared: &mut SharedFiles, dir: &str, file: Option<ObjectId>) -> Result<()> {
    let content = match file {
        Some(id) => repo.object(id, FILE_LIMIT)?.and_then(|object| object.data_if(Kind::Blob)),
        None => Some(Vec::new()),
    };
    match content {
        Some(bytes) => shared.read(dir, &bytes),
        None => shared.share_nothing_in(dir),
    }
    Ok(())
}

/// Lists each `.gitattributes` blob in or below the directory `top`, whose tree is `tree`, with its directory. Only the
/// directories that are `wanted` are entered.
pub fn attribute_files(
    repo: &Repo,
    top: &str,
    tree: ObjectId,
    wanted: impl Fn(&str) -> bool,
) -> Result<Vec<(String, ObjectId)>> {
    let mut found = Vec::new();
    let mut pending = vec![(top.to_owned(), tree)];
    while let Some((dir, tree)) = pending.pop() {
        repo.each_entry(tree, |entry| {
            if entry.is_tree() {
                let path = format!("{dir}/{}", String::from_utf8_lossy(entry.name)).trim_start_matches('/').to_owned();
                pending.extend(wanted(&path).then_some((path, entry.id)));
            } else if entry.is_file() && entry.name == ATTRIBUTES.as_bytes() {
                found.push((dir.clone(), entry.id));
            }
        })?;
    }
    Ok(found)
}
