//! The rules about work in flight: which reservation a branch belongs with, whose rival it is, and who owns it.

use crate::object::Signature;
use crate::rules::data::flight::Version;
use crate::rules::data::holder::{Holder, is_machine};
use crate::rules::data::ownership::Viewer;
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::view::View;
use crate::text::Time;

/// Finds the reservation among `open` that is for a branch. If there are several, one that is still held comes first,
/// and then the newest.
pub fn reservation_for<'a>(branch: &Version, open: &[&'a Reservation], now: Time) -> Option<&'a Reservation> {
    let own = open.iter().copied().filter(|tip| is_reservation_for(tip, branch));
    own.max_by_key(|tip| (tip.is_held(now), tip.term().claimed_at))
}

/// Whether a reservation names this branch, or names none and has the ticket that the branch is named for.
pub fn is_reservation_for(tip: &Reservation, branch: &Version) -> bool {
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

/// Whether our work continues `theirs`, or theirs continues ours, so that both may be for one ticket.
///
/// That is so if they share unmerged commits. The exception is two branches that were both cut from a third, which is
/// among `others`: all that they share is that branch.
pub fn is_one_line_of_work<'a>(
    ours: &Version,
    theirs: &Version,
    mut others: impl Iterator<Item = &'a Version>,
) -> bool {
    let shared = theirs.shared_with(ours);
    let is_common_base = |base: &Version| {
        base.commits.len() == shared.len() && base.commits.iter().all(|commit| shared.contains(commit))
    };
    !shared.is_empty() && (shared.len() == theirs.commits.len() || !others.any(is_common_base))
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
    pub fn owner<'a>(&self, branch: &'a Version, record: &RecordId, view: &'a View) -> Owner<'a> {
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
        rivals: &[&'a Version],
        view: &View,
        now: Time,
    ) -> Option<&'a Version> {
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
    fn branch(name: &str, commits: &str) -> Version {
        let commits: Vec<_> = commits.bytes().map(crate::rules::testing::id).collect();
        Version { name: name.to_owned(), commits: commits.clone(), ..Version::unread(commits[0]) }
    }

    #[test]
    fn a_stack_is_one_line_of_work_and_two_branches_on_one_base_are_not() {
        for (ours, theirs, third, expected) in [
            ("a", "b", "z", false),
            ("ba", "a", "z", true),
            ("a", "ba", "z", true),
            // The bottom of the stack has moved on.
            ("ba", "ca", "z", true),
            ("cba", "ba", "a", true),
            ("ba", "ca", "a", false),
        ] {
            let [ours, theirs, third] = [ours, theirs, third].map(|commits| branch(commits, commits));
            assert_eq!(
                is_one_line_of_work(&ours, &theirs, [&third].into_iter()),
                expected,
                "{} {}",
                ours.name,
                theirs.name
            );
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
            let branch = Version { authors: authors.iter().map(author).collect(), ..branch(name, "a") };
            assert_eq!(asker.owner(&branch, &record, &view), expected, "{name} {authors:?}");
        }
    }
}
