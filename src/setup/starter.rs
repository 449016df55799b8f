//! The team file that `install --team` writes, for the person to commit. `install --solo` keeps the same in the clone.

use std::collections::{BTreeMap, BTreeSet};

use super::SetupReport;
use crate::error::Result;
use crate::last_fetch::DefaultBranch;
use crate::rules::data::id_rules::IdRules;
use crate::rules::data::record::RecordKind;
use crate::sys::files;
use crate::workspace::{Checkout, SOLO_FILE, TEAM_FILE};

pub fn write(checkout: &Checkout, changes: &mut SetupReport) -> Result<()> {
    let path = checkout.top.join(TEAM_FILE);
    if path.symlink_metadata().is_ok() {
        changes.notes.push(format!("{TEAM_FILE} is there already, and is left as it is"));
        return Ok(());
    }
    if let Some(file) = checkout.settings()?.team_file.as_ref().filter(|file| !file.is_solo) {
        changes.notes.push(format!("the team has a file already: {}", file.name));
        return Ok(());
    }
    let content = content_for(checkout)?;
    changes.make(format!("write {TEAM_FILE}"), || files::replace(&path, content.as_bytes(), 0o644))?;
    changes
        .to_do
        .push(format!("look through {TEAM_FILE} and commit it; it takes effect when it reaches the default branch"));
    if !checkout.settings()?.allows_any_rewrite() {
        let note = "until then, force pushes are refused; to allow them on one branch now, run `git config --add abcd.allowRewrite <branch>`";
        changes.notes.push(note.to_owned());
    }
    Ok(())
}

/// Puts the starter settings in force in this clone alone, for as long as the team has no file.
pub fn write_solo(checkout: &Checkout, changes: &mut SetupReport) -> Result<()> {
    match &checkout.settings()?.team_file {
        Some(file) if file.is_solo => {}
        Some(file) => changes.notes.push(format!("the team's settings are used, from {}", file.name)),
        None => {
            let path = checkout.repo.shared_state().join(SOLO_FILE);
            let content = content_for(checkout)?;
            changes.make("use the starter settings in this clone".to_owned(), || {
                files::replace(&path, content.as_bytes(), 0o644)
            })?;
            checkout.forget_settings();
        }
    }
    Ok(())
}

fn content_for(checkout: &Checkout) -> Result<String> {
    let repo = &checkout.repo;
    let mut protected = Vec::from_iter(repo.remote_default()?.into_iter().chain(DefaultBranch::name_in(checkout)?));
    protected.dedup();
    if protected.is_empty() {
        protected.push(repo.current_branch()?.unwrap_or_else(|| "main".to_owned()));
    }
    Ok(text(&protected, &keys_in_history(checkout)?))
}

/// Finds the tracker keys that recent commit subjects use for more than one ticket, the commonest first.
fn keys_in_history(checkout: &Checkout) -> Result<Vec<String>> {
    const COMMITS_READ: usize = 500;
    const MOST_SUGGESTED: usize = 5;
    let mut tickets: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    let mut next = DefaultBranch::find(checkout)?.map(|branch| branch.commit);
    for _ in 0..COMMITS_READ {
        let Some(commit) = next.map(|id| checkout.repo.commit(id)).transpose()?.flatten() else { break };
        let message = String::from_utf8_lossy(&commit.message);
        let found = message
            .lines()
            .take(1)
            .flat_map(str::split_whitespace)
            .filter_map(|word| IdRules::default().record_of(word));
        for ticket in found.filter(|record| record.kind() == RecordKind::Ticket) {
            let key = ticket.as_str().split('-').next().unwrap_or_default().to_owned();
            tickets.entry(key).or_default().insert(ticket.number().to_owned());
        }
        next = commit.parents.first().copied();
    }
    let mut keys = Vec::from_iter(tickets.into_iter().filter(|(_, numbers)| numbers.len() > 1));
    keys.sort_by_key(|(_, numbers)| std::cmp::Reverse(numbers.len()));
    Ok(keys.into_iter().take(MOST_SUGGESTED).map(|(key, _)| key).collect())
}

fn text(protected: &[String], keys: &[String]) -> String {
    let keys = match keys {
        [] => "\t# keys = PROJ\n".to_owned(),
        _ => String::from_iter(keys.iter().map(|key| format!("\t# keys = {key}\n"))),
    };
    // In quotes, since a branch's name may hold a # or a ;.
    let exceptions = String::from_iter(
        protected.iter().map(|branch| format!("\tallowRewrite = \"!{}\"\n", branch.replace('"', "\\\""))),
    );
    format!(
        r#"# The settings that this team shares for git-abcd. They are read from the default branch,
# and a person's own git config wins over them. `git abcd settings` shows what is in force.
[abcd]
	# Branches that may be force-pushed. The last pattern that matches decides, and
	# :targets stands for every branch that work is merged into.
	allowRewrite = *
	allowRewrite = !:targets
{exceptions}
	# What to do when you reserve a file that somebody else has: refuse, warn or conflict.
	# `conflict` allows it if your changes merge cleanly with theirs, which must be pushed or in
	# one of your worktrees. Your own git config can make this stricter, but not looser.
	overlap = conflict

	# What to do when you reserve a ticket that has work on somebody else's unmerged branch:
	# refuse, warn or off. `off` also hides other people's branches everywhere else.
	branches = refuse

	# How long a branch counts after its last commit, and the branches that never count.
	# activeFor = 14d
	# ignoreBranches = renovate/*

	# Whether to fetch recent pull requests too, including those from forks.
	# pullRequests = false

	# Your tracker's keys, one a line, so that PROJ-12 is found in a branch named proj-12-retry.
{keys}
	# The branch that you merge into, if it is not the remote's default.
	# defaultBranch = develop

	# The long-lived branches that work is merged into, if they are not the usual
	# main, master, develop, trunk and release/<version>.
	# targets = stable/*

	# How long a reservation lasts unless it is renewed, from 1m to 24h.
	# lease = 2h

	# A push that changes a file which somebody else has reserved and not pushed: warn, refuse or off.
	# footprints = warn

	# A push that changes a path which the pusher has not reserved: off, warn or refuse.
	# unreserved = off

	# What the branches of lanes start with, and the commit that finishes a lane.
	# lanePrefix = build/
	# landMessage = "chore: finish {{record}}"

	# The next three use the network by themselves, but only in a clone where somebody has run
	# `git abcd install`. A person can turn each one off in their own git config.

	# A push first fetches, and tells you if your work has begun to conflict with somebody's.
	# It reserves nothing, and only updates a reservation that the branch already has.
	checkOnPush = true

	# An agent's hooks fetch the reservations and branches in the background, when the last
	# fetch is older than this. That sends nothing but the fetch itself.
	autoFetch = 10m

	# Before an agent edits a file, once `git abcd install --agent` has wired its client: check,
	# ask, reserve or off. `reserve` sends the file's name before the first edit of that file.
	edits = reserve
"#
    )
}
