//! Finding the work that is most like ours.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::kinship::{Comparison, Kinship};
use super::list::{Work, WorkList};
use super::pieces::{Piece, Stage};
use super::sketcher::{Reading, Sketcher};
use crate::error::Result;
use crate::git::Network;
use crate::last_fetch::Merges;
use crate::object::ObjectId;
use crate::rules::data::sketch::Sketch;
use crate::rules::similarity::{CLOSE, Evidence, LIKELY, Rarity, Resemblance};
use crate::sys::slow;

/// The most pieces of work that are reported.
const MOST_FOUND: usize = 5;

/// How to search.
#[derive(Clone, Copy, Default)]
pub struct Search<'s> {
    /// Whether to leave out the work that is close, but not likely to be a duplicate.
    pub only_likely: bool,
    /// The connection that a partial clone uses to fetch the files of the closest work.
    pub network: Option<&'s Network<'s>>,
    /// How long to spend on work that has not been read before.
    pub patience: Option<Duration>,
}

#[derive(Default)]
pub struct Found {
    /// The closest work, best first.
    pub closest: Vec<Resemblance>,
    /// Whether [`Search::patience`] ran out. Nothing has then been compared.
    pub is_unfinished: bool,
    /// How many pieces of work were compared without their changes, which this clone lacks.
    pub partly_read: usize,
    /// The targets whose recent changes were not all looked at, each with the number that were.
    pub cut_short: Vec<(String, usize)>,
}

/// A piece of work whose score is high enough to list it, unless its kinship to ours explains that score.
struct Candidate<'c> {
    piece: &'c Piece<'c>,
    score: f32,
    /// The objects of the piece that this clone lacks.
    missing: &'c BTreeSet<ObjectId>,
    /// If the piece shares commits with ours, the sketches of what we and they have beyond those.
    unshared: Option<[Sketch; 2]>,
}

impl<'a> WorkList<'a> {
    /// Finds the work that is closest to `words`, or else to our own work. Returns `None` if we have no work.
    pub fn similar(&self, words: Option<&str>, search: Search<'_>) -> Result<Option<Found>> {
        self.read_worktrees(self.all());
        let ours = if let Some(words) = words { Some(Piece::of_words(words)) } else { self.own_piece()? };
        let Some(ours) = ours.filter(|ours| !ours.is_only_a_name() || ours.is_on_own_branch()) else { return Ok(None) };
        self.closest_to(&ours, search, |_, _| Ok(false)).map(Some)
    }

    /// Finds the likely duplicates of our work that the person may not know of. A branch's name alone proves nothing.
    /// `skips_own` is as for [`Self::is_own_elsewhere`].
    pub(super) fn unknown_duplicates(&self, search: Search<'_>, skips_own: bool) -> Result<Found> {
        let Some(ours) = self.own_piece()?.filter(|ours| !ours.is_only_a_name()) else { return Ok(Found::default()) };
        self.read_worktrees(self.all());
        self.closest_to(&ours, search, |work, piece| {
            let claim = work.reservation.as_ref().and_then(|tip| self.viewer.of_person(tip));
            let is_reserved_elsewhere =
                piece.is_empty() && claim.is_some_and(|claim| !self.checkout.has_had_worktree(&claim.copy));
            Ok(is_reserved_elsewhere || self.is_own_elsewhere(work, skips_own)?)
        })
    }

    /// Searches the work in flight and what was merged lately. Work for which `is_known` holds is not reported.
    fn closest_to(
        &self,
        ours: &Piece<'_>,
        search: Search<'_>,
        is_known: impl Fn(&Work<'a>, &Piece<'_>) -> Result<bool>,
    ) -> Result<Found> {
        let merges = self.merges()?;
        let mut others = Vec::new();
        for work in &self.others {
            let Some(mut piece) = self.piece_of(work)? else { continue };
            if is_known(work, &piece)? {
                piece.stage = Stage::Background;
            }
            others.push(piece);
        }
        let mut cut_short = Vec::new();
        let since = self.surveyor()?.recent_since()?;
        for target in merges.targets() {
            let is_any = ours.version.target.is_empty();
            if target.name == ours.version.target || (is_any && target.has_moved_since(since)) {
                let (merged, is_all) = self.merged_pieces(target)?;
                cut_short.extend((!is_all).then(|| (target.name.clone(), merged.len())));
                others.extend(merged);
            }
        }
        let was_pushed = self.own.local.as_ref().is_some_and(|local| local.last_pushed.is_some());
        let is_on_target =
            self.own.local.as_ref().is_some_and(|local| local.branch.branch.as_deref().is_none_or(str::is_empty));
        Ok(Found { cut_short, ..Comparison { merges, ours, others: &others, was_pushed, is_on_target }.run(search)? })
    }
}

