//! Adding the wiring to a client's JSON settings, and removing it. The edits are made on a concrete syntax tree (CST),
//! which keeps the file's layout and comments.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::edit::Edited;
use super::wiring::{Part, SERVER, SERVER_NAME_TAKEN, commands_to_update, is_written_by_install, runs_subcommand};

/// Returns `text` with each of the `parts` that it lacks.
pub fn add(text: &str, parts: &[Part], allows_comments: bool) -> Edited {
    let text = if text.trim().is_empty() { "{\n}\n" } else { text };
    let root = parse(text, allows_comments)?;
    let settings = root.object_value_or_create().ok_or("it is not a JSON object")?;
    for part in parts {
        match part {
            Part::Version => add_version(&settings),
            Part::Hook { event, entry, .. } => add_hook(&settings, event, entry)?,
            Part::Server { key, entry } => add_server(&settings, key, entry)?,
        }
    }
    Ok(root.to_string())
}

/// Returns `text` with the commands for Windows added to the hooks that 0.2.0 wrote.
pub fn update(text: &str, parts: &[Part], allows_comments: bool) -> Edited {
    let root = parse(text, allows_comments)?;
    let events = root.object_value().and_then(|settings| settings.object_value("hooks"));
    for part in parts {
        let Part::Hook { event, client, .. } = part else { continue };
        let Some(entries) = events.as_ref().and_then(|events| events.array_value(event)) else { continue };
        for hook in entries.elements().iter().flat_map(hooks_in) {
            let Some(object) = hook.as_object() else { continue };
            for (key, command) in commands_to_update(*client, &to_value(Some(hook))) {
                match object.get(key) {
                    Some(property) => property.set_value(CstInputValue::String(command)),
                    None => drop(object.append(key, CstInputValue::String(command))),
                }
            }
        }
    }
    Ok(root.to_string())
}

/// Returns `text` without the `parts`. The result is empty if they were all that the file had.
pub fn remove(text: &str, parts: &[Part], allows_comments: bool) -> Edited {
    let root = parse(text, allows_comments)?;
    let Some(settings) = root.object_value() else { return Ok(text.to_owned()) };
    for part in parts {
        match part {
            // Any other hooks in the file still need the version.
            Part::Version => {}
            Part::Hook { event, .. } => remove_hook(&settings, event),
            Part::Server { key, .. } => remove_server(&settings, key),
        }
    }
    let edited = root.to_string();
    let compact = edited.replace(char::is_whitespace, "");
    let is_nothing_left = compact == "{}" || compact == r#"{"version":1}"#;
    if is_nothing_left && edited != text { Ok(String::new()) } else { Ok(edited) }
}

/// Whether `text` is a JSON object whose member `key` is `true`.
pub fn is_true(text: &str, key: &str) -> bool {
    let settings = parse(text, true).ok().and_then(|root| root.to_serde_value());
    settings.is_some_and(|settings| settings[key] == true)
}

/// Parses the file as strictly as the client does, so that a file which the client cannot read never looks wired.
fn parse(text: &str, allows_comments: bool) -> Result<CstRootNode, String> {
    if !allows_comments && !text.trim().is_empty() {
        serde_json::from_str::<Value>(text).map_err(|cause| format!("it is not plain JSON: {cause}"))?;
    }
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    CstRootNode::parse(text, &options).map_err(|cause| format!("it is not JSON: {cause}"))
}

fn add_version(settings: &CstObject) {
    if settings.get("version").is_none() {
        settings.append("version", to_cst(&json!(1)));
    }
}

/// Appends `entry` to the list `hooks.<event>`, unless a hook in that list runs `git abcd hook` already.
fn add_hook(settings: &CstObject, event: &str, entry: &Value) -> Result<(), String> {
    let events = object_or_create(settings, "hooks")?;
    require_no_duplicate(&events, event)?;
    let entries = events.array_value_or_create(event).ok_or_else(|| format!("its {event} is not a list"))?;
    let has_our_hook = entries.elements().iter().flat_map(hooks_in).any(|hook| is_our_hook(&hook));
    if !has_our_hook {
        entries.append(to_cst(entry));
    }
    Ok(())
}

