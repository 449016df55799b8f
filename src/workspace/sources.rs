//! Where a setting comes from: the person's git config, then the team file, then its default.

use serde::Serialize;

use super::misspelling;
use super::team_file::TeamFile;
use crate::error::{Code, Error, Result};
use crate::git::Config;
use crate::text::{excerpt, join};

/// One setting's value, or the reason why it is malformed. A malformed setting fails only the commands that need it,
/// and is never silently replaced by the default.
pub struct Setting<T> {
    value: Result<T>,
    /// The warning to give if the setting is used, because the team file misspells its key.
    misspelt: Option<String>,
}

impl<T> From<Result<T>> for Setting<T> {
    fn from(value: Result<T>) -> Self {
        Self { value, misspelt: None }
    }
}

impl<T> Setting<T> {
    fn map<U>(self, convert: impl FnOnce(T) -> U) -> Setting<U> {
        Setting { value: self.value.map(convert), misspelt: self.misspelt }
    }
}

impl<T: Clone> Setting<T> {
    /// Returns the value, or the error if the setting is malformed.
    pub fn get(&self) -> Result<T> {
        self.misspelt.iter().for_each(|warning| misspelling::note(warning));
        self.value.clone()
    }
}

/// A setting as `git abcd settings` shows it.
#[derive(Clone, Serialize)]
pub struct Listed {
    pub key: &'static str,
    /// The values as they were written. A key that may be repeated can have several, and an unset key has none.
    pub values: Vec<String>,
    /// Where the values come from: `default`, the team file, or git config with its scope.
    pub source: String,
    /// Why the values cannot be used, if they are malformed.
    #[serde(skip)]
    pub problem: Option<Error>,
}

/// Who may set a key.
#[derive(Clone, Copy, PartialEq)]
pub enum SetBy {
    /// Only the person's git config. Whoever can merge to the team file must not get to run a command on everybody's
    /// machine, or to choose their remote or their name.
    Person,
    /// The team file, or the person's git config, which overrides it.
    Team,
}

/// The definition of one setting.
pub struct Key<'a> {
    pub name: &'static str,
    pub by: SetBy,
    /// The default, as it would be written in git config.
    pub default: Option<&'a str>,
    /// What a valid value is. It completes the error message "... and must be".
    pub expected: &'a str,
}

/// Reads settings one at a time, and notes where each came from.
pub struct Sources<'a> {
    config: &'a Config,
    /// The team file's content, and its name for messages.
    team: Option<(&'a Config, &'a str)>,
    /// Every setting that has been read, in order.
    pub listed: Vec<Listed>,
    /// The problems in the team file. A malformed value there is ignored, because otherwise nobody could even reserve
    /// the file in order to fix it.
    pub flaws: Vec<Error>,
    /// The keys that have been read and that the team file may set, in lower case.
    team_keys: Vec<String>,
    /// The keys that the team file is known to misspell, each with a warning.
    misspellings: &'a [(&'static str, String)],
}

