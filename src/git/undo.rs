//! Undoing an edit of a file, so that every byte is as it was.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::git::digest;
use crate::object::ObjectId;

/// The difference that turns an edited file back into the original. It applies only while the file is unchanged.
///
/// It stores only the lines that the edit replaced, because the rest of the file may contain credentials. It is saved
/// as JSON, so the names must not change.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Undo {
    /// The digest of the edited file.
    digest: Option<ObjectId>,
    /// How many bytes at the start of the file are unchanged.
    head: usize,
    /// How many bytes at the end of the file are unchanged.
    tail: usize,
    /// The original lines between the head and the tail that the edited file no longer has.
    replaced: Vec<u8>,
    /// The original lines between the head and the tail that the edited file still has. Each is given as the offset in
    /// `replaced` where it belongs, and its range in the edited file.
    #[serde(default)]
    kept: Vec<(usize, Range<usize>)>,
}

impl Undo {
    /// Records how to get from `edited` back to `original`.
    pub fn new(original: &[u8], edited: &[u8]) -> Self {
        let head = count_equal(original.iter(), edited.iter());
        let tail = count_equal(original[head..].iter().rev(), edited[head..].iter().rev());
        let middle = &original[head..original.len() - tail];
        let mut replaced = Vec::new();
        let mut kept = Vec::new();
        for line in middle.split_inclusive(|&byte| byte == b'\n') {
            match edited.windows(line.len()).position(|window| window == line) {
                Some(start) => kept.push((replaced.len(), start..start + line.len())),
                None => replaced.extend(line),
            }
        }
        Self { digest: digest(edited), head, tail, replaced, kept }
    }

    /// Returns the original file. Returns `None` if `edited` has changed since, or if the stored offsets do not fit it.
    pub fn apply(&self, edited: &[u8]) -> Option<Vec<u8>> {
        if digest(edited) != self.digest {
            return None;
        }
        let mut original = edited.get(..self.head)?.to_vec();
        let mut copied_up_to = 0;
        for (offset, kept_line) in &self.kept {
            original.extend(self.replaced.get(copied_up_to..*offset)?);
            original.extend(edited.get(kept_line.clone())?);
            copied_up_to = *offset;
        }
        original.extend(self.replaced.get(copied_up_to..)?);
        let tail_start = edited.len().checked_sub(self.tail)?;
        original.extend(&edited[tail_start..]);
        Some(original)
    }
}

/// Counts the bytes for which two sequences agree, up to the first difference.
fn count_equal<'a>(left: impl Iterator<Item = &'a u8>, right: impl Iterator<Item = &'a u8>) -> usize {
    left.zip(right).take_while(|(left, right)| left == right).count()
}
