//! The fetch refspec and the guarded push URL, with a journal that lets `uninstall` restore every byte.

use std::ffi::OsStr;

use serde::{Deserialize, Serialize};

use super::hooks::Hooks;
use super::undo::Undo;
use super::{Changes, shim};
use crate::error::{Code, Error, OnFile, Result};
use crate::git::Runner;
use crate::git::{CONFIG_HOOK, Config, ConfigEdit, REMOTE_KEY, Relay, Remote, Repo};
use crate::local::Checkout;
use crate::sys::files;
use crate::sys::search_path::on_path;

pub const GUARD: &str = "abcd::";
pub const HELPER: &str = "git-remote-abcd";
pub const FETCH: &str = "fetch";
const URL: &str = "url";
pub const PROTOCOL_KEY: &str = "protocol.abcd.allow";
pub const PUSH_URL: &str = "pushurl";

/// The command first, since git refuses an event that has none.
fn hook_settings() -> [(String, String); 2] {
    [
        (format!("{CONFIG_HOOK}.command"), format!("{} --", shim::launcher_path())),
        (format!("{CONFIG_HOOK}.event"), "pre-push".to_owned()),
    ]
}

/// The remote's own config: its URLs and refspecs.
pub struct RemoteConfig<'a> {
    config: &'a Config,
    remote: &'a Remote,
}

impl<'a> RemoteConfig<'a> {
    pub fn of(repo: &'a Repo) -> Result<Self> {
        Ok(Self { config: repo.config()?, remote: repo.remote()? })
    }

    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.config.get(&self.remote.key(name))
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.config.all(&self.remote.key(name))
    }

    /// The key that says where pushes go.
    fn push_key(&self) -> &'static str {
        if self.get(PUSH_URL).is_some() { PUSH_URL } else { URL }
    }
}

pub fn is_guarded(repo: &Repo) -> Result<bool> {
    let config = RemoteConfig::of(repo)?;
    let key = config.push_key();
    Ok(config.get(key).is_some() && config.all(key).all(|url| url.is_empty() || url.starts_with(GUARD)))
}

/// Whether `--guard` copied the remote's URL, and that has changed since: `git remote set-url` leaves the copy.
pub fn is_stale(repo: &Repo) -> Result<bool> {
    let config = RemoteConfig::of(repo)?;
    let copy = config.get(PUSH_URL).and_then(|url| url.strip_prefix(GUARD));
    let current = config.get(URL).map(Relay::without_credentials);
    let journal = Journal::load(repo)?;
    Ok(journal.added_push_url
        && journal.remote()? == *config.remote
        && copy.is_some_and(|copy| Some(copy) != current.as_deref()))
}

/// Git LFS derives its server from the push URL, and cannot read past `abcd::`.
pub fn lfs_breaks_under_guard(RemoteConfig { config, remote }: &RemoteConfig<'_>, hooks: &Hooks<'_>) -> bool {
    let keys = ["lfs.url", "lfs.pushurl", &remote.key("lfsurl"), &remote.key("lfspushurl")];
    hooks.uses_lfs() && keys.iter().all(|key| config.get(key).is_none())
}

/// The push URL that `--guard` sets, unless it is set already.
pub fn guard_url(checkout: &Checkout, hooks: &Hooks<'_>) -> Result<Option<String>> {
    let (config, remote) = (&RemoteConfig::of(&checkout.repo)?, checkout.remote()?);
    let decline = |why: &str, hint: &str| {
        Err(Error::new(Code::Setup, format!("--guard was not set up, and nothing was changed: {why}"), hint))
    };
    let key = if is_stale(&checkout.repo)? { URL } else { config.push_key() };
    match config.all(key).collect::<Vec<_>>().as_slice() {
        _ if is_guarded(&checkout.repo)? && key == config.push_key() => Ok(None),
        _ if on_path(HELPER).is_none() => {
            decline("git-remote-abcd is not on PATH, so every push would fail", "put it on PATH, beside git-abcd")
        }
        _ if lfs_breaks_under_guard(config, hooks) => decline(
            "this repository uses Git LFS, which cannot find its server from an abcd:: URL",
            "install without --guard, or first run `git config lfs.url <the Endpoint that git lfs env prints>`",
        ),
        _ if key == PUSH_URL && !checkout.repo.config()?.is_local(&remote.key(key)) => decline(
            &format!("{remote}'s push URL is set outside this clone's own config"),
            "put abcd:: in front of that URL yourself",
        ),
        [url] if key == PUSH_URL && Relay::without_credentials(url) != *url => decline(
            &format!("{remote}'s push URL holds a user name or password, which git would print on every push"),
            "take them out of it, and let a credential helper supply them",
        ),
        [url] => Ok(Some(format!("{GUARD}{}", Relay::without_credentials(url.trim_start_matches(GUARD))))),
        _ => decline(
            &format!("{remote} has several push URLs"),
            "put abcd:: in front of each yourself, with `git config --edit`",
        ),
    }
}

