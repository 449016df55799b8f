//! The rules about work in flight: which reservation a branch belongs with, whose rival it is, and who owns it.

use std::collections::HashSet;

use crate::claim::data::flight::BranchInFlight;
use crate::claim::data::holder::{Holder, is_machine};
use crate::claim::data::ownership::Viewer;
use crate::claim::data::record::RecordId;
use crate::claim::data::reservation::{Reservation, State};
use crate::claim::data::view::View;
use crate::object::{ObjectId, Signature};
use crate::text::Time;

/// Notes in each branch which reservation is for it. If there are several, one that is still held comes first, and then
/// the newest.
pub fn match_with_reservations(branches: &mut [BranchInFlight], view: &View, now: Time) {
    if branches.is_empty() {
        return;
    }
    let is_open = |tip: &&Reservation| tip.open_claim().is_some() && tip.state(now) != State::Released;
    let open = Vec::from_iter(view.reservations.values().filter(is_open));
    for branch in branches {
        let own = open.iter().filter(|tip| is_reservation_for(tip, branch));
        branch.reserved_as =
            own.max_by_key(|tip| (tip.is_held(now), tip.term().claimed_at)).map(|tip| tip.record.clone());
    }
}

fn is_reservation_for(tip: &Reservation, branch: &BranchInFlight) -> bool {
    let Some(claim) = tip.claim() else { return false };
    match &claim.details.branch {
        // A pull request's ref does not say which branch of which fork it is, so this goes by its author and its files.
        Some(own) if own.is_on_fork => {
            branch.is_from_fork
                && branch.authors.iter().any(|author| claim.holder.is_login_of(author))
                && claim.footprint.iter().any(|path| branch.changes(path.as_str()))
        }
        _ if branch.is_from_fork => false,
        Some(own) => own.name == branch.name,
        None => branch.ticket.as_ref() == Some(&claim.record),
    }
}

/// Whether two pieces of work are stacked, given their unmerged commits. One is then built on the other, and they are
/// not rivals.
///
/// Work is stacked if it shares unmerged commits. The exception is two branches that were both cut from a third, which
/// is among `others`: all that they share is that branch, and what each adds to it can collide.
pub fn are_stacked<'a>(
    ours: &[ObjectId],
    theirs: &[ObjectId],
    others: impl Iterator<Item = &'a BranchInFlight>,
) -> bool {
    let ours: HashSet<&ObjectId> = ours.iter().collect();
    let shared: HashSet<&ObjectId> = theirs.iter().filter(|commit| ours.contains(commit)).collect();
    if shared.is_empty() {
        return false;
    }
    let is_common_base = |base: &BranchInFlight| {
        base.commits.len() == shared.len() && base.commits.iter().all(|commit| shared.contains(commit))
    };
    shared.len() == theirs.len() || !others.into_iter().any(is_common_base)
}

/// Lists the pairs of branches that are rivals, by their positions in `branches`.
pub fn rival_pairs(branches: &[BranchInFlight]) -> Vec<(usize, usize)> {
    let mut pairs = Vec::new();
    for (first, ours) in branches.iter().enumerate() {
        for (second, theirs) in branches.iter().enumerate().skip(first + 1) {
            let others = branches.iter().filter(|other| other.name != ours.name && other.name != theirs.name);
            if !are_stacked(&ours.commits, &theirs.commits, others) {
                pairs.push((first, second));
            }
        }
    }
    pairs
}

/// The work in one worktree, as far as is needed to tell its own branches from its rivals.
#[derive(Default)]
pub struct OwnWork {
    /// The name of the work's branch on the reservation remote.
    pub branch: Option<String>,
    /// The commit that was last pushed, to that remote or to a fork.
    pub pushed: Option<ObjectId>,
    /// The commits that the work's target lacks.
    pub commits: Vec<ObjectId>,
    /// The local branches that this work is stacked with. What the remote has of them may be from before a rebase.
    pub local_stack: Vec<String>,
}

impl OwnWork {
    /// Lists those of `branches` that are neither this work's own branch nor stacked with it.
    pub fn rivals<'a>(&self, branches: &'a [BranchInFlight]) -> Vec<&'a BranchInFlight> {
        let is_own = |branch: &BranchInFlight| {
            let has_own_name = self.branch.as_ref() == Some(&branch.name) || self.local_stack.contains(&branch.name);
            (has_own_name && !branch.is_from_fork) || (self.pushed.is_some() && self.pushed == branch.tip())
        };
        let others = Vec::from_iter(branches.iter().filter(|branch| !is_own(branch)));
        let is_rival = |branch: &&BranchInFlight| !are_stacked(&self.commits, &branch.commits, others.iter().copied());
        others.iter().copied().filter(is_rival).collect()
    }
}

