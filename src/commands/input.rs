//! Checks what the user typed, before a command does anything: ids, lengths of time, names, notes and paths.

use std::ffi::OsString;

use chrono::TimeDelta;
use once_cell::sync::Lazy;
use regex::Regex;

use super::context::Context;
use crate::error::{Code, Error, Result};
use crate::messages::too_large;
use crate::rules::data::details::check_note;
use crate::rules::data::holder::Holder;
use crate::rules::data::lease::{LONGEST, Lease, parse_duration};
use crate::rules::data::record::{MOST_DIGITS, RecordId, RecordKind, canonical};
use crate::rules::decide::check_size;
use crate::rules::reserve::ReserveOptions;
use crate::text::{excerpt, grammar, join, quoted};
use crate::work::{MergeCheck, NameLookup};
use crate::workspace::Checkout;
use crate::workspace::typed_paths::TypedPaths;

/// The arguments of a command that reserves, as they were typed. [`Self::options`] checks them.
#[derive(Default)]
pub struct ReserveArgs {
    /// With no ids, the record is the current branch's.
    pub ids: Vec<String>,
    /// The paths to reserve, in place of any that are reserved now.
    pub footprint: Vec<OsString>,
    /// Whether to take every path that the work has changed. With no ids and no paths, that is implied.
    pub changed: bool,
    /// The paths to add to the reservation. They are ignored if there is a `footprint`.
    pub add: Vec<OsString>,
    /// The paths to remove from the reservation.
    pub drop: Vec<OsString>,
    pub lease: Option<String>,
    pub note: Option<String>,
    pub take_over: bool,
    pub allow_own_overlap: bool,
    pub allow_overlap: bool,
}

impl ReserveArgs {
    /// Checks the arguments. The second result has the warnings about the typed paths, to be given on success.
    pub(super) fn options(&self, context: &Context<'_>) -> Result<(ReserveOptions, TypedPaths)> {
        let has_footprint = !self.footprint.is_empty();
        let records = if self.ids.is_empty() && !has_footprint { Vec::new() } else { records(context, &self.ids)? };
        let checkout = context.checkout()?;
        let lease = lease(context, self.lease.as_deref())?;
        let path_args = if has_footprint { &self.footprint } else { &self.add };
        let mut typed = TypedPaths::resolve(checkout, context.dir(), path_args)?;
        if has_footprint {
            check_size(&records[0], &typed.paths).map_err(|size| too_large(size, false))?;
        }
        typed.count_directories(checkout)?;
        if self.allow_overlap && self.note.as_ref().is_none_or(|note| note.trim().is_empty()) {
            return Err(Error::usage(
                "--allow-overlap needs a note",
                "tell the other person why, as in --note 'hotfix for the outage'",
            ));
        }
        let options = ReserveOptions {
            changed: self.changed || (records.is_empty() && self.add.is_empty() && self.drop.is_empty()),
            records,
            footprint: has_footprint.then(|| typed.paths.clone()),
            add: if has_footprint { Vec::new() } else { typed.paths.clone() },
            drop: TypedPaths::resolve(checkout, context.dir(), &self.drop)?.paths,
            directories: typed.directories.clone(),
            lease,
            note: note(self.note.as_deref())?,
            take_over: self.take_over,
            allow_own_overlap: self.allow_own_overlap,
            allow_overlap: self.allow_overlap,
            ..ReserveOptions::default()
        };
        Ok((options, typed))
    }
}

/// Parses a lease such as `90m`. Without one, the lease is at least as long as `abcd.lease` says.
pub fn lease(context: &Context<'_>, text: Option<&str>) -> Result<Lease> {
    let Some(text) = text else {
        let configured = context.place()?.settings()?.lease.get()?;
        return Ok(Lease::AtLeast(configured));
    };
    Lease::parse(text).map_err(|why| {
        let hint = "give a lease from 1m to 24h, such as 90m, 2h or 1h30m";
        Error::new(Code::BadLease, format!("the lease {} {why}", quoted(text)), hint)
    })
}

/// Trims a note, and checks that a reservation can carry it.
pub fn note(text: Option<&str>) -> Result<Option<String>> {
    let Some(text) = text.map(str::trim) else { return Ok(None) };
    let hint = "say in a few words what the work is; everybody who can fetch will see it";
    check_note(text).map_err(|why| Error::usage(format!("the note {why}"), hint))?;
    Ok(Some(text.to_owned()))
}

/// Parses a person's login or e-mail address.
pub fn holder(name: &str) -> Result<Holder> {
    Holder::named(name).ok_or_else(|| {
        let hint = "give the name that they reserve under, which `git abcd reserve --holder` shows them";
        Error::usage(format!("{} is not a login or an e-mail address", excerpt(name)), hint)
    })
}

/// Parses an id. Without one, returns the record of the current branch.
pub fn record_or_this(context: &Context<'_>, id: Option<&str>) -> Result<RecordId> {
    let Some(id) = id else {
        let snapshot = context.snapshot(MergeCheck::Skipped, NameLookup::Strict)?;
        return snapshot.branch.record(&snapshot.view, &snapshot.viewer);
    };
    record(context, id)
}

