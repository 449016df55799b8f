//! Every setting, with its type, its default, and who may set it.

use std::time::Duration;

use chrono::TimeDelta;

use super::json_settings::JsonSettings;
use super::sources::SetBy::{Person, Team};
use super::sources::{Key, Listed, Setting, Sources};
use super::team_file::TeamFile;
use crate::error::{Code, Error, Result};
use crate::git::{Config, ConnectionSharing, Remote, Repo};
use crate::rules::data::allowed::OverlapPolicy;
use crate::rules::data::branch::is_branch_name;
use crate::rules::data::holder::Holder;
use crate::rules::data::land_message::LandMessage;
use crate::rules::data::lease::{LONGEST, Lease, parse_duration};
use crate::rules::data::record::is_tracker_key;
use crate::rules::data::targets::{TargetNames, matches_globs};

const LONGEST_TIMEOUT: u64 = 86_400;
const EXPECTED_DURATION: &str = "a time up to 24h, such as 30s or 10m";

/// What is done about a push or a reservation that breaks a rule.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Enforcement {
    #[default]
    Off,
    Warn,
    Refuse,
}

/// What the edit hook does before an agent's edit.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Edits {
    #[default]
    Check,
    Ask,
    Reserve,
    Off,
}

/// The kind of site that hosts the remote, which decides whether pull requests are opened automatically.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Forge {
    /// Whatever the remote's URL says.
    #[default]
    Auto,
    GitHub,
    /// `glab` says which merge requests are open. Opening one is left to the person.
    GitLab,
    /// Pull requests are left to the person.
    Other,
}

/// How auto-merge merges a pull request.
#[derive(Clone, Copy, Default)]
pub enum MergeMethod {
    #[default]
    Merge,
    Squash,
    Rebase,
}

/// All the settings of one repository. Most fields are the git config key of the same name, so `lane_prefix` is
/// `abcd.lanePrefix`.
pub struct Settings {
    /// The name to reserve under.
    pub user: Setting<Option<Holder>>,
    /// The team's tracker keys. With none, any key counts.
    pub keys: Setting<Vec<String>>,
    /// The branch that the team merges into, if that is not the remote's own default branch.
    pub default_branch: Setting<Option<String>>,
    /// Patterns for the long-lived branches that work is merged into.
    targets: Setting<Vec<String>>,
    /// How long a reservation lasts if the command does not say.
    pub lease: Setting<TimeDelta>,
    /// What happens on reserving a path that another reservation covers.
    pub overlap: Setting<OverlapPolicy>,
    /// What happens on a push that changes files that are reserved elsewhere.
    pub footprints: Setting<Enforcement>,
    /// What happens on a push that changes files that this worktree has not reserved.
    pub unreserved: Setting<Enforcement>,
    /// What happens on reserving a ticket whose work is in flight on somebody else's branch. `Off` hides all branches.
    pub branches: Setting<Enforcement>,
    /// How long a branch counts as work in flight after its last commit.
    pub active_for: Setting<TimeDelta>,
    /// Patterns for the branches that never count as work in flight.
    pub ignore_branches: Setting<Vec<String>>,
    /// Whether pull requests count as work in flight.
    pub pull_requests: Setting<bool>,
    pub edits: Setting<Edits>,
    /// Whether a push fetches, and looks for news.
    pub check_on_push: Setting<bool>,
    /// Whether pushing a branch also reserves it.
    pub reserve_on_push: Setting<bool>,
    /// Whether the first save of a file in an editor reserves it.
    pub reserve_on_save: Setting<bool>,
    /// The remotes that are the person's own forks. A push to one reserves too.
    pub forks: Setting<Vec<String>>,
    /// How old the last fetch may get before an agent's hook fetches in the background. `None` means never.
    pub auto_fetch: Setting<Option<TimeDelta>>,
    /// Whether an agent in this clone is allowed to push reservations.
    pub can_reserve: Setting<bool>,
    /// Patterns for the branches that may be force-pushed.
    allow_rewrite: Setting<Vec<String>>,
    /// A shell command that must have passed on a commit before it is pushed.
    pub preflight: Option<String>,
    /// What the branch of a new lane starts with.
    pub lane_prefix: Setting<String>,
    /// A shell command that is run once in each new lane.
    pub lane_setup: Option<String>,
    /// The template for the message of a lane's last commit.
    pub land_message: Setting<Option<LandMessage>>,
    /// How long `run` and `drain` keep trying a remote that has stopped answering.
    pub outage: Setting<Duration>,
    /// How long an ssh connection outlasts a command.
    keep_connection: Setting<Duration>,
    /// Whether the network calls of one command share an ssh connection.
    share_connection: Setting<bool>,
    /// Whether reservation commits are signed.
    pub sign: Setting<bool>,
    /// The deadline of one network call.
    pub timeout: Setting<Duration>,
    pub forge: Setting<Forge>,
    /// Whether landing a lane turns on auto-merge for its pull request.
    pub auto_merge: Setting<bool>,
    pub merge_method: Setting<MergeMethod>,
    /// The GitHub username in the user's JSON file.
    pub username: Setting<Option<Holder>>,
    /// The limit in the user's JSON file on how many records they may reserve at once.
    pub max_live: Setting<Option<usize>>,

