//! What reaches the terminal, a pipe or a script, and what never does.

use std::fs;

use serde_json::{Value, json};

use super::{alone, expiry, pair};
use crate::world::{ABCD, OTHER_COPY, Person, Run, World};

fn keys(object: &Value) -> String {
    object.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ")
}

#[test]
fn an_act_is_one_json_document_with_warnings_kept_apart() {
    let (world, pat) = alone();
    let run = pat.abcd("reserve iss-1 --footprint src --json").ok().says("warning: ");
    let expected = json!({
        "act": "reserved", "record": "iss-1", "holder": "pat", "copy": "this", "footprint": ["src"],
        "claimed_at": world.trailers("iss-1", "Abcd-Claimed-At")[0], "effective_expiry": expiry(&world, "iss-1"),
        "commit": world.tip("iss-1"),
    });
    assert_eq!(run.json(), expected);

    let lapsed = world.hold("iss-2", "quinn", OTHER_COPY, &["b"], -200, -80);
    let until = expiry(&world, "iss-2");
    let document = pat.abcd("--json reserve iss-2 --footprint b").ok().json();
    assert_eq!(document["act"], "taken_over");
    let replaced = ["holder", "copy", "commit", "effective_expiry", "unreadable"].map(|key| &document["replaced"][key]);
    assert_eq!(json!(replaced), json!(["quinn", "another", lapsed, until, null]));
}

#[test]
fn the_renders_share_one_json_row() {
    let (world, pat) = alone();
    let commit = world.hold("iss-1", "quinn", OTHER_COPY, &["a"], 0, 60);
    let row = json!({
        "record": "iss-1", "holder": "quinn", "copy": "another", "footprint": ["a"],
        "claimed_at": world.trailers("iss-1", "Abcd-Claimed-At")[0], "effective_expiry": expiry(&world, "iss-1"),
        "state": "live", "released_by": null, "unreadable": null, "commit": commit,
    });
    for line in ["peers --json", "--json"] {
        let listing = pat.abcd(line).ok().json();
        assert_eq!(json!([listing["reservations"], listing["live_by_holder"]]), json!([[row], {"quinn": 1}]));
        assert_eq!(keys(&listing["view"]), "fetched_at age_seconds");
        assert_eq!(listing["view"]["fetched_at"].as_str().unwrap().len(), "2026-12-01T09:00:00Z".len());
    }
    let record = pat.abcd("iss-1 --json").ok().json();
    assert_eq!((keys(&record).as_str(), &record["reservation"]), ("record status title reservation view", &row));
    assert_eq!(pat.abcd("iss-2 --json").ok().json()["reservation"]["state"], "none");
}

#[test]
fn an_error_is_a_json_document_on_stdout_or_two_lines_on_stderr() {
    let (world, pat) = alone();
    world.hold("iss-1", "quinn", OTHER_COPY, &["a"], 0, 60);
    for (line, exit, code) in [
        ("reserve iss-1 --footprint b", 3, "held"),
        ("reserve iss-2 --footprint a", 3, "overlap"),
        ("reserve iss-1 --release", 2, "not-yours"),
        ("peers --nonsense", 2, "usage"),
    ] {
        let error = pat.abcd(&format!("{line} --json")).exits(exit).json();
        assert_eq!(keys(&error), "abcd error exit_code code hint");
        assert_eq!(json!([error["abcd"], error["exit_code"], error["code"]]), json!(["error", exit, code]));
        let run = pat.abcd(line).exits(exit);
        let labels: Vec<_> = run.stderr.lines().map(|line| line.split(": ").next().unwrap()).collect();
        assert_eq!((run.stdout.as_str(), labels), ("", vec!["error", "hint"]));
    }
}

#[test]
fn nothing_written_or_printed_gives_the_machine_away() {
    let (world, pat, quinn) = pair();
    pat.git("worktree add -q ../linked");
    let (linked, home) = (pat.at("../linked"), pat.home.display().to_string());
    let mut all = String::new();
    for (who, line) in [
        (&pat, format!("reserve iss-1 --footprint {home}/repo/src").as_str()),
        (&pat, &format!("reserve iss-2 --footprint {home}/notes")),
        (&quinn, "reserve iss-1 --footprint a"),
        (&linked, "reserve iss-1 --footprint a"),
        (&linked, "peers"),
        (&linked, "reserve iss-1 --take-over"),
        (&pat, "peers"),
        (&pat, ""),
        (&pat, "iss-1"),
        (&pat, "reserve iss-1 --release --take-over"),
    ] {
        for run in [who.abcd(&format!("{line} --json")), who.abcd(line)] {
            all += &(run.stdout + &run.stderr);
        }
    }
    assert!(all.contains("~/linked") && !all.contains(&pat.copy_key()) && !all.contains(&linked.copy_key()), "{all}");
    all += &world.origin.git("log --format=raw abcd-reserved/iss-1");
    for secret in [world.root.to_str().unwrap(), "://", "Generated with", "Co-authored-by"] {
        assert!(!all.contains(secret), "{secret} in {all}");
    }
    // A short host name could be any word of the output.
    let host = pat.run("uname", &["-n"]).ok().stdout.trim().to_owned();
    assert!(!all.contains(&if host.len() < 12 { format!("@{host}>") } else { host }), "{all}");
}

