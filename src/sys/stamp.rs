//! Noticing that a file or a directory has changed, without reading it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::text::Time;

/// The state of one file or directory.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    /// The path. If it lies in the base directory, it is relative, so that a stored stamp survives a move.
    path: PathBuf,
    /// Its modification time and its size, or `None` if it does not exist.
    state: Option<(SystemTime, u64)>,
}

impl Stamp {
    /// Stamps `path`, which is absolute or starts from `base`.
    pub fn take(base: &Path, path: &Path) -> Self {
        let state = base.join(path).metadata().ok().and_then(|meta| Some((meta.modified().ok()?, meta.len())));
        Self { path: path.strip_prefix(base).unwrap_or(path).to_owned(), state }
    }

    /// Stamps the directory `top` and each directory beneath it, apart from `skipped`. That shows any move of a loose
    /// ref there, because git moves one by renaming a file.
    pub fn of_directories(base: &Path, top: &Path, skipped: Option<&Path>) -> Vec<Self> {
        let mut stamps = Vec::new();
        let mut pending = vec![base.join(top)];
        while let Some(dir) = pending.pop() {
            stamps.push(Self::take(base, &dir));
            let entries = std::fs::read_dir(&dir).into_iter().flatten().flatten();
            let subdirs = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            pending.extend(subdirs.map(|entry| entry.path()).filter(|subdir| Some(subdir.as_path()) != skipped));
        }
        stamps
    }

    /// Whether the file still has the state that was stamped.
    fn is_current(&self, base: &Path) -> bool {
        *self == Self::take(base, &self.path)
    }

    /// Whether another change from `now` on is sure to give a different time. A file system's clock ticks only every
    /// few milliseconds. If it keeps no fractions, it may tick only every two seconds.
    fn is_settled(&self, now: SystemTime) -> bool {
        let Some((modified, _)) = self.state else { return true };
        let has_fractions = Time::from(modified).timestamp_subsec_nanos() != 0;
        let tick = if has_fractions { Duration::from_millis(25) } else { Duration::from_secs(2) };
        let distance = now.duration_since(modified).unwrap_or_else(|ahead| ahead.duration());
        distance > tick
    }
}

/// The stamps of the files that some result was made from.
#[derive(Default, Serialize, Deserialize)]
pub struct Watch {
    stamps: Vec<Stamp>,
    /// Whether a file had changed so recently that its stamp might not show another change.
    is_unsettled: bool,
}

impl Watch {
    /// Adds the stamps of those files that are not watched yet. Returns whether there were any.
    pub fn add(&mut self, stamps: impl IntoIterator<Item = Stamp>) -> bool {
        let now = SystemTime::now();
        let mut known: HashSet<PathBuf> = self.paths().map(Path::to_owned).collect();
        let new: Vec<Stamp> = stamps.into_iter().filter(|stamp| known.insert(stamp.path.clone())).collect();
        self.is_unsettled |= new.iter().any(|stamp| !stamp.is_settled(now));
        let has_new = !new.is_empty();
        self.stamps.extend(new);
        has_new
    }

    /// Lists the paths that are watched.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.stamps.iter().map(|stamp| stamp.path.as_path())
    }

    /// Whether the result may be out of date. This starts no process, and opens no file.
    pub fn has_changed(&self, base: &Path) -> bool {
        self.is_unsettled || !self.stamps.iter().all(|stamp| stamp.is_current(base))
    }
}
