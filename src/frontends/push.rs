//! One `git push`, as the pre-push hook and the remote helper see it: judging it, and telling its news.
//!
//! If the push is checked against a fresh fetch, the rules about files wait for that. They then go by what the remote
//! says now, and `abcd.unreserved` does not refuse the very files that were about to be reserved.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::output::{complain, hint, progress, warn};
use crate::commands::push::{self, Checked, Outgoing, Receipt, Telling};
use crate::commands::{Context, after_push};
use crate::error::{Code, Error, Result};
use crate::git::{OWN_PUSH, Runner};
use crate::messages::{Event, headline};
use crate::push_check::push_args::PushFlags;
use crate::push_check::{Gate, PushDecision, Update};
use crate::sys::ancestors::{self, Ancestor};
use crate::sys::deadline::Deadline;
use crate::sys::files;
use crate::text::{count, shortened};
use crate::workspace::Checkout;

/// How long the check may take. Ending a git that hangs takes up to a second more, and the warning is due within ten.
const PATIENCE: Duration = Duration::from_secs(8);
/// The environment variable by which a hook tells any copy of itself that it starts that it will finish afterwards.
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
    /// The work in the push. It is empty for a push that git-abcd makes itself.
    outgoing: Outgoing<'a>,
    /// Whether `abcd.checkOnPush` or `abcd.reserveOnPush` applies.
    uses_network: bool,
    /// The `git push` that started us, if it could be found and there is a reason to look.
    caller: Option<Ancestor>,
}

impl Drop for Push<'_> {
    fn drop(&mut self) {
        if self.via != Via::HookBeforeHelper && !self.outgoing.branches.is_empty() {
            super::output::warn_of_misspellings();
        }
    }
}

impl<'a> Push<'a> {
    /// Describes a push to `remote`, which is a remote's name or a URL. This reads only the disk.
    pub fn new(gate: &'a Gate, remote: &str, updates: &'a [Update], via: Via) -> Self {
        let mut push = Self { gate, updates, via, outgoing: Outgoing::default(), uses_network: false, caller: None };
        let has_branch = updates.iter().any(|update| update.pushed_branch().is_some() || update.deletes_branch());
        let Some(checkout) = gate.checkout().filter(|_| has_branch && std::env::var_os(OWN_PUSH).is_none()) else {
            return push;
        };
        let mut look = || -> Result<()> {
            push.outgoing = Outgoing::of(checkout, remote, updates)?;
            push.uses_network = checkout.checks_on_push()?;
            Ok(())
        };
        if let Err(cause) = look()
            && via != Via::HookBeforeHelper
        {
            warn_not_checked(&cause, false);
        }
        // Git starts a remote helper through another git.
        let is_not_helper = |args: &[OsString]| args.first().is_none_or(|command| command != "remote-abcd");
        push.caller = ancestors::nearest_named(&["git", "git-push"], is_not_helper);
        push
    }

