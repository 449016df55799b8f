//! Smart HTTP: credentials, a hosted clone's proxy, error statuses, cuts and silence.

use super::servers::{Answer, Http, Request};
use super::{NOT_MADE, RESERVE, person_at, take_turns};
use crate::world::{OTHER_COPY, Person, World, wait_for};

pub const PASSWORD: &str = "s3cret";
/// Of `ann:s3cret`.
pub const AUTHORIZATION: &str = "Basic YW5uOnMzY3JldA==";

/// Ann's URL carries her password, so that every test can look for it in what is printed.
fn served() -> (World, Http, Person) {
    let world = World::new();
    let http = Http::new(&world);
    let ann = person_at(&world, "ann", &http.url(&format!("ann:{PASSWORD}@")));
    (world, http, ann)
}

fn only(chosen: bool, answer: Answer) -> Answer {
    if chosen { answer } else { Answer::Serve }
}

pub fn guarded(request: &Request) -> Answer {
    only(request.header("authorization") != AUTHORIZATION, Answer::Refuse(401, "who are you?".into()))
}

#[test]
fn every_act_works_without_credentials() {
    let world = World::new();
    let http = Http::new(&world);
    take_turns(&person_at(&world, "ann", &http.url("")), &person_at(&world, "bob", &http.url("")));
}

#[test]
fn every_act_works_with_a_password_from_the_url_or_from_a_helper() {
    let (world, http, ann) = served();
    http.answers(guarded);
    let bob = person_at(&world, "bob", &http.url(""));
    bob.git(&format!("config credential.helper '!printf \"username=ann\\npassword={PASSWORD}\\n\"; :'"));
    take_turns(&ann, &bob);
    ann.sh(&format!("grep -r {PASSWORD} .abcd .git/abcd .git/logs")).exits(1);
}

#[test]
fn missing_or_wrong_credentials_fail_without_a_prompt_or_a_leak() {
    let (world, http, ann) = served();
    http.answers(guarded);
    // A token is often given as the user, and some are longer than a quoted line may be.
    let long_token = format!("{}@", PASSWORD.repeat(100));
    for (user, reason) in [
        ("", "could not read Username"),
        ("s3cret@", "terminal prompts disabled"),
        (&long_token, "terminal prompts disabled"),
        ("ann:s3cret%2F2@", "Authentication failed"),
    ] {
        ann.git(&format!("remote set-url origin {}", http.url(user)));
        ann.abcd(RESERVE).exits(2).says(NOT_MADE).says(reason).never_says(PASSWORD).never_says("askpass");
        ann.abcd("peers --json").exits(1).says(reason).never_says(PASSWORD);
    }
    assert_eq!(world.tip("iss-1"), None);
}

#[test]
fn every_act_passes_a_proxy_that_allows_only_fast_forwards_of_branches() {
    let (world, http, ann) = served();
    world.origin.git("config receive.denyNonFastForwards true");
    http.answers(|request| {
        let body = String::from_utf8_lossy(&request.body);
        let commands = body.split("0000PACK").next().unwrap();
        let other_refs = commands.matches(" refs/").count() != commands.matches(" refs/heads/").count();
        let deletes = commands.contains(&format!(" {} refs/", "0".repeat(40)));
        only(request.moves_refs() && (other_refs || deletes), Answer::Refuse(403, "branches only".into()))
    });
    ann.git("tag -a -m tag v1");
    ann.git("config push.followTags true");
    take_turns(&ann, &person_at(&world, "bob", &http.url("")));
    world.hold("iss-3", "cat", OTHER_COPY, &["docs"], -200, -80);
    ann.abcd("reserve iss-3 --footprint docs").ok().says("took over");

    let before = world.refs();
    for refspec in ["v1", "HEAD:refs/claims/a", ":abcd-reserved/iss-1", "+HEAD:abcd-reserved/iss-1"] {
        ann.try_git(&format!("push origin {refspec}")).exits(1);
    }
    assert_eq!(world.refs(), before);
}

#[test]
fn an_error_status_at_any_stage_is_quoted_and_leaves_nothing() {
    let (world, http, ann) = served();
    let stages: [fn(&Request) -> bool; 3] = [|_| true, Request::is_push, Request::moves_refs];
    for status in [403, 429, 500] {
        for stage in stages {
            http.answers(move |request| only(stage(request), Answer::Refuse(status, "not now".into())));
            let run = ann.abcd(RESERVE).exits(2).says(NOT_MADE).says(&format!("error: {status}"));
            run.never_says(PASSWORD).never_says("up-to-date");
        }
    }
    assert_eq!(world.tip("iss-1"), None);
    assert_eq!(ann.git("for-each-ref refs/remotes/origin/abcd-reserved"), "");
}

#[test]
fn while_origin_is_down_the_renders_show_the_last_view_and_a_release_claims_nothing() {
    let (world, http, ann) = served();
    ann.abcd(RESERVE).ok();
    http.answers(|_| Answer::Refuse(500, "down \x1b[2J".into()));
    ann.abcd("peers")
        .exits(1)
        .says("iss-1")
        .says("from your last fetch")
        .says("500")
        .never_says("\x1b")
        .never_says(PASSWORD);
    ann.abcd("").ok().says("iss-1");
    ann.abcd("iss-1").ok().says("live");
    assert_eq!(ann.abcd("reserve iss-1 --release --json").exits(2).json()["code"], "unknown-outcome");
    assert!(world.trailers("iss-1", "Abcd-Released-At").is_empty());
}

