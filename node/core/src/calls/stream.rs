//! The serving end of one stream of calls.

use std::{pin::pin, time::Duration};

use hnode_protocol::{
    Hash,
    conversation::{Frame, MAX_ENCODED, Prompt},
    decode,
    live::{Answer, Call, MAX_CALL, MAX_TEXT, Refusal, Request, Session, Verified},
};
use hnode_relay::net::{Binding, NetError, Wire};
use serde::Serialize;
use tokio::{
    sync::mpsc::{UnboundedSender, unbounded_channel},
    time::timeout,
};

use super::{
    callee::{Admitted, Callee},
    files::{self, Arriving},
    reply::Piece,
};
use crate::{
    error::Result,
    os::command_line,
    store::Blob,
    trust::{Logged, TrustLog},
};

/// How long someone who has not yet said who it is may hold a stream.
const FIRST_CALL: Duration = Duration::from_secs(20);
/// How long a stream may go without another call.
pub(super) const IDLE: Duration = Duration::from_secs(60);
/// How often a waiting caller hears from us. NATs forget a flow that is silent for 30 s.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(10);
/// The text in one frame, which both ends copy.
const FRAME_TEXT: usize = 256 << 10;

impl Callee {
    /// Serves one caller's stream until it ends. It speaks the first protocol, or has conversations.
    pub(super) async fn serve(
        &self,
        mut wire: Wire,
        binding: Binding,
        is_first: bool,
    ) -> Result<()> {
        let nonce = hnode_keys::random();
        let mut session = Session::new(nonce, binding.caller, binding.callee);
        wire.send(&nonce).await?;
        let mut patience = FIRST_CALL;
        while let Ok(Ok(call)) = timeout(patience, wire.recv(MAX_CALL)).await {
            let call = self.verify(&mut session, call).await?;
            let is_refused = if is_first {
                let answer = self.take(&mut wire, call).await?;
                wire.send(&answer).await?;
                matches!(answer, Answer::Refused(_))
            } else {
                let last = self.take_prompt(&mut wire, call).await?;
                wire.send(&last).await?;
                matches!(last, Frame::Refused(_))
            };
            if is_refused {
                break;
            }
            patience = IDLE;
        }
        wire.close().await;
        Ok(())
    }

    /// Checks a call's signature, and logs an EXEC request that fails.
    pub(super) async fn verify(
        &self,
        session: &mut Session,
        call: Call,
    ) -> Result<Option<Verified>> {
        let (from, request) = (call.from, call.request.clone());
        let verified = session.verify(call).ok();
        if let (None, Request::Exec { argv }) = (&verified, request) {
            self.store
                .write_async(move |db| db.log_noise(from, Logged::ExecForged, &command_line(&argv)))
                .await?;
        }
        Ok(verified)
    }

    /// The answer to one call of the first protocol.
    async fn take(&self, wire: &mut Wire, call: Option<Verified>) -> Result<Answer> {
        if let Some(call) = &call
            && let Request::Exec { argv } = call.request()
        {
            let mut running = pin!(self.exec(call.from(), argv));
            return match attend(wire, Answer::Working, |_| &mut running).await {
                // A lost connection must not leave a command half done.
                Err(lost) => running.await.and(Err(lost)),
                Ok(answer) => answer,
            };
        }
        match self.body(wire, call, MAX_TEXT, |bytes| String::from_utf8(bytes).ok()).await? {
            Ok((mut admitted, text)) => {
                attend(wire, Answer::Working, |_| self.input(&mut admitted, text)).await?
            }
            Err(refusal) => Ok(Answer::Refused(refusal)),
        }
    }

    /// Sends the reply to one prompt, and returns the frame that ends it.
    async fn take_prompt(&self, wire: &mut Wire, call: Option<Verified>) -> Result<Frame> {
        let read = |bytes: Vec<u8>| decode::<Prompt>(&bytes);
        let (mut admitted, prompt) = match self.body(wire, call, MAX_ENCODED, read).await? {
            Ok(taken) => taken,
            Err(refusal) => return Ok(Frame::Refused(refusal)),
        };
        if let Some(last) = self.admit_prompt(&mut admitted, &prompt).await? {
            return Ok(last);
        }
        let (mut paths, mut _arrived) = (Vec::new(), None);
        if !prompt.files.is_empty() {
            let arriving = _arrived.insert(Arriving::new(&self.store, "tmp").await?);
            wire.send(&Frame::Files).await?;
            for part in &prompt.files {
                paths.push(arriving.receive(&self.store, wire, part.clone()).await?);
            }
        }
        // Its place in the queue is kept until its last piece has left.
        attend(wire, Frame::Working, |out| self.converse(&mut admitted, prompt, paths, out)).await?
    }

    /// What follows a call, as `read` takes it, if its caller is admitted.
    async fn body<T>(
        &self,
        wire: &mut Wire,
        call: Option<Verified>,
        limit: usize,
        read: impl FnOnce(Vec<u8>) -> Option<T>,
    ) -> Result<Result<(Admitted<'_>, T), Refusal>> {
        let (caller, size, hash) = match call.as_ref().map(|call| (call.from(), call.request())) {
            Some((_, Request::Input { size, .. })) if *size as usize > limit => {
                return Ok(Err(Refusal::TooLarge));
            }
            Some((caller, Request::Input { size, hash })) => (caller, *size, *hash),
            _ => return Ok(Err(Refusal::Invalid)),
        };
        let admitted = match self.admit_input(caller, size as usize).await? {
            Ok(admitted) => admitted,
            Err(refusal) => {
                wire.recv_body(tokio::io::sink(), size.into(), &|_| {}).await?;
                return Ok(Err(refusal));
            }
        };
        let mut bytes = Vec::new();
        wire.recv_body(&mut bytes, size.into(), &|_| {}).await?;
        let body = (Hash::of(&bytes) == hash).then(|| read(bytes)).flatten();
        Ok(body.map(|body| (admitted, body)).ok_or(Refusal::Invalid))
    }
}

/// Keeps the caller company with a `heartbeat` while `work` runs, and sends it the pieces that this
/// makes. Fails if the caller leaves, or speaks out of turn.
async fn attend<F: Future>(
    wire: &mut Wire,
    heartbeat: impl Serialize,
    work: impl FnOnce(UnboundedSender<Piece<Blob>>) -> F,
) -> Result<F::Output> {
    let (out, mut pieces) = unbounded_channel();
    let working = async move {
        let done = work(out.clone()).await;
        drop(out);
        Ok(done)
    };
    let sending = async move {
        loop {
            tokio::select! {
                biased;
                piece = pieces.recv() => match piece {
                    Some(piece) => send(wire, piece).await?,
                    None => return Ok(()),
                },
                heard = timeout(HEARTBEAT, wire.recv::<()>(0)) => match heard {
                    Ok(_) => return Err(NetError::Closed.into()),
                    Err(_) => wire.send(&heartbeat).await?,
                },
            }
        }
    };
    futures::future::try_join(working, sending).await.map(|(done, ())| done)
}

async fn send(wire: &mut Wire, piece: Piece<Blob>) -> Result<()> {
    match piece {
        Piece::Text(text) => {
            let mut rest = text.as_str();
            while !rest.is_empty() {
                let (part, more) = rest.split_at(rest.floor_char_boundary(FRAME_TEXT));
                wire.send(&Frame::Text(part.into())).await?;
                rest = more;
            }
        }
        Piece::Data(json) => wire.send(&Frame::Data(json)).await?,
        Piece::File(blob) => {
            wire.send(&Frame::File(blob.part.clone())).await?;
            files::send(wire, &blob).await?;
        }
    }
    Ok(())
}
