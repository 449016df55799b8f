//! One `git push`, as the pre-push hook and the remote helper see it: checking it, and reserving its branch.
//!
//! If the push is to reserve, the rules about files wait until it has. They then go by what the remote says now, and
//! `abcd.unreserved` does not refuse the very files that were about to be reserved.

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

use super::output::{complain, progress, warn};
use crate::commands::Context;
use crate::commands::push::{self, PushedBranch, Reserved};
use crate::error::{Code, Error, Result};
use crate::git::{OWN_PUSH, Runner};
use crate::messages::{Event, headline};
use crate::push_check::push_args::PushFlags;
use crate::push_check::{Gate, PushDecision, Update};
use crate::sys::ancestors::{self, Ancestor};
use crate::sys::deadline::Deadline;
use crate::sys::files;
use crate::text::{count, shortened};
use crate::workspace::{Checkout, Enforcement};

/// How long reserving may take. Ending a git that hangs takes up to a second more, and the warning is due within ten.
const PATIENCE: Duration = Duration::from_secs(8);
/// The environment variable by which a hook tells any copy of itself that it starts that it will reserve afterwards.
const RESERVES_LATER: &str = "ABCD_RESERVES_LATER";

/// Which of our programs git has given the push to.
#[derive(Clone, Copy, PartialEq)]
pub enum Via {
    /// The pre-push hook has it, and the remote helper will not.
    Hook,
    /// The pre-push hook has it, and the remote helper comes next.
    HookBeforeHelper,
    /// The remote helper has it. Git tells a helper whether the push is a dry run.
    Helper { is_dry_run: bool },
}

/// A push that is being checked.
pub struct Push<'a> {
    gate: &'a Gate,
    updates: &'a [Update],
    via: Via,
    /// The working branches among `updates`, if the push goes to a remote that it could reserve for.
    branches: Vec<PushedBranch>,
    /// Whether `abcd.reserveOnPush` applies to them.
    reserves: bool,
    /// Whether `abcd.reserveOnPush` applies to a push with no such branch, and this worktree has reservations to
    /// settle.
    settles: bool,
    /// The `git push` that started us, if it could be found and there is a reason to look.
    caller: Option<Ancestor>,
}

impl<'a> Push<'a> {
    /// Describes a push to `remote`, which is a remote's name or a URL. This reads only the disk.
    pub fn new(gate: &'a Gate, remote: &str, updates: &'a [Update], via: Via) -> Self {
        let mut push = Self { gate, updates, via, branches: Vec::new(), reserves: false, settles: false, caller: None };
        let has_branch = updates.iter().any(|update| update.pushed_branch().is_some());
        let Some(checkout) = gate.checkout().filter(|_| has_branch && std::env::var_os(OWN_PUSH).is_none()) else {
            return push;
        };
        let mut look = || -> Result<()> {
            push.branches = push::working_branches(checkout, remote, updates)?;
            let may_settle = push.branches.is_empty() && push::has_work_to_settle(checkout)?;
            let uses_network = (may_settle || !push.branches.is_empty()) && checkout.reserves_on_push()?;
            push.reserves = uses_network && !may_settle;
            push.settles = uses_network && may_settle;
            Ok(())
        };
        if let Err(cause) = look()
            && via != Via::HookBeforeHelper
        {
            warn_not_reserved(&cause);
        }
        if !push.branches.is_empty() || push.settles {
            push.caller = ancestors::nearest_named(&["git", "git-push"]);
        }
        push
    }

    /// Applies the rules that come before the user's own hook, prints what they say, and returns their decision.
    pub fn check(&self) -> Result<PushDecision> {
        let decision =
            if self.reserves { self.gate.judge_refs(self.updates)? } else { self.gate.judge(self.updates)? };
        self.report(&decision);
        Ok(decision)
    }

    fn report(&self, decision: &PushDecision) {
        // The remote helper makes the same check next, and would repeat the warnings.
        if self.via != Via::HookBeforeHelper {
            decision.warnings.iter().for_each(|warning| warn(warning));
        }
        decision.refused.iter().for_each(|refused| complain(&refused.error));
    }

