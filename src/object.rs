//! Object ids, and commits and trees as git stores them, for either hash function.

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

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, JsonSchema)]
#[schemars(with = "String", inline)]
pub struct ObjectId {
    bytes: [u8; SHA256_BYTES],
    sha256: bool,
}

impl ObjectId {
    pub fn from_bytes(raw: &[u8]) -> Option<Self> {
        [SHA1_BYTES, SHA256_BYTES].contains(&raw.len()).then(|| {
            let mut bytes = [0; SHA256_BYTES];
            bytes[..raw.len()].copy_from_slice(raw);
            Self { bytes, sha256: raw.len() == SHA256_BYTES }
        })
    }

    pub fn from_hex(digits: &[u8]) -> Option<Self> {
        let mut bytes = [0; SHA256_BYTES];
        let raw = bytes.get_mut(..digits.len() / 2)?;
        hex::decode_to_slice(digits, raw).ok()?;
        Self::from_bytes(raw)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..if self.sha256 { SHA256_BYTES } else { SHA1_BYTES }]
    }

    pub fn is_null(&self) -> bool {
        self.bytes == [0; SHA256_BYTES]
    }

    pub fn is_empty_tree(&self) -> bool {
        [EMPTY_TREE_SHA1, EMPTY_TREE_SHA256].contains(&self.as_bytes())
    }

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
        let digits = &mut [0; 2 * SHA256_BYTES][..2 * self.as_bytes().len()];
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Commit,
    Tree,
    Blob,
    Tag,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Object {
    pub kind: Kind,
    /// `None` when the object is larger than the reader's limit.
    pub data: Option<Vec<u8>>,
}

impl Object {
    pub fn data_if(self, kind: Kind) -> Option<Vec<u8>> {
        self.data.filter(|_| self.kind == kind)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub name: String,
    pub email: String,
}

impl Signature {
    /// A forge may squash under the address or the name that it knows, but seldom changes both.
    pub fn resembles(&self, other: &Self) -> bool {
        let same = |a: &str, b: &str| !a.is_empty() && a.eq_ignore_ascii_case(b);
        same(&self.name, &other.name) || same(&self.email, &other.email)
    }
}

/// Who a commit is by.
#[derive(Clone)]
pub struct Authorship {
    pub author: Signature,
    pub committer: Signature,
}

pub struct Commit {
    pub tree: ObjectId,
    pub parents: Vec<ObjectId>,
    pub committed_at: Option<Time>,
    pub message: Vec<u8>,
}

impl Commit {
    pub fn parse(data: &[u8]) -> Option<Self> {
        let header_end = data.find("\n\n").unwrap_or(data.len());
        let mut lines = data[..header_end].split_str("\n").peekable();
        let tree = ObjectId::from_hex(lines.next()?.strip_prefix(b"tree ")?)?;
        // Like git, take only the parents that follow the tree at once.
        let mut parents = Vec::new();
        while let Some(line) = lines.next_if(|line| line.starts_with(b"parent ")) {
            parents.push(ObjectId::from_hex(line.strip_prefix(b"parent ")?)?);
        }
        let committed_at = lines.find(|line| line.starts_with(b"committer ")).and_then(|line| {
            let seconds = std::str::from_utf8(line.rsplit(|&byte| byte == b' ').nth(1)?).ok()?;
            DateTime::from_timestamp(seconds.parse().ok()?, 0)
        });
        Some(Self { tree, parents, committed_at, message: data.get(header_end + 2..).unwrap_or_default().to_vec() })
    }

    /// The author of the commit whose bytes are `data`.
    pub fn author(data: &[u8]) -> Option<Signature> {
        let line = data
            .lines()
            .take_while(|line| !line.is_empty())
            .find_map(|line| line.strip_prefix(b"author "))?
            .to_str_lossy();
        let (name, rest) = line.split_once('<')?;
        Some(Signature { name: name.trim().to_owned(), email: rest.split_once('>')?.0.to_owned() })
    }

    /// The bytes of an unsigned commit in zone +0000. No setting of git's has a say in them.
    pub fn encode(tree: ObjectId, parent: Option<ObjectId>, by: &Authorship, at: Time, message: &str) -> Vec<u8> {
        let parent = parent.map(|id| format!("parent {id}\n")).unwrap_or_default();
        let [author, committer] =
            [&by.author, &by.committer].map(|who| format!("{} <{}> {} +0000", who.name, who.email, at.timestamp()));
        format!("tree {tree}\n{parent}author {author}\ncommitter {committer}\n\n{message}").into_bytes()
    }
}

/// One name in a tree.
pub struct Entry<'a> {
    pub name: &'a [u8],
    pub id: ObjectId,
    pub mode: &'a [u8],
}

impl<'a> Entry<'a> {
    pub fn is_tree(&self) -> bool {
        self.mode.ends_with(b"40000")
    }

    pub fn is_file(&self) -> bool {
        self.mode.starts_with(b"100")
    }

    /// The entries of the tree `id`, whose bytes are `data`.
    pub fn all(id: ObjectId, mut data: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let (head, rest) = data.split_at(data.iter().position(|&byte| byte == 0)?);
            let (mode, name) = head.split_at(head.iter().position(|&byte| byte == b' ')?);
            let (raw, rest) = rest[1..].split_at_checked(id.as_bytes().len())?;
            data = rest;
            Some(Self { name: &name[1..], id: ObjectId::from_bytes(raw)?, mode })
        })
    }
}
