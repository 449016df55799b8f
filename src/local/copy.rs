//! What makes a checkout one copy: its key, and its notes of what it has confirmed.

use super::state::{LocalState, ROOT};
use crate::claim::holder::CopyKey;
use crate::claim::record::RecordId;
use crate::error::{OnFile, Result};
use crate::git::digest;
use crate::object::ObjectId;
use crate::sys::files;

const SHARED_KEY: &str = "reservation/copy-key";
/// Stands in when the shared key cannot be trusted.
const OWN_KEY: &str = "git-abcd/copy-key";

impl LocalState {
    fn key_file(&self) -> Result<&'static str> {
        // Once in use the stand-in stays, or untracking the shared key would turn this into another copy.
        Ok(if self.read(OWN_KEY)?.is_none() && self.is_trusted(SHARED_KEY)? { SHARED_KEY } else { OWN_KEY })
    }

    /// This copy's key, if it has ever acted.
    pub fn copy_key(&self) -> Result<Option<CopyKey>> {
        if !self.top().join(ROOT).exists() {
            return Ok(None);
        }
        let name = self.key_file()?;
        self.read(name)?
            .map(|text| CopyKey::parse(&text).ok_or_else(|| self.damaged(name, "it holds no copy key")))
            .transpose()
    }

    /// This copy's key. Two first runs at once end with the same one.
    pub fn ensure_copy_key(&self) -> Result<CopyKey> {
        if let Some(key) = self.copy_key()? {
            return Ok(key);
        }
        let name = self.key_file()?;
        let path = self.writable(name)?;
        let mut random = [0; 16];
        getrandom::fill(&mut random)
            .map_err(|cause| std::io::Error::other(cause.to_string()))
            .on_file("draw a key for", &path)?;
        files::create(&path, format!("{}\n", CopyKey::from_random(random).stored_form()).as_bytes())?;
        self.copy_key()?.ok_or_else(|| self.damaged(name, "it is not a file"))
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
