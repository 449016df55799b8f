//! What a ledger that the Go tool keeps asks of a landing, a build and a drain.

use super::{Lane, OPEN, RESOLVED, file, one_issue, one_lane};
use crate::fixtures::{column, intent, refused};
use crate::world::{OTHER_COPY, World, issue};

#[test]
fn a_landed_issue_has_its_resolution_and_impact() {
    let own = format!("sed -i 's/^severity/impact: internal\\n&/' {OPEN} && git commit -qam Judge");
    let moved = format!("mkdir .abcd/work/issues/resolved && git mv {OPEN} {RESOLVED} && git commit -qm Move");
    for (work, flags, expected) in [
        ("true", "", "impact: fix\nresolution: \"Change src/a.rs\"\n---"),
        (
            "true",
            r#"--impact breaking --resolution 'It: is "gone".'"#,
            "impact: breaking\nresolution: \"It: is \\\"gone\\\".\"\n---",
        ),
        (&own, "--impact breaking", "impact: internal\nseverity: minor\nfound_at: src/a.rs:3\nresolution:"),
        (&moved, "", "impact: fix\nresolution: \"Change src/a.rs\"\n---"),
    ] {
        let (_world, _, lane) = one_lane();
        lane.inside.sh(work).ok();
        let run = lane.inside.abcd(&format!("implement step --land {flags}")).ok();
        assert_eq!(run.stderr.contains("already has a value for impact"), work == own);
        let landed = lane.inside.read(RESOLVED);
        assert!(landed.contains(expected) && landed.ends_with("---\nTitle of issue 1\n"), "{landed}");
        let head = lane.head();
        lane.land();
        assert_eq!(lane.head(), head);
    }
}

#[test]
fn a_shipped_intent_takes_its_spec_along_and_every_link_still_resolves() {
    let world = World::new();
    let [(planned, text), spec] = intent(1, "src/a.rs", "");
    let links = |intents: &str, specs: &str| {
        format!(
            "[i](../.abcd/development/intents/{intents}/itd-1-slug.md)\r\n[s](../.abcd/development/specs/{specs}/spc-1-slug.md#a)\r\n"
        )
    };
    let own_links = "[spec](../../specs/open/spc-1-slug.md) [next](itd-2-slug.md)\n";
    file(&world, &[(planned, text + own_links), spec.clone(), ("docs/plan.md".into(), links("planned", "open"))]);
    file(&world, &intent(2, "src/b.rs", ""));
    let lane = Lane::worked(&world.person("pat"), "itd-1");
    lane.land();
    let shipped = lane.inside.read(".abcd/development/intents/shipped/itd-1-slug.md");
    assert!(shipped.contains("impact: additive\n---") && !shipped.contains("resolution"), "{shipped}");
    assert!(
        shipped.ends_with("[spec](../../specs/closed/spc-1-slug.md) [next](../planned/itd-2-slug.md)\n"),
        "{shipped}"
    );
    assert_eq!(lane.inside.read(spec.0.replace("open", "closed")), spec.1);
    assert_eq!(lane.inside.read("docs/plan.md"), links("shipped", "closed"));
    assert_eq!(lane.inside.sh("ls .abcd/development/specs/open").stdout, "spc-2-slug.md\n");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_drain_passes_over_what_is_not_an_issue_of_its_own() {
    let world = World::new();
    let issues =
        ["related_intents: [itd-1]", "remedy: \"Waits on the relay\"", "related_intents: []\nremedy: Wait less"];
    file(
        &world,
        &Vec::from_iter(issues.iter().zip(1..).map(|(more, n)| issue(n, &format!("f{n}.rs"), &format!("{more}\n")))),
    );
    let plan =
        world.person("pat").abcd("drain --dry-run --json").ok().says("related_intents").says("its remedy waits").json();
    assert_eq!(column(&plan["ready"], "record"), ["iss-3"]);
}

#[test]
fn building_what_is_not_ready_or_no_longer_there_warns() {
    let world = World::new();
    let unplanned = |folder: &str, n: u32| {
        (format!(".abcd/development/intents/{folder}/itd-{n}.md"), "---\nid: x\n---\n".to_owned())
    };
    file(
        &world,
        &[
            issue(1, "a.rs", ""),
            issue(2, "b.rs", "blocked_by: [iss-1]\n"),
            issue(3, "src/gone.rs", ""),
            unplanned("drafts", 1),
            unplanned("disciplines", 2),
        ],
    );
    file(&world, &[intent(3, "src/b.rs", ""), intent(4, "src/new.rs", "")].concat());
    world.land("Remove", &[("src/b.rs", "")]);
    let pat = world.person("pat");
    for (line, why) in [
        ("iss-2 --footprint c", "blocked by iss-1"),
        ("itd-1 --footprint d", "it is a draft"),
        ("itd-2 --footprint e", "it is a discipline"),
        ("iss-3", "names \"src/gone.rs\", which the default branch does not have"),
        ("itd-3", "names \"src/b.rs\", which"),
    ] {
        pat.abcd(&format!("build {line}")).ok().says(why);
    }
    pat.abcd("build itd-4").ok().never_says("warning");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn merges_wait_for_a_release_and_keep_their_holds() {
    let (world, pat, lane) = one_lane();
    world.hold("rel-v1.2.3", "quinn", OTHER_COPY, &[], -5, 30);
    for line in ["fence iss-1", "implement step --land"] {
        refused(&world, &pat, line, 3).says("a release is being cut: rel-v1.2.3").says("you keep your reservation");
    }
    pat.abcd("run iss-2 --footprint b -- true").ok();
    world.hold("rel-v1.2.3", "quinn", OTHER_COPY, &[], -60, -1);
    lane.land();
}

#[test]
fn each_of_the_go_tools_holder_ids_is_the_persons_own() {
    let (world, pat) = one_issue();
    let ids = ["a", "b"].map(|digit| format!("h_{}", digit.repeat(32)));
    pat.write("../.abcd.noindex/holder-ids", &format!("{}\r\n{}\n", ids[0], ids[1]));
    for (id, record) in ids.iter().zip(["iss-5", "iss-6"]) {
        world.hold(record, id, OTHER_COPY, &[record], -5, 30);
        pat.abcd(&format!("reserve {record} --take-over")).ok();
    }
}

#[test]
fn a_link_to_a_transcript_is_no_path_even_without_its_scheme() {
    let world = World::new();
    file(
        &world,
        &[
            issue(1, "claude.ai/code/session_01AB", ""),
            issue(2, "example.com/docs", ""),
            ("cursor.com/a.md".into(), "a".into()),
        ],
    );
    file(&world, &intent(1, "www.ChatGPT.com/share/x", ""));
    let pat = world.person("pat");
    for line in [
        "reserve iss-9 --footprint claude.ai/code/session_01AB",
        "reserve --add chatgpt.com/c/1",
        "reserve iss-9 --footprint '<claude.ai/code/session_01AB>'",
        "reserve iss-9 --footprint '[log](claude.ai/code/session_01AB)'",
        "reserve iss-9 --footprint '\u{201c}claude.ai/code/session_01AB\u{201d}'",
        "build iss-1",
        "build itd-1",
    ] {
        refused(&world, &pat, line, 2);
    }
    pat.abcd("build iss-2").ok();
    pat.abcd("reserve iss-9 --footprint cursor.com/b.md example.org/docs").ok();
}
