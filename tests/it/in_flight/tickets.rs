//! Reserving a ticket whose work is already in flight, under each value of `abcd.branches`.

use super::{open_from_fork, pushed, world_with};
use crate::fixtures::{column, file, intent, ledger, refused};
use crate::world::{OTHER_COPY, Person, World};

fn on_own_branch(world: &World, name: &str) -> Person {
    let person = world.person(name);
    person.git(&format!("switch -qc {name}/PROJ-4"));
    person
}

#[test]
fn by_default_it_warns_once_and_off_says_nothing() {
    let world = world_with("");
    let pat = on_own_branch(&world, "pat");
    pushed(&world, "quinn", "PROJ-4-names", 1);
    pat.abcd("reserve").ok().says("PROJ-4 already has unmerged work: \"PROJ-4-names\" by \"quinn\"");
    assert_eq!(pat.abcd("reserve").ok().stderr, "");
    pat.sh("git abcd reserve --release && git config abcd.branches off").ok();
    assert_eq!(pat.abcd("reserve").ok().stderr, "");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn refuse_stops_every_way_of_reserving_in_one_connection_and_allow_overlap_goes_past() {
    let world = world_with("branches = refuse");
    let pat = on_own_branch(&world, "pat");
    pushed(&world, "quinn", "PROJ-4-names", 1);
    pat.on_connection("");
    for line in
        ["reserve", "reserve PROJ-4 --footprint x", "run PROJ-4 --footprint x -- true", "build PROJ-4 --footprint x"]
    {
        assert_eq!(refused(&world, &pat, &format!("--json {line}"), 3).json()["code"], "in-flight", "{line}");
        assert_eq!(pat.connections(), ["upload"], "{line}");
    }
    pat.abcd("reserve").exits(3).says("git switch PROJ-4-names").says("--allow-overlap");
    // A branch never refuses a path, nor a reservation that is live.
    pat.abcd("reserve PROJ-5 --footprint src/a.rs").ok();
    pat.abcd("reserve PROJ-4 --changed --allow-overlap --note 'agreed with Quinn'").ok().says("already has");
    pat.abcd("reserve PROJ-4 --add docs").ok();
    pat.abcd("reserve PROJ-4 --footprint other").ok();
    pat.abcd("reserve PROJ-4 --renew").ok();
}

#[test]
fn continuing_their_branch_or_building_on_it_is_allowed() {
    let world = world_with("branches = refuse");
    pushed(&world, "quinn", "PROJ-4-names", 1);
    world.person("pat").sh("git switch -q PROJ-4-names && git abcd reserve && git abcd reserve --release").ok();
    let ray = world.person("ray");
    ray.git("switch -qc PROJ-4-more --no-track origin/PROJ-4-names");
    ray.abcd("reserve").ok().never_says("already has");
}

#[test]
fn a_branch_belongs_to_the_last_holder_before_its_author() {
    let world = world_with("branches = refuse");
    let agent =
        world.person("agent").with("GIT_AUTHOR_NAME", "Claude").with("GIT_AUTHOR_EMAIL", "noreply@anthropic.com");
    agent.commit("src/a.rs", "agent\n");
    agent.git("push -q origin HEAD:refs/heads/claude/PROJ-4-fix");
    world.hold("PROJ-4", "quinn", OTHER_COPY, &["src/a.rs"], -3000, -2900);
    on_own_branch(&world, "pat").abcd("reserve").exits(3).says("claude/PROJ-4-fix");
    on_own_branch(&world, "quinn").abcd("reserve").ok();
}

#[test]
fn my_own_branch_a_bots_an_unclear_one_and_a_fork_only_warn() {
    let two_authors = "git commit -q --allow-empty --author 'ray <ray@example.com>' -m More";
    for (author, branch, more) in [
        ("pat.2", "PROJ-4-first-try", "true"),
        ("quinn", "dependabot/PROJ-4", "true"),
        ("Copilot", "copilot/PROJ-4", "true"),
        ("quinn", "PROJ-4-pair", two_authors),
    ] {
        let world = world_with("branches = refuse");
        pushed(&world, author, branch, 1).sh(&format!("{more} && git push -q")).ok();
        on_own_branch(&world, "pat").abcd("reserve").ok().says(&format!("already has unmerged work: \"{branch}\""));
    }
    let world = world_with("branches = refuse\npullRequests = true");
    let stranger = world.person("stranger");
    stranger.sh("echo x >x && git add x && git commit -qm 'PROJ-4: try this'").ok();
    open_from_fork(&stranger, 7);
    on_own_branch(&world, "pat").abcd("reserve").ok().says("already has unmerged work: pull request #7");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn drain_and_build_next_pass_over_a_ticket_in_flight() {
    let world = ledger(2);
    file(&world, [intent(1, "one", ""), intent(2, "two, three", "")].concat());
    world.land("Refuse", &[(".abcdconfig", "[abcd]\nbranches = refuse\n")]);
    let pat = world.person("pat");
    pushed(&world, "quinn", "fix/iss-1", 1).git("push -q origin HEAD:refs/heads/itd-1-start");
    assert_eq!(column(&pat.abcd("drain --max 2 --json").ok().json()["lanes"], "record"), ["iss-2"]);
    pat.abcd("drain --dry-run").ok().says("unmerged work on the branch \"fix/iss-1\"");
    assert_eq!(pat.abcd("build next --json").ok().json()["pick"], "itd-2");
}

#[test]
fn the_starter_file_refuses() {
    let world = World::new();
    let pat = world.person("pat");
    pat.abcd("install --team").ok();
    assert_eq!(pat.git("config --file .abcdconfig abcd.branches"), "refuse");
}
