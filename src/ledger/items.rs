//! The ledger's files on origin's default branch, read as work items. The work tree is never read.

use std::cell::RefCell;
use std::collections::HashMap;

use once_cell::unsync::OnceCell;

use super::document::Document;
use super::stated_paths;
use crate::claim::data::path::RepoPath;
use crate::claim::data::record::{RecordId, canonical};
use crate::claim::data::view::{LedgerFile, View};
use crate::error::Result;
use crate::git::Repo;
use crate::local::FILE_LIMIT;
use crate::object::{Kind, Object};
use crate::text::{excerpt, quoted};
use crate::view::{DefaultBranch, SPECS};

/// Files loaded at once, which bounds the memory that a ledger of large files takes.
const BATCH: usize = 256;

/// A value, or a sentence that says which file is at fault and how.
pub type Read<T> = std::result::Result<T, String>;

pub struct Item {
    pub record: RecordId,
    pub file: LedgerFile,
    pub facts: Read<Facts>,
}

pub struct Facts {
    pub title: Option<String>,
    pub severity: Option<String>,
    pub category: Option<String>,
    pub blocked_by: Vec<RecordId>,
    /// The key that keeps it from being started: `held` or `decision_needed`.
    pub parked_by: Option<&'static str>,
    /// Why an issue is for a person to start, and never for a drain.
    pub not_for_drains: Option<&'static str>,
    pub footprint: Read<Vec<RepoPath>>,
}

/// Each spec's footprint, by its own id and by the id of its intent.
type Specs = HashMap<String, Read<Vec<RepoPath>>>;

pub struct Ledger<'a> {
    repo: &'a Repo,
    default_branch: DefaultBranch,
    specs: OnceCell<Specs>,
    present: RefCell<HashMap<String, bool>>,
}

impl<'a> Ledger<'a> {
    pub fn new(repo: &'a Repo, default_branch: DefaultBranch) -> Self {
        Self { repo, default_branch, specs: OnceCell::new(), present: RefCell::default() }
    }

    /// The records in the folder `status`, oldest first.
    pub fn folder(&self, view: &View, status: &str) -> Result<Vec<Item>> {
        self.items(view.ledger.iter().filter(|(_, file)| file.status == status).collect())
    }

    pub fn item(&self, view: &View, record: &RecordId) -> Result<Option<Item>> {
        Ok(self.items(view.ledger.get_key_value(record).into_iter().collect())?.pop())
    }

    fn items(&self, files: Vec<(&RecordId, &LedgerFile)>) -> Result<Vec<Item>> {
        let needs_specs = files.iter().any(|(record, _)| !record.is_issue());
        let specs = needs_specs.then(|| self.specs.get_or_try_init(|| self.read_specs())).transpose()?;
        self.each(&files, |record, file, document| {
            let facts = document.and_then(|document| self.facts(record, file, &document, specs));
            Item { record: (*record).clone(), file: file.clone(), facts: facts.map_err(|why| about(file, &why)) }
        })
    }

    fn each<K, T>(
        &self,
        files: &[(K, &LedgerFile)],
        mut read: impl FnMut(&K, &LedgerFile, Read<Document>) -> T,
    ) -> Result<Vec<T>> {
        let mut all = Vec::with_capacity(files.len());
        for batch in files.chunks(BATCH) {
            let blobs: Vec<_> = batch.iter().map(|(_, file)| file.blob).collect();
            for ((key, file), object) in batch.iter().zip(self.repo.objects(&blobs, FILE_LIMIT)?) {
                all.push(read(key, file, document(object)));
            }
        }
        Ok(all)
    }

    fn exists(&self, path: &str) -> bool {
        let mut present = self.present.borrow_mut();
        let look = || self.repo.find(self.default_branch.tree, path).is_ok_and(|found| found.is_some());
        *present.entry(path.to_owned()).or_insert_with(look)
    }

    fn read_specs(&self) -> Result<Specs> {
        let files = SPECS.files(self.repo, self.default_branch.tree, None)?;
        // Backwards, so that an open spec replaces a closed one of the same intent.
        let files: Vec<(&String, &LedgerFile)> = files.iter().rev().map(|(id, file)| (id, file)).collect();
        let mut specs = Specs::new();
        self.each(&files, |id, file, document| {
            let footprint = document.and_then(|document| {
                let intents =
                    document.list("intent")?.iter().filter_map(|id| RecordId::parse_in_ledger(&id.to_lowercase()));
                let paths = stated_paths::packages(&document.body, &|path| self.exists(path));
                specs
                    .extend(intents.map(|intent| (intent.to_string(), paths.clone().map_err(|why| about(file, &why)))));
                paths
            });
            specs.insert((*id).clone(), footprint.map_err(|why| about(file, &why)));
        })?;
        Ok(specs)
    }

    fn facts(&self, record: &RecordId, file: &LedgerFile, document: &Document, specs: Option<&Specs>) -> Read<Facts> {
        // These keys are an issue's. In an intent they may hold anything.
        let word =
            |key| if record.is_issue() { Ok(document.text(key)?.map(str::to_lowercase)) } else { Read::Ok(None) };
        let (parked_by, footprint) = if record.is_issue() {
            let waived = matches!(word("decision_needed").ok().flatten().as_deref(), Some("false" | "no"));
            let paths = stated_paths::found_at(document.list("found_at")?, &|path| self.exists(path));
            let parked = document.has_value("decision_needed")? && !waived;
            (parked.then_some("decision_needed"), paths.map_err(|why| about(file, &why)))
        } else {
            let named = document.text("spec_id")?;
            let key = named.map_or(Some(record.to_string()), |id| canonical(&id.to_lowercase(), SPECS.kind));
            let missing = || match named {
                Some(id) => Err(about(file, &format!("names the spec {}, which is not in the ledger", excerpt(id)))),
                None => Err(about(file, "has no spec_id, and no spec names it")),
            };
            let paths = key.and_then(|key| specs?.get(&key).cloned()).unwrap_or_else(missing);
            (document.has_value("held")?.then_some("held"), paths)
        };
        let not_for_drains = if record.is_issue() && document.has_value("related_intents")? {
            Some("it has related_intents, and goes with those")
        } else {
            word("remedy")
                .ok()
                .flatten()
                .filter(|remedy| remedy.starts_with("waits on"))
                .map(|_| "its remedy waits on something else")
        };
        Ok(Facts {
            not_for_drains,
            title: document.title(record.is_issue()),
            severity: word("severity")?,
            category: word("category")?,
            blocked_by: blockers(document)?,
            parked_by,
            footprint,
        })
    }
}

fn about(file: &LedgerFile, why: &str) -> String {
    format!("{} {why}", quoted(&file.path))
}

fn document(object: Option<Object>) -> Read<Document> {
    let object = object.ok_or("has not been fetched; `git abcd peers` fetches it")?;
    Ok(Document::parse(&object.data_if(Kind::Blob).ok_or("is larger than 1 MiB")?))
}

/// A blocker that cannot be read might be open, so it is a flaw and not ignored.
fn blockers(document: &Document) -> Read<Vec<RecordId>> {
    let words = document.list("blocked_by")?.iter().flat_map(|value| value.split(',')).map(str::trim);
    let id = |word: &str| {
        RecordId::parse_in_ledger(&word.to_lowercase())
            .ok_or_else(|| format!("has {} in blocked_by, which is no record id", excerpt(word)))
    };
    words.filter(|word| !word.is_empty() && !word.eq_ignore_ascii_case("none")).map(id).collect()
}
