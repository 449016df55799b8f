//! A pushed branch keeps its ticket, and nothing automatic takes it.

use super::{earlier, edit_in, expire, on_branch, push_lines, records, with_starter_file};
use crate::agents::server::Server;
use crate::fixtures::{hooked, refused};
use crate::in_flight::{text, world_with};
use crate::world::{Person, World};

const A: &str = "src/a.rs";

/// Makes Pat push `PROJ-1` yesterday. If it `was_reserved`, that lease has ended since.
fn in_review(world: &World, was_reserved: bool) -> Person {
    let pat = on_branch(world, "pat", "PROJ-1");
    earlier(&pat, 1440).commit(A, &text(&[(5, "pat")]));
    pat.git("push -qu --no-verify origin HEAD");
    if was_reserved {
        pat.abcd("reserve").ok();
        expire(world, &pat, "PROJ-1");
    }
    pat
}

#[test]
fn a_new_branch_of_the_same_name_is_refused_the_ticket() {
    for was_reserved in [true, false] {
        let world = with_starter_file();
        in_review(&world, was_reserved);
        let quinn = hooked(&world, "quinn");
        quinn.git("switch -q --no-track -c PROJ-1 main");
        quinn.commit("src/b.rs", "quinn\n");
        refused(&world, &quinn, "reserve", 3).says("PROJ-1 already has unmerged work");
        quinn.git("config abcd.branches warn");
        quinn.abcd("reserve").ok().says("PROJ-1 already has unmerged work");
    }
}

#[test]
fn no_edit_and_no_push_takes_a_colleagues_ticket() {
    for (was_reserved, branches) in [(true, "refuse"), (false, "refuse"), (false, "warn"), (true, "off")] {
        let world = world_with(&format!("reserveOnPush = true\nedits = reserve\nbranches = {branches}"));
        let quinn = hooked(&world, "quinn");
        let pat = in_review(&world, was_reserved);
        let before = world.tip("PROJ-1");
        quinn.git("fetch -q");
        for switch in ["switch -q PROJ-1", "switch -qc PROJ-1-more"] {
            quinn.git(switch);
            edit_in(&quinn, "one", A).passes();
            quinn.commit("src/b.rs", switch);
            assert_eq!(quinn.try_git("push -q origin HEAD").ok().stderr, "");
            edit_in(&quinn, "one", "README.md").passes();
        }
        quinn.git("switch -qc PROJ-1-anew main");
        edit_in(&quinn, "one", "README.md");
        push_lines(&quinn, "src/b.rs", &[9]);
        assert_eq!(world.tip("PROJ-1"), before, "{was_reserved} {branches}");
        assert_eq!(records(&world), if was_reserved { "PROJ-1" } else { "" });
        pat.sh("git pull -q && git abcd fence").ok();
    }
}

