//! Finding the facts about our work that may be news. `rules/news.rs` decides which of them are.

use std::time::Duration;

use super::compare::Comparing;
use super::list::{Work, WorkList};
use super::similar::Search;
use super::snapshot::Snapshot;
use crate::error::{Error, Result};
use crate::git::Remote;
use crate::last_fetch::history;
use crate::rules::data::flight::Version;
use crate::rules::data::outline::touches;
use crate::rules::data::overlap::Overlap;
use crate::rules::data::record::{RecordId, RecordKind};
use crate::rules::data::reservation::{Reservation, State};
use crate::rules::data::verdict::Gap;
use crate::rules::news::{Conflict, Fact, Findings, Loss, subject_of_files, subject_of_work};
use crate::rules::waiting::{Wait, circle_through};

/// How many conflicts have their lines read, which takes another merge for each.
const MOST_WITH_LINES: usize = 5;

/// How far to look.
#[derive(Clone, Copy, Default)]
pub struct Look<'l> {
    pub how: Comparing<'l>,
    /// The files that a push changes, if it is news that somebody has reserved them.
    pub pushed_files: &'l [String],
    /// Whether to look only at our own reservation, and at the reservations of `pushed_files`.
    pub is_narrow: bool,
    /// Whether to report work that cannot be judged until one side has rebased. That is not news, so it is reported
    /// only when asked for.
    pub reports_behind: bool,
    /// Whether to leave out all of this person's other work. What was heard earlier is then not forgotten.
    pub skips_own: bool,
    /// How long to spend on reading other work for the first time, to find duplicates. With none, all of it is read.
    pub patience: Option<Duration>,
}

