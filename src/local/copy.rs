//! What makes a checkout one copy: its key, and its notes of what it has confirmed.

use std::io;
use std::time::Duration;

use super::state::{LocalState, ROOT};
use crate::claim::data::holder::CopyKey;
use crate::claim::data::record::RecordId;
use crate::error::{OnFile, Result};
use crate::git::{Repo, digest};
use crate::object::ObjectId;
use crate::sys::files::{self, Access, Lock, PRIVATE};

const SHARED_KEY: &str = "reservation/copy-key";
/// Stands in when the shared key cannot be trusted.
const OWN_KEY: &str = "git-abcd/copy-key";
/// In the worktree's git directory: the key that is its own. Tools copy ignored files into new worktrees, key and all.
const BINDING: &str = "abcd-copy";
/// Says that the key is bound to some git directory, so that a copy is known for one wherever it is taken.
const BOUND_MARK: &str = "git-abcd/bound";
pub const CLAIMS: &str = "git-abcd/claims";

impl LocalState {
    fn key_file(&self) -> Result<&'static str> {
        // Once in use the stand-in stays, or untracking the shared key would turn this into another copy.
        Ok(if self.read(OWN_KEY)?.is_none() && self.is_trusted(SHARED_KEY)? { SHARED_KEY } else { OWN_KEY })
    }

    /// The key in the state, which may have been copied from another worktree.
    fn stored_key(&self) -> Result<Option<CopyKey>> {
        if !self.top().join(ROOT).exists() {
            return Ok(None);
        }
        let name = self.key_file()?;
        self.read(name)?
            .map(|text| CopyKey::parse(&text).ok_or_else(|| self.damaged(name, "it holds no copy key")))
            .transpose()
    }

    fn bound_key(&self) -> Result<Option<CopyKey>> {
        Ok(files::read(&self.git_dir.join(BINDING))?
            .and_then(|bytes| CopyKey::parse(String::from_utf8_lossy(&bytes).trim())))
    }

    /// Whether `key`, which is in the state, is another worktree's.
    fn is_copied(&self, key: &CopyKey) -> Result<bool> {
        // In this order, because the mark is written last.
        let is_marked = self.read(BOUND_MARK)? == Some(fingerprint(key));
        if self.bound_key()?.as_ref() == Some(key) {
            return Ok(false);
        }
        if is_marked {
            return Ok(true);
        }
        // 0.1.0 and the Go tool bind no key. Of the worktrees that have it, it is the one's whose file is oldest.
        let Ok(repo) = Repo::open(&self.runner, self.top()) else { return Ok(false) };
        let having = Self::all(&repo)?
            .into_iter()
            .filter(|state| state.stored_key().is_ok_and(|found| found.as_ref() == Some(key)));
        let first = having.min_by_key(|state| {
            // Hard links are of one age, and their directories are not.
            let file = state.key_file().ok().map(|name| state.locate(name));
            let born = file.map(|file| (files::created_at(&file), file.parent().and_then(files::created_at)));
            (state.bound_key().ok().flatten().as_ref() != Some(key), born)
        });
        Ok(first.is_some_and(|first| first.git_dir != self.git_dir))
    }

    /// This copy's key, if it has ever acted.
    pub fn copy_key(&self) -> Result<Option<CopyKey>> {
        match self.stored_key()? {
            Some(key) if self.is_copied(&key)? => self.bound_key(),
            key => Ok(key),
        }
    }

    /// Makes state that was copied from another worktree this one's: its own key, and none of the other's claims.
    pub(super) fn disown_if_copied(&self) -> Result<()> {
        let is_copied = || self.stored_key().ok().flatten().map_or(Ok(false), |key| self.is_copied(&key));
        if !is_copied()? {
            return Ok(());
        }
        let _lock = Lock::take(
            &self.git_dir.join("abcd-copy.flock"),
            Access::Exclusive,
            Duration::from_secs(30),
            &self.runner.deadline,
        )?;
        if is_copied()? {
            for name in self.list(CLAIMS).iter().map(|name| format!("{CLAIMS}/{name}")) {
                if self.is_trusted(&name)? {
                    files::remove(&self.locate(&name))?;
                }
            }
            let key = self.bound_key()?.map_or_else(|| self.draw_key(), Ok)?;
            files::replace(&self.git_dir.join(BINDING), &stored(&key), PRIVATE)?;
            files::replace(&self.locate(self.key_file()?), &stored(&key), PRIVATE)?;
        }
        Ok(())
    }

    pub fn draw_key(&self) -> Result<CopyKey> {
        let mut random = [0; 16];
        getrandom::fill(&mut random)
            .map_err(|cause| io::Error::other(cause.to_string()))
            .on_file("draw a key for", self.top())?;
        Ok(CopyKey::from_random(random))
    }

    /// This copy's key, bound to its worktree. Two first runs at once end with the same one.
    pub fn ensure_copy_key(&self) -> Result<CopyKey> {
        let name = self.key_file()?;
        let path = self.writable(name)?;
        if self.stored_key()?.is_none() {
            files::create(&path, &stored(&self.draw_key()?))?;
        }
        let key = self.stored_key()?.ok_or_else(|| self.damaged(name, "it is not a file"))?;
        if self.bound_key()?.as_ref() != Some(&key) {
            files::replace(&self.git_dir.join(BINDING), &stored(&key), PRIVATE)?;
        }
        if self.read(BOUND_MARK)? != Some(fingerprint(&key)) && self.is_trusted(BOUND_MARK)? {
            self.write(BOUND_MARK, &fingerprint(&key))?;
        }
        Ok(key)
    }

    /// The commit that the copy last confirmed for `record`.
    pub fn confirmed(&self, copy: &CopyKey, record: &RecordId) -> Result<Option<ObjectId>> {
        Ok(self.read(&note_file(copy, record))?.and_then(|text| text.parse().ok()))
    }

    pub fn note_confirmed(&self, copy: &CopyKey, record: &RecordId, commit: Option<ObjectId>) -> Result<()> {
        match commit {
            Some(id) => self.write(&note_file(copy, record), &id.to_string()),
            None => self.remove(&note_file(copy, record)),
        }
    }
}

/// Stands for a key where the key itself must not.
fn fingerprint(copy: &CopyKey) -> String {
    digest(copy.stored_form().as_bytes()).map(|id| id.short()).unwrap_or_default()
}

/// Under a name of the copy's own, which committed state cannot have taken.
fn note_file(copy: &CopyKey, record: &RecordId) -> String {
    format!("git-abcd/confirmed/{}.{}", record.as_str(), fingerprint(copy))
}

fn stored(key: &CopyKey) -> Vec<u8> {
    format!("{}\n", key.stored_form()).into_bytes()
}
