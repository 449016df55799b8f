//! Applying `core.sharedRepository` to the files and directories that we create in a git directory, so that the other
//! users of a shared clone can use them too.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::paths::RealPath;
use super::platform;

const SET_GROUP_ID: u32 = 0o2000;

/// The read and write permissions that `core.sharedRepository` asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SharedPermissions {
    /// These bits are added to those that a file already has.
    AtLeast(u32),
    /// These bits replace those that a file has.
    Exactly(u32),
}

/// The git directories that are shared, each with its permissions. The list is global, so that no code that writes a
/// file can forget to pass the setting along.
static SHARED: Mutex<Vec<(PathBuf, SharedPermissions)>> = Mutex::new(Vec::new());

impl SharedPermissions {
    /// Parses the setting as git does. `None` means that the umask alone decides.
    pub fn parse(value: &str) -> Option<Self> {
        match value.to_ascii_lowercase().as_str() {
            "group" | "true" | "yes" | "on" | "1" => Some(Self::AtLeast(0o660)),
            "all" | "world" | "everybody" | "2" => Some(Self::AtLeast(0o664)),
            digits => {
                let mode = u32::from_str_radix(digits, 8).ok()?;
                let owner_can_read_and_write = mode & 0o600 == 0o600;
                owner_can_read_and_write.then_some(Self::Exactly(mode & 0o666))
            }
        }
    }

    /// Makes [`share`] give these permissions to everything below `dir`, for the rest of this process.
    pub fn apply_below(self, dir: &Path) {
        if let Ok(mut shared) = SHARED.lock()
            && shared.iter().all(|(known, _)| known != dir)
        {
            shared.push((dir.to_owned(), self));
        }
    }

    /// Returns the permissions for `path`, if it is in a shared git directory.
    fn for_path(path: &Path) -> Option<Self> {
        // The path may be relative: in a hook, paths start from the top of the work tree.
        let is_below = |dir: &Path| path.starts_with(dir) || path.real_path().is_ok_and(|real| real.starts_with(dir));
        let shared = SHARED.lock().ok()?;
        shared.iter().find(|(dir, _)| is_below(dir)).map(|&(_, permissions)| permissions)
    }

    /// Returns the mode to give a file or a directory whose mode is now `current`.
    fn new_mode(self, current: u32, is_dir: bool) -> u32 {
        let mut mode = match self {
            Self::AtLeast(bits) => bits | (current & 0o777),
            Self::Exactly(bits) => bits,
        };
        // Whoever may read a directory may enter it, and whoever may read an executable file may run it.
        let owner_can_execute = current & 0o100 != 0;
        if is_dir || owner_can_execute {
            mode |= (mode & 0o444) >> 2;
        }
        // This makes new files in the directory belong to the directory's group.
        let group_has_access = mode & 0o060 != 0;
        if is_dir && group_has_access {
            mode |= SET_GROUP_ID;
        }
        mode
    }
}

/// Gives `path` its shared permissions, if it is in a shared git directory.
pub fn share(path: &Path) {
    let Some(permissions) = SharedPermissions::for_path(path) else { return };
    let Ok(meta) = path.metadata() else { return };
    let mode = permissions.new_mode(platform::mode(&meta), meta.is_dir());
    // This fails for another user's file, which has the right permissions already.
    let _ = platform::set_mode(path, mode);
}

/// Creates a directory and its missing parents, and gives each new one its shared permissions.
pub fn create_dirs(dir: &Path) -> io::Result<()> {
    let missing = Vec::from_iter(dir.ancestors().take_while(|dir| !dir.exists()));
    fs::create_dir_all(dir)?;
    for created in missing {
        share(created);
    }
    Ok(())
}
