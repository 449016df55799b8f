//! Reading the ledger's files as work items. They come from the remote's default branch, and never from the work tree.

use std::cell::RefCell;
use std::collections::HashMap;

use once_cell::unsync::OnceCell;

use super::document::Document;
use super::stated_paths;
use crate::error::Result;
use crate::git::Repo;
use crate::last_fetch::{DefaultBranch, SPECS};
use crate::object::{Kind, Object};
use crate::rules::data::path::RepoPath;
use crate::rules::data::record::{RecordId, canonical};
use crate::rules::data::view::{LedgerFile, View};
use crate::text::{excerpt, quoted};
use crate::workspace::FILE_LIMIT;

/// How many files are loaded at once. This bounds the memory that a ledger of large files takes.
const BATCH_SIZE: usize = 256;

/// A value that was read from the ledger, or a sentence that says which file is at fault and how.
pub type Read<T> = std::result::Result<T, String>;

/// An issue or an intent in the ledger.
pub struct Item {
    pub record: RecordId,
    pub file: LedgerFile,
    /// What the file says. A faulty file spoils only its own item.
    pub facts: Read<Facts>,
}

impl Item {
    /// Returns the paths that the ledger gives for this item. There are none if they cannot be read.
    pub(super) fn stated_paths(&self) -> &[RepoPath] {
        match &self.facts {
            Ok(Facts { footprint: Ok(paths), .. }) => paths,
            _ => &[],
        }
    }
}

/// What a record's file says about whether, and where, to work on it.
pub struct Facts {
    pub title: Option<String>,
    /// An issue's severity, in lower case. An intent has none.
    pub severity: Option<String>,
    /// An issue's category, in lower case. An intent has none.
    pub category: Option<String>,
    /// The records that must be finished first.
    pub blocked_by: Vec<RecordId>,
    /// The key that keeps the record from being started: `held` in an intent, or `decision_needed` in an issue.
    pub parked_by: Option<&'static str>,
    /// The reason why only a person may start this issue, and never a drain.
    pub not_for_drains: Option<&'static str>,
    /// The paths to reserve. An issue gives them in `found_at`, and an intent in its spec.
    pub footprint: Read<Vec<RepoPath>>,
}

/// The paths of each spec. A spec is listed under its own id, and under the id of each intent that it names.
type SpecPaths = HashMap<String, Read<Vec<RepoPath>>>;

/// Reads the ledger at one commit of the default branch.
pub struct Ledger<'a> {
    repo: &'a Repo,
    default_branch: DefaultBranch,
    /// The specs are read when the first intent needs them.
    spec_paths: OnceCell<SpecPaths>,
    /// The answers that [`Self::exists`] has given so far.
    exists_cache: RefCell<HashMap<String, bool>>,
}

impl<'a> Ledger<'a> {
    pub fn new(repo: &'a Repo, default_branch: DefaultBranch) -> Self {
        Self { repo, default_branch, spec_paths: OnceCell::new(), exists_cache: RefCell::default() }
    }

    /// Reads the records in the folder `status`, oldest first.
    pub fn folder(&self, view: &View, status: &str) -> Result<Vec<Item>> {
        let files = Vec::from_iter(view.ledger.iter().filter(|(_, file)| file.status == status));
        self.items(&files)
    }

    /// Reads one record. Returns `None` if it has no file in the ledger.
    pub fn item(&self, view: &View, record: &RecordId) -> Result<Option<Item>> {
        let Some(file) = view.ledger.get_key_value(record) else { return Ok(None) };
        Ok(self.items(&[file])?.pop())
    }

    fn items(&self, files: &[(&RecordId, &LedgerFile)]) -> Result<Vec<Item>> {
        let has_intents = files.iter().any(|(record, _)| !record.is_issue());
        let no_specs = SpecPaths::new();
        let specs = if has_intents { self.spec_paths.get_or_try_init(|| self.read_specs())? } else { &no_specs };
        let mut items = Vec::with_capacity(files.len());
        self.for_each_document(files, |record, file, document| {
            let facts = match document {
                Ok(document) if record.is_issue() => self.issue_facts(file, &document),
                Ok(document) => intent_facts(record, file, &document, specs),
                Err(why) => Err(why),
            };
            items.push(Item { record: record.clone(), file: file.clone(), facts: naming_file(file, facts) });
        })?;
        Ok(items)
    }

    /// Loads and parses `files` in batches, and calls `visit` for each of them in order.
    fn for_each_document<Id>(
        &self,
        files: &[(&Id, &LedgerFile)],
        mut visit: impl FnMut(&Id, &LedgerFile, Read<Document>),
    ) -> Result<()> {
        for batch in files.chunks(BATCH_SIZE) {
            let blobs = Vec::from_iter(batch.iter().map(|(_, file)| file.blob));
            let objects = self.repo.objects(&blobs, FILE_LIMIT)?;
            for ((id, file), object) in batch.iter().zip(objects) {
                visit(id, file, parse_blob(object));
            }
        }
        Ok(())
    }

    /// Whether the default branch has a file or a directory at `path`.
    fn exists(&self, path: &str) -> bool {
        let look_up = || self.repo.find(self.default_branch.tree, path).is_ok_and(|found| found.is_some());
        *self.exists_cache.borrow_mut().entry(path.to_owned()).or_insert_with(look_up)
    }

