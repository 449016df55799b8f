//! Putting what is known about an open file into words: its diagnostics, its hovers and the status of its branch.

use serde_json::{Value, json};

use super::document::Span;
use crate::commands::open_files::OpenFile;
use crate::commands::other_versions::{OtherVersion, Whose};
use crate::commands::rows::Row;
use crate::messages::{Wording, safe};
use crate::rules::data::flight::Version;
use crate::rules::data::lines::{Edits, TheirChange, split_lines};
use crate::rules::data::reservation::State;
use crate::text::{count, excerpt, quoted, shortened, span};

/// The most places that are marked in one file. Conflicts come first.
const MOST_MARKS: usize = 500;
/// The most pieces of work that one hover shows, and the most lines that it shows of each.
const MOST_VERSIONS_SHOWN: usize = 5;
const MOST_LINES_SHOWN: usize = 30;
const LONGEST_LINE: usize = 200;
/// The protocol's numbers for two severities.
const WARNING: u8 = 2;
const HINT: u8 = 4;

/// One place in the editor's text that other work changes.
struct Marked<'a> {
    span: Span,
    conflicts: bool,
    version: &'a OtherVersion,
    change: &'a TheirChange,
}

/// Whether the editor's `lines` are what is on disk. A file that cannot be read as text counts as saved.
fn is_saved(file: &OpenFile, lines: &[&str]) -> bool {
    file.others.saved.as_deref().is_none_or(|saved| split_lines(saved) == lines)
}

/// Places everybody's changes in the editor's `lines`.
fn marked<'a>(file: &'a OpenFile, lines: &[&str]) -> Vec<Marked<'a>> {
    let base = split_lines(&file.others.base);
    let mut all = Vec::new();
    if file.others.versions.is_empty() {
        return all;
    }
    let edits = Edits::between(&base, lines);
    let is_saved = is_saved(file, lines);
    for version in &file.others.versions {
        for change in &version.changes {
            let Some(mark) = edits.mark(change) else { continue };
            let span = Span::of_lines(if version.removes_file { &(0..1) } else { &mark.lines }, lines);
            let conflicts =
                mark.conflicts && if is_saved { !version.is_clean_as_saved } else { !version.may_move_file };
            all.push(Marked { span, conflicts, version, change });
        }
    }
    all.sort_by_key(|mark| !mark.conflicts);
    all
}

/// Names a piece of work by who is doing it and on which branch, such as `bob on "fix-retry" (PROJ-12)`.
pub fn title(Whose { version, reservation }: &Whose, wording: &Wording) -> String {
    let branch = excerpt(&version.name);
    let title = match (&version.worktree, reservation.as_ref().filter(|_| !version.is_from_fork)) {
        (Some(top), _) => {
            let on = if version.name == "HEAD" { String::new() } else { format!(" on {branch}") };
            format!("your worktree {}{on}", quoted(&top.to_string_lossy()))
        }
        (None, Some(tip)) => format!("{} on {branch} ({})", wording.holder(tip), tip.record),
        (None, None) => {
            let author =
                version.authors.first().map_or_else(|| "somebody".to_owned(), |author| excerpt(&author.proper.name));
            format!("{author} on {}", wording.branch_name(version))
        }
    };
    safe(&title)
}

fn diagnostic(span: Span, severity: u8, message: &str) -> Value {
    json!({"range": span, "severity": severity, "source": "git-abcd", "message": message})
}

