//! Giving an admitted text or prompt to the responder, if its caller may still have that.

use std::{path::PathBuf, pin::pin, time::Duration};

use hnode_keys::Address;
use hnode_protocol::{
    conversation::{Frame, Prompt, scoped},
    live::{Answer, MAX_TEXT, Refusal},
    trust::{Request, Verdict},
};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::{Admitted, BUSY, Callee};
use crate::{
    calls::{Asked, Piece, Replying, exchanges::Recording, fresh::is_current},
    error::Result,
    store::Blob,
    trust::Standings,
};

/// Files wait on the disk, and take this fraction of their size in the queue. So all that wait come
/// to at most 1 GiB.
const FILE_SHARE: u64 = 16;

/// A verdict is as good as a new one for so long, which is less than a process takes to start.
const ONE_MOMENT: Duration = Duration::from_millis(1);

/// What ends a reply for a caller that can take only text.
const FILES_LEFT_OUT: &str = "\n[The reply had files, which this kind of call cannot carry. A newer hnode can receive them.]";

impl Callee {
    /// Decides whether a prompt's files are worth receiving. Gives the last frame if they are not.
    pub(in crate::calls) async fn admit_prompt<'a>(
        &'a self,
        admitted: &mut Admitted<'a>,
        prompt: &Prompt,
    ) -> Result<Option<Frame>> {
        if !prompt.fits() {
            return Ok(Some(Frame::Refused(Refusal::TooLarge)));
        } else if prompt.files.is_empty() {
            return Ok(None);
        }
        let share = prompt.files.iter().map(|file| file.size).sum::<u64>() / FILE_SHARE;
        Ok(
            match (self.verdict(admitted.caller).await?, self.queue.try_acquire_many(share as u32))
            {
                (Verdict::Respond(_), Ok(more)) if self.responder.is_some() => {
                    admitted.place.merge(more);
                    None
                }
                (Verdict::Respond(_), Err(_)) => Some(Frame::Refused(BUSY)),
                (verdict, _) => Some(unanswered(verdict)),
            },
        )
    }

    /// Answers a text that stands alone, with a text.
    pub(in crate::calls) async fn input(
        &self,
        admitted: &mut Admitted<'_>,
        text: String,
    ) -> Result<Answer> {
        let (asked, (out, mut pieces)) = (Asked::once(admitted.caller, text), unbounded_channel());
        Ok(match self.respond(admitted, asked, false, out).await? {
            Frame::End => {
                let (mut text, mut has_files) = (String::new(), false);
                while let Ok(piece) = pieces.try_recv() {
                    match piece {
                        Piece::Text(whole) => text = whole,
                        piece => has_files |= matches!(piece, Piece::File(_)),
                    }
                }
                let fits = text.len() + FILES_LEFT_OUT.len() <= MAX_TEXT;
                Answer::Text(if has_files && fits { text + FILES_LEFT_OUT } else { text })
            }
            Frame::Refused(refusal) => Answer::Refused(refusal),
            _ => Answer::Mail,
        })
    }

    /// Answers a prompt whose `files` have been saved. Returns the frame that follows the pieces.
    pub(in crate::calls) async fn converse(
        &self,
        admitted: &mut Admitted<'_>,
        prompt: Prompt,
        files: Vec<PathBuf>,
        out: UnboundedSender<Piece<Blob>>,
    ) -> Result<Frame> {
        let (caller, text, data) = (admitted.caller, prompt.text, prompt.data);
        let conversation = scoped(caller, &prompt.conversation);
        let asked =
            Asked { caller, conversation, text, files, data, can_continue: true, about: None };
        self.respond(admitted, asked, prompt.is_streamed, out).await
    }

    async fn respond(
        &self,
        admitted: &mut Admitted<'_>,
        mut asked: Asked,
        is_streamed: bool,
        out: UnboundedSender<Piece<Blob>>,
    ) -> Result<Frame> {
        let caller = admitted.caller;
        // A guest is told at once, and takes no contact's turn.
        let (responder, leave, at) = match (&self.responder, admitted.judged.take()) {
            (Some(responder), Some((Verdict::Respond(leave), at))) => (responder, leave, at),
            _ => return Ok(unanswered(self.verdict(caller).await?)),
        };
        let (_turn, time) = self.turn(admitted.limits).await;
        let leave = if at.elapsed() < ONE_MOMENT && !admitted.is_listed {
            leave
        } else {
            let is_current = is_current(&self.courier, caller).await?;
            match self.verdict(caller).await? {
                Verdict::Respond(leave) if is_current => leave,
                verdict => return Ok(unanswered(verdict)),
            }
        };
        asked.about = responder.about.clone().filter(|it| it.askers.contains(&caller));
        let recording = match &asked.about {
            Some(about) => Some(Recording::begin(&self.store, &about.folder, &asked).await?),
            None => None,
        };
        let reply = Replying::new(self.store.clone(), is_streamed);
        let work = pin!(responder.respond(leave, asked, reply.clone(), time));
        let last = reply.pass_on(work, &self.gate, recording, out).await?;
        if let Some(recording) = recording {
            recording.end(&self.store, &last).await?;
        }
        Ok(last)
    }

    async fn verdict(&self, caller: Address) -> Result<Verdict> {
        self.store.read_async(move |db| db.verdict(caller, Request::Input)).await
    }
}

/// What a caller is told whose text no responder gets.
fn unanswered(verdict: Verdict) -> Frame {
    match verdict {
        Verdict::Respond(_) | Verdict::File => Frame::Mail,
        _ => Frame::Refused(Refusal::NotPermitted),
    }
}
