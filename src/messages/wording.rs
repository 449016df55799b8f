//! Describing reservations to a particular reader: who holds them, where, until when, and what they overlap.

use std::path::PathBuf;
use std::sync::Arc;

use chrono::Utc;

use super::audience::{Audience, MOST_LISTED};
use crate::error::Result;
use crate::git::{Remote, Repo, Runner};
use crate::last_fetch::freshness::Age;
use crate::rules::data::branch::WorkBranch;
use crate::rules::data::holder::CopyKey;
use crate::rules::data::lease::GRACE;
use crate::rules::data::numbering::Numbered;
use crate::rules::data::overlap::{Overlap, TrialResult};
use crate::rules::data::ownership::Viewer;
use crate::rules::data::path::RepoPath;
use crate::rules::data::reservation::Reservation;
use crate::rules::outcome::Outcome;
use crate::rules::plan::Act;
use crate::text::{Time, count, quoted, span};
use crate::work::Snapshot;
use crate::workspace::{Checkout, LANES, LocalState};

/// Describes reservations to one reader at one moment. For example, the reader's own reservation is held by `alice
/// (you, in this worktree)`, and a colleague's just by `bob`.
#[derive(Clone)]
pub struct Wording {
    /// The reader's identity, which tells their reservations from other people's.
    pub viewer: Arc<Viewer>,
    pub remote: Arc<Remote>,
    /// The time that expiries are described relative to.
    pub now: Time,
    pub audience: Audience,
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
            let states = Repo::open(&self.runner, &self.top).map(|repo| LocalState::all(&repo));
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
            return "in this worktree".to_owned();
        }
        if let Some(giver) = tip.claim().and_then(|claim| claim.details.handed_from.as_ref()) {
            return format!("handed over by {}", self.audience.person(giver));
        }
        match tip.claim().and_then(|claim| self.worktrees.find(&claim.copy)) {
            Some(state) if !self.is_for_model() => format!("in the worktree {}", state.top().display()),
            Some(state) if state.list(LANES).iter().any(|lane| lane == tip.record.as_str()) => "in its lane".to_owned(),
            Some(state) => format!("in the worktree {}", quoted(&state.top().to_string_lossy())),
            None if self.viewer.is_this_copy(tip) => "in this worktree".to_owned(),
            None => match self.removed_worktree(tip) {
                Some(top) => format!("in the worktree {}, which is gone", self.audience.name(&top.to_string_lossy())),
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
            Ok(claim) if self.viewer.is_mine(tip) => {
                format!("{} (you, {})", self.audience.person(&claim.holder), self.place(tip))
            }
            Ok(claim) => self.audience.person(&claim.holder),
            Err(reason) => format!("the unreadable commit {} ({reason})", tip.commit.short()),
        }
    }

    /// Formats when a reservation expires, such as `14:30 (1h 40m left)`.
    pub fn expiry(&self, tip: &Reservation) -> String {
        self.audience.moment(tip.liveness(self.now).expiry, self.now)
    }

    /// Says when a reservation expired or was released, such as `at 14:30 (5m ago)` or `yesterday 17:05`.
    pub fn ended(&self, tip: &Reservation) -> String {
        self.audience.when(tip.liveness(self.now).expiry, self.now)
    }

    /// Formats `until <expiry>`. Once the lease has run out, it adds when the grace ends and others can take the
    /// ticket.
    pub fn until(&self, tip: &Reservation) -> String {
        let expiry = tip.liveness(self.now).expiry;
        if expiry <= self.now {
            format!(
                "until {}, and can be taken from {}",
                self.expiry(tip),
                self.audience.time(expiry + GRACE, self.now)
            )
        } else {
            format!("until {}", self.expiry(tip))
        }
    }

    /// Describes a reservation that a new one has replaced: `reserved by alice until <expiry>`.
    pub fn replaced(&self, tip: &Reservation) -> String {
        let since = match tip.claim() {
            Some(claim) if self.viewer.is_mine(tip) => {
                format!(" since {}", self.audience.time(claim.term.claimed_at, self.now))
            }
            _ => String::new(),
        };
        format!("reserved by {}{since} until {}", self.holder(tip), self.expiry(tip))
    }

    /// Describes one overlap: which path is wanted, and who has reserved it.
    pub fn overlap(&self, overlap: &Overlap) -> String {
        self.path_held(&overlap.wanted, &overlap.held, &overlap.by)
    }

    /// Says that `wanted` is reserved by `by`. The reserved path `held` is named too if it differs, as a parent
    /// directory does.
    pub fn path_held(&self, wanted: &str, held: &RepoPath, by: &Reservation) -> String {
        let reader = self.audience;
        if let Some(number) = Numbered::reserved_as(held.as_str()) {
            let place = if number.dir.is_empty() { String::new() } else { format!(" in {}", reader.name(number.dir)) };
            return format!("the number {}{place} is {}", number.write(number.value()), self.reserved_by(by));
        }
        if wanted == held.as_str() {
            return format!("{} is {}", reader.name(wanted), self.reserved_by(by));
        }
        format!("{} overlaps {}, which is {}", reader.name(wanted), reader.name(held.as_str()), self.reserved_by(by))
    }

    /// Says that `wanted` is the new name of `held`, or of a file in it, and that `by` has reserved the old name.
    pub fn renamed(&self, wanted: &str, held: &RepoPath, by: &Reservation) -> String {
        let reader = self.audience;
        format!(
            "{} was moved from {}, which is {}",
            reader.name(wanted),
            reader.name(held.as_str()),
            self.reserved_by(by)
        )
    }

    /// Formats `reserved for PROJ-12 by alice until <expiry>`, followed by the branch and the note.
    pub fn reserved_by(&self, by: &Reservation) -> String {
        format!("reserved for {} by {} {}{}", by.record, self.holder(by), self.until(by), self.about(by))
    }

    /// Returns a reservation's branch and note, to follow a sentence about it: `, on retry, with the note "full disk"`.
    pub fn about(&self, tip: &Reservation) -> String {
        let mut text = String::new();
        let Some(claim) = tip.claim() else { return text };
        if let Some(branch) = &claim.details.branch {
            text += &format!(", on {}", branch_words(branch, self.audience));
        }
        if let Some(note) = &claim.details.note {
            text += &format!(", with the note {}", quoted(note));
        }
        if tip.may_be_merged() {
            text += "; that work may already be merged";
        }
        text
    }

    /// Describes overlaps, with a line for each reservation. Overlaps with one reservation must be adjacent in `found`.
    pub fn overlaps(&self, found: &[Overlap]) -> String {
        let groups = Vec::from_iter(found.chunk_by(|a, b| a.by.record == b.by.record));
        // The reservations share the room for paths, so that the whole message stays short.
        let paths_each = (MOST_LISTED / groups.len().max(1)).max(1);
        let described = groups.iter().take(MOST_LISTED).map(|group| self.overlaps_with_one(group, paths_each));
        let mut lines = Vec::from_iter(described);
        if groups.len() > MOST_LISTED {
            lines.push(format!("and paths of {}", count(groups.len() - MOST_LISTED, "more reservation")));
        }
        lines.join("\n  ")
    }

    /// Describes one or more overlaps that are all with one reservation, and what the trial merge showed.
    fn overlaps_with_one(&self, overlaps: &[Overlap], shown: usize) -> String {
        let reader = self.audience;
        let by = &overlaps[0].by;
        let mut wanted = Vec::from_iter(overlaps.iter().map(|overlap| &overlap.wanted));
        wanted.dedup();
        let sentence = if let [only] = overlaps {
            self.overlap(only)
        } else if let [path] = wanted[..] {
            let held = Vec::from_iter(overlaps.iter().map(|overlap| &overlap.held));
            let held = reader.first_paths(&held, shown);
            format!("{} overlaps {held}, which are {}", reader.name(path), self.reserved_by(by))
        } else if overlaps.iter().all(|overlap| overlap.wanted == overlap.held.as_str()) {
            format!("{} are {}", reader.first_paths(&wanted, shown), self.reserved_by(by))
        } else {
            format!("{} overlap what is {}", reader.first_paths(&wanted, shown), self.reserved_by(by))
        };
        sentence + &trial_results(overlaps, reader)
    }

    pub fn is_for_model(&self) -> bool {
        self.audience == Audience::Model
    }
}

