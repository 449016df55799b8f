//! Making commits: the empty ones of a reservation, and the ordinary ones in a lane, with the trees that go into them.

use std::time::Duration;

use super::command::{Git, quote};
use super::repo::Repo;
use crate::error::{Code, Error, OnFile, Result};
use crate::object::{Authorship, Commit, Kind, ObjectId};
use crate::text::{Time, quoted};

impl Repo {
    /// Writes an unsigned commit that has no files. No ref is changed.
    pub fn write_empty_commit(
        &self,
        parent: Option<ObjectId>,
        by: &Authorship,
        at: Time,
        message: &str,
    ) -> Result<ObjectId> {
        let tree = self.write_object(Kind::Tree, b"")?;
        self.write_object(Kind::Commit, &Commit::encode(tree, parent.as_slice(), by, at, message))
    }

    /// Writes a commit that has no files, and has git sign it with the user's own key and program. No ref is changed.
    pub fn write_signed_empty_commit(
        &self,
        parent: Option<ObjectId>,
        by: &Authorship,
        at: Time,
        message: &str,
        timeout: Duration,
    ) -> Result<ObjectId> {
        let tree = self.write_object(Kind::Tree, b"")?;
        let date = format!("@{} +0000", at.timestamp());
        let mut git = self
            .git(["commit-tree", "-S", &tree.to_string()])
            .setting("i18n.commitEncoding=UTF-8")
            .with_authorship(by)
            .env("GIT_AUTHOR_DATE", &date)
            .env("GIT_COMMITTER_DATE", &date)
            .stdin(message);
        if let Some(parent) = parent {
            git = git.args(["-p", &parent.to_string()]);
        }
        let finished = git.run_with_prompts(Some(timeout), &|_| ())?;
        match finished.stdout.trim().parse() {
            Ok(commit) if finished.succeeded() => Ok(commit),
            _ => Err(Error::new(
                Code::Git,
                format!("abcd.sign is on, and git could not sign the commit{}", quote(&finished.stderr)),
                "check gpg.format and user.signingKey with `git commit -S`, and unlock the key in its agent",
            )),
        }
    }

    /// Returns the tree of the commit that is checked out.
    pub fn head_tree(&self) -> Result<ObjectId> {
        self.query(["rev-parse", "HEAD^{tree}"]).object_id()
    }

    /// Writes the index as a tree, and returns the tree.
    pub fn index_tree(&self) -> Result<ObjectId> {
        self.git(["write-tree"]).object_id()
    }

    /// Writes a copy of `tree` in which some files are moved or rewritten, without touching the worktree's index. Each
    /// file is given as its old path, its new path and its new content. An executable file stays executable.
    pub fn tree_with(&self, tree: ObjectId, files: &[(String, String, Vec<u8>)]) -> Result<ObjectId> {
        let index_dir = tempfile::tempdir_in(&self.git_dir).on_file("write in", &self.git_dir)?;
        let git = |args: &[&str]| {
            self.git(args).env("GIT_INDEX_FILE", index_dir.path().join("index")).setting("core.splitIndex=false")
        };
        let mut index_entries = String::new();
        for (old_path, new_path, content) in files {
            let blob = self.write_object(Kind::Blob, content)?;
            let mode = if self.is_executable_in(tree, old_path)? { "100755" } else { "100644" };
            // An entry with the mode 0 removes its path.
            index_entries += &format!("0 {blob}\t{old_path}\0{mode} {blob}\t{new_path}\0");
        }
        git(&["read-tree", &tree.to_string()]).run()?;
        // Somebody else may have chosen a file's name, so the names reach git on stdin and not as arguments.
        git(&["update-index", "-z", "--index-info"]).stdin(index_entries).run()?;
        git(&["write-tree", "--missing-ok"]).object_id()
    }

    /// Whether `tree` has an executable file at `path`.
    fn is_executable_in(&self, tree: ObjectId, path: &str) -> Result<bool> {
        let (dir, name) = path.rsplit_once('/').unwrap_or(("", path));
        let parent_tree = if dir.is_empty() { Some(tree) } else { self.find(tree, dir)? };
        let Some(parent_tree) = parent_tree else { return Ok(false) };
        let mut is_executable = false;
        self.each_entry(parent_tree, |entry| {
            if entry.name == name.as_bytes() && entry.mode == b"100755" {
                is_executable = true;
            }
        })?;
        Ok(is_executable)
    }

