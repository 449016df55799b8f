//! Files that tools leave in a work tree. While they are untracked, they are not anybody's work.

/// Whole file names, from file managers, shells and agents' clients.
const NAMES: [&str; 9] = [
    ".DS_Store",
    "Thumbs.db",
    "desktop.ini",
    ".directory",
    "nohup.out",
    "settings.local.json",
    "CLAUDE.local.md",
    ".eslintcache",
    ".coverage",
];
/// Starts of file names: locks and temporary files of editors, office suites and network file systems.
const STARTS: [&str; 7] = [".#", "._", "~$", ".~lock.", ".nfs0", ".fuse_hidden", ".aider."];
/// Ends of file names: backups, swap files, and what `patch` and `git mergetool` leave behind.
const ENDS: [&str; 9] = ["~", ".swp", ".swo", ".kate-swp", ".orig", ".rej", ".pyc", "-debug.log", "-error.log"];
/// Directories of caches, dependencies and personal settings, at any depth.
const DIRECTORIES: [&str; 9] = [
    "__pycache__",
    "node_modules",
    ".venv",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".idea",
    ".direnv",
    ".history",
];

/// Whether an untracked path is litter. An empty file is too: an agent's sandbox leaves an empty `.bashrc`, for one.
pub fn is_litter(path: &str, is_empty: bool) -> bool {
    let (dirs, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_autosave = name.len() > 2 && name.starts_with('#') && name.ends_with('#');
    let is_mergetool_copy = ["_BACKUP_", "_BASE_", "_LOCAL_", "_REMOTE_"]
        .iter()
        .any(|side| name.split_once(side).is_some_and(|(_, rest)| rest.starts_with(|c: char| c.is_ascii_digit())));
    is_empty
        || is_autosave
        || is_mergetool_copy
        || NAMES.contains(&name)
        || STARTS.iter().any(|start| name.starts_with(start))
        || ENDS.iter().any(|end| name.ends_with(end))
        || dirs.split('/').any(|dir| DIRECTORIES.contains(&dir))
}
