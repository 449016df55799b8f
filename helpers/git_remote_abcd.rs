//! `git-remote-abcd`, the remote helper that git runs for a URL of the form `abcd::<url>`.
//!
//! It makes every push go through the pre-push check in `src/push_check`, where `git push --no-verify` cannot skip it.
//! It stores nothing, and it leaves the transport to a second git, which [`Relay`] runs with the real URL.
//!
//! Git sends commands on stdin and reads the answers from stdout, as gitremote-helpers(7) describes.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::io::{BufRead, Read, Write};
use std::process::ExitCode;

use git_abcd::internal::{
    Error, Gate, HELPER_USAGE, HelperCommand, HelperOption, ObjectId, Push, Refspec, Refused, Relay, RelayedPush,
    Result, Update, Via, complain, os_string, parse_helper_command, quoted, start_log, stderr_audience, warn,
};

/// The most bytes that are read for one command.
const LINE_LIMIT: u64 = 1 << 20;

fn main() -> ExitCode {
    start_log();
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            complain(&error);
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    let args = Vec::from_iter(std::env::args_os().skip(1));
    let [remote, url] = args.as_slice() else { return Err(usage_error("needs a remote's name and a URL")) };
    let relay = Relay::new(remote, url)?;
    if relay.is_redirected {
        warn(
            "the remote's URL has changed, so this goes to the new one; `git abcd install --guard` makes git print that",
        );
    }
    Helper { remote: remote.to_string_lossy().into_owned(), relay, options: Options::default(), remote_refs: None }
        .serve()
}

/// Opens the pre-push check for the user's repository, which is the one that git starts a helper in.
fn open_gate() -> Result<Gate> {
    Gate::discover(".".as_ref(), stderr_audience())
}

fn usage_error(what: &str) -> Error {
    Error::usage(format!("git-remote-abcd {what}"), HELPER_USAGE)
}

/// Reads git's next command. Returns `None` at the end of the input.
fn read_command() -> Result<Option<HelperCommand>> {
    let mut line = Vec::new();
    let result = std::io::stdin().lock().take(LINE_LIMIT).read_until(b'\n', &mut line);
    result.map_err(|cause| usage_error(&format!("cannot read its input: {cause}")))?;
    if line.is_empty() {
        return Ok(None);
    }
    Ok(Some(parse_helper_command(&line)?))
}

/// The options that git has set so far. Git may change one between two fetches, as it does before it fetches tags.
#[derive(Default)]
struct Options {
    /// The switches that are on.
    switches: HashSet<&'static str>,
    /// Every value that each option has been given, in order.
    values: HashMap<&'static str, Vec<Vec<u8>>>,
    /// The expected id for each ref in `--force-with-lease`. Git leaves the final check of these to the helper.
    leases: HashMap<Vec<u8>, Option<ObjectId>>,
}

impl Options {
    /// Records an option, and returns the answer for git.
    fn set(&mut self, option: HelperOption) -> &'static str {
        match option {
            HelperOption::Switch(name, true) => {
                self.switches.insert(name);
            }
            HelperOption::Switch(name, false) => {
                self.switches.remove(name);
            }
            HelperOption::Value(name, value) => self.values.entry(name).or_default().push(value),
            HelperOption::Lease(name, expected) => {
                self.leases.insert(name, expected);
            }
            HelperOption::Unsupported => return "unsupported",
        }
        "ok"
    }

    fn is_on(&self, name: &str) -> bool {
        self.switches.contains(name)
    }

    fn all(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        self.values.get(name).into_iter().flatten().map(Vec::as_slice)
    }

    fn last(&self, name: &str) -> Option<&[u8]> {
        self.all(name).last()
    }

    /// Returns the command-line flags that apply to both `git fetch` and `git push`.
    fn common_flags(&self) -> Vec<OsString> {
        let mut flags = Vec::new();
        if let Some(family @ (b"ipv4" | b"ipv6")) = self.last("family") {
            flags.push(flag("--", family));
        }
        flags.push(if self.is_on("progress") { "--progress".into() } else { "--no-progress".into() });
        flags
    }

    /// Returns the command-line flags that pass these options on to `git fetch`.
    fn fetch_flags(&self) -> Vec<OsString> {
        let mut flags = self.common_flags();
        if let Some(depth) = self.last("depth")
            && depth != b"0"
        {
            let name = if self.is_on("deepen-relative") { "--deepen=" } else { "--depth=" };
            flags.push(flag(name, depth));
        }
        if let Some(date) = self.last("deepen-since") {
            flags.push(flag("--shallow-since=", date));
        }
        for revision in self.all("deepen-not") {
            flags.push(flag("--shallow-exclude=", revision));
        }
        if self.is_on("update-shallow") || self.is_on("cloning") {
            flags.push("--update-shallow".into());
        }
        if self.last("verbosity") == Some(b"0") {
            flags.push("--quiet".into());
        }
        flags
    }

    /// Returns the command-line flags that pass these options on to `git push`.
    ///
    /// `--quiet` is never among them, because git would then not report the refs that it pushed. Nor is
    /// `--force-if-includes`, which the user's git has already checked against its reflog.
    fn push_flags(&self) -> Vec<OsString> {
        let mut flags = self.common_flags();
        for name in ["dry-run", "atomic"] {
            if self.is_on(name) {
                flags.push(format!("--{name}").into());
            }
        }
        for option in self.all("push-option") {
            flags.push(flag("--push-option=", option));
        }
        flags.push(flag("--signed=", self.last("pushcert").unwrap_or(b"false")));
        flags
    }
}