#[test]
fn a_cut_before_the_ref_moves_changes_nothing_and_says_so() {
    let (world, http, ann) = served();
    ann.abcd("reserve iss-2 --footprint docs").ok();
    let before = world.refs();
    http.answers(|request| only(request.moves_refs(), Answer::Cut));
    for act in [RESERVE, "reserve iss-2 --renew", "reserve iss-2 --release"] {
        ann.abcd(act).exits(2).says(NOT_MADE).never_says(PASSWORD).never_says("up-to-date");
    }
    assert_eq!(world.refs(), before);
}

#[test]
fn a_cut_after_the_ref_moves_is_found_to_be_a_success() {
    let (world, http, ann) = served();
    http.answers(|request| only(request.moves_refs(), Answer::ServeAndCut));
    for (line, act) in
        [(RESERVE, "reserved"), ("reserve iss-1 --renew", "renewed"), ("reserve iss-1 --release", "released")]
    {
        let told = ann.abcd(&format!("{line} --json")).ok().json();
        assert_eq!((&told["act"], told["commit"].as_str()), (&act.into(), world.tip("iss-1").as_deref()));
    }
    assert_eq!(world.origin.git("rev-list --count abcd-reserved/iss-1"), "3");
}

#[test]
fn an_outage_that_starts_with_the_push_is_an_unknown_outcome_that_the_same_command_settles() {
    for at_the_push in [|| Answer::Cut, || Answer::ServeAndCut, || Answer::Serve] {
        let (world, http, ann) = served();
        let mut down = false;
        http.answers(move |request| match request.moves_refs() {
            _ if down => Answer::Cut,
            true => {
                down = true;
                at_the_push()
            }
            false => Answer::Serve,
        });
        ann.abcd(RESERVE).exits(2).says("is unknown").says("git abcd peers").never_says(NOT_MADE).never_says(PASSWORD);
        http.recovers();
        assert_eq!(ann.abcd(&format!("{RESERVE} --json")).ok().json()["commit"], world.tip("iss-1").unwrap());
    }
}

#[test]
fn a_server_that_never_answers_is_left_at_the_deadline_with_no_child_waiting() {
    let (world, http, ann) = served();
    http.answers(|_| Answer::Never);
    ann.git("config abcd.timeout 1");
    ann.abcd(RESERVE).exits(2).says(NOT_MADE).says("within 1 s").says("abcd.timeout").never_says(PASSWORD);
    ann.abcd("peers").exits(1).says("within 1 s");
    // The connection belongs to git's child, and closes when that ends.
    wait_for("the connections close", || http.listener.is_idle());
    assert_eq!(world.tip("iss-1"), None);
}

#[test]
fn a_flood_of_text_from_the_server_is_cut_down_to_its_end() {
    let (_world, http, ann) = served();
    http.answers(|_| Answer::Refuse(500, format!("{}\n", "x".repeat(999)).repeat(5000) + "the cause"));
    assert!(ann.abcd(RESERVE).exits(2).says("the cause").stderr.len() < 20_000);
}

#[test]
fn a_push_that_is_left_at_the_deadline_may_still_land_so_its_outcome_is_unknown() {
    let (world, _http, ann) = served();
    world.origin.script("hooks/pre-receive", "until [ -e go ] || [ ! -e HEAD ]; do sleep 0.1; done");
    ann.git("config abcd.timeout 4");
    ann.abcd(RESERVE).exits(2).says("is unknown").says("within 4 s").never_says(NOT_MADE);
    world.origin.write("go", "");
    wait_for("the push lands", || world.tip("iss-1").is_some());
    ann.abcd(RESERVE).ok();
}

#[test]
fn without_a_terminal_no_askpass_program_is_run() {
    let (world, http, _ann) = served();
    http.answers(guarded);
    let bob = person_at(&world, "bob", &http.url(""));
    bob.script("../bin/ask", "touch ~/asked");
    bob.git("config core.askPass ask");
    for variable in ["GIT_ASKPASS", "SSH_ASKPASS"] {
        bob.with(variable, "ask").abcd(RESERVE).exits(2).says("give git a credential helper");
    }
    assert!(!bob.home.join("asked").exists());
}

#[test]
#[ignore = "needs script"]
fn on_a_terminal_a_credential_helpers_question_is_shown_while_it_waits() {
    let (world, http, _ann) = served();
    http.answers(guarded);
    let bob = person_at(&world, "bob", &http.url(""));
    // It answers only once its question has reached the screen.
    let helper = format!(
        "[ $1 = get ] || exit 0; printf 'Enter the code: ' >&2; until grep -qs 'Enter the code' ~/screen; do sleep 0.05; done
         printf 'username=ann\\npassword={PASSWORD}\\n'"
    );
    bob.script("../bin/git-credential-device", &helper);
    bob.sh("git config credential.helper device && git config abcd.timeout 30").ok();
    bob.sh(&format!("script -qefc 'git abcd {RESERVE}' ~/screen")).ok().says("reserved iss-1").never_says("POST");
}
