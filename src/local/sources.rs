//! Where a setting comes from: the person's git config, then the team file, then its default.

use serde::Serialize;

use super::team_file::TeamFile;
use crate::error::{Code, Error, Result};
use crate::git::Config;
use crate::text::{excerpt, join};

/// One setting. A malformed one fails whatever needs it and nothing else, and is never taken for the default.
pub struct Setting<T>(pub(super) Result<T>);

impl<T: Clone> Setting<T> {
    pub fn get(&self) -> Result<T> {
        self.0.clone()
    }
}

/// A setting as `git abcd settings` shows it.
#[derive(Clone, Serialize)]
pub struct Listed {
    pub key: &'static str,
    /// As it was written. A key that may be repeated has several, and an unset one none.
    pub values: Vec<String>,
    pub source: String,
    #[serde(skip)]
    pub problem: Option<Error>,
}

/// Who may set a key.
#[derive(Clone, Copy, PartialEq)]
pub enum SetBy {
    /// Never the team file: whoever can merge must not get to run a command, or choose a remote or a name.
    Person,
    Team,
}

pub struct Key<'a> {
    pub name: &'static str,
    pub by: SetBy,
    /// As it would be written.
    pub default: Option<&'a str>,
    /// Completes "it must be ...".
    pub expected: &'a str,
}

pub struct Sources<'a> {
    config: &'a Config,
    team: Option<(&'a Config, &'a str)>,
    pub listed: Vec<Listed>,
    /// What is wrong in the team file. It is passed over, or nobody could reserve even to mend it.
    pub flaws: Vec<Error>,
    team_keys: Vec<String>,
}

impl<'a> Sources<'a> {
    pub fn new(config: &'a Config, file: Option<&'a TeamFile>) -> Self {
        let team = file.and_then(|file| Some((file.config.as_ref().ok()?, file.name.as_str())));
        let flaws = file.and_then(|file| file.config.as_ref().err().cloned()).into_iter().collect();
        Self { config, team, listed: Vec::new(), flaws, team_keys: Vec::new() }
    }

    /// A key whose last value counts. An empty one unsets it.
    pub fn one<T>(&mut self, key: &Key<'_>, parse: impl Fn(&str) -> Option<T>) -> Setting<Option<T>> {
        let values = |config: &Config, name: &str| config.get(name).map(|value| vec![value.to_owned()]);
        Setting(self.read(key, values, parse).map(|values| values.into_iter().next()))
    }

    /// The same for a key with a default.
    pub fn value<T: Default>(&mut self, key: &Key<'_>, parse: impl Fn(&str) -> Option<T>) -> Setting<T> {
        Setting(self.one(key, parse).0.map(Option::unwrap_or_default))
    }

    /// A key that takes one of a few words, of which the first is the default.
    pub fn choice<T: Copy + Default>(&mut self, name: &'static str, by: SetBy, choices: &[(&str, T)]) -> Setting<T> {
        let expected = format!("one of {}", join(choices.iter().map(|choice| choice.0)));
        let meaning =
            |value: &str| choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(value)).map(|choice| choice.1);
        self.value(&Key { name, by, default: choices.first().map(|choice| choice.0), expected: &expected }, meaning)
    }

    /// A team's choice that a person can only make stricter, which is greater.
    pub fn strictest<T: Copy + Default + Ord>(&mut self, name: &'static str, choices: &[(&str, T)]) -> Setting<T> {
        let own = self.choice(name, SetBy::Team, choices);
        let team = self.team.and_then(|(team, file)| {
            let value = team.get(&name.to_lowercase())?;
            Some((choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(value))?.1, value, file))
        });
        match (team, self.listed.last_mut()) {
            (Some((choice, value, file)), Some(listed)) if own.0.as_ref().is_ok_and(|own| *own < choice) => {
                (listed.values, listed.source) = (vec![value.to_owned()], file.to_owned());
                Setting(Ok(choice))
            }
            _ => own,
        }
    }

    pub fn flag(&mut self, name: &'static str) -> Setting<bool> {
        self.value(
            &Key { name, by: SetBy::Person, default: Some("false"), expected: "true or false" },
            Config::parse_bool,
        )
    }

    /// A key that may be repeated, with `separators` between the words of one value. The person's list, even an empty
    /// one, replaces the team's.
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
        Setting(self.read(key, values, parse))
    }

    fn read<T>(
        &mut self,
        key: &Key<'_>,
        values: impl Fn(&Config, &str) -> Option<Vec<String>>,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Vec<T>> {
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
        let default = Vec::from_iter(key.default.map(str::to_owned));
        let mut found = (parse_all(&default, key.name, String::new()), default, "default".to_owned());
        if key.by == SetBy::Team {
            if let Some((team, file)) = self.team
                && let Some(values) = values(team, &name)
            {
                match parse_all(&values, &format!("{} in {file}", key.name), "correct that file".to_owned()) {
                    Ok(parsed) => found = (Ok(parsed), values, file.to_owned()),
                    Err(flaw) => self.flaws.push(flaw),
                }
            }
            self.team_keys.push(name.clone());
        }
        if let Some(values) = values(self.config, &name) {
            let hint = format!("`git config --show-origin {name}` shows the file to correct");
            let source = format!("git config ({})", self.config.scope(&name).unwrap_or_default());
            found = (parse_all(&values, &format!("git config {name}"), hint), values, source);
        }
        let (parsed, values, source) = found;
        self.listed.push(Listed { key: key.name, values, source, problem: parsed.as_ref().err().cloned() });
        parsed
    }

    /// The keys of the team file that nothing has read: those that it may not set, and those of later versions.
    pub fn ignored(&self) -> Vec<String> {
        let keys = self.team.into_iter().flat_map(|(team, _)| team.keys());
        keys.filter(|key| !self.team_keys.iter().any(|read| read == key)).map(str::to_owned).collect()
    }
}
