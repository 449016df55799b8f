//! Git's configuration, as git itself resolves it: git2 knows neither `git -c` nor every include.

use std::time::Duration;

use crate::error::{Code, Error, Result};
use crate::text::quoted;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const LONGEST_TIMEOUT: u64 = 86_400;

struct Setting {
    scope: String,
    key: String,
    value: String,
}

/// Keys are asked for as git lists them: section and name in lower case.
pub struct Config(Vec<Setting>);

impl Config {
    /// Reads the fields of `git config --list --show-scope -z`.
    pub(super) fn parse(fields: &[String]) -> Self {
        let settings = fields.chunks_exact(2).map(|pair| {
            // A key without `=` is git's short way to write true.
            let (key, value) = pair[1].split_once('\n').unwrap_or((&pair[1], "true"));
            Setting { scope: pair[0].clone(), key: key.to_owned(), value: value.to_owned() }
        });
        Self(settings.collect())
    }

    pub fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |setting| setting.key == key).map(|setting| setting.value.as_str())
    }

    fn last(&self, key: &str) -> Option<&Setting> {
        self.0.iter().rfind(|setting| setting.key == key)
    }

    /// The value in force. An empty one unsets the key.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.last(key).map(|setting| setting.value.as_str()).filter(|value| !value.is_empty())
    }

    /// Whether the value in force comes from the repository's own file.
    pub fn is_local(&self, key: &str) -> bool {
        self.last(key).is_some_and(|setting| setting.scope == "local")
    }

    pub fn flag(&self, key: &str) -> Result<bool> {
        self.get(key).map_or(Ok(false), |value| {
            git2::Config::parse_bool(value).map_err(|_| Self::malformed(key, value, "true or false"))
        })
    }

    /// The meaning of a key that takes one of a few words.
    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(value) = self.get(key) else { return Ok(None) };
        match choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(value)) {
            Some(&(_, meaning)) => Ok(Some(meaning)),
            None => Err(Self::malformed(
                key,
                value,
                &format!("one of {}", crate::text::join(choices.iter().map(|choice| choice.0))),
            )),
        }
    }

    pub fn remotes(&self) -> Vec<&str> {
        let mut names: Vec<&str> =
            self.0.iter().filter_map(|setting| setting.key.strip_prefix("remote.")?.strip_suffix(".url")).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The deadline of one network call.
    pub fn timeout(&self) -> Result<Duration> {
        let Some(value) = self.get("abcd.timeout") else { return Ok(DEFAULT_TIMEOUT) };
        match value.trim().parse() {
            Ok(seconds @ 1..=LONGEST_TIMEOUT) => Ok(Duration::from_secs(seconds)),
            _ => {
                Err(Self::malformed("abcd.timeout", value, &format!("a number of seconds from 1 to {LONGEST_TIMEOUT}")))
            }
        }
    }

    pub fn is_partial_clone(&self) -> bool {
        self.get("extensions.partialclone").is_some() || self.flag("remote.origin.promisor").unwrap_or(false)
    }

    /// Whether a plain fetch from origin brings every reservation under `source` to `destination`.
    pub fn fetch_covers(&self, source: &str, destination: &str) -> bool {
        let below = |name: &'_ str, glob: &str| Some(name.strip_prefix(glob.strip_suffix('*')?)?.to_owned());
        let refspecs = || self.all("remote.origin.fetch");
        let may_exclude = |glob: &str| match glob.split_once('*') {
            // Every record id ends in a digit.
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

    fn malformed(key: &str, value: &str, expected: &str) -> Error {
        Error::new(
            Code::BadConfig,
            format!("git config {key} is {}, and must be {expected}", quoted(value)),
            format!("`git config --show-origin {key}` shows the file to correct"),
        )
    }
}
