//! The worktree that a command runs in, with its repository, local state and settings.

use once_cell::unsync::OnceCell;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::settings::Settings;
use super::state::{LANES, LocalState};
use crate::error::{Code, Error, Result};
use crate::git::{Location, Remote, Repo, Runner};
use crate::rules::data::closing::Tracker;
use crate::rules::data::holder::CopyKey;
use crate::sys::{files, os_string};

/// The file that names the top of the worktree that opened a lane. It is in the lane's git directory, where no commit
/// can put it.
const OPENER_FILE: &str = "abcd-opened-by";

/// One worktree. If it is a lane, it acts as the worktree that opened it, and shares that worktree's reservations.
pub struct Checkout {
    pub repo: Repo,
    /// The worktree's top directory.
    pub top: PathBuf,
    /// The worktree's private files. In a lane, they are those of the worktree that opened it.
    pub state: LocalState,
    /// Whether pull requests count as work in flight, whatever `abcd.pullRequests` says.
    pub asks_for_pull_requests: bool,
    settings: RefCell<Option<Rc<Settings>>>,
    with_side_store: OnceCell<Box<Checkout>>,
    other_tops: OnceCell<Vec<PathBuf>>,
    other_worktrees: OnceCell<Vec<(PathBuf, Result<Checkout>)>>,
}

impl Checkout {
    /// Opens the worktree at `dir`.
    pub fn open(runner: &Runner, dir: &Path) -> Result<Self> {
        Self::of(Repo::open(runner, dir)?)
    }

    /// Opens the worktree of `repo`. It fails if the repository is bare.
    pub fn of(repo: Repo) -> Result<Self> {
        let own = LocalState::of(&repo)?.ok_or_else(no_work_tree)?;
        let top = own.top().to_owned();
        let state = Self::opener(&repo)?.unwrap_or(own);
        Ok(Self {
            repo,
            top,
            state,
            asks_for_pull_requests: false,
            settings: RefCell::default(),
            with_side_store: OnceCell::new(),
            other_tops: OnceCell::new(),
            other_worktrees: OnceCell::new(),
        })
    }

    /// Opens the worktree of `repo`, which is in this clone, with this worktree's settings.
    fn alongside(&self, repo: Repo) -> Result<Self> {
        Ok(Self { settings: RefCell::new(Some(self.settings()?)), ..Self::of(repo)? })
    }

    /// Returns this worktree as one that also reads the side store, if the clone has such a store. The result must not
    /// be used to fetch or push.
    pub fn reading_side_store(&self) -> Result<&Self> {
        if let Some(opened) = self.with_side_store.get() {
            return Ok(opened);
        }
        let Some(repo) = self.repo.reading_side_store()? else { return Ok(self) };
        Ok(self.with_side_store.get_or_try_init(|| self.alongside(repo).map(Box::new))?)
    }

    /// Lists the clone's other worktrees, each with its top. They are opened once.
    pub fn other_worktrees(&self) -> &[(PathBuf, Result<Self>)] {
        let open = |top: PathBuf| {
            let opened = self.repo.other_worktree(&top).and_then(|repo| self.alongside(repo));
            (top, opened)
        };
        self.other_worktrees.get_or_init(|| self.other_tops().iter().cloned().map(open).collect())
    }

    /// Whether `key` is that of one of this clone's worktrees, even of one that has been removed.
    pub fn has_had_worktree(&self, key: &CopyKey) -> bool {
        let has_it = |checkout: &Self| checkout.state.copy_key().is_ok_and(|own| own.as_ref() == Some(key));
        has_it(self)
            || self.state.removed_worktree(key).is_some()
            || self.other_worktrees().iter().any(|(_, other)| other.as_ref().is_ok_and(has_it))
    }

    /// Lists the tops of the clone's other worktrees, without opening them.
    pub fn other_tops(&self) -> &[PathBuf] {
        self.other_tops.get_or_init(|| self.repo.work_trees().into_iter().filter(|top| *top != self.top).collect())
    }

