//! Working out what a file will become, as the clients' editing tools do. Nothing here does any I/O.
//!
//! Where a replacement's text is not in the file, one client fails and another guesses, so the result is unknown. The
//! few other ways in which they differ are followed here, and `tests/it/agents/clients.rs` checks each with the client.

use super::client::Client;
use crate::rules::data::rewrite::LARGEST_REWRITE;

/// What a tool call does to one file.
#[derive(Debug, Default, PartialEq)]
pub enum Change {
    /// The payload does not say, as for a notebook's cell.
    #[default]
    Unknown,
    Write(String),
    Delete,
    /// Each replacement is made in the result of the one before.
    Replace(Vec<Replacement>),
    /// The text goes in after this many lines.
    Insert(usize, String),
    Patch(Vec<Hunk>),
}

#[derive(Debug, PartialEq)]
pub struct Replacement {
    pub old: String,
    pub new: String,
    /// Whether `old` may occur more than once.
    pub is_everywhere: bool,
}

/// One place in a patch. It has no line numbers, and is found by its text.
#[derive(Debug, Default, PartialEq)]
pub struct Hunk {
    /// A line that comes somewhere before the place.
    pub heading: Option<String>,
    /// The lines as they are now, with their context.
    pub old: Vec<String>,
    pub new: Vec<String>,
    pub is_at_end: bool,
}

impl Change {
    /// Returns what a file with the text `before` becomes, or `None` if that is unknown. The inner `None` is no file.
    pub fn applied_to(&self, before: Option<&str>, client: Client) -> Option<Option<String>> {
        let text = before.unwrap_or_default();
        // A model writes `\n`, and the clients match that with the file's own line endings.
        let has_crlf = text.contains("\r\n");
        let plain = text.replace("\r\n", "\n");
        let edited = match self {
            Self::Unknown => return None,
            Self::Delete => return Some(None),
            Self::Write(content) if client == Client::Gemini => content.clone(),
            Self::Write(content) => return Some(Some(content.clone())),
            Self::Patch(hunks) if client == Client::OpenCode => return patched(before?, hunks, client).map(Some),
            _ if has_crlf && plain.replace('\n', "\r\n") != text => return None,
            Self::Replace(all) => all.iter().try_fold(plain, |text, replacement| replacement.made_in(&text, client))?,
            Self::Insert(position, inserted) => {
                let mut lines: Vec<&str> = plain.split('\n').collect();
                (*position <= lines.len()).then(|| lines.insert(*position, inserted))?;
                lines.join("\n")
            }
            Self::Patch(hunks) => patched(before.and(Some(&plain))?, hunks, client)?,
        };
        Some(Some(if has_crlf { edited.replace("\r\n", "\n").replace('\n', "\r\n") } else { edited }))
    }
}

impl Replacement {
    fn made_in(&self, text: &str, client: Client) -> Option<String> {
        let mut old = self.old.replace("\r\n", "\n");
        if old.is_empty() {
            return text.is_empty().then(|| self.new.clone());
        }
        let found = text.matches(&old).count();
        // Claude Code deletes a text's line break with it. Copilot does so if the text is the whole line.
        let takes_line_break = match client {
            Client::Claude => text.contains(&format!("{old}\n")),
            Client::Copilot => format!("\n{text}").contains(&format!("\n{old}\n")),
            _ => false,
        };
        if takes_line_break && self.new.is_empty() && !old.ends_with('\n') {
            old.push('\n');
        }
        let size = text.len() + found * self.new.len();
        let is_possible = found == 1 || (found > 1 && self.is_everywhere);
        (is_possible && size <= LARGEST_REWRITE).then(|| text.replace(&old, &self.new))
    }
}

/// Applies the hunks of a patch in order. The result always ends in a newline, unless it is empty.
fn patched(text: &str, hunks: &[Hunk], client: Client) -> Option<String> {
    if hunks.is_empty() {
        return Some(text.to_owned());
    }
    let lines: Vec<&str> = text.split_terminator('\n').collect();
    let mut result: Vec<&str> = Vec::new();
    let mut appended = Vec::new();
    let mut copied = 0;
    let mut position = 0;
    for hunk in hunks {
        if let Some(heading) = &hunk.heading {
            position = find(&lines, std::slice::from_ref(heading), position)? + 1;
        }
        // Lines with no context go to the end of the file. Only Copilot puts them under their heading.
        if hunk.old.is_empty() && !(client == Client::Copilot && hunk.heading.is_some()) {
            appended.extend(hunk.new.iter().map(String::as_str));
            continue;
        }
        let locate = |old: &[String]| {
            let from = if hunk.is_at_end && client != Client::OpenCode {
                lines.len().saturating_sub(old.len()).max(position)
            } else {
                position
            };
            find(&lines, old, from).map(|start| start..start + old.len())
        };
        // A blank line at the end of a hunk may only separate it from the next.
        let (place, new) = match locate(&hunk.old) {
            _ if hunk.old.is_empty() => (position..position, &hunk.new[..]),
            Some(place) => (place, &hunk.new[..]),
            None => (locate(without_blank_end(&hunk.old))?, without_blank_end(&hunk.new)),
        };
        result.extend(&lines[copied..place.start]);
        result.extend(new.iter().map(String::as_str));
        copied = place.end;
        position = place.end;
    }
    result.extend(&lines[copied..]);
    result.extend(appended);
    Some(result.iter().flat_map(|line| [*line, "\n"]).collect())
}

fn without_blank_end(lines: &[String]) -> &[String] {
    lines.strip_suffix(&[String::new()]).unwrap_or(lines)
}

/// Finds the first place from `from` on that has the `wanted` lines. If there is none, white space at their ends is
/// overlooked, and then that at their starts too.
fn find(lines: &[&str], wanted: &[String], from: usize) -> Option<usize> {
    let forms: [fn(&str) -> &str; 3] = [|line| line, str::trim_end, str::trim];
    forms.into_iter().filter(|_| !wanted.is_empty()).find_map(|form| {
        let is_match = |place: &[&str]| place.iter().zip(wanted).all(|(line, wanted)| form(line) == form(wanted));
        Some(from + lines.get(from..)?.windows(wanted.len()).position(is_match)?)
    })
}
