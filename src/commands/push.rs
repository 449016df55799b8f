//! What is done about a `git push`: looking for news, and reserving its branch or updating its reservation.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::after_push::release_abandoned;
use super::context::Context;
use super::input;
use super::news::{Hearing, News};
use super::reserve::Reserver;
use crate::automation::lane::{Lane, Stage};
use crate::error::{Code, Error, Result};
use crate::fetch::{OtherBranches, Wants};
use crate::git::{Network, Remote, top_of};
use crate::last_fetch::Scope;
use crate::messages::Event;
use crate::object::ObjectId;
use crate::push_check::Update;
use crate::rules::data::branch::GivenBranch;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::{Request, Verb};
use crate::rules::data::reservation::Reservation;
use crate::rules::news::{Fact, Loss};
use crate::rules::outcome::Outcome;
use crate::rules::refusal::Refusal;
use crate::rules::reserve::ReserveOptions;
use crate::transaction::Session;
use crate::work::{Comparing, CurrentBranch, Look, MergeCheck, NameLookup, Snapshot, name_filter};
use crate::workspace::{Checkout, Enforcement};

/// After this long, a push skips the branches that it has not compared. Results are saved, so the next push gets
/// further.
const COMPARING_TIME: Duration = Duration::from_secs(3);

/// One `git push`, as far as it concerns work.
#[derive(Default)]
pub struct Outgoing<'u> {
    updates: &'u [Update],
    /// The branches that are pushed, starting with the one that is checked out.
    pub branches: Vec<PushedBranch>,
    /// Whether the push goes to the reservation remote or to one of the person's forks. Any other remote may be
    /// private, as for a security fix.
    pub is_shared: bool,
}

/// One branch that is being pushed.
pub struct PushedBranch {
    /// The branch. It has no name if it is a target, or is never counted as work.
    branch: GivenBranch,
    /// The commit that is pushed. The local branch may have later ones.
    commit: ObjectId,
    /// Where the remote has the branch now.
    old: Option<ObjectId>,
    is_checked_out: bool,
}

/// What a push did to a reservation.
pub enum Receipt {
    Done(Box<Outcome>),
    /// The work is reserved on this other branch of the remote, and the push only makes a copy of it.
    Elsewhere(RecordId, String),
}

/// What came of checking a push.
#[derive(Default)]
pub struct Checked {
    pub receipts: Vec<Receipt>,
    /// Why a reservation was not made or updated.
    pub failure: Option<Error>,
    /// Whether somebody else's reservation of the ticket is to stop the push. `failure` says whose it is.
    pub is_refused: bool,
}

/// Returns the top of the worktree that is pushing. A tool such as jj names only the git directory, and git then takes
/// whatever directory it was started in for the work tree.
pub fn real_top(checkout: &Checkout) -> PathBuf {
    let repo = &checkout.repo;
    let main_top = repo.git_dir.parent().filter(|_| repo.git_dir.ends_with(".git")).map(PathBuf::from);
    top_of(&repo.git_dir).or(main_top).filter(|top| checkout.top.starts_with(top)).unwrap_or(checkout.top.clone())
}

/// Returns the name of the remote that a push goes to, if that is the reservation remote or one of the person's forks.
/// `remote` is what git was given, which may be a URL.
fn reserving_remote(checkout: &Checkout, remote: &str) -> Result<Option<String>> {
    let config = checkout.repo.config()?;
    let mut names = checkout.settings()?.forks.get()?;
    names.insert(0, checkout.remote()?.name().to_owned());
    let has_url = |name: &String| config.all(&format!("remote.{name}.url")).any(|url| url == remote);
    Ok(names.into_iter().find(|name| name == remote || has_url(name)))
}

impl<'u> Outgoing<'u> {
    /// Describes a push to `remote`, which is a remote's name or a URL. This reads only the disk.
    pub fn of(checkout: &Checkout, remote: &str, updates: &'u [Update]) -> Result<Self> {
        let repo = &checkout.repo;
        let current = CurrentBranch::of(checkout)?;
        let is_landed = match &current.lane {
            Some(record) => Lane::load(&checkout.state, record)?.is_some_and(|lane| lane.stage != Stage::Working),
            None => false,
        };
        let shared = reserving_remote(checkout, remote)?.filter(|_| !is_landed);
        let is_work = name_filter(checkout)?;
        let mut branches = Vec::new();
        for update in updates {
            let Some((name, commit)) = update.pushed_branch() else { continue };
            let source = match update.source.as_str() {
                "HEAD" | "@" => current.branch.as_deref(),
                source => source.strip_prefix("refs/heads/"),
            };
            let remote = shared.as_deref().unwrap_or(checkout.remote()?.name()).to_owned();
            let mut branch = GivenBranch { local: String::new(), tip: commit, remote, name: String::new() };
            if is_work(name) {
                // If the source is no working branch, the work goes by the name that it is pushed to.
                branch.local = source.filter(|source| is_work(source)).unwrap_or(name).to_owned();
                branch.name = name.to_owned();
                if let Some(tip) = repo.resolve(&Remote::head(&branch.local))?
                    && (tip == commit || repo.is_ancestor(commit, tip)?)
                {
                    branch.tip = tip;
                }
            }
            let is_checked_out = current.branch.as_ref() == Some(&branch.local);
            branches.push(PushedBranch { branch, commit, old: update.old, is_checked_out });
        }
        branches.sort_by_key(|pushed| !pushed.is_checked_out);
        Ok(Self { updates, branches, is_shared: shared.is_some() })
    }

