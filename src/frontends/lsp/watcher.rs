//! The thread that reads the repositories: when a file is opened, and again whenever its repository changes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use super::Input;
use super::Known;
use super::actions::Notice;
use super::workspace::{Located, Workspace, path_of};
use crate::commands::open_files::{Watch, describe, news};
use crate::error::{Error, Result};
use crate::messages::Audience;

/// How often the stamps of each worktree are looked at.
const POLL: Duration = Duration::from_secs(1);
/// How often files are read again if nothing has changed. Time alone makes a reservation expire, and a fetch due.
const LONGEST_USE: Duration = Duration::from_secs(60);

/// What the watcher is asked to do. A file is named by its URI.
pub enum Task {
    Open(String),
    Close(String),
    ChangeFolders {
        added: Vec<PathBuf>,
        removed: Vec<PathBuf>,
    },
    /// Look for changes now, without waiting for the next poll.
    Look,
}

/// The URI of a file, and what is known about it.
type Reading = (String, Option<Arc<Known>>);

/// The open files of one worktree.
#[derive(Default)]
struct Worktree {
    files: BTreeMap<String, Located>,
    /// The files that have been opened since the last reading.
    unread: BTreeSet<String>,
    /// What all the files were last read from, and when. There is no watch if that reading failed.
    last_reading: Option<(Option<Watch>, Instant)>,
}

impl Worktree {
    fn is_stale(&self) -> bool {
        self.last_reading
            .as_ref()
            .is_none_or(|(watch, at)| at.elapsed() > LONGEST_USE || watch.as_ref().is_some_and(Watch::has_changed))
    }

    /// Reads the files that need it, and returns what is known about each. A failure leaves nothing known.
    fn read(&mut self) -> (Vec<Reading>, Option<Error>) {
        let is_stale = self.is_stale();
        let unread = std::mem::take(&mut self.unread);
        let due = Vec::from_iter(self.files.iter().filter(|(uri, _)| is_stale || unread.contains(*uri)));
        let Some((_, any)) = due.first() else { return (Vec::new(), None) };

        let mut watch = None;
        let mut read = || -> Result<_> {
            let context = any.context(&|_| ())?;
            watch = Some(Watch::start(&context, &Vec::from_iter(self.files.values().map(|place| &*place.edit)))?);
            describe(&context, &Vec::from_iter(due.iter().map(|(_, place)| &*place.edit)))
        };
        let (described, failure) = match read() {
            Ok(described) => (described, None),
            Err(cause) => (Vec::new(), Some(cause)),
        };
        // The older files were not read. If they have gone stale just now, the new stamps must not hide that.
        let read_at = self.last_reading.as_ref().filter(|_| !is_stale).map_or_else(Instant::now, |(_, at)| *at);
        self.last_reading = (is_stale || !self.is_stale()).then_some((watch, read_at));

        let mut described = described.into_iter();
        let with_facts = |(uri, place): (&String, &Located)| {
            (uri.clone(), described.next().map(|file| Arc::new(Known { place: place.clone(), file })))
        };
        (due.into_iter().map(with_facts).collect(), failure)
    }
}

struct Watcher {
    workspace: Workspace,
    /// The URI of every open file, including those outside any worktree.
    open: BTreeSet<String>,
    /// The worktrees that have an open file, by their tops.
    worktrees: BTreeMap<PathBuf, Worktree>,
    /// The failures that the person has been told of.
    told: BTreeSet<String>,
    inputs: Sender<Input>,
}

/// Starts the thread, which ends when nobody can send it a task any more.
pub fn start(folders: Vec<PathBuf>, inputs: Sender<Input>) -> Sender<Task> {
    let (tasks, queue) = mpsc::channel();
    std::thread::spawn(move || {
        let workspace = Workspace::new(folders);
        let mut watcher =
            Watcher { workspace, open: BTreeSet::new(), worktrees: BTreeMap::new(), told: BTreeSet::new(), inputs };
        loop {
            match queue.recv_timeout(POLL) {
                Ok(first) => [first].into_iter().chain(queue.try_iter()).for_each(|task| watcher.take(task)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            watcher.read();
        }
    });
    tasks
}

impl Watcher {
    fn take(&mut self, task: Task) {
        match task {
            Task::Open(uri) => self.open(uri),
            Task::Close(uri) => {
                self.open.remove(&uri);
                self.worktrees.values_mut().for_each(|worktree| drop(worktree.files.remove(&uri)));
                self.worktrees.retain(|_, worktree| !worktree.files.is_empty());
            }
            Task::ChangeFolders { added, removed } => {
                self.workspace.folders.retain(|folder| !removed.contains(folder));
                self.workspace.folders.extend(added);
                self.worktrees.clear();
                self.open.clone().into_iter().for_each(|uri| self.open(uri));
            }
            Task::Look => {}
        }
    }

    /// Finds the worktree of a file, and notes that the file is to be read.
    fn open(&mut self, uri: String) {
        self.open.insert(uri.clone());
        match path_of(&uri).map_or(Ok(None), |path| self.workspace.locate(&path)) {
            Ok(Some(place)) => {
                let worktree = self.worktrees.entry(place.edit.top.clone()).or_default();
                worktree.files.insert(uri.clone(), place);
                worktree.unread.insert(uri);
            }
            Ok(None) => self.report(vec![(uri, None)], None),
            Err(cause) => self.report(vec![(uri, None)], Some(cause)),
        }
    }

    fn read(&mut self) {
        for top in Vec::from_iter(self.worktrees.keys().cloned()) {
            let Some(worktree) = self.worktrees.get_mut(&top) else { continue };
            let (files, failure) = worktree.read();
            let is_refreshed = !files.is_empty() && failure.is_none();
            self.report(files, failure);
            if is_refreshed && let Err(cause) = self.tell_news(&self.worktrees[&top]) {
                self.report(Vec::new(), Some(cause));
            }
        }
    }

    /// Shows the news on a worktree's work. That may take some merges, so it comes after the marks.
    fn tell_news(&self, worktree: &Worktree) -> Result<()> {
        let Some(any) = worktree.files.values().next() else { return Ok(()) };
        let edits = Vec::from_iter(worktree.files.values().map(|place| &*place.edit));
        for event in news(&any.context(&|_| ())?, &edits)? {
            // This fails only once the server has stopped.
            let _ = self.inputs.send(Input::Notice(Notice::warning(&event.words(Audience::Pipe).1)));
        }
        Ok(())
    }

    /// Passes what has been read to the server. The person hears of each failure only once.
    fn report(&mut self, files: Vec<Reading>, failure: Option<Error>) {
        let news = failure.filter(|cause| self.told.insert(cause.message.clone()));
        let notice =
            news.map(|cause| Input::Notice(Notice::failure(&cause.context("colleagues' work cannot be shown"))));
        for input in notice.into_iter().chain(files.into_iter().map(|(uri, known)| Input::Read(uri, known))) {
            // This fails only once the server has stopped.
            let _ = self.inputs.send(input);
        }
    }
}
