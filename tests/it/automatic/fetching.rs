//! The fetch that `install` makes, and the background fetches that agents' hooks start.

use super::{edit_in, on_branch, start_session};
use crate::agents::{Reply, age_view};
use crate::fixtures::{HANG, is_running, noted};
use crate::in_flight::{pushed, world_with};
use crate::world::{OTHER_COPY, Person, World, time, wait_for};

const ATTEMPTS: &str = ".git/abcd/auto-fetch-v1.json";

/// Makes a team with `abcd.autoFetch`, in which Quinn has reserved `src/a.rs` since Pat's last fetch, an hour ago.
fn out_of_date() -> (World, Person) {
    let world = world_with("autoFetch = 10m");
    let pat = on_branch(&world, "pat", "PROJ-1");
    world.hold("PROJ-9", "quinn", OTHER_COPY, &["src/a.rs"], -5, 115);
    age(&pat);
    (world, pat)
}

fn age(person: &Person) {
    person.sh("rm -f .git/FETCH_HEAD").ok();
    age_view(person, 60);
}

fn wait_for_success(person: &Person) {
    wait_for("the background fetch succeeds", || !person.has(ATTEMPTS));
}

#[test]
fn install_fetches_so_that_a_shallow_clone_is_not_blind() {
    let world = World::new();
    world.hold("PROJ-9", "quinn", OTHER_COPY, &["src/a.rs"], -5, 115);
    let pat = world.person_with("pat", "--depth 1");
    let briefing = start_session(&pat, "one");
    assert!(briefing.contains("Nothing is known") && !briefing.contains("Nobody else"), "{briefing}");
    pat.abcd("install --guard").ok();
    edit_in(&pat, "one", "src/a.rs").denies("quinn");
    assert_eq!(pat.git("rev-parse --is-shallow-repository"), "true");
}

#[test]
fn install_succeeds_offline_and_a_dry_run_stays_offline() {
    let world = World::new();
    let pat = world.person("pat");
    pat.on_connection("exit 1");
    pat.abcd("install --dry-run").ok();
    assert_eq!(pat.connections(), [""; 0]);
    pat.abcd("install").ok().says("`git abcd peers` fetches them");
    assert!(pat.has(".git/hooks/pre-push"));
}

#[test]
fn the_starter_file_turns_it_all_on_and_install_says_so() {
    let world = World::new();
    let pat = world.person("pat");
    pat.abcd("install --team")
        .ok()
        .says("default branch, these will be active in this clone: a push looks for conflicts");
    world.land("Set up", &[(".abcdconfig", &pat.read(".abcdconfig"))]);
    let install = world.person("quinn").abcd("install").ok().says("active in this clone: ");
    install.says("abcd.checkOnPush").says("abcd.autoFetch").says("abcd.edits");
}

#[test]
fn an_edit_never_waits_and_all_worktrees_share_one_fetch() {
    let (world, pat) = out_of_date();
    pushed(&world, "ray", "theirs", 1);
    pat.git("worktree add -q ../side");
    pat.write("../hang", "");
    pat.on_connection(HANG);
    edit_in(&pat, "one", "src/a.rs").passes();
    noted(&pat, "hung");
    edit_in(&pat, "one", "src/a.rs").passes();
    edit_in(&pat.at("../side"), "two", "src/a.rs").passes();

    pat.sh("rm ~/hang").ok();
    wait_for_success(&pat);
    edit_in(&pat, "one", "src/a.rs").denies("quinn");
    edit_in(&pat.at("../side"), "two", "src/a.rs").denies("quinn");
    assert_eq!(pat.connections(), ["upload"]);
    assert_eq!(pat.git("for-each-ref refs/remotes/origin/theirs"), "");
    assert!(!pat.has(".git/FETCH_HEAD"));
}

#[test]
fn session_start_begins_a_fetch_and_does_not_wait_for_one_that_hangs() {
    let (_world, pat) = out_of_date();
    pat.write("../hang", "");
    pat.on_connection(HANG);
    assert!(!start_session(&pat, "one").contains("PROJ-9"));
    pat.sh("rm ~/hang").ok();
    wait_for_success(&pat);
    assert!(start_session(&pat, "two").contains("PROJ-9"));
}

#[test]
fn a_failed_fetch_is_not_tried_again_until_its_pause_is_over() {
    let (_world, pat) = out_of_date();
    pat.on_connection("echo $PPID >~/git; [ -e ~/up ] || exit 1");
    edit_in(&pat, "one", "src/a.rs").passes();
    let git = noted(&pat, "git");
    wait_for("the fetch fails", || !is_running(git));
    let first = pat.read(ATTEMPTS);
    edit_in(&pat, "one", "src/a.rs").passes();
    assert_eq!(pat.read(ATTEMPTS), first);

    // The second failure doubles the pause to 20 minutes.
    let second = format!(r#"{{"last_at": "{}", "count": 2}}"#, time(-15));
    pat.write(ATTEMPTS, &second);
    edit_in(&pat, "one", "src/a.rs").passes();
    assert_eq!(pat.read(ATTEMPTS), second);

    pat.write("../up", "");
    wait_for("a fetch gets through", || {
        pat.write(ATTEMPTS, &format!(r#"{{"last_at": "{}", "count": 2}}"#, time(-25)));
        matches!(edit_in(&pat, "one", "src/a.rs"), Reply::Denied(_))
    });
}

#[test]
fn nothing_is_fetched_while_it_is_fresh_turned_off_or_not_installed() {
    let (world, pat) = out_of_date();
    pat.git("config --global abcd.autoFetch off");
    let fresh = on_branch(&world, "fresh", "PROJ-2");
    let bare = world.person("bare");
    for person in [pat, fresh, bare] {
        person.on_connection("");
        start_session(&person, "one");
        edit_in(&person, "one", "src/b.rs").passes();
        assert!(!person.has(ATTEMPTS) && person.connections().is_empty(), "{}", person.dir.display());
    }
}

#[test]
#[ignore = "needs git 2.41"]
fn a_slow_fetch_in_the_background_never_replaces_a_newer_one() {
    let (world, pat) = out_of_date();
    // The first connection is answered late, from a copy of origin as it is now.
    pat.sh(&format!("git clone -q --mirror {} ~/then.git && touch ~/hang", world.url())).ok();
    pat.on_connection(&format!("[ $N != 1 ] || {{ {HANG}; exec git upload-pack ~/then.git; }}"));
    edit_in(&pat, "one", "src/b.rs").passes();
    noted(&pat, "hung");
    let newest = world.hold("PROJ-9", "quinn", OTHER_COPY, &["src/b.rs"], 0, 120);
    pat.abcd("reserve --add docs").ok();

    pat.sh("rm ~/hang").ok();
    wait_for_success(&pat);
    assert_eq!(pat.git("rev-parse origin/abcd-reserved/PROJ-9"), newest);
    assert_eq!(Some(pat.git("rev-parse origin/abcd-reserved/PROJ-1")), world.tip("PROJ-1"));
}
