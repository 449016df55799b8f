//! Adding the wiring to a file's text, and taking it out. All else keeps its place, comments included.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::wiring::{CODEX_SERVER, CODEX_VARIABLES, Content, OLD_CODEX_VARIABLES, PLUGIN, PROGRAM, Part, SERVER};

/// The new text, or why the file cannot be edited safely.
pub type Edited = Result<String, String>;

const OTHER_SERVER: &str = "it has another server named abcd";

impl Content {
    /// An empty text stands for a file that is not there.
    pub fn added_to(&self, text: &str) -> Edited {
        match self {
            Self::Json { parts, has_comments } => {
                let root = parse(if text.trim().is_empty() { "{\n}\n" } else { text }, *has_comments)?;
                let top = root.object_value_or_create().ok_or("it is not a JSON object")?;
                parts.iter().try_for_each(|part| part.add(&top)).map(|()| root.to_string())
            }
            Self::CodexServer => match codex_server(text)? {
                Some(_) => Ok(text.to_owned()),
                None => {
                    let gap = if text.is_empty() {
                        ""
                    } else if text.ends_with('\n') {
                        "\n"
                    } else {
                        "\n\n"
                    };
                    let lines = with_line_ends_of(text, &format!("{gap}{CODEX_SERVER}{CODEX_VARIABLES}\n"));
                    let whole = format!("{text}{lines}");
                    codex_server(&whole).map(|_| whole).map_err(|_| {
                        "its mcp_servers is written inline, and must first become [mcp_servers.<name>] tables"
                            .to_owned()
                    })
                }
            },
            Self::Plugin if text.is_empty() => Ok(PLUGIN.to_owned()),
            // A formatter, or a checkout with other line ends, may have been at it.
            Self::Plugin if is_plugin(text) => Ok(text.to_owned()),
            Self::Plugin => Err("it is another plugin".to_owned()),
        }
    }

    /// Adds the wiring to `text`, and brings wiring that an earlier version wrote up to date.
    pub fn installed_in(&self, text: &str) -> Edited {
        let mut text = self.added_to(text)?;
        if let (Self::CodexServer, Ok(Some(Some(table)))) = (self, codex_server(&text)) {
            let updated = text[table.clone()].replace(OLD_CODEX_VARIABLES, &with_line_ends_of(&text, CODEX_VARIABLES));
            text.replace_range(table, &updated);
        }
        Ok(text)
    }

    /// The result is empty where nothing else was in the file.
    pub fn taken_from(&self, text: &str) -> Edited {
        match self {
            Self::Json { parts, has_comments } => {
                let root = parse(text, *has_comments)?;
                let Some(top) = root.object_value() else { return Ok(text.to_owned()) };
                parts.iter().for_each(|part| part.remove(&top));
                let left = root.to_string();
                let is_bare = [r#"{}"#, r#"{"version":1}"#].contains(&left.replace(char::is_whitespace, "").as_str());
                Ok(if is_bare && left != text { String::new() } else { left })
            }
            Self::CodexServer => Ok(match codex_server(text) {
                Ok(Some(Some(span))) if !is_as_added(&text[span.clone()]) => text.to_owned(),
                Ok(Some(Some(span))) => {
                    let (before, after) = (text[..span.start].trim_end(), text[span.end..].trim_start());
                    let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
                    let gap = if before.is_empty() { 0 } else { 1 + usize::from(!after.is_empty()) };
                    format!("{before}{}{after}", end.repeat(gap))
                }
                Ok(Some(None)) => return Err("its abcd server is not one plain table".to_owned()),
                Err(why) if why != OTHER_SERVER => return Err(why),
                _ => text.to_owned(),
            }),
            Self::Plugin => Ok(if is_plugin(text) { String::new() } else { text.to_owned() }),
        }
    }

    /// What a person would add by hand.
    pub fn lines(&self) -> String {
        self.added_to("").unwrap_or_default()
    }
}

fn with_line_ends_of(file: &str, lines: &str) -> String {
    if file.contains("\r\n") { lines.replace('\n', "\r\n") } else { lines.to_owned() }
}

fn is_plugin(text: &str) -> bool {
    text.starts_with("// git-abcd plugin for OpenCode.")
}

/// One that spells the program otherwise was written by hand, and is not ours to take out.
fn is_as_added(entry: &str) -> bool {
    entry.contains(&format!("\"{PROGRAM}")) || entry.contains(&format!("'{PROGRAM}"))
}

/// Whether these words run `git abcd <verb>`, however the program is spelled.
fn runs(line: &str, verb: &str) -> bool {
    let words = Vec::from_iter(line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()));
    words.windows(3).any(|words| words == ["git", "abcd", verb])
}

