//! Linux, macOS and the other Unix systems.

use std::ffi::{CStr, OsStr, OsString};
use std::fs::{self, DirBuilder, File, Metadata};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, SystemTime};

use rustix::io::{FdFlags, dup, fcntl_dupfd_cloexec, fcntl_setfd};
use rustix::process::{Pid, Signal as Number, WaitOptions};
use rustix::termios::{LocalModes, tcgetattr};
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU};

use super::Signal;

pub const IS_WINDOWS: bool = false;
/// A path at which nobody can make a directory, so nothing can be found below it.
pub const NO_DIRECTORY: &str = "/dev/null";
/// The PATH that is used when no entry of the real one may be.
pub const FALLBACK_PATH: &str = "/usr/bin:/bin";
/// The signals with which something outside ends a program, as opposed to those of a crash.
pub const SIGNALS_FROM_OUTSIDE: &[i32] = &[SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGTERM];
/// The signals that a terminal sends to a whole job, apart from Ctrl-C's.
pub const TERMINAL_SIGNALS: &[i32] = &[SIGHUP, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU];

/// Makes a path or an argument from the bytes that git gave for it, which need not be UTF-8.
pub fn os_string(bytes: impl Into<Vec<u8>>) -> OsString {
    OsString::from_vec(bytes.into())
}

/// Lists the directories that are searched for a program after those of PATH.
pub fn program_dirs_beyond(_path_dirs: &[PathBuf]) -> Vec<PathBuf> {
    Vec::new()
}

/// Returns a file's permissions.
pub fn mode(meta: &Metadata) -> u32 {
    meta.permissions().mode()
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(mode))
}

/// Makes a directory that only its owner may enter. It is no error if the directory exists.
pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

/// Whether a file operation may have failed only because another process has the file open.
pub fn is_file_in_use(_cause: &io::Error) -> bool {
    false
}

/// Opens a second descriptor for `file`. A child that is started while it is open inherits it, and shares any lock on
/// it.
pub fn inheritable(file: impl AsFd) -> io::Result<Inherited> {
    // Shell scripts redirect low descriptors, as in `exec 3>log`, and that would close ours.
    const LOWEST: i32 = 100;
    let inherited = fcntl_dupfd_cloexec(&file, LOWEST).or_else(|_| dup(&file))?;
    fcntl_setfd(&inherited, FdFlags::empty())?;
    Ok(Inherited(inherited))
}

/// A file descriptor that child processes inherit. Dropping this closes it in this process.
pub struct Inherited(OwnedFd);

impl Inherited {
    /// Returns the path by which a child can open the descriptor.
    pub fn path(&self) -> PathBuf {
        format!("/dev/fd/{}", self.0.as_raw_fd()).into()
    }
}

/// Returns when a file was created, or its ctime on a file system that does not record that. Unlike the modification
/// time, this is never carried over to a copy of the file.
pub fn created_at(path: &Path) -> Option<SystemTime> {
    let meta = path.metadata().ok()?;
    let seconds = meta.ctime().try_into().ok()?;
    let nanoseconds = meta.ctime_nsec().try_into().ok()?;
    let ctime = SystemTime::UNIX_EPOCH + Duration::new(seconds, nanoseconds);
    Some(meta.created().unwrap_or(ctime))
}

/// Returns the numbers of a file's file system, and of the file within that.
pub fn device_and_inode(meta: &Metadata) -> Option<(u64, u64)> {
    Some((meta.dev(), meta.ino()))
}

/// Whether a write to `stream` failed because it is a terminal that has been closed.
pub fn is_dead_terminal(stream: impl AsFd, cause: &io::Error) -> bool {
    let Ok(descriptor) = dup(stream) else { return false };
    let is_device = File::from(descriptor).metadata().is_ok_and(|meta| meta.file_type().is_char_device());
    is_device && cause.raw_os_error() == Some(rustix::io::Errno::IO.raw_os_error())
}

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Returns a private directory for this user's sockets, and creates it if need be. Returns `None` if somebody else owns
/// the directory or can use it.
pub fn socket_dir() -> Option<PathBuf> {
    // A socket's whole path may have only about 100 bytes, so a long XDG_RUNTIME_DIR is no use.
    const LONGEST_RUNTIME_DIR: usize = 16;
    let is_usable = |dir: &Path| dir.is_absolute() && dir.is_dir() && dir.as_os_str().len() <= LONGEST_RUNTIME_DIR;
    let user = rustix::process::geteuid().as_raw();
    let dir = match std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from) {
        Some(runtime_dir) if is_usable(&runtime_dir) => runtime_dir.join("abcd"),
        _ => PathBuf::from(format!("/tmp/abcd-{user}")),
    };
    let _ = DirBuilder::new().mode(0o700).create(&dir);
    let meta = dir.symlink_metadata().ok()?;
    let is_private = meta.is_dir() && meta.uid() == user && meta.mode() & 0o077 == 0;
    is_private.then_some(dir)
}

/// Whether the terminal has its echo turned off, as it has while a program asks for a passphrase.
pub fn is_asking_for_secret() -> bool {
    tcgetattr(io::stderr()).is_ok_and(|terminal| !terminal.local_modes.contains(LocalModes::ECHO))
}

/// Adds an argument to a command that starts `sh`.
pub fn add_shell_argument(command: &mut Command, argument: &OsStr) {
    command.arg(argument);
}

/// Keeps the terminal's signals from reaching a command.
pub fn shield_from_terminal(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

/// Starts a program in `dir` that outlives this process. It has no input or output, and the terminal's signals do not
/// reach it. Each argument must be one plain word.
pub fn start_detached(program: &Path, args: &[&str], dir: &Path) -> io::Result<()> {
    let mut command = Command::new(program);
    shield_from_terminal(&mut command).args(args).current_dir(dir);
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    // In a process that runs for long, a child that nobody waits for would be left as a zombie.
    std::thread::Builder::new().spawn(move || child.wait()).map(drop)
}

/// Sends a signal to a process. It is no error if the process has ended.
pub fn send(pid: u32, signal: Signal) {
    let number = match signal {
        Signal::Interrupt => Number::INT,
        Signal::Terminate => Number::TERM,
        Signal::Kill => Number::KILL,
        Signal::Pause => Number::STOP,
        Signal::Resume => Number::CONT,
    };
    if let Some(pid) = i32::try_from(pid).ok().and_then(Pid::from_raw) {
        let _ = rustix::process::kill_process(pid, number);
    }
}

/// Returns the signal that ended a process, if one did.
pub fn ending_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// Collects any one child that has ended, without waiting. Returns its id and its status.
pub fn reap_any_child() -> Option<(u32, ExitStatus)> {
    let (pid, status) = rustix::process::wait(WaitOptions::NOHANG).ok()??;
    Some((pid.as_raw_nonzero().get().unsigned_abs(), ExitStatus::from_raw(status.as_raw())))
}

/// Asks to become the parent of any descendant that loses its own. Returns whether that worked. Only Linux can do it.
pub fn adopt_orphans() -> bool {
    #[cfg(target_os = "linux")]
    return rustix::process::set_child_subreaper(Some(rustix::process::getpid())).is_ok();
    #[cfg(not(target_os = "linux"))]
    false
}

/// Changes the name by which `ps` and `pkill` know this process. This works only on Linux.
pub fn rename_process(_name: &CStr) {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_name(_name);
}
