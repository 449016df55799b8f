//! Notes for an agent about other people's work on its files. A note never denies an edit.

use super::context::Context;
use crate::agent::Told;
use crate::claim::data::flight::BranchInFlight;
use crate::claim::data::view::View;
use crate::error::Result;
use crate::flight::InFlight;
use crate::report::{Audience, Wording};
use crate::work::{CurrentBranch, NameLookup};

/// The most branches that one note names.
const MOST_BRANCHES_NAMED: usize = 3;
/// The most files that a note names for one branch.
pub const FILES_NAMED: usize = 3;

/// The branches in flight that an agent should know about.
pub struct BranchNote {
    /// The first few branches, each with those of the agent's files that it changes.
    pub named: Vec<(BranchInFlight, Vec<String>)>,
    /// How many more branches there are.
    pub more: usize,
    pub wording: Wording,
}

impl BranchNote {
    /// Makes a note about `rivals`. Those that change any of `files` come first.
    pub(super) fn new(rivals: &[&BranchInFlight], files: &[&str], wording: Wording) -> Option<Self> {
        let changed_by = |branch: &BranchInFlight| {
            Vec::from_iter(files.iter().filter(|file| branch.changes(file)).map(|file| (*file).to_owned()))
        };
        let mut found = Vec::from_iter(rivals.iter().map(|&branch| (branch, changed_by(branch))));
        found.sort_by_key(|(_, files)| files.is_empty());
        let more = found.split_off(found.len().min(MOST_BRANCHES_NAMED)).len();
        let named = Vec::from_iter(found.into_iter().map(|(branch, files)| (branch.clone(), files)));
        (!named.is_empty()).then_some(Self { named, more, wording })
    }
}

/// Returns the topic under which a session is told about the branches that change `file`.
///
/// Gemini shows a note before an edit only to the person, and one after it only to the model. So those count apart.
pub(super) fn branch_topic(file: &str, is_made: bool) -> String {
    format!("branches {is_made} {file}")
}

/// Finds the rival branches that change any of `files`, unless the session has been told about that file. This runs
/// before every edit, so it starts no git process.
pub(super) fn branches_changing(
    context: &Context<'_>,
    mut files: Vec<&str>,
    told: &Told,
    is_made: bool,
) -> Result<Option<BranchNote>> {
    let checkout = context.checkout()?;
    // Reading every reservation would be slow, and a note has no use for them.
    let view = View::default();
    let in_flight = InFlight::read(checkout, &view, false)?;
    files.retain(|file| {
        in_flight.branches.iter().any(|branch| branch.changes(file)) && !told.has(&branch_topic(file, is_made))
    });
    if files.is_empty() {
        return Ok(None);
    }
    let shared = checkout.shared_among(&files)?;
    files.retain(|file| !shared.contains(file));

    let changes_any = |branch: &BranchInFlight, files: &[&str]| files.iter().any(|file| branch.changes(file));
    let mut rivals = in_flight.rivals_of(&CurrentBranch::of(checkout)?, &view, |branch| changes_any(branch, &files))?;
    files.retain(|file| {
        rivals.iter().any(|branch| branch.changes(file)) && told.is_first_time(&branch_topic(file, is_made))
    });
    rivals.retain(|branch| changes_any(branch, &files));
    let wording = Wording::new(checkout, checkout.viewer(NameLookup::CopyOnly)?, Audience::Model)?;
    Ok(BranchNote::new(&rivals, &files, wording))
}
