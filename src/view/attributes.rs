//! Reading what decides whether a path is shared: the `.gitattributes` on its way, and whether it is a directory.

use std::collections::HashMap;

use super::default_branch::DefaultBranch;
use crate::claim::data::shared::{PathKind, SharedFiles, directories_above};
use crate::error::Result;
use crate::git::Repo;
use crate::local::{Checkout, FILE_LIMIT};
use crate::object::{Kind, ObjectId};

pub(super) const ATTRIBUTES: &str = ".gitattributes";

impl Checkout {
    /// The attributes are the default branch's. What kind a path is, the work tree tells first.
    pub fn learn_attributes<P: AsRef<str>>(
        &self,
        shared: &mut SharedFiles,
        paths: impl IntoIterator<Item = P>,
    ) -> Result<()> {
        let mut paths = paths.into_iter().peekable();
        let Some(root) = paths.peek().map(|_| DefaultBranch::find(self)).transpose()?.flatten() else { return Ok(()) };
        let (repo, mut listings) = (&self.repo, Listings { repo: &self.repo, root: root.tree, read: HashMap::new() });
        for path in paths {
            let path = path.as_ref();
            let mut stored = None;
            for dir in directories_above(path).chain([path]) {
                let found = if dir.is_empty() { Some((root.tree, true)) } else { listings.at(dir)? };
                stored = found.filter(|_| dir == path);
                if found.is_none_or(|(_, is_directory)| !is_directory) {
                    break;
                }
                if !shared.has_read(dir) {
                    let file = listings.of(dir)?.get(ATTRIBUTES.as_bytes()).copied();
                    read(repo, shared, dir, file.filter(|(_, is_directory)| !is_directory).map(|(id, _)| id))?;
                }
            }
            if !shared.concerns(path) || shared.kinds.get(path) == Some(&PathKind::Directory) {
                continue;
            }
            let on_disk = self.top.join(path).symlink_metadata().ok();
            let is_directory = on_disk.map(|found| found.is_dir()).or(stored.map(|(_, is_directory)| is_directory));
            let kind = |is_directory| if is_directory { PathKind::Directory } else { PathKind::File };
            shared.kinds.extend(is_directory.map(|is_directory| (path.to_owned(), kind(is_directory))));
            if let Some((tree, true)) = stored.filter(|_| shared.shares_all_in(path)) {
                for (dir, file) in attribute_files(repo, path, tree)? {
                    read(repo, shared, &dir, Some(file))?;
                }
            }
        }
        Ok(())
    }
}

/// An entry's object, and whether that is a directory.
type Found = (ObjectId, bool);

/// The default branch's directories, each listed once however many paths lie in it.
struct Listings<'a> {
    repo: &'a Repo,
    root: ObjectId,
    read: HashMap<String, HashMap<Vec<u8>, Found>>,
}

impl Listings<'_> {
    /// Empty for a directory that is not there, or that a treeless clone lacks.
    fn of(&mut self, dir: &str) -> Result<&HashMap<Vec<u8>, Found>> {
        for above in directories_above(dir).chain([dir]) {
            if self.read.contains_key(above) {
                continue;
            }
            let (parent, name) = above.rsplit_once('/').unwrap_or(("", above));
            let found = if above.is_empty() {
                Some((self.root, true))
            } else {
                self.read[parent].get(name.as_bytes()).copied()
            };
            let mut entries = HashMap::new();
            if let Some((tree, true)) = found {
                self.repo
                    .each_entry(tree, |entry| entries.extend([(entry.name.to_vec(), (entry.id, entry.is_tree()))]))?;
            }
            self.read.insert(above.to_owned(), entries);
        }
        Ok(&self.read[dir])
    }

    fn at(&mut self, path: &str) -> Result<Option<Found>> {
        let (dir, name) = path.rsplit_once('/').unwrap_or(("", path));
        Ok(self.of(dir)?.get(name.as_bytes()).copied())
    }
}

fn read(repo: &Repo, shared: &mut SharedFiles, dir: &str, file: Option<ObjectId>) -> Result<()> {
    match file.map(|id| repo.object(id, FILE_LIMIT)).transpose()?.map(|object| object?.data_if(Kind::Blob)) {
        Some(None) => shared.share_nothing_in(dir),
        bytes => shared.read(dir, &bytes.flatten().unwrap_or_default()),
    }
    Ok(())
}

/// Each `.gitattributes` in or below the directory `top`, with the directory that it is in.
pub(super) fn attribute_files(repo: &Repo, top: &str, tree: ObjectId) -> Result<Vec<(String, ObjectId)>> {
    let (mut found, mut pending) = (Vec::new(), vec![(top.to_owned(), tree)]);
    while let Some((dir, tree)) = pending.pop() {
        repo.each_entry(tree, |entry| {
            if entry.is_tree() {
                pending.push((format!("{dir}/{}", String::from_utf8_lossy(entry.name)), entry.id));
            } else if entry.name == ATTRIBUTES.as_bytes() {
                found.push((dir.clone(), entry.id));
            }
        })?;
    }
    Ok(found)
}
