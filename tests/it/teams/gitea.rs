//! A real Gitea on loopback, with two accounts, a fork and a protected default branch.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::fixtures::{DAY, column, finds};
use crate::world::{OTHER_COPY, Person, Run, World, wait_for};

const ALICE: &str = "alice.jones";
const BOB: &str = "bob.smith";
const PASSWORD: &str = "dummy-Passw0rd";
const REPOSITORY: &str = "repos/alice.jones/app";
/// Gitea refuses to run as root.
const NOBODY: u32 = 65534;

struct Gitea {
    world: World,
    /// The server's own files, which `nobody` must be able to reach.
    dir: tempfile::TempDir,
    port: u16,
    server: Option<Child>,
}

impl Gitea {
    fn start() -> Self {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut gitea = Self { world: World::new(), dir: tempfile::tempdir().unwrap(), port, server: None };
        let here = gitea.world.origin.at(gitea.dir.path());
        here.write(
            "app.ini",
            &format!(
                "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/\nOFFLINE_MODE = true\n\
                 DISABLE_SSH = true\n[database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n\
                 [cron.update_checker]\nENABLED = false\n[actions]\nENABLED = false\n"
            ),
        );
        here.sh(&format!("cp \"$(command -v gitea)\" . && {{ [ $(id -u) != 0 ] || chown -R {NOBODY}:{NOBODY} .; }}"))
            .ok();
        Run::of(gitea.command("migrate").spawn().unwrap()).ok();
        for name in [ALICE, BOB] {
            let account = format!(
                "--username {name} --password {PASSWORD} --email {name}@example.com --must-change-password=false"
            );
            Run::of(gitea.command(&format!("admin user create {account}")).spawn().unwrap()).ok();
        }
        gitea.server = Some(gitea.command("web").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        wait_for("Gitea listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());

        gitea.api(ALICE, "POST user/repos", json!({"name": "app", "default_branch": "main"})).ok();
        gitea.world.origin.git(&format!("push -q {} main", gitea.url(ALICE, ALICE)));
        gitea.api(ALICE, &format!("PUT {REPOSITORY}/collaborators/{BOB}"), json!({"permission": "write"})).ok();
        gitea.api(ALICE, &format!("POST {REPOSITORY}/branch_protections"), json!({"rule_name": "main"})).ok();
        gitea.api(BOB, &format!("POST {REPOSITORY}/forks"), json!({})).ok();
        gitea
    }

    fn command(&self, line: &str) -> Command {
        let dir = self.dir.path().to_str().unwrap();
        let here = self.world.origin.at(dir).with("HOME", dir).with("GITEA_WORK_DIR", dir).with("USER", "nobody");
        let mut command = here.command(&format!("{dir}/gitea"), &["--config", &format!("{dir}/app.ini")]);
        command.args(line.split(' '));
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn url(&self, who: &str, owner: &str) -> String {
        format!("http://{who}:{PASSWORD}@127.0.0.1:{}/{owner}/app.git", self.port)
    }

    fn api(&self, who: &str, request: &str, body: Value) -> Run {
        let (method, path) = request.split_once(' ').unwrap();
        let (user, url) = (format!("{who}:{PASSWORD}"), format!("http://127.0.0.1:{}/api/v1/{path}", self.port));
        let json = ["-H", "Content-Type: application/json", "-d", &body.to_string()];
        self.world
            .origin
            .run("curl", &[&["-sS", "--fail-with-body", "-u", &user, "-X", method, &url], &json[..]].concat())
    }

    /// A clone of `owner`'s repository, by somebody with an ordinary address.
    fn clone_of(&self, who: &str, owner: &str) -> Person {
        let person = self.world.person(who);
        person.script(person.home.join("bin/gh"), "exit 1");
        person.git(&format!("config --global user.email {who}@example.com"));
        person.git(&format!("clone -q {} ../app", self.url(who, owner)));
        person.at("../app")
    }

    /// Alice in the team's repository, and Bob in his fork of it, both set up.
    fn team(&self) -> (Person, Person) {
        let (alice, bob) = (self.clone_of(ALICE, ALICE), self.clone_of(BOB, BOB));
        alice.abcd("install").ok().says("alice.jones@example.com");
        bob.git(&format!("remote add -f upstream {}", self.url(BOB, ALICE)));
        bob.abcd("install --username bob.smith").ok();
        finds(&bob, &["origin"]);
        bob.abcd("install --remote upstream").ok();
        (alice, bob)
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        if let Some(server) = &mut self.server {
            server.kill().and_then(|()| server.wait()).unwrap();
        }
    }
}

#[test]
#[ignore = "needs gitea and curl"]
fn a_team_with_dotted_names_and_a_fork_has_one_winner() {
    let gitea = Gitea::start();
    let (alice, bob) = gitea.team();
    finds(&alice, &[]);
    finds(&bob, &[]);
    alice.commit("README.md", "direct\n");
    alice.try_git("push origin HEAD:main").exits(1).says("protected");

    bob.abcd("reserve APP-7 --footprint src/a.rs").ok().says("for \"bob.smith\"").never_says(PASSWORD);
    alice.abcd("reserve APP-7 --footprint b").exits(3).says("reserved by \"bob.smith\"");
    alice.abcd("reserve APP-8 --footprint src").exits(3).says("APP-7");
    bob.abcd("reserve APP-7 --release").ok();
    alice.abcd("reserve APP-7 --footprint src").ok().says("alice.jones@example.com");
    assert!(!bob.git("ls-remote origin").contains("abcd-reserved"));
}

#[test]
#[ignore = "needs gitea and curl"]
fn a_pull_request_releases_its_hold_however_it_is_merged() {
    let gitea = Gitea::start();
    let (alice, bob) = gitea.team();
    let styles = ["merge", "squash", "rebase"];
    for ((style, to), number) in styles.iter().flat_map(|style| [(style, "upstream"), (style, "origin")]).zip(1..) {
        let (branch, record) = (format!("APP-{number}-work"), format!("APP-{number}"));
        bob.sh(&format!("git fetch -q upstream && git switch -q --no-track -c {branch} upstream/main")).ok();
        bob.commit("src/a.rs", &branch);
        bob.commit(&format!("src/{number}.rs"), "new\n");
        bob.git(&format!("push -q -u {to} HEAD"));
        bob.abcd("reserve").ok().says(&format!("reserved {record}"));
        alice.abcd("reserve wip-next --footprint src/a.rs").exits(3);

        let head = if to == "origin" { format!("{BOB}:{branch}") } else { branch };
        gitea
            .api(BOB, &format!("POST {REPOSITORY}/pulls"), json!({"head": head, "base": "main", "title": "Retry"}))
            .ok();
        let merge = json!({"Do": style, "delete_branch_after_merge": to == "upstream"});
        wait_for("Gitea merges it", || {
            gitea.api(ALICE, &format!("POST {REPOSITORY}/pulls/{number}/merge"), merge.clone()).code == 0
        });

        alice.git("fetch -q");
        if to == "upstream" {
            let shown = alice.abcd(&format!("{record} --json")).ok().json();
            assert_eq!(shown["reservation"]["released_by"], "merge", "{style}");
        } else if *style == "rebase" {
            // Only its pull request shows what a fork has, and a rebase does not name that.
            alice.abcd("reserve wip-next --footprint src/a.rs").exits(3).says("may already be merged");
            bob.sh("git fetch -q upstream && git abcd renew").exits(3).says("has been merged");
        }
        alice.sh("git abcd reserve wip-next --footprint src/a.rs && git abcd reserve wip-next --release").ok();
        bob.abcd(&format!("reserve {record} --renew")).exits(3).says("has been merged");
    }
}

#[test]
#[ignore = "needs gitea and curl"]
fn open_closed_and_merged_pull_requests_are_told_apart_as_far_as_git_can() {
    let gitea = Gitea::start();
    let (alice, bob) = gitea.team();
    for (number, (branch, remote)) in
        (1..).zip([("open", "origin"), ("closed", "origin"), ("merged", "origin"), ("shared", "upstream")])
    {
        bob.git(&format!("switch -q --no-track -c {branch} upstream/main"));
        bob.commit(if branch == "open" { "src/a.rs" } else { branch }, "bob\n");
        bob.git(&format!("push -q {remote} HEAD"));
        let head = if remote == "origin" { format!("{BOB}:{branch}") } else { branch.to_owned() };
        let request = json!({"head": head, "base": "main", "title": branch});
        assert_eq!(gitea.api(BOB, &format!("POST {REPOSITORY}/pulls"), request).ok().json()["number"], number);
    }
    gitea.api(ALICE, &format!("PATCH {REPOSITORY}/pulls/2"), json!({"state": "closed"})).ok();
    wait_for("Gitea merges it", || {
        gitea.api(ALICE, &format!("POST {REPOSITORY}/pulls/3/merge"), json!({"Do": "squash"})).code == 0
    });

    let listing = alice.abcd("peers --pull-requests --json").ok().json();
    assert_eq!(column(&listing["branches"], "name"), ["shared", "#2", "#1"]);
    assert_eq!(listing["branches"][0]["pull_request"], 4);
    alice.abcd("--pull-requests").ok().says("#2 (may be closed)");
    alice.write("src/a.rs", "alice\n");
    alice.abcd("conflicts").ok();
    alice.abcd("conflicts --pull-requests --diff").exits(3).says("pull request #1").says("theirs | bob");
    alice.try_git(&format!("cat-file -e {}", bob.git("rev-parse open"))).exits(1);

    // A shallow clone gets the same answer over HTTP.
    alice.git(&format!("clone -q --depth 1 {} ../shallow", gitea.url(ALICE, ALICE)));
    let listing = alice.at("../shallow").abcd("peers --pull-requests --json").ok().json();
    assert_eq!(column(&listing["branches"], "name"), ["shared", "#2", "#1"]);
}

#[test]
#[ignore = "needs gitea and curl"]
fn a_sweep_works_once_its_hint_about_branch_rules_is_followed() {
    let gitea = Gitea::start();
    let (alice, _) = gitea.team();
    gitea.world.hold("APP-1", "quinn", OTHER_COPY, &["a"], -9 * DAY, -8 * DAY);
    gitea.world.origin.git(&format!("push -q {} abcd-reserved/APP-1", gitea.url(ALICE, ALICE)));
    let rules = format!("{REPOSITORY}/branch_protections");
    gitea.api(ALICE, &format!("POST {rules}"), json!({"rule_name": "abcd-reserved/*", "enable_push": true})).ok();
    alice.abcd("reserve APP-2 --footprint b").ok();
    alice.abcd("sweep --apply").exits(2).says("on Gitea and GitLab, remove the rule that protects those branches");

    let rule = format!("{rules}/abcd-reserved%2F%2A");
    gitea.api(ALICE, &format!("PATCH {rule}"), json!({"enable_push": false})).ok();
    alice.abcd("reserve APP-3 --footprint c").exits(2);
    assert!(alice.has(".git/abcd/forbidden-at"));

    gitea.api(ALICE, &format!("DELETE {rule}"), json!({})).ok();
    assert_eq!(alice.abcd("sweep --apply --json").ok().json()["deleted"], json!(["APP-1"]));
    alice.abcd("reserve APP-3 --footprint c").ok();
    alice.try_git("push -f origin main:refs/heads/abcd-reserved/APP-3").exits(1);
}
