//! Where a branch's commits come from, which decides whether its code may be run.
//!
//! An author's address proves nothing, because anybody can write any. Nor does a local branch, because checking out a
//! pull request makes one. Only this clone's reflogs show which commits were made here.

use std::collections::HashSet;

use super::list::WorkList;
use crate::error::Result;
use crate::git::{ReflogEntry, Remote, Repo};
use crate::last_fetch::read_commit;
use crate::object::ObjectId;
use crate::rules::data::flight::Version;
use crate::text::Time;

/// Who made a branch's unmerged commits. If several did, this is the one who is trusted least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    ThisClone,
    /// Somebody who can push to the shared remote.
    Colleague,
    Stranger,
}

/// What the reflogs say was made in this clone.
pub struct Provenance<'w, 'a> {
    work: &'w WorkList<'a>,
    /// The commits whose changes were first committed here.
    written: HashSet<ObjectId>,
    /// The author and the author date of each of those, which a copy keeps.
    signatures: HashSet<(String, Time)>,
    /// The commits that were made here from others, as by a rebase.
    copied: HashSet<ObjectId>,
}

fn signature(repo: &Repo, id: ObjectId) -> Result<Option<(String, Time)>> {
    Ok(read_commit(repo, id)?.map(|commit| (commit.author.email.clone(), commit.authored_at)))
}

impl<'w, 'a> Provenance<'w, 'a> {
    /// Reads the reflog of each local branch, and of each worktree.
    pub fn read(work: &'w WorkList<'a>) -> Result<Self> {
        let repo = &work.checkout.repo;
        let mut logs = Vec::new();
        for (name, _) in repo.refs(&Remote::head(""))? {
            logs.push(repo.moves_of(Some(&name))?);
        }
        for local in work.all().filter_map(|piece| piece.local.as_ref()) {
            logs.push(local.branch.checkout.repo.moves_of(None)?);
        }
        let mut found = Self { work, written: HashSet::new(), signatures: HashSet::new(), copied: HashSet::new() };
        for log in &logs {
            let mut previous = None;
            for entry in log.iter().rev() {
                found.add(entry, previous)?;
                previous = Some(entry.commit);
            }
        }
        for &id in &found.written {
            found.signatures.extend(signature(repo, id)?);
        }
        Ok(found)
    }

    /// Notes what one move of a ref has made. The ref was at `previous` before.
    fn add(&mut self, entry: &ReflogEntry, previous: Option<ObjectId>) -> Result<()> {
        let (command, detail) = entry.action.split_once(": ").unwrap_or((&entry.action, ""));
        let is_merge =
            (command.starts_with("merge ") || command.starts_with("pull")) && detail.starts_with("Merge made by");
        let amends_own = command == "commit (amend)" && previous.is_some_and(|old| self.written.contains(&old));
        if is_merge || amends_own || ["commit", "commit (initial)", "commit (merge)", "revert"].contains(&command) {
            self.written.insert(entry.commit);
        } else if command.ends_with("(finish)")
            && let Some((_, onto)) = detail.rsplit_once(" onto ")
        {
            // Only the worktree's log has each commit of a rebase, and that goes when the worktree is removed.
            let repo = &self.work.checkout.repo;
            let rebased = onto.parse().ok().and_then(|onto| repo.commits_of(entry.commit, &[onto]).ok());
            self.copied.extend(rebased.unwrap_or_default());
        } else if ["commit (amend)", "commit (cherry-pick)", "cherry-pick"].contains(&command) {
            self.copied.insert(entry.commit);
        }
        Ok(())
    }

    /// Says who made those commits of `branch` that are not `merged` here already.
    pub fn origin_of(&self, branch: &Version, merged: &[ObjectId]) -> Result<Origin> {
        let merges = self.work.merges()?;
        let repo = &merges.checkout.repo;
        let mut foreign = Vec::new();
        for &id in branch.commits.iter().filter(|id| !merged.contains(id) && !self.written.contains(id)) {
            let is_own_copy =
                self.copied.contains(&id) && signature(repo, id)?.is_some_and(|of| self.signatures.contains(&of));
            foreign.extend((!is_own_copy).then_some(id));
        }
        if foreign.is_empty() {
            return Ok(Origin::ThisClone);
        }
        let mut pushed = Vec::new();
        for other in merges.branches.all()? {
            pushed.extend((!merges.branches.is_gone(&other.name)?).then_some(other.commit));
        }
        let unpushed = repo.commits_of(branch.tip, &pushed)?;
        let is_from_outside = branch.is_from_fork || foreign.iter().any(|id| unpushed.contains(id));
        Ok(if is_from_outside { Origin::Stranger } else { Origin::Colleague })
    }
}
