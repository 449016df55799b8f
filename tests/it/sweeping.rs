//! `git abcd sweep`.

use serde_json::json;

use crate::fixtures::*;
use crate::world::{OTHER_COPY, Person, World, claim_message, issue};

const WEEK: i64 = 7 * DAY;

/// A world in which the records 1 to `last` lapsed eight days ago.
fn littered(last: u32) -> World {
    let world = World::new();
    let commit = |number| {
        let message = claim_message(&format!("iss-{number}"), "bob", OTHER_COPY, &["docs"], -9 * DAY, -8 * DAY);
        format!("commit refs/heads/abcd-reserved/iss-{number}\ncommitter b <b@b> 1 +0000\ndata <<.\n{message}.\n")
    };
    world.origin.feed("git", &["fast-import"], String::from_iter((1..=last).map(commit))).ok();
    world
}

fn branches(person: &Person, under: &str) -> Vec<String> {
    sorted(person.git(&format!("for-each-ref --format=%(refname:lstrip=-1) refs/{under}/abcd-reserved")).lines())
}

#[test]
fn only_readable_branches_that_ended_a_week_ago_are_spent() {
    let world = World::new();
    let hold = |record, claimed, expires| world.hold(record, "bob", OTHER_COPY, &["docs"], claimed, expires);
    let release = |record, at| world.forge(record, &tombstone(record, "bob", OTHER_COPY, at, ""), at);
    hold("iss-1", -WEEK - 130, -WEEK - 10);
    release("iss-2", -WEEK - 10);
    hold("iss-3", -WEEK - DAY - 10, 30 * DAY);
    hold("iss-4", -WEEK - 60, -WEEK + 60);
    release("iss-5", -WEEK + 60);
    hold("iss-6", 0, 120);
    hold("iss-7", -5, 120);
    world.land("Fixes #7", &[]);
    world.forge("iss-8", "nonsense", -30 * DAY);
    world.hold("rel-v1.0.0", "bob", OTHER_COPY, &[], -30 * DAY, -29 * DAY);
    hold("iss-09", -30 * DAY, -29 * DAY);
    let (ann, before) = (world.person("ann"), world.refs());
    ann.abcd("sweep").ok().says("`git abcd sweep --apply` deletes 3 old reservations");
    assert_eq!(world.refs(), before);
    assert_eq!(ann.abcd("sweep --apply --json").ok().json()["deleted"], json!(["iss-1", "iss-2", "iss-3"]));
    assert_eq!(branches(&world.origin, "heads"), ["iss-09", "iss-4", "iss-5", "iss-6", "iss-7", "iss-8", "rel-v1.0.0"]);
    ann.abcd("sweep --apply").ok().says("nothing to sweep");
}

#[test]
fn a_hand_back_is_kept_while_it_stands() {
    let world = ledger(1);
    let blob = world.origin.git(&format!("rev-parse main:{}", issue(1, "", "").0));
    let stuck = format!("Abcd-Handed-Back: stuck\nAbcd-Record: {blob}\n");
    world.forge("iss-1", &tombstone("iss-1", "bob", OTHER_COPY, -30 * DAY, &stuck), -30 * DAY);
    let ann = world.person("ann");
    ann.abcd("install").ok();
    ann.abcd("sweep --apply").ok().says("nothing to sweep");
    file(&world, [issue(1, "src/a.rs", "")]);
    ann.abcd("sweep --apply").ok().says("deleted 1 old reservation");
    assert_eq!(world.tip("iss-1"), None);
}

#[test]
fn it_passes_the_hook_and_the_guard_and_spares_the_users_own_hook() {
    for install in ["install", "install --guard"] {
        let world = littered(3);
        let ann = world.person("ann");
        ann.script(".git/hooks/pre-push", "exit 1");
        ann.abcd(install).ok();
        ann.abcd("sweep --apply").ok().says("deleted 3");
        assert!(branches(&world.origin, "heads").is_empty() && branches(&ann, "remotes/origin").is_empty());
    }
}