    /// Returns the variable to set for the user's own hook. That hook may run our check again, which must not reserve
    /// before the hook has passed.
    pub fn variable_for_next_hook(&self) -> (&'static str, String) {
        (RESERVES_LATER, self.caller.as_ref().map(|caller| caller.identity.clone()).unwrap_or_default())
    }

    /// Reserves the branch if the settings say so, and applies the rules that waited for that. Call this once every
    /// other check has passed. Returns the refusals, which have been printed.
    pub fn finish(&self) -> Result<PushDecision> {
        let mut decision = PushDecision::default();
        let Some(checkout) = self.gate.checkout().filter(|_| !self.branches.is_empty() || self.settles) else {
            return Ok(decision);
        };
        let is_left_to_outer_hook = self
            .caller
            .as_ref()
            .is_some_and(|caller| std::env::var_os(RESERVES_LATER).is_some_and(|outer| outer == *caller.identity));
        if self.via == Via::HookBeforeHelper || is_left_to_outer_hook {
            return Ok(decision);
        }
        if self.settles {
            if self.is_first_to_act(checkout)
                && let Err(cause) = self.settle(checkout)
            {
                warn(&format!("your reservations were not brought up to date: {}", in_one_line(&cause)));
            }
            return Ok(decision);
        }
        if !self.reserves {
            self.remind_if_expired(checkout);
            return Ok(decision);
        }
        if !self.is_first_to_act(checkout) {
            return Ok(decision);
        }

        let requires_reservation = match self.reserve(checkout) {
            Ok(was_tried) => was_tried,
            Err(cause) if cause.code == Code::Held => {
                self.apply_footprints_rule(checkout, cause, &mut decision)?;
                false
            }
            Err(cause) => {
                warn_not_reserved(&cause);
                false
            }
        };
        checkout.forget_settings();
        self.gate.judge_files(self.updates, requires_reservation, &mut decision)?;
        self.report(&decision);
        Ok(decision)
    }

    /// Treats a ticket that somebody else holds as `abcd.footprints` says.
    fn apply_footprints_rule(&self, checkout: &Checkout, cause: Error, decision: &mut PushDecision) -> Result<()> {
        match checkout.settings()?.footprints.get()? {
            Enforcement::Off => {}
            Enforcement::Warn => decision
                .warnings
                .push(format!("this branch was not reserved: {cause}; ask them whether it is the same work")),
            Enforcement::Refuse => {
                let hint =
                    "talk to them, or push under another name; `git config abcd.footprints warn` makes this a warning";
                let to_branches = self.updates.iter().filter(|update| update.pushed_branch().is_some());
                decision
                    .refused
                    .extend(to_branches.map(|update| update.refuse("reserved ticket", &cause.message, hint)));
            }
        }
        Ok(())
    }

    /// Notes that this push is being dealt with, and returns false if another of our hooks has already noted that.
    fn is_first_to_act(&self, checkout: &Checkout) -> bool {
        let Some(caller) = &self.caller else { return true };
        let note: PathBuf = checkout.repo.git_dir.join("abcd-last-push");
        if std::fs::read(&note).is_ok_and(|last| last == caller.identity.as_bytes()) {
            return false;
        }
        // Without the note, a second hook only repeats what this one does.
        let _ = files::replace(&note, caller.identity.as_bytes(), 0o644);
        true
    }

    /// Reads the flags of the `git push`. A hook cannot do without them, because only they tell of a dry run.
    fn flags(&self) -> Result<PushFlags> {
        let args = Vec::from_iter(self.caller.iter().flat_map(|caller| &caller.args).map(|arg| arg.to_string_lossy()));
        let parsed = PushFlags::parse(&Vec::from_iter(args.iter().map(AsRef::as_ref)));
        if let Via::Helper { is_dry_run } = self.via {
            return Ok(PushFlags { is_dry_run, ..parsed.unwrap_or_default() });
        }
        let why = "the arguments of `git push` could not be read, so this may be a dry run";
        parsed.ok_or_else(|| Error::new(Code::Setup, why, "run `git abcd reserve`"))
    }

