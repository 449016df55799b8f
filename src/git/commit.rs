//! Making commits: the empty ones of a reservation, and those in a lane.

use std::time::Duration;

use super::command::{Git, quote};
use super::repo::Repo;
use crate::error::{Code, Error, OnFile, Result};
use crate::object::{Authorship, Commit, Kind, ObjectId};
use crate::text::{Time, quoted};

impl Repo {
    pub fn write_empty_commit(
        &self,
        parent: Option<ObjectId>,
        by: &Authorship,
        at: Time,
        message: &str,
    ) -> Result<ObjectId> {
        let tree = self.write_object(Kind::Tree, b"")?;
        self.write_object(Kind::Commit, &Commit::encode(tree, parent, by, at, message))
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
        let (tree, date) = (self.write_object(Kind::Tree, b"")?, format!("@{} +0000", at.timestamp()));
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

    /// `tree`, with each of these files taken away, and its new content put at its new path with the same mode. A
    /// file's name is somebody else's text, so it reaches git on stdin.
    pub fn tree_with(&self, tree: ObjectId, files: &[(String, String, Vec<u8>)]) -> Result<ObjectId> {
        let scratch = tempfile::tempdir_in(&self.git_dir).on_file("write in", &self.git_dir)?;
        let git = |args: &[&str]| {
            self.git(args).env("GIT_INDEX_FILE", scratch.path().join("index")).setting("core.splitIndex=false")
        };
        let mut entries = String::new();
        for (from, to, content) in files {
            let (dir, name) = from.rsplit_once('/').unwrap_or(("", from));
            let (mut mode, blob) = ("100644", self.write_object(Kind::Blob, content)?);
            if let Some(dir) = if dir.is_empty() { Some(tree) } else { self.find(tree, dir)? } {
                self.each_entry(dir, |entry| {
                    if entry.name == name.as_bytes() && entry.mode == b"100755" {
                        mode = "100755";
                    }
                })?;
            }
            entries += &format!("0 {blob}\t{from}\0{mode} {blob}\t{to}\0");
        }
        git(&["read-tree", &tree.to_string()]).run()?;
        git(&["update-index", "-z", "--index-info"]).stdin(entries).run()?;
        git(&["write-tree", "--missing-ok"]).object_id()
    }

    /// The Markdown files of `tree` that have any of these words.
    pub fn markdown_with(&self, tree: ObjectId, words: &[&str]) -> Result<Vec<String>> {
        let grep = self.git([
            "grep",
            "-l",
            "-z",
            "-F",
            "-a",
            "--no-color",
            "--no-recurse-submodules",
            "--full-name",
            "-f",
            "-",
            &tree.to_string(),
            "--",
            ":(top,icase)*.md",
        ]);
        let found = grep.env("GIT_LITERAL_PATHSPECS", "0").stdin(words.join("\n")).answer()?.unwrap_or_default();
        Ok(found.split('\0').filter_map(|name| Some(name.split_once(':')?.1.to_owned())).collect())
    }

    /// A file of `tree`, which a partial clone may have to fetch.
    pub fn file_in(&self, tree: ObjectId, path: &str) -> Result<Vec<u8>> {
        let missing = || Error::new(Code::Git, format!("{} cannot be read", quoted(path)), "give it a name in UTF-8");
        self.git(["cat-file", "blob", &self.find(tree, path)?.ok_or_else(missing)?.to_string()]).bytes()
    }

    /// Whether any commit of `tip` has had this path.
    pub fn has_had(&self, tip: ObjectId, path: &str) -> bool {
        let last =
            self.query(["rev-list", "--max-count=1", "--stdin"]).stdin(format!("{tip}\n--\n:(top,literal){path}\n"));
        last.text().is_ok_and(|commit| !commit.is_empty())
    }

    /// Takes the index and the work tree from one commit or tree to another.
    pub fn stage_tree(&self, head: ObjectId, tree: ObjectId) -> Result<()> {
        self.git(["update-index", "-q", "--refresh"]).run()?;
        self.git(["read-tree", "-m", "-u", &head.to_string(), &tree.to_string()]).run()
    }

    /// Merges `commit` into HEAD, or leaves all as it was.
    pub fn merge_in(&self, by: &Authorship, commit: ObjectId, name: &str) -> Result<()> {
        let merge = self.git([
            "merge",
            "-q",
            "--ff",
            "--no-edit",
            "-m",
            &format!("Merge branch '{name}'"),
            &commit.to_string(),
        ]);
        merge.by(by).run_until_deadline().inspect_err(|_| drop(self.git(["merge", "--abort"]).run()))
    }

    /// Fails as any commit here would for want of a name, or of the key to sign with. No ref is changed.
    pub fn try_committing(&self) -> Result<()> {
        let signs = self.git(["config", "--type=bool", "--get", "commit.gpgSign"]).answer()?;
        let signing = signs.is_some_and(|signs| signs.trim() == "true").then_some("-S");
        self.git(["commit-tree", "-m", "Try", "HEAD^{tree}"]).args(signing).run_until_deadline()
    }

    /// An ordinary commit of the index, with the user's hooks and signing.
    pub fn commit_index(&self, by: &Authorship, message: &str) -> Result<()> {
        self.git(["commit", "-q", "--allow-empty", "--cleanup=whitespace", "-F", "-"])
            .by(by)
            .stdin(message)
            .run_until_deadline()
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
