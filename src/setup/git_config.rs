//! Making and undoing the edits to a clone's git config: the choice of remote, the fetch refspec, the guard, and the
//! pre-push hook where it cannot be a file. Each edit is recorded in the [`Journal`].

use super::SetupReport;
use super::guard::{self, HELPER, PROTOCOL_KEY};
use super::shim;
use crate::error::{OnFile, Result};
use crate::git::remote_config::{FETCH, GUARD_PREFIX, PUSH_URL, RemoteConfig};
use crate::git::{CONFIG_HOOK, ConfigEdit, Journal, REMOTE_KEY, Remote, Repo, Undo};
use crate::sys::files;
use crate::sys::paths::RealPath;

/// What `install` is to put in git config, in addition to the fetch refspec.
pub struct WantedConfig {
    /// Whether to save the remote as `abcd.remote`, because the user named it with `--remote`.
    pub choose_remote: bool,
    /// The `abcd::` push URL to set, if the guard is wanted and not in place yet.
    pub guard_url: Option<String>,
    /// Whether pushes will go through the guard, whoever set it up.
    pub is_guarded: bool,
    /// Whether to add the pre-push check as a hook in config.
    pub add_config_hook: bool,
}

/// Adds what git config lacks, and saves the journal.
pub fn install(repo: &Repo, wanted: &WantedConfig, mut journal: Journal, changes: &mut SetupReport) -> Result<()> {
    let config = RemoteConfig::of(repo)?;
    let before = read_config_file(repo)?;
    let is_first_edit = !journal.has_config_changes();
    journal.set_remote(config.remote);

    // If one edit fails, the earlier ones must still be recorded, so that `uninstall` can undo them.
    let edited = make_edits(repo, wanted, &mut journal, changes);

    let after = read_config_file(repo)?;
    if after != before {
        // The undo leads back to the file from before the first install. If somebody else has edited the file since
        // the last install, that original is lost, and `uninstall` only removes our keys.
        let original =
            if is_first_edit { Some(before) } else { journal.undo.take().and_then(|undo| undo.apply(&before)) };
        journal.undo = original.map(|original| Undo::new(&original, &after));
    }
    if changes.dry_run || changes.changes.is_empty() || journal == Journal::default() {
        return edited;
    }
    edited.and(journal.save(repo))
}

fn make_edits(repo: &Repo, wanted: &WantedConfig, journal: &mut Journal, changes: &mut SetupReport) -> Result<()> {
    if wanted.choose_remote {
        choose_remote(repo, journal, changes)?;
    }
    add_refspec(repo, journal, changes)?;
    if let Some(url) = &wanted.guard_url {
        set_guard_url(repo, url, journal, changes)?;
    }
    if wanted.is_guarded && repo.config()?.get(PROTOCOL_KEY).is_none() {
        changes.make(format!("set {PROTOCOL_KEY} to always"), || {
            repo.edit_config(PROTOCOL_KEY, ConfigEdit::Set("always"))
        })?;
        journal.allowed_protocol = true;
    }
    if wanted.add_config_hook {
        changes.make(format!("add the pre-push hook to git config, as {CONFIG_HOOK}"), || add_config_hook(repo))?;
        journal.added_hook = true;
    }

    Ok(())
}

/// Sets `abcd.remote`, and remembers the value that this clone had before the first time.
fn choose_remote(repo: &Repo, journal: &mut Journal, changes: &mut SetupReport) -> Result<()> {
    let RemoteConfig { config, remote } = RemoteConfig::of(repo)?;
    let chosen = config.get(REMOTE_KEY);
    if chosen == Some(remote.name()) {
        return Ok(());
    }
    if !journal.chose_remote {
        journal.chose_remote = true;
        journal.remote_before = if config.is_local(REMOTE_KEY) { chosen.map(str::to_owned) } else { None };
    }
    changes
        .make(format!("set abcd.remote to {remote}"), || repo.edit_config(REMOTE_KEY, ConfigEdit::Set(remote.name())))
}

