//! `git-remote-abcd`: serves `abcd::<url>`, as gitremote-helpers(7) describes.
//!
//! It stores nothing. Git itself does the transport, and each push first meets the same gate as in
//! the hook, where `--no-verify` cannot skip it.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::io::{BufRead, Read, Write};
use std::process::ExitCode;

use git_abcd::internal::{
    Error, Gate, HELPER_USAGE, HelperCommand, HelperOption, ObjectId, Refspec, Refused, Relay, RelayedPush, Result,
    Update, complain, had_push_url, os_string, parse_helper_command, quoted, start_log, warn,
};

const LINE_LIMIT: u64 = 1 << 20;

fn main() -> ExitCode {
    start_log();
    let served = match std::env::args_os().skip(1).collect::<Vec<_>>().as_slice() {
        [remote, url] => Relay::new(remote, url, had_push_url(remote))
            .and_then(|relay| Helper { relay, options: Options::default(), listed: None }.serve()),
        _ => Err(misuse("needs a remote's name and a URL")),
    };
    served.map_or_else(
        |error| {
            complain(&error);
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Git starts a helper in the repository that it serves.
fn gate() -> Result<Gate> {
    Gate::discover(".".as_ref())
}

fn misuse(what: &str) -> Error {
    Error::usage(format!("git-remote-abcd {what}"), HELPER_USAGE)
}

fn read_command() -> Result<Option<HelperCommand>> {
    let mut line = Vec::new();
    let read = std::io::stdin().lock().take(LINE_LIMIT).read_until(b'\n', &mut line);
    read.map_err(|cause| misuse(&format!("cannot read its input: {cause}")))?;
    (!line.is_empty()).then(|| parse_helper_command(&line)).transpose()
}

/// What git has asked for. It may change its mind between two fetches, as it does to fetch tags.
#[derive(Default)]
struct Options {
    on: HashSet<&'static str>,
    values: HashMap<&'static str, Vec<Vec<u8>>>,
    /// Git leaves the last check of these to the helper.
    leases: HashMap<Vec<u8>, Option<ObjectId>>,
}

impl Options {
    /// Returns the answer for git.
    fn set(&mut self, option: HelperOption) -> &'static str {
        match option {
            HelperOption::Switch(name, true) => drop(self.on.insert(name)),
            HelperOption::Switch(name, false) => drop(self.on.remove(name)),
            HelperOption::Value(name, value) => self.values.entry(name).or_default().push(value),
            HelperOption::Lease(name, expected) => drop(self.leases.insert(name, expected)),
            HelperOption::Unsupported => return "unsupported",
        }
        "ok"
    }

    fn all(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        self.values.get(name).into_iter().flatten().map(Vec::as_slice)
    }

    fn last(&self, name: &str) -> Option<&[u8]> {
        self.all(name).last()
    }

    fn switch(&self, name: &str) -> Option<OsString> {
        self.on.contains(name).then(|| format!("--{name}").into())
    }

    fn common_flags(&self) -> Vec<OsString> {
        let family = self.last("family").filter(|family| matches!(*family, b"ipv4" | b"ipv6"));
        let progress = self.switch("progress").unwrap_or_else(|| "--no-progress".into());
        family.map(|family| flag("--", family)).into_iter().chain([progress]).collect()
    }

    fn fetch_flags(&self) -> Vec<OsString> {
        let mut flags = self.common_flags();
        let depth = if self.on.contains("deepen-relative") { "--deepen=" } else { "--depth=" };
        flags.extend(self.last("depth").filter(|depth| *depth != b"0").map(|value| flag(depth, value)));
        flags.extend(self.last("deepen-since").map(|value| flag("--shallow-since=", value)));
        flags.extend(self.all("deepen-not").map(|value| flag("--shallow-exclude=", value)));
        flags.extend(self.switch("update-shallow").or(self.on.contains("cloning").then(|| "--update-shallow".into())));
        flags.extend((self.last("verbosity") == Some(b"0")).then(|| "--quiet".into()));
        flags
    }

    /// Never `--quiet`, which would keep git from reporting the refs that landed. The outer git has
    /// checked `force-if-includes` against its reflog.
    fn push_flags(&self) -> Vec<OsString> {
        let mut flags = self.common_flags();
        flags.extend(["dry-run", "atomic"].into_iter().filter_map(|name| self.switch(name)));
        flags.extend(self.all("push-option").map(|value| flag("--push-option=", value)));
        flags.push(flag("--signed=", self.last("pushcert").unwrap_or(b"false")));
        flags
    }
}

fn flag(start: &str, value: &[u8]) -> OsString {
    os_string([start.as_bytes(), value].concat())
}

struct Helper {
    relay: Relay,
    options: Options,
    /// The remote's refs as git was told them, which the gate judges against.
    listed: Option<HashMap<Vec<u8>, ObjectId>>,
}

impl Helper {
    /// A batch is carried out at its blank line, and so never when it is cut short.
    fn serve(mut self) -> Result<()> {
        let (mut wanted, mut refspecs) = (Vec::new(), Vec::new());
        loop {
            let idle = wanted.is_empty() && refspecs.is_empty();
            let mut answer: Vec<u8> = match read_command()? {
                None | Some(HelperCommand::Blank) if idle => return Ok(()),
                Some(HelperCommand::Capabilities) if idle => "fetch\npush\noption\nobject-format\n".into(),
                Some(HelperCommand::List { for_push }) if idle => self.list(for_push)?,
                Some(HelperCommand::Option(option)) => self.options.set(option).into(),
                Some(HelperCommand::Fetch(id)) if refspecs.is_empty() => {
                    wanted.push(id);
                    continue;
                }
                Some(HelperCommand::Push(refspec)) if wanted.is_empty() => {
                    refspecs.push(refspec);
                    continue;
                }
                Some(HelperCommand::Blank) if wanted.is_empty() => self.push(std::mem::take(&mut refspecs))?,
                Some(HelperCommand::Blank) => self.fetch(&std::mem::take(&mut wanted)).map(|()| Vec::new())?,
                _ => return Err(misuse("was given a batch with no blank line at its end, and did none of it")),
            };
            answer.push(b'\n');
            std::io::stdout().write_all(&answer).map_err(|cause| misuse(&format!("cannot answer git: {cause}")))?;
        }
    }

    fn list(&mut self, for_push: bool) -> Result<Vec<u8>> {
        let mut refs = self.relay.list()?;
        let ids: HashMap<Vec<u8>, ObjectId> =
            refs.iter().filter_map(|(name, value)| Some((name.clone(), ObjectId::from_hex(value)?))).collect();
        if for_push {
            refs.retain(|(name, value)| {
                name.starts_with(b"refs/") && !name.ends_with(b"^{}") && !value.starts_with(b"@")
            });
        }
        // A symbolic ref is listed twice, by its target first.
        refs.dedup_by(|later, earlier| later.0 == earlier.0);
        let sample = match ids.values().next() {
            None if for_push => gate()?.resolve("HEAD".as_ref())?,
            listed => listed.copied(),
        };
        let format = sample
            .filter(|_| self.options.on.contains("object-format"))
            .map(|id| format!(":object-format {}\n", if id.as_bytes().len() == 32 { "sha256" } else { "sha1" }));
        self.listed = Some(ids);
        let lines = refs.iter().flat_map(|(name, value)| [&value[..], b" ", name, b"\n"].concat());
        Ok(format.unwrap_or_default().bytes().chain(lines).collect())
    }

    fn fetch(&self, wanted: &[ObjectId]) -> Result<()> {
        self.relay.fetch(wanted, &self.options.fetch_flags())?;
        // A clone of one branch keeps the tags that came with it, and unlike a fetch never asks for them.
        let follows = self.options.on.contains("cloning") && self.options.on.contains("followtags");
        let Some(listed) = self.listed.as_ref().filter(|_| follows) else { return Ok(()) };
        let gate = gate()?;
        let (mut tags, mut flags) = (Vec::new(), self.options.common_flags());
        for (name, &target) in listed {
            if let Some(&tag) = name.strip_suffix(b"^{}").and_then(|name| listed.get(name))
                && gate.has(target)?
                && !gate.has(tag)?
            {
                tags.push(tag);
            }
        }
        if tags.is_empty() {
            return Ok(());
        }
        // No ref says yet what has arrived.
        flags.extend(wanted.iter().map(|id| format!("--negotiation-tip={id}").into()));
        self.relay.fetch(&tags, &flags)
    }

    fn plan(&self, gate: &Gate, Refspec { force, source, name }: Refspec) -> Result<(Update, RelayedPush)> {
        let listed = self.listed.as_ref().ok_or_else(|| misuse("was told to push before it had listed the remote"))?;
        let unknown =
            || misuse(&format!("was told to push {}, which is not here", quoted(&String::from_utf8_lossy(&source))));
        let new =
            (!source.is_empty()).then(|| gate.resolve(&os_string(&source[..]))?.ok_or_else(unknown)).transpose()?;
        let old = listed.get(&name).copied();
        // A forced push or a deletion replaces the very tip that the gate judged, or nothing.
        let lease = if force || new.is_none() { Some(old) } else { self.options.leases.get(&name).copied() };
        let update = Update { name: String::from_utf8_lossy(&name).into_owned(), old, new };
        Ok((update, RelayedPush { source: new, name, lease }))
    }

    fn push(&self, refspecs: Vec<Refspec>) -> Result<Vec<u8>> {
        let gate = gate()?;
        let mut answer = Vec::new();
        let mut report = |name: &[u8], reason: Option<&str>| match reason {
            None => answer.extend([b"ok ", name, b"\n"].concat()),
            // The protocol's own spelling.
            Some(Refused::NON_FAST_FORWARD) => answer.extend([b"error ", name, b" non-fast forward\n"].concat()),
            Some(reason) => answer.extend([b"error ", name, b" ", reason.as_bytes(), b"\n"].concat()),
        };
        let (asked, mut updates, mut pushes) = (refspecs.len(), Vec::new(), Vec::new());
        for refspec in refspecs {
            let (update, push) = self.plan(&gate, refspec)?;
            // Git rejects these one by one with any other transport, and lets the rest go.
            match (push.lease, update.old) {
                (Some(lease), current) if lease != current => report(&push.name, Some("stale info")),
                (None, Some(old)) if !gate.has(old)? => report(&push.name, Some("fetch first")),
                _ => {
                    updates.push(update);
                    pushes.push(push);
                }
            }
        }
        let verdict = gate
            .judge(&updates)
            .map_err(|cause| cause.meaning("git-remote-abcd could not judge this push, and refuses it"))?;
        verdict.warnings.iter().for_each(|warning| warn(warning));
        verdict.refused.iter().for_each(|refused| complain(&refused.error));
        if !verdict.refused.is_empty() || (pushes.len() < asked && self.options.on.contains("atomic")) {
            for (update, push) in updates.iter().zip(&pushes) {
                let refused = verdict.refused.iter().find(|refused| refused.name == update.name);
                report(&push.name, Some(refused.map_or("another ref was refused", |refused| refused.reason)));
            }
        } else if !pushes.is_empty() {
            for (push, reason) in pushes.iter().zip(self.relay.push(&pushes, &self.options.push_flags())?) {
                report(&push.name, reason.as_deref());
            }
        }
        Ok(answer)
    }
}
