//! Whose a branch and its ticket are, and whose work came first.
//!
//! A ticket stays with the owner of its branch for as long as that is in flight, whether or not it is reserved.

use super::describe::author_of;
use super::list::WorkList;
use super::names::numbers_of;
use super::snapshot::Snapshot;
use crate::error::Result;
use crate::last_fetch::{history, read_commit};
use crate::rules::data::flight::Version;
use crate::rules::data::numbering::Numbered;
use crate::rules::data::outline::touches;
use crate::rules::data::overlap::Overlap;
use crate::rules::data::record::{RecordId, RecordKind};
use crate::rules::data::view::View;
use crate::rules::flight::{Asker, Owner, is_one_line_of_work};
use crate::text::Time;
use crate::workspace::identity::author;

impl Snapshot<'_> {
    /// Whether reserving this branch would take somebody else's ticket or branch. Only a person may decide to do that,
    /// so nothing automatic reserves then.
    pub fn would_take_anothers(&self) -> Result<bool> {
        let record = match self.own_reservation()? {
            Some(own) if own.is_held(self.now) => return Ok(false),
            Some(own) => own.record.clone(),
            None => self.branch.new_record(&self.view, &self.viewer)?,
        };
        self.work()?.would_take_anothers(&record, &self.view)
    }
}

