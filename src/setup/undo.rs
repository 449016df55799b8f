//! Taking an edit back to the byte.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::git::digest;
use crate::object::ObjectId;

/// Turns a file back into what it was, while nobody else edits it. It keeps only the lines that
/// were replaced, because the rest may hold credentials.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Undo {
    digest: Option<ObjectId>,
    /// How many bytes at each end are unchanged.
    head: usize,
    tail: usize,
    replaced: Vec<u8>,
    /// The lines between the two ends that are still there: where each goes in `replaced`, and where it is now.
    #[serde(default)]
    kept: Vec<(usize, Range<usize>)>,
}

impl Undo {
    pub fn new(before: &[u8], after: &[u8]) -> Self {
        let head = before.iter().zip(after).take_while(|(old, new)| old == new).count();
        let tail =
            before[head..].iter().rev().zip(after[head..].iter().rev()).take_while(|(old, new)| old == new).count();
        let (mut replaced, mut kept) = (Vec::new(), Vec::new());
        for line in before[head..before.len() - tail].split_inclusive(|&byte| byte == b'\n') {
            match after.windows(line.len()).position(|there| there == line) {
                Some(start) => kept.push((replaced.len(), start..start + line.len())),
                None => replaced.extend(line),
            }
        }
        Self { digest: digest(after), head, tail, replaced, kept }
    }

    pub fn apply(&self, now: &[u8]) -> Option<Vec<u8>> {
        let (head, tail) = (now.get(..self.head)?, &now[now.len().checked_sub(self.tail)?..]);
        let (mut before, mut done) = (head.to_vec(), 0);
        for (place, line) in &self.kept {
            before.extend([self.replaced.get(done..*place)?, now.get(line.clone())?].concat());
            done = *place;
        }
        (digest(now) == self.digest).then(|| [&before, &self.replaced[done..], tail].concat())
    }
}
