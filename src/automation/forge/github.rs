//! Finding, opening and merging pull requests on GitHub, by running `gh`.

use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

use super::host::{HostedRepository, hosted_repositories};
use crate::error::{Code, Error, OnFile, Result};
use crate::git::{Runner, quote};
use crate::object::ObjectId;
use crate::sys::process::{self, Finished};
use crate::sys::search_path::on_path;
use crate::sys::slow;
use crate::text::quoted;
use crate::workspace::{Checkout, Forge, MergeMethod};

/// The hint for a failed `gh` command that has no likelier cause than a missing login.
const LOG_IN_HINT: &str = "check `gh auth status` (`gh auth login` logs in), then run the command again; \
                           `git config abcd.forge none` leaves pull requests to you";

/// The state of a pull request. If a branch has several pull requests, the state that is listed first here wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum PullState {
    Open,
    Merged,
    Closed,
}

/// A pull request, as `gh pr list --json` reports it.
#[derive(Deserialize)]
pub struct PullRequest {
    pub url: String,
    pub state: PullState,
    /// The pull request's description.
    #[serde(default)]
    pub body: String,
    /// The commit at the tip of the pull request's branch.
    #[serde(rename = "headRefOid")]
    pub head: ObjectId,
    /// Whether the branch is in a fork. Those are ignored, because anybody can give a fork's branch a lane's name.
    #[serde(rename = "isCrossRepository")]
    is_from_fork: bool,
}

/// Runs `gh` on the repository that the remote names.
pub struct GitHub<'a> {
    runner: &'a Runner,
    /// The directory in which `gh` runs.
    dir: &'a Path,
    /// The repository as `host/owner/name`. It is always passed to `gh`, which would otherwise prefer a remote named
    /// `upstream`, and cannot read an `abcd::` URL.
    repository: Option<String>,
    /// Whether the remote's host was recognised as GitHub.
    is_known_host: bool,
    timeout: Duration,
    /// The flag that tells `gh pr merge` how to merge, such as `--squash`. It is `None` if auto-merge is off.
    pub auto_merge: Option<&'static str>,
}

impl<'a> GitHub<'a> {
    /// Returns the client for a checkout, or `None` if its remote is not on GitHub. `abcd.forge` overrides the guess.
    pub fn of(checkout: &'a Checkout) -> Result<Option<Self>> {
        let settings = checkout.settings()?;
        let forge = settings.forge.get()?;
        let merge_flag = match settings.merge_method.get()? {
            MergeMethod::Merge => "--merge",
            MergeMethod::Squash => "--squash",
            MergeMethod::Rebase => "--rebase",
        };
        let auto_merge = settings.auto_merge.get()?.then_some(merge_flag);
        if matches!(forge, Forge::GitLab | Forge::Other) {
            return Ok(None);
        }
        let github = Self::ignoring_settings(checkout)?;
        if forge != Forge::GitHub && !github.is_known_host {
            return Ok(None);
        }
        Ok(Some(Self { auto_merge, ..github }))
    }

    /// Returns a client whatever `abcd.forge` says now. This is for undoing what was done under earlier settings.
    pub fn ignoring_settings(checkout: &'a Checkout) -> Result<Self> {
        let runner = checkout.runner();
        let candidates = hosted_repositories(checkout)?;
        let on_github = candidates.iter().find(|candidate| candidate.is_on_github(runner));
        let name_from_url = on_github.or(candidates.first()).and_then(HostedRepository::name_for_gh);
        Ok(Self {
            runner,
            dir: &checkout.top,
            repository: name_from_url.or_else(|| std::env::var("GH_REPO").ok()),
            is_known_host: on_github.is_some(),
            timeout: checkout.settings()?.timeout.get()?,
            auto_merge: None,
        })
    }

    /// Whether `gh` is on PATH.
    pub fn is_installed() -> bool {
        on_path("gh").is_some()
    }

    /// Finds the pull request for `branch`. An open pull request is preferred to any that has ended.
    pub fn find(&self, branch: &str) -> Result<Option<PullRequest>> {
        let fields = "url,state,body,headRefOid,isCrossRepository";
        let listed = self.run_pr(&["list", "--head", branch, "--state", "all", "--json", fields], LOG_IN_HINT)?;
        let requests: Vec<PullRequest> = serde_json::from_str(&listed.stdout).map_err(|cause| {
            Error::new(Code::Forge, format!("the answer of `gh pr list` cannot be read: {cause}"), "upgrade gh")
        })?;
        Ok(requests.into_iter().filter(|request| !request.is_from_fork).min_by_key(|request| request.state))
    }

