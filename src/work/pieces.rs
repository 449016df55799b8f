//! Gathering the work that may duplicate ours: what is in flight, what is only reserved, and what was merged lately.

use std::path::Path;
use std::rc::Rc;

use super::describe::{credit, describe, subject_of};
use super::list::{Work, WorkList};
use crate::error::Result;
use crate::git::Uncommitted;
use crate::last_fetch::{Landed, Merges, Target, read_commits};
use crate::object::ObjectId;
use crate::rules::data::flight::Version;
use crate::rules::data::history::TargetCommit;
use crate::rules::data::merge_message::merged_branch;
use crate::text::Time;

/// The most merged changes of one target that are compared.
const MOST_MERGED: usize = 500;
/// The fewest that are read. Those that are too old to be compared still show which words are common.
const FEWEST_MERGED: usize = 100;

/// One piece of work, with all that is needed to sketch it.
#[derive(Clone)]
pub struct Piece<'p> {
    pub(super) version: Version,
    /// The note on its reservation, or the words that somebody is asking about.
    pub(super) note: Option<String>,
    /// The login of whoever has reserved it.
    pub(super) holder: Option<String>,
    /// The tree that it began from and that of its newest commit, if they are known.
    pub(super) trees: Option<[ObjectId; 2]>,
    /// The top of its worktree, and what is uncommitted there.
    pub(super) on_disk: Option<(&'p Path, &'p [Uncommitted])>,
    pub(super) stage: Stage,
}

/// How far a piece of work has got, as seen from ours.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Unmerged,
    /// It has been merged, and our work does not have it.
    Merged,
    /// It has been merged, and our work is built on it.
    Beneath,
    /// It is not to be reported, and only helps to show which words are common.
    Background,
}

impl<'p> Piece<'p> {
    fn new(version: Version) -> Self {
        let trees = version.outline.as_ref().ok().map(|outline| [outline.start, outline.tree]);
        Self { version, note: None, holder: None, trees, on_disk: None, stage: Stage::Unmerged }
    }

    /// Describes work that has not begun, and is known only by some words.
    pub fn of_words(words: &str) -> Self {
        Self { note: Some(words.to_owned()), ..Self::new(Version::unread(ObjectId::NULL)) }
    }

    /// Describes the unmerged `commits`, which start with the newest and are built on the commit `base`.
    pub fn of_commits(merges: &Merges<'_>, commits: &[ObjectId], base: ObjectId) -> Result<Self> {
        let commits = read_commits(&merges.checkout.repo, commits)?;
        let trees = match commits.first() {
            Some(tip) => Some([merges.trees.of(base)?, tip.tree]),
            None => None,
        };
        Ok(Self { trees, ..Self::new(version_of(merges, &commits)) })
    }

    /// Returns this as merged work that ours is built on.
    pub fn beneath(self) -> Self {
        Self { stage: Stage::Beneath, ..self }
    }

    /// Returns the part of this work that comes after the commits `shared`, the newest of which has the tree `start`.
    pub(super) fn beyond(&self, shared: &[ObjectId], start: ObjectId) -> Self {
        let mut beyond = Self { trees: self.trees.map(|[_, tree]| [start, tree]), ..self.clone() };
        beyond.version.commits.retain(|commit| !shared.contains(commit));
        beyond
    }

    /// Whether there is neither a commit nor an uncommitted change.
    pub(super) fn is_empty(&self) -> bool {
        self.version.commits.is_empty() && self.on_disk.is_none()
    }

    /// Whether there is no change and no note, so that only a name could say what the work is.
    pub(super) fn is_only_a_name(&self) -> bool {
        self.is_empty() && self.note.is_none()
    }

    /// Whether its name is that of a branch made for this work, and not a target's or a detached `HEAD`.
    pub(super) fn is_on_own_branch(&self) -> bool {
        self.version.name != self.version.target && self.version.name != "HEAD"
    }

    pub(super) fn is_merged(&self) -> bool {
        matches!(self.stage, Stage::Merged | Stage::Beneath)
    }
}

/// Describes some commits, which start with the newest, by their authors and their last subject.
fn version_of(merges: &Merges<'_>, commits: &[Rc<TargetCommit>]) -> Version {
    let newest = commits.first();
    let mut version = Version {
        commits: commits.iter().map(|commit| commit.id).collect(),
        updated_at: newest.map(|commit| commit.at).unwrap_or_default(),
        ..Version::unread(newest.map_or(ObjectId::NULL, |commit| commit.id))
    };
    let titled = commits.iter().find(|commit| commit.parents.len() < 2).or(newest);
    version.subject = titled.map(subject_of).unwrap_or_default();
    credit(&mut version, commits, merges.mailmap());
    version
}

