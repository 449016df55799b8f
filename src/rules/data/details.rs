//! The optional trailers of a reservation commit, which the Go tool does not know.
//!
//! A malformed optional trailer is ignored. It never makes the reservation unreadable.

use super::allowed::AllowedOverlap;
use super::branch::{WorkBranch, is_branch_name};
use super::holder::Holder;
use super::path::RepoPath;
use super::recorded_work::RecordedWork;
use super::trailers::{KNOWN, Trailers};
use crate::object::ObjectId;
use crate::text::is_printable;

/// The most characters that a note may have.
pub const LONGEST_NOTE: usize = 120;

const BRANCH: &str = "Abcd-Branch";
const PUSHED_TO: &str = "Abcd-Pushed-To";
const BASE: &str = "Abcd-Base";
/// A hash that releases up to 0.3.0 wrote. It is listed only so that it is not carried forward.
const AHEAD_OF: &str = "Abcd-Ahead-Of";
const FOLDED: &str = "Abcd-Folded";
const NOTE: &str = "Abcd-Note";
const HANDED_FROM: &str = "Abcd-Handed-From";
const RELEASED_BY: &str = "Abcd-Released-By";
const DIRECTORY: &str = "Abcd-Directory";
const OVERLAP: &str = "Abcd-Overlap";
pub(super) const WORK: &str = "Abcd-Work";
const TARGET: &str = "Abcd-Target";
const FORMERLY: &str = "Abcd-Formerly";
/// Every optional trailer that this version knows.
const OPTIONAL: &[&str] = &[
    WORK,
    TARGET,
    FORMERLY,
    BRANCH,
    PUSHED_TO,
    BASE,
    AHEAD_OF,
    FOLDED,
    DIRECTORY,
    OVERLAP,
    NOTE,
    HANDED_FROM,
    RELEASED_BY,
];

/// What the optional trailers of one reservation commit say.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Details {
    /// The branch that the work is on.
    pub branch: Option<WorkBranch>,
    /// The target branch that the work is for, unless that is the default branch.
    pub target: Option<String>,
    /// The work that the holder's last command saw. [`super::message::Claim`] reads and writes this, because it depends
    /// on the rest of the message.
    pub work: Option<RecordedWork>,
    /// Earlier holders whom other reservations still name in their allowed overlaps.
    pub former_holders: Vec<Holder>,
    /// A commit of the work's target. Whatever that commit already has is not this reservation's work.
    pub base: Option<ObjectId>,
    /// The reserved directories that stand in for many changed files.
    pub folded: Vec<RepoPath>,
    /// The reserved directories that somebody who lacks them could mistake for shared files.
    pub directories: Vec<RepoPath>,
    /// The overlaps with other reservations that this one was allowed.
    pub allowed_overlaps: Vec<AllowedOverlap>,
    pub note: Option<String>,
    /// The person who handed the reservation on. It is set until the new holder takes the reservation over.
    pub handed_from: Option<Holder>,
    /// Whether this commit releases the reservation because its work was merged.
    pub is_merged: bool,
    /// Trailers that this version does not know, as keys and values. They are carried forward until the release.
    pub unknown: Vec<(String, String)>,
}

/// Checks that a note is short, printable and free of links, because the whole team sees it. The error completes the
/// sentence "the note ...".
pub fn check_note(text: &str) -> Result<(), &'static str> {
    let is_link = |word: &str| {
        let host = word.split_once('/').map(|(host, _)| host).and_then(|host| host.rsplit_once('.'));
        let is_domain = |(name, top): (&str, &str)| {
            !name.is_empty() && top.len() > 1 && top.bytes().all(|byte| byte.is_ascii_alphabetic())
        };
        word.contains("://") || word.to_ascii_lowercase().contains("www.") || host.is_some_and(is_domain)
    };
    if text.chars().count() > LONGEST_NOTE {
        Err("is longer than 120 characters")
    } else if !text.chars().all(is_printable) {
        Err("contains a character that is not printable")
    } else if text.split(' ').any(is_link) {
        Err("contains a link")
    } else {
        Ok(())
    }
}

impl Details {
    /// Reads the optional trailers, except for `Abcd-Work`.
    pub(super) fn read(trailers: &Trailers<'_>, footprint: &[RepoPath]) -> Self {
        // This is a fast path. A fetch can show thousands of reservations, and most are releases with no details.
        if trailers.all().all(|(key, _)| KNOWN.contains(&key)) {
            return Self::default();
        }
        let first_value = |key| trailers.values(key).next();
        let paths_marked = |key| {
            footprint.iter().filter(|path| trailers.values(key).any(|said| said == path.as_str())).cloned().collect()
        };
        Self {
            branch: first_value(BRANCH).and_then(|name| WorkBranch::new(name, first_value(PUSHED_TO) == Some("fork"))),
            target: first_value(TARGET).filter(|name| is_branch_name(name)).map(str::to_owned),
            work: None,
            former_holders: trailers.values(FORMERLY).filter_map(Holder::parse).collect(),
            base: first_value(BASE).and_then(|id| id.parse().ok()),
            folded: paths_marked(FOLDED),
            directories: paths_marked(DIRECTORY),
            allowed_overlaps: trailers.values(OVERLAP).filter_map(AllowedOverlap::parse).collect(),
            note: first_value(NOTE).filter(|note| !note.is_empty() && check_note(note).is_ok()).map(str::to_owned),
            handed_from: first_value(HANDED_FROM).and_then(Holder::named),
            is_merged: first_value(RELEASED_BY) == Some("merge"),
            unknown: trailers
                .all()
                .filter(|&(key, value)| is_carried(key, value))
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
        }
    }

    /// Calls `trailer` with the key and value of each optional trailer, except for `Abcd-Work`.
    pub(super) fn write(&self, mut trailer: impl FnMut(&str, &str)) {
        if let Some(branch) = &self.branch {
            trailer(BRANCH, &branch.name);
            trailer(PUSHED_TO, if branch.is_on_fork { "fork" } else { "remote" });
        }
        if let Some(name) = &self.target {
            trailer(TARGET, name);
        }
        for holder in &self.former_holders {
            trailer(FORMERLY, holder.as_str());
        }
        if let Some(base) = &self.base {
            trailer(BASE, &base.to_string());
        }
        for dir in &self.folded {
            trailer(FOLDED, dir.as_str());
        }
        for dir in &self.directories {
            trailer(DIRECTORY, dir.as_str());
        }
        for allowed in &self.allowed_overlaps {
            trailer(OVERLAP, &allowed.stored_form());
        }
        if let Some(note) = &self.note {
            trailer(NOTE, note);
        }
        if let Some(giver) = &self.handed_from {
            trailer(HANDED_FROM, giver.login());
        }
        if self.is_merged {
            trailer(RELEASED_BY, "merge");
        }
        for (key, value) in &self.unknown {
            trailer(key, value);
        }
    }

    /// Returns how many bytes of the message it takes to record an allowed overlap.
    pub fn cost_of_allowing(allowed: &AllowedOverlap) -> usize {
        OVERLAP.len() + allowed.stored_form().len() + 3
    }

    /// Returns how many bytes of the message it takes to mark a directory as folded.
    pub fn cost_of_folding(dir: &str) -> usize {
        FOLDED.len() + dir.len() + 3
    }
}

/// Whether a trailer is unknown to this version, and is safe to write again unchanged.
fn is_carried(key: &str, value: &str) -> bool {
    !KNOWN.iter().chain(OPTIONAL).any(|known| known.eq_ignore_ascii_case(key))
        && !key.is_empty()
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        && !value.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER)
}