    /// Reads `endpoint` of the repository from the REST API, which some proxies allow where they refuse GraphQL.
    pub(super) fn get(&self, endpoint: &str) -> Result<String> {
        let finished = match self.repository.as_deref().and_then(|name| name.split_once('/')) {
            Some((host, path)) if path.contains('/') => {
                self.run(&["api", &format!("repos/{path}/{endpoint}"), "--hostname", host], LOG_IN_HINT)?
            }
            _ => self.run(&["api", &format!("repos/{{owner}}/{{repo}}/{endpoint}")], LOG_IN_HINT)?,
        };
        Ok(finished.stdout)
    }

    /// Opens a pull request from `branch` into `base`, and returns its URL.
    pub fn create(&self, branch: &str, base: &str, title: &str, body: &str) -> Result<String> {
        let args = ["create", "--head", branch, "--base", base, "--title", title, "--body", body];
        let created = self.run_pr(&args, LOG_IN_HINT)?;
        Ok(created.stdout.lines().last().unwrap_or_default().to_owned())
    }

    /// Replaces a pull request's description.
    ///
    /// This calls the API, because `gh pr edit` would need permission to read the organisation's projects.
    pub fn set_description(&self, url: &str, body: &str) -> Result<()> {
        let after_scheme = Vec::from_iter(url.split('/').skip(2));
        let [host, owner, name, "pull", number] = after_scheme.as_slice() else {
            let message = format!("{} is not the URL of a pull request", quoted(url));
            return Err(Error::new(Code::Forge, message, "upgrade gh"));
        };
        let endpoint = format!("repos/{owner}/{name}/pulls/{number}");
        let body_field = format!("body={body}");
        self.run(&["api", &endpoint, "--hostname", host, "--method", "PATCH", "-f", &body_field], LOG_IN_HINT)?;
        Ok(())
    }

    /// Turns on auto-merge for the commit `head`, and for no later commit. GitHub merges once the checks pass, which
    /// may be at once.
    pub fn enable_auto_merge(&self, url: &str, head: ObjectId, merge_flag: &str) -> Result<()> {
        let hint = "allow auto-merge in the repository's settings, set abcd.mergeMethod to a method that it allows, \
                    or merge by hand";
        self.run_pr(&["merge", url, "--auto", merge_flag, "--match-head-commit", &head.to_string()], hint)?;
        Ok(())
    }

    /// Turns off auto-merge, and takes the pull request out of the merge queue if it has got that far.
    pub fn disable_auto_merge(&self, url: &str) -> Result<()> {
        let disabled = self.run_pr(&["merge", url, "--disable-auto"], LOG_IN_HINT)?;
        // For a pull request that has entered the merge queue, gh does nothing and still exits 0.
        if disabled.stderr.contains("already queued") {
            self.remove_from_merge_queue(url)?;
        }
        Ok(())
    }

    fn remove_from_merge_queue(&self, url: &str) -> Result<()> {
        let viewed = self.run_pr(&["view", url, "--json", "id", "--jq", ".id"], LOG_IN_HINT)?;
        let id_field = format!("id={}", viewed.stdout.trim());
        let query = "query=mutation Dequeue($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }";
        let host = url.split('/').nth(2).unwrap_or_default();
        self.run(&["api", "graphql", "--hostname", host, "-f", query, "-f", &id_field], LOG_IN_HINT)?;
        Ok(())
    }

    /// Runs `gh pr <args>` on the remote's repository. If that fails, the error has `hint`.
    fn run_pr(&self, args: &[&str], hint: &str) -> Result<Finished> {
        let Some(repository) = self.repository.as_deref() else {
            let hint = "give the remote the URL that the forge shows, or set abcd.forge to none";
            return Err(Error::new(Code::Forge, "the remote's URL names no host, owner and repository for gh", hint));
        };
        self.run(&[&["pr"], args, &["--repo", repository]].concat(), hint)
    }

    /// Runs `gh <args>`. If that fails or times out, the error names the first two arguments and has `hint`.
    fn run(&self, args: &[&str], hint: &str) -> Result<Finished> {
        let command = process::elsewhere(&self.runner.gh(args), self.dir);
        let result = slow::waiting_for(|| "GitHub".to_owned(), || self.runner.capture(&command, self.timeout));
        let finished = result.on_file("run", "gh".as_ref())?;
        if finished.succeeded() {
            return Ok(finished);
        }
        let subcommand = args[..2].join(" ");
        let outcome = if finished.status.is_some() { "failed" } else { "got no answer in time" };
        Err(Error::new(Code::Forge, format!("`gh {subcommand}` {outcome}{}", quote(&finished.stderr)), hint))
    }
}