    /// Whether a reservation may name a pushed branch.
    fn may_be_named(&self, pushed: &PushedBranch) -> bool {
        self.is_shared && !pushed.branch.name.is_empty()
    }

    fn working_branches(&self) -> impl Iterator<Item = &PushedBranch> {
        self.branches.iter().filter(|pushed| self.may_be_named(pushed))
    }

    /// Chooses the one branch that `abcd.reserveOnPush` reserves. Of many, that is only the one that is checked out.
    pub fn to_reserve(&self, is_every_branch: bool) -> Option<&PushedBranch> {
        let is_one_of_many = is_every_branch || self.working_branches().count() > 1;
        self.working_branches().find(|pushed| pushed.is_checked_out || !is_one_of_many)
    }

    /// Whether the push goes to a target, and may so end the reservations of other worktrees.
    pub fn may_merge_other_worktrees(&self, checkout: &Checkout) -> bool {
        let has_any = |other: &Checkout| has_reservations(other).unwrap_or(false);
        self.is_shared
            && self.branches.iter().any(|pushed| pushed.branch.name.is_empty())
            && checkout.other_worktrees().iter().any(|(_, other)| other.as_ref().is_ok_and(has_any))
    }

    /// Whether the push deletes an ordinary branch where reservations are kept.
    pub fn deletes_a_branch(&self) -> bool {
        self.is_shared && self.updates.iter().any(Update::deletes_branch)
    }

    /// Fetches, brings the reservations up to date, and tells the news. `to_reserve` is reserved if it is not yet.
    /// An error means that the push was not compared with what the remote has now.
    pub fn check(&self, context: &Context<'_>, to_reserve: Option<&PushedBranch>) -> Result<Checked> {
        let fetcher = context.fetcher()?;
        if self.is_shared {
            let view = fetcher.fetch(Wants { branches: OtherBranches::Required, ..Wants::default() })?;
            match context.fetch_in_flight(&fetcher, Some(BTreeSet::new())) {
                Err(cause) if context.runner().deadline.has_passed() => return Err(cause),
                Err(cause) => context.tell(Event::NotChecked(cause.context("some work could not be fetched"))),
                Ok(()) => {}
            }
            let snapshot = Snapshot::of(
                fetcher.checkout,
                fetcher.checkout.viewer(NameLookup::IfKnown)?,
                view,
                MergeCheck::Skipped,
            )?;
            if let Err(cause) = release_abandoned(context, &snapshot) {
                context.tell(Event::NotChecked(cause.context("the reservation of a deleted branch was not released")));
            }
        }
        let mut checked = Checked::default();
        let mut session = None;
        // Most pushes change no reservation, and need neither the person's name nor the worktree's key.
        if to_reserve.is_some() || has_reservations(fetcher.checkout)? {
            match context.session() {
                Ok(started) => session = Some(started),
                Err(cause) => checked.failure = Some(cause),
            }
        }
        let fetcher = match &mut session {
            Some(session) => {
                session.fetcher = fetcher;
                checked.failure = self.update(context, session, to_reserve, &mut checked.receipts).err();
                &session.fetcher
            }
            None => &fetcher,
        };
        if self.may_merge_other_worktrees(fetcher.checkout) {
            checked.failure = checked.failure.or(self.keep_unfinished_work(context).err());
        }
        if checked.failure.as_ref().is_some_and(|cause| cause.code == Code::Held) {
            checked.is_refused = fetcher.checkout.settings()?.footprints.get()? == Enforcement::Refuse;
            // If it does not stop the push, it is only news.
            checked.failure.take_if(|_| !checked.is_refused);
        }
        if !checked.is_refused {
            self.tell_news(context, Some(&fetcher.network), Telling::Everything)?;
        }
        Ok(checked)
    }

