//! What happens on the target branch: merges in every style, reverts, and other people's commits.

use super::team::{FILES, Team};

const MERGE_SUBJECTS: [&str; 6] = [
    "Merge pull request #7 from OWNER/PROJ-1",
    "Merge branch 'PROJ-1' into 'TARGET'",
    "Merge pull request 'Retry' (#7) from PROJ-1 into TARGET",
    "Merged in PROJ-1 (pull request #7)",
    "Merge pull request #7 in PROJ/app from PROJ-1 to TARGET",
    "Land it",
];

impl Team {
    /// Runs a script on the target branch in the forge's clone, and pushes the result.
    fn on_target(&self, script: &str) {
        let target = self.target;
        let run = self.forge.sh(&format!(
            "set -e; git fetch -q origin; git switch -q --detach origin/{target}; {script}; git push -q origin HEAD:{target}"
        ));
        assert_eq!(run.code, 0, "{}\n{script}\n{run:?}", self.log.join(", "));
    }

    /// Returns a script that commits an edit which is no part of the reserved work, often to one of its files.
    fn unrelated_commit(&mut self, author: &str) -> String {
        let file = self.pick(&FILES);
        let (old, new) = self.fresh_place(file);
        self.note(format!("{author} separately changes {file}"));
        let author = format!("{author} <{author}@forge.example>");
        let change = format!("sed 's|^{}$|{}|' {file} >../edited; cp ../edited {file}", old.trim(), new.trim());
        format!("{change}; git commit -q -a --author '{author}' -m 'Other work'")
    }

    /// Lands a commit by a colleague, or a separate fix by Pat.
    pub fn land_unrelated_work(&mut self) {
        let author = self.pick(&["quinn", "quinn", "pat"]);
        let script = self.unrelated_commit(author);
        self.on_target(&script);
    }

    /// Lands a fix by Pat that changes the line `old` of `file`. It is made after Pat's last command, and under the
    /// very name and address that Pat commits with.
    pub fn land_pats_fix(&mut self, file: &str, (old, new): (String, String)) {
        let change = format!("sed 's|^{}$|{}|' {file} >../edited; cp ../edited {file}", old.trim(), new.trim());
        let author = "pat <1234+pat@users.noreply.github.com>";
        self.on_target(&format!("{change}; git commit -qam Fix --author '{author}' --date {}", crate::world::time(1)));
        self.note(format!("pat lands a fix to {file}"));
    }

    /// Merges the branch `PROJ-1` of `source`, or only its first commit. Returns whether all of it was merged.
    pub fn merge(&mut self, source: &str) -> bool {
        let owner = if source == "origin" { "team" } else { "pat" };
        let subject = self.pick(&MERGE_SUBJECTS).replace("OWNER", owner).replace("TARGET", self.target);
        let squash = "git merge -q --squash $work";
        let as_pat = "git commit -q -a --author 'pat <pat@forge.example>'";
        let style = self.pick(&[
            "merge",
            "merge",
            "squash",
            "squash",
            "squash with closing words",
            "squash under another name",
            "squash and tidy",
            "rebase",
            "queue",
            "cherry-pick of the first commit",
            "merge of the first commit",
        ]);
        self.note(if style == "merge" { format!("merge \"{subject}\"") } else { style.to_owned() });
        let mut last_commit_merged = self.commits;
        let script = match style {
            "merge" => format!("git merge -q --no-ff -m \"{subject}\" $work"),
            "squash" => format!("{squash}; {as_pat} -m 'Retry (#7)'"),
            "squash with closing words" => format!("{squash}; {as_pat} -m 'Retry (#7)' -m 'Fixes PROJ-1'"),
            "squash under another name" => format!("{squash}; git commit -q -m 'Retry (#7)'"),
            "squash and tidy" => {
                let written = self.edits.iter().find(|edit| edit.is_pushed && edit.line.is_some());
                let tidy = written.map_or_else(
                    || "true".to_owned(),
                    |edit| {
                        let line = edit.line.as_deref().unwrap().trim();
                        format!("sed 's|^{line}$|tidied: &|' {0} >../edited; cp ../edited {0}", edit.file)
                    },
                );
                format!("{squash}; {tidy}; {as_pat} -m 'Retry (#7)'")
            }
            "rebase" => "onto=$(git rev-parse HEAD); git switch -q --detach $work; git rebase -q $onto".to_owned(),
            "queue" => {
                let other = self.unrelated_commit("quinn");
                let start = "base=$(git rev-parse HEAD)";
                let batch = "other=$(git rev-parse HEAD); git switch -q --detach $base";
                format!("{start}; {other}; {batch}; git merge -q --no-ff -m 'Merge #6 #7' $other $work")
            }
            "merge of the first commit" => {
                last_commit_merged = 1;
                format!("git merge -q --no-ff -m \"{subject}\" $(git rev-list --reverse HEAD..$work | head -n 1)")
            }
            _ => {
                last_commit_merged = 1;
                "git cherry-pick $(git rev-list --reverse HEAD..$work | head -n 1)".to_owned()
            }
        };
        // GitHub, GitLab and Gitea keep a ref for each pull request, and Bitbucket Cloud does not.
        let has_ref = self.chance(75);
        let publish = if has_ref { "git push -q origin $work:refs/pull/7/head" } else { "true" };
        self.note(if has_ref { "with a ref" } else { "with no ref" });
        self.on_target(&format!(
            "git fetch -q {source} PROJ-1; work=$(git rev-parse FETCH_HEAD); {publish}; git tag -f before; {script}"
        ));
        let mut is_whole = true;
        for edit in self.edits.iter_mut().filter(|edit| edit.is_pushed) {
            edit.is_merged = edit.commit <= Some(last_commit_merged) || edit.is_merged;
            is_whole &= edit.is_merged;
        }
        is_whole
    }

    /// Reverts the merge that was just made, and perhaps lands it again.
    pub fn revert(&mut self, lands_again: bool) {
        let revert_each =
            "for commit in $(git rev-list --first-parent before..); do git revert --no-edit -m 1 $commit; done";
        self.on_target(&format!("start=$(git rev-parse HEAD); {revert_each}; git tag -f before $start"));
        self.note("revert");
        if lands_again {
            self.on_target(revert_each);
            self.note("land again");
        } else {
            self.edits.iter_mut().for_each(|edit| edit.is_merged = false);
        }
    }
}
