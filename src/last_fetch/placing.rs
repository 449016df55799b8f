//! Finding the target branch that some work is for, and where the work left it.

use std::rc::Rc;

use super::merges::Merges;
use super::target::Target;
use crate::object::ObjectId;
use crate::rules::data::history::TargetCommit;
use crate::text::Time;

/// How some work stands to the target branch that it is meant for.
pub struct Placed<'m, 'a> {
    pub target: &'m Target<'a>,
    /// The commits that the target lacks, newest first. There are none if the work has been merged.
    pub commits: Vec<Rc<TargetCommit>>,
    /// The tree that git would take as the base, if it merged the work into the target.
    pub start: ObjectId,
    /// Every target that may have taken the work.
    pub possible_targets: Vec<&'m Target<'a>>,
}

/// What is known of some work's target besides its commits.
#[derive(Default)]
pub struct Leaning<'l> {
    /// The work's own branch, which cannot be its target.
    pub own_name: Option<&'l str>,
    /// The target that wins a tie, such as the branch's upstream.
    pub preferred: Option<&'l str>,
    /// The commits that were made for the work, which are not counted. Otherwise a release branch that somebody had cut
    /// from the unmerged work would lack nothing, and the work would seem to be merged.
    pub own_commits: &'l [ObjectId],
}

impl<'a> Merges<'a> {
    /// Finds the target of the work at `heads`, which is the one that lacks the fewest of its commits. There are two
    /// heads while a merge is being committed. Returns `None` if this clone knows no history that they share with one.
    pub fn place(&self, heads: &[ObjectId], leaning: &Leaning<'_>) -> Option<Placed<'_, 'a>> {
        let mut best: Option<(usize, Placed<'_, 'a>)> = None;
        let mut possible_targets = Vec::new();
        let mut began = Time::MIN_UTC;
        for target in self.targets().filter(|target| Some(target.name.as_str()) != leaning.own_name) {
            let is_preferred = Some(target.name.as_str()) == leaning.preferred;
            // A target that has not moved since the work began can have none of it. That rules out most release
            // branches.
            if !is_preferred && !target.has_moved_since(began) {
                continue;
            }
            let Some(placed) = self.place_on(target, heads) else { continue };
            possible_targets.push(target);
            let lacked = placed.commits.iter().filter(|commit| !leaning.own_commits.contains(&commit.id)).count();
            if best.as_ref().is_none_or(|(fewest, _)| lacked < *fewest || (lacked == *fewest && is_preferred)) {
                began = placed.commits.iter().map(|commit| commit.at).min().unwrap_or(Time::MAX_UTC);
                best = Some((lacked, placed));
            }
        }
        best.map(|(_, best)| Placed { possible_targets, ..best })
    }

    /// Finds where the work at `heads` left `target`.
    pub fn place_on<'m>(&self, target: &'m Target<'a>, heads: &[ObjectId]) -> Option<Placed<'m, 'a>> {
        let (commits, bases) = target.divergence(heads, None).ok()?;
        let start = match bases.as_slice() {
            [only] => only.tree,
            // Each has merged part of the other. Git then merges the two bases, and uses the result.
            [first, second] => self.checkout.repo.virtual_base(first.id, second.id)?,
            _ => return None,
        };
        Some(Placed { target, commits, start, possible_targets: vec![target] })
    }
}
