//! What all views share: the frame around them, refusals, and the words for states and times.

use askama::Template;
use axum::{
    extract::{FromRequest, Request},
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use hnode_core::{Node, delivery::Me, handoffs::Overview, people::Person, text};
use hnode_protocol::{
    envelope::Part,
    message::ATTACHMENT,
    thread::{Act, Delivery, Work},
};
use serde::de::DeserializeOwned;

use crate::{Error, Result, error::Kind};

/// What a handler gives.
pub(super) type Answer<T = Html<String>> = Result<T, Problem>;

/// A refusal, as a page of its own. The script shows it in the form that caused it instead.
#[derive(Template)]
#[template(path = "problem.html")]
pub(super) struct Problem(pub Error);

/// The fields of a GET's query, or of a POST's form.
pub(super) struct Fields<T>(pub T);

/// The inside of a page.
pub(super) trait View: Template {
    /// The tab that it belongs under.
    const TAB: &'static str;

    /// The same, for a view that can be under several.
    fn tab(&self) -> &'static str {
        Self::TAB
    }
}

#[derive(Template)]
#[template(path = "frame.html")]
struct Frame {
    tabs: [Tab; 6],
    title: &'static str,
    commit: u64,
    me: Me,
    view: String,
}

struct Tab {
    name: &'static str,
    count: usize,
    current: bool,
}

/// Builds a view off the async threads, and frames it.
pub(super) async fn page<V: View>(
    node: Node,
    view: impl FnOnce(&Node) -> hnode_core::error::Result<V> + Send + 'static,
) -> Answer {
    let framed = tokio::task::spawn_blocking(move || {
        // Read first, so that a change during the view's own reads leaves the page looking stale.
        let Overview { commit, inbox, sent, requests } = node.threads().overview()?;
        let view = view(&node)?;
        let tabs = [
            ("Inbox", inbox),
            ("Drafts", node.drafts().count()?),
            ("Sent", sent),
            ("Tasks", 0),
            ("Agents", 0),
            ("People", requests),
        ]
        .map(|(name, count)| Tab { name, count, current: name == view.tab() });
        html(&Frame {
            tabs,
            title: view.tab(),
            commit,
            me: node.mailboxes().me()?,
            view: view.render()?,
        })
    });
    Ok(framed.await.map_err(Error::from)??)
}

/// Templates escape markup. Hidden characters are spelled out here, where no field can be missed.
fn html(page: &impl Template) -> Result<Html<String>> {
    Ok(Html(text::terminal(&page.render()?.replace("\r\n", "\n")).into_owned()))
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Fields<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        match axum::Form::from_request(request, state).await {
            Ok(axum::Form(fields)) => Ok(Self(fields)),
            Err(why) => Err(Problem(Error::usage(why.body_text()))),
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<hnode_core::error::Error> for Problem {
    fn from(error: hnode_core::error::Error) -> Self {
        Self(error.into())
    }
}

impl From<askama::Error> for Error {
    fn from(error: askama::Error) -> Self {
        Self::new("internal", error).of(Kind::Internal)
    }
}

impl Problem {
    fn error(&self) -> &Error {
        &self.0
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = match self.0.kind {
            Kind::Usage => StatusCode::BAD_REQUEST,
            Kind::Missing => StatusCode::NOT_FOUND,
            Kind::DraftChanged | Kind::AlreadySent => StatusCode::CONFLICT,
            Kind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        (status, html(&self).map_err(|error| error.message)).into_response()
    }
}

/// A value in the words that the page has for it.
pub(super) trait Wording {
    fn wording(&self) -> String;
}

/// Unix seconds.
pub(super) trait Moment {
    /// An element that the script rewrites in the person's own time.
    fn element(&self) -> String;
}

impl Moment for u64 {
    fn element(&self) -> String {
        format!("<time data-at=\"{self}\">{}</time>", text::date(*self))
    }
}

impl Wording for usize {
    fn wording(&self) -> String {
        indicatif::HumanCount(*self as u64).to_string()
    }
}

impl Wording for Part {
    fn wording(&self) -> String {
        let name = self.name.strip_prefix(ATTACHMENT).unwrap_or(&self.name);
        format!("{} ({})", text::line(name), text::size(self.size))
    }
}

impl Wording for Work {
    fn wording(&self) -> String {
        match self {
            Self::Offered => "Offered",
            Self::InProgress => "In progress",
            Self::NeedReview => "Needs review",
            Self::Blocked => "Blocked",
            Self::Declined => "Declined",
            Self::Withdrawn => "Withdrawn",
            Self::Done => "Done",
        }
        .into()
    }
}

impl Wording for Delivery {
    fn wording(&self) -> String {
        match self {
            Self::Queued => "Queued",
            Self::Stored => "On its way",
            Self::Expired => "Expired",
            Self::Held => "Held for admission",
            Self::Delivered => "Delivered",
            Self::Read => "Read",
        }
        .into()
    }
}

impl Wording for Act {
    fn wording(&self) -> String {
        match self {
            Self::Accept => "accepted",
            Self::Decline => "declined",
            Self::Question => "asked",
            Self::Answer => "answered",
            Self::NeedReview => "asked for a review",
            Self::Blocked => "reported a blocker",
            Self::Done => "marked it done",
            Self::Withdraw => "withdrew it",
        }
        .into()
    }
}

impl Wording for Person {
    /// Our name for it, or else the start of the address. Never the name that it only claims.
    fn wording(&self) -> String {
        let short = self.address.address().map(|address| address.short());
        self.called().map(String::from).or(short).unwrap_or_else(|| self.address.to_string())
    }
}
