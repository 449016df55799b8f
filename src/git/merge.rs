//! Trial merges of two commits, or of one file. They touch no index, work tree or ref.

use git2::FileFavor;

use super::command::Git;
use super::repo::Repo;
use crate::error::Result;
use crate::object::ObjectId;
use crate::rules::data::collision::MARKER_LENGTH;
use crate::rules::data::history::Presence;
use crate::text::is_binary;

impl Repo {
    /// Returns the tree that git takes for the merge base where there are these two. It may have conflict markers.
    /// Returns `None` if git cannot tell, as in a partial clone that lacks a file.
    pub fn virtual_base(&self, first: ObjectId, second: ObjectId) -> Option<ObjectId> {
        let merge = self.merge_command().ok()?.args([first.to_string(), second.to_string()]);
        merge.fields_so_far().ok()?.first()?.parse().ok()
    }

    /// Builds a `git merge-tree` that prints the merged tree first. None of the user's merge drivers is run.
    fn merge_command(&self) -> Result<Git> {
        let mut git = self
            .query(["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"])
            .setting("merge.conflictStyle=merge")
            .setting("merge.renormalize=false")
            .env("ABCD_PLAIN_MERGE", "git merge-file -q %A %O %B || exit 1");
        for key in self.config()?.keys() {
            if key.starts_with("merge.") && key.ends_with(".driver") {
                git = git.setting_from_env(key, "ABCD_PLAIN_MERGE");
            }
        }
        // Elsewhere, git would print the paths relative to the current directory.
        Ok(self.at_top(git))
    }
}

/// Merges three texts in process.
fn merge_texts(base: &[u8], ours: &[u8], theirs: &[u8], favor: FileFavor) -> Option<git2::MergeFileResult> {
    let [base, ours, theirs] = [base, ours, theirs].map(|text| {
        let mut input = git2::MergeFileInput::new();
        input.content(text);
        input
    });
    let mut options = git2::MergeFileOptions::new();
    options.favor(favor).marker_size(MARKER_LENGTH as u16);
    git2::merge_file(&base, &ours, &theirs, Some(&mut options)).ok()
}

/// Merges three texts, and returns the result with its conflict markers, or `Some(None)` if there is no conflict.
/// Returns `None` if they cannot be merged as text.
pub fn conflicts_in_text(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Option<Vec<u8>>> {
    if [base, ours, theirs].into_iter().any(is_binary) {
        return None;
    }
    let merged = merge_texts(base, ours, theirs, FileFavor::Normal)?;
    Some((!merged.is_automergeable()).then(|| merged.content().to_vec()))
}

/// Merges three texts. Returns `None` if they conflict.
pub fn merged_text(base: &str, ours: &str, theirs: &str) -> Option<String> {
    let merged = merge_texts(base.as_bytes(), ours.as_bytes(), theirs.as_bytes(), FileFavor::Normal)?;
    merged.is_automergeable().then(|| String::from_utf8_lossy(merged.content()).into_owned())
}

/// Says whether the text `current` has the change from `old` to `new`, by merging that change into it as git would.
pub fn presence_in_text(current: &[u8], old: &[u8], new: &[u8]) -> Presence {
    let Some(plain) = merge_texts(old, current, new, FileFavor::Normal) else { return Presence::Unknown };
    if plain.is_automergeable() {
        return if plain.content() == current { Presence::Present } else { Presence::Absent };
    }
    // Where the two conflict, `current` is kept. So the result differs only if part of the change applies cleanly.
    match merge_texts(old, current, new, FileFavor::Ours) {
        Some(kept) if kept.content() == current => Presence::Overwritten,
        Some(_) => Presence::Absent,
        None => Presence::Unknown,
    }
}
