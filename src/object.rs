//! Object ids, and the bytes of commits and trees as git stores them. Everything here works for both SHA-1 and SHA-256.

use std::fmt;
use std::str::FromStr;

use bstr::ByteSlice;
use chrono::DateTime;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::text::Time;

const SHA1_BYTES: usize = 20;
const SHA256_BYTES: usize = 32;
const EMPTY_TREE_SHA1: &[u8] = b"\x4b\x82\x5d\xc6\x42\xcb\x6e\xb9\xa0\x60\xe5\x4b\xf8\xd6\x92\x88\xfb\xee\x49\x04";
const EMPTY_TREE_SHA256: &[u8] = b"\x6e\xf1\x9b\x41\x22\x5c\x53\x69\xf1\xc1\x04\xd4\x5d\x8d\x85\xef\
                                   \xa9\xb0\x57\xb5\x3b\x14\xb4\xb9\xb9\x39\xdd\x74\xde\xcc\x53\x21";

// The id of a git object. (A doc comment here would become a description in the JSON schemas.)
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, JsonSchema)]
#[schemars(with = "String", inline)]
pub struct ObjectId {
    // A SHA-1 id fills the first 20 bytes, and the rest are zero.
    bytes: [u8; SHA256_BYTES],
    is_sha256: bool,
}

impl ObjectId {
    /// The id of no object.
    pub const NULL: Self = Self { bytes: [0; SHA256_BYTES], is_sha256: false };

    /// Makes an id from the 20 or 32 bytes of a hash. Returns `None` for any other length.
    pub fn from_bytes(raw: &[u8]) -> Option<Self> {
        if raw.len() != SHA1_BYTES && raw.len() != SHA256_BYTES {
            return None;
        }
        let mut bytes = [0; SHA256_BYTES];
        bytes[..raw.len()].copy_from_slice(raw);
        Some(Self { bytes, is_sha256: raw.len() == SHA256_BYTES })
    }

    /// Parses a full id of 40 or 64 hex digits. An abbreviated id gives `None`.
    pub fn from_hex(digits: &[u8]) -> Option<Self> {
        let mut bytes = [0; SHA256_BYTES];
        let raw = bytes.get_mut(..digits.len() / 2)?;
        hex::decode_to_slice(digits, raw).ok()?;
        Self::from_bytes(raw)
    }

    pub fn as_bytes(&self) -> &[u8] {
        let length = if self.is_sha256 { SHA256_BYTES } else { SHA1_BYTES };
        &self.bytes[..length]
    }

    /// Whether the id is all zeros, which is how git writes "no object".
    pub fn is_null(&self) -> bool {
        self.bytes == [0; SHA256_BYTES]
    }

    /// Whether this is the id of the tree that has no files.
    pub fn is_empty_tree(&self) -> bool {
        [EMPTY_TREE_SHA1, EMPTY_TREE_SHA256].contains(&self.as_bytes())
    }

    /// Returns the first 12 hex digits.
    pub fn short(&self) -> String {
        hex::encode(&self.bytes[..6])
    }
}

impl FromStr for ObjectId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::from_hex(text.as_bytes()).ok_or("not an object id")
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut buffer = [0; 2 * SHA256_BYTES];
        let digits = &mut buffer[..2 * self.as_bytes().len()];
        hex::encode_to_slice(self.as_bytes(), digits).map_err(|_| fmt::Error)?;
        f.write_str(&digits.to_str_lossy())
    }
}

impl fmt::Debug for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for ObjectId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for ObjectId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// The type of a git object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Commit,
    Tree,
    Blob,
    Tag,
}

/// An object that has been read from a repository.
#[derive(Debug, PartialEq, Eq)]
pub struct Object {
    pub kind: Kind,
    /// The object's content, or `None` if it is larger than the limit that the reader gave.
    pub data: Option<Vec<u8>>,
}

impl Object {
    /// Returns the content, if the object is of this kind and was small enough to be loaded.
    pub fn data_if(self, kind: Kind) -> Option<Vec<u8>> {
        self.data.filter(|_| self.kind == kind)
    }
}

/// The name and email address of a commit's author or committer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Signature {
    pub name: String,
    pub email: String,
}

impl Signature {
    /// Whether the two are probably one person, because either the names or the addresses match. When a forge squashes
    /// a branch, it may use the name or the address from the person's account, but it seldom changes both.
    pub fn resembles(&self, other: &Self) -> bool {
        let same = |a: &str, b: &str| !a.is_empty() && a.eq_ignore_ascii_case(b);
        same(&self.name, &other.name) || same(&self.email, &other.email)
    }
}

/// The author and the committer of a commit.
#[derive(Clone)]
pub struct Authorship {
    pub author: Signature,
    pub committer: Signature,
}