/// Joins the start of a flag to a value that need not be UTF-8.
fn flag(start: &str, value: &[u8]) -> OsString {
    os_string([start.as_bytes(), value].concat())
}

/// One conversation with git.
struct Helper {
    /// The remote's name, or its URL if git was given no name.
    remote: String,
    relay: Relay,
    options: Options,
    /// The remote's refs, as they were last listed for git. A push is checked against these.
    remote_refs: Option<HashMap<Vec<u8>, ObjectId>>,
}

impl Helper {
    /// Answers git's commands until it has no more.
    ///
    /// Fetches and pushes come in batches that end in a blank line. Nothing is done until that line arrives, so a batch
    /// that is cut short has no effect.
    fn serve(mut self) -> Result<()> {
        let mut to_fetch = Vec::new();
        let mut to_push = Vec::new();
        loop {
            let is_idle = to_fetch.is_empty() && to_push.is_empty();
            let mut answer: Vec<u8> = match read_command()? {
                None | Some(HelperCommand::Blank) if is_idle => return Ok(()),
                Some(HelperCommand::Capabilities) if is_idle => "fetch\npush\noption\nobject-format\n".into(),
                Some(HelperCommand::List { for_push }) if is_idle => self.list(for_push)?,
                Some(HelperCommand::Option(option)) => self.options.set(option).into(),
                Some(HelperCommand::Fetch(id)) if to_push.is_empty() => {
                    to_fetch.push(id);
                    continue;
                }
                Some(HelperCommand::Push(refspec)) if to_fetch.is_empty() => {
                    to_push.push(refspec);
                    continue;
                }
                Some(HelperCommand::Blank) if to_fetch.is_empty() => self.push(std::mem::take(&mut to_push))?,
                Some(HelperCommand::Blank) => {
                    self.fetch(&std::mem::take(&mut to_fetch))?;
                    Vec::new()
                }
                _ => return Err(usage_error("was given a batch with no blank line at its end, and did none of it")),
            };
            answer.push(b'\n');
            std::io::stdout()
                .write_all(&answer)
                .map_err(|cause| usage_error(&format!("cannot answer git: {cause}")))?;
        }
    }

    /// Lists the remote's refs, remembers their ids, and returns the answer for git.
    fn list(&mut self, for_push: bool) -> Result<Vec<u8>> {
        let mut refs = self.relay.list()?;
        let mut ids = HashMap::new();
        for (name, value) in &refs {
            if let Some(id) = ObjectId::from_hex(value) {
                ids.insert(name.clone(), id);
            }
        }
        if for_push {
            // HEAD, peeled tags and the targets of symbolic refs are of no use to a push.
            refs.retain(|(name, value)| {
                name.starts_with(b"refs/") && !name.ends_with(b"^{}") && !value.starts_with(b"@")
            });
        }
        // A symbolic ref is listed twice, first with its target and then with its id. Only the first is kept.
        refs.dedup_by(|later, earlier| later.0 == earlier.0);

        // Any id shows which hash function is in use. An empty remote has none, so a push to it goes by our own.
        let mut sample_id = ids.values().next().copied();
        if sample_id.is_none() && for_push {
            sample_id = open_gate()?.resolve("HEAD".as_ref())?;
        }
        self.remote_refs = Some(ids);

        let mut answer = Vec::new();
        if let Some(id) = sample_id
            && self.options.is_on("object-format")
        {
            let format = if id.as_bytes().len() == 32 { "sha256" } else { "sha1" };
            answer.extend(format!(":object-format {format}\n").bytes());
        }
        for (name, value) in &refs {
            answer.extend([&value[..], b" ", name, b"\n"].concat());
        }
        Ok(answer)
    }

    fn fetch(&self, wanted: &[ObjectId]) -> Result<()> {
        self.relay.fetch(wanted, &self.options.fetch_flags())?;
        // A clone of one branch expects that branch's tags to arrive with it. Unlike a fetch, it never asks for them.
        if self.options.is_on("cloning") && self.options.is_on("followtags") {
            self.fetch_tags_of(wanted)?;
        }
        Ok(())
    }

