//! Windows. `unix.rs` says what each item is for, and the comments here say what is different.

use std::ffi::{CStr, OsStr, OsString};
use std::fs::{self, Metadata};
use std::io;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::SystemTime;

use winsafe::{HPROCESS, STARTUPINFO, co};

use super::Signal;

pub const IS_WINDOWS: bool = true;
/// Anybody could create `C:\dev\null`, but no name may have a `|` in it.
pub const NO_DIRECTORY: &str = "C:/no|directory";
pub const FALLBACK_PATH: &str = r"C:\Windows\System32";
/// These are SIGHUP, SIGINT, SIGKILL, SIGPIPE and SIGTERM, as Git for Windows' shell numbers them.
pub const SIGNALS_FROM_OUTSIDE: &[i32] = &[1, 2, 9, 13, 15];
pub const TERMINAL_SIGNALS: &[i32] = &[];

/// Git for Windows always gives paths in UTF-8.
pub fn os_string(bytes: impl Into<Vec<u8>>) -> OsString {
    String::from_utf8_lossy(&bytes.into()).into_owned().into()
}

/// Git for Windows puts only `Git\cmd` on PATH, and has `sh.exe` in `Git\bin`.
pub fn program_dirs_beyond(path_dirs: &[PathBuf]) -> Vec<PathBuf> {
    let is_gits = |dir: &&PathBuf| dir.ends_with("cmd") && dir.join("git.exe").is_file();
    path_dirs.iter().filter(is_gits).map(|dir| dir.with_file_name("bin")).collect()
}

/// Windows has no modes. Git runs any hook that exists, so every file counts as executable.
pub fn mode(_meta: &Metadata) -> u32 {
    0o755
}

/// A new file takes the permissions of its directory.
pub fn set_mode(_path: &Path, _mode: u32) -> io::Result<()> {
    Ok(())
}

pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    fs::create_dir_all(dir)
}

/// A file cannot be replaced while another process has it open, as a reader or a virus scanner may for a moment.
pub fn is_file_in_use(cause: &io::Error) -> bool {
    const ACCESS_DENIED: i32 = 5;
    const SHARING_VIOLATION: i32 = 32;
    matches!(cause.raw_os_error(), Some(ACCESS_DENIED | SHARING_VIOLATION))
}

/// Only `run` and `drain` need this, and they refuse to start on Windows.
pub fn inheritable<T>(_file: T) -> io::Result<Inherited> {
    Err(io::ErrorKind::Unsupported.into())
}

pub enum Inherited {}

impl Inherited {
    pub fn path(&self) -> PathBuf {
        match *self {}
    }
}

pub fn created_at(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.created().ok()
}

/// Rust has no stable way to read these on Windows.
pub fn device_and_inode(_meta: &Metadata) -> Option<(u64, u64)> {
    None
}

/// Closing a console ends the processes that use it.
pub fn is_dead_terminal<T>(_stream: T, _cause: &io::Error) -> bool {
    false
}

/// Most accounts may not make symlinks.
pub fn symlink(_target: &Path, _link: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// OpenSSH cannot share a connection on Windows.
pub fn socket_dir() -> Option<PathBuf> {
    None
}

pub fn is_asking_for_secret() -> bool {
    false
}

/// Git for Windows' shell splits its own command line, and expands characters such as `'` and `*` unless they are
/// quoted.
pub fn add_shell_argument(command: &mut Command, argument: &OsStr) {
    let escaped = argument.to_string_lossy().replace('\\', r"\\").replace('"', r#"\""#);
    command.raw_arg(format!("\"{escaped}\""));
}

pub fn shield_from_terminal(command: &mut Command) -> &mut Command {
    command.creation_flags(co::CREATE::NEW_PROCESS_GROUP.raw())
}

/// The standard library would let the program inherit our own output, and whoever reads that would wait for it to end.
/// The program gets a hidden console. With no console at all, each git that it started would open a window.
pub fn start_detached(program: &Path, args: &[&str], dir: &Path) -> io::Result<()> {
    let program = program.to_string_lossy();
    let line = format!("\"{program}\" {}", args.join(" "));
    let flags = co::CREATE::NO_WINDOW | co::CREATE::NEW_PROCESS_GROUP;
    let dir = dir.to_string_lossy();
    let mut startup = STARTUPINFO::default();
    let started =
        winsafe::CreateProcess(Some(&program), Some(&line), None, None, false, flags, &[], Some(&dir), &mut startup);
    started.map(drop).map_err(|cause| io::Error::from_raw_os_error(cause.raw().cast_signed()))
}

/// A process can only be ended outright.
pub fn send(pid: u32, signal: Signal) {
    if matches!(signal, Signal::Interrupt | Signal::Terminate | Signal::Kill)
        && let Ok(process) = HPROCESS::OpenProcess(co::PROCESS::TERMINATE, false, pid)
    {
        let _ = process.TerminateProcess(1);
    }
}

pub fn ending_signal(_status: ExitStatus) -> Option<i32> {
    None
}

/// Only `run` and `drain` need this.
pub fn reap_any_child() -> Option<(u32, ExitStatus)> {
    None
}

pub fn adopt_orphans() -> bool {
    false
}

pub fn rename_process(_name: &CStr) {}
