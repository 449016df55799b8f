//! Parsing a remote's URLs, and checking that its fetches and its pushes go to one repository.

use std::path::{Path, PathBuf};

use super::journal::Journal;
use super::remote_config::RemoteConfig;
use super::repo::Repo;
use super::ssh::{SSH_CONFIG_TIMEOUT, ssh_command};
use crate::error::{Code, Error, Result};
use crate::sys::files;
use crate::sys::paths::{PathStyle, RealPath};
use crate::text::join;

/// Where a URL leads, whichever of git's spellings it uses.
#[derive(Debug, PartialEq)]
pub enum Location {
    /// A path on this machine.
    Local(String),
    /// A repository on a server. The host has no user name, and the path has no outer slashes and no `.git`.
    Hosted { host: String, path: String, is_ssh: bool },
}

impl Location {
    /// Parses `scheme://host/path`, the scp-like `host:path` or a local path. A leading `abcd::` is ignored.
    pub fn parse(url: &str) -> Self {
        Self::parse_in(PathStyle::NATIVE, url)
    }

    fn parse_in(style: PathStyle, url: &str) -> Self {
        let url = url.trim_start_matches("abcd::");
        if let Some((scheme, rest)) = url.split_once("://") {
            if scheme == "file" {
                return Self::Local(style.in_file_url(url).unwrap_or_else(|| rest.to_owned()));
            }
            let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
            return Self::hosted(authority, path, scheme.contains("ssh"));
        }
        match url.split_once(':') {
            Some((authority, path)) if !authority.contains('/') && !style.is_rooted(url) => {
                Self::hosted(authority, path, true)
            }
            _ => Self::Local(url.to_owned()),
        }
    }

    /// Makes a location on a server from an `authority` of the form `[user@]host[:port]`. An ssh port is dropped.
    fn hosted(authority: &str, path: &str, is_ssh: bool) -> Self {
        let mut host = authority.rsplit('@').next().unwrap_or_default();
        if is_ssh {
            host = host.split(':').next().unwrap_or_default();
        }
        let path = path.trim_matches('/').trim_end_matches(".git");
        Self::Hosted { host: host.to_owned(), path: path.to_owned(), is_ssh }
    }

    /// Whether the two are plainly different repositories. In any doubt they are not. Relative paths start from `top`.
    ///
    /// Hosts are never compared, because an ssh alias gives one repository a second host name.
    fn differs_from(&self, other: &Self, top: &Path) -> bool {
        match (self, other) {
            (Self::Local(path), Self::Local(other_path)) => {
                let Some(dir) = find_local_repository(top, path) else { return false };
                let Some(other_dir) = find_local_repository(top, other_path) else { return false };
                dir != other_dir
            }
            (Self::Hosted { path, is_ssh, .. }, Self::Hosted { path: other_path, is_ssh: other_is_ssh, .. }) => {
                hosted_paths_differ(path, other_path, is_ssh == other_is_ssh)
            }
            _ => false,
        }
    }
}

/// Resolves the path of a local repository, so that its different spellings compare equal. Like git, this takes `repo`
/// to mean `repo.git` if need be, and takes `repo/.git` and `repo` for one repository.
fn find_local_repository(top: &Path, path: &str) -> Option<PathBuf> {
    let mut dir = top.join(path).real_path().or_else(|_| top.join(format!("{path}.git")).real_path()).ok()?;
    if dir.ends_with(".git") {
        dir.pop();
    }
    Some(dir)
}

/// Whether two paths on servers end in different names, or plainly have different owners.
///
/// The owner is the segment before the name. It is compared only if both paths have one layout, because some forges
/// put a repository deeper over HTTP than over ssh.
fn hosted_paths_differ(a: &str, b: &str, is_same_transport: bool) -> bool {
    let segments = |path: &str| Vec::from_iter(path.split('/').map(str::to_lowercase));
    let a = segments(a);
    let b = segments(b);
    if a.last() != b.last() {
        return true;
    }
    // Azure DevOps has `org/project/_git/name` over HTTP for `v3/org/project/name` over ssh, which is just as deep.
    let may_be_azure = !is_same_transport && a.len() > 2 && a.iter().chain(&b).any(|segment| segment == "_git");
    if a.len() != b.len() || may_be_azure {
        return false;
    }
    a.iter().nth_back(1) != b.iter().nth_back(1)
}

impl Repo {
    /// Returns the URL that the remote is fetched from, after the user's rewrite rules. This makes no connection.
    pub fn remote_url(&self) -> Result<String> {
        self.git(["ls-remote", "--get-url", "--", self.remote()?.name()]).text()
    }

    /// Returns the file in which `install` records what it has changed.
    pub fn install_journal(&self) -> PathBuf {
        self.shared_state().join("install-v1.json")
    }

    /// Whether the remote had no push URL until `install --guard` gave it one. This matters because git applies
    /// `pushInsteadOf` only to a remote without a push URL.
    fn guard_added_push_url(&self) -> bool {
        let Ok(Some(bytes)) = files::read(&self.install_journal()) else { return false };
        serde_json::from_slice::<serde_json::Value>(&bytes).is_ok_and(|journal| journal["added_push_url"] == true)
    }

