//! The transport behind the remote helper.
//!
//! The user's git, here called the outer git, starts `git-remote-abcd` for a URL such as `abcd::https://host/repo`. The
//! helper speaks no network protocol itself. It runs an inner git with the real URL for each list, fetch and push.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::process::Output;

use bstr::ByteSlice;

use super::command::Git;
use super::journal::Journal;
use super::push::RefReport;
use super::remote::Remote;
use super::remote_config::{GUARD_PREFIX, PUSH_URL, RemoteConfig, URL};
use super::repo::Repo;
use super::runner::Runner;
use crate::error::{Code, Error, Result};
use crate::object::ObjectId;
use crate::sys::os_string;

/// The environment variable that gives the inner git the real URL. If a rewrite rule leads the inner git back to the
/// helper, the second helper finds its own URL there and stops.
const URL_VARIABLE: &str = "ABCD_HELPER_SERVING";

/// One ref for the inner git to push.
pub struct RelayedPush {
    /// The object to push, or `None` to delete the ref.
    pub source: Option<ObjectId>,
    /// The full name of the ref on the remote.
    pub name: Vec<u8>,
    /// If this is set, the push is forced, as by `--force-with-lease`. `Some(Some(id))` requires the ref to be at `id`,
    /// and `Some(None)` requires it not to exist.
    pub lease: Option<Option<ObjectId>>,
}

/// Runs the inner git for one URL.
pub struct Relay {
    url: OsString,
    /// Whether the URL was configured as a push URL, so that no `pushInsteadOf` rule may apply to it.
    is_push_url: bool,
    /// Whether the URL differs from the one that git gave, and that git will print.
    pub is_redirected: bool,
    /// The named remote's own settings, such as `proxy`. The inner git is given only a URL, and would not find them.
    settings: Vec<(String, String)>,
}

impl Relay {
    /// Prepares to serve `url`, which is what follows `abcd::`, for the remote with the name `remote`. A push goes
    /// wherever git would send it without the guard.
    pub fn new(remote: &OsStr, url: &OsStr) -> Result<Self> {
        let runner = Runner::default();
        runner.require_supported_git()?;
        let settings = remote_settings(&runner, remote)?;
        let values = |key: &'static str| settings.iter().filter(move |(name, _)| name == key).map(|(_, value)| value);
        let is_this_url = |configured: &str| *url == *Self::without_credentials(configured);
        let is_push_url = values(PUSH_URL).filter_map(|push_url| push_url.strip_prefix(GUARD_PREFIX)).any(is_this_url);
        let is_copy = is_push_url && is_push_url_a_copy(&runner, remote)?;

        let mut urls = values(URL).map(|configured| configured.trim_start_matches(GUARD_PREFIX));
        let configured = if is_copy { Some(only_url(urls)?) } else { urls.find(|configured| is_this_url(configured)) };
        let is_redirected = configured.is_some_and(|configured| !is_this_url(configured));
        let url = configured.map_or_else(|| url.to_owned(), OsString::from);

        let is_already_served = std::env::var_os(URL_VARIABLE).is_some_and(|outer| outer == url);
        if url.as_encoded_bytes().starts_with(GUARD_PREFIX.as_bytes()) || is_already_served {
            let hint = "write abcd:: once, and remove any url.<base>.insteadOf or pushInsteadOf rule that adds it";
            return Err(Error::new(Code::Setup, "this URL leads back to git-remote-abcd", hint));
        }
        let has_own_push_url = values(PUSH_URL).next().is_some() && !is_copy;
        Ok(Self { url, is_push_url: has_own_push_url, is_redirected, settings })
    }

    /// Removes the user name and password from a URL. An ssh URL keeps its user, which is no secret.
    ///
    /// Git prints a URL that follows `abcd::` in full, so `install --guard` writes it without credentials.
    /// [`Self::new`] takes them from the remote's own URL again.
    pub fn without_credentials(url: &str) -> String {
        if let Some((scheme, rest)) = url.split_once("://")
            && !scheme.contains("ssh")
            && let Some(authority) = rest.split('/').next()
            && let Some(at_sign) = authority.rfind('@')
        {
            return format!("{scheme}://{}", &rest[at_sign + 1..]);
        }
        url.to_owned()
    }

    /// Starts a command for the inner git. `service` is what it runs on the remote: `upload-pack` or `receive-pack`.
    fn command(&self, subcommand: &str, service: &str) -> Git {
        let mut git = Git::new(&Runner::default(), [subcommand]).env(URL_VARIABLE, &self.url);
        for (key, value) in &self.settings {
            if key == "proxy" {
                git = git.setting(&format!("http.proxy={value}"));
            } else if *key == service.replace('-', "") {
                git = git.arg(format!("--{service}={value}"));
            }
        }
        git
    }

