//! Answering the editor. Nothing here runs git or reads a file, so nothing here can keep the editor waiting.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};

use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use serde_json::{Value, json};

use super::Input;
use super::Known;
use super::actions::{Action, COMMANDS, Job, Notice};
use super::document::{Text, TextChange};
use super::marks;
use super::watcher::Task;
use super::workspace::{Located, folders_in};
use crate::text::excerpt;
use crate::work::Source;

/// What the editor has said that it understands.
pub struct Client {
    knows_markdown: bool,
    /// Whether it wants the notification `abcd/status`, as the VS Code extension does.
    wants_status: bool,
}

impl Client {
    pub fn of(initialize: &Value) -> Self {
        let formats = initialize["capabilities"]["textDocument"]["hover"]["contentFormat"].as_array();
        Self {
            knows_markdown: formats.is_some_and(|formats| formats.contains(&json!("markdown"))),
            wants_status: initialize["initializationOptions"]["status"] == true,
        }
    }
}

/// A file that is open in the editor.
struct Document {
    version: Value,
    text: Text,
    /// Whether the watcher has answered for this file yet.
    is_read: bool,
    known: Option<Arc<Known>>,
    /// Whether the file has been saved, and that has not been dealt with yet.
    is_just_saved: bool,
    /// What the editor was last sent.
    diagnostics: Option<Vec<Value>>,
}

pub struct Server {
    client: Client,
    send: Box<dyn Fn(Message)>,
    watcher: Sender<Task>,
    actions: Sender<(Located, Job)>,
    /// The open files, by their URIs.
    documents: BTreeMap<String, Document>,
    /// The files whose diagnostics may have changed.
    outdated: BTreeSet<String>,
    /// The files that have had their first save, each with the branch that it was on.
    saved: BTreeSet<(String, Option<String>)>,
    is_shut_down: bool,
}

/// Returns the URI of the file that a message is about.
fn uri_in(params: &Value) -> &str {
    params["textDocument"]["uri"].as_str().unwrap_or_default()
}

impl Server {
    pub fn new(
        client: Client,
        send: Box<dyn Fn(Message)>,
        watcher: Sender<Task>,
        actions: Sender<(Located, Job)>,
    ) -> Self {
        Self {
            client,
            send,
            watcher,
            actions,
            documents: BTreeMap::new(),
            outdated: BTreeSet::new(),
            saved: BTreeSet::new(),
            is_shut_down: false,
        }
    }

    /// Serves until the editor leaves, and returns whether it asked for a shutdown first. All the waiting inputs are
    /// taken before any diagnostics are worked out, so a burst of keystrokes costs one diff.
    pub fn run(mut self, queue: &Receiver<Input>) -> bool {
        while let Ok(first) = queue.recv() {
            for input in [first].into_iter().chain(queue.try_iter()) {
                match input {
                    Input::Editor(Message::Notification(note)) if note.method == "exit" => return self.is_shut_down,
                    Input::Disconnected => return self.is_shut_down,
                    Input::Editor(Message::Request(Request { id, .. })) if self.is_shut_down => {
                        let message = "the server has been shut down".to_owned();
                        (self.send)(Response::new_err(id, ErrorCode::InvalidRequest as i32, message).into());
                    }
                    Input::Editor(_) | Input::Read(..) if self.is_shut_down => {}
                    Input::Editor(Message::Notification(note)) => self.take_note(note),
                    Input::Editor(Message::Request(request)) => self.answer(request),
                    Input::Editor(Message::Response(_)) => {}
                    Input::Read(uri, known) => self.learn(uri, known),
                    Input::Notice(notice) => self.show(notice),
                    Input::Answer(response) => (self.send)(response.into()),
                }
            }
            std::mem::take(&mut self.outdated).iter().for_each(|uri| self.publish(uri));
        }
        self.is_shut_down
    }

    fn notify(&self, method: &str, params: Value) {
        (self.send)(Notification { method: method.to_owned(), params }.into());
    }

    fn show(&self, Notice { kind, text }: Notice) {
        self.notify("window/showMessage", json!({"type": kind, "message": format!("git-abcd: {text}")}));
    }

