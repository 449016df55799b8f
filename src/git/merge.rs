//! Trial merges of two commits, or of one file. They touch no index, work tree or ref.

use super::command::Git;
use super::repo::Repo;
use crate::claim::data::history::Presence;
use crate::error::Result;
use crate::object::ObjectId;

impl Repo {
    /// Returns the tree that merging two commits would give. Returns `None` on a conflict, and also if git cannot tell,
    /// as in a partial clone that lacks a file.
    pub fn merged_tree(&self, ours: ObjectId, theirs: ObjectId) -> Option<ObjectId> {
        let merge = self.merge_command().ok()?.args([ours.to_string(), theirs.to_string()]);
        let fields = merge.fields().ok()?;
        fields.first()?.parse().ok()
    }

    /// Builds a `git merge-tree` that prints the merged tree, and then the paths that conflict.
    ///
    /// Each of the user's merge drivers is replaced by git's plain text merge. A driver such as `merge=ours` drops the
    /// other side's changes, so with it any work would look merged.
    pub(super) fn merge_command(&self) -> Result<Git> {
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

/// Says whether the text `current` has the change from `old` to `new`, by merging that change into it as git would.
pub fn presence_in_text(current: &[u8], old: &[u8], new: &[u8]) -> Presence {
    let [current_input, old_input, new_input] = [current, old, new].map(|text| {
        let mut input = git2::MergeFileInput::new();
        input.content(text);
        input
    });
    let merge = |favor| {
        git2::merge_file(&old_input, &current_input, &new_input, Some(git2::MergeFileOptions::new().favor(favor)))
    };
    // Where the two conflict, `current` is kept. So the result differs only if part of the change applies cleanly.
    match (merge(git2::FileFavor::Ours), merge(git2::FileFavor::Normal)) {
        (Ok(kept), _) if kept.content() != current => Presence::Absent,
        (Ok(_), Ok(plain)) if plain.is_automergeable() => Presence::Present,
        (Ok(_), Ok(_)) => Presence::Overwritten,
        _ => Presence::Unknown,
    }
}
