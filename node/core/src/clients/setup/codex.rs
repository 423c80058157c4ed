//! Our server's table in Codex's `config.toml`.

use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::{FIXED_ARGS, NAME};
use crate::error::Result;

const SERVERS: &str = "mcp_servers";

/// Codex gives a tool one minute by default, which is too little for a person to read a draft.
const TOOL_SECONDS: i64 = 900;

/// The file with our server added. What the user has set in its table stays.
pub(super) fn add(text: &str, program: &str, args: &[&str]) -> Result<String, String> {
    let mut document = parse(text)?;
    if let Some(server) = server(&document) {
        let found = server.get("args").and_then(Item::as_array).into_iter().flatten();
        let found: Vec<_> = found.filter_map(|arg| arg.as_str()).collect();
        if server.get("command").and_then(Item::as_str) == Some(program)
            && found.starts_with(&args[..FIXED_ARGS])
        {
            return Ok(text.to_owned());
        }
        let server =
            document[SERVERS][NAME].as_table_like_mut().ok_or("our entry is not a table")?;
        server.insert("command", value(program));
        server.insert("args", value(Array::from_iter(args.iter().copied())));
        return Ok(like(text, &document.to_string()));
    }
    let mut table = Table::new();
    table["command"] = value(program);
    table["args"] = value(Array::from_iter(args.iter().copied()));
    // Codex clears a server's environment, and we need this to find the calling session.
    table["env_vars"] = value(Array::from_iter(["CODEX_HOME"]));
    table["tool_timeout_sec"] = value(TOOL_SECONDS);
    // Appending leaves every other byte alone, but an inline `mcp_servers = {…}` does not allow it.
    let appended = text.to_owned() + &like(text, &format!("{}{table}", header()));
    if parse(&appended).is_ok() {
        return Ok(appended);
    }
    let servers = document.get_mut(SERVERS).and_then(Item::as_table_like_mut);
    servers.ok_or("`mcp_servers` is not a table")?.insert(NAME, value(table.into_inline_table()));
    Ok(like(text, &document.to_string()))
}

/// The file without our server.
pub(super) fn remove(text: &str) -> Result<String, String> {
    let mut document = parse(text)?;
    let servers = document.get_mut(SERVERS).and_then(Item::as_table_like_mut);
    let Some(table) = servers.and_then(|servers| servers.remove(NAME)) else {
        return Ok(text.to_owned());
    };
    let rewritten = like(text, &document.to_string());
    let cut = text.replacen(&like(text, &format!("{}{table}", header())), "", 1);
    let meaning = |text: &str| toml::from_str::<toml::Table>(text).ok();
    Ok(if meaning(&cut) == meaning(&rewritten) { cut } else { rewritten })
}

fn parse(text: &str) -> Result<DocumentMut, String> {
    // The parser's own message quotes the line, which may hold a key.
    text.parse().map_err(|error: toml_edit::TomlError| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        format!("{} at line {}", error.message().trim(), before.matches('\n').count() + 1)
    })
}

fn server(document: &DocumentMut) -> Option<&Item> {
    document.get(SERVERS)?.get(NAME)
}

fn header() -> String {
    format!("\n[{SERVERS}.{NAME}]\n")
}

/// `text` with the line ends of `model`.
fn like(model: &str, text: &str) -> String {
    let text = text.replace("\r\n", "\n");
    if model.contains("\r\n") { text.replace('\n', "\r\n") } else { text }
}
