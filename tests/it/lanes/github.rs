//! As much of GitHub's API as the real `gh` asks for, on a unix socket.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use crate::world::{Person, World};

pub const URL: &str = "https://github.com/o/r/pull/1";

#[derive(Default)]
pub struct State {
    /// Pull request `n` is at `n - 1`.
    pub pulls: Vec<Value>,
    pub merge_queue: bool,
    /// Each mutation's name and input, with the message of iss-1's reservation at that moment.
    pub mutations: Vec<(String, Value, String)>,
    /// An operation that is answered with an error.
    pub failing: &'static str,
    /// A script that runs in origin once a pull request has been created.
    pub after_create: String,
}

pub struct GitHub {
    server: Arc<Server>,
    state: Arc<Mutex<State>>,
}

impl GitHub {
    /// Makes origin look like github.com/o/r to `person`, whose `gh` can reach this server alone.
    pub fn serve(world: &World, person: &mut Person) -> Self {
        let socket = world.root.join("gh");
        let config = person.home.join("gh");
        person.write(config.join("config.yml"), &format!("http_unix_socket: {}\n", socket.display()));
        person.git("remote set-url origin https://github.com/o/r.git");
        person.git(&format!("config url.{}.insteadOf https://github.com/o/r.git", world.url()));
        *person = person
            .with("GH_CONFIG_DIR", config.to_str().unwrap())
            .with("GH_TOKEN", "dummy")
            .with("GIT_ALLOW_PROTOCOL", "file");
        let github = Self { server: Arc::new(Server::http_unix(Path::new(&socket)).unwrap()), state: Arc::default() };
        let (server, state, origin) = (github.server.clone(), github.state.clone(), world.origin.clone());
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let answer = match serde_json::from_reader::<_, Value>(request.as_reader()) {
                    Ok(body) if request.url() == "/repos/o/r/pulls/1" => {
                        state.lock().unwrap().pulls[0]["body"] = body["body"].clone();
                        json!({})
                    }
                    Ok(body) => state.lock().unwrap().answer(&origin, &body),
                    Err(_) if request.url() == "/user" => json!({"login": "octo"}),
                    Err(_) => Value::Null,
                };
                let json = Header::from_bytes("Content-Type", "application/json").unwrap();
                let _ = request.respond(Response::from_string(answer.to_string()).with_header(json));
            }
        });
        github
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn mutations(&self) -> Vec<String> {
        self.state().mutations.iter().map(|(name, ..)| name.clone()).collect()
    }

    pub fn input(&self, mutation: &str) -> Value {
        self.state().mutations.iter().rfind(|(name, ..)| name == mutation).unwrap().1.clone()
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

impl State {
    pub fn add(&mut self, branch: &str, head: &str) -> &mut Value {
        let number = self.pulls.len() + 1;
        self.pulls.push(json!({
            "id": format!("PR_{number}"), "number": number, "url": format!("https://github.com/o/r/pull/{number}"),
            "state": "OPEN", "headRefName": branch, "headRefOid": head, "baseRefName": "main",
            "isCrossRepository": false, "headRepositoryOwner": {"login": "o"}, "mergeStateStatus": "BLOCKED",
            "isMergeQueueEnabled": self.merge_queue, "isInMergeQueue": false,
        }));
        &mut self.pulls[number - 1]
    }

    fn answer(&mut self, origin: &Person, body: &Value) -> Value {
        let (query, variables) = (body["query"].as_str().unwrap(), &body["variables"]);
        let name = query.split(['(', '{']).find_map(|part| part.split_once("query ").or(part.split_once("mutation ")));
        let name = name.map_or("", |(_, name)| name.trim());
        if name == self.failing {
            return json!({"errors": [{"message": "GitHub says no"}]});
        }
        let input = variables.get("input").unwrap_or(variables);
        if query.contains("mutation ") {
            let reservation = origin.git("log -1 --format=%B abcd-reserved/iss-1");
            self.mutations.push((name.to_owned(), input.clone(), reservation));
        }
        let data = match name {
            "RepositoryInfo" => json!({"repository": {
                "id": "R", "name": "r", "owner": {"login": "o"}, "viewerPermission": "WRITE",
                "defaultBranchRef": {"name": "main"},
            }}),
            "PullRequestList" | "PullRequestForBranch" => {
                let branch = variables.get("headBranch").unwrap_or(&variables["headRefName"]);
                let states = variables.get("state").unwrap_or(&variables["states"]).as_array();
                let wanted = |pull: &&Value| {
                    pull["headRefName"] == *branch && states.is_none_or(|states| states.contains(&pull["state"]))
                };
                json!({"repository": {"pullRequests": {"nodes": Vec::from_iter(self.pulls.iter().rev().filter(wanted))}}})
            }
            "PullRequestByNumber" => {
                let pull = self.pulls.iter().find(|pull| pull["number"] == variables["pr_number"]);
                json!({"repository": {"pullRequest": pull}})
            }
            "PullRequestCreate" => {
                let branch = input["headRefName"].as_str().unwrap();
                let head = origin.git(&format!("rev-parse {branch}"));
                origin.sh(&self.after_create).ok();
                let pull = self.add(branch, &head);
                pull["body"] = input["body"].clone();
                json!({"createPullRequest": {"pullRequest": pull}})
            }
            _ => json!({}),
        };
        json!({"data": data})
    }
}
