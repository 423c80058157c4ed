//! Our server's table in Codex's `config.toml`.

use serde_json::Value;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, value};

use super::{NAME, UNASKED, server::HOME_ARG};
use crate::{
    context::settings::set_in_place,
    os::text_form::{newline, restyled},
};

pub(super) const SERVERS: &str = "mcp_servers";

/// Codex gives a tool one minute by default, which is too little for a person to read a draft.
const TOOL_SECONDS: i64 = 900;

/// Codex clears a server's environment. These find sessions, check certificates, and let mail log
/// in: by its password, or by a command that asks a keyring or an agent.
const VARIABLES: &str = "CODEX_HOME CLAUDE_CONFIG_DIR SSL_CERT_FILE SSL_CERT_DIR HNODE_EMAIL_PASSWORD \
                         DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR GNUPGHOME PASSWORD_STORE_DIR \
                         https_proxy HTTPS_PROXY all_proxy ALL_PROXY no_proxy NO_PROXY";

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
        return Ok(if is_changed {
            restyled(text, &document.to_string())
        } else {
            text.to_owned()
        });
    }
    let (mut document, mut table) = (parse(text)?, Table::new());
    complete(&mut table, program, args);
    table["tool_timeout_sec"] = value(TOOL_SECONDS);
    // Appending leaves every other byte alone, but an inline `mcp_servers = {…}` does not allow it.
    let appended = text.to_owned() + &format!("{}{table}", header()).replace('\n', newline(text));
    if parse(&appended).is_ok() {
        return Ok(appended);
    }
    let servers = document.get_mut(SERVERS).and_then(Item::as_table_like_mut);
    servers.ok_or("`mcp_servers` is not a table")?.insert(NAME, value(table.into_inline_table()));
    Ok(restyled(text, &document.to_string()))
}

/// Adds to our `server` what it lacks, and says whether it lacked anything.
fn complete(server: &mut dyn TableLike, program: &str, args: &[&str]) -> bool {
    let list = |server: &dyn TableLike, key| {
        server.get(key).and_then(Item::as_array).cloned().unwrap_or_default()
    };
    let (mut wanted, mut found) = (Vec::new(), list(server, "args"));
    if server.get("command").and_then(Item::as_str) != Some(program) {
        wanted.push(("command", value(program)));
    }
    if found.is_empty() {
        wanted.push(("args", value(Array::from_iter(args.iter().copied()))));
    } else if found.get(HOME_ARG).and_then(|home| home.as_str()) != Some(args[HOME_ARG]) {
        found.replace(HOME_ARG, args[HOME_ARG]);
        wanted.push(("args", value(found)));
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
        set_in_place(server, key, item);
    }
    is_changed
}

/// Whether a setting of our table is as we or Codex wrote it. Codex notes approvals under `tools`.
pub(super) fn is_ours(key: &str, value: &Value) -> bool {
    let is_listed = |name: &Value| VARIABLES.split_whitespace().any(|ours| name == ours);
    match key {
        "tools" => true,
        "tool_timeout_sec" => value == TOOL_SECONDS,
        "env_vars" => value.as_array().is_some_and(|names| names.iter().all(is_listed)),
        _ => false,
    }
}

/// The file without our server, unless a comment would go with it.
pub(super) fn remove(text: &str) -> Result<Option<String>, String> {
    let (mut emptied, mut removed) = (parse(text)?, parse(text)?);
    emptied[SERVERS][NAME].as_table_like_mut().map(TableLike::clear);
    removed[SERVERS].as_table_like_mut().map(|servers| servers.remove(NAME));
    // The comments above a header count as its table's, so the header is cut from the text.
    let cut = emptied.to_string().replace("\r\n", "\n").replacen(&header(), "", 1);
    let removed = removed.to_string();
    let left = if value_of(&cut) == value_of(&removed) { cut } else { removed };
    let signs = |text: &str| text.matches('#').count();
    let in_values = signs(&value_of(text)?[SERVERS][NAME].to_string());
    Ok((signs(&left) + in_values >= signs(text)).then(|| restyled(text, &left)))
}

/// The settings, as JSON would hold them.
pub(super) fn value_of(text: &str) -> Result<Value, String> {
    parse(text)?;
    toml::from_str(text).map_err(|error| error.message().into())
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
