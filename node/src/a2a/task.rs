//! One message to the gateway as a call, and its reply as the events of a task.

use std::{
    collections::{HashMap, VecDeque},
    path::PathBuf,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use a2a::{
    A2AError, Artifact, Message, Part, Role, StreamResponse, Task, TaskArtifactUpdateEvent,
    TaskState, TaskStatus, TaskStatusUpdateEvent, new_artifact_id,
};
use a2a_server::{AgentExecutor, ExecutorContext};
use futures::{
    FutureExt, StreamExt,
    channel::mpsc::{UnboundedSender, unbounded},
    stream::{self, BoxStream},
};
use hnode_core::{
    calls::{Input, Piece},
    error::{At, CallError, Error as Cause},
};
use hnode_protocol::live::Refusal;
use serde_json::json;
use tokio::{sync::oneshot, time::sleep};

use super::{EVENTS_FOLLOW, file_part, parts, raw, take_files, words};
use crate::{Error, Remote, Result, lock::lock};

/// An agent may answer with a message and no task. One that has not by now is shown as working.
const UNDECIDED: Duration = Duration::from_secs(1);

/// The server drops a client that is 32 events behind, so a burst is spread out.
const PACE: Duration = Duration::from_millis(2);

type Events = BoxStream<'static, Result<StreamResponse, A2AError>>;

/// The calls under way, each with what cancels it when dropped.
#[derive(Clone)]
pub(super) struct Tasks {
    remote: Remote,
    running: Arc<Mutex<HashMap<String, oneshot::Sender<()>>>>,
}

/// Turns the pieces of one reply into events.
struct Progress {
    /// As it is before the reply.
    task: Task,
    out: UnboundedSender<StreamResponse>,
    has_task: bool,
    /// Whether the other side sends events of its own.
    is_a2a: bool,
    /// The files that those events are yet to claim.
    files: VecDeque<PathBuf>,
    /// The artifact that takes any other responder's text.
    text: Option<String>,
}

impl Tasks {
    pub fn new(remote: Remote) -> Self {
        Self { remote, running: Arc::default() }
    }

    /// Ends each call, and tells its client.
    pub fn fail_all(&self) {
        self.running().drain().for_each(|(_, call)| _ = call.send(()));
    }

    async fn call(&self, mut message: Message, progress: &mut Progress) -> Result<(), Cause> {
        let (text, attach) = (words(&message.parts, "\n"), take_files(&mut message.parts));
        message.task_id = Some(progress.task.id.clone());
        let (conversation, data) = (progress.task.context_id.clone(), json!(message).to_string());
        let input = Input { text, conversation, attach, data, must_continue: false };
        let (heard, mut pieces) = unbounded();
        let mut call = pin!(async move {
            self.remote
                .inner
                .converse(input, Some(&mut |piece| drop(heard.unbounded_send(piece))))
                .await
        });
        let (mut undecided, mut reply) = (pin!(sleep(UNDECIDED)), None);
        loop {
            tokio::select! {
                biased;
                piece = pieces.next() => match piece {
                    Some(piece) => progress.take(piece).await?,
                    None => break,
                },
                ended = &mut call, if reply.is_none() => reply = Some(ended),
                () = &mut undecided, if !progress.has_task => progress.begin(),
            }
        }
        match reply.transpose()?.map(|outcome| self.remote.reply(outcome)) {
            Some(mailed) if mailed.id.is_some() => {
                progress.end(TaskState::Completed, Some(mailed.text))
            }
            _ if progress.is_a2a => {}
            _ => progress.end(TaskState::Completed, None),
        }
        Ok(())
    }

    fn running(&self) -> MutexGuard<'_, HashMap<String, oneshot::Sender<()>>> {
        lock(&self.running)
    }
}

impl AgentExecutor for Tasks {
    fn execute(&self, context: ExecutorContext) -> Events {
        let (id, context_id) = context.task_info();
        let Some(message) = context.message else { return stream::empty().boxed() };
        let (artifacts, history) =
            context.stored_task.map(|it| (it.artifacts, it.history)).unwrap_or_default();
        let mut history = history.unwrap_or_default();
        history.extend((history.last() != Some(&message)).then(|| message.clone()));
        let status = TaskStatus { state: TaskState::Working, message: None, timestamp: None };
        let task =
            Task { id, context_id, status, artifacts, history: Some(history), metadata: None };
        let ((out, events), (cancel, cancelled)) = (unbounded(), oneshot::channel());
        self.running().insert(task.id.clone(), cancel);
        let files = VecDeque::new();
        let mut progress =
            Progress { task, out, has_task: false, is_a2a: false, files, text: None };
        let tasks = self.clone();
        tokio::spawn(async move {
            let outcome = tokio::select! {
                outcome = tasks.call(message, &mut progress) => outcome.map_err(|cause| (state_after(&cause), cause.into())),
                ended = cancelled => ended.map_or(Ok(()), |()| Err((TaskState::Failed, Error::new("cancelled", "the gateway was stopped")))),
            };
            if let Err((state, Error { code, message, .. })) = outcome {
                progress.end(state, Some(format!("hnode: {message} ({code})")));
            }
            tasks.running().remove(&progress.task.id);
        });
        events.then(async |event| sleep(PACE).map(|()| Ok(event)).await).boxed()
    }

