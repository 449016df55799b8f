//! `peers`, the board and one record, as text.

use serde_json::json;

use crate::fixtures::{alone, pair, shown_expiry};
use crate::world::World;
use crate::world::{OTHER_COPY, claim_message, time};

#[test]
fn peers_fetches_and_lists_every_reservation_with_a_count_by_holder() {
    let (world, pat, quinn) = pair();
    pat.abcd("reserve iss-10 --footprint src/a.rs docs").ok();
    pat.abcd("reserve iss-9 --footprint b").ok();
    let text = quinn.abcd("peers").ok().says("live reservations: pat 2").stdout;
    let lines: Vec<&str> = text.lines().collect();
    for (line, record, paths) in [(lines[1], "iss-9 ", "\"b\""), (lines[2], "iss-10", "\"src/a.rs\", \"docs\"")] {
        assert!(
            line.starts_with(&format!("{record}  pat  live   {}  ", shown_expiry(&world, record.trim()))),
            "{text}"
        );
        assert_eq!(line.find(paths), lines[0].find("FILES"), "{text}");
    }
}

#[test]
fn live_reservations_come_first_and_old_released_ones_are_folded() {
    let (world, pat) = alone();
    let tombstone = claim_message("iss-1", "quinn", OTHER_COPY, &["a"], -9000, -9000);
    world.forge("iss-1", &format!("{tombstone}Abcd-Released-At: {}\n", time(-9000)), -9000);
    world.hold("iss-2", "quinn", OTHER_COPY, &["b"], -200, -80);
    world.hold("iss-3", "quinn", OTHER_COPY, &["c"], 0, 60);
    pat.abcd("peers").ok().says("1 released reservation not shown").never_says("iss-1");
    let text = pat.abcd("peers --all").ok().stdout;
    let rows: Vec<_> = text.lines().skip(1).take(3).map(|line| line.split_whitespace().collect::<Vec<_>>()).collect();
    let rows: Vec<_> = rows.iter().map(|cells| (cells[0], cells[2])).collect();
    assert_eq!(rows, [("iss-3", "live"), ("iss-2", "expired"), ("iss-1", "released")]);
}

#[test]
fn peers_drops_a_deleted_branch_and_shows_the_last_view_when_it_cannot_fetch() {
    let (world, pat) = alone();
    pat.abcd("reserve iss-1 iss-2 --footprint a").ok();
    world.origin.git("branch -D abcd-reserved/iss-2");
    pat.abcd("peers").ok().never_says("iss-2");
    pat.on_connection("echo no route to host >&2; exit 1");
    pat.abcd("peers").exits(1).says("iss-1").says("from your last fetch").says("no route to host").says("last fetched");
    assert_eq!(pat.abcd("peers --json").exits(1).json()["live_by_holder"], json!({"pat": 1}));
}

#[test]
fn the_board_sorts_reservations_into_mine_others_and_lapsing() {
    let (world, pat) = alone();
    world.hold("iss-2", "quinn", OTHER_COPY, &["b"], -110, 10);
    world.hold("iss-3", "pat", OTHER_COPY, &["c"], 0, 60);
    world.hold("iss-4", "quinn", OTHER_COPY, &["d"], -200, -80);
    pat.abcd("reserve iss-1 --footprint a").ok();
    let text = pat.abcd("").ok().says("pat (you)").says("\n    on another computer").stdout;
    let records = |title| {
        let section = text.split("\n\n").find(|section| section.starts_with(title)).unwrap();
        section.split_whitespace().filter(|word| word.starts_with("iss-")).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(["Yours", "Other people's", "Expiring soon"].map(records), ["iss-1 iss-3", "iss-2", "iss-2"]);
}

#[test]
fn one_record_shows_its_status_its_reservation_and_its_title_as_data() {
    let (world, pat) = alone();
    let file = "---\nseverity: minor\n---\n\nWipe \x1b[2J the \u{202e}\"screen\"\n";
    world.land("File it", &[(".abcd/work/issues/open/iss-7-wipe.md", file)]);
    pat.abcd("reserve iss-7 --footprint a").ok();
    let run = pat.abcd("iss-007").ok().says(r#"iss-7 "Wipe \u{1b}[2J the \u{202e}\"screen\"""#);
    run.says("open").says("live").says("pat (you").says(&shown_expiry(&world, "iss-7")).says("\"a\"");
    let document = pat.abcd("iss-7 --json").ok().never_says("\u{202e}").never_says("\x1b").json();
    assert_eq!(document["title"], "Wipe \x1b[2J the \u{202e}\"screen\"");
}

#[test]
fn columns_stay_aligned_where_a_holder_is_in_a_worktree_under_home() {
    let (_world, pat) = alone();
    pat.git("worktree add -q ../other");
    pat.at("../other").abcd("reserve iss-1 --footprint a").ok();
    let text = pat.abcd("peers").ok().says("in the worktree ~/other").stdout;
    let lines: Vec<&str> = text.lines().collect();
    assert_eq!(lines[1].find("live"), lines[0].find("STATE"), "{text}");
}

#[test]
fn one_ticket_says_which_work_keeps_it_reserved() {
    let world = World::new();
    let pat = world.person("pat");
    pat.git("switch -qc PROJ-1");
    pat.commit("src/a.rs", "one\n");
    pat.commit("src/a.rs", "two\n");
    pat.write("src/b.rs", "three\n");
    pat.abcd("reserve").ok();
    pat.git("push -q origin HEAD HEAD~:main");
    pat.abcd("PROJ-1")
        .ok()
        .says("live")
        .says(r#"the branch's changes to "src/a.rs""#)
        .says(r#"any work on "src/b.rs""#);
    pat.git("push -q origin HEAD:main");
    pat.abcd("PROJ-1")
        .ok()
        .says("live")
        .says("any work on the reserved files that is not pushed")
        .never_says("branch's");
}
