//! `git abcd similar`, which looks for work that is the same as this branch's, or as a task that has not begun.

use schemars::JsonSchema;
use serde::Serialize;

use super::conflicts::fetch_work;
use super::context::Context;
use super::in_flight::{LeftOut, is_zero};
use crate::error::{Error, Result};
use crate::last_fetch::freshness::Age;
use crate::messages::{Wording, redact};
use crate::object::ObjectId;
use crate::rules::data::record::RecordId;
use crate::rules::data::sketch::{Aspect, LONGEST_MESSAGE, Sketch};
use crate::rules::similarity::Resemblance;
use crate::text::{excerpt, rfc3339};
use crate::work::{NameLookup, Search};

// The result of `git abcd similar`.
#[derive(Serialize, JsonSchema)]
pub struct Similar {
    /// The closest work, best first.
    pub similar: Vec<SimilarRow>,
    #[serde(flatten)]
    pub left_out: LeftOut,
    /// How many pieces of work were compared without their changes, because this clone lacks those.
    #[serde(skip_serializing_if = "is_zero")]
    pub partly_compared: usize,
    /// The targets whose recent changes were not all looked at.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history_cut_short: Vec<CutShort>,
    pub view: Age,
    /// Whether there was anything to compare: some words, a change, a note or a branch's name.
    #[serde(skip)]
    pub has_question: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct CutShort {
    pub target: String,
    pub changes_read: usize,
}

// One piece of work. For a model, a pull request from a fork has only its number and paths.
#[derive(Serialize, JsonSchema)]
pub struct SimilarRow {
    /// The branch, or `#7` for a pull request from a fork.
    name: Option<String>,
    commit: Option<ObjectId>,
    /// The newest commit's subject, or else the reservation's note.
    subject: Option<String>,
    author: Option<String>,
    updated_at: Option<String>,
    merged: bool,
    /// From 0 to 1.
    score: f64,
    /// Whether it is probably the same work.
    likely: bool,
    evidence: Vec<String>,
    record: Option<RecordId>,
    pull_request: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    worktree: Option<String>,
    #[serde(skip)]
    pub found: Box<Resemblance>,
    #[serde(skip)]
    pub wording: Wording,
}

impl SimilarRow {
    fn new(found: Resemblance, wording: &Wording) -> Self {
        let other = &found.other;
        let quotable = Some(other).filter(|other| wording.may_quote(other));
        Self {
            name: Some(other.name.clone()).filter(|name| !name.is_empty()),
            commit: quotable.and_then(|other| other.commits.first().copied()),
            subject: quotable.map(|other| other.subject.clone()).filter(|subject| !subject.is_empty()),
            author: quotable.and(found.author()).map(str::to_owned),
            updated_at: quotable.map(|other| rfc3339(other.updated_at)),
            merged: found.is_merged,
            score: (f64::from(found.score) * 1000.0).floor() / 1000.0,
            likely: found.is_likely,
            evidence: wording.evidence(&found),
            record: quotable.and_then(|other| other.record().cloned()),
            pull_request: other.pull_request.map(|request| request.number),
            worktree: other.worktree.as_ref().map(|top| redact(&top.to_string_lossy())),
            found: Box::new(found),
            wording: wording.clone(),
        }
    }
}

/// Finds the work that is closest to `words`, or else to this worktree's.
pub fn similar(context: &Context<'_>, words: Option<&str>, offline: bool) -> Result<Similar> {
    words.map(check_words).transpose()?;
    let fetcher = context.fetcher_unless(offline)?;
    let (snapshot, work) = fetch_work(context, fetcher.as_ref(), NameLookup::IfKnown)?;
    let wording = context.wording(&snapshot)?;
    let search = Search { network: fetcher.as_ref().map(|fetcher| &fetcher.network), ..Search::default() };
    let found = work.similar(words, search)?;
    let has_question = found.is_some();
    let found = found.unwrap_or_default();
    let cut_short = found.cut_short.into_iter().map(|(target, changes_read)| CutShort { target, changes_read });
    Ok(Similar {
        similar: found.closest.into_iter().map(|found| SimilarRow::new(found, &wording)).collect(),
        left_out: LeftOut::of(&work)?,
        partly_compared: found.partly_read,
        history_cut_short: cut_short.collect(),
        view: Age::of(snapshot.checkout)?,
        has_question,
    })
}

/// Refuses words that could match nothing, or that would not all be read.
fn check_words(words: &str) -> Result<()> {
    let hint = "describe the task in a line, as in `git abcd similar retry failed uploads`";
    let length = words.chars().count();
    if length > LONGEST_MESSAGE {
        return Err(Error::usage(
            format!("the words have {length} characters, and the limit is {LONGEST_MESSAGE}"),
            hint,
        ));
    }
    if Sketch::of_title(words).tokens(Aspect::Titles).is_empty() {
        return Err(Error::usage(format!("{} has no word to look for", excerpt(words)), hint));
    }
    Ok(())
}
