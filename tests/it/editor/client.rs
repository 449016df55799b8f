//! An editor's side of the language server protocol.

use std::io::BufReader;
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

use crate::world::Person;

pub struct Editor {
    pub server: Child,
    pub input: ChildStdin,
    replies: Receiver<Message>,
    /// The notifications that arrived while something else was waited for.
    unread: Vec<Notification>,
    last_id: i32,
}

/// Returns the URI of a file in the person's directory.
pub fn uri(person: &Person, path: &str) -> String {
    let path = person.dir.join(path);
    let escape =
        |segment| percent_encoding::utf8_percent_encode(segment, percent_encoding::NON_ALPHANUMERIC).to_string();
    format!("file://{}", Vec::from_iter(path.to_str().unwrap().split('/').map(escape)).join("/"))
}

impl Editor {
    /// Starts a server whose one workspace folder is the person's directory.
    pub fn start(person: &Person) -> Self {
        Self::start_with(person, json!({"workspaceFolders": [{"uri": uri(person, ""), "name": "repo"}]}))
    }

    pub fn start_with(person: &Person, initialize: Value) -> Self {
        let is_current = person.program == std::path::Path::new(crate::world::ABCD);
        let mut server = person
            .command(
                person.program.to_str().unwrap(),
                &["lsp", "--stdio", "--clientProcessId=1"][..if is_current { 3 } else { 1 }],
            )
            .stdin(Stdio::piped())
            .stderr(Stdio::inherit())
            .spawn()
            .unwrap();
        let mut output = BufReader::new(server.stdout.take().unwrap());
        let (sender, replies) = mpsc::channel();
        std::thread::spawn(move || {
            std::iter::from_fn(|| Message::read(&mut output).unwrap()).try_for_each(|reply| sender.send(reply).ok())
        });
        let mut editor = Self { input: server.stdin.take().unwrap(), server, replies, unread: Vec::new(), last_id: 0 };
        editor.ask("initialize", initialize);
        editor.tell("initialized", json!({}));
        editor
    }

    pub fn tell(&mut self, method: &str, params: Value) {
        Message::from(Notification::new(method.to_owned(), params)).write(&mut self.input).unwrap();
    }

    /// The limit only ends a test that hangs.
    #[track_caller]
    fn next_reply(&self) -> Message {
        self.replies.recv_timeout(Duration::from_secs(60)).unwrap_or_else(|_| panic!("only got {:#?}", self.unread))
    }

    /// Sends a request, and returns its result or its error's code.
    #[track_caller]
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        Message::from(Request::new(self.last_id.into(), method.to_owned(), params)).write(&mut self.input).unwrap();
        loop {
            match self.next_reply() {
                Message::Notification(note) => self.unread.push(note),
                Message::Response(reply) => return reply.response_result.unwrap_or_else(|error| error.code.into()),
                Message::Request(request) => panic!("{request:?}"),
            }
        }
    }

    /// Waits for a notification that `is_wanted`, and forgets it.
    #[track_caller]
    pub fn wait_for(&mut self, method: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.unread.iter().position(|note| note.method == method && is_wanted(&note.params)) {
                return self.unread.remove(at).params;
            }
            if let Message::Notification(note) = self.next_reply() {
                self.unread.push(note);
            }
        }
    }

    /// Waits until a file's diagnostics are as wanted, and forgets all its earlier ones. Each is returned as
    /// `warning 3-4: message`, with lines counted from 1.
    #[track_caller]
    pub fn marks_when(&mut self, uri: &str, is_wanted: impl Fn(&[String]) -> bool) -> Vec<String> {
        let describe = |found: &Value| {
            let line = |end: &str| found["range"][end]["line"].as_u64().unwrap() + 1;
            let severity = if found["severity"] == 2 { "warning" } else { "hint" };
            format!("{severity} {}-{}: {}", line("start"), line("end"), found["message"].as_str().unwrap())
        };
        let marks = |params: &Value| Vec::from_iter(params["diagnostics"].as_array().unwrap().iter().map(describe));
        let found =
            self.wait_for("textDocument/publishDiagnostics", |sent| sent["uri"] == uri && is_wanted(&marks(sent)));
        self.unread.retain(|note| note.params["uri"] != uri || note.method != "textDocument/publishDiagnostics");
        marks(&found)
    }

    /// Opens a file with this text, and returns its first diagnostics.
    #[track_caller]
    pub fn open(&mut self, uri: &str, text: &str) -> Vec<String> {
        let document = json!({"uri": uri, "languageId": "text", "version": 1, "text": text});
        self.tell("textDocument/didOpen", json!({"textDocument": document}));
        self.marks_when(uri, |_| true)
    }

    /// Types `text` at a line, counted from 1, and a UTF-16 column, counted from 0. Returns the new diagnostics.
    #[track_caller]
    pub fn type_at(&mut self, uri: &str, line: usize, character: usize, text: &str) -> Vec<String> {
        let at = json!({"line": line - 1, "character": character});
        let change = json!({"range": {"start": at, "end": at}, "text": text});
        self.last_id += 1;
        let version = self.last_id;
        let params = json!({"textDocument": {"uri": uri, "version": version}, "contentChanges": [change]});
        self.tell("textDocument/didChange", params);
        let sent = self.wait_for("textDocument/publishDiagnostics", |sent| sent["version"] == version);
        self.unread.insert(0, Notification::new("textDocument/publishDiagnostics".to_owned(), sent));
        self.marks_when(uri, |_| true)
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
