//! A worktree, and the copy that it acts as.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::settings::Settings;
use super::state::LocalState;
use crate::claim::data::closing::Tracker;
use crate::error::{Code, Error, Result};
use crate::git::{Location, Remote, Repo, Runner};
use crate::sys::{files, os_string};

/// In a lane's git directory, where no commit can put it: the top of the checkout that opened the lane.
const OPENER_FILE: &str = "abcd-opened-by";
pub const LANES: &str = "git-abcd/lanes";

pub struct Checkout {
    pub repo: Repo,
    pub top: PathBuf,
    /// Inside a lane, this is the local state of the checkout that opened it.
    pub state: LocalState,
    settings: RefCell<Option<Rc<Settings>>>,
}

impl Checkout {
    pub fn open(runner: &Runner, dir: &Path) -> Result<Self> {
        Self::of(Repo::open(runner, dir)?)
    }

    pub fn of(repo: Repo) -> Result<Self> {
        let own = LocalState::of(&repo).ok_or_else(no_work_tree)?;
        let top = own.top().to_owned();
        let state = Self::opener(&repo)?.unwrap_or(own);
        Ok(Self { repo, top, state, settings: RefCell::default() })
    }

    /// The state of the checkout that opened `lane`, if it is a lane and that checkout is still there.
    pub fn opener(lane: &Repo) -> Result<Option<LocalState>> {
        let Some(top) = files::read(&lane.git_dir.join(OPENER_FILE))?.map(|bytes| PathBuf::from(os_string(bytes)))
        else {
            return Ok(None);
        };
        if let Some(state) = lane.is_used_in(&top).then(|| LocalState::at(lane.runner(), &top)).flatten() {
            return Ok(Some(state));
        }
        // It has been moved. A lane's git directory is named as its file names it.
        let run = lane.git_dir.file_name().unwrap_or_default().to_string_lossy();
        let file = format!("{LANES}/{}", run.rsplit_once('-').unwrap_or_default().0);
        let opened = |state: &LocalState| {
            state.read(&file).is_ok_and(|lane| lane.is_some_and(|lane| lane.contains(&*run)))
                && state.copy_key().is_ok_and(|key| key.is_some())
        };
        Ok(LocalState::all(lane)?.into_iter().find(opened))
    }

    /// Makes commands in the worktree `lane` act as this copy.
    pub fn adopt(&self, lane: &Repo) -> Result<()> {
        files::replace(&lane.git_dir.join(OPENER_FILE), self.state.top().as_os_str().as_encoded_bytes(), files::PRIVATE)
    }

    pub fn settings(&self) -> Result<Rc<Settings>> {
        let settings = self.settings.take().map_or_else(|| Settings::read(&self.repo).map(Rc::new), Ok)?;
        self.settings.replace(Some(Rc::clone(&settings)));
        Ok(settings)
    }

    /// Has the settings read again, since a fetch may have changed the team file.
    pub fn forget_settings(&self) {
        self.settings.take();
    }

    pub fn tracker(&self) -> Result<Tracker> {
        let url = self.repo.config()?.all(&self.remote()?.key("url")).next().map(Location::parse);
        let repository = url.and_then(|url| if let Location::Hosted { path, .. } = url { Some(path) } else { None });
        Ok(Tracker { keys: self.settings()?.keys(), repository })
    }

    pub fn runner(&self) -> &Runner {
        self.repo.runner()
    }

    pub fn remote(&self) -> Result<&Remote> {
        self.repo.remote()
    }
}

fn no_work_tree() -> Error {
    Error::new(Code::NoRepository, "this repository has no work tree", "run this inside a clone with files checked out")
}

/// Where a program was started: in a checkout, or in a repository that has no files.
pub enum Place {
    Checkout(Box<Checkout>),
    Bare(Box<Repo>),
}

impl Place {
    pub fn discover(runner: &Runner, dir: &Path) -> Result<Self> {
        let repo = Repo::discover(runner, dir)?;
        Ok(if repo.work_tree.is_some() {
            Self::Checkout(Box::new(Checkout::of(repo)?))
        } else {
            Self::Bare(Box::new(repo))
        })
    }

    /// The worktree at `top`, whatever the environment says.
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

    pub fn checkout(&self) -> Result<&Checkout> {
        match self {
            Self::Checkout(checkout) => Ok(checkout),
            Self::Bare(..) => Err(no_work_tree()),
        }
    }
}
