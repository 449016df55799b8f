//! Pull requests on GitHub, through `gh`.

use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

use crate::error::{Code, Error, OnFile, Result};
use crate::git::Runner;
use crate::git::{Location, quote};
use crate::local::{Checkout, Forge, MergeMethod};
use crate::object::ObjectId;
use crate::sys::process::{self, Finished};
use crate::sys::search_path::on_path;
use crate::sys::slow;
use crate::text::quoted;

const GITHUB: [&str; 3] = ["github.com", "www.github.com", "ssh.github.com"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum PullState {
    Open,
    Merged,
    Closed,
}

#[derive(Deserialize)]
pub struct PullRequest {
    pub url: String,
    pub state: PullState,
    #[serde(default)]
    pub body: String,
    #[serde(rename = "headRefOid")]
    pub head: ObjectId,
    /// Anybody can give a fork's branch the lane's name.
    #[serde(rename = "isCrossRepository")]
    from_fork: bool,
}

pub struct GitHub<'a> {
    runner: &'a Runner,
    dir: &'a Path,
    /// `host/owner/name`. Left to itself `gh` prefers a remote named upstream, and cannot read an `abcd::` URL.
    repository: Option<String>,
    is_known_host: bool,
    timeout: Duration,
    /// The flag that chooses how to merge, if auto-merge is on.
    pub auto_merge: Option<&'static str>,
}

/// The remote's host and the repository's path on it, with any ssh alias resolved.
pub fn hosted(checkout: &Checkout) -> Result<Vec<(String, String)>> {
    let (repo, mut found) = (&checkout.repo, Vec::new());
    let stated = repo.config()?.all(&checkout.remote()?.key("url")).next().map(str::to_owned);
    for url in stated.into_iter().chain([repo.remote_url()?]) {
        if let Location::Hosted { host, path, is_ssh } = Location::parse(&url) {
            let host =
                if is_ssh && !GITHUB.contains(&host.as_str()) { repo.real_host(&host)? } else { host.to_lowercase() };
            found.push((if GITHUB.contains(&host.as_str()) { GITHUB[0].to_owned() } else { host }, path));
        }
    }
    found.dedup();
    Ok(found)
}

/// The person's login on `host`, by gh's own files.
pub fn gh_login(runner: &Runner, host: &str) -> Option<String> {
    let answer = runner.capture(&runner.gh(["config", "get", "user", "-h", host]), Duration::from_secs(10)).ok()?;
    Some(answer.stdout.trim().to_owned()).filter(|login| answer.succeeded() && !login.is_empty())
}

fn is_github(runner: &Runner, host: &str) -> bool {
    host == GITHUB[0]
        || host.ends_with(".ghe.com")
        || std::env::var("GH_HOST").is_ok_and(|set| set == host)
        || gh_login(runner, host).is_some()
}

impl<'a> GitHub<'a> {
    /// Whatever the settings now say, for undoing what was done under earlier ones.
    pub fn regardless(checkout: &'a Checkout) -> Result<Self> {
        let hosted = hosted(checkout)?;
        let known = hosted.iter().find(|(host, _)| is_github(checkout.runner(), host));
        let name = |(host, path): &(String, String)| {
            let (rest, name) = path.rsplit_once('/')?;
            Some(format!("{host}/{}/{name}", rest.rsplit('/').next()?))
        };
        let repository = known.or(hosted.first()).and_then(name).or_else(|| std::env::var("GH_REPO").ok());
        Ok(Self {
            runner: checkout.runner(),
            dir: &checkout.top,
            repository,
            is_known_host: known.is_some(),
            timeout: checkout.settings()?.timeout.get()?,
            auto_merge: None,
        })
    }

    /// `None` where origin is elsewhere.
    pub fn of(checkout: &'a Checkout) -> Result<Option<Self>> {
        let settings = checkout.settings()?;
        let wanted = settings.forge.get()?;
        let method = match settings.merge_method.get()? {
            MergeMethod::Merge => "--merge",
            MergeMethod::Squash => "--squash",
            MergeMethod::Rebase => "--rebase",
        };
        let auto_merge = settings.auto_merge.get()?.then_some(method);
        if wanted == Forge::Other {
            return Ok(None);
        }
        let github = Self::regardless(checkout)?;
        Ok((wanted == Forge::GitHub || github.is_known_host).then_some(Self { auto_merge, ..github }))
    }

