//! The copy key, and the notes on which reservation commits have been confirmed.
//!
//! Each worktree or clone has a random copy key, which it writes into its reservations. That tells them from the same
//! person's reservations elsewhere. The key is *bound* to the worktree: it is kept in the worktree's git directory,
//! with a note of where that directory is, so that a copy of the whole clone does not pass for the original.
//!
//! The Go tool keeps its key among the worktree's files. So a key that it made there is adopted, and a key that we make
//! is written there once.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::home::Home;
use super::state::{CLAIMS, CONFIRMED, LocalState, damaged, write_line};
use crate::error::{Code, Error, OnFile, Result};
use crate::git::{Repo, digest, git_dir_of, original_of};
use crate::object::ObjectId;
use crate::rules::data::holder::CopyKey;
use crate::rules::data::record::RecordId;
use crate::sys::files;
use crate::sys::lock::{Access, Lock};
use crate::sys::os_string;
use crate::text::quoted;

/// The file in the worktree's git directory that has its key.
const BINDING: &str = "abcd-copy";
/// The file in the local state that has the [`Home`] of the git directory.
const HOME: &str = "home";
/// The Go tool's file for the key, among the worktree's files.
const SHARED_KEY: &str = "reservation/copy-key";
/// Where releases up to 0.3.0 kept the key if git tracked [`SHARED_KEY`].
pub(super) const FALLBACK_KEY: &str = "git-abcd/copy-key";
/// The file in which 0.2.0 and 0.3.0 noted, beside the key, that it was bound to some worktree.
const BOUND_MARK: &str = "git-abcd/bound";
/// How many bytes of a key that we draw are random. The rest are a hash of those, by which such a key is recognised
/// when it has been copied to another clone with the ignored files.
const RANDOM_BYTES: usize = 12;

impl LocalState {
    /// Returns this worktree's key, or `None` if it has never needed one. Nothing is written.
    pub fn copy_key(&self) -> Result<Option<CopyKey>> {
        match bound_key(&self.git_dir)? {
            Some(key) if self.is_copied(&key)? || original_of(self.top()).is_some() => Ok(None),
            Some(key) => Ok(Some(key)),
            None => self.unbound_key(),
        }
    }

    /// Returns this worktree's key, after creating and binding it if necessary. Two processes that do this at once end
    /// up with the same key.
    pub fn ensure_copy_key(&self) -> Result<CopyKey> {
        if let Some(original) = original_of(self.top()) {
            let message = format!(
                "this is a copy of the worktree {}, and shares its branch and its index",
                quoted(&original.to_string_lossy())
            );
            return Err(Error::new(
                Code::Setup,
                message,
                "reserve there, or make another worktree with `git worktree add`",
            ));
        }
        let home_file = self.writable(HOME)?;
        let _lock = self.lock_key()?;
        let key = match self.copy_key()? {
            Some(key) => key,
            None => self.make_key()?,
        };
        self.bind(&key, &home_file)?;
        if let Some(note) = self.place_note(&key).filter(|_| self.is_linked()) {
            let top = self.top().as_os_str().as_encoded_bytes();
            if files::read(&note)?.as_deref() != Some(top) {
                files::replace(&note, top, 0o644)?;
            }
        }
        Ok(key)
    }

    /// Whether this worktree has a key, and the Go tool's file for it has been cleaned away.
    pub(super) fn has_lost_shared_key(&self) -> bool {
        self.git_dir.join(BINDING).exists() && !self.in_worktree.locate(SHARED_KEY).exists()
    }

    /// Takes the lock under which the key may change.
    pub(super) fn lock_key(&self) -> Result<Lock> {
        let path = self.git_dir.join("abcd-copy.flock");
        Lock::take(&path, Access::Exclusive, Duration::from_secs(30), &self.runner.deadline)
    }

    /// Whether the git directory, which has `key`, is a copy of the one that the key was bound to.
    fn is_copied(&self, key: &CopyKey) -> Result<bool> {
        let Some(earlier) = self.read_json::<Home>(HOME)? else { return Ok(false) };
        let has_key = |git_dir: &Path| bound_key(git_dir).is_ok_and(|found| found.as_ref() == Some(key));
        Ok(Home::of(&self.git_dir)?.is_copy_of(&earlier, has_key))
    }