/// What `install` did to this clone.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Journal {
    pub made_hooks_dir: bool,
    /// The remote that the rest is about, if it is not origin.
    remote: Option<String>,
    /// Whether `--remote` set `abcd.remote`, and what this clone's config had for it before.
    chose_remote: bool,
    remote_before: Option<String>,
    added_refspec: bool,
    /// Whether `--guard` added a push URL, and whether it changed one.
    added_push_url: bool,
    changed_push_url: bool,
    /// Whether the gate was made a hook in config, and whether git was told to allow the guard's protocol.
    pub added_hook: bool,
    allowed_protocol: bool,
    /// Under a name that 0.1.0 does not know, since it would restore the file without the lines that were kept.
    #[serde(rename = "undo_by_line", alias = "undo")]
    undo: Option<Undo>,
}

/// What `install` is to put in git config, beside the refspec.
pub struct Wanted {
    pub choose_remote: bool,
    pub guard_url: Option<String>,
    pub guarded: bool,
    pub config_hook: bool,
}

/// Whether the URL that the helper was given for `remote` was a push URL before the guard came. Git applies no
/// `pushInsteadOf` to those.
pub fn had_push_url(remote: &OsStr) -> bool {
    let look = || {
        let repo = Repo::discover(&Runner::default(), ".".as_ref()).ok()?;
        let (remote, journal) = (Remote::named(remote.to_str()?).ok()?, Journal::load(&repo).ok()?);
        Some(
            repo.config().ok()?.get(&remote.key(PUSH_URL)).is_some()
                && !(journal.added_push_url && journal.remote().ok()? == remote),
        )
    };
    look().unwrap_or(false)
}

impl Journal {
    pub fn load(repo: &Repo) -> Result<Self> {
        let path = repo.install_journal();
        let Some(bytes) = files::read(&path)? else { return Ok(Self::default()) };
        let mut journal: Self = serde_json::from_slice(&bytes).map_err(std::io::Error::from).on_file("read", &path)?;
        let config = repo.config()?;
        // `git remote rename` takes the refspec and the guard along.
        if !config.remotes().contains(&journal.remote()?.name()) {
            let has_them = |remote: &Remote| {
                let own = RemoteConfig { config, remote };
                (journal.added_refspec && own.all(FETCH).any(|known| known == remote.view_refspec()))
                    || (journal.has_guard() && own.get(PUSH_URL).is_some_and(|url| url.starts_with(GUARD)))
            };
            let renamed = config.remotes().into_iter().filter_map(|name| Remote::named(name).ok()).find(has_them);
            journal.remote = renamed.map(|remote| remote.name().to_owned()).or(journal.remote);
        }
        Ok(journal)
    }

    pub fn remote(&self) -> Result<Remote> {
        self.remote.as_deref().map_or_else(|| Ok(Remote::default()), Remote::named)
    }

    pub fn has_guard(&self) -> bool {
        self.added_push_url || self.changed_push_url
    }

    fn config_now(repo: &Repo) -> Result<Vec<u8>> {
        Ok(files::read(&repo.common_dir.join("config"))?.unwrap_or_default())
    }