/// Parses the value of `--wait`.
pub fn wait(text: &str) -> Result<TimeDelta> {
    parse_duration(text).filter(|&length| length <= LONGEST).ok_or_else(|| {
        Error::usage(
            format!("cannot wait for {}", quoted(text)),
            "give --wait a time up to 24h, such as 30s, 10m or 1h30m",
        )
    })
}

/// Parses a list of ids, and drops any repeats. An empty list is an error.
pub fn records(context: &Context<'_>, ids: &[String]) -> Result<Vec<RecordId>> {
    let mut records = Vec::new();
    for id in ids {
        let record = record(context, id)?;
        if !records.contains(&record) {
            records.push(record);
        }
    }
    if records.is_empty() {
        return Err(Error::usage(
            "no id was given before --footprint",
            "put the id first: `git abcd reserve iss-42 --footprint <path>...`",
        ));
    }
    Ok(records)
}

/// Parses one id. If it is malformed, the error's hint suggests how to write it.
///
/// This works outside a repository too, where the team's tracker keys are unknown.
pub fn record(context: &Context<'_>, text: &str) -> Result<RecordId> {
    let refuse = |message: String, hint: String| Err(Error::new(Code::BadId, message, hint));
    let checkout = context.checkout().ok();
    let settings = checkout.and_then(|checkout| checkout.settings().ok());
    // An id such as `iss-42` does not need `abcd.keys`, so it must not fail if that setting is malformed.
    let may_be_ticket = RecordId::parse(text).is_none_or(|id| id.kind() == RecordKind::Ticket);
    let keys = match settings {
        Some(settings) if may_be_ticket => settings.keys.get()?,
        _ => Vec::new(),
    };
    // A reservation can still be released after its tracker key has been removed from `abcd.keys`.
    let is_reserved_here = |id: &RecordId| checkout.is_some_and(|checkout| has_confirmed(checkout, id));
    match RecordId::parse_typed(text, &keys).or_else(|| RecordId::parse(text).filter(is_reserved_here)) {
        Some(id) if id.number().len() <= MOST_DIGITS => Ok(id),
        Some(_) => refuse(format!("an id has at most {MOST_DIGITS} digits"), "check the id".to_owned()),
        None if RecordId::parse(text).is_some() => refuse(
            format!("{text} has none of this team's tracker keys: {}", join(&keys)),
            "check the id, or add its key to abcd.keys; `git abcd settings` shows where that is set, and `git abcd peers` fetches the team file".to_owned(),
        ),
        None => refuse(format!("{} is not an id", quoted(text)), hint_for(text, &keys)),
    }
}

/// Whether the local state says that this worktree has confirmed a reservation of `record`. An error counts as no.
fn has_confirmed(checkout: &Checkout, record: &RecordId) -> bool {
    let Ok(Some(copy_key)) = checkout.state.copy_key() else { return false };
    matches!(checkout.state.confirmed(&copy_key, record), Ok(Some(_)))
}

/// Lists the issues and intents that `text` mentions, as ids. For example, `issues/42` and `#42` both give `iss-42`.
fn mentioned_ids(text: &str) -> Vec<String> {
    // Group 1 matches only for an intent. Group 2 is the number after a word, and group 3 is a number on its own.
    static MENTION: Lazy<Regex> =
        Lazy::new(|| grammar(r"(?-u:\b)(?:iss(?:ues?)?|(itd|intent))[-_ #/]*([0-9]+)|^#?([0-9]+)$"));
    let to_id = |found: regex::Captures<'_>| {
        let kind = if found.get(1).is_some() { "itd" } else { "iss" };
        let number = found.get(2).or(found.get(3))?.as_str();
        canonical(&format!("{kind}-{number}"), kind)
    };
    MENTION.captures_iter(&text.trim().to_ascii_lowercase()).filter_map(to_id).collect()
}

/// Returns the hint for a malformed id. It suggests the id that was meant if `text` is a number, a ticket in lower
/// case, or a file name, branch, link or list that mentions an issue. Otherwise it says what ids look like.
fn hint_for(text: &str, keys: &[String]) -> String {
    let meant = mentioned_ids(text);
    let ticket = RecordId::parse_typed(&text.trim().to_ascii_uppercase(), keys);
    let numbered = keys.first().and_then(|key| RecordId::parse(&format!("{key}-{text}")));
    if let Some(ticket) = numbered.or(ticket.filter(|_| meant.is_empty())) {
        return format!("write it as {ticket}");
    }
    if !meant.is_empty() {
        return format!("write it as {}", meant.join(" "));
    }
    let paths = if text.contains(['/', '.']) { "; paths go after --footprint" } else { "" };
    let key = keys.first().map_or("PROJ", String::as_str);
    format!("an id is a ticket such as {key}-12, an issue such as iss-42, or wip- and a lower-case slug{paths}")
}
