//! Working out where the remote is hosted, and whether that host is GitHub. Nothing here uses the network.

use std::time::Duration;

use crate::error::Result;
use crate::git::{Location, Runner};
use crate::workspace::Checkout;

/// The name of the public GitHub, as `gh` knows it.
pub const GITHUB_HOST: &str = "github.com";
/// The names by which a URL may refer to [`GITHUB_HOST`].
const GITHUB_HOST_NAMES: [&str; 3] = [GITHUB_HOST, "www.github.com", "ssh.github.com"];

/// A repository on a host, as a remote's URL names it.
#[derive(PartialEq)]
pub struct HostedRepository {
    /// The host's name in lower case, with any ssh alias resolved.
    pub host: String,
    /// The repository's path on the host, such as `owner/name`.
    path: String,
}

impl HostedRepository {
    /// Returns `host/owner/name`, which is what `gh --repo` takes. Returns `None` if the path has no owner.
    pub(super) fn name_for_gh(&self) -> Option<String> {
        let mut parts = self.path.rsplit('/');
        let name = parts.next()?;
        let owner = parts.next()?;
        Some(format!("{}/{owner}/{name}", self.host))
    }

    /// Returns the repository's web address, which `glab --repo` takes however deep its groups are.
    pub(super) fn url(&self) -> String {
        format!("https://{}/{}", self.host, self.path)
    }

    /// Whether the host is the public GitHub, or is known to be a GitHub Enterprise host.
    pub(super) fn is_on_github(&self, runner: &Runner) -> bool {
        self.host == GITHUB_HOST
            || self.host.ends_with(".ghe.com")
            || std::env::var("GH_HOST").is_ok_and(|gh_host| gh_host == self.host)
            || gh_login(runner, &self.host).is_some()
    }
}

/// Lists the repositories that the remote's URL names: first as the URL is written in git config, and then after git's
/// `insteadOf` rules, if that gives another. A remote that is a local path has none.
pub fn hosted_repositories(checkout: &Checkout) -> Result<Vec<HostedRepository>> {
    let repo = &checkout.repo;
    let mut urls = Vec::new();
    if let Some(configured) = repo.config()?.all(&checkout.remote()?.key("url")).next() {
        urls.push(configured.to_owned());
    }
    urls.push(repo.remote_url()?);

    let mut repositories = Vec::new();
    for url in urls {
        let Location::Hosted { host, path, is_ssh } = Location::parse(&url) else { continue };
        let may_be_ssh_alias = is_ssh && !GITHUB_HOST_NAMES.contains(&host.as_str());
        let mut host = if may_be_ssh_alias { repo.real_host(&host)? } else { host.to_lowercase() };
        if GITHUB_HOST_NAMES.contains(&host.as_str()) {
            host = GITHUB_HOST.to_owned();
        }
        repositories.push(HostedRepository { host, path });
    }
    repositories.dedup();
    Ok(repositories)
}

/// Returns the user's login on `host`, as the config files of `gh` have it.
pub fn gh_login(runner: &Runner, host: &str) -> Option<String> {
    let command = runner.gh(["config", "get", "user", "-h", host]);
    let finished = runner.capture(&command, Duration::from_secs(10)).ok()?;
    let login = finished.stdout.trim();
    if finished.succeeded() && !login.is_empty() { Some(login.to_owned()) } else { None }
}