/// Whose a branch is.
#[derive(Debug, PartialEq)]
pub enum Owner<'a> {
    /// It belongs to the person who is asking.
    Me,
    /// It belongs to the last holder of its ticket.
    Holder(&'a Holder),
    /// Its ticket has never been reserved, and this one person wrote all of its commits.
    Author(&'a str),
    /// It is a bot's, it comes from a fork, or nothing shows whose it is.
    Unclear,
}

/// The person who is asking, with the identity that git writes in their commits.
pub struct Asker<'a> {
    pub viewer: &'a Viewer,
    pub author: Option<Signature>,
}

impl Asker<'_> {
    /// Whether this person is `author`.
    pub fn is(&self, author: &Signature) -> bool {
        let mut names = self.viewer.holder.iter().chain(&self.viewer.aliases);
        self.author.as_ref().is_some_and(|own| own.resembles(author)) || names.any(|name| name.is_login_of(author))
    }

    /// Decides whose `branch` is, as work on the ticket `record`.
    pub fn owner<'a>(&self, branch: &'a BranchInFlight, record: &RecordId, view: &'a View) -> Owner<'a> {
        if branch.is_from_fork || branch.is_named_by_bot() {
            return Owner::Unclear;
        }
        let last = view.reservations.get(record).and_then(|tip| Some((tip, tip.claim()?)));
        match (last, branch.authors.as_slice()) {
            (Some((tip, _)), _) if self.viewer.may_take(tip).is_some() => Owner::Me,
            (Some((_, claim)), _) => Owner::Holder(&claim.holder),
            // Many people share a hosted agent's address, so it does not say whose work this is.
            (None, [only]) if is_machine(&only.name, &only.email) => Owner::Unclear,
            (None, [only]) if self.is(only) => Owner::Me,
            (None, [only]) => Owner::Author(&only.name),
            (None, _) => Owner::Unclear,
        }
    }

    /// Finds the branch among `rivals` that keeps this person from reserving `record` under `abcd.branches = refuse`.
    ///
    /// While anybody holds the ticket, the reservation decides, and no branch has a say.
    pub fn blocking_branch<'a>(
        &self,
        record: &RecordId,
        rivals: &[&'a BranchInFlight],
        view: &View,
        now: Time,
    ) -> Option<&'a BranchInFlight> {
        if view.reservations.get(record).is_some_and(|tip| tip.is_held(now)) {
            return None;
        }
        let is_somebody_elses =
            |branch| matches!(self.owner(branch, record, view), Owner::Holder(_) | Owner::Author(_));
        rivals.iter().copied().find(|branch| branch.is_for(record) && is_somebody_elses(branch))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Makes a branch whose commits are the letters of `commits`.
    fn branch(name: &str, commits: &str) -> BranchInFlight {
        let commits = commits.bytes().map(|letter| ObjectId::from_bytes(&[letter; 20]).unwrap()).collect();
        BranchInFlight { name: name.to_owned(), commits, ..BranchInFlight::default() }
    }

    #[test]
    fn stacked_branches_are_not_rivals_but_two_on_one_base_are() {
        for (commits, expected) in [
            (&["a", "b"][..], &[(0, 1)][..]),
            (&["a", "ba"], &[]),
            // The bottom of the stack has moved on.
            (&["ca", "ba"], &[]),
            (&["a", "ba", "cba"], &[]),
            (&["cba", "ba", "a"], &[]),
            (&["a", "ba", "ca"], &[(1, 2)]),
        ] {
            let branches = Vec::from_iter(commits.iter().map(|commits| branch(commits, commits)));
            assert_eq!(rival_pairs(&branches), expected, "{commits:?}");
        }
    }

    #[test]
    fn a_ticket_that_was_never_reserved_goes_by_the_authors() {
        let viewer = Viewer { holder: Holder::username("pat"), ..Viewer::default() };
        let asker = Asker { viewer: &viewer, author: None };
        let record = RecordId::parse("PROJ-1").unwrap();
        let view = View::default();
        for (name, authors, expected) in [
            ("PROJ-1", &["quinn"][..], Owner::Author("quinn")),
            ("PROJ-1", &["pat"], Owner::Me),
            ("PROJ-1", &["quinn", "ray"], Owner::Unclear),
            ("claude/PROJ-1", &["Copilot"], Owner::Unclear),
            ("renovate/PROJ-1", &["quinn"], Owner::Unclear),
        ] {
            let author = |name: &&str| Signature { name: (*name).to_owned(), email: format!("{name}@example.com") };
            let branch = BranchInFlight { authors: authors.iter().map(author).collect(), ..branch(name, "a") };
            assert_eq!(asker.owner(&branch, &record, &view), expected, "{name} {authors:?}");
        }
    }
}
