//! The checks of `git abcd doctor`. One that fails does not stop the others.

use std::path::{Path, PathBuf};

use chrono::Utc;
use serde::Serialize;

use super::agents;
use super::git_config::{self, GUARD, HELPER, RemoteConfig};
use super::hooks::Hooks;
use super::hot_files::{HotFiles, attribute_line};
use crate::claim::data::holder::Holder;
use crate::claim::data::message::writer_sees_every_id;
use crate::claim::data::record::{RecordId, RecordKind};
use crate::claim::data::view::View;
use crate::error::{Code, Error, Result};
use crate::git::Remote;
use crate::local::Checkout;
use crate::local::identity::Identity;
use crate::sys::files;
use crate::sys::search_path::on_path;
use crate::text::{count, join, quoted_list, span};
use crate::view::{DefaultBranch, Fetcher, Scope};

/// GitHub advises at most 5,000 branches in a repository, and these are not the only ones.
const MANY_BRANCHES: usize = 4000;

#[derive(Serialize)]
pub struct Check {
    pub check: &'static str,
    pub ok: bool,
    /// Whether it passes, but with something to know. `fix` then says what would help.
    pub warning: bool,
    pub detail: String,
    pub fix: Option<String>,
}

fn problem(what: impl Into<String>, fix: impl Into<String>) -> Result<String> {
    Err(Error::new(Code::Setup, what, fix))
}

pub fn examine(checkout: &Checkout, fetcher: &Result<Fetcher<'_>>) -> Vec<Check> {
    let fetcher = || fetcher.as_ref().map_err(Clone::clone);
    let reached = fetcher().and_then(|fetcher| fetcher.fetch(&[], false));
    let (origin, online) = (
        reached.as_ref().map_err(Clone::clone).and_then(|_| remote(checkout)),
        fetcher().ok().filter(|_| reached.is_ok()),
    );
    let view = reached.or_else(|_| checkout.view(Scope::All(&[]), Utc::now()));
    let view = || view.as_ref().map_err(Clone::clone);
    let results = [
        // Scripts know it by this name, whatever the remote's is.
        ("origin", origin),
        ("holder", holder(checkout)),
        ("settings", settings(checkout)),
        ("refspec", refspec(checkout)),
        ("hook", hook(checkout)),
        ("helper", helper(checkout)),
        ("default branch", view().and_then(|view| default_branch(checkout, view, online))),
        ("clock", view().and_then(clock)),
        ("branches", view().and_then(branches)),
    ];
    let check = |(check, result): (&'static str, Result<String>)| match result {
        Ok(detail) => Check { check, ok: true, warning: false, detail, fix: None },
        Err(error) => Check { check, ok: false, warning: false, detail: error.message, fix: Some(error.hint) },
    };
    let warnings = [
        ("team file", ignored_keys(checkout)),
        ("clients", view().and_then(|view| old_clients(checkout, view))),
        ("hot files", hot_files(checkout)),
        (
            "hook's lines",
            Hooks::find(checkout)
                .map(|hooks| hooks.doubt_of_path().map(|doubt| Advice { detail: doubt.message, fix: doubt.hint })),
        ),
        ("submodule", unlisted_protocol(checkout)),
        ("man pages", Ok(man_pages())),
    ];
    let warning = |(check, found): (&'static str, Result<Option<Advice>>)| {
        found.ok()?.map(|Advice { detail, fix }| Check { check, ok: true, warning: true, detail, fix: Some(fix) })
    };
    let agents = agents::examine(checkout).transpose().map(|found| ("agents", found));
    results.into_iter().chain(agents).map(check).chain(warnings.into_iter().filter_map(warning)).collect()
}

/// What is worth knowing, and fails nothing.
struct Advice {
    detail: String,
    fix: String,
}

fn remote(checkout: &Checkout) -> Result<String> {
    checkout.repo.require_one_repository()?;
    let remote = checkout.remote()?;
    checkout.repo.doubt_of_fork()?.map_or_else(|| Ok(format!("{remote} answers")), Err)
}

fn ignored_keys(checkout: &Checkout) -> Result<Option<Advice>> {
    let settings = checkout.settings()?;
    Ok(settings.team_file.as_ref().filter(|_| !settings.ignored.is_empty()).map(|file| Advice {
        detail: format!("{} has keys that are ignored: {}", file.name, quoted_list(&settings.ignored)),
        fix: "a command, a remote, a name and autoMerge go in each person's git config; check the spelling of any other key".to_owned(),
    }))
}

