//! Pull requests on GitHub, through `gh`.

use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

use crate::error::{Code, Error, OnFile, Result};
use crate::git::quote;
use crate::local::{Checkout, Forge, MergeMethod};
use crate::object::ObjectId;
use crate::sys::process::{self, Finished};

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
    #[serde(rename = "headRefOid")]
    pub head: ObjectId,
    /// Anybody can give a fork's branch the lane's name.
    #[serde(rename = "isCrossRepository")]
    from_fork: bool,
}

pub struct GitHub<'a> {
    dir: &'a Path,
    /// Left to itself `gh` prefers a remote named upstream, and cannot read an `abcd::` URL.
    repository: Option<String>,
    timeout: Duration,
    /// The flag that chooses how to merge, if auto-merge is on.
    pub auto_merge: Option<&'static str>,
}

/// `owner/name`, for a URL on github.com in any of git's spellings.
fn on_github(url: &str) -> Option<String> {
    let rest = url.split_once("://").map_or(url.trim_start_matches("abcd::"), |(_, rest)| rest);
    let rest = rest.split_once('@').filter(|(user, _)| !user.contains('/')).map_or(rest, |(_, rest)| rest);
    let (host, path) = rest.split_once(['/', ':'])?;
    let mut segments = path.trim_end_matches('/').trim_end_matches(".git").rsplit('/');
    let (name, owner) = (segments.next()?, segments.next()?);
    let hosts = ["github.com", "www.github.com", "ssh.github.com"];
    hosts.contains(&host.to_lowercase().as_str()).then(|| format!("github.com/{owner}/{name}"))
}

impl<'a> GitHub<'a> {
    /// Whatever the settings now say, for undoing what was done under earlier ones.
    pub fn regardless(checkout: &'a Checkout) -> Result<Self> {
        let config = checkout.repo.config()?;
        let rewritten = checkout.repo.remote_url()?;
        let repository =
            config.all(&checkout.remote()?.key("url")).take(1).chain([rewritten.as_str()]).find_map(on_github);
        Ok(Self { dir: &checkout.top, repository, timeout: checkout.settings()?.timeout.get()?, auto_merge: None })
    }

    /// `None` where origin is elsewhere.
    pub fn of(checkout: &'a Checkout) -> Result<Option<Self>> {
        let settings = checkout.settings()?;
        let wanted = settings.forge.get()?.map(|forge| forge == Forge::GitHub);
        let method = match settings.merge_method.get()? {
            MergeMethod::Merge => "--merge",
            MergeMethod::Squash => "--squash",
            MergeMethod::Rebase => "--rebase",
        };
        let auto_merge = settings.auto_merge.get()?.then_some(method);
        let github = Self::regardless(checkout)?;
        Ok(wanted.unwrap_or(github.repository.is_some()).then_some(Self { auto_merge, ..github }))
    }

    pub fn is_installed() -> bool {
        process::on_path("gh").is_some()
    }

    fn pr(&self, args: &[&str], hint: &str) -> Result<Finished> {
        let repository = self.repository.iter().flat_map(|repository| ["--repo", repository]);
        self.gh(&Vec::from_iter(["pr"].into_iter().chain(args.iter().copied()).chain(repository)), hint)
    }

    fn gh(&self, args: &[&str], hint: &str) -> Result<Finished> {
        let command = process::gh(args);
        let finished = process::capture(&process::elsewhere(&command, self.dir), Some(self.timeout))
            .on_file("run", "gh".as_ref())?;
        if finished.succeeded() {
            return Ok(finished);
        }
        let what = if finished.status.is_some() { "failed" } else { "got no answer in time" };
        Err(Error::new(Code::Forge, format!("`gh {}` {what}{}", args[..2].join(" "), quote(&finished.stderr)), hint))
    }

    /// The branch's pull request. An open one counts before any that has ended.
    pub fn find(&self, branch: &str) -> Result<Option<PullRequest>> {
        let fields = "url,state,headRefOid,isCrossRepository";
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn github_is_known_in_each_spelling_and_by_its_host_alone() {
        for url in [
            "https://x:y@GitHub.com/o/r.git/",
            "git@github.com:o/r.git",
            "ssh://git@ssh.github.com:443/o/r",
            "abcd::git@github.com:o/r",
            "abcd::https://github.com/o/r",
        ] {
            assert_eq!(on_github(url).as_deref(), Some("github.com/o/r"), "{url}");
        }
        for url in ["https://github.com.example/o/r", "https://example.com/a@github.com/o/r", "/srv/github.com/o/r"] {
            assert_eq!(on_github(url), None, "{url}");
        }
    }
}
