//! Looking up paths in trees and comparing trees, without running `git diff`.
//!
//! A tree that this clone lacks is an error. If it counted as empty, its files would all seem to have been deleted.

use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use crate::error::{Code, Error, Result};
use crate::git::{Repo, presence_in_text};
use crate::object::{Entry, Kind, ObjectId};
use crate::rules::data::history::Presence;
use crate::text::is_binary;

/// The size in bytes beyond which the cache of trees is emptied.
const CACHE_LIMIT: usize = 16 << 20;

/// The largest file that is merged as text. A larger one is recognised only if the target has exactly that file.
const LARGEST_TEXT: usize = 8 << 20;

/// The mode of a directory.
const DIRECTORY: u32 = 0o40_000;

/// The object at some path, and whether it is a directory.
pub type Found = (ObjectId, bool);

/// What a tree has at the path of a file.
#[derive(Clone, Copy, PartialEq)]
pub struct FileEntry {
    pub id: ObjectId,
    /// The mode, such as `0o100644`.
    pub mode: u32,
}

impl FileEntry {
    fn of(entry: &Entry<'_>) -> Self {
        let mode = entry.mode.iter().fold(0, |mode: u32, digit| mode.wrapping_shl(3) | u32::from(digit & 7));
        Self { id: entry.id, mode }
    }

    /// Whether this is a blob of the repository. A submodule's commit is not.
    pub fn is_blob(self) -> bool {
        self.mode & 0o170_000 != 0o160_000
    }

    /// Whether this is a regular file, and not a symlink or a submodule.
    pub fn is_regular(self) -> bool {
        self.mode & 0o170_000 == 0o100_000
    }
}

/// One file that differs between two trees.
pub struct FileChange {
    pub path: String,
    pub old: Option<FileEntry>,
    pub new: Option<FileEntry>,
}

/// Reads a repository's trees, and caches them.
pub struct Trees<'a> {
    repo: &'a Repo,
    cache: RefCell<HashMap<ObjectId, Rc<[u8]>>>,
    cached_bytes: Cell<usize>,
    /// An index by name for each large tree that is searched repeatedly. Thousands of paths may lie in one directory.
    listings: RefCell<HashMap<ObjectId, HashMap<Vec<u8>, FileEntry>>>,
    /// How often each large tree has been searched without an index.
    searches: RefCell<HashMap<ObjectId, usize>>,
}

