//! Folding: reserving a directory in place of the changed files in it, when they are too many for one commit message.

use std::collections::BTreeMap;

use crate::rules::data::details::Details;
use crate::rules::data::message::Claim;
use crate::rules::data::numbering::Numbered;
use crate::rules::data::path::RepoPath;

/// The result of fitting some files into the room that a message has left.
#[derive(Debug, Default)]
pub struct Fitted {
    /// The files and directories to reserve.
    pub paths: Vec<RepoPath>,
    /// The directories among `paths`.
    pub folded: Vec<RepoPath>,
    /// The files that did not fit, even after folding.
    pub left_out: Vec<RepoPath>,
}

/// One path in the message, which is a file or a folded directory.
struct Line {
    path: String,
    is_folded: bool,
    /// The files that it stands for, as positions in the list that was given to [`fit`].
    files: Vec<usize>,
}

impl Line {
    /// Returns how many bytes of the message this path takes.
    fn cost(&self) -> usize {
        Claim::cost_of(&self.path) + if self.is_folded { Details::cost_of_folding(&self.path) } else { 0 }
    }

    /// Returns the directory that contains this path `depth` levels down. For `a/b/c`, depth 1 gives `a`. A
    /// reserved number is in no directory.
    fn dir(&self, depth: usize) -> Option<&str> {
        if Numbered::reserved_as(&self.path).is_some() {
            return None;
        }
        self.path.match_indices('/').nth(depth - 1).map(|(slash, _)| &self.path[..slash])
    }
}

/// Fits `files` into `room` bytes. It folds the deepest directories first, and stops as soon as everything fits. Only
/// directories that `may_fold` accepts are folded.
pub fn fit(files: &[RepoPath], room: usize, may_fold: impl Fn(&RepoPath) -> bool) -> Fitted {
    let mut lines = Vec::new();
    for (position, file) in files.iter().enumerate() {
        lines.push(Line { path: file.as_str().to_owned(), is_folded: false, files: vec![position] });
    }
    let mut total: usize = lines.iter().map(Line::cost).sum();
    let deepest = lines.iter().map(|line| line.path.matches('/').count()).max().unwrap_or(0);
    for depth in (1..=deepest).rev() {
        if total <= room {
            break;
        }
        for (path, group) in group_by_directory(std::mem::take(&mut lines), depth) {
            let cost: usize = group.iter().map(Line::cost).sum();
            let folded = Line { path, is_folded: true, files: Vec::new() };
            if total > room && folded.cost() < cost && RepoPath::parse(&folded.path).is_ok_and(|dir| may_fold(&dir)) {
                total -= cost - folded.cost();
                lines.push(Line { files: group.into_iter().flat_map(|line| line.files).collect(), ..folded });
            } else {
                lines.extend(group);
            }
        }
    }
    keep_what_fits(lines, files, room)
}

/// Groups lines by their directory at `depth`, the largest group first. Lines that are not that deep are grouped under
/// the empty path, which is never folded.
fn group_by_directory(lines: Vec<Line>, depth: usize) -> Vec<(String, Vec<Line>)> {
    let mut groups: BTreeMap<String, Vec<Line>> = BTreeMap::new();
    for line in lines {
        groups.entry(line.dir(depth).unwrap_or_default().to_owned()).or_default().push(line);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, group)| std::cmp::Reverse(group.len()));
    groups
}

/// Keeps the lines that fit in `room` bytes. Folded directories go first, and then files in their original order.
fn keep_what_fits(mut lines: Vec<Line>, files: &[RepoPath], room: usize) -> Fitted {
    lines.sort_by_cached_key(|line| (!line.is_folded, line.files.iter().min().copied()));
    let mut fitted = Fitted::default();
    let mut used = 0;
    for line in lines {
        match RepoPath::parse(&line.path) {
            Ok(path) if used + line.cost() <= room => {
                used += line.cost();
                if line.is_folded {
                    fitted.folded.push(path.clone());
                }
                fitted.paths.push(path);
            }
            _ => fitted.left_out.extend(line.files.iter().map(|&position| files[position].clone())),
        }
    }
    fitted
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::rules::data::path::{distinct, uncovered};
    use crate::rules::testing::seeded;

    fn files(dir: &str, count: usize) -> Vec<RepoPath> {
        (0..count).map(|n| RepoPath::parse(&format!("{dir}/f{n}")).unwrap()).collect()
    }

    #[test]
    fn the_narrowest_directories_are_folded_and_no_more_than_need_be() {
        let all = [files("src/a/deep", 200), files("src/b", 3), files("docs", 2)].concat();
        let fitted = fit(&all, 1000, |_| true);
        assert_eq!((crate::text::join(&fitted.folded).as_str(), fitted.paths.len()), ("\"src/a/deep\"", 6));
        assert_eq!(crate::text::join(fit(&all, 100, |_| true).folded), "\"src\", \"docs\"");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_file_is_covered_or_named_within_the_room(
            paths in prop::collection::vec("([abc]/){0,3}[x-z]{1,9}", 0..80),
            room in 0..1500usize,
        ) {
            let all = distinct(paths.iter().map(|path| RepoPath::parse(path).unwrap()));
            let mut fitted = fit(&all, room, |dir| !dir.as_str().ends_with('b'));
            let cost = fitted.paths.iter().map(|path| Claim::cost_of(path.as_str()));
            prop_assert!(cost.chain(fitted.folded.iter().map(|dir| Details::cost_of_folding(dir.as_str()))).sum::<usize>() <= room);
            prop_assert!(fitted.folded.iter().all(|dir| !dir.as_str().ends_with('b')));
            fitted.left_out.sort_by_key(|path| all.iter().position(|file| file == path));
            prop_assert_eq!(uncovered(&all, &fitted.paths), fitted.left_out);
        }
    }
}
