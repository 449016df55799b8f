//! `git-remote-abcd`: serves `abcd::<url>`, as gitremote-helpers(7) describes.
//!
//! It stores nothing. Git itself does the transport, and each push first meets the same gate as in
//! the hook, where `--no-verify` cannot skip it.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufRead, Read, Write};
use std::process::ExitCode;

use git_abcd::internal::{Error, Gate, ObjectId, Refused, Relay, RelayedPush, Result, Update, complain, quoted, warn};

const USAGE: &str = "git runs this program for URLs that start with abcd::, as in `git clone abcd::<url>`";
const LINE_LIMIT: u64 = 1 << 20;

fn main() -> ExitCode {
    let args: Vec<Option<String>> = std::env::args_os().skip(1).map(|arg| arg.into_string().ok()).collect();
    let served = match args.as_slice() {
        [Some(remote), Some(url)] => Relay::new(remote, url)
            .and_then(|relay| Helper { relay, options: Options::default(), listed: None }.serve()),
        _ => Err(Error::usage("git-remote-abcd needs a remote's name and a URL, in UTF-8", USAGE)),
    };
    served.map_or_else(
        |error| {
            complain(&error);
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn malformed(line: &str) -> Error {
    Error::usage(
        format!("git-remote-abcd does not understand {}", quoted(&line.chars().take(200).collect::<String>())),
        USAGE,
    )
}

fn read_line() -> Result<Option<String>> {
    let mut line = String::new();
    std::io::stdin()
        .lock()
        .take(LINE_LIMIT)
        .read_line(&mut line)
        .map_err(|cause| Error::usage(format!("git-remote-abcd cannot read its input: {cause}"), USAGE))?;
    match line.strip_suffix('\n') {
        Some(whole) => Ok(Some(whole.to_owned())),
        None if line.is_empty() => Ok(None),
        None => Err(malformed(&line)),
    }
}

/// What git has asked for, as flags for the inner git.
#[derive(Default)]
struct Options {
    both: Vec<String>,
    fetch: Vec<String>,
    push: Vec<String>,
    /// From `--force-with-lease`. Git leaves the last check of these to the helper.
    leases: HashMap<String, String>,
    object_format: bool,
}

impl Options {
    /// Returns the answer for git.
    fn set(&mut self, option: &str) -> Result<&'static str> {
        let (name, raw) = option.split_once(' ').unwrap_or((option, "true"));
        let value = gix_quote::ansi_c::undo(raw.into()).map_err(|_| malformed(option))?.0.to_string();
        let flag = |flag: &str| match value.as_str() {
            "true" => Ok(Some(format!("--{flag}"))),
            "false" => Ok(None),
            _ => Err(malformed(option)),
        };
        match name {
            "verbosity" => self.both.extend((value == "0").then(|| "--quiet".to_owned())),
            "progress" => self.both.extend(flag(name)?),
            "family" => self.both.extend(["ipv4", "ipv6"].contains(&value.as_str()).then(|| format!("--{value}"))),
            "depth" => self.fetch.push(format!("--depth={value}")),
            "deepen-since" => self.fetch.push(format!("--shallow-since={value}")),
            "deepen-not" => self.fetch.push(format!("--shallow-exclude={value}")),
            "deepen-relative" if flag(name)?.is_some() => {
                self.fetch.iter_mut().for_each(|option| *option = option.replace("--depth=", "--deepen="))
            }
            "update-shallow" | "cloning" => self.fetch.extend(flag("update-shallow")?),
            "dry-run" | "atomic" => self.push.extend(flag(name)?),
            "push-option" => self.push.push(format!("--push-option={value}")),
            "pushcert" => self.push.push(format!("--signed={value}")),
            "cas" => {
                let (name, id) = value.rsplit_once(':').ok_or_else(|| malformed(option))?;
                let expected: ObjectId = id.parse().map_err(|_| malformed(option))?;
                self.leases.insert(name.to_owned(), if expected.is_null() { String::new() } else { id.to_owned() });
            }
            "object-format" => self.object_format = true,
            // The outer git has checked this against its reflog.
            "force-if-includes" | "deepen-relative" => {}
            _ => return Ok("unsupported"),
        }
        Ok("ok")
    }
}

struct Helper {
    relay: Relay,
    options: Options,
    /// The remote's refs as git was told them, which the gate judges against.
    listed: Option<HashMap<String, ObjectId>>,
}

impl Helper {
    fn serve(mut self) -> Result<()> {
        while let Some(line) = read_line()?.filter(|line| !line.is_empty()) {
            let answer = match line.split_once(' ').unwrap_or((&line, "")) {
                ("capabilities", "") => "fetch\npush\noption\nobject-format\n".to_owned(),
                ("option", option) if !option.is_empty() => self.options.set(option)?.to_owned(),
                ("list", purpose @ ("" | "for-push")) => self.list(!purpose.is_empty())?,
                ("fetch", first) => self.batch("fetch", first).and_then(|wanted| self.fetch(&wanted))?,
                ("push", first) => self.batch("push", first).and_then(|refspecs| self.push(&refspecs))?,
                _ => return Err(malformed(&line)),
            };
            writeln!(std::io::stdout(), "{answer}")
                .map_err(|cause| Error::usage(format!("git-remote-abcd cannot answer git: {cause}"), USAGE))?;
        }
        Ok(())
    }

    /// The rest of a batch. One that is cut short is not carried out.
    fn batch(&mut self, verb: &str, first: &str) -> Result<Vec<String>> {
        let mut batch = vec![first.to_owned()];
        loop {
            let line = read_line()?
                .ok_or_else(|| Error::usage(format!("git-remote-abcd's input ended inside a {verb} batch"), USAGE))?;
            match line.split_once(' ') {
                Some((word, rest)) if word == verb => batch.push(rest.to_owned()),
                None if line.is_empty() => return Ok(batch),
                _ => return Err(malformed(&line)),
            }
        }
    }

    fn list(&mut self, for_push: bool) -> Result<String> {
        let mut refs = self.relay.list()?;
        let ids: HashMap<String, ObjectId> =
            refs.iter().filter_map(|(name, value)| Some((name.clone(), value.parse().ok()?))).collect();
        if for_push {
            refs.retain(|(name, value)| name.starts_with("refs/") && !name.ends_with("^{}") && !value.starts_with('@'));
        }
        // A symbolic ref is listed twice, by its target first.
        refs.dedup_by(|later, earlier| later.0 == earlier.0);
        let sample = match ids.values().next() {
            None if for_push => Gate::discover()?.resolve("HEAD")?,
            listed => listed.copied(),
        };
        let format = sample
            .filter(|_| self.options.object_format)
            .map(|id| format!(":object-format {}\n", if id.as_bytes().len() == 32 { "sha256" } else { "sha1" }));
        self.listed = Some(ids);
        Ok(format.into_iter().chain(refs.iter().map(|(name, value)| format!("{value} {name}\n"))).collect())
    }

    fn fetch(&self, wanted: &[String]) -> Result<String> {
        let id =
            |line: &String| line.split_once(' ').and_then(|(id, _)| id.parse().ok()).ok_or_else(|| malformed(line));
        let ids = wanted.iter().map(id).collect::<Result<Vec<ObjectId>>>()?;
        self.relay.fetch(&ids, &[&self.options.both[..], &self.options.fetch].concat())?;
        Ok(String::new())
    }

    fn parse_push(&self, gate: &Gate, refspec: &str) -> Result<(Update, RelayedPush)> {
        let listed = self
            .listed
            .as_ref()
            .ok_or_else(|| Error::usage("git-remote-abcd was told to push before it had listed the remote", USAGE))?;
        let parts = refspec.strip_prefix('+').unwrap_or(refspec).rsplit_once(':');
        let (source, name) = parts
            .filter(|(_, name)| name.starts_with("refs/") && !name.contains('*'))
            .ok_or_else(|| malformed(refspec))?;
        let new = if source.is_empty() {
            None
        } else {
            Some(gate.resolve(source)?.filter(|id| !id.is_null()).ok_or_else(|| malformed(refspec))?)
        };
        let old = listed.get(name).copied();
        // A forced push or a deletion replaces the very tip that the gate judged, or nothing.
        let judged =
            (refspec.starts_with('+') || new.is_none()).then(|| old.map(|id| id.to_string()).unwrap_or_default());
        let lease = judged.or_else(|| self.options.leases.get(name).cloned());
        Ok((Update { name: name.to_owned(), old, new }, RelayedPush { source: new, name: name.to_owned(), lease }))
    }

    fn push(&self, refspecs: &[String]) -> Result<String> {
        let gate = Gate::discover()?;
        let mut rejected: BTreeMap<String, String> = BTreeMap::new();
        let (mut updates, mut pushes) = (Vec::new(), Vec::new());
        for refspec in refspecs {
            let (update, push) = self.parse_push(&gate, refspec)?;
            let current = update.old.map(|id| id.to_string()).unwrap_or_default();
            // Git rejects these one by one with any other transport, and lets the rest go.
            match (&push.lease, update.old) {
                (Some(lease), _) if *lease != current => drop(rejected.insert(update.name, "stale info".to_owned())),
                (None, Some(old)) if !gate.has(old)? => drop(rejected.insert(update.name, "fetch first".to_owned())),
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
        let stopped = !verdict.refused.is_empty()
            || (!rejected.is_empty() && self.options.push.iter().any(|flag| flag == "--atomic"));
        for Refused { name, reason, error } in verdict.refused {
            complain(&error);
            rejected.insert(name, reason.to_owned());
        }
        let mut reports = if stopped || pushes.is_empty() {
            BTreeMap::new()
        } else {
            self.relay.push(&pushes, &[&self.options.both[..], &self.options.push].concat())?
        };
        for push in &pushes {
            reports.entry(push.name.clone()).or_insert_with(|| {
                Some(if stopped { "another ref was refused" } else { "no status was reported" }.to_owned())
            });
        }
        reports.extend(rejected.into_iter().map(|(name, reason)| (name, Some(reason))));
        let line = |(name, reason): (String, Option<String>)| match reason.as_deref() {
            None => format!("ok {name}\n"),
            // The protocol's own spelling.
            Some(Refused::NON_FAST_FORWARD) => format!("error {name} non-fast forward\n"),
            Some(reason) => format!("error {name} {reason}\n"),
        };
        Ok(reports.into_iter().map(line).collect())
    }
}
