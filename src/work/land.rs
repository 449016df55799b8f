//! Landing a lane: finish its record, publish it behind the fence, and propose it.
//!
//! Each part first looks at what is already done, so that running it again completes a landing that was cut short.

use std::path::Path;

use super::forge::{GitHub, PullRequest, State};
use super::lane::{Lane, Stage};
use super::resolve::closing_words;
use super::{Note, Workshop};
use crate::claim::closing::closed_by;
use crate::claim::decide::{Intent, Request};
use crate::claim::record::RecordId;
use crate::claim::view::View;
use crate::error::{Code, Error, Result};
use crate::gate::receipt;
use crate::git::{ObjectId, RefUpdate, Repo};
use crate::remote::act::{Failure, Outcome};
use crate::remote::trunk::Trunk;
use crate::remote::{Checkout, Session};
use crate::text::{escaped, quoted};

impl Workshop<'_> {
    pub fn land(&self, record: &RecordId) -> Result<Lane> {
        let _lock = self.lock(record)?;
        let (mut lane, tier) = (self.lane(record)?, &self.checkout().tier);
        let github = GitHub::of(self.checkout())?;
        if lane.stage == Stage::Released {
            let hint = format!("`git abcd build {record}` reserves it again and resumes the lane");
            return Err(Error::new(Code::Lane, format!("nothing was published: {record} was released"), hint));
        }
        if lane.stage == Stage::Working {
            lane.stage = Stage::Landing;
            lane.save(tier)?;
        }
        let view = self.fetch(record)?;
        let found = self.tend(&mut lane, &view, true)?;
        if lane.stage.has_ended() {
            return Ok(lane);
        }
        let repo = self.check_out(&mut lane)?;
        let head = self.prepare(&mut lane, &repo).map_err(|cause| cause.meaning("nothing was published"))?;
        self.publish(&mut lane, repo, head)?;
        let next = match github {
            Some(github) if GitHub::is_installed() => {
                self.propose(&mut lane, &github, &view, found, head).map_err(|cause| {
                    if cause.backs_off() { cause } else { cause.meaning("the lane is published and held") }
                })?
            }
            Some(_) => {
                self.tell(Note::Warning("gh is not installed, so no pull request was opened".to_owned()));
                format!("open a pull request for {}", lane.branch())
            }
            None => format!("merge {} into the default branch", lane.branch()),
        };
        lane.stage = Stage::Waiting;
        lane.save(tier)?;
        self.tell(Note::Next(format!("{next}; then `git abcd implement step {record}` releases it and tidies up")));
        Ok(lane)
    }

    fn prepare(&self, lane: &mut Lane, repo: &Repo) -> Result<ObjectId> {
        let is_relative = |url: &&str| Path::new(url).is_relative() && self.checkout().top.join(url).is_dir();
        if let Some(url) = repo.config()?.get("remote.origin.url").filter(is_relative) {
            return Err(Error::new(
                Code::BadConfig,
                format!("origin's URL is the relative path {}, which git cannot follow from a lane", quoted(url)),
                "give it in full with `git remote set-url origin <absolute path>`, then land again",
            ));
        }
        let head = self.resolve_record(lane, repo)?;
        if let Some(published) = repo.resolve(&lane.view_ref())?
            && !repo.is_ancestor(published, head)?
        {
            return Err(Error::new(
                Code::Lane,
                format!("origin's {} has commits that the lane lacks, and landing never forces", lane.branch()),
                format!("run `git merge origin/{}` in the lane, then land again", lane.branch()),
            ));
        }
        if repo.config()?.get("abcd.preflight").is_some() && !receipt::exists(repo, head)? {
            receipt::earn(repo, &lane.worktree()?)?;
            self.log(lane, "the preflight passed".to_owned());
            // It may have outlasted the lease.
            self.keep_reserved(lane, &self.fetch(&lane.record)?)?;
        }
        Ok(head)
    }

    /// Renews for 24 hours. With `update`, in one atomic push with the lane.
    fn fence(&self, session: &Session<'_>, lane: &mut Lane, update: Option<&RefUpdate>) -> Result<Outcome> {
        let request =
            Request { allow_own_overlap: lane.allow_own_overlap, ..Request::new(&lane.record, Intent::Fence) };
        match session.attempt(&request, update) {
            Ok(mut outcomes) => Ok(outcomes.swap_remove(0)),
            Err(Failure::Failed(cause)) if update.is_some() => Err(cause.meaning("the lane was not published")),
            Err(refused @ Failure::Refused(_)) => Err(self.lost(lane, session.explain(refused, &request))),
            Err(failure) => Err(session.explain(failure, &request)),
        }
    }

    fn publish(&self, lane: &mut Lane, repo: Repo, head: ObjectId) -> Result<()> {
        // First alone, so that the lease cannot lapse while a pre-push hook runs the tests.
        self.fence(&self.session, lane, None)?;
        (lane.stage, lane.head) = (Stage::Landing, Some(head));
        lane.save(&self.checkout().tier)?;
        // From inside the lane, so that such a hook tests the lane's files.
        let inside = Checkout::of(repo)?;
        let update = RefUpdate { name: lane.branch_ref(), to: head };
        let fenced = self.fence(&self.session.moved_to(&inside)?, lane, Some(&update))?;
        self.log(lane, format!("published {}, and {}", lane.branch(), self.session.wording().headline(&fenced)));
        lane.save(&self.checkout().tier)
    }

    /// Returns what is left for a person to do.
    fn propose(
        &self,
        lane: &mut Lane,
        github: &GitHub<'_>,
        view: &View,
        found: Option<PullRequest>,
        head: ObjectId,
    ) -> Result<String> {
        let (repo, record) = (&self.checkout().repo, &lane.record.clone());
        let found = found.map_or_else(|| github.find(&lane.branch()), |found| Ok(Some(found)))?;
        let url = if let Some(open) = found.filter(|request| request.state == State::Open) {
            open.url
        } else {
            let (base, item) = (Trunk::require(repo)?.name, self.item(view, record)?);
            let body = if item.is_some() { format!("Resolves: {record}") } else { closing_words(record) };
            let title = headline(record, item.and_then(|item| item.facts.ok()?.title));
            let url = github.create(&lane.branch(), &base, &title, &body)?;
            self.log(lane, format!("opened {url}"));
            url
        };
        lane.pull_request = Some(url.clone());
        lane.save(&self.checkout().tier)?;
        let Some(method) = github.auto_merge else { return Ok(format!("merge {url}")) };
        self.fence(&self.session, lane, None)?;
        // Noted first: after a crash, turning off what was never on does no harm.
        lane.armed = true;
        lane.save(&self.checkout().tier)?;
        github.arm(&url, head, method)?;
        self.log(lane, format!("armed auto-merge for commit {}", head.short()));
        Ok(format!("wait for {url} to merge"))
    }
}

/// A pull request's title. It goes into the merge's message, where closing words would close another issue.
fn headline(record: &RecordId, title: Option<String>) -> String {
    const GITHUBS_LIMIT: usize = 256;
    let titled = title.map(|title| format!("{record}: {}", escaped(&title, &[])));
    let fits = |title: &String| title.chars().count() <= GITHUBS_LIMIT && closed_by(title).is_empty();
    titled.filter(fits).unwrap_or_else(|| format!("Finish {record}"))
}