    /// Gives the watcher a task. That thread lives for as long as the server does, so this cannot fail.
    fn tell_watcher(&self, task: Task) {
        let _ = self.watcher.send(task);
    }

    /// Queues a job for the file that `known` describes. That thread also lives for as long as the server does.
    fn start_job(&self, known: &Known, job: Job) {
        let _ = self.actions.send((known.place.clone(), job));
    }

    fn take_note(&mut self, Notification { method, mut params }: Notification) {
        let uri = uri_in(&params).to_owned();
        let version = params["textDocument"]["version"].clone();
        match (method.as_str(), self.documents.get_mut(&uri)) {
            ("textDocument/didOpen", _) => {
                let text = Text::new(params["textDocument"]["text"].as_str().unwrap_or_default().to_owned());
                let document =
                    Document { version, text, is_read: false, known: None, is_just_saved: false, diagnostics: None };
                self.documents.insert(uri.clone(), document);
                self.tell_watcher(Task::Open(uri));
            }
            ("textDocument/didChange", Some(document)) => {
                let changes = params.get_mut("contentChanges").map(Value::take).unwrap_or_default();
                let changes: Vec<TextChange> = serde_json::from_value(changes).unwrap_or_default();
                changes.into_iter().for_each(|change| document.text.apply(change));
                document.version = version;
                // An editor moves its marks as the person types, so even unchanged marks must be sent again.
                document.diagnostics.take_if(|sent| !sent.is_empty());
                self.outdated.insert(uri);
            }
            ("textDocument/didSave", Some(document)) => {
                document.is_just_saved = true;
                self.reserve_if_saved(&uri);
            }
            ("textDocument/didClose", Some(_)) => {
                self.documents.remove(&uri);
                self.notify("textDocument/publishDiagnostics", json!({"uri": uri, "diagnostics": []}));
                self.tell_watcher(Task::Close(uri));
            }
            ("workspace/didChangeWorkspaceFolders", _) => {
                let added = folders_in(&params["event"]["added"]);
                self.tell_watcher(Task::ChangeFolders { added, removed: folders_in(&params["event"]["removed"]) });
            }
            _ => {}
        }
    }

    /// Takes what the watcher has read about a file.
    fn learn(&mut self, uri: String, known: Option<Arc<Known>>) {
        let Some(document) = self.documents.get_mut(&uri) else { return };
        let status = known.as_ref().map(|known| marks::status(&known.file));
        document.known = known;
        document.is_read = true;
        if self.client.wants_status {
            self.notify("abcd/status", json!({"uri": uri, "status": status}));
        }
        self.reserve_if_saved(&uri);
        self.outdated.insert(uri);
    }

    /// Reserves a file under `abcd.reserveOnSave`, if it has just had its first save on this branch.
    fn reserve_if_saved(&mut self, uri: &str) {
        let Some(document) = self.documents.get_mut(uri).filter(|document| document.is_read) else { return };
        let is_just_saved = std::mem::take(&mut document.is_just_saved);
        let Some(known) = document.known.clone().filter(|known| is_just_saved && known.file.reserves_on_save) else {
            return;
        };
        let file = &known.file;
        if !file.is_quiet && !file.is_reserved_here && self.saved.insert((uri.to_owned(), file.branch.clone())) {
            self.start_job(&known, Job::Act(Action::ReserveSaved));
        }
    }

    /// Sends a file's diagnostics, unless the editor has them already.
    fn publish(&mut self, uri: &str) {
        let Some(document) = self.documents.get_mut(uri).filter(|document| document.is_read) else { return };
        let marked = document.known.as_ref().map(|known| marks::diagnostics(&known.file, document.text.get()));
        let diagnostics = marked.unwrap_or_default();
        if document.diagnostics.as_ref() != Some(&diagnostics) {
            let params = json!({"uri": uri, "version": document.version, "diagnostics": diagnostics});
            document.diagnostics = Some(diagnostics);
            self.notify("textDocument/publishDiagnostics", params);
        }
    }

    fn known(&self, uri: &str) -> Option<&Known> {
        self.documents.get(uri)?.known.as_deref()
    }

