//! `config.toml` in the node's folder.

use std::path::Path;

use serde::Deserialize;

use crate::{
    error::{At, Error, Result},
    store::files,
    text,
};

const FILE: &str = "config.toml";

/// The owner's settings. An unknown key is an error, since a misspelt safeguard would be no safeguard.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    /// The display name on our card.
    pub name: String,
    /// Whether the other members of our relay can find us by name.
    pub listed: bool,
}

impl Config {
    pub fn load(home: &Path) -> Result<Self> {
        let text = source(home)?;
        toml::from_str(&text).map_err(|error| {
            // The line itself is not shown: it may hold a password that was put in the wrong place.
            let line = error.span().map_or(1, |span| {
                text.bytes().take(span.start).filter(|&b| b == b'\n').count() + 1
            });
            invalid(home, &format!("line {line}: {}", error.message()))
        })
    }

    /// Changes one setting, and keeps the rest of the file as the owner wrote it.
    pub fn set(home: &Path, key: &str, value: impl Into<toml_edit::Value>) -> Result<()> {
        let mut document = source(home)?
            .parse::<toml_edit::DocumentMut>()
            .map_err(|error| invalid(home, error.message()))?;
        document[key] = toml_edit::value(value);
        files::write(&home.join(FILE), document.to_string().as_bytes())
    }
}

fn source(home: &Path) -> Result<String> {
    let path = home.join(FILE);
    if path.try_exists().at(&path)? { text::read(&path, 1 << 20) } else { Ok(String::new()) }
}

fn invalid(home: &Path, why: &str) -> Error {
    let path = home.join(FILE);
    Error::new("bad_config", format!("{}: {why}", path.display()))
        .next(format!("${{EDITOR:-vi}} {}", text::quote(path.display())))
}
