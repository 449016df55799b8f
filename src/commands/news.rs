//! Looking for news, and telling it once. A push, `reserve`, the edit hook and the editor all come through here.

use std::path::PathBuf;

use chrono::Utc;

use super::context::Context;
use crate::error::{Error, Result};
use crate::git::Remote;
use crate::last_fetch::history;
use crate::messages::{Event, Wording};
use crate::rules::news::Fact;
use crate::sys::stamp::{Stamp, Watch};
use crate::work::{CurrentBranch, Look, MergeCheck, NameLookup, Snapshot, WorkList, take_stamps};
use crate::workspace::{Checkout, NewsFile};

/// The most files that are watched for one listener. A change to any other is noticed once it is committed.
const MOST_WATCHED: usize = 2000;

/// What one listener is to be told.
pub struct News {
    pub facts: Vec<Fact>,
    /// Why some work was not looked at.
    pub problems: Vec<Error>,
    pub wording: Wording,
    /// The files that our work changes, if they had to be read.
    own_files: Vec<String>,
}

/// Who is told the news, and whether they hear a fact more than once.
#[derive(Clone, Copy)]
pub enum Hearing<'h> {
    /// The listener with this file hears only what is new to them.
    Once(&'h NewsFile),
    /// Somebody has asked, and hears every fact. If they have a file, they are not told again unasked.
    Everything(Option<&'h NewsFile>),
}

impl News {
    /// Finds the news on the snapshot's branch, and notes that it has been told.
    pub fn of(context: &Context<'_>, snapshot: &Snapshot<'_>, look: Look<'_>, hearing: Hearing<'_>) -> Result<Self> {
        let needs_list = !look.is_narrow || !snapshot.reserved_by_others(look.pushed_files)?.is_empty();
        let work = needs_list.then(|| snapshot.work()).transpose()?;
        let findings = snapshot.findings(work.as_ref(), look)?;
        let branch = snapshot.branch.branch.as_deref().filter(|name| !name.is_empty());
        let note = |file: &NewsFile| {
            // The usual look finds nothing, and has nothing to forget.
            if findings.facts.is_empty() && !file.0.exists() {
                return Vec::new();
            }
            let former = branch.iter().flat_map(|name| snapshot.checkout.repo.former_names(name));
            let names: Vec<String> = branch.map(str::to_owned).into_iter().chain(former).collect();
            file.change(|memory| memory.heard.note(&names, &findings, snapshot.now))
        };
        let mut facts: Vec<Fact> = match hearing {
            Hearing::Once(file) => {
                let is_news = note(file);
                findings.facts.into_iter().zip(is_news).filter(|(_, is_news)| *is_news).map(|(fact, _)| fact).collect()
            }
            Hearing::Everything(file) => {
                file.map(note);
                findings.facts
            }
        };
        // The news has been noted as told, so it must get out even without its lines.
        if let Some(Err(cause)) = work.as_ref().map(|work| work.read_places(&mut facts, look.how)) {
            tracing::debug!("the lines that collide were not read: {cause}");
        }
        Ok(Self {
            facts,
            problems: work.iter().flat_map(WorkList::problems).collect(),
            own_files: work.iter().flat_map(WorkList::own_files_if_read).collect(),
            wording: context.wording(snapshot)?,
        })
    }

    /// Puts the news into warnings. The conflicts share one, and so does the work that was not compared.
    pub fn events(self) -> Vec<Event> {
        let mut events: Vec<Event> = self.problems.into_iter().map(Event::NotChecked).collect();
        let mut conflicts = Vec::new();
        let mut not_compared = Vec::new();
        for fact in self.facts {
            let wording = self.wording.clone();
            match fact {
                Fact::Conflict(conflict) => conflicts.push(*conflict),
                Fact::NotCompared(other) => not_compared.push(*other),
                Fact::TicketOnBranch(record, branch) => events.push(Event::TicketInFlight(record, branch, wording)),
                Fact::TicketReserved(tip) => events.push(Event::TicketReserved(tip, wording)),
                Fact::Lost(loss, tip) => events.push(Event::Lost(loss, tip, wording)),
                Fact::Reserved(found) => events.push(Event::PushesReserved(found, wording)),
            }
        }
        events.extend((!not_compared.is_empty()).then(|| Event::NotCompared(not_compared, self.wording.clone())));
        events.extend((!conflicts.is_empty()).then(|| Event::Conflicts(conflicts, self.wording)));
        events
    }
}

/// Finds the news on the checked-out work, for a listener that asks very often. It looks only if something has happened
/// since its last look, and otherwise returns `None` and starts no process.
///
/// `files` are being edited. Those that are `contested` are changed by other work too, so that any edit of them may
/// begin a conflict.
pub(super) fn news_if_changed(
    context: &Context<'_>,
    file: &NewsFile,
    files: &[&str],
    contested: &[&str],
) -> Result<Option<News>> {
    let checkout = context.checkout()?;
    let git_dir = &checkout.repo.common_dir;
    let stamps_of = |paths: &[PathBuf]| Vec::from_iter(paths.iter().map(|path| Stamp::take(git_dir, path)));
    let mut edited = in_other_worktrees(checkout, files)?;
    edited.extend(contested.iter().map(|file| checkout.top.join(file)));
    let state = describe_own_tickets(checkout)?;
    let (last_state, mut last_watch) = file.read().last_look.unwrap_or_default();
    if last_state == state && !last_watch.has_changed(git_dir) {
        if last_watch.add(stamps_of(&edited)) {
            file.change(|memory| memory.last_look.as_mut().map(|(_, watch)| watch.add(stamps_of(&edited))));
        }
        return Ok(None);
    }

    // The stamps are taken first, so that a change in the meantime makes the next call look again.
    let mut watch = Watch::default();
    watch.add(take_stamps(checkout)?);
    watch.add(Stamp::of_directories(git_dir, "refs/heads".as_ref(), None));
    watch.add(stamps_of(&Vec::from_iter(checkout.repo.git_dirs().iter().map(|dir| dir.join("HEAD")))));
    watch.add(stamps_of(&edited));
    watch.add(stamps_of(&Vec::from_iter(last_watch.paths().take(MOST_WATCHED).map(PathBuf::from))));
    let snapshot = context.snapshot(MergeCheck::Held, NameLookup::IfKnown)?;
    let news = News::of(context, &snapshot, Look::default(), Hearing::Once(file))?;
    watch.add(stamps_of(&in_other_worktrees(checkout, &news.own_files)?));
    file.change(|memory| {
        // Another hook may have added its own files meanwhile.
        let added = memory.last_look.iter().flat_map(|(_, other)| other.paths()).skip(last_watch.paths().count());
        watch.add(stamps_of(&Vec::from_iter(added.map(PathBuf::from))));
        memory.last_look = Some((state, watch));
    });
    Ok(Some(news))
}

/// Returns where each of `files` is in each of the clone's other worktrees.
fn in_other_worktrees(checkout: &Checkout, files: &[impl AsRef<str>]) -> Result<Vec<PathBuf>> {
    if checkout.repo.git_dirs().len() == 1 {
        return Ok(Vec::new());
    }
    let tops = checkout.other_worktrees()?;
    let paths = files.iter().flat_map(|file| tops.iter().map(|(top, _)| top.join(file.as_ref())));
    Ok(paths.take(MOST_WATCHED).collect())
}

/// Says who holds each of the tickets that the checked-out work is for. A mere renewal does not change the text.
fn describe_own_tickets(checkout: &Checkout) -> Result<String> {
    let branch = CurrentBranch::of(checkout)?;
    let mut records = branch.reserved_records()?;
    let id_rules = checkout.id_rules()?;
    records.extend(branch.branch.as_ref().and_then(|name| id_rules.record_of(name)));
    let copy = checkout.state.copy_key()?;
    let mut text = format!("{:?}", branch.branch);
    for record in records {
        let Some(commit) = checkout.repo.resolve(&checkout.remote()?.tracking(&Remote::branch(&record)))? else {
            continue;
        };
        let tip = history::read_one(&checkout.repo, &record, commit)?;
        let is_own = tip.claim().is_some_and(|claim| Some(&claim.copy) == copy.as_ref());
        if !(is_own && tip.is_live(Utc::now())) {
            text +=
                &format!(" {record} {:?} {:?}", tip.claim().map(|claim| claim.holder.as_str()), tip.state(Utc::now()));
        }
    }
    Ok(text)
}
