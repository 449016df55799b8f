//! Looking into trees and comparing them, in process. A tree that is not on this disk is an error, never an empty one.

use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use sha2::{Digest, Sha256};

use crate::claim::data::details::Fingerprint;
use crate::claim::data::path::RepoPath;
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::object::{Entry, ObjectId};

/// How many bytes of trees are kept for the next look.
const CACHE_LIMIT: usize = 16 << 20;

/// The object at some path, and whether it is a directory.
pub type Found = (ObjectId, bool);

pub struct Trees<'a> {
    repo: &'a Repo,
    cache: RefCell<HashMap<ObjectId, Rc<[u8]>>>,
    cached: Cell<usize>,
    /// The entries of each tree that a path has been looked up in, by name. Thousands of paths may lie in one directory.
    listings: RefCell<HashMap<ObjectId, HashMap<Vec<u8>, Found>>>,
}

impl<'a> Trees<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self { repo, cache: RefCell::default(), cached: Cell::new(0), listings: RefCell::default() }
    }

    fn load(&self, tree: ObjectId) -> Result<Rc<[u8]>> {
        let mut cache = self.cache.borrow_mut();
        if let Some(data) = cache.get(&tree) {
            return Ok(Rc::clone(data));
        }
        let data: Rc<[u8]> =
            self.repo.tree(tree)?.or(tree.is_empty_tree().then(Vec::new)).ok_or_else(|| missing(tree))?.into();
        if self.cached.replace(self.cached.get() + data.len()) > CACHE_LIMIT {
            cache.clear();
            self.listings.take();
            self.cached.set(0);
        }
        cache.insert(tree, Rc::clone(&data));
        Ok(data)
    }

    /// The root tree of a commit.
    pub fn of(&self, commit: ObjectId) -> Result<ObjectId> {
        Ok(self.repo.commit(commit)?.ok_or_else(|| missing(commit))?.tree)
    }

    /// Returns what `tree` has at `path`.
    pub fn at(&self, tree: ObjectId, path: &str) -> Result<Option<Found>> {
        let mut found = (tree, true);
        for name in path.split('/') {
            let (dir, true) = found else { return Ok(None) };
            let Some(entry) = self.entry(dir, name.as_bytes())? else { return Ok(None) };
            found = entry;
        }
        Ok(Some(found))
    }

    /// Looks a name up in one tree. A large tree is indexed by name when it is asked about a second time.
    fn entry(&self, tree: ObjectId, name: &[u8]) -> Result<Option<Found>> {
        const LARGE: usize = 4096;
        if let Some(listing) = self.listings.borrow().get(&tree) {
            return Ok(listing.get(name).copied());
        }
        let was_read = self.cache.borrow().contains_key(&tree);
        let data = self.load(tree)?;
        if was_read && data.len() > LARGE {
            let listing = Entry::all(tree, &data).map(|entry| (entry.name.to_vec(), (entry.id, entry.is_tree())));
            self.listings.borrow_mut().insert(tree, listing.collect());
        }
        Ok(Entry::all(tree, &data).find(|entry| entry.name == name).map(|entry| (entry.id, entry.is_tree())))
    }

    pub fn differ_at(&self, a: ObjectId, b: ObjectId, path: &str) -> Result<bool> {
        Ok(a != b && self.at(a, path)? != self.at(b, path)?)
    }

    pub fn fingerprint(&self, tree: ObjectId, paths: &[RepoPath]) -> Result<Fingerprint> {
        let mut hash = Sha256::new();
        for path in paths {
            hash.update(self.at(tree, path.as_str())?.as_ref().map_or(&[0][..], |(id, _)| id.as_bytes()));
        }
        Ok(hash.finalize().first_chunk().copied().unwrap_or_default())
    }

    /// The files that differ between two trees.
    pub fn changed(&self, old: ObjectId, new: ObjectId) -> Result<BTreeSet<String>> {
        let (mut changed, mut pending) = (BTreeSet::new(), vec![(String::new(), Some(old), Some(new))]);
        while let Some((dir, old, new)) = pending.pop() {
            let (old_data, new_data) =
                (old.map(|id| self.load(id)).transpose()?, new.map(|id| self.load(id)).transpose()?);
            let mut olds =
                old.zip(old_data.as_deref()).into_iter().flat_map(|(id, data)| Entry::all(id, data)).peekable();
            let mut news =
                new.zip(new_data.as_deref()).into_iter().flat_map(|(id, data)| Entry::all(id, data)).peekable();
            while olds.peek().is_some() || news.peek().is_some() {
                let order = match (olds.peek(), news.peek()) {
                    (Some(old), Some(new)) => in_gits_order(old, new),
                    (old, _) => {
                        if old.is_some() {
                            Ordering::Less
                        } else {
                            Ordering::Greater
                        }
                    }
                };
                let (old, new) = (olds.next_if(|_| order.is_le()), news.next_if(|_| order.is_ge()));
                let is_same =
                    old.as_ref().zip(new.as_ref()).is_some_and(|(old, new)| old.id == new.id && old.mode == new.mode);
                let Some(entry) = old.as_ref().or(new.as_ref()).filter(|_| !is_same) else { continue };
                let path = format!("{dir}{}", String::from_utf8_lossy(entry.name));
                if entry.is_tree() {
                    pending.push((path + "/", old.map(|entry| entry.id), new.map(|entry| entry.id)));
                } else {
                    changed.insert(path);
                }
            }
        }
        Ok(changed)
    }
}

/// A directory sorts as if its name ended in a slash.
fn in_gits_order(a: &Entry<'_>, b: &Entry<'_>) -> Ordering {
    let slash = |entry: &Entry<'_>| entry.is_tree().then_some(&b'/');
    if a.name == b.name {
        slash(a).cmp(&slash(b))
    } else {
        a.name.iter().chain(slash(a)).cmp(b.name.iter().chain(slash(b)))
    }
}

pub(super) fn missing(id: ObjectId) -> Error {
    Error::new(
        Code::Git,
        format!("this clone lacks the object {}", id.short()),
        "run `git fetch --unshallow`, or use a full clone",
    )
}
