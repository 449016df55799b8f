//! Reading from a commit's message which branch it merges, or which commit it reverts.

use crate::object::ObjectId;

/// A branch that a subject says was merged.
#[derive(Clone, Debug, PartialEq)]
pub struct MergedBranch {
    pub name: String,
    /// The owner of the repository that the branch came from, if the subject says.
    pub owner: Option<String>,
    /// The branch that it was merged into, if the subject says.
    pub into: Option<String>,
}

/// Finds the branch that a subject says was merged. It knows the default messages of git, GitHub, GitLab, Gitea and
/// Bitbucket.
pub fn merged_branch(subject: &str) -> Option<MergedBranch> {
    if let Some(rest) = subject.strip_prefix("Merge pull request #") {
        read_numbered_pull_request(rest)
    } else if let Some(rest) = subject.strip_prefix("Merge pull request '") {
        read_gitea_pull_request(rest)
    } else if let Some(rest) = subject.strip_prefix("Merged in ") {
        // This is Bitbucket Cloud's form.
        let (name, _) = rest.split_once(" (pull request #")?;
        Some(MergedBranch::new(name, None, None))
    } else {
        read_git_merge(subject)
    }
}

/// Reads the number of the pull request from the subject of its merge commit, on GitHub or Gitea.
pub fn merged_pull_request(subject: &str) -> Option<u64> {
    let rest = subject.strip_prefix("Merge pull request ")?;
    let number = match rest.strip_prefix('#') {
        Some(rest) => rest.split_once(" from ")?.0,
        None => rest.rsplit_once(") from ")?.0.rsplit_once("(#")?.1,
    };
    number.parse().ok()
}

impl MergedBranch {
    fn new(name: &str, owner: Option<&str>, into: Option<&str>) -> Self {
        let into = into.map(|into| into.trim_matches('\'').to_owned());
        Self { name: name.to_owned(), owner: owner.map(str::to_owned), into }
    }
}

/// Reads what follows `Merge pull request #` in a subject from GitHub or Bitbucket Server.
fn read_numbered_pull_request(rest: &str) -> Option<MergedBranch> {
    match Vec::from_iter(rest.split(' ')).as_slice() {
        [_, "from", source] => {
            let (owner, name) = source.split_once('/')?;
            Some(MergedBranch::new(name, Some(owner), None))
        }
        // This is Bitbucket Server's form. For a fork it writes `~USER/repository:branch`.
        [_, "in", _, "from", source, "to", into] => Some(match source.split_once(':') {
            Some((fork, name)) => MergedBranch::new(name, fork.trim_start_matches('~').split('/').next(), Some(into)),
            None => MergedBranch::new(source, None, Some(into)),
        }),
        // Any other form is not read at all, because a wrong reading would pass for another branch's merge.
        _ => None,
    }
}

/// Reads the rest of a subject such as `Merge pull request 'Title' (#7) from bob/app:fix into main`.
fn read_gitea_pull_request(rest: &str) -> Option<MergedBranch> {
    // The title may say anything, so the search starts from the end.
    let (_title, branches) = rest.rsplit_once(") from ")?;
    let (source, into) = branches.split_once(" into ")?;
    Some(match source.split_once(':') {
        Some((fork, name)) => MergedBranch::new(name, fork.split('/').next(), Some(into)),
        None => MergedBranch::new(source, None, Some(into)),
    })
}

/// Reads a subject from git or GitLab, such as `Merge branch 'fix' into 'main'`.
fn read_git_merge(subject: &str) -> Option<MergedBranch> {
    let from_name = match subject.strip_prefix("Merge remote-tracking branch '") {
        Some(with_remote) => with_remote.split_once('/')?.1,
        None => subject.strip_prefix("Merge branch '")?,
    };
    let (name, rest) = match from_name.split_once("' ") {
        Some(parts) => parts,
        None => (from_name.strip_suffix('\'')?, ""),
    };
    let into = rest.rsplit_once("into ").map(|(_, into)| into);
    Some(MergedBranch::new(name, None, into))
}

/// Returns the number of the pull request that a forge says it has squashed, as in `Add retries (#7)`.
pub fn squashed_pull_request(subject: &str) -> Option<u64> {
    subject.trim_end().strip_suffix(')')?.rsplit_once("(#")?.1.parse().ok()
}

/// Returns the subject that a line such as `Revert "Add retries"` quotes. The line may be an item in a squash's list.
pub fn reverted_subject(line: &str) -> Option<&str> {
    Some(line.trim_start_matches(['*', ' ']).strip_prefix("Revert \"")?.rsplit_once('"')?.0)
}

/// Lists the commits that a message says it reverts.
pub fn reverted_commits(message: &str) -> Vec<ObjectId> {
    let id = |rest: &str| rest.split(|c: char| !c.is_ascii_hexdigit()).next()?.parse().ok();
    message.split("This reverts commit ").skip(1).filter_map(id).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_forges_subject_names_its_branch() {
        let read = |subject| {
            merged_branch(subject).map(|found| {
                format!("{} {} {}", found.name, found.owner.unwrap_or_default(), found.into.unwrap_or_default())
            })
        };
        for (subject, expected) in [
            ("Merge pull request #7 from team/fix/a", "fix/a team "),
            ("Merge branch 'fix/a' into 'main'", "fix/a  main"),
            ("Merge branch 'it's'", "it's  "),
            ("Merge branch 'main' of example.com:team/app", "main  "),
            ("Merge remote-tracking branch 'origin/fix/a' into next", "fix/a  next"),
            ("Merge pull request 'Copy (#1) from x into y' (#7) from fix/a into main", "fix/a  main"),
            ("Merge pull request 'Fix' (#7) from bob/app:fix/a into main", "fix/a bob main"),
            ("Merged in fix/a (pull request #7)", "fix/a  "),
            ("Merge pull request #7 in PROJ/app from feature/x to main", "feature/x  main"),
            ("Merge pull request #7 in PROJ/app from ~BOB/app:x to main", "x BOB main"),
        ] {
            assert_eq!(read(subject).as_deref(), Some(expected));
        }
        for subject in [
            "Revert \"Merge branch 'fix/a'\"",
            "Prepare for fix/a (#7)",
            "Merged in a hurry",
            "Merge pull request #7 of app from feature/x onto main",
        ] {
            assert_eq!(read(subject), None);
        }
    }
}
