//! Looking for news, and telling it once. A push, `reserve`, the edit hook and the editor all come through here.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use chrono::Utc;

use super::context::Context;
use crate::error::{Code, Error, Result};
use crate::git::Remote;
use crate::last_fetch::history;
use crate::messages::{Event, Wording};
use crate::rules::news::{Fact, Findings};
use crate::sys::stamp::{Stamp, Watch};
use crate::work::{CurrentBranch, Look, Snapshot, WorkList, take_stamps};
use crate::workspace::{Checkout, Memory, NewsFile};

/// The most files that are watched for one listener. A change to any other is noticed once it is committed.
const MOST_WATCHED: usize = 2000;
/// How long one look for an agent or an editor spends on other work that it has not read before.
const READING_TIME: Duration = Duration::from_millis(300);

/// What one listener is to be told.
pub struct News {
    pub facts: Vec<Fact>,
    /// Why some work was not looked at.
    pub problems: Vec<Error>,
    pub wording: Wording,
    /// Whether there is more to read before duplicates can be told.
    is_unfinished: bool,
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
        Self::among(context, snapshot, work.as_ref(), look, hearing)
    }

    fn among<'a>(
        context: &Context<'_>,
        snapshot: &Snapshot<'a>,
        work: Option<&WorkList<'a>>,
        look: Look<'_>,
        hearing: Hearing<'_>,
    ) -> Result<Self> {
        let findings = snapshot.findings(work, look)?;
        let note = |file: &NewsFile| note_findings(snapshot, file, &findings);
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
        if let Some(Err(cause)) = work.map(|work| work.read_places(&mut facts, look.how)) {
            tracing::debug!("the lines that collide were not read: {cause}");
        }
        let unsearched = findings.search_failure.map(|why| {
            Error::new(Code::Git, format!("duplicate work was not looked for: {why}"), "`git abcd similar` tries again")
        });
        Ok(Self {
            facts,
            is_unfinished: findings.is_unfinished,
            problems: work.into_iter().flat_map(WorkList::problems).chain(unsearched).collect(),
            wording: context.wording(snapshot)?,
        })
    }

    /// Notes that a listener has been told these facts in some other way.
    pub(super) fn note_as_told(snapshot: &Snapshot<'_>, file: &NewsFile, facts: Vec<Fact>) {
        note_findings(snapshot, file, &Findings { facts, ..Findings::default() });
    }

    /// Puts the news into warnings. The conflicts share one, and so do the duplicates and the work that was not compared.
    pub fn events(self) -> Vec<Event> {
        let mut events: Vec<Event> = self.problems.into_iter().map(Event::NotChecked).collect();
        let mut conflicts = Vec::new();
        let mut not_compared = Vec::new();
        let mut duplicates = Vec::new();
        for fact in self.facts {
            let wording = self.wording.clone();
            match fact {
                Fact::Conflict(conflict) => conflicts.push(*conflict),
                Fact::Duplicate(found) => duplicates.push(*found),
                Fact::NotCompared(other) => not_compared.push(*other),
                Fact::TicketOnBranch(record, branch) => events.push(Event::TicketInFlight(record, branch, wording)),
                Fact::TicketReserved(tip) => events.push(Event::TicketReserved(tip, wording)),
                Fact::Lost(loss, tip) => events.push(Event::Lost(loss, tip, wording)),
                Fact::Waiter(wait) => events.push(Event::Waits(wording.waiter(&wait))),
                Fact::Circle(waits, top) => events.push(Event::Waits(wording.circle(&waits, &top))),
                Fact::Reserved(found) => events.push(Event::PushesReserved(found, wording)),
            }
        }
        events.extend((!not_compared.is_empty()).then(|| Event::NotCompared(not_compared, self.wording.clone())));
        events.extend((!duplicates.is_empty()).then(|| Event::Duplicates(duplicates, self.wording.clone())));
        events.extend((!conflicts.is_empty()).then(|| Event::Conflicts(conflicts, self.wording)));
        events
    }
}

/// Notes in `file` what a look at the snapshot's branch has found, and says for each fact whether it is news.
fn note_findings(snapshot: &Snapshot<'_>, file: &NewsFile, findings: &Findings) -> Vec<bool> {
    // The usual look finds nothing, and has nothing to forget.
    if findings.facts.is_empty() && !file.0.exists() {
        return Vec::new();
    }
    let branch = snapshot.branch.branch.as_deref().filter(|name| !name.is_empty());
    let former = branch.iter().flat_map(|name| snapshot.checkout.repo.former_names(name));
    let names: Vec<String> = branch.map(str::to_owned).into_iter().chain(former).collect();
    file.change(|memory| memory.heard.note(&names, findings, snapshot.now))
}

