//! The commit by which a lane finishes its record once it is merged.

use std::collections::BTreeSet;

use super::stored::Lane;
use super::{Lanes, worktree};
use crate::claim::data::closing::Tracker;
use crate::claim::data::record::{RecordId, RecordKind, canonical};
use crate::claim::data::view::LedgerFile;
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::ledger::document::Document;
use crate::ledger::finishing::{Move, relinked, with_field};
use crate::local::FILE_LIMIT;
use crate::object::ObjectId;
use crate::report::Event;
use crate::text::{escaped, excerpt};
use crate::view::{DefaultBranch, LedgerDir, SPECS};

/// How the last line of the commit that moves a record starts.
pub(super) const OUR_TRAILER: &str = "Assisted-by: abcd:v";

/// What closes a record that has no ledger file. Such an issue's number is the forge's.
pub(super) fn closing_words(record: &RecordId) -> String {
    match record.kind() {
        RecordKind::Issue => format!("Fixes #{}", record.number()),
        RecordKind::Ticket => format!("Fixes {record}"),
        _ => format!("Resolves: {record}"),
    }
}

/// What a person says of the work as it lands. The record's own fields go before these, and these before the defaults.
#[derive(Default)]
pub struct Finish {
    pub resolution: Option<String>,
    pub impact: Option<String>,
}

/// Text of somebody else's, on one line, unless it would close an issue from a commit or a pull request.
pub(super) fn harmless(text: &str) -> Option<String> {
    let closes_nothing = Tracker::default().closed_by(text).iter().all(|closed| closed.kind() == RecordKind::Ticket);
    closes_nothing.then(|| escaped(text, &[]))
}

impl Lanes<'_> {
    /// Makes that commit unless the lane has it. Returns the lane's head, with nothing unsaved.
    pub(super) fn resolve_record(&self, lane: &mut Lane, repo: &Repo, finish: &Finish) -> Result<ObjectId> {
        let (record, head, state) = (lane.record.clone(), worktree::head(lane, repo)?, &self.checkout().state);
        let (default_branch, tree) = (DefaultBranch::require(self.checkout())?, repo.head_tree()?);
        let subject = repo.first_subject(head, default_branch.commit)?;
        let Some((file, ledger_dir)) = LedgerDir::file_of(repo, tree, &record)?.zip(LedgerDir::of(&record)) else {
            return self.close_by_words(lane, repo, &default_branch, subject.as_deref());
        };
        let folder = ledger_dir.terminal[0];
        // Whoever set it aside as wontfix or superseded has said all that is needed.
        if file.terminal && file.status != folder {
            return worktree::settled_head(lane, repo);
        }
        self.unstage(lane, repo, &file)?;
        worktree::settled_head(lane, repo)?;
        let original = repo.file_in(tree, &file.path)?;
        let document = Document::parse(&original);
        let resolution = finish.resolution.as_deref().or(subject.as_deref()).unwrap_or("Closed with no change.");
        let (resolution, impact) = (
            serde_json::json!(escaped(resolution, &[])).to_string(),
            if record.is_issue() { "fix" } else { "additive" },
        );
        let mut fields = vec![("impact", finish.impact.as_deref().unwrap_or(impact), &finish.impact)];
        fields.extend(record.is_issue().then_some(("resolution", resolution.as_str(), &finish.resolution)));
        let mut content = original.clone();
        for (key, value, given) in fields {
            if given.is_some() && document.text(key).is_ok_and(|own| own.is_some() && own != given.as_deref()) {
                self.tell(Event::FieldStands(key));
            }
            content = with_field(&content, key, value);
        }
        let files = finished_files(repo, tree, &default_branch, &record, (&file, content))?;
        let finished = if files.is_empty() { tree } else { repo.tree_with(tree, &files)? };
        if finished != tree {
            lane.staged = Some(finished);
            lane.save(state)?;
            repo.stage_tree(head, finished)?;
            let (usual, title) = (format!("Move {record} to {folder}"), document.title(record.is_issue()));
            let trailer = &format!("{OUR_TRAILER}{}", env!("CARGO_PKG_VERSION"));
            let committed = self.commit(lane, repo, &usual, [title.as_deref(), subject.as_deref()], trailer);
            self.unstage(lane, repo, &file)?;
            committed?;
            self.log(lane, Event::CommittedMove { record, folder });
        }
        worktree::settled_head(lane, repo)
    }

    /// Takes back what a try that was cut short has staged, if the index is still just that.
    fn unstage(&self, lane: &mut Lane, repo: &Repo, file: &LedgerFile) -> Result<()> {
        let (tree, Ok(index)) = (repo.head_tree()?, repo.index_tree()) else { return Ok(()) };
        // 0.1.0 staged a bare move, and did not note it.
        let bare_move = || {
            let to = moved(&file.path, LedgerDir::of(&lane.record)?.terminal[0]);
            repo.tree_with(tree, &[(file.path.clone(), to, repo.file_in(tree, &file.path).ok()?)]).ok()
        };
        if index != tree && (Some(index) == lane.staged || Some(index) == bare_move()) {
            repo.stage_tree(index, tree)?;
        }
        lane.staged = None;
        lane.save(&self.checkout().state)
    }

    fn close_by_words(
        &self,
        lane: &mut Lane,
        repo: &Repo,
        default_branch: &DefaultBranch,
        subject: Option<&str>,
    ) -> Result<ObjectId> {
        let (record, head) = (lane.record.clone(), worktree::settled_head(lane, repo)?);
        // Closing words would not finish it, and would close the forge's issue of that number.
        if LedgerDir::file_of(repo, default_branch.tree, &record)?.is_some() {
            return Err(Error::new(
                Code::Lane,
                format!("{record} has a ledger file on {default_branch} that the lane lacks"),
                format!("run `git merge {default_branch}` in the lane, or restore the file, then land again"),
            ));
        }
        let (messages, words) = (repo.messages(head, default_branch.commit)?, closing_words(&record));
        if !self.checkout().tracker()?.closed_by(&messages).contains(&record)
            && !messages.lines().any(|line| line == words)
        {
            self.commit(lane, repo, &format!("Finish {record}"), [None, subject], &words)?;
            self.log(lane, Event::CommittedClosingWords(words));
        }
        worktree::settled_head(lane, repo)
    }

    /// Commits the index under `abcd.landMessage`, or the `usual` words, and a last paragraph.
    fn commit(
        &self,
        lane: &Lane,
        repo: &Repo,
        usual: &str,
        [title, subject]: [Option<&str>; 2],
        ending: &str,
    ) -> Result<()> {
        let (record, template) = (&lane.record, self.checkout().settings()?.land_message.get()?);
        let [title, subject] = [title.or(subject), subject.or(title)]
            .map(|text| text.and_then(harmless).unwrap_or_else(|| format!("finish {record}")));
        let message = template.map_or_else(|| usual.to_owned(), |template| template.filled(record, &title, &subject));
        // The identity is the one that reserves, because git's own may be a machine's, or made up from the host's name.
        repo.commit_index(self.session.authorship(), &format!("{message}\n\n{ending}\n")).map_err(|cause| Error {
            hint: format!(
                "if a hook refused the message {}, set abcd.landMessage, as in `git config abcd.landMessage 'chore: finish {{record}}'`; otherwise {}",
                excerpt(&message),
                cause.hint
            ),
            ..cause
        })
    }
}

