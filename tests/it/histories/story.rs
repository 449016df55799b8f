//! One history from start to finish, and the verdict on it.

use std::collections::BTreeSet;

use super::team::{FILES, Team};
use crate::world::Person;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Workflow {
    Branch,
    Fork,
    /// A second branch is built on the first, and is never merged.
    Stack,
    /// The work is for `release/1.x`.
    Backport,
    /// The work is pushed straight to the default branch.
    Trunk,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Rival {
    /// A full clone that fetches before the merge, and so sees the branch.
    Watching,
    /// A full clone that does not fetch until the end.
    Away,
    SingleBranch,
    Blobless,
    /// A shallow clone from before the work began, and one that is made at the very end.
    Shallow,
    NewShallow,
}

pub struct Verdict {
    pub story: String,
    /// Whether nothing is left of the first reservation's work, as far as it was pushed or seen.
    pub is_fully_merged: bool,
    /// Whether the first reservation kept the rival from any path.
    pub is_still_in_the_way: bool,
    /// Whether it still did after Pat had fetched, and had changed another reservation.
    pub stays_after_holders_command: bool,
    pub wrongly_freed: Vec<String>,
    /// How many reserved paths had all their work merged, and how many of those the rival got.
    pub merged_paths: usize,
    pub merged_paths_freed: usize,
}

pub fn play(seed: u64, is_hooked: bool) -> Verdict {
    use Workflow::{Backport, Branch, Fork, Stack, Trunk};
    let mut team = Team::new(seed, is_hooked);
    let workflow = team.pick(&[Branch, Branch, Branch, Branch, Fork, Stack, Backport, Trunk]);
    let kind = team.pick(&[
        Rival::Watching,
        Rival::Watching,
        Rival::Away,
        Rival::Away,
        Rival::Away,
        Rival::SingleBranch,
        Rival::Blobless,
        Rival::Shallow,
        Rival::NewShallow,
    ]);
    team.note(format!("{workflow:?}, {kind:?} rival"));
    start(&mut team, workflow);
    let rival = (kind != Rival::NewShallow).then(|| clone_for(&team, kind));
    let has_trap = team.chance(20);
    if has_trap {
        land_a_fix_that_resembles_the_work(&mut team);
    }
    if !has_trap || team.chance(40) {
        do_the_work(&mut team, workflow);
    }
    if let Some(rival) = rival.as_ref().filter(|_| kind == Rival::Watching) {
        rival.git("fetch -q");
    }
    let mut first_works_edits = usize::MAX;
    if workflow == Stack {
        team.commit();
        push(&mut team, workflow);
        first_works_edits = team.edits.len();
        team.pat.sh("git tag bottom && git switch -q -c PROJ-2").ok();
        team.note("start PROJ-2");
        team.edit();
        team.commit();
        team.reserve("");
    }
    if workflow != Trunk && team.edits.iter().any(|edit| edit.is_pushed) && team.chance(90) {
        merge(&mut team, workflow);
    }
    if team.chance(30) {
        team.land_unrelated_work();
    }
    let rival = rival.unwrap_or_else(|| clone_for(&team, kind));
    judge(&team, &rival, first_works_edits)
}

fn clone_for(team: &Team, kind: Rival) -> Person {
    let options = match kind {
        Rival::Watching | Rival::Away => "",
        Rival::SingleBranch => "--single-branch",
        Rival::Blobless => "--filter=blob:none",
        Rival::Shallow | Rival::NewShallow => "--depth 1",
    };
    team.world.person_with("rival", options)
}

fn start(team: &mut Team, workflow: Workflow) {
    let script = match workflow {
        Workflow::Trunk => "true",
        Workflow::Fork => {
            "git clone -q --bare . ../../fork.git && git remote add fork ../../fork.git \
             && git config remote.pushDefault fork && git switch -q -c PROJ-1"
        }
        Workflow::Backport => {
            team.target = "release/1.x";
            team.world.origin.git("branch release/1.x main");
            team.land_unrelated_work();
            "git fetch -q && git switch -q -c PROJ-1 origin/release/1.x"
        }
        Workflow::Branch | Workflow::Stack => "git switch -q -c PROJ-1",
    };
    team.pat.sh(script).ok();
    team.pat.abcd("install").ok();
    if team.is_hooked {
        team.pat.sh("git config abcd.reserveOnPush true && git config abcd.fork fork").ok();
    }
}

/// Has Pat reserve unpushed work in a file, and then land a separate fix to that file.
fn land_a_fix_that_resembles_the_work(team: &mut Team) {
    let file = team.pick(&FILES);
    let fix = if team.chance(50) {
        team.agent_edits(file);
        team.fresh_place(file)
    } else {
        // The fix is the very change that the commit makes at the first of three places.
        let [first, ..] = [(); 3].map(|()| team.change(file));
        team.commit();
        team.reserve("");
        first
    };
    team.land_pats_fix(file, fix);
}

fn push(team: &mut Team, workflow: Workflow) {
    match workflow {
        Workflow::Trunk => team.push("git pull -q --rebase --autostash && git push -q", true),
        Workflow::Fork => team.push("git push -q fork HEAD", false),
        _ => team.push("git push -q origin HEAD", false),
    }
}

/// Has Pat edit, commit, push and reserve, in some order, while other work lands.
fn do_the_work(team: &mut Team, workflow: Workflow) {
    let steps = team.rng.usize(1..=4);
    let certain_reserve = team.rng.usize(..steps);
    for step in 0..steps {
        team.edit();
        let reserves = step == certain_reserve || team.chance(40);
        let reserves_after = team.pick(&["edit", "commit", "push"]);
        let goes_as_far_as = team.pick(&["edit", "commit", "push", "push"]);
        for stage in ["edit", "commit", "push"] {
            match stage {
                "commit" => team.commit(),
                "push" => push(team, workflow),
                _ => {}
            }
            if reserves && (stage == reserves_after || stage == goes_as_far_as) {
                team.reserve("");
                if stage != goes_as_far_as {
                    team.commit();
                    push(team, workflow);
                }
                break;
            }
            if stage == goes_as_far_as {
                break;
            }
        }
        if team.chance(15) {
            team.land_unrelated_work();
        }
    }
    if team.chance(55) {
        team.commit();
        push(team, workflow);
    }
}

/// Merges what Pat has pushed, and plays out what happens next.
fn merge(team: &mut Team, workflow: Workflow) {
    let is_whole = team.merge(if workflow == Workflow::Fork { "../../fork.git" } else { "origin" });
    let is_reverted = team.chance(15);
    if is_reverted {
        let lands_again = team.chance(50);
        team.revert(lands_again);
    }
    let is_deleted = is_whole && workflow != Workflow::Fork && team.chance(60);
    if is_deleted {
        team.world.origin.git("branch -D PROJ-1");
        team.note("delete the branch");
    }
    if workflow == Workflow::Stack {
        // A tidied line would make the rebase conflict, and the top branch's side is then kept.
        if is_whole && !is_reverted && team.chance(50) {
            team.pat.sh("git fetch -q -p && git rebase -q -X theirs --onto origin/main bottom").ok();
            team.note("rebase PROJ-2");
            team.reserve("");
        }
    } else if team.chance(20) {
        team.edit();
        if team.chance(60) {
            team.commit();
        }
        // With no hook, nobody can see a push to a fork after its pull request has closed.
        let pushes = !is_deleted && (workflow != Workflow::Fork || team.is_hooked) && team.chance(60);
        if pushes {
            push(team, workflow);
        }
        if !pushes || team.chance(30) {
            team.reserve("");
        }
    }
}

/// Has the rival look at every path that Pat reserved and then try to take them all, and compares that with the truth.
/// The rival tries once more after Pat's next command.
fn judge(team: &Team, rival: &Person, first_works_edits: usize) -> Verdict {
    let mut freed = BTreeSet::new();
    rival.abcd("peers").ok();
    for path in &team.reserved {
        if rival.abcd(&format!("check {path}")).code == 0 {
            freed.insert(path.clone());
        }
        rival.stage(path, "the rival's\n");
    }
    let story = team.log.join(", ");
    let try_to_take = || {
        let run = rival.abcd("reserve PROJ-9 --changed --json");
        assert!([0, 3].contains(&run.code), "{story}\n{run:?}");
        let blocked = run.json()["blocked"].as_array().cloned().unwrap_or_default();
        let is_blocked =
            blocked.iter().any(|overlap| overlap["reservation"]["record"].as_str() == team.record.as_deref());
        (BTreeSet::from_iter(team.world.trailers("PROJ-9", "Abcd-Footprint")), is_blocked)
    };
    let (taken, is_still_in_the_way) = try_to_take();
    team.pat.sh("git fetch -q && git abcd reserve iss-5 --footprint elsewhere").ok();
    let (taken_later, stays_after_holders_command) = try_to_take();
    freed.extend(taken_later);

    let mut first_work = team.edits.iter().take(first_works_edits);
    let merged_paths = Vec::from_iter(team.reserved.iter().filter(|path| !team.has_unmerged_work(path)));
    Verdict {
        story,
        is_fully_merged: first_work.all(|edit| edit.is_merged || !(edit.is_pushed || edit.is_seen)),
        is_still_in_the_way,
        stays_after_holders_command,
        wrongly_freed: freed.into_iter().filter(|path| team.has_unmerged_work(path)).collect(),
        merged_paths: merged_paths.len(),
        merged_paths_freed: merged_paths.iter().filter(|path| taken.contains(**path)).count(),
    }
}
