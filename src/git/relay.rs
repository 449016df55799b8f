//! The transport behind the remote helper: another git, pointed at the real URL.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};

use super::command::Git;
use super::network::RefReport;
use super::runner::Runner;
use crate::error::{Code, Error, Result};
use crate::object::ObjectId;
use crate::sys::os_string;

/// Holds the URL being served, so that a rewrite rule which leads back to the helper is caught.
const SERVING: &str = "ABCD_HELPER_SERVING";

pub struct RelayedPush {
    /// `None` deletes.
    pub source: Option<ObjectId>,
    pub name: Vec<u8>,
    /// Makes it a forced push, which succeeds only while the ref is at this id, or absent if there is none.
    pub lease: Option<Option<ObjectId>>,
}

pub struct Relay {
    url: OsString,
    /// Whether no `pushInsteadOf` is to apply to it.
    is_push_url: bool,
    /// The named remote's own settings, which a push to a URL would lose.
    settings: Vec<(String, String)>,
}

impl Relay {
    pub fn new(remote: &OsStr, url: &OsStr, is_push_url: bool) -> Result<Self> {
        if url.as_encoded_bytes().starts_with(b"abcd::") || std::env::var_os(SERVING).is_some_and(|outer| outer == url)
        {
            let hint = "write abcd:: once, and remove any url.<base>.insteadOf or pushInsteadOf rule that adds it";
            return Err(Error::new(Code::Setup, "this URL leads back to git-remote-abcd", hint));
        }
        let runner = Runner::default();
        runner.require_supported_git()?;
        let all =
            Git::new(&runner, ["config", "-z", "--get-regexp", r"^remote\..*\.(url|uploadpack|receivepack|proxy)$"])
                .answer()?;
        let section = format!("remote.{}.", remote.to_string_lossy());
        let settings: Vec<(String, String)> = (all.iter().flat_map(|all| all.split('\0')))
            .filter_map(|setting| setting.strip_prefix(&section)?.split_once('\n'))
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect();
        let whole = settings.iter().find(|(key, whole)| key == "url" && *url == *Self::without_credentials(whole));
        Ok(Self { url: whole.map_or_else(|| url.to_owned(), |(_, whole)| whole.into()), is_push_url, settings })
    }

    /// Git prints a URL behind `abcd::` whole, so the guard leaves its credentials out, and they are
    /// taken from the remote's own URL again. An ssh user is no secret.
    pub fn without_credentials(url: &str) -> String {
        let strip = || {
            let (scheme, rest) = url.split_once("://").filter(|(scheme, _)| !scheme.contains("ssh"))?;
            let at = rest.split('/').next()?.rfind('@')?;
            Some(format!("{scheme}://{}", &rest[at + 1..]))
        };
        strip().unwrap_or_else(|| url.to_owned())
    }

    fn command(&self, verb: &str, service: &str) -> Git {
        let mut git = Git::new(&Runner::default(), [verb]).env(SERVING, &self.url);
        for (key, value) in &self.settings {
            if key == "proxy" {
                git = git.setting(&format!("http.proxy={value}"));
            } else if *key == service.replace('-', "") {
                git = git.arg(format!("--{service}={value}"));
            }
        }
        git
    }

    /// The inner git speaks to the user itself, on stderr.
    fn call(git: &Git) -> Result<(bool, Vec<u8>)> {
        let output = git.timed(|command| command.stdout_capture().run())?;
        Ok((output.status.success(), output.stdout))
    }

    fn failed(what: &str) -> Error {
        Error::new(
            Code::Network,
            format!("git-remote-abcd could not {what}"),
            "mend what git reports above, then try again",
        )
    }

    /// Each ref with its id, or with `@` and the ref that it points to, in the remote's order.
    pub fn list(&self) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let (true, listing) =
            Self::call(&self.command("ls-remote", "upload-pack").args(["--symref", "--"]).arg(&self.url))?
        else {
            return Err(Self::failed("list the remote's refs"));
        };
        let parse = |line: &[u8]| {
            let (value, name) = line.split_at(line.iter().position(|&byte| byte == b'\t')?);
            let value = value.strip_prefix(b"ref: ").map_or_else(|| value.to_vec(), |target| [b"@", target].concat());
            Some((name[1..].to_vec(), value))
        };
        Ok(listing.split(|&byte| byte == b'\n').filter_map(parse).collect())
    }

    /// Brings the objects, and leaves refs to the git that asked.
    pub fn fetch(&self, ids: &[ObjectId], options: &[OsString]) -> Result<()> {
        let git = self.command("fetch", "upload-pack").args([
            "--no-tags",
            "--no-prune",
            "--no-write-fetch-head",
            "--no-auto-maintenance",
            "--no-recurse-submodules",
        ]);
        let git = git
            .args(options)
            .args(["--stdin", "--"])
            .arg(&self.url)
            .stdin(ids.iter().map(|id| format!("{id}\n")).collect::<String>());
        if Self::call(&git)?.0 { Ok(()) } else { Err(Self::failed("fetch")) }
    }

    /// For each push in turn, the reason if it did not land.
    pub fn push(&self, pushes: &[RelayedPush], options: &[OsString]) -> Result<Vec<Option<String>>> {
        // The outer git has run the hook, chosen the tags, pushed the submodules and read the push options.
        let git = self.command("push", "receive-pack").args([
            "--porcelain",
            "--no-verify",
            "--no-follow-tags",
            "--recurse-submodules=no",
        ]);
        let hex = |id: Option<ObjectId>| id.map(|id| id.to_string()).unwrap_or_default().into_bytes();
        let leases = pushes
            .iter()
            .filter_map(|push| Some([b"--force-with-lease=", &push.name[..], b":", &hex(push.lease?)].concat()));
        let refspecs = pushes.iter().map(|push| [&hex(push.source)[..], b":", &push.name].concat());
        let git = git.setting("push.pushOption=").args(options).args(leases.map(os_string));
        let git = if self.is_push_url {
            // Git has no other way to be told that a URL is for pushing.
            let keys = ["remote.abcd-relay.url", "remote.abcd-relay.pushurl"];
            keys.iter().fold(git, |git, key| git.setting_from_env(key, SERVING)).args(["--", "abcd-relay"])
        } else {
            git.arg("--").arg(&self.url)
        };
        let (_, printed) = Self::call(&git.args(refspecs.map(os_string)))?;
        // Each byte as one character, so that names which are not UTF-8 stay apart.
        let spelled = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect::<String>();
        let reason = |summary: &str| {
            summary.split_once(" (").map_or(summary, |(_, why)| why.strip_suffix(')').unwrap_or(why)).to_owned()
        };
        let outcome = |line: &[u8]| {
            let name = RefReport::parse(&spelled(line))?.name.to_owned();
            let text = String::from_utf8_lossy(line);
            RefReport::parse(&text).map(|report| (name, (report.flag == "!").then(|| reason(report.summary))))
        };
        let reports: HashMap<_, _> = printed.split(|&byte| byte == b'\n').filter_map(outcome).collect();
        if reports.is_empty() {
            return Err(Self::failed("push"));
        }
        let silent = || Some("no status was reported".to_owned());
        Ok(pushes.iter().map(|push| reports.get(&spelled(&push.name)).cloned().unwrap_or_else(silent)).collect())
    }
}
