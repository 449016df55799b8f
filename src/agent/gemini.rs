//! Finding the file that Gemini CLI will edit. Unlike the other clients, it corrects the paths that its model gives.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::payload::Touch;
use super::reach::Reach;
use crate::git::Repo;

/// Gemini's search for a file gives up after this many directories.
const DIRECTORIES_SEARCHED: usize = 50;

impl Reach {
    /// Rewrites a path from Gemini's model as Gemini 0.72 does before it opens the file.
    pub fn corrected_as_by_gemini(&self, cwd: Option<&str>, touch: Touch) -> Touch {
        let exists = |path: &str| self.absolute(cwd, path).exists();
        let plain = without_mention_sign(&touch.path, exists);
        let decoded = percent_decode_str(plain).decode_utf8().unwrap_or(plain.into()).into_owned();
        let is_searched_for = touch.must_exist && Path::new(plain).is_relative() && !exists(&decoded);
        let found = if is_searched_for { self.search(&self.absolute(cwd, ""), plain) } else { None };
        Touch { path: found.unwrap_or(decoded), ..touch }
    }

    /// Looks below `dir` for the one file that git does not ignore, and whose path ends in `ending`.
    fn search(&self, dir: &Path, ending: &str) -> Option<String> {
        let dir = dir.canonicalize().ok()?;
        let top = self.clone.worktree_around(&dir)?;
        let listed = Repo::open(&self.clone.runner, top).ok()?.unignored_files().ok()?;
        let files = Vec::from_iter(listed.iter().map(|file| top.join(file)).filter(|file| file.starts_with(&dir)));
        let is_match = |file: &&PathBuf| {
            file.file_name() == Path::new(ending).file_name()
                && file.to_string_lossy().ends_with(ending)
                && file.is_file()
        };
        let mut matches = Vec::from_iter(files.iter().filter(is_match));
        if matches.len() > 1 {
            // Gemini refuses an ambiguous path, but only if its breadth-first search gets as far as a second match.
            let dirs = files.iter().flat_map(|file| file.ancestors().skip(1)).filter(|above| above.starts_with(&dir));
            let by_depth = BTreeSet::from_iter(dirs.map(|dir| (dir.components().count(), dir)));
            let searched = Vec::from_iter(by_depth.into_iter().take(DIRECTORIES_SEARCHED).map(|(_, dir)| dir));
            matches.retain(|file| file.parent().is_some_and(|parent| searched.contains(&parent)));
        }
        let [only] = matches.as_slice() else { return None };
        only.to_str().map(str::to_owned)
    }
}

/// Models copy the `@` with which people mention a file. Gemini drops it, unless a name really starts that way.
fn without_mention_sign(path: &str, exists: impl Fn(&str) -> bool) -> &str {
    let first_segment = path.split('/').next().unwrap_or(path);
    match path.strip_prefix('@').map(|rest| rest.trim_start_matches('/')) {
        Some(rest) if !rest.is_empty() && !exists(first_segment) => rest,
        _ => path,
    }
}
