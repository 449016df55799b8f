//! Trial merges, which show whether two pieces of work would conflict. Nothing here uses the network.
//!
//! Merging two branches directly gives many false conflicts, because the newer branch has the target's recent changes
//! and the older one may conflict with those. So each piece of work is first merged into the target by itself, which
//! shows the files in which it is merely behind. Then each is merged into the other's result, just as it would be if the
//! other had landed first. Only a conflict that is new in one of those merges is between the two.

use std::collections::{BTreeSet, HashMap};

use super::piece::{Origin, Piece, changes_between};
use crate::claim::data::collision::{Collision, collisions};
use crate::claim::data::id_rules::IdRules;
use crate::claim::data::reservation::Reservation;
use crate::claim::data::trial::{Behind, Changes, Merging, Trial, touches};
use crate::error::Result;
use crate::git::{MergedTree, Scratch, TreeMerge};
use crate::local::FILE_LIMIT;
use crate::object::ObjectId;
use crate::view::{Merges, Target};

/// The most files of one trial merge whose colliding lines are read.
const MOST_FILES_SHOWN: usize = 20;

/// One side of a merge that is to be made.
#[derive(Clone, Copy)]
struct Side<'p> {
    /// The position of the piece of work among all that are being merged.
    position: usize,
    piece: &'p Piece<'p>,
    /// The tree that the side's changes are measured from.
    start: ObjectId,
}

/// A merge that is to be made. Each side is first merged by itself into the tree `base`.
struct Job<'p> {
    base: ObjectId,
    sides: [Side<'p>; 2],
}

impl Job<'_> {
    /// Whether the two sides may collide anywhere but in `files`.
    fn meets_outside(&self, files: &BTreeSet<String>) -> bool {
        match self.sides.map(|side| side.piece.origin.as_ref()) {
            [Some(ours), Some(theirs)] => ours.meets_outside(theirs, files),
            _ => true,
        }
    }
}

/// What is to be done about one pair.
enum Plan<'p> {
    /// The result is known without a merge.
    Decided(Trial),
    Merge(Job<'p>),
}

/// Makes trial merges, in a temporary object store.
pub struct TrialMerger<'m, 'a> {
    merges: &'m Merges<'a>,
    scratch: Scratch<'a>,
    /// Whether the results include the lines that collide.
    pub shows_lines: bool,
}

impl<'m, 'a> TrialMerger<'m, 'a> {
    pub fn new(merges: &'m Merges<'a>) -> Result<Self> {
        Ok(Self { merges, scratch: Scratch::over(&merges.checkout.repo)?, shows_lines: false })
    }

    /// Tries each of `pairs`, which are positions in `pieces`. A piece is `None` if this clone could not read it.
    pub fn between(&self, pieces: &[Option<&Piece<'_>>], pairs: &[(usize, usize)]) -> Result<Vec<Trial>> {
        self.run(pairs.iter().map(|&pair| self.plan(pieces, pair, true)).collect())
    }

    /// Tries the work `own` with each of `others`.
    pub fn against(&self, own: Option<&Piece<'_>>, others: &[Option<Piece<'_>>]) -> Result<Vec<Trial>> {
        let pieces = Vec::from_iter([own].into_iter().chain(others.iter().map(Option::as_ref)));
        self.between(&pieces, &Vec::from_iter((1..pieces.len()).map(|other| (0, other))))
    }

    /// Tries the work `own` with its target branch.
    pub fn against_target(&self, own: Option<&Piece<'_>>, target: Option<&Target<'_>>) -> Result<Trial> {
        let target = target.and_then(|target| Piece::of_branch(self.merges, target.commit, None));
        Ok(self.against(own, &[target])?.pop().unwrap_or(Trial::Impossible))
    }

    /// Tries the work `own` with what the holder of each of `tips` has pushed, as it was last seen on the remote.
    pub fn against_reservations(
        &self,
        own: Option<&Piece<'_>>,
        tips: &[&Reservation],
        id_rules: &IdRules,
    ) -> Result<Vec<Trial>> {
        // A reservation that names no branch may have several, so each piece comes with its reservation's position.
        let mut holders = Vec::new();
        let mut pieces = Vec::new();
        for (position, tip) in tips.iter().enumerate() {
            let Some(claim) = tip.claim() else { continue };
            for branch in self.merges.branches.tips_for(claim, id_rules)? {
                let piece = Piece::of_branch(self.merges, branch.commit, self.merges.target_of(claim));
                if !self.merges.branches.is_gone(&branch.name)? && !piece.as_ref().is_some_and(Piece::is_empty) {
                    holders.push(position);
                    pieces.push(piece);
                }
            }
        }

        let mut results = vec![Trial::Unpublished; tips.len()];
        for ((position, piece), mut trial) in holders.into_iter().zip(&pieces).zip(self.against(own, &pieces)?) {
            if let Trial::Made(merging) = &mut trial {
                merging.clashes = self.clashes(own, piece.as_ref(), merging.behind.files())?;
            }
            match (&mut results[position], trial) {
                (Trial::Made(all), Trial::Made(merging)) => all.absorb(*merging),
                (Trial::Impossible, _) => {}
                (result, trial) => *result = trial,
            }
        }
        Ok(results)
    }