impl<'a> Snapshot<'a> {
    /// Finds the facts about the work on this snapshot's branch. `work` is needed unless the look is narrow and has no
    /// files.
    pub fn findings(&self, work: Option<&WorkList<'a>>, look: Look<'_>) -> Result<Findings> {
        let mut findings = Findings { facts: self.losses()?, ..Findings::default() };
        findings.facts.extend(self.waiters()?);
        let Some(work) = work else { return Ok(findings) };
        let reserved = self.reserved_by_others(look.pushed_files)?;
        let is_in_scope = |other: &&Work<'_>| {
            !look.is_narrow || reserved.iter().any(|overlap| other.record() == Some(&overlap.by.record))
        };
        work.add_conflicts(&Vec::from_iter(work.others.iter().filter(is_in_scope)), look, &mut findings)?;
        findings.facts.extend(work.unpushed_among(reserved)?);
        if !look.is_narrow {
            // Git reports a conflict with the target when it merges, but never a repeated number or name.
            let with_target = work.names_against_target()?.map(|(target, names)| Conflict::with(target, names));
            findings.facts.extend(with_target.map(|conflict| Fact::Conflict(Box::new(conflict))));
            let on_ticket = self.others_on_ticket(work)?;
            // Whoever has taken our reservation is on our ticket too, and one message is enough.
            let subjects: Vec<String> = findings.facts.iter().map(|fact| fact.topic().0).collect();
            findings.facts.extend(on_ticket.into_iter().filter(|fact| !subjects.contains(&fact.topic().0)));
            findings.search_failure = self.add_duplicates(work, look, &mut findings).err().map(|cause| cause.message);
            findings.undecided.extend(self.held().map(|tip| subject_of_files(&tip.record)));
            findings.is_complete = !look.skips_own && work.problems().next().is_none();
        }
        Ok(findings)
    }

    /// Adds the work that is likely to be the same as ours. Work for our own ticket is left to the facts about that.
    fn add_duplicates(&self, work: &WorkList<'a>, look: Look<'_>, findings: &mut Findings) -> Result<()> {
        let search = Search { only_likely: true, network: look.how.network, patience: look.patience };
        let mut found = work.unknown_duplicates(search, look.skips_own)?;
        // A list that knows only a few uncommitted files makes two pieces of work seem more alike than they are.
        if work.focus.is_some() && !found.closest.is_empty() {
            found = self.work()?.unknown_duplicates(search, look.skips_own)?;
        }
        findings.is_unfinished = found.is_unfinished;
        let ticket = self.own_ticket()?;
        found.closest.retain(|found| !ticket.as_ref().is_some_and(|ticket| found.other.is_for(ticket)));
        findings.facts.extend(found.closest.into_iter().map(|resemblance| Fact::Duplicate(Box::new(resemblance))));
        Ok(())
    }

    /// Finds those of `files`, and of their numbers, that other people have reserved.
    pub fn reserved_by_others(&self, files: &[String]) -> Result<Vec<Overlap>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let numbers =
            self.branch.numbers_for(&self.merges, files)?.into_iter().map(|number| number.as_str().to_owned());
        let mut found = self.held_by_others(&Vec::from_iter(numbers.chain(files.iter().cloned())))?;
        found.retain(|overlap| !self.viewer.is_mine(&overlap.by));
        Ok(found)
    }

    /// Finds the reservations that this worktree made for its branch, and has lost.
    fn losses(&self) -> Result<Vec<Fact>> {
        let Self { checkout, branch, viewer, .. } = self;
        let Some(copy) = &viewer.copy else { return Ok(Vec::new()) };
        let mut facts = Vec::new();
        for record in branch.reserved_records()? {
            let confirmed = checkout.state.confirmed(copy, &record)?;
            let Some((confirmed, tip)) = confirmed.zip(self.view.reservations.get(&record)) else { continue };
            let loss = if tip.is_tombstone() {
                Loss::Ended
            } else if tip.claim().is_none_or(|claim| claim.copy != *copy) {
                Loss::Taken
            } else if tip.state(self.now) == State::Expired && !self.is_pushed(tip) {
                Loss::Expired
            } else {
                continue;
            };
            // Once the work is done, it matters to nobody what becomes of its ticket.
            let is_done = || -> Result<bool> {
                let own = history::read_one(&checkout.repo, &record, confirmed)?;
                Ok(self.view.is_finished(&record) || self.is_merged(&own))
            };
            if loss == Loss::Ended || !is_done()? {
                facts.push(Fact::Lost(loss, Box::new(tip.clone())));
            }
        }
        Ok(facts)
    }

    /// Lists the waits in this clone that a reservation still stands in the way of.
    pub fn waits(&self) -> Vec<Wait> {
        let mut waits = self.checkout.waits();
        for wait in &mut waits {
            wait.blockers.retain(|record| self.view.reservations.get(record).is_some_and(|tip| tip.is_held(self.now)));
        }
        waits.retain(|wait| !wait.blockers.is_empty());
        waits
    }

    /// Finds the worktrees that wait for our work. Where it waits for them too, the circle is the only fact.
    fn waiters(&self) -> Result<Vec<Fact>> {
        let waits = self.waits();
        let own = if waits.is_empty() { Vec::new() } else { self.branch.reserved_records()? };
        let circle = circle_through(&waits, &self.checkout.top).unwrap_or_default();
        let waiters = waits.iter().filter(|wait| wait.is_for_any(&own) && !circle.contains(wait));
        let mut facts: Vec<Fact> = waiters.map(|wait| Fact::Waiter(Box::new(wait.clone()))).collect();
        facts.extend(
            (!circle.is_empty())
                .then(|| Fact::Circle(circle.into_iter().cloned().collect(), self.checkout.top.clone())),
        );
        Ok(facts)
    }

    /// Whether a reservation's branch is on the remote, or on its way there. It then stands for the work by itself.
    fn is_pushed(&self, tip: &Reservation) -> bool {
        let has_branch = |claim| self.merges.has_unmerged_branch(claim, &self.view.id_rules);
        self.branch.being_pushed.is_some() || tip.claim().is_some_and(has_branch)
    }

    /// Returns the ticket that this branch has reserved, or else is named for.
    fn own_ticket(&self) -> Result<Option<RecordId>> {
        let own = self.own_reservation()?.map(|tip| tip.record.clone());
        let named = self.branch.candidates(&self.view.id_rules, &self.viewer)?.0;
        let is_ticket = |record: &RecordId| record.kind() != RecordKind::Wip;
        Ok(own.filter(is_ticket).or(named))
    }

    /// Finds the other people who are working on our ticket.
    fn others_on_ticket(&self, work: &WorkList<'_>) -> Result<Vec<Fact>> {
        let Some(record) = self.own_ticket()? else { return Ok(Vec::new()) };

        let mut facts = Vec::new();
        for branch in work.rivals_for(&record)? {
            if !work.began(branch)? {
                facts.push(Fact::TicketOnBranch(record.clone(), Box::new(branch.clone())));
            }
        }
        if let Some(tip) = self.held().find(|tip| tip.record == record && !self.viewer.is_mine(tip))
            && work.pushed_by_holder(tip)?.is_empty()
        {
            facts.push(Fact::TicketReserved(Box::new(tip.clone())));
        }
        Ok(facts)
    }
}

