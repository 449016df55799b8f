//! Holders, copies and times, as they are put to one reader.

use std::path::PathBuf;
use std::sync::Arc;

use chrono::{TimeDelta, Utc};

use crate::claim::data::branch::WorkBranch;
use crate::claim::data::holder::{CopyKey, Holder};
use crate::claim::data::lease::GRACE;
use crate::claim::data::overlap::{Overlap, TrialResult};
use crate::claim::data::ownership::Viewer;
use crate::claim::data::path::RepoPath;
use crate::claim::data::reservation::Reservation;
use crate::claim::rules::outcome::Outcome;
use crate::claim::rules::plan::Act;
use crate::error::Result;
use crate::git::{Remote, Repo, Runner};
use crate::local::{Checkout, LANES, LocalState};
use crate::text::{Time, moment, quoted, rfc3339, some_of, span};
use crate::view::freshness::Age;
use crate::work::Snapshot;

/// Who reads the messages.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Person,
    /// To a model, even a plain login could read as an instruction, so every name is quoted.
    Model,
}

/// Puts reservations into words for one reader at one moment. It decides nothing.
#[derive(Clone)]
pub struct Wording {
    pub viewer: Arc<Viewer>,
    pub remote: Arc<Remote>,
    pub now: Time,
    audience: Audience,
    worktrees: Arc<Worktrees>,
}

/// The key of each worktree of the clone at `top`, read when a message first names one.
struct Worktrees {
    runner: Runner,
    top: PathBuf,
    keys: once_cell::sync::OnceCell<Vec<(CopyKey, LocalState)>>,
}

impl Worktrees {
    /// It only words a message, so it cannot fail.
    fn of(&self, copy: &CopyKey) -> Option<&LocalState> {
        let keys = self.keys.get_or_init(|| {
            let keyed = |state: LocalState| Some((state.copy_key().ok()??, state));
            let states = Repo::open(&self.runner, &self.top).and_then(|repo| LocalState::all(&repo));
            states.unwrap_or_default().into_iter().filter_map(keyed).collect()
        });
        keys.iter().find(|(key, _)| key == copy).map(|(_, state)| state)
    }
}

impl Wording {
    pub fn new(checkout: &Checkout, viewer: Viewer, audience: Audience) -> Result<Self> {
        let worktrees = Arc::new(Worktrees {
            runner: checkout.runner().clone(),
            top: checkout.state.top().to_owned(),
            keys: Default::default(),
        });
        Ok(Self {
            viewer: Arc::new(viewer),
            remote: Arc::new(checkout.remote()?.clone()),
            now: Utc::now(),
            audience,
            worktrees,
        })
    }

    pub fn of(snapshot: &Snapshot<'_>, audience: Audience) -> Result<Self> {
        Ok(Self::new(snapshot.checkout, snapshot.viewer.clone(), audience)?.at(snapshot.now))
    }

    pub fn at(&self, now: Time) -> Self {
        Self { now, ..self.clone() }
    }

    /// A copy is named by where it is, and never by its key.
    pub fn place(&self, tip: &Reservation) -> String {
        // To an agent, the lanes of one copy are as far apart as other copies.
        if self.viewer.is_this_copy(tip) && !self.is_for_model() {
            return "in this copy".to_owned();
        }
        if let Some(giver) = tip.claim().and_then(|claim| claim.details.handed_from.as_ref()) {
            return format!("handed over by {}", self.name(giver));
        }
        match tip.claim().and_then(|claim| self.worktrees.of(&claim.copy)) {
            Some(state) if !self.is_for_model() => format!("in the worktree {}", state.top().display()),
            Some(state) if state.list(LANES).iter().any(|lane| lane == tip.record.as_str()) => "in its lane".to_owned(),
            Some(state) => format!("in the worktree {}", quoted(&state.top().to_string_lossy())),
            None if self.viewer.is_this_copy(tip) => "in this copy".to_owned(),
            None => "on another computer".to_owned(),
        }
    }

    /// The holder, with their copy where the holder is the reader.
    pub fn holder(&self, tip: &Reservation) -> String {
        match &tip.content {
            Ok(claim) if self.viewer.is_mine(tip) => format!("{} (you, {})", self.name(&claim.holder), self.place(tip)),
            Ok(claim) => self.name(&claim.holder),
            Err(reason) => format!("the unreadable commit {} ({reason})", tip.commit.short()),
        }
    }

    pub fn expiry(&self, tip: &Reservation) -> String {
        moment(tip.liveness(self.now).expiry, self.now)
    }

    /// The expiry of a held tip and, once that has passed, when the grace ends.
    pub fn until(&self, tip: &Reservation) -> String {
        match tip.liveness(self.now).expiry {
            expiry if expiry <= self.now => {
                format!("until {}, and can be taken from {}", self.expiry(tip), moment(expiry + GRACE, self.now))
            }
            _ => format!("until {}", self.expiry(tip)),
        }
    }

    /// The reservation that an act replaced.
    pub fn replaced(&self, tip: &Reservation) -> String {
        let claimed = tip
            .claim()
            .filter(|_| self.viewer.is_mine(tip))
            .map(|claim| format!(" since {}", rfc3339(claim.term.claimed_at)));
        format!("held by {}{} until {}", self.holder(tip), claimed.unwrap_or_default(), self.expiry(tip))
    }

    pub fn overlap(&self, overlap: &Overlap) -> String {
        self.path_held(&overlap.wanted, &overlap.held, &overlap.by)
    }