    pub fn install(
        mut self,
        repo: &Repo,
        Wanted { choose_remote, guard_url, guarded, config_hook }: Wanted,
        changes: &mut Changes,
    ) -> Result<()> {
        let (config, remote, before) = (RemoteConfig::of(repo)?, repo.remote()?, Self::config_now(repo)?);
        let (refspec, prefix) = (remote.view_refspec(), Remote::head(Remote::PREFIX));
        let untouched =
            !(self.added_refspec || self.has_guard() || self.chose_remote || self.added_hook || self.allowed_protocol);
        self.remote = (*remote != Remote::default()).then(|| remote.name().to_owned());
        let chosen = repo.config()?.get(REMOTE_KEY);
        if choose_remote && chosen != Some(remote.name()) {
            if !std::mem::replace(&mut self.chose_remote, true) {
                self.remote_before = chosen.filter(|_| config.config.is_local(REMOTE_KEY)).map(str::to_owned);
            }
            changes.make(format!("set abcd.remote to {remote}"), || {
                repo.edit_config(REMOTE_KEY, ConfigEdit::Set(remote.name()))
            })?;
        }
        let mut excluding = config.all(FETCH).filter_map(|known| known.strip_prefix('^'));
        if let Some(glob) = excluding.find(|glob| {
            glob.starts_with(&prefix) || glob.strip_suffix('*').is_some_and(|start| prefix.starts_with(start))
        }) {
            changes.to_do.push(format!(
                "the refspec ^{glob} keeps reservations out of a plain `git fetch`; remove it with `git config --edit`, then install again"
            ));
        } else if !repo.config()?.fetch_covers_view(remote) {
            changes.make(format!("add the fetch refspec {refspec}"), || {
                repo.edit_config(&remote.key(FETCH), ConfigEdit::Add(&refspec))
            })?;
            self.added_refspec = true;
        }
        if let Some(url) = guard_url {
            self.changed_push_url = config.get(PUSH_URL).is_some() && !is_stale(repo)?;
            self.added_push_url = !self.changed_push_url;
            changes.make(format!("set {remote}'s push URL to {url}"), || {
                repo.edit_config(&remote.key(PUSH_URL), ConfigEdit::Set(&url))
            })?;
        }
        // Under `git submodule foreach`, git refuses a protocol that it has not been told of.
        if guarded && repo.config()?.get(PROTOCOL_KEY).is_none() {
            changes.make(format!("set {PROTOCOL_KEY} to always"), || {
                repo.edit_config(PROTOCOL_KEY, ConfigEdit::Set("always"))
            })?;
            self.allowed_protocol = true;
        }
        if config_hook {
            let add =
                || hook_settings().iter().try_for_each(|(key, value)| repo.edit_config(key, ConfigEdit::Set(value)));
            changes.make(format!("add the pre-push hook to git config, as {CONFIG_HOOK}"), add)?;
            self.added_hook = true;
        }
        let after = Self::config_now(repo)?;
        if after != before {
            let first = if untouched { Some(before) } else { self.undo.take().and_then(|undo| undo.apply(&before)) };
            self.undo = first.map(|first| Undo::new(&first, &after));
        }
        if changes.dry_run || changes.changes.is_empty() || self == Self::default() {
            return Ok(());
        }
        files::replace(&repo.install_journal(), serde_json::json!(self).to_string().as_bytes(), files::PRIVATE)
    }

    /// Returns what is left to undo, which is nothing in git config.
    pub fn uninstall(self, repo: &Repo, changes: &mut Changes) -> Result<Self> {
        let (remote, now) = (&self.remote()?, Self::config_now(repo)?);
        let config = RemoteConfig { config: repo.config()?, remote };
        if self.chose_remote
            && config.config.is_local(REMOTE_KEY)
            && config.config.get(REMOTE_KEY) == Some(remote.name())
        {
            let edit = self.remote_before.as_deref().map_or(ConfigEdit::Remove(remote.name()), ConfigEdit::Set);
            changes.make(format!("take back the choice of {remote} as abcd.remote"), || {
                repo.edit_config(REMOTE_KEY, edit)
            })?;
        }
        let refspec = remote.view_refspec();
        let unset = |key: &str, value: &str| repo.edit_config(&remote.key(key), ConfigEdit::Remove(value));
        if self.added_refspec && config.all(FETCH).any(|known| known == refspec) {
            changes.make(format!("remove the fetch refspec {refspec}"), || unset(FETCH, &refspec))?;
        }
        if let Some((url, inner)) = config.get(PUSH_URL).and_then(|url| Some((url, url.strip_prefix(GUARD)?))) {
            if self.changed_push_url {
                changes.make(format!("set {remote}'s push URL back to {inner}"), || {
                    repo.edit_config(&remote.key(PUSH_URL), ConfigEdit::Set(inner))
                })?;
            } else if self.added_push_url {
                changes.make(format!("remove {remote}'s guarded push URL"), || unset(PUSH_URL, url))?;
            } else {
                changes.to_do.push(format!("{remote}'s push URL was not set by install, and still needs {HELPER}; take abcd:: off it with `git config --edit`"));
            }
        }
        let remove = |key: &str, value: &str| {
            if config.config.get(key) == Some(value) {
                repo.edit_config(key, ConfigEdit::Remove(value))
            } else {
                Ok(())
            }
        };
        if self.allowed_protocol {
            changes.make(format!("remove {PROTOCOL_KEY}"), || remove(PROTOCOL_KEY, "always"))?;
        }
        if self.added_hook {
            changes.make(format!("remove {CONFIG_HOOK} from git config"), || {
                hook_settings().iter().rev().try_for_each(|(key, value)| remove(key, value))
            })?;
        }
        let left = Self { made_hooks_dir: self.made_hooks_dir, ..Self::default() };
        if changes.dry_run {
            return Ok(left);
        }
        // Git rewrites the lines that it edits, so the user's own spacing comes back from the journal.
        if let Some(first) = self.undo.and_then(|undo| undo.apply(&now)) {
            let path = repo.common_dir.join("config");
            let path = path.canonicalize().on_file("find", &path)?;
            files::replace(&path, &first, files::mode(&path)?)?;
        }
        files::remove(&repo.install_journal())?;
        // It stays if it holds anything else.
        let _ = std::fs::remove_dir(repo.shared_state());

        Ok(left)
    }
}
