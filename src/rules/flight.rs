//! The rules about work in flight: which reservation a branch belongs with, whose rival it is, and who owns it.

use crate::object::ObjectId;
use crate::rules::data::flight::{Author, Version};
use crate::rules::data::ownership::Viewer;
use crate::rules::data::reservation::Reservation;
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
                && branch.authors.iter().any(|author| author.goes_by(&claim.holder))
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
pub fn is_one_line_of_work<'a>(ours: &Version, theirs: &Version, others: impl Iterator<Item = &'a Version>) -> bool {
    let shared = theirs.shared_with(ours);
    !shared.is_empty() && (shared.len() == theirs.commits.len() || !has_common_base(&shared, others))
}

/// Whether one of `others` consists of just the commits that two branches share.
pub fn has_common_base<'a>(shared: &[ObjectId], mut others: impl Iterator<Item = &'a Version>) -> bool {
    others.any(|base| base.commits.len() == shared.len() && base.commits.iter().all(|commit| shared.contains(commit)))
}

/// Whether `branch` has only inherited a commit by `author` that `other` has too. That is so if it is built on the tip
/// of `other`. If both have moved on, the commit is taken for the work of whichever its author is still writing.
pub fn is_inherited(branch: &Version, other: &Version, author: &Author) -> bool {
    let is_by = |version: &Version| version.authors.first().is_some_and(|newest| newest.resembles(author));
    !other.commits.contains(&branch.tip) && (branch.commits.contains(&other.tip) || (is_by(other) && !is_by(branch)))
}

/// Whose the ticket of a branch is.
#[derive(Debug, PartialEq)]
pub enum Owner {
    /// It belongs to the person who is asking.
    Me,
    /// It belongs to the ticket's last holder or, if there is none, to the person who began the branch.
    Other,
    /// Its owner has released it.
    Nobody,
    /// The branch is a bot's or a hosted agent's, or it comes from a fork.
    Unclear,
}

/// The person who is asking, with the identity that git writes in their commits.
pub struct Asker<'a> {
    pub viewer: &'a Viewer,
    pub author: Option<Author>,
}

impl Asker<'_> {
    /// Whether this person is `author`.
    pub fn is(&self, author: &Author) -> bool {
        let mut names = self.viewer.holder.iter().chain(&self.viewer.aliases);
        self.author.as_ref().is_some_and(|own| own.resembles(author)) || names.any(|name| author.goes_by(name))
    }

    /// Decides whose the ticket of `branch` is. `last` is the ticket's newest reservation commit, if it has any.
    pub fn owner(&self, branch: &Version, last: Option<&Reservation>) -> Owner {
        let Some(began_by) = branch.began_by.as_ref().filter(|_| !branch.is_from_fork && !branch.is_named_by_bot())
        else {
            return Owner::Unclear;
        };
        if let Some((tip, claim)) = last.and_then(|tip| Some((tip, tip.claim()?))) {
            let names_it = claim.details.branch.as_ref().map(|named| named.name == branch.name);
            let is_by_holder = branch.authors.iter().any(|author| author.goes_by(&claim.holder));
            // A release from before the branch began, or for somebody else's work, says nothing about it.
            let is_about_it = match claim.released_at {
                Some(at) => at >= branch.began_at && names_it.unwrap_or(is_by_holder),
                None => names_it.unwrap_or(is_by_holder || began_by.is_machine()),
            };
            if is_about_it && tip.is_tombstone() && !tip.is_merged() {
                return Owner::Nobody;
            } else if is_about_it {
                // Whoever has handed a ticket on may take it back, but it is no longer theirs.
                return if self.viewer.is_mine(tip) { Owner::Me } else { Owner::Other };
            }
        }
        // Many people share a hosted agent's address, so it does not say whose work this is.
        if began_by.is_machine() {
            Owner::Unclear
        } else if self.is(began_by) {
            Owner::Me
        } else {
            Owner::Other
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::Signature;
    use crate::rules::data::holder::Holder;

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
    fn a_ticket_that_was_never_reserved_belongs_to_whoever_began_the_branch() {
        let viewer = Viewer { holder: Holder::username("pat"), ..Viewer::default() };
        let asker = Asker { viewer: &viewer, author: None };
        for (name, author, expected) in [
            ("PROJ-1", "quinn", Owner::Other),
            ("PROJ-1", "pat", Owner::Me),
            ("claude/PROJ-1", "Copilot", Owner::Unclear),
            ("renovate/PROJ-1", "quinn", Owner::Unclear),
        ] {
            let written = Signature { name: author.to_owned(), email: format!("{author}@example.com") };
            let began_by = Some(Author { proper: written.clone(), written });
            assert_eq!(asker.owner(&Version { began_by, ..branch(name, "a") }, None), expected, "{name} {author}");
        }
    }
}