impl<'a> WorkList<'a> {
    /// Describes one piece of this list by its freshest version, or else by its reservation.
    pub(super) fn piece_of<'p>(&'p self, work: &'p Work<'a>) -> Result<Option<Piece<'p>>> {
        let claim = work.reservation.as_ref().and_then(|tip| tip.claim());
        let sides = self.sides(work)?;
        let mut piece = match (sides.iter().find(|side| !side.is_empty()).or(sides.first()), claim) {
            (Some(side), _) => {
                let on_disk = side.dirty_top().map(|top| (top, side.uncommitted()));
                Piece { on_disk, ..Piece::new(side.version.clone()) }
            }
            (None, Some(claim)) => Piece::new(Version {
                name: claim.details.branch.as_ref().map(|branch| branch.name.clone()).unwrap_or_default(),
                ticket: Some(claim.record.clone()),
                reserved_as: Some(claim.record.clone()),
                target: self.merges()?.target_of(claim).map(|target| target.name.clone()).unwrap_or_default(),
                updated_at: claim.term.claimed_at,
                ..Version::unread(ObjectId::NULL)
            }),
            (None, None) => return Ok(None),
        };
        if piece.is_empty() {
            piece.trees = None;
        }
        piece.note = claim.and_then(|claim| claim.details.note.clone());
        piece.holder = claim.map(|claim| claim.holder.login().to_owned());
        Ok(Some(piece))
    }

    /// Describes our own work. Its commits count even if the target has all their changes, since somebody else may have
    /// made those.
    pub(super) fn own_piece(&self) -> Result<Option<Piece<'_>>> {
        let Some(piece) = self.piece_of(&self.own)? else { return Ok(None) };
        let merges = self.merges()?;
        let target = merges.target_named(&piece.version.target).filter(|_| piece.is_empty());
        let placed = target.and_then(|target| merges.place_on(target, &[piece.version.tip]));
        let Some(placed) = placed.filter(|placed| !placed.commits.is_empty()) else { return Ok(Some(piece)) };
        let version =
            Version { name: piece.version.name, ..describe(merges, piece.version.tip, &placed, &[], self.now) };
        Ok(Some(Piece { note: piece.note, ..Piece::new(version) }))
    }

    /// Describes what has reached `target` lately, or since our work began. Also says whether that is all of it.
    pub(super) fn merged_pieces(&self, target: &Target<'a>) -> Result<(Vec<Piece<'static>>, bool)> {
        let merges = self.merges()?;
        let own = self.own.local.as_ref().map(|local| local.committed(self)).transpose()?.flatten();
        let own = own.filter(|own| own.target == target.name);
        let base = own.and_then(|own| target.own_commits(own.tip).ok()).map(|(_, base)| base.id);
        let began = own.filter(|own| !own.commits.is_empty()).map_or(Time::MAX_UTC, |own| own.began_at);
        let since = self.surveyor()?.recent_since()?.min(began);
        let is_wanted = |landed: &Landed| landed.commit.at >= since || landed.is_in_base == Some(false);

        let mut pieces = Vec::new();
        let changes = target.changes_since(since, FEWEST_MERGED..MOST_MERGED + 1, base)?;
        for (at, landed) in changes.iter().enumerate().filter(|(at, landed)| is_wanted(landed) || *at < FEWEST_MERGED) {
            let commit = &landed.commit;
            let Some(&parent) = commit.parents.first() else { break };
            // A shallow clone's history ends without a first commit.
            let Some(start) = target.tree_of(parent).ok().filter(|_| at < MOST_MERGED) else {
                return Ok((pieces, !is_wanted(landed)));
            };
            let mut commits = target.brought_by(commit).to_vec();
            if commit.parents.len() > 1 {
                commits.insert(0, Rc::clone(commit));
            }
            let name = merged_branch(&commit.subject).map(|branch| branch.name).unwrap_or_default();
            let version = Version { name, target: target.name.clone(), ..version_of(merges, &commits) };
            let stage = match landed.is_in_base {
                _ if !is_wanted(landed) => Stage::Background,
                Some(true) => Stage::Beneath,
                _ => Stage::Merged,
            };
            pieces.push(Piece { trees: Some([start, commit.tree]), stage, ..Piece::new(version) });
        }
        Ok((pieces, true))
    }
}