#[test]
fn a_footprint_that_spells_the_home_directory_is_printed_whole() {
    let (_world, pat) = alone();
    let path = format!("web/(shop){}/page.ts", pat.home.display());
    pat.abcd(&format!("reserve iss-1 --footprint '{path}'")).ok().says(&path);
}

#[test]
fn an_origin_that_wants_a_password_prompts_nobody_and_shows_no_credentials() {
    let (_world, pat) = alone();
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let address = server.server_addr().to_string();
    let runs = std::thread::scope(|scope| {
        scope.spawn(|| {
            server.incoming_requests().for_each(|asked| drop(asked.respond(tiny_http::Response::empty(401))))
        });
        let runs = ["", "s3cret@", "pat:s3cret@"].map(|user| {
            pat.try_git(&format!("remote set-url origin http://{user}{address}/r.git"));
            pat.abcd("reserve iss-1 --footprint a")
        });
        server.unblock();
        runs
    });
    for run in runs {
        run.exits(2).says("no reservation was made").says(&address).never_says("s3cret");
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let (world, pat) = alone();
    for line in ["reserve iss-1 --footprint a", "peers", "peers --json", "iss-1", "--help"] {
        let (_, closed) = std::io::pipe().unwrap();
        let run = Run::of(pat.command(ABCD, &[]).args(line.split(' ')).stdout(closed).spawn().unwrap()).ok();
        assert_eq!(run.stderr, "", "{line}");
    }
    assert!(world.tip("iss-1").is_some());
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs script, for a terminal"]
fn colour_is_for_a_terminal_that_wants_it() {
    let (_world, pat) = alone();
    let pat = pat.with("TERM", "xterm");
    let on_terminal = |who: &Person, line: &str| who.run("script", &["-qec", &format!("git abcd {line}"), "/dev/null"]);
    pat.abcd("reserve iss-1 --footprint src").ok().never_says("\x1b");
    on_terminal(&pat, "peers").ok().says("\x1b[32mlive");
    on_terminal(&pat, "ISS-1").exits(2).says("\x1b[31merror");
    on_terminal(&pat, "peers --json").ok().says("live").never_says("\x1b");
    on_terminal(&pat.with("NO_COLOR", "1"), "peers").ok().says("live").never_says("\x1b");
}

#[test]
fn the_demo_needs_no_set_up_and_touches_nothing() {
    let world = World::empty("");
    let pat = world.person("pat");
    pat.write("../.gitconfig", "[commit]\ngpgSign = true\n[protocol]\nallow = never\n");
    let scratch = world.root.join("a scratch directory");
    fs::create_dir(&scratch).unwrap();
    let files = || pat.sh("find ~ -type f -exec cksum {} + | sort").stdout;
    let before = files();
    let in_a_hook = pat.with("TMPDIR", scratch.to_str().unwrap()).with("GIT_DIR", ".git");
    let run = in_a_hook.abcd("demo").ok().says("reserved PROJ-12 for alice").says("PROJ-12 is reserved by alice");
    run.says("not every changed path was reserved").says("released (merged)").never_says("scratch");
    let story = in_a_hook.at("..").abcd("demo --json").ok().json();
    assert_eq!(story["steps"][1]["exit_code"], 3);
    assert_eq!((files(), fs::read_dir(scratch).unwrap().count()), (before, 0));
}

#[test]
#[ignore = "needs script"]
fn only_a_terminal_is_told_what_a_slow_step_waits_for() {
    let (_world, pat) = crate::fixtures::alone();
    pat.on_connection("n=0; until grep -qs 'waiting for' ~/typescript || [ $((n += 1)) = 200 ]; do sleep 0.05; done");
    pat.run("script", &["-qefc", "git abcd peers", "../typescript"]).ok().says("waiting for a read of the remote");
    pat.on_connection("sleep 0.7");
    assert_eq!(pat.abcd("peers").ok().stderr, "");
}
