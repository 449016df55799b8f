//! Downloading other people's commits to a side store, within limits on size.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::git::{Download, Network, SideStore};
use crate::last_fetch::{Leaning, Merges};
use crate::object::ObjectId;
use crate::work::KnownHistory;
use crate::workspace::Checkout;

/// The most bytes that one call may download. A branch or pull request that needs more is left out.
pub const DOWNLOAD_LIMIT: u64 = 32 << 20;
/// The most bytes that a side store may have.
pub const STORE_LIMIT: u64 = 128 << 20;
/// How many downloads that turn out to be too large one command tries. Finding one large commit among 200 takes eight.
const MOST_OVERSIZED: usize = 16;
/// The depths to which a shallow clone's history is fetched, until each branch is seen to join its target.
const DEPTHS: [u32; 5] = [2, 8, 32, 128, 512];

/// Downloads commits to one store.
pub struct Downloader<'a> {
    pub store: SideStore<'a>,
    network: &'a Network<'a>,
    /// The commits that are too large even by themselves.
    pub too_large: BTreeSet<ObjectId>,
    oversized_calls: usize,
}

impl<'a> Downloader<'a> {
    /// Prepares to download. The commits in `too_large` are not tried again.
    pub fn new(store: SideStore<'a>, network: &'a Network<'a>, too_large: BTreeSet<ObjectId>) -> Self {
        Self { store, network, too_large, oversized_calls: 0 }
    }

    /// Downloads as many of `tips` as fit, starting with the first. That usually takes one call. If they are too large
    /// together, each half is tried by itself.
    pub fn download(&mut self, tips: &[ObjectId], how: Download) -> Result<()> {
        let tips = Vec::from_iter(tips.iter().copied().filter(|tip| !self.too_large.contains(tip)));
        let limit = DOWNLOAD_LIMIT.min(STORE_LIMIT.saturating_sub(self.store.size()));
        if tips.is_empty()
            || self.oversized_calls == MOST_OVERSIZED
            || self.store.download(self.network, &tips, how, limit)?
        {
            return Ok(());
        }
        self.oversized_calls += 1;
        if let [only] = tips[..] {
            if limit == DOWNLOAD_LIMIT {
                self.too_large.insert(only);
            }
            return Ok(());
        }
        let (first, second) = tips.split_at(tips.len() / 2);
        self.download(first, how)?;
        self.download(second, how)
    }

    /// Downloads `tips` for a shallow clone, each with just enough history to show where it left its target.
    pub fn download_shallow(&mut self, checkout: &Checkout, tips: &[ObjectId]) -> Result<()> {
        let mut wanted = self.missing_among(tips)?;
        for depth in DEPTHS {
            self.download(&wanted, Download::Depth(depth))?;
            wanted = histories_to_deepen(checkout.reading_side_store()?, tips)?;
        }
        Ok(())
    }

    /// Lists those of `tips` that neither the store nor the clone has.
    pub fn missing_among(&self, tips: &[ObjectId]) -> Result<Vec<ObjectId>> {
        let found = tips.iter().zip(self.store.commits(tips)?);
        Ok(found.filter(|(_, commit)| commit.is_none()).map(|(tip, _)| *tip).collect())
    }
}

/// Lists the commits whose history is too short to show where each of `tips` left its target.
fn histories_to_deepen(checkout: &Checkout, tips: &[ObjectId]) -> Result<Vec<ObjectId>> {
    let merges = Merges::of(checkout)?;
    let Some(default) = merges.default_target() else { return Ok(Vec::new()) };
    let default_history = KnownHistory::of(&checkout.repo, default.commit)?;
    let mut too_short = BTreeSet::new();
    for &tip in tips.iter().filter(|&&tip| merges.place(&[tip], &Leaning::default()).is_none()) {
        let history = KnownHistory::of(&checkout.repo, tip)?;
        if history.is_cut {
            too_short.insert(tip);
        }
        if default_history.is_cut && default_history.oldest >= history.oldest {
            too_short.insert(default.commit);
        }
    }
    Ok(too_short.into_iter().collect())
}
