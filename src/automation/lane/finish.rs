//! Making a lane's last commit, which finishes its record once it is merged.
//!
//! If the record has a ledger file, the commit fills in that file and moves it, for example from `open/` to
//! `resolved/`. Otherwise the commit is empty, and its message has *closing words* such as `Fixes #7`.

use super::Lanes;
use super::ledger_move::{files_to_change, in_folder};
use super::stored::Lane;
use super::worktree;
use crate::automation::ledger::document::Document;
use crate::automation::ledger::finishing::with_field;
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::last_fetch::{DefaultBranch, LedgerDir};
use crate::messages::Event;
use crate::object::ObjectId;
use crate::rules::data::closing::Tracker;
use crate::rules::data::record::{RecordId, RecordKind};
use crate::rules::data::view::LedgerFile;
use crate::text::{escaped, excerpt};

/// The start of the trailer that ends our commit that moves a ledger file. The version of git-abcd follows it.
pub(super) const TRAILER_PREFIX: &str = "Assisted-by: abcd:v";

/// What the user says about the work when landing it, with `--resolution` and `--impact`.
///
/// A value that is already in the record's file takes priority over these, and these take priority over the defaults.
#[derive(Default)]
pub struct FinishOptions {
    pub resolution: Option<String>,
    pub impact: Option<String>,
}

/// The parts from which the message of the finishing commit is built.
struct MessageParts<'a> {
    /// The text to use if `abcd.landMessage` is not set.
    default: String,
    /// The record's title, for `{title}` in `abcd.landMessage`.
    title: Option<&'a str>,
    /// The subject of the lane's first commit, for `{subject}` in `abcd.landMessage`.
    subject: Option<&'a str>,
    /// The trailer or the closing words, which always come last.
    last_paragraph: &'a str,
}

/// Returns the words that close a record that has no ledger file. The number of such an issue is the forge's, so
/// `iss-7` gives `Fixes #7`.
pub(super) fn closing_words(record: &RecordId) -> String {
    match record.kind() {
        RecordKind::Issue => format!("Fixes #{}", record.number()),
        RecordKind::Ticket => format!("Fixes {record}"),
        _ => format!("Resolves: {record}"),
    }
}

/// Escapes somebody else's text to one line, for use in a commit message or a pull request. Returns `None` if the text
/// would close an issue from there, as the title "Revert the change that fixes #12" would.
pub(super) fn safe_for_message(text: &str) -> Option<String> {
    let closed = Tracker::default().closed_by(text);
    if closed.iter().any(|record| record.kind() != RecordKind::Ticket) {
        return None;
    }
    Some(escaped(text, &[]))
}