    /// Lists the remote's refs in its own order, each as a name and a value. The value is an object id in hex, or for a
    /// symbolic ref `@` followed by its target.
    pub fn list(&self) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let output = run(&self.command("ls-remote", "upload-pack").args(["--symref", "--"]).arg(&self.url))?;
        if !output.status.success() {
            return Err(failure("list the remote's refs"));
        }
        let mut refs = Vec::new();
        for line in output.stdout.split_str("\n") {
            let Some((value, name)) = line.split_once_str("\t") else { continue };
            let value = match value.strip_prefix(b"ref: ") {
                Some(target) => [b"@", target].concat(),
                None => value.to_vec(),
            };
            refs.push((name.to_vec(), value));
        }
        Ok(refs)
    }

    /// Fetches objects without writing any ref. The outer git updates the refs.
    pub fn fetch(&self, ids: &[ObjectId], options: &[OsString]) -> Result<()> {
        let git = self
            .command("fetch", "upload-pack")
            .args(["--no-tags", "--no-prune", "--no-write-fetch-head"])
            .args(["--no-auto-maintenance", "--no-recurse-submodules"])
            .args(options)
            .args(["--stdin", "--"])
            .arg(&self.url)
            .stdin_ids(ids);
        if run(&git)?.status.success() { Ok(()) } else { Err(failure("fetch")) }
    }

    /// Pushes refs, and returns one result for each in the same order: `None` if it was accepted, or else the reason.
    pub fn push(&self, pushes: &[RelayedPush], options: &[OsString]) -> Result<Vec<Option<String>>> {
        let output = run(&self.push_command(pushes, options))?;
        let results = HashMap::<_, _>::from_iter(output.stdout.split_str("\n").filter_map(parse_push_result));
        if results.is_empty() {
            return Err(failure("push"));
        }
        let result_of = |push: &RelayedPush| match results.get(&one_char_per_byte(&push.name)) {
            Some(result) => result.clone(),
            None => Some("no status was reported".to_owned()),
        };
        Ok(pushes.iter().map(result_of).collect())
    }

    fn push_command(&self, pushes: &[RelayedPush], options: &[OsString]) -> Git {
        // The outer git has already run the hook, chosen the tags, pushed the submodules and read the push options.
        let mut git = self
            .command("push", "receive-pack")
            .args(["--porcelain", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"])
            .setting("push.pushOption=")
            .args(options);
        for push in pushes {
            if let Some(expected) = push.lease {
                let lease = [b"--force-with-lease=", &push.name[..], b":", &hex_or_empty(expected)].concat();
                git = git.arg(os_string(lease));
            }
        }
        git = if self.is_push_url {
            // A temporary remote is the only way to tell git that a URL is a push URL.
            git.setting_from_env("remote.abcd-relay.url", URL_VARIABLE)
                .setting_from_env("remote.abcd-relay.pushurl", URL_VARIABLE)
                .args(["--", "abcd-relay"])
        } else {
            git.arg("--").arg(&self.url)
        };
        let refspecs = pushes.iter().map(|push| [&hex_or_empty(push.source)[..], b":", &push.name].concat());
        git.args(refspecs.map(os_string))
    }
}

/// Whether the push URL of `remote`, in the current directory's repository, is the copy that `install --guard` made.
fn is_push_url_a_copy(runner: &Runner, remote: &OsStr) -> Result<bool> {
    let repo = Repo::discover(runner, ".".as_ref())?;
    let Ok(remote) = Remote::named(&remote.to_string_lossy()) else { return Ok(false) };
    Journal::load(&repo)?.is_push_url_a_copy(&RemoteConfig { config: repo.config()?, remote: &remote })
}

/// Returns a remote's one URL. Git pushes to each of several URLs, and one run of the helper cannot do that.
fn only_url<'a>(mut urls: impl Iterator<Item = &'a str>) -> Result<&'a str> {
    match (urls.next(), urls.next()) {
        (Some(url), None) => Ok(url),
        _ => Err(Error::new(
            Code::Setup,
            "the guard was set up for one URL, and the remote no longer has exactly one, so nothing was pushed",
            "with `git config --edit`, give the remote a pushurl for each URL, with abcd:: in front",
        )),
    }
}

/// Reads the settings that say how to connect to a remote. Each key is given without `remote.<name>.`.
fn remote_settings(runner: &Runner, remote: &OsStr) -> Result<Vec<(String, String)>> {
    let query =
        Git::new(runner, ["config", "-z", "--get-regexp", r"^remote\..*\.(url|pushurl|uploadpack|receivepack|proxy)$"]);
    let listing = query.text_if_found()?.unwrap_or_default();
    let section = format!("remote.{}.", remote.to_string_lossy());
    let settings = listing.split('\0').filter_map(|setting| setting.strip_prefix(&section)?.split_once('\n'));
    Ok(settings.map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
}

/// Runs the inner git and keeps its standard output. Its stderr goes straight to the user.
fn run(git: &Git) -> Result<Output> {
    git.timed(|command| command.stdout_capture().run())
}

fn failure(what: &str) -> Error {
    Error::new(Code::Network, format!("git-remote-abcd could not {what}"), "fix what git reports above, then try again")
}

fn hex_or_empty(id: Option<ObjectId>) -> Vec<u8> {
    id.map(|id| id.to_string().into_bytes()).unwrap_or_default()
}

/// Turns bytes into a string without losing any, so that two ref names that are not UTF-8 stay different.
fn one_char_per_byte(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

/// Parses a line of `git push --porcelain` into the ref's name and, if it was rejected, the reason. The name is spelled
/// by [`one_char_per_byte`]. The reason is for a person to read, so it is decoded as UTF-8.
fn parse_push_result(line: &[u8]) -> Option<(String, Option<String>)> {
    let name = RefReport::parse(&one_char_per_byte(line))?.name.to_owned();
    let text = String::from_utf8_lossy(line);
    let report = RefReport::parse(&text)?;
    if !report.is_rejected() {
        return Some((name, None));
    }
    // The summary looks like `[rejected] (fetch first)`.
    let reason = match report.summary.split_once(" (") {
        Some((_, reason)) => reason.strip_suffix(')').unwrap_or(reason),
        None => report.summary,
    };
    Some((name, Some(reason.to_owned())))
}
