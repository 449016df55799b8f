//! Fetching pull requests, and the branches that the clone itself must not take, to the side store.
//!
//! A listing of refs has no dates, and most branches of a busy remote were abandoned long ago. So a small clone first
//! downloads each unknown tip without its files, to a store that is thrown away, and then only the recent branches.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use chrono::Utc;

use super::downloader::{DOWNLOAD_LIMIT, Downloader, STORE_LIMIT};
use super::pull_requests::{AskForge, list_requests};
use crate::error::{OnFile, Result};
use crate::fetch::Fetcher;
use crate::git::{Download, FetchedRef, Remote, Repo, SideStore};
use crate::last_fetch::{BranchTip, DefaultBranch, RemoteBranches};
use crate::object::ObjectId;
use crate::rules::data::branch::is_branch_name;
use crate::sys::files;
use crate::sys::lock::{Access, Lock};
use crate::text::Time;
use crate::work::{
    DATES_FILE, FetchedRequest, MOST_BRANCHES, MOST_PULL_REQUESTS, OLDER_FILE, SKETCHES_DIR, SURVEY_FILE, SideNotes,
    VERDICTS_DIR, commit_dates, name_filter,
};

/// One fetch to the side store.
pub struct SideFetch<'a> {
    pub fetcher: &'a Fetcher<'a>,
    /// Whether to fetch the recent branches. That is only needed if the clone cannot take them itself.
    pub with_branches: bool,
    /// The branches to fetch with those, however old they are.
    pub also: BTreeSet<String>,
    /// How to ask which pull requests are open. With `None`, no pull request is fetched.
    pub pull_requests: Option<AskForge<'a>>,
}

