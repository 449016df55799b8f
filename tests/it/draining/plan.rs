//! Which issues a drain takes.

use crate::fixtures::*;
use crate::world::{OTHER_COPY, Person, World, issue};

fn ready(person: &Person, flags: &str) -> Vec<String> {
    sorted(column(&person.abcd(&format!("drain --dry-run --json {flags}")).ok().json()["ready"], "record"))
}

fn rated(number: u32, facts: &str) -> (String, String) {
    let (path, text) = issue(number, &format!("src/f{number}.rs"), "");
    (path, text.replace("severity: minor\n", facts))
}

#[test]
fn small_issues_are_taken_unless_filters_say_otherwise_and_security_never_is() {
    let world = World::new();
    let facts = [
        "severity: nitpick\ncategory: docs\n",
        "severity: Minor\ncategory: Bug\n",
        "",
        "severity: major\ncategory: bug\n",
        "severity: critical\n",
        "severity: minor\ncategory: Security\n",
    ];
    file(&world, (1..).zip(facts).map(|(number, facts)| rated(number, facts)));
    let ann = world.person("ann");
    assert_eq!(ready(&ann, ""), ["iss-1", "iss-2", "iss-3"]);
    assert_eq!(ready(&ann, "--severity MAJOR --severity critical"), ["iss-4", "iss-5"]);
    assert_eq!(ready(&ann, "--category docs --category BUG"), ["iss-1", "iss-2"]);
    assert_eq!(ready(&ann, "--severity minor"), ["iss-2"]);
    assert_eq!(ready(&ann, "--max 2").len(), 2);
    ann.abcd("drain --dry-run").ok().says("its severity is \"major\"").says("security, which is never drained");
    ann.abcd("drain --max 9 --severity minor").ok().says("nothing is left to take");
    assert!(world.tip("iss-2").is_some() && world.refs().matches("abcd-reserved/").count() == 1);
}

#[test]
fn bad_flags_are_refused_before_any_connection() {
    let world = ledger(1);
    let ann = world.person("ann");
    ann.on_connection("");
    ann.abcd("drain --category Security").exits(2).says("never drained").says("git abcd build");
    ann.abcd("drain --severity huge").exits(2).says("nitpick, minor, major");
    ann.abcd("drain --max 0").exits(2).says("--max");
    assert_eq!(ann.abcd("drain --json --lease 2d").exits(2).json()["code"], "bad-lease");
    assert!(ann.connections().is_empty());
}

#[test]
fn each_issue_that_is_left_out_has_its_reason() {
    let world = ledger(3);
    let resolved = (".abcd/work/issues/resolved/iss-20.md".to_owned(), "Done\n".to_owned());
    let more = [
        issue(4, "src/f4.rs", "blocked_by: [iss-1]\n"),
        issue(5, "src/f5.rs", "decision_needed: which format?\n"),
        issue(6, "git history", ""),
        issue(7, "src/f7.rs", "blocked_by: [unclosed\n"),
        issue(8, "src/f8.rs", "blocked_by: [iss-20]\ndecision_needed: false\n"),
        resolved,
    ];
    file(&world, more);
    world.hold("iss-2", "bob", OTHER_COPY, &["src/f3.rs"], 0, 120);
    let ann = world.person("ann");
    let drained = ann.abcd("drain --max 9 --json").ok().json();
    assert_eq!(sorted(column(&drained["lanes"], "record")), ["iss-1", "iss-8"]);
    let reasons = [
        "you have already reserved",
        "by bob",
        "for iss-2 by bob",
        "blocked by iss-1",
        "decision_needed",
        "names no files",
        "iss-7-slug.md",
    ];
    for (at, reason) in reasons.into_iter().enumerate() {
        assert!(column(&drained["excluded"], "reason")[at].contains(reason), "{reason} in {drained:#}");
    }
}

#[test]
fn the_ledger_is_origins_and_never_the_work_trees() {
    let world = ledger(1);
    let ann = worker(&world, "ann", "");
    ann.git("rm -rq .abcd/work");
    let (path, text) = issue(2, "src/f2.rs", "");
    ann.commit(&path, &text);
    file(&world, [issue(3, "src/f3.rs", "")]);
    ann.abcd("drain -- work").ok();
    assert_eq!(worked(&world), ["iss-1", "iss-3"]);
}

#[test]
fn a_dry_run_uses_no_network_and_starts_nothing() {
    let world = ledger(2);
    let ann = worker(&world, "ann", "");
    ann.abcd("peers").ok();
    ann.on_connection("");
    ann.abcd("drain --dry-run -- work").ok().says("\"src/f1.rs\"  \"Title of issue 1\"").says("last fetched");
    assert!(ann.connections().is_empty() && worked(&world).is_empty() && !ann.has_copy_key());
}

#[test]
fn a_dry_run_promises_an_order_only_where_the_drain_keeps_it() {
    let world = ledger(6);
    let ann = world.person("ann");
    ann.abcd("drain --dry-run").ok().says("Would take").never_says("in this order");
    ann.abcd("reserve iss-99 --footprint README.md").ok();
    ann.abcd("drain --dry-run").ok().says("in this order");
    let planned = ann.abcd("drain --dry-run --max 3 --json").ok().json();
    let drained = ann.abcd("drain --max 3 --json").ok().json();
    assert_eq!(column(&planned["ready"], "record"), column(&drained["lanes"], "record"));
}

#[test]
fn a_lapsed_lane_of_a_persons_is_left_to_them() {
    let world = ledger(1);
    let ann = worker(&world, "ann", "");
    ann.abcd("build iss-1").ok();
    world.hold("iss-1", "ann", &ann.copy_key(), &["src/f1.rs"], -300, -180);
    ann.abcd("drain --json -- work").ok().says("`git abcd build iss-1` resumes");
    assert!(worked(&world).is_empty() && ready(&ann, "").is_empty());
}

#[test]
fn a_lapsed_record_is_taken_over_unless_its_lane_is_published() {
    let world = ledger(2);
    worker(&world, "ann", "").abcd("drain --max 1 -- work").ok();
    let waiting = &published(&world)[0];
    for record in ["iss-1", "iss-2"] {
        world.hold(record, "ann", OTHER_COPY, &["src"], -2 * DAY, -DAY);
    }
    let bob = world.person_with("bob", "--single-branch");
    let drained = bob.abcd("drain --max 2 --json").ok().says("has a lane on origin").json();
    assert_eq!(column(&drained["lanes"], "record"), [if waiting == "iss-1" { "iss-2" } else { "iss-1" }]);
    assert_eq!(world.trailers(waiting, "Abcd-Holder"), ["ann"]);
    world.origin.sh("git branch -D $(git branch -l 'build/*')").ok();
    assert_eq!(column(&bob.abcd("drain --json").ok().json()["lanes"], "record"), [waiting]);
}

#[test]
fn without_a_ledger_it_says_that_there_is_none() {
    let world = World::new();
    let ann = world.person("ann");
    for line in ["drain", "drain --dry-run"] {
        ann.abcd(line).ok().says("the ledger on origin's default branch has none");
    }
}
