//! Pull requests as work in flight, by the refs that forges publish for them.

use serde_json::json;

use super::fetching::commit_noise;
use super::{days_ago, entry, names, open_from_fork, pushed, text, world_with};
use crate::world::{Person, World};

/// Has a stranger change one line of `src/a.rs`, and open pull request `number` from their fork.
pub fn from_fork(world: &World, number: u32, line: usize) -> Person {
    let stranger = world.person(&format!("stranger{number}"));
    stranger.commit("src/a.rs", &text(&[(line, "stranger")]));
    open_from_fork(&stranger, number);
    stranger
}

#[test]
fn they_count_only_when_asked_for_and_cost_two_more_calls() {
    let world = world_with("");
    let pat = world.person("pat");
    from_fork(&world, 7, 5);
    open_from_fork(&pushed(&world, "quinn", "theirs", 25), 8);
    pat.on_connection("");
    assert_eq!((names(&pat, "peers"), pat.connections().len()), (vec!["theirs".to_owned()], 1));
    let document = pat.abcd("peers --pull-requests --json").ok().json();
    assert_eq!(pat.connections().len(), 3);
    assert_eq!(
        (&entry(&document, "#7")["pull_request"], &entry(&document, "theirs")["pull_request"]),
        (&json!(7), &json!(8))
    );
    assert_eq!(document["branches"].as_array().unwrap().len(), 2);

    assert_eq!(names(&pat, ""), ["theirs"]);
    pat.abcd("--pull-requests").ok().says("pull request #7 (may be closed)");
    pat.git("config abcd.pullRequests true");
    pat.write("src/a.rs", &text(&[(5, "pat")]));
    assert_eq!(entry(&pat.abcd("conflicts --offline --json").exits(3).json(), "#7")["result"], "conflict");
    assert_eq!(pat.connections().len(), 0);
    pat.abcd("reserve").ok().says("conflict with pull request #7");
}

#[test]
fn a_fork_stays_out_of_the_clone_and_uninstall_removes_it() {
    let world = world_with("pullRequests = true");
    let pat = world.person("pat");
    let commit = from_fork(&world, 7, 5).git("rev-parse HEAD");
    pat.write("src/a.rs", &text(&[(5, "pat")]));
    pat.abcd("conflicts --diff").exits(3).says("theirs | stranger");
    pat.try_git(&format!("cat-file -e {commit}")).exits(1);
    pat.abcd("uninstall").ok().says("pull requests");
    assert_eq!(names(&pat, ""), [""; 0]);
    assert_eq!(pat.sh("find .git/abcd -name '*.pack'; git fsck").ok().stdout, "");
}

#[test]
fn old_and_merged_requests_and_my_own_are_not_my_rivals() {
    let world = world_with("pullRequests = true");
    let old = world.person("old");
    days_ago(&old, 30).commit("old", "old");
    open_from_fork(&old, 1);
    from_fork(&world, 2, 20);
    world.land("Squash", &[("src/a.rs", &text(&[(20, "stranger")]))]);
    let author = from_fork(&world, 3, 5);
    assert_eq!(names(&author, "peers"), ["#3"]);
    assert_eq!(names(&author, "conflicts"), [""; 0]);
}

#[test]
fn they_are_chosen_by_number_and_never_by_date() {
    let world = world_with("pullRequests = true");
    let now = chrono::Utc::now().timestamp();
    // The lowest numbers claim to be the newest.
    let commit = |n: i64| {
        let header =
            format!("commit refs/merge-requests/{n}/head\ncommitter a <a@example.com> {} +0000\n", now + 1000 - n * 10);
        format!("{header}data 0\nfrom main^0\nM 644 inline {n}\ndata 0\n\n")
    };
    world.origin.feed("git", &["fast-import", "--quiet"], String::from_iter((1..=202).map(commit))).ok();
    let pat = world.person("pat");
    pat.script(pat.home.join("bin/glab"), "exit 1");
    let found = names(&pat, "peers");
    assert!(found.len() == 200 && found.contains(&"#3".to_owned()) && !found.contains(&"#2".to_owned()));
    pat.abcd("").ok().says("2 more are not shown");
}

#[test]
fn one_that_is_too_large_is_left_out_and_not_tried_again() {
    let world = world_with("pullRequests = true");
    let pat = world.person("pat");
    from_fork(&world, 1, 5);
    let large = world.person("large");
    commit_noise(&large, 34);
    large.git("-c pack.compression=0 push -q origin HEAD:refs/pull/2/head");
    world.origin.git("config pack.compression 0");
    pat.abcd("peers").ok().says("#1").says("1 more are not shown");
    assert_eq!(pat.sh("find .git -size +1000k").ok().stdout, "");
    pat.on_connection("");
    pat.abcd("peers").ok().says("1 more are not shown");
    assert_eq!(pat.connections().len(), 2);
}

