//! Describing reservations to a particular reader: who holds them, where, until when, and what they overlap.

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
    /// A coding agent. Every name is quoted for it, because even a plain login could read as an instruction.
    Model,
}

/// Describes reservations to one reader at one moment. For example, the reader's own reservation is held by `alice
/// (you, in this copy)`, and a colleague's just by `bob`.
#[derive(Clone)]
pub struct Wording {
    /// The reader's identity, which tells their reservations from other people's.
    pub viewer: Arc<Viewer>,
    pub remote: Arc<Remote>,
    /// The time that expiries are described relative to.
    pub now: Time,
    audience: Audience,
    worktrees: Arc<Worktrees>,
}

/// The worktrees of the clone at `top`, by their keys. They are read only when a message first needs to name one.
struct Worktrees {
    runner: Runner,
    top: PathBuf,
    keys: once_cell::sync::OnceCell<Vec<(CopyKey, LocalState)>>,
}

impl Worktrees {
    /// Returns the local state of the worktree whose key is `copy`. A read error counts as not finding it, because the
    /// result is only used in a message.
    fn find(&self, copy: &CopyKey) -> Option<&LocalState> {
        let keys = self.keys.get_or_init(|| {
            let keyed = |state: LocalState| Some((state.copy_key().ok()??, state));
            let states = Repo::open(&self.runner, &self.top).and_then(|repo| LocalState::all(&repo));
            states.unwrap_or_default().into_iter().filter_map(keyed).collect()
        });
        keys.iter().find(|(key, _)| key == copy).map(|(_, state)| state)
    }
}

impl Wording {
    /// Creates the wording for `viewer` at the current time.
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

    /// Creates the wording for a snapshot's viewer, at the snapshot's time.
    pub fn of(snapshot: &Snapshot<'_>, audience: Audience) -> Result<Self> {
        Ok(Self::new(snapshot.checkout, snapshot.viewer.clone(), audience)?.at(snapshot.now))
    }

    /// Returns this wording for another moment.
    pub fn at(&self, now: Time) -> Self {
        Self { now, ..self.clone() }
    }

    /// Says where one of the reader's own reservations is held, such as `on another computer`. It never shows a
    /// worktree's key, which would mean nothing to the reader.
    pub fn place(&self, tip: &Reservation) -> String {
        // Lanes reserve as the checkout that opened them, but a model needs to be told which lane is meant.
        if self.viewer.is_this_copy(tip) && !self.is_for_model() {
            return "in this copy".to_owned();
        }
        if let Some(giver) = tip.claim().and_then(|claim| claim.details.handed_from.as_ref()) {
            return format!("handed over by {}", self.name(giver));
        }
        match tip.claim().and_then(|claim| self.worktrees.find(&claim.copy)) {
            Some(state) if !self.is_for_model() => format!("in the worktree {}", state.top().display()),
            Some(state) if state.list(LANES).iter().any(|lane| lane == tip.record.as_str()) => "in its lane".to_owned(),
            Some(state) => format!("in the worktree {}", quoted(&state.top().to_string_lossy())),
            None if self.viewer.is_this_copy(tip) => "in this copy".to_owned(),
            None => match self.removed_worktree(tip) {
                Some(top) => format!("in the worktree {}, which is gone", quoted(&top.to_string_lossy())),
                None => "on another computer".to_owned(),
            },
        }
    }

    /// Returns where the worktree that made a reservation was, if it was one of this clone's and has been removed.
    pub(super) fn removed_worktree(&self, tip: &Reservation) -> Option<PathBuf> {
        let Worktrees { runner, top, .. } = &*self.worktrees;
        let copy = &tip.claim().filter(|claim| self.worktrees.find(&claim.copy).is_none())?.copy;
        LocalState::at(runner, top)?.removed_worktree(copy)
    }

    /// Names the holder. If that is the reader, it also says where they hold the reservation.
    pub fn holder(&self, tip: &Reservation) -> String {
        match &tip.content {
            Ok(claim) if self.viewer.is_mine(tip) => format!("{} (you, {})", self.name(&claim.holder), self.place(tip)),
            Ok(claim) => self.name(&claim.holder),
            Err(reason) => format!("the unreadable commit {} ({reason})", tip.commit.short()),
        }
    }

    /// Formats when a reservation expires, such as `2026-12-01T11:00:00Z (in 1h 40m)`.
    pub fn expiry(&self, tip: &Reservation) -> String {
        moment(tip.liveness(self.now).expiry, self.now)
    }

    /// Formats `until <expiry>`. Once the lease has run out, it adds when the grace ends and others can take the record.
    pub fn until(&self, tip: &Reservation) -> String {
        let expiry = tip.liveness(self.now).expiry;
        if expiry <= self.now {
            format!("until {}, and can be taken from {}", self.expiry(tip), moment(expiry + GRACE, self.now))
        } else {
            format!("until {}", self.expiry(tip))
        }
    }

    /// Describes a reservation that a new one has replaced: `held by alice until <expiry>`.
    pub fn replaced(&self, tip: &Reservation) -> String {
        let since = match tip.claim() {
            Some(claim) if self.viewer.is_mine(tip) => format!(" since {}", rfc3339(claim.term.claimed_at)),
            _ => String::new(),
        };
        format!("held by {}{since} until {}", self.holder(tip), self.expiry(tip))
    }

