//! What a handler takes and gives: a form's fields, a refusal, and word of what was done.

use askama::Template;
use axum::{
    extract::{FromRequest, Request, rejection::FormRejection},
    http::StatusCode,
    response::{Html, IntoResponse, Redirect, Response},
};
use hnode_core::{error::Warning, text};
use serde::de::DeserializeOwned;

use super::commands;
use crate::{Error, Result, advice, error::Kind};

/// What a handler gives.
pub(super) type Answer<T = Html<String>> = Result<T, Problem>;

/// A refusal, as a page of its own. The script shows it in the form that caused it instead.
#[derive(Template)]
#[template(path = "problem.html")]
pub(super) struct Problem(pub Error);

/// The fields of a GET's query, or of a POST's form.
pub(super) struct Fields<T>(pub T);

/// A change that was made. With nothing to tell, it is a redirect; the script shows the rest on
/// whichever page comes next.
#[derive(Default, Template)]
#[template(path = "done.html")]
pub(super) struct Done {
    /// The page that shows the change.
    to: String,
    /// Sentences, each perhaps with a command to copy.
    said: Vec<(String, String)>,
    warnings: Vec<String>,
}

impl Done {
    pub fn to(page: impl Into<String>) -> Self {
        Self { to: page.into(), ..Self::default() }
    }

    pub fn say(self, words: impl Into<String>) -> Self {
        self.give(words, String::new())
    }

    pub fn give(mut self, words: impl Into<String>, command: String) -> Self {
        self.said.push((words.into(), command));
        self
    }

    pub fn warn(mut self, warnings: &[Warning]) -> Self {
        self.warnings.extend(advice::warnings(warnings));
        self
    }
}

/// Templates escape markup. Hidden characters are spelled out here, where no field can be missed.
pub(super) fn html(page: &impl Template) -> Result<Html<String>> {
    Ok(Html(text::terminal(&page.render()?.replace("\r\n", "\n")).into_owned()))
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Fields<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        let why = match axum::Form::from_request(request, state).await {
            Ok(axum::Form(fields)) => return Ok(Self(fields)),
            Err(FormRejection::BytesRejection(_)) => {
                "that is more than the page takes at once".into()
            }
            Err(why) => match why.body_text().split(": ").collect::<Vec<_>>()[..] {
                [_, field, _, ..] => {
                    format!("the value of \"{field}\" is not one that this page takes")
                }
                _ => "something that this page needs was left out".into(),
            },
        };
        Err(Problem(Error::usage(why)))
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

    /// The page has its own way to list, redact and allow.
    fn next(&self) -> Option<String> {
        let next = self.0.next.as_deref().filter(|_| self.0.kind != Kind::Missing);
        next.filter(|_| !self.0.fields.contains_key("findings")).and_then(commands::suggested)
    }

    /// Whether what was asked for rests on an older form of the page.
    fn is_stale(&self) -> bool {
        matches!(self.0.kind, Kind::DraftChanged | Kind::Stale)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = match self.0.kind {
            _ if self.is_stale() => StatusCode::CONFLICT,
            Kind::Usage => StatusCode::BAD_REQUEST,
            Kind::Missing => StatusCode::NOT_FOUND,
            Kind::AlreadySent => StatusCode::CONFLICT,
            Kind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        (status, html(&self).map_err(|error| error.message)).into_response()
    }
}

impl IntoResponse for Done {
    fn into_response(self) -> Response {
        match self.said.is_empty() && self.warnings.is_empty() {
            true => Redirect::to(&self.to).into_response(),
            false => html(&self).map_err(Problem).into_response(),
        }
    }
}
