//! Parsing the JSON that a client sends to its hook. Nothing here does any I/O.
//!
//! The clients use different keys, but no key means two things. So one parser serves them all.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::change::{Change, Hunk, Replacement};
use crate::error::{Error, Result};
use crate::text::excerpt;

/// The size of the largest payload, in bytes. It is large because a payload contains the whole file that is being
/// written.
pub const PAYLOAD_LIMIT: usize = 64 << 20;
/// The length of the longest path that is accepted, in bytes.
const LONGEST_PATH: usize = 4096;
/// The most files that one tool call may name.
const MOST_PATHS: usize = 10_000;

/// The names of the tools that edit files, in all clients, in lower case.
const EDITING_TOOLS: [&str; 10] = [
    "write",
    "edit",
    "multiedit",
    "notebookedit",
    "delete",
    "write_file",
    "replace",
    "create",
    "str_replace_editor",
    "apply_patch",
];
/// The keys of a tool's input whose value is the path of the file to edit.
const PATH_KEYS: [&str; 4] = ["file_path", "notebook_path", "filePath", "path"];
/// The keys of a tool's input whose value may be a patch.
const PATCH_KEYS: [&str; 4] = ["command", "patchText", "input", "patch"];

/// One file that a tool call changes.
#[derive(Debug, Default, PartialEq)]
pub struct Touch {
    /// The path exactly as the model wrote it.
    pub path: String,
    pub change: Change,
    /// Whether the change starts from the text of the file before this one in the call, which is moved here.
    pub is_moved_here: bool,
}

impl Touch {
    /// Whether the edit replaces some text, and so cannot be meant to create the file.
    pub fn must_exist(&self) -> bool {
        matches!(&self.change, Change::Replace(all) if all.iter().any(|replacement| !replacement.old.is_empty()))
    }
}

/// The reason why a client has run its hook.
#[derive(Debug, PartialEq)]
pub enum Call {
    /// The agent's session is starting.
    SessionStart {
        /// The client's id for the session.
        session: Option<String>,
    },
    /// A tool is editing files.
    Edit {
        /// The client's id for the session.
        session: Option<String>,
        /// The directory that relative paths start from.
        cwd: Option<String>,
        /// The files that are edited. There is always at least one.
        touches: Vec<Touch>,
        /// Whether the edit has already been made, so that it is too late to deny it.
        is_made: bool,
    },
    /// The event or the tool does not concern us.
    Other,
}

/// The fields that we read from a payload, with each client's spelling.
#[derive(Deserialize)]
struct Payload {
    #[serde(alias = "sessionId")]
    session_id: Option<String>,
    cwd: Option<String>,
    hook_event_name: Option<String>,
    #[serde(alias = "toolName", alias = "tool")]
    tool_name: Option<String>,
    #[serde(alias = "toolArgs", alias = "args")]
    tool_input: Option<Value>,
    /// Only the start of a session has this field. That is how to recognise one from Copilot, which names no event.
    source: Option<IgnoredAny>,
}

impl Payload {
    fn is_event(&self, name: &str) -> bool {
        self.hook_event_name.as_ref().is_some_and(|event| event.eq_ignore_ascii_case(name))
    }

    fn is_session_start(&self) -> bool {
        let names_nothing = self.hook_event_name.is_none() && self.tool_name.is_none();
        self.is_event("SessionStart") || (names_nothing && self.source.is_some())
    }

    /// Whether the payload is about a tool call. A payload that names no event is taken to be.
    fn is_tool_event(&self) -> bool {
        self.hook_event_name.is_none()
            || ["PreToolUse", "BeforeTool", "AfterTool"].iter().any(|name| self.is_event(name))
    }
}

/// Builds the error for a payload that cannot be used. `why` completes the sentence "the hook's input ...".
fn unreadable(why: impl std::fmt::Display) -> Error {
    Error::usage(format!("the hook's input {why}"), "if the client is newer than git-abcd, upgrade git-abcd")
}

impl Call {
    /// Parses the whole standard input of a hook.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.len() > PAYLOAD_LIMIT {
            return Err(unreadable("is over 64 MiB"));
        }
        // The JSON parser's own message is not passed on, because it would repeat the input.
        let payload: Payload = serde_json::from_slice(bytes).map_err(|cause| {
            unreadable(format!("is not a client's JSON payload (line {}, column {})", cause.line(), cause.column()))
        })?;
        if payload.is_session_start() {
            return Ok(Self::SessionStart { session: payload.session_id });
        }
        if !payload.is_tool_event() {
            return Ok(Self::Other);
        }
        let is_made = payload.is_event("AfterTool");
        let tool = payload.tool_name.ok_or_else(|| unreadable("names no tool"))?;
        let input = payload.tool_input.unwrap_or_default();
        let is_editing_tool = EDITING_TOOLS.iter().any(|known| known.eq_ignore_ascii_case(&tool));
        // `str_replace_editor` can also just show a file.
        if !is_editing_tool || input["command"] == "view" {
            return Ok(Self::Other);
        }
        let touches = files_in_input(&input);
        require_usable_paths(&touches, &tool)?;
        Ok(Self::Edit { session: payload.session_id, cwd: payload.cwd, touches, is_made })
    }
}

