//! Fitting many changed files into a message, as the directories that hold them.

use std::collections::BTreeMap;

use crate::claim::data::details::Details;
use crate::claim::data::message::Claim;
use crate::claim::data::path::RepoPath;

/// A footprint's share of the paths.
#[derive(Debug, Default)]
pub struct Fitted {
    pub paths: Vec<RepoPath>,
    /// Those of them that are directories.
    pub folded: Vec<RepoPath>,
    /// The files that found no room.
    pub left_out: Vec<RepoPath>,
}

/// One line of the footprint, and the files that it stands for.
struct Line {
    path: String,
    is_folded: bool,
    files: Vec<usize>,
}

impl Line {
    fn cost(&self) -> usize {
        Claim::cost_of(&self.path) + if self.is_folded { Details::cost_of_folding(&self.path) } else { 0 }
    }

    /// The directory `depth` levels down that it lies in.
    fn dir(&self, depth: usize) -> Option<&str> {
        self.path.match_indices('/').nth(depth - 1).map(|(slash, _)| &self.path[..slash])
    }
}

/// Folds the deepest directories first, and only until `files` fit in `room` bytes. Where even that is not enough,
/// the files that come first are kept.
pub fn fit(files: &[RepoPath], room: usize, may_fold: impl Fn(&RepoPath) -> bool) -> Fitted {
    let line =
        |(at, file): (usize, &RepoPath)| Line { path: file.as_str().to_owned(), is_folded: false, files: vec![at] };
    let mut lines = Vec::from_iter(files.iter().enumerate().map(line));
    let mut total: usize = lines.iter().map(Line::cost).sum();
    let deepest = lines.iter().map(|line| line.path.matches('/').count()).max().unwrap_or(0);
    for depth in (1..=deepest).rev() {
        if total <= room {
            break;
        }
        let mut groups: BTreeMap<String, Vec<Line>> = BTreeMap::new();
        for line in std::mem::take(&mut lines) {
            groups.entry(line.dir(depth).unwrap_or_default().to_owned()).or_default().push(line);
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|(_, group)| std::cmp::Reverse(group.len()));
        for (path, group) in groups {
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
    lines.sort_by_cached_key(|line| (!line.is_folded, line.files.iter().min().copied()));
    let (mut fitted, mut used) = (Fitted::default(), 0);
    for line in lines {
        match RepoPath::parse(&line.path) {
            Ok(path) if used + line.cost() <= room => {
                used += line.cost();
                fitted.folded.extend(line.is_folded.then(|| path.clone()));
                fitted.paths.push(path);
            }
            _ => fitted.left_out.extend(line.files.iter().map(|&at| files[at].clone())),
        }
    }
    fitted
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::claim::data::path::{distinct, uncovered};
    use crate::claim::testing::seeded;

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
