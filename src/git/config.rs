//! Reading and changing git's configuration. Git itself does the reading, because git2 knows neither `git -c` nor every
//! kind of include.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::command::Git;
use super::remote::Remote;
use super::repo::Repo;
use super::runner::Runner;
use crate::error::Result;
use crate::sys::sharing::SharedPermissions;

/// One value of one key.
#[derive(Serialize, Deserialize)]
struct Entry {
    /// Where the value is set: `system`, `global`, `local` and so on.
    scope: String,
    key: String,
    value: String,
}

/// Every setting, in the order in which git read them. Where a key has several values, the last one is in force.
///
/// Look keys up as git lists them, with the section and the name in lower case: `core.sshcommand`.
#[derive(Serialize, Deserialize)]
pub struct Config(Vec<Entry>);

impl Config {
    /// Parses the fields of `git config --list --show-scope -z`. Each scope is followed by a key, a newline and a
    /// value.
    pub(super) fn parse(fields: &[String]) -> Self {
        let entries = fields.chunks_exact(2).map(|pair| {
            let scope = pair[0].clone();
            let setting = &pair[1];
            // A key without `=` is git's short way to write true.
            let (key, value) = setting.split_once('\n').unwrap_or((setting, "true"));
            Entry { scope, key: key.to_owned(), value: value.to_owned() }
        });
        Self(entries.collect())
    }

    /// Parses a text in the syntax of git's config files, without following its includes.
    ///
    /// If the text has a syntax error, the inner error is the number of the line. The outer error is any other failure.
    pub fn parse_text(runner: &Runner, text: &str) -> Result<std::result::Result<Self, String>> {
        let git = Git::new(runner, ["config", "--file", "-", "--no-includes", "--list", "--show-scope", "-z"]);
        let error = match git.outside_any_repository().stdin(text).fields() {
            Ok(fields) => return Ok(Ok(Self::parse(&fields))),
            Err(error) => error,
        };
        let Some((_, rest)) = error.git_said().split_once("bad config line ") else { return Err(error) };
        let line_number = rest.split(' ').next().unwrap_or_default();
        Ok(Err(line_number.to_owned()))
    }

    /// Overrides a key in memory only. [`Repo::edit_config`] changes the file.
    pub fn set(&mut self, key: &str, value: &str) {
        self.0.push(Entry { scope: String::new(), key: key.to_owned(), value: value.to_owned() });
    }

    /// Lists each key once, in the order in which they first appear.
    pub fn keys(&self) -> Vec<&str> {
        let mut seen = HashSet::new();
        self.0.iter().map(|setting| setting.key.as_str()).filter(|key| seen.insert(*key)).collect()
    }

    /// Lists the keys and values to add to `other`, in order, so that it has every value of this config and the same
    /// ones in force.
    pub(super) fn missing_from(&self, other: &Self) -> Vec<(&str, &str)> {
        let present: HashSet<_> = other.0.iter().map(|entry| (&entry.key, &entry.value)).collect();
        let mut missing: Vec<(&str, &str)> = Vec::new();
        for Entry { key, value, .. } in &self.0 {
            let overrides_missing = missing.iter().any(|(earlier, _)| earlier == key);
            let is_include = key.starts_with("include");
            if !is_include && (overrides_missing || !present.contains(&(key, value))) {
                missing.push((key, value));
            }
        }
        missing
    }

    /// Lists the hooks that are defined in config, each as its section `hook.<name>`.
    pub(super) fn hook_sections(&self) -> Vec<&str> {
        let hook_keys = self.keys().into_iter().filter(|key| key.starts_with("hook."));
        hook_keys.filter_map(|key| key.strip_suffix(".event")).collect()
    }

    pub fn has_key_ending(&self, end: &str) -> bool {
        self.0.iter().any(|setting| setting.key.ends_with(end))
    }

    /// Returns where the value in force is set: `global`, `local` and so on.
    pub fn scope(&self, key: &str) -> Option<&str> {
        self.last(key).map(|setting| setting.scope.as_str())
    }

