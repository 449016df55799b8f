//! The one verdict: how two pieces of work merge. Every command that says "clean" or "conflict" asks here.
//!
//! Most pairs are decided by their outlines, or by what was remembered from an earlier command. `merger` makes the
//! merges for the rest.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::describe::{MOST_PATH_BYTES, outline};
use super::list::{Work, WorkList};
use super::memo::Memo;
use super::merger::{Job, Party, merge_pairs};
use super::overlays::overlays;
use super::sides::Side;
use crate::error::Result;
use crate::git::Network;
use crate::object::ObjectId;
use crate::rules::data::flight::Version;
use crate::rules::data::outline::Outline;
use crate::rules::data::overlap::Overlap;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::verdict::{Apart, Gap, Merging, Verdict, Verdicts};
use crate::sys::slow;

/// How a comparison is made.
#[derive(Clone, Copy, Default)]
pub struct Comparing<'n> {
    /// Whether the verdicts include the lines that collide.
    pub shows_lines: bool,
    /// The connection over which a partial clone fetches the files that it lacks. With none, their verdict is unknown.
    pub network: Option<&'n Network<'n>>,
}

/// Two sides that have to be merged, each with the outline to merge it by.
pub(super) type Meeting<'w, 'a> = [(&'w Side<'a>, Arc<Outline>); 2];

impl<'a> WorkList<'a> {
    /// Compares our own work with each other piece of work. If ours changes nothing, there is nothing to compare.
    pub fn compare_own(&self, how: Comparing<'_>) -> Result<Vec<(&Work<'a>, Verdict)>> {
        if self.others.is_empty() || self.sides(&self.own)?.iter().all(Side::is_empty) {
            return Ok(Vec::new());
        }
        let pairs: Vec<_> = self.others.iter().map(|other| (&self.own, other)).collect();
        Ok(self.others.iter().zip(self.compare(&pairs, how)?).collect())
    }

