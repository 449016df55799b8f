//! Staging and committing in a lane.

use super::command::Git;
use super::repo::Repo;
use crate::error::{OnFile, Result};
use crate::object::{ObjectId, Signature};

impl Repo {
    pub fn head_tree(&self) -> Result<ObjectId> {
        self.query(["rev-parse", "HEAD^{tree}"]).object_id()
    }

    pub fn index_tree(&self) -> Result<ObjectId> {
        self.git(["write-tree"]).object_id()
    }

    /// `tree`, with the file `blob` moved. A file's name is somebody else's text, so it reaches git on stdin.
    pub fn tree_with_move(&self, tree: ObjectId, blob: ObjectId, from: &str, to: &str) -> Result<ObjectId> {
        let scratch = tempfile::tempdir_in(&self.git_dir).on_file("write in", &self.git_dir)?;
        let git = |args: &[&str]| {
            self.git(args).env("GIT_INDEX_FILE", scratch.path().join("index")).setting("core.splitIndex=false")
        };
        git(&["read-tree", &tree.to_string()]).run()?;
        git(&["update-index", "-z", "--index-info"]).stdin(format!("0 {blob}\t{from}\0100644 {blob}\t{to}\0")).run()?;
        git(&["write-tree", "--missing-ok"]).object_id()
    }

    /// Takes the index and the work tree from the commit `head` to `tree`.
    pub fn stage_tree(&self, head: ObjectId, tree: ObjectId) -> Result<()> {
        self.git(["update-index", "-q", "--refresh"]).run()?;
        self.git(["read-tree", "-m", "-u", &head.to_string(), &tree.to_string()]).run()
    }

    /// An ordinary commit of the index, with the user's hooks and signing.
    pub fn commit_index(&self, by: &Signature, message: &str) -> Result<()> {
        self.git(["commit", "-q", "--allow-empty", "--cleanup=whitespace", "-F", "-"]).by(by).stdin(message).run()
    }
}

impl Git {
    fn by(self, person: &Signature) -> Self {
        self.env("GIT_AUTHOR_NAME", &person.name)
            .env("GIT_AUTHOR_EMAIL", &person.email)
            .env("GIT_COMMITTER_NAME", &person.name)
            .env("GIT_COMMITTER_EMAIL", &person.email)
    }
}
