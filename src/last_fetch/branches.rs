//! The remote's ordinary branches, as this clone last saw them.
//!
//! There are two sources. A plain `git fetch` moves the remote-tracking refs. Our own fetches of these branches leave
//! the refs alone and write [`SEEN_FILE`] instead. Whichever is newer counts. The side store has such a file too.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use chrono::{TimeDelta, Utc};
use once_cell::unsync::OnceCell;
use serde::{Deserialize, Serialize};

use super::freshness;
use crate::error::Result;
use crate::git::{FetchedRef, Remote};
use crate::object::ObjectId;
use crate::rules::data::branch::is_branch_name;
use crate::rules::data::id_rules::IdRules;
use crate::rules::data::lease::KEPT;
use crate::rules::data::message::Claim;
use crate::rules::data::record::RecordId;
use crate::rules::data::targets::Place;
use crate::sys::files;
use crate::text::Time;
use crate::workspace::Checkout;

/// The file in which our own fetches note what they found. All worktrees of a clone share it.
pub const SEEN_FILE: &str = "branches-v1.json";

/// What one of our own fetches found for one branch.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Seen {
    /// The branch's tip, or `None` if the remote did not have the branch.
    commit: Option<ObjectId>,
    /// The tip that an earlier fetch found, if the remote has deleted the branch since. It may have been squashed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    deleted_at_commit: Option<ObjectId>,
    /// Where the branch's tracking ref was at the time. Once the ref has moved, this note is out of date.
    tracking: Option<ObjectId>,
    at: Time,
}

impl Seen {
    /// Makes the note that replaces `earlier`.
    fn after(earlier: Option<&Self>, commit: Option<ObjectId>, tracking: Option<ObjectId>, at: Time) -> Self {
        let earlier = earlier.filter(|earlier| commit.is_none() && earlier.tracking == tracking);
        let deleted_at_commit = earlier.and_then(|earlier| earlier.commit.or(earlier.deleted_at_commit));
        Self { commit, deleted_at_commit, tracking, at }
    }
}

/// The content of [`SEEN_FILE`], keyed by the full name of each tracking ref, or by [`pull_request_key`].
type Notes = BTreeMap<String, Seen>;

/// Reads the [`SEEN_FILE`] in `dir`. An unreadable file counts as empty, because the next fetch finds the same things
/// again.
fn read_notes(dir: &Path) -> Notes {
    match files::read(&dir.join(SEEN_FILE)) {
        Ok(Some(bytes)) => serde_json::from_slice(&bytes).unwrap_or_default(),
        _ => Notes::new(),
    }
}

fn write_notes(dir: &Path, notes: &Notes) -> Result<()> {
    files::replace(&dir.join(SEEN_FILE), serde_json::json!(notes).to_string().as_bytes(), 0o644)
}

/// Returns the key of the note on a pull request's head, which no tracking ref can have.
fn pull_request_key(remote: &Remote, number: u64) -> String {
    format!("{remote}#{number}")
}

/// A branch that the remote has, or had.
#[derive(Clone)]
pub struct BranchTip {
    pub name: String,
    pub commit: ObjectId,
}

/// Answers questions about the remote's ordinary branches from the disk.
pub struct RemoteBranches<'a> {
    checkout: &'a Checkout,
    seen: OnceCell<Notes>,
    /// The tracking refs of all the ordinary branches, once they have been listed.
    tracking: OnceCell<HashMap<String, ObjectId>>,
    /// The branches whose names contain each record's id.
    by_record: OnceCell<BTreeMap<RecordId, Vec<String>>>,
    /// When the last plain `git fetch` of all branches ended, and the branches that it listed.
    last_plain_fetch: OnceCell<Option<(Time, HashSet<String>)>>,
    remote: &'a Remote,
}

impl<'a> RemoteBranches<'a> {
    pub fn of(checkout: &'a Checkout) -> Result<Self> {
        Ok(Self {
            checkout,
            seen: OnceCell::new(),
            tracking: OnceCell::new(),
            by_record: OnceCell::new(),
            last_plain_fetch: OnceCell::new(),
            remote: checkout.remote()?,
        })
    }

    /// Returns our notes on the branches. If the checkout reads the side store, the notes there count too.
    fn all_seen(&self) -> &Notes {
        self.seen.get_or_init(|| {
            let repo = &self.checkout.repo;
            let mut notes = read_notes(&repo.shared_state());
            for (name, seen) in repo.side_store.iter().flat_map(|dir| read_notes(dir)) {
                if notes.get(&name).is_none_or(|other| other.at <= seen.at) {
                    notes.insert(name, seen);
                }
            }
            notes
        })
    }

