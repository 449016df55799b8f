//! The interface for reading refs and objects. It is kept small, because it has two implementations: `native.rs` and
//! `plumbing.rs`. One test here checks that they behave alike.

use crate::error::Result;
use crate::object::{Kind, Object, ObjectId};
use crate::text::Time;

/// The most entries that are read of one reflog.
pub(super) const REFLOG_LIMIT: usize = 1000;

/// One move of a ref.
#[derive(Clone)]
pub struct ReflogEntry {
    /// The commit that the ref moved to.
    pub commit: ObjectId,
    /// When it moved, in whole seconds.
    pub at: Time,
    /// What moved it, such as `commit (amend): Retry`.
    pub action: String,
}

impl ReflogEntry {
    /// Whether the person made the commit with this move. A commit that was only pulled or rebased does not count.
    pub fn is_new_commit(&self) -> bool {
        let starts = ["commit:", "commit (amend):", "cherry-pick:", "revert:", "am:"];
        starts.iter().any(|start| self.action.starts_with(start))
    }

    /// If this move created a branch, returns what it was created from, as the person named that.
    pub fn source(&self) -> Option<&str> {
        self.action.strip_prefix("branch: Created from ")
    }
}

/// A repository's refs and objects, exactly as they are stored. Replace refs do not apply, and nothing is fetched.
pub trait Store {
    /// Lists the refs whose names start with `prefix`, in no particular order. The names are given without the prefix.
    fn refs(&self, prefix: &str) -> Result<Vec<(String, ObjectId)>>;

    /// Returns the object that a ref points to, following symbolic refs. Returns `None` if there is no such ref.
    fn resolve(&self, name: &str) -> Result<Option<ObjectId>>;

    /// Returns the full name of the ref that a symbolic ref points to, or `None` if `name` is not a symbolic ref.
    fn symbolic_target(&self, name: &str) -> Result<Option<String>>;

    /// Lists the newest moves of a ref, newest first. A ref that does not exist has none.
    fn reflog(&self, name: &str) -> Result<Vec<ReflogEntry>>;

    /// Reads one object for each id, giving `None` if it is missing. An object over `limit` bytes comes without its
    /// data.
    fn read(&self, ids: &[ObjectId], limit: usize) -> Result<Vec<Option<Object>>>;

    /// Stores an object, and returns its id.
    fn write(&self, kind: Kind, data: &[u8]) -> Result<ObjectId>;
}

#[cfg(test)]
mod tests {
    use super::super::command::Git;
    use super::super::native::Native;
    use super::super::plumbing::Plumbing;
    use super::*;
    use crate::object::{Commit, Signature};

    /// Checks every method of a store, in a new repository whose object format is `format`.
    fn contract<S: Store>(format: &str, open: impl Fn(Git, &std::path::Path) -> S) {
        let dir = tempfile::tempdir().unwrap();
        let git = Git::base(&crate::git::Runner::default())
            .inside(dir.path())
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_DEFAULT_REF_FORMAT", "files");
        let run = |args: &[&str]| git.clone().args(args).run().unwrap();
        run(&["init", "--object-format", format]);
        let store = open(git.clone().as_stored(), dir.path());

        let tree = store.write(Kind::Tree, b"").unwrap();
        assert!(tree.is_empty_tree());
        let author = Signature { name: "P".into(), email: "p@example.com".into() };
        let by = crate::object::Authorship { committer: author.clone(), author };
        let bytes = Commit::encode(tree, &[], &by, chrono::Utc::now(), "one\n");
        let first = store.write(Kind::Commit, &bytes).unwrap();
        let second =
            store.write(Kind::Commit, &Commit::encode(tree, &[first], &by, chrono::Utc::now(), "two\n")).unwrap();

        assert_eq!(store.resolve("refs/x/a").unwrap(), None);
        run(&["update-ref", "refs/x/a", &first.to_string()]);
        run(&["pack-refs", "--all"]);
        run(&["update-ref", "refs/x/b/c", &second.to_string()]);
        run(&["update-ref", "refs/xy", &second.to_string()]);
        run(&["symbolic-ref", "refs/y/HEAD", "refs/x/a"]);
        run(&["replace", &first.to_string(), &second.to_string()]);

        let mut refs = store.refs("refs/x/").unwrap();
        refs.sort();
        assert_eq!(refs, [("a".to_owned(), first), ("b/c".to_owned(), second)]);
        run(&["update-ref", "refs/x/b/d/e", &second.to_string()]);
        let mut names = Vec::from_iter(store.refs("refs/x").unwrap().into_iter().map(|(name, _)| name));
        names.sort();
        assert_eq!(names, ["/a", "/b/c", "/b/d/e", "y"]);
        assert_eq!(store.resolve("refs/x/b").unwrap(), None);
        assert_eq!(store.resolve("refs/y/HEAD").unwrap(), Some(first));
        assert_eq!(store.symbolic_target("refs/y/HEAD").unwrap().as_deref(), Some("refs/x/a"));
        assert_eq!(store.symbolic_target("refs/x/a").unwrap(), None);

        for (commit, action) in [(first, "made"), (second, "moved: on")] {
            run(&["update-ref", "--create-reflog", "-m", action, "refs/z", &commit.to_string()]);
        }
        let log = store.reflog("refs/z").unwrap();
        let moves = Vec::from_iter(log.iter().map(|entry| (entry.commit, entry.action.as_str())));
        assert_eq!(moves, [(second, "moved: on"), (first, "made")]);
        assert!((chrono::Utc::now() - log[0].at).num_hours() == 0);
        assert!(["refs/x/a", "refs/none"].iter().all(|name| store.reflog(name).unwrap().is_empty()));

        let missing = ObjectId::from_bytes(&vec![7; tree.as_bytes().len()]).unwrap();
        let commit = |data| Some(Object { kind: Kind::Commit, data });
        assert_eq!(
            store.read(&[second, missing, first], bytes.len()).unwrap(),
            [commit(None), None, commit(Some(bytes))]
        );
        assert_eq!(store.read(&[second; 3000], 9999).unwrap().len(), 3000);
    }

    #[test]
    fn git2_keeps_the_contract() {
        contract("sha1", |_, dir| Native::new(git2::Repository::open(dir).unwrap()));
    }

    #[test]
    fn plumbing_keeps_the_contract() {
        contract("sha1", |git, _| Plumbing::new(git));
        contract("sha256", |git, _| Plumbing::new(git));
    }
}
