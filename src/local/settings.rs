//! Every setting, read once and typed.

use std::time::Duration;

use super::json_settings::JsonSettings;
use crate::claim::holder::Holder;
use crate::error::{Code, Error, Result};
use crate::git::{Config, Repo};
use crate::text::{join, quoted};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const LONGEST_TIMEOUT: u64 = 86_400;

/// What the gate does about a push that breaks a rule.
#[derive(Clone, Copy, PartialEq)]
pub enum Enforcement {
    Off,
    Warn,
    Refuse,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Forge {
    GitHub,
    None,
}

#[derive(Clone, Copy)]
pub enum MergeMethod {
    Merge,
    Squash,
    Rebase,
}

/// One setting. A malformed one fails whatever needs it and nothing else, and is never taken for the default.
pub struct Setting<T>(Result<T>);

impl<T: Clone> Setting<T> {
    pub fn get(&self) -> Result<T> {
        self.0.clone()
    }
}

pub struct Settings {
    /// The deadline of one network call.
    pub timeout: Setting<Duration>,
    pub preflight: Option<String>,
    allow_rewrite: Vec<String>,
    pub footprints: Setting<Enforcement>,
    /// `None` goes by the remote's URL.
    pub forge: Setting<Option<Forge>>,
    pub auto_merge: Setting<bool>,
    pub merge_method: Setting<MergeMethod>,
    /// From the user's JSON file, as is the next.
    pub username: Setting<Option<Holder>>,
    pub max_live: Setting<Option<usize>>,
}

impl Settings {
    pub fn read(repo: &Repo) -> Result<Self> {
        let (config, user) = (repo.config()?, JsonSettings::of_user());
        let user = || user.as_ref().map_err(Clone::clone);
        let seconds = |text: &str| text.trim().parse().ok().filter(|seconds| (1..=LONGEST_TIMEOUT).contains(seconds));
        let enforcements = [("warn", Enforcement::Warn), ("refuse", Enforcement::Refuse), ("off", Enforcement::Off)];
        let methods = [("merge", MergeMethod::Merge), ("squash", MergeMethod::Squash), ("rebase", MergeMethod::Rebase)];
        Ok(Self {
            timeout: typed(
                config,
                "abcd.timeout",
                DEFAULT_TIMEOUT,
                &format!("a number of seconds from 1 to {LONGEST_TIMEOUT}"),
                |text| seconds(text).map(Duration::from_secs),
            ),
            preflight: config.get("abcd.preflight").map(str::to_owned),
            allow_rewrite: config.all("abcd.allowrewrite").flat_map(str::split_whitespace).map(str::to_owned).collect(),
            footprints: choice(config, "abcd.footprints", Enforcement::Warn, &enforcements),
            forge: choice(config, "abcd.forge", None, &[("github", Some(Forge::GitHub)), ("none", Some(Forge::None))]),
            auto_merge: typed(config, "abcd.automerge", false, "true or false", Config::parse_bool),
            merge_method: choice(config, "abcd.mergemethod", MergeMethod::Merge, &methods),
            username: Setting(user().and_then(JsonSettings::username)),
            max_live: Setting(user().and_then(JsonSettings::max_live)),
        })
    }

    pub fn allows_rewrite(&self, branch: &str) -> bool {
        let mut globs = self.allow_rewrite.iter().map(|glob| glob.trim_start_matches("refs/heads/"));
        globs.any(|glob| gix_glob::wildmatch(glob.into(), branch.into(), gix_glob::wildmatch::Mode::empty()))
    }

    /// Fails on the first malformed key of git config.
    pub fn check(&self) -> Result<()> {
        self.footprints.get()?;
        self.forge.get()?;
        self.merge_method.get()?;
        self.auto_merge.get()?;
        self.timeout.get().map(drop)
    }
}

fn typed<T>(config: &Config, key: &str, default: T, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Setting<T> {
    let malformed = |value| {
        Error::new(
            Code::BadConfig,
            format!("git config {key} is {}, and must be {expected}", quoted(value)),
            format!("`git config --show-origin {key}` shows the file to correct"),
        )
    };
    Setting(config.get(key).map_or(Ok(default), |value| parse(value).ok_or_else(|| malformed(value))))
}

fn choice<T: Copy>(config: &Config, key: &str, default: T, choices: &[(&str, T)]) -> Setting<T> {
    let meaning =
        |value: &str| choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(value)).map(|choice| choice.1);
    typed(config, key, default, &format!("one of {}", join(choices.iter().map(|choice| choice.0))), meaning)
}