    /// Lists every ordinary branch that has been seen, with its last commit. Some may have been deleted since.
    pub fn all(&self) -> Result<Vec<BranchTip>> {
        let prefix = self.remote.tracking("");
        let is_ordinary = |name: &str| !name.starts_with(Remote::PREFIX) && is_branch_name(name);
        let tracking_refs = self.checkout.repo.refs(&prefix)?;
        let tracking = HashMap::from_iter(tracking_refs.into_iter().filter(|(name, _)| is_ordinary(name)));
        let mut tips = BTreeMap::from_iter(self.tracking.get_or_init(|| tracking).clone());
        for (full, seen) in self.all_seen() {
            if let Some(name) = full.strip_prefix(&prefix).filter(|name| is_ordinary(name))
                && let Some(commit) = seen.commit.filter(|_| seen.tracking == tips.get(name).copied())
            {
                tips.insert(name.to_owned(), commit);
            }
        }
        Ok(tips.into_iter().map(|(name, commit)| BranchTip { name, commit }).collect())
    }

    /// Saves in `dir` what a listing of all the remote's branches showed at the time `at`. `listed` has a tracking ref
    /// for each branch that is wanted, and for each that the remote has deleted.
    ///
    /// A note is only needed where the tracking refs and the last plain fetch say something else. If no note changes,
    /// the file is left alone, so that what has been worked out from it stays valid.
    pub fn note_listing<'r>(&self, dir: &Path, listed: impl Iterator<Item = &'r FetchedRef>, at: Time) -> Result<()> {
        let prefix = self.remote.tracking("");
        let old_notes = read_notes(dir);
        let mut notes = old_notes.clone();
        // A branch that has a note and is not listed has been deleted.
        for (_, seen) in notes.iter_mut().filter(|(name, seen)| name.starts_with(&prefix) && seen.commit.is_some()) {
            *seen = Seen::after(Some(seen), None, seen.tracking, at);
        }
        for FetchedRef { name, old, new } in listed {
            let plain = self.last_plain_fetch()?;
            let was_missed = plain.is_some_and(|(_, names)| !names.contains(name.trim_start_matches(&prefix)));
            if old == new && !was_missed && !self.all_seen().contains_key(name) {
                continue;
            }
            let seen = Seen::after(old_notes.get(name), *new, *old, at);
            let is_still_true = |earlier: &&Seen| {
                Seen { at, ..**earlier } == seen
                    && earlier.at > at - KEPT / 2
                    && plain.is_none_or(|(fetched_at, _)| *fetched_at < earlier.at)
            };
            notes.insert(name.clone(), old_notes.get(name).filter(is_still_true).copied().unwrap_or(seen));
        }
        notes.retain(|_, seen| seen.at > at - KEPT);
        if notes == old_notes { Ok(()) } else { write_notes(dir, &notes) }
    }

    /// Notes where a fetch at the time `at` found these branches. The caller must hold the lock on the tracking refs.
    pub fn note_branches<'n>(
        &self,
        found: impl Iterator<Item = (&'n String, Option<ObjectId>)>,
        at: Time,
    ) -> Result<()> {
        let repo = &self.checkout.repo;
        // The file is read again, because another process may have written it before the lock was taken.
        let mut notes = read_notes(&repo.shared_state());
        notes.retain(|_, seen| seen.at > at - KEPT);
        for (name, commit) in found {
            let full = self.remote.tracking(name);
            notes.insert(full.clone(), Seen::after(notes.get(&full), commit, repo.resolve(&full)?, at));
        }
        write_notes(&repo.shared_state(), &notes)
    }

    /// Notes the heads of these pull requests. The caller must hold the lock on the tracking refs.
    pub fn note_pull_requests(&self, found: impl Iterator<Item = (u64, Option<ObjectId>)>) -> Result<()> {
        let dir = self.checkout.repo.shared_state();
        let mut notes = read_notes(&dir);
        for (number, commit) in found {
            notes.insert(pull_request_key(self.remote, number), Seen::after(None, commit, None, Utc::now()));
        }
        write_notes(&dir, &notes)
    }

    fn last_plain_fetch(&self) -> Result<Option<&(Time, HashSet<String>)>> {
        Ok(self.last_plain_fetch.get_or_try_init(|| freshness::branches_at_last_fetch(self.checkout))?.as_ref())
    }

    /// Lists the branches of this remote that [`SEEN_FILE`] has a note on.
    fn seen_names(&self) -> BTreeSet<String> {
        let prefix = self.remote.tracking("");
        self.all_seen().keys().filter_map(|full| full.strip_prefix(&prefix)).map(str::to_owned).collect()
    }

    /// Returns where a branch's tracking ref is, and our own note on the branch unless that is out of date.
    fn state(&self, name: &str) -> Result<(Option<ObjectId>, Option<Seen>)> {
        let full = self.remote.tracking(name);
        let tracking = match self.tracking.get() {
            Some(listed) => listed.get(name).copied(),
            None => self.checkout.repo.resolve(&full)?,
        };
        Ok((tracking, self.all_seen().get(&full).copied().filter(|seen| seen.tracking == tracking)))
    }

    /// Lists the branches on which a reservation's work may be on the remote. That is the branch that it names, unless
    /// that is on a fork. If it names none, every branch whose name has the record's id counts.
    pub fn names_for(&self, claim: &Claim, id_rules: &IdRules) -> Result<Vec<String>> {
        if let Some(branch) = &claim.details.branch {
            return Ok(if branch.is_on_fork { Vec::new() } else { vec![branch.name.clone()] });
        }
        let by_record = self.by_record.get_or_try_init(|| self.group_by_record(id_rules))?;
        Ok(by_record.get(&claim.record).cloned().unwrap_or_default())
    }

    /// Groups the remote's ordinary branches by the id in their names.
    fn group_by_record(&self, id_rules: &IdRules) -> Result<BTreeMap<RecordId, Vec<String>>> {
        let mut names = self.seen_names();
        let tracking_refs = self.checkout.repo.refs(&self.remote.tracking(""))?;
        names.extend(tracking_refs.into_iter().map(|(name, _)| name));
        let mut by_record: BTreeMap<RecordId, Vec<String>> = BTreeMap::new();
        for name in names.into_iter().filter(|name| !name.starts_with(Remote::PREFIX) && is_branch_name(name)) {
            if let Some(record) = id_rules.record_of(&name) {
                by_record.entry(record).or_default().push(name);
            }
        }
        Ok(by_record)
    }

    /// Returns the last commit that was seen of a branch, even if it has been deleted since.
    pub fn tip(&self, name: &str) -> Result<Option<ObjectId>> {
        let (tracking, seen) = self.state(name)?;
        Ok(seen.and_then(|seen| seen.commit).or(tracking))
    }

    /// Returns the head of a pull request: `None` if it has never been asked for, and `Some(None)` if the remote had
    /// none.
    pub(super) fn pull_request(&self, number: u64) -> Option<Option<ObjectId>> {
        self.all_seen().get(&pull_request_key(self.remote, number)).map(|seen| seen.commit)
    }

    /// Lists the target branches that this clone has seen. The default branch is among them only if its name matches.
    pub fn target_names(&self) -> Result<BTreeSet<String>> {
        let targets = self.checkout.settings()?.targets()?;
        let mut names = self.seen_names();
        let repo = &self.checkout.repo;
        for place in targets.places() {
            match place {
                Place::Name(name) => names.extend(repo.resolve(&self.remote.tracking(name))?.map(|_| name.to_owned())),
                Place::Prefix(prefix) => {
                    let refs = repo.few_refs(&self.remote.tracking(prefix))?;
                    names.extend(refs.into_iter().map(|(rest, _)| format!("{prefix}{rest}")));
                }
            }
        }
        names.retain(|name| targets.matches(name) && is_branch_name(name) && !name.starts_with(Remote::PREFIX));
        Ok(names)
    }

    /// Lists the targets other than the default branch that a reservation's work could have been merged into.
    pub fn other_targets_for(&self, claim: &Claim) -> Result<BTreeSet<String>> {
        let mut names = self.target_names()?;
        let targets = self.checkout.settings()?.targets()?;
        names.extend(claim.details.target.clone().filter(|name| targets.matches(name)));
        let default = super::DefaultBranch::name_in(self.checkout)?;
        names.retain(|name| Some(name) != default.as_ref());
        Ok(names)
    }

    /// Returns the last commit that was seen of each of a reservation's branches, even if the branch has been deleted.
    pub fn tips_for(&self, claim: &Claim, id_rules: &IdRules) -> Result<Vec<BranchTip>> {
        let mut tips = Vec::new();
        for name in self.names_for(claim, id_rules)? {
            let (tracking, seen) = self.state(&name)?;
            if let Some(commit) = seen.and_then(|seen| seen.commit.or(seen.deleted_at_commit)).or(tracking) {
                tips.push(BranchTip { name, commit });
            }
        }
        Ok(tips)
    }

    /// Whether the remote is known to lack the branch. A plain `git fetch` keeps a deleted branch's tracking ref, but
    /// leaves the branch out of `FETCH_HEAD`. That counts unless we have newer evidence.
    pub fn is_gone(&self, name: &str) -> Result<bool> {
        let (tracking, seen) = self.state(name)?;
        let by_own_fetch = seen.is_some_and(|seen| seen.commit.is_none());
        let Some((fetched_at, listed)) = self.last_plain_fetch()? else { return Ok(by_own_fetch) };
        let by_plain_fetch = !listed.contains(name);
        if by_plain_fetch == by_own_fetch || seen.is_some_and(|seen| seen.at > *fetched_at) {
            return Ok(by_own_fetch);
        }
        let was_pushed_since = tracking.is_some() && self.last_moved(name)? > Some(*fetched_at);
        Ok(if was_pushed_since { by_own_fetch } else { by_plain_fetch })
    }

    /// Returns the latest time at which a branch's tracking ref may have moved. Only a loose ref has an exact time. A
    /// ref that is packed, or in a reftable, has its reflog, which counts in whole seconds.
    fn last_moved(&self, name: &str) -> Result<Option<Time>> {
        let repo = &self.checkout.repo;
        let tracking = self.remote.tracking(name);
        if let Some(written_at) = freshness::modified(&repo.common_dir.join(&tracking)) {
            return Ok(Some(written_at));
        }
        Ok(repo.reflog(&tracking)?.first().map(|entry| entry.at + TimeDelta::seconds(1)))
    }
}
