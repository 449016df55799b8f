//! Reading and writing a client's project files. An error that is a `String` says why a file must be left alone.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::edit::Edited;
use super::wiring::{Content, PROGRAM, ProjectFile};
use crate::sys::files;
use crate::sys::paths::RealPath;
use crate::workspace::FILE_LIMIT;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// One of the edits in `edit.rs`, such as [`Content::added_to`].
type EditFn = fn(&Content, &str) -> Edited;

/// A project file as it is now.
pub struct FileOnDisk {
    /// The file's real path, with symlinks resolved.
    pub path: PathBuf,
    /// The file's text, which is empty if the file does not exist.
    pub text: String,
}

impl FileOnDisk {
    /// Reads a project file. A symlink that leads out of the work tree or into `.git` is refused.
    fn read(top: &Path, file: &ProjectFile) -> Result<Self, String> {
        let path = top.join(file.path).real_path_so_far().map_err(|cause| cause.to_string())?;
        if !path.starts_with(top) || path.starts_with(top.join(".git")) {
            return Err("a symlink leads it out of the work tree".to_owned());
        }
        match path.metadata() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Self { path, text: String::new() }),
            Ok(metadata) if !metadata.is_file() || metadata.len() > FILE_LIMIT as u64 => {
                return Err("it is not a file of up to 1 MiB".to_owned());
            }
            _ => {}
        }
        let text =
            std::fs::read_to_string(&path).map_err(|cause| format!("it cannot be read as UTF-8 text: {cause}"))?;
        Ok(Self { path, text })
    }

    /// Returns the file's text without the byte order mark that some editors put first.
    pub fn text_without_mark(&self) -> &str {
        self.text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.text)
    }

    /// Returns the file's text after `edit`. A byte order mark is kept, unless nothing else is left.
    fn edited(&self, content: &Content, edit: EditFn) -> Edited {
        let Some(text) = self.text.strip_prefix(BYTE_ORDER_MARK) else { return edit(content, &self.text) };
        let edited = edit(content, text)?;
        if edited.is_empty() { Ok(edited) } else { Ok(format!("{BYTE_ORDER_MARK}{edited}")) }
    }

    /// Replaces the file's content, and keeps its mode.
    pub fn write(&self, bytes: &[u8]) -> crate::error::Result<()> {
        files::replace(&self.path, bytes, files::mode(&self.path).unwrap_or(0o644))
    }
}

/// A project file, and the text that an edit would give it. Nothing has been written yet.
pub struct PlannedEdit {
    pub current: FileOnDisk,
    pub new_text: String,
}

impl PlannedEdit {
    /// Reads `file` in the worktree at `top`, and applies `edit` to its text.
    pub fn new(top: &Path, file: &ProjectFile, edit: EditFn) -> Result<Self, String> {
        let current = FileOnDisk::read(top, file)?;
        let new_text = current.edited(&file.content, edit)?;
        Ok(Self { current, new_text })
    }

    pub fn changes_nothing(&self) -> bool {
        self.new_text == self.current.text
    }
}

/// Whether a project file has any of the wiring. A file that cannot be parsed counts if it mentions the program.
pub fn has_wiring(top: &Path, file: &ProjectFile) -> bool {
    let Ok(current) = FileOnDisk::read(top, file) else { return false };
    match current.edited(&file.content, Content::removed_from) {
        Ok(without_wiring) => without_wiring != current.text,
        Err(_) => current.text.contains(PROGRAM),
    }
}
