//! Where the ledger keeps each kind of record.

use crate::error::Result;
use crate::git::Repo;
use crate::object::ObjectId;
use crate::rules::data::record::{RecordId, RecordKind};
use crate::rules::data::view::LedgerFile;

/// The directory for one kind of record in the ledger. It has a folder for each status, so an open issue is a file such
/// as `.abcd/work/issues/open/iss-42-retry.md`.
pub struct LedgerDir {
    /// What the ids of this kind start with, such as `iss`.
    pub kind: &'static str,
    /// The directory's path from the root of the repository.
    pub dir: &'static str,
    /// The folders for records that are not finished.
    pub open: &'static [&'static str],
    /// The folders for finished records. Landing a lane moves its record to the first of them.
    pub terminal: &'static [&'static str],
}

pub const ISSUES: LedgerDir =
    LedgerDir { kind: "iss", dir: ".abcd/work/issues", open: &["open"], terminal: &["resolved", "wontfix"] };
pub const INTENTS: LedgerDir = LedgerDir {
    kind: "itd",
    dir: ".abcd/development/intents",
    open: &["drafts", "planned", "disciplines"],
    terminal: &["shipped", "superseded"],
};
pub const SPECS: LedgerDir =
    LedgerDir { kind: "spc", dir: ".abcd/development/specs", open: &["open"], terminal: &["closed"] };

impl LedgerDir {
    /// Returns the directory for an issue or an intent, and `None` for any other record.
    pub fn of(record: &RecordId) -> Option<&'static Self> {
        match record.kind() {
            RecordKind::Issue => Some(&ISSUES),
            RecordKind::Intent => Some(&INTENTS),
            _ => None,
        }
    }

    /// Lists the files named `<id>[-<slug>].md` under the root tree `tree`, each with its canonical id. Finished
    /// records come last. To save time, `only` skips the files whose names lack that number.
    pub fn files(&self, repo: &Repo, tree: ObjectId, only: Option<&str>) -> Result<Vec<(String, LedgerFile)>> {
        let mut found = Vec::new();
        let Some(dir) = repo.find(tree, self.dir)? else { return Ok(found) };
        for &status in self.open.iter().chain(self.terminal) {
            let Some(folder) = repo.find(dir, status)? else { continue };
            repo.each_entry(folder, |entry| {
                let name = String::from_utf8_lossy(entry.name);
                if entry.is_file()
                    && only.is_none_or(|number| name.contains(number))
                    && let Some(id) = self.id_in(&name)
                {
                    let path = format!("{}/{status}/{name}", self.dir);
                    let terminal = self.terminal.contains(&status);
                    found.push((id, LedgerFile { status, terminal, path, blob: entry.id }));
                }
            })?;
        }
        Ok(found)
    }

    /// Finds one record's file under the root tree `tree`. If the record has both an open and a finished file, the
    /// finished one is returned.
    pub fn file_of(repo: &Repo, tree: ObjectId, record: &RecordId) -> Result<Option<LedgerFile>> {
        let Some(ledger_dir) = Self::of(record) else { return Ok(None) };
        let files = ledger_dir.files(repo, tree, Some(record.number()))?;
        Ok(files.into_iter().rfind(|(id, _)| id == record.as_str()).map(|(_, file)| file))
    }

    /// Returns the canonical id that a file's name starts with: `iss-42` for `iss-42-retry.md`.
    fn id_in(&self, file_name: &str) -> Option<String> {
        let stem = file_name.strip_suffix(".md")?;
        let end = stem.match_indices('-').nth(1).map_or(stem.len(), |(at, _)| at);
        crate::rules::data::record::canonical(&stem[..end], self.kind)
    }
}
