//! The edit hook's decision: whether an agent may make an edit, and what it should be told.
//!
//! `ruling` judges an edit from the disk alone. Under `abcd.edits = reserve`, `reserving` then adds its files to the
//! branch's reservation, and the edit is judged again by what that has fetched. `waiting` keeps track of the edits that
//! were denied, and `notes` names other work in the files of an edit that was only judged by file.

pub mod notes;
mod reserving;
mod ruling;
pub mod waiting;

use std::time::Duration;

use chrono::Utc;
use once_cell::unsync::OnceCell;

use self::notes::Notes;
use self::ruling::Inquiry;
pub use self::ruling::Ruling;
pub(super) use self::ruling::exempt_files;
use self::waiting::Cleared;
use super::auto_fetch;
use super::context::Context;
use super::news::{Hearing, Lookout, News};
use crate::agent::{Edit, Told};
use crate::error::{Cause, Code, Error, Result};
use crate::fetch::OtherBranches;
use crate::git::{Remote, Repo};
use crate::last_fetch::freshness::Age;
use crate::last_fetch::{Merges, holds_around};
use crate::messages::Wording;
use crate::rules::data::allowed::OverlapPolicy;
use crate::rules::data::numbering::Numbered;
use crate::rules::data::path::RepoPath;
use crate::rules::data::reservation::Reservation;
use crate::rules::news::Fact;
use crate::rules::waiting::Wait;
use crate::sys::process::side_by_side;
use crate::text::Time;
use crate::work::{CurrentBranch, Look, NameLookup};
use crate::workspace::{Checkout, Edits, misspelling};

/// How long one hook may wait in all, for the remote and for locks.
pub const PATIENCE: Duration = Duration::from_secs(10);

/// What the edit hook found out about an edit.
pub struct Judgement {
    pub ruling: Ruling,
    pub policy: OverlapPolicy,
    /// Whether the user is asked to decide, as `abcd.edits = ask` says.
    pub asks: bool,
    /// The age of the last fetch, if the edit is denied.
    pub view: Option<Age>,
    /// The files that should have been reserved, but are not.
    pub unreserved: Vec<RepoPath>,
    /// Why reserving failed, or could not be tried.
    pub trouble: Option<Error>,
    pub notes: Notes,
    /// Why other work in the files could not be looked for.
    pub unchecked: Option<Error>,
    /// What the session has not been told yet about this worktree's work, whichever files it concerns.
    pub news: Vec<Fact>,
    /// The files that this worktree waited for, and need not any longer.
    pub cleared: Vec<Cleared>,
    pub wording: Wording,
}

/// One run of the hook, for the files of one worktree.
struct Call<'c> {
    context: &'c Context<'c>,
    edit: &'c Edit,
    /// Whether the hook is running after the edit. It then reserves nothing.
    is_made: bool,
    told: Told,
    /// When the edit was first judged. An edit that another worktree posts later has to give way to this one.
    began: OnceCell<Time>,
    /// What this worktree was waiting for when the call began.
    waits: Vec<Wait>,
}

/// An edit as judged at one moment.
struct Pass<'c> {
    inquiry: Inquiry<'c>,
    ruling: Ruling,
    /// It is set if something has happened since the session's last look for news.
    lookout: Option<Lookout>,
}

/// Judges an edit. Returns `None` if `abcd.edits` is `off`.
///
/// `is_made` says that the hook is running after the edit, and `session` is the client's id for the agent's session.
pub fn judge(context: &Context<'_>, edit: &Edit, is_made: bool, session: Option<&str>) -> Result<Option<Judgement>> {
    let checkout = context.checkout()?;
    let told = Told::in_session(checkout, session);
    let edit = &Edit { numbers: new_numbers(checkout, edit)?, ..edit.clone() };
    let call = Call { context, edit, is_made, told, began: OnceCell::new(), waits: waiting::own_waits(checkout)? };
    // The config and the reservations are read at once. Only the config says which remote to use, so the reservations
    // are read on the guess that it is the usual one.
    let (top, runner, paths) = (&checkout.top, checkout.runner(), call.paths());
    let read_holds = || holds_around(&Repo::open(runner, top)?, &Remote::default(), &paths, Utc::now());
    let (mode, holds) = side_by_side(|| checkout.settings()?.edits.get(), read_holds);
    let holds = (*checkout.remote()? == Remote::default()).then_some(holds);
    let judgement = match mode? {
        Edits::Off => None,
        mode => Some(call.judge(mode, holds.transpose()?)?),
    };
    // A fetch that cannot be started only leaves the information older.
    let _ = auto_fetch::start_if_due(context);
    Ok(judgement)
}