    /// Reserves the pushed branch, and prints one line about that. Returns false for a dry run, which reserves nothing.
    fn reserve(&self, checkout: &Checkout) -> Result<bool> {
        let flags = self.flags()?;
        let Some(pushed) = push::choose(self.branches.clone(), flags.is_every_branch).filter(|_| !flags.is_dry_run)
        else {
            return Ok(!flags.is_dry_run);
        };
        let reader = self.gate.audience;
        let (reserved, events) = self.with_context(checkout, |context| push::reserve(context, &pushed))?;
        match reserved {
            Reserved::Done(outcome) => {
                let added = outcome.added.len();
                let with = if added == 0 { String::new() } else { format!(", adding {}", count(added, "path")) };
                progress(&format!("{}{with}", headline(&outcome, reader)));
            }
            Reserved::Elsewhere(record, branch) => progress(&format!(
                "this push reserves nothing, because {record} is for the branch {}",
                reader.name(&branch)
            )),
            Reserved::Theirs => {}
        }
        self.tell(&events);
        Ok(true)
    }

    /// Settles this worktree's reservations, unless the push is a dry run.
    fn settle(&self, checkout: &Checkout) -> Result<()> {
        if !self.flags()?.is_dry_run {
            let ((), events) = self.with_context(checkout, |context| push::settle(context, self.updates))?;
            self.tell(&events);
        }
        Ok(())
    }

    /// Runs an operation within [`PATIENCE`], and returns its result with the events that it had.
    fn with_context<T>(
        &self,
        checkout: &Checkout,
        operation: impl FnOnce(&Context<'_>) -> Result<T>,
    ) -> Result<(T, Vec<Event>)> {
        let events = RefCell::new(Vec::new());
        let sink = |event| events.borrow_mut().push(event);
        let runner = Runner::default().until(Deadline::after(PATIENCE));
        let mut context = Context::at(runner, &push::real_top(checkout), &sink)?;
        context.audience = self.gate.audience;
        Ok((operation(&context)?, events.take()))
    }

    /// Prints those of `events` that concern this person's work. Nothing else is worth interrupting a push for.
    fn tell(&self, events: &[Event]) {
        use Event::{
            ConflictsInFlight, LeftUnmerged, NoLongerClean, NotCompared, Overlapping, Renamed, TicketInFlight,
            Unprotected,
        };
        for event in events {
            let (_, text) = event.words(self.gate.audience);
            match event {
                ConflictsInFlight(..)
                | LeftUnmerged(..)
                | NoLongerClean(..)
                | NotCompared(..)
                | Overlapping(..)
                | Renamed(..)
                | TicketInFlight(..)
                | Unprotected(_) => warn(&text),
                Event::Ended(_) | Event::PartlyMerged(..) | Event::StartingAfresh(_) => progress(&text),
                _ => {}
            }
        }
    }

    /// Says how to renew the branch's reservation, if it has expired.
    fn remind_if_expired(&self, checkout: &Checkout) {
        let pushed = push::choose(self.branches.clone(), false);
        // The reminder is a courtesy, so a failure to work it out is not reported.
        if let Some(Ok(Some((record, when)))) =
            pushed.map(|pushed| push::expired_reservation(checkout, &pushed, self.gate.audience))
            && self.is_first_to_act(checkout)
        {
            warn(&format!("your reservation of {record} expired {when}; `git abcd renew {record}` renews it"));
        }
    }
}

/// Gives the one warning that a failure to reserve gets. The push goes on.
fn warn_not_reserved(cause: &Error) {
    warn(&format!("this branch was not reserved: {}", in_one_line(cause)));
}

/// Puts an error and its hint in one line of modest length.
fn in_one_line(cause: &Error) -> String {
    const LONGEST_CAUSE: usize = 400;
    let why = Vec::from_iter(cause.message.lines().map(str::trim)).join(" ");
    format!("{}; {}", shortened(&why, LONGEST_CAUSE), cause.hint)
}