    /// Returns the URLs that pushes really go to, one on each line, after the user's rewrite rules.
    fn effective_push_urls(&self) -> Result<String> {
        let urls = self.git(["remote", "get-url", "--push", "--all", self.remote()?.name()]).text()?;
        // Git sees only the guard's `abcd::` URL. The remote helper then pushes to wherever pushes went before the
        // guard.
        if let Some(behind_guard) = urls.strip_prefix("abcd::")
            && self.guard_added_push_url()
            && let Some(rewritten) = self.config()?.rewritten(behind_guard, "pushinsteadof")
        {
            return Ok(rewritten);
        }
        Ok(urls)
    }

    /// Fails if the remote is fetched from one repository and pushed to another. A reservation is confirmed by fetching
    /// it back, so none could ever be confirmed there.
    pub fn require_one_repository(&self) -> Result<()> {
        let remote = self.remote()?;
        let config = self.config()?;
        let configured = Location::parse(config.all(&remote.key("url")).next().unwrap_or_default());
        // The usual case is settled without running git.
        let push_urls_match = config.all(&remote.key("pushurl")).all(|url| Location::parse(url) == configured);
        if push_urls_match && !config.has_key_ending(".pushinsteadof") {
            return Ok(());
        }

        if !push_urls_match && Journal::load(self)?.is_push_url_a_copy(&RemoteConfig::of(self)?)? {
            return Ok(());
        }

        let fetch_url = self.remote_url()?;
        let push_urls = self.effective_push_urls()?;
        let fetched = Location::parse(&fetch_url);
        let top = self.top_or_git_dir();
        let leads_elsewhere = |push_url: &str| {
            let pushed = Location::parse(push_url);
            pushed.differs_from(&configured, top) && pushed.differs_from(&fetched, top)
        };
        if !push_urls.lines().all(leads_elsewhere) {
            return Ok(());
        }
        Err(Error::new(
            Code::BadConfig,
            format!(
                "{remote} is fetched from {fetch_url} but pushed to {}, which is a different repository",
                join(push_urls.lines())
            ),
            "reservations are read back from where they are pushed: add a remote with one URL, the team's, \
             and run `git abcd install --remote <name>`",
        ))
    }

    /// Returns the host that an ssh alias stands for, in lower case. It asks the ssh command that git would use, which
    /// makes no connection. If ssh cannot tell, the alias itself is returned.
    pub fn real_host(&self, alias: &str) -> Result<String> {
        let script = format!(r#"{} -G -- "$0""#, ssh_command(self.config()?));
        let command = self.runner().program("sh", ["-c", &script, alias]).stdin_null();
        let finished = self.runner().capture(&command, SSH_CONFIG_TIMEOUT);
        let settings = finished.map(|finished| finished.stdout).unwrap_or_default();
        let host = settings.lines().find_map(|line| line.strip_prefix("hostname "));
        Ok(host.unwrap_or(alias).to_lowercase())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::path::Path;

    #[test]
    fn the_host_is_found_in_each_spelling_and_nowhere_else() {
        let host = |url| match Location::parse(url) {
            Location::Hosted { host, path, .. } => format!("{host} {path}"),
            Location::Local(_) => "local".to_owned(),
        };
        for url in [
            "https://x:y@github.com/o/r.git/",
            "git@github.com:o/r.git",
            "ssh://git@github.com:443/o/r",
            "abcd::git@github.com:o/r",
        ] {
            assert_eq!(host(url), "github.com o/r", "{url}");
        }
        assert_eq!(host("https://example.com/a@github.com/o/r"), "example.com a@github.com/o/r");
        assert_eq!([host("/srv/github.com:o/r"), host("file:///github.com/o/r")], ["local"; 2]);
    }

    #[test]
    fn a_drive_letter_is_a_host_only_on_unix() {
        for (url, path) in [(r"C:\repo", r"C:\repo"), ("abcd::c:/repo", "c:/repo"), (r"\\?\C:\repo", r"\\?\C:\repo")] {
            assert_eq!(Location::parse_in(PathStyle::WINDOWS, url), Location::Local(path.to_owned()));
            assert!(matches!(Location::parse_in(PathStyle::UNIX, url), Location::Hosted { is_ssh: true, .. }));
        }
        assert_eq!(Location::parse_in(PathStyle::WINDOWS, "file:///C:/repo"), Location::Local("C:/repo".to_owned()));
        assert!(matches!(Location::parse_in(PathStyle::WINDOWS, "work:repo"), Location::Hosted { .. }));
    }

    #[test]
    fn only_what_is_plainly_another_repository_differs() {
        for (a, b, differs) in [
            ("https://x:y@github.com/o/r.git/", "abcd::git@work:O/r", false),
            ("https://host/scm/p/r.git", "ssh://git@host:7999/p/r.git", false),
            ("https://dev.azure.com/o/p/_git/r", "git@ssh.dev.azure.com:v3/o/p/r", false),
            ("https://github.com/team/r", "git@github.com:me/r.git", true),
            ("http://host/team/r", "http://host/team/other", true),
        ] {
            assert_eq!(Location::parse(a).differs_from(&Location::parse(b), Path::new("/")), differs, "{a} {b}");
        }
    }
}
