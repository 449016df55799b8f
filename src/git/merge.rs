//! Trial merges, which touch no index, work tree or ref.

use super::command::Git;
use super::repo::Repo;
use crate::error::Result;
use crate::object::ObjectId;

impl Repo {
    /// The tree that a merge of the two gives. `None` on a conflict, and where git cannot tell, as in a partial
    /// clone that lacks a file.
    pub fn merged_tree(&self, ours: ObjectId, theirs: ObjectId) -> Option<ObjectId> {
        self.merge_command(ours, theirs).ok()?.fields().ok()?.first()?.parse().ok()
    }

    /// Each of the user's merge drivers is replaced by git's own: under `merge=ours` anything would look merged.
    pub(super) fn merge_command(&self, ours: ObjectId, theirs: ObjectId) -> Result<Git> {
        let git = self.query([
            "merge-tree",
            "--write-tree",
            "--name-only",
            "--no-messages",
            "-z",
            &ours.to_string(),
            &theirs.to_string(),
        ]);
        let git =
            git.setting("merge.renormalize=false").env("ABCD_PLAIN_MERGE", "git merge-file -q %A %O %B || exit 1");
        let drivers =
            self.config()?.keys().into_iter().filter(|key| key.starts_with("merge.") && key.ends_with(".driver"));
        Ok(drivers.fold(git, |git, key| git.setting_from_env(key, "ABCD_PLAIN_MERGE")))
    }
}
