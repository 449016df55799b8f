//! Pull requests, through the real `gh`.

use super::github::{GitHub, URL};
use super::{Lane, OPEN, one_issue, quinn_takes, resolve_elsewhere};
use crate::world::{ABCD, OTHER_COPY, Person, World, claim_message};

const CREATE: &str = "PullRequestCreate";
const ARM: &str = "PullRequestAutoMerge";
const DISARM: &str = "PullRequestAutoMergeDisable";

fn on_github(auto_merge: bool) -> (World, Person, Lane, GitHub) {
    let (world, mut pat) = one_issue();
    let github = GitHub::serve(&world, &mut pat);
    pat.git(&format!("config abcd.autoMerge {auto_merge}"));
    let lane = Lane::worked(&pat, "iss-1");
    (world, pat, lane, github)
}

fn armed() -> (World, Person, Lane, GitHub) {
    let (world, pat, lane, github) = on_github(true);
    lane.land();
    (world, pat, lane, github)
}

#[test]
#[ignore = "needs gh"]
fn gh_names_the_holder_when_nothing_else_does_and_is_not_asked_by_a_render() {
    let (world, mut pat) = one_issue();
    let _github = GitHub::serve(&world, &mut pat);
    pat.git("config user.email pat@example.com");
    pat.with("GH_TOKEN", "").abcd("build iss-1").exits(2).says("`gh api user` gave no name");
    pat.abcd("reserve --holder").ok().says("octo").says("gh api user");
    pat.abcd("build iss-1").ok();
    assert_eq!(world.trailers("iss-1", "Abcd-Holder"), ["octo"]);
    pat.script("../bin/gh", "touch ~/asked");
    pat.abcd("").ok().says("octo (you)");
    pat.abcd("build next").ok();
    assert!(!pat.home.join("asked").exists());
}

#[test]
#[ignore = "needs gh"]
fn landing_opens_one_pull_request_and_leaves_it_for_a_person() {
    let (world, pat, lane, github) = on_github(false);
    pat.git("remote add upstream https://github.com/other/r.git");
    pat.abcd("implement step --land").ok().says(&format!("opened {URL}")).says(&format!("hint: merge {URL}"));
    assert_eq!(pat.abcd("implement step --land --json").ok().json()["pull_request"], URL);
    assert_eq!(github.mutations(), [CREATE]);
    let input = github.input(CREATE);
    assert_eq!([&input["headRefName"], &input["baseRefName"]], [lane.branch.as_str(), "main"]);
    assert_eq!([&input["title"], &input["body"]], ["iss-1: Title of issue 1", "Resolves: iss-1"]);
    assert_eq!(world.lease("iss-1"), 1440);
}

#[test]
#[ignore = "needs gh"]
fn a_pull_request_that_a_person_opened_is_found_and_a_forks_namesake_is_not() {
    let (_world, pat, lane, github) = on_github(true);
    github.state().add(&lane.branch, &lane.head());
    github.state().add(&lane.branch, &lane.head())["isCrossRepository"] = true.into();
    pat.abcd("implement step --land").ok().says(URL).never_says("opened");
    assert_eq!(github.mutations(), [ARM]);
    assert_eq!(github.input(ARM)["pullRequestId"], "PR_1");
}

#[test]
#[ignore = "needs gh"]
fn a_title_reaches_github_as_short_text_that_closes_nothing_else() {
    let long = "\u{202e}".repeat(99);
    for (title, sent) in [
        ("--web $(touch pwned) \u{1b}[2J", r"iss-1: --web $(touch pwned) \u{1b}[2J"),
        ("The fix #7 broke it", "Finish iss-1"),
        (&long, "Finish iss-1"),
    ] {
        let (world, pat, _, github) = on_github(false);
        world.land("Retitle", &[(OPEN, &format!("---\nfound_at: src/a.rs\n---\n{title}\n"))]);
        pat.abcd("implement step --land").ok();
        assert_eq!(github.input(CREATE)["title"], sent);
    }
}

fn is_renewed_for_a_day_and_then_armed_for_its_head(merge_queue: bool) {
    let (world, pat, lane, github) = on_github(true);
    if merge_queue {
        let rules = r#"{"rules": [{"type": "merge_queue", "parameters": {"check_response_timeout_minutes": 45}}]}"#;
        world.land("Queue", &[(".github/rulesets/main.json", rules)]);
    }
    pat.git("config abcd.mergeMethod squash");
    github.state().merge_queue = merge_queue;
    // Only a renewal made after the pull request was opened can make up for this.
    let short = claim_message("iss-1", "pat", &pat.copy_key(), &["src/a.rs"], 0, 10);
    github.state().after_create = replace_tip(&short);
    pat.abcd("implement step --land").ok().says("turned auto-merge on");
    assert_eq!(github.mutations(), [CREATE, ARM]);
    assert_eq!(github.input(ARM)["expectedHeadOid"], lane.head());
    assert!(merge_queue || github.input(ARM)["mergeMethod"] == "SQUASH");
    assert_eq!((&github.state().mutations[1].2, world.lease("iss-1")), (&world.message("iss-1"), 1440));
}