    /// Each git config key with its values and their source, for `git abcd settings`.
    pub listed: Vec<Listed>,
    pub team_file: Option<TeamFile>,
    /// The problems in the team file.
    pub flaws: Vec<Error>,
    /// The keys in the team file that have no effect.
    pub ignored: Vec<String>,
    /// The keys that some of those were meant to be, each with a warning.
    pub misspellings: Vec<(&'static str, String)>,
}

impl Settings {
    /// Reads every setting. A malformed value does not fail here, but when that setting is used.
    pub fn read(repo: &Repo) -> Result<Self> {
        let settings = Self::read_with(repo, find_team_file(repo)?, &[])?;
        // Which keys are misspelt is known only once they have all been read.
        if settings.misspellings.is_empty() {
            return Ok(settings);
        }
        Self::read_with(repo, settings.team_file, &settings.misspellings)
    }

    fn read_with(repo: &Repo, team_file: Option<TeamFile>, misspellings: &[(&'static str, String)]) -> Result<Self> {
        let json = JsonSettings::of_user();
        let json = || json.as_ref().map_err(Clone::clone);
        let mut from = Sources::new(repo.config()?, team_file.as_ref(), misspellings);
        let key = |name, by, default, expected| Key { name, by, default, expected };
        let text = |value: &str| Some(value.to_owned());
        let seconds = |text: &str| text.trim().parse().ok().filter(|seconds| (1..=LONGEST_TIMEOUT).contains(seconds));
        let time = |text: &str| parse_duration(text).filter(|&length| length <= LONGEST)?.to_std().ok();
        let default_remote = Remote::default();
        // `Repo::remote` reads this key for itself. It is read here only so that it is listed.
        from.one(&key("abcd.remote", Person, Some(default_remote.name()), "the name of a remote"), |name| {
            Remote::named(name).ok()
        });
        Ok(Self {
            user: from.one(&key("abcd.user", Person, None, "a login or an e-mail address"), Holder::named),
            keys: from.list(
                &key("abcd.keys", Team, None, "a tracker's key, such as PROJ"),
                &[' ', '\t', ','],
                |word| Some(word.to_ascii_uppercase()).filter(|key| is_tracker_key(key)),
            ),
            default_branch: from.one(&key("abcd.defaultBranch", Team, None, "the name of a branch"), |name| {
                text(name).filter(|name| is_branch_name(name))
            }),
            targets: from.list(&key("abcd.targets", Team, None, "a pattern"), &[' ', '\t', ','], |pattern| {
                text(pattern).filter(|pattern| pattern != "!")
            }),
            lease: from.value(&key("abcd.lease", Team, Some("2h"), "a time from 1m to 24h"), |text| {
                Some(Lease::parse(text).ok()?.length(None))
            }),
            overlap: from.strictest(
                "abcd.overlap",
                &[
                    ("refuse", OverlapPolicy::Refuse),
                    ("conflict", OverlapPolicy::Conflict),
                    ("warn", OverlapPolicy::Warn),
                ],
            ),
            footprints: from.choice(
                "abcd.footprints",
                Team,
                &[("warn", Enforcement::Warn), ("refuse", Enforcement::Refuse), ("off", Enforcement::Off)],
            ),
            unreserved: from.choice(
                "abcd.unreserved",
                Team,
                &[("off", Enforcement::Off), ("warn", Enforcement::Warn), ("refuse", Enforcement::Refuse)],
            ),
            branches: from.choice(
                "abcd.branches",
                Team,
                &[("warn", Enforcement::Warn), ("refuse", Enforcement::Refuse), ("off", Enforcement::Off)],
            ),
            active_for: from.value(&key("abcd.activeFor", Team, Some("14d"), "a time from 1h to 3650d"), |text| {
                parse_duration(text).filter(|length| (TimeDelta::hours(1)..=TimeDelta::days(3650)).contains(length))
            }),
            ignore_branches: from.list(
                &key("abcd.ignoreBranches", Team, None, "a pattern"),
                &[' ', '\t', ','],
                |pattern| text(pattern).filter(|pattern| pattern != "!"),
            ),
            pull_requests: from
                .value(&key("abcd.pullRequests", Team, Some("false"), "true or false"), Config::parse_bool),
            edits: from.choice(
                "abcd.edits",
                Team,
                &[("check", Edits::Check), ("ask", Edits::Ask), ("reserve", Edits::Reserve), ("off", Edits::Off)],
            ),
            check_on_push: from
                .value(&key("abcd.checkOnPush", Team, Some("false"), "true or false"), Config::parse_bool),
            reserve_on_push: from
                .value(&key("abcd.reserveOnPush", Team, Some("false"), "true or false"), Config::parse_bool),
            reserve_on_save: from
                .value(&key("abcd.reserveOnSave", Person, Some("false"), "true or false"), Config::parse_bool),
            forks: from.list(&key("abcd.fork", Person, None, "the name of a remote"), &[' ', '\t', ','], text),
            auto_fetch: from
                .value(&key("abcd.autoFetch", Team, Some("off"), "off, or a time up to 24h"), parse_auto_fetch),
            can_reserve: from.value(&key("abcd.canReserve", Person, Some("true"), "true or false"), Config::parse_bool),
            allow_rewrite: from.list(
                &key("abcd.allowRewrite", Team, None, "a pattern"),
                &[' ', '\t', '\n'],
                |pattern| text(pattern).filter(|pattern| pattern != "!"),
            ),
            preflight: from.one(&key("abcd.preflight", Person, None, "a command"), text).get()?,
            lane_prefix: from.value(
                &key(
                    "abcd.lanePrefix",
                    Team,
                    Some(Remote::LANE_PREFIX),
                    "the start of a branch's name, such as feature/",
                ),
                |prefix| text(prefix).filter(|prefix| is_lane_prefix(prefix)),
            ),
            lane_setup: from.one(&key("abcd.laneSetup", Person, None, "a command"), text).get()?,
            land_message: from.one(
                &key(
                    "abcd.landMessage",
                    Team,
                    None,
                    "a message, with nothing in braces but {record}, {title} and {subject}",
                ),
                LandMessage::parse,
            ),
            outage: from.value(&key("abcd.outage", Person, Some("5m"), EXPECTED_DURATION), time),
            keep_connection: from.value(&key("abcd.keepConnection", Person, Some("0s"), EXPECTED_DURATION), time),
            share_connection: from
                .value(&key("abcd.shareConnection", Person, Some("true"), "true or false"), Config::parse_bool),
            sign: from.flag("abcd.sign"),
            timeout: from
                .value(&key("abcd.timeout", Person, Some("60"), "a number of seconds from 1 to 86400"), |text| {
                    seconds(text).map(Duration::from_secs)
                }),
            forge: from.choice(
                "abcd.forge",
                Team,
                &[
                    ("auto", Forge::Auto),
                    ("github", Forge::GitHub),
                    ("gitlab", Forge::GitLab),
                    ("gitea", Forge::Other),
                    ("bitbucket", Forge::Other),
                    ("none", Forge::Other),
                ],
            ),
            auto_merge: from.flag("abcd.autoMerge"),
            merge_method: from.choice(
                "abcd.mergeMethod",
                Team,
                &[("merge", MergeMethod::Merge), ("squash", MergeMethod::Squash), ("rebase", MergeMethod::Rebase)],
            ),
            username: json().and_then(JsonSettings::username).into(),
            max_live: json().and_then(JsonSettings::max_live).into(),
            ignored: from.ignored(),
            misspellings: from.find_misspellings(),
            listed: from.listed,
            flaws: from.flaws,
            team_file,
        })
    }

    /// Combines `abcd.shareConnection` and `abcd.keepConnection`.
    pub fn connection_sharing(&self) -> Result<ConnectionSharing> {
        Ok(match self.keep_connection.get()? {
            _ if !self.share_connection.get()? => ConnectionSharing::Off,
            Duration::ZERO => ConnectionSharing::ForThisCommand,
            length => ConnectionSharing::KeptFor(length),
        })
    }

    /// Whether pushes are checked. A pushed branch then stands for its work, with or without a reservation.
    pub fn checks_pushes(&self) -> Result<bool> {
        Ok(self.reserve_on_push.get()? || self.check_on_push.get()?)
    }

    /// Returns the tracker keys, or none if they are malformed. This is for callers that must not fail because of that.
    pub fn keys(&self) -> Vec<String> {
        self.keys.get().unwrap_or_default()
    }

    /// Whether `abcd.allowRewrite` lets `branch` be force-pushed. The pattern `:targets` matches it if it `is_target`.
    /// A malformed setting allows nothing.
    pub fn allows_rewrite(&self, branch: &str, is_target: bool) -> bool {
        let globs = self.allow_rewrite.get().unwrap_or_default();
        let expand = |glob: String| match glob.strip_suffix(":targets") {
            Some(sign @ ("" | "!")) if is_target => format!("{sign}*"),
            _ => glob,
        };
        matches_globs(&Vec::from_iter(globs.into_iter().map(expand)), branch)
    }

    /// Returns the patterns that say which branches are targets.
    pub fn targets(&self) -> Result<TargetNames> {
        self.targets.get().map(TargetNames)
    }

    /// Whether `branch` is a target, given the remote's own default branch.
    pub fn is_target(&self, branch: &str, remote_default: Option<String>) -> bool {
        let default = self.default_branch.get().ok().flatten().or(remote_default);
        default.as_deref() == Some(branch) || self.targets().unwrap_or_default().matches(branch)
    }

    /// Whether `abcd.allowRewrite` has any pattern at all.
    pub fn allows_any_rewrite(&self) -> bool {
        self.allow_rewrite.get().is_ok_and(|patterns| !patterns.is_empty())
    }

    /// Returns the team file's name, if that is where the value of `key` comes from.
    pub fn set_by_team(&self, key: &str) -> Option<&str> {
        let file = self.team_file.as_ref()?.name.as_str();
        self.listed.iter().any(|listed| listed.key == key && listed.source == file).then_some(file)
    }
}

/// Finds the team file. If `abcd.remote` is malformed there is none, so that the other settings can still be read.
fn find_team_file(repo: &Repo) -> Result<Option<TeamFile>> {
    match repo.remote().and_then(|_| TeamFile::find(repo)) {
        Err(cause) if cause.code == Code::BadConfig => Ok(None),
        result => result,
    }
}

/// Whether `prefix` gives valid branch names, which cannot be mistaken for reservations or for full ref names.
fn is_lane_prefix(prefix: &str) -> bool {
    is_branch_name(&format!("{prefix}iss-1")) && !prefix.starts_with(Remote::PREFIX) && !prefix.starts_with("refs/")
}

/// Parses `abcd.autoFetch`. The outer `None` means that it is malformed, and the inner one that it is off.
fn parse_auto_fetch(text: &str) -> Option<Option<TimeDelta>> {
    if Config::parse_bool(text) == Some(false) {
        return Some(None);
    }
    let interval = parse_duration(text).filter(|&interval| interval <= LONGEST)?;
    Some((!interval.is_zero()).then_some(interval))
}