/// Fails if an editing tool names no file, too many files, or a path that no file can have.
fn require_usable_paths(touches: &[Touch], tool: &str) -> Result<()> {
    if touches.is_empty() {
        return Err(unreadable(format!("names no file for the tool {}", excerpt(tool))));
    }
    if touches.len() > MOST_PATHS {
        return Err(unreadable(format!("names over {MOST_PATHS} files")));
    }
    if let Some(invalid) = touches.iter().find(|touch| touch.path.len() > LONGEST_PATH || touch.path.contains('\0')) {
        return Err(unreadable(format!("has {} for a path", excerpt(&invalid.path))));
    }
    Ok(())
}

/// Lists the files that the input of an editing tool names.
fn files_in_input(input: &Value) -> Vec<Touch> {
    // Copilot sends a patch as a plain string. Its older versions send any tool's arguments as a string of JSON.
    if let Some(text) = input.as_str() {
        return match serde_json::from_str::<Value>(text) {
            Ok(arguments) if arguments.is_object() => files_in_input(&arguments),
            _ => files_in_patch(text),
        };
    }
    let mut touches = Vec::new();
    for key in PATH_KEYS {
        if let Some(path) = input[key].as_str()
            && !path.is_empty()
        {
            touches.push(Touch {
                path: path.to_owned(),
                change: change_in(input).unwrap_or_default(),
                is_moved_here: false,
            });
        }
    }
    for key in PATCH_KEYS {
        if let Some(patch) = input[key].as_str() {
            touches.extend(files_in_patch(patch));
        }
    }
    touches
}

/// Returns the text under the first of `keys` that `input` has.
fn text_in(input: &Value, keys: &[&str]) -> Option<String> {
    keys.iter().find_map(|key| input[key].as_str()).map(str::to_owned)
}

/// Reads what a tool that names one file does to it.
fn change_in(input: &Value) -> Option<Change> {
    if input["command"] == "insert" {
        let position = input["insert_line"].as_u64()?.try_into().ok()?;
        return Some(Change::Insert(position, text_in(input, &["new_str", "insert_text"])?));
    }
    if let Some(content) = text_in(input, &["content", "file_text"]) {
        return Some(Change::Write(content));
    }
    let edits = input["edits"].as_array().map_or(std::slice::from_ref(input), Vec::as_slice);
    let replacement = |edit: &Value| {
        Some(Replacement {
            old: text_in(edit, &["old_string", "oldString", "old_str"])?,
            new: text_in(edit, &["new_string", "newString", "new_str"])?,
            is_everywhere: ["replace_all", "replaceAll", "allow_multiple"].iter().any(|key| edit[key] == true),
        })
    };
    Some(Change::Replace(edits.iter().map(replacement).collect::<Option<_>>()?))
}

/// Reads a patch in Codex's format, which Copilot and OpenCode use too. Each file has a header line such as
/// `*** Update File: src/main.rs`.
fn files_in_patch(patch: &str) -> Vec<Touch> {
    let mut touches: Vec<Touch> = Vec::new();
    let mut is_in_update = false;
    for line in patch.lines() {
        // Codex accepts an indented header, except within an update, where an indented line is context.
        let line = if is_in_update { line } else { line.trim_start() };
        let header = line.strip_prefix("*** ").map(|rest| rest.split_once(':').unwrap_or((rest.trim_end(), "")));
        let change = match (header, touches.last_mut()) {
            (Some(("Add File", _)), _) => Change::Write(String::new()),
            (Some(("Delete File", _)), _) => Change::Delete,
            (Some(("Update File", _)), _) => Change::Patch(Vec::new()),
            // This gives a new name to the file of the header before it.
            (Some(("Move to", _)), Some(old_name)) => std::mem::replace(&mut old_name.change, Change::Delete),
            (Some(("End Patch", _)), _) => {
                touches.push(Touch::default());
                continue;
            }
            (_, Some(touch)) => {
                add_patch_line(&mut touch.change, line);
                continue;
            }
            (_, None) => continue,
        };
        let (kind, path) = header.unwrap_or_default();
        is_in_update = matches!(change, Change::Patch(_));
        touches.push(Touch { path: path.trim().to_owned(), change, is_moved_here: kind == "Move to" });
    }
    touches.retain(|touch| !touch.path.is_empty());
    touches
}

/// Adds a line of a patch to the change of the file that it is under. A line that makes no sense there makes the change
/// unknown.
fn add_patch_line(change: &mut Change, line: &str) {
    let (sign, text) = line.split_at_checked(1).unwrap_or((line, ""));
    match (&mut *change, sign) {
        (Change::Write(content), "+") => content.extend([text, "\n"]),
        (Change::Patch(hunks), "@") => {
            let heading = line.strip_prefix("@@ ").filter(|heading| !heading.trim().is_empty());
            hunks.push(Hunk { heading: heading.map(str::to_owned), ..Hunk::default() });
        }
        (Change::Patch(hunks), "*") if line.trim_end() == "*** End of File" => {
            hunks.last_mut().into_iter().for_each(|hunk| hunk.is_at_end = true);
        }
        (Change::Patch(hunks), "+" | "-" | " " | "") => {
            hunks.extend(hunks.is_empty().then(Hunk::default));
            if let Some(hunk) = hunks.last_mut() {
                hunk.old.extend((sign != "+").then(|| text.to_owned()));
                hunk.new.extend((sign != "-").then(|| text.to_owned()));
            }
        }
        (Change::Delete, _) | (_, "") => {}
        _ => *change = Change::Unknown,
    }
}
