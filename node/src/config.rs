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
    /// The owner's mail account.
    pub email: crate::delivery::email::Account,
    /// Where `save` files snapshots, if not in the node's folder.
    pub store_dir: Option<std::path::PathBuf>,
    /// The longest string in a filed state.
    pub max_string_kib: Option<usize>,
    /// Whether secrets are redacted before a snapshot is filed. They are, unless this is false.
    pub redact: Option<bool>,
    /// Whose word is enough to send, or to change trust.
    pub approval: Approval,
    /// The limits on live calls.
    pub live: crate::live::Settings,
}

/// The values of the `approval` setting.
#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Approval {
    /// Whoever has previewed a draft may send it.
    #[default]
    Preview,
    /// Only a person, at a terminal, in a client's form or on the page.
    Person,
}

impl Config {
    pub fn load(home: &Path) -> Result<Self> {
        load(&home.join(FILE))
    }

    /// Changes one setting, and keeps the rest of the file as the owner wrote it.
    pub fn set(home: &Path, key: &str, value: impl Into<toml_edit::Value>) -> Result<()> {
        let path = home.join(FILE);
        let mut document = source(&path)?
            .parse::<toml_edit::DocumentMut>()
            .map_err(|error| invalid(&path, error.message()))?;
        document[key] = toml_edit::value(value);
        files::write(&path, document.to_string().as_bytes())
    }
}

/// Reads a settings file. One that is missing is as good as empty.
pub(crate) fn load<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    let text = source(path)?;
    toml::from_str(&text).map_err(|error| {
        // The line itself is not shown: it may hold a password that was put in the wrong place.
        let line = error
            .span()
            .map_or(1, |span| text.bytes().take(span.start).filter(|&b| b == b'\n').count() + 1);
        invalid(path, &format!("line {line}: {}", error.message()))
    })
}

fn source(path: &Path) -> Result<String> {
    if path.try_exists().at(path)? { text::read(path, 1 << 20) } else { Ok(String::new()) }
}

fn invalid(path: &Path, why: &str) -> Error {
    Error::new("bad_config", format!("{}: {why}", path.display()))
        .next(format!("${{EDITOR:-vi}} {}", text::quote(path.display())))
}
