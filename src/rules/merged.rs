//! Which of a reservation's paths have been merged.
//!
//! A path is merged when commits that are known to be the reservation's work have reached a target and are still there,
//! and none of the work on that path is known to remain. The reservation ends when that holds for every path that the
//! work changes, or when a commit closes its ticket and no work is known to remain. Anything less is no proof.
//!
//! The caller finds the [`KnownVersion`]s of the work, and uses [`follow`] to say what the targets have done with each
//! file.

use std::collections::BTreeMap;

use crate::rules::data::history::{Merge, Presence, TargetCommit};
use crate::rules::data::message::Claim;
use crate::rules::data::path::PathKey;
use crate::rules::data::recorded_work::{CommitDates, Part, RecordedChange, Stage};
use crate::rules::data::reservation::MergeState;

/// What a target has done with one version's change to one file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Landing {
    /// The target had the change before the reservation began, so it is no part of this work.
    Earlier,
    /// This commit brought the change in, and it has not been undone.
    Merged(Merge),
    /// The target has something else in the same place, or this clone cannot read it.
    Unclear,
    Missing,
}

/// A first-parent commit of a target that changes a file.
pub struct Step {
    pub merge: Merge,
    /// Whether the file then has the work's change.
    pub presence: Presence,
    /// Whether the commit brings in the work's own commits, as a merge commit does.
    pub brings_work: bool,
    /// Whether its message, or that of a commit that it brings in, says that it is a revert.
    pub is_revert: bool,
}

/// Follows a change through a target's `steps` since the reservation began, oldest first. Once a change has arrived,
/// people may edit the same lines again, but not take it out.
pub fn follow(at_start: Presence, steps: impl IntoIterator<Item = Step>) -> Landing {
    let mut landing = if at_start == Presence::Present { Landing::Earlier } else { Landing::Missing };
    for step in steps {
        let has_arrived = matches!(landing, Landing::Earlier | Landing::Merged(_));
        landing = match step.presence {
            Presence::Absent => Landing::Missing,
            Presence::Present if has_arrived => landing,
            Presence::Present => Landing::Merged(step.merge),
            Presence::Overwritten if step.brings_work => Landing::Merged(step.merge),
            Presence::Overwritten if has_arrived && !step.is_revert => landing,
            Presence::Overwritten | Presence::Unknown => Landing::Unclear,
        };
    }
    landing
}

/// One commit of the work, other than a merge commit.
pub struct WorkCommit<'a> {
    pub commit: &'a TargetCommit,
    pub files: Vec<PathKey>,
    /// Whether the holder wrote it. That proves nothing, but a colleague's commit is not the holder's uncommitted work.
    pub is_holders: bool,
}

/// One state of the work that is known to be this reservation's, such as its branch on the remote.
pub struct KnownVersion<'a> {
    pub commits: Vec<WorkCommit<'a>>,
    /// The files that it changes, apart from those that had landed [`Landing::Earlier`].
    pub files: BTreeMap<PathKey, Landing>,
    /// Whether what it has, and the targets lack, is work that remains. That is not so if a later version replaced it.
    pub is_current: bool,
    /// The name of the branch, if the remote still has this version there.
    pub branch: Option<&'a str>,
}

/// The commit that closed the reservation's ticket with words such as `Fixes #12`, and has not been reverted.
pub struct ClosingFacts {
    pub merge: Merge,
    /// The files that it changes, if it may be a squash of all that was pushed: it is in the holder's name, came after
    /// their last command, and is not itself one of the work's commits.
    pub squashed: Vec<PathKey>,
}

/// Everything that the rule looks at.
pub struct MergeFacts<'a> {
    pub claim: &'a Claim,
    pub versions: Vec<KnownVersion<'a>>,
    pub closing: Option<ClosingFacts>,
    /// The reserved paths that some target has changed since the reservation began.
    pub changed_on_target: Vec<PathKey>,
    /// The files with uncommitted or stashed work, if the holder's own worktree is asking. What the reservation records
    /// is then out of date, and is not needed.
    pub left_in_worktree: Option<Vec<PathKey>>,
}