    /// Finds the work of a reservation. A pull request from a fork does not stand for one, because anybody can open it
    /// in the holder's name.
    pub(super) fn work_of(&self, tip: &Reservation) -> Option<&Work<'a>> {
        let work = self.others.iter().find(|work| work.record() == Some(&tip.record));
        work.filter(|work| work.local.is_some() || work.pushed.iter().all(|version| !version.is_from_fork))
    }

    /// Fills in the trial result of each overlap on a reserved number, which needs no merge.
    pub fn judge_numbers(&self, overlaps: &mut [Overlap]) -> Result<()> {
        for overlap in overlaps.iter_mut().filter(|overlap| overlap.held.is_number()) {
            overlap.trial_result = Some(self.sight_of(&overlap.by)?.trial_result(overlap, false));
        }
        Ok(())
    }

    /// Gives the part of the verdict on a rival that needs no merge: how much of its work this clone can see.
    pub fn sight_of(&self, rival: &Reservation) -> Result<Verdict> {
        let Some(work) = self.work_of(rival) else {
            return self.with_numbers(Verdict::unknown(Gap::Unpublished), rival);
        };
        let sides = self.sides(work)?;
        let theirs: BTreeSet<String> = sides.iter().flat_map(|side| side.version.files.iter().cloned()).collect();
        let is_made_here = rival.claim().is_some_and(|claim| self.checkout.has_had_worktree(&claim.copy));
        let mut inherited = if is_made_here { theirs.clone() } else { BTreeSet::new() };
        for side in sides {
            let files = side.version.files.iter().cloned().collect();
            inherited = &inherited - &self.not_inherited(side, files)?.into_iter().collect();
        }
        let gap = sides.is_empty().then_some(Gap::Unpublished);
        let is_in_worktree = work.local.is_some();
        self.with_numbers(
            Verdict { theirs: theirs.into(), inherited, is_in_worktree, gap, ..Verdict::default() },
            rival,
        )
    }

    /// Gives the verdicts by which an overlap with each of `rivals` may be allowed. Shared files are left out.
    pub fn verdicts_on(&self, rivals: &[&Reservation], how: Comparing<'_>) -> Result<Verdicts> {
        let mut verdicts: Verdicts =
            rivals.iter().map(|tip| Ok((tip.commit, self.sight_of(tip)?))).collect::<Result<_>>()?;
        let (known, pairs): (Vec<&Reservation>, Vec<_>) =
            rivals.iter().filter_map(|&tip| Some((tip, (&self.own, self.work_of(tip)?)))).unzip();
        for (tip, verdict) in known.into_iter().zip(self.compare(&pairs, how)?) {
            let Verdict { inherited, is_in_worktree, numbers, .. } = verdicts.remove(&tip.commit).unwrap_or_default();
            let verdict = Verdict { inherited, is_in_worktree, numbers, ..verdict };
            verdicts.insert(tip.commit, self.checkout.without_shared_files(verdict)?);
        }
        Ok(verdicts)
    }

    /// Returns the target of some work, in a form that it can be compared with.
    pub fn target_of(&self, work: &Work<'a>) -> Result<Work<'a>> {
        let merges = self.merges()?;
        let target = match (&work.local, work.pushed.first()) {
            (Some(local), _) => local.branch.target(merges)?,
            (None, pushed) => pushed.and_then(|pushed| merges.target_named(&pushed.target)),
        };
        let side = target.map(|target| {
            let version = Version { name: target.name.clone(), ..Version::unread(target.commit) };
            Side { is_target: true, ..Side::committed(version) }
        });
        let work = Work::default();
        work.sides.get_or_init(|| side.into_iter().collect());
        Ok(work)
    }

    /// Gives the verdict on each pair. Where a piece of work has several current versions, each of them counts.
    pub fn compare(&self, pairs: &[(&Work<'a>, &Work<'a>)], how: Comparing<'_>) -> Result<Vec<Verdict>> {
        self.read_worktrees(pairs.iter().flat_map(|&(ours, theirs)| [ours, theirs]));
        // The next free number depends on every side.
        pairs.iter().try_for_each(|(ours, theirs)| self.sides(ours).and(self.sides(theirs)).map(drop))?;
        let mut verdicts = Vec::new();
        let mut meetings = Vec::new();
        for (position, (ours, theirs)) in pairs.iter().enumerate() {
            for our_side in self.sides(ours)? {
                for their_side in self.sides(theirs)? {
                    let (verdict, meeting) = self.without_merging(our_side, their_side)?;
                    meetings.extend(meeting.map(|meeting| (verdicts.len(), meeting)));
                    verdicts.push((position, verdict));
                }
            }
        }
        let (positions, meetings): (Vec<usize>, Vec<Meeting<'_, 'a>>) = meetings.into_iter().unzip();
        let merged = slow::waiting_for(|| "trial merges".to_owned(), || self.merge(&meetings, how))?;
        for (at, merging) in positions.into_iter().zip(merged) {
            match merging {
                Some(merging) => verdicts[at].1.merging.add(merging),
                None => verdicts[at].1.gap = Some(Gap::CannotMerge),
            }
        }

        let mut by_pair: Vec<Option<Verdict>> = vec![None; pairs.len()];
        for (position, verdict) in verdicts {
            by_pair[position] = Some(match by_pair[position].take() {
                Some(earlier) => earlier.combined_with(verdict),
                None => verdict,
            });
        }
        let with_no_version = |theirs: &Work<'_>| {
            let is_only_reserved = theirs.local.is_none() && theirs.reservation.is_some();
            Verdict::unknown(if is_only_reserved { Gap::Unpublished } else { Gap::CannotMerge })
        };
        let finish = |(verdict, &(ours, theirs)): (Option<Verdict>, &(&Work<'a>, &Work<'a>))| {
            let mut verdict = verdict.unwrap_or_else(|| with_no_version(theirs));
            if verdict.apart.is_none() {
                verdict.merging.add(self.reserved_clashes(ours, theirs)?);
            }
            Ok(verdict)
        };
        by_pair.into_iter().zip(pairs).map(finish).collect()
    }

    /// Says why two sides cannot get in each other's way, if that is so.
    fn apart(&self, ours: &Side<'a>, theirs: &Side<'a>) -> Option<Apart> {
        let has_all_of = |side: &Side<'_>, other: &Side<'_>| {
            other.dirty.is_none()
                && (side.version.commits.contains(&other.version.tip)
                    || self.is_replaced_in(&side.version, &other.version)
                    || self.is_in_local_target(&other.version, Some(&side.version)))
        };
        if ours.version.has_other_target_than(&theirs.version) {
            Some(Apart::OtherTarget)
        } else if has_all_of(ours, theirs) || has_all_of(theirs, ours) {
            Some(Apart::Stacked)
        } else {
            None
        }
    }

    /// Gives the verdict as far as it is known without a merge. If a merge is needed, that is returned too.
    fn without_merging<'w>(
        &self,
        ours: &'w Side<'a>,
        theirs: &'w Side<'a>,
    ) -> Result<(Verdict, Option<Meeting<'w, 'a>>)> {
        let files = |side: &Side<'_>| Arc::clone(&side.version.files);
        let mut verdict =
            Verdict { ours: files(ours), theirs: files(theirs), apart: self.apart(ours, theirs), ..Verdict::default() };
        if verdict.apart.is_some() || ours.is_empty() || theirs.is_empty() {
            return Ok((verdict, None));
        }
        verdict.merging = self.name_clashes(ours, theirs)?;
        let outlines = match (&ours.version.outline, &theirs.version.outline) {
            (Ok(our_outline), Ok(their_outline)) => Ok([Arc::clone(our_outline), Arc::clone(their_outline)]),
            (Err(Gap::TooLarge), _) | (_, Err(Gap::TooLarge)) => Err(Gap::TooLarge),
            _ => self.outlines_from_merge_base(ours, theirs, &mut verdict)?,
        };
        let meeting = match outlines {
            Ok([first, second]) => {
                let may_meet = first.may_meet(&second) || !ours.version.shared_with(&theirs.version).is_empty();
                may_meet.then_some([(ours, first), (theirs, second)])
            }
            Err(gap) => {
                verdict.gap = Some(gap);
                None
            }
        };
        Ok((verdict, meeting))
    }

    /// Outlines two sides that are merged directly: work and its target, or any two in a clone that knows of no target.
    fn outlines_from_merge_base(
        &self,
        ours: &Side<'a>,
        theirs: &Side<'a>,
        verdict: &mut Verdict,
    ) -> Result<std::result::Result<[Arc<Outline>; 2], Gap>> {
        let merges = self.merges()?;
        let base = match &ours.version.outline {
            Ok(own) if theirs.is_target => Some(own.start),
            _ if merges.default_target().is_none() => {
                let commit = merges.checkout.repo.merge_base(ours.version.tip, theirs.version.tip)?;
                commit.map(|commit| merges.trees.of(commit)).transpose()?
            }
            _ => None,
        };
        let Some(base) = base else { return Ok(Err(Gap::CannotMerge)) };
        let from_base = |side: &Side<'_>| {
            let limit = if side.is_target { 64 * MOST_PATH_BYTES } else { MOST_PATH_BYTES };
            outline(&merges.trees, side.version.tip, [base, base], side.uncommitted(), limit)
        };
        Ok(from_base(ours).and_then(|(first, our_files)| {
            let (second, their_files) = from_base(theirs)?;
            verdict.ours = Arc::new(our_files);
            verdict.theirs = Arc::new(their_files);
            Ok([first, second])
        }))
    }

    /// Returns what the merges of each meeting show, from memory if possible. It is `None` where they cannot be made.
    fn merge(&self, meetings: &[Meeting<'_, 'a>], how: Comparing<'_>) -> Result<Vec<Option<Merging>>> {
        if meetings.is_empty() {
            return Ok(Vec::new());
        }
        let merges = self.merges()?;
        let overlays = overlays(&merges.trees, &merges.checkout.repo, meetings);
        let fingerprints: HashMap<_, _> = overlays.iter().map(|(&top, overlay)| (top, overlay.fingerprint())).collect();
        let mut memo = Memo::open(&self.checkout.repo)?;
        let mut results = Vec::new();
        let mut jobs = Vec::new();
        let mut to_remember = Vec::new();
        for [ours, theirs] in meetings {
            let shared = ours.0.version.shared_with(&theirs.0.version);
            let identity = |(side, outline): &(&Side<'_>, Arc<Outline>)| {
                let uncommitted = match side.dirty_top().and_then(|top| fingerprints.get(top)) {
                    Some(fingerprint) => fingerprint.as_deref()?,
                    None => "",
                };
                Some(format!("{} {} {} {uncommitted}", outline.onto, outline.start, outline.tree))
            };
            let key = identity(ours).zip(identity(theirs).map(|theirs| format!("{theirs} {shared:?}")));
            let remembered = key.as_ref().and_then(|key| memo.get(key));
            // The lines are never remembered, because they may be uncommitted.
            let remembered = remembered.filter(|merging| !how.shows_lines || merging.conflicts.is_empty());
            if remembered.is_none() {
                let parties = [ours, theirs].map(|(side, outline)| {
                    let overlay = side.dirty_top().and_then(|top| overlays.get(top));
                    Party { outline, overlay }
                });
                jobs.push(Job { parties, shared: self.newest_of(&shared, &ours.0.version.target)? });
                to_remember.push((results.len(), key));
            }
            results.push(remembered);
        }

        let made =
            if jobs.is_empty() { Vec::new() } else { merge_pairs(&merges.checkout.repo, self.scratch()?, &jobs, how)? };
        for ((at, key), merging) in to_remember.into_iter().zip(made) {
            if let Some((key, merging)) = key.zip(merging.as_ref()) {
                memo.put(&key, merging);
            }
            results[at] = merging;
        }
        memo.save();
        Ok(results)
    }

    /// Finds those of some unmerged commits that no other of them builds on. Each is given as two trees: where it left
    /// `target`, and its own. Returns `None` if this clone cannot tell.
    fn newest_of(&self, commits: &[ObjectId], target: &str) -> Result<Option<Vec<[ObjectId; 2]>>> {
        let merges = self.merges()?;
        let mut built_on = BTreeSet::new();
        for &id in commits {
            built_on.extend(merges.checkout.repo.commit(id)?.into_iter().flat_map(|commit| commit.parents));
        }
        let target = merges.target_named(target);
        let trees_of = |&id: &ObjectId| Some([merges.place_on(target?, &[id])?.start, merges.trees.of(id).ok()?]);
        Ok(commits.iter().filter(|id| !built_on.contains(id)).map(trees_of).collect())
    }
}
