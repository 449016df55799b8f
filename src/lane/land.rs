//! Landing a lane: finish its record, publish it behind the fence, and propose it.
//!
//! Each part first looks at what is already done, so that running it again completes a landing that was cut short.

use std::path::Path;

use chrono::Utc;

use super::Lanes;
use super::resolve::{Finish, closing_words, harmless};
use super::stored::{Lane, Stage};
use crate::act::{Failure, Session};
use crate::claim::data::branch::WorkBranch;
use crate::claim::data::record::{RecordId, RecordKind};
use crate::claim::data::request::{Request, Verb};
use crate::claim::data::view::View;
use crate::claim::rules::outcome::Outcome;
use crate::claim::rules::refusal::Refusal;
use crate::error::{Code, Error, Result};
use crate::forge::{GitHub, PullRequest, PullState};
use crate::gate::receipt;
use crate::git::RefUpdate;
use crate::local::Checkout;
use crate::object::ObjectId;
use crate::report::{Awaits, Event};
use crate::text::quoted;
use crate::view::{DefaultBranch, Scope};
use crate::work::{CurrentBranch, MergeCheck, Naming, Snapshot};

impl Lanes<'_> {
    pub fn land(&self, record: &RecordId, finish: &Finish) -> Result<Lane> {
        let _lock = self.lock(record)?;
        let (mut lane, state) = (self.lane(record)?, &self.checkout().state);
        let github = GitHub::of(self.checkout())?;
        if lane.stage == Stage::Released {
            let hint = format!("`git abcd build {record}` reserves it again and resumes the lane");
            return Err(Error::new(Code::Lane, format!("nothing was published: {record} was released"), hint));
        }
        if lane.stage == Stage::Working {
            lane.stage = Stage::Landing;
            lane.save(state)?;
        }
        let view = self.fetch(record)?;
        let found = self.tend(&mut lane, &view, true)?;
        if lane.stage.has_ended() {
            return Ok(lane);
        }
        if let Some(refusal) = Refusal::of_merge(&view, Utc::now()) {
            return Err(self.session.wording().refusal(&refusal, &Verb::Fence));
        }
        let inside = Checkout::of(self.check_out(&mut lane)?)?;
        let (head, replaces) =
            self.prepare(&mut lane, &inside, finish).map_err(|cause| cause.meaning("nothing was published"))?;
        match self.publish(&mut lane, &inside, head, replaces) {
            Err(cause) if cause.code == Code::Rejected && self.step_aside(&mut lane, &inside.repo).unwrap_or(false) => {
                self.publish(&mut lane, &inside, head, None)?;
            }
            published => published?,
        }
        let awaits = match github {
            Some(github) if GitHub::is_installed() => {
                self.propose(&mut lane, &github, &view, found, head).map_err(|cause| {
                    if cause.backs_off() { cause } else { cause.meaning("the lane is published and held") }
                })?
            }
            Some(_) => {
                self.tell(Event::NoGh);
                Awaits::PullRequest(lane.branch())
            }
            None => Awaits::BranchMerge(lane.branch()),
        };
        lane.stage = Stage::Waiting;
        lane.save(state)?;
        self.tell(Event::Landed { record: record.clone(), awaits, words: words_for(record, &view) });
        Ok(lane)
    }

    /// Returns the commit to publish, and any that it is to be forced over.
    fn prepare(&self, lane: &mut Lane, inside: &Checkout, finish: &Finish) -> Result<(ObjectId, Option<ObjectId>)> {
        let (repo, remote) = (&inside.repo, inside.remote()?);
        let is_relative = |url: &&str| Path::new(url).is_relative() && self.checkout().top.join(url).is_dir();
        if let Some(url) = repo.config()?.get(&remote.key("url")).filter(is_relative) {
            return Err(Error::new(
                Code::BadConfig,
                format!("{remote}'s URL is the relative path {}, which git cannot follow from a lane", quoted(url)),
                format!("give it in full with `git remote set-url {remote} <absolute path>`, then land again"),
            ));
        }
        self.return_to_branch(lane, repo)?;
        self.catch_up(lane, repo)?;
        let head = self.resolve_record(lane, repo, finish)?;
        let replaces = self.rewritten(lane, inside, head)?;
        if inside.settings()?.preflight.is_some() && !receipt::exists(repo, head)? {
            receipt::earn(inside, self.tap(lane)?.as_ref())?;
            self.log(lane, Event::PreflightPassed);
            // It may have outlasted the lease.
            self.keep_reserved(lane, &self.fetch(&lane.record)?)?;
        }
        Ok((head, replaces))
    }

    /// Renews for 24 hours. With `update`, in one atomic push with the lane.
    fn fence(
        &self,
        session: &Session<'_>,
        lane: &mut Lane,
        merging: Option<Vec<String>>,
        update: Option<&RefUpdate>,
    ) -> Result<Outcome> {
        let request = Request { merging, branch: WorkBranch::new(&lane.branch(), false), ..lane.request(Verb::Fence) };
        match session.attempt(&request, update) {
            Ok(mut outcomes) => Ok(outcomes.swap_remove(0)),
            Err(Failure::Failed(cause)) if update.is_some() => Err(cause.meaning("the lane was not published")),
            Err(Failure::Refused(refusal)) if refusal.only_delays() => Err(session.explain(refusal.into(), &request)),
            Err(refused @ Failure::Refused(_)) => Err(self.lost(lane, session.explain(refused, &request))),
            Err(failure) => Err(session.explain(failure, &request)),
        }
    }

    fn publish(&self, lane: &mut Lane, inside: &Checkout, head: ObjectId, replaces: Option<ObjectId>) -> Result<()> {
        // First alone, so that the lease cannot lapse while a pre-push hook runs the tests.
        let merging = Snapshot::read(inside, Scope::All(&[]), MergeCheck::Skipped, Naming::IfKnown)?
            .committed_paths(&CurrentBranch::of(inside)?)?;
        self.fence(&self.session, lane, Some(merging), None)?;
        (lane.stage, lane.head) = (Stage::Landing, Some(head));
        lane.save(&self.checkout().state)?;
        // From inside the lane, so that such a hook tests the lane's files.
        let update = RefUpdate { name: lane.branch_ref(), to: head, replaces };
        let fenced = self.fence(&self.session.moved_to(inside)?, lane, None, Some(&update))?;
        self.log(lane, Event::Published { branch: lane.branch(), fenced: Box::new(fenced) });
        lane.save(&self.checkout().state)
    }

    /// Returns what is left for a person to do.
    fn propose(
        &self,
        lane: &mut Lane,
        github: &GitHub<'_>,
        view: &View,
        found: Option<PullRequest>,
        head: ObjectId,
    ) -> Result<Awaits> {
        let record = &lane.record.clone();
        let found = found.map_or_else(|| github.find(&lane.branch()), |found| Ok(Some(found)))?;
        let url = if let Some(open) = found.filter(|request| request.state == PullState::Open) {
            if let Some(words) = words_for(record, view).filter(|words| {
                open.body.lines().all(|line| line != words)
                    && !self.checkout().tracker().is_ok_and(|tracker| tracker.closed_by(&open.body).contains(record))
            }) {
                github.describe(&open.url, format!("{}\n\n{words}", open.body.trim_end()).trim_start())?;
                self.log(lane, Event::Mended(format!("added \"{words}\" to {}", open.url)));
            }
            open.url
        } else {
            let (base, item) = (DefaultBranch::require(self.checkout())?.name, self.item(view, record)?);
            let body = if item.is_some() { format!("Resolves: {record}") } else { closing_words(record) };
            let title = pull_request_title(record, item.and_then(|item| item.facts.ok()?.title));
            let url = github.create(&lane.branch(), &base, &title, &body)?;
            self.log(lane, Event::PullRequestOpened(url.clone()));
            url
        };
        lane.pull_request = Some(url.clone());
        lane.save(&self.checkout().state)?;
        let Some(method) = github.auto_merge else { return Ok(Awaits::Merge(url)) };
        self.fence(&self.session, lane, Some(Vec::new()), None)?;
        // Noted first: after a crash, turning off what was never on does no harm.
        lane.armed = true;
        lane.save(&self.checkout().state)?;
        github.arm(&url, head, method)?;
        self.log(lane, Event::AutoMergeOn(head));
        Ok(Awaits::AutoMerge(url))
    }
}

/// The closing words that a pull request must carry. A rebase merge drops the empty commit that has them.
fn words_for(record: &RecordId, view: &View) -> Option<String> {
    (!view.ledger.contains_key(record) && record.kind() != RecordKind::Wip).then(|| closing_words(record))
}

/// A pull request's title. It goes into the merge's message, where closing words would close another issue.
fn pull_request_title(record: &RecordId, title: Option<String>) -> String {
    const GITHUBS_LIMIT: usize = 256;
    let titled = title.and_then(|title| harmless(&format!("{record}: {title}")));
    titled.filter(|title| title.chars().count() <= GITHUBS_LIMIT).unwrap_or_else(|| format!("Finish {record}"))
}
