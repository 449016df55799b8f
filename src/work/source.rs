//! Reading one version of a file as text, from a commit or from a worktree.

use std::path::PathBuf;

use crate::git::Repo;
use crate::object::{Kind, ObjectId};
use crate::text::is_binary;
use crate::workspace::FILE_LIMIT;

/// Where a version of a file can be read.
#[derive(Clone)]
pub enum Source {
    /// It is this blob, or the commit has no such file.
    Blob(Option<ObjectId>),
    Disk(PathBuf),
}

impl Source {
    /// Reads the version, and gives an empty text for a file that does not exist. Returns `None` if its lines cannot be
    /// compared: it is too large, binary, not UTF-8, no ordinary file, or missing from a partial clone.
    pub fn text(&self, repo: &Repo) -> Option<String> {
        let bytes = match self {
            Self::Blob(None) => Vec::new(),
            Self::Blob(Some(blob)) => repo.object(*blob, FILE_LIMIT).ok()??.data_if(Kind::Blob)?,
            Self::Disk(path) => match path.symlink_metadata() {
                Ok(meta) if meta.is_file() && meta.len() <= FILE_LIMIT as u64 => std::fs::read(path).ok()?,
                Ok(_) => return None,
                Err(_) => Vec::new(),
            },
        };
        let text = String::from_utf8(bytes).ok().filter(|text| !is_binary(text.as_bytes()))?;
        // An editor hides the byte-order mark.
        Some(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
    }

    pub fn exists(&self) -> bool {
        match self {
            Self::Blob(blob) => blob.is_some(),
            Self::Disk(path) => path.exists(),
        }
    }
}
