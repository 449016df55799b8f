//! Reading one version of some work from its commits: who wrote it, what it changes, and where it can meet other work.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use super::directories::Directories;
use crate::error::Result;
use crate::git::{Mailmap, Uncommitted};
use crate::last_fetch::{ATTRIBUTES, FileChange, Merges, Placed, Trees};
use crate::object::{ObjectId, Signature};
use crate::rules::data::flight::{Author, Version};
use crate::rules::data::history::TargetCommit;
use crate::rules::data::outline::Outline;
use crate::rules::data::shared::directories_above;
use crate::rules::data::verdict::Gap;
use crate::text::{Time, shortened};

/// The most bytes that the paths of one version's changed files may come to.
pub const MOST_PATH_BYTES: usize = 1 << 20;
/// The length at which a subject or an author's name is cut.
const LONGEST_TEXT: usize = 200;
/// The most authors that are kept for one version.
const MOST_AUTHORS: usize = 8;

/// Describes the work at `tip`, with these uncommitted changes on top. The caller names it.
pub fn describe(
    merges: &Merges<'_>,
    tip: ObjectId,
    placed: &Placed<'_, '_>,
    uncommitted: &[Uncommitted],
    now: Time,
) -> Version {
    let newest = placed.commits.first();
    let mut version = Version {
        target: placed.target.name.clone(),
        commits: placed.commits.iter().map(|commit| commit.id).collect(),
        updated_at: newest.filter(|_| uncommitted.is_empty()).map_or(now, |commit| commit.at.min(now)),
        subject: newest.map(subject_of).unwrap_or_default(),
        ..Version::unread(tip)
    };
    credit(&mut version, &placed.commits, merges.mailmap());
    match outline(&merges.trees, tip, [placed.start, placed.target.tree], uncommitted, MOST_PATH_BYTES) {
        Ok((outline, files)) => {
            version.outline = Ok(outline);
            version.files = Arc::new(files);
        }
        Err(gap) => version.outline = Err(gap),
    }
    version
}

/// Returns a commit's subject, cut short if it is long.
pub fn subject_of(commit: &Rc<TargetCommit>) -> String {
    shortened(&commit.subject, LONGEST_TEXT)
}

/// Outlines the work at `tip`, which began at the tree `start` and is to be merged into the tree `onto`. Also returns
/// the files that it changes, without those that `onto` has in the same state. Their paths may come to `limit` bytes.
pub fn outline(
    trees: &Trees<'_>,
    tip: ObjectId,
    [start, onto]: [ObjectId; 2],
    uncommitted: &[Uncommitted],
    limit: usize,
) -> std::result::Result<(Arc<Outline>, BTreeSet<String>), Gap> {
    let read = || -> Result<_> {
        let tree = trees.of(tip)?;
        let Some(committed) = trees.diff(Some(start), Some(tree), limit)? else { return Ok(None) };
        // Each path comes with whether `start` has it, and whether the work has it.
        let mut changes = BTreeMap::new();
        let mut files = BTreeSet::new();
        for FileChange { path, old, new } in committed {
            if start == onto || trees.file(onto, &path)? != new {
                files.insert(path.clone());
            }
            changes.insert(path, (old.is_some(), new.is_some()));
        }
        for change in uncommitted {
            let path = change.path();
            files.insert(path.trim_end_matches('/').to_owned());
            // A path that ends in a slash is a nested repository, which no commit would take.
            if !path.ends_with('/') {
                let was_there = trees.file(start, &path)?.is_some();
                changes.insert(path, (was_there, !change.is_deleted()));
            }
        }
        Ok(Some((Arc::new(outline_of_changes(trees, [tree, start, onto], &changes)?), files)))
    };
    read().map_err(|_| Gap::CannotMerge)?.ok_or(Gap::TooLarge)
}

/// Works out where some changes can meet other work. Each path comes with whether it is there before and after.
fn outline_of_changes(
    trees: &Trees<'_>,
    [tree, start, onto]: [ObjectId; 3],
    changes: &BTreeMap<String, (bool, bool)>,
) -> Result<Outline> {
    let paths_where = |wanted: fn((bool, bool)) -> bool| {
        changes.iter().filter(move |(_, state)| wanted(**state)).map(|(path, _)| path.as_str())
    };
    let added = || paths_where(|(before, after)| !before && after);
    let deleted: BTreeSet<&str> = paths_where(|(before, after)| before && !after).collect();

    let mut reach: BTreeSet<String> = changes.keys().cloned().collect();
    for before in BTreeSet::from([start, onto]) {
        let mut gone = deleted.clone();
        // In this order, each directory comes after those that are inside it.
        for dir in directories_of(deleted.iter().copied()).into_iter().rev() {
            if trees.names_in(before, dir)?.iter().all(|name| gone.contains(format!("{dir}/{name}").as_str())) {
                gone.insert(dir);
                reach.insert(dir.to_owned());
            }
        }
    }

    let mut displaced = BTreeSet::new();
    if start != onto {
        for path in paths_where(|(before, _)| before) {
            if trees.file(onto, path)?.is_none() {
                displaced.insert(path.to_owned());
            }
        }
        let is_directory = |tree, dir| trees.at(tree, dir).map(|found| matches!(found, Some((_, true))));
        for dir in directories_of(added()) {
            if is_directory(start, dir)? && !is_directory(onto, dir)? {
                displaced.insert(dir.to_owned());
            }
        }
    }
    let changes_attributes = changes.keys().any(|path| path.rsplit('/').next() == Some(ATTRIBUTES));
    let is_removed = |path: &str| deleted.contains(path) || (reach.contains(path) && !changes.contains_key(path));
    let added =
        Directories::of(trees, onto, Some(start)).additions(added().map(str::to_owned).collect(), is_removed)?;
    Ok(Outline { tree, start, onto, reach, displaced, added, changes_attributes })
}

/// Lists the directories that these paths lie in, at any depth, without the top.
pub fn directories_of<'p>(paths: impl Iterator<Item = &'p str>) -> BTreeSet<&'p str> {
    paths.flat_map(|path| directories_above(path).skip(1)).collect()
}

/// Notes who wrote `commits`, which start with the newest. Whoever only merged the target in, as a forge's "Update
/// branch" button does, is left out if anybody else wrote something.
pub fn credit(version: &mut Version, commits: &[Rc<TargetCommit>], mailmap: &Mailmap) {
    let has_ordinary_commit = commits.iter().any(|commit| commit.parents.len() < 2);
    version.authors.clear();
    for commit in commits.iter().filter(|commit| commit.parents.len() < 2 || !has_ordinary_commit) {
        let author = author_of(&commit.author, mailmap);
        if version.authors.len() < MOST_AUTHORS && !version.authors.iter().any(|known| known.resembles(&author)) {
            version.authors.push(author.clone());
        }
        version.began_by = Some(author);
        version.began_at = commit.authored_at;
    }
}

/// Describes the person who wrote a commit as `written`.
pub fn author_of(written: &Signature, mailmap: &Mailmap) -> Author {
    let short = |Signature { name, email }: &Signature| Signature {
        name: shortened(name, LONGEST_TEXT),
        email: shortened(email, LONGEST_TEXT),
    };
    Author { proper: short(&mailmap.resolve(written)), written: short(written) }
}
