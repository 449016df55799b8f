//! Looking through the remote's branches and pull requests, as last fetched, for those that are in flight.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::dates::{commit_dates, remembered_dates};
use super::known_history::KnownHistory;
use super::pull_requests::FetchedRequest;
use super::side_fetch::SideNotes;
use crate::claim::data::flight::{BranchInFlight, Unmergeable, may_be_work};
use crate::claim::data::history::TargetCommit;
use crate::claim::data::id_rules::IdRules;
use crate::claim::data::record::{RecordId, RecordKind};
use crate::claim::data::targets::matches_globs;
use crate::error::Result;
use crate::git::Repo;
use crate::local::Checkout;
use crate::object::{ObjectId, Signature};
use crate::text::{Time, shortened};
use crate::view::{BRANCH_LIMIT, BranchTip, DefaultBranch, Merges, Target};

/// The most branches that are judged. The newest are taken.
pub const MOST_BRANCHES: usize = 200;
/// The most pull requests that are fetched and judged. Those with the highest numbers are taken.
pub const MOST_PULL_REQUESTS: usize = 200;
/// The most bytes that the paths of one branch's changed files may come to.
const MOST_PATH_BYTES: usize = 1 << 20;
/// The most bytes that the files which a fork changes may come to. A small download can unpack to any size.
const MOST_FORK_BYTES: usize = 32 << 20;
/// The length at which a subject or an author's name is cut.
const LONGEST_TEXT: usize = 200;
/// The most authors that are kept for one branch.
const MOST_AUTHORS: usize = 8;

/// Everything that is in flight, whatever one command counts of it.
#[derive(Default, Serialize, Deserialize)]
pub struct Survey {
    pub branches: Vec<BranchInFlight>,
    pub branches_left_out: usize,
    pub requests_left_out: usize,
}

/// How one commit stands to the target branch that it is meant for.
pub struct Placed<'m, 'a> {
    pub target: &'m Target<'a>,
    /// The commits that the target lacks, newest first. There are none if the work has been merged.
    pub commits: Vec<Rc<TargetCommit>>,
    /// The newest commit that the target has too.
    pub fork: Rc<TargetCommit>,
    /// Every target that may have taken the work.
    possible_targets: Vec<&'m Target<'a>>,
}

/// Finds the target of the work at `tip`, which is the one that lacks the fewest of its commits. Returns `None` if this
/// clone knows no history that the work shares with a target.
pub fn place<'m, 'a>(merges: &'m Merges<'a>, tip: ObjectId) -> Option<Placed<'m, 'a>> {
    let mut best: Option<Placed<'m, 'a>> = None;
    let mut possible_targets = Vec::new();
    let mut began = Time::MIN_UTC;
    for target in merges.targets() {
        // A target that has not moved since the work began can have none of it. That rules out most release branches.
        if !target.has_moved_since(began) {
            continue;
        }
        let Ok((commits, fork)) = target.own_commits(tip) else { continue };
        possible_targets.push(target);
        if best.as_ref().is_none_or(|best| commits.len() < best.commits.len()) {
            began = commits.iter().map(|commit| commit.at).min().unwrap_or(Time::MAX_UTC);
            best = Some(Placed { target, commits, fork, possible_targets: Vec::new() });
        }
    }
    best.map(|best| Placed { possible_targets, ..best })
}

/// Returns a test for whether a branch of some name can be in flight. A target cannot, nor can an ignored branch.
pub fn name_filter(checkout: &Checkout) -> Result<impl Fn(&str) -> bool + use<>> {
    let settings = checkout.settings()?;
    let targets = settings.targets()?;
    let ignored = settings.ignore_branches.get()?;
    let default = DefaultBranch::name_in(checkout)?;
    Ok(move |name: &str| {
        may_be_work(name)
            && Some(name) != default.as_deref()
            && !targets.matches(name)
            && !matches_globs(&ignored, name)
    })
}

/// What is known of one branch or pull request.
enum Finding {
    InFlight(Box<BranchInFlight>),
    /// It has been merged, is too old, or has no history in common with a target.
    NotInFlight,
    /// This clone lacks the history to tell.
    Unjudged,
}