    pub fn is_installed() -> bool {
        on_path("gh").is_some()
    }

    fn pr(&self, args: &[&str], hint: &str) -> Result<Finished> {
        let repository = self.repository.as_deref().ok_or_else(|| {
            let hint = "give the remote the URL that the forge shows, or set abcd.forge to none";
            Error::new(Code::Forge, "the remote's URL names no host, owner and repository for gh", hint)
        })?;
        self.gh(&[&["pr"], args, &["--repo", repository]].concat(), hint)
    }

    fn gh(&self, args: &[&str], hint: &str) -> Result<Finished> {
        let command = self.runner.gh(args);
        let finished = slow::waiting_for(
            || "GitHub".to_owned(),
            || self.runner.capture(&process::elsewhere(&command, self.dir), self.timeout),
        )
        .on_file("run", "gh".as_ref())?;
        if finished.succeeded() {
            return Ok(finished);
        }
        let what = if finished.status.is_some() { "failed" } else { "got no answer in time" };
        Err(Error::new(Code::Forge, format!("`gh {}` {what}{}", args[..2].join(" "), quote(&finished.stderr)), hint))
    }

    /// The branch's pull request. An open one counts before any that has ended.
    pub fn find(&self, branch: &str) -> Result<Option<PullRequest>> {
        let fields = "url,state,body,headRefOid,isCrossRepository";
        let listing = self.pr(&["list", "--head", branch, "--state", "all", "--json", fields], LOG_IN)?.stdout;
        let found: Vec<PullRequest> = serde_json::from_str(&listing).map_err(|cause| {
            Error::new(Code::Forge, format!("the answer of `gh pr list` cannot be read: {cause}"), "upgrade gh")
        })?;
        Ok(found.into_iter().filter(|request| !request.from_fork).min_by_key(|request| request.state))
    }

    /// Returns the new pull request's URL.
    pub fn create(&self, branch: &str, base: &str, title: &str, body: &str) -> Result<String> {
        let said = self.pr(&["create", "--head", branch, "--base", base, "--title", title, "--body", body], LOG_IN)?;
        Ok(said.stdout.lines().last().unwrap_or_default().to_owned())
    }

    /// Replaces a pull request's description. `gh pr edit` would need leave to read the organisation's projects.
    pub fn describe(&self, url: &str, body: &str) -> Result<()> {
        let parts = Vec::from_iter(url.split('/').skip(2));
        let [host, owner, name, "pull", number] = parts.as_slice() else {
            return Err(Error::new(
                Code::Forge,
                format!("{} is not the URL of a pull request", quoted(url)),
                "upgrade gh",
            ));
        };
        let (path, body) = (format!("repos/{owner}/{name}/pulls/{number}"), format!("body={body}"));
        self.gh(&["api", &path, "--hostname", host, "--method", "PATCH", "-f", &body], LOG_IN).map(drop)
    }

    /// Lets GitHub merge `head`, and no later commit, once its checks pass. That may be at once.
    pub fn arm(&self, url: &str, head: ObjectId, method: &str) -> Result<()> {
        let hint = "allow auto-merge in the repository's settings, set abcd.mergeMethod to a method that it allows, \
                    or merge by hand";
        self.pr(&["merge", url, "--auto", method, "--match-head-commit", &head.to_string()], hint).map(drop)
    }

    pub fn disarm(&self, url: &str) -> Result<()> {
        // For a pull request that has entered the merge queue, gh does nothing and still exits 0.
        if !self.pr(&["merge", url, "--disable-auto"], LOG_IN)?.stderr.contains("already queued") {
            return Ok(());
        }
        let id = format!("id={}", self.pr(&["view", url, "--json", "id", "--jq", ".id"], LOG_IN)?.stdout.trim());
        let query = "query=mutation Dequeue($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }";
        let host = url.split('/').nth(2).unwrap_or_default();
        self.gh(&["api", "graphql", "--hostname", host, "-f", query, "-f", &id], LOG_IN).map(drop)
    }
}

const LOG_IN: &str = "check `gh auth status` (`gh auth login` logs in), then run the command again; \
                      `git config abcd.forge none` leaves pull requests to you";