    /// Fetches the annotated tags that point at objects that this clone has, after `fetched` has arrived.
    fn fetch_tags_of(&self, fetched: &[ObjectId]) -> Result<()> {
        let Some(remote_refs) = &self.remote_refs else { return Ok(()) };
        let gate = open_gate()?;
        let mut tags = Vec::new();
        for (name, &target) in remote_refs {
            // The remote lists what an annotated tag points at under the name `<tag>^{}`.
            if let Some(tag_name) = name.strip_suffix(b"^{}")
                && let Some(&tag) = remote_refs.get(tag_name)
                && gate.has(target)?
                && !gate.has(tag)?
            {
                tags.push(tag);
            }
        }
        if tags.is_empty() {
            return Ok(());
        }
        // No ref points at the fetched commits yet, so git must be told that it has them.
        let mut flags = self.options.common_flags();
        flags.extend(fetched.iter().map(|id| format!("--negotiation-tip={id}").into()));
        self.relay.fetch(&tags, &flags)
    }

    /// Resolves a refspec, and returns it both as the update to check and as the push to make if the check passes.
    fn resolve_refspec(&self, gate: &Gate, Refspec { force, source, name }: Refspec) -> Result<(Update, RelayedPush)> {
        let Some(remote_refs) = &self.remote_refs else {
            return Err(usage_error("was told to push before it had listed the remote"));
        };
        let is_deletion = source.is_empty();
        let new = if is_deletion { None } else { Some(resolve_source(gate, &source)?) };
        let old = remote_refs.get(&name).copied();
        // A forced push or a deletion may replace only the very tip that is checked, so it always gets a lease.
        let lease = if force || is_deletion { Some(old) } else { self.options.leases.get(&name).copied() };
        let update = Update {
            name: String::from_utf8_lossy(&name).into_owned(),
            old,
            new,
            source: String::from_utf8_lossy(&source).into_owned(),
        };
        Ok((update, RelayedPush { source: new, name, lease }))
    }

    /// Checks a batch of pushes, makes them if the check passes, and returns the answer for git.
    fn push(&self, refspecs: Vec<Refspec>) -> Result<Vec<u8>> {
        let gate = open_gate()?;
        let mut answer = Vec::new();
        let mut updates = Vec::new();
        let mut pushes = Vec::new();
        let mut is_any_out_of_date = false;
        for refspec in refspecs {
            let (update, push) = self.resolve_refspec(&gate, refspec)?;
            if let Some(reason) = why_out_of_date(&gate, &update, &push)? {
                answer.extend(status_line(&push.name, Some(reason)));
                is_any_out_of_date = true;
            } else {
                updates.push(update);
                pushes.push(push);
            }
        }

        let is_doomed = is_any_out_of_date && self.options.is_on("atomic");
        let push = Push::new(
            &gate,
            &self.remote,
            &updates,
            Via::Helper { is_dry_run: is_doomed || self.options.is_on("dry-run") },
        );
        let refusals = check_and_reserve(&push)
            .map_err(|cause| cause.context("git-remote-abcd could not judge this push, and refuses it"))?;
        if !refusals.is_empty() || is_doomed {
            for (update, push) in updates.iter().zip(&pushes) {
                let refusal = refusals.iter().find(|refused| refused.name == update.name);
                let reason = refusal.map_or("another ref was refused", |refused| refused.reason);
                answer.extend(status_line(&push.name, Some(reason)));
            }
        } else if !pushes.is_empty() {
            let rejections = self.relay.push(&pushes, &self.options.push_flags())?;
            for (push, rejection) in pushes.iter().zip(rejections) {
                answer.extend(status_line(&push.name, rejection.as_deref()));
            }
        }
        Ok(answer)
    }
}

/// Returns the object that the source of a refspec names.
fn resolve_source(gate: &Gate, source: &[u8]) -> Result<ObjectId> {
    gate.resolve(&os_string(source))?.ok_or_else(|| {
        usage_error(&format!("was told to push {}, which is not here", quoted(&String::from_utf8_lossy(source))))
    })
}

/// Returns git's own reason for rejecting a ref that has moved on the remote since the user last fetched it. With any
/// other transport, git rejects just that ref and pushes the rest, so the helper does so too.
fn why_out_of_date(gate: &Gate, update: &Update, push: &RelayedPush) -> Result<Option<&'static str>> {
    Ok(match (push.lease, update.old) {
        (Some(expected), current) if expected != current => Some("stale info"),
        (None, Some(current)) if !gate.has(current)? => Some("fetch first"),
        _ => None,
    })
}

/// Runs the pre-push check, and reserves the branch if it passes and the settings say so. Returns the refusals.
fn check_and_reserve(push: &Push<'_>) -> Result<Vec<Refused>> {
    let refusals = push.check()?.refused;
    if refusals.is_empty() { Ok(push.finish()?.refused) } else { Ok(refusals) }
}

/// Returns the line that tells git whether a ref was pushed. `rejection` is the reason if it was not.
fn status_line(name: &[u8], rejection: Option<&str>) -> Vec<u8> {
    match rejection {
        None => [b"ok ", name, b"\n"].concat(),
        // Git recognises this reason only in the protocol's own spelling, which has one hyphen.
        Some(Refused::NON_FAST_FORWARD) => [b"error ", name, b" non-fast forward\n"].concat(),
        Some(reason) => [b"error ", name, b" ", reason.as_bytes(), b"\n"].concat(),
    }
}