    fn answer(&mut self, Request { id, method, params }: Request) {
        let uri = uri_in(&params);
        let known = self.known(uri);
        let result = match method.as_str() {
            "shutdown" => {
                self.is_shut_down = true;
                Value::Null
            }
            "textDocument/hover" => self.hover(uri, &params["position"]).unwrap_or_default(),
            "textDocument/codeAction" => {
                known.map(|known| code_actions(known, uri, &params)).unwrap_or_default().into()
            }
            "workspace/executeCommand" => {
                let Some((_, action)) = COMMANDS.iter().find(|(name, _)| params["command"] == *name) else {
                    let message = "there is no such command".to_owned();
                    return (self.send)(Response::new_err(id, ErrorCode::InvalidParams as i32, message).into());
                };
                match self.known(params["arguments"][0].as_str().unwrap_or_default()) {
                    Some(known) => self.start_job(known, Job::Act(*action)),
                    None => self.show(Notice::warning("open a file in your clone first")),
                }
                Value::Null
            }
            "abcd/versions" => known.into_iter().flat_map(titled_versions).map(|(title, _)| title).collect(),
            "abcd/version" => {
                let mut versions = known.into_iter().flat_map(titled_versions);
                let found = versions.find(|(title, _)| params["title"] == *title).map(|(_, source)| source.clone());
                if let Some((known, source)) = known.zip(found) {
                    return self.start_job(known, Job::ReadVersion(id, source));
                }
                Value::Null
            }
            _ => {
                let message = format!("git-abcd does not answer {}", excerpt(&method));
                return (self.send)(Response::new_err(id, ErrorCode::MethodNotFound as i32, message).into());
            }
        };
        (self.send)(Response::new_ok(id, result).into());
    }

    fn hover(&self, uri: &str, position: &Value) -> Option<Value> {
        let text = self.documents.get(uri)?.text.get()?;
        let line = usize::try_from(position["line"].as_u64()?).ok()?;
        marks::hover(&self.known(uri)?.file, text, line, self.client.knows_markdown)
    }
}

/// Lists the other versions of a file, each with the title by which an editor asks for it.
fn titled_versions(known: &Known) -> impl Iterator<Item = (String, &Source)> {
    known
        .file
        .others
        .versions
        .iter()
        .map(|version| (marks::title(&version.whose, &known.file.wording), &version.source))
}

/// Lists the commands that are worth offering for a file.
///
/// An editor asks by itself wherever the cursor goes, and shows a light bulb if there is any. So such a request gets an
/// answer only on one of our own marks.
fn code_actions(known: &Known, uri: &str, params: &Value) -> Vec<Value> {
    const AUTOMATIC: u8 = 2;
    let context = &params["context"];
    let diagnostics = context["diagnostics"].as_array().map_or(&[][..], Vec::as_slice);
    let is_on_mark = diagnostics.iter().any(|found| found["source"] == "git-abcd");
    let kinds = context["only"].as_array().filter(|kinds| !kinds.is_empty());
    // A quick fix is asked for under one diagnostic, which may be another server's.
    let wants_fix = |kinds: &Vec<Value>| kinds.contains(&json!("quickfix")) && (is_on_mark || diagnostics.is_empty());
    if (context["triggerKind"] == AUTOMATIC && !is_on_mark) || !kinds.is_none_or(wants_fix) {
        return Vec::new();
    }
    let mut offered = Vec::new();
    if known.file.is_reserved_here {
        offered.push(("Release this file", "abcd.releaseFile"));
    } else if !known.file.is_quiet {
        offered.push(("Reserve this file", "abcd.reserveFile"));
    }
    offered.push(("Refresh colleagues' work", "abcd.refresh"));
    let action = |(title, command)| {
        let title = format!("git-abcd: {title}");
        let command = json!({"title": title, "command": command, "arguments": [uri]});
        // Every editor understands a bare command, but one that asks for a kind drops whatever has none.
        if kinds.is_some() { json!({"title": title, "kind": "quickfix", "command": command}) } else { command }
    };
    offered.into_iter().map(action).collect()
}