    /// Returns the local state of the worktree that opened `lane`, if `lane` is a lane and that worktree still exists.
    pub fn opener(lane: &Repo) -> Result<Option<LocalState>> {
        let Some(bytes) = files::read(&lane.git_dir.join(OPENER_FILE))? else { return Ok(None) };
        let top = PathBuf::from(os_string(bytes));
        if lane.is_used_in(&top)
            && let Some(state) = LocalState::at(lane.runner(), &top)
        {
            return Ok(Some(state));
        }
        // The opener has been moved. It is the worktree whose file for this lane mentions the lane's git directory,
        // whose name is the record's id, a hyphen and a suffix.
        let git_dir_name = lane.git_dir.file_name().unwrap_or_default().to_string_lossy();
        let (record, _) = git_dir_name.rsplit_once('-').unwrap_or_default();
        let lane_file = format!("{LANES}/{record}");
        let is_opener = |state: &LocalState| {
            let Ok(Some(text)) = state.read(&lane_file) else { return false };
            text.contains(&*git_dir_name) && state.copy_key().is_ok_and(|key| key.is_some())
        };
        Ok(LocalState::all(lane).into_iter().find(is_opener))
    }

    /// Makes commands in the worktree `lane` use this worktree's local state, and so its reservations.
    pub fn adopt(&self, lane: &Repo) -> Result<()> {
        files::replace(&lane.git_dir.join(OPENER_FILE), self.state.top().as_os_str().as_encoded_bytes(), files::PRIVATE)
    }

    /// Returns the settings. They are read on first use, and kept until [`Self::forget_settings`].
    pub fn settings(&self) -> Result<Rc<Settings>> {
        let settings = match self.settings.take() {
            Some(cached) => cached,
            None => Rc::new(Settings::read(&self.repo)?),
        };
        self.settings.replace(Some(Rc::clone(&settings)));
        Ok(settings)
    }

    /// Drops the cached settings, because a fetch may have changed the team file.
    pub fn forget_settings(&self) {
        self.settings.take();
        self.with_side_store.get().into_iter().for_each(|reading| reading.forget_settings());
    }

    /// Returns what is needed to tell which of this repository's tickets a commit message closes.
    pub fn tracker(&self) -> Result<Tracker> {
        let url = self.repo.config()?.all(&self.remote()?.key("url")).next().map(Location::parse);
        let repository = match url {
            Some(Location::Hosted { path, .. }) => Some(path),
            _ => None,
        };
        Ok(Tracker { keys: self.settings()?.keys(), repository })
    }

    pub fn runner(&self) -> &Runner {
        self.repo.runner()
    }

    /// Returns the remote that has the reservations.
    pub fn remote(&self) -> Result<&Remote> {
        self.repo.remote()
    }
}

fn no_work_tree() -> Error {
    Error::new(Code::NoRepository, "this repository has no work tree", "run this inside a clone with files checked out")
}

/// Where a program was started: in a worktree, or in a bare repository.
pub enum Place {
    Checkout(Box<Checkout>),
    Bare(Box<Repo>),
}

impl Place {
    /// Opens the repository that git would use if it were run in `dir`.
    pub fn discover(runner: &Runner, dir: &Path) -> Result<Self> {
        let repo = Repo::discover(runner, dir)?;
        Ok(if repo.work_tree.is_some() {
            Self::Checkout(Box::new(Checkout::of(repo)?))
        } else {
            Self::Bare(Box::new(repo))
        })
    }

    /// Opens the worktree at `top`, whatever the environment says.
    pub fn at(runner: &Runner, top: &Path) -> Result<Self> {
        Ok(Self::Checkout(Box::new(Checkout::open(runner, top)?)))
    }

    pub fn repo(&self) -> &Repo {
        match self {
            Self::Checkout(checkout) => &checkout.repo,
            Self::Bare(repo) => repo,
        }
    }

    pub fn settings(&self) -> Result<Rc<Settings>> {
        match self {
            Self::Checkout(checkout) => checkout.settings(),
            Self::Bare(repo) => Settings::read(repo).map(Rc::new),
        }
    }

    /// Returns the worktree, and fails in a bare repository.
    pub fn checkout(&self) -> Result<&Checkout> {
        match self {
            Self::Checkout(checkout) => Ok(checkout),
            Self::Bare(..) => Err(no_work_tree()),
        }
    }
}
