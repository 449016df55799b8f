//! `git abcd mcp`, spoken to line by line, and by the official Python client.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::{contested, footprint};
use crate::fixtures::{HANG, column, noted};
use crate::world::{ABCD, OTHER_COPY, Person};

pub struct Server {
    child: Child,
    replies: BufReader<ChildStdout>,
    /// Whether this is the current build. The text of 0.2.0's replies has more in it.
    is_current: bool,
}

impl Server {
    pub fn start(person: &Person) -> Self {
        let mut child = person
            .command(person.program.to_str().unwrap(), &["mcp"])
            .stdin(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let is_current = person.program == std::path::Path::new(ABCD);
        let mut server = Self { replies: BufReader::new(child.stdout.take().unwrap()), child, is_current };
        let client = json!({"name": "test", "version": "1"});
        server.ask("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}));
        server.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        server
    }

    fn send(&mut self, message: &Value) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    /// Starts a call, and does not wait for its answer.
    pub fn start_call(&mut self, id: u32, tool: &str, arguments: Value) {
        let params = json!({"name": tool, "arguments": arguments});
        self.send(&json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}));
    }

    pub fn cancel(&mut self, id: u32) {
        self.send(&json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}));
    }

    /// The very next line must be the answer.
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        self.next_reply()
    }

    pub fn next_reply(&mut self) -> Value {
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    #[track_caller]
    fn result(&mut self, tool: &str, arguments: Value, is_error: bool) -> Value {
        let reply = self.ask("tools/call", json!({"name": tool, "arguments": arguments}));
        let result = &reply["result"];
        assert_eq!(result["isError"], is_error, "{reply}");
        // Some clients show the model the text, and some the structured content.
        let text = result["content"][0]["text"].as_str().unwrap();
        if self.is_current {
            assert_says_the_same(&serde_json::from_str(text).unwrap(), &result["structuredContent"]);
        }
        result["structuredContent"].clone()
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.result(tool, arguments, false)
    }

    #[track_caller]
    pub fn refused(&mut self, tool: &str, arguments: Value) -> Value {
        self.result(tool, arguments, true)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        assert!(self.child.wait().unwrap().success() || std::thread::panicking());
    }
}

#[test]
fn it_offers_ten_tools_and_none_of_a_persons_decisions() {
    let (world, pat) = contested();
    let mut server = Server::start(&pat);
    let tools = server.ask("tools/list", json!({}))["result"]["tools"].take();
    assert_eq!(
        column(&tools, "name"),
        ["reserve", "release", "renew", "peers", "check", "conflicts", "status", "wait", "plan", "similar"]
    );
    for (at, tool) in tools.as_array().unwrap().iter().enumerate() {
        assert_eq!(tool["annotations"]["readOnlyHint"], at >= 3);
        assert_eq!(tool["annotations"]["destructiveHint"], at < 2);
        assert!(tool["inputSchema"]["properties"]["worktree"].is_object() && tool["inputSchema"]["required"].is_null());
        assert_eq!(tool["outputSchema"]["type"], "object");
        assert!(!tool.to_string().contains("uint"));
    }
    for flag in ["take_over", "allow_overlap", "allow_own_overlap"] {
        assert_eq!(server.refused("reserve", json!({"paths": ["src/a.rs"], flag: true}))["code"], "usage");
    }
    assert_eq!(server.ask("tools/call", json!({"name": "sweep"}))["error"]["code"], -32602);
    assert_eq!(world.tip("PROJ-2"), None);
}

#[test]
fn it_reserves_renews_and_releases_with_nothing_but_protocol_on_stdout() {
    let (world, pat) = contested();
    world.origin.script("hooks/post-receive", "echo noise");
    let mut server = Server::start(&pat.with("ABCD_LOG", "debug"));
    let reserved =
        server.call("reserve", json!({"paths": ["docs"], "note": "why", "id": null, "wait_for_previous": true}));
    assert_eq!((&reserved["record"], &reserved["note"]), (&json!("PROJ-2"), &json!("why")));
    assert!(reserved["warnings"][0].as_str().unwrap().contains("is a directory"));
    pat.write("src/b.rs", "changed\n");
    assert_eq!(server.call("status", json!({}))["this_branch"]["unreserved"], json!(["src/b.rs"]));
    server.call("reserve", json!({}));
    assert_eq!(footprint(&world, "PROJ-2"), "docs src/b.rs");
    server.call("renew", json!({"lease": "5h"}));
    assert_eq!(world.lease("PROJ-2"), 300);
    server.call("release", json!({}));
    assert!(world.is_released("PROJ-2"));
    assert_eq!(column(&server.call("peers", json!({}))["reservations"], "record"), ["iss-1"]);
}

