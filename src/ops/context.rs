//! Where an operation runs, and who hears of its progress.

use std::path::{Path, PathBuf};

use once_cell::unsync::OnceCell;

use crate::act::Session;
use crate::error::Result;
use crate::git::Runner;
use crate::lane::Lanes;
use crate::local::typed_paths::TypedPaths;
use crate::local::{Checkout, Place};
use crate::report::{Audience, Event, Sink, Wording};
use crate::setup::hooks::Hooks;
use crate::view::{Fetcher, Scope};
use crate::work::{MergeCheck, NameLookup, Snapshot};

pub struct Context<'a> {
    runner: Runner,
    audience: Audience,
    dir: PathBuf,
    sink: Sink<'a>,
    place: OnceCell<Place>,
    opener: OnceCell<Checkout>,
}

impl<'a> Context<'a> {
    /// For commands that are typed in `dir`. The repository is opened when one first needs it.
    pub fn new(runner: Runner, dir: PathBuf, sink: Sink<'a>) -> Self {
        Self { runner, audience: Audience::Person, dir, sink, place: OnceCell::new(), opener: OnceCell::new() }
    }

    /// Makes a context for a model's request in `dir`, which is known to be in the worktree at `top`.
    pub fn for_model(runner: Runner, dir: PathBuf, top: &Path, sink: Sink<'a>) -> Result<Self> {
        let place = OnceCell::with_value(Place::at(&runner, top)?);
        Ok(Self { place, audience: Audience::Model, ..Self::new(runner, dir, sink) })
    }

    pub fn runner(&self) -> &Runner {
        &self.runner
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub(super) fn tell(&self, event: Event) {
        (self.sink)(event);
    }

    pub(super) fn place(&self) -> Result<&Place> {
        self.place.get_or_try_init(|| Place::discover(&self.runner, &self.dir))
    }

    pub(super) fn checkout(&self) -> Result<&Checkout> {
        self.place()?.checkout()
    }

    /// The checkout that opened this lane, or else this one. It outlives a lane that is removed.
    pub(super) fn opener(&self) -> Result<&Checkout> {
        self.opener.get_or_try_init(|| Checkout::open(&self.runner, self.checkout()?.state.top()))
    }

    pub(super) fn fetcher(&self) -> Result<Fetcher<'_>> {
        Fetcher::new(self.checkout()?, |notice| self.tell(Event::Notice(notice)))
    }

    pub(super) fn session(&self) -> Result<Session<'_>> {
        Session::new(self.checkout()?, self.audience, self.sink)
    }

    pub(super) fn anonymous_session(&self) -> Result<Session<'_>> {
        Session::anonymous(self.checkout()?, self.audience, self.sink)
    }

    /// Takes a snapshot of all the reservations from the disk.
    pub(super) fn snapshot(&self, check: MergeCheck, naming: NameLookup) -> Result<Snapshot<'_>> {
        Snapshot::read(self.checkout()?, Scope::All(&[]), check, naming)
    }

    pub(super) fn wording(&self, snapshot: &Snapshot<'_>) -> Result<Wording> {
        Wording::of(snapshot, self.audience)
    }

    pub(super) fn lanes(&self) -> Result<Lanes<'_>> {
        Ok(Lanes::new(Session::new(self.opener()?, self.audience, self.sink)?, |checkout, top| {
            Hooks::find(checkout)?.missing_from(top)
        }))
    }

    pub(super) fn warn_of_odd_paths(&self, typed: TypedPaths) {
        typed.doubts.into_iter().for_each(|(path, doubt)| self.tell(Event::OddPath(path, doubt)));
    }
}
