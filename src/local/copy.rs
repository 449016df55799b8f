//! The copy key, and the notes on which reservation commits have been confirmed.
//!
//! Each worktree or clone has a random copy key, which it writes into its reservations. That tells them from the same
//! person's reservations elsewhere. The key is in the local state, which git ignores, and some tools copy ignored files
//! into new worktrees. So the key is also *bound*: written to the worktree's git directory, which is not copied. A key
//! that is bound elsewhere is recognised as copied, and replaced.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use super::state::{LocalState, ROOT};
use crate::claim::data::holder::CopyKey;
use crate::claim::data::record::RecordId;
use crate::error::{OnFile, Result};
use crate::git::{Repo, digest};
use crate::object::ObjectId;
use crate::sys::files::{self, Access, Lock, PRIVATE};
use crate::sys::os_string;

/// The usual file for the key, which the Go tool uses too.
const SHARED_KEY: &str = "reservation/copy-key";
/// The file for the key when [`SHARED_KEY`] cannot be trusted, for example because somebody committed it.
const FALLBACK_KEY: &str = "git-abcd/copy-key";
/// The file in the worktree's git directory that has the key that really is this worktree's.
const BINDING: &str = "abcd-copy";
/// The file in the local state that says that its key has been bound. It is copied along with the key, so the key is
/// recognised as copied even in another clone.
const BOUND_MARK: &str = "git-abcd/bound";
/// The directory of local claims, which keep apart the agents that share a worktree.
pub const CLAIMS: &str = "git-abcd/claims";