/// What has become of the work on one part.
#[derive(Clone, Copy, PartialEq)]
enum Finding {
    /// No work on it is known of.
    Untouched,
    Merged(Merge),
    /// There is work, and no proof that all of it has been merged.
    Unproven,
    /// Some of the work is certainly not merged.
    Remains,
}

impl<'a> KnownVersion<'a> {
    /// Lists what has become of each file in `part`.
    fn landings_in(&self, part: &Part) -> impl Iterator<Item = Landing> {
        self.files.iter().filter(|(file, _)| part.contains(file)).map(|(_, &landing)| landing)
    }

    /// Returns the last merge that took this version's change to `part`, if there is such a change and all of it has
    /// been merged.
    fn merge_of(&self, part: &Part) -> Option<Merge> {
        let merge = |landing| if let Landing::Merged(merge) = landing { Some(merge) } else { None };
        let merges: Vec<Merge> = self.landings_in(part).map(merge).collect::<Option<_>>()?;
        merges.into_iter().max_by_key(|merge| merge.at)
    }

    /// Returns the commits that change `part`, without one for each of the `recorded` dates. Returns `None` if this
    /// version lacks a commit with one of those dates.
    fn commits_beyond(&self, part: &Part, recorded: &[CommitDates]) -> Option<Vec<&WorkCommit<'a>>> {
        let mut commits: Vec<_> =
            self.commits.iter().filter(|own| own.files.iter().any(|file| part.contains(file))).collect();
        for dates in recorded {
            commits.remove(commits.iter().position(|own| dates.fit(own.commit))?);
        }
        Some(commits)
    }
}