impl<'a> WorkList<'a> {
    /// Compares our own work with each of `others`, and adds what is not clean to `findings`.
    fn add_conflicts(&self, others: &[&Work<'a>], look: Look<'_>, findings: &mut Findings) -> Result<()> {
        let mut pairs = Vec::new();
        for &other in others {
            if !self.is_own_elsewhere(other, look.skips_own)?
                && (other.local.is_some() || !self.current_pushed(other)?.is_empty())
            {
                pairs.push((&self.own, other));
            }
        }
        if pairs.is_empty() || self.sides(&self.own)?.iter().all(|side| side.is_empty()) {
            return Ok(());
        }
        for ((_, other), verdict) in pairs.iter().zip(self.compare(&pairs, look.how)?) {
            let Some(version) = self.sides(other)?.first().map(|side| side.version.clone()) else { continue };
            let verdict = self.checkout.without_shared_files(verdict)?;
            if verdict.is_incomplete() || verdict.gap == Some(Gap::Unpublished) {
                findings.undecided.insert(subject_of_work(&version));
            }
            if !verdict.merging.conflicts.is_empty() {
                findings.facts.push(Fact::Conflict(Box::new(Conflict::with(version, verdict.merging))));
            } else if verdict.is_incomplete() && (verdict.gap.is_some() || look.reports_behind) {
                findings.facts.push(Fact::NotCompared(Box::new(version)));
            }
        }
        Ok(())
    }

    /// Whether `other` is this person's own work, of which they need no news. That holds for whatever they have pushed
    /// from another computer. Their other branches in this clone are compared like anybody's.
    pub(super) fn is_own_elsewhere(&self, other: &Work<'a>, skips_own: bool) -> Result<bool> {
        for pushed in other.pushed.iter().filter(|pushed| !pushed.is_from_fork) {
            let is_here = || Ok::<_, Error>(self.checkout.repo.resolve(&Remote::head(&pushed.name))?.is_some());
            if self.began(pushed)?
                && self.is_mine(pushed)?
                && (skips_own || self.is_own_destination(pushed) || (other.local.is_none() && !is_here()?))
            {
                return Ok(true);
            }
        }
        Ok(skips_own && other.local.is_some() && other.pushed.is_empty())
    }

    /// Lists the pushed versions of the work that somebody else has reserved.
    fn pushed_by_holder(&self, tip: &Reservation) -> Result<Vec<&Version>> {
        let Some(claim) = tip.claim() else { return Ok(Vec::new()) };
        let mut versions = Vec::new();
        for work in self.all().filter(|work| work.record() == Some(&tip.record)) {
            for version in self.current_pushed(work)?.iter().chain(&work.pushed) {
                // A reservation that names no branch is listed with any branch for its ticket, even with ours.
                let is_by_holder = version.authors.iter().any(|author| author.goes_by(&claim.holder));
                if claim.details.branch.is_some() || is_by_holder || !self.is_mine(version)? {
                    versions.push(version);
                }
            }
        }
        Ok(versions)
    }

    /// Keeps the overlaps in which the holder has not pushed their own change. The others are judged by a trial merge.
    fn unpushed_among(&self, reserved: Vec<Overlap>) -> Result<Vec<Fact>> {
        let mut facts = Vec::new();
        for group in reserved.chunk_by(|a, b| a.by.record == b.by.record) {
            let mut unseen = group.to_vec();
            for version in self.pushed_by_holder(&group[0].by)? {
                unseen.retain(|overlap| !overlap.held.is_number() && !touches(&version.files, overlap.shared()));
            }
            self.judge_numbers(&mut unseen)?;
            if !unseen.is_empty() {
                facts.push(Fact::Reserved(unseen));
            }
        }
        Ok(facts)
    }

    /// Reads the places that collide, for the first few conflicts among `facts`.
    pub fn read_places(&self, facts: &mut [Fact], how: Comparing<'_>) -> Result<()> {
        let conflicts = facts.iter_mut().filter_map(|fact| match fact {
            Fact::Conflict(conflict) => Some(conflict),
            _ => None,
        });
        for conflict in conflicts.take(MOST_WITH_LINES) {
            let is_it = |work: &&Work<'_>| {
                let first = work.sides.get().and_then(|sides| sides.first()).map(|side| &side.version);
                first.is_some_and(|first| first.tip == conflict.other.tip && first.worktree == conflict.other.worktree)
            };
            let pairs = Vec::from_iter(self.others.iter().find(is_it).map(|other| (&self.own, other)));
            let verdicts = self.compare(&pairs, Comparing { shows_lines: true, ..how })?;
            conflict.places = verdicts.into_iter().flat_map(|verdict| verdict.merging.collisions).collect();
        }
        Ok(())
    }
}
