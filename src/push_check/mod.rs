//! The pre-push check, which decides whether a push may go ahead. It never uses the network.
//!
//! Both the pre-push hook and the remote helper ask [`Gate::judge`], after `input` has parsed what git told them. This
//! file has the rules for each ref: reservation branches carry only empty commits and are never rewritten, and ordinary
//! branches may need a fast-forward or a passed preflight. `receipt` runs the preflight and records that it passed.
//! `reserved_paths` then checks which files the push changes. Afterwards the hook runs the user's own pre-push hook, by
//! way of `mirror`. `push_args` reads the flags of the `git push`, which matter if the push is to reserve its branch.

mod hooks_copy;
pub mod input;
mod mirror;
pub mod push_args;
pub mod receipt;
mod reserved_paths;

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;

use chrono::Utc;
use tracing::debug;

pub use self::mirror::{KeptHook, Mirror};
use crate::error::{Code, Error, Result};
use crate::git::{Remote, Repo, Runner};
use crate::last_fetch::{Scope, history};
use crate::messages::Audience;
use crate::object::ObjectId;
use crate::rules::data::record::RecordId;
use crate::rules::data::view::View;
use crate::workspace::{Checkout, Place, TEAM_FILE};

/// The reason for refusing to delete a reservation branch. The `doctor` of every version looks for it in the output
/// of a trial push, so it cannot be reworded.
pub const NOT_SPENT: &str = "reservation not spent";

/// The change that a push makes to one ref.
#[derive(Debug, PartialEq)]
pub struct Update {
    /// The full name of the ref on the remote.
    pub name: String,
    /// Where the ref is now, or `None` if the push creates it.
    pub old: Option<ObjectId>,
    /// Where the ref will be, or `None` if the push deletes it.
    pub new: Option<ObjectId>,
    /// What the user named as the source, such as `HEAD` or `refs/heads/topic`.
    pub source: String,
}

impl Update {
    /// Returns the branch's name and its new commit, if this pushes an ordinary branch.
    pub(crate) fn pushed_branch(&self) -> Option<(&str, ObjectId)> {
        let name = self.name.strip_prefix("refs/heads/").filter(|name| !name.starts_with(Remote::PREFIX))?;
        Some((name, self.new?))
    }

    /// Whether this deletes an ordinary branch.
    pub(crate) fn deletes_branch(&self) -> bool {
        self.new.is_none() && self.name.starts_with("refs/heads/") && Remote::under_prefix(&self.name).is_none()
    }

    /// Refuses this update, with a few words for git's summary line and a sentence that says why.
    pub(crate) fn refuse(&self, reason: &'static str, why: &str, hint: &str) -> Refused {
        Refused::new(self, reason, why, hint)
    }

    /// Returns the ref's name without `refs/heads/`.
    fn short_name(&self) -> &str {
        self.name.trim_start_matches("refs/heads/")
    }
}

/// A ref that may not be pushed, and why.
pub struct Refused {
    /// The full name of the ref on the remote.
    pub name: String,
    /// A few fixed words, which git prints in its summary line for the ref.
    pub reason: &'static str,
    /// The full explanation for the user.
    pub error: Error,
}

impl Refused {
    /// The reason that is given for a push that would drop commits from the remote.
    pub const NON_FAST_FORWARD: &'static str = "non-fast-forward";

    fn new(update: &Update, reason: &'static str, why: &str, hint: impl Into<String>) -> Self {
        let message = format!("refused to push {} ({reason}): {why}", update.short_name());
        Self { name: update.name.clone(), reason, error: Error::new(Code::Rejected, message, hint) }
    }
}

/// The result of checking a push. The push may go ahead only if `refused` is empty.
#[derive(Default)]
pub struct PushDecision {
    pub refused: Vec<Refused>,
    pub warnings: Vec<String>,
    /// Whether the push only changes or deletes reservations. It then has no code, and the user's other hooks are not
    /// run.
    pub exempt: bool,
}

