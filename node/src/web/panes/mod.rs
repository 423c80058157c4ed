//! The ways to look at a draft or a handoff, which both pages share: the brief, its exact text, its
//! code and its work log.

mod brief;
mod code;
mod log;

use std::path::PathBuf;

use askama::Template;
use axum::{
    body::Body,
    extract::State,
    http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE},
    response::IntoResponse,
};
use hnode_protocol::{Hash, envelope::Part, message::ATTACHMENT};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use tokio_util::io::ReaderStream;

pub(super) use self::{
    brief::{Read, checks, exact_text, heading},
    code::{Code, Offers},
    log::Log,
};
use super::{
    Ui,
    answer::{Answer, Fields},
    commands,
};

/// One of those ways.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Pane {
    Brief,
    Text,
    Thread,
    Code,
    Log,
}

/// Which draft or handoff is asked for, and the place in it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Which {
    pub id: String,
    pub view: Option<Pane>,
    /// Of the pane. In the brief, of its turns.
    pub page: Option<usize>,
    /// Of the brief itself.
    pub part: Option<usize>,
    /// Of the timeline. The default is its last.
    pub thread: Option<usize>,
    /// The words that are looked for in the work log.
    pub q: Option<String>,
    /// Only the calls that did not succeed.
    pub failed: Option<bool>,
    /// The checkout that the code is for.
    pub cd: Option<String>,
    /// Only what can change is wanted, which no pane does.
    #[serde(default, skip_serializing)]
    pub live: bool,
}

/// The links between the panes.
#[derive(Template)]
#[template(path = "panes/switch.html")]
pub(super) struct Switch {
    /// Each one's name and link, and whether it is the current one.
    panes: Vec<(String, String, bool)>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct File {
    id: Option<String>,
    draft: Option<String>,
    name: String,
    hash: Hash,
}

impl Which {
    /// The link to this place in the page `path`, with one thing changed.
    pub fn link(&self, path: &str, change: impl FnOnce(&mut Self)) -> String {
        let mut changed = self.clone();
        change(&mut changed);
        format!("{path}?{}", serde_urlencoded::to_string(changed).unwrap_or_default())
    }

    /// That link up to the number of a page of the pane.
    pub fn pages(&self, path: &str) -> String {
        self.link(path, |it| it.page = None) + "&page="
    }

    pub fn folder(&self) -> PathBuf {
        folder(self.cd.as_deref().unwrap_or_default())
    }
}

/// A folder as a person types or pastes it. With none typed, the page's own.
pub(super) fn folder(typed: &str) -> PathBuf {
    let typed = typed.trim().trim_matches(['"', '\'']);
    let at_home =
        typed.strip_prefix("~/").zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
    at_home.unwrap_or_else(|| commands::project().join(typed).components().collect())
}

impl Switch {
    /// Between those of `panes` that have a name.
    pub fn new(path: &str, id: &str, current: Pane, panes: &[(Pane, Option<&str>)]) -> Self {
        let here = Which { id: id.into(), ..Which::default() };
        let one = |&(pane, name): &(Pane, Option<&str>)| {
            Some((name?.into(), here.link(path, |it| it.view = Some(pane)), pane == current))
        };
        Self { panes: panes.iter().filter_map(one).collect() }
    }
}

/// The link that downloads `part` of the handoff or the draft `id`, if it is an attachment.
pub(super) fn file_link(is_draft: bool, id: &str, part: &Part) -> Option<String> {
    let (id, draft) = if is_draft { (None, Some(id.into())) } else { (Some(id.into()), None) };
    let query =
        serde_urlencoded::to_string(File { id, draft, name: part.name.clone(), hash: part.hash });
    query.ok().filter(|_| part.name.starts_with(ATTACHMENT)).map(|query| format!("file?{query}"))
}

/// Whatever a file holds, a browser only saves it.
pub(super) async fn download(
    State(ui): State<Ui>,
    Fields(file): Fields<File>,
) -> Answer<impl IntoResponse> {
    let opened = ui.blocking(move |Ui { node, .. }| {
        let luggage = match file.draft {
            Some(draft) => node.drafts().luggage(&draft)?,
            None => node.threads().luggage(&file.id.unwrap_or_default())?,
        };
        let (name, bytes) = luggage.file(&file.name, file.hash)?;
        Ok((name, bytes.metadata()?.len(), bytes))
    });
    let (name, size, bytes) = opened.await?;
    let name = utf8_percent_encode(&name, NON_ALPHANUMERIC);
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".into()),
        (CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}")),
        (
            CONTENT_SECURITY_POLICY,
            "default-src 'none'; frame-ancestors 'none'; sandbox allow-downloads".into(),
        ),
        (CONTENT_LENGTH, size.to_string()),
    ];
    Ok((headers, Body::from_stream(ReaderStream::new(tokio::fs::File::from_std(bytes)))))
}