impl SideFetch<'_> {
    /// Lists the remote's refs, and downloads the commits that are wanted and missing.
    pub fn run(&self) -> Result<()> {
        let checkout = self.fetcher.checkout;
        let repo = &checkout.repo;
        let network = &self.fetcher.network;
        let lock_file = repo.shared_state().join("side.lock");
        let _lock = Lock::take(&lock_file, Access::Exclusive, network.timeout(), &checkout.runner().deadline)?;
        let listed_at = Utc::now();
        let refs = network.list_refs(self.pull_requests.is_some())?;
        let branches = ordinary_branches(&refs);

        let old_notes = SideNotes::read(checkout)?;
        let mut notes = old_notes.clone();
        let listed = BTreeSet::from_iter(refs.iter().map(|(_, commit)| commit));
        notes.dates.retain(|commit, _| listed.contains(commit));
        notes.too_large.retain(|commit| listed.contains(commit));
        if let Some(ask_forge) = self.pull_requests {
            self.choose_requests(list_requests(&refs, &branches, &checkout.id_rules()?, ask_forge), &mut notes)?;
        }
        let maybe_recent = if self.with_branches { self.choose_branches(&branches, &mut notes)? } else { Vec::new() };

        self.download(&mut notes)?;
        if self.with_branches {
            notes.has_branches = true;
            let left_out = maybe_recent.into_iter().filter(|branch| !notes.branch_tips.contains(&branch.commit));
            notes.branches_left_out = left_out.map(|branch| branch.name.clone()).collect();
            self.note_branches(&branches, &notes.branch_tips, listed_at)?;
        }
        if notes != old_notes || !SideNotes::path(repo).exists() {
            files::replace(&SideNotes::path(repo), serde_json::json!(notes).to_string().as_bytes(), 0o644)?;
        }
        Ok(())
    }

    fn recent_since(&self) -> Result<Time> {
        Ok(Utc::now() - self.fetcher.checkout.settings()?.active_for.get()?)
    }

    /// Chooses the pull requests with the highest numbers, and drops those that are known to be old.
    fn choose_requests(&self, mut requests: Vec<FetchedRequest>, notes: &mut SideNotes) -> Result<()> {
        notes.requests_left_out = requests.split_off(requests.len().min(MOST_PULL_REQUESTS)).len();
        let from_forks = requests.iter().filter(|request| request.branch.is_none());
        // A full clone has nearly all that a request builds on, so it does not spend a call on the dates.
        self.learn_dates(from_forks.map(|request| request.commit), self.fetcher.checkout.repo.is_shallow(), notes)?;
        let since = self.recent_since()?;
        requests.retain(|request| notes.dates.get(&request.commit).is_none_or(|date| *date >= since));
        notes.requests = requests;
        Ok(())
    }

    /// Chooses the newest of the recent branches, the targets, and the branches that were asked for by name. Returns
    /// every branch that is recent or has no known date, whether it was chosen or not.
    fn choose_branches<'b>(&self, branches: &'b [BranchTip], notes: &mut SideNotes) -> Result<Vec<&'b BranchTip>> {
        let checkout = self.fetcher.checkout;
        let may_be_in_flight = name_filter(checkout)?;
        let candidates = Vec::from_iter(branches.iter().filter(|branch| may_be_in_flight(&branch.name)));
        self.learn_dates(candidates.iter().map(|branch| branch.commit), true, notes)?;
        let since = self.recent_since()?;
        let date_of = |branch: &BranchTip| notes.dates.get(&branch.commit).copied();
        let (mut candidates, older): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|branch| date_of(branch).is_none_or(|date| date >= since));
        notes.older_branches = older.into_iter().map(|branch| branch.name.clone()).collect();
        candidates.sort_by_key(|branch| Reverse(date_of(branch)));
        let newest = candidates.iter().copied().filter(|branch| date_of(branch).is_some()).take(MOST_BRANCHES);

        let targets = checkout.settings()?.targets()?;
        let default = DefaultBranch::name_in(checkout)?;
        let is_other_target = |name: &String| targets.matches(name) && Some(name) != default.as_ref();
        let always = branches.iter().filter(|branch| is_other_target(&branch.name) || self.also.contains(&branch.name));
        notes.branch_tips = newest.chain(always).map(|branch| branch.commit).collect();
        Ok(candidates)
    }

    /// Notes the date of each of `commits` that is on the disk. With `may_download`, the others are looked up too.
    fn learn_dates(
        &self,
        commits: impl Iterator<Item = ObjectId>,
        may_download: bool,
        notes: &mut SideNotes,
    ) -> Result<()> {
        let repo = &self.fetcher.checkout.repo;
        let mut undated =
            Vec::from_iter(BTreeSet::from_iter(commits.filter(|commit| !notes.dates.contains_key(commit))));
        let dates = commit_dates(&self.fetcher.checkout.reading_side_store()?.repo, &undated)?;
        notes.dates.extend(undated.iter().zip(dates).filter_map(|(commit, date)| Some((*commit, date?))));
        undated.retain(|commit| !notes.dates.contains_key(commit));
        if undated.is_empty() || !may_download {
            return Ok(());
        }

        // The directory has a fixed name, so that one which a killed command has left is cleared away here.
        let dir = repo.shared_state().join("dates.git");
        files::remove_all(&dir)?;
        let mut downloader =
            Downloader::new(SideStore::open(repo, &dir)?, &self.fetcher.network, notes.too_large.clone());
        let commits =
            downloader.download(&undated, Download::CommitOnly).and_then(|()| downloader.store.commits(&undated));
        std::fs::remove_dir_all(&dir).on_file("remove", &dir)?;
        let dates = commits?.into_iter().map(|commit| Some(commit?.committed_at.unwrap_or_default()));
        notes.dates.extend(undated.iter().zip(dates).filter_map(|(commit, date)| Some((*commit, date?))));
        notes.too_large = downloader.too_large;
        Ok(())
    }

    /// Downloads what `notes` has chosen, and takes out of them whatever did not fit.
    fn download(&self, notes: &mut SideNotes) -> Result<()> {
        let checkout = self.fetcher.checkout;
        let repo = &checkout.repo;
        let wanted = notes.wanted();
        let store = SideStore::open(repo, &repo.side_store_dir())?.unless_broken()?;
        store.make_room(&wanted, STORE_LIMIT - DOWNLOAD_LIMIT)?;

        let kept = store.tips();
        let mut downloader = Downloader::new(store, &self.fetcher.network, std::mem::take(&mut notes.too_large));
        if repo.is_shallow() {
            downloader.download_shallow(
                checkout,
                &Vec::from_iter(wanted.iter().copied().filter(|tip| !kept.contains(tip))),
            )?;
        } else {
            downloader.download(&downloader.missing_among(&wanted)?, Download::Whole)?;
        }
        let missing = downloader.missing_among(&wanted)?;
        downloader.store.keep_only(&wanted.iter().copied().filter(|tip| !missing.contains(tip)).collect())?;
        notes.too_large = downloader.too_large;

        if self.pull_requests.is_some() {
            // Older requests are only worth a mention if the oldest that was taken is still recent.
            let oldest = notes.requests.get(MOST_PULL_REQUESTS - 1).map(|request| request.commit);
            let dates = downloader.store.commits(&Vec::from_iter(oldest))?;
            if dates.into_iter().flatten().next().and_then(|commit| commit.committed_at) < Some(self.recent_since()?) {
                notes.requests_left_out = 0;
            }
        }
        notes.requests_left_out += notes.requests.iter().filter(|request| missing.contains(&request.commit)).count();
        notes.branch_tips.retain(|tip| !missing.contains(tip));
        notes.requests.retain(|request| !missing.contains(&request.commit));
        Ok(())
    }

    /// Notes in the store where the remote has the `fetched` branches, and those that the clone has a tracking ref for.
    fn note_branches(&self, branches: &[BranchTip], fetched: &BTreeSet<ObjectId>, at: Time) -> Result<()> {
        let checkout = self.fetcher.checkout;
        let remote = checkout.remote()?;
        let known = RemoteBranches::of(checkout)?;
        let on_remote: HashMap<&String, ObjectId> =
            branches.iter().map(|branch| (&branch.name, branch.commit)).collect();
        let mut names = BTreeSet::from_iter(known.all()?.into_iter().map(|branch| branch.name));
        names.extend(
            branches.iter().filter(|branch| fetched.contains(&branch.commit)).map(|branch| branch.name.clone()),
        );
        let mut listed = Vec::new();
        for name in names {
            let tracking = remote.tracking(&name);
            listed.push(FetchedRef {
                old: checkout.repo.resolve(&tracking)?,
                new: on_remote.get(&name).copied(),
                name: tracking,
            });
        }
        known.note_listing(&checkout.repo.side_store_dir(), listed.iter(), at)
    }
}