    fn cancel(&self, context: ExecutorContext) -> Events {
        self.running().remove(&context.task_id);
        let (task_id, context_id) = context.task_info();
        let status = TaskStatus { state: TaskState::Canceled, message: None, timestamp: None };
        let update = TaskStatusUpdateEvent { task_id, context_id, status, metadata: None };
        stream::iter([Ok(StreamResponse::StatusUpdate(update))]).boxed()
    }
}

impl Progress {
    async fn take(&mut self, piece: Piece<PathBuf>) -> Result<(), Cause> {
        match piece {
            Piece::Data(json) if json == EVENTS_FOLLOW => self.is_a2a = true,
            Piece::Data(json) => {
                let mut event = serde_json::from_str(&json)?;
                for (_, bytes) in Vec::from_iter(raw(parts(&mut event))) {
                    let Some(path) = self.files.pop_front() else { break };
                    *bytes = consume(&path).await?;
                }
                self.pass_on(event);
            }
            Piece::File(path) if self.is_a2a => self.files.push_back(path),
            Piece::Text(text) => {
                let is_more = self.text.is_some();
                let id = self.text.get_or_insert_with(new_artifact_id).clone();
                self.add(id, Part::text(text), is_more);
            }
            Piece::File(path) => {
                self.add(new_artifact_id(), file_part(&path, consume(&path).await?), false)
            }
        }
        Ok(())
    }

    fn add(&mut self, artifact_id: String, part: Part, is_more: bool) {
        let (name, description, metadata, extensions) = Default::default();
        let artifact =
            Artifact { artifact_id, name, description, parts: vec![part], metadata, extensions };
        let (task_id, context_id, last_chunk, metadata) = Default::default();
        let append = Some(is_more);
        let update =
            TaskArtifactUpdateEvent { task_id, context_id, artifact, append, last_chunk, metadata };
        self.pass_on(StreamResponse::ArtifactUpdate(update));
    }

    fn end(&mut self, state: TaskState, words: Option<String>) {
        self.set(state, words.map(|words| Message::new(Role::Agent, vec![Part::text(words)])));
    }

    fn set(&mut self, state: TaskState, message: Option<Message>) {
        let (task_id, context_id, metadata) = Default::default();
        let status = TaskStatus { state, message, timestamp: None };
        self.pass_on(StreamResponse::StatusUpdate(TaskStatusUpdateEvent {
            task_id,
            context_id,
            status,
            metadata,
        }));
    }

    /// Sends an event under this gateway's ids. The other side's mean nothing here.
    fn pass_on(&mut self, mut event: StreamResponse) {
        let (id, context) = (self.task.id.clone(), self.task.context_id.clone());
        let is_continued = self.task.history.as_ref().is_some_and(|history| history.len() > 1);
        let message = match &mut event {
            StreamResponse::Message(message) if self.has_task || is_continued => {
                return self.set(TaskState::Completed, Some(message.clone()));
            }
            StreamResponse::Message(message) => {
                (message.task_id, message.context_id) = (None, Some(context));
                self.has_task = true;
                return drop(self.out.unbounded_send(event));
            }
            StreamResponse::Task(task) => {
                (task.id, task.context_id) = (id.clone(), context.clone());
                task.history.clone_from(&self.task.history);
                self.has_task = true;
                task.status.message.as_mut()
            }
            StreamResponse::StatusUpdate(it) => {
                (it.task_id, it.context_id) = (id.clone(), context.clone());
                it.status.message.as_mut()
            }
            StreamResponse::ArtifactUpdate(it) => {
                (it.task_id, it.context_id) = (id.clone(), context.clone());
                None
            }
        };
        if let Some(message) = message {
            (message.task_id, message.context_id) = (Some(id), Some(context));
        }
        self.begin();
        // Nobody listens once the task has ended.
        drop(self.out.unbounded_send(event));
    }

    /// A task's events start with the task.
    fn begin(&mut self) {
        if !std::mem::replace(&mut self.has_task, true) {
            drop(self.out.unbounded_send(StreamResponse::Task(self.task.clone())));
        }
    }
}

/// A task is rejected if its message was refused, here or there, before any responder had it.
fn state_after(cause: &Cause) -> TaskState {
    match cause.cause() {
        Cause::NeedsPerson(_)
        | Cause::Call(
            CallError::NoText
            | CallError::PeerTooOld(_)
            | CallError::Refused { refusal: Refusal::NotPermitted, .. },
        ) => TaskState::Rejected,
        _ if cause.findings().is_empty() => TaskState::Failed,
        _ => TaskState::Rejected,
    }
}

/// The bytes of a file of the reply, which the task holds from here on.
async fn consume(path: &std::path::Path) -> Result<Vec<u8>, Cause> {
    let bytes = tokio::fs::read(path).await.at(path)?;
    tokio::fs::remove_file(path).await.at(path).map(|()| bytes)
}
