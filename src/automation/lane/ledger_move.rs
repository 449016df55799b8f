//! Working out which files change when a record in the ledger is finished.
//!
//! The record's file moves to the folder for landed work, and so does an intent's spec. Markdown links to and from the
//! moved files are updated to match.

use std::collections::BTreeSet;

use crate::automation::ledger::document::Document;
use crate::automation::ledger::finishing::{Move, relinked};
use crate::error::Result;
use crate::git::Repo;
use crate::last_fetch::{DefaultBranch, LedgerDir, SPECS};
use crate::object::ObjectId;
use crate::rules::data::record::{RecordId, canonical};
use crate::rules::data::view::LedgerFile;
use crate::workspace::FILE_LIMIT;

/// A file's old path, its new path and its new content, as [`Repo::tree_with`] takes them.
type FileChange = (String, String, Vec<u8>);

/// The moves of ledger files that belong to finishing one record.
#[derive(Default)]
struct Moves {
    /// The moves that the finishing commit has to make.
    pending: Vec<Move>,
    /// The moves that the lane's own commits have made. Their author may not have updated the links.
    already_made: Vec<Move>,
}

impl Moves {
    /// Adds the move of `file`, which belongs to `ledger_dir`.
    fn add(&mut self, repo: &Repo, default_branch: &DefaultBranch, file: &LedgerFile, ledger_dir: &LedgerDir) {
        if !file.terminal {
            self.pending.push((file.path.clone(), in_folder(&file.path, ledger_dir.terminal[0])));
            return;
        }
        // The lane has moved the file already. The default branch shows which folder it came from.
        let mut possible_old_paths = ledger_dir.open.iter().map(|folder| in_folder(&file.path, folder));
        if let Some(old_path) = possible_old_paths.find(|path| exists_in(repo, default_branch.tree, path)) {
            self.already_made.push((old_path, file.path.clone()));
        }
    }

    /// Returns the path that a file will have after the pending moves.
    fn destination<'a>(&'a self, path: &'a str) -> &'a str {
        match self.pending.iter().find(|(from, _)| from == path) {
            Some((_, to)) => to,
            None => path,
        }
    }
}

/// Lists the changes to `tree` that finish the record. `file` is the record's file, and `content` is its new content.
pub(super) fn files_to_change(
    repo: &Repo,
    tree: ObjectId,
    default_branch: &DefaultBranch,
    record: &RecordId,
    file: &LedgerFile,
    content: &[u8],
) -> Result<Vec<FileChange>> {
    let mut moves = Moves::default();
    if let Some(ledger_dir) = LedgerDir::of(record) {
        moves.add(repo, default_branch, file, ledger_dir);
    }
    if !record.is_issue()
        && let Some(spec) = find_spec(repo, tree, record, &Document::parse(content))?
    {
        moves.add(repo, default_branch, &spec, &SPECS);
    }
    let all_moves = [moves.pending.as_slice(), moves.already_made.as_slice()].concat();

    // The files that may change are the record's own, those that move, and those that mention a moved file's name.
    let mut paths = BTreeSet::from([file.path.clone()]);
    paths.extend(moves.pending.iter().map(|(from, _)| from.clone()));
    let moved_names = Vec::from_iter(all_moves.iter().filter_map(|(from, _)| from.rsplit('/').next()));
    if !moved_names.is_empty() {
        paths.extend(repo.markdown_with(tree, &moved_names)?);
    }

    let mut changes = Vec::new();
    for path in paths {
        let old_content = repo.file_in(tree, &path)?;
        let before_relinking = if path == file.path { content } else { &old_content };
        let new_content = relinked(before_relinking, &path, &all_moves, &|target: &str| exists_in(repo, tree, target));
        let new_path = moves.destination(&path).to_owned();
        if new_content != old_content || new_path != path {
            changes.push((path, new_path, new_content));
        }
    }
    Ok(changes)
}

/// Finds the spec that is finished together with an intent, in any folder of `tree`.
///
/// If the intent has a `spec_id`, only that spec is considered. Otherwise the spec must name the intent. A spec that
/// also names other intents is never chosen, because it has to stay open for them.
fn find_spec(repo: &Repo, tree: ObjectId, record: &RecordId, intent: &Document) -> Result<Option<LedgerFile>> {
    let named_spec = match intent.text("spec_id") {
        Ok(Some(id)) => canonical(&id.to_lowercase(), SPECS.kind),
        _ => None,
    };
    for (id, file) in SPECS.files(repo, tree, None)? {
        if named_spec.as_ref().is_some_and(|named| *named != id) {
            continue;
        }
        let Some(bytes) = repo.object(file.blob, FILE_LIMIT)?.and_then(|object| object.data) else { continue };
        let spec = Document::parse(&bytes);
        let intents = spec.list("intent").unwrap_or_default();
        let names_no_other_intent =
            intents.iter().all(|id| RecordId::parse_in_ledger(&id.to_lowercase()).as_ref() == Some(record));
        let is_linked = !intents.is_empty() || named_spec.is_some();
        if names_no_other_intent && is_linked {
            return Ok(Some(file));
        }
    }
    Ok(None)
}

/// Returns the path that a ledger file would have in a sibling folder. For example, `issues/open/iss-1.md` in the
/// folder `resolved` is `issues/resolved/iss-1.md`.
pub(super) fn in_folder(path: &str, folder: &str) -> String {
    let mut parts = path.rsplitn(3, '/');
    let name = parts.next().unwrap_or_default();
    let ledger_dir = parts.last().unwrap_or_default();
    format!("{ledger_dir}/{folder}/{name}")
}

fn exists_in(repo: &Repo, tree: ObjectId, path: &str) -> bool {
    matches!(repo.find(tree, path), Ok(Some(_)))
}