/// Judges branches for one survey.
struct Surveyor<'a> {
    repo: &'a Repo,
    merges: Merges<'a>,
    id_rules: IdRules,
    /// The date of the oldest commit that keeps a branch in flight.
    since: Time,
    now: Time,
}

/// Surveys the work in flight at `now`.
pub fn survey(checkout: &Checkout, now: Time) -> Result<Survey> {
    let with_side_store = checkout.reading_side_store()?;
    let checkout = with_side_store.as_ref().unwrap_or(checkout);
    let surveyor = Surveyor {
        repo: &checkout.repo,
        merges: Merges::of(checkout)?,
        id_rules: checkout.id_rules()?,
        since: now - checkout.settings()?.active_for.get()?,
        now,
    };
    if surveyor.merges.default_target().is_none() {
        return Ok(Survey::default());
    }
    let side = SideNotes::read(checkout)?;
    let recent = surveyor.recent_branches(checkout)?;
    // The clone itself may have a branch that the side store left out. The loop below accounts for such a branch.
    let mut unfetched = side.branches_left_out;
    for branch in &recent {
        unfetched.remove(&branch.name);
    }
    let mut survey =
        Survey { branches_left_out: unfetched.len(), requests_left_out: side.requests_left_out, ..Survey::default() };

    for BranchTip { name, commit } in recent {
        if survey.branches.len() == MOST_BRANCHES {
            survey.branches_left_out += 1;
            continue;
        }
        match surveyor.judge(commit, false) {
            Finding::InFlight(branch) => {
                let request = side.requests.iter().find(|request| request.branch.as_ref() == Some(&name));
                let pull_request = request.map(FetchedRequest::pull_request);
                survey.branches.push(BranchInFlight {
                    ticket: surveyor.id_rules.record_of(&name),
                    name,
                    pull_request,
                    ..*branch
                });
            }
            Finding::NotInFlight => {}
            Finding::Unjudged => survey.branches_left_out += 1,
        }
    }
    for request in side.requests.iter().filter(|request| request.branch.is_none()) {
        match surveyor.judge(request.commit, true) {
            Finding::InFlight(branch) => survey.branches.push(as_pull_request(*branch, request)),
            Finding::NotInFlight => {}
            Finding::Unjudged => survey.requests_left_out += 1,
        }
    }
    Ok(survey)
}

/// Names the work of a pull request from a fork.
fn as_pull_request(work: BranchInFlight, request: &FetchedRequest) -> BranchInFlight {
    let name = format!("#{}", request.number);
    BranchInFlight {
        name,
        pull_request: Some(request.pull_request()),
        ticket: request.ticket.clone().or(work.ticket),
        ..work
    }
}