    fn read_specs(&self) -> Result<SpecPaths> {
        let files = SPECS.files(self.repo, self.default_branch.tree, None)?;
        // Open specs are listed first. They are read last, so that they replace a closed spec of the same intent.
        let files = Vec::from_iter(files.iter().rev().map(|(id, file)| (id, file)));
        let mut specs = SpecPaths::new();
        self.for_each_document(&files, |id, file, document| {
            let (intents, paths) = match document.and_then(|document| self.read_spec(&document)) {
                Ok(spec) => spec,
                Err(why) => (Vec::new(), Err(why)),
            };
            let paths = naming_file(file, paths);
            for intent in intents {
                specs.insert(intent.to_string(), paths.clone());
            }
            specs.insert(id.clone(), paths);
        })?;
        Ok(specs)
    }

    /// Returns the intents that a spec names, and the spec's paths.
    fn read_spec(&self, spec: &Document) -> Read<(Vec<RecordId>, Read<Vec<RepoPath>>)> {
        let named = spec.list("intent")?;
        let intents = named.iter().filter_map(|id| RecordId::parse_in_ledger(&id.to_lowercase())).collect();
        let paths = stated_paths::packages(&spec.body, &|path| self.exists(path));
        Ok((intents, paths))
    }

    fn issue_facts(&self, file: &LedgerFile, issue: &Document) -> Read<Facts> {
        let paths = stated_paths::found_at(issue.list("found_at")?, &|path| self.exists(path));
        let parked_by = needs_decision(issue)?.then_some("decision_needed");
        let not_for_drains = why_not_for_drains(issue)?;
        Ok(Facts {
            title: issue.title(true),
            severity: lowercase_text(issue, "severity")?,
            category: lowercase_text(issue, "category")?,
            blocked_by: blockers(issue)?,
            parked_by,
            not_for_drains,
            footprint: naming_file(file, paths),
        })
    }
}

/// Reads an intent. Keys such as `severity` belong to issues and may contain anything here, so they are not read.
fn intent_facts(record: &RecordId, file: &LedgerFile, intent: &Document, specs: &SpecPaths) -> Read<Facts> {
    let footprint = intent_paths(record, file, intent.text("spec_id")?, specs);
    let parked_by = intent.has_value("held")?.then_some("held");
    Ok(Facts {
        title: intent.title(false),
        severity: None,
        category: None,
        blocked_by: blockers(intent)?,
        parked_by,
        not_for_drains: None,
        footprint,
    })
}

/// Returns the paths of an intent's spec. That is the spec in `spec_id`, or else a spec that names the intent.
fn intent_paths(record: &RecordId, file: &LedgerFile, spec_id: Option<&str>, specs: &SpecPaths) -> Read<Vec<RepoPath>> {
    let key = match spec_id {
        Some(id) => canonical(&id.to_lowercase(), SPECS.kind),
        None => Some(record.to_string()),
    };
    if let Some(paths) = key.and_then(|key| specs.get(&key)) {
        return paths.clone();
    }
    let why = match spec_id {
        Some(id) => format!("names the spec {}, which is not in the ledger", excerpt(id)),
        None => "has no spec_id, and no spec names it".to_owned(),
    };
    naming_file(file, Err(why))
}

/// Whether an issue has a `decision_needed` with any value other than `false` or `no`.
fn needs_decision(issue: &Document) -> Read<bool> {
    let value = lowercase_text(issue, "decision_needed").unwrap_or_default();
    let says_no = matches!(value.as_deref(), Some("false" | "no"));
    Ok(issue.has_value("decision_needed")? && !says_no)
}

/// Returns the reason why only a person may start an issue, if there is one.
fn why_not_for_drains(issue: &Document) -> Read<Option<&'static str>> {
    if issue.has_value("related_intents")? {
        return Ok(Some("it has related_intents, and goes with those"));
    }
    match lowercase_text(issue, "remedy") {
        Ok(Some(remedy)) if remedy.starts_with("waits on") => Ok(Some("its remedy waits on something else")),
        _ => Ok(None),
    }
}

/// Reads `blocked_by`. An entry that is not an id is an error, because it might stand for a record that is still open.
fn blockers(document: &Document) -> Read<Vec<RecordId>> {
    let mut blockers = Vec::new();
    for value in document.list("blocked_by")? {
        for entry in value.split(',').map(str::trim) {
            if entry.is_empty() || entry.eq_ignore_ascii_case("none") {
                continue;
            }
            match RecordId::parse_in_ledger(&entry.to_lowercase()) {
                Some(id) => blockers.push(id),
                None => return Err(format!("has {} in blocked_by, which is not an id", excerpt(entry))),
            }
        }
    }
    Ok(blockers)
}

fn lowercase_text(document: &Document, key: &str) -> Read<Option<String>> {
    Ok(document.text(key)?.map(str::to_lowercase))
}

/// Puts the file's path in front of an error such as "has no found_at", which makes it a full sentence.
fn naming_file<T>(file: &LedgerFile, result: Read<T>) -> Read<T> {
    result.map_err(|why| format!("{} {why}", quoted(&file.path)))
}

/// Parses a ledger file's blob. The object is `None` if this clone does not have it.
fn parse_blob(object: Option<Object>) -> Read<Document> {
    let object = object.ok_or("has not been fetched; `git abcd peers` fetches it")?;
    let bytes = object.data_if(Kind::Blob).ok_or("is larger than 1 MiB")?;
    Ok(Document::parse(&bytes))
}