/// Explains why a trial merge is impossible in a shallow or partial clone, and how to fix that.
pub const LACKS_OBJECTS: &str = "this clone lacks some history or files. If `git abcd conflicts` cannot fetch them, run `git fetch --unshallow` in a shallow clone, or `git fetch --refetch --no-filter` in a partial one";

/// Describes what the trial merge with one rival showed, to follow a sentence about `overlaps`. Each distinct result is
/// given once, after a semicolon.
fn trial_results(overlaps: &[Overlap], reader: Audience) -> String {
    // The sentence before has listed the paths already.
    const SHOWN: usize = 3;
    let mut words = String::new();
    let mut said = Vec::new();
    for trial_result in overlaps.iter().filter_map(|overlap| overlap.trial_result.as_ref()) {
        if said.contains(&trial_result) {
            continue;
        }
        said.push(trial_result);
        let alike = overlaps.iter().filter(|overlap| overlap.trial_result.as_ref() == Some(trial_result));
        let paths = reader.first_paths(&Vec::from_iter(alike.map(Overlap::shared)), SHOWN);
        words += "; ";
        words += &match trial_result {
            TrialResult::Inherited => "your work is built on theirs".to_owned(),
            TrialResult::Clean | TrialResult::Foreseen => "your changes and theirs merge cleanly".to_owned(),
            TrialResult::OnlyFolded => format!("they reserved {paths} only as part of a directory"),
            TrialResult::NotChangedHere | TrialResult::AboutToBeEdited => {
                format!("you have not changed {paths} yet, and a file can be shared only once both of you have")
            }
            TrialResult::NotChangedThere => format!("they have pushed no change to {paths}"),
            TrialResult::Unpublished => {
                "they have not pushed their work, so a merge with it cannot be tried yet".to_owned()
            }
            TrialResult::Impossible => format!("the merge could not be tried: {LACKS_OBJECTS}"),
            TrialResult::NumberTaken(Some(next)) => format!("the next free number is {next}"),
            TrialResult::NumberTaken(None) => "a number cannot be shared".to_owned(),
            TrialResult::Directory => {
                format!("{paths} is a directory, and only files that both have changed can be shared")
            }
            TrialResult::Conflicts(files) => {
                format!("your changes conflict with theirs in {}", reader.first_paths(files, SHOWN))
            }
            TrialResult::Behind { ours, theirs } => {
                let sides = [("your work", ours), ("their work", theirs)].into_iter();
                let behind = sides.filter(|(_, files)| !files.is_empty());
                Vec::from_iter(behind.map(|(whose, files)| needs_rebase(whose, files, reader))).join("; ")
            }
        };
    }
    words
}

