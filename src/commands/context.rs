//! Where a command runs, and where its progress is reported.

use std::path::{Path, PathBuf};

use once_cell::unsync::OnceCell;

use crate::automation::lane::Lanes;
use crate::error::Result;
use crate::fetch::Fetcher;
use crate::git::Runner;
use crate::last_fetch::Scope;
use crate::messages::{Audience, Event, Sink, Wording};
use crate::setup::hooks::Hooks;
use crate::transaction::Session;
use crate::work::{MergeCheck, NameLookup, Snapshot};
use crate::workspace::typed_paths::TypedPaths;
use crate::workspace::{Checkout, Listener, NewsFile, Place};

/// What every command needs from its front end. The repository is opened lazily, and then cached.
pub struct Context<'a> {
    runner: Runner,
    /// Who reads the messages.
    pub audience: Audience,
    /// Who hears the news that a command comes upon. It is `None` for a model that calls a tool, which is told
    /// everything.
    pub listener: Option<Listener>,
    /// The directory that the command was typed in. Relative paths start here.
    dir: PathBuf,
    /// Receives progress and warnings.
    sink: Sink<'a>,
    /// Whether the command counts pull requests as work in flight, whatever `abcd.pullRequests` says.
    pub asks_for_pull_requests: bool,
    place: OnceCell<Place>,
    /// The cached result of [`Self::opener`].
    opener: OnceCell<Checkout>,
}

impl<'a> Context<'a> {
    /// Makes a context for a command that a person typed in `dir`.
    pub fn new(runner: Runner, dir: PathBuf, sink: Sink<'a>) -> Self {
        Self {
            runner,
            audience: Audience::Pipe,
            listener: Some(Listener::Terminal),
            dir,
            sink,
            asks_for_pull_requests: false,
            place: OnceCell::new(),
            opener: OnceCell::new(),
        }
    }

    /// Makes a context for a model's request in `dir`, which is known to be in the worktree at `top`.
    pub fn for_model(runner: Runner, dir: PathBuf, top: &Path, sink: Sink<'a>) -> Result<Self> {
        let place = OnceCell::with_value(Place::at(&runner, top)?);
        Ok(Self { place, audience: Audience::Model, listener: None, ..Self::new(runner, dir, sink) })
    }

    /// Makes a context for a person's command in the worktree at `top`, whatever the environment says.
    pub fn at(runner: Runner, top: &Path, sink: Sink<'a>) -> Result<Self> {
        let place = OnceCell::with_value(Place::at(&runner, top)?);
        Ok(Self { place, ..Self::new(runner, top.to_owned(), sink) })
    }

    /// Returns a context for the same worktree, which has read nothing yet.
    pub(super) fn reopened(&self) -> Result<Self> {
        let reopened = Self::at(self.runner.clone(), &self.checkout()?.top, self.sink)?;
        Ok(Self { audience: self.audience, listener: self.listener, ..reopened })
    }

    /// Returns the runner that starts git and enforces the command's deadline.
    pub fn runner(&self) -> &Runner {
        &self.runner
    }

    /// Returns the directory that the command was typed in.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Reports progress or a warning to the front end.
    pub(super) fn tell(&self, event: Event) {
        (self.sink)(event);
    }

    /// Returns the repository that the command runs in, which may be bare.
    pub(super) fn place(&self) -> Result<&Place> {
        self.place.get_or_try_init(|| {
            let mut place = Place::discover(&self.runner, &self.dir)?;
            if let Place::Checkout(checkout) = &mut place {
                checkout.asks_for_pull_requests = self.asks_for_pull_requests;
            }
            Ok(place)
        })
    }

    /// Returns the worktree that the command runs in. It fails in a bare repository.
    pub(super) fn checkout(&self) -> Result<&Checkout> {
        self.place()?.checkout()
    }

    /// Inside a lane, returns the worktree that opened the lane. Anywhere else, returns the current worktree. The
    /// result stays usable after the lane has been removed.
    pub(super) fn opener(&self) -> Result<&Checkout> {
        self.opener.get_or_try_init(|| Checkout::open(&self.runner, self.checkout()?.state.top()))
    }

    pub(super) fn fetcher(&self) -> Result<Fetcher<'_>> {
        Fetcher::new(self.checkout()?, |notice| self.tell(Event::Notice(notice)))
    }

    /// Prepares to fetch, unless the person asked to stay `offline` or the clone has no remote.
    pub(super) fn fetcher_unless(&self, offline: bool) -> Result<Option<Fetcher<'_>>> {
        if offline || self.checkout()?.repo.is_local_only()? {
            return Ok(None);
        }
        self.fetcher().map(Some)
    }

    /// Starts a session, through which a command changes reservations in the user's name.
    pub(super) fn session(&self) -> Result<Session<'_>> {
        Session::new(self.checkout()?, self.audience, self.sink)
    }

    /// Starts a session that does not need the user's name, for `git abcd merged`.
    pub(super) fn anonymous_session(&self) -> Result<Session<'_>> {
        Session::anonymous(self.checkout()?, self.audience, self.sink)
    }

    /// Takes a snapshot of all the reservations, as of the last fetch.
    pub(super) fn snapshot(&self, check: MergeCheck, naming: NameLookup) -> Result<Snapshot<'_>> {
        Snapshot::read(self.checkout()?, Scope::All(&[]), check, naming)
    }

    /// Returns the [`Wording`] that describes the snapshot's reservations to this context's audience.
    pub(super) fn wording(&self, snapshot: &Snapshot<'_>) -> Result<Wording> {
        Wording::of(snapshot, self.audience)
    }

    /// Returns the file that says what this context's listener has heard.
    pub(super) fn news_file(&self) -> Result<Option<NewsFile>> {
        let checkout = self.checkout()?;
        Ok(self.listener.map(|listener| NewsFile::of(checkout, listener)))
    }

    /// Returns the lanes of the [opener](Self::opener).
    pub(super) fn lanes(&self) -> Result<Lanes<'_>> {
        let session = Session::new(self.opener()?, self.audience, self.sink)?;
        Ok(Lanes::new(session, |checkout, top| Hooks::find(checkout)?.missing_from(top)))
    }

    /// Gives the warnings that came up while the typed paths were read.
    pub(super) fn warn_of_odd_paths(&self, typed: TypedPaths) {
        for (path, doubt) in typed.doubts {
            self.tell(Event::OddPath(path, doubt));
        }
    }
}
