//! The owner's own agent client as a responder. A conversation is one session of that client.

use std::{path::Path, sync::Arc};

use hnode_protocol::{
    Hash,
    limits::{MIB, RETENTION},
};

use super::{
    about::About,
    reply::Replying,
    responder::{Asked, Responder},
};
use crate::{
    clients::{Agent, Answering, Memory},
    error::Result,
    os::{blocking::Blocking, files, text_file},
    store::{Store, Text},
    text,
};

/// Where clients work as they answer, in the node's folder.
pub(crate) const ANSWERING: &str = "answering";

const SYSTEM: &str = "Another person's agent has sent the fenced message that follows. Answer it in \
    plain text. You have no tools and no files. Say nothing about this machine or its owner.";
const SYSTEM_ABOUT: &str = "A colleague's agent has sent the fenced message that follows, about the \
    project in your working directory. Read the project's files as you need, and answer in plain \
    text. Name files by their paths within the project. You can change nothing and run nothing, \
    and you have no git history. Say nothing about this machine or its owner.";

/// Of a caller's files together. A model's context holds little more.
const SHOWN_BYTES: u64 = MIB / 2;

impl Responder {
    /// Answers with one turn of an agent client that has no shell. It has no files either, except
    /// for the callers that `about` names.
    pub fn agent(agent: Agent, about: Option<About>) -> Result<Self> {
        agent.program()?;
        let mut responder =
            Self::streaming(
                move |asked, reply| async move { Ok(answer(agent, asked, reply).await?) },
            );
        responder.about = about.map(Arc::new);
        Ok(responder)
    }
}

async fn answer(agent: Agent, asked: Asked, reply: Replying) -> Result<()> {
    let (store, about, can_read) = (&reply.store, asked.about.clone(), asked.about.is_some());
    // A session that has read a project is not resumed for a caller who no longer may.
    let scope = format!("{agent} {} {:?}", asked.conversation, about.as_ref().map(|it| &it.folder));
    let id = Hash::of(scope.as_bytes());
    // Two turns at once would fork the session.
    let _turn = files::lock_async(&store.home, &format!("conversation-{id}")).await?;
    let prepared = store.blocking(move |store| {
        let (system, dir) = match about {
            Some(about) => (SYSTEM_ABOUT, about.copy(store)?),
            None => (SYSTEM, files::folder(store.home.join(ANSWERING).join("empty"))?),
        };
        let memory = match asked.can_continue {
            true => Memory::Kept(session(store, id)?),
            false => Memory::None,
        };
        let hidden = store.home.join("keys");
        Ok(Answering { system, input: input(&asked), dir, can_read, hidden, memory })
    });
    let say = |text: &str| reply.say(text);
    let Some(session) = agent.answer(prepared.await?, reply.is_streamed(), say).await? else {
        return Ok(());
    };
    let remembered = store.write_async(move |db| {
        db.run("DELETE FROM conversations WHERE used < ?", [db.now().saturating_sub(RETENTION)])?;
        db.run("REPLACE INTO conversations VALUES (?, ?, ?)", (Text(id), session, db.now()))
    });
    remembered.await.map(drop)
}

fn session(store: &Store, id: Hash) -> Result<Option<String>> {
    let sql = "SELECT session FROM conversations WHERE id = ?";
    store.read(|db| db.one(sql, [Text(id)], |row| row.get(0)))
}

/// The caller's text and its files, each in a fence.
fn input(asked: &Asked) -> String {
    let mut room = SHOWN_BYTES;
    let file = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let content = text_file::read(path, room).ok().filter(|text| !text.contains('\0'));
        room = room.saturating_sub(content.as_ref().map_or(0, |text| text.len() as u64));
        let content = content.as_deref().unwrap_or("(Not shown: it is not text, or is too long.)");
        format!("The attached file {name}:\n\n{content}")
    };
    let texts =
        [asked.text.clone()].into_iter().chain(asked.files.iter().map(AsRef::as_ref).map(file));
    Vec::from_iter(texts.map(|it| text::fence(&asked.caller.to_string(), &it))).join("\n\n")
}
