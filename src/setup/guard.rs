//! The guard, which `install --guard` sets up by changing the remote's push URL to `abcd::<url>`.
//!
//! Git then sends each push through `git-remote-abcd`. That applies the rules of the pre-push hook, and unlike the hook
//! it cannot be skipped with `--no-verify`. This file only decides; `git_config.rs` makes the edits.

use super::hooks::Hooks;
use crate::error::{Code, Error, Result};
use crate::git::remote_config::{GUARD_PREFIX, PUSH_URL, RemoteConfig, URL, is_guarded};
use crate::git::{Journal, Relay, Repo};
use crate::sys::search_path::on_path;
use crate::workspace::Checkout;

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

/// Whether `--guard` copied the remote's URL into the push URL, and the remote's URL has changed since. Pushes then go
/// to the new URL, but git still prints the old one.
pub fn is_stale(repo: &Repo) -> Result<bool> {
    let config = RemoteConfig::of(repo)?;
    let copied_url = config.get(PUSH_URL).and_then(|url| url.strip_prefix(GUARD_PREFIX));
    let current_url = config.get(URL).map(Relay::without_credentials);
    Ok(Journal::load(repo)?.is_push_url_a_copy(&config)? && current_url.as_deref() != copied_url)
}

/// Whether the guard would break Git LFS. Unless its server is configured, LFS derives the server from the push URL,
/// and it cannot read one that starts with `abcd::`.
pub fn breaks_lfs(remote_config: &RemoteConfig<'_>, hooks: &Hooks<'_>) -> bool {
    let RemoteConfig { config, remote } = remote_config;
    let server_keys = ["lfs.url", "lfs.pushurl", &remote.key("lfsurl"), &remote.key("lfspushurl")];
    hooks.uses_lfs() && server_keys.iter().all(|key| config.get(key).is_none())
}
