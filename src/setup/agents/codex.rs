//! Adding our MCP server to Codex's `config.toml`, and removing it. The file is parsed only to find the server's table,
//! and is then edited as text.

use std::ops::Range;

use toml_edit::Item;

use super::edit::Edited;
use super::wiring::{
    CODEX_SERVER, CODEX_VARIABLES, OLD_CODEX_VARIABLES, SERVER, SERVER_NAME_TAKEN, is_written_by_install,
    runs_subcommand,
};

/// What the file has as `mcp_servers.abcd`.
enum Server {
    Absent,
    /// The name is taken by a server that does not run `git abcd mcp`.
    Foreign,
    /// Our server is one plain table at this range of the text, so it can be cut out whole.
    PlainTable(Range<usize>),
    /// Our server is written in some other way: inline, with dotted keys, or with tables below it.
    OtherForm,
}

/// Appends our server's table, unless the file has our server already.
pub fn add_server(text: &str) -> Edited {
    match find_server(text)? {
        Server::Absent => {}
        Server::Foreign => return Err(SERVER_NAME_TAKEN.to_owned()),
        Server::PlainTable(_) | Server::OtherForm => return Ok(text.to_owned()),
    }
    let gap = if text.is_empty() {
        ""
    } else if text.ends_with('\n') {
        "\n"
    } else {
        "\n\n"
    };
    let table = with_line_ends_of(text, &format!("{gap}{CODEX_SERVER}{CODEX_VARIABLES}\n"));
    let edited = format!("{text}{table}");
    // TOML does not allow a table to be added to one that was written inline, as in `mcp_servers = { .. }`.
    if find_server(&edited).is_err() {
        return Err("its mcp_servers is written inline, and must first become [mcp_servers.<name>] tables".to_owned());
    }
    Ok(edited)
}

/// Replaces the list of environment variables that an earlier version wrote. A list that the user has changed stays.
pub fn update_server(mut text: String) -> String {
    if let Ok(Server::PlainTable(range)) = find_server(&text) {
        let variables = with_line_ends_of(&text, CODEX_VARIABLES);
        let table = text[range.clone()].replace(OLD_CODEX_VARIABLES, &variables);
        text.replace_range(range, &table);
    }
    text
}

/// Removes our server's table, unless it was written by hand.
pub fn remove_server(text: &str) -> Edited {
    match find_server(text)? {
        Server::PlainTable(range) if is_written_by_install(&text[range.clone()]) => Ok(without_range(text, range)),
        Server::PlainTable(_) | Server::Absent | Server::Foreign => Ok(text.to_owned()),
        Server::OtherForm => Err("its abcd server is not one plain table".to_owned()),
    }
}

/// Cuts `range` out of `text`. If there is text on both sides, one blank line is left between them.
fn without_range(text: &str, range: Range<usize>) -> String {
    let before = text[..range.start].trim_end();
    let after = text[range.end..].trim_start();
    let gap = if before.is_empty() {
        ""
    } else if after.is_empty() {
        "\n"
    } else {
        "\n\n"
    };
    format!("{before}{}{after}", with_line_ends_of(text, gap))
}

/// Looks for the server named `abcd`. Returns an error only if the file is not TOML.
fn find_server(text: &str) -> Result<Server, String> {
    let document = toml_edit::Document::parse(text).map_err(|cause| format!("it is not TOML: {}", cause.message()))?;
    let Some(server) = document.get("mcp_servers").and_then(|servers| servers.get(SERVER)) else {
        return Ok(Server::Absent);
    };
    let source_of =
        |key: &str| server.get(key).and_then(Item::span).and_then(|span| text.get(span)).unwrap_or_default();
    let command_line = [source_of("command"), source_of("args")].join(" ");
    if !runs_subcommand(&command_line, "mcp") {
        return Ok(Server::Foreign);
    }
    match plain_table_range(server) {
        Some(range) => Ok(Server::PlainTable(range)),
        None => Ok(Server::OtherForm),
    }
}

/// Returns the range from a table's `[header]` to the end of its last value. Returns `None` if it is not a plain table.
fn plain_table_range(item: &Item) -> Option<Range<usize>> {
    let table = item.as_table()?;
    if table.is_dotted() || !table.iter().all(|(_, item)| item.is_value()) {
        return None;
    }
    let start = table.span()?.start;
    let end = table.iter().filter_map(|(_, item)| item.span()).map(|span| span.end).max()?;
    Some(start..end)
}

/// Returns `lines` with CRLF line ends if `file` has any.
fn with_line_ends_of(file: &str, lines: &str) -> String {
    if file.contains("\r\n") { lines.replace('\n', "\r\n") } else { lines.to_owned() }
}
