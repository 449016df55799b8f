//! The commit by which a lane finishes its record once it is merged.

use super::lane::Lane;
use super::{Workshop, worktree};
use crate::claim::closing::closed_by;
use crate::claim::record::RecordId;
use crate::claim::view::Filed;
use crate::error::{Code, Error, OnFile, Result};
use crate::git::{Git, ObjectId, Repo};
use crate::remote::trunk::{Shelf, Trunk};

/// What closes a record that has no ledger file. Such an issue's number is the forge's.
pub(super) fn closing_words(record: &RecordId) -> String {
    if record.is_issue() { format!("Fixes #{}", record.number()) } else { format!("Resolves: {record}") }
}

impl Workshop<'_> {
    /// Makes that commit unless the lane has it. Returns the lane's head, with nothing unsaved.
    pub(super) fn resolve_record(&self, lane: &mut Lane, repo: &Repo) -> Result<ObjectId> {
        let (record, head) = (lane.record.clone(), worktree::head(lane, repo)?);
        let (shelf, trunk) = (Shelf::of(&record), Trunk::require(repo)?);
        let tree = object_id(&repo.query(["rev-parse", "HEAD^{tree}"]))?;
        match Shelf::file_of(repo, tree, &record)? {
            Some(file) if file.terminal => {}
            Some(file) => {
                let moved = moved(repo, tree, shelf, &file)?;
                // An earlier try may have ended between staging the move and committing it.
                if object_id(&repo.git(["write-tree"])).ok() != Some(moved) {
                    worktree::settled_head(lane, repo)?;
                    repo.git(["update-index", "-q", "--refresh"]).run()?;
                    repo.git(["read-tree", "-m", "-u", &head.to_string(), &moved.to_string()]).run()?;
                }
                self.commit(repo, &format!("Move {record} to {}\n", shelf.terminal[0]))?;
                self.log(lane, format!("committed the move of {record} to {}/", shelf.terminal[0]));
            }
            // Closing words would not finish it, and would close the forge's issue of that number.
            None if Shelf::file_of(repo, trunk.tree, &record)?.is_some() => {
                return Err(Error::new(
                    Code::Lane,
                    format!("{record} has a ledger file on origin/{} that the lane lacks", trunk.name),
                    format!("run `git merge origin/{}` in the lane, or restore the file, then land again", trunk.name),
                ));
            }
            None if is_closed(repo, &trunk, &record)? => {}
            None => {
                worktree::settled_head(lane, repo)?;
                self.commit(repo, &format!("Finish {record}\n\n{}\n", closing_words(&record)))?;
                self.log(lane, format!("committed \"{}\"", closing_words(&record)));
            }
        }
        worktree::settled_head(lane, repo)
    }

    /// An ordinary commit, with the user's hooks and signing. The identity is the one that reserves,
    /// because git's own may be a machine's, or made up from the host's name.
    fn commit(&self, repo: &Repo, message: &str) -> Result<()> {
        let by = self.session.author();
        repo.git(["commit", "-q", "--allow-empty", "--cleanup=whitespace", "-F", "-"])
            .env("GIT_AUTHOR_NAME", &by.name)
            .env("GIT_AUTHOR_EMAIL", &by.email)
            .env("GIT_COMMITTER_NAME", &by.name)
            .env("GIT_COMMITTER_EMAIL", &by.email)
            .stdin(message)
            .run()
    }
}

fn object_id(git: &Git) -> Result<ObjectId> {
    let text = git.text()?;
    text.parse()
        .map_err(|_| Error::usage(format!("git printed {text:?} for an object id"), "check which git is on PATH"))
}

/// `tree`, with the record's file in its terminal folder. The file's name is somebody else's text, so
/// it reaches git on stdin.
fn moved(repo: &Repo, tree: ObjectId, shelf: &Shelf, file: &Filed) -> Result<ObjectId> {
    let scratch = tempfile::tempdir_in(&repo.git_dir).on_file("write in", &repo.git_dir)?;
    let git = |args: &[&str]| {
        repo.git(args).env("GIT_INDEX_FILE", scratch.path().join("index")).setting("core.splitIndex=false")
    };
    let name = file.path.rsplit('/').next().unwrap_or_default();
    let changes =
        format!("0 {0}\t{1}\0100644 {0}\t{2}/{3}/{name}\0", file.blob, file.path, shelf.dir, shelf.terminal[0]);
    git(&["read-tree", &tree.to_string()]).run()?;
    git(&["update-index", "-z", "--index-info"]).stdin(changes).run()?;
    object_id(&git(&["write-tree", "--missing-ok"]))
}

fn is_closed(repo: &Repo, trunk: &Trunk, record: &RecordId) -> Result<bool> {
    let range = format!("{}..HEAD", trunk.commit);
    Ok(closed_by(&repo.query(["rev-list", "--format=%B", &range, "--"]).text()?).contains(record))
}