/// Adds the fetch refspec for the reservations if a plain `git fetch` would miss them, as in a single-branch clone.
fn add_refspec(repo: &Repo, journal: &mut Journal, changes: &mut SetupReport) -> Result<()> {
    let config = RemoteConfig::of(repo)?;
    if let Some(glob) = glob_that_excludes_reservations(&config) {
        changes.to_do.push(format!(
            "the refspec ^{glob} keeps reservations out of a plain `git fetch`; remove it with `git config --edit`, \
             then install again"
        ));
    } else if !config.config.fetch_covers_view(config.remote) {
        let refspec = config.remote.view_refspec();
        changes.make(format!("add the fetch refspec {refspec}"), || {
            repo.edit_config(&config.remote.key(FETCH), ConfigEdit::Add(&refspec))
        })?;
        journal.added_refspec = true;
    }
    Ok(())
}

/// Finds a negative refspec, such as `^refs/heads/abcd-*`, that would win over any refspec that we add.
fn glob_that_excludes_reservations<'a>(config: &RemoteConfig<'a>) -> Option<&'a str> {
    let prefix = Remote::head(Remote::PREFIX);
    config.all(FETCH).filter_map(|refspec| refspec.strip_prefix('^')).find(|glob| {
        let excludes_some = glob.starts_with(&prefix);
        let excludes_all = glob.strip_suffix('*').is_some_and(|start| prefix.starts_with(start));
        excludes_some || excludes_all
    })
}

fn set_guard_url(repo: &Repo, url: &str, journal: &mut Journal, changes: &mut SetupReport) -> Result<()> {
    let config = RemoteConfig::of(repo)?;
    let remote = config.remote;
    // A stale push URL is one that an earlier install added, so there is nothing of the user's to put back.
    let has_users_push_url = config.get(PUSH_URL).is_some() && !guard::is_stale(repo)?;
    journal.changed_push_url = has_users_push_url;
    journal.added_push_url = !has_users_push_url;
    journal.added_url = journal.added_push_url.then(|| url.to_owned());
    changes.make(format!("set {remote}'s push URL to {url}"), || {
        repo.edit_config(&remote.key(PUSH_URL), ConfigEdit::Set(url))
    })
}

/// Returns the keys and values that make the pre-push check a hook in config. The command comes first, because git
/// refuses a hook that has an event and no command.
fn config_hook_settings() -> [(String, String); 2] {
    [
        (format!("{CONFIG_HOOK}.command"), format!("{} --", shim::launcher_path())),
        (format!("{CONFIG_HOOK}.event"), "pre-push".to_owned()),
    ]
}

fn add_config_hook(repo: &Repo) -> Result<()> {
    for (key, value) in config_hook_settings() {
        repo.edit_config(&key, ConfigEdit::Set(&value))?;
    }
    Ok(())
}

/// Undoes the edits that the journal records, and deletes the journal's file. A value that the user has changed since
/// is left alone.
///
/// Returns a journal of what is still to undo, none of which is in git config. `install` continues with that when it
/// switches to another remote.
pub fn uninstall(repo: &Repo, journal: Journal, changes: &mut SetupReport) -> Result<Journal> {
    let remote = journal.remote()?;
    let before = read_config_file(repo)?;
    let config = RemoteConfig { config: repo.config()?, remote: &remote };

    undo_choice_of_remote(repo, &config, &journal, changes)?;
    let refspec = remote.view_refspec();
    if journal.added_refspec && config.has_refspec(&refspec) {
        changes.make(format!("remove the fetch refspec {refspec}"), || {
            repo.edit_config(&remote.key(FETCH), ConfigEdit::Remove(&refspec))
        })?;
    }
    remove_guard_url(repo, &config, &journal, changes)?;
    if journal.allowed_protocol {
        changes.make(format!("remove {PROTOCOL_KEY}"), || remove_if_unchanged(repo, PROTOCOL_KEY, "always"))?;
    }
    if journal.added_hook {
        changes.make(format!("remove {CONFIG_HOOK} from git config"), || remove_config_hook(repo))?;
    }

    let remaining = journal.without_config_changes();
    if changes.dry_run {
        return Ok(remaining);
    }
    // Git reformats the lines that it edits, so the user's own spacing has to come back from the journal.
    if let Some(original) = journal.undo.and_then(|undo| undo.apply(&before)) {
        write_config_file(repo, &original)?;
    }
    files::remove(&repo.install_journal())?;
    // The directory stays if anything else is in it.
    let _ = std::fs::remove_dir(repo.shared_state());
    Ok(remaining)
}

