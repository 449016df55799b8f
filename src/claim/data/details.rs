//! The trailers that 0.1.0 and the Go tool do not know. A malformed one is ignored, and never spoils its tip.

use super::allowed::AllowedOverlap;
use super::branch::{WorkBranch, is_branch_name};
use super::holder::Holder;
use super::path::RepoPath;
use super::recorded_work::RecordedWork;
use super::trailers::{KNOWN, Trailers};
use crate::object::ObjectId;
use crate::text::is_printable;

pub const LONGEST_NOTE: usize = 120;

const BRANCH: &str = "Abcd-Branch";
const PUSHED_TO: &str = "Abcd-Pushed-To";
const BASE: &str = "Abcd-Base";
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
const OURS: &[&str] = &[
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

/// Stands for what a commit has at each path of a footprint.
pub type Fingerprint = [u8; 6];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Details {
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
    /// What the branch had published, when the copy had more. A merge of just that, made before, releases nothing.
    pub ahead_of: Option<Fingerprint>,
    /// The directories of the footprint that stand for many changed files.
    pub folded: Vec<RepoPath>,
    /// The directories of the footprint that others could take for shared files.
    pub directories: Vec<RepoPath>,
    /// The overlaps that it was allowed.
    pub allowed_overlaps: Vec<AllowedOverlap>,
    pub note: Option<String>,
    /// Who passed the hold on, until its holder takes it over.
    pub handed_from: Option<Holder>,
    /// On a tombstone: the hold ended because its work was merged.
    pub is_merged: bool,
    /// The trailers of a later version, which go on for as long as the hold does.
    pub unknown: Vec<(String, String)>,
}

/// The error completes the sentence "the note ...". Everybody sees a note, so it must lead nowhere.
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
        Err("holds a character that is not printable")
    } else if text.split(' ').any(is_link) {
        Err("holds a link")
    } else {
        Ok(())
    }
}

impl Details {
    pub(super) fn read(trailers: &Trailers<'_>, footprint: &[RepoPath]) -> Self {
        // Most tips are tombstones, and a view reads thousands.
        if trailers.all().all(|(key, _)| KNOWN.contains(&key)) {
            return Self::default();
        }
        let one = |key| trailers.values(key).next();
        let marked = |key| {
            footprint.iter().filter(|path| trailers.values(key).any(|said| said == path.as_str())).cloned().collect()
        };
        Self {
            branch: one(BRANCH).and_then(|name| WorkBranch::new(name, one(PUSHED_TO) == Some("fork"))),
            target: one(TARGET).filter(|name| is_branch_name(name)).map(str::to_owned),
            work: None,
            former_holders: trailers.values(FORMERLY).filter_map(Holder::parse).collect(),
            base: one(BASE).and_then(|id| id.parse().ok()),
            ahead_of: one(AHEAD_OF).and_then(|digits| hex::FromHex::from_hex(digits).ok()),
            folded: marked(FOLDED),
            directories: marked(DIRECTORY),
            allowed_overlaps: trailers.values(OVERLAP).filter_map(AllowedOverlap::parse).collect(),
            note: one(NOTE).filter(|note| !note.is_empty() && check_note(note).is_ok()).map(str::to_owned),
            handed_from: one(HANDED_FROM).and_then(Holder::named),
            is_merged: one(RELEASED_BY) == Some("merge"),
            unknown: trailers
                .all()
                .filter(|&(key, value)| is_carried(key, value))
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
        }
    }

    pub(super) fn write(&self, mut trailer: impl FnMut(&str, &str)) {
        if let Some(branch) = &self.branch {
            trailer(BRANCH, &branch.name);
            trailer(PUSHED_TO, if branch.is_on_fork { "fork" } else { "remote" });
        }
        self.target.iter().for_each(|name| trailer(TARGET, name));
        self.former_holders.iter().for_each(|holder| trailer(FORMERLY, holder.as_str()));
        self.base.iter().for_each(|base| trailer(BASE, &base.to_string()));
        self.ahead_of.iter().for_each(|published| trailer(AHEAD_OF, &hex::encode(published)));
        self.folded.iter().for_each(|dir| trailer(FOLDED, dir.as_str()));
        self.directories.iter().for_each(|dir| trailer(DIRECTORY, dir.as_str()));
        self.allowed_overlaps.iter().for_each(|excuse| trailer(OVERLAP, &excuse.stored_form()));
        self.note.iter().for_each(|note| trailer(NOTE, note));
        self.handed_from.iter().for_each(|giver| trailer(HANDED_FROM, giver.login()));
        if self.is_merged {
            trailer(RELEASED_BY, "merge");
        }
        self.unknown.iter().for_each(|(key, value)| trailer(key, value));
    }

    pub fn cost_of_allowing(excuse: &AllowedOverlap) -> usize {
        OVERLAP.len() + excuse.stored_form().len() + 3
    }

    /// The bytes that it takes to mark a directory as folded.
    pub fn cost_of_folding(dir: &str) -> usize {
        FOLDED.len() + dir.len() + 3
    }
}

/// Whether a trailer is a later version's, and can be written again as it stands.
fn is_carried(key: &str, value: &str) -> bool {
    !KNOWN.iter().chain(OURS).any(|known| known.eq_ignore_ascii_case(key))
        && !key.is_empty()
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        && !value.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER)
}