    /// If the clone is a copy of another, gives this worktree a key of its own, and deletes the local claims that came
    /// with the copy.
    pub(super) fn disown_if_copied(&self) -> Result<()> {
        let is_copied = || bound_key(&self.git_dir)?.map_or(Ok(false), |key| self.is_copied(&key));
        if !is_copied()? {
            return Ok(());
        }
        let _lock = self.lock_key()?;
        // Another process may have done the job while this one waited for the lock.
        if is_copied()? {
            files::remove_all(&self.locate(CLAIMS))?;
            self.bind(&self.make_key()?, &self.locate(HOME))?;
        }
        Ok(())
    }

    /// Makes a new key for this worktree, and leaves it for the Go tool.
    fn make_key(&self) -> Result<CopyKey> {
        let key = self.draw_key()?;
        if let Err(cause) = self.in_worktree.write(SHARED_KEY, key.stored_form()) {
            tracing::debug!("the key was not written for the Go tool: {cause}");
        }
        Ok(key)
    }

    /// Stores `key` in the git directory, and then notes where that is. What is stored already is not written again.
    fn bind(&self, key: &CopyKey, home_file: &Path) -> Result<()> {
        let home = serde_json::json!(Home::of(&self.git_dir)?).to_string();
        for (path, text) in [(self.git_dir.join(BINDING).as_path(), key.stored_form()), (home_file, &home)] {
            if files::read_trimmed(path)?.as_deref() != Some(text) {
                write_line(path, text)?;
            }
        }
        Ok(())
    }

    /// Makes a new random key, without storing it.
    pub fn draw_key(&self) -> Result<CopyKey> {
        let mut random = [0; RANDOM_BYTES];
        getrandom::fill(&mut random)
            .map_err(|cause| io::Error::other(cause.to_string()))
            .on_file("make a key for", self.top())?;
        Ok(key_from(random))
    }

    /// Reads the key among the worktree's files, which may have been copied from another worktree.
    fn key_in_worktree(&self) -> Result<Option<(CopyKey, PathBuf)>> {
        for name in [FALLBACK_KEY, SHARED_KEY] {
            if let Some(key) = self.in_worktree.read(name)?.and_then(|text| CopyKey::parse(&text)) {
                return Ok(Some((key, self.in_worktree.locate(name))));
            }
        }
        Ok(None)
    }

    /// Returns the key that the Go tool or 0.1.0 made in this very worktree. Neither binds its keys.
    fn unbound_key(&self) -> Result<Option<CopyKey>> {
        let Some((key, _)) = self.key_in_worktree()? else { return Ok(None) };
        if was_drawn_by_us(&key) || self.in_worktree.read(BOUND_MARK)? == Some(fingerprint(&key)) {
            return Ok(None);
        }
        // If several worktrees have the key, its owner is the one that has bound it, or else the one whose file is
        // oldest.
        let mut candidates = Vec::new();
        for top in Repo::open(&self.runner, self.top())?.work_trees() {
            let Some(state) = Repo::open(&self.runner, &top).ok().and_then(|repo| Self::as_it_is(&repo)) else {
                continue;
            };
            if bound_key(&state.git_dir).is_ok_and(|bound| bound.as_ref() == Some(&key)) {
                return Ok((state.git_dir == self.git_dir).then_some(key));
            }
            if let Ok(Some((found, file))) = state.key_in_worktree()
                && found == key
            {
                // Hard links to one file have the same age, so the age of the directory breaks a tie.
                candidates.push((files::created_at(&file), file.parent().and_then(files::created_at), state.git_dir));
            }
        }
        let owner = candidates.into_iter().min();
        Ok(owner.is_none_or(|(.., git_dir)| git_dir == self.git_dir).then_some(key))
    }

    /// Binds the key among the worktree's files, if it is this worktree's. Returns false if it is another's. The caller
    /// must hold [`Self::lock_key`].
    pub(super) fn adopt_key_in_worktree(&self) -> Result<bool> {
        let own = self.copy_key()?;
        if let Some(key) = &own {
            self.bind(key, &self.locate(HOME))?;
        }
        Ok(self.key_in_worktree()?.is_none_or(|(found, _)| Some(found) == own))
    }

    /// Returns the file that says where the linked worktree with `key` is. It is in the clone's shared state, so that
    /// it outlasts the worktree.
    fn place_note(&self, key: &CopyKey) -> Option<PathBuf> {
        Some(self.place_notes()?.join(fingerprint(key)))
    }

    fn place_notes(&self) -> Option<PathBuf> {
        let common_dir = if self.is_linked() { self.git_dir.parent()?.parent()? } else { &self.git_dir };
        Some(common_dir.join("abcd/worktrees"))
    }

