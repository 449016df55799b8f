//! The files that edit hooks are waiting to reserve. Hooks take turns, and each reserves for all that wait, so
//! that parallel edits cost one or two acts between them.

use std::path::PathBuf;
use std::time::Duration;

use chrono::Utc;
use serde::{Deserialize, Serialize};

use crate::claim::data::lease;
use crate::claim::data::path::RepoPath;
use crate::error::{Code, Error, Result};
use crate::local::Checkout;
use crate::report::safe;
use crate::sys::files::{self, Access, Lock};
use crate::text::Time;

/// In the worktree's own git directory.
const DIR: &str = "abcd-edits";
const FAILURE: &str = "last-failure";

/// One hook's files. They stay after a failure, so that the next hook that gets through takes them too.
#[derive(Serialize, Deserialize)]
pub struct Wanted {
    branch: Option<String>,
    at: Time,
    pub files: Vec<RepoPath>,
    /// Whether the hook has yet to answer. If it has answered and its files are still here, the edit went ahead.
    #[serde(default)]
    pub is_undecided: bool,
    #[serde(skip)]
    path: PathBuf,
}

impl Wanted {
    pub fn post(checkout: &Checkout, files: &[RepoPath]) -> Result<Self> {
        let (repo, at) = (&checkout.repo, Utc::now());
        let path = repo.git_dir.join(DIR).join(format!("{:016x}.json", fastrand::u64(..)));
        let wanted = Self { branch: repo.working_branch()?, at, files: files.to_vec(), is_undecided: true, path };
        wanted.save()?;
        Ok(wanted)
    }

    fn save(&self) -> Result<()> {
        files::replace(&self.path, serde_json::json!(self).to_string().as_bytes(), 0o644)
    }

    /// Records that the edit goes ahead with its files unreserved, so that a later hook reserves them.
    pub fn leave_for_later(self) -> Result<()> {
        Self { is_undecided: false, ..self }.save()
    }

    pub fn take_turn(checkout: &Checkout, patience: Duration) -> Result<Lock> {
        Lock::take(
            &checkout.repo.git_dir.join(DIR).join("turn"),
            Access::Exclusive,
            patience,
            &checkout.runner().deadline,
        )
    }

    /// All that is wanted on the same branch, this included. What is another branch's, or old, is thrown away.
    pub fn with_others(&self, checkout: &Checkout) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for path in files::entries(&checkout.repo.git_dir.join(DIR))
            .into_iter()
            .filter(|path| path.extension().is_some_and(|end| end == "json"))
        {
            match files::read(&path)?.and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok()) {
                Some(other) if other.branch == self.branch && other.at > self.at - lease::DEFAULT => {
                    all.push(Self { path, ..other })
                }
                _ => files::remove(&path)?,
            }
        }
        Ok(all)
    }

    /// For a client whose model can be told only after the edit.
    pub fn note_failure(checkout: &Checkout, cause: &Error) -> Result<()> {
        let words = serde_json::json!((safe(&cause.message), safe(&cause.hint), cause.needs_person)).to_string();
        files::replace(&checkout.repo.git_dir.join(DIR).join(FAILURE), words.as_bytes(), 0o644)
    }

    pub fn clear_failure(checkout: &Checkout) -> Result<()> {
        files::remove(&checkout.repo.git_dir.join(DIR).join(FAILURE))
    }

    pub fn last_failure(checkout: &Checkout) -> Option<Error> {
        let bytes = files::read(&checkout.repo.git_dir.join(DIR).join(FAILURE)).ok()??;
        let (message, hint, needs_person): (String, String, bool) = serde_json::from_slice(&bytes).ok()?;
        Some(Error { needs_person, ..Error::new(Code::NotHeld, message, hint) })
    }

    pub fn settle(&self) -> Result<()> {
        files::remove(&self.path)
    }
}