/// What an update does, which decides the rules that apply to it.
#[derive(Clone, Copy)]
enum UpdateKind<'a> {
    /// It deletes the reservation branch that has this name after `abcd-reserved/`.
    DeletesReservation(&'a str),
    /// It pushes only empty commits to a reservation branch.
    ChangesReservation { is_fast_forward: bool },
    /// It pushes this object to a reservation branch, and its history has files or cannot be read.
    PushesCodeAsReservation(ObjectId),
    /// It pushes this commit to an ordinary branch.
    PushesBranch(ObjectId),
    /// It deletes an ordinary branch, or changes a ref that is not a branch, such as a tag.
    Other,
}

/// The pre-push check for one repository, which may be bare.
pub struct Gate {
    place: Place,
    /// Who reads the refusals and warnings.
    pub(crate) audience: Audience,
}

impl Gate {
    /// Opens the repository that git would use if it were run in `dir`.
    pub fn discover(dir: &Path, audience: Audience) -> Result<Self> {
        Ok(Self { place: Place::discover(&Runner::default(), dir)?, audience })
    }

    /// Opens the worktree whose top is `top`, whatever the environment says.
    pub(crate) fn at(runner: &Runner, top: &Path) -> Result<Self> {
        Ok(Self { place: Place::at(runner, top)?, audience: Audience::Pipe })
    }

    fn repo(&self) -> &Repo {
        self.place.repo()
    }

    /// Returns the object that the source of a refspec names, if this repository has it. The source may be any
    /// revision. It is read as the pushing git read it, so replace refs apply here.
    pub fn resolve(&self, source: &OsStr) -> Result<Option<ObjectId>> {
        // A full ref name or a full id needs no git process.
        let text = source.to_str().unwrap_or_default();
        let mut id = if text.starts_with("refs/") { self.repo().resolve(text)? } else { text.parse().ok() };
        if id.is_none() {
            id = self.repo().rev_parse(source)?;
        }
        match id {
            Some(id) if self.has(id)? => Ok(Some(id)),
            _ => Ok(None),
        }
    }

    /// Prepares the place that `program` must run in, if it is the user's own hook that `install` renamed.
    pub fn mirror_for(&self, program: &Path) -> Result<Option<KeptHook>> {
        // Reading the config makes `core.sharedRepository` apply to the mirror's files. A push of no refs has not read
        // it.
        self.repo().config()?;
        KeptHook::prepare(program)
    }

    /// Whether this repository has an object.
    pub fn has(&self, id: ObjectId) -> Result<bool> {
        Ok(self.repo().object(id, 0)?.is_some())
    }

    /// Checks a push. An error means that the check could not be made, and the push must not go ahead then either.
    pub fn judge(&self, updates: &[Update]) -> Result<PushDecision> {
        let mut decision = self.judge_refs(updates)?;
        if decision.refused.is_empty() {
            self.judge_files(updates, true, &mut decision)?;
        }
        Ok(decision)
    }

    /// Checks the files that a push changes. With `requires_reservation`, `abcd.unreserved` applies too.
    pub(crate) fn judge_files(
        &self,
        updates: &[Update],
        requires_reservation: bool,
        decision: &mut PushDecision,
    ) -> Result<()> {
        let to_branches = Vec::from_iter(updates.iter().filter(|update| update.pushed_branch().is_some()));
        match &self.place {
            Place::Checkout(checkout) if !to_branches.is_empty() => {
                reserved_paths::judge(checkout, &to_branches, requires_reservation, self.audience, decision)
            }
            _ => Ok(()),
        }
    }

    /// Returns the worktree that is pushing, or `None` in a bare repository.
    pub(crate) fn checkout(&self) -> Option<&Checkout> {
        self.place.checkout().ok()
    }