impl Piece<'_> {
    fn resemblance(&self, score: f32, is_likely: bool, evidence: Evidence) -> Resemblance {
        let mut other = self.version.clone();
        if other.commits.is_empty() {
            other.subject = self.note.clone().unwrap_or_default();
        }
        Resemblance {
            other,
            holder: self.holder.clone(),
            is_merged: self.is_merged(),
            score,
            is_likely,
            evidence,
            ours: None,
        }
    }

    /// Finds those of `others` that are closest to this unpushed work. The benchmark uses it to choose what is compared.
    pub fn closest_among(&self, merges: &Merges<'_>, others: &[Piece<'_>], search: Search<'_>) -> Result<Found> {
        Comparison { merges, ours: self, others, was_pushed: false, is_on_target: false }.run(search)
    }
}

impl Comparison<'_, '_> {
    /// Finds the closest of the other pieces.
    fn run(&self, search: Search<'_>) -> Result<Found> {
        let sketcher = Sketcher::new(self.merges);
        let started = Instant::now();
        let has_time = || search.patience.is_none_or(|patience| started.elapsed() < patience);
        let recall_all = || self.others.iter().map(|other| sketcher.recall(other, has_time())).collect();
        let readings: Result<Option<Vec<Reading>>> =
            slow::waiting_for(|| "a first reading of other people's work".to_owned(), recall_all);
        let Some(readings) = readings? else { return Ok(Found { is_unfinished: true, ..Found::default() }) };
        let mut rarity = Rarity::default();
        readings.iter().for_each(|reading| rarity.add(&reading.sketch));

        let own = sketcher.read(self.ours)?;
        let own_weighed = rarity.weigh(&own.sketch);
        let mut found = Found::default();
        let mut ranked = Vec::new();
        for (other, reading) in self.others.iter().zip(&readings).filter(|(other, _)| self.may_duplicate(other)) {
            let has_unknown_changes = other.trees.is_none() && other.version.outline.is_err() && !other.is_empty();
            found.partly_read += usize::from(has_unknown_changes || !reading.missing.is_empty());
            let unshared = match self.unshared_parts(other)? {
                Some([ours, theirs]) if ours.is_empty() || theirs.is_empty() => continue,
                Some([ours, theirs]) => Some([sketcher.read(&ours)?.sketch, sketcher.read(&theirs)?.sketch]),
                None => None,
            };
            let score = match &unshared {
                Some([ours, theirs]) => rarity.score(&rarity.weigh(ours), &rarity.weigh(theirs), false),
                None => rarity.score(&own_weighed, &rarity.weigh(&reading.sketch), other.stage == Stage::Beneath),
            };
            if score >= CLOSE {
                ranked.push(Candidate { piece: other, score, missing: &reading.missing, unshared });
            }
        }
        ranked.sort_by(|a, b| b.score.total_cmp(&a.score));

        let lacked = ranked.iter().take(MOST_FOUND).flat_map(|candidate| candidate.missing).chain(&own.missing);
        let lacked: Vec<ObjectId> = lacked.copied().collect();
        if let Some(network) = search.network
            && !lacked.is_empty()
            && self.merges.checkout.repo.is_partial_clone()?
        {
            network.fetch_objects(&lacked)?;
            return self.run(Search { network: None, ..search });
        }

        for Candidate { piece: other, score, unshared, .. } in ranked {
            let is_far_behind = found.closest.first().is_some_and(|best| score < best.score / 2.0);
            if found.closest.len() == MOST_FOUND || is_far_behind || (search.only_likely && score < LIKELY) {
                break;
            }
            let kinship = self.kinship(other)?;
            if kinship == Kinship::Explained || (search.only_likely && kinship == Kinship::Doubtful) {
                continue;
            }
            let evidence = match unshared {
                Some([ours, theirs]) => rarity.evidence(&ours, &theirs),
                None => rarity.evidence(&own.sketch, &sketcher.read(other)?.sketch),
            };
            if evidence != Evidence::default() {
                let is_likely = score >= LIKELY && kinship == Kinship::Rival;
                found.closest.push(other.resemblance(score, is_likely, evidence));
            }
        }
        Ok(found)
    }
}