    /// Whether any worktree of this clone that had a key has been removed.
    pub fn has_removed_worktrees(&self) -> bool {
        self.place_notes().iter().flat_map(|dir| files::entries(dir)).any(|note| self.removed_by(&note).is_some())
    }

    /// Deletes the notes on removed worktrees. It keeps those for `still_named`, the keys that reservations still have.
    pub fn forget_removed_worktrees<'k>(&self, still_named: impl Iterator<Item = &'k CopyKey>) -> Result<()> {
        let mut notes = Vec::from_iter(self.place_notes().iter().flat_map(|dir| files::entries(dir)));
        notes.retain(|note| self.removed_by(note).is_some());
        let kept: Vec<PathBuf> = still_named.filter_map(|key| self.place_note(key)).collect();
        notes.iter().filter(|note| !kept.contains(note)).try_for_each(|note| files::remove(note))
    }

    /// Returns the place in a note, unless the worktree that the note is for is still there. Agents' clients often make
    /// a new worktree in the place of an old one.
    fn removed_by(&self, note: &Path) -> Option<PathBuf> {
        let top = PathBuf::from(os_string(files::read(note).ok()??));
        let is_another = |git_dir: PathBuf| {
            bound_key(&git_dir).is_ok_and(|key| key.is_none_or(|key| !note.ends_with(fingerprint(&key))))
        };
        (!top.exists() || git_dir_of(&top).is_some_and(is_another)).then_some(top)
    }

    /// Returns where this clone had a linked worktree with `key`, if that worktree has been removed.
    pub fn removed_worktree(&self, key: &CopyKey) -> Option<PathBuf> {
        self.removed_by(&self.place_note(key)?)
    }

    /// Returns the reservation commit that was last confirmed for `record` under the key `copy`.
    pub fn confirmed(&self, copy: &CopyKey, record: &RecordId) -> Result<Option<ObjectId>> {
        Ok(self.read(&note_file(copy, record))?.and_then(|text| text.parse().ok()))
    }

    /// Lists the records for which a commit has been confirmed under the key `copy`.
    pub fn confirmed_records(&self, copy: &CopyKey) -> Vec<RecordId> {
        let suffix = format!(".{}", fingerprint(copy));
        self.list(CONFIRMED).iter().filter_map(|name| RecordId::parse(name.strip_suffix(&suffix)?)).collect()
    }

    /// Saves the commit that was confirmed for `record`. `None` deletes the note.
    pub fn note_confirmed(&self, copy: &CopyKey, record: &RecordId, commit: Option<ObjectId>) -> Result<()> {
        match commit {
            Some(id) => self.write(&note_file(copy, record), &id.to_string()),
            None => self.remove(&note_file(copy, record)),
        }
    }
}

/// Returns a short hash of a key, for use where the key itself must not appear.
fn fingerprint(copy: &CopyKey) -> String {
    digest(copy.stored_form().as_bytes()).map(|id| id.short()).unwrap_or_default()
}

/// Returns the name of the note on `record`. It includes the key's hash, so that it means nothing in a copy of the
/// clone.
fn note_file(copy: &CopyKey, record: &RecordId) -> String {
    format!("{CONFIRMED}/{}.{}", record.as_str(), fingerprint(copy))
}

/// Reads the key that is bound to a git directory.
fn bound_key(git_dir: &Path) -> Result<Option<CopyKey>> {
    let path = git_dir.join(BINDING);
    let Some(text) = files::read_trimmed(&path)? else { return Ok(None) };
    CopyKey::parse(&text).map(Some).ok_or_else(|| damaged(&path, "it does not contain this worktree's key"))
}

/// Makes a key from its random part.
fn key_from(random: [u8; RANDOM_BYTES]) -> CopyKey {
    let hash = digest(&random);
    let mut bytes = random.into_iter().chain(hash.iter().flat_map(|hash| hash.as_bytes()).copied());
    CopyKey::from_random(std::array::from_fn(|_| bytes.next().unwrap_or_default()))
}

/// Whether [`LocalState::draw_key`] made this key. If so, it has been bound to some worktree from the start.
fn was_drawn_by_us(key: &CopyKey) -> bool {
    let random = key.stored_form().get(..2 * RANDOM_BYTES).and_then(|digits| hex::FromHex::from_hex(digits).ok());
    random.is_some_and(|random| key_from(random) == *key)
}