/// Picks the ordinary branches out of a listing of refs.
fn ordinary_branches(refs: &[(String, ObjectId)]) -> Vec<BranchTip> {
    let branches = refs.iter().filter_map(|(name, commit)| Some((name.strip_prefix("refs/heads/")?, *commit)));
    let ordinary = branches.filter(|(name, _)| !name.starts_with(Remote::PREFIX) && is_branch_name(name));
    ordinary.map(|(name, commit)| BranchTip { name: name.to_owned(), commit }).collect()
}

/// Deletes the side store, and the refs that keep other people's branches. Returns whether there were any.
pub fn remove_fetched_work(repo: &Repo) -> Result<bool> {
    let mut kept = BTreeSet::from_iter(repo.keeping_refs()?);
    kept.extend(repo.refs("refs/abcd/")?.into_iter().map(|(name, _)| format!("refs/abcd/{name}")));
    let had_any = !kept.is_empty() || repo.side_store_dir().exists();
    repo.move_refs(&Vec::from_iter(kept.into_iter().map(|name| (name, None))))?;
    files::remove_all(&repo.side_store_dir())?;
    for name in ["dates.git", VERDICTS_DIR, SKETCHES_DIR] {
        files::remove_all(&repo.shared_state().join(name))?;
    }
    for name in [SURVEY_FILE, OLDER_FILE, DATES_FILE] {
        files::remove(&repo.shared_state().join(name))?;
    }
    Ok(had_any)
}