impl<'a> Trees<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self {
            repo,
            cache: RefCell::default(),
            cached_bytes: Cell::new(0),
            listings: RefCell::default(),
            searches: RefCell::default(),
        }
    }

    /// Returns the bytes of a tree, from the cache if possible.
    fn load(&self, tree: ObjectId) -> Result<Rc<[u8]>> {
        let mut cache = self.cache.borrow_mut();
        if let Some(data) = cache.get(&tree) {
            return Ok(Rc::clone(data));
        }
        let data: Rc<[u8]> = match self.repo.tree(tree)? {
            Some(data) => data.into(),
            None if tree.is_empty_tree() => Vec::new().into(),
            None => return Err(missing(tree)),
        };
        if self.cached_bytes.get() > CACHE_LIMIT {
            cache.clear();
            self.listings.take();
            self.cached_bytes.set(0);
        } else {
            self.cached_bytes.set(self.cached_bytes.get() + data.len());
        }
        cache.insert(tree, Rc::clone(&data));
        Ok(data)
    }

    /// Returns the bytes of a tree. No tree at all is read as a tree without entries.
    fn load_or_empty(&self, tree: Option<ObjectId>) -> Result<Rc<[u8]>> {
        match tree {
            Some(tree) => self.load(tree),
            None => Ok(Rc::default()),
        }
    }

    /// Returns the root tree of a commit.
    pub fn of(&self, commit: ObjectId) -> Result<ObjectId> {
        Ok(self.repo.commit(commit)?.ok_or_else(|| missing(commit))?.tree)
    }

    /// Returns what `tree` has at `path`.
    pub fn at(&self, tree: ObjectId, path: &str) -> Result<Option<Found>> {
        Ok(self.look_up(tree, path)?.map(|entry| (entry.id, entry.mode == DIRECTORY)))
    }

    /// Returns the file that `tree` has at `path`. A directory there counts as no file.
    pub fn file(&self, tree: ObjectId, path: &str) -> Result<Option<FileEntry>> {
        Ok(self.look_up(tree, path)?.filter(|entry| entry.mode != DIRECTORY))
    }

    fn look_up(&self, tree: ObjectId, path: &str) -> Result<Option<FileEntry>> {
        let mut found = FileEntry { id: tree, mode: DIRECTORY };
        for name in path.split('/') {
            let entry = if found.mode == DIRECTORY { self.entry(found.id, name.as_bytes())? } else { None };
            let Some(entry) = entry else { return Ok(None) };
            found = entry;
        }
        Ok(Some(found))
    }

    /// Looks a name up in one tree. A large tree is indexed by name once it has been searched often.
    fn entry(&self, tree: ObjectId, name: &[u8]) -> Result<Option<FileEntry>> {
        const LARGE: usize = 4096;
        const OFTEN: usize = 32;
        if let Some(listing) = self.listings.borrow().get(&tree) {
            return Ok(listing.get(name).copied());
        }
        let data = self.load(tree)?;
        if data.len() > LARGE
            && *self.searches.borrow_mut().entry(tree).and_modify(|count| *count += 1).or_default() >= OFTEN
        {
            let listing = Entry::all(tree, &data).map(|entry| (entry.name.to_vec(), FileEntry::of(&entry)));
            self.listings.borrow_mut().insert(tree, listing.collect());
        }
        Ok(Entry::all(tree, &data).find(|entry| entry.name == name).map(|entry| FileEntry::of(&entry)))
    }

    /// Lists the names in the directory `path` of `tree`. An empty path is the top.
    pub fn names_in(&self, tree: ObjectId, path: &str) -> Result<Vec<String>> {
        let found = if path.is_empty() { Some((tree, true)) } else { self.at(tree, path)? };
        let Some((dir, true)) = found else { return Ok(Vec::new()) };
        Ok(Entry::all(dir, &self.load(dir)?).map(|entry| String::from_utf8_lossy(entry.name).into_owned()).collect())
    }

    /// Whether the trees `a` and `b` have different objects at `path`. A change of mode alone does not count.
    pub fn differ_at(&self, a: ObjectId, b: ObjectId, path: &str) -> Result<bool> {
        Ok(a != b && self.at(a, path)? != self.at(b, path)?)
    }

    /// Lists the files whose content or mode differs between two trees, including added and deleted files.
    pub fn changed(&self, old: ObjectId, new: ObjectId) -> Result<BTreeSet<String>> {
        let changes = self.diff(Some(old), Some(new), usize::MAX)?.unwrap_or_default();
        Ok(changes.into_iter().map(|change| change.path).collect())
    }

    /// Compares two trees, or returns `None` once the paths of the changed files and of their directories come to more
    /// than `limit` bytes. A few small trees that contain each other can name billions of files.
    pub fn diff(&self, old: Option<ObjectId>, new: Option<ObjectId>, limit: usize) -> Result<Option<Vec<FileChange>>> {
        let mut bytes_listed = 0;
        let mut changed = Vec::new();
        let mut pending = vec![(String::new(), old, new)];
        while let Some((dir, old_tree, new_tree)) = pending.pop() {
            let old_data = self.load_or_empty(old_tree)?;
            let new_data = self.load_or_empty(new_tree)?;
            let mut old_entries = old_tree.into_iter().flat_map(|id| Entry::all(id, &old_data)).peekable();
            let mut new_entries = new_tree.into_iter().flat_map(|id| Entry::all(id, &new_data)).peekable();
            // Both lists are sorted, so walking them side by side pairs up the entries that have the same name.
            loop {
                let order = match (old_entries.peek(), new_entries.peek()) {
                    (Some(old), Some(new)) => old.in_gits_order(new),
                    (Some(_), None) => Ordering::Less,
                    (None, Some(_)) => Ordering::Greater,
                    (None, None) => break,
                };
                let old = old_entries.next_if(|_| order.is_le());
                let new = new_entries.next_if(|_| order.is_ge());
                if let (Some(old), Some(new)) = (&old, &new)
                    && old.id == new.id
                    && old.mode == new.mode
                {
                    continue;
                }
                let Some(entry) = old.as_ref().or(new.as_ref()) else { continue };
                let path = format!("{dir}{}", String::from_utf8_lossy(entry.name));
                bytes_listed += path.len() + 1;
                if bytes_listed > limit {
                    return Ok(None);
                }
                if entry.is_tree() {
                    pending.push((path + "/", old.map(|entry| entry.id), new.map(|entry| entry.id)));
                } else {
                    let [old, new] = [old, new].map(|entry| entry.as_ref().map(FileEntry::of));
                    changed.push(FileChange { path, old, new });
                }
            }
        }
        Ok(Some(changed))
    }

    /// Says whether the file `current` has the change from `old` to `new`.
    pub fn presence(&self, current: Option<FileEntry>, old: Option<FileEntry>, new: Option<FileEntry>) -> Presence {
        if current == new {
            return Presence::Present;
        }
        if current == old {
            return Presence::Absent;
        }
        let (Some(current), Some(new)) = (current, new) else { return Presence::Overwritten };
        if old.is_some_and(|old| old.mode != new.mode && old.mode == current.mode) {
            return Presence::Absent;
        }
        if !old.into_iter().chain([current, new]).all(FileEntry::is_regular) {
            return Presence::Overwritten;
        }
        match [Some(current), old, Some(new)].map(|file| self.text(file)) {
            [Ok(current), Ok(old), Ok(new)] => presence_in_text(&current, &old, &new),
            texts if texts.contains(&Err(Presence::Unknown)) => Presence::Unknown,
            _ => Presence::Overwritten,
        }
    }

    /// Reads a file as text, and no file as empty text. The error is the answer to give if it cannot be merged as text.
    pub(super) fn text(&self, file: Option<FileEntry>) -> std::result::Result<Vec<u8>, Presence> {
        let Some(FileEntry { id, .. }) = file else { return Ok(Vec::new()) };
        let Ok(Some(object)) = self.repo.object(id, LARGEST_TEXT) else { return Err(Presence::Unknown) };
        object.data_if(Kind::Blob).filter(|bytes| !is_binary(bytes)).ok_or(Presence::Overwritten)
    }
}

/// Builds the error for an object that this clone lacks.
pub(super) fn missing(id: ObjectId) -> Error {
    Error::new(
        Code::Git,
        format!("this clone lacks the object {}", id.short()),
        "run `git fetch --unshallow`, or use a full clone",
    )
}