/// `None` if there is none, and within that the place of its table, if it is one that can be cut out whole.
fn codex_server(text: &str) -> Result<Option<Option<std::ops::Range<usize>>>, String> {
    let document = toml_edit::Document::parse(text).map_err(|cause| format!("it is not TOML: {}", cause.message()))?;
    let Some(server) = document.get("mcp_servers").and_then(|servers| servers.get(SERVER)) else { return Ok(None) };
    let source =
        |key| server.get(key).and_then(toml_edit::Item::span).and_then(|span| text.get(span)).unwrap_or_default();
    if !runs(&[source("command"), source("args")].join(" "), "mcp") {
        return Err(OTHER_SERVER.to_owned());
    }
    let plain = server.as_table().filter(|table| !table.is_dotted() && table.iter().all(|(_, item)| item.is_value()));
    Ok(Some(plain.and_then(|table| {
        Some(table.span()?.start..table.iter().filter_map(|(_, item)| item.span()).map(|span| span.end).max()?)
    })))
}

fn parse(text: &str, has_comments: bool) -> Result<CstRootNode, String> {
    // What the client itself cannot read is not made to look wired.
    if !has_comments && !text.trim().is_empty() {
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

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(name, value)| (name.clone(), input(value))).collect())
        }
    }
}

fn value_of(node: Option<CstNode>) -> Value {
    node.and_then(|node| node.to_serde_value()).unwrap_or_default()
}

fn is_our_hook(node: &CstNode) -> bool {
    let hook = value_of(Some(node.clone()));
    ["command", "bash"].iter().any(|key| hook[key].as_str().is_some_and(|line| runs(line, "hook")))
}

/// The hooks of one entry of an event's list. Copilot's entries are hooks themselves.
fn hooks_in(entry: &CstNode) -> Vec<CstNode> {
    entry
        .as_object()
        .and_then(|entry| entry.array_value("hooks"))
        .map_or_else(|| vec![entry.clone()], |hooks| hooks.elements())
}

fn is_our_server(server: &Value) -> bool {
    runs(&json!([server["command"], server["args"]]).to_string(), "mcp")
}

/// Of a key that is given twice, the client would read the last and this the first.
fn once<T>(object: &CstObject, key: &str, kind: &str, found: impl FnOnce() -> Option<T>) -> Result<T, String> {
    if object.properties().iter().filter(|property| property.decoded_name().as_deref() == Some(key)).count() > 1 {
        return Err(format!("it has the key {key} twice"));
    }
    found().ok_or_else(|| format!("its {key} is not {kind}"))
}

fn table(top: &CstObject, key: &str) -> Result<CstObject, String> {
    once(top, key, "an object", || top.object_value_or_create(key))
}

fn remove_if_empty(parent: &CstObject, key: &str) {
    let is_empty = |node: CstNode| node.to_string().chars().all(|c| c.is_whitespace() || "[]{}".contains(c));
    parent
        .get(key)
        .filter(|property| property.value().is_some_and(is_empty))
        .into_iter()
        .for_each(|property| property.remove());
}

impl Part {
    fn add(&self, top: &CstObject) -> Result<(), String> {
        match self {
            Self::Version => drop(top.get("version").unwrap_or_else(|| top.append("version", input(&json!(1))))),
            Self::Hook { event, entry } => {
                let hooks = table(top, "hooks")?;
                let list = once(&hooks, event, "a list", || hooks.array_value_or_create(event))?;
                if !list.elements().iter().flat_map(hooks_in).any(|hook| is_our_hook(&hook)) {
                    list.append(input(entry));
                }
            }
            Self::Server { table: key, entry } => {
                // Copilot also reads a file of servers with no table around them, and a table would hide those.
                let is_server = |value: Value| value["command"].is_string() || value["url"].is_string();
                if top.get(key).is_none()
                    && *key == "mcpServers"
                    && top.properties().iter().any(|property| is_server(value_of(property.value())))
                {
                    return Err(format!("its servers are not under {key}"));
                }
                let servers = table(top, key)?;
                let server = servers.get(SERVER).unwrap_or_else(|| servers.append(SERVER, input(entry)));
                if !is_our_server(&value_of(server.value())) {
                    return Err(OTHER_SERVER.to_owned());
                }
            }
        }
        Ok(())
    }

    fn remove(&self, top: &CstObject) {
        match self {
            Self::Version => {}
            Self::Hook { event, .. } => {
                let Some(hooks) = top.object_value("hooks") else { return };
                for entry in hooks.array_value(event).iter().flat_map(CstArray::elements) {
                    let (ours, others): (Vec<_>, Vec<_>) = hooks_in(&entry)
                        .into_iter()
                        .partition(|hook| is_our_hook(hook) && is_as_added(&hook.to_string()));
                    if !ours.is_empty() {
                        if others.is_empty() { vec![entry] } else { ours }.into_iter().for_each(CstNode::remove);
                        remove_if_empty(&hooks, event);
                        remove_if_empty(top, "hooks");
                    }
                }
            }
            Self::Server { table, .. } => {
                let server = top.object_value(table).and_then(|servers| servers.get(SERVER));
                if let Some(server) =
                    server.filter(|server| is_our_server(&value_of(server.value())) && is_as_added(&server.to_string()))
                {
                    server.remove();
                    remove_if_empty(top, table);
                }
            }
        }
    }
}