    /// Describes one overlap: which path is wanted, and who has reserved it.
    pub fn overlap(&self, overlap: &Overlap) -> String {
        self.path_held(&overlap.wanted, &overlap.held, &overlap.by)
    }

    /// Says that `wanted` is reserved by `by`. The reserved path `held` is named too if it differs, as a parent
    /// directory does.
    pub fn path_held(&self, wanted: &str, held: &RepoPath, by: &Reservation) -> String {
        let relation = if wanted == held.as_str() { "is".to_owned() } else { format!("overlaps {held}, which is") };
        format!("{} {relation} {}", quoted(wanted), self.reserved_by(by))
    }

    /// Formats `reserved for PROJ-12 by alice until <expiry>`, followed by the branch and the note.
    pub fn reserved_by(&self, by: &Reservation) -> String {
        format!("reserved for {} by {} {}{}", by.record, self.holder(by), self.until(by), about(by))
    }

    /// Describes overlaps, with a line for each reservation. Overlaps with one reservation must be adjacent in `found`.
    pub fn overlaps(&self, found: &[Overlap]) -> String {
        let by_reservation = found.chunk_by(|a, b| a.by.record == b.by.record);
        Vec::from_iter(by_reservation.map(|overlaps| self.overlaps_with_one(overlaps))).join("\n  ")
    }

    /// Describes one or more overlaps that are all with one reservation, and what the trial merge showed.
    fn overlaps_with_one(&self, overlaps: &[Overlap]) -> String {
        let by = &overlaps[0].by;
        let mut wanted = Vec::from_iter(overlaps.iter().map(|overlap| &overlap.wanted));
        wanted.dedup();
        let sentence = if let [only] = overlaps {
            self.overlap(only)
        } else if let [path] = wanted[..] {
            let held = Vec::from_iter(overlaps.iter().map(|overlap| &overlap.held));
            format!("{} overlaps {}, which are {}", quoted(path), some_of(&held, MOST_LISTED), self.reserved_by(by))
        } else {
            format!("{} overlap what is {}", some_of(&wanted, MOST_LISTED), self.reserved_by(by))
        };
        sentence + &trial_results(overlaps)
    }

    pub fn is_for_model(&self) -> bool {
        self.audience == Audience::Model
    }

    /// Formats a holder's name, in quotes if the reader is a model.
    fn name(&self, holder: &Holder) -> String {
        if self.is_for_model() { quoted(holder.login()) } else { holder.to_string() }
    }
}

/// Explains why a trial merge is impossible in a shallow or partial clone, and how to fix that.
pub const LACKS_OBJECTS: &str = "this clone lacks history or files; `git fetch --unshallow` brings the one, and `git fetch --refetch --no-filter` the other";

/// Describes what the trial merge with one rival showed, to follow a sentence about `overlaps`. Each distinct result is
/// given once, after a semicolon.
fn trial_results(overlaps: &[Overlap]) -> String {
    let mut words = String::new();
    let mut said = Vec::new();
    for trial_result in overlaps.iter().filter_map(|overlap| overlap.trial_result.as_ref()) {
        if said.contains(&trial_result) {
            continue;
        }
        said.push(trial_result);
        let alike = overlaps.iter().filter(|overlap| overlap.trial_result.as_ref() == Some(trial_result));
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
            TrialResult::Behind { ours, theirs } => {
                let sides = [("your work", ours), ("their work", theirs)].into_iter();
                let behind = sides.filter(|(_, files)| !files.is_empty());
                Vec::from_iter(behind.map(|(whose, files)| needs_rebase(whose, files))).join("; ")
            }
        };
    }
    words
}

/// Summarizes a change to a reservation in one line, such as `released PROJ-12`.
pub fn headline(outcome: &Outcome) -> String {
    let record = &outcome.claim.record;
    let holder = &outcome.claim.holder;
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

/// Says when the reservations were last fetched, or that this is unknown.
pub fn age(age: Age) -> String {
    match age.fetched_at.zip(age.age_seconds) {
        Some((time, seconds)) => format!("view fetched {} ({} ago)", rfc3339(time), span(TimeDelta::seconds(seconds))),
        None => "nothing has been fetched that dates this view, so it may be incomplete; `git abcd peers` fetches"
            .to_owned(),
    }
}

/// The most paths that one sentence lists. JSON output has them all.
pub const MOST_LISTED: usize = 100;

/// Returns a reservation's branch and note, to follow a sentence about it: `, on "retry", with the note "full disk"`.
pub fn about(tip: &Reservation) -> String {
    let mut text = String::new();
    let Some(claim) = tip.claim() else { return text };
    if let Some(branch) = &claim.details.branch {
        text += &format!(", on {}", branch_words(branch));
    }
    if let Some(note) = &claim.details.note {
        text += &format!(", with the note {}", quoted(note));
    }
    text
}

/// Quotes a branch's name, and says if the branch is in a fork.
pub fn branch_words(branch: &WorkBranch) -> String {
    format!("{}{}", quoted(&branch.name), if branch.is_on_fork { " in a fork" } else { "" })
}

/// Names a target branch. `None` stands for the default branch.
pub fn target_words(name: Option<&str>) -> String {
    name.map_or_else(|| "the default branch".to_owned(), quoted)
}

/// Says that some work conflicts with its target branch in `files`, so that a trial merge with it shows nothing there.
pub fn needs_rebase(whose: &str, files: &[String]) -> String {
    format!("{whose} needs to rebase first: it conflicts with the target branch in {}", some_of(files, MOST_LISTED))
}
