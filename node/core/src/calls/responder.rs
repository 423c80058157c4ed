//! What answers a contact's call. It starts only with a value that the trust table has made.

use std::{fmt, panic::AssertUnwindSafe, path::PathBuf, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use hnode_keys::Address;
use hnode_protocol::{
    Hash,
    live::{MAX_TEXT, Refusal},
    trust::MayRespond,
};
use tokio::{process::Command, time::timeout};

use super::{
    about::About,
    files::{Attachment, call_folder},
    reply::Replying,
};
use crate::{
    error::{CallError, Result},
    os::{
        SHELL, blocking, files,
        process::{self, Limits},
        program_at,
    },
    text,
};

/// A responder's failure, which goes to the log.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

type Handler = dyn Fn(Asked, Replying) -> BoxFuture<'static, Result<(), Failure>> + Send + Sync;

/// What answers the `input()` calls of contacts. Nobody else's text ever reaches it.
#[derive(Clone)]
pub struct Responder {
    handler: Arc<Handler>,
    pub(super) about: Option<Arc<About>>,
}

/// A contact's call.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Asked {
    /// Its verified address.
    pub caller: Address,
    /// The same for all calls of one conversation, and for no other caller's. A call from an older
    /// release, or from ConnectOnion's SDK, has one of its own.
    pub conversation: Hash,
    /// Its words, which are another party's text.
    pub text: String,
    /// The files that came with it. They are deleted when the call ends.
    pub files: Vec<PathBuf>,
    /// The same message as JSON, if it came through an A2A gateway. Otherwise empty.
    pub data: String,
    /// Whether a later call can continue it.
    pub(super) can_continue: bool,
    /// The folder that it may ask about. Such a call is on record.
    pub(super) about: Option<Arc<About>>,
}

impl Asked {
    /// A call that stands alone.
    pub(super) fn once(caller: Address, text: String) -> Self {
        let (conversation, (files, data)) =
            (Hash::of(&hnode_keys::random::<32>()), Default::default());
        Self { caller, conversation, text, files, data, can_continue: false, about: None }
    }
}

impl Responder {
    /// Answers with an async function of the caller's verified address and its text.
    pub fn new<F>(handler: impl Fn(Address, String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, Failure>> + Send + 'static,
    {
        Self::streaming(move |asked, reply| {
            handler(asked.caller, asked.text).map(move |text| text.map(|text| reply.say(&text)))
        })
    }

    /// Answers with an async function that adds to its reply as it goes.
    pub fn streaming<F>(handler: impl Fn(Asked, Replying) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        Self { handler: Arc::new(move |asked, reply| handler(asked, reply).boxed()), about: None }
    }

    /// Answers with what the owner's shell command prints when given the text on stdin. The text
    /// never becomes part of the command.
    pub fn command(line: &str) -> Result<Self> {
        // A typo would otherwise show only when the first caller is told of a failure.
        let program = SHELL.split(line).and_then(|words| words.into_iter().next());
        let (program, shell) = program.zip(process::shell(line)).ok_or(CallError::BadResponder)?;
        let marks = SHELL.pick("/._- ", r"/._- \:");
        let is_path = program.contains(std::path::is_separator)
            && program.chars().all(|c| c.is_alphanumeric() || marks.contains(c));
        if is_path && program_at(program.as_ref()).is_none() {
            return Err(CallError::NoResponder(program).into());
        }
        Ok(Self::streaming(move |asked, reply| run_command(shell(), asked, reply)))
    }

    pub(super) async fn respond(
        &self,
        _: MayRespond,
        asked: Asked,
        reply: Replying,
        time: Duration,
    ) -> Result<(), Refusal> {
        let caller = asked.caller;
        let work = AssertUnwindSafe(async { (self.handler)(asked, reply).await }).catch_unwind();
        let ended = timeout(time, work).await.map_err(|_| Refusal::TimedOut)?;
        ended.map_err(|_| Refusal::Failed)?.map_err(|error| {
            tracing::warn!(%caller, "the responder failed: {}", text::terminal(&error.to_string()));
            Refusal::Failed
        })
    }
}

impl fmt::Debug for Responder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Responder(..)")
    }
}

async fn run_command(mut command: Command, asked: Asked, reply: Replying) -> Result<(), Failure> {
    // Both are always set: with an unset one, `"$HNODE_FILES"/*` would be the whole disk.
    let empty;
    let incoming = match asked.files.first().and_then(|it| it.parent()) {
        Some(folder) => folder,
        None => {
            empty = call_folder(&reply.store, "tmp").await?;
            empty.path()
        }
    };
    let outgoing = call_folder(&reply.store, "tmp").await?;
    command
        .env("HNODE_CALLER", asked.caller.to_string())
        .env("HNODE_CONVERSATION", asked.conversation.to_string())
        .env("HNODE_FILES", incoming)
        .env("HNODE_REPLY_FILES", outgoing.path());
    let (mut decoder, mut read) = (encoding_rs::UTF_8.new_decoder_without_bom_handling(), 0);
    let mut say = |stdout: &[u8], is_last| {
        let new = &stdout[std::mem::replace(&mut read, stdout.len())..];
        let room = decoder.max_utf8_buffer_length(new.len()).unwrap_or_default();
        let mut text = String::with_capacity(room);
        let _ = decoder.decode_to_string(new, &mut text, is_last);
        reply.say(&text);
    };
    // `respond` keeps the time, and dropping this future kills the process group.
    let limits = Limits { time: Duration::MAX, output: MAX_TEXT + 1 };
    let input = asked.text.as_bytes();
    let done = process::run_watched(command, input, limits, |stdout| say(stdout, false)).await?;
    if let Some(status) = done.status.filter(|status| !status.success()) {
        return Err(format!("{status}: {}", text::line(&done.stderr.text())).into());
    }
    say(&done.stdout.bytes, true);
    let folder = outgoing.path().to_owned();
    let mut made = blocking::run(move || Ok(Vec::from_iter(files::entries(&folder)))).await?;
    made.sort();
    for path in made {
        reply.attach(Attachment::Path(path)).await?;
    }
    Ok(())
}
