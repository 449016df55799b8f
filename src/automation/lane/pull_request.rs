//! A lane's pull request on GitHub: finding it, opening it, and turning auto-merge on and off.

use super::Lanes;
use super::finish::{closing_words, safe_for_message};
use super::ledger_item;
use super::stored::Lane;
use crate::automation::forge::{GitHub, PullRequest, PullState};
use crate::error::Result;
use crate::last_fetch::DefaultBranch;
use crate::messages::{Awaits, Event};
use crate::object::ObjectId;
use crate::rules::data::record::{RecordId, RecordKind};
use crate::rules::data::view::View;

/// The longest title that GitHub accepts, in characters.
const LONGEST_TITLE: usize = 256;

impl Lanes<'_> {
    /// Looks up the lane's pull request. Returns `None` without asking if we have never tried to push the lane, if `gh`
    /// is not installed, or if the remote is not on GitHub.
    pub(super) fn find_pull_request(&self, lane: &Lane) -> Result<Option<PullRequest>> {
        if lane.head.is_none() || !GitHub::is_installed() {
            return Ok(None);
        }
        match GitHub::of(self.checkout())? {
            Some(github) => github.find(&lane.branch()),
            None => Ok(None),
        }
    }

    /// Makes sure that the published lane has an open pull request, and turns on auto-merge for `head` if that is
    /// configured. `known` is the pull request, if the caller has found it already. Returns what the lane waits for.
    pub(super) fn propose(
        &self,
        lane: &mut Lane,
        github: &GitHub<'_>,
        view: &View,
        known: Option<PullRequest>,
        head: ObjectId,
    ) -> Result<Awaits> {
        let existing = if known.is_some() { known } else { github.find(&lane.branch())? };
        let url = match existing {
            Some(pull_request) if pull_request.state == PullState::Open => {
                self.add_missing_closing_words(lane, github, view, &pull_request)?;
                pull_request.url
            }
            _ => self.open_pull_request(lane, github, view)?,
        };
        lane.pull_request = Some(url.clone());
        self.save(lane)?;

        let Some(merge_method) = github.auto_merge else { return Ok(Awaits::Merge(url)) };
        // Auto-merge may merge at once, so the reservation is checked one last time.
        self.fence(&self.session, lane, Some(Vec::new()), None)?;
        // This is saved first, because after a crash it does no harm to turn off an auto-merge that was never on.
        lane.armed = true;
        self.save(lane)?;
        github.enable_auto_merge(&url, head, merge_method)?;
        self.log(lane, Event::AutoMergeOn(head));
        Ok(Awaits::AutoMerge(url))
    }

    /// Appends the record's closing words to a pull request's description, if it needs them and lacks them.
    fn add_missing_closing_words(
        &self,
        lane: &mut Lane,
        github: &GitHub<'_>,
        view: &View,
        pull_request: &PullRequest,
    ) -> Result<()> {
        let Some(words) = required_closing_words(&lane.record, view) else { return Ok(()) };
        let PullRequest { url, body, .. } = pull_request;
        let closes_record = body.lines().any(|line| line == words)
            || self.checkout().tracker().is_ok_and(|tracker| tracker.closed_by(body).contains(&lane.record));
        if closes_record {
            return Ok(());
        }
        let new_body = format!("{}\n\n{words}", body.trim_end());
        github.set_description(url, new_body.trim_start())?;
        self.log(lane, Event::Repaired(format!("added \"{words}\" to {url}")));
        Ok(())
    }

    /// Opens a pull request from the lane's branch to the default branch, and returns its URL.
    fn open_pull_request(&self, lane: &mut Lane, github: &GitHub<'_>, view: &View) -> Result<String> {
        let record = &lane.record;
        let base = DefaultBranch::require(self.checkout())?.name;
        let item = ledger_item(self.checkout(), view, record)?;
        let body = if item.is_some() { format!("Resolves: {record}") } else { closing_words(record) };
        let record_title = item.and_then(|item| item.facts.ok()?.title);
        let title = pull_request_title(record, record_title);
        let url = github.create(&lane.branch(), &base, &title, &body)?;
        self.log(lane, Event::PullRequestOpened(url.clone()));
        Ok(url)
    }

    /// Turns off auto-merge for the lane's pull request, if we may have turned it on. A failure is only reported.
    pub(super) fn disable_auto_merge(&self, lane: &mut Lane) {
        if !lane.armed {
            return;
        }
        let Some(url) = lane.pull_request.clone() else { return };
        match self.try_disable_auto_merge(lane, &url) {
            Ok(()) => self.log(lane, Event::AutoMergeOff(url)),
            Err(cause) => self.tell(Event::AutoMergeStillOn { url, cause }),
        }
    }

    fn try_disable_auto_merge(&self, lane: &mut Lane, url: &str) -> Result<()> {
        GitHub::ignoring_settings(self.checkout())?.disable_auto_merge(url)?;
        lane.armed = false;
        self.save(lane)
    }
}

/// Returns the closing words, such as `Fixes #7`, that the record's pull request must carry. A record with a ledger
/// file and a `wip-` record need none.
///
/// The lane has an empty commit with these words too, but a rebase merge drops that commit.
pub(super) fn required_closing_words(record: &RecordId, view: &View) -> Option<String> {
    if view.ledger.contains_key(record) || record.kind() == RecordKind::Wip {
        return None;
    }
    Some(closing_words(record))
}

/// Returns the title for a record's pull request. The record's own title is left out if it is too long or contains
/// closing words: a pull request's title goes into the merge commit's message, where they would close another issue.
fn pull_request_title(record: &RecordId, record_title: Option<String>) -> String {
    if let Some(record_title) = record_title
        && let Some(title) = safe_for_message(&format!("{record}: {record_title}"))
        && title.chars().count() <= LONGEST_TITLE
    {
        return title;
    }
    format!("Finish {record}")
}
