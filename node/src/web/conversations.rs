//! Talking to a colleague's agent, and the record of what colleagues have asked ours.
//!
//! A caller's node keeps no conversation, so those that begin here last as long as the page runs.

use askama::Template;
use axum::extract::State;
use hnode_core::{calls::Exchange, people::Person};
use serde::Deserialize;
use tokio::task::AbortHandle;

use super::{
    Ui,
    answer::{Answer, Done, Fields},
    frame::{View, page},
    lock,
    pager::{Asked, Pager},
    people::Choices,
    prose,
    wording::{Moment, Wording},
};
use crate::{Conversation, Error, Remote, Reply, Result};

/// The conversations that began here, oldest first.
#[derive(Default)]
pub(super) struct Talks {
    all: Vec<Talk>,
    /// Grows with each word that comes.
    pub changes: u64,
}

#[derive(Clone, Template)]
#[template(path = "conversation.html")]
struct Talk {
    with: Person,
    conversation: Conversation,
    turns: Vec<Turn>,
    /// Ends the last turn's call.
    call: Option<AbortHandle>,
}

#[derive(Clone)]
struct Turn {
    asked: String,
    heard: String,
    /// None while the answer is coming.
    end: Option<Result<Reply>>,
}

#[derive(Template)]
#[template(path = "conversations.html")]
struct List {
    /// Each one's id, whom it is with, and how it began.
    talks: Vec<(String, Person, String)>,
    exchanges: Vec<Exchange>,
    pager: Pager,
    choices: Choices,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Form {
    /// Empty for a new conversation, which is with `to`.
    id: String,
    to: String,
    text: String,
}

impl Talks {
    fn find(&mut self, id: &str) -> Result<&mut Talk> {
        let found = self.all.iter_mut().find(|it| it.conversation.id() == id);
        found.ok_or_else(|| {
            Error::missing("there is no such conversation; each lasts as long as hnode ui runs")
        })
    }

    /// Changes the last turn of the conversation `id`, unless that has ended.
    fn change(&mut self, id: &str, change: impl FnOnce(&mut Turn)) {
        let last = self.find(id).ok().and_then(|talk| talk.turns.last_mut());
        if let Some(turn) = last.filter(|it| it.end.is_none()) {
            change(turn);
            self.changes += 1;
        }
    }
}

pub(super) async fn list(State(ui): State<Ui>, Fields(asked): Fields<Asked>) -> Answer {
    page(ui, move |Ui { node, talks, .. }| {
        let row = |it: &Talk| {
            Some((it.conversation.id().into(), it.with.clone(), it.turns.first()?.asked.clone()))
        };
        let talks = lock(talks).all.iter().rev().filter_map(row).collect();
        let (exchanges, pager) = Pager::newest("conversations?page=", asked.page, |limit| {
            node.calls().exchanges(limit)
        })?;
        Ok(List { talks, exchanges, pager, choices: Choices::of(node)? })
    })
    .await
}

pub(super) async fn show(State(ui): State<Ui>, Fields(form): Fields<Form>) -> Answer {
    page(ui, move |ui| lock(&ui.talks).find(&form.id).cloned()).await
}

pub(super) async fn ask(State(ui): State<Ui>, Fields(form): Fields<Form>) -> Answer<Done> {
    let Form { mut id, to, text } = form;
    // Refused here, the text is still in its form.
    let checked = ui.clone().blocking(move |ui| Ok(ui.node.check_text(&text).map(|()| text)?));
    let text = checked.await?;
    if id.is_empty() {
        let remote = Remote::to(&ui.node, to.trim()).await?;
        let (conversation, address) = (remote.conversation(), remote.address());
        let with = ui.clone().blocking(move |ui| Ok(ui.node.people().person(address)?)).await?;
        id = conversation.id().into();
        lock(&ui.talks).all.push(Talk { with, conversation, turns: Vec::new(), call: None });
    }
    let (mut talks, shared, done) =
        (lock(&ui.talks), ui.talks.clone(), Done::to(format!("conversation?id={id}")));
    let talk = talks.find(&id)?;
    if talk.is_answering() {
        return Err(Error::usage("the last answer is still coming; wait for it, or stop it").into());
    }
    talk.turns.push(Turn { asked: text.clone(), heard: String::new(), end: None });
    let conversation = talk.conversation.clone();
    let call = tokio::spawn(async move {
        let hear = |piece: &str| lock(&shared).change(&id, |turn| turn.heard.push_str(piece));
        let end = conversation.stream(text, &[], hear).await;
        lock(&shared).change(&id, |turn| turn.end = Some(end));
    });
    talk.call = Some(call.abort_handle());
    Ok(done)
}

pub(super) async fn stop(State(ui): State<Ui>, Fields(form): Fields<Form>) -> Answer<Done> {
    let mut talks = lock(&ui.talks);
    talks.find(&form.id)?.call.take().inspect(|call| call.abort());
    let stopped =
        "you stopped this call. If no agent had answered yet, the text may have gone as a handoff";
    talks.change(&form.id, |turn| turn.end = Some(Err(Error::new("cancelled", stopped))));
    Ok(Done::to(format!("conversation?id={}", talks.find(&form.id)?.conversation.id())))
}

/// In a template, `caller` is a keyword.
fn asker(exchange: &Exchange) -> &Person {
    &exchange.caller
}

impl Talk {
    fn is_answering(&self) -> bool {
        self.turns.last().is_some_and(|it| it.end.is_none())
    }
}

impl View for Talk {
    fn tab(&self) -> &'static str {
        "Agents"
    }
}

impl View for List {
    fn tab(&self) -> &'static str {
        "Agents"
    }
}
