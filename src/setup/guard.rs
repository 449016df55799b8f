//! The guard, which `install --guard` sets up by changing the remote's push URL to `abcd::<url>`.
//!
//! Git then sends each push through `git-remote-abcd`. That applies the rules of the pre-push hook, and unlike the hook
//! it cannot be skipped with `--no-verify`. This file only decides; `git_config.rs` makes the edits.

use std::ffi::OsStr;

use super::hooks::Hooks;
use super::journal::Journal;
use super::remote_config::{GUARD_PREFIX, PUSH_URL, RemoteConfig, URL, is_guarded};
use crate::error::{Code, Error, Result};
use crate::git::{Relay, Remote, Repo, Runner};
use crate::local::Checkout;
use crate::sys::search_path::on_path;

/// The remote helper that git runs for an `abcd::` URL.
pub const HELPER: &str = "git-remote-abcd";
/// The key that allows `abcd::` URLs. Under `git submodule foreach`, git refuses a protocol that is not listed.
pub const PROTOCOL_KEY: &str = "protocol.abcd.allow";

/// Returns the push URL that `--guard` must set, or `None` if the guard is in place already. Returns an error if the
/// guard cannot safely be set up here.
pub fn push_url_to_set(checkout: &Checkout, hooks: &Hooks<'_>) -> Result<Option<String>> {
    let config = RemoteConfig::of(&checkout.repo)?;
    let remote = config.remote;
    // The new push URL is made from this key's value. A stale push URL is made again from the remote's URL.
    let source_key = if is_stale(&checkout.repo)? { URL } else { config.push_key() };
    if is_guarded(&checkout.repo)? && source_key == config.push_key() {
        return Ok(None);
    }
    if on_path(HELPER).is_none() {
        return Err(cannot_guard(
            "git-remote-abcd is not on PATH, so every push would fail",
            "put it on PATH, beside git-abcd",
        ));
    }
    if breaks_lfs(&config, hooks) {
        return Err(cannot_guard(
            "this repository uses Git LFS, which cannot find its server from an abcd:: URL",
            "install without --guard, or first run `git config lfs.url <the Endpoint that git lfs env prints>`",
        ));
    }
    if source_key == PUSH_URL && !config.config.is_local(&remote.key(PUSH_URL)) {
        return Err(cannot_guard(
            &format!("{remote}'s push URL is set outside this clone's own config"),
            "put abcd:: in front of that URL yourself",
        ));
    }
    let urls = Vec::from_iter(config.all(source_key));
    let [url] = urls[..] else {
        return Err(cannot_guard(
            &format!("{remote} has several push URLs"),
            "put abcd:: in front of each yourself, with `git config --edit`",
        ));
    };
    if source_key == PUSH_URL && Relay::without_credentials(url) != url {
        return Err(cannot_guard(
            &format!("{remote}'s push URL contains a user name or password, which git would print on every push"),
            "take them out of it, and let a credential helper supply them",
        ));
    }
    let plain_url = Relay::without_credentials(url.trim_start_matches(GUARD_PREFIX));
    Ok(Some(format!("{GUARD_PREFIX}{plain_url}")))
}

fn cannot_guard(why: &str, hint: &str) -> Error {
    Error::new(Code::Setup, format!("--guard was not set up, and nothing was changed: {why}"), hint)
}

/// Whether `--guard` copied the remote's URL into the push URL, and the remote's URL has changed since.
///
/// `git remote set-url` does not change the push URL, so pushes would still go to the old place.
pub fn is_stale(repo: &Repo) -> Result<bool> {
    let config = RemoteConfig::of(repo)?;
    if !Journal::load(repo)?.added_push_url_to(config.remote)? {
        return Ok(false);
    }
    let Some(copied_url) = config.get(PUSH_URL).and_then(|url| url.strip_prefix(GUARD_PREFIX)) else {
        return Ok(false);
    };
    let current_url = config.get(URL).map(Relay::without_credentials);
    Ok(current_url.as_deref() != Some(copied_url))
}

/// Whether the guard would break Git LFS. Unless its server is configured, LFS derives the server from the push URL,
/// and it cannot read one that starts with `abcd::`.
pub fn breaks_lfs(remote_config: &RemoteConfig<'_>, hooks: &Hooks<'_>) -> bool {
    let RemoteConfig { config, remote } = remote_config;
    let server_keys = ["lfs.url", "lfs.pushurl", &remote.key("lfsurl"), &remote.key("lfspushurl")];
    hooks.uses_lfs() && server_keys.iter().all(|key| config.get(key).is_none())
}

/// Whether `remote`, in the current directory's repository, had a push URL before the guard was set up. The answer is
/// no if that cannot be found out.
///
/// Git applies `pushInsteadOf` to a remote's URL, but not to its push URL. `git-remote-abcd` asks this so that it can
/// push to the same place as git did without the guard.
pub fn had_push_url(remote: &OsStr) -> bool {
    let Some(name) = remote.to_str() else { return false };
    has_users_own_push_url(name).unwrap_or(false)
}

fn has_users_own_push_url(remote_name: &str) -> Result<bool> {
    let repo = Repo::discover(&Runner::default(), ".".as_ref())?;
    let remote = Remote::named(remote_name)?;
    let journal = Journal::load(&repo)?;
    let has_push_url = repo.config()?.get(&remote.key(PUSH_URL)).is_some();
    Ok(has_push_url && !journal.added_push_url_to(&remote)?)
}
