//! Looking through the remote's branches and pull requests, as last fetched, for those that are in flight.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::dates::{commit_dates, remembered_dates};
use super::describe::{author_of, credit, describe};
use super::known_history::KnownHistory;
use super::side_notes::{FetchedRequest, SideNotes};
use crate::error::Result;
use crate::last_fetch::{BranchTip, DefaultBranch, Leaning, Merges, Target, read_commit};
use crate::object::ObjectId;
use crate::rules::data::flight::{Skipped, Version, may_be_work};
use crate::rules::data::history::TargetCommit;
use crate::rules::data::id_rules::IdRules;
use crate::rules::data::record::{RecordId, RecordKind};
use crate::rules::data::targets::matches_globs;
use crate::rules::data::verdict::Gap;
use crate::rules::flight::is_inherited;
use crate::text::Time;
use crate::workspace::Checkout;

/// The most branches that are judged. The newest are taken.
pub const MOST_BRANCHES: usize = 200;
/// The most pull requests that are fetched and judged. Those with the highest numbers are taken.
pub const MOST_PULL_REQUESTS: usize = 200;
/// The most bytes that the files which a fork changes may come to. A small download can unpack to any size.
const MOST_FORK_BYTES: usize = 32 << 20;

/// Everything that is in flight, whatever one command counts of it.
#[derive(Default, Serialize, Deserialize)]
pub struct Survey {
    /// The branches, newest first. Pull requests from forks follow, with the highest number first.
    pub versions: Vec<Version>,
    pub branches_left_out: Skipped,
    pub requests_left_out: Skipped,
    /// The targets' names and tips. While they stay the same, so does what was found for a commit.
    targets: Vec<(String, ObjectId)>,
    /// The recent commits that were found not to be in flight.
    merged: BTreeSet<ObjectId>,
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
pub enum Finding {
    InFlight(Box<Version>),
    /// It has been merged, or has no history in common with a target.
    NotInFlight,
    /// This clone lacks the history to tell.
    Unjudged,
}

/// Judges branches at one moment.
pub struct Surveyor<'m, 'a> {
    pub merges: &'m Merges<'a>,
    pub id_rules: IdRules,
    pub now: Time,
}

impl Surveyor<'_, '_> {
    /// Returns the date of the oldest commit that keeps a branch in flight.
    pub(super) fn recent_since(&self) -> Result<Time> {
        Ok(self.now - self.merges.checkout.settings()?.active_for.get()?)
    }

    /// Surveys the work in flight. What the `last` survey found is reused where it still holds.
    pub fn survey(&self, last: Option<Survey>) -> Result<Survey> {
        let checkout = self.merges.checkout;
        let side = SideNotes::read(checkout)?;
        let since = self.recent_since()?;
        let recent = self.branches_where(|date| date.is_none_or(|date| date >= since))?;
        let targets = self.merges.targets().map(|target| (target.name.clone(), target.commit)).collect();
        let mut survey = Survey { targets, ..Survey::default() };
        survey.requests_left_out.count = side.requests_left_out;
        // The clone itself may have a branch that the side store left out. The loop below accounts for such a branch.
        for name in side.branches_left_out.iter().filter(|name| recent.iter().all(|branch| branch.name != **name)) {
            survey.branches_left_out.add(name);
        }

        let last = last.filter(|last| last.targets == survey.targets).unwrap_or_default();
        let complete = last.versions.iter().filter(|version| !matches!(version.outline, Err(Gap::CannotMerge)));
        let known: HashMap<_, _> = complete.map(|version| ((version.tip, &version.name), version)).collect();
        let judge = |tip: ObjectId, name: &String, is_from_fork: bool| match known.get(&(tip, name)) {
            Some(&version) if version.is_from_fork == is_from_fork => Finding::InFlight(Box::new(version.clone())),
            _ if last.merged.contains(&tip) => Finding::NotInFlight,
            _ => self.judge(tip, name, is_from_fork, None),
        };

        for BranchTip { name, commit } in recent {
            let has_room = survey.versions.len() < MOST_BRANCHES;
            match if has_room { judge(commit, &name, false) } else { Finding::Unjudged } {
                Finding::InFlight(version) => {
                    let request = side.requests.iter().find(|request| request.branch.as_ref() == Some(&name));
                    survey
                        .versions
                        .push(Version { pull_request: request.map(FetchedRequest::pull_request), ..*version });
                }
                Finding::NotInFlight => survey.merged.extend([commit]),
                Finding::Unjudged => survey.branches_left_out.add(&name),
            }
        }
        for request in side.requests.iter().filter(|request| request.branch.is_none()) {
            if commit_dates(&checkout.repo, &[request.commit])?[0].is_some_and(|date| date < since) {
                continue;
            }
            let name = format!("#{}", request.number);
            match judge(request.commit, &name, true) {
                Finding::InFlight(version) => survey.versions.push(Version {
                    pull_request: Some(request.pull_request()),
                    ticket: request.ticket.clone().or(version.ticket),
                    ..*version
                }),
                Finding::NotInFlight => survey.merged.extend([request.commit]),
                Finding::Unjudged => survey.requests_left_out.add(&name),
            }
        }
        self.credit_stacks(&mut survey.versions)?;
        Ok(survey)
    }

