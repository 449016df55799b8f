//! Making the merges behind a verdict.
//!
//! Merging two branches directly gives many false conflicts, because the newer one has the target's recent changes and
//! the older one may conflict with those. So each side is first *landed*: merged into the target by itself. That shows
//! where it is behind. Each side is then merged into the other's result, just as it would be if the other had gone
//! first.
//!
//! Usually the two meet only in files that exist throughout. No rename can involve such a file, so each is merged by
//! itself, in a tree that has nothing else. That is much quicker, and many pairs share the results.
//!
//! Git cannot judge a file in which a side is behind. There, the landed texts are compared place by place.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::compare::Comparing;
use super::describe::directories_of;
use crate::error::Result;
use crate::git::{MergedTree, Overlay, Repo, Scratch, TreeMerge, conflicts_in_text};
use crate::last_fetch::{FileChange, Trees, attribute_files};
use crate::object::{Kind, ObjectId};
use crate::rules::data::collision::{collisions, sides_of};
use crate::rules::data::outline::{Outline, meeting_paths, meets};
use crate::rules::data::verdict::Merging;

/// The most files of one pair whose colliding lines are read.
const MOST_FILES_SHOWN: usize = 20;
/// The size of the largest file that is read as text.
const LARGEST_TEXT: usize = 8 << 20;
/// The most files that a partial clone fetches in one call.
const MOST_FETCHED: usize = 10_000;

/// One side of a pair.
#[derive(Clone, Copy)]
pub struct Party<'j> {
    pub outline: &'j Outline,
    pub overlay: Option<&'j Overlay<'j>>,
}

/// One pair to judge. Both sides are for the same target.
pub struct Job<'j> {
    pub parties: [Party<'j>; 2],
    /// The newest unmerged commits that both have, each as the tree where it left the target and its own tree. It is
    /// `None` if those cannot be read.
    pub shared: Option<Vec<[ObjectId; 2]>>,
}

impl Job<'_> {
    fn onto(&self) -> ObjectId {
        self.parties[0].outline.onto
    }
}

/// A merge to make, and the tree whose attributes it follows.
type Step = (ObjectId, TreeMerge);

/// Makes merges in one temporary repository.
struct Merger<'m> {
    scratch: &'m Scratch,
    trees: Trees<'m>,
    how: Comparing<'m>,
    /// The directories whose attributes can matter, or `None` if those of any directory can.
    attribute_dirs: Option<BTreeSet<&'m str>>,
    /// For each tree whose attributes have been looked for, whether they could be read.
    has_attributes: RefCell<HashMap<ObjectId, bool>>,
    merged: RefCell<HashMap<Step, Option<MergedTree>>>,
    /// The files that a partial clone has asked the remote for.
    asked_for: RefCell<HashSet<ObjectId>>,
}

/// Judges each pair. A result is `None` if this clone lacks something that the merges need.
pub fn merge_pairs(
    repo: &Repo,
    scratch: &Scratch,
    jobs: &[Job<'_>],
    how: Comparing<'_>,
) -> Result<Vec<Option<Merging>>> {
    let outlines = || jobs.iter().flat_map(|job| job.parties).map(|party| party.outline);
    let distinct: HashMap<*const Outline, &Outline> =
        outlines().map(|outline| (&raw const *outline, outline)).collect();
    let paths = distinct.values().flat_map(|outline| &outline.reach).map(String::as_str);
    let is_partial = repo.is_partial_clone()?;
    let merger = Merger {
        scratch,
        trees: Trees::new(&scratch.repo),
        how: Comparing { network: how.network.filter(|_| is_partial), ..how },
        attribute_dirs: outlines().all(|outline| outline.displaced.is_empty()).then(|| directories_of(paths)),
        has_attributes: RefCell::default(),
        merged: RefCell::default(),
        asked_for: RefCell::default(),
    };
    merger.run(jobs)
}

/// The trees of one pair, or of one file of a pair.
#[derive(Clone, Copy)]
struct Pairing<'j> {
    job: &'j Job<'j>,
    onto: ObjectId,
    starts: [ObjectId; 2],
    /// Each side's own tree, with its uncommitted changes.
    trees: [ObjectId; 2],
}