    /// Lists the Markdown files in `tree` that contain any of these words.
    pub fn markdown_with(&self, tree: ObjectId, words: &[&str]) -> Result<Vec<String>> {
        let grep = self
            .git(["grep", "-l", "-z", "-F", "-a", "--no-color", "--no-recurse-submodules", "--full-name"])
            .args(["-f", "-", &tree.to_string(), "--", ":(top,icase)*.md"])
            .env("GIT_LITERAL_PATHSPECS", "0")
            .stdin(words.join("\n"));
        let listing = grep.text_if_found()?.unwrap_or_default();
        let matches = listing.split('\0').filter_map(|name| name.split_once(':'));
        Ok(matches.map(|(_tree, path)| path.to_owned()).collect())
    }

    /// Returns the content of the file at `path` in `tree`. A partial clone fetches it if it has to.
    pub fn file_in(&self, tree: ObjectId, path: &str) -> Result<Vec<u8>> {
        let Some(blob) = self.find(tree, path)? else {
            return Err(Error::new(Code::Git, format!("{} cannot be read", quoted(path)), "give it a name in UTF-8"));
        };
        self.git(["cat-file", "blob", &blob.to_string()]).bytes()
    }

    /// Whether any commit in the history of `tip` has had something at `path`. If git fails, the answer is no.
    pub fn has_had(&self, tip: ObjectId, path: &str) -> bool {
        let input = format!("{tip}\n--\n:(top,literal){path}\n");
        let last_change = self.query(["rev-list", "--max-count=1", "--stdin"]).stdin(input).text();
        last_change.is_ok_and(|commit| !commit.is_empty())
    }

    /// Updates the index and the work tree from `head`, which they match now, to `tree`. Each may be a commit or a
    /// tree.
    pub fn stage_tree(&self, head: ObjectId, tree: ObjectId) -> Result<()> {
        self.git(["update-index", "-q", "--refresh"]).run()?;
        self.git(["read-tree", "-m", "-u", &head.to_string(), &tree.to_string()]).run()
    }

    /// Merges `commit`, the tip of the branch `name`, into HEAD. A merge that fails is aborted, so that nothing
    /// changes.
    pub fn merge_in(&self, by: &Authorship, commit: ObjectId, name: &str) -> Result<()> {
        let message = format!("Merge branch '{name}'");
        let merge = self.git(["merge", "-q", "--ff", "--no-edit", "-m", &message, &commit.to_string()]);
        let result = merge.with_authorship(by).run_until_deadline();
        if result.is_err() {
            let _ = self.git(["merge", "--abort"]).run();
        }
        result
    }

    /// Checks that git can commit here, by making a commit that no ref points to. It fails as any commit would if the
    /// user's name or signing key is missing.
    pub fn try_committing(&self) -> Result<()> {
        let setting = self.git(["config", "--type=bool", "--get", "commit.gpgSign"]).text_if_found()?;
        let must_sign = setting.is_some_and(|value| value.trim() == "true");
        self.git(["commit-tree", "-m", "Try", "HEAD^{tree}"]).arg_if(must_sign, "-S").run_until_deadline()
    }

    /// Commits the index in the ordinary way, with the user's hooks and signing.
    pub fn commit_index(&self, by: &Authorship, message: &str) -> Result<()> {
        self.git(["commit", "-q", "--allow-empty", "--cleanup=whitespace", "-F", "-"])
            .with_authorship(by)
            .stdin(message)
            .run_until_deadline()
    }
}

impl Git {
    /// Sets the author and the committer of the commit that this command makes.
    fn with_authorship(self, Authorship { author, committer }: &Authorship) -> Self {
        self.env("GIT_AUTHOR_NAME", &author.name)
            .env("GIT_AUTHOR_EMAIL", &author.email)
            .env("GIT_COMMITTER_NAME", &committer.name)
            .env("GIT_COMMITTER_EMAIL", &committer.email)
    }
}
