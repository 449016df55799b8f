//! Git's configuration, as git itself resolves it: git2 knows neither `git -c` nor every include.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::command::Git;
use super::remote::Remote;
use super::repo::Repo;
use super::runner::Runner;
use crate::error::Result;
use crate::sys::sharing::SharedPermissions;

#[derive(Serialize, Deserialize)]
struct Entry {
    scope: String,
    key: String,
    value: String,
}

/// Keys are asked for as git lists them: section and name in lower case.
#[derive(Serialize, Deserialize)]
pub struct Config(Vec<Entry>);

impl Config {
    /// Reads the fields of `git config --list --show-scope -z`.
    pub(super) fn parse(fields: &[String]) -> Self {
        let settings = fields.chunks_exact(2).map(|pair| {
            // A key without `=` is git's short way to write true.
            let (key, value) = pair[1].split_once('\n').unwrap_or((&pair[1], "true"));
            Entry { scope: pair[0].clone(), key: key.to_owned(), value: value.to_owned() }
        });
        Self(settings.collect())
    }

    /// Reads a text in git's syntax, and no file that it includes. The error is the line at fault.
    pub fn parse_text(runner: &Runner, text: &str) -> Result<std::result::Result<Self, String>> {
        let git = Git::new(runner, ["config", "--file", "-", "--no-includes", "--list", "--show-scope", "-z"]);
        match git.outside_any_repository().stdin(text).fields() {
            Ok(fields) => Ok(Ok(Self::parse(&fields))),
            Err(said) => {
                let line = said.git_said().split_once("bad config line ").and_then(|(_, rest)| rest.split(' ').next());
                line.map(|line| Err(line.to_owned())).ok_or(said.clone())
            }
        }
    }

    pub fn set(&mut self, key: &str, value: &str) {
        self.0.push(Entry { scope: String::new(), key: key.to_owned(), value: value.to_owned() });
    }

    /// Each key once, in order.
    pub fn keys(&self) -> Vec<&str> {
        let mut seen = HashSet::new();
        self.0.iter().map(|setting| setting.key.as_str()).filter(|key| seen.insert(*key)).collect()
    }

    /// Lists the hooks that are defined in config, each as its section `hook.<name>`.
    pub(super) fn hook_sections(&self) -> Vec<&str> {
        let hook_keys = self.keys().into_iter().filter(|key| key.starts_with("hook."));
        hook_keys.filter_map(|key| key.strip_suffix(".event")).collect()
    }

    pub fn has_key_ending(&self, end: &str) -> bool {
        self.0.iter().any(|setting| setting.key.ends_with(end))
    }

    /// Where the value in force is set: `global`, `local` and so on.
    pub fn scope(&self, key: &str) -> Option<&str> {
        self.last(key).map(|setting| setting.scope.as_str())
    }

    pub fn all<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let key = key.to_owned();
        self.0.iter().filter(move |setting| setting.key == key).map(|setting| setting.value.as_str())
    }

    fn last(&self, key: &str) -> Option<&Entry> {
        self.0.iter().rfind(|setting| setting.key == key)
    }

    /// The value in force. An empty one unsets the key.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.last(key).map(|setting| setting.value.as_str()).filter(|value| !value.is_empty())
    }

    /// Whether the value in force comes from the repository's own file.
    pub fn is_local(&self, key: &str) -> bool {
        self.scope(key) == Some("local")
    }

    /// Git's reading of `yes`, `on`, `1` and their like.
    pub fn parse_bool(value: &str) -> Option<bool> {
        git2::Config::parse_bool(value).ok()
    }

    /// Writes a value as it must stand in a config file.
    pub(super) fn quote(value: &str) -> String {
        format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
    }

    pub(super) fn sharing(&self) -> Option<SharedPermissions> {
        SharedPermissions::parse(self.get("core.sharedrepository")?)
    }

    /// `url` after the longest rule of this kind, `insteadof` or `pushinsteadof`, if any matches.
    pub(super) fn rewritten(&self, url: &str, kind: &str) -> Option<String> {
        let rules = self.0.iter().filter_map(|Entry { key, value, .. }| {
            Some((url.strip_prefix(value.as_str())?, key.strip_prefix("url.")?.strip_suffix(kind)?.strip_suffix('.')?))
        });
        rules.min_by_key(|(rest, _)| rest.len()).map(|(rest, base)| format!("{base}{rest}"))
    }

    pub fn remotes(&self) -> Vec<&str> {
        let mut names: Vec<&str> =
            self.0.iter().filter_map(|setting| setting.key.strip_prefix("remote.")?.strip_suffix(".url")).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    pub fn is_partial_clone(&self, remote: &Remote) -> bool {
        self.get("extensions.partialclone").is_some()
            || self.get(&remote.key("promisor")).and_then(Self::parse_bool) == Some(true)
    }

    /// Whether a plain fetch from the remote brings every reservation into the view.
    pub fn fetch_covers_view(&self, remote: &Remote) -> bool {
        let (source, destination, key) = (&*Remote::head(Remote::PREFIX), &*remote.view_prefix(), remote.key("fetch"));
        let below = |name: &'_ str, glob: &str| Some(name.strip_prefix(glob.strip_suffix('*')?)?.to_owned());
        let refspecs = || self.all(&key);
        let may_exclude = |glob: &str| match glob.split_once('*') {
            // A pattern for some ending, such as `*-wip`, is meant for other branches.
            Some((start, end)) => {
                (source.starts_with(start) || start.starts_with(source))
                    && !end.ends_with(|c: char| !c.is_ascii_digit())
            }
            None => glob.starts_with(source),
        };
        let excluded = refspecs().filter_map(|refspec| refspec.strip_prefix('^')).any(may_exclude);
        !excluded
            && refspecs()
                .filter_map(|refspec| refspec.trim_start_matches('+').split_once(':'))
                .any(|(from, to)| below(source, from).is_some_and(|rest| Some(rest) == below(destination, to)))
    }
}

/// A change to one key in this clone's own config file.
pub enum ConfigEdit<'a> {
    Set(&'a str),
    Add(&'a str),
    /// Takes out the lines that have this value.
    Remove(&'a str),
}

impl Repo {
    pub fn edit_config(&self, key: &str, edit: ConfigEdit<'_>) -> Result<()> {
        let (flags, value): (&[&str], _) = match edit {
            ConfigEdit::Set(value) => (&[], value),
            ConfigEdit::Add(value) => (&["--add"], value),
            ConfigEdit::Remove(value) => (&["--fixed-value", "--unset-all"], value),
        };
        self.git(["config", "--local"]).args(flags).args(["--", key, value]).run()
    }
}

/// Sets a key for all of the user's repositories.
pub fn set_global(key: &str, value: &str) -> Result<()> {
    Git::new(&Runner::default(), ["config", "--global", "--replace-all", "--", key, value]).run()
}
