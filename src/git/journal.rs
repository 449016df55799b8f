//! The record of what `install` changed in a clone, which lets `uninstall` undo that and nothing else.

use serde::{Deserialize, Serialize};

use super::remote_config::{GUARD_PREFIX, PUSH_URL, RemoteConfig};
use super::undo::Undo;
use crate::error::{OnFile, Result};
use crate::git::{Config, Remote, Repo};
use crate::sys::files;

/// What `install` did to this clone. It is stored as JSON, so the names must not change.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Journal {
    /// Whether the hooks directory had to be created.
    pub made_hooks_dir: bool,
    /// The remote that the other fields are about. `None` means origin.
    remote: Option<String>,
    /// Whether `--remote` set `abcd.remote`.
    pub chose_remote: bool,
    /// The value that `abcd.remote` had in this clone's own config before `--remote` first set it.
    pub remote_before: Option<String>,
    /// Whether the fetch refspec for the reservations was added.
    pub added_refspec: bool,
    /// Whether `--guard` added a push URL to a remote that had none.
    pub added_push_url: bool,
    /// The push URL that `--guard` added. A journal from before 0.4.0 lacks it.
    pub added_url: Option<String>,
    /// Whether `--guard` put `abcd::` in front of a push URL that the user had set.
    pub changed_push_url: bool,
    /// Whether the pre-push check was added to git config as a hook.
    pub added_hook: bool,
    /// Whether git was told to allow the guard's `abcd::` protocol.
    pub allowed_protocol: bool,
    /// How to restore the config file's exact bytes.
    #[serde(rename = "undo_by_line", alias = "undo")]
    pub undo: Option<Undo>,
}

impl Journal {
    /// Reads the clone's journal. A clone without the file gets an empty journal.
    pub fn load(repo: &Repo) -> Result<Self> {
        let path = repo.install_journal();
        let Some(bytes) = files::read(&path)? else { return Ok(Self::default()) };
        let mut journal: Self = serde_json::from_slice(&bytes).map_err(std::io::Error::from).on_file("read", &path)?;
        let config = repo.config()?;
        let remote_exists = config.remotes().contains(&journal.remote()?.name());
        if !remote_exists && let Some(renamed) = journal.find_renamed_remote(config) {
            journal.remote = Some(renamed.name().to_owned());
        }
        Ok(journal)
    }

    /// Finds the remote after a `git remote rename`, which moves our refspec and the guard to the new name.
    fn find_renamed_remote(&self, config: &Config) -> Option<Remote> {
        let has_our_config = |remote: &Remote| {
            let remote_config = RemoteConfig { config, remote };
            let has_refspec = remote_config.has_refspec(&remote.view_refspec());
            let has_guard = remote_config.get(PUSH_URL).is_some_and(|url| url.starts_with(GUARD_PREFIX));
            (self.added_refspec && has_refspec) || (self.has_guard() && has_guard)
        };
        config.remotes().into_iter().filter_map(|name| Remote::named(name).ok()).find(has_our_config)
    }

    pub fn save(&self, repo: &Repo) -> Result<()> {
        files::replace(&repo.install_journal(), serde_json::json!(self).to_string().as_bytes(), files::PRIVATE)
    }

    /// Returns the remote whose config `install` changed.
    pub fn remote(&self) -> Result<Remote> {
        match &self.remote {
            Some(name) => Remote::named(name),
            None => Ok(Remote::default()),
        }
    }

    pub fn set_remote(&mut self, remote: &Remote) {
        self.remote = if *remote == Remote::default() { None } else { Some(remote.name().to_owned()) };
    }

    /// Whether `install` set up the guard.
    pub fn has_guard(&self) -> bool {
        self.added_push_url || self.changed_push_url
    }

    /// Whether a remote's push URL is only the copy of its URL that `--guard` made. Such a push URL stands for the
    /// remote's URL, even after `git remote set-url` has changed that.
    pub fn is_push_url_a_copy(&self, config: &RemoteConfig<'_>) -> Result<bool> {
        let Some(push_url) = config.get(PUSH_URL).filter(|url| url.starts_with(GUARD_PREFIX)) else { return Ok(false) };
        let is_as_added = self.added_url.as_ref().is_none_or(|added| added == push_url);
        Ok(self.added_push_url && is_as_added && config.all(PUSH_URL).count() == 1 && self.remote()? == *config.remote)
    }

    /// Whether `install` has changed anything in git config.
    pub fn has_config_changes(&self) -> bool {
        self.added_refspec || self.has_guard() || self.chose_remote || self.added_hook || self.allowed_protocol
    }

    /// Returns the journal as it is once the changes to git config have been undone.
    pub fn without_config_changes(&self) -> Self {
        Self { made_hooks_dir: self.made_hooks_dir, ..Self::default() }
    }
}