    /// Lists every value of a key, in order. Empty values are included.
    pub fn all<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let key = key.to_owned();
        self.0.iter().filter(move |setting| setting.key == key).map(|setting| setting.value.as_str())
    }

    fn last(&self, key: &str) -> Option<&Entry> {
        self.0.iter().rfind(|setting| setting.key == key)
    }

    /// Returns the value in force. An empty value counts as unset.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.last(key).map(|setting| setting.value.as_str()).filter(|value| !value.is_empty())
    }

    /// Whether the value in force comes from the repository's own file.
    pub fn is_local(&self, key: &str) -> bool {
        self.scope(key) == Some("local")
    }

    /// Parses a boolean as git does, so that `yes`, `on` and `1` are all true.
    pub fn parse_bool(value: &str) -> Option<bool> {
        git2::Config::parse_bool(value).ok()
    }

    /// Quotes a value so that it can be written to a config file.
    pub(super) fn quote(value: &str) -> String {
        format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
    }

    /// Returns the file permissions that `core.sharedRepository` asks for, if any.
    pub(super) fn sharing(&self) -> Option<SharedPermissions> {
        SharedPermissions::parse(self.get("core.sharedrepository")?)
    }

    /// Rewrites `url` by the rules `url.<base>.<kind> = <prefix>`, where `kind` is `insteadof` or `pushinsteadof`. As
    /// in git, the longest matching prefix is replaced by its base. Returns `None` if no rule matches.
    pub(super) fn rewritten(&self, url: &str, kind: &str) -> Option<String> {
        let matching_rules = self.0.iter().filter_map(|entry| {
            let base = entry.key.strip_prefix("url.")?.strip_suffix(kind)?.strip_suffix('.')?;
            let rest_of_url = url.strip_prefix(entry.value.as_str())?;
            Some((base, rest_of_url))
        });
        let (base, rest_of_url) = matching_rules.min_by_key(|(_, rest_of_url)| rest_of_url.len())?;
        Some(format!("{base}{rest_of_url}"))
    }

    /// Lists the names of the remotes that have a URL, sorted.
    pub fn remotes(&self) -> Vec<&str> {
        let mut names: Vec<&str> =
            self.0.iter().filter_map(|setting| setting.key.strip_prefix("remote.")?.strip_suffix(".url")).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Whether a plain `git fetch` from the remote fetches every branch. It does not in a single-branch clone.
    pub fn fetches_every_branch(&self, remote: &Remote) -> bool {
        let refspecs = Vec::from_iter(self.all(&remote.key("fetch")));
        let fetches_all = |refspec: &&str| maps_prefix(refspec, &Remote::head(""), &remote.tracking(""));
        refspecs.iter().any(fetches_all) && !refspecs.iter().any(|refspec| refspec.starts_with('^'))
    }

    /// Whether a plain `git fetch` from the remote fetches every reservation branch to its usual remote-tracking ref.
    pub fn fetch_covers_view(&self, remote: &Remote) -> bool {
        let source_prefix = Remote::head(Remote::PREFIX);
        let destination_prefix = remote.view_prefix();
        let refspecs = Vec::from_iter(self.all(&remote.key("fetch")));
        let is_excluded = refspecs.iter().any(|refspec| may_exclude(refspec, &source_prefix));
        !is_excluded && refspecs.iter().any(|refspec| maps_prefix(refspec, &source_prefix, &destination_prefix))
    }
}

/// Whether `refspec` is a negative refspec that may keep some reservation branch from being fetched. The full names of
/// those branches start with `prefix`.
fn may_exclude(refspec: &str, prefix: &str) -> bool {
    let Some(pattern) = refspec.strip_prefix('^') else { return false };
    let Some((start, end)) = pattern.split_once('*') else { return pattern.starts_with(prefix) };
    // Ids usually end in a digit. A pattern for another ending, such as `*-wip`, is meant for other branches.
    let is_for_other_branches = end.ends_with(|c: char| !c.is_ascii_digit());
    (prefix.starts_with(start) || start.starts_with(prefix)) && !is_for_other_branches
}

/// Whether `refspec` fetches every ref that starts with `source_prefix` to the same name under `destination_prefix`.
/// For example, `+refs/heads/*:refs/remotes/origin/*` does that for `refs/heads/a/` and `refs/remotes/origin/a/`.
fn maps_prefix(refspec: &str, source_prefix: &str, destination_prefix: &str) -> bool {
    let Some((source, destination)) = refspec.trim_start_matches('+').split_once(':') else { return false };
    let Some(source) = source.strip_suffix('*') else { return false };
    let Some(destination) = destination.strip_suffix('*') else { return false };
    let matched_by_star = source_prefix.strip_prefix(source);
    matched_by_star.is_some() && matched_by_star == destination_prefix.strip_prefix(destination)
}

/// A change to one key in this clone's own config file.
pub enum ConfigEdit<'a> {
    /// Makes this the key's value.
    Set(&'a str),
    /// Adds this value, and keeps the others that the key has.
    Add(&'a str),
    /// Removes every line that gives the key this value.
    Remove(&'a str),
}

impl Repo {
    /// Changes this clone's own config file. A config that has already been read does not show the change: use
    /// [`Self::reopened`] for that.
    pub fn edit_config(&self, key: &str, edit: ConfigEdit<'_>) -> Result<()> {
        let git = self.git(["config", "--local"]);
        match edit {
            ConfigEdit::Set(value) => git.args(["--", key, value]).run(),
            ConfigEdit::Add(value) => git.args(["--add", "--", key, value]).run(),
            ConfigEdit::Remove(value) => git.args(["--fixed-value", "--unset-all", "--", key, value]).run(),
        }
    }
}

/// Sets a key for all of the user's repositories.
pub fn set_global(key: &str, value: &str) -> Result<()> {
    Git::new(&Runner::default(), ["config", "--global", "--replace-all", "--", key, value]).run()
}