/// The same name in another folder.
fn moved(path: &str, folder: &str) -> String {
    let mut parts = path.rsplitn(3, '/');
    let name = parts.next().unwrap_or_default();
    format!("{}/{folder}/{name}", parts.last().unwrap_or_default())
}

/// The intent's spec, in any folder of `tree`.
fn spec_of(repo: &Repo, tree: ObjectId, record: &RecordId, intent: &Document) -> Result<Option<LedgerFile>> {
    let named = intent.text("spec_id").ok().flatten().and_then(|id| canonical(&id.to_lowercase(), SPECS.kind));
    for (id, file) in
        SPECS.files(repo, tree, None)?.into_iter().filter(|(id, _)| named.as_ref().is_none_or(|named| named == id))
    {
        let Some(bytes) = repo.object(file.blob, FILE_LIMIT)?.and_then(|object| object.data) else { continue };
        let spec = Document::parse(&bytes);
        let intents = Vec::from_iter(
            spec.list("intent").unwrap_or_default().iter().map(|id| RecordId::parse_in_ledger(&id.to_lowercase())),
        );
        // One that other intents share stays open for them.
        if intents.iter().all(|intent| intent.as_ref() == Some(record)) && (!intents.is_empty() || named == Some(id)) {
            return Ok(Some(file));
        }
    }
    Ok(None)
}

/// Each file that finishing the record changes: its path, its new path, and its content.
fn finished_files(
    repo: &Repo,
    tree: ObjectId,
    default_branch: &DefaultBranch,
    record: &RecordId,
    (file, content): (&LedgerFile, Vec<u8>),
) -> Result<Vec<(String, String, Vec<u8>)>> {
    let spec = if record.is_issue() { None } else { spec_of(repo, tree, record, &Document::parse(&content))? };
    let (mut moves, mut arrived): (Vec<Move>, Vec<Move>) = Default::default();
    for (file, dir) in
        LedgerDir::of(record).map(|dir| (file, dir)).into_iter().chain(spec.as_ref().map(|spec| (spec, &SPECS)))
    {
        if !file.terminal {
            moves.push((file.path.clone(), moved(&file.path, dir.terminal[0])));
            continue;
        }
        // The worker has moved it, and may have left the links to it behind.
        let mut earlier = dir.open.iter().map(|folder| moved(&file.path, folder));
        arrived.extend(
            earlier
                .find(|path| repo.find(default_branch.tree, path).is_ok_and(|found| found.is_some()))
                .map(|old| (old, file.path.clone())),
        );
    }
    let all = [&moves[..], &arrived].concat();
    let names = Vec::from_iter(all.iter().filter_map(|(from, _)| from.rsplit('/').next()));
    let linking = if names.is_empty() { Vec::new() } else { repo.markdown_with(tree, &names)? };
    let paths = BTreeSet::from_iter(
        linking.into_iter().chain(moves.iter().map(|(from, _)| from.clone())).chain([file.path.clone()]),
    );
    let (mut files, exists) = (Vec::new(), |path: &str| repo.find(tree, path).is_ok_and(|found| found.is_some()));
    for path in paths {
        let old = repo.file_in(tree, &path)?;
        let new = relinked(if path == file.path { &content } else { &old }, &path, &all, &exists);
        let to = moves.iter().find(|(from, _)| *from == path).map_or(&path, |(_, to)| to).clone();
        files.extend((new != old || to != path).then_some((path, to, new)));
    }
    Ok(files)
}
