//! Where the ledger keeps each kind of record.

use crate::claim::data::record::{RecordId, RecordKind};
use crate::claim::data::view::LedgerFile;
use crate::error::Result;
use crate::git::Repo;
use crate::object::ObjectId;

/// One kind of record in the ledger. A file's folder is its status.
pub struct LedgerDir {
    pub kind: &'static str,
    pub dir: &'static str,
    pub open: &'static [&'static str],
    /// The first is where landed work goes.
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
    pub fn of(record: &RecordId) -> Option<&'static Self> {
        match record.kind() {
            RecordKind::Issue => Some(&ISSUES),
            RecordKind::Intent => Some(&INTENTS),
            _ => None,
        }
    }

    /// The files named `<id>[-<slug>].md` under the root tree `tree`, by canonical id, the terminal
    /// ones last. `only` spares the work of listing other numbers.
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
                    found.push((
                        id,
                        LedgerFile { status, terminal: self.terminal.contains(&status), path, blob: entry.id },
                    ));
                }
            })?;
        }
        Ok(found)
    }

    /// One record's file under `tree`. LedgerFile as both open and terminal, it is terminal.
    pub fn file_of(repo: &Repo, tree: ObjectId, record: &RecordId) -> Result<Option<LedgerFile>> {
        let Some(ledger_dir) = Self::of(record) else { return Ok(None) };
        let files = ledger_dir.files(repo, tree, Some(record.number()))?;
        Ok(files.into_iter().rfind(|(id, _)| id == record.as_str()).map(|(_, file)| file))
    }

    fn id_in(&self, file_name: &str) -> Option<String> {
        let stem = file_name.strip_suffix(".md")?;
        let end = stem.match_indices('-').nth(1).map_or(stem.len(), |(at, _)| at);
        crate::claim::data::record::canonical(&stem[..end], self.kind)
    }
}
