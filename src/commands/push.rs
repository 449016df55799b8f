//! Reserving the branch that a `git push` sends, under `abcd.reserveOnPush`.

use std::path::PathBuf;

use super::context::Context;
use super::input;
use super::reserve::Reserver;
use crate::automation::lane::{Lane, Stage};
use crate::error::Result;
use crate::git::{Remote, top_of};
use crate::last_fetch::Scope;
use crate::messages::{Audience, Wording};
use crate::object::ObjectId;
use crate::push_check::Update;
use crate::rules::data::branch::GivenBranch;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::{Request, Verb};
use crate::rules::data::reservation::{Reservation, State};
use crate::rules::outcome::Outcome;
use crate::rules::reserve::ReserveOptions;
use crate::work::{CurrentBranch, MergeCheck, NameLookup, Snapshot, name_filter};
use crate::workspace::Checkout;

/// One working branch that is being pushed.
#[derive(Clone)]
pub struct PushedBranch {
    pub branch: GivenBranch,
    /// The commit that is pushed. The local branch may have later ones.
    commit: ObjectId,
    is_checked_out: bool,
}

/// What reserving a pushed branch came to.
pub enum Reserved {
    Done(Box<Outcome>),
    /// The work is reserved on this other branch of the remote, and the push only makes a copy of it.
    Elsewhere(RecordId, String),
    /// The branch is a colleague's, and their reservation has been left alone.
    Theirs,
}

/// Returns the top of the worktree that is pushing. A tool such as jj names only the git directory, and git then takes
/// whatever directory it was started in for the work tree.
pub fn real_top(checkout: &Checkout) -> PathBuf {
    let repo = &checkout.repo;
    let main_top = repo.git_dir.parent().filter(|_| repo.git_dir.ends_with(".git")).map(PathBuf::from);
    top_of(&repo.git_dir).or(main_top).filter(|top| checkout.top.starts_with(top)).unwrap_or(checkout.top.clone())
}

/// Returns the name of the remote that a push goes to, if that is the reservation remote or one of the person's forks.
/// `remote` is what git was given, which may be a URL. Any other remote may be private, as for a security fix.
fn reserving_remote(checkout: &Checkout, remote: &str) -> Result<Option<String>> {
    let config = checkout.repo.config()?;
    let mut names = checkout.settings()?.forks.get()?;
    names.insert(0, checkout.remote()?.name().to_owned());
    let has_url = |name: &String| config.all(&format!("remote.{name}.url")).any(|url| url == remote);
    Ok(names.into_iter().find(|name| name == remote || has_url(name)))
}

/// Lists the working branches among `updates`, if they go to a remote that a push may reserve for.
pub fn working_branches(checkout: &Checkout, remote: &str, updates: &[Update]) -> Result<Vec<PushedBranch>> {
    let repo = &checkout.repo;
    let Some(remote) = reserving_remote(checkout, remote)? else { return Ok(Vec::new()) };
    let current = CurrentBranch::of(checkout)?;
    if let Some(record) = &current.lane
        && Lane::load(&checkout.state, record)?.is_some_and(|lane| lane.stage != Stage::Working)
    {
        return Ok(Vec::new());
    }

    let is_work = name_filter(checkout)?;
    let mut branches = Vec::new();
    for update in updates {
        let Some((name, commit)) = update.pushed_branch().filter(|(name, _)| is_work(name)) else { continue };
        let source = match update.source.as_str() {
            "HEAD" | "@" => current.branch.as_deref(),
            source => source.strip_prefix("refs/heads/"),
        };
        // If the source is no working branch, the work goes by the name that it is pushed to.
        let local = source.filter(|source| is_work(source)).unwrap_or(name);
        let tip = match repo.resolve(&Remote::head(local))? {
            Some(tip) if tip == commit || repo.is_ancestor(commit, tip)? => tip,
            _ => commit,
        };
        branches.push(PushedBranch {
            branch: GivenBranch { local: local.to_owned(), tip, remote: remote.clone(), name: name.to_owned() },
            commit,
            is_checked_out: current.branch.as_deref() == Some(local),
        });
    }
    Ok(branches)
}

/// Chooses the one branch to reserve. Of many, that is only the one that is checked out.
pub fn choose(mut branches: Vec<PushedBranch>, is_every_branch: bool) -> Option<PushedBranch> {
    let is_one_of_many = is_every_branch || branches.len() > 1;
    branches.retain(|pushed| pushed.is_checked_out || !is_one_of_many);
    branches.into_iter().next()
}

/// Reserves a branch that is being pushed, or widens or renews its reservation.
pub fn reserve(context: &Context<'_>, pushed: &PushedBranch) -> Result<Reserved> {
    let options = ReserveOptions {
        pushed: Some((pushed.branch.clone(), pushed.commit)),
        lease: input::lease(context, None)?,
        ..ReserveOptions::default()
    };
    let session = context.session()?;
    let reserver = Reserver::choose(&session, options)?;
    if is_a_colleagues(&reserver.snapshot, &pushed.branch)? {
        return Ok(Reserved::Theirs);
    }
    if let Some((record, branch)) = reserved_under_another_name(&reserver.snapshot, &pushed.branch)? {
        return Ok(Reserved::Elsewhere(record, branch));
    }
    // What is being pushed is compared, whatever has been done on disk since.
    let branch = reserver.snapshot.branch.clone().only_committed();
    let outcome = reserver.perform()?.swap_remove(0);
    session.warn_about(std::slice::from_ref(&outcome));
    session.settle(std::slice::from_ref(&outcome.claim.record));
    // A push that adds no path may make only one call, so this does not fetch.
    session.warn_of_conflicts(&outcome, &branch, false);
    Ok(Reserved::Done(Box::new(outcome)))
}

