//! Describing work that resembles ours, and the evidence for that.

use super::wording::Wording;
use crate::rules::similarity::{Evidence, Resemblance};
use crate::text::{quoted, span};

/// The most files that one piece of evidence names.
const FILES_NAMED: usize = 3;

impl Wording {
    /// Says what the two pieces of work have in common, one phrase for each kind of thing. For a fork, a model is told
    /// only of paths.
    pub fn evidence(&self, Resemblance { other, evidence, .. }: &Resemblance) -> Vec<String> {
        let Evidence { same_lines, same_files, words } = evidence;
        let files = |files: &[String]| (!files.is_empty()).then(|| self.audience.first_paths(files, FILES_NAMED));
        let mut words: Vec<String> =
            words.iter().map(|word| if word.starts_with('#') { word.clone() } else { format!("`{word}`") }).collect();
        let last = words.pop().filter(|_| self.may_quote(other));
        let words = last.map(|last| if words.is_empty() { last } else { format!("{} and {last}", words.join(", ")) });
        let phrases = [
            files(same_lines).map(|files| format!("changes the same lines of {files}")),
            files(same_files).map(|files| format!("also changes {files}")),
            words.map(|words| format!("both mention {words}")),
        ];
        let mut phrases: Vec<String> = phrases.into_iter().flatten().collect();
        if phrases.is_empty() {
            phrases.extend(files(&Vec::from_iter(other.files.iter().cloned())).map(|files| format!("changes {files}")));
        }
        phrases
    }

    /// Describes the other work and the evidence, as in `retry by Ann, "Retry uploads", merged 3h ago: both mention #412`.
    pub fn resemblance(&self, found: &Resemblance) -> String {
        let other = &found.other;
        let mut text = match &other.reserved_as {
            _ if !other.name.is_empty() => self.branch_name(other),
            Some(record) => record.to_string(),
            None => other.tip.short(),
        };
        if self.may_quote(other) {
            let author = found.author().filter(|_| other.worktree.is_none());
            text.extend(author.map(|author| format!(" by {}", self.audience.short_name(author))));
            text.extend((!other.subject.is_empty()).then(|| format!(", {}", quoted(&other.subject))));
            let age = span(self.now - other.updated_at.min(self.now));
            text += &match (found.is_merged, other.commits.is_empty(), &other.worktree) {
                (true, ..) => format!(", merged {age} ago"),
                (false, false, _) => format!(", unmerged, updated {age} ago"),
                (false, true, Some(_)) => ", not committed yet".to_owned(),
                (false, true, None) => format!(", reserved {age} ago"),
            };
        }
        let evidence = self.evidence(found);
        if evidence.is_empty() { text } else { format!("{text}: {}", evidence.join("; ")) }
    }

    /// Says that other work is likely to be the same as ours.
    pub fn duplicate(&self, found: &Resemblance) -> String {
        let ours =
            found.ours.as_ref().map_or("this".to_owned(), |name| format!("your branch {}", self.audience.name(name)));
        format!("{ours} looks like the same work as {}", self.resemblance(found))
    }
}
