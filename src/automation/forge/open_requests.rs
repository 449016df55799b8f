//! Asking `gh` or `glab` which pull requests are open. Git alone cannot tell an open request from a closed one.

use serde_json::Value;

use super::github::GitHub;
use super::host::hosted_repositories;
use crate::fetch::{OpenRequest, RequestRefs};
use crate::sys::process;
use crate::workspace::{Checkout, Forge};

/// How many requests a forge lists in one answer.
const PAGE: usize = 100;
/// How many pages are read. The newest requests come first.
const MOST_PAGES: usize = crate::work::MOST_PULL_REQUESTS / PAGE;

/// Lists the newest open pull requests. Returns `None` if the forge's program is missing, not logged in, or fails.
pub fn open_requests(checkout: &Checkout, refs: RequestRefs) -> Option<Vec<OpenRequest>> {
    let mut requests = Vec::new();
    for page in 1..=MOST_PAGES {
        let listed = match refs {
            RequestRefs::Pull => page_from_github(checkout, page)?,
            RequestRefs::MergeRequests => page_from_gitlab(checkout, page)?,
        };
        let is_last_page = listed.len() < PAGE;
        requests.extend(listed);
        if is_last_page {
            break;
        }
    }
    Some(requests)
}

fn page_from_github(checkout: &Checkout, page: usize) -> Option<Vec<OpenRequest>> {
    let answer = GitHub::of(checkout).ok()??.get(&format!("pulls?state=open&per_page={PAGE}&page={page}")).ok()?;
    let request = |item: &Value| {
        Some(OpenRequest {
            number: item["number"].as_u64()?,
            branch: item["head"]["ref"].as_str().map(str::to_owned),
            is_from_fork: item["head"]["repo"]["id"] != item["base"]["repo"]["id"],
        })
    };
    serde_json::from_str::<Vec<Value>>(&answer).ok()?.iter().map(request).collect()
}

fn page_from_gitlab(checkout: &Checkout, page: usize) -> Option<Vec<OpenRequest>> {
    let settings = checkout.settings().ok()?;
    if !matches!(settings.forge.get().ok()?, Forge::Auto | Forge::GitLab) {
        return None;
    }
    let mut args = Vec::from(["mr", "list", "--output", "json"].map(str::to_owned));
    args.extend(["--per-page".to_owned(), PAGE.to_string(), "--page".to_owned(), page.to_string()]);
    if let Some(repository) = hosted_repositories(checkout).ok()?.first() {
        args.extend(["--repo".to_owned(), repository.url()]);
    }
    let runner = checkout.runner();
    let glab =
        runner.program("glab", args).stdin_null().env("GLAB_NO_PROMPT", "true").env("GLAB_CHECK_UPDATE", "false");
    // With the older name of that variable, glab prints a warning in front of its JSON.
    let glab = glab.env_remove("NO_PROMPT");
    let finished = runner.capture(&process::elsewhere(&glab, &checkout.top), settings.timeout.get().ok()?).ok()?;
    let request = |item: &Value| {
        Some(OpenRequest {
            number: item["iid"].as_u64()?,
            branch: item["source_branch"].as_str().map(str::to_owned),
            is_from_fork: item["source_project_id"] != item["target_project_id"],
        })
    };
    let listed = serde_json::from_str::<Vec<Value>>(&finished.stdout).ok().filter(|_| finished.succeeded())?;
    listed.iter().map(request).collect()
}
