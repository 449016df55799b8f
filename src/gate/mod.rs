//! May this push go? The hook and the remote helper both ask here, and neither uses the network.

pub mod input;
mod mirror;
pub mod receipt;
mod reserved_paths;

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;

use chrono::Utc;
use tracing::debug;

pub use self::mirror::Mirror;
use crate::claim::data::record::RecordId;
use crate::claim::data::view::View;
use crate::error::{Code, Error, Result};
use crate::git::{Remote, Repo, Runner};
use crate::local::Place;
use crate::object::ObjectId;
use crate::view::{Scope, history};

/// One ref of a push.
#[derive(Debug, PartialEq)]
pub struct Update {
    /// Its full name on the remote.
    pub name: String,
    /// `None` when it is being created.
    pub old: Option<ObjectId>,
    /// `None` when it is being deleted.
    pub new: Option<ObjectId>,
}

pub struct Refused {
    pub name: String,
    /// A few fixed words, for git's summary line.
    pub reason: &'static str,
    pub error: Error,
}

impl Refused {
    pub const NON_FAST_FORWARD: &'static str = "non-fast-forward";

    fn new(update: &Update, reason: &'static str, why: &str, hint: impl Into<String>) -> Self {
        let message = format!("refused to push {} ({reason}): {why}", update.name.trim_start_matches("refs/heads/"));
        Self { name: update.name.clone(), reason, error: Error::new(Code::Rejected, message, hint) }
    }
}

#[derive(Default)]
pub struct PushDecision {
    pub refused: Vec<Refused>,
    pub warnings: Vec<String>,
    /// Whether the push is reservation housekeeping alone, which other hooks are spared.
    pub exempt: bool,
}

/// What the commits that a push adds to a reservation branch hold.
#[derive(PartialEq)]
enum Chain {
    Empty {
        fast_forward: bool,
    },
    /// Files, or something that cannot be read.
    Other,
}

pub struct Gate(Place);

impl Gate {
    pub fn discover(dir: &Path) -> Result<Self> {
        Place::discover(&Runner::default(), dir).map(Self)
    }

    pub(crate) fn at(runner: &Runner, top: &Path) -> Result<Self> {
        Place::at(runner, top).map(Self)
    }

    fn repo(&self) -> &Repo {
        self.0.repo()
    }

    /// The object that the source of a refspec names, which may be any revision. It is read as the
    /// pushing git read it, so replacements count here.
    pub fn resolve(&self, source: &OsStr) -> Result<Option<ObjectId>> {
        let text = source.to_str().unwrap_or_default();
        let known = if text.starts_with("refs/") { self.repo().resolve(text)? } else { text.parse().ok() };
        let id = match known {
            Some(id) => Some(id),
            None => self.repo().rev_parse(source)?,
        };
        id.map_or(Ok(None), |id| Ok(self.has(id)?.then_some(id)))
    }

    /// Where `program` is to run, if it is a kept hook.
    pub fn mirror_for(&self, program: &Path) -> Result<Option<Mirror>> {
        // A push of nothing has not read it, and it says with whom new files are shared.
        self.repo().config()?;
        Mirror::for_kept(program)
    }

    pub fn has(&self, id: ObjectId) -> Result<bool> {
        Ok(self.repo().object(id, 0)?.is_some())
    }

    /// An error means that it could not tell, and the push must not go.
    pub fn judge(&self, updates: &[Update]) -> Result<PushDecision> {
        let mut verdict = PushDecision { exempt: !updates.is_empty(), ..PushDecision::default() };
        let mut code = Vec::new();
        for update in updates {
            if let Some(new) = update.new
                && !self.has(new)?
            {
                let message = format!("the object {} is not in this repository", new.short());
                return Err(Error::new(Code::Git, message, "run `git fsck`"));
            }
            let refused = match (Remote::under_prefix(&update.name), update.new) {
                (Some(branch), None) => self.deletion(update, branch)?,
                (Some(_), Some(new)) => match self.chain(update.old, new)? {
                    Chain::Empty { fast_forward } => (!fast_forward).then(|| self.rewrite(update)).transpose()?,
                    Chain::Other => {
                        verdict.exempt = false;
                        self.code_as_reservation(update, new)?
                    }
                },
                (None, Some(new)) if update.name.starts_with("refs/heads/") => {
                    verdict.exempt = false;
                    code.push(update);
                    self.branch(update, new)?
                }
                (None, _) => {
                    verdict.exempt = false;
                    None
                }
            };
            debug!(
                "decided: {} {}",
                update.name,
                refused.as_ref().map_or("keeps the rules of its branch", |refused| refused.reason)
            );
            verdict.refused.extend(refused);
        }
        if let Place::Checkout(checkout) = &self.0
            && !code.is_empty()
            && verdict.refused.is_empty()
        {
            reserved_paths::judge(checkout, &code, &mut verdict)?;
        }
        Ok(verdict)
    }

