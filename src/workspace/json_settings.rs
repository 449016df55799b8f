//! The two JSON settings files that are shared with the Go tool: the user's, and the repository's.

use std::path::PathBuf;

use serde_json::{Map, Value};

use crate::error::{Code, Error, Result};
use crate::rules::data::holder::Holder;
use crate::sys::files;
use crate::sys::paths::RealPath;
use crate::text::{decode, quoted};

/// The user's file, as messages name it.
pub const USER_FILE: &str = "~/.abcd.noindex/config.json";
/// The repository's file, which is read from the default branch.
pub const REPOSITORY_FILE: &str = ".abcd/config.json";
const USERNAME: &str = "github_username";
const MAX_LIVE: &str = "max_live";

/// Returns `~/.abcd.noindex`, the directory for the user's settings and lanes.
pub fn user_dir() -> Result<PathBuf> {
    let home = files::home()
        .ok_or_else(|| Error::new(Code::BadConfig, "there is no home directory", "set HOME to an absolute path"))?;
    Ok(home.join(".abcd.noindex"))
}

/// One parsed settings file. Our keys are in its `reservation` object.
pub struct JsonSettings {
    /// The file, as messages name it.
    name: String,
    /// The file's text, which is kept to find line numbers for messages.
    text: String,
    document: Map<String, Value>,
}

impl JsonSettings {
    /// Parses a file, which messages will call `name`. An empty file sets nothing.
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
            Some(_) => {
                let why = format!("`reservation` must be an object{}", settings.line_of("reservation"));
                Err(settings.malformed(MAX_LIVE, &why))
            }
        }
    }

    /// Reads the user's file. If there is no such file, or no home directory, nothing is set.
    pub fn of_user() -> Result<Self> {
        let bytes = match user_dir() {
            Ok(dir) => files::read(&dir.join("config.json"))?.unwrap_or_default(),
            Err(_) => Vec::new(),
        };
        Self::parse(USER_FILE, &bytes)
    }

    /// Returns `reservation.<key>`, unless it is missing, null or empty. A misspelling of the key is an error.
    fn value(&self, key: &str) -> Result<Option<&Value>> {
        if let Some(value) = self.document.get("reservation").and_then(|section| section.get(key)) {
            let is_unset = value.is_null() || value.as_str() == Some("");
            return Ok(if is_unset { None } else { Some(value) });
        }
        let Some(found) = self.near_miss(key) else { return Ok(None) };
        let why =
            format!("{} is no setting, and seems meant as reservation.{key}{}", quoted(found), self.line_of(found));
        Err(self.malformed(key, &why))
    }

    /// Finds a key that is `key` misspelt or misplaced, such as `maxLive` for `max_live`. Other unknown keys are
    /// allowed, because they may be the Go tool's.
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

    /// Returns the GitHub username that the file sets.
    pub fn username(&self) -> Result<Option<Holder>> {
        let parse = |value: &Value| {
            let holder = value.as_str().and_then(|name| Holder::username(name.trim()));
            holder.ok_or_else(|| {
                self.wrong_value(USERNAME, value, "a GitHub username: 1 to 39 letters, digits and inner hyphens")
            })
        };
        self.value(USERNAME)?.map(parse).transpose()
    }

    /// Returns the file's limit on how many records one person may reserve at once.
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
        // If the file is a symlink, as with a dotfiles manager, its target is replaced and the link is kept.
        let path = path.real_path().unwrap_or(path);
        files::replace(&path, format!("{:#}\n", Value::Object(self.document)).as_bytes(), files::PRIVATE)
    }

    fn wrong_value(&self, key: &str, value: &Value, expected: &str) -> Error {
        let shown: String = value.as_str().map_or_else(|| value.to_string(), quoted).chars().take(80).collect();
        self.malformed(key, &format!("reservation.{key} is {shown}, and must be {expected}{}", self.line_of(key)))
    }

    /// Returns text such as ` (line 3)` for the first line that has `key`, or an empty string.
    fn line_of(&self, key: &str) -> String {
        let quoted_key = Value::from(key).to_string();
        match self.text.lines().position(|line| line.contains(&quoted_key)) {
            Some(index) => format!(" (line {})", index + 1),
            None => String::new(),
        }
    }

    /// Builds the error for a file that cannot be used. Its hint shows an example of a file that sets `key`.
    fn malformed(&self, key: &str, why: &str) -> Error {
        let example = if key == USERNAME { "\"octo\"" } else { "10" };
        Error::new(
            Code::BadConfig,
            format!("{} cannot be used: {why}", self.name),
            format!(r#"correct that file; a whole one reads {{"reservation": {{"{key}": {example}}}}}"#),
        )
    }
}
