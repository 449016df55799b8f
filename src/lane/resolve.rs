//! The commit by which a lane finishes its record once it is merged.

use super::stored::Lane;
use super::{Lanes, worktree};
use crate::claim::record::{RecordId, RecordKind};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::object::ObjectId;
use crate::report::Event;
use crate::view::{DefaultBranch, LedgerDir};

/// What closes a record that has no ledger file. Such an issue's number is the forge's.
pub(super) fn closing_words(record: &RecordId) -> String {
    match record.kind() {
        RecordKind::Issue => format!("Fixes #{}", record.number()),
        RecordKind::Ticket => format!("Fixes {record}"),
        _ => format!("Resolves: {record}"),
    }
}

impl Lanes<'_> {
    /// Makes that commit unless the lane has it. Returns the lane's head, with nothing unsaved.
    pub(super) fn resolve_record(&self, lane: &mut Lane, repo: &Repo) -> Result<ObjectId> {
        let (record, head) = (lane.record.clone(), worktree::head(lane, repo)?);
        let default_branch = DefaultBranch::require(self.checkout())?;
        let tree = repo.head_tree()?;
        // The identity is the one that reserves, because git's own may be a machine's, or made up from the host's name.
        let commit = |message: String| repo.commit_index(self.session.authorship(), &message);
        match LedgerDir::file_of(repo, tree, &record)?.zip(LedgerDir::of(&record)) {
            Some((file, _)) if file.terminal => {}
            Some((file, ledger_dir)) => {
                let (folder, name) = (ledger_dir.terminal[0], file.path.rsplit('/').next().unwrap_or_default());
                let moved =
                    repo.tree_with_move(tree, file.blob, &file.path, &format!("{}/{folder}/{name}", ledger_dir.dir))?;
                // An earlier try may have ended between staging the move and committing it.
                if repo.index_tree().ok() != Some(moved) {
                    worktree::settled_head(lane, repo)?;
                    repo.stage_tree(head, moved)?;
                }
                commit(format!("Move {record} to {folder}\n"))?;
                self.log(lane, Event::CommittedMove { record, folder });
            }
            // Closing words would not finish it, and would close the forge's issue of that number.
            None if LedgerDir::file_of(repo, default_branch.tree, &record)?.is_some() => {
                return Err(Error::new(
                    Code::Lane,
                    format!("{record} has a ledger file on {default_branch} that the lane lacks"),
                    format!("run `git merge {default_branch}` in the lane, or restore the file, then land again"),
                ));
            }
            None if self
                .checkout()
                .tracker()?
                .closed_by(&repo.messages(head, default_branch.commit)?)
                .contains(&record) => {}
            None => {
                worktree::settled_head(lane, repo)?;
                commit(format!("Finish {record}\n\n{}\n", closing_words(&record)))?;
                self.log(lane, Event::CommittedClosingWords(closing_words(&record)));
            }
        }
        worktree::settled_head(lane, repo)
    }
}
