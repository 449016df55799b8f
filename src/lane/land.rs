//! Landing a lane: finish its record, publish it behind the fence, and propose it.
//!
//! Each part first looks at what is already done, so that running it again completes a landing that was cut short.

use std::path::Path;

use chrono::Utc;

use super::Lanes;
use super::resolve::closing_words;
use super::stored::{Lane, Stage};
use crate::act::{Failure, Session};
use crate::claim::closing::Tracker;
use crate::claim::decide::Refusal;
use crate::claim::outcome::Outcome;
use crate::claim::record::{RecordId, RecordKind};
use crate::claim::request::{Request, Verb};
use crate::claim::view::View;
use crate::error::{Code, Error, Result};
use crate::forge::{GitHub, PullRequest, PullState};
use crate::gate::receipt;
use crate::git::RefUpdate;
use crate::local::Checkout;
use crate::object::ObjectId;
use crate::report::{Awaits, Event};
use crate::text::{escaped, quoted};
use crate::view::{DefaultBranch, Scope};
use crate::work::Here;

impl Lanes<'_> {
    pub fn land(&self, record: &RecordId) -> Result<Lane> {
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
        let inside = Checkout::of(self.check_out(&mut lane)?)?;
        let head = self.prepare(&mut lane, &inside).map_err(|cause| cause.meaning("nothing was published"))?;
        self.publish(&mut lane, &inside, head)?;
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
        self.tell(Event::Landed { record: record.clone(), awaits });
        Ok(lane)
    }

    fn prepare(&self, lane: &mut Lane, inside: &Checkout) -> Result<ObjectId> {
        let (repo, remote) = (&inside.repo, inside.remote()?);
        let is_relative = |url: &&str| Path::new(url).is_relative() && self.checkout().top.join(url).is_dir();
        if let Some(url) = repo.config()?.get(&remote.key("url")).filter(is_relative) {
            return Err(Error::new(
                Code::BadConfig,
                format!("{remote}'s URL is the relative path {}, which git cannot follow from a lane", quoted(url)),
                format!("give it in full with `git remote set-url {remote} <absolute path>`, then land again"),
            ));
        }
        let head = self.resolve_record(lane, repo)?;
        if let Some(published) = lane.published(repo)?
            && !repo.is_ancestor(published, head)?
        {
            return Err(Error::new(
                Code::Lane,
                format!("{remote}'s {} has commits that the lane lacks, and landing never forces", lane.branch()),
                format!("run `git merge {remote}/{}` in the lane, then land again", lane.branch()),
            ));
        }
        if inside.settings()?.preflight.is_some() && !receipt::exists(repo, head)? {
            receipt::earn(inside)?;
            self.log(lane, Event::PreflightPassed);
            // It may have outlasted the lease.
            self.keep_reserved(lane, &self.fetch(&lane.record)?)?;
        }
        Ok(head)
    }

    /// Renews for 24 hours. With `update`, in one atomic push with the lane.
    fn fence(
        &self,
        session: &Session<'_>,
        lane: &mut Lane,
        merging: Vec<String>,
        update: Option<&RefUpdate>,
    ) -> Result<Outcome> {
        let request = Request { merging, ..lane.request(Verb::Fence) };
        match session.attempt(&request, update) {
            Ok(mut outcomes) => Ok(outcomes.swap_remove(0)),
            Err(Failure::Failed(cause)) if update.is_some() => Err(cause.meaning("the lane was not published")),
            Err(refused @ Failure::Refused(Refusal::Trespass(_))) => Err(session.explain(refused, &request)),
            Err(refused @ Failure::Refused(_)) => Err(self.lost(lane, session.explain(refused, &request))),
            Err(failure) => Err(session.explain(failure, &request)),
        }
    }

    fn publish(&self, lane: &mut Lane, inside: &Checkout, head: ObjectId) -> Result<()> {
        // First alone, so that the lease cannot lapse while a pre-push hook runs the tests.
        let merging = Here::of(inside)?.committed(&inside.view(Scope::All(&[]), Utc::now())?, &self.session.me)?;
        self.fence(&self.session, lane, merging, None)?;
        (lane.stage, lane.head) = (Stage::Landing, Some(head));
        lane.save(&self.checkout().state)?;
        // From inside the lane, so that such a hook tests the lane's files.
        let update = RefUpdate { name: lane.branch_ref(), to: head };
        let fenced = self.fence(&self.session.moved_to(inside)?, lane, Vec::new(), Some(&update))?;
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
        self.fence(&self.session, lane, Vec::new(), None)?;
        // Noted first: after a crash, turning off what was never on does no harm.
        lane.armed = true;
        lane.save(&self.checkout().state)?;
        github.arm(&url, head, method)?;
        self.log(lane, Event::AutoMergeOn(head));
        Ok(Awaits::AutoMerge(url))
    }
}

/// A pull request's title. It goes into the merge's message, where closing words would close another issue.
fn pull_request_title(record: &RecordId, title: Option<String>) -> String {
    const GITHUBS_LIMIT: usize = 256;
    let titled = title.map(|title| format!("{record}: {}", escaped(&title, &[])));
    let fits = |title: &String| {
        title.chars().count() <= GITHUBS_LIMIT
            && Tracker::default().closed_by(title).iter().all(|closed| closed.kind() == RecordKind::Ticket)
    };
    titled.filter(fits).unwrap_or_else(|| format!("Finish {record}"))
}