#[test]
fn a_branch_that_is_reserved_again_meanwhile_survives() {
    for install in ["peers", "install", "install --guard"] {
        let world = littered(3);
        let (ann, bob) = (world.person("ann"), world.person("bob"));
        ann.abcd(install).ok();
        // Between the read and the deletion, which is the second connection.
        let reserve =
            format!("HOME={} git -C {} abcd reserve iss-2 --footprint a", bob.home.display(), bob.dir.display());
        ann.on_connection(&format!(
            "[ $N != 1 ] || {{ git upload-pack \"$@\"; env -u GIT_DIR {reserve} >&2 </dev/null; exit; }}"
        ));
        ann.abcd("sweep --apply").ok().says("deleted 2").says("kept iss-2: reserved again meanwhile");
        assert_eq!(branches(&world.origin, "heads"), ["iss-2"], "{install}");
        bob.abcd("fence iss-2").ok();
    }
}

#[test]
fn a_remote_that_forbids_deletion_is_quoted_briefly() {
    let world = littered(100);
    world.origin.git("config receive.denyDeletes true");
    let before = world.refs();
    let run = world.person("ann").abcd("sweep --apply").exits(2).says("deleted 0 of 100").says("deletion prohibited");
    assert!(run.stderr.lines().count() < 50, "{}", run.stderr);
    run.says("a clone that may delete branches");
    assert_eq!(world.refs(), before);
}

#[test]
fn more_branches_than_one_push_takes_are_swept_even_past_one_that_is_protected() {
    let world = littered(520);
    let ann = world.person("ann");
    ann.abcd("install").ok();
    world.origin.script("hooks/update", "[ $1 != refs/heads/abcd-reserved/iss-7 ] || { echo protected; exit 1; }");
    ann.abcd("sweep --apply").exits(2).says("abcd: deleted 499 of 520\n").says("deleted 519 of 520").says("protected");
    assert_eq!([branches(&world.origin, "heads"), branches(&ann, "remotes/origin")], [["iss-7"]; 2]);
}

#[test]
fn a_shallow_single_branch_clone_with_no_identity_sweeps_and_forgets_the_branches() {
    let world = littered(2);
    let job = world.person_with("job", "--depth 1");
    job.write(job.home.join(".gitconfig"), "");
    job.abcd("sweep --apply").ok().says("deleted 2");
    assert!(branches(&world.origin, "heads").is_empty() && branches(&job, "remotes/origin").is_empty());
}

#[test]
fn a_fault_before_the_deletion_deletes_nothing_and_one_after_it_does_not_hide_it() {
    let world = littered(2);
    let ann = world.person("ann");
    ann.on_connection("echo no route >&2; exit 1");
    ann.abcd("sweep --apply").exits(2).says("no route");
    assert_eq!(branches(&world.origin, "heads").len(), 2);
    ann.on_connection("[ $N -lt 3 ] || exit 1");
    ann.abcd("sweep --apply").ok().says("deleted 2");
}

#[test]
fn it_gets_through_a_server_that_takes_five_refs_a_push() {
    let world = World::new();
    for number in 1..=12 {
        let record = format!("iss-{number}");
        world.forge(&record, &tombstone(&record, "bob", OTHER_COPY, -8 * DAY, ""), -8 * DAY);
    }
    world
        .origin
        .script("hooks/pre-receive", "echo >>pushes; [ $(wc -l) -le 5 ] || { echo 'too many refs' >&2; exit 1; }");
    world.person("ann").abcd("sweep --apply").ok().says("deleted 12 old reservations");
    assert_eq!((world.refs().lines().count(), world.origin.read("pushes").len()), (1, 4));
}

#[test]
fn a_fetch_in_the_midst_of_a_sweep_moves_no_lease_and_no_longer_name_is_taken() {
    let world = littered(60);
    let ann = world.person("ann");
    world.origin.git("branch kept/abcd-reserved/iss-3 main");
    let spent = world.tip("iss-2").unwrap();
    let live = world.hold("iss-2", "bob", OTHER_COPY, &["a"], 0, 120);
    let point = |at: &str| format!("update-ref refs/heads/abcd-reserved/iss-2 {at}");
    world.origin.git(&point(&spent));
    let (origin, clone) = (world.origin.dir.display(), ann.dir.display());
    let editor = format!("git -C {origin} {}; git -C {clone} fetch -q --upload-pack=git-upload-pack", point(&live));
    ann.on_connection(&format!("[ $N != 2 ] || (unset GIT_DIR; {editor}) >&2 </dev/null"));
    ann.abcd("sweep --apply").ok().says("deleted 59").says("kept iss-2");
    assert_eq!((world.tip("iss-2"), world.refs().lines().count()), (Some(live), 3));
    assert_eq!(ann.git("for-each-ref refs/abcd"), "");
}
