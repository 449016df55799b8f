//! The modes that `core.sharedRepository` asks for, on whatever is made below a git directory.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SharedPermissions {
    /// These bits, as well as those that a file has.
    AtLeast(u32),
    Exactly(u32),
}

/// The directories that are shared. It is the whole process's, so that no write can forget it.
static SHARED: Mutex<Vec<(PathBuf, SharedPermissions)>> = Mutex::new(Vec::new());

impl SharedPermissions {
    /// As git reads the setting. `None` leaves all to the umask.
    pub fn parse(value: &str) -> Option<Self> {
        match value.to_ascii_lowercase().as_str() {
            "group" | "true" | "yes" | "on" | "1" => Some(Self::AtLeast(0o660)),
            "all" | "world" | "everybody" | "2" => Some(Self::AtLeast(0o664)),
            digits => u32::from_str_radix(digits, 8)
                .ok()
                .filter(|mode| mode & 0o600 == 0o600)
                .map(|mode| Self::Exactly(mode & 0o666)),
        }
    }

    pub fn apply_below(self, dir: &Path) {
        if let Ok(mut shared) = SHARED.lock()
            && shared.iter().all(|(known, _)| known != dir)
        {
            shared.push((dir.to_owned(), self));
        }
    }

    fn mode(self, mode: u32, is_dir: bool) -> u32 {
        let bits = match self {
            Self::AtLeast(bits) => bits | (mode & 0o777),
            Self::Exactly(bits) => bits,
        };
        // Who may read may enter, or run what its owner may. New files in a directory keep its group.
        let executable = if is_dir || mode & 0o100 != 0 { (bits & 0o444) >> 2 } else { 0 };
        bits | executable | if is_dir && bits & 0o060 != 0 { 0o2000 } else { 0 }
    }
}

/// Gives `path` its shared mode, if it is to have one. Another user's has it already, and cannot be changed.
pub fn share(path: &Path) {
    // A hook is given paths from the top of the work tree.
    let is_below = |dir: &Path| path.starts_with(dir) || path.canonicalize().is_ok_and(|real| real.starts_with(dir));
    let sharing = SHARED.lock().ok().and_then(|shared| Some(shared.iter().find(|(dir, _)| is_below(dir))?.1));
    if let Some(sharing) = sharing
        && let Ok(meta) = path.metadata()
    {
        let _ =
            fs::set_permissions(path, Permissions::from_mode(sharing.mode(meta.permissions().mode(), meta.is_dir())));
    }
}

/// `create_dir_all`, sharing each directory that it makes.
pub fn create_dirs(dir: &Path) -> io::Result<()> {
    let new = Vec::from_iter(dir.ancestors().take_while(|dir| !dir.exists()));
    fs::create_dir_all(dir).map(|()| new.into_iter().for_each(share))
}