/// A look for news that is due, for a listener that asks very often.
pub(super) struct Lookout {
    file: NewsFile,
    /// The files that the listener has edited so far.
    pub files: BTreeSet<String>,
    state: String,
    watch: Watch,
    /// How many paths were watched before.
    watched_before: usize,
}

impl Lookout {
    /// Prepares a look if something has happened since the listener's last. Finding that out starts no process.
    ///
    /// `files` are being edited. Those that are `contested` are changed by other work too, so that any edit of them may
    /// have begun a conflict.
    pub fn if_due(checkout: &Checkout, file: NewsFile, files: &[String], contested: Vec<&str>) -> Result<Option<Self>> {
        let git_dir = &checkout.repo.common_dir;
        let own: Vec<PathBuf> = contested.iter().map(|file| checkout.top.join(file)).collect();
        let state = describe_own_tickets(checkout)?;
        let Memory { last_look, files: mut edited, .. } = file.read();
        let (last_state, mut last_watch) = last_look.unwrap_or_default();
        let watched_before = last_watch.paths().count();
        let new_files =
            Vec::from_iter(files.iter().filter(|file| edited.len() < MOST_WATCHED && edited.insert((*file).clone())));
        let elsewhere = || stamps_of(checkout, in_other_worktrees(checkout, &new_files));
        if last_state == state && !last_watch.has_changed(git_dir) && !last_watch.add(stamps_of(checkout, own.clone()))
        {
            if !new_files.is_empty() {
                file.change(|memory| {
                    memory.files.extend(edited);
                    memory.last_look.as_mut().map(|(_, watch)| watch.add(elsewhere()))
                });
            }
            return Ok(None);
        }

        // The stamps are taken first, so that a change in the meantime makes the next call look again.
        let mut watch = Watch::default();
        watch.add(take_stamps(checkout)?);
        watch.add(Stamp::of_directories(git_dir, "refs/heads".as_ref(), None));
        let heads = checkout.repo.git_dirs().into_iter().map(|dir| dir.join("HEAD"));
        watch.add(stamps_of(checkout, heads.chain(own).chain([checkout.waits_dir()])));
        watch.add(elsewhere());
        watch.add(stamps_of(checkout, last_watch.paths().take(MOST_WATCHED).map(PathBuf::from)));
        Ok(Some(Self { file, files: edited, state, watch, watched_before }))
    }

    /// Finds the news on the checked-out work, and notes what it was found from.
    pub fn report<'a>(self, context: &Context<'_>, snapshot: &Snapshot<'a>, work: &WorkList<'a>) -> Result<News> {
        let Self { file, files, state, mut watch, watched_before } = self;
        let checkout = snapshot.checkout;
        let look = Look { patience: Some(READING_TIME), ..Look::default() };
        let news = News::among(context, snapshot, Some(work), look, Hearing::Once(&file))?;
        watch.add(stamps_of(checkout, in_other_worktrees(checkout, &work.own_files())));
        watch.add(stamps_of(checkout, work.focus.iter().flatten().map(|file| checkout.top.join(file))));
        file.change(|memory| {
            // Another hook may have added its own files meanwhile.
            let added = memory.last_look.iter().flat_map(|(_, other)| other.paths()).skip(watched_before);
            watch.add(stamps_of(checkout, added.map(PathBuf::from)));
            memory.last_look = (!news.is_unfinished).then_some((state, watch));
            memory.files.extend(files);
        });
        Ok(news)
    }
}

fn stamps_of(checkout: &Checkout, paths: impl IntoIterator<Item = PathBuf>) -> Vec<Stamp> {
    paths.into_iter().map(|path| Stamp::take(&checkout.repo.common_dir, &path)).collect()
}

/// Returns where each of `files` is in each of the clone's other worktrees.
fn in_other_worktrees(checkout: &Checkout, files: &[impl AsRef<str>]) -> Vec<PathBuf> {
    let tops = checkout.other_tops();
    files.iter().flat_map(|file| tops.iter().map(|top| top.join(file.as_ref()))).take(MOST_WATCHED).collect()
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