#[test]
fn a_refusal_is_a_result_with_its_code_and_a_hint_for_a_model() {
    let (world, pat) = contested();
    let mut server = Server::start(&pat);
    let refusal = server.refused("reserve", json!({"paths": ["src/a.rs"]}));
    assert_eq!((&refusal["code"], &refusal["exit_code"]), (&json!("overlap"), &json!(3)));
    assert!(refusal["error"].as_str().unwrap().contains(r#"by "quinn""#));
    world.hold("iss-7", "pat", OTHER_COPY, &["x"], -1, 60);
    assert!(server.refused("reserve", json!({"id": "iss-7"}))["hint"].as_str().unwrap().contains("ask the person"));
    pat.sh("echo x >src/a.rs; echo x >src/b.rs").ok();
    let partly = server.refused("reserve", json!({}));
    assert_eq!((&partly["code"], &partly["added"]), (&json!("overlap"), &json!(["src/b.rs"])));
    assert_eq!(server.refused("check", json!({"paths": "src"}))["code"], "usage");
    assert_eq!(Server::start(&pat.at("..")).refused("status", json!({}))["code"], "no-repository");
}

#[test]
fn a_call_may_name_another_worktree_of_the_clone() {
    let (world, pat) = contested();
    let mut server = Server::start(&pat);
    pat.git("worktree add -q -b PROJ-3 ../second");
    server.call("reserve", json!({"worktree": "~/second/src", "paths": ["b.rs"]}));
    assert_eq!(footprint(&world, "PROJ-3"), "src/b.rs");
    assert_eq!(
        column(&server.call("check", json!({"paths": ["src/b.rs"]}))["overlaps"], "reservation/record"),
        ["PROJ-3"]
    );
}

#[test]
#[ignore = "needs Python's mcp package, which .ci/agent-clients installs"]
fn the_official_python_client_finds_every_result_true_to_its_schema() {
    let (world, pat) = contested();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/agents/mcp_client.py");
    pat.run("python-with-mcp", &[script]).ok().says("10 tools");
    assert!(world.is_released("PROJ-2"));
}

#[test]
fn changes_run_in_order_and_a_cancelled_one_that_has_not_started_never_runs() {
    let (world, pat) = contested();
    pat.write("../hang", "");
    pat.on_connection(&format!("[ $N != 1 ] || {HANG}"));
    let mut server = Server::start(&pat);
    for id in 11..=16 {
        server.start_call(id, "reserve", json!({"paths": [format!("file{id}")]}));
    }
    noted(&pat, "hung");
    for id in 11..=15 {
        server.cancel(id);
    }
    server.start_call(17, "release", json!({}));
    // A call that only reads is not kept waiting. Its answer shows that the server has seen all of the above.
    server.call("status", json!({}));
    pat.sh("rm ~/hang").ok();
    while server.next_reply()["id"] != 17 {}
    drop(server);
    assert!(world.is_released("PROJ-2"));
    assert_eq!(footprint(&world, "PROJ-2"), "file11 file16");
}

#[test]
fn an_argument_past_a_limit_gets_a_short_refusal_that_states_it() {
    let (_world, pat) = contested();
    let mut server = Server::start(&pat);
    let long = "x".repeat(1 << 20);
    for (tool, arguments, limit) in [
        ("reserve", json!({"id": long}), "4096"),
        ("check", json!({"paths": [long]}), "4096"),
        ("status", json!({"worktree": long}), "4096"),
        ("reserve", json!({"paths": vec!["a"; 200_000]}), "10000"),
    ] {
        let refusal = server.refused(tool, arguments).to_string();
        assert!(refusal.len() < 400 && refusal.contains(&format!("the limit is {limit}")), "{refusal}");
    }
    let patterns = Vec::from_iter((0..10_000).map(|number| format!("*{number}")));
    assert!(server.call("check", json!({"paths": patterns})).to_string().len() < 5000);
}

/// Asserts that the text of a reply has all of the structured content that a model can use, and no hash.
#[track_caller]
fn assert_says_the_same(text: &Value, whole: &Value) {
    match whole {
        Value::Object(fields) => {
            assert!(text.get("commit").is_none(), "{text}");
            let may_be_left_out = ["commit", "claimed_at", "fetched_at", "exit_code", "on_fork"];
            for (name, value) in fields.iter().filter(|(name, _)| !may_be_left_out.contains(&name.as_str())) {
                assert_says_the_same(&text[name], value);
            }
        }
        Value::Array(items) => items.iter().enumerate().for_each(|(at, item)| assert_says_the_same(&text[at], item)),
        _ => assert_eq!(text, whole),
    }
}

#[test]
fn a_line_that_is_not_json_gets_an_error_and_gits_own_files_are_refused() {
    let (world, pat) = contested();
    let mut server = Server::start(&pat);
    for line in [&b"{\"jsonrpc\": \n"[..], b"hello\r\n", b"\"\xff\"\n"] {
        server.child.stdin.as_ref().unwrap().write_all(line).unwrap();
        let reply = server.next_reply();
        assert_eq!((&reply["id"], &reply["error"]["code"]), (&Value::Null, &json!(-32700)));
    }
    for path in [".git/config", ".GIT", "vendor/lib/.git/HEAD"] {
        assert_eq!(server.refused("reserve", json!({"paths": [path]}))["code"], "bad-path");
    }
    assert_eq!(world.tip("PROJ-2"), None);
    server.call("reserve", json!({"paths": [".gitignore", ".github/x.yml"]}));
}
