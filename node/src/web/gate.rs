//! Who gets in.
//!
//! 1. `hnode ui` prints a link with a token, which the first browser to open it trades for a cookie.
//! 2. Every later request needs that cookie and our own `Host`, and must come from our own pages.
//!
//! A browser sends a host's cookies to all of its ports, and counts them as one site. So the pages
//! and the cookie live under a random path, which no other local server can have it ask for.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderValue, Method, StatusCode, header::SET_COOKIE},
    middleware::Next,
    response::{Html, IntoResponse, Response},
};
use hnode_protocol::MessageId;

use super::{answer::Problem, tickets::Tickets};

/// The one path that needs no cookie, so that a refusal can be styled.
pub(super) const STYLESHEET: &str = "/page.css";

const COOKIE: &str = "hnode";
const LOCKED: &str = include_str!("templates/locked.html");
/// Not a redirect: after a link on another site, that would go without the strict cookie.
const ONWARD: &str = "<!doctype html><title>hnode</title><meta name=color-scheme content='light dark'>\
    <meta http-equiv=refresh content='0;url=waiting'>";

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
         img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    // With `no-referrer`, our own forms would send `Origin: null`.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

/// The secrets of one run.
pub(super) struct Gate {
    pub tickets: Tickets,
    host: String,
    session: String,
}

enum Verdict {
    Pass,
    /// The request showed the token of a link, or came back to one.
    Admit,
    Refuse(StatusCode),
}

pub(super) async fn guard(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    let mut response = match gate.judge(&request) {
        // In a task of its own, so that a change is finished even if the browser has moved on.
        Verdict::Pass => {
            let answer = tokio::spawn(next.run(request)).await;
            answer.unwrap_or_else(|error| Problem(error.into()).into_response())
        }
        Verdict::Admit => {
            let cookie = format!(
                "{COOKIE}={}; Path={}/; HttpOnly; SameSite=Strict",
                gate.session, gate.tickets.run.base
            );
            ([(SET_COOKIE, cookie)], Html(ONWARD)).into_response()
        }
        Verdict::Refuse(status) => (status, Html(LOCKED)).into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

impl Gate {
    pub fn new(tickets: Tickets) -> Self {
        Self { host: tickets.run.host(), tickets, session: MessageId::random().to_string() }
    }

    fn judge(&self, request: &Request) -> Verdict {
        let (headers, path) = (request.headers(), request.uri().path());
        let looks = request.method() == Method::GET;
        // A name that an attacker has pointed at 127.0.0.1 shows in `Host`.
        let our_host = headers.get("host").is_some_and(|host| *host == self.host);
        let our_origin = match headers.get("origin") {
            Some(origin) => *origin == format!("http://{}", self.host),
            None => looks,
        };
        if !(our_host && our_origin) {
            return Verdict::Refuse(StatusCode::FORBIDDEN);
        }
        let cookies = headers.get_all("cookie").iter().filter_map(|line| line.to_str().ok());
        let known = cookies
            .flat_map(|line| line.split(';'))
            .filter_map(|cookie| cookie.trim().split_once('='))
            .any(|(name, value)| name == COOKIE && same(value, &self.session));
        if looks && path.strip_prefix(&self.tickets.run.base) == Some("/enter") {
            let token = request.uri().query().and_then(|query| query.strip_prefix("token="));
            if token.is_some_and(|token| self.tickets.spend(token)) || known {
                return Verdict::Admit;
            }
        }
        // A GET from another site has no `Origin`, but the browser says where it is from.
        let site = headers.get("sec-fetch-site");
        if site.is_some_and(|site| site != "same-origin" && site != "none") {
            Verdict::Refuse(StatusCode::FORBIDDEN)
        } else if known || path == STYLESHEET {
            Verdict::Pass
        } else {
            Verdict::Refuse(StatusCode::UNAUTHORIZED)
        }
    }
}

/// Compares in constant time, as BLAKE3's hashes do.
fn same(given: &str, secret: &str) -> bool {
    blake3::hash(given.as_bytes()) == blake3::hash(secret.as_bytes())
}