/// Finds the numbers that the new files of an edit take. Unless one has a number in its name, nothing is read.
fn new_numbers(checkout: &Checkout, edit: &Edit) -> Result<Vec<RepoPath>> {
    let mut files = edit.new_files();
    files.retain(|file| Numbered::all_in(file.as_str()).next().is_some());
    if files.is_empty() {
        return Ok(files);
    }
    let exempt = exempt_files(checkout, &files)?;
    files.retain(|file| !exempt.iter().any(|exempt| exempt == file.as_str()));
    CurrentBranch::of(checkout)?.numbers_for(&Merges::of(checkout)?, &files)
}

impl<'c> Call<'c> {
    /// Lists the paths and the numbers of the edit, and the paths that are being waited for.
    fn paths(&self) -> Vec<RepoPath> {
        let awaited = self.waits.iter().map(|wait| wait.path.clone());
        self.edit.paths().into_iter().chain(self.edit.numbers.clone()).chain(awaited).collect()
    }

    /// Judges the edit from the disk. `holds` are the reservations that have any of the paths, if they have been read.
    ///
    /// Two hooks may run at the same instant, before either edit is made. So they take turns, and each leaves its edit
    /// for the next to see.
    fn consider(&self, holds: Option<Vec<Reservation>>) -> Result<Pass<'c>> {
        let checkout = self.context.checkout()?;
        let foresees = checkout.settings()?.overlap.get()? == OverlapPolicy::Conflict;
        let posts = foresees && !self.is_made && !self.edit.rewrites.is_empty() && checkout.repo.git_dirs().len() > 1;
        // A hook that is stuck must not hold up the others for long, so this goes on without the lock if need be.
        let _turn = posts.then(|| checkout.lock_edits(PATIENCE / 2));
        let began = *self.began.get_or_init(Utc::now);
        let mut inquiry = Inquiry::new(self.context, &self.paths(), holds, began)?;
        if foresees {
            inquiry.allow_for_renames(self.edit)?;
        }