    /// Walks the commits as stored, so that no replace ref or graft can hide a file.
    fn chain(&self, old: Option<ObjectId>, new: ObjectId) -> Result<Chain> {
        let mut fast_forward = old.is_none();
        let (mut seen, mut pending) = (HashSet::new(), vec![new]);
        while let Some(id) = pending.pop() {
            if Some(id) == old {
                fast_forward = true;
            } else if seen.insert(id) {
                match self.repo().commit(id)? {
                    Some(commit) if commit.tree.is_empty_tree() => pending.extend(commit.parents),
                    _ => return Ok(Chain::Other),
                }
            }
        }
        Ok(Chain::Empty { fast_forward })
    }

    fn is_fast_forward(&self, update: &Update, new: ObjectId) -> Result<bool> {
        update.old.map_or(Ok(true), |old| Ok(self.has(old)? && self.repo().is_ancestor(old, new)?))
    }

    fn deletion(&self, update: &Update, branch: &str) -> Result<Option<Refused>> {
        let Some(old) = update.old else { return Ok(None) };
        let refuse = |hint: &str| {
            let why = "deleting a reservation branch would erase who holds it";
            Ok(Some(Refused::new(update, "reservation not spent", why, hint)))
        };
        let Some(record) = RecordId::from_branch(branch).filter(|record| !record.is_foreign()) else {
            return refuse("this name is no record's, so no sweep will take it; delete the branch on the forge");
        };
        if !self.has(old)? {
            return refuse("its tip is not in this clone; run `git fetch`, then push again");
        }
        let view = match &self.0 {
            Place::Checkout(checkout) => checkout.view(Scope::Only(std::slice::from_ref(&record)), Utc::now())?,
            Place::Bare(..) => View::default(),
        };
        if view.is_spent(&history::read_one(self.repo(), &record, old)?, Utc::now()) {
            return Ok(None);
        }
        refuse(&format!(
            "its holder ends it with `git abcd reserve {record} --release`; `git abcd sweep --apply` deletes branches that ended a week ago"
        ))
    }

    fn code_as_reservation(&self, update: &Update, new: ObjectId) -> Result<Option<Refused>> {
        if !self.is_fast_forward(update, new)? {
            return self.rewrite(update).map(Some);
        }
        let why = "it holds a commit with files, and reservation branches carry empty commits only";
        Ok((!receipt::exists(self.repo(), new)?).then(|| {
            Refused::new(
                update,
                "no passing preflight",
                why,
                format!("push code to a branch outside {}", Remote::PREFIX),
            )
        }))
    }

    fn branch(&self, update: &Update, new: ObjectId) -> Result<Option<Refused>> {
        let (repo, branch) = (self.repo(), update.name.trim_start_matches("refs/heads/"));
        let settings = self.0.settings()?;
        if !settings.allows_rewrite(branch) && !self.is_fast_forward(update, new)? {
            return self.rewrite(update).map(Some);
        }
        if settings.preflight.is_none() || receipt::exists(repo, new)? || repo.is_published(new)? {
            return Ok(None);
        }
        let why = format!("abcd.preflight is set, and has not passed on commit {}", new.short());
        Ok(Some(Refused::new(
            update,
            "no passing preflight",
            &why,
            "check that commit out, run `git abcd preflight`, then push again",
        )))
    }

    fn rewrite(&self, update: &Update) -> Result<Refused> {
        let why = match update.old {
            Some(old) if !self.has(old)? => "the remote branch has commits that this clone has not fetched",
            _ => "the remote branch has commits that this push would drop",
        };
        let hint = if Remote::under_prefix(&update.name).is_some() {
            "reservation branches are never rewritten, whatever abcd.allowRewrite says; change them with `git abcd reserve`"
                .to_owned()
        } else {
            let branch = shell_words::quote(update.name.trim_start_matches("refs/heads/"));
            let how = match self.0.settings()?.set_by_team("abcd.allowRewrite") {
                Some(file) => format!("in {file}, or for one push with `git -c abcd.allowRewrite={branch} push ...`"),
                None => format!("with `git config --add abcd.allowRewrite {branch}`"),
            };
            format!(
                "fetch, then merge or rebase; only if you mean to drop those commits, allow force pushes of this branch {how}"
            )
        };
        Ok(Refused::new(update, Refused::NON_FAST_FORWARD, why, hint))
    }
}
