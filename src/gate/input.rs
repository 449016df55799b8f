//! What git says to the hook and to the remote helper, parsed from bytes with no I/O.
//!
//! Ref names stay bytes where they go back to git, which does not ask that they be UTF-8.

use super::Update;
use crate::error::{Error, Result};
use crate::object::ObjectId;
use crate::text::quoted;

pub const HOOK_USAGE: &str =
    "git runs this as `abcd-pre-push [--then <command>... --] <remote> <url>`; `git abcd install` sets that up";
pub const HELPER_USAGE: &str = "git runs this program for URLs that start with abcd::, as in `git clone abcd::<url>`";

/// One line of gitremote-helpers(7).
#[derive(Debug, PartialEq)]
pub enum HelperCommand {
    /// Ends a batch, or else the conversation.
    Blank,
    Capabilities,
    List {
        for_push: bool,
    },
    Option(HelperOption),
    Fetch(ObjectId),
    Push(Refspec),
}

#[derive(Debug, PartialEq)]
pub struct Refspec {
    pub force: bool,
    /// Any revision, as the user typed it. Empty for a deletion.
    pub source: Vec<u8>,
    pub name: Vec<u8>,
}

#[derive(Debug, PartialEq)]
pub enum HelperOption {
    Switch(&'static str, bool),
    Value(&'static str, Vec<u8>),
    /// From `--force-with-lease`: the ref must be at this id, or absent.
    Lease(Vec<u8>, Option<ObjectId>),
    Unsupported,
}

const SWITCHES: [&str; 9] = [
    "atomic",
    "cloning",
    "deepen-relative",
    "dry-run",
    "followtags",
    "force-if-includes",
    "object-format",
    "progress",
    "update-shallow",
];
const VALUES: [&str; 7] = ["deepen-not", "deepen-since", "depth", "family", "push-option", "pushcert", "verbosity"];

fn excerpt(line: &[u8]) -> String {
    quoted(&String::from_utf8_lossy(&line[..line.len().min(200)]))
}

fn cut(bytes: &[u8], at: Option<usize>) -> Option<(&[u8], &[u8])> {
    at.map(|at| (&bytes[..at], &bytes[at + 1..]))
}

fn first_word(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    cut(bytes, bytes.iter().position(|&byte| byte == b' '))
}

fn at_last(separator: u8, bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    cut(bytes, bytes.iter().rposition(|&byte| byte == separator))
}

/// A full name that is neither a pattern nor able to split a refspec.
fn is_ref(name: &[u8]) -> bool {
    name.starts_with(b"refs/")
        && !name.ends_with(b"/")
        && !name.iter().any(|byte| byte.is_ascii_control() || b" *:?[\\^~".contains(byte))
}

fn unless_null(id: ObjectId) -> Option<ObjectId> {
    (!id.is_null()).then_some(id)
}

/// Lines of `<local ref> <local id> <remote ref> <remote id>`. The first field may hold spaces.
pub fn parse_hook_input(input: &[u8]) -> Result<Vec<Update>> {
    let update = |line: &[u8]| {
        let (rest, old) = at_last(b' ', line)?;
        let (rest, name) = at_last(b' ', rest)?;
        let (source, new) = at_last(b' ', rest)?;
        (!source.is_empty() && is_ref(name) && old.len() == new.len()).then_some(Update {
            name: String::from_utf8_lossy(name).into_owned(),
            old: unless_null(ObjectId::from_hex(old)?),
            new: unless_null(ObjectId::from_hex(new)?),
        })
    };
    let parse = |line: &[u8]| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        update(line).ok_or_else(|| {
            Error::usage(format!("{} is not a line that git gives a pre-push hook", excerpt(line)), HOOK_USAGE)
        })
    };
    input.split_inclusive(|&byte| byte == b'\n').map(parse).collect()
}

/// One line with its newline. Without one it was cut short, and could name the wrong ref.
pub fn parse_helper_command(line: &[u8]) -> Result<HelperCommand> {
    let whole = line.strip_suffix(b"\n");
    whole.filter(|line| !line.contains(&0) && !line.contains(&b'\n')).and_then(command).ok_or_else(|| {
        Error::usage(format!("git-remote-abcd does not understand {}", excerpt(whole.unwrap_or(line))), HELPER_USAGE)
    })
}

fn command(line: &[u8]) -> Option<HelperCommand> {
    Some(match (line, first_word(line)) {
        (b"", _) => HelperCommand::Blank,
        (b"capabilities", _) => HelperCommand::Capabilities,
        (b"list", _) => HelperCommand::List { for_push: false },
        (b"list for-push", _) => HelperCommand::List { for_push: true },
        (_, Some((b"option", rest))) if !rest.is_empty() => HelperCommand::Option(option(rest)?),
        (_, Some((b"fetch", rest))) => HelperCommand::Fetch(ObjectId::from_hex(first_word(rest)?.0)?),
        (_, Some((b"push", rest))) => {
            let forced = rest.strip_prefix(b"+");
            let (source, name) = at_last(b':', forced.unwrap_or(rest)).filter(|(_, name)| is_ref(name))?;
            HelperCommand::Push(Refspec { force: forced.is_some(), source: source.into(), name: name.into() })
        }
        _ => return None,
    })
}

fn option(text: &[u8]) -> Option<HelperOption> {
    let (name, raw) = first_word(text).unwrap_or((text, b"true"));
    let (value, used) = gix_quote::ansi_c::undo(raw.into()).ok()?;
    if used != raw.len() || value.contains(&0) || (raw.starts_with(b"\"") && !raw[1..].ends_with(b"\"")) {
        return None;
    }
    let among = |names: &[&'static str]| names.iter().copied().find(|known| known.as_bytes() == name);
    Some(if let Some(name) = among(&SWITCHES) {
        HelperOption::Switch(name, std::str::from_utf8(&value).ok()?.parse().ok()?)
    } else if let Some(name) = among(&VALUES) {
        HelperOption::Value(name, value.to_vec())
    } else if name == b"cas" {
        let (name, id) = at_last(b':', &value).filter(|(name, _)| is_ref(name))?;
        HelperOption::Lease(name.into(), unless_null(ObjectId::from_hex(id)?))
    } else {
        HelperOption::Unsupported
    })
}
