//! Taking an edit back to the byte.

use serde::{Deserialize, Serialize};

use crate::git::digest;
use crate::object::ObjectId;

/// Turns a file back into what it was, while nobody else edits it. It keeps only the part that
/// was replaced, because the rest may hold credentials.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Undo {
    digest: Option<ObjectId>,
    /// How many bytes at each end are unchanged.
    head: usize,
    tail: usize,
    replaced: Vec<u8>,
}

impl Undo {
    pub fn new(before: &[u8], after: &[u8]) -> Self {
        let head = before.iter().zip(after).take_while(|(old, new)| old == new).count();
        let tail =
            before[head..].iter().rev().zip(after[head..].iter().rev()).take_while(|(old, new)| old == new).count();
        Self { digest: digest(after), head, tail, replaced: before[head..before.len() - tail].to_vec() }
    }

    pub fn apply(&self, now: &[u8]) -> Option<Vec<u8>> {
        let (head, tail) = (now.get(..self.head)?, &now[now.len().checked_sub(self.tail)?..]);
        (digest(now) == self.digest).then(|| [head, &self.replaced, tail].concat())
    }
}
