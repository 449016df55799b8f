//! The two JSON settings files that are shared with the Go tool: the user's, and the repository's.

use std::path::PathBuf;

use serde_json::{Map, Value};

use crate::claim::data::holder::Holder;
use crate::error::{Code, Error, Result};
use crate::sys::files;
use crate::text::{decode, quoted};

pub const USER_FILE: &str = "~/.abcd.noindex/config.json";
pub const REPOSITORY_FILE: &str = ".abcd/config.json";
const USERNAME: &str = "github_username";
const MAX_LIVE: &str = "max_live";

/// The user's own directory, for settings and lanes.
pub fn user_dir() -> Result<PathBuf> {
    let home = files::home()
        .ok_or_else(|| Error::new(Code::BadConfig, "there is no home directory", "set HOME to an absolute path"))?;
    Ok(home.join(".abcd.noindex"))
}

pub struct JsonSettings {
    /// The file, as messages name it.
    name: String,
    text: String,
    document: Map<String, Value>,
}

impl JsonSettings {
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        let text = decode(bytes);
        let mut settings = Self { name: name.to_owned(), text: text.to_string(), document: Map::new() };
        if !text.trim().is_empty() {
            settings.document = serde_json::from_str(&text).map_err(|cause| {
                let rule = if cause.is_syntax() { " (JSON has no comments or trailing commas)" } else { "" };
                settings.malformed(MAX_LIVE, &format!("it is not a JSON object: {cause}{rule}"))
            })?;
        }
        match settings.document.get("reservation") {
            None | Some(Value::Object(_) | Value::Null) => Ok(settings),
            Some(_) => Err(settings
                .malformed(MAX_LIVE, &format!("`reservation` must be an object{}", settings.line_of("reservation")))),
        }
    }

    pub fn of_user() -> Result<Self> {
        let bytes = user_dir().ok().map(|dir| files::read(&dir.join("config.json"))).transpose()?.flatten();
        Self::parse(USER_FILE, &bytes.unwrap_or_default())
    }

    fn value(&self, key: &str) -> Result<Option<&Value>> {
        let Some(value) = self.document.get("reservation").and_then(|section| section.get(key)) else {
            return self.near_miss(key).map_or(Ok(None), |found| {
                Err(self.malformed(
                    key,
                    &format!(
                        "{} is no setting, and seems meant as reservation.{key}{}",
                        quoted(found),
                        self.line_of(found)
                    ),
                ))
            });
        };
        Ok(Some(value).filter(|value| !value.is_null() && value.as_str() != Some("")))
    }

    /// A key that is `key` in another spelling or place. Other unknown keys may be the Go tool's.
    fn near_miss(&self, key: &str) -> Option<&str> {
        let letters = |name: &str| name.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase();
        let is_meant = |name: &str| letters(name).trim_start_matches("reservation") == letters(key);
        self.document.iter().find_map(|(name, value)| {
            let section = value.as_object().filter(|_| letters(name).trim_end_matches('s') == "reservation");
            match section.and_then(|section| section.keys().find(|inner| is_meant(inner))) {
                Some(inner) => Some(if name == "reservation" { inner.as_str() } else { name.as_str() }),
                None => is_meant(name).then_some(name.as_str()),
            }
        })
    }

    pub fn username(&self) -> Result<Option<Holder>> {
        let parse = |value: &Value| {
            let holder = value.as_str().and_then(|name| Holder::username(name.trim()));
            holder.ok_or_else(|| {
                self.wrong_value(USERNAME, value, "a GitHub username: 1 to 39 letters, digits and inner hyphens")
            })
        };
        self.value(USERNAME)?.map(parse).transpose()
    }

    pub fn max_live(&self) -> Result<Option<usize>> {
        let parse = |value: &Value| {
            let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
            let cap = (1..=100u8).find(|&cap| number == Some(cap.into())).map(usize::from);
            cap.ok_or_else(|| self.wrong_value(MAX_LIVE, value, "a whole number from 1 to 100"))
        };
        self.value(MAX_LIVE)?.map(parse).transpose()
    }

    /// Writes the user's file with this name in it, and every other key as it was.
    pub fn save_username(mut self, holder: &Holder) -> Result<()> {
        self.document.entry("reservation").or_insert(Value::Null)[USERNAME] = holder.as_str().into();
        let path = user_dir()?.join("config.json");
        // A dotfiles manager's symlink stays one.
        let path = path.canonicalize().unwrap_or(path);
        files::replace(&path, format!("{:#}\n", Value::Object(self.document)).as_bytes(), files::PRIVATE)
    }

    fn wrong_value(&self, key: &str, value: &Value, expected: &str) -> Error {
        let shown: String = value.as_str().map_or_else(|| value.to_string(), quoted).chars().take(80).collect();
        self.malformed(key, &format!("reservation.{key} is {shown}, and must be {expected}{}", self.line_of(key)))
    }

    fn line_of(&self, key: &str) -> String {
        let (key, mut lines) = (Value::from(key).to_string(), self.text.lines().zip(1..));
        lines.find(|(line, _)| line.contains(&key)).map(|(_, number)| format!(" (line {number})")).unwrap_or_default()
    }

    /// The hint shows a file that sets `key`.
    fn malformed(&self, key: &str, why: &str) -> Error {
        let example = if key == USERNAME { "\"octo\"" } else { "10" };
        Error::new(
            Code::BadConfig,
            format!("{} cannot be used: {why}", self.name),
            format!(r#"correct that file; a whole one reads {{"reservation": {{"{key}": {example}}}}}"#),
        )
    }
}