    /// Returns those of `files` in which two pieces of work do not merge just as they are.
    fn clashes(
        &self,
        ours: Option<&Piece<'_>>,
        theirs: Option<&Piece<'_>>,
        files: BTreeSet<String>,
    ) -> Result<BTreeSet<String>> {
        if files.is_empty() {
            return Ok(files);
        }
        Ok(match self.run(vec![self.plan(&[ours, theirs], (0, 1), false)])?.pop() {
            Some(Trial::Made(merging)) => &files & &merging.conflicts,
            _ => files,
        })
    }

    /// Decides how to merge one pair. With `onto_target`, both sides are first merged into our side's target.
    fn plan<'p>(
        &self,
        pieces: &[Option<&'p Piece<'p>>],
        (first, second): (usize, usize),
        onto_target: bool,
    ) -> Plan<'p> {
        let (Some(ours), Some(theirs)) = (pieces[first], pieces[second]) else {
            return Plan::Decided(Trial::Impossible);
        };
        let job = |base, our_start, their_start| {
            let our_side = Side { position: first, piece: ours, start: our_start };
            let their_side = Side { position: second, piece: theirs, start: their_start };
            Plan::Merge(Job { base, sides: [our_side, their_side] })
        };
        if let (Some(our_origin), Some(their_origin)) = (&ours.origin, &theirs.origin) {
            if !our_origin.meets_outside(their_origin, &BTreeSet::new()) {
                let files = |origin: &Origin| origin.files.clone();
                let merging = Merging { ours: files(our_origin), theirs: files(their_origin), ..Merging::default() };
                return Plan::Decided(Trial::Made(Box::new(merging)));
            }
            if onto_target && our_origin.commits.is_disjoint(&their_origin.commits) {
                return job(our_origin.target, our_origin.fork, their_origin.fork);
            }
        }
        // The two share unmerged commits, or one of them has no known target. They are merged as git would merge them.
        let base = self.merges.checkout.repo.merge_base_with_merge(theirs.heads[0], &ours.heads).ok().flatten();
        match base.and_then(|commit| self.merges.trees.of(commit).ok()) {
            Some(base) => job(base, base, base),
            None => Plan::Decided(Trial::Impossible),
        }
    }

    /// Makes the planned merges in two batches: first with the target, and then with each other.
    fn run(&self, plans: Vec<Plan<'_>>) -> Result<Vec<Trial>> {
        let jobs =
            Vec::from_iter(plans.iter().filter_map(|plan| if let Plan::Merge(job) = plan { Some(job) } else { None }));
        let snapshots = self.snapshots(&jobs);
        let tree_of = |side: &Side<'_>| snapshots.get(&side.position).copied().unwrap_or(Some(side.piece.tree));
        let onto_base = |job: &Job<'_>| {
            job.sides.map(|side| Some(TreeMerge { base: side.start, ours: job.base, theirs: tree_of(&side)? }))
        };
        let moved = self.merge_each(jobs.iter().flat_map(|job| onto_base(job)).collect())?;
        let moved = Vec::from_iter(moved.chunks_exact(2).map(|sides| sides[0].as_ref().zip(sides[1].as_ref())));
        let after_each_other = |(job, sides): (&&Job<'_>, &Option<(&MergedTree, &MergedTree)>)| {
            let [ours, theirs] = &job.sides;
            let Some((our_result, their_result)) = *sides else { return [None, None] };
            if !job.meets_outside(&(&our_result.conflicts | &their_result.conflicts)) {
                // Every file that the two have in common is unknown, whatever a merge would show.
                return [Some(TreeMerge { base: job.base, ours: job.base, theirs: job.base }); 2];
            }
            [
                tree_of(ours).map(|tree| TreeMerge { base: ours.start, ours: tree, theirs: their_result.tree }),
                tree_of(theirs).map(|tree| TreeMerge { base: theirs.start, ours: our_result.tree, theirs: tree }),
            ]
        };
        let merged = self.merge_each(jobs.iter().zip(&moved).flat_map(after_each_other).collect())?;

        let mut made = Vec::new();
        for ((job, sides), orders) in jobs.iter().zip(moved).zip(merged.chunks_exact(2)) {
            let merging =
                sides.zip(orders[0].as_ref().zip(orders[1].as_ref())).and_then(|((ours, theirs), (first, second))| {
                    // A side's conflicts with the target come up again when it is merged last.
                    let new_conflicts =
                        &(&first.conflicts - &ours.conflicts) | &(&second.conflicts - &theirs.conflicts);
                    let mut merging = self.judge(job, &ours.conflicts, &theirs.conflicts, &new_conflicts)?;
                    merging.collisions = self.lines(&merging.conflicts, [first, second], tree_of(&job.sides[0])?);
                    Some(merging)
                });
            made.push(merging.map_or(Trial::Impossible, |merging| Trial::Made(Box::new(merging))));
        }
        let mut made = made.into_iter();
        let result = |plan| match plan {
            Plan::Decided(trial) => trial,
            Plan::Merge(_) => made.next().unwrap_or(Trial::Impossible),
        };
        Ok(plans.into_iter().map(result).collect())
    }

    /// Makes the merges that are given, and leaves `None` where none is.
    fn merge_each(&self, merges: Vec<Option<TreeMerge>>) -> Result<Vec<Option<MergedTree>>> {
        let mut results = self.scratch.merge_all(&Vec::from_iter(merges.iter().flatten().copied()))?.into_iter();
        Ok(merges.iter().map(|merge| merge.and_then(|_| results.next()?)).collect())
    }

    /// Makes one tree for each piece that is checked out, with the uncommitted changes that matter to any of `jobs`.
    /// The trees are keyed by the pieces' positions. A tree is `None` if it cannot be made, as in a partial clone.
    fn snapshots(&self, jobs: &[&Job<'_>]) -> HashMap<usize, Option<ObjectId>> {
        let trees = &self.merges.trees;
        let mut meetings: HashMap<usize, (Side<'_>, Changes)> = HashMap::new();
        for job in jobs {
            let [ours, theirs] = job.sides;
            for (side, other) in [(ours, theirs), (theirs, ours)] {
                if side.piece.is_checked_out() {
                    // Changes that cannot be read here cannot be merged either, so that job fails by itself.
                    let (_, met) = meetings.entry(side.position).or_insert_with(|| (side, Changes::default()));
                    met.absorb(other.piece.changes_since(trees, other.start).unwrap_or_default());
                    // The target's changes matter to this side, and can carry the other side's to a renamed file.
                    for start in [side.start, other.start] {
                        met.absorb(changes_between(trees, start, job.base).unwrap_or_default());
                    }
                }
            }
        }
        let snapshot = |side: Side<'_>, met: &Changes| {
            let own = side.piece.changes_since(trees, side.start).ok()?;
            self.scratch.snapshot(&side.piece.uncommitted().ok()??, side.start, &own, met).ok()
        };
        meetings.into_iter().map(|(position, (side, met))| (position, snapshot(side, &met))).collect()
    }

    /// Judges each file, given where each side conflicts with the target, and where the two then conflict.
    fn judge(
        &self,
        job: &Job<'_>,
        ours_with_target: &BTreeSet<String>,
        theirs_with_target: &BTreeSet<String>,
        with_each_other: &BTreeSet<String>,
    ) -> Option<Merging> {
        let files = |side: &Side<'_>| match &side.piece.origin {
            Some(origin) => Some(origin.files.clone()),
            None => Some(side.piece.changes_since(&self.merges.trees, side.start).ok()?.all),
        };
        let ours = files(&job.sides[0])?;
        let theirs = files(&job.sides[1])?;
        let concerning_other = |with_target: &BTreeSet<String>, other: &BTreeSet<String>| {
            with_target.iter().filter(|path| touches(other, path) || with_each_other.contains(*path)).cloned().collect()
        };
        let behind = Behind {
            ours: concerning_other(ours_with_target, &theirs),
            theirs: concerning_other(theirs_with_target, &ours),
        };
        let conflicts = with_each_other - &behind.files();
        Some(Merging { ours, theirs, conflicts, behind, ..Merging::default() })
    }

    /// Reads the lines that collide from the merges in both `orders`, if they were asked for. `own` is our side's tree.
    fn lines(&self, conflicts: &BTreeSet<String>, orders: [&MergedTree; 2], own: ObjectId) -> Vec<Collision> {
        if !self.shows_lines {
            return Vec::new();
        }
        let text = |tree, path| self.scratch.text_of(tree, path, FILE_LIMIT).unwrap_or_default();
        let files = conflicts.iter().take(MOST_FILES_SHOWN);
        let merged = |path| if orders[0].conflicts.contains(path) { orders[0].tree } else { orders[1].tree };
        files.flat_map(|path| collisions(path, &text(merged(path), path), &text(own, path))).collect()
    }
}
