//! Bringing every branch of the remote in the same connection as the reservations.
//!
//! The tracking refs of ordinary branches must not move, because `git push --force-with-lease` relies on them. So git
//! downloads everything and moves no ref. This file then moves the refs that a fetch of the reservations always moves,
//! and notes where the other branches are.

use std::collections::{BTreeMap, HashMap};

use chrono::Utc;

use super::branches::RemoteBranches;
use super::fetcher::{FetchedTips, Fetcher};
use crate::claim::data::targets::matches_globs;
use crate::error::Result;
use crate::git::{FetchedRef, KEPT_TIPS, Remote};
use crate::object::ObjectId;

impl Fetcher<'_> {
    /// Whether every branch can be fetched to the clone itself. A shallow or single-branch clone is meant to stay
    /// small.
    pub fn can_fetch_all_branches(&self) -> Result<bool> {
        let repo = &self.checkout.repo;
        Ok(!repo.is_shallow() && repo.config()?.fetches_every_branch(repo.remote()?))
    }

    /// Fetches every branch, and moves the tracking refs of the reservations, of `branches`, and if need be of lanes.
    ///
    /// The outer error means that the remote cannot be reached. After the inner error, a fetch of just the reservations
    /// may still work.
    pub(super) fn fetch_all_branches(
        &self,
        branches: &[String],
        with_lanes: bool,
        with_head: bool,
    ) -> Result<Result<FetchedTips>> {
        match self.network.fetch_every_branch(with_head)? {
            Ok(fetched) => self.store_all_branches(fetched, branches, with_lanes),
            Err(cause) => Ok(Err(cause)),
        }
    }

    /// Moves our own refs as `fetched` says, and notes the other branches.
    fn store_all_branches(
        &self,
        fetched: Vec<FetchedRef>,
        branches: &[String],
        with_lanes: bool,
    ) -> Result<Result<FetchedTips>> {
        let repo = &self.checkout.repo;
        let remote = self.checkout.remote()?;
        let prefix = remote.tracking("");
        let lane_patterns = if with_lanes { Vec::from_iter(self.checkout.lane_patterns()?) } else { Vec::new() };
        let head = fetched.iter().find(|fetched| fetched.name == remote.head_ref()).and_then(|head| head.new);

        let mut moves = Vec::new();
        let mut own_tips = Vec::new();
        let mut ordinary = Vec::new();
        let mut all_branches = HashMap::new();
        for fetched in fetched {
            let Some(name) = fetched.name.strip_prefix(&prefix) else { continue };
            let is_reservation = name.starts_with(Remote::PREFIX);
            if !is_reservation {
                all_branches.extend(fetched.new.map(|commit| (name.to_owned(), commit)));
            }
            let is_named = fetched.new.is_some() && branches.iter().any(|branch| branch == name);
            if !(is_reservation || is_named || matches_globs(&lane_patterns, name)) {
                ordinary.push(fetched);
                continue;
            }
            if fetched.old != fetched.new {
                moves.push((fetched.name.clone(), fetched.new));
            }
            own_tips.extend(fetched.new.map(|commit| (fetched.name, commit)));
        }

        moves.extend(self.moves_that_keep(&ordinary)?);
        if let Err(cause) = self.network.store_fetched(&moves, None)? {
            return Ok(Err(cause));
        }
        RemoteBranches::of(self.checkout)?.note_listing(&repo.shared_state(), ordinary.iter(), Utc::now())?;
        self.missing.borrow_mut().extend(branches.iter().filter(|name| !all_branches.contains_key(*name)).cloned());
        self.all_branches.replace(Some(all_branches));
        Ok(Ok(FetchedTips { listing: own_tips, head }))
    }

    /// Returns the changes that leave a private ref at each commit which has been fetched and has no tracking ref.
    /// Without one, the next fetch would download that commit again.
    pub(super) fn moves_that_keep(&self, ordinary: &[FetchedRef]) -> Result<Vec<(String, Option<ObjectId>)>> {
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