impl WorkList<'_> {
    /// Describes the person who is asking, for the rules that ask whose a branch is.
    fn asker(&self) -> Result<Asker<'_>> {
        let read = || -> Result<_> {
            let mailmap = self.merges()?.mailmap();
            Ok(author(self.checkout.repo.config()?).map(|written| author_of(&written, mailmap)))
        };
        Ok(Asker { viewer: &self.viewer, author: self.author.get_or_try_init(read)?.clone() })
    }

    /// Whether the person who is asking wrote the newest commit of a version.
    pub fn is_mine(&self, version: &Version) -> Result<bool> {
        let asker = self.asker()?;
        Ok(version.authors.first().is_some_and(|author| asker.is(author)))
    }

    /// Whether the person who is asking began a version.
    pub fn began(&self, version: &Version) -> Result<bool> {
        let asker = self.asker()?;
        Ok(version.began_by.as_ref().is_some_and(|author| asker.is(author)))
    }

    /// Says whose the ticket `record` is, as far as `branch` shows.
    fn owner_of(&self, branch: &Version, record: &RecordId, view: &View) -> Result<Owner> {
        Ok(self.asker()?.owner(branch, view.reservations.get(branch.reserved_as.as_ref().unwrap_or(record))))
    }

    /// Keeps those of `branches` that give somebody else a right to the ticket `record`. If the asker was the last to
    /// reserve the ticket, none is kept: the asker won it despite any branches that existed then.
    fn owned_by_others<'v>(
        &self,
        branches: Vec<&'v Version>,
        record: &RecordId,
        view: &View,
    ) -> Result<Vec<&'v Version>> {
        let last = view.reservations.get(record).filter(|tip| tip.open_claim().is_some());
        let is_last_holder = last.is_some_and(|tip| self.viewer.may_take(tip).is_some());
        let mut owned = Vec::new();
        for branch in branches.into_iter().filter(|_| !is_last_holder) {
            if self.owner_of(branch, record, view)? == Owner::Other {
                owned.push(branch);
            }
        }
        Ok(owned)
    }

    /// Finds a branch by which somebody else has the ticket `record`, even if our own work continues it.
    pub fn anothers_branch_for(&self, record: &RecordId, view: &View) -> Result<Option<&Version>> {
        let own = self.own.local.as_ref().map(|local| local.committed(self)).transpose()?.flatten();
        let is_continued = |branch: &Version| {
            self.is_own_destination(branch) && own.is_some_and(|own| !own.shared_with(branch).is_empty())
        };
        let mut branches = self.pushed();
        branches.retain(|branch| branch.is_for(record) || is_continued(branch));
        Ok(self.owned_by_others(branches, record, view)?.first().copied())
    }

    /// Lists the pushed work for the ticket `record` that our own work does not continue.
    pub fn rivals_for(&self, record: &RecordId) -> Result<Vec<&Version>> {
        let others = || self.others.iter().flat_map(|work| &work.pushed);
        let mut rivals: Vec<&Version> = others().filter(|version| version.is_for(record)).collect();
        if !rivals.is_empty()
            && let Some(local) = &self.own.local
            && let Some(own) = local.committed(self)?
        {
            rivals.retain(|rival| !is_one_line_of_work(own, rival, others()) && !self.is_replaced_in(own, rival));
        }
        Ok(rivals)
    }

    /// Finds the branch that keeps this person from reserving `record` under `abcd.branches = refuse`.
    ///
    /// While anybody holds the ticket, the reservation decides, and no branch has a say. A branch that has never been
    /// reserved blocks only if one person wrote it, and it began before the asker's own branch.
    pub fn blocking(&self, record: &RecordId, view: &View) -> Result<Option<&Version>> {
        if view.reservations.get(record).is_some_and(|tip| tip.is_held(self.now)) {
            return Ok(None);
        }
        let mut rivals = self.rivals_for(record)?;
        rivals.retain(|branch| branch.authors.len() == 1 || branch.reserved_as.is_some());
        let own_start = self.own_branch_for(record, view)?.map_or(Time::MAX_UTC, |own| own.began_at);
        let is_earlier = |branch: &&Version| branch.began_at < own_start || branch.reserved_as.as_ref() == Some(record);
        Ok(self.owned_by_others(rivals, record, view)?.into_iter().find(is_earlier))
    }

    /// Whether reserving our own work as `record` would take somebody else's ticket or branch.
    fn would_take_anothers(&self, record: &RecordId, view: &View) -> Result<bool> {
        if let Some(tip) = view.reservations.get(record).filter(|tip| tip.open_claim().is_some()) {
            if tip.is_held(self.now) {
                return Ok(!self.viewer.is_this_copy(tip));
            }
            // The branch that a reservation names counts however old it is, and whatever `abcd.branches` says.
            if let Some(claim) = tip.claim().filter(|claim| claim.details.branch.is_some() && !self.viewer.is_mine(tip))
                && self.merges()?.has_unmerged_branch(claim, self.id_rules())
            {
                return Ok(true);
            }
        }
        Ok(self.anothers_branch_for(record, view)?.is_some())
    }

    /// Whether `pushed` is the branch of the remote that our own work is pushed to.
    pub fn is_own_destination(&self, pushed: &Version) -> bool {
        let own_name = self.own.local.as_ref().and_then(|local| local.pushed_as.as_ref());
        !pushed.is_from_fork && pushed.worktree.is_none() && own_name == Some(&pushed.name)
    }

    /// Finds the pushed branch by which this person has the ticket `record`, starting with the one that is checked out.
    pub fn own_branch_for(&self, record: &RecordId, view: &View) -> Result<Option<&Version>> {
        let is_for_it = |branch: &&Version| branch.is_for(record) || record.kind() == RecordKind::Wip;
        let others = self.others.iter().flat_map(|work| &work.pushed).filter(|branch| branch.is_for(record));
        for branch in self.own.pushed.iter().filter(is_for_it).chain(others) {
            if self.owner_of(branch, record, view)? == Owner::Me {
                return Ok(Some(branch));
            }
        }
        Ok(None)
    }

    /// Whether our own work changed the path of `overlap` before its holder reserved or changed it.
    pub fn came_before(&self, overlap: &Overlap) -> Result<bool> {
        let Some(local) = &self.own.local else { return Ok(false) };
        let Some(own) = local.committed(self)? else { return Ok(false) };
        let first_change = |version: &Version| {
            let number = Numbered::reserved_as(&overlap.wanted);
            let item = numbers_of(version).find(|item| number.is_some_and(|number| item.has_number_of(number)));
            self.first_change_to(version, item.map_or(&overlap.wanted, |item| item.path))
        };
        let Some(ours) = first_change(own)? else { return Ok(false) };
        let mut theirs = history::hold_start(&self.checkout.repo, &overlap.by)?;
        for work in self.others.iter().filter(|work| work.record() == Some(&overlap.by.record)) {
            for version in self.current_pushed(work)? {
                theirs = theirs.min(first_change(version)?.unwrap_or(theirs));
            }
        }
        Ok(ours < theirs)
    }

    /// Returns the author date of the first commit of a version that changes `path`.
    fn first_change_to(&self, version: &Version, path: &str) -> Result<Option<Time>> {
        let merges = self.merges()?;
        let Some(target) = merges.default_target() else { return Ok(None) };
        for &id in version.commits.iter().rev() {
            if let Some(commit) = read_commit(&merges.checkout.repo, id)?.filter(|commit| commit.parents.len() == 1)
                && touches(&*target.changes(&commit)?, path)
            {
                return Ok(Some(commit.authored_at));
            }
        }
        Ok(None)
    }
}
