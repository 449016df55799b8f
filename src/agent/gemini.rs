//! Finding the file that Gemini CLI will edit. Unlike the other clients, it corrects the paths that its model gives.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::payload::Touch;
use super::reach::Reach;
use crate::git::Repo;
use crate::sys::paths::{PathStyle, RealPath, with_slashes};

/// Gemini's search for a file gives up after this many directories.
const DIRECTORIES_SEARCHED: usize = 50;

impl Reach {
    /// Rewrites a path from Gemini's model as Gemini 0.72 does before it opens the file.
    pub fn corrected_as_by_gemini(&self, cwd: Option<&str>, touch: Touch) -> Touch {
        let exists = |path: &str| self.absolute(cwd, path).exists();
        let plain = without_mention_sign(&touch.path, exists);
        let decoded = percent_decode_str(plain).decode_utf8().unwrap_or(plain.into()).into_owned();
        // If the file to edit is not where the model said, Gemini searches for a file whose path ends that way.
        let is_searched_for = touch.must_exist() && Path::new(plain).is_relative() && !exists(&decoded);
        if is_searched_for && let Some(found) = self.search(&self.absolute(cwd, ""), plain) {
            return Touch { path: found, ..touch };
        }
        Touch { path: decoded, ..touch }
    }

    /// Looks below `dir` for the one file that git does not ignore, and whose path ends in `ending`.
    fn search(&self, dir: &Path, ending: &str) -> Option<String> {
        let dir = dir.real_path().ok()?;
        let top = self.clone.worktree_around(&dir)?;
        let repo = Repo::open(&self.clone.runner, top).ok()?;
        let listed = repo.unignored_files().ok()?;
        let files = Vec::from_iter(listed.iter().map(|file| top.join(file)).filter(|file| file.starts_with(&dir)));
        let is_match = |file: &&PathBuf| {
            file.file_name() == Path::new(ending).file_name()
                && with_slashes(file).is_some_and(|file| file.ends_with(&*PathStyle::NATIVE.with_slashes(ending)))
                && file.is_file()
        };
        let mut matches = Vec::from_iter(files.iter().filter(is_match));
        if matches.len() > 1 {
            // Gemini refuses an ambiguous path, but only if its breadth-first search gets as far as a second match.
            let searched = directories_searched(&dir, &files);
            matches.retain(|file| file.parent().is_some_and(|parent| searched.contains(&parent)));
        }
        let [only] = matches.as_slice() else { return None };
        only.to_str().map(str::to_owned)
    }
}

/// Lists the directories that Gemini's search gets through, the shallowest first. `files` are all the files below
/// `start`.
fn directories_searched<'a>(start: &Path, files: &'a [PathBuf]) -> Vec<&'a Path> {
    let mut by_depth = BTreeSet::new();
    for file in files {
        for dir in file.ancestors().skip(1).filter(|dir| dir.starts_with(start)) {
            let depth = dir.components().count();
            by_depth.insert((depth, dir));
        }
    }
    by_depth.into_iter().take(DIRECTORIES_SEARCHED).map(|(_depth, dir)| dir).collect()
}

/// Removes a leading `@` as Gemini does, unless a name really starts that way. People mention a file as `@src/main.rs`,
/// and models copy that.
fn without_mention_sign(path: &str, exists: impl Fn(&str) -> bool) -> &str {
    let first_segment = path.split('/').next().unwrap_or(path);
    match path.strip_prefix('@').map(|rest| rest.trim_start_matches('/')) {
        Some(rest) if !rest.is_empty() && !exists(first_segment) => rest,
        _ => path,
    }
}
