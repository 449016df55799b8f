//! Parsing what git writes to the pre-push hook and to the remote helper. Nothing here does any I/O.
//!
//! Git does not require a ref's name to be UTF-8, so a name that will be sent back to git is kept as bytes.

use bstr::ByteSlice;

use super::Update;
use crate::error::{Error, Result};
use crate::object::ObjectId;
use crate::text::quoted;

/// The hint for somebody who runs the pre-push hook wrongly.
pub const HOOK_USAGE: &str =
    "git runs this as `abcd-pre-push [--then <command>... --] <remote> <url>`; `git abcd install` sets that up";
/// The hint for somebody who runs the remote helper wrongly.
pub const HELPER_USAGE: &str = "git runs this program for URLs that start with abcd::, as in `git clone abcd::<url>`";

/// One line that git sends to a remote helper, as gitremote-helpers(7) describes.
#[derive(Debug, PartialEq)]
pub enum HelperCommand {
    /// An empty line ends a batch of fetches or pushes. Outside a batch, it ends the conversation.
    Blank,
    Capabilities,
    List {
        for_push: bool,
    },
    Option(HelperOption),
    Fetch(ObjectId),
    Push(Refspec),
}

/// The argument of a `push` command: `[+]<source>:<name>`.
#[derive(Debug, PartialEq)]
pub struct Refspec {
    pub force: bool,
    /// What to push. It may be any revision, as the user typed it, and is empty for a deletion.
    pub source: Vec<u8>,
    /// The full name of the ref on the remote.
    pub name: Vec<u8>,
}

/// The argument of an `option` command.
#[derive(Debug, PartialEq)]
pub enum HelperOption {
    /// An option that is on or off, such as `dry-run`.
    Switch(&'static str, bool),
    /// An option that has a value, such as `depth`.
    Value(&'static str, Vec<u8>),
    /// A lease from `--force-with-lease`. The named ref must be at this id, or must not exist if the id is `None`.
    Lease(Vec<u8>, Option<ObjectId>),
    Unsupported,
}

/// The supported options that are on or off.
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
/// The supported options that have a value.
const VALUES: [&str; 7] = ["deepen-not", "deepen-since", "depth", "family", "push-option", "pushcert", "verbosity"];

/// Parses the whole standard input of a pre-push hook, which has one line for each ref.
pub fn parse_hook_input(input: &[u8]) -> Result<Vec<Update>> {
    let mut updates = Vec::new();
    for line in input.split_inclusive(|&byte| byte == b'\n') {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let Some(update) = parse_hook_line(line) else {
            let message = format!("{} is not a line that git gives a pre-push hook", excerpt(line));
            return Err(Error::usage(message, HOOK_USAGE));
        };
        updates.push(update);
    }
    Ok(updates)
}

/// Parses `<local ref> <local id> <remote ref> <remote id>`. It is read from the right, because the first field is
/// whatever the user typed and may contain spaces.
fn parse_hook_line(line: &[u8]) -> Option<Update> {
    let (rest, old) = line.rsplit_once_str(" ")?;
    let (rest, name) = rest.rsplit_once_str(" ")?;
    let (source, new) = rest.rsplit_once_str(" ")?;
    if source.is_empty() || !is_full_ref_name(name) || old.len() != new.len() {
        return None;
    }
    Some(Update {
        name: String::from_utf8_lossy(name).into_owned(),
        old: unless_null(ObjectId::from_hex(old)?),
        new: unless_null(ObjectId::from_hex(new)?),
        source: String::from_utf8_lossy(source).into_owned(),
    })
}

/// Parses one line that git sends to the remote helper. The line must end in its newline: otherwise it was cut short,
/// and could name the wrong ref.
pub fn parse_helper_command(line: &[u8]) -> Result<HelperCommand> {
    let not_understood =
        |text: &[u8]| Error::usage(format!("git-remote-abcd does not understand {}", excerpt(text)), HELPER_USAGE);
    let Some(text) = line.strip_suffix(b"\n") else { return Err(not_understood(line)) };
    if text.contains(&0) || text.contains(&b'\n') {
        return Err(not_understood(text));
    }
    parse_command(text).ok_or_else(|| not_understood(text))
}

fn parse_command(line: &[u8]) -> Option<HelperCommand> {
    match line {
        b"" => return Some(HelperCommand::Blank),
        b"capabilities" => return Some(HelperCommand::Capabilities),
        b"list" => return Some(HelperCommand::List { for_push: false }),
        b"list for-push" => return Some(HelperCommand::List { for_push: true }),
        _ => {}
    }
    let (command, argument) = line.split_once_str(" ")?;
    match command {
        b"option" if !argument.is_empty() => parse_option(argument).map(HelperCommand::Option),
        b"fetch" => {
            let (id, _name) = argument.split_once_str(" ")?;
            ObjectId::from_hex(id).map(HelperCommand::Fetch)
        }
        b"push" => parse_refspec(argument).map(HelperCommand::Push),
        _ => None,
    }
}

fn parse_refspec(text: &[u8]) -> Option<Refspec> {
    let force = text.starts_with(b"+");
    let (source, name) = text.strip_prefix(b"+").unwrap_or(text).rsplit_once_str(":")?;
    is_full_ref_name(name).then(|| Refspec { force, source: source.into(), name: name.into() })
}

/// Parses `<name> <value>`. A name alone means `true`. Returns `None` if the value is malformed.
fn parse_option(text: &[u8]) -> Option<HelperOption> {
    let (name, raw_value) = text.split_once_str(" ").unwrap_or((text, b"true"));
    let value = unquote(raw_value)?;
    let name_in = |names: &[&'static str]| names.iter().copied().find(|known| known.as_bytes() == name);
    if let Some(name) = name_in(&SWITCHES) {
        let is_on = value.to_str().ok()?.parse().ok()?;
        return Some(HelperOption::Switch(name, is_on));
    }
    if let Some(name) = name_in(&VALUES) {
        return Some(HelperOption::Value(name, value));
    }
    // This stands for "compare and swap", and its value is `<ref>:<expected id>`.
    if name == b"cas" {
        let (ref_name, expected) = value.rsplit_once_str(":")?;
        let expected = unless_null(ObjectId::from_hex(expected)?);
        return is_full_ref_name(ref_name).then(|| HelperOption::Lease(ref_name.into(), expected));
    }
    Some(HelperOption::Unsupported)
}

/// Undoes git's C-style quoting of a value, if it is quoted. Returns `None` if the closing quote is missing or is not
/// at the end, and if the value has a NUL, which no command line could carry.
fn unquote(raw: &[u8]) -> Option<Vec<u8>> {
    let (value, bytes_used) = gix_quote::ansi_c::undo(raw.into()).ok()?;
    let is_unclosed = raw.starts_with(b"\"") && !raw[1..].ends_with(b"\"");
    if is_unclosed || bytes_used != raw.len() || value.contains(&0) {
        return None;
    }
    Some(value.to_vec())
}

/// Whether `name` is the full name of one ref. It must have no character that would make a refspec a pattern, or split
/// it.
fn is_full_ref_name(name: &[u8]) -> bool {
    name.starts_with(b"refs/")
        && !name.ends_with(b"/")
        && !name.iter().any(|byte| byte.is_ascii_control() || b" *:?[\\^~".contains(byte))
}

fn unless_null(id: ObjectId) -> Option<ObjectId> {
    (!id.is_null()).then_some(id)
}

/// Quotes the start of a line for an error message.
fn excerpt(line: &[u8]) -> String {
    quoted(&String::from_utf8_lossy(&line[..line.len().min(200)]))
}