    /// Reserves `to_reserve`, updates the live reservations of the other branches, and settles the rest.
    fn update(
        &self,
        context: &Context<'_>,
        session: &Session<'_>,
        to_reserve: Option<&PushedBranch>,
        receipts: &mut Vec<Receipt>,
    ) -> Result<()> {
        let mut changed = Vec::new();
        for pushed in self.working_branches() {
            let only_updates = !to_reserve.is_some_and(|chosen| std::ptr::eq(chosen, pushed));
            let receipt = reserve(context, session, pushed, only_updates)?;
            if let Some(Receipt::Done(outcome)) = &receipt {
                changed.push(outcome.claim.record.clone());
            }
            receipts.extend(receipt);
        }
        session.settle(&changed);
        let others = self.branches.iter().filter(|pushed| !self.may_be_named(pushed));
        record_dates(session, &changed, &Vec::from_iter(others.map(|pushed| pushed.commit)))
    }

    /// Records the uncommitted changes of the other worktrees whose commits are going to a target, so that nobody takes
    /// all of their work for merged.
    fn keep_unfinished_work(&self, context: &Context<'_>) -> Result<()> {
        let to_targets = self.branches.iter().filter(|pushed| pushed.branch.name.is_empty());
        let commits: Vec<ObjectId> = to_targets.map(|pushed| pushed.commit).collect();
        for_each_other_holder(context, |session| {
            if session.checkout().repo.edited()?.is_empty() { Ok(()) } else { record_dates(session, &[], &commits) }
        })
    }

    /// Compares each pushed branch with other work as the last fetch has it, and tells what is new.
    pub fn tell_news(&self, context: &Context<'_>, network: Option<&Network<'_>>, telling: Telling) -> Result<()> {
        let checkout = context.checkout()?;
        let footprints = checkout.settings()?.footprints.get()?;
        let file = context.news_file()?.filter(|_| telling != Telling::DryRun);
        let hearing = file.as_ref().map_or(Hearing::Everything(None), Hearing::Once);
        let mut snapshot = context.snapshot(MergeCheck::Held, NameLookup::IfKnown)?;
        let has_rivals = footprints == Enforcement::Warn && snapshot.held().any(|tip| !snapshot.viewer.is_mine(tip));
        let is_narrow = telling != Telling::Everything;
        let others = if is_narrow || !self.is_shared { Vec::new() } else { self.other_own_branches(&snapshot)? };
        let all: Vec<&PushedBranch> = self.branches.iter().chain(&others).collect();
        let started = Instant::now();
        for (at, PushedBranch { branch, commit, old, is_checked_out }) in all.iter().copied().enumerate() {
            if !is_narrow && started.elapsed() > COMPARING_TIME {
                let message = format!("there was no time to check {} more of your branches", all.len() - at);
                context.tell(Event::NotChecked(Error::usage(message, "`git abcd` shows what they conflict with")));
                break;
            }
            // What is being pushed is compared, whatever has been done on disk since.
            let as_pushed = GivenBranch { tip: *commit, ..branch.clone() };
            snapshot.branch = snapshot.branch.as_given(&as_pushed).only_committed();
            snapshot.branch.being_pushed = Some(*commit);
            let is_sent = at < self.branches.len();
            let mut files = Vec::new();
            if has_rivals && is_sent {
                files = checkout.repo.changed_by_unpublished(*commit, old.as_slice())?;
            }
            let look = Look {
                how: Comparing { shows_lines: false, network },
                pushed_files: &files,
                is_narrow,
                reports_behind: false,
                // What goes to a target is often a tidied copy of one of the person's branches.
                skips_own: !is_sent || branch.name.is_empty(),
                patience: None,
            };
            let mut news = News::of(context, &snapshot, look, hearing)?;
            let is_obvious = branch.name.is_empty() || (is_sent && (*is_checked_out || self.branches.len() == 1));
            let ours = (!is_obvious).then(|| branch.name.clone());
            news.facts.retain_mut(|fact| match fact {
                Fact::Conflict(conflict) => {
                    conflict.ours = ours.clone();
                    true
                }
                Fact::Duplicate(found) => {
                    found.ours = ours.clone();
                    true
                }
                Fact::TicketReserved(_) => footprints != Enforcement::Off,
                Fact::Lost(Loss::Taken, tip) => !snapshot.viewer.is_mine(tip),
                // `Session::settle` reports this.
                Fact::Lost(Loss::Ended, _) => false,
                _ => true,
            });
            news.events().into_iter().for_each(|event| context.tell(event));
        }
        Ok(())
    }

    /// Lists the person's branches in flight that this clone has, and that this push leaves alone. A branch in review
    /// may never be pushed again, and its owner must still hear its news.
    fn other_own_branches(&self, snapshot: &Snapshot<'_>) -> Result<Vec<PushedBranch>> {
        let checkout = snapshot.checkout;
        let work = snapshot.work()?;
        let mut found = Vec::new();
        for version in work.pushed().into_iter().filter(|version| !version.is_from_fork) {
            let full_name = Remote::head(&version.name);
            let is_sent = self.updates.iter().any(|update| update.name == full_name)
                || self.branches.iter().any(|pushed| pushed.branch.local == version.name);
            if !is_sent && work.began(version)? && checkout.repo.resolve(&full_name)?.is_some() {
                let name = version.name.clone();
                let remote = checkout.remote()?.name().to_owned();
                let branch = GivenBranch { local: name.clone(), tip: version.tip, remote, name };
                found.push(PushedBranch { branch, commit: version.tip, old: None, is_checked_out: false });
            }
        }
        Ok(found)
    }
}