fn replace_tip(message: &str) -> String {
    let branch = "refs/heads/abcd-reserved/iss-1";
    format!("git update-ref {branch} $(git commit-tree {branch}^{{tree}} -p {branch} -m '{message}')")
}

#[test]
#[ignore = "needs gh"]
fn with_a_merge_queue_the_hold_is_renewed_for_a_day_before_arming() {
    is_renewed_for_a_day_and_then_armed_for_its_head(true);
}

#[test]
#[ignore = "needs gh"]
fn without_a_merge_queue_the_hold_is_renewed_for_a_day_before_arming() {
    is_renewed_for_a_day_and_then_armed_for_its_head(false);
}

#[test]
#[ignore = "needs gh"]
fn nothing_is_proposed_or_armed_for_a_record_that_another_person_or_copy_has_taken() {
    let (world, pat, _, github) = on_github(true);
    world.person("pat.2").abcd("reserve iss-1 --take-over").ok();
    pat.abcd("implement step --land").exits(3).says("on another computer");
    quinn_takes(&world);
    pat.abcd("implement step --land").exits(3).says("quinn");
    assert!(github.mutations().is_empty());
}

#[test]
#[ignore = "needs gh"]
fn a_reservation_lost_while_the_pull_request_opens_is_not_armed() {
    let (_world, pat, _, github) = on_github(true);
    github.state().after_create = replace_tip(&claim_message("iss-1", "quinn", OTHER_COPY, &["src"], 0, 120));
    pat.abcd("implement step --land").exits(3).says("quinn");
    assert_eq!(github.mutations(), [CREATE]);
}

#[test]
#[ignore = "needs gh"]
fn a_merged_or_squashed_pull_request_ends_the_lane() {
    for end in [Lane::merge, Lane::squash] {
        let (world, pat, lane, github) = armed();
        pat.abcd("implement step").ok().says(&format!("waiting for {URL} to merge"));
        end(&lane, &world);
        // After this, only the forge can tell that a squash held the lane's work.
        world.land("Rewrite", &[("src/a.rs", "rewritten\n")]);
        github.state().pulls[0]["state"] = "MERGED".into();
        pat.abcd("implement step").ok().says("released iss-1").never_says("warning");
        lane.assert_gone(&pat);
        assert_eq!(github.mutations(), [CREATE, ARM]);
    }
}

#[test]
#[ignore = "needs gh"]
fn a_pull_request_closed_unmerged_stops_the_renewals_until_the_lane_lands_again() {
    let (world, pat, lane, github) = armed();
    github.state().pulls[0]["state"] = "CLOSED".into();
    let old = world.hold("iss-1", "pat", &pat.copy_key(), &["src/a.rs"], -800, 640);
    pat.abcd("implement step").exits(2).says("closed without merging").says("--land").says("--release");
    assert_eq!(world.tip("iss-1"), Some(old));
    lane.inside.abcd("implement step --land").ok().says("opened https://github.com/o/r/pull/2");
    pat.abcd("implement step").ok().says("pull/2 to merge");
}

#[test]
#[ignore = "needs gh"]
fn auto_merge_is_turned_off_once_when_the_reservation_is_lost() {
    let (world, pat, _, github) = armed();
    quinn_takes(&world);
    github.state().failing = DISARM;
    pat.abcd("implement step").exits(3).says(&format!("turn auto-merge off for {URL} by hand"));
    github.state().failing = "";
    pat.abcd("implement step").exits(3).says("turned auto-merge off");
    pat.abcd("implement step").exits(3).never_says("auto-merge");
    assert_eq!(github.mutations(), [CREATE, ARM, DISARM]);
}

#[test]
#[ignore = "needs gh"]
fn auto_merge_is_turned_off_before_a_release_even_if_the_forge_has_been_set_to_none() {
    let (world, pat, _, github) = armed();
    pat.git("config abcd.forge none");
    pat.abcd("build iss-1 --release").ok().says("turned auto-merge off");
    assert_eq!(github.mutations(), [CREATE, ARM, DISARM]);
    assert!(world.is_released("iss-1") && !github.state().mutations[2].2.contains("Released"));
}

