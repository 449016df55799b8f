//! How times, names and long lists are written for a person, in a pipe and on a terminal.

use chrono::{DateTime, FixedOffset};

use crate::terminal::on_terminal;
use crate::world::{OTHER_COPY, Run, World};

#[test]
fn text_has_local_times_and_json_has_utc() {
    let world = World::new();
    world.hold("iss-1", "bob", OTHER_COPY, &["src/a.rs"], -5, 600);
    let utc = world.trailers("iss-1", "Abcd-Expires-At").remove(0);
    let zone = FixedOffset::east_opt(5 * 3600 + 45 * 60).unwrap();
    let local = DateTime::parse_from_rfc3339(&utc).unwrap().with_timezone(&zone).format("%H:%M (").to_string();
    let ann = world.person("ann").with("TZ", "NPT-5:45");

    ann.abcd("reserve iss-1 --footprint x").exits(3).says(&local).says(" left)").never_says(&utc);
    ann.abcd("iss-1").ok().says(&local).never_says(&utc);
    ann.abcd("reserve iss-1 --footprint x --json").exits(3).says(&utc).never_says(&local);
}

#[test]
fn the_last_fetch_is_mentioned_only_by_a_command_that_did_not_fetch() {
    let world = World::new();
    let ann = world.person("ann");
    for command in ["peers", "conflicts", "conflicts --all"] {
        ann.abcd(command).ok().never_says("fetched");
        ann.abcd(&format!("{command} --offline")).ok().says("last fetched");
    }
    ann.git("remote set-url origin /nowhere");
    ann.abcd("peers").exits(1).says("last fetched");
}

#[test]
fn a_reformat_is_summed_up_and_one_command_lists_every_file() {
    let world = World::new();
    let ann = world.person("ann");
    let bob = world.person("bob");
    for (person, branch) in [(&ann, "PROJ-1"), (&bob, "PROJ-2")] {
        person.git(&format!("switch -qc {branch}"));
        (0..60).for_each(|number| person.write(format!("file{number}.rs"), branch));
        person.git("add -A");
    }
    let files_named = |run: Run| (run.stdout + &run.stderr).matches("\"file").count();
    assert_eq!(files_named(ann.abcd("reserve").ok().says("and 50 more paths").says("`git abcd PROJ-1` lists")), 10);
    assert_eq!(files_named(ann.abcd("PROJ-1").ok()), 60);
    assert_eq!(files_named(bob.abcd("reserve").exits(3)), 10);
    assert_eq!(files_named(bob.abcd("check --changed").exits(3).says("50 more paths, reserved for PROJ-1")), 10);
}

#[test]
fn a_hint_is_given_once() {
    let world = World::new();
    let ann = world.person("ann");
    for branch in ["PROJ-1-first", "PROJ-1-second"] {
        let bob = world.person(&format!("bob.{branch}"));
        bob.commit("src/a.rs", branch);
        bob.git(&format!("push -q origin HEAD:{branch}"));
    }
    let run = ann.abcd("reserve PROJ-1 --footprint docs/guide.md").ok();
    assert_eq!((run.stderr.matches("warning:").count(), run.stderr.matches("hint:").count()), (2, 1), "{run:?}");
}

#[test]
fn only_a_terminal_gets_plain_names_without_quotes() {
    let world = World::new();
    let ann = world.person("ann");
    ann.sh("git switch -qc PROJ-1-retry && echo x | tee src/a.rs >'two words' && git add -A").ok();
    let plain = on_terminal(&ann, 100, "git abcd reserve --note fix").ok();
    plain.says("branch: PROJ-1-retry").says(r#"files: src/a.rs, "two words""#).says(r#"note: "fix""#);
    for redirected in ["git abcd PROJ-1 | cat", "git abcd PROJ-1 2>/dev/null", "git abcd PROJ-1 --json"] {
        on_terminal(&ann, 100, redirected).ok().says(r#""src/a.rs""#);
    }
}

#[test]
fn the_board_fits_the_terminal_and_keeps_every_id_whole() {
    let world = World::new();
    let ann = world.person("ann");
    let paths = Vec::from_iter((0..12).map(|number| format!("services/billing/src/invoice_{number}.rs")));
    let paths = Vec::from_iter(paths.iter().map(String::as_str));
    let bob = world.person("bob");
    bob.sh("echo x >src/a.rs && git commit -qam \"$(seq -s ' word' 60)\" && git push -q origin HEAD:PROJ-7-words").ok();
    for id in ["PROJ-1", "wip-make-the-importer-retry-when-the-disk-is-full-0a1b2c"] {
        world.hold(id, "christopher-alexander", OTHER_COPY, &paths, -5, 600);
        for (columns, command) in [(60, "peers"), (80, "peers"), (80, ""), (120, ""), (200, "")] {
            let run = on_terminal(&ann, columns, &format!("git abcd {command}")).ok().says(id);
            // Where not even one path fits, they are counted.
            assert!(
                run.stdout.contains("invoice_0.rs") || (columns < 200 && run.stdout.contains("12 paths")),
                "{run:?}"
            );
            assert!(run.stdout.lines().all(|line| line.chars().count() <= columns.into()), "{}", run.stdout);
        }
    }
}
