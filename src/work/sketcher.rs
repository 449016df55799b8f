//! Reading a piece of work into a [`Sketch`], within bounds, and keeping the sketches of committed work on disk.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::describe::MOST_PATH_BYTES;
use super::pieces::Piece;
use super::source::Source;
use crate::error::Result;
use crate::git::digest;
use crate::last_fetch::{ATTRIBUTES, FileEntry, Merges};
use crate::object::ObjectId;
use crate::rules::data::record::{RecordId, RecordKind};
use crate::rules::data::shared::is_bookkeeping;
use crate::rules::data::sketch::Sketch;
use crate::sys::files;

/// The directory in the clone's shared state that has the sketches.
pub const SKETCHES_DIR: &str = "sketches-v1";
/// The most sketches that are kept.
const MOST_KEPT: usize = 2000;
/// The most messages, paths, files and bytes that are read of one piece of work.
const MOST_MESSAGES: usize = 30;
const MOST_PATHS: usize = 500;
const MOST_FILES: usize = 50;
const MOST_BYTES: usize = 2 << 20;

/// A file's path, with its old and its new version.
type ChangedFile = (String, [Source; 2]);

/// A sketch, with what could not be read for it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Reading {
    pub sketch: Sketch,
    /// The objects that this clone lacks, as a partial clone does.
    pub missing: BTreeSet<ObjectId>,
}

pub(super) struct Sketcher<'m, 'a> {
    merges: &'m Merges<'a>,
    dir: PathBuf,
    /// What every kept sketch depends on besides its own work: this program, and the top `.gitattributes`.
    common_key: String,
    has_written: Cell<bool>,
    /// Whether each path that has been asked about is left out.
    left_out: RefCell<BTreeMap<String, bool>>,
}

impl<'m, 'a> Sketcher<'m, 'a> {
    pub fn new(merges: &'m Merges<'a>) -> Self {
        let attributes = merges.default_target().and_then(|target| merges.trees.at(target.tree, ATTRIBUTES).ok()?);
        Self {
            merges,
            dir: merges.checkout.repo.shared_state().join(SKETCHES_DIR),
            common_key: format!("{} {attributes:?}", env!("CARGO_PKG_VERSION")),
            has_written: Cell::new(false),
            left_out: RefCell::default(),
        }
    }

    /// Returns the file for a piece's sketch. Only committed work has one.
    fn file_for(&self, piece: &Piece<'_>) -> Option<PathBuf> {
        let Piece { version, note, trees: Some(trees), on_disk: None, .. } = piece else { return None };
        let key = format!("{} {:?}", self.common_key, (trees, &version.commits, &version.name, note));
        Some(self.dir.join(digest(key.as_bytes())?.to_string()))
    }

    /// Returns a piece's sketch without spellings, or `None` if that would take long and `may_take_long` is false.
    pub fn recall(&self, piece: &Piece<'_>, may_take_long: bool) -> Result<Option<Reading>> {
        let Some(file) = self.file_for(piece) else { return self.read(piece).map(Some) };
        let kept = serde_json::from_slice::<Reading>(&std::fs::read(&file).unwrap_or_default()).ok();
        let kept = kept.filter(|kept| kept.missing.iter().all(|&id| self.lacks(id)));
        if kept.is_some() || !may_take_long {
            return Ok(kept);
        }
        let reading = self.read(piece)?;
        // A sketch that cannot be kept only makes the next command slower.
        let is_kept = serde_json::to_vec(&reading).is_ok_and(|bytes| files::replace(&file, &bytes, 0o644).is_ok());
        self.has_written.set(self.has_written.get() || is_kept);
        Ok(Some(reading))
    }

    /// Reads a piece of work afresh.
    pub fn read(&self, piece: &Piece<'_>) -> Result<Reading> {
        let mut reading = Reading::default();
        let sketch = &mut reading.sketch;
        sketch.has_changes = !piece.is_empty();
        title_in_name(piece).iter().chain(&piece.note).for_each(|title| sketch.add_title(title));
        let files = self.changed_files(piece, &mut reading.missing)?;
        // A subject such as "Update README.md" says no more than the path does.
        let is_file = |word: &str| files.iter().any(|(path, _)| path == word || path.rsplit('/').next() == Some(word));
        for &id in piece.version.commits.iter().rev().take(MOST_MESSAGES) {
            if let Some(commit) = self.merges.checkout.repo.commit(id)?.filter(|commit| commit.parents.len() < 2) {
                sketch.add_message(&String::from_utf8_lossy(&commit.message), is_file);
            }
        }
        self.add_changes(&mut reading, files);
        Ok(reading)
    }