impl LocalState {
    /// Returns the name of the file that the key is kept in.
    fn key_file(&self) -> Result<&'static str> {
        // Once the fallback is in use, it stays. Otherwise untracking the usual file would change the worktree's key.
        Ok(if self.read(FALLBACK_KEY)?.is_none() && self.is_trusted(SHARED_KEY)? { SHARED_KEY } else { FALLBACK_KEY })
    }

    /// Reads the key in the local state, which may have been copied from another worktree.
    fn stored_key(&self) -> Result<Option<CopyKey>> {
        if !self.top().join(ROOT).exists() {
            return Ok(None);
        }
        let name = self.key_file()?;
        let Some(text) = self.read(name)? else { return Ok(None) };
        let key = CopyKey::parse(&text).ok_or_else(|| self.damaged(name, "it does not contain this worktree's key"))?;
        Ok(Some(key))
    }

    /// Reads the key in the worktree's git directory.
    fn bound_key(&self) -> Result<Option<CopyKey>> {
        let Some(bytes) = files::read(&self.git_dir.join(BINDING))? else { return Ok(None) };
        Ok(CopyKey::parse(String::from_utf8_lossy(&bytes).trim()))
    }

    /// Whether `key`, which is in the state, is another worktree's.
    fn is_copied(&self, key: &CopyKey) -> Result<bool> {
        // The mark is read first, because it is written last. In the other order, a key that another process is binding
        // right now could seem marked but not bound.
        let is_marked = self.read(BOUND_MARK)? == Some(fingerprint(key));
        if self.bound_key()?.as_ref() == Some(key) {
            return Ok(false);
        }
        if is_marked {
            return Ok(true);
        }
        // Version 0.1.0 and the Go tool do not bind keys. Among the worktrees that have this key, its owner is the one
        // that has bound it, or else the one whose file is oldest.
        let Ok(repo) = Repo::open(&self.runner, self.top()) else { return Ok(false) };
        let with_this_key = Self::all(&repo)?
            .into_iter()
            .filter(|state| state.stored_key().is_ok_and(|found| found.as_ref() == Some(key)));
        let owner = with_this_key.min_by_key(|state| {
            // Hard links to one file have the same age, so the age of the directory breaks a tie.
            let file = state.key_file().ok().map(|name| state.locate(name));
            let created_at = file.map(|file| (files::created_at(&file), file.parent().and_then(files::created_at)));
            let is_unbound = state.bound_key().ok().flatten().as_ref() != Some(key);
            (is_unbound, created_at)
        });
        Ok(owner.is_some_and(|owner| owner.git_dir != self.git_dir))
    }

    /// Returns this worktree's key, or `None` if it has never needed one. Nothing is written.
    pub fn copy_key(&self) -> Result<Option<CopyKey>> {
        match self.stored_key()? {
            Some(key) if self.is_copied(&key)? => self.bound_key(),
            key => Ok(key),
        }
    }

    /// If the state was copied from another worktree, gives it this worktree's own key and deletes the local claims
    /// that came with it.
    pub(super) fn disown_if_copied(&self) -> Result<()> {
        let is_copied = || match self.stored_key() {
            Ok(Some(key)) => self.is_copied(&key),
            _ => Ok(false),
        };
        if !is_copied()? {
            return Ok(());
        }
        let _lock = Lock::take(
            &self.git_dir.join("abcd-copy.flock"),
            Access::Exclusive,
            Duration::from_secs(30),
            &self.runner.deadline,
        )?;
        // Another process may have done the job while this one waited for the lock.
        if is_copied()? {
            for name in self.list(CLAIMS).iter().map(|name| format!("{CLAIMS}/{name}")) {
                if self.is_trusted(&name)? {
                    files::remove(&self.locate(&name))?;
                }
            }
            let key = match self.bound_key()? {
                Some(key) => key,
                None => self.draw_key()?,
            };
            files::replace(&self.git_dir.join(BINDING), &key_file_content(&key), PRIVATE)?;
            files::replace(&self.locate(self.key_file()?), &key_file_content(&key), PRIVATE)?;
        }
        Ok(())
    }

    /// Makes a new random key, without storing it.
    pub fn draw_key(&self) -> Result<CopyKey> {
        let mut random = [0; 16];
        getrandom::fill(&mut random)
            .map_err(|cause| io::Error::other(cause.to_string()))
            .on_file("make a key for", self.top())?;
        Ok(CopyKey::from_random(random))
    }

    /// Returns this worktree's key, after creating and binding it if necessary. Two processes that do this at once end
    /// up with the same key.
    pub fn ensure_copy_key(&self) -> Result<CopyKey> {
        let name = self.key_file()?;
        let path = self.writable(name)?;
        if self.stored_key()?.is_none() {
            files::create(&path, &key_file_content(&self.draw_key()?))?;
        }
        let key = self.stored_key()?.ok_or_else(|| self.damaged(name, "it is not a file"))?;
        if self.bound_key()?.as_ref() != Some(&key) {
            files::replace(&self.git_dir.join(BINDING), &key_file_content(&key), PRIVATE)?;
        }
        if self.read(BOUND_MARK)? != Some(fingerprint(&key)) && self.is_trusted(BOUND_MARK)? {
            self.write(BOUND_MARK, &fingerprint(&key))?;
        }
        if let Some(note) = self.place_note(&key).filter(|_| self.is_linked()) {
            let top = self.top().as_os_str().as_encoded_bytes();
            if files::read(&note)?.as_deref() != Some(top) {
                files::replace(&note, top, 0o644)?;
            }
        }
        Ok(key)
    }

    fn is_linked(&self) -> bool {
        self.git_dir.join("commondir").exists()
    }

    /// Returns the file that says where the linked worktree with `key` is. It is in the clone's shared state, so that it
    /// outlasts the worktree.
    fn place_note(&self, key: &CopyKey) -> Option<PathBuf> {
        let common_dir = if self.is_linked() { self.git_dir.parent()?.parent()? } else { &self.git_dir };
        Some(common_dir.join("abcd/worktrees").join(fingerprint(key)))
    }

    /// Returns where this clone had a linked worktree with `key`, if that worktree has been removed.
    pub fn removed_worktree(&self, key: &CopyKey) -> Option<PathBuf> {
        let top = PathBuf::from(os_string(files::read(&self.place_note(key)?).ok()??));
        (!top.exists()).then_some(top)
    }

    /// Returns the reservation commit that was last confirmed for `record` under the key `copy`.
    pub fn confirmed(&self, copy: &CopyKey, record: &RecordId) -> Result<Option<ObjectId>> {
        Ok(self.read(&note_file(copy, record))?.and_then(|text| text.parse().ok()))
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

/// Returns the name of the note on `record`. It includes the key's hash, so that a committed file will not have it.
fn note_file(copy: &CopyKey, record: &RecordId) -> String {
    format!("git-abcd/confirmed/{}.{}", record.as_str(), fingerprint(copy))
}

fn key_file_content(key: &CopyKey) -> Vec<u8> {
    format!("{}\n", key.stored_form()).into_bytes()
}
