//! What a client says to its hook, parsed from bytes with no I/O. One reader serves all, since their keys do not clash.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::text::excerpt;

/// A payload carries the whole of a file that is being written.
pub const PAYLOAD_LIMIT: usize = 64 << 20;
const LONGEST_PATH: usize = 4096;
const MOST_PATHS: usize = 10_000;

/// Every client's editing tools, in lower case.
const TOOLS: [&str; 10] = [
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
const PATH_KEYS: [&str; 4] = ["file_path", "notebook_path", "filePath", "path"];
const PATCH_KEYS: [&str; 4] = ["command", "patchText", "input", "patch"];

/// A path as the model wrote it.
#[derive(Debug, PartialEq)]
pub struct Touch {
    pub path: String,
    /// Whether the name itself goes away. Otherwise a symlink there is written through.
    pub removes: bool,
    /// Whether the edit replaces some text, and so cannot be meant to create the file.
    pub must_exist: bool,
}

/// One run of the hook.
#[derive(Debug, PartialEq)]
pub enum Call {
    SessionStart,
    Edit {
        /// What relative paths start from.
        cwd: Option<String>,
        /// Never empty.
        touches: Vec<Touch>,
        /// Whether it has been made already.
        is_made: bool,
    },
    /// An event or a tool that is none of ours.
    Other,
}

#[derive(Deserialize)]
struct Payload {
    cwd: Option<String>,
    hook_event_name: Option<String>,
    #[serde(alias = "toolName", alias = "tool")]
    tool_name: Option<String>,
    #[serde(alias = "toolArgs", alias = "args")]
    tool_input: Option<Value>,
    /// Copilot names no event, and only the start of a session has this.
    source: Option<IgnoredAny>,
}

fn unreadable(why: impl std::fmt::Display) -> Error {
    Error::usage(format!("the hook's input {why}"), "if the client is newer than git-abcd, upgrade git-abcd")
}

impl Call {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.len() > PAYLOAD_LIMIT {
            return Err(unreadable("is over 64 MiB"));
        }
        // The parser's own message would repeat the input.
        let payload: Payload = serde_json::from_slice(bytes).map_err(|cause| {
            unreadable(format!("is not a client's JSON payload (line {}, column {})", cause.line(), cause.column()))
        })?;
        let (event, tool) = (payload.hook_event_name.as_deref(), payload.tool_name.as_deref());
        let is_event =
            |names: &[&str]| event.is_some_and(|event| names.iter().any(|name| name.eq_ignore_ascii_case(event)));
        if is_event(&["SessionStart"]) || (event.or(tool).is_none() && payload.source.is_some()) {
            return Ok(Self::SessionStart);
        }
        let is_made = is_event(&["AfterTool"]);
        if event.is_some() && !is_made && !is_event(&["PreToolUse", "BeforeTool"]) {
            return Ok(Self::Other);
        }
        let tool = tool.ok_or_else(|| unreadable("names no tool"))?;
        let input = payload.tool_input.unwrap_or_default();
        if !TOOLS.iter().any(|known| known.eq_ignore_ascii_case(tool)) || input["command"] == "view" {
            return Ok(Self::Other);
        }
        let touches = touches(&input);
        if touches.is_empty() {
            return Err(unreadable(format!("names no file for the tool {}", excerpt(tool))));
        }
        if touches.len() > MOST_PATHS {
            return Err(unreadable(format!("names over {MOST_PATHS} files")));
        }
        if let Some(odd) = touches.iter().find(|touch| touch.path.len() > LONGEST_PATH || touch.path.contains('\0')) {
            return Err(unreadable(format!("has {} for a path", excerpt(&odd.path))));
        }
        Ok(Self::Edit { cwd: payload.cwd, touches, is_made })
    }
}

fn touches(input: &Value) -> Vec<Touch> {
    // Copilot sends a patch bare, and its older versions send all arguments as a string of JSON.
    if let Some(text) = input.as_str() {
        return serde_json::from_str(text)
            .ok()
            .filter(Value::is_object)
            .map_or_else(|| in_patch(text), |inner| touches(&inner));
    }
    let texts = |keys: &'static [&str]| keys.iter().filter_map(|key| input[key].as_str());
    let must_exist = input["old_string"].as_str().is_some_and(|old| !old.is_empty());
    let named = texts(&PATH_KEYS).filter(|path| !path.is_empty()).map(|path| Touch {
        path: path.to_owned(),
        removes: false,
        must_exist,
    });
    named.chain(texts(&PATCH_KEYS).flat_map(in_patch)).collect()
}

/// The files of a patch in Codex's format, which Copilot and OpenCode use too.
fn in_patch(patch: &str) -> Vec<Touch> {
    let (mut touches, mut is_updating) = (Vec::<Touch>::new(), false);
    for line in patch.lines() {
        // Codex takes an indented header, except within an update, where such a line is context.
        let line = if is_updating { line } else { line.trim_start() };
        let Some((header, path)) = line.strip_prefix("*** ").and_then(|rest| rest.split_once(':')) else { continue };
        match (header, touches.last_mut()) {
            ("Move to", Some(moved)) => moved.removes = true,
            ("Add File" | "Update File" | "Delete File", _) => is_updating = header == "Update File",
            _ => continue,
        }
        touches.push(Touch { path: path.trim().to_owned(), removes: header == "Delete File", must_exist: false });
    }
    touches.retain(|touch| !touch.path.is_empty());
    touches
}