/// Gives `abcd.remote` the value that it had before `install --remote`, or removes it if it had none.
fn undo_choice_of_remote(
    repo: &Repo,
    config: &RemoteConfig<'_>,
    journal: &Journal,
    changes: &mut SetupReport,
) -> Result<()> {
    let RemoteConfig { config, remote } = config;
    let is_unchanged = config.is_local(REMOTE_KEY) && config.get(REMOTE_KEY) == Some(remote.name());
    if !journal.chose_remote || !is_unchanged {
        return Ok(());
    }
    let edit = match &journal.remote_before {
        Some(earlier) => ConfigEdit::Set(earlier),
        None => ConfigEdit::Remove(remote.name()),
    };
    changes.make(format!("take back the choice of {remote} as abcd.remote"), || repo.edit_config(REMOTE_KEY, edit))
}

/// Takes the guard off the push URL. If the user set up the guard by hand, this tells them how to remove it.
fn remove_guard_url(
    repo: &Repo,
    config: &RemoteConfig<'_>,
    journal: &Journal,
    changes: &mut SetupReport,
) -> Result<()> {
    let Some(url) = config.get(PUSH_URL) else { return Ok(()) };
    let Some(plain_url) = url.strip_prefix(GUARD_PREFIX) else { return Ok(()) };
    let remote = config.remote;
    let key = remote.key(PUSH_URL);
    if journal.changed_push_url {
        changes.make(format!("set {remote}'s push URL back to {plain_url}"), || {
            repo.edit_config(&key, ConfigEdit::Set(plain_url))
        })?;
    } else if journal.added_push_url {
        changes
            .make(format!("remove {remote}'s guarded push URL"), || repo.edit_config(&key, ConfigEdit::Remove(url)))?;
    } else {
        changes.to_do.push(format!(
            "{remote}'s push URL was not set by install, and still needs {HELPER}; take abcd:: off it with \
             `git config --edit`"
        ));
    }
    Ok(())
}

/// Removes the hook's keys in reverse order, so that its event is never there without its command.
fn remove_config_hook(repo: &Repo) -> Result<()> {
    for (key, value) in config_hook_settings().iter().rev() {
        remove_if_unchanged(repo, key, value)?;
    }
    Ok(())
}

/// Removes `key` if it still has the value that `install` gave it.
fn remove_if_unchanged(repo: &Repo, key: &str, value: &str) -> Result<()> {
    if repo.config()?.get(key) == Some(value) {
        repo.edit_config(key, ConfigEdit::Remove(value))?;
    }
    Ok(())
}

fn read_config_file(repo: &Repo) -> Result<Vec<u8>> {
    Ok(files::read(&repo.common_dir.join("config"))?.unwrap_or_default())
}

/// Replaces the config file's content. The file keeps its mode, and a symlink to it stays a symlink.
fn write_config_file(repo: &Repo, content: &[u8]) -> Result<()> {
    let path = repo.common_dir.join("config");
    let real_path = path.real_path().on_file("find", &path)?;
    files::replace(&real_path, content, files::mode(&real_path)?)
}