fn unlisted_protocol(checkout: &Checkout) -> Result<Option<Advice>> {
    let is_unlisted =
        git_config::is_guarded(&checkout.repo)? && checkout.repo.config()?.get(git_config::PROTOCOL_KEY).is_none();
    Ok(is_unlisted.then(|| Advice {
        detail: "under `git submodule foreach`, git would refuse to push through the guard".to_owned(),
        fix: "run `git abcd install`".to_owned(),
    }))
}

/// Git sends `git abcd --help` to man, which looks in MANPATH and beside each directory of PATH.
fn man_pages() -> Option<Advice> {
    let dirs = |name| Vec::from_iter(std::env::var_os(name).iter().flat_map(std::env::split_paths));
    let prefixes = Vec::from_iter(dirs("PATH").iter().filter_map(|dir| Some(dir.parent()?.to_owned())));
    let mut places =
        prefixes.iter().flat_map(|prefix| [prefix.join("share/man"), prefix.join("man")]).chain(dirs("MANPATH"));
    if places.any(|place| ["git-abcd.1", "git-abcd.1.gz"].iter().any(|page| place.join("man1").join(page).exists())) {
        return None;
    }
    let local = files::home()?.join(".local");
    let beside = on_path("git-abcd").and_then(|program| Some(program.parent()?.parent()?.to_owned()));
    let (home, beside) = (files::home()?, beside.filter(|_| !prefixes.contains(&local)));
    let typed = |path: &Path| shell_words::quote(&path.to_string_lossy()).into_owned();
    let command = |prefix: PathBuf| match prefix.strip_prefix(&home) {
        Ok(_) if prefix == home => "git abcd generate ~".to_owned(),
        Ok(below) => format!("git abcd generate ~/{}", typed(below)),
        Err(_) => format!("git abcd generate {}", typed(&prefix)),
    };
    // Bash and fish look in ~/.local, wherever the programs are.
    let commands = Vec::from_iter(beside.into_iter().chain([local]).map(command)).join(" && ");
    Some(Advice {
        detail: "`git abcd --help` finds no page; `git abcd help` needs none".to_owned(),
        fix: format!("`{commands}` writes the pages and the completions"),
    })
}

fn hot_files(checkout: &Checkout) -> Result<Option<Advice>> {
    let HotFiles { changes, files } = HotFiles::find(checkout)?;
    let lines = String::from_iter(files.iter().map(|(path, _)| format!("\n    {}", attribute_line(path))));
    Ok((!files.is_empty()).then(|| Advice {
        detail: format!(
            "many of the last {changes} changes touch {}",
            join(files.iter().map(|(path, count)| format!("{path} ({count})")))
        ),
        fix: format!("if people may change those side by side, add to .gitattributes on the default branch:{lines}"),
    }))
}

fn old_clients(checkout: &Checkout, view: &View) -> Result<Option<Advice>> {
    let is_new = |record: &RecordId| matches!(record.kind(), RecordKind::Ticket | RecordKind::Wip);
    if checkout.settings()?.keys().is_empty() && !view.reservations.keys().any(is_new) {
        return Ok(None);
    }
    let mut old = Vec::new();
    for tip in view
        .reservations
        .values()
        .filter(|tip| tip.is_live(Utc::now()) && !is_new(&tip.record) && !tip.record.is_foreign())
    {
        let Some((claim, commit)) = tip.claim().zip(checkout.repo.commit(tip.commit)?) else { continue };
        // Only the Go tool writes a release hold, or an opaque holder with no name.
        let is_go = tip.record.is_release() || Holder::opaque(claim.holder.login()).is_some();
        if is_go || !writer_sees_every_id(&commit.message) {
            old.push(format!("{} by {}", tip.record, claim.holder));
        }
    }
    Ok((!old.is_empty()).then(|| Advice {
        detail: format!(
            "git-abcd 0.1.0 or the Go tool wrote {}, and neither sees holds on tickets or wip- ids",
            join(&old)
        ),
        fix: "ask them to upgrade to git-abcd 0.2.0; until then they may take paths that are held under those ids"
            .to_owned(),
    }))
}

fn holder(checkout: &Checkout) -> Result<String> {
    checkout.settings()?.max_live.get()?;
    checkout.state.copy_key()?;
    let identity = Identity::find(&checkout.repo, &*checkout.settings()?)?;
    Ok(format!("{} (from {})", identity.holder, identity.source))
}

/// Most of these are otherwise first read by the push or the landing that they stop.
fn settings(checkout: &Checkout) -> Result<String> {
    let settings = checkout.settings()?;
    let mut problems = settings.listed.iter().filter_map(|listed| listed.problem.as_ref()).chain(&settings.flaws);
    let team = settings.team_file.as_ref().map(|file| format!(", nor has {}", file.name)).unwrap_or_default();
    problems.next().cloned().map_or_else(|| Ok(format!("git config has no malformed abcd.* value{team}")), Err)
}