/// Which news a push looks for.
#[derive(Clone, Copy, PartialEq)]
pub enum Telling {
    Everything,
    /// Only what concerns reservations, for a push that is not otherwise checked.
    Reservations,
    /// The same, but the real push will tell it again.
    DryRun,
}

/// Whether this worktree has any reservation that it has not seen end.
pub fn has_reservations(checkout: &Checkout) -> Result<bool> {
    Ok(checkout.state.copy_key()?.is_some_and(|copy| !checkout.state.confirmed_records(&copy).is_empty()))
}

/// Calls `act` with a session for each other worktree of the clone that has a reservation. What it tells is not shown.
pub(super) fn for_each_other_holder(context: &Context<'_>, act: impl Fn(&Session<'_>) -> Result<()>) -> Result<()> {
    for other in context.checkout()?.other_worktrees().iter().flat_map(|(_, other)| other) {
        if other.top == other.state.top() && has_reservations(other)? {
            act(&Session::new(other, context.audience, &|_| ())?)?;
        }
    }
    Ok(())
}

/// Reserves a branch that is being pushed, or widens or renews its reservation. With `only_updates`, it does nothing
/// but renew a live one.
fn reserve(
    context: &Context<'_>,
    session: &Session<'_>,
    pushed: &PushedBranch,
    only_updates: bool,
) -> Result<Option<Receipt>> {
    if only_updates {
        let Snapshot { branch, view, viewer, now, .. } = session.snapshot(Scope::Only(&session.own_records()))?;
        if !branch.as_given(&pushed.branch).hold(&view, &viewer)?.is_some_and(|tip| tip.is_held(now)) {
            return Ok(None);
        }
    }
    let options = ReserveOptions {
        pushed: Some((pushed.branch.clone(), pushed.commit)),
        only_updates,
        lease: input::lease(context, None)?,
        ..ReserveOptions::default()
    };
    let reserver = Reserver::choose(session, options)?;
    let snapshot = &reserver.snapshot;
    if only_updates && snapshot.own_reservation()?.is_none() {
        return Ok(None);
    }
    if snapshot.would_take_anothers()? {
        // A fix on a colleague's own branch is no attempt at their ticket.
        let rival = snapshot.held().find(|tip| {
            let is_for_it = tip.claim().is_some_and(|claim| snapshot.view.id_rules.is_for(claim, &pushed.branch.name));
            let names_it = tip.claim().is_some_and(|claim| claim.details.branch.is_some());
            tip.record == reserver.records[0]
                && !snapshot.viewer.is_mine(tip)
                && !(is_for_it && (names_it || pushed.old.is_some()))
        });
        let refuse = |tip: &Reservation| session.wording().refusal(&Refusal::Held(Box::new(tip.clone())), &Verb::Renew);
        return rival.map_or(Ok(None), |tip| Err(refuse(tip)));
    }
    if let Some((record, branch)) = reserved_under_another_name(snapshot, &pushed.branch)? {
        return Ok((!only_updates).then_some(Receipt::Elsewhere(record, branch)));
    }
    Ok(Some(Receipt::Done(Box::new(reserver.perform()?.swap_remove(0)))))
}

/// Renews the reservations whose work is among `commits`, which are going to a target or to a remote that may be
/// private. Those in `just_changed` are left alone.
///
/// The push has not been accepted yet, so nothing in it can be released. A renewal records the dates of the commits, by
/// which anybody can then tell whether all of them have arrived.
fn record_dates(session: &Session<'_>, just_changed: &[RecordId], commits: &[ObjectId]) -> Result<()> {
    let mut records = session.own_records();
    records.retain(|record| !commits.is_empty() && !just_changed.contains(record));
    let snapshot = session.snapshot(Scope::Only(&records))?;
    let Snapshot { view, merges, checkout, .. } = &snapshot;
    for tip in snapshot.held().filter(|tip| snapshot.is_held_here(tip) && tip.is_live(snapshot.now)) {
        let target = tip.open_claim().and_then(|claim| merges.target_of(claim));
        let Some((work_tip, target)) = snapshot.branch.for_record(&tip.record)?.tip()?.zip(target) else { continue };
        let already_merged = checkout.repo.merge_base(work_tip, target.commit)?;
        let mut is_being_pushed = false;
        for &commit in commits {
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