impl Authorship {
    /// Parses the bytes of a commit. A person who cannot be parsed has an empty name and address.
    pub fn parse(data: &[u8]) -> Self {
        let person = |role: &[u8]| {
            let mut header = data.lines().take_while(|line| !line.is_empty());
            let line = header.find_map(|line| line.strip_prefix(role))?.to_str_lossy();
            let (name, rest) = line.split_once('<')?;
            let (email, _date) = rest.split_once('>')?;
            Some(Signature { name: name.trim().to_owned(), email: email.to_owned() })
        };
        Self { author: person(b"author ").unwrap_or_default(), committer: person(b"committer ").unwrap_or_default() }
    }
}

/// The parts of a commit that most readers need. [`Authorship::parse`] reads the people separately.
pub struct Commit {
    pub tree: ObjectId,
    pub parents: Vec<ObjectId>,
    /// The committer's date, or `None` if it is missing or malformed.
    pub committed_at: Option<Time>,
    pub authored_at: Option<Time>,
    pub message: Vec<u8>,
}

impl Commit {
    /// Parses the bytes of a commit. Returns `None` if its tree or one of its parents cannot be read.
    pub fn parse(data: &[u8]) -> Option<Self> {
        let header_end = data.find("\n\n").unwrap_or(data.len());
        let mut lines = data[..header_end].split_str("\n").peekable();
        let tree = ObjectId::from_hex(lines.next()?.strip_prefix(b"tree ")?)?;
        // As in git, only the `parent` lines that directly follow the `tree` line count.
        let mut parents = Vec::new();
        while let Some(line) = lines.next_if(|line| line.starts_with(b"parent ")) {
            parents.push(ObjectId::from_hex(line.strip_prefix(b"parent ")?)?);
        }
        let authored_at = lines.next_if(|line| line.starts_with(b"author ")).and_then(parse_date);
        let committed_at = lines.find(|line| line.starts_with(b"committer ")).and_then(parse_date);
        let message = data.get(header_end + 2..).unwrap_or_default().to_vec();
        Some(Self { tree, parents, committed_at, authored_at, message })
    }

    /// Returns the bytes of an unsigned commit, dated in the time zone +0000. None of git's settings affects them.
    pub fn encode(tree: ObjectId, parents: &[ObjectId], by: &Authorship, at: Time, message: &str) -> Vec<u8> {
        let parents = String::from_iter(parents.iter().map(|id| format!("parent {id}\n")));
        let with_date = |who: &Signature| format!("{} <{}> {} +0000", who.name, who.email, at.timestamp());
        let author = with_date(&by.author);
        let committer = with_date(&by.committer);
        format!("tree {tree}\n{parents}author {author}\ncommitter {committer}\n\n{message}").into_bytes()
    }
}

/// Parses the date from a line such as `committer Ann <ann@example.com> 1700000000 +0100`.
fn parse_date(line: &[u8]) -> Option<Time> {
    let digits = line.rsplit(|&byte| byte == b' ').nth(1)?;
    let seconds = std::str::from_utf8(digits).ok()?.parse().ok()?;
    DateTime::from_timestamp(seconds, 0)
}

/// One entry of a tree: a file, a symlink, a directory or a submodule.
pub struct Entry<'a> {
    pub name: &'a [u8],
    pub id: ObjectId,
    /// The mode in octal digits, such as `100644`.
    pub mode: &'a [u8],
}

impl<'a> Entry<'a> {
    pub fn is_tree(&self) -> bool {
        self.mode.ends_with(b"40000")
    }

    /// Whether this is a regular file, executable or not. A symlink is not.
    pub fn is_file(&self) -> bool {
        self.mode.starts_with(b"100")
    }

    /// Compares two entries as git sorts them in a tree: a directory sorts as if its name ended in a slash.
    pub fn in_gits_order(&self, other: &Self) -> std::cmp::Ordering {
        let slash = |entry: &Entry<'_>| entry.is_tree().then_some(&b'/');
        if self.name == other.name {
            slash(self).cmp(&slash(other))
        } else {
            self.name.iter().chain(slash(self)).cmp(other.name.iter().chain(slash(other)))
        }
    }

    /// Lists the entries of the tree `id`, whose bytes are `data`. The list ends early at a malformed entry.
    pub fn all(id: ObjectId, mut data: &'a [u8]) -> impl Iterator<Item = Self> {
        // Each entry is `<mode> <name>`, a NUL, and a raw id that is as long as the tree's own.
        let id_length = id.as_bytes().len();
        std::iter::from_fn(move || {
            let nul = data.iter().position(|&byte| byte == 0)?;
            let space = data[..nul].iter().position(|&byte| byte == b' ')?;
            let mode = &data[..space];
            let name = &data[space + 1..nul];
            let (raw_id, rest) = data[nul + 1..].split_at_checked(id_length)?;
            data = rest;
            Some(Self { name, id: ObjectId::from_bytes(raw_id)?, mode })
        })
    }
}