impl<'a> Sources<'a> {
    pub fn new(config: &'a Config, file: Option<&'a TeamFile>, misspellings: &'a [(&'static str, String)]) -> Self {
        let team = file.and_then(|file| Some((file.config.as_ref().ok()?, file.name.as_str())));
        let flaws = file.and_then(|file| file.config.as_ref().err().cloned()).into_iter().collect();
        Self { config, team, listed: Vec::new(), flaws, team_keys: Vec::new(), misspellings }
    }

    /// Reads a key that has a single value. If it is set several times, the last value counts, and an empty value
    /// unsets it.
    pub fn one<T>(&mut self, key: &Key<'_>, parse: impl Fn(&str) -> Option<T>) -> Setting<Option<T>> {
        let values = |config: &Config, name: &str| config.get(name).map(|value| vec![value.to_owned()]);
        self.read(key, values, parse).map(|values| values.into_iter().next())
    }

    /// Reads a key that has a single value and a default.
    pub fn value<T: Default>(&mut self, key: &Key<'_>, parse: impl Fn(&str) -> Option<T>) -> Setting<T> {
        self.one(key, parse).map(Option::unwrap_or_default)
    }

    /// Reads a key that takes one of a few words. The first of `choices` is the default.
    pub fn choice<T: Copy + Default>(&mut self, name: &'static str, by: SetBy, choices: &[(&str, T)]) -> Setting<T> {
        let expected = format!("one of {}", join(choices.iter().map(|choice| choice.0)));
        let meaning =
            |value: &str| choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(value)).map(|choice| choice.1);
        self.value(&Key { name, by, default: choices.first().map(|choice| choice.0), expected: &expected }, meaning)
    }

    /// Reads a choice that the team makes, and that a person can only make stricter. A greater `T` is stricter.
    pub fn strictest<T: Copy + Default + Ord>(&mut self, name: &'static str, choices: &[(&str, T)]) -> Setting<T> {
        let own = self.choice(name, SetBy::Team, choices);
        if let Some((team, file)) = self.team
            && let Some(value) = team.get(&name.to_lowercase())
            && let Some(&(_, team_choice)) = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(value))
            && own.value.as_ref().is_ok_and(|own| *own < team_choice)
            && let Some(listed) = self.listed.last_mut()
        {
            listed.values = vec![value.to_owned()];
            listed.source = file.to_owned();
            return own.map(|_| team_choice);
        }
        own
    }

    /// Reads a personal true-or-false key that is false by default.
    pub fn flag(&mut self, name: &'static str) -> Setting<bool> {
        self.value(
            &Key { name, by: SetBy::Person, default: Some("false"), expected: "true or false" },
            Config::parse_bool,
        )
    }

    /// Reads a key that may be repeated, and splits each value at `separators`. The person's list replaces the team's,
    /// even if it is empty.
    pub fn list<T>(
        &mut self,
        key: &Key<'_>,
        separators: &[char],
        parse: impl Fn(&str) -> Option<T>,
    ) -> Setting<Vec<T>> {
        let values = |config: &Config, name: &str| {
            let words = config.all(name).flat_map(|value| value.split(separators)).filter(|word| !word.is_empty());
            config.scope(name).map(|_| words.map(str::to_owned).collect())
        };
        self.read(key, values, parse)
    }

    /// Reads a key from its default, then the team file, then git config, each overriding the one before. `values`
    /// extracts the key's values from one config, or returns `None` if it is not set there.
    fn read<T>(
        &mut self,
        key: &Key<'_>,
        values: impl Fn(&Config, &str) -> Option<Vec<String>>,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Setting<Vec<T>> {
        let name = key.name.to_lowercase();
        let parse_all = |values: &[String], place: &str, hint: String| -> Result<Vec<T>> {
            let malformed = |value| {
                Error::new(
                    Code::BadConfig,
                    format!("{place} is {}, and must be {}", excerpt(value), key.expected),
                    &hint,
                )
            };
            values.iter().map(|value| parse(value).ok_or_else(|| malformed(value))).collect()
        };
        let mut written = Vec::from_iter(key.default.map(str::to_owned));
        let mut parsed = parse_all(&written, key.name, String::new());
        let mut source = "default".to_owned();
        if key.by == SetBy::Team {
            if let Some((team, file)) = self.team
                && let Some(values) = values(team, &name)
            {
                match parse_all(&values, &format!("{} in {file}", key.name), "correct that file".to_owned()) {
                    Ok(from_team) => {
                        parsed = Ok(from_team);
                        written = values;
                        source = file.to_owned();
                    }
                    Err(flaw) => self.flaws.push(flaw),
                }
            }
            self.team_keys.push(name.clone());
        }
        if let Some(values) = values(self.config, &name) {
            let hint = format!("`git config --show-origin {name}` shows the file to correct");
            parsed = parse_all(&values, &format!("git config {name}"), hint);
            written = values;
            source = format!("git config ({})", self.config.scope(&name).unwrap_or_default());
        }
        self.listed.push(Listed { key: key.name, values: written, source, problem: parsed.as_ref().err().cloned() });
        let misspelt = self.misspellings.iter().find(|(meant, _)| *meant == key.name).map(|(_, text)| text.clone());
        Setting { value: parsed, misspelt }
    }

    /// Lists the keys in the team file that have no effect: those that it may not set, and those that this version does
    /// not know. Call it after reading every setting.
    pub fn ignored(&self) -> Vec<String> {
        let keys = self.team.into_iter().flat_map(|(team, _)| team.keys());
        keys.filter(|key| !self.team_keys.iter().any(|read| read == key)).map(str::to_owned).collect()
    }

    /// Lists the keys that the team file misspells, each with a warning. Call it after reading every setting.
    pub fn find_misspellings(&self) -> Vec<(&'static str, String)> {
        let find = |written: String| {
            let meant = misspelling::closest_key(&written, self.listed.iter().map(|listed| listed.key))?;
            let file = self.team.filter(|_| self.team_keys.contains(&meant.to_lowercase()))?.1;
            Some((
                meant,
                format!("{} in {file} is not a setting, and is ignored; did you mean {meant}?", excerpt(&written)),
            ))
        };
        self.ignored().into_iter().filter_map(find).collect()
    }
}
