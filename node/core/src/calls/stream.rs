//! The serving end of one stream of calls.

use std::{pin::pin, time::Duration};

use hnode_protocol::{
    Hash,
    live::{Answer, Call, MAX_CALL, MAX_TEXT, Refusal, Request, Session, Verified},
};
use hnode_relay::net::{Binding, Wire};
use tokio::time::timeout;

use super::callee::Callee;
use crate::{
    error::Result,
    os::command_line,
    trust::{Logged, TrustLog},
};

/// How long someone who has not yet said who it is may hold a stream.
const FIRST_CALL: Duration = Duration::from_secs(20);
/// How long a stream may go without another call.
pub(super) const IDLE: Duration = Duration::from_secs(60);
/// How often a waiting caller hears from us. NATs forget a flow that is silent for 30 s.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(10);

impl Callee {
    /// Serves one caller's stream until it ends.
    pub(super) async fn serve(&self, mut wire: Wire, binding: Binding) -> Result<()> {
        let nonce = hnode_keys::random();
        let mut session = Session::new(nonce, binding.caller, binding.callee);
        wire.send(&nonce).await?;
        let mut patience = FIRST_CALL;
        while let Ok(Ok(call)) = timeout(patience, wire.recv(MAX_CALL)).await {
            let answer = match self.verify(&mut session, call).await? {
                Some(call) => self.take(&mut wire, &call).await?,
                None => Some(Answer::Refused(Refusal::Invalid)),
            };
            let Some(answer) = answer else { break };
            wire.send(&answer).await?;
            if matches!(answer, Answer::Refused(_)) {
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

    /// The answer to one call, or `None` if the caller has left.
    async fn take(&self, wire: &mut Wire, call: &Verified) -> Result<Option<Answer>> {
        let (size, hash) = match call.request() {
            Request::Input { size, .. } if *size as usize > MAX_TEXT => {
                return Ok(Some(Answer::Refused(Refusal::TooLarge)));
            }
            Request::Input { size, hash } => (*size, *hash),
            Request::Exec { argv } => {
                let mut running = pin!(self.exec(call.from(), argv));
                return match attend(wire, &mut running).await {
                    // A lost connection must not leave a command half done.
                    None => running.await.map(|_| None),
                    answer => answer.transpose(),
                };
            }
        };
        let admitted = match self.admit_input(call.from(), size as usize).await? {
            Ok(admitted) => admitted,
            Err(refusal) => {
                wire.recv_body(tokio::io::sink(), size.into(), &|_| {}).await?;
                return Ok(Some(Answer::Refused(refusal)));
            }
        };
        let mut text = Vec::new();
        wire.recv_body(&mut text, size.into(), &|_| {}).await?;
        match String::from_utf8(text) {
            Ok(text) if Hash::of(text.as_bytes()) == hash => {
                attend(wire, self.input(admitted, text)).await.transpose()
            }
            _ => Ok(Some(Answer::Refused(Refusal::Invalid))),
        }
    }
}

/// Keeps the caller company while `work` runs. `None` if it leaves, or speaks out of turn.
async fn attend<T>(wire: &mut Wire, work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    loop {
        tokio::select! {
            biased;
            done = &mut work => return Some(done),
            heard = timeout(HEARTBEAT, wire.recv::<()>(0)) => {
                heard.err()?;
                wire.send(&Answer::Working).await.ok()?;
            }
        }
    }
}
