//! Where a remote's URLs lead.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::repo::Repo;
use super::ssh::ssh_command;
use crate::error::{Code, Error, Result};
use crate::sys::files;
use crate::text::join;

/// A URL in any of git's spellings, without its user, its last slashes and its `.git`.
#[derive(Debug, PartialEq)]
pub enum Location {
    Local(String),
    Hosted { host: String, path: String, is_ssh: bool },
}

impl Location {
    pub fn parse(url: &str) -> Self {
        let url = url.trim_start_matches("abcd::");
        let (authority, path, is_ssh) = match (url.split_once("://"), url.split_once(':')) {
            (Some(("file", path)), _) => return Self::Local(path.to_owned()),
            (Some((scheme, rest)), _) => {
                let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
                (authority, path, scheme.contains("ssh"))
            }
            (None, Some((authority, path))) if !authority.contains('/') => (authority, path, true),
            _ => return Self::Local(url.to_owned()),
        };
        let host = authority.rsplit('@').next().unwrap_or_default();
        let host = if is_ssh { host.split(':').next().unwrap_or_default() } else { host };
        let path = path.trim_matches('/').trim_end_matches(".git");
        Self::Hosted { host: host.to_owned(), path: path.to_owned(), is_ssh }
    }

    /// Whether the two are plainly different repositories. One may well have two hosts, as an ssh alias gives it,
    /// and some forges put it deeper over HTTP than over ssh.
    fn differs_from(&self, other: &Self, top: &Path) -> bool {
        let real =
            |path: &str| ["", ".git"].iter().find_map(|end| top.join(format!("{path}{end}")).canonicalize().ok());
        let plain = |dir: PathBuf| if dir.ends_with(".git") { dir.parent().map(Path::to_owned) } else { Some(dir) };
        match (self, other) {
            (Self::Local(a), Self::Local(b)) => real(a).zip(real(b)).is_some_and(|(a, b)| plain(a) != plain(b)),
            (Self::Hosted { path: a, is_ssh, .. }, Self::Hosted { path: b, is_ssh: other_is_ssh, .. }) => {
                let [a, b] = [a, b].map(|path| Vec::from_iter(path.split('/').map(str::to_lowercase)));
                // Azure DevOps has `org/project/_git/name` for `v3/org/project/name`.
                let is_comparable = a.len() == b.len()
                    && (is_ssh == other_is_ssh || a.len() <= 2 || !a.iter().chain(&b).any(|part| part == "_git"));
                a.last() != b.last() || (is_comparable && a.iter().rev().nth(1) != b.iter().rev().nth(1))
            }
            _ => false,
        }
    }
}

impl Repo {
    /// The remote's URL, after the user's rewrite rules. It takes no connection.
    pub fn remote_url(&self) -> Result<String> {
        self.git(["ls-remote", "--get-url", "--", self.remote()?.name()]).text()
    }

    /// Where `install` notes what it has changed.
    pub fn install_journal(&self) -> PathBuf {
        self.shared_state().join("install-v1.json")
    }

    /// Whether the remote had no push URL before the guard. Git applies no `pushInsteadOf` to one that it had.
    fn guard_added_push_url(&self) -> bool {
        let bytes = files::read(&self.install_journal()).ok().flatten().unwrap_or_default();
        serde_json::from_slice::<serde_json::Value>(&bytes).is_ok_and(|journal| journal["added_push_url"] == true)
    }

    /// Refuses a remote that is pushed to in one repository and fetched from another: no act could ever be confirmed.
    pub fn require_one_repository(&self) -> Result<()> {
        let (remote, config) = (self.remote()?, self.config()?);
        let url = config.all(&remote.key("url")).next().unwrap_or_default();
        let is_same = |push: &str| Location::parse(push) == Location::parse(url);
        if config.all(&remote.key("pushurl")).all(is_same) && !config.has_key_ending(".pushinsteadof") {
            return Ok(());
        }
        let (fetched, pushed) =
            (self.remote_url()?, self.git(["remote", "get-url", "--push", "--all", remote.name()]).text()?);
        // Git sees only the guard's URL. The helper then goes where pushes went before it.
        let behind_guard = pushed.strip_prefix("abcd::").filter(|_| self.guard_added_push_url());
        let pushed = behind_guard.and_then(|url| config.rewritten(url, "pushinsteadof")).unwrap_or(pushed);
        let top = self.work_tree.as_ref().unwrap_or(&self.git_dir);
        let differs = |push: &str| {
            [url, &fetched].iter().all(|url| Location::parse(push).differs_from(&Location::parse(url), top))
        };
        if !pushed.lines().all(differs) {
            return Ok(());
        }
        Err(Error::new(
            Code::BadConfig,
            format!(
                "{remote} is fetched from {fetched} but pushed to {}, which is a different repository",
                join(pushed.lines())
            ),
            "reservations are read back from where they are pushed: add a remote with one URL, the team's, \
             and run `git abcd install --remote <name>`",
        ))
    }

    /// The host that an ssh alias stands for, by the ssh command that git would use. It takes no connection.
    pub fn real_host(&self, alias: &str) -> Result<String> {
        let line = format!(r#"{} -G -- "$0""#, ssh_command(self.config()?));
        let asked = self
            .runner()
            .capture(&self.runner().program("sh", ["-c", &line, alias]).stdin_null(), Duration::from_secs(5));
        let said = asked.map(|asked| asked.stdout).unwrap_or_default();
        Ok(said.lines().find_map(|line| line.strip_prefix("hostname ")).unwrap_or(alias).to_lowercase())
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
