//! Round trips that the later calls of a command are spared, by what the first has done.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::command::Git;
use super::relay::Relay;
use super::repo::Repo;
use super::ssh::{Master, destination};
use crate::error::Result;
use crate::sys::process::Finished;

pub enum Shortcut {
    Ssh(Master),
    /// Git asks without credentials, is refused, and asks again. Once a server has taken Basic ones, they can go first.
    Http {
        url: String,
        takes_basic: AtomicBool,
    },
}

/// A lane's repository shares its opener's. With the remote's URLs.
static IN_USE: Mutex<Vec<(Vec<String>, Weak<Shortcut>)>> = Mutex::new(Vec::new());

impl Repo {
    /// Where fetches go, and then where pushes do.
    fn urls(&self) -> Result<Vec<String>> {
        let (config, remote) = (self.config()?, self.remote()?);
        let plain = |url: &str| {
            let url = url.trim_start_matches("abcd::");
            config.rewritten(url, "insteadof").unwrap_or_else(|| url.to_owned())
        };
        let (fetched, pushed) = (
            config.all(&remote.key("url")).next().unwrap_or_default(),
            Vec::from_iter(config.all(&remote.key("pushurl"))),
        );
        let rewritten =
            config.rewritten(fetched, "pushinsteadof").filter(|_| pushed.iter().all(|url| url.starts_with("abcd::")));
        Ok([plain(fetched)].into_iter().chain(pushed.into_iter().map(plain)).chain(rewritten).collect())
    }

    pub(super) fn shortcut(&self, keep: Option<Duration>) -> Result<Option<&Shortcut>> {
        let find = || {
            let (urls, config) = (self.urls()?, self.config()?);
            let Ok(mut in_use) = IN_USE.lock() else { return Ok(None) };
            in_use.retain(|(_, shortcut)| shortcut.strong_count() > 0);
            if let Some(shared) =
                in_use.iter().find(|(known, _)| *known == urls).and_then(|(_, shortcut)| shortcut.upgrade())
            {
                return Result::Ok(Some(shared));
            }
            let mut hosts = Vec::from_iter(urls.iter().filter_map(|url| destination(url)));
            hosts.dedup();
            let is_own_affair = config.has_key_ending(".proactiveauth")
                || ["GIT_TRACE_CURL", "GIT_CURL_VERBOSE"].iter().any(|name| std::env::var_os(name).is_some());
            let found = match hosts.as_slice() {
                [host] => Master::plan(config, self.work_tree.as_ref().unwrap_or(&self.git_dir), host, keep)
                    .map(Shortcut::Ssh),
                [] if urls[0].starts_with("http") && !is_own_affair => Some(Shortcut::Http {
                    url: Relay::without_credentials(&urls[0]),
                    takes_basic: AtomicBool::new(false),
                }),
                // Two names for one host may stand for two keys, and ssh would take them for one connection.
                _ => None,
            };
            Ok(found.map(Arc::new).inspect(|found| in_use.push((urls, Arc::downgrade(found)))))
        };
        Ok(self.shortcut.get_or_try_init(find)?.as_deref())
    }
}

impl Shortcut {
    pub(super) fn call(&self, repo: &Repo, git: Git, run: impl Fn(Git) -> Result<Finished>) -> Result<Finished> {
        match self {
            Self::Ssh(master) => {
                let (was_open, finished) = (master.is_open(), run(master.apply(git.clone()))?);
                // Git says this only if the remote has not said a word, so nothing was sent.
                let is_unheard = finished.stderr.contains("Could not read from remote repository");
                if finished.status.is_none() || (was_open && is_unheard) {
                    master.close(repo.work_tree.as_ref().unwrap_or(&repo.git_dir));
                }
                if !(was_open && is_unheard && finished.status.is_some()) {
                    return Ok(finished);
                }
                run(git).inspect(|alone| {
                    if alone.succeeded() {
                        master.give_up()
                    }
                })
            }
            Self::Http { url, takes_basic } if takes_basic.load(Ordering::SeqCst) => {
                run(git.env("ABCD_BASIC", "basic").setting_from_env(&format!("http.{url}.proactiveAuth"), "ABCD_BASIC"))
            }
            Self::Http { takes_basic, .. } => {
                // A private file, in which git masks the credentials.
                let Ok(trace) = tempfile::NamedTempFile::new() else { return run(git) };
                let finished = run(git
                    .env("GIT_TRACE_CURL", trace.path())
                    .env("GIT_TRACE_CURL_NO_DATA", "1")
                    .env("GIT_TRACE_REDACT", "1"))?;
                let headers = std::fs::read(trace.path())
                    .map(|bytes| String::from_utf8_lossy(&bytes).to_lowercase())
                    .unwrap_or_default();
                // A header of the person's own is there from the first request on, and no helper need have its password.
                let (asked, answered) = (
                    headers.find("recv header: www-authenticate: basic"),
                    headers.find("send header: authorization: basic"),
                );
                takes_basic.store(finished.succeeded() && asked.is_some() && asked < answered, Ordering::SeqCst);
                Ok(finished)
            }
        }
    }
}
