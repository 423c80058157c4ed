//! The page for the person, served on loopback. A GET only looks, and every change is a POST.

mod boards;
mod drafts;
mod frame;
mod gate;
mod handoffs;
mod markdown;
mod pager;
mod people;

use std::{net::Ipv4Addr, sync::Arc};

use axum::{
    Router,
    extract::{DefaultBodyLimit, State},
    http::header::CONTENT_TYPE,
    middleware::from_fn_with_state,
    response::Redirect,
    routing::{get, post},
};
use hnode_core::{Node, handoffs::Threads, os::blocking::Blocking};
use hnode_protocol::brief;
use tokio::net::TcpListener;

use self::{frame::Answer, gate::Gate};
use crate::{Error, Result, error::Kind};

const ICON: &str = include_str!("assets/icon.svg");
const SCRIPT: &str = include_str!("assets/page.js");
const STYLE: &str = concat!(
    include_str!("assets/base.css"),
    include_str!("assets/parts.css"),
    include_str!("assets/lists.css"),
    include_str!("assets/reading.css"),
);

/// One line can be a whole brief, and a form spells a byte in up to three.
const MAX_FORM: usize = 3 * brief::MAX_BYTES;

/// A page that has its port, and answers once it is [run](Site::run).
pub(crate) struct Site {
    node: Node,
    listener: TcpListener,
    gate: Arc<Gate>,
}

impl Site {
    /// Port 0 picks a free one.
    pub async fn bind(node: Node, port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| {
            Error::new("cannot_listen", format!("cannot listen at 127.0.0.1:{port}: {error}"))
                .of(Kind::NoNetwork)
                .next("hnode ui --port 0")
        })?;
        Ok(Self { node, gate: Arc::new(Gate::new(listener.local_addr()?)), listener })
    }

    /// The link that lets one browser in.
    pub fn link(&self) -> String {
        self.gate.link()
    }

    /// Serves, and keeps mail flowing, until the future is dropped.
    pub async fn run(self) -> Result<()> {
        let inbox = format!("{}/inbox", self.gate.base);
        let script = async || ([(CONTENT_TYPE, "text/javascript; charset=utf-8")], SCRIPT);
        let pages = Router::new()
            .route("/page.js", get(script))
            .route("/icon.svg", get(async || ([(CONTENT_TYPE, "image/svg+xml")], ICON)))
            .route("/pulse", get(pulse))
            .route("/drafts", get(drafts::list))
            .route("/draft", get(drafts::show))
            .route("/revise", post(drafts::revise))
            .route("/approve", post(drafts::approve))
            .route("/discard", post(drafts::discard))
            .route("/inbox", get(handoffs::inbox))
            .route("/sent", get(handoffs::sent))
            .route("/handoff", get(handoffs::show))
            .route("/read", post(handoffs::read))
            .route("/say", post(handoffs::say))
            .route("/tasks", get(boards::tasks))
            .route("/agents", get(boards::agents))
            .route("/people", get(people::standings))
            .route("/trust", post(people::trust))
            .route("/invites", get(people::invites).post(people::invite))
            .route("/revoke", post(people::revoke))
            .route("/log", get(people::log));
        let style = async || ([(CONTENT_TYPE, "text/css; charset=utf-8")], STYLE);
        let app = Router::new()
            .nest(&self.gate.base, pages)
            .route(gate::STYLESHEET, get(style))
            .route("/", get(async move || Redirect::to(&inbox)))
            .fallback(async || frame::Problem(Error::missing("there is no such page")))
            .layer(DefaultBodyLimit::max(MAX_FORM))
            .layer(from_fn_with_state(self.gate, gate::guard))
            .with_state(self.node.clone());
        let mailboxes = self.node.mailboxes();
        tokio::select! {
            served = axum::serve(self.listener, app) => Ok(served?),
            Err(error) = mailboxes.keep_up() => Err(error.into()),
        }
    }
}

/// A number that differs once there is something new to show.
async fn pulse(State(node): State<Node>) -> Answer<String> {
    Ok(node.threads().blocking(Threads::overview).await?.commit.to_string())
}