/// Lists the diagnostics for a file. `text` is `None` if the file is too large for its lines to be marked.
pub fn diagnostics(file: &OpenFile, text: Option<&str>) -> Vec<Value> {
    let wording = &file.wording;
    let lines = text.map(split_lines).unwrap_or_default();
    let first_line = Span::of_lines(&(0..1), &lines);
    let mut diagnostics = Vec::new();
    for overlap in &file.reserved_by {
        let message = safe(&format!("This file is {}", wording.reserved_by(&overlap.by)));
        diagnostics.push(diagnostic(first_line, WARNING, &message));
    }

    for (other, clash) in &file.others.names {
        let why = wording.audience.because_of_names(std::slice::from_ref(clash));
        let message = safe(&format!("This file conflicts with {}{why}", wording.branch_by(other)));
        diagnostics.push(diagnostic(first_line, WARNING, &message));
    }

    let marks = if text.is_some() { marked(file, &lines) } else { Vec::new() };
    for whose in file.others.conflicting.iter().filter(|_| text.is_none() || is_saved(file, &lines)) {
        let is_theirs = |version: &Version| version.name == whose.version.name;
        if !marks.iter().any(|mark| mark.conflicts && is_theirs(&mark.version.whose.version)) {
            let message = format!("Your change to this file conflicts with work from {}", title(whose, wording));
            diagnostics.push(diagnostic(first_line, WARNING, &message));
        }
    }
    for mark in marks.iter().take(MOST_MARKS) {
        let who = title(&mark.version.whose, wording);
        let what = if mark.version.removes_file {
            "deletes or renames this file"
        } else if mark.change.lines.is_empty() {
            "adds lines here"
        } else if mark.change.text.is_empty() {
            "deletes these lines"
        } else {
            "changes these lines"
        };
        diagnostics.push(if mark.conflicts {
            diagnostic(mark.span, WARNING, &format!("Your change conflicts with work from {who}, which {what}"))
        } else {
            diagnostic(mark.span, HINT, &format!("Work from {who} {what}"))
        });
    }
    if marks.len() > MOST_MARKS {
        let rest = count(marks.len() - MOST_MARKS, "more place");
        diagnostics.push(diagnostic(first_line, HINT, &format!("Other work changes {rest}, which are not marked")));
    }
    diagnostics
}

/// Returns the hover for a line, or `None` if no other work changes that line.
///
/// Some editors read even plain text as Markdown. So where the editor knows Markdown, the whole hover is one code
/// block, in which nothing that others wrote can become a link or a picture.
pub fn hover(file: &OpenFile, text: &str, line: usize, knows_markdown: bool) -> Option<Value> {
    let marks = Vec::from_iter(marked(file, &split_lines(text)).into_iter().filter(|mark| mark.span.has_line(line)));
    let span = marks.first()?.span;
    let mut parts = Vec::from_iter(marks.iter().take(MOST_VERSIONS_SHOWN).map(|mark| their_lines(mark, &file.wording)));
    if marks.len() > MOST_VERSIONS_SHOWN {
        parts.push(format!("and {} more", marks.len() - MOST_VERSIONS_SHOWN));
    }
    let text = parts.join("\n\n");
    let contents = if knows_markdown {
        let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
        let fence = "`".repeat(longest_run.max(2) + 1);
        json!({"kind": "markdown", "value": format!("{fence}text\n{text}\n{fence}")})
    } else {
        json!({"kind": "plaintext", "value": text})
    };
    Some(json!({"contents": contents, "range": span}))
}

/// Formats their version of some lines, under who wrote it and in which commit.
fn their_lines(Marked { version, change, .. }: &Marked<'_>, wording: &Wording) -> String {
    let commit = match &version.commit {
        Some((subject, at)) => {
            format!("{}, {} ago", quoted(&shortened(subject, LONGEST_LINE)), span(wording.now - *at.min(&wording.now)))
        }
        None => "not committed yet".to_owned(),
    };
    let mut lines = vec![title(&version.whose, wording), commit];
    let shown = change.text.iter().take(MOST_LINES_SHOWN);
    lines.extend(shown.map(|line| format!("| {}", safe(&shortened(line, LONGEST_LINE)))));
    if change.text.len() > MOST_LINES_SHOWN {
        lines.push(format!("and {}", count(change.text.len() - MOST_LINES_SHOWN, "more line")));
    }
    if change.text.is_empty() {
        lines.push("They delete these lines.".to_owned());
    }
    lines.join("\n")
}

/// Describes the branch's reservation for a status bar, with a short label and a sentence.
pub fn status(file: &OpenFile) -> Value {
    let Some(row @ Row { tip, wording }) = &file.own_reservation else {
        return json!({"state": "none", "label": "not reserved", "detail": "This branch has no reservation."});
    };
    let record = &tip.record;
    let (label, detail) = match row.state() {
        State::Live => (
            format!("{record} until {}", wording.audience.time(tip.liveness(wording.now).expiry, wording.now)),
            format!("{record} is reserved {}, with {}.", wording.until(tip), count(tip.footprint().len(), "path")),
        ),
        State::Released => (format!("{record} merged"), format!("The work for {record} has been merged.")),
        State::Expired | State::Unreadable => {
            (format!("{record} expired"), format!("Your reservation expired {}.", wording.ended(tip)))
        }
    };
    json!({"state": row.state(), "label": label, "detail": detail})
}
