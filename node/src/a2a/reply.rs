//! A local agent's events as the reply to a call: as they are for a gateway, and as text and files
//! for any other caller.

use a2a::{Part, PartContent, StreamResponse, TaskState};
use hnode_core::{
    calls::{Failure, Replying},
    text,
};
use hnode_protocol::Hash;

use super::{EVENTS_FOLLOW, parts, take_files, words};

/// No secret that two chunks of a file share is longer.
const FILE_END: usize = 8 << 10;

/// One reply that is being made.
pub(super) struct Reply {
    out: Replying,
    /// Whether the caller is a gateway, which wants the events themselves.
    is_a2a: bool,
    has_said: bool,
}

impl Reply {
    pub fn begin(out: Replying, is_a2a: bool) -> Self {
        if is_a2a {
            out.data(EVENTS_FOLLOW.into());
        }
        Self { out, is_a2a, has_said: false }
    }

    /// Adds an event that tells of this `state`, and perhaps `is_last`.
    pub async fn add(
        &mut self,
        mut event: StreamResponse,
        state: &TaskState,
        is_last: bool,
    ) -> Result<(), Failure> {
        match &mut event {
            StreamResponse::Task(task) => task.history = None,
            // How the work is going is no part of an answer in text.
            StreamResponse::StatusUpdate(_) if !self.is_a2a && !is_last => return Ok(()),
            _ => {}
        }
        check_in_strands(&event, &self.out);
        if !self.is_a2a {
            self.say(&mut event, state)?;
        }
        for file in take_files(parts(&mut event)) {
            self.out.attach(file).await?;
        }
        if self.is_a2a {
            self.out.data(serde_json::to_string(&event)?);
        }
        Ok(())
    }

    /// Adds an event's words, unless they tell why its task has failed.
    fn say(&mut self, event: &mut StreamResponse, state: &TaskState) -> Result<(), Failure> {
        let is_chunk =
            matches!(event, StreamResponse::ArtifactUpdate(it) if it.append == Some(true));
        let said = words(parts(event).into_iter().map(|part| &*part), "");
        if state.is_terminal() && *state != TaskState::Completed {
            return Err(format!("its task ended as {state:?}: {}", text::line(&said)).into());
        }
        if !said.is_empty() {
            let is_apart = std::mem::replace(&mut self.has_said, true) && !is_chunk;
            self.out.say(&[if is_apart { "\n" } else { "" }, &said].concat());
        }
        Ok(())
    }
}

/// Has the secret check read each artifact as the text that a client makes of its chunks, and the
/// messages that follow each other as one more.
fn check_in_strands(event: &StreamResponse, reply: &Replying) {
    let (artifacts, is_more, is_whole, message) = match event {
        StreamResponse::Task(it) => {
            (it.artifacts.as_deref().unwrap_or_default(), false, false, it.status.message.as_ref())
        }
        StreamResponse::ArtifactUpdate(it) => (
            std::slice::from_ref(&it.artifact),
            it.append == Some(true),
            it.last_chunk == Some(true),
            None,
        ),
        StreamResponse::StatusUpdate(it) => (&[][..], false, false, it.status.message.as_ref()),
        StreamResponse::Message(message) => (&[][..], false, false, Some(message)),
    };
    let add = |name: &str, parts: &[Part]| {
        for part in parts {
            match &part.content {
                // A file is checked by itself. Only its ends can hold half of a secret.
                PartContent::Raw(bytes) if bytes.len() > 2 * FILE_END => {
                    let ends =
                        [&bytes[..FILE_END], b"\n", &bytes[bytes.len() - FILE_END..]].concat();
                    reply.strand(name, &String::from_utf8_lossy(&ends));
                }
                PartContent::Raw(bytes) => reply.strand(name, &String::from_utf8_lossy(bytes)),
                _ => reply.strand(name, &words([part], "")),
            }
        }
    };
    for artifact in artifacts {
        let name = Hash::of(artifact.artifact_id.as_bytes()).to_string();
        // The last word of a message must not hold up all the artifacts behind it.
        reply.strand("", "\n");
        reply.strand(&name, if is_more { "" } else { "\n" });
        add(&name, &artifact.parts);
        reply.strand(&name, if is_whole { "\n" } else { "" });
    }
    message.into_iter().for_each(|message| add("", &message.parts));
}
