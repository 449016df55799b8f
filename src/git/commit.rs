//! Making commits: the empty ones of a reservation, and those in a lane.

use std::time::Duration;

use super::command::{Git, quote};
use super::repo::Repo;
use crate::error::{Code, Error, OnFile, Result};
use crate::object::{Authorship, Commit, Kind, ObjectId};
use crate::text::Time;

impl Repo {
    pub fn write_empty_commit(
        &self,
        parent: Option<ObjectId>,
        by: &Authorship,
        at: Time,
        message: &str,
    ) -> Result<ObjectId> {
        let tree = self.store.write(Kind::Tree, b"")?;
        self.store.write(Kind::Commit, &Commit::encode(tree, parent, by, at, message))
    }

    /// The same, signed by git with the user's own key and program.
    pub fn write_signed_empty_commit(
        &self,
        parent: Option<ObjectId>,
        by: &Authorship,
        at: Time,
        message: &str,
        timeout: Duration,
    ) -> Result<ObjectId> {
        let (tree, date) = (self.store.write(Kind::Tree, b"")?, format!("@{} +0000", at.timestamp()));
        let parents = parent.iter().flat_map(|parent| ["-p".to_owned(), parent.to_string()]);
        let git = self.git(["commit-tree", "-S", &tree.to_string()]).args(parents).setting("i18n.commitEncoding=UTF-8");
        let git = git.by(by).env("GIT_AUTHOR_DATE", &date).env("GIT_COMMITTER_DATE", &date).stdin(message);
        let signed = git.attended(Some(timeout), &|_| ())?;
        signed.stdout.trim().parse().ok().filter(|_| signed.succeeded()).ok_or_else(|| {
            Error::new(
                Code::Git,
                format!("abcd.sign is on, and git could not sign the commit{}", quote(&signed.stderr)),
                "check gpg.format and user.signingKey with `git commit -S`, and unlock the key in its agent",
            )
        })
    }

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
    pub fn commit_index(&self, by: &Authorship, message: &str) -> Result<()> {
        self.git(["commit", "-q", "--allow-empty", "--cleanup=whitespace", "-F", "-"]).by(by).stdin(message).run()
    }
}

impl Git {
    fn by(self, Authorship { author, committer }: &Authorship) -> Self {
        self.env("GIT_AUTHOR_NAME", &author.name)
            .env("GIT_AUTHOR_EMAIL", &author.email)
            .env("GIT_COMMITTER_NAME", &committer.name)
            .env("GIT_COMMITTER_EMAIL", &committer.email)
    }
}
