//! Storing what a fetch has downloaded, when git itself has moved no ref.
//!
//! The tracking refs of ordinary branches must not move, because `git push --force-with-lease` relies on them. So this
//! moves only the refs that a fetch of the reservations always moves, and notes where the other branches are.

use std::collections::{BTreeMap, HashMap};

use super::fetcher::{Downloaded, Fetcher};
use crate::error::Result;
use crate::git::{FetchedRef, KEPT_TIPS, Remote};
use crate::last_fetch::RemoteBranches;
use crate::object::ObjectId;
use crate::rules::data::targets::matches_globs;

impl Fetcher<'_> {
    /// Moves the tracking refs of the reservations, of `branches`, and if need be of lanes. With `expected`, each must
    /// still be where that has it. The caller must hold the lock on the tracking refs.
    ///
    /// The outer error means that time ran out. The inner error means that git refused to move a ref.
    pub(super) fn store(
        &self,
        fetched: &Downloaded,
        branches: &[String],
        with_lanes: bool,
        expected: Option<&HashMap<String, ObjectId>>,
    ) -> Result<Result<()>> {
        let prefix = self.checkout.remote()?.tracking("");
        let lane_patterns = if with_lanes { Vec::from_iter(self.checkout.lane_patterns()?) } else { Vec::new() };
        let mut moves = Vec::new();
        let mut ordinary = Vec::new();
        let mut all_branches = HashMap::new();
        for fetched in &fetched.refs {
            let Some(name) = fetched.name.strip_prefix(&prefix) else { continue };
            let is_reservation = name.starts_with(Remote::PREFIX);
            if !is_reservation {
                all_branches.extend(fetched.new.map(|commit| (name.to_owned(), commit)));
            }
            let is_named = fetched.new.is_some() && branches.iter().any(|branch| branch == name);
            if !(is_reservation || is_named || matches_globs(&lane_patterns, name)) {
                ordinary.push(fetched);
            } else if fetched.old != fetched.new {
                moves.push((fetched.name.clone(), fetched.new));
            }
        }
        if !fetched.has_all_branches {
            return self.network.store_fetched(&moves, expected);
        }

        let mut expected = expected.cloned();
        for (name, commit) in self.moves_that_keep(&ordinary)? {
            if let (Some(expected), None) = (&mut expected, commit) {
                expected.extend(self.checkout.repo.resolve(&name)?.map(|kept| (name.clone(), kept)));
            }
            moves.push((name, commit));
        }
        if let Err(cause) = self.network.store_fetched(&moves, expected.as_ref())? {
            return Ok(Err(cause));
        }
        let shared_state = self.checkout.repo.shared_state();
        RemoteBranches::of(self.checkout)?.note_listing(&shared_state, ordinary.into_iter(), fetched.began)?;
        self.missing.borrow_mut().extend(branches.iter().filter(|name| !all_branches.contains_key(*name)).cloned());
        self.all_branches.replace(Some(all_branches));
        Ok(Ok(()))
    }

    /// Returns the changes that leave a private ref at each commit which has been fetched and has no tracking ref.
    /// Without one, the next fetch would download that commit again.
    fn moves_that_keep(&self, ordinary: &[&FetchedRef]) -> Result<Vec<(String, Option<ObjectId>)>> {
        let moved = ordinary.iter().filter(|fetched| fetched.old != fetched.new);
        let mut wanted: BTreeMap<String, ObjectId> =
            moved.filter_map(|fetched| fetched.new).map(|commit| (format!("{KEPT_TIPS}{commit}"), commit)).collect();
        let mut moves = Vec::new();
        for name in self.checkout.repo.keeping_refs()? {
            if wanted.remove(&name).is_none() {
                moves.push((name, None));
            }
        }
        moves.extend(wanted.into_iter().map(|(name, commit)| (name, Some(commit))));
        Ok(moves)
    }

    /// Makes the next question about a branch go to the remote, because the last fetch may be out of date by now.
    pub fn forget_all_branches(&self) {
        self.all_branches.take();
    }
}
