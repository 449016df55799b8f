//! Telling files from directories, where that decides whether a path is generated.

use std::collections::{BTreeMap, HashMap};

use super::default_branch::DefaultBranch;
use crate::claim::generated::{Generated, PathKind};
use crate::error::Result;
use crate::local::Checkout;

impl Checkout {
    /// Notes what each of `paths` is in the work tree or, failing that, on the default branch.
    pub fn learn_kinds<P: AsRef<str>>(
        &self,
        generated: &mut Generated,
        paths: impl IntoIterator<Item = P>,
    ) -> Result<()> {
        let kind = |is_directory| if is_directory { PathKind::Directory } else { PathKind::File };
        let mut absent: BTreeMap<String, HashMap<Vec<u8>, String>> = BTreeMap::new();
        for path in paths {
            let path = path.as_ref();
            if !generated.concerns(path) {
                continue;
            }
            if let Ok(found) = self.top.join(path).symlink_metadata() {
                generated.kinds.insert(path.to_owned(), kind(found.is_dir()));
            } else {
                let (dir, name) = path.rsplit_once('/').unwrap_or(("", path));
                absent.entry(dir.to_owned()).or_default().insert(name.into(), path.to_owned());
            }
        }
        let Some(root) = (!absent.is_empty()).then(|| DefaultBranch::find(self)).transpose()?.flatten() else {
            return Ok(());
        };
        for (dir, names) in absent {
            if let Some(tree) = if dir.is_empty() { Some(root.tree) } else { self.repo.find(root.tree, &dir)? } {
                self.repo.each_entry(tree, |entry| {
                    generated.kinds.extend(names.get(entry.name).map(|path| (path.clone(), kind(entry.is_tree()))));
                })?;
            }
        }
        Ok(())
    }
}