    /// Applies the rules that come before the user's own hook, prints what they say, and returns their decision.
    pub fn check(&self) -> Result<PushDecision> {
        let decision =
            if self.uses_network { self.gate.judge_refs(self.updates)? } else { self.gate.judge(self.updates)? };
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

    /// Returns the variable to set for the user's own hook. That hook may run our check again, which must not use the
    /// network before the hook has passed.
    pub fn variable_for_next_hook(&self) -> (&'static str, String) {
        (RESERVES_LATER, self.caller.as_ref().map(|caller| caller.identity.clone()).unwrap_or_default())
    }

    /// Checks the push as the settings say, tells the news, and applies the rules that waited for that. Call this once
    /// every other check has passed. Returns the refusals, which have been printed.
    pub fn finish(&self) -> Result<PushDecision> {
        let mut decision = PushDecision::default();
        let has_work = !self.outgoing.branches.is_empty() || self.outgoing.deletes_a_branch();
        let Some(checkout) = self.gate.checkout().filter(|_| has_work) else { return Ok(decision) };
        let is_left_to_outer_hook = self
            .caller
            .as_ref()
            .is_some_and(|caller| std::env::var_os(RESERVES_LATER).is_some_and(|outer| outer == *caller.identity));
        if self.via == Via::HookBeforeHelper || is_left_to_outer_hook || !self.is_first_to_act(checkout) {
            return Ok(decision);
        }

        let mut requires_reservation = true;
        match self.flags() {
            Ok(flags) if self.uses_network && !flags.is_dry_run => {
                requires_reservation = self.check_with_network(checkout, flags, &mut decision)?;
            }
            Err(cause) if self.uses_network => {
                requires_reservation = !checkout.settings()?.reserve_on_push.get()?;
                warn_not_checked(&cause, !requires_reservation);
                self.tell_from_disk(checkout, Telling::DryRun);
            }
            Ok(PushFlags { is_dry_run: true, .. }) => {
                requires_reservation = !(self.uses_network && checkout.settings()?.reserve_on_push.get()?);
                self.tell_from_disk(checkout, Telling::DryRun);
            }
            _ => self.tell_from_disk(checkout, Telling::Reservations),
        }
        if self.uses_network {
            checkout.forget_settings();
            self.gate.judge_files(self.updates, requires_reservation, &mut decision)?;
            self.report(&decision);
        }
        Ok(decision)
    }

    /// Checks the push against a fresh fetch, and prints what came of that. Returns false if the branch was to be
    /// reserved and is not, because no such failure may stop a push.
    fn check_with_network(&self, checkout: &Checkout, flags: PushFlags, decision: &mut PushDecision) -> Result<bool> {
        let reserves = checkout.settings()?.reserve_on_push.get()?;
        let to_reserve = self.outgoing.to_reserve(flags.is_every_branch).filter(|_| reserves);
        let (result, events) = self.with_context(checkout, |context| {
            if self.outgoing.branches.is_empty() {
                Ok(Checked::default())
            } else {
                self.outgoing.check(context, to_reserve)
            }
        });
        let receipts = result.as_ref().map_or(&[][..], |checked| &checked.receipts);
        receipts.iter().filter(|_| !flags.is_quiet).for_each(|receipt| self.print_receipt(receipt));
        self.tell(&events, flags.is_quiet);

        let has_more_to_do = checkout.settings()?.check_on_push.get()?
            && (!receipts.is_empty() || self.outgoing.may_merge_other_worktrees(checkout));
        if let Some(caller) = self.caller.as_ref().filter(|_| has_more_to_do || self.outgoing.deletes_a_branch())
            && let Err(cause) = after_push::start(&push::real_top(checkout), &caller.identity)
        {
            warn(&format!("your reservations will not be brought up to date: {}", in_one_line(&cause)));
        }
        match result {
            Ok(Checked { failure: None, .. }) => return Ok(true),
            Ok(Checked { failure: Some(cause), is_refused: true, .. }) => {
                let hint =
                    "talk to them, or push under another name; `git config abcd.footprints warn` makes this a warning";
                let to_branches = self.updates.iter().filter(|update| update.pushed_branch().is_some());
                decision
                    .refused
                    .extend(to_branches.map(|update| update.refuse("reserved ticket", &cause.message, hint)));
            }
            Ok(Checked { failure: Some(cause), .. }) => {
                let what = match to_reserve {
                    Some(_) => "this branch was not reserved",
                    None => "your reservations were not brought up to date",
                };
                warn(&format!("{what}: {}", in_one_line(&cause)));
            }
            Err(cause) => {
                warn_not_checked(&cause, to_reserve.is_some());
                let (_, events) = self
                    .with_context(checkout, |context| self.outgoing.tell_news(context, None, Telling::Reservations));
                self.tell(&events, flags.is_quiet);
            }
        }
        Ok(to_reserve.is_none())
    }

    /// Tells what the last fetch shows, and uses no network.
    fn tell_from_disk(&self, checkout: &Checkout, telling: Telling) {
        let (result, events) = self.with_context(checkout, |context| self.outgoing.tell_news(context, None, telling));
        self.tell(&events, false);
        if let Err(cause) = result {
            warn(&format!("did not check this push for reserved paths: {}", in_one_line(&cause)));
        }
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

    fn print_receipt(&self, receipt: &Receipt) {
        let reader = self.gate.audience;
        progress(&match receipt {
            Receipt::Done(outcome) if outcome.added.is_empty() => headline(outcome, reader),
            Receipt::Done(outcome) => {
                format!("{}, adding {}", headline(outcome, reader), count(outcome.added.len(), "path"))
            }
            Receipt::Elsewhere(record, branch) => {
                format!("this push reserves nothing, because {record} is for the branch {}", reader.name(branch))
            }
        });
    }

    /// Runs an operation within [`PATIENCE`], and returns its result with the events that it had.
    fn with_context<T>(
        &self,
        checkout: &Checkout,
        operation: impl FnOnce(&Context<'_>) -> Result<T>,
    ) -> (Result<T>, Vec<Event>) {
        let events = RefCell::new(Vec::new());
        let sink = |event| events.borrow_mut().push(event);
        let runner = Runner::default().until(Deadline::after(PATIENCE));
        let result = Context::at(runner, &push::real_top(checkout), &sink).and_then(|mut context| {
            context.audience = self.gate.audience;
            operation(&context)
        });
        (result, events.take())
    }

    /// Prints those of `events` that are news, and unless the push `is_quiet` also those that are receipts. Nothing
    /// else is worth interrupting a push for.
    fn tell(&self, events: &[Event], is_quiet: bool) {
        let reader = self.gate.audience;
        // Several branches may have the same commits, and would repeat their news.
        let mut said = BTreeSet::new();
        for event in events {
            match (event, event.words(reader).1) {
                (_, text) if !said.insert(text.clone()) => {}
                (Event::NotChecked(cause), _) => warn(&in_one_line(cause)),
                (Event::Ended(_), text) => progress(&text),
                (Event::Abandoned(..) | Event::PartlyMerged(..), text) if !is_quiet => progress(&text),
                (_, text) if event.is_news() => warn(&text),
                _ => {}
            }
        }
        events
            .iter()
            .filter(|event| event.is_news())
            .filter_map(|event| event.hint(reader))
            .for_each(|text| hint(&text));
    }
}

/// Runs `git abcd after-push` in the worktree at `top`. Nobody reads what it prints.
pub fn after(push: &str, top: &Path) -> Result<u8> {
    if after_push::wait_for(push) {
        after_push::run(&Context::at(Runner::default(), top, &|_| ())?)?;
    }
    Ok(0)
}

/// Gives the one warning that a check which could not run gets. The push goes on.
fn warn_not_checked(cause: &Error, was_to_reserve: bool) {
    let what = if was_to_reserve {
        "this branch was not reserved or checked"
    } else {
        "this push was not checked for conflicts"
    };
    warn(&format!("{what}: {}", in_one_line(cause)));
}

/// Puts an error and its hint in one line of modest length.
fn in_one_line(cause: &Error) -> String {
    const LONGEST_CAUSE: usize = 300;
    let why = Vec::from_iter(cause.message.lines().map(str::trim)).join(" ");
    // The push goes on, so there is nothing to run again.
    format!("{}; {}", shortened(&why, LONGEST_CAUSE), cause.hint.trim_end_matches(", then run the command again"))
}