/// Summarizes a change to a reservation in one line, such as `released PROJ-12`.
pub fn headline(outcome: &Outcome, reader: Audience) -> String {
    let record = &outcome.claim.record;
    let holder = reader.person(&outcome.claim.holder);
    let until = || reader.moment(outcome.claim.term.expires_at, Utc::now());
    match outcome.act {
        Act::Reserved => format!("reserved {record} for {holder} until {}", until()),
        Act::Renewed => format!("renewed {record} for {holder} until {}", until()),
        Act::TakenOver => format!("took over {record} for {holder} until {}", until()),
        Act::HandedOver => format!("handed {record} to {holder}, until {}", until()),
        Act::Released if outcome.claim.handed_back.is_some() => format!("handed back {record}"),
        Act::Released => format!("released {record}"),
        Act::AlreadyReleased => format!("{record} was already released"),
    }
}

/// Says when the reservations were last fetched, or that this is unknown.
pub fn age(age: Age, reader: Audience) -> String {
    let now = Utc::now();
    match age.fetched_at {
        _ if age.has_no_remote => "this repository has no remote, so only its worktrees are compared".to_owned(),
        Some(time) => format!("last fetched {} ago ({})", span(now - time), reader.time(time, now)),
        None => "nothing has been fetched yet, so this may be incomplete; run `git abcd peers`".to_owned(),
    }
}

/// Names a branch, and says if it is in a fork.
pub fn branch_words(branch: &WorkBranch, reader: Audience) -> String {
    format!("{}{}", reader.name(&branch.name), if branch.is_on_fork { " in a fork" } else { "" })
}

/// Names a target branch. `None` stands for the default branch.
pub fn target_words(name: Option<&str>, reader: Audience) -> String {
    name.map_or_else(|| "the default branch".to_owned(), |name| reader.name(name))
}

/// Says that some work conflicts with its target branch in `files`, so that a trial merge with it shows nothing there.
pub fn needs_rebase(whose: &str, files: &[String], reader: Audience) -> String {
    format!("{whose} needs to rebase first: it conflicts with the target branch in {}", reader.paths(files))
}
