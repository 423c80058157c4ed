//! Calls that continue each other, and responders that reply as they go.

use std::path::{Path, PathBuf};

use hnode_core::calls::{self as core, Asked, Attachment, Input, Piece, new_conversation};

use super::calls::{Remote, Reply, Responder};
use crate::Result;

/// Calls to one node that belong together. Its responder can tell them from all others.
///
/// ```no_run
/// # async fn ask() -> hnode::Result<()> {
/// let talk = hnode::connect("reviewer").await?.conversation();
/// talk.input("Read this patch.", &["fix.patch".into()]).await?;
/// talk.stream("Is it safe to merge?", &[], |text| print!("{text}")).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Conversation {
    remote: Remote,
    id: String,
    is_resumed: bool,
}

/// Where a [streaming](Responder::streaming) responder puts its reply.
#[derive(Debug, Clone)]
pub struct Replying(core::Replying);

impl Remote {
    /// Begins a conversation. A node that is too old for one answers each text by itself, and
    /// [`Reply::conversation`] is then `None`.
    pub fn conversation(&self) -> Conversation {
        Conversation { remote: self.clone(), id: new_conversation(), is_resumed: false }
    }

    /// Goes on with the conversation `id`, or begins one under that name. A node that is too old
    /// for that is sent nothing, and each call fails with `peer_too_old`.
    pub fn resume(&self, id: impl Into<String>) -> Conversation {
        Conversation { remote: self.clone(), id: id.into(), is_resumed: true }
    }
}

impl Conversation {
    /// What [`Remote::resume`] takes.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Like [`Remote::input`], with up to 32 `files` of 64 MiB together. Dropping the future cancels
    /// the call, and stops its responder.
    pub async fn input(&self, text: impl Into<String>, files: &[PathBuf]) -> Result<Reply> {
        self.remote.converse(self.call(text.into(), files), None).await
    }

    /// The same, and gives `hear` the reply's text as it comes. After an error, what was heard is
    /// only the start of a reply.
    pub async fn stream(
        &self,
        text: impl Into<String>,
        files: &[PathBuf],
        mut hear: impl FnMut(&str) + Send,
    ) -> Result<Reply> {
        let mut listener = |piece| {
            if let Piece::Text(text) = piece {
                hear(&text);
            }
        };
        self.remote.converse(self.call(text.into(), files), Some(&mut listener)).await
    }

    fn call(&self, text: String, files: &[PathBuf]) -> Input {
        let attach = files.iter().cloned().map(Attachment::Path).collect();
        let (conversation, must_continue) = (self.id.clone(), self.is_resumed);
        Input { text, conversation, must_continue, attach, ..Input::default() }
    }
}

impl Responder {
    /// Like [`Responder::new`], for a function that is told the conversation and its files, and
    /// that adds to its reply as it goes.
    pub fn streaming<F>(handler: impl Fn(Asked, Replying) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        Self(core::Responder::streaming(move |asked, reply| {
            let done = handler(asked, Replying(reply));
            async { Ok(done.await?) }
        }))
    }
}

impl Replying {
    /// Adds text. It leaves once the secret check knows that no secret begins in it.
    pub fn say(&self, text: &str) {
        self.0.say(text);
    }

    /// Adds a copy of a file.
    pub async fn attach(&self, file: impl AsRef<Path>) -> Result<()> {
        Ok(self.0.attach(Attachment::Path(file.as_ref().into())).await?)
    }
}
