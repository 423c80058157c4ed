//! The frame around every view, and the pulse by which the script knows that a view is stale.

use askama::Template;
use axum::extract::State;
use hnode_core::{delivery::Me, handoffs::Overview};
use hnode_protocol::Hash;

use super::{
    Ui,
    answer::{Answer, html},
    lock, waiting,
    wording::Wording,
};
use crate::{Error, Result};

/// The inside of a page.
pub(super) trait View: Template {
    /// The tab that it belongs under.
    fn tab(&self) -> &'static str;

    /// What the browser calls it.
    fn title(&self) -> String {
        self.tab().into()
    }
}

#[derive(Template)]
#[template(path = "frame.html")]
struct Frame {
    tabs: [Tab; 7],
    title: String,
    pulse: String,
    me: Me,
    outages: Vec<String>,
    view: String,
}

struct Tab {
    name: &'static str,
    count: usize,
    current: bool,
}

/// Builds a view off the async threads, and frames it.
pub(super) async fn page<V: View>(
    ui: Ui,
    view: impl FnOnce(&Ui) -> Result<V> + Send + 'static,
) -> Answer {
    ui.blocking(|ui| {
        // Read first, so that a change during the view's own reads leaves the page looking stale.
        let (node, pulse) = (&ui.node, ui.pulse()?);
        let (view, Overview { inbox, sent, requests }) = (view(ui)?, node.threads().overview()?);
        let drafts = node.drafts().count()?;
        let tabs = [
            ("Waiting", waiting::count(node)? + drafts + requests),
            ("Inbox", inbox),
            ("Sent", sent),
            ("Drafts", drafts),
            ("Tasks", 0),
            ("Agents", 0),
            ("People", requests),
        ]
        .map(|(name, count)| Tab { name, count, current: name == view.tab() });
        let (me, outages) = (node.mailboxes().me()?, node.mailboxes().outages());
        html(&Frame { tabs, title: view.title(), pulse, me, outages, view: view.render()? })
    })
    .await
}

pub(super) async fn pulse(State(ui): State<Ui>) -> Answer<String> {
    ui.blocking(Ui::pulse).await
}

impl Ui {
    /// Runs `work` on a thread that may block.
    pub(super) async fn blocking<T: Send + 'static>(
        self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Answer<T> {
        Ok(tokio::task::spawn_blocking(move || work(&self)).await.map_err(Error::from)??)
    }

    /// A word that differs once there is something new to show.
    fn pulse(&self) -> Result<String> {
        let (mailboxes, talked) = (self.node.mailboxes(), lock(&self.talks).changes);
        let state =
            (self.node.threads().last_change()?, mailboxes.me()?, mailboxes.outages(), talked);
        Ok(Hash::of(&serde_json::to_vec(&state)?).to_string())
    }
}
