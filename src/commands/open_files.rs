//! What an editor needs to know about the files that are open in one worktree, and reserving a file when it is saved.

use std::path::PathBuf;

use super::auto_fetch;
use super::context::Context;
use super::edit::exempt_files;
use super::input;
use super::news::Lookout;
use super::other_versions::{OtherVersions, VersionFinder};
use super::reserve::Reserver;
use super::rows::{ActRow, Acts, Row};
use crate::agent::Edit;
use crate::error::{Code, Error, Result};
use crate::last_fetch::Scope;
use crate::messages::{Event, Wording};
use crate::rules::data::overlap::Overlap;
use crate::rules::data::path::{RepoPath, uncovered};
use crate::rules::reserve::ReserveOptions;
use crate::sys::stamp::{self, Stamp};
use crate::work::{MergeCheck, NameLookup, Snapshot, take_stamps};
use crate::workspace::{Listener, NewsFile};

/// What is known about one open file, according to the last fetch.
pub struct OpenFile {
    /// The reservations of other worktrees that cover the file.
    pub reserved_by: Vec<Overlap>,
    pub others: OtherVersions,
    /// The current branch's reservation, even if it has expired or been merged.
    pub own_reservation: Option<Row>,
    /// Whether that reservation is live, and covers the file.
    pub is_reserved_here: bool,
    /// Whether the file is shared, ignored or in a merge conflict. Nothing is said about such a file.
    pub is_quiet: bool,
    /// Whether `abcd.reserveOnSave` is set.
    pub reserves_on_save: bool,
    /// The local branch that is checked out, unless that is a target branch.
    pub branch: Option<String>,
    pub wording: Wording,
}

/// The state of the files that a description of open files is made from.
pub struct Watch {
    git_dir: PathBuf,
    files: stamp::Watch,
}

impl Watch {
    /// Stamps what a fetch, a commit, a change of branch or an edit in another worktree would change. Call this before
    /// [`describe`], so that a change in between is noticed.
    pub fn start(context: &Context<'_>, files: &[&Edit]) -> Result<Self> {
        let checkout = context.checkout()?;
        let git_dir = checkout.repo.common_dir.clone();
        let mut paths = checkout.state.reservation_dirs().to_vec();
        for dir in checkout.repo.git_dirs() {
            paths.extend(["HEAD", "index", "reftable/tables.list"].map(|name| dir.join(name)));
        }
        for top in checkout.other_tops() {
            paths.extend(files.iter().flat_map(|edit| &edit.files).map(|file| top.join(file.as_str())));
        }
        let mut stamps = take_stamps(checkout)?;
        stamps.extend(Stamp::of_directories(&git_dir, "refs".as_ref(), None));
        stamps.extend(paths.iter().map(|path| Stamp::take(&git_dir, path)));
        let mut files = stamp::Watch::default();
        files.add(stamps);
        Ok(Self { git_dir, files })
    }

    /// Whether the files should be described again. This starts no process, and opens no file.
    pub fn has_changed(&self) -> bool {
        self.files.has_changed(&self.git_dir)
    }
}

/// Describes each of `files`, which are all in the context's worktree. This reads only the disk, but it starts a
/// background fetch if `abcd.autoFetch` says that one is due.
pub fn describe(context: &Context<'_>, files: &[&Edit]) -> Result<Vec<OpenFile>> {
    // A fetch that cannot be started only leaves the information older.
    let _ = auto_fetch::start_if_due(context);
    let checkout = context.checkout()?;
    let snapshot = Snapshot::read(checkout, Scope::All(&[]), MergeCheck::Held, NameLookup::IfKnown)?;
    let wording = context.wording(&snapshot)?;
    let own = snapshot.own_reservation()?;
    let own_paths = own.filter(|tip| tip.is_live(snapshot.now)).map(|tip| tip.confirmed_paths()).unwrap_or_default();
    let all_paths = Vec::from_iter(files.iter().flat_map(|edit| edit.paths()));
    let exempt = exempt_files(checkout, &all_paths)?;
    let shared = checkout.shared_among(&all_paths)?;
    let work = snapshot.work()?;
    if let Some(cause) = work.failure {
        return Err(cause);
    }
    let finder = VersionFinder::new(&work)?;

    let mut described = Vec::new();
    for edit in files {
        let is_loud = |path: &&str| !shared.contains(path) && !exempt.iter().any(|exempt| exempt == path);
        let file = edit.files.first().map(RepoPath::as_str).filter(is_loud);
        described.push(OpenFile {
            reserved_by: if file.is_some() { snapshot.held_elsewhere(&edit.paths())? } else { Vec::new() },
            others: file.map_or(Ok(OtherVersions::default()), |file| finder.of(file))?,
            own_reservation: own.map(|tip| Row::new(tip.clone(), &wording)),
            is_reserved_here: uncovered(&edit.files, &own_paths).is_empty(),
            is_quiet: file.is_none(),
            // Saving a new file must not publish its name.
            reserves_on_save: checkout.settings()?.reserve_on_save.get()?
                && checkout.repo.index().untracked_among(&edit.files)?.is_empty(),
            branch: snapshot.branch.branch.clone(),
            wording: wording.clone(),
        });
    }
    Ok(described)
}

/// Returns the news for the editor, which has these files open.
pub fn news(context: &Context<'_>, files: &[&Edit]) -> Result<Vec<Event>> {
    let checkout = context.checkout()?;
    let paths = Vec::from_iter(files.iter().flat_map(|edit| &edit.files).map(|file| file.as_str().to_owned()));
    let file = NewsFile::of(checkout, Listener::Editor);
    let Some(lookout) = Lookout::if_due(checkout, file, &paths, paths.iter().map(String::as_str).collect())? else {
        return Ok(Vec::new());
    };
    let snapshot = context.snapshot(MergeCheck::Held, NameLookup::IfKnown)?;
    Ok(lookout.report(context, &snapshot, &snapshot.work()?)?.events())
}

/// Adds a file that has just been saved to the branch's reservation. No other file's name is published.
pub fn reserve_saved(context: &Context<'_>, edit: &Edit) -> Result<Acts> {
    if !context.checkout()?.repo.is_installed() {
        let why = "abcd.reserveOnSave works only in a clone where `git abcd install` has been run";
        return Err(Error::new(Code::Setup, why, "run `git abcd install`"));
    }
    let lease = input::lease(context, None)?;
    let options = ReserveOptions { edited: edit.files.clone(), lease, ..ReserveOptions::default() };
    let session = context.session()?;
    let reserver = Reserver::choose(&session, options)?;
    if reserver.snapshot.would_take_anothers()? {
        let why = "the file was not reserved, because this branch or its ticket is somebody else's";
        return Err(Error::new(Code::InFlight, why, "`git abcd reserve` says whose"));
    }
    let outcomes = reserver.perform()?;
    session.warn_about(&outcomes);
    Ok(Acts::Several { reservations: outcomes.iter().map(|outcome| ActRow::grown(outcome, &session)).collect() })
}
