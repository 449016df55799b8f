//! How paths are written on Unix and on Windows.
//!
//! The rules are pure functions of a [`PathStyle`], so the tests of both styles run on every platform.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

use super::platform;

/// One platform's way of writing paths.
#[derive(Clone, Copy, PartialEq)]
pub struct PathStyle {
    /// Whether a backslash separates directories, and a path may start with a drive or a server.
    is_windows: bool,
}

impl PathStyle {
    /// The style of the platform that this program is running on.
    pub const NATIVE: Self = Self { is_windows: platform::IS_WINDOWS };
    #[cfg(test)]
    pub const UNIX: Self = Self { is_windows: false };
    #[cfg(test)]
    pub const WINDOWS: Self = Self { is_windows: true };

    /// Removes the prefix `\\?\`, which Windows puts on a resolved path. Git does not accept that prefix.
    fn without_verbatim_prefix(self, path: &str) -> Cow<'_, str> {
        let Some(rest) = path.strip_prefix(r"\\?\").filter(|_| self.is_windows) else { return path.into() };
        match rest.strip_prefix(r"UNC\") {
            Some(share) => format!(r"\\{share}").into(),
            None if starts_with_drive(rest) => rest.into(),
            None => path.into(),
        }
    }

    /// Writes a path as git does, with forward slashes.
    pub fn with_slashes(self, path: &str) -> Cow<'_, str> {
        if self.is_windows { self.without_verbatim_prefix(path).replace('\\', "/").into() } else { path.into() }
    }

    /// Whether a path starts from a root, a drive or a server, and not from some current directory.
    pub fn is_rooted(self, path: &str) -> bool {
        path.starts_with('/') || (self.is_windows && (path.starts_with('\\') || starts_with_drive(path)))
    }

    /// Reads a path that a person or a model wrote. On Windows, Git Bash's `/c/work` means `c:/work`.
    pub fn typed(self, path: &str) -> Cow<'_, str> {
        let slashed = self.with_slashes(path);
        match slashed.as_bytes() {
            [b'/', drive, b'/', ..] if self.is_windows && drive.is_ascii_alphabetic() => {
                format!("{}:{}", &slashed[1..2], &slashed[2..]).into()
            }
            _ => slashed,
        }
    }

    /// Returns the path in a remote's `file:` URL, without decoding its escapes. Returns `None` if it is not local.
    pub fn in_file_url(self, url: &str) -> Option<String> {
        let rest = url.strip_prefix("file://")?;
        let (host, path) = rest.split_at(rest.find('/')?);
        let is_local = host.is_empty() || host == "localhost";
        if !self.is_windows {
            is_local.then(|| path.to_owned())
        } else if starts_with_drive(host) {
            Some(rest.to_owned())
        } else if !is_local {
            Some(format!("//{rest}"))
        } else {
            Some(path.strip_prefix('/').filter(|path| starts_with_drive(path)).unwrap_or(path).to_owned())
        }
    }
}

fn starts_with_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic())
}

/// Writes one of this platform's paths as git does. Returns `None` if the path is not UTF-8.
pub fn with_slashes(path: &Path) -> Option<Cow<'_, str>> {
    path.to_str().map(|path| PathStyle::NATIVE.with_slashes(path))
}

fn without_verbatim_prefix(path: PathBuf) -> PathBuf {
    path.to_str().map(|text| PathStyle::NATIVE.without_verbatim_prefix(text).into_owned().into()).unwrap_or(path)
}

/// Resolving a path, into a form that can be compared with another and given to git.
pub trait RealPath {
    /// Follows the symlinks in a path that exists. On Windows this also gives each name its letter case on disk.
    fn real_path(&self) -> io::Result<PathBuf>;

    /// Follows the symlinks in as much of a path as exists, and keeps the rest as it is.
    fn real_path_so_far(&self) -> io::Result<PathBuf>;
}

#[allow(clippy::disallowed_methods, reason = "these are the replacements")]
impl RealPath for Path {
    fn real_path(&self) -> io::Result<PathBuf> {
        self.canonicalize().map(without_verbatim_prefix)
    }

    fn real_path_so_far(&self) -> io::Result<PathBuf> {
        soft_canonicalize::soft_canonicalize(self).map(without_verbatim_prefix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_paths_are_read_in_each_spelling_and_unix_paths_are_left_alone() {
        for (typed, on_windows, is_rooted) in [
            (r"src\a.rs", "src/a.rs", false),
            (r"..\é/b", "../é/b", false),
            (r"C:\work\a.rs", "C:/work/a.rs", true),
            (r"\work", "/work", true),
            (r"\\?\C:\work", "C:/work", true),
            (r"\\server\share\a", "//server/share/a", true),
            (r"\\?\UNC\server\share\a", "//server/share/a", true),
            (r"\\?\Volume{1}\a", "//?/Volume{1}/a", true),
            ("/c/work", "c:/work", true),
            ("/é/work", "/é/work", true),
            (":/src", ":/src", false),
            ("", "", false),
        ] {
            assert_eq!(PathStyle::WINDOWS.typed(typed), on_windows);
            assert_eq!(PathStyle::WINDOWS.is_rooted(typed), is_rooted, "{typed}");
            assert_eq!(PathStyle::UNIX.typed(typed), typed);
            assert_eq!(PathStyle::UNIX.is_rooted(typed), typed.starts_with('/'));
        }
    }

    #[test]
    fn a_file_url_names_a_drive_or_a_server_only_on_windows() {
        for (url, on_unix, on_windows) in [
            ("file:///c:/work/a", Some("/c:/work/a"), Some("c:/work/a")),
            ("file://C:/work/a", None, Some("C:/work/a")),
            ("file://localhost/C:/a", Some("/C:/a"), Some("C:/a")),
            ("file://server/share/a", None, Some("//server/share/a")),
            ("file:////server/share/a", Some("//server/share/a"), Some("//server/share/a")),
            ("file://localhost2/a", None, Some("//localhost2/a")),
            ("untitled:1", None, None),
            ("file://", None, None),
        ] {
            assert_eq!(PathStyle::UNIX.in_file_url(url).as_deref(), on_unix);
            assert_eq!(PathStyle::WINDOWS.in_file_url(url).as_deref(), on_windows);
        }
    }
}
