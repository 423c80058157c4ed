//! The entry of our MCP server, and telling it from one that the user wrote under the same name.

use serde_json::{Value, json};

use super::{ClientApp, NAME, Setup, codex, json::Document, plugin};

/// The place of the node's folder among the server's arguments.
pub(super) const HOME_ARG: usize = 1;

impl Setup {
    /// What the settings `text` have under our name.
    pub(super) fn entry(&mut self, text: &str) -> Result<Value, String> {
        let mut settings = match self.client {
            ClientApp::Codex => codex::value_of(text)?,
            _ => self.document(String::new(), text.into()).value()?,
        };
        let entry = settings.get_mut(self.list()).and_then(|list| list.get_mut(NAME));
        Ok(entry.map(Value::take).unwrap_or_default())
    }

    /// The folder of the node that `entry` starts, if `setup` wrote it.
    pub(super) fn home_in(&self, entry: &Value) -> Option<String> {
        let args = entry["args"].as_array()?.iter().map(|arg| arg.as_str().unwrap_or_default());
        let ["--home", home, "mcp", "--as", ..] = args.collect::<Vec<_>>()[..] else { return None };
        self.could_have_written(entry["command"].as_str()?, home).then(|| home.into())
    }

    /// The settings with our entry added or brought up to date, or else removed. `None` if the
    /// entry is the user's, or removing it would take something of theirs along.
    pub(super) fn server(
        &mut self,
        name: String,
        text: String,
        add: bool,
    ) -> Result<Option<String>, String> {
        let entry = self.entry(&text)?;
        self.earlier_home = self.home_in(&entry);
        match (entry.is_null(), &self.earlier_home) {
            (true, _) if !add && self.client == ClientApp::Codex => {
                return Ok(Some(plugin::enable_codex_skill(text)));
            }
            (true, _) if !add => return Ok(Some(text)),
            (false, None) => return Ok(None),
            _ if !add && self.is_edited(&entry) => return Ok(None),
            _ => {}
        }
        // The node's folder is spelled out, because Codex passes no variable on.
        let args = ["--home", &self.home, "mcp", "--as", self.client.as_str()];
        match self.client {
            ClientApp::Codex if add => {
                let text = plugin::disable_codex_skill(&text);
                return codex::add(&text, &self.program, &args).map(Some);
            }
            ClientApp::Codex => return Ok(codex::remove(&text)?.map(plugin::enable_codex_skill)),
            _ => {}
        }
        let wanted = json!({ "type": "stdio", "command": self.program, "args": args });
        let (list, mut file) = (self.list(), Document { text, name, found: &mut self.found });
        let misshapen = || format!("`{list}` is not an object");
        if !add {
            file.remove(&[list, NAME]);
        } else if entry.is_null() {
            file.set(&[list, NAME], &wanted).ok_or_else(misshapen)?;
        } else {
            for place in ["/command".into(), format!("/args/{HOME_ARG}")] {
                let path: Vec<_> =
                    [list, NAME].into_iter().chain(place.split('/').skip(1)).collect();
                if let Some(value) = wanted.pointer(&place)
                    && entry.pointer(&place) != Some(value)
                {
                    file.set(&path, value).ok_or_else(misshapen)?;
                }
            }
        }
        Ok(Some(file.text))
    }

    /// Whether our `entry` has something of the user's. Clients add empty fields by themselves.
    fn is_edited(&self, entry: &Value) -> bool {
        entry.as_object().into_iter().flatten().any(|(key, value)| match key.as_str() {
            "type" | "command" => false,
            "args" => value[4] != self.client.as_str() || !value[5].is_null(),
            _ if self.client == ClientApp::Codex && codex::is_ours(key, value) => false,
            _ => ![json!({}), json!([])].contains(value),
        })
    }

    fn list(&self) -> &'static str {
        match self.client {
            ClientApp::Codex => codex::SERVERS,
            ClientApp::Vscode => "servers",
            ClientApp::Claude | ClientApp::Cursor => "mcpServers",
        }
    }
}