#[test]
fn one_that_unpacks_to_a_huge_file_is_not_merged() {
    let world = world_with("pullRequests = true");
    let stranger = world.person("stranger");
    stranger.sh("head -c 40000000 /dev/zero >src/a.rs && git commit -qam Zeros").ok();
    open_from_fork(&stranger, 1);
    let pat = world.person("pat");
    pat.write("src/a.rs", "pat\n");
    assert_eq!(entry(&pat.abcd("conflicts --json").ok().json(), "#1")["why_unknown"], "too_large");
}

#[test]
fn gh_says_which_are_open_and_without_it_they_may_be_closed() {
    let world = world_with("pullRequests = true");
    from_fork(&world, 1, 5);
    from_fork(&world, 2, 15);
    let pat = world.person("pat");
    pat.git("remote set-url origin https://github.com/acme/app.git");
    pat.git(&format!("config url.{}.insteadOf https://github.com/acme/app.git", world.url()));
    let open = json!([{"number": 2, "head": {"ref": "PROJ-9-fix", "repo": {"id": 2}}, "base": {"repo": {"id": 1}}}]);
    pat.script(pat.home.join("bin/gh"), &format!("echo \"$*\" >~/asked; echo '{open}'"));
    assert_eq!(entry(&pat.abcd("peers --json").ok().json(), "#2")["record"], "PROJ-9");
    pat.abcd("").ok().never_says("#1").never_says("may be closed");
    assert!(pat.read(pat.home.join("asked")).starts_with("api repos/acme/app/pulls?state=open"));

    pat.script(pat.home.join("bin/gh"), "exit 4");
    pat.abcd("peers").ok().says("#1 (may be closed)").says("#2 (may be closed)");
}

#[test]
fn glab_says_which_merge_requests_are_open() {
    let world = world_with("pullRequests = true");
    from_fork(&world, 1, 5).git("push -q origin :refs/pull/1/head HEAD:refs/merge-requests/1/head");
    pushed(&world, "quinn", "theirs", 15).git("push -q origin HEAD:refs/merge-requests/2/head");
    let pat = world.person("pat");
    let open = json!([{"iid": 2, "source_branch": "theirs", "source_project_id": 1, "target_project_id": 1}]);
    pat.script(pat.home.join("bin/glab"), &format!("echo '{open}'"));
    pat.abcd("peers").ok().says("\"theirs\" (#2)").never_says("#1");
}

#[test]
#[ignore = "needs glab"]
fn the_real_glab_says_which_merge_requests_are_open() {
    let world = world_with("pullRequests = true");
    from_fork(&world, 1, 5).git("push -q origin :refs/pull/1/head HEAD:refs/merge-requests/1/head");
    pushed(&world, "quinn", "theirs", 15).git("push -q origin HEAD:refs/merge-requests/2/head");
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let address = server.server_addr().to_string();
    std::thread::spawn(move || {
        let open =
            json!([{"id": 9, "iid": 2, "source_branch": "theirs", "source_project_id": 1, "target_project_id": 1}]);
        for request in server.incoming_requests() {
            let is_listing = request.url().starts_with("/api/v4/projects/acme%2Fapp/merge_requests?");
            let _ = request.respond(tiny_http::Response::from_string(if is_listing {
                open.to_string()
            } else {
                "{}".into()
            }));
        }
    });

    let pat = world.person("pat").with("NO_PROMPT", "true").with("GLAB_SEND_TELEMETRY", "false");
    let pat = pat.with("GITLAB_HOST", "gitlab.test").with("GIT_ALLOW_PROTOCOL", "file");
    let host = format!("hosts:\n  gitlab.test:\n    api_host: {address}\n    api_protocol: http\n    token: dummy\n");
    pat.write(pat.home.join(".config/glab-cli/config.yml"), &format!("check_update: false\ntelemetry: false\n{host}"));
    pat.sh("chmod 600 ~/.config/glab-cli/config.yml").ok();
    pat.git("remote set-url origin https://gitlab.test/acme/app.git");
    pat.git(&format!("config url.{}.insteadOf https://gitlab.test/acme/app.git", world.url()));
    pat.abcd("peers").ok().says("\"theirs\" (#2)").never_says("#1");
}

#[test]
fn a_request_is_fetched_again_once_the_clone_has_pruned_a_commit_that_it_builds_on() {
    let world = world_with("pullRequests = true");
    let quinn = pushed(&world, "quinn", "base", 1);
    let pat = world.person("pat");
    quinn.commit("src/b.rs", "on top\n");
    open_from_fork(&quinn, 7);
    assert_eq!(names(&pat, "peers"), ["#7", "base"]);
    let base = pat.git("rev-parse origin/base");
    quinn.git("push -q origin :base");
    pat.sh("git fetch -q --prune && git reflog expire --expire=now --all && git gc -q --prune=now").ok();
    pat.try_git(&format!("cat-file -e {base}")).exits(1);
    world.land("Meanwhile", &[("README.md", "new\n")]);
    pat.git("fetch -q");
    pat.abcd("").ok().says("1 more are not shown (\"#7\")");
    assert_eq!(names(&pat, "peers"), ["#7"]);
}
