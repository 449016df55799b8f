//! Short fingerprints of files and of their lines, by which work can be recognised after it has been merged.

use std::collections::HashSet;

use crate::object::ObjectId;

/// A 24-bit fingerprint. It is long enough to recognise one line among thousands, and too short to give the line away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mark(u32);

/// Hashes bytes with 64-bit FNV-1a. Marks are stored in reservations, so this must never change.
fn hash(bytes: impl IntoIterator<Item = u8>) -> u64 {
    bytes.into_iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

impl Mark {
    const DIGITS: usize = 6;

    fn of_hash(hash: u64) -> Self {
        Self(((hash ^ (hash >> 24) ^ (hash >> 48)) & 0xff_ffff) as u32)
    }

    /// Fingerprints some files, given in the order of their paths. A deleted file has no blob.
    pub fn of_files<'a>(files: impl IntoIterator<Item = (&'a str, Option<ObjectId>)>) -> Self {
        let bytes = files
            .into_iter()
            .flat_map(|(path, blob)| [path.as_bytes(), &[0], blob.as_ref().map_or(&[], ObjectId::as_bytes)].concat());
        Self::of_hash(hash(bytes))
    }

    /// Reads marks that were written one after another.
    pub fn parse_all(digits: &str) -> Option<Vec<Self>> {
        let parse = |chunk: &[u8]| {
            let [a, b, c]: [u8; 3] = hex::FromHex::from_hex(chunk).ok()?;
            Some(Self(u32::from_be_bytes([0, a, b, c])))
        };
        digits.as_bytes().chunks(Self::DIGITS).map(parse).collect()
    }
}

impl std::fmt::Display for Mark {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:06x}", self.0)
    }
}

/// One version of a text file, reduced to what is needed for comparing it with others.
#[derive(Debug, Default)]
pub struct Text {
    /// Each line that is not blank, with its length. White space is ignored, so that a reformatted line still matches.
    lines: Vec<(Mark, usize)>,
    line_set: HashSet<Mark>,
    /// A hash of each pair of neighbouring lines, in order, with the two ends of the file counted as lines. Any edit
    /// breaks a pair, and an edit somewhere else in the file leaves that pair alone.
    joints: Vec<u64>,
    joint_set: HashSet<u64>,
}

impl Text {
    /// Fingerprints a file's content, or returns `None` if it is binary. Pass no bytes for a file that does not exist.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        if is_binary(bytes) {
            return None;
        }
        let mut text = Self::default();
        let mut previous = 0;
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            let visible = || line.iter().copied().filter(|byte| !byte.is_ascii_whitespace());
            let length = visible().count();
            if length > 0 {
                text.lines.push((Mark::of_hash(hash(visible())), length));
            }
            let exact = hash(line.iter().copied().filter(|byte| !b"\r\n".contains(byte)));
            text.joints.push(joint(previous, exact));
            previous = exact;
        }
        text.joints.push(joint(previous, 0));
        text.line_set = text.lines.iter().map(|&(mark, _)| mark).collect();
        text.joint_set = text.joints.iter().copied().collect();
        Some(text)
    }

    pub fn has_line(&self, line: Mark) -> bool {
        self.line_set.contains(&line)
    }

    /// Lists the lines that `other` lacks, the longest first.
    pub fn lines_not_in(&self, other: &Self) -> Vec<Mark> {
        let mut seen = HashSet::new();
        let mut new =
            Vec::from_iter(self.lines.iter().filter(|(mark, _)| !other.has_line(*mark) && seen.insert(*mark)));
        new.sort_by_key(|(_, length)| std::cmp::Reverse(*length));
        new.into_iter().map(|&(mark, _)| mark).collect()
    }

    /// Fingerprints the first place in this version that is intact in `before`, and changed in every one of `later`.
    pub fn first_place_changed(&self, before: &Self, later: [&Self; 2]) -> Option<Mark> {
        let is_changed = |joint: &&u64| {
            before.joint_set.contains(joint) && later.iter().all(|version| !version.joint_set.contains(joint))
        };
        self.joints.iter().find(is_changed).map(|&joint| Mark::of_hash(joint))
    }

    /// Whether this version still has the pair of neighbouring lines that `place` is the fingerprint of.
    pub fn has_place(&self, place: Mark) -> bool {
        self.joints.iter().any(|&joint| Mark::of_hash(joint) == place)
    }

    /// Whether this version has the whole of the edit from `old` to `new`, whatever else has changed in it.
    pub fn has_edit(&self, old: &Self, new: &Self) -> bool {
        old.joint_set != new.joint_set
            && new.joint_set.difference(&old.joint_set).all(|joint| self.joint_set.contains(joint))
            && old.joint_set.difference(&new.joint_set).all(|joint| !self.joint_set.contains(joint))
    }
}

/// Combines the hashes of two neighbouring lines.
fn joint(first: u64, second: u64) -> u64 {
    hash(first.to_le_bytes().into_iter().chain(second.to_le_bytes()))
}

/// Whether git would treat this content as binary, which it does if there is a zero byte near the start.
pub fn is_binary(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(8000)].contains(&0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(words: &str) -> Text {
        Text::of(words.replace(' ', "\n").as_bytes()).unwrap()
    }

    #[test]
    fn an_edit_is_found_only_if_all_of_it_is_there() {
        for (old, new, version, expected) in [
            ("a b c d e", "a X c d e", "a X c d Y", true),
            ("a b c d e", "a X c d Y", "a X c d e", false),
            ("a b c d e", "a c d e", "a c d Y", true),
            ("a b c d e", "a c d e", "a b c d Y", false),
            ("a b c d e", "b a c d e", "a b c d Y", false),
            ("a b", "a X", "a\r X\r", true),
            ("a b", "a b", "a b", false),
        ] {
            assert_eq!(text(version).has_edit(&text(old), &text(new)), expected, "{old}, {new}, {version}");
        }
    }

    /// Marks are stored in reservations, so every version must compute the same ones.
    #[test]
    fn a_mark_is_the_folded_fnv_hash_of_the_visible_bytes() {
        // FNV-1a gives af63dc4c8601ec8c for "a".
        let expected = format!("{:06x}", 0x01_ec8c ^ 0xdc_4c86 ^ 0xaf63);
        assert_eq!(Text::of(b"\t a \r\n").unwrap().lines_not_in(&Text::default())[0].to_string(), expected);
    }
}