    /// Adds the changes in `files` to a reading. Once the limits are reached, it adds only their paths.
    fn add_changes(&self, Reading { sketch, missing }: &mut Reading, files: Vec<ChangedFile>) {
        let mut bytes_read = 0;
        for (at, (path, sources)) in files.into_iter().enumerate() {
            if at >= MOST_FILES || bytes_read >= MOST_BYTES || !sketch.has_room() {
                sketch.add_path(&path);
                continue;
            }
            let texts = sources.map(|source| {
                let text = source.text(&self.merges.checkout.repo);
                if let (None, Source::Blob(Some(id))) = (&text, source)
                    && self.lacks(id)
                {
                    missing.insert(id);
                }
                text
            });
            bytes_read += texts.iter().flatten().map(String::len).sum::<usize>();
            match texts {
                [Some(old), Some(new)] if old == new && !old.is_empty() => {}
                [Some(old), Some(new)] if says_it_is_generated(&old) || says_it_is_generated(&new) => {}
                [Some(old), Some(new)] => {
                    sketch.add_path(&path);
                    sketch.add_change(&path, &old, &new);
                }
                _ => sketch.add_path(&path),
            }
        }
    }

    fn lacks(&self, id: ObjectId) -> bool {
        matches!(self.merges.checkout.repo.object(id, 0), Ok(None))
    }

    /// Lists the files that a piece of work changes, apart from shared files, changelogs and the like.
    fn changed_files(&self, piece: &Piece<'_>, missing: &mut BTreeSet<ObjectId>) -> Result<Vec<ChangedFile>> {
        let trees = &self.merges.trees;
        let Some([start, tree]) = piece.trees else { return Ok(Vec::new()) };
        let blob = |file: Option<FileEntry>| Source::Blob(file.filter(|file| file.is_blob()).map(|file| file.id));
        let Ok(committed) = trees.diff(Some(start), Some(tree), MOST_PATH_BYTES) else {
            missing.insert(tree);
            return Ok(Vec::new());
        };
        let mut files = BTreeMap::new();
        for change in committed.unwrap_or_default() {
            // The upper part of a stack may have merged the target in.
            if piece.version.outline.as_ref().ok().is_none_or(|outline| outline.reach.contains(&change.path)) {
                files.insert(change.path, [blob(change.old), blob(change.new)]);
            }
        }
        if let Some((top, uncommitted)) = piece.on_disk {
            // A worktree may have any number of untracked files, and they must not crowd out the rest.
            let (untracked, tracked): (Vec<_>, Vec<_>) = uncommitted.iter().partition(|change| change.is_untracked());
            for change in tracked.into_iter().take(MOST_PATHS).chain(untracked.into_iter().take(MOST_FILES / 2)) {
                let path = change.path();
                let new = if change.is_deleted() { Source::Blob(None) } else { Source::Disk(top.join(&path)) };
                files.insert(path.clone(), [blob(trees.file(start, &path)?), new]);
            }
        }
        let mut files: Vec<_> = files.into_iter().filter(|(path, _)| !is_bookkeeping(path)).take(MOST_PATHS).collect();
        let mut left_out = self.left_out.borrow_mut();
        let new: Vec<&String> =
            files.iter().map(|(path, _)| path).filter(|path| !left_out.contains_key(*path)).collect();
        let shared = self.merges.checkout.shared_among(&new)?;
        left_out.extend(new.into_iter().map(|path| (path.clone(), shared.contains(path))));
        files.retain(|(path, _)| left_out.get(path) == Some(&false));
        Ok(files)
    }
}

impl Drop for Sketcher<'_, '_> {
    fn drop(&mut self) {
        if self.has_written.get() {
            files::keep_newest(&self.dir, MOST_KEPT);
        }
    }
}

/// Returns the part of a branch's name that says what the work is. A fork's branch is known only by a number.
fn title_in_name(piece: &Piece<'_>) -> Option<String> {
    let version = &piece.version;
    if version.is_from_fork || !piece.is_on_own_branch() {
        return None;
    }
    // What comes before a slash is a person or a kind of work.
    let name = version.name.rsplit('/').next()?;
    // A ticket is recognised by its capitals, which a branch's name may lack.
    let ticket = version.ticket.as_ref().filter(|ticket| ticket.kind() != RecordKind::Wip).map(RecordId::as_str);
    Some(match ticket {
        Some(ticket) => name.replace(&ticket.to_lowercase(), &ticket.to_uppercase()),
        None => name.to_owned(),
    })
}

/// Whether a file begins with one of the marks that generators leave.
fn says_it_is_generated(text: &str) -> bool {
    text.lines().take(5).any(|line| line.contains(concat!("@", "generated")) || line.contains("DO NOT EDIT"))
}
