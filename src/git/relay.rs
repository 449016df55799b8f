//! The transport behind the remote helper: another git, pointed at the real URL.

use std::collections::BTreeMap;

use super::command::{Git, not_started};
use super::network::RefReport;
use super::object::ObjectId;
use crate::error::{Code, Error, Result};

/// Holds the URL being served, so that a rewrite rule which leads back to the helper is caught.
const SERVING: &str = "ABCD_HELPER_SERVING";

pub struct RelayedPush {
    /// `None` deletes.
    pub source: Option<ObjectId>,
    pub name: String,
    /// Makes it a forced push, which succeeds only while the ref is at this id, or absent if that is empty.
    pub lease: Option<String>,
}

pub struct Relay {
    remote: String,
    url: String,
}

impl Relay {
    pub fn new(remote: &str, url: &str) -> Result<Self> {
        if url.starts_with("abcd::") || std::env::var_os(SERVING).is_some_and(|outer| outer == url) {
            let hint = "write abcd:: once, and remove any url.<base>.insteadOf or pushInsteadOf rule that adds it";
            return Err(Error::new(Code::Setup, "this URL leads back to git-remote-abcd", hint));
        }
        Git::require_supported()?;
        Ok(Self { remote: remote.to_owned(), url: url.to_owned() })
    }

    /// A push to a URL would lose the named remote's own settings, so they are carried over.
    fn command(&self, verb: &str, service: &str) -> Result<Git> {
        let mut git = Git::new([verb]).env(SERVING, &self.url);
        let settings =
            Git::new(["config", "-z", "--get-regexp", r"^remote\..*\.(uploadpack|receivepack|proxy)$"]).answer()?;
        for (key, value) in
            settings.iter().flat_map(|all| all.split('\0')).filter_map(|setting| setting.split_once('\n'))
        {
            match key.strip_prefix(&format!("remote.{}.", self.remote)) {
                Some("proxy") => git = git.setting(&format!("http.proxy={value}")),
                Some(key) if key == service.replace('-', "") => git = git.arg(format!("--{service}={value}")),
                _ => {}
            }
        }
        Ok(git)
    }

    /// The inner git speaks to the user itself, on stderr.
    fn call(git: &Git) -> Result<(bool, String)> {
        let output = git.fed().stdout_capture().run().map_err(|cause| not_started(&cause))?;
        Ok((output.status.success(), String::from_utf8_lossy(&output.stdout).into_owned()))
    }

    fn failed(what: &str) -> Error {
        Error::new(
            Code::Network,
            format!("git-remote-abcd could not {what}"),
            "mend what git reports above, then try again",
        )
    }

    /// Each ref with its id, or with `@` and the ref that it points to, in the remote's order.
    pub fn list(&self) -> Result<Vec<(String, String)>> {
        let (true, listing) =
            Self::call(&self.command("ls-remote", "upload-pack")?.args(["--symref", "--", &self.url]))?
        else {
            return Err(Self::failed("list the remote's refs"));
        };
        let fields = listing.lines().filter_map(|line| line.split_once('\t'));
        Ok(fields.map(|(value, name)| (name.to_owned(), value.replace("ref: ", "@"))).collect())
    }

    /// Brings the objects, and leaves refs to the git that asked.
    pub fn fetch(&self, ids: &[ObjectId], options: &[String]) -> Result<()> {
        let git = self.command("fetch", "upload-pack")?.args([
            "--no-tags",
            "--no-prune",
            "--no-write-fetch-head",
            "--no-auto-maintenance",
            "--no-recurse-submodules",
        ]);
        let git = git
            .args(options)
            .args(["--stdin", "--", &self.url])
            .stdin(ids.iter().map(|id| format!("{id}\n")).collect::<String>());
        if Self::call(&git)?.0 { Ok(()) } else { Err(Self::failed("fetch")) }
    }

    /// For each ref that git reported on, the reason if it was rejected.
    pub fn push(&self, pushes: &[RelayedPush], options: &[String]) -> Result<BTreeMap<String, Option<String>>> {
        // The outer git has run the hook, chosen the tags, pushed the submodules and read the push options.
        let git = self.command("push", "receive-pack")?.args([
            "--porcelain",
            "--no-verify",
            "--no-follow-tags",
            "--recurse-submodules=no",
        ]);
        let leases =
            pushes.iter().filter_map(|push| Some(format!("--force-with-lease={}:{}", push.name, push.lease.as_ref()?)));
        let refspecs = pushes
            .iter()
            .map(|push| format!("{}:{}", push.source.map(|id| id.to_string()).unwrap_or_default(), push.name));
        let (_, printed) = Self::call(
            &git.setting("push.pushOption=").args(options).args(leases).args(["--", &self.url]).args(refspecs),
        )?;
        let reason = |summary: &str| {
            summary.split_once(" (").map_or(summary, |(_, why)| why.strip_suffix(')').unwrap_or(why)).to_owned()
        };
        let reports: BTreeMap<_, _> = printed
            .lines()
            .filter_map(RefReport::parse)
            .map(|report| (report.name.to_owned(), (report.flag == "!").then(|| reason(report.summary))))
            .collect();
        if reports.is_empty() { Err(Self::failed("push")) } else { Ok(reports) }
    }
}
