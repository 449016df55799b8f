//! Ledgers as people and other tools write them.

use serde_json::json;

use super::{Lane, column, file, intent};
use crate::world::{World, issue};

fn open_issue(name: &str, text: &str) -> (String, String) {
    (format!(".abcd/work/issues/open/{name}.md"), text.to_owned())
}

#[test]
fn an_issue_is_read_however_it_was_saved() {
    let texts = [
        "---\nfound_at: src/a.rs\n---\nTitle",
        "---\nfound_at:\u{a0}src/a.rs\n---\n#\u{a0}Title",
        "\u{feff}---\r\nfound_at: \"src/a.rs:66-120\"\r\nblocked_by: []\r\n---\r\n\r\nTitle\r\n",
        "---\nschema_version: 1\nid: 'iss-3'\nsource: {kind: review, by: [a, b]}\nfound_at: 'src/a.rs:parse_all'\n---\n# Title\n",
        "\n--- \n# Filed by hand\nFound_At:   ./src/a.rs   # roughly\ndecision_needed: false\nblocked_by:\n---\t\nTitle\n",
        "---\nnotes: |\n  One.\n  ---\n  found_at: wrong.rs\nfound_at: >-\n  src/a.rs:3 (the loop)\n---\nTitle\n\n---\nMore\n",
        "---\nfound_at:\n- src/a.rs:1\n- src/a.rs:9\nblocked_by: iss-404\ntags: [a]\ntags: [b]\n---\nTitle\n",
    ];
    let world = World::new();
    file(&world, &Vec::from_iter(texts.iter().zip(1..).map(|(text, n)| open_issue(&format!("iss-00{n}"), text))));
    let pat = world.person("pat");
    pat.abcd("peers").ok();
    let row = |n| json!({"record": format!("iss-{n}"), "title": "Title", "footprint": ["src/a.rs"]});
    assert_eq!(pat.abcd("--json").ok().json()["free"], json!(Vec::from_iter((1..=texts.len()).map(row))));
}

#[test]
fn prose_in_found_at_is_quoted_and_never_reserved() {
    let world = World::new();
    let prose = ["git history", "https://example.com/a.rs", "review", "2026-01-02", "2026/01/02", "a.rs and b.rs"];
    file(&world, &Vec::from_iter(prose.iter().zip(1..).map(|(words, n)| issue(n, words, ""))));
    let pat = world.person("pat");
    for (words, n) in prose.iter().zip(1..) {
        pat.abcd(&format!("build iss-{n}")).exits(2).says(&format!("no path in found_at (\"{words}\")"));
    }
}

#[test]
fn an_intent_is_read_whatever_its_other_keys_hold_and_a_spec_may_name_it() {
    let world = World::new();
    let [(planned, _), (spec, _)] = intent(1, "", "");
    let text = "---\r\nspec_id: null\r\ncategory: [ui, net]\r\nseverity: {a: 1}\r\n---\r\nIntro\r\n\r\n# Title\r\n";
    let footprint =
        "\u{feff}---\r\nintent: ITD-001\r\n---\r\n## Footprint\r\n\r\n* packages: `web/**`, net/...,\r\n\tdocs.\r\n";
    world.land("Plan", &[(&planned, text), (&spec, footprint)]);
    let pat = world.person("pat");
    pat.abcd("build next").ok().says("next: itd-1 \"Title\"").says("files: \"web\", \"net\", \"docs\"\n");
}

#[test]
fn a_bad_file_is_excluded_by_name_and_stops_nothing() {
    let world = World::new();
    let mut files = [1, 2, 3, 4, 5, 6].map(|n| intent(n, "docs", ""));
    files[0][0].1 = "---\ntitle: a: b\n---\n".to_owned();
    files[1][0].1 = "\0\u{1}binary".to_owned();
    files[2][0].1 = "x".repeat(2 << 20);
    files[3][0].1 = "---\nspec_id: spc-4\nblocked_by: [the redesign]\n---\n".to_owned();
    files[4][1].1 = "---\nintent: [\n".to_owned();
    file(&world, &files.concat());
    world.land("Strays", &[(".abcd/development/intents/planned/README.md", "x"), (".abcd/work/issues/open", "x")]);
    let pat = world.person("pat");
    let next = pat.abcd("build next --json").ok().json();
    let whys = [
        "itd-1-slug.md\" has front matter that is not YAML (line 2",
        "itd-2-slug.md\" has no front matter",
        "itd-3-slug.md\" is larger than 1 MiB",
        "itd-4-slug.md\" has \"the redesign\" in blocked_by",
        "spc-5-slug.md\" has front matter with no closing",
    ];
    let reasons = column(&next["excluded"], "reason");
    assert!(reasons.len() == 5 && reasons.iter().zip(whys).all(|(reason, why)| reason.contains(why)), "{reasons:#?}");
    pat.abcd("build next --start").ok().says("reserved itd-6");
    pat.abcd("build itd-1 --footprint src").ok();
}

#[test]
fn the_work_trees_ledger_is_never_read() {
    let world = World::new();
    let pat = world.person("pat");
    intent(1, "docs", "").iter().for_each(|(path, text)| pat.commit(path, text));
    pat.abcd("build next").ok().says("no planned intent is ready");
    pat.abcd("build itd-1").exits(2).says("on origin's default branch");
}

#[test]
fn hostile_titles_and_file_names_stay_text() {
    let world = World::new();
    let name = "iss-1-$(touch pwned) `id`;*\u{1b}[2J\n\t--force\"";
    let text = "---\nfound_at: '--x/$(id).rs'\n---\n\u{1b}]0;owned\u{7}\u{202e}$(touch pwned)\n";
    file(&world, &[open_issue(name, text), open_issue(&name.replace("iss-1", "iss-2"), "\u{1b}")]);
    let pat = world.person("pat");
    pat.abcd("peers").ok();
    let traced = pat.with("GIT_TRACE", pat.home.join("trace").to_str().unwrap());
    let shown = ["", "--json", "build iss-2", "build iss-1", "implement step --land"].map(|line| traced.abcd(line));
    assert_eq!(shown.each_ref().map(|run| run.code), [0, 0, 2, 0, 0]);
    assert!(shown[0].stdout.contains(r#""\u{1b}]0;owned\u{7}\u{202e}$(touch pwned)""#));
    for run in shown {
        run.never_says("\u{1b}").never_says("\u{202e}").never_says("\n\t");
    }
    assert!(!pat.read("../trace").contains("$("));
    assert_eq!(world.trailers("iss-1", "Abcd-Footprint"), ["--x/$(id).rs"]);
    let lane = Lane::open(&pat, "iss-1");
    assert_eq!(
        lane.inside.read(format!(".abcd/work/issues/resolved/{name}.md")),
        text.replace("'\n", "'\nimpact: fix\nresolution: \"Closed with no change.\"\n")
    );
    assert_eq!(lane.inside.git("show --format= --name-status --no-renames").lines().count(), 2);
    assert_eq!(pat.sh("find ~ -name pwned").ok().stdout, "");
}