impl Surveyor<'_> {
    /// Lists the branches that the remote still has and that have a recent commit, newest first.
    fn recent_branches(&self, checkout: &Checkout) -> Result<Vec<BranchTip>> {
        let may_be_in_flight = name_filter(checkout)?;
        let mut tips = self.merges.branches.all()?;
        tips.retain(|tip| may_be_in_flight(&tip.name));
        let dates = remembered_dates(self.repo, &Vec::from_iter(tips.iter().map(|tip| tip.commit)))?;
        let mut recent = Vec::new();
        for (tip, date) in tips.into_iter().zip(dates) {
            if date >= Some(self.since) && !self.merges.branches.is_gone(&tip.name)? {
                recent.push((date, tip));
            }
        }
        recent.sort_by_key(|(date, _)| Reverse(*date));
        Ok(recent.into_iter().map(|(_, tip)| tip).collect())
    }

    /// Decides whether the work at `tip` is in flight. The caller names it.
    fn judge(&self, tip: ObjectId, is_from_fork: bool) -> Finding {
        if commit_dates(self.repo, &[tip]).is_ok_and(|dates| dates[0].is_some_and(|date| date < self.since)) {
            return Finding::NotInFlight;
        }
        let Some(placed) = place(&self.merges, tip) else {
            return if self.is_unrelated(tip) { Finding::NotInFlight } else { Finding::Unjudged };
        };
        let Some(newest) = placed.commits.first() else { return Finding::NotInFlight };
        let mut branch = BranchInFlight {
            is_from_fork,
            ticket: self.ticket_in_subjects(&placed.commits),
            target: placed.target.name.clone(),
            commits: placed.commits.iter().map(|commit| commit.id).collect(),
            updated_at: newest.at.min(self.now),
            subject: shortened(&newest.subject, LONGEST_TEXT),
            authors: authors(&placed.commits),
            ..BranchInFlight::default()
        };

        let trees = &self.merges.trees;
        match trees.changed_up_to(placed.fork.tree, newest.tree, MOST_PATH_BYTES) {
            Ok(Some(files)) => branch.files = files,
            Ok(None) => branch.unmergeable = Some(Unmergeable::TooLarge),
            Err(_) => branch.unmergeable = Some(Unmergeable::LacksObjects),
        }
        if is_from_fork && !self.has_small_files(newest.tree, &branch.files) {
            branch.unmergeable = Some(Unmergeable::TooLarge);
        }
        if branch.unmergeable.is_some() {
            return Finding::InFlight(Box::new(branch));
        }
        // A file that the target has in the same state has been taken, unless the work only changes its mode.
        let differs = |old, path: &String| trees.differ_at(old, newest.tree, path).unwrap_or(true);
        branch.files.retain(|path| differs(placed.target.tree, path) || !differs(placed.fork.tree, path));
        if branch.files.is_empty() || placed.possible_targets.iter().any(|target| target.has(tip)) {
            return Finding::NotInFlight;
        }
        Finding::InFlight(Box::new(branch))
    }

    /// Whether `tip`, which could not be placed, is known to have no history in common with the default branch.
    fn is_unrelated(&self, tip: ObjectId) -> bool {
        // Placing has looked at the whole of a short history. Only a long one is worth a git process.
        let Ok(history) = KnownHistory::of(self.repo, tip) else { return false };
        if history.is_cut || history.length == 0 {
            return false;
        }
        let is_short = history.length < BRANCH_LIMIT;
        let shares_nothing = |target: &Target<'_>| matches!(self.repo.merge_base(tip, target.commit), Ok(None));
        !self.repo.is_shallow() && (is_short || self.merges.default_target().is_some_and(shares_nothing))
    }

    /// Whether `files`, as `tree` has them, come to no more than [`MOST_FORK_BYTES`].
    fn has_small_files(&self, tree: ObjectId, files: &BTreeSet<String>) -> bool {
        let mut room = MOST_FORK_BYTES;
        for path in files {
            let Ok(Some((blob, false))) = self.merges.trees.at(tree, path) else { continue };
            let Ok(Some(object)) = self.repo.object(blob, room) else { continue };
            let Some(data) = object.data else { return false };
            room -= data.len();
        }
        true
    }

    /// Finds the first tracker ticket in the subjects of `commits`. A pull request's ref has no branch name to go by.
    fn ticket_in_subjects(&self, commits: &[Rc<TargetCommit>]) -> Option<RecordId> {
        let words = commits.iter().rev().flat_map(|commit| commit.subject.split_whitespace());
        words.filter_map(|word| self.id_rules.record_of(word)).find(|record| record.kind() == RecordKind::Ticket)
    }
}

/// Lists the different people who wrote `commits`. Whoever only merged the target in, as a forge's "Update branch"
/// button does, is left out if anybody else wrote something.
fn authors(commits: &[Rc<TargetCommit>]) -> Vec<Signature> {
    let has_ordinary_commit = commits.iter().any(|commit| commit.parents.len() < 2);
    let mut authors: Vec<Signature> = Vec::new();
    for commit in commits.iter().filter(|commit| commit.parents.len() < 2 || !has_ordinary_commit) {
        let Signature { name, email } = &commit.author;
        let author = Signature { name: shortened(name, LONGEST_TEXT), email: shortened(email, LONGEST_TEXT) };
        if authors.len() < MOST_AUTHORS && !authors.iter().any(|known| known.resembles(&author)) {
            authors.push(author);
        }
    }
    authors
}
