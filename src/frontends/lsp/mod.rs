//! `git abcd lsp`, a language server that shows colleagues' work in an editor.
//!
//! Three threads keep typing from ever waiting for git. `server` answers the editor, and only compares text that is
//! already in memory. `watcher` reads the repositories, whenever a file is opened or a repository changes. `actions`
//! does what needs the network. The last two report back through [`Input`], the one queue that the server reads.
//!
//! `connection` reads and writes the messages. `document` is the text of an open file, `workspace` finds its worktree,
//! and `marks` puts what is known about it into diagnostics and hovers.

mod actions;
mod connection;
mod document;
mod marks;
mod server;
mod watcher;
mod workspace;

use std::sync::{Arc, mpsc};

use lsp_server::{Connection, Message};
use serde_json::{Value, json};

use self::actions::{COMMANDS, Notice};
use self::connection::{Link, connect};
use self::server::{Client, Server};
use self::workspace::Located;
use crate::commands::open_files::OpenFile;
use crate::error::{Error, Result};
use crate::sys::process;

/// What is known about an open file that is in a worktree.
struct Known {
    place: Located,
    file: OpenFile,
}

/// Something that the server has to deal with.
enum Input {
    Editor(Message),
    /// The editor has closed the connection.
    Disconnected,
    /// The file with this URI has been read again. There is nothing to know about a file outside every worktree.
    Read(String, Option<Arc<Known>>),
    /// The person is to be told something.
    Notice(Notice),
    /// Another thread has the answer to a request.
    Answer(lsp_server::Response),
}

fn capabilities() -> Value {
    const INCREMENTAL: u8 = 2;
    json!({
        "textDocumentSync": {"openClose": true, "change": INCREMENTAL, "save": true},
        "hoverProvider": true,
        "codeActionProvider": true,
        "executeCommandProvider": {"commands": COMMANDS.map(|(name, _)| name)},
        "workspace": {"workspaceFolders": {"supported": true, "changeNotifications": true}},
    })
}

/// Serves until the editor says to exit, or disconnects. A change to a reservation that is under way is finished first.
pub fn serve() -> Result<u8> {
    let stopped = |cause: lsp_server::ProtocolError| {
        Error::usage(
            format!("the language server stopped: {cause}"),
            "an editor runs this command; `git abcd help lsp` has an example",
        )
    };
    // A background fetch needs this path, which cannot be found once the program has been upgraded.
    let _ = process::own_program();
    let (inputs, queue) = mpsc::channel();
    let Link { connection, writer, fault } = connect(inputs.clone());
    let stopped = |cause| fault.get().cloned().unwrap_or_else(|| stopped(cause));
    let (id, params) = connection.initialize_start().map_err(stopped)?;
    let info = json!({"name": "git-abcd", "version": env!("CARGO_PKG_VERSION")});
    connection.initialize_finish(id, json!({"capabilities": capabilities(), "serverInfo": info})).map_err(stopped)?;

    let Connection { sender, receiver } = connection;
    let watcher = watcher::start(workspace::initial_folders(&params), inputs.clone());
    let (actions, action_thread) = actions::start(inputs.clone(), watcher.clone());
    std::thread::spawn(move || {
        let messages = receiver.into_iter().map(Input::Editor);
        messages.chain([Input::Disconnected]).try_for_each(|input| inputs.send(input).ok())
    });

    // If the editor has gone, the next input says so.
    let send = Box::new(move |message| drop(sender.send(message)));
    let was_shut_down = Server::new(Client::of(&params), send, watcher, actions).run(&queue);
    let _ = action_thread.join();
    let _ = writer.join();
    fault.get().cloned().map_or(Ok(u8::from(!was_shut_down)), Err)
}
