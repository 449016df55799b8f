//! Finding the worktree of an open file, among the folders that the editor has opened.
//!
//! Nobody may have vetted those folders. So each folder's clone is chosen once, as it is for an agent, and git is never
//! run in a repository that is nested in it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::agent::{Edit, Reach};
use crate::commands::Context;
use crate::error::Result;
use crate::git::Runner;
use crate::messages::Sink;
use crate::workspace::Listener;

/// Returns the path that a `file:` URI names. Other URIs, such as an unsaved buffer's, name none.
pub fn path_of(uri: &str) -> Option<PathBuf> {
    url::Url::parse(uri).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

/// Returns the paths in a list of the editor's workspace folders.
pub fn folders_in(list: &Value) -> Vec<PathBuf> {
    list.as_array().into_iter().flatten().filter_map(|folder| path_of(folder["uri"].as_str()?)).collect()
}

/// Returns the folders that the editor has open at the start. An older editor names only one.
pub fn initial_folders(params: &Value) -> Vec<PathBuf> {
    let folders = folders_in(&params["workspaceFolders"]);
    if folders.is_empty() { Vec::from_iter(params["rootUri"].as_str().and_then(path_of)) } else { folders }
}

/// Where an open file is.
#[derive(Clone)]
pub struct Located {
    runner: Runner,
    /// The worktree, and the file's path in it.
    pub edit: Arc<Edit>,
}

impl Located {
    /// Opens the file's worktree afresh, for one operation.
    pub fn context<'a>(&self, sink: Sink<'a>) -> Result<Context<'a>> {
        let mut context = Context::at(self.runner.clone(), &self.edit.top, sink)?;
        context.listener = Some(Listener::Editor);
        Ok(context)
    }
}

/// The editor's folders, and the clones that have been chosen for them.
pub struct Workspace {
    pub folders: Vec<PathBuf>,
    /// Each clone, by the directory that it was chosen for.
    clones: BTreeMap<PathBuf, Reach>,
}

impl Workspace {
    pub fn new(folders: Vec<PathBuf>) -> Self {
        Self { folders, clones: BTreeMap::new() }
    }

    /// Returns the clone around `dir`, and chooses it if that has not been done.
    fn clone_around(&mut self, dir: &Path) -> Result<Option<&Reach>> {
        if !self.clones.contains_key(dir) {
            self.clones.extend(Reach::of(dir)?.map(|reach| (dir.to_owned(), reach)));
        }
        Ok(self.clones.get(dir))
    }

    /// Finds the worktree of the file at `path`. Returns `None` if the file is in none that may be used.
    ///
    /// A file may be in any worktree of a folder's clone. If its folder is not in a clone, the outermost clone between
    /// the folder and the file is used. If the editor has no folder at all, the file's own directory takes that place.
    pub fn locate(&mut self, path: &Path) -> Result<Option<Located>> {
        let in_clone = |reach: &Reach| {
            reach.edit_of(path).map(|edit| Located { runner: reach.clone.runner.clone(), edit: Arc::new(edit) })
        };
        let mut choose_in = path.parent().filter(|_| self.folders.is_empty());
        for folder in self.folders.clone() {
            match self.clone_around(&folder) {
                Ok(Some(reach)) => {
                    if let Some(located) = in_clone(reach) {
                        return Ok(Some(located));
                    }
                }
                Ok(None) => {
                    let inside = path.ancestors().take_while(|dir| dir.starts_with(&folder));
                    choose_in = inside.filter(|dir| dir.join(".git").exists()).last().or(choose_in);
                }
                Err(cause) if path.starts_with(&folder) => return Err(cause),
                Err(_) => {}
            }
        }
        match choose_in {
            Some(dir) => Ok(self.clone_around(dir)?.and_then(in_clone)),
            None => Ok(None),
        }
    }
}