#[test]
#[ignore = "needs gh"]
fn auto_merge_is_turned_off_when_other_work_finishes_the_record() {
    let (world, pat, _, github) = armed();
    resolve_elsewhere(&world);
    pat.abcd("implement step").ok().says("turned auto-merge off").says("released iss-1");
    assert_eq!(github.mutations(), [CREATE, ARM, DISARM]);
}

#[test]
#[ignore = "needs gh"]
fn a_pull_request_already_in_the_merge_queue_is_taken_out_when_the_reservation_is_lost() {
    let (world, pat, _, github) = armed();
    github.state().pulls[0]["isInMergeQueue"] = true.into();
    quinn_takes(&world);
    pat.abcd("implement step").exits(3).says("turned auto-merge off");
    assert_eq!(github.mutations(), [CREATE, ARM, "Dequeue"]);
    assert_eq!(github.input("Dequeue")["id"], "PR_1");
}

#[test]
#[ignore = "needs gh"]
fn when_gh_is_logged_out_or_refused_the_lane_is_published_held_and_completed_later() {
    let (world, pat, lane, github) = on_github(true);
    let logged_out = pat.with("GH_TOKEN", "");
    logged_out.abcd("implement step --land").exits(2).says("the lane is published and reserved").says("gh auth login");
    assert_eq!((lane.tip_in(&world.origin), world.lease("iss-1")), (lane.head(), 1440));
    world.hold("iss-1", "pat", &pat.copy_key(), &["src/a.rs"], -800, 640);
    logged_out.abcd("implement step").ok().says("did not check the pull request").says("renewed iss-1");
    for failing in [CREATE, ARM] {
        github.state().failing = failing;
        assert_eq!(pat.abcd("implement step --land --json").exits(2).says("GitHub says no").json()["code"], "forge");
    }
    github.state().failing = "";
    lane.land();
    assert_eq!(github.mutations(), [CREATE, ARM]);
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn without_gh_the_lane_is_published_with_a_warning() {
    let (world, pat, lane, _github) = on_github(true);
    pat.sh("mkdir ~/bin && ln -s \"$(command -v git)\" ~/bin").ok();
    let bare = pat.with("PATH", pat.home.join("bin").to_str().unwrap());
    let landed = bare.run(ABCD, &["implement", "step", "--land"]).ok().says("warning: gh is not installed");
    landed.says(&format!("open a pull request for {}", lane.branch));
    lane.squash(&world);
    bare.abcd("implement step").ok().says("released iss-1");
    lane.assert_gone(&pat);
}

#[test]
#[ignore = "needs ssh"]
fn gh_is_always_told_the_host_and_repository_of_the_chosen_remote() {
    for (url, repository) in [
        ("git@work:team/app.git", "github.com/team/app"),
        ("https://git.corp.example/team/app", "git.corp.example/team/app"),
        ("ssh://git@corp/team/app.git", "git.corp.example/team/app"),
    ] {
        let (world, pat) = one_issue();
        pat.write("../ssh_config", "Host work\nHostName github.com\nHost corp\nHostName git.corp.example\n");
        pat.sh("git config core.sshCommand 'ssh -F ~/ssh_config' && git remote rename origin shared").ok();
        pat.sh(&format!("git remote set-url shared {url} && git config url.{}.insteadOf {url}", world.url())).ok();
        pat.git("config abcd.remote shared");
        let gh = r#"case "$*" in "config get user -h git.corp.example") echo pat;; "pr list"*) echo [];; pr*) echo "$*" >>~/asked; echo url;; *) exit 1;; esac"#;
        pat.script("../bin/gh", gh);
        Lane::worked(&pat, "iss-1").land();
        assert!(pat.read("../asked").ends_with(&format!("--repo {repository}\n")), "{url}");
    }
}

#[test]
#[ignore = "needs gh"]
fn the_closing_words_are_in_the_pull_request_whoever_opened_it() {
    for (own, expected) in [(None, "Fixes #7"), (Some("Why."), "Why.\n\nFixes #7"), (Some("Closes #7."), "Closes #7.")]
    {
        let (world, mut pat) = one_issue();
        let github = GitHub::serve(&world, &mut pat);
        let lane = Lane::worked(&pat, "iss-7 --footprint b");
        pat.abcd("reserve iss-1 --footprint c").ok();
        if let Some(body) = own {
            lane.inside.git("push -q origin HEAD");
            github.state().add(&lane.branch, &lane.head())["body"] = body.into();
        }
        lane.land();
        lane.land();
        assert_eq!(github.state().pulls[0]["body"], expected);
    }
}