    pub fn path_held(&self, wanted: &str, held: &RepoPath, by: &Reservation) -> String {
        let relation = if wanted == held.as_str() { "is".to_owned() } else { format!("overlaps {held}, which is") };
        format!("{} {relation} {}", quoted(wanted), self.reserved_by(by))
    }

    pub fn reserved_by(&self, by: &Reservation) -> String {
        format!("reserved for {} by {} {}{}", by.record, self.holder(by), self.until(by), about(by))
    }

    /// Every clashing path, by holder.
    pub fn overlaps(&self, found: &[Overlap]) -> String {
        let of_one_hold = |same: &[Overlap]| {
            let (by, mut paths) = (&same[0].by, Vec::from_iter(same.iter().map(|overlap| &overlap.wanted)));
            paths.dedup();
            let sentence = match same {
                [only] => self.overlap(only),
                _ if paths.len() == 1 => {
                    let held = Vec::from_iter(same.iter().map(|overlap| &overlap.held));
                    format!(
                        "{} overlaps {}, which are {}",
                        quoted(paths[0]),
                        some_of(&held, MOST_LISTED),
                        self.reserved_by(by)
                    )
                }
                _ => format!("{} overlap what is {}", some_of(&paths, MOST_LISTED), self.reserved_by(by)),
            };
            sentence + &trial_results(same)
        };
        Vec::from_iter(found.chunk_by(|a, b| a.by.record == b.by.record).map(of_one_hold)).join("\n  ")
    }
}

impl Wording {
    fn is_for_model(&self) -> bool {
        self.audience == Audience::Model
    }
    fn name(&self, holder: &Holder) -> String {
        if self.is_for_model() { quoted(holder.login()) } else { holder.to_string() }
    }
}

pub const LACKS_OBJECTS: &str = "this clone lacks history or files; `git fetch --unshallow` brings the one, and `git fetch --refetch --no-filter` the other";

/// What the trial merge with one rival showed, to follow a sentence about these overlaps.
fn trial_results(same: &[Overlap]) -> String {
    let (mut words, mut said) = (String::new(), Vec::new());
    for trial_result in same.iter().filter_map(|overlap| overlap.trial_result.as_ref()) {
        if said.contains(&trial_result) {
            continue;
        }
        said.push(trial_result);
        let alike = same.iter().filter(|overlap| overlap.trial_result.as_ref() == Some(trial_result));
        let paths = some_of(&Vec::from_iter(alike.map(|overlap| overlap.shared().to_owned())), MOST_LISTED);
        words += "; ";
        words += &match trial_result {
            TrialResult::Clean => "the two merge cleanly".to_owned(),
            TrialResult::OnlyFolded => format!("they hold {paths} only as part of a folded directory"),
            TrialResult::NotChangedHere | TrialResult::AboutToBeEdited => {
                format!("this work has not changed {paths} yet")
            }
            TrialResult::NotChangedThere => format!("they have published no change to {paths}"),
            TrialResult::Unpublished => "their work is not published".to_owned(),
            TrialResult::Impossible => format!("the merge could not be tried: {LACKS_OBJECTS}"),
            TrialResult::Directory => {
                format!("{paths} is a directory, and only files that both have changed can be shared")
            }
            TrialResult::Conflicts(files) => format!("the two conflict in {}", some_of(files, MOST_LISTED)),
        };
    }
    words
}

/// What an act did, in one line.
pub fn headline(outcome: &Outcome) -> String {
    let (record, holder) = (&outcome.claim.record, &outcome.claim.holder);
    let verb = match outcome.act {
        Act::Reserved => "reserved",
        Act::Renewed => "renewed",
        Act::TakenOver => "took over",
        Act::HandedOver => {
            return format!("handed {record} to {holder}, until {}", moment(outcome.claim.term.expires_at, Utc::now()));
        }
        Act::Released if outcome.claim.handed_back.is_some() => return format!("handed back {record}"),
        Act::Released => return format!("released {record}"),
        Act::AlreadyReleased => return format!("{record} was already released"),
    };
    format!("{verb} {record} for {holder} until {}", moment(outcome.claim.term.expires_at, Utc::now()))
}

pub fn age(age: Age) -> String {
    match age.fetched_at.zip(age.age_seconds) {
        Some((time, seconds)) => format!("view fetched {} ({} ago)", rfc3339(time), span(TimeDelta::seconds(seconds))),
        None => "nothing has been fetched that dates this view, so it may be incomplete; `git abcd peers` fetches"
            .to_owned(),
    }
}

/// The most paths that one sentence lists. A document has them all.
pub const MOST_LISTED: usize = 100;

/// The branch and the note of a hold, to follow a sentence about it.
pub fn about(tip: &Reservation) -> String {
    let Some(details) = tip.claim().map(|claim| &claim.details) else { return String::new() };
    let branch = details.branch.iter().map(|branch| format!(", on {}", branch_words(branch)));
    branch.chain(details.note.iter().map(|note| format!(", with the note {}", quoted(note)))).collect()
}

pub fn branch_words(branch: &WorkBranch) -> String {
    format!("{}{}", quoted(&branch.name), if branch.is_on_fork { " in a fork" } else { "" })
}

/// Names a target branch. `None` stands for the default branch.
pub fn target_words(name: Option<&str>) -> String {
    name.map_or_else(|| "the default branch".to_owned(), quoted)
}
