//! Reading a remote's section of git config: its URLs and its fetch refspecs.

use crate::error::Result;
use crate::git::{Config, Remote, Repo};

/// The key `remote.<name>.fetch`.
pub const FETCH: &str = "fetch";
/// The key `remote.<name>.url`.
pub const URL: &str = "url";
/// The key `remote.<name>.pushurl`.
pub const PUSH_URL: &str = "pushurl";
/// Git hands a URL that starts with this to `git-remote-abcd`. `install --guard` puts it in front of the push URL.
pub const GUARD_PREFIX: &str = "abcd::";

/// The keys under `remote.<name>` for one remote.
pub struct RemoteConfig<'a> {
    pub config: &'a Config,
    pub remote: &'a Remote,
}

impl<'a> RemoteConfig<'a> {
    /// Returns the config of the remote that keeps the reservations.
    pub fn of(repo: &'a Repo) -> Result<Self> {
        Ok(Self { config: repo.config()?, remote: repo.remote()? })
    }

    /// Returns the value in force for a key such as [`URL`].
    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.config.get(&self.remote.key(key))
    }

    /// Lists every value of a key such as [`FETCH`].
    pub fn all(&self, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.config.all(&self.remote.key(key))
    }

    /// Returns the key that says where pushes go: [`PUSH_URL`] if it is set, and otherwise [`URL`].
    pub fn push_key(&self) -> &'static str {
        if self.get(PUSH_URL).is_some() { PUSH_URL } else { URL }
    }

    /// Whether `refspec` is one of the remote's fetch refspecs.
    pub fn has_refspec(&self, refspec: &str) -> bool {
        self.all(FETCH).any(|configured| configured == refspec)
    }
}

/// Whether every push to the remote that keeps the reservations goes through `git-remote-abcd`.
pub fn is_guarded(repo: &Repo) -> Result<bool> {
    let config = RemoteConfig::of(repo)?;
    let key = config.push_key();
    Ok(config.get(key).is_some() && config.all(key).all(|url| url.is_empty() || url.starts_with(GUARD_PREFIX)))
}