        let files = Vec::from_iter(self.edit.paths().iter().map(|path| path.as_str().to_owned()));
        let lookout = Lookout::if_due(checkout, self.told.news(), &files, inquiry.contested_among(&files))?;
        if let Some(lookout) = &lookout {
            inquiry.focus.paths.extend(lookout.files.iter().cloned());
            inquiry.focus.adds_own_changes = true;
        }
        let mut ruling = inquiry.rule_on(self.edit, foresees)?;
        for rewrite in self.edit.rewrites.iter().filter(|_| posts) {
            let path = rewrite.path.as_str();
            let posted =
                if ruling.is_denied() { checkout.withdraw_edit(path) } else { checkout.post_edit(rewrite, began) };
            ruling.unchecked = ruling.unchecked.or(posted.err());
        }
        Ok(Pass { inquiry, ruling, lookout })
    }

    /// Judges the edit, and uses the network for that if `mode` says so.
    fn judge(&self, mode: Edits, holds: Option<Vec<Reservation>>) -> Result<Judgement> {
        let Self { context, edit, .. } = *self;
        let checkout = context.checkout()?;
        let mut pass = self.consider(holds)?;
        if mode != Edits::Reserve || !checkout.agent_can_reserve()? {
            return self.conclude(mode, pass, Vec::new(), None);
        }
        let may_connect = !self.is_made && checkout.repo.is_installed();
        if may_connect && (pass.ruling.may_be_outdated() || !edit.numbers.is_empty()) {
            // If the remote cannot be reached, the ruling stands.
            let _ = reserving::fetch(context, OtherBranches::IfPossible);
            pass = self.consider(None)?;
        }
        if pass.ruling.denied_clashes().next().is_some() || !pass.ruling.numbers.is_empty() {
            return self.conclude(mode, pass, Vec::new(), None);
        }

        let (mut unreserved, creates_file) = reserving::files_to_reserve(context, edit, pass.inquiry.around.as_ref())?;
        let mut trouble = None;
        if !may_connect {
            let why = "abcd.edits is reserve, and that uses the network only in a clone where `git abcd install` has been run";
            let is_skipped = !self.is_made && !unreserved.is_empty();
            trouble = is_skipped.then(|| Error::new(Code::Setup, why, "ask the person to run it"));
        } else if !unreserved.is_empty() {
            let attempt = reserving::Attempt::make(context, edit, &unreserved, &pass.ruling.foreseen);
            // Whatever came of the attempt, the reservations that it fetched say who has the files.
            pass = self.consider(None)?;
            // From now on no edit tries to reserve, so this one has to say what is left unreserved.
            if !attempt.trouble.as_ref().is_some_and(|cause| matches!(cause.cause, Cause::PushForbidden)) {
                unreserved = reserving::files_to_reserve(context, edit, pass.inquiry.around.as_ref())?.0;
            }
            let is_free = !pass.ruling.is_denied() && pass.ruling.allowed.is_empty();
            trouble = attempt.finish(is_free && !unreserved.is_empty());
        } else if creates_file && !pass.ruling.is_denied() {
            // A new file is not reserved, so no push would find out that somebody else has just reserved its path.
            pass.ruling.unchecked = reserving::fetch(context, OtherBranches::No).err();
            if pass.ruling.unchecked.is_none() {
                pass = self.consider(None)?;
            }
        }
        self.conclude(mode, pass, unreserved, trouble)
    }

    /// Records what the last pass means for this worktree's waits, and gathers what the session has not heard yet.
    fn conclude(
        &self,
        mode: Edits,
        pass: Pass<'c>,
        unreserved: Vec<RepoPath>,
        trouble: Option<Error>,
    ) -> Result<Judgement> {
        let Pass { inquiry, ruling, lookout } = pass;
        let checkout = self.context.checkout()?;
        let is_denied = ruling.is_denied() && !self.is_made;
        let mut judgement = Judgement {
            ruling,
            policy: checkout.settings()?.overlap.get()?,
            asks: mode == Edits::Ask,
            view: is_denied.then(|| Age::of(checkout)).transpose()?,
            unreserved,
            trouble,
            notes: Notes::default(),
            unchecked: None,
            news: Vec::new(),
            cleared: Vec::new(),
            wording: Wording::new(checkout, checkout.viewer(NameLookup::IfKnown)?, self.context.audience)?,
        };
        let failure = self.add_news(&mut judgement, &inquiry, lookout).err();
        let Judgement { ruling, unreserved, trouble, policy, .. } = &mut judgement;
        unreserved.retain(|path| ruling.allowed.iter().all(|overlap| overlap.wanted != path.as_str()));
        if trouble.as_ref().is_some_and(|cause| cause.code == Code::Cap)
            && !is_denied
            && !self.told.is_first_time("cap")
        {
            unreserved.clear();
        }
        if !is_denied {
            let is_untold = |topic: String| self.told.is_first_time(&topic);
            ruling.allowed.retain(|overlap| {
                *policy == OverlapPolicy::Warn || is_untold(format!("shared {} {}", overlap.by.record, overlap.wanted))
            });
            ruling.unjudged.retain(|other| is_untold(format!("unjudged {}", other.name)));
            judgement.unchecked = ruling.unchecked.take().or(failure.filter(|_| is_untold("unchecked".to_owned())));
        }
        Ok(judgement)
    }

    /// Begins and ends waits, and finds the notes and the news. A denial comes with no news but that about waits.
    fn add_news(&self, judgement: &mut Judgement, inquiry: &Inquiry<'c>, lookout: Option<Lookout>) -> Result<()> {
        let ruling = &judgement.ruling;
        let is_denied = ruling.is_denied() && !self.is_made;
        let mut earlier = self.waits.clone();
        if is_denied && !judgement.asks {
            let begun = inquiry.begin_waits(self.edit, ruling, &self.waits)?;
            earlier.retain(|wait| !begun.contains(&wait.path));
        }
        judgement.cleared = inquiry.review_waits(earlier, self.edit)?;
        let file = self.told.news();
        if is_denied {
            if self.context.checkout()?.waits().len() > 1 {
                let look = Look { is_narrow: true, ..Look::default() };
                judgement.news = News::of(self.context, inquiry.snapshot()?, look, Hearing::Once(&file))?.facts;
            }
            return Ok(());
        }

        judgement.notes = inquiry.notes_on(self.edit, ruling, &self.told)?;
        let mut problem = None;
        if let Some(lookout) = lookout {
            let News { facts, mut problems, .. } =
                lookout.report(self.context, inquiry.snapshot()?, inquiry.work()?)?;
            judgement.news = facts;
            problem = problems.pop();
        }
        if !ruling.clashes.is_empty() {
            // The note tells of these conflicts, so they are no news once the edit has been made.
            let facts = ruling.clashes.iter().map(|clash| Fact::Conflict(Box::new(clash.conflict.clone())));
            News::note_as_told(inquiry.snapshot()?, &file, facts.collect());
        }
        problem.map_or(Ok(()), Err)
    }
}

/// Saves a warning that the model can be given only once its edit has been made.
pub fn keep_for_later(context: &Context<'_>, session: Option<&str>, text: &str) -> Result<()> {
    Told::in_session(context.checkout()?, session).keep(text)
}

/// Returns the warnings that [`keep_for_later`] has saved, and forgets them.
pub fn take_kept(context: &Context<'_>, session: Option<&str>) -> Result<Vec<String>> {
    Ok(Told::in_session(context.checkout()?, session).take_kept())
}

/// Returns the warnings of misspelt settings that this hook has used, and that the session has not heard. `context` is
/// opened only if there are any.
pub fn untold_misspellings<'c>(
    context: impl FnOnce() -> Result<Context<'c>>,
    session: Option<&str>,
) -> Result<Vec<String>> {
    let warnings = misspelling::take_warnings();
    if warnings.is_empty() {
        return Ok(Vec::new());
    }
    let told = Told::in_session(context()?.checkout()?, session);
    Ok(warnings.into_iter().filter(|warning| told.is_first_time(warning)).collect())
}