    /// Checks everything about a push except the files that it changes.
    pub(crate) fn judge_refs(&self, updates: &[Update]) -> Result<PushDecision> {
        let mut decision = PushDecision { exempt: !updates.is_empty(), ..PushDecision::default() };
        for update in updates {
            self.require_object(update)?;
            let kind = self.classify(update)?;
            if !matches!(kind, UpdateKind::DeletesReservation(_) | UpdateKind::ChangesReservation { .. }) {
                decision.exempt = false;
            }
            let refused = self.check(update, kind)?;
            let outcome = refused.as_ref().map_or("keeps the rules of its branch", |refused| refused.reason);
            debug!("decided: {} {outcome}", update.name);
            decision.refused.extend(refused);
        }
        Ok(decision)
    }

    /// Fails if this repository lacks the object that is being pushed.
    fn require_object(&self, update: &Update) -> Result<()> {
        if let Some(new) = update.new
            && !self.has(new)?
        {
            let message = format!("the object {} is not in this repository", new.short());
            return Err(Error::new(Code::Git, message, "run `git fsck`"));
        }
        Ok(())
    }

    fn classify<'a>(&self, update: &'a Update) -> Result<UpdateKind<'a>> {
        Ok(match (Remote::under_prefix(&update.name), update.new) {
            (Some(name), None) => UpdateKind::DeletesReservation(name),
            (Some(_), Some(new)) => self.classify_reservation_push(update.old, new)?,
            (None, Some(new)) if update.name.starts_with("refs/heads/") => UpdateKind::PushesBranch(new),
            (None, _) => UpdateKind::Other,
        })
    }

    /// Looks at every commit that a push adds to a reservation branch. The commits are read as they are stored, so that
    /// no replace ref or graft can hide a file.
    fn classify_reservation_push(&self, old: Option<ObjectId>, new: ObjectId) -> Result<UpdateKind<'static>> {
        let mut is_fast_forward = old.is_none();
        let mut seen = HashSet::new();
        let mut pending = vec![new];
        while let Some(id) = pending.pop() {
            if Some(id) == old {
                is_fast_forward = true;
            } else if seen.insert(id) {
                match self.repo().commit(id)? {
                    Some(commit) if commit.tree.is_empty_tree() => pending.extend(commit.parents),
                    _ => return Ok(UpdateKind::PushesCodeAsReservation(new)),
                }
            }
        }
        Ok(UpdateKind::ChangesReservation { is_fast_forward })
    }

    /// Applies the rules for one kind of update. Returns `None` if the update is allowed.
    fn check(&self, update: &Update, kind: UpdateKind<'_>) -> Result<Option<Refused>> {
        match kind {
            UpdateKind::DeletesReservation(name) => self.check_reservation_deletion(update, name),
            UpdateKind::ChangesReservation { is_fast_forward: false } => Ok(Some(self.refuse_rewrite(update)?)),
            UpdateKind::ChangesReservation { is_fast_forward: true } | UpdateKind::Other => Ok(None),
            UpdateKind::PushesCodeAsReservation(new) => self.check_code_as_reservation(update, new),
            UpdateKind::PushesBranch(new) => self.check_branch(update, new),
        }
    }

    /// Whether an update drops no commits. It does drop some if this clone has not even fetched the remote's tip.
    fn is_fast_forward(&self, update: &Update, new: ObjectId) -> Result<bool> {
        let Some(old) = update.old else { return Ok(true) };
        Ok(self.has(old)? && self.repo().is_ancestor(old, new)?)
    }

    /// Allows a reservation branch to be deleted only if the reservation ended long enough ago for `sweep` to delete
    /// it.
    fn check_reservation_deletion(&self, update: &Update, name: &str) -> Result<Option<Refused>> {
        let Some(old) = update.old else { return Ok(None) };
        let refuse = |hint: &str| {
            let why = "deleting a reservation branch would erase who has reserved the ticket";
            Ok(Some(Refused::new(update, NOT_SPENT, why, hint)))
        };
        let Some(record) = RecordId::from_branch(name).filter(|record| !record.is_foreign()) else {
            return refuse(
                "this name is not an id, so `git abcd sweep` will not delete it; delete the branch on the forge",
            );
        };
        if !self.has(old)? {
            return refuse("its tip is not in this clone; run `git fetch`, then push again");
        }
        let view = match &self.place {
            Place::Checkout(checkout) => checkout.view(Scope::Only(std::slice::from_ref(&record)), Utc::now())?,
            Place::Bare(..) => View::default(),
        };
        let reservation = history::read_one(self.repo(), &record, old)?;
        if view.is_spent(&reservation, Utc::now()) {
            return Ok(None);
        }
        refuse(&format!(
            "the person who reserved it can end it with `git abcd release {record}`; `git abcd sweep --apply` deletes branches that ended a week ago"
        ))
    }

    /// Allows files on a reservation branch only as a fast-forward to a commit on which the preflight has passed.
    fn check_code_as_reservation(&self, update: &Update, new: ObjectId) -> Result<Option<Refused>> {
        if !self.is_fast_forward(update, new)? {
            return Ok(Some(self.refuse_rewrite(update)?));
        }
        if receipt::exists(self.repo(), new)? {
            return Ok(None);
        }
        let why = "it has a commit with files, and a reservation branch may only have empty commits";
        let hint = format!("push code to a branch outside {}", Remote::PREFIX);
        Ok(Some(Refused::new(update, "no passing preflight", why, hint)))
    }

    /// Applies `abcd.allowRewrite` and `abcd.preflight` to an ordinary branch. A commit that is already on the remote
    /// needs no preflight.
    fn check_branch(&self, update: &Update, new: ObjectId) -> Result<Option<Refused>> {
        let repo = self.repo();
        let settings = self.place.settings()?;
        if !settings.allows_rewrite(update.short_name(), self.is_target(update)?)
            && !self.is_fast_forward(update, new)?
        {
            return Ok(Some(self.refuse_rewrite(update)?));
        }
        if settings.preflight.is_none() || receipt::exists(repo, new)? || repo.is_published(new)? {
            return Ok(None);
        }
        let why = format!("abcd.preflight is set, and has not passed on commit {}", new.short());
        let hint = "check that commit out, run `git abcd preflight`, then push again";
        Ok(Some(Refused::new(update, "no passing preflight", &why, hint)))
    }

    fn is_target(&self, update: &Update) -> Result<bool> {
        // The check also guards pushes from a clone that has no usable reservation remote.
        let remote_default = self.repo().remote_default().unwrap_or_default();
        Ok(self.place.settings()?.is_target(update.short_name(), remote_default))
    }

    /// Explains why an update that is not a fast-forward is refused. A hook cannot tell a forced push from one that is
    /// merely behind, and the second is far more common.
    fn refuse_rewrite(&self, update: &Update) -> Result<Refused> {
        const CATCH_UP: &str = "fetch first, then merge or rebase, and push again";
        let why = match update.old {
            Some(old) if !self.has(old)? => "the remote branch has commits that this clone has not fetched",
            _ => "the remote branch has commits that this push would drop",
        };
        let hint = if Remote::under_prefix(&update.name).is_some() {
            "reservation branches are never rewritten, whatever abcd.allowRewrite says; change them with `git abcd reserve`"
                .to_owned()
        } else if self.is_target(update)? {
            CATCH_UP.to_owned()
        } else {
            let settings = self.place.settings()?;
            let branch = shell_words::quote(update.short_name());
            let how = match settings.set_by_team("abcd.allowRewrite") {
                Some(file) => format!("in {file}, or for one push with `git -c abcd.allowRewrite={branch} push ...`"),
                None => format!("with `git config --add abcd.allowRewrite {branch}`"),
            };
            let mut hint =
                format!("{CATCH_UP}; only if you mean to drop those commits, allow force pushes of this branch {how}");
            if settings.team_file.is_none() && self.checkout().is_some_and(|here| here.top.join(TEAM_FILE).exists()) {
                hint += &format!(". {TEAM_FILE} counts only once it is on the default branch");
            }
            hint
        };
        Ok(Refused::new(update, Refused::NON_FAST_FORWARD, why, hint))
    }
}