impl Lanes<'_> {
    /// Makes the commit that finishes the lane's record, unless the lane has it already. Returns the lane's head. Fails
    /// if the worktree has uncommitted changes.
    pub(super) fn finish_record(&self, lane: &mut Lane, repo: &Repo, finish: &FinishOptions) -> Result<ObjectId> {
        let record = lane.record.clone();
        let head = worktree::branch_head(lane, repo)?;
        let default_branch = DefaultBranch::require(self.checkout())?;
        let tree = repo.head_tree()?;
        let subject = repo.first_subject(head, default_branch.commit)?;
        let subject = subject.as_deref();

        let file = LedgerDir::file_of(repo, tree, &record)?;
        let Some((file, ledger_dir)) = file.zip(LedgerDir::of(&record)) else {
            return self.commit_closing_words(lane, repo, &default_branch, subject);
        };
        let folder = ledger_dir.terminal[0];
        // Whoever moved the file to `wontfix/` or `superseded/` has said all that is needed.
        if file.terminal && file.status != folder {
            return worktree::clean_head(lane, repo);
        }
        self.unstage_unfinished_move(lane, repo, &file)?;
        worktree::clean_head(lane, repo)?;

        let original = repo.file_in(tree, &file.path)?;
        let document = Document::parse(&original);
        self.warn_of_ignored_options(&record, &document, finish);
        let content = with_finishing_fields(&record, &original, finish, subject);
        let changes = files_to_change(repo, tree, &default_branch, &record, &file, &content)?;
        let finished_tree = if changes.is_empty() { tree } else { repo.tree_with(tree, &changes)? };
        if finished_tree == tree {
            return worktree::clean_head(lane, repo);
        }

        // The tree is saved before it is staged, so that the next landing can unstage it after a crash.
        lane.staged = Some(finished_tree);
        self.save(lane)?;
        repo.stage_tree(head, finished_tree)?;
        let title = document.title(record.is_issue());
        let trailer = format!("{TRAILER_PREFIX}{}", env!("CARGO_PKG_VERSION"));
        let message = MessageParts {
            default: format!("Move {record} to {folder}"),
            title: title.as_deref(),
            subject,
            last_paragraph: &trailer,
        };
        let committed = self.commit_index(&record, repo, message);
        // If a hook refused the commit, this leaves the worktree as it was.
        self.unstage_unfinished_move(lane, repo, &file)?;
        committed?;
        self.log(lane, Event::CommittedMove { record, folder });
        worktree::clean_head(lane, repo)
    }

    /// Warns about each of `--impact` and `--resolution` that has no effect, because the file has another value.
    fn warn_of_ignored_options(&self, record: &RecordId, document: &Document, finish: &FinishOptions) {
        let warn_if_ignored = |key: &'static str, given: Option<&str>| {
            if let Some(given) = given
                && let Ok(Some(existing)) = document.text(key)
                && existing != given
            {
                self.tell(Event::FieldStands(key));
            }
        };
        warn_if_ignored("impact", finish.impact.as_deref());
        if record.is_issue() {
            warn_if_ignored("resolution", finish.resolution.as_deref());
        }
    }

    /// Undoes a move of the ledger file that a landing staged and never committed. If anybody has staged anything else
    /// since, the index is left alone.
    fn unstage_unfinished_move(&self, lane: &mut Lane, repo: &Repo, file: &LedgerFile) -> Result<()> {
        let tree = repo.head_tree()?;
        let Ok(index) = repo.index_tree() else { return Ok(()) };
        // Version 0.1.0 stages only the move itself, and does not set `staged`.
        let was_staged_by_us = index != tree
            && (lane.staged == Some(index) || tree_with_bare_move(repo, tree, &lane.record, file) == Some(index));
        if was_staged_by_us {
            repo.stage_tree(index, tree)?;
        }
        lane.staged = None;
        self.save(lane)
    }

    /// Makes an empty commit with the record's closing words, unless one of the lane's commits closes the record
    /// already. Returns the lane's head.
    fn commit_closing_words(
        &self,
        lane: &mut Lane,
        repo: &Repo,
        default_branch: &DefaultBranch,
        subject: Option<&str>,
    ) -> Result<ObjectId> {
        let record = lane.record.clone();
        let head = worktree::clean_head(lane, repo)?;
        // Closing words would not finish a record in the ledger, and would close the forge's issue of that number.
        if LedgerDir::file_of(repo, default_branch.tree, &record)?.is_some() {
            return Err(Error::new(
                Code::Lane,
                format!("{record} has a ledger file on {default_branch} that the lane lacks"),
                format!("run `git merge {default_branch}` in the lane, or restore the file, then land again"),
            ));
        }
        let messages = repo.messages(head, default_branch.commit)?;
        let words = closing_words(&record);
        let is_closed = self.checkout().tracker()?.closed_by(&messages).contains(&record)
            || messages.lines().any(|line| line == words);
        if !is_closed {
            let message =
                MessageParts { default: format!("Finish {record}"), title: None, subject, last_paragraph: &words };
            self.commit_index(&record, repo, message)?;
            self.log(lane, Event::CommittedClosingWords(words));
        }
        worktree::clean_head(lane, repo)
    }

    /// Commits the index. The message follows `abcd.landMessage` if that is set.
    fn commit_index(&self, record: &RecordId, repo: &Repo, parts: MessageParts<'_>) -> Result<()> {
        let message = match self.checkout().settings()?.land_message.get()? {
            Some(template) => {
                let safe =
                    |text: Option<&str>| text.and_then(safe_for_message).unwrap_or_else(|| format!("finish {record}"));
                let title = safe(parts.title.or(parts.subject));
                let subject = safe(parts.subject.or(parts.title));
                template.filled(record, &title, &subject)
            }
            None => parts.default,
        };
        let full_message = format!("{message}\n\n{}\n", parts.last_paragraph);
        // The commit uses the identity that reserves. Git's own may be a machine's, or made up from the host's name.
        repo.commit_index(self.session.authorship(), &full_message).map_err(|cause| Error {
            hint: format!(
                "if a hook refused the message {}, set abcd.landMessage, as in `git config abcd.landMessage 'chore: finish {{record}}'`; otherwise {}",
                excerpt(&message),
                cause.hint
            ),
            ..cause
        })
    }
}

/// Returns the record's file with an `impact` field, and for an issue also a `resolution` field. A field that has a
/// value keeps it. `subject` is the subject of the lane's first commit, which is the default resolution.
fn with_finishing_fields(record: &RecordId, original: &[u8], finish: &FinishOptions, subject: Option<&str>) -> Vec<u8> {
    let default_impact = if record.is_issue() { "fix" } else { "additive" };
    let content = with_field(original, "impact", finish.impact.as_deref().unwrap_or(default_impact));
    if !record.is_issue() {
        return content;
    }
    let resolution = finish.resolution.as_deref().or(subject).unwrap_or("Closed with no change.");
    // A JSON string is also a valid quoted YAML string.
    let as_yaml = serde_json::json!(escaped(resolution, &[])).to_string();
    with_field(&content, "resolution", &as_yaml)
}

/// Returns `tree` with the record's file moved to the folder for landed work, and nothing else changed.
fn tree_with_bare_move(repo: &Repo, tree: ObjectId, record: &RecordId, file: &LedgerFile) -> Option<ObjectId> {
    let new_path = in_folder(&file.path, LedgerDir::of(record)?.terminal[0]);
    let content = repo.file_in(tree, &file.path).ok()?;
    repo.tree_with(tree, &[(file.path.clone(), new_path, content)]).ok()
}