/// Removes our hook from the list `hooks.<event>`, along with whatever that leaves empty.
fn remove_hook(settings: &CstObject, event: &str) {
    let Some(events) = settings.object_value("hooks") else { return };
    let Some(entries) = events.array_value(event) else { return };
    let is_ours_to_remove = |hook: &CstNode| is_our_hook(hook) && is_written_by_install(&hook.to_string());
    for entry in entries.elements() {
        let (ours, others): (Vec<_>, Vec<_>) = hooks_in(&entry).into_iter().partition(is_ours_to_remove);
        if ours.is_empty() {
            continue;
        }
        if others.is_empty() {
            entry.remove();
        } else {
            for hook in ours {
                hook.remove();
            }
        }
        remove_if_empty(&events, event);
        remove_if_empty(settings, "hooks");
    }
}

/// Lists the hooks in one entry of an event's list. Most clients group them under `hooks`, but each of Copilot's
/// entries is a hook itself.
fn hooks_in(entry: &CstNode) -> Vec<CstNode> {
    match entry.as_object().and_then(|entry| entry.array_value("hooks")) {
        Some(hooks) => hooks.elements(),
        None => vec![entry.clone()],
    }
}

/// Whether a hook runs `git abcd hook`. Copilot has the command under `bash`, and the other clients under `command`.
fn is_our_hook(hook: &CstNode) -> bool {
    let hook = to_value(Some(hook.clone()));
    ["command", "bash"].iter().filter_map(|key| hook[key].as_str()).any(|line| runs_subcommand(line, "hook"))
}

/// Adds `entry` as the server `abcd` in the object under `key`, unless our server is there already.
fn add_server(settings: &CstObject, key: &str, entry: &Value) -> Result<(), String> {
    // Copilot also reads a file whose servers are at the top level. Adding `mcpServers` would hide those servers.
    if key == "mcpServers" && settings.get(key).is_none() && has_top_level_server(settings) {
        return Err(format!("its servers are not under {key}"));
    }
    let servers = object_or_create(settings, key)?;
    match servers.get(SERVER) {
        Some(server) if is_our_server(&to_value(server.value())) => {}
        Some(_) => return Err(SERVER_NAME_TAKEN.to_owned()),
        None => {
            servers.append(SERVER, to_cst(entry));
        }
    }
    Ok(())
}

/// Removes our server from the object under `key`, along with that object if it is then empty.
fn remove_server(settings: &CstObject, key: &str) {
    let Some(servers) = settings.object_value(key) else { return };
    let Some(server) = servers.get(SERVER) else { return };
    if is_our_server(&to_value(server.value())) && is_written_by_install(&server.to_string()) {
        server.remove();
        remove_if_empty(settings, key);
    }
}

fn has_top_level_server(settings: &CstObject) -> bool {
    settings.properties().iter().any(|property| {
        let value = to_value(property.value());
        value["command"].is_string() || value["url"].is_string()
    })
}

/// Whether a server runs `git abcd mcp`. Its `command` may be a string or a list.
fn is_our_server(server: &Value) -> bool {
    let command_line = json!([server["command"], server["args"]]).to_string();
    runs_subcommand(&command_line, "mcp")
}

/// Returns the object under `key`, and creates it if the key is missing.
fn object_or_create(parent: &CstObject, key: &str) -> Result<CstObject, String> {
    require_no_duplicate(parent, key)?;
    parent.object_value_or_create(key).ok_or_else(|| format!("its {key} is not an object"))
}

/// Refuses an object that has `key` twice. We would edit the first value, and the client would read the last.
fn require_no_duplicate(object: &CstObject, key: &str) -> Result<(), String> {
    let count = object.properties().iter().filter(|property| property.decoded_name().as_deref() == Some(key)).count();
    if count > 1 { Err(format!("it has the key {key} twice")) } else { Ok(()) }
}

/// Removes `key` if its value has nothing but brackets and white space. A value with a comment in it stays.
fn remove_if_empty(parent: &CstObject, key: &str) {
    let Some(property) = parent.get(key) else { return };
    let Some(value) = property.value() else { return };
    if value.to_string().chars().all(|c| c.is_whitespace() || "[]{}".contains(c)) {
        property.remove();
    }
}

/// Converts a value to the form in which it can be inserted into the tree.
fn to_cst(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_cst).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(name, value)| (name.clone(), to_cst(value))).collect())
        }
    }
}

/// Converts a node of the tree to a value that is easy to look into. A missing node becomes null.
fn to_value(node: Option<CstNode>) -> Value {
    node.and_then(|node| node.to_serde_value()).unwrap_or_default()
}
