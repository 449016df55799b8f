//! Telling a duplicate from work that resembles ours for a known reason: a stack, a copy, a revert or a follow-up.

use std::rc::Rc;

use super::pieces::{Piece, Stage};
use crate::error::Result;
use crate::last_fetch::{Merges, read_commits};
use crate::rules::data::flight::Version;
use crate::rules::data::history::TargetCommit;
use crate::rules::flight::has_common_base;

/// How many of the newest commits of one piece of work are looked for in another.
const MOST_TRACED: usize = 20;

type Commits = [Rc<TargetCommit>];

/// Our work, and all that it is compared with. Among `others`, each target's merged pieces are listed newest first.
pub(super) struct Comparison<'c, 'a> {
    pub merges: &'c Merges<'a>,
    pub ours: &'c Piece<'c>,
    pub others: &'c [Piece<'c>],
    pub was_pushed: bool,
    /// Whether our work is on no branch of its own, as when a person merges other people's.
    pub is_on_target: bool,
}

/// How a similar piece of work is related to ours.
#[derive(PartialEq)]
pub(super) enum Kinship {
    /// It is a copy of ours, or resembles ours for another reason that is known.
    Explained,
    /// It is worth listing, but is not to be called a duplicate.
    Doubtful,
    Rival,
}

impl Comparison<'_, '_> {
    /// Whether `other` is separate work for our target. Two branches that share commits are one stack, unless both were
    /// cut from a third.
    pub fn may_duplicate(&self, other: &Piece<'_>) -> bool {
        let shared = self.ours.version.shared_with(&other.version);
        let thirds = self.others.iter().filter(|third| !std::ptr::eq(*third, other)).map(|third| &third.version);
        other.stage != Stage::Background
            && (!other.is_empty() || other.holder.is_some())
            && !self.ours.version.has_other_target_than(&other.version)
            && (shared.is_empty() || has_common_base(&shared, thirds))
    }

    /// If our work and `other` share commits, returns what each has beyond those.
    pub fn unshared_parts<'p>(&'p self, other: &'p Piece<'p>) -> Result<Option<[Piece<'p>; 2]>> {
        let shared = self.ours.version.shared_with(&other.version);
        let start = shared.first().map(|&newest| self.merges.trees.of(newest)).transpose()?;
        Ok(start.map(|start| [self.ours, other].map(|piece| piece.beyond(&shared, start))))
    }

    pub fn kinship(&self, other: &Piece<'_>) -> Result<Kinship> {
        let [ours, theirs] = [&self.ours.version, &other.version];
        let own_commits = self.commits_beyond(ours, theirs)?;
        let their_commits = self.commits_beyond(theirs, ours)?;
        let authors = ours.began_by.as_ref().zip(theirs.began_by.as_ref());
        let is_same_person = authors.is_some_and(|(one, other)| one.resembles(other));
        let is_local_target = theirs.worktree.is_some() && theirs.name == theirs.target;
        if own_commits.iter().any(|own| their_commits.iter().any(|their| own.is_copy_of(their)))
            || self.names_any(&own_commits, &their_commits, false)?
            || self.names_any(&their_commits, &own_commits, is_same_person && other.is_merged())?
            || (self.is_on_target && !other.is_merged() && self.has_merged(ours, theirs))
            || (is_local_target && self.has_merged(theirs, ours))
        {
            return Ok(Kinship::Explained);
        }

        if ours.is_bots_update()
            || theirs.is_bots_update()
            || is_revert(&own_commits) != is_revert(&their_commits)
            || self.is_undone(other, &own_commits)?
        {
            // Somebody who has not begun the task may still want to see this work.
            return Ok(if self.ours.is_empty() { Kinship::Doubtful } else { Kinship::Explained });
        }

        // The person who squashes a pushed branch may become the author of the result.
        let is_our_squash = other.stage == Stage::Merged
            && (is_same_person || self.was_pushed)
            && self.squashes_any(theirs, &own_commits)?;
        let is_own_follow_up = is_same_person && other.stage == Stage::Beneath;
        Ok(if is_our_squash && is_same_person {
            Kinship::Explained
        } else if is_our_squash || is_own_follow_up || other.is_only_a_name() {
            Kinship::Doubtful
        } else {
            Kinship::Rival
        })
    }

    /// Reads the commits of `version` that `other` lacks, apart from merges.
    fn commits_beyond(&self, version: &Version, other: &Version) -> Result<Vec<Rc<TargetCommit>>> {
        let mut commits = read_commits(&self.merges.checkout.repo, &version.commits)?;
        commits.retain(|commit| commit.parents.len() < 2 && !other.commits.contains(&commit.id));
        Ok(commits)
    }

    /// Whether `work` has been merged, squashed or rebased into `target`, which is somebody's local copy of a target.
    fn has_merged(&self, target: &Version, work: &Version) -> bool {
        !target.commits.is_empty() && !work.commits.is_empty() && self.merges.is_in_history_of(target.tip, work.tip)
    }

    /// Whether `merged` is a squash of our branch, as that branch was at one of `commits`.
    fn squashes_any(&self, merged: &Version, commits: &Commits) -> Result<bool> {
        let before = self.merges.checkout.repo.commit(merged.tip)?.and_then(|tip| tip.parents.first().copied());
        let is_brought = |own: &Rc<TargetCommit>| {
            self.merges.is_in_history_of(merged.tip, own.id)
                && !before.is_some_and(|before| self.merges.is_in_history_of(before, own.id))
        };
        Ok(commits.iter().take(MOST_TRACED).any(is_brought))
    }

    /// Whether the message of one of `commits` names one of `originals`, as that of a squash or a backport does. It may
    /// do so by its id or, if `by_subject`, by its subject.
    fn names_any(&self, commits: &Commits, originals: &Commits, by_subject: bool) -> Result<bool> {
        let mut messages = String::new();
        for commit in commits.iter().take(MOST_TRACED) {
            let message = self.merges.checkout.repo.commit(commit.id)?.map(|read| read.message).unwrap_or_default();
            messages += &String::from_utf8_lossy(&message);
        }
        let is_named = |original: &Rc<TargetCommit>| {
            messages.contains(&original.id.to_string()) || (by_subject && messages.contains(&original.subject))
        };
        Ok(originals.iter().any(is_named))
    }

    /// Whether one of our own commits, or one that was merged later, says that it reverts some of `other`.
    fn is_undone(&self, other: &Piece<'_>, own_commits: &Commits) -> Result<bool> {
        let mut undoing = own_commits.to_vec();
        for later in self.others.iter().take_while(|piece| other.is_merged() && !std::ptr::eq(*piece, other)) {
            if later.is_merged() && later.version.subject.starts_with("Revert") {
                undoing.extend(read_commits(&self.merges.checkout.repo, &later.version.commits)?);
            }
        }
        let theirs = read_commits(&self.merges.checkout.repo, &other.version.commits)?;
        Ok(undoing.iter().any(|revert| theirs.iter().any(|commit| revert.undoes(commit))))
    }
}

/// Whether some work began as a revert.
fn is_revert(commits: &Commits) -> bool {
    commits.last().is_some_and(|first| first.is_revert())
}