impl Pairing<'_> {
    /// Returns the merge of one side into the target.
    fn landing(&self, side: usize) -> Step {
        (self.job.onto(), TreeMerge { base: self.starts[side], ours: self.onto, theirs: self.trees[side] })
    }
}

/// A pairing whose sides have each been merged into the target.
struct Landed<'j> {
    pairing: Pairing<'j>,
    results: [MergedTree; 2],
    /// The merge that takes our side last, and the one that takes theirs last, if they are needed.
    orders: Vec<Step>,
}

impl Merger<'_> {
    /// Makes the merges in batches: first with the target, and then with each other.
    fn run(&self, jobs: &[Job<'_>]) -> Result<Vec<Option<Merging>>> {
        let mut written = HashMap::new();
        let mut tree_of = |party: Party<'_>| match party.overlay {
            Some(overlay) => *written.entry(overlay.worktree.git_dir.clone()).or_insert_with(|| {
                overlay.write_tree(self.scratch).inspect_err(|cause| tracing::debug!("no tree was made: {cause}")).ok()
            }),
            None => Some(party.outline.tree),
        };
        let mut wholes = Vec::new();
        for job in jobs {
            let starts = job.parties.map(|party| party.outline.start);
            wholes.push(both(job.parties.map(&mut tree_of)).map(|trees| Pairing {
                job,
                onto: job.onto(),
                starts,
                trees,
            }));
        }
        let displaced_landings = |whole: &Pairing<'_>| {
            let is_displaced = |&side: &usize| !whole.job.parties[side].outline.displaced.is_empty();
            Vec::from_iter([0, 1].into_iter().filter(is_displaced).map(|side| whole.landing(side)))
        };
        self.merge_all(wholes.iter().flatten().flat_map(displaced_landings))?;

        let parts: Vec<Option<Vec<Pairing<'_>>>> =
            wholes.into_iter().map(|whole| Some(self.split(whole?).unwrap_or(vec![whole?]))).collect();
        self.merge_all(parts.iter().flatten().flatten().flat_map(|part| [part.landing(0), part.landing(1)]))?;
        let landed: Vec<Option<Vec<Landed<'_>>>> =
            parts.into_iter().map(|parts| parts?.into_iter().map(|part| self.land(part)).collect()).collect();
        self.merge_all(landed.iter().flatten().flatten().flat_map(|part| part.orders.iter().copied()))?;

        let judge = |parts: Option<Vec<Landed<'_>>>| {
            let mut all = Merging::default();
            for part in parts? {
                let shows_lines = self.how.shows_lines && all.conflicts.len() < MOST_FILES_SHOWN;
                all.add(self.judge(&part, shows_lines)?);
            }
            Some(all)
        };
        Ok(landed.into_iter().map(judge).collect())
    }

    /// Splits a pair into one pairing for each file in which the two meet. Returns `None` if they may meet in another
    /// way.
    fn split<'j>(&self, whole: Pairing<'j>) -> Option<Vec<Pairing<'j>>> {
        let outlines = whole.job.parties.map(|party| party.outline);
        if !whole.job.shared.as_ref()?.is_empty() || outlines.iter().any(|outline| outline.changes_attributes) {
            return None;
        }
        // Git may have followed a rename by the target, and so have put a side's change at any path that is new since.
        for (side, own, other) in [(0, outlines[0], outlines[1]), (1, outlines[1], outlines[0])] {
            let is_new = |path: &String| !matches!(self.trees.at(own.start, path), Ok(Some(_)));
            if !own.displaced.is_empty() {
                let behind = self.result(whole.landing(side))?.conflicts;
                let is_carried = !own.displaced.is_subset(&behind);
                let meets_where_behind =
                    behind.iter().any(|path| !own.reach.contains(path) && meets(&other.reach, path));
                if meets_where_behind
                    || (is_carried && (!other.added.files.is_empty() || other.reach.iter().any(is_new)))
                {
                    return None;
                }
            }
        }
        let for_file = |path: &String| {
            let alone = |tree| {
                let file = self.trees.file(tree, path).ok()?.filter(|file| file.is_regular())?;
                self.scratch.tree_with(None, path, file.mode, file.id).ok()
            };
            let [starts, trees] = [whole.starts, whole.trees].map(|trees| both(trees.map(alone)));
            Some(Pairing { job: whole.job, onto: alone(whole.onto)?, starts: starts?, trees: trees? })
        };
        meeting_paths(&outlines[0].reach, &outlines[1].reach).map(for_file).collect()
    }

    /// Takes the results of a pairing's landings, and plans the merges in both orders. In both, our side is `ours`.
    fn land<'j>(&self, pairing: Pairing<'j>) -> Option<Landed<'j>> {
        let Pairing { job, starts, trees, .. } = pairing;
        let results = both([0, 1].map(|side| self.result(pairing.landing(side))))?;
        let is_one_file = pairing.onto != job.onto();
        if is_one_file && results.iter().any(|result| !result.conflicts.is_empty()) {
            return Some(Landed { pairing, results, orders: Vec::new() });
        }
        let base = |last: usize| Some(self.with_shared(job, starts[last])?.tree);
        let attributes = |first: usize| {
            if job.parties[first].outline.changes_attributes { results[first].tree } else { job.onto() }
        };
        let orders = vec![
            (attributes(1), TreeMerge { base: base(0)?, ours: trees[0], theirs: results[1].tree }),
            (attributes(0), TreeMerge { base: base(1)?, ours: results[0].tree, theirs: trees[1] }),
        ];
        Some(Landed { pairing, results, orders })
    }

    /// Whether a path in which a side is behind is a plain file in the target and in both sides.
    fn is_behind_in_lines(&self, landed: &Landed<'_>, path: &str) -> bool {
        let Pairing { onto, trees, .. } = landed.pairing;
        let mut all = landed.results.iter().map(|result| result.tree).chain(trees).chain([onto]);
        all.all(|tree| matches!(self.trees.file(tree, path), Ok(Some(file)) if file.is_regular()))
    }

    /// Returns a tree of the target with the commits that both sides have merged into it.
    fn with_shared(&self, job: &Job<'_>, tree: ObjectId) -> Option<MergedTree> {
        let mut result = MergedTree { tree, conflicts: BTreeSet::new() };
        for &[start, shared] in job.shared.as_ref()? {
            let step = (job.onto(), TreeMerge { base: start, ours: result.tree, theirs: shared });
            self.merge_all([step].into_iter()).ok()?;
            result = self.result(step)?;
        }
        Some(result)
    }

    /// Judges each file, once all the merges have been made.
    fn judge(&self, landed: &Landed<'_>, shows_lines: bool) -> Option<Merging> {
        let Landed { pairing: Pairing { job, onto, .. }, results, .. } = landed;
        let orders: Vec<MergedTree> = landed.orders.iter().map(|&step| self.result(step)).collect::<Option<_>>()?;
        let behind = &results[0].conflicts | &results[1].conflicts;
        let mut conflicts: BTreeSet<String> = orders.iter().flat_map(|order| &order.conflicts).cloned().collect();
        conflicts.retain(|path| !behind.contains(path));
        let mut merging = Merging::default();
        let mut marked = HashMap::new();
        let base = if behind.is_empty() { *onto } else { self.with_shared(job, *onto)?.tree };
        for path in &behind {
            let is_changed_by = |side: usize| {
                results[side].conflicts.contains(path)
                    || self.differ_at(base, results[side].tree, path)
                    || orders.get(side).is_some_and(|order| order.conflicts.contains(path))
            };
            if !is_changed_by(0) || !is_changed_by(1) {
                continue;
            }
            for side in [0, 1].into_iter().filter(|&side| results[side].conflicts.contains(path)) {
                merging.behind[side].insert(path.clone());
            }
            match self.judge_places(landed, base, path)? {
                Places::Clean => {}
                Places::Conflict(text) => drop(marked.insert(path, text)),
                Places::Unjudged => drop(merging.unjudged.insert(path.clone())),
            }
        }
        // Where a side is behind in more than a file's lines, git's renames can carry that to any other path. A
        // conflict is then surely between the two only in a file that both change.
        if let Some(cause) = behind.iter().find(|path| !self.is_behind_in_lines(landed, path)) {
            let is_changed_by_both = |path: &String| {
                job.parties.iter().all(|party| party.outline.reach.contains(path))
                    && results.iter().all(|result| self.differ_at(base, result.tree, path))
            };
            let doubtful: BTreeSet<String>;
            (conflicts, doubtful) = conflicts.into_iter().partition(is_changed_by_both);
            for side in
                [0, 1].into_iter().filter(|&side| !doubtful.is_empty() && results[side].conflicts.contains(cause))
            {
                merging.behind[side].insert(cause.clone());
            }
            merging.unjudged.extend(doubtful);
        }
        conflicts.extend(marked.keys().map(|path| (*path).clone()));

        for path in conflicts.iter().take(if shows_lines { MOST_FILES_SHOWN } else { 0 }) {
            let order = orders.iter().find(|order| order.conflicts.contains(path));
            let merged = marked.remove(path).or_else(|| self.text(order?.tree, path)?).unwrap_or_default();
            let own = self.text(landed.pairing.trees[0], path).flatten().unwrap_or_default();
            merging.collisions.extend(collisions(
                path,
                &String::from_utf8_lossy(&merged),
                &String::from_utf8_lossy(&own),
            ));
        }
        Some(Merging { conflicts, ..merging })
    }

    /// Judges a file that both sides change, and in which at least one is behind. `base` is the target's tree, with
    /// what the two share.
    fn judge_places(&self, landed: &Landed<'_>, base: ObjectId, path: &str) -> Option<Places> {
        if !self.differ_at(landed.pairing.trees[0], landed.pairing.trees[1], path)
            && landed.pairing.job.parties.iter().all(|party| meets(&party.outline.reach, path))
        {
            return Some(Places::Clean);
        }
        // A landed text has two forms: with the target's lines wherever the side is behind, and with its own there.
        let mut forms = Vec::new();
        for result in &landed.results {
            let Some(text) = self.text(result.tree, path)? else { return Some(Places::Unjudged) };
            let [with_targets, with_own] = sides_of(&text);
            if result.conflicts.contains(path) && with_targets == with_own {
                // The conflict is not in the lines, so the whole file is the place.
                return Some(Places::Unjudged);
            }
            forms.push([with_targets, with_own]);
        }
        let base = sides_of(&self.text(base, path)?.unwrap_or_default());
        let merge = |form: usize| conflicts_in_text(&base[form], &forms[0][form], &forms[1][form]);
        Some(match (merge(0), merge(1)) {
            (Some(Some(marked)), _) => Places::Conflict(marked),
            (Some(None), Some(None)) => Places::Clean,
            _ => Places::Unjudged,
        })
    }

    /// Whether two trees may differ at `path`, in content or in mode.
    fn differ_at(&self, a: ObjectId, b: ObjectId, path: &str) -> bool {
        self.trees.differ_at(a, b, path).unwrap_or(true)
            || self.trees.file(a, path).ok() != self.trees.file(b, path).ok()
    }

    /// Reads a file. It is `Some(None)` if that is no regular file or is too large, and `None` if this clone lacks it.
    fn text(&self, tree: ObjectId, path: &str) -> Option<Option<Vec<u8>>> {
        let Some(file) = self.trees.file(tree, path).ok()?.filter(|file| file.is_regular()) else { return Some(None) };
        self.fetch([file.id].into_iter()).ok()?;
        Some(self.scratch.repo.object(file.id, LARGEST_TEXT).ok()??.data_if(Kind::Blob))
    }

    /// Returns the result of a merge that has been made. If one side has changed nothing, that is the other side.
    fn result(&self, step @ (_, TreeMerge { base, ours, theirs }): Step) -> Option<MergedTree> {
        if ours == base || theirs == base {
            return Some(MergedTree { tree: if ours == base { theirs } else { ours }, conflicts: BTreeSet::new() });
        }
        self.merged.borrow().get(&step).cloned().flatten()
    }

    /// Makes those of `steps` that have not been made yet. A partial clone fetches what they lack, and tries again.
    fn merge_all(&self, steps: impl Iterator<Item = Step>) -> Result<()> {
        let mut seen = HashSet::new();
        let mut pending: Vec<Step> = steps.filter(|&step| seen.insert(step) && self.result(step).is_none()).collect();
        let mut with_renames = false;
        while !pending.is_empty() {
            for on_top_of in pending.iter().map(|(tree, _)| *tree).collect::<BTreeSet<_>>() {
                let merges: Vec<_> = pending.iter().filter(|step| step.0 == on_top_of).map(|step| step.1).collect();
                if self.how.network.is_some() {
                    self.fetch(merges.iter().flat_map(|merge| self.files_of(merge, with_renames).unwrap_or_default()))?;
                }
                if self.prepare_attributes(on_top_of)? {
                    let results = self.scratch.merge_all(on_top_of, &merges)?;
                    self.merged.borrow_mut().extend(merges.into_iter().map(|merge| (on_top_of, merge)).zip(results));
                }
            }
            pending.retain(|&step| self.how.network.is_some() && !with_renames && self.result(step).is_none());
            with_renames = true;
        }
        Ok(())
    }

    /// Lists the blobs that a merge reads: those of the files that both sides change and, if git has to look for
    /// renames, those of the files that either adds or deletes.
    fn files_of(&self, merge: &TreeMerge, with_renames: bool) -> Result<Vec<ObjectId>> {
        let mut files = Vec::new();
        for (side, other) in [(merge.ours, merge.theirs), (merge.theirs, merge.ours)] {
            for FileChange { path, old, new } in
                self.trees.diff(Some(merge.base), Some(side), usize::MAX)?.unwrap_or_default()
            {
                let may_be_renamed = with_renames && (old.is_none() || new.is_none());
                if may_be_renamed || self.trees.file(other, &path)? != old {
                    files.extend([old, new].into_iter().flatten().filter(|file| file.is_blob()).map(|file| file.id));
                }
            }
        }
        Ok(files)
    }

    /// In a partial clone that may use the network, fetches those of `blobs` that it lacks.
    fn fetch(&self, blobs: impl Iterator<Item = ObjectId>) -> Result<()> {
        let Some(network) = self.how.network else { return Ok(()) };
        let new: Vec<ObjectId> = blobs.filter(|&blob| self.asked_for.borrow_mut().insert(blob)).collect();
        let found = new.iter().zip(self.scratch.repo.objects(&new, 0)?);
        let missing: Vec<ObjectId> =
            found.filter(|(_, object)| object.is_none()).map(|(blob, _)| *blob).take(MOST_FETCHED).collect();
        if missing.is_empty() { Ok(()) } else { network.fetch_objects(&missing) }
    }

    /// Gives the temporary repository the attributes of `tree`, and returns whether they could all be read.
    fn prepare_attributes(&self, tree: ObjectId) -> Result<bool> {
        if let Some(&is_ready) = self.has_attributes.borrow().get(&tree) {
            return Ok(is_ready);
        }
        let is_ready =
            load_attributes(self.scratch, tree, self.attribute_dirs.as_ref(), |blobs| self.fetch(blobs.into_iter()))?;
        self.has_attributes.borrow_mut().insert(tree, is_ready);
        Ok(is_ready)
    }
}

