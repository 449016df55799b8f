//! Work that waits for a file after its edit was denied, and who should give way when waits form a circle.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::rules::data::path::RepoPath;
use crate::rules::data::record::RecordId;
use crate::rules::data::rewrite::Rewrite;
use crate::text::Time;

/// One worktree's wait for one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    /// The top of the worktree that waits.
    pub top: PathBuf,
    pub branch: Option<String>,
    pub path: RepoPath,
    /// The edit that was denied, if it could be worked out.
    pub rewrite: Option<Rewrite>,
    pub since: Time,
    /// The waiting work's own reservations.
    pub own: Vec<RecordId>,
    /// The reservations that are in its way.
    pub blockers: Vec<RecordId>,
    /// Whether the worktree has since changed other lines of the file. It may then need the denied edit no longer, so
    /// nobody is asked to give way for it.
    pub has_gone_on: bool,
}

impl Wait {
    /// Whether this waits for one of `records`.
    pub fn is_for_any(&self, records: &[RecordId]) -> bool {
        !self.has_gone_on && self.blockers.iter().any(|blocker| records.contains(blocker))
    }
}

/// Finds the shortest circle of waits that the worktree at `top` is part of. Each waits for the next one's work, and
/// the last for the first one's.
///
/// The first is the one that should give way. That is the wait that began last, and so closed the circle. Everybody in
/// a circle therefore gets the same answer.
pub fn circle_through<'w>(waits: &'w [Wait], top: &Path) -> Option<Vec<&'w Wait>> {
    let mut pending: VecDeque<Vec<&Wait>> =
        waits.iter().filter(|wait| wait.top == top).map(|wait| vec![wait]).collect();
    let mut unvisited: Vec<&Wait> = waits.iter().filter(|wait| wait.top != top).collect();
    while let Some(mut chain) = pending.pop_front() {
        let last = *chain.last()?;
        if chain.len() > 1 && last.is_for_any(&chain[0].own) {
            // Of several waits by one worktree for the same work, only the first has any say.
            for at in 0..chain.len() {
                let next = &chain[(at + 1) % chain.len()].own;
                let alike = waits.iter().filter(|wait| wait.top == chain[at].top && wait.is_for_any(next));
                chain[at] = alike.min_by_key(|wait| (wait.since, &wait.path))?;
            }
            let newest = (0..chain.len()).max_by_key(|&at| (chain[at].since, &chain[at].top))?;
            chain.rotate_left(newest);
            return Some(chain);
        }
        let next = unvisited.extract_if(.., |wait| last.is_for_any(&wait.own));
        pending.extend(next.map(|wait| [&chain[..], &[wait]].concat()));
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::testing::at;

    /// Finds the circle through the worktree `from`. In `story`, `12` says that 1 waits for 2, in order of time.
    fn circle(story: &str, from: &str) -> Option<String> {
        let record = |digit: &str| RecordId::parse(&format!("PROJ-{digit}")).unwrap();
        let wait = |(pair, second): (&str, i64)| Wait {
            has_gone_on: false,
            top: pair[..1].into(),
            branch: None,
            path: RepoPath::parse("a").unwrap(),
            rewrite: None,
            since: at(second),
            own: vec![record(&pair[..1])],
            blockers: vec![record(&pair[1..])],
        };
        let waits: Vec<Wait> = story.split(' ').zip(0..).map(wait).collect();
        Some(circle_through(&waits, from.as_ref())?.iter().map(|wait| wait.top.to_string_lossy()).collect())
    }

    #[test]
    fn everybody_in_a_circle_agrees_that_whoever_closed_it_gives_way() {
        for (story, expected) in [("12 21", "21"), ("23 31 12", "123"), ("12 21 12", "21"), ("41 12 25 21", "21")] {
            for from in ["1", "2"] {
                assert_eq!(circle(story, from).as_deref(), Some(expected), "{story} from {from}");
            }
        }
    }

    #[test]
    fn a_queue_is_no_circle_and_neither_is_waiting_for_one() {
        assert_eq!(circle("12 23", "1"), None);
        assert_eq!(circle("12 23 32", "1"), None);
    }
}
