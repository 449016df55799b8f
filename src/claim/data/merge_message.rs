//! What the subject of a commit on the default branch says of the branch that it merges.

use crate::object::ObjectId;

/// A branch that a subject says was merged.
#[derive(Clone, Debug, PartialEq)]
pub struct MergedBranch {
    pub name: String,
    /// Whose repository it came from, where the forge says.
    pub owner: Option<String>,
    pub into: Option<String>,
}

/// Reads the default messages of git, GitHub, GitLab, Gitea and Bitbucket.
pub fn merged_branch(subject: &str) -> Option<MergedBranch> {
    let found = |name: &str, owner: Option<&str>, into: Option<&str>| {
        let into = into.map(|into| into.trim_matches('\'').to_owned());
        Some(MergedBranch { name: name.to_owned(), owner: owner.map(str::to_owned), into })
    };
    if let Some(rest) = subject.strip_prefix("Merge pull request #") {
        // A subject in any other form is not read at all, because a wrong reading would pass for another branch's merge.
        match Vec::from_iter(rest.split(' ')).as_slice() {
            [_, "from", source] => source.split_once('/').and_then(|(owner, name)| found(name, Some(owner), None)),
            // This is Bitbucket Server's form. For a fork it writes `~USER/repository:branch`.
            [_, "in", _, "from", source, "to", into] => match source.split_once(':') {
                Some((fork, name)) => found(name, fork.trim_start_matches('~').split('/').next(), Some(into)),
                None => found(source, None, Some(into)),
            },
            _ => None,
        }
    } else if let Some(rest) = subject.strip_prefix("Merge pull request '") {
        // The title comes first, and may say anything.
        let (from, into) = rest.rsplit_once(") from ")?.1.split_once(" into ")?;
        let (fork, name) = from.split_once(':').map_or((None, from), |(fork, name)| (fork.split('/').next(), name));
        found(name, fork, Some(into))
    } else if let Some(rest) = subject.strip_prefix("Merged in ") {
        found(rest.split_once(" (pull request #")?.0, None, None)
    } else {
        let tracking =
            subject.strip_prefix("Merge remote-tracking branch '").and_then(|rest| Some(rest.split_once('/')?.1));
        let rest = tracking.or(subject.strip_prefix("Merge branch '"))?;
        let (name, rest) = rest.split_once("' ").or_else(|| Some((rest.strip_suffix('\'')?, "")))?;
        found(name, None, rest.rsplit_once("into ").map(|(_, into)| into))
    }
}

/// The subject that a revert quotes.
pub fn reverted_subject(line: &str) -> Option<&str> {
    Some(line.trim_start_matches(['*', ' ']).strip_prefix("Revert \"")?.rsplit_once('"')?.0)
}

/// The commits that a message says it reverts.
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
