//! The two JSON settings files that are shared with the Go tool: the user's, and the repository's.

use std::path::PathBuf;

use serde_json::{Map, Value};

use crate::claim::holder::Holder;
use crate::error::{Code, Error, Result};
use crate::files;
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

pub struct Settings {
    /// The file, as messages name it.
    name: String,
    document: Map<String, Value>,
}

impl Settings {
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        let mut settings = Self { name: name.to_owned(), document: Map::new() };
        let text = decode(bytes);
        if !text.trim().is_empty() {
            settings.document = serde_json::from_str(&text)
                .map_err(|cause| settings.malformed(&format!("it is not a JSON object: {cause}")))?;
        }
        match settings.document.get("reservation") {
            None | Some(Value::Object(_) | Value::Null) => Ok(settings),
            Some(_) => Err(settings.malformed("`reservation` must be an object")),
        }
    }

    pub fn of_user() -> Result<Self> {
        let bytes = user_dir().ok().map(|dir| files::read(&dir.join("config.json"))).transpose()?.flatten();
        Self::parse(USER_FILE, &bytes.unwrap_or_default())
    }

    fn value(&self, key: &str) -> Option<&Value> {
        self.document.get("reservation")?.get(key).filter(|value| !value.is_null() && value.as_str() != Some(""))
    }

    pub fn username(&self) -> Result<Option<Holder>> {
        let parse = |value: &Value| {
            let holder = value.as_str().and_then(|name| Holder::username(name.trim()));
            holder.ok_or_else(|| {
                self.wrong_value(USERNAME, value, "a GitHub username: 1 to 39 letters, digits and inner hyphens")
            })
        };
        self.value(USERNAME).map(parse).transpose()
    }

    pub fn max_live(&self) -> Result<Option<usize>> {
        let parse = |value: &Value| {
            let cap = value.as_u64().and_then(|cap| usize::try_from(cap).ok()).filter(|cap| (1..=100).contains(cap));
            cap.ok_or_else(|| self.wrong_value(MAX_LIVE, value, "a whole number from 1 to 100, without quotes"))
        };
        self.value(MAX_LIVE).map(parse).transpose()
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
        self.malformed(&format!("reservation.{key} is {shown}, and must be {expected}"))
    }

    fn malformed(&self, why: &str) -> Error {
        Error::new(
            Code::BadConfig,
            format!("{} cannot be used: {why}", self.name),
            r#"correct that file; a whole one reads {"reservation": {"max_live": 10}}"#,
        )
    }
}