    /// Credits each stacked branch to the people who wrote its own commits, and not to those of the branch beneath.
    fn credit_stacks(&self, versions: &mut [Version]) -> Result<()> {
        let mut having: HashMap<ObjectId, Vec<usize>> = HashMap::new();
        for (at, version) in versions.iter().enumerate().filter(|(_, version)| !version.is_from_fork) {
            version.commits.iter().for_each(|&commit| having.entry(commit).or_default().push(at));
        }
        for at in 0..versions.len() {
            let version = &versions[at];
            let others_with = |id: &ObjectId| having.get(id).into_iter().flatten().filter(|&&other| other != at);
            if !version.commits.iter().any(|id| others_with(id).next().is_some()) {
                continue;
            }
            let mut own = Vec::new();
            for id in &version.commits {
                let Some(commit) = read_commit(&self.merges.checkout.repo, *id)? else { continue };
                let author = author_of(&commit.author, self.merges.mailmap());
                if !others_with(id).any(|&other| is_inherited(version, &versions[other], &author)) {
                    own.push(commit);
                }
            }
            if !own.is_empty() {
                credit(&mut versions[at], &own, self.merges.mailmap());
            }
        }
        Ok(())
    }

    /// Finds the branches that are too old to be judged, and that no target has in its history. The newest come first.
    pub fn older_branches(&self) -> Result<Skipped> {
        let checkout = self.merges.checkout;
        let since = self.recent_since()?;
        let old = self.branches_where(|date| date.is_some_and(|date| date < since))?;
        let mut older = Skipped::default();
        if !old.is_empty() {
            let tips: Vec<ObjectId> = old.iter().map(|branch| branch.commit).collect();
            let targets: Vec<ObjectId> = self.merges.targets().map(|target| target.commit).collect();
            let unmerged = checkout.repo.unmerged_among(&tips, &targets)?;
            old.iter().filter(|branch| unmerged.contains(&branch.commit)).for_each(|branch| older.add(&branch.name));
        }
        let known: BTreeSet<&String> = old.iter().map(|branch| &branch.name).collect();
        let mut unfetched = SideNotes::read(checkout)?.older_branches;
        unfetched.retain(|name| !known.contains(name));
        unfetched.iter().for_each(|name| older.add(name));
        Ok(older)
    }

    /// Lists the branches that the remote still has, and whose last commit has a wanted date. The newest come first.
    fn branches_where(&self, is_wanted: impl Fn(Option<Time>) -> bool) -> Result<Vec<BranchTip>> {
        let checkout = self.merges.checkout;
        let may_be_in_flight = name_filter(checkout)?;
        let mut tips = self.merges.branches.all()?;
        tips.retain(|tip| may_be_in_flight(&tip.name));
        let dates = remembered_dates(&checkout.repo, &Vec::from_iter(tips.iter().map(|tip| tip.commit)))?;
        let mut wanted = Vec::new();
        for (tip, date) in tips.into_iter().zip(dates) {
            if is_wanted(date) && !self.merges.branches.is_gone(&tip.name)? {
                wanted.push((date, tip));
            }
        }
        wanted.sort_by_key(|(date, _)| Reverse(*date));
        Ok(wanted.into_iter().map(|(_, tip)| tip).collect())
    }

    /// Decides whether the work at `tip` is in flight, however old it is. `preferred` is the target that wins a tie.
    pub fn judge(&self, tip: ObjectId, name: &str, is_from_fork: bool, preferred: Option<&str>) -> Finding {
        let Some(placed) = self.merges.place(&[tip], &Leaning { preferred, ..Leaning::default() }) else {
            return if self.is_unrelated(tip) { Finding::NotInFlight } else { Finding::Unjudged };
        };
        if placed.commits.is_empty() {
            return Finding::NotInFlight;
        }
        let mut version = Version {
            name: name.to_owned(),
            is_from_fork,
            ticket: if is_from_fork { self.ticket_in_subjects(&placed.commits) } else { self.id_rules.record_of(name) },
            ..describe(self.merges, tip, &placed, &[], self.now)
        };
        if let Ok(outline) = &version.outline {
            if is_from_fork && !self.has_small_files(outline.tree, &outline.reach) {
                version.outline = Err(Gap::TooLarge);
            } else if version.files.is_empty() || placed.possible_targets.iter().any(|target| target.has(tip)) {
                return Finding::NotInFlight;
            }
        }
        Finding::InFlight(Box::new(version))
    }

    /// Whether `tip`, which could not be placed, is known to have no history in common with the default branch.
    fn is_unrelated(&self, tip: ObjectId) -> bool {
        let repo = &self.merges.checkout.repo;
        let is_whole = KnownHistory::of(repo, tip).is_ok_and(|history| !history.is_cut && history.length > 0);
        let shares_nothing = |target: &Target<'_>| matches!(repo.merge_base(tip, target.commit), Ok(None));
        is_whole && !repo.is_shallow() && self.merges.default_target().is_some_and(shares_nothing)
    }

    /// Whether `files`, as `tree` has them, come to no more than [`MOST_FORK_BYTES`].
    fn has_small_files(&self, tree: ObjectId, files: &BTreeSet<String>) -> bool {
        let mut room = MOST_FORK_BYTES;
        for path in files {
            let Ok(Some(file)) = self.merges.trees.file(tree, path) else { continue };
            let Ok(Some(object)) = self.merges.checkout.repo.object(file.id, room) else { continue };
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
