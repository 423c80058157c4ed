//! The page for the person, served on loopback. A GET only looks, and every change is a POST.

mod agents;
mod answer;
mod commands;
mod conversations;
mod draft;
mod frame;
mod gate;
mod handoff;
mod lists;
mod pager;
mod panes;
mod people;
mod prose;
mod tasks;
mod tickets;
mod waiting;
mod wording;

use std::{
    net::{Ipv4Addr, TcpListener},
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::header::{CACHE_CONTROL, CONTENT_TYPE},
    middleware::from_fn_with_state,
    response::Redirect,
    routing::{get, post},
};
use hnode_core::Node;
use hnode_protocol::brief;

pub(crate) use self::tickets::rejoin;
use self::{answer::Problem, gate::Gate, tickets::Tickets};
use crate::{Error, Result, error::Kind, lock::lock};

const SCRIPT: &str = "text/javascript; charset=utf-8";
/// Each file's path, type and text. The path above them is new in each run, so a browser may keep them.
const ASSETS: [(&str, &str, &str); 7] = [
    ("/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
    ("/page.js", SCRIPT, include_str!("assets/page.js")),
    ("/dom.js", SCRIPT, include_str!("assets/dom.js")),
    ("/editor.js", SCRIPT, include_str!("assets/editor.js")),
    ("/forms.js", SCRIPT, include_str!("assets/forms.js")),
    ("/live.js", SCRIPT, include_str!("assets/live.js")),
    ("/typed.js", SCRIPT, include_str!("assets/typed.js")),
];
const STYLE: &str = concat!(
    include_str!("assets/base.css"),
    include_str!("assets/parts.css"),
    include_str!("assets/lists.css"),
    include_str!("assets/reading.css"),
    include_str!("assets/draft.css"),
    include_str!("assets/code.css"),
);

/// One line can be a whole brief, and a form spells a byte in up to three.
const MAX_FORM: usize = 3 * brief::MAX_BYTES;

/// A page that has its port, and answers once it is [run](Site::run).
pub(crate) struct Site {
    node: Node,
    listener: TcpListener,
    gate: Arc<Gate>,
}

/// The node, and what is kept for as long as the page runs.
#[derive(Clone)]
struct Ui {
    node: Node,
    histories: Arc<Mutex<draft::Histories>>,
    talks: Arc<Mutex<conversations::Talks>>,
}

impl Site {
    /// Port 0 picks a free one.
    pub fn bind(node: Node, port: u16, by_agent: bool) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
            Error::new("cannot_listen", format!("cannot listen at 127.0.0.1:{port}: {error}"))
                .of(Kind::NoNetwork)
                .next("hnode ui --port 0")
        })?;
        listener.set_nonblocking(true)?;
        let gate = Gate::new(Tickets::begin(&node, listener.local_addr()?.port(), by_agent)?);
        commands::settle(&node, &gate.tickets.run)?;
        Ok(Self { node, gate: Arc::new(gate), listener })
    }

    /// A link that lets one browser in.
    pub fn link(&self) -> Result<String> {
        self.gate.tickets.link()
    }

    /// Serves, and keeps mail flowing, until the future is dropped.
    pub async fn run(self) -> Result<()> {
        let base = self.gate.tickets.run.base.clone();
        let first = format!("{base}/waiting");
        let first = get(async move || Redirect::to(&first));
        let style = async || ([(CONTENT_TYPE, "text/css; charset=utf-8")], STYLE);
        let (histories, talks): (Arc<Mutex<_>>, _) = Default::default();
        let _forgets = draft::Forgets(histories.clone());
        let app = Router::new()
            .nest(&base, pages())
            .route(gate::STYLESHEET, get(style))
            .route("/", first.clone())
            .route(&format!("{base}/"), first)
            .fallback(async || Problem(Error::missing("there is no such page")))
            .layer(DefaultBodyLimit::max(MAX_FORM))
            .layer(from_fn_with_state(self.gate, gate::guard))
            .with_state(Ui { node: self.node.clone(), histories, talks });
        let mailboxes = self.node.mailboxes();
        tokio::select! {
            served = axum::serve(tokio::net::TcpListener::from_std(self.listener)?, app) => Ok(served?),
            Err(error) = mailboxes.keep_up() => Err(error.into()),
        }
    }
}

fn pages() -> Router<Ui> {
    let assets = ASSETS.into_iter().fold(Router::new(), |router, (path, kind, text)| {
        let headers = [(CONTENT_TYPE, kind), (CACHE_CONTROL, "private, max-age=86400")];
        router.route(path, get(async move || (headers, text)))
    });
    assets
        .route("/pulse", get(frame::pulse))
        .route("/waiting", get(waiting::show))
        .route("/inbox", get(lists::inbox))
        .route("/sent", get(lists::sent))
        .route("/search", get(lists::all))
        .route("/handoff", get(handoff::show))
        .route("/read", post(handoff::read))
        .route("/say", post(handoff::say))
        .route("/forward", post(handoff::forward))
        .route("/reopen", post(handoff::reopen))
        .route("/resend", post(handoff::resend))
        .route("/apply", post(handoff::apply))
        .route("/delete", post(handoff::delete))
        .route("/file", get(panes::download))
        .route("/drafts", get(draft::list))
        .route("/new", get(draft::blank).post(draft::create))
        .route("/draft", get(draft::show))
        .route("/revise", post(draft::revise))
        .route("/approve", post(draft::approve))
        .route("/discard", post(draft::discard))
        .route("/tasks", get(tasks::board).post(tasks::add))
        .route("/task", post(tasks::change))
        .route("/agents", get(agents::list))
        .route("/takeover", post(agents::take_over))
        .route("/conversations", get(conversations::list).post(conversations::ask))
        .route("/conversation", get(conversations::show))
        .route("/stop", post(conversations::stop))
        .route("/people", get(people::standings))
        .route("/trust", post(people::trust))
        .route("/name", post(people::name))
        .route("/log", get(people::log))
        .route("/invites", get(people::invites).post(people::invite))
        .route("/revoke", post(people::revoke))
        .route("/join", post(people::join))
        .route("/teams", get(people::teams).post(people::change_team))
        .route("/machines", get(people::machines).post(people::change_machines))
}
