//! Notes for an agent about other people's work on its files. A note never denies an edit.

use super::context::Context;
use crate::agent::Told;
use crate::error::Result;
use crate::messages::{Audience, Wording};
use crate::rules::data::flight::Version;
use crate::rules::data::overlap::Overlap;
use crate::rules::data::view::View;
use crate::work::{Changing, CurrentBranch, NameLookup, WorkList};

/// The most branches that one note names.
const MOST_BRANCHES_NAMED: usize = 3;
/// The most files that a note names for one branch.
pub const FILES_NAMED: usize = 3;

/// The branches in flight that an agent should know about.
pub struct BranchNote {
    /// The first few branches, each with those of the agent's files that it changes.
    pub named: Vec<(Version, Vec<String>)>,
    /// How many more branches there are.
    pub more: usize,
    pub wording: Wording,
}

impl BranchNote {
    /// Makes a note about some branches, each with those of the agent's files that it changes. Those with any come
    /// first.
    pub(super) fn new(mut found: Vec<(&Version, Vec<String>)>, wording: Wording) -> Option<Self> {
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

/// What an agent is told about other work in the files of one edit.
#[derive(Default)]
pub struct Notes {
    /// The branches in flight that change the files, if the session has not been told of them.
    pub branches: Option<BranchNote>,
    /// The other worktrees that have changed the files, each with those files, if the session has not been told of
    /// them.
    pub worktrees: Vec<(Version, Vec<String>)>,
    /// The edit's files that any other work changes.
    pub contested: Vec<String>,
}

/// An edit that is going ahead, as far as the notes on it need to know.
pub(super) struct NotedEdit<'e> {
    pub files: Vec<&'e str>,
    /// The overlaps that the policy allows, of which the agent is told anyway.
    pub allowed: &'e [Overlap],
    /// The reservations that have any of the files.
    pub view: &'e View,
    pub told: &'e Told,
    /// Whether the hook is running after the edit.
    pub is_made: bool,
}

impl NotedEdit<'_> {
    /// Finds the other work in the edit's files. This runs before every edit, so it starts git only if some other work
    /// changes one of them.
    pub fn notes(&self, context: &Context<'_>, has_rivals: bool) -> Result<Notes> {
        let checkout = context.checkout()?;
        if !has_rivals && WorkList::has_only_reservations(checkout)? {
            return Ok(Notes::default());
        }
        let viewer = checkout.viewer(NameLookup::IfKnown)?;
        let work = WorkList::read(CurrentBranch::of(checkout)?, self.view, &viewer)?;
        let changing = work.changing(Some(&self.files))?;
        if changing.is_empty() {
            return Ok(Notes::default());
        }
        let wording = Wording::new(checkout, viewer, Audience::Model)?;
        let mut notes = Notes::default();
        notes.contested.extend(changing.iter().flat_map(|other| other.files.iter().cloned()));

        let is_news = |file: &&str| self.allowed.iter().all(|overlap| overlap.wanted != *file);
        let is_on_a_branch = |file: &&str| {
            changing.iter().any(|other| other.version.worktree.is_none() && other.files.iter().any(|own| own == file))
        };
        let on_branches = self.files.iter().copied().filter(is_news).filter(is_on_a_branch);
        let untold: Vec<&str> =
            on_branches.filter(|file| self.told.is_first_time(&branch_topic(file, self.is_made))).collect();
        let mut branches = Vec::new();
        for Changing { version, mut files, .. } in changing {
            files.retain(|file| {
                let is_untold = match &version.worktree {
                    Some(top) => {
                        self.told.is_first_time(&format!("worktree {} {} {file}", self.is_made, top.display()))
                    }
                    None => untold.contains(&file.as_str()),
                };
                is_untold && is_news(&file.as_str())
            });
            match version.worktree {
                _ if files.is_empty() => {}
                Some(_) => notes.worktrees.push((version.clone(), files)),
                None => branches.push((version, files)),
            }
        }
        Ok(Notes { branches: BranchNote::new(branches, wording), ..notes })
    }
}
