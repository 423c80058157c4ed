//! `config.toml` in the node's folder.

use std::{
    num::{NonZeroU16, NonZeroU32},
    path::Path,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use serde::Deserialize;
use toml_edit::{Item, TableLike};

use crate::{
    error::{At, Error, HomeError, PASSWORD_VARIABLE, Result},
    os::{
        files, text_file,
        text_form::restyled,
        user_file::{self, UserFile},
    },
};

const FILE: &str = "config.toml";

/// Far more than any settings, which are read whenever one is needed.
const MAX_BYTES: u64 = 1 << 20;

/// How long an editor may take to put the new file in place.
const SAVING: Duration = Duration::from_millis(50);

/// The owner's settings. An unknown key is an error, since a misspelt safeguard would be no safeguard.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    /// The display name on our card.
    pub name: String,
    /// Whether the other members of our relay can find us by name.
    pub listed: bool,
    /// The owner's mail account.
    pub email: EmailSettings,
    /// Where `save` files snapshots, if not in the node's folder.
    pub store_dir: Option<std::path::PathBuf>,
    /// The longest string in a filed state.
    pub max_string_kib: Option<usize>,
    /// Whether secrets are redacted before a snapshot is filed. They are, unless this is false.
    pub redact: Option<bool>,
    /// Whose word is enough to send, or to change trust.
    pub approval: Approval,
    /// What the messages of one guest may take here, if not [`Settings::guest_quota`]'s default.
    pub guest_quota_mib: Option<u32>,
    /// Whether a contact's reply starts a turn in the idle session that waits for it.
    pub wake: bool,
    /// The limits on live calls.
    pub live: LiveSettings,
}

/// The values of the `approval` setting.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Approval {
    /// Whoever has previewed a draft may send it.
    #[default]
    Preview,
    /// Only a person, at a terminal, in a client's form or on the page.
    Person,
}

/// The `[live]` table of `config.toml`.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct LiveSettings {
    /// Responders and commands that run at once. Further calls wait their turn.
    pub concurrency: NonZeroU16,
    /// What one caller may ask in a minute, all at once if it likes.
    pub calls_per_minute: NonZeroU32,
    /// The time that a responder or a command gets, in seconds.
    pub seconds: NonZeroU32,
}

impl Default for LiveSettings {
    fn default() -> Self {
        Self {
            concurrency: const { NonZeroU16::new(4).unwrap() },
            calls_per_minute: const { NonZeroU32::new(120).unwrap() },
            seconds: const { NonZeroU32::new(300).unwrap() },
        }
    }
}

/// How mail is sent and fetched. Every setting may be absent.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct EmailSettings {
    pub from: Option<String>,
    pub smtp: Option<String>,
    pub sendmail: Option<String>,
    pub imap: Option<String>,
    pub folder: Option<String>,
    pub user: Option<String>,
    pub password_command: Option<String>,
    pub token_command: Option<String>,
    /// Known only so that it can be refused with the remedy.
    #[serde(default, rename = "password", deserialize_with = "no_password")]
    _password: (),
}

fn no_password<'de, D: serde::Deserializer<'de>>(_: D) -> Result<(), D::Error> {
    Err(serde::de::Error::custom(format!(
        "a password does not belong in this file; remove it, and set {PASSWORD_VARIABLE} or `password_command`"
    )))
}

impl Settings {
    pub fn load(home: &Path) -> Result<Self> {
        load(&home.join(FILE))
    }

    /// In bytes. The default has room for one message of the largest size.
    pub fn guest_quota(&self) -> u64 {
        u64::from(self.guest_quota_mib.unwrap_or(256)) << 20
    }

    /// Changes one setting, and keeps the rest of the file as the owner wrote it.
    pub fn set(home: &Path, key: &str, value: impl Into<toml_edit::Value>) -> Result<()> {
        let path = home.join(FILE);
        let _alone = files::lock(home, "settings")?;
        let file = UserFile::read(&path)?;
        let text = file.text.as_deref().unwrap_or_default();
        let mut document = text
            .parse::<toml_edit::DocumentMut>()
            .map_err(|error| invalid(&path, error.message()))?;
        set_in_place(document.as_table_mut(), key, toml_edit::value(value));
        user_file::write_all(&[(&file, Some(&restyled(text, &document.to_string())))])
    }
}

/// Sets `key`, and keeps the comments and the spacing around it.
pub(crate) fn set_in_place(table: &mut dyn TableLike, key: &str, mut item: Item) {
    let place = table.entry(key).or_insert(Item::None);
    if let Some((old, new)) = place.as_value().zip(item.as_value_mut()) {
        new.decor_mut().clone_from(old.decor());
    }
    *place = item;
}

/// Follows `config.toml` for a process that keeps running.
#[derive(Clone)]
pub(super) struct Followed(Arc<Mutex<Settings>>);

impl Followed {
    pub fn start(home: &Path) -> Result<Self> {
        Ok(Self(Arc::new(Mutex::new(Settings::load(home)?))))
    }

    /// The file as it is now. An editor empties or moves a file as it saves it, so a change is
    /// believed only once it has lasted a moment.
    pub fn current(&self, home: &Path) -> Result<Settings> {
        let (mut seen, mut now) = (self.last_good(), Settings::load(home)?);
        while now != seen {
            std::thread::sleep(SAVING);
            (seen, now) = (now, Settings::load(home)?);
        }
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone_from(&now);
        Ok(now)
    }

    pub fn last_good(&self) -> Settings {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// Reads a settings file. One that is missing is as good as empty.
pub fn load<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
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
    if path.try_exists().at(path)? { text_file::read(path, MAX_BYTES) } else { Ok(String::new()) }
}

fn invalid(path: &Path, why: &str) -> Error {
    HomeError::BadSettings { path: path.into(), why: why.into() }.into()
}