impl MergeFacts<'_> {
    /// Decides which of the reserved paths have been merged, and whether that ends the whole reservation.
    pub fn judge(&self) -> MergeState {
        let footprint = &self.claim.footprint;
        let work = self.claim.details.work.as_ref();
        let mut findings = Vec::new();
        let mut merged_paths = Vec::new();
        let mut is_doubtful = false;
        for path in footprint {
            let finding = self.finding(&Part::Path(path.key()), work.and_then(|work| work.by_path.get(path)));
            match finding {
                Finding::Merged(_) => merged_paths.push(path.clone()),
                Finding::Remains => {}
                Finding::Untouched | Finding::Unproven => is_doubtful |= self.changed_on_target.contains(&path.key()),
            }
            findings.push(finding);
        }
        // With no record, there may have been uncommitted work on any path, and one that has no commit proves nothing.
        let is_blind = work.is_none() && self.left_in_worktree.is_none();
        let has_gap = is_blind && merged_paths.len() < footprint.iter().filter(|path| !path.is_number()).count();
        findings.push(self.finding(&Part::outside_of(footprint), work.and_then(|work| work.elsewhere.as_ref())));
        let whole = work.and_then(|work| work.whole.as_ref());
        findings.extend(whole.map(|change| self.finding(&Part::outside_of(&[]), Some(change))));

        if !findings.iter().any(|finding| matches!(finding, Finding::Unproven | Finding::Remains)) {
            let merges = findings
                .iter()
                .filter_map(|finding| if let Finding::Merged(merge) = finding { Some(*merge) } else { None });
            let is_inherited = work.is_some_and(|work| work.is_inherited);
            let last_merge = merges.max_by_key(|merge| merge.at).filter(|_| !has_gap && !is_inherited);
            if let Some(merge) = last_merge.or(self.closing.as_ref().map(|closing| closing.merge)) {
                return MergeState::Merged(merge);
            }
        }
        let branch = self.unmerged_branch();
        // Only a record for each path says where the remaining work is not.
        let knows_each_path = self.left_in_worktree.is_some() || (work.is_some() && whole.is_none());
        if knows_each_path && !merged_paths.is_empty() {
            MergeState::PartlyMerged { paths: merged_paths, branch, is_doubtful }
        } else if is_doubtful || !merged_paths.is_empty() {
            MergeState::Doubtful(branch)
        } else {
            branch.map_or(MergeState::Unknown, MergeState::Unmerged)
        }
    }

    /// Finds out what has become of the work on one part, for which the reservation records `change`.
    fn finding(&self, part: &Part, change: Option<&RecordedChange>) -> Finding {
        let current = self.versions.iter().filter(|version| version.is_current);
        let landings: Vec<Landing> = current.flat_map(|version| version.landings_in(part)).collect();
        let is_left = self.left_in_worktree.iter().flatten().any(|file| part.contains(file));
        if is_left || landings.contains(&Landing::Missing) {
            return Finding::Remains;
        }
        if landings.contains(&Landing::Unclear) {
            return Finding::Unproven;
        }
        let complete = self.versions.iter().filter(|version| self.has_all_the_work(version, part, change));
        if let Some(merge) = complete.filter_map(|version| version.merge_of(part)).max_by_key(|merge| merge.at) {
            return Finding::Merged(merge);
        }
        let Some(change) = change else { return Finding::Untouched };
        match &self.closing {
            Some(closing)
                if change.stage == Stage::Pushed && closing.squashed.iter().any(|file| part.contains(file)) =>
            {
                Finding::Merged(closing.merge)
            }
            // The holder has thrown that change away.
            _ if self.left_in_worktree.is_some() && landings.is_empty() && change.commits.is_empty() => {
                Finding::Untouched
            }
            _ => Finding::Unproven,
        }
    }

    /// Whether `version` has all the work on `part` that is known of.
    fn has_all_the_work(&self, version: &KnownVersion<'_>, part: &Part, change: Option<&RecordedChange>) -> bool {
        let change = change.filter(|_| self.left_in_worktree.is_none());
        let recorded = change.map_or(&[][..], |change| &change.commits);
        let Some(mut further) = version.commits_beyond(part, recorded) else { return false };
        further.retain(|own| own.is_holders);
        let has_new_commit = further.iter().any(|own| own.commit.authored_at >= self.claim.term.claimed_at);
        match change.map(|change| change.stage) {
            None if self.claim.details.work.is_none() && self.left_in_worktree.is_none() => has_new_commit,
            None | Some(Stage::Pushed | Stage::Committed) => !recorded.is_empty() || !further.is_empty(),
            // A later commit to a file has what was uncommitted there. Among many files, it may be to another one.
            Some(Stage::Uncommitted) => {
                has_new_commit && matches!(part, Part::Path(path) if version.files.contains_key(path))
            }
            Some(Stage::Stashed) => false,
        }
    }

    /// Returns the branch on the remote, if it has work that is not known to be merged.
    fn unmerged_branch(&self) -> Option<Box<str>> {
        let is_unmerged = |version: &&KnownVersion<'_>| {
            version.is_current && version.files.values().any(|landing| !matches!(landing, Landing::Merged(_)))
        };
        self.versions.iter().filter(is_unmerged).find_map(|version| version.branch).map(Box::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::Signature;
    use crate::rules::data::recorded_work::RecordedWork;
    use crate::rules::testing::{at, claim, id, listed, paths};
    use crate::text::rfc3339;

    fn merge() -> Merge {
        Merge { commit: id(9), at: at(50) }
    }

    #[test]
    fn a_change_is_followed_through_a_targets_commits() {
        let step = |word: &str| Step {
            merge: merge(),
            presence: match word {
                "has" => Presence::Present,
                "lacks" => Presence::Absent,
                "unreadable" => Presence::Unknown,
                _ => Presence::Overwritten,
            },
            brings_work: word == "resolves",
            is_revert: word == "reverts",
        };
        for (at_start, steps, expected) in [
            (Presence::Absent, "has edits", Landing::Merged(merge())),
            (Presence::Absent, "has lacks edits", Landing::Unclear),
            (Presence::Absent, "has lacks has", Landing::Merged(merge())),
            (Presence::Absent, "has edits reverts", Landing::Unclear),
            (Presence::Absent, "has unreadable", Landing::Unclear),
            (Presence::Absent, "resolves", Landing::Merged(merge())),
            (Presence::Absent, "edits lacks", Landing::Missing),
            (Presence::Present, "has edits", Landing::Earlier),
        ] {
            assert_eq!(follow(at_start, steps.split(' ').map(step)), expected, "{steps}");
        }
    }

    /// Judges a reservation of `a` and `b` with these words in its record, or with none. Its one version has commits
    /// that are each written as a file and a date, such as `a-5`. Every file has been merged, apart from `missing`.
    fn judged(words: Option<&str>, commits: &str, missing: &str, squashed_and_closed: Option<&str>) -> String {
        let mut claim = claim("PROJ-1", "ann", "a b");
        let record = |words| RecordedWork::parse(&format!("{} {words}", rfc3339(at(0))), at(0), &claim.footprint);
        claim.details.work = words.map(|words| record(words).unwrap());
        let commit = |word: &str| {
            let (file, date) = word.split_at(word.find(['-', '+']).unwrap());
            let (authored_at, at) = (at(date.parse().unwrap()), at(50));
            let (author, committer) = (Signature::default(), Signature::default());
            let (parents, subject, reverts) = Default::default();
            let commit =
                TargetCommit { id: id(1), tree: id(1), parents, at, authored_at, author, committer, subject, reverts };
            (PathKey::new(file), commit)
        };
        let commits: Vec<_> = commits.split_whitespace().map(commit).collect();
        let landing = |file| if file == &PathKey::new(missing) { Landing::Missing } else { Landing::Merged(merge()) };
        let version = KnownVersion {
            files: commits.iter().map(|(file, _)| (file.clone(), landing(file))).collect(),
            commits: commits
                .iter()
                .map(|(file, commit)| WorkCommit { commit, files: vec![file.clone()], is_holders: true })
                .collect(),
            is_current: true,
            branch: None,
        };
        let closing = squashed_and_closed.map(|files| ClosingFacts {
            merge: merge(),
            squashed: paths(files).iter().map(|path| path.key()).collect(),
        });
        let facts = MergeFacts {
            claim: &claim,
            versions: vec![version],
            closing,
            changed_on_target: Vec::new(),
            left_in_worktree: None,
        };
        match facts.judge() {
            MergeState::Merged(_) => "all".to_owned(),
            MergeState::PartlyMerged { paths, .. } => listed(&paths),
            _ => String::new(),
        }
    }

    #[test]
    fn a_path_is_freed_only_by_a_version_that_has_all_that_was_recorded() {
        for (words, commits, missing, freed) in [
            (Some("c:d5 -"), "a-5", "", "all"),
            (Some("c:d5 -"), "a-5 b+1", "b", "a"),
            (Some("c:d5 -"), "a-5 other+1", "other", "a"),
            (Some("c:d5 -"), "a+1", "", ""),
            (Some("p:d5,5 -"), "a-5", "", ""),
            (Some("c:d5/2 -"), "a-5", "", ""),
            (Some("c:d5 u"), "a-5", "", "a"),
            (Some("u:d0 -"), "a+0", "", ""),
            (Some("u:d0 -"), "a+0 a+0", "", "all"),
            (Some("u -"), "a/x+1", "", ""),
            (Some("s -"), "a+1", "", ""),
            (Some("c:d5 - +u"), "a-5 other+1", "", "a"),
            (Some("inherited c:d5 -"), "a-5", "", "a"),
            (Some("*c:d5,4"), "a-5", "", ""),
            (Some("*c:d5,4"), "a-5 b-4", "", "all"),
            (Some("- -"), "", "", ""),
            (None, "a+1 b+1", "", "all"),
            (None, "a+1 b-5", "", ""),
            (None, "a+1", "", ""),
        ] {
            assert_eq!(judged(words, commits, missing, None), freed, "{words:?} {commits}");
        }
    }

    #[test]
    fn closing_words_end_a_reservation_unless_work_is_known_to_remain() {
        for (words, commits, missing, squashed, freed) in [
            (None, "", "", "", "all"),
            (None, "a+1", "a", "", ""),
            (Some("- -"), "", "", "", "all"),
            (Some("p:d5 -"), "", "", "a", "all"),
            (Some("p:d5 p:d4"), "", "", "a", "a"),
            (Some("c:d5 -"), "", "", "a", ""),
            (Some("u -"), "", "", "a", ""),
        ] {
            assert_eq!(judged(words, commits, missing, Some(squashed)), freed, "{words:?} {commits}");
        }
    }
}