/// Whether a push that reserves nothing has any reservation to settle.
pub fn has_work_to_settle(checkout: &Checkout) -> Result<bool> {
    Ok(checkout.state.copy_key()?.is_some_and(|copy| !checkout.state.confirmed_records(&copy).is_empty()))
}

/// Settles this worktree's reservations during a push that reserves nothing, such as one to the default branch or to a
/// remote that may be private.
///
/// The push has not been accepted yet, so nothing in it can be released. Instead, a reservation whose commits are among
/// the `updates` is renewed. That records their dates, by which anybody can then tell whether all of them have arrived.
pub fn settle(context: &Context<'_>, updates: &[Update]) -> Result<()> {
    let session = context.session()?;
    session.settle(&[]);
    let records = session.own_records();
    let snapshot = session.snapshot(Scope::Only(&records))?;
    let Snapshot { view, merges, checkout, .. } = &snapshot;
    for tip in snapshot.held().filter(|tip| snapshot.is_held_here(tip) && tip.is_live(snapshot.now)) {
        let target = tip.open_claim().and_then(|claim| merges.target_of(claim));
        let Some((work_tip, target)) = snapshot.branch.for_record(&tip.record)?.tip()?.zip(target) else { continue };
        let already_merged = checkout.repo.merge_base(work_tip, target.commit)?;
        let mut is_being_pushed = false;
        for (_, commit) in updates.iter().filter_map(Update::pushed_branch) {
            is_being_pushed = is_being_pushed || checkout.repo.merge_base(work_tip, commit)? != already_merged;
        }
        if is_being_pushed && snapshot.branch.newer_record(tip, view, merges)?.is_some() {
            session.perform(&Request::new(&tip.record, Verb::Renew))?;
        }
    }
    Ok(())
}

/// Finds the reservation and its branch, if this push copies reserved work to a second name, as
/// `git push origin HEAD:qa` does. The reservation must stay with the first name, because that is the branch that will
/// be merged.
fn reserved_under_another_name(snapshot: &Snapshot<'_>, pushed: &GivenBranch) -> Result<Option<(RecordId, String)>> {
    let Some(tip) = snapshot.own_reservation()?.filter(|_| pushed.name != pushed.local) else { return Ok(None) };
    let Some(first) = tip.open_claim().and_then(|claim| claim.details.branch.as_ref()) else { return Ok(None) };
    let branches = &snapshot.merges.branches;
    let is_still_in_use = first.name != pushed.name
        && snapshot.checkout.repo.resolve(&format!("refs/remotes/{}/{}", pushed.remote, first.name))?.is_some()
        && (first.is_on_fork || !branches.is_gone(&first.name)?)
        && !snapshot.is_merged(tip);
    Ok(is_still_in_use.then(|| (tip.record.clone(), first.name.clone())))
}

/// Whether somebody else has reserved the very branch that is being pushed to. Their reservation may have expired while
/// the branch is in review, and it is still not ours to take.
fn is_a_colleagues(snapshot: &Snapshot<'_>, pushed: &GivenBranch) -> Result<bool> {
    let Snapshot { view, viewer, checkout, now, .. } = snapshot;
    if pushed.remote != checkout.remote()?.name() || snapshot.own_reservation()?.is_some() {
        return Ok(false);
    }
    // A reservation that names no branch is only known to be for this one if the branch exists already.
    let is_on_remote = snapshot.merges.branches.tip(&pushed.name)?.is_some();
    let is_for_branch = |tip: &&Reservation| {
        tip.open_claim().is_some_and(|claim| match &claim.details.branch {
            Some(branch) => !branch.is_on_fork && branch.name == pushed.name && (is_on_remote || tip.is_held(*now)),
            None => is_on_remote && view.id_rules.is_for(claim, &pushed.name),
        })
    };
    let mut for_branch = view.reservations.values().filter(is_for_branch);
    Ok(for_branch.any(|tip| !viewer.is_mine(tip) && !snapshot.is_merged(tip)))
}

/// Finds this worktree's reservation for a pushed branch, if it has expired, and says when. This reads only the disk.
pub fn expired_reservation(
    checkout: &Checkout,
    pushed: &PushedBranch,
    reader: Audience,
) -> Result<Option<(RecordId, String)>> {
    let records = checkout.state.records_with_work_files();
    if records.is_empty() {
        return Ok(None);
    }
    let snapshot = Snapshot::read(checkout, Scope::Only(&records), MergeCheck::Skipped, NameLookup::IfKnown)?;
    let own = snapshot.branch.as_given(&pushed.branch).hold(&snapshot.view, &snapshot.viewer)?;
    let expired = own.filter(|tip| tip.state(snapshot.now) == State::Expired && !snapshot.is_merged(tip));
    let wording = Wording::of(&snapshot, reader)?;
    Ok(expired.map(|tip| (tip.record.clone(), wording.ended(tip))))
}
