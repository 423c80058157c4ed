//! Snapshots: briefs filed for oneself, and what can be made of one without a model.

mod checkout;
mod confirm;
mod folder;
pub(crate) mod query;
pub(crate) mod recall;
pub(crate) mod review;
pub(crate) mod shared;
pub(crate) mod state;
mod workspace;

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use hnode_keys::Address;
use hnode_protocol::Hash;
use hnode_protocol::brief::{Brief, Head};
use serde::{Deserialize, Serialize};

pub(crate) use self::checkout::Checkout;
pub(crate) use self::confirm::{KeyPoint, key_points};
pub(crate) use self::folder::{Folder, page_problems};
pub(crate) use self::workspace::Workspace;
use crate::error::{Error, Result};
use crate::text;

const SCHEME: &str = "handoff://";
/// What a fence names as its source when the text came from no other node.
pub(crate) const OWN_SNAPSHOT: &str = "a snapshot";
pub(crate) const OWN_SESSION: &str = "the session";

/// A filed brief. It never changes; a correction is a new one.
#[derive(Clone, Debug)]
pub(crate) struct Snapshot {
    pub manifest: Manifest,
    pub brief: Brief,
    pub dir: PathBuf,
}

/// What a filing says about itself. In a shared folder anyone may have written it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub schema_version: u32,
    #[serde(rename = "ref")]
    pub reference: Ref,
    pub title: String,
    /// Unix milliseconds, since an agent can file twice in a second.
    pub created_ms: u64,
    /// The hash of `brief.json`.
    pub brief: Hash,
    /// The hash of `HANDOFF.md`.
    pub page: Hash,
    #[serde(flatten)]
    pub origin: Origin,
}

/// Where a snapshot's content came from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Origin {
    /// The teammate who shared it.
    pub shared_by: Option<Address>,
    /// The snapshot that it corrects.
    pub corrects: Option<Ref>,
    /// The hash of what was asked to be filed, to tell a repeated request from a different one.
    pub input: Option<Hash>,
    /// The hash of the folder that the work was done in, whose path is private.
    pub directory: Option<Hash>,
    /// Part of the session could not be read, or did not fit.
    pub incomplete: bool,
    pub checkout: Checkout,
}

/// `handoff://<project>/<id>`. Both parts are safe as file names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Ref {
    project: String,
    id: String,
}

impl Ref {
    /// Whether `text` is meant as a reference, well formed or not.
    pub fn is_meant(text: &str) -> bool {
        text.trim().get(..SCHEME.len()).is_some_and(|start| start.eq_ignore_ascii_case(SCHEME))
    }

    /// A new reference in the same project.
    pub fn sibling(&self) -> Self {
        Self { project: self.project.clone(), id: hex::encode(hnode_keys::random::<6>()) }
    }

    pub fn id(&self) -> &str {
        &self.id
    }
}

impl FromStr for Ref {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_ascii_lowercase();
        let safe = |part: &str| {
            (1..=64).contains(&part.len())
                && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        let parts =
            lower.strip_prefix(SCHEME).and_then(|rest| rest.trim_end_matches('/').split_once('/'));
        let (project, id) =
            parts.filter(|(project, id)| safe(project) && safe(id)).ok_or_else(|| {
                let message =
                    format!("`{}` is not of the form {SCHEME}<project>/<id>", text::line(text));
                Error::new("bad_ref", message).next("hnode list")
            })?;
        Ok(Self { project: project.into(), id: id.into() })
    }
}

impl fmt::Display for Ref {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}/{}", self.project, self.id)
    }
}

impl TryFrom<String> for Ref {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Ref> for String {
    fn from(reference: Ref) -> Self {
        reference.to_string()
    }
}

impl Manifest {
    /// The line under the page's title.
    pub fn head(&self) -> Head {
        Head {
            from: self
                .origin
                .shared_by
                .map_or("this project".into(), |address| address.to_string()),
            to: "the next agent".into(),
            date: text::date(self.created_ms / 1000),
            id: self.reference.to_string(),
        }
    }
}