#[test]
fn a_clone_that_has_not_fetched_the_branch_takes_nothing_either() {
    for options in ["", "--single-branch", "--depth 1"] {
        let world = with_starter_file();
        let [quinn, ray] = ["quinn", "ray"].map(|name| world.person_with(name, options));
        in_review(&world, false);
        quinn.sh("git abcd install && git switch -qc PROJ-1-anew").ok();
        edit_in(&quinn, "one", "README.md").warns("PROJ-1 already has unmerged work");
        edit_in(&quinn, "one", "docs/guide.md").passes();
        refused(&world, &ray, "reserve PROJ-1 --footprint docs", 3);
        assert_eq!(records(&world), "", "{options}");

        quinn.git("switch -qc PROJ-2");
        push_lines(&quinn, "src/b.rs", &[1]);
        quinn.abcd("fence").ok().says("reserved PROJ-2").says(r#"files: "src/b.rs""#).never_says("renewed");
        quinn.abcd("fence").ok().says("renewed PROJ-2");
    }
}

#[test]
fn a_fix_does_not_make_a_colleagues_branch_mine() {
    let world = with_starter_file();
    in_review(&world, false);
    let quinn = hooked(&world, "quinn");
    quinn.git("switch -q PROJ-1");
    push_lines(&quinn, "src/b.rs", &[1]);
    quinn.abcd("").ok().never_says("(you)");
    refused(&world, &quinn, "fence", 3).says(r#"it belongs to "PROJ-1" by "pat""#).never_says("--footprint");
    quinn.git("switch -qc PROJ-1-anew main");
    assert!(push_lines(&quinn, "README.md", &[1]).contains(r#"unmerged work: "PROJ-1" by "pat""#));
    quinn.sh("git switch -q PROJ-1 && git abcd reserve").ok().says(r#"unmerged work: "PROJ-1" by "pat""#);
}

#[test]
fn an_agents_tool_does_not_take_the_ticket_of_the_branch_that_it_works_on() {
    let world = with_starter_file();
    in_review(&world, true);
    let quinn = hooked(&world, "quinn");
    quinn.git("switch -q PROJ-1");
    let answer = Server::start(&quinn).refused("reserve", serde_json::json!({"paths": ["README.md"]}));
    assert_eq!(answer["code"], "in-flight", "{answer}");
    assert_eq!(world.trailers("PROJ-1", "Abcd-Holder"), ["pat"]);
}

#[test]
fn of_two_pushed_branches_the_earlier_has_the_ticket() {
    let world = with_starter_file();
    let pat = in_review(&world, false);
    let quinn = on_branch(&world, "quinn", "PROJ-1-ui");
    push_lines(&quinn, "src/b.rs", &[1]);
    refused(&world, &quinn, "reserve", 3);
    // Dates are not enough for anything automatic, because a squash changes them.
    edit_in(&pat, "one", "README.md");
    assert_eq!(records(&world), "");
    pat.abcd("reserve").ok();
}

#[test]
fn a_branch_stacked_on_a_colleagues_is_my_own() {
    let world = with_starter_file();
    in_review(&world, false);
    let quinn = hooked(&world, "quinn");
    quinn.git("switch -q --no-track -c PROJ-2 origin/PROJ-1");
    push_lines(&quinn, "src/b.rs", &[1]);
    refused(&world, &on_branch(&world, "ray", "PROJ-2-anew"), "reserve", 3);
    edit_in(&quinn, "one", "README.md").passes();
    assert_eq!(records(&world), "PROJ-2");
}

#[test]
fn the_owner_can_release_the_ticket_or_hand_it_over_with_or_without_a_reservation() {
    for was_reserved in [true, false] {
        for (give, take) in [("release", "reserve"), ("reserve --hand-to quinn", "reserve PROJ-1 --take-over")] {
            let world = with_starter_file();
            let pat = in_review(&world, was_reserved);
            let quinn = on_branch(&world, "quinn", "PROJ-1-anew");
            refused(&world, &quinn, "release PROJ-1", 2);
            pat.abcd(give).ok();
            refused(&world, &pat, "fence", 3);
            quinn.abcd(take).ok();
        }
    }
}

#[test]
fn a_release_from_before_the_branch_began_frees_nothing() {
    let world = with_starter_file();
    let quinn = on_branch(&world, "quinn", "PROJ-1-first");
    quinn.sh("git abcd reserve && git abcd release").ok();
    in_review(&world, false);
    refused(&world, &quinn, "reserve", 3);
}

#[test]
fn the_earlier_work_passes_its_fence_and_its_check_and_both_hear_of_the_conflict() {
    for was_reserved in [true, false] {
        let world = with_starter_file();
        let pat = in_review(&world, was_reserved);
        let quinn = on_branch(&world, "quinn", "PROJ-2");
        quinn.commit(A, &text(&[(5, "quinn")]));
        quinn.abcd("reserve").ok().says("now conflict with \"PROJ-1\"");
        let check = || {
            world
                .person(&format!("ci.{}", fastrand::u32(..)))
                .abcd("check --range main...origin/PROJ-1 --branch PROJ-1")
        };
        check().ok().says("this work came first");
        quinn.git("push -q --no-verify origin HEAD");
        check().ok().says("conflicts with this work");
        pat.abcd("fence").ok().says("now conflict with \"PROJ-2\"");
        assert_eq!(world.trailers("PROJ-2", "Abcd-Footprint"), [A]);
    }
}

#[test]
fn work_that_came_after_the_reservation_fails_its_fence_and_its_check() {
    let world = with_starter_file();
    let pat = in_review(&world, false);
    on_branch(&world, "quinn", "PROJ-2").abcd("reserve --add src/b.rs").ok();
    push_lines(&pat, "src/b.rs", &[1]);
    world.person("ci").abcd("check --range main...origin/PROJ-1 --branch PROJ-1").exits(3);
    refused(&world, &pat, "fence", 3).says("do not merge").says("src/b.rs");
}

#[test]
fn the_mailmap_makes_two_addresses_one_person() {
    let world = with_starter_file();
    world.land(
        "Map",
        &[(".mailmap", "\u{feff}# People\r\npat <1234+pat@users.noreply.github.com> <ps@laptop.example>\r\n")],
    );
    let laptop = on_branch(&world, "pat.2", "PROJ-1-first");
    push_lines(&laptop.with("GIT_AUTHOR_NAME", "P Smith").with("GIT_AUTHOR_EMAIL", "ps@laptop.example"), A, &[1]);
    let pat = on_branch(&world, "pat", "PROJ-1-second");
    assert_eq!(push_lines(&pat, "src/b.rs", &[1]), "");
    pat.abcd("reserve").ok();
    pat.abcd("").ok().never_says("Other people's").never_says("Smith");
    world.person("quinn").abcd("peers").ok().never_says("Smith");
}

#[test]
fn the_mailmap_takes_nobodys_login_away() {
    let world = with_starter_file();
    world.land("Map", &[(".mailmap", "Pat Smith <pat@corp.example> <1234+pat@users.noreply.github.com>\n")]);
    let pat = in_review(&world, false);
    pat.sh("git switch -qc PROJ-2 main && git abcd reserve").ok();
    let table = world.person("quinn").abcd("peers").ok().stdout;
    assert!(table.lines().filter(|line| line.starts_with("PROJ-")).all(|line| line.contains(" pat ")), "{table}");
}
