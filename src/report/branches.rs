//! Describing work in flight to a particular reader.

use super::wording::Wording;
use crate::claim::data::flight::BranchInFlight;
use crate::claim::data::record::RecordId;
use crate::error::{Code, Error};
use crate::text::{excerpt, span};

impl Wording {
    /// Whether the reader may see the text that the author of `branch` wrote. Anybody can open a pull request from a
    /// fork, so a model is given only its number and its paths.
    pub fn may_quote(&self, branch: &BranchInFlight) -> bool {
        !(branch.is_from_fork && self.is_for_model())
    }

    /// Names a piece of work, such as `"fix-retry"`, `"fix-retry" (#7)` or `pull request #7 (may be closed)`.
    pub fn branch_name(&self, branch: &BranchInFlight) -> String {
        let name = if self.is_for_model() { excerpt(&branch.name) } else { self.audience.name(&branch.name) };
        let Some(request) = branch.pull_request else { return name };
        match (branch.is_from_fork, request.is_known_open) {
            (true, true) => format!("pull request #{}", request.number),
            (true, false) => format!("pull request #{} (may be closed)", request.number),
            (false, true) => format!("{name} (#{})", request.number),
            (false, false) => format!("{name} (#{}, may be closed)", request.number),
        }
    }

    /// Says how long ago a branch had its last commit, such as `updated 3h ago`.
    pub fn moved(&self, branch: &BranchInFlight) -> String {
        format!("updated {} ago", span(self.now - branch.updated_at.min(self.now)))
    }

    /// Describes a piece of work in a few words, such as `"fix-retry" by "Ann", updated 3h ago`.
    pub fn branch(&self, branch: &BranchInFlight) -> String {
        let name = self.branch_name(branch);
        if !self.may_quote(branch) {
            return name;
        }
        let author = branch
            .authors
            .first()
            .map(|author| format!(" by {}", self.audience.short_name(&author.name)))
            .unwrap_or_default();
        format!("{name}{author}, {}", self.moved(branch))
    }

    /// Says that somebody is already working on `record`.
    pub fn ticket_in_flight(&self, record: &RecordId, branch: &BranchInFlight) -> String {
        format!("{record} already has unmerged work: {}", self.branch(branch))
    }

    /// Builds the refusal of a ticket whose work is in flight on somebody else's branch.
    pub fn refuse_in_flight(&self, record: &RecordId, branch: &BranchInFlight) -> Error {
        let hint = format!(
            "to continue that work, run `git fetch {} && git switch {}` and reserve there; \
             to start again beside it, add `--allow-overlap --note <why>`",
            self.remote,
            shell_words::quote(&branch.name)
        );
        Error::new(Code::InFlight, self.ticket_in_flight(record, branch), hint).for_person_to_decide()
    }
}
