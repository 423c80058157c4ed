//! Our server's table in Codex's `config.toml`.

use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, value};

use super::{FIXED_ARGS, NAME, UNASKED};
use crate::error::Result;

const SERVERS: &str = "mcp_servers";

/// Codex gives a tool one minute by default, which is too little for a person to read a draft.
const TOOL_SECONDS: i64 = 900;

/// Codex clears a server's environment. These find sessions, check certificates, and let mail log
/// in: by its password, or by a command that asks a keyring or an agent.
const VARIABLES: &str = "CODEX_HOME CLAUDE_CONFIG_DIR SSL_CERT_FILE SSL_CERT_DIR HNODE_EMAIL_PASSWORD \
                         DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR GNUPGHOME PASSWORD_STORE_DIR";

/// The file with our server added. What the user has set in its table stays.
pub(super) fn add(text: &str, program: &str, args: &[&str]) -> Result<String, String> {
    let mut document = parse(text)?;
    if let Some(server) = document
        .get_mut(SERVERS)
        .and_then(|servers| servers.get_mut(NAME))
        .filter(|it| !it.is_none())
    {
        let server = server.as_table_like_mut().ok_or("our entry is not a table")?;
        let is_changed = complete(server, program, args);
        return Ok(if is_changed { like(text, &document.to_string()) } else { text.to_owned() });
    }
    let (mut document, mut table) = (parse(text)?, Table::new());
    complete(&mut table, program, args);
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

/// Adds to our `server` what it lacks, and says whether it lacked anything.
fn complete(server: &mut dyn TableLike, program: &str, args: &[&str]) -> bool {
    let list = |server: &dyn TableLike, key| {
        server.get(key).and_then(Item::as_array).cloned().unwrap_or_default()
    };
    let (mut wanted, found) = (Vec::new(), list(server, "args"));
    let found: Vec<_> = found.iter().filter_map(|arg| arg.as_str()).collect();
    if server.get("command").and_then(Item::as_str) != Some(program)
        || !found.starts_with(&args[..FIXED_ARGS])
    {
        wanted.push(("command", value(program)));
        wanted.push(("args", value(Array::from_iter(args.iter().copied()))));
    }
    let mut variables = list(server, "env_vars");
    let is_new = |name: &&str| variables.iter().all(|it| it.as_str() != Some(name));
    let new: Vec<_> = VARIABLES.split_whitespace().filter(is_new).collect();
    if !new.is_empty() {
        variables.extend(new);
        wanted.push(("env_vars", value(variables)));
    }
    if !server.contains_key("tools") {
        let unasked =
            UNASKED.map(|tool| (tool, InlineTable::from_iter([("approval_mode", "approve")])));
        wanted.push(("tools", value(InlineTable::from_iter(unasked))));
    }
    let is_changed = !wanted.is_empty();
    for (key, item) in wanted {
        server.insert(key, item);
    }
    is_changed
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

fn header() -> String {
    format!("\n[{SERVERS}.{NAME}]\n")
}

/// `text` with the line ends of `model`.
fn like(model: &str, text: &str) -> String {
    let text = text.replace("\r\n", "\n");
    if model.contains("\r\n") { text.replace('\n', "\r\n") } else { text }
}