fn refspec(checkout: &Checkout) -> Result<String> {
    let remote = checkout.remote()?;
    if checkout.repo.config()?.fetch_covers_view(remote) {
        return Ok("a plain `git fetch` brings the reservations".to_owned());
    }
    let fix = if RemoteConfig::of(&checkout.repo)?.all(git_config::FETCH).any(|refspec| refspec.starts_with('^')) {
        format!("run `git abcd install`, and remove any ^ refspec of {remote} that excludes {}", Remote::PREFIX)
    } else {
        "run `git abcd install`".to_owned()
    };
    problem("a plain `git fetch` does not bring the reservations", fix)
}

fn hook(checkout: &Checkout) -> Result<String> {
    let hooks = Hooks::find(checkout)?;
    if hooks.are_off() && git_config::is_guarded(&checkout.repo)? {
        return Ok("core.hooksPath turns hooks off, and the helper applies the rules".to_owned());
    }
    if !hooks.refuses_a_bad_push()? {
        return problem("the pre-push hook does not run", hooks.advice());
    }
    if let Some(doubt) = hooks.doubt_of_jj().filter(|_| !git_config::is_guarded(&checkout.repo).unwrap_or(false)) {
        return Err(doubt);
    }
    if hooks.is_displaced() {
        return problem("pre-commit has moved the hook, and runs its own checks on every reservation", hooks.advice());
    }
    if let Some(advice) = hooks.lfs_advice()? {
        return problem("it runs, but Git LFS's does not", advice);
    }
    let lacking = checkout
        .repo
        .work_trees()?
        .iter()
        .filter_map(|top| hooks.missing_from(top).transpose())
        .collect::<Result<Vec<_>>>()?;
    if lacking.is_empty() {
        Ok("it runs, and refuses what it should".to_owned())
    } else {
        problem(lacking.join("\n"), "run `git abcd install --guard`, which covers every worktree")
    }
}

fn helper(checkout: &Checkout) -> Result<String> {
    let (config, remote) = (&RemoteConfig::of(&checkout.repo)?, checkout.remote()?);
    if !git_config::is_guarded(&checkout.repo)? {
        return Ok("not in use; `git abcd install --guard` makes the rules hold under --no-verify".to_owned());
    }
    if on_path(HELPER).is_none() {
        return problem(
            format!("{remote}'s URL needs {HELPER}, which is not on PATH"),
            "put it on PATH, or run `git abcd uninstall`",
        );
    }
    if git_config::is_stale(&checkout.repo)? {
        return problem(
            format!(
                "{remote}'s URL has changed, and pushes still go to {}",
                config.get(git_config::PUSH_URL).unwrap_or(GUARD)
            ),
            "run `git abcd install --guard`",
        );
    }
    if git_config::lfs_breaks_under_guard(config, &Hooks::find(checkout)?) {
        return problem(
            "Git LFS cannot find its server from an abcd:: URL",
            "run `git config lfs.url <the Endpoint that git lfs env prints>`",
        );
    }
    Ok(format!("pushes go through {}", config.get(git_config::PUSH_URL).unwrap_or(GUARD)))
}

fn default_branch(checkout: &Checkout, view: &View, online: Option<&Fetcher<'_>>) -> Result<String> {
    let default_branch = DefaultBranch::require(checkout)?;
    let moved = online.map(|fetcher| fetcher.doubt_of_default_branch(true)).transpose()?.flatten();
    match moved.or_else(|| default_branch.flaws(&checkout.repo).next()) {
        Some(problem) => Err(problem),
        None if view.default_branch_read => Ok(default_branch.to_string()),
        None => problem(
            format!("{} has no branch {}", default_branch.remote, default_branch.name),
            DefaultBranch::how_to_find(checkout)?,
        ),
    }
}

fn clock(view: &View) -> Result<String> {
    let now = Utc::now();
    let claims = view.reservations.values().filter_map(|tip| tip.claim());
    match claims.filter(|claim| claim.term.is_ahead_of(now)).max_by_key(|claim| claim.term.claimed_at) {
        None => Ok("no reservation is dated ahead of it".to_owned()),
        Some(claim) => problem(
            format!(
                "{}'s reservation of {} is dated {} ahead of this computer's clock",
                claim.holder,
                claim.record,
                span(claim.term.claimed_at - now)
            ),
            "turn on network time on both computers; clocks must be within 5 minutes of each other",
        ),
    }
}

fn branches(view: &View) -> Result<String> {
    let found = count(view.reservations.len(), "reservation");
    if view.reservations.len() < MANY_BRANCHES {
        Ok(found)
    } else {
        problem(format!("{found}, each a branch, and forges slow down near 5,000"), "run `git abcd sweep --apply`")
    }
}