/// Gives `scratch` the attributes that `tree` has in `dirs`, or with `None` in any directory. Returns whether they could
/// all be read, once `fetch` has been asked for their blobs.
pub fn load_attributes(
    scratch: &Scratch,
    tree: ObjectId,
    dirs: Option<&BTreeSet<&str>>,
    fetch: impl FnOnce(Vec<ObjectId>) -> Result<()>,
) -> Result<bool> {
    let repo = &scratch.repo;
    let files = attribute_files(repo, "", tree, |dir| dirs.is_none_or(|dirs| dirs.contains(dir)))?;
    fetch(files.iter().map(|(_, blob)| *blob).collect())?;
    let read = |(dir, blob): (String, ObjectId)| Some((dir, repo.object(blob, LARGEST_TEXT).ok()??.data?));
    let Some(contents) = files.into_iter().map(read).collect::<Option<Vec<_>>>() else { return Ok(false) };
    scratch.set_attributes(tree, &contents)?;
    Ok(true)
}

/// How two sides merge in a file in which one is behind.
enum Places {
    Clean,
    /// They conflict in a place where neither is behind. This is the text with its conflict markers.
    Conflict(Vec<u8>),
    /// Both change a place in which one is behind.
    Unjudged,
}

fn both<T>([first, second]: [Option<T>; 2]) -> Option<[T; 2]> {
    Some([first?, second?])
}
