//! Judges the calls of verified callers, and bounds what they can make this node do.
//!
//! A call is judged twice: on arrival, so that nobody unwelcome takes memory or a place in the
//! queue, and again when its turn comes, so that the owner's latest word counts.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use hnode_keys::Address;
use hnode_protocol::{
    HandoffId, MessageId,
    brief::Brief,
    live::{Answer, MAX_TEXT, Refusal},
    message::BRIEF_PART,
    trust::{ExecGrant, Request, Standing, Verdict},
};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Responder, rate::Rate, run};
use crate::{
    audit::Scanner,
    delivery::{Courier, verdict},
    error::{Error, Result},
    store::{
        Db,
        handoffs::{Handoff, Route, title},
        now,
        trust::{Logged, command_line},
    },
};

/// The bytes of text that wait or are being answered.
const QUEUE_BYTES: usize = 64 << 20;
/// The least that a call counts for, which makes room for 256 calls.
const CALL_BYTES: usize = 256 << 10;
/// Past this size a secret check is slow enough to stall the connections on its thread.
const INLINE_CHECK: usize = 16 << 10;
/// How long calls that are under way get when the server stops.
const GRACE: Duration = Duration::from_secs(5);
/// What a caller is told when the queue is full.
const BUSY: Refusal = Refusal::SlowDown { seconds: 5 };

/// The serving side of live calls.
pub(crate) struct Desk {
    pub(crate) courier: Courier,
    responder: Option<Responder>,
    audit: Arc<Scanner>,
    time: Duration,
    rate: Mutex<Rate>,
    queue: Semaphore,
    running: Semaphore,
}

/// A place in the queue.
pub(super) struct Admitted<'a> {
    caller: Address,
    _place: SemaphorePermit<'a>,
}

impl Desk {
    pub fn new(courier: Courier, responder: Option<Responder>) -> Self {
        let settings = courier.config.live;
        Self {
            courier,
            responder,
            audit: Arc::new(Scanner::from_env()),
            time: Duration::from_secs(settings.seconds.get().into()),
            rate: Mutex::new(Rate::per_minute(settings.calls_per_minute)),
            queue: Semaphore::new(QUEUE_BYTES),
            running: Semaphore::new(settings.concurrency.get().into()),
        }
    }

    /// Answers the text of a caller who has proved its address by some other protocol, and so
    /// cannot send a handoff: text that no responder answers is filed here, and the reply says so.
    pub async fn answer(&self, caller: Address, text: String) -> Result<String> {
        let admitted = self.admit_input(caller, text.len())?;
        let answer = match admitted {
            Ok(admitted) => self.input(admitted, text.clone()).await?,
            Err(refusal) => Answer::Refused(refusal),
        };
        match answer {
            Answer::Text(reply) => Ok(reply),
            Answer::Refused(refusal) => Err(super::line::refused(refusal, caller)),
            _ => {
                let id = self.courier.blocking(move |courier| file(courier, caller, &text)).await?;
                Ok(format!(
                    "Filed in the inbox as handoff {id}, for the owner to accept or decline."
                ))
            }
        }
    }

    /// Turns new calls away, and gives those under way a moment to end.
    pub async fn finish(&self) {
        if self.queue.available_permits() < QUEUE_BYTES {
            let _all =
                tokio::time::timeout(GRACE, self.queue.acquire_many(QUEUE_BYTES as u32)).await;
            // The last answer is written after its place is given back.
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    /// Decides whether a text of `size` bytes is worth reading.
    pub(super) fn admit_input(
        &self,
        caller: Address,
        size: usize,
    ) -> Result<Result<Admitted<'_>, Refusal>> {
        let standing = self.standing(caller)?;
        if verdict(standing, Request::Input) == Verdict::Refuse {
            if standing == Standing::Stranger {
                self.courier.store.write(|db| db.note_request(caller, now()))?;
            }
            return Ok(Err(Refusal::NotPermitted));
        }
        Ok(self.enqueue(caller, size))
    }

    pub(super) async fn input(&self, admitted: Admitted<'_>, text: String) -> Result<Answer> {
        let caller = admitted.caller;
        // A guest is told at once, and takes no contact's turn.
        let is_contact = self.responder.is_some() && self.standing(caller)? == Standing::Contact;
        let _turn = if is_contact { self.running.acquire().await.ok() } else { None };
        let reply = match (verdict(self.standing(caller)?, Request::Input), &self.responder) {
            (Verdict::Respond(leave), Some(responder)) => {
                responder.respond(leave, caller, text, self.time).await
            }
            (Verdict::Respond(_) | Verdict::File, _) => return Ok(Answer::Mail),
            _ => Err(Refusal::NotPermitted),
        };
        Ok(match reply {
            Ok(reply) if reply.len() <= INLINE_CHECK => checked(&self.audit, reply),
            Ok(reply) => {
                let audit = self.audit.clone();
                tokio::task::spawn_blocking(move || checked(&audit, reply)).await?
            }
            Err(refusal) => Answer::Refused(refusal),
        })
    }

    /// Runs `argv` if the caller has a grant for it. Nothing starts before its log entry is on disk.
    pub(super) async fn exec(&self, caller: Address, argv: &[String]) -> Result<Answer> {
        let (store, line) = (&self.courier.store, command_line(argv));
        if store.write(|db| self.judge_exec(db, caller, argv))?.is_none() {
            return Ok(Answer::Refused(Refusal::NotPermitted));
        }
        let _admitted = match self.enqueue(caller, 0) {
            Ok(admitted) => admitted,
            Err(refusal) => {
                store.write(|db| {
                    db.log_noise(caller, Logged::ExecRefused, &format!("too many calls: {line}"))
                })?;
                return Ok(Answer::Refused(refusal));
            }
        };
        let _turn = self.running.acquire().await;
        let grant = store.write(|db| {
            let grant = self.judge_exec(db, caller, argv)?;
            grant
                .map(|grant| {
                    db.log(caller, Logged::ExecAllowed, &command_line(grant.argv())).map(|()| grant)
                })
                .transpose()
        })?;
        let Some(grant) = grant else { return Ok(Answer::Refused(Refusal::NotPermitted)) };
        let ran = run::exec(grant, self.time, self.audit.clone()).await;
        let ending = match &ran {
            Ok(ran) if ran.timed_out => "out of time".to_owned(),
            Ok(ran) => format!("status {}", ran.status),
            Err(Error { message, .. }) => message.clone(),
        };
        store.write(|db| db.log(caller, Logged::ExecEnded, &format!("{ending}: {line}")))?;
        Ok(ran.map_or(Answer::Refused(Refusal::Failed), Answer::Ran))
    }

    /// Logs a refusal.
    fn judge_exec(&self, db: &Db, caller: Address, argv: &[String]) -> Result<Option<ExecGrant>> {
        let standing = self.courier.standing(db, caller)?;
        match verdict(standing, Request::Exec { argv, grants: &db.grants(caller)? }) {
            Verdict::Run(grant) => Ok(Some(grant)),
            _ => db
                .log_noise(
                    caller,
                    Logged::ExecRefused,
                    &format!("{standing}: {}", command_line(argv)),
                )
                .map(|()| None),
        }
    }

    fn standing(&self, caller: Address) -> Result<Standing> {
        self.courier.store.read(|db| self.courier.standing(db, caller))
    }

    fn enqueue(&self, caller: Address, size: usize) -> Result<Admitted<'_>, Refusal> {
        if size > MAX_TEXT {
            return Err(Refusal::TooLarge);
        }
        let place = self.queue.try_acquire_many(size.max(CALL_BYTES) as u32).map_err(|_| BUSY)?;
        let counted =
            self.rate.lock().unwrap_or_else(PoisonError::into_inner).take(caller, Instant::now());
        counted.map_err(|wait| Refusal::SlowDown { seconds: wait.as_secs() as u32 + 1 })?;
        Ok(Admitted { caller, _place: place })
    }
}

/// Puts `text` in the inbox as a handoff from `caller`.
fn file(courier: &Courier, caller: Address, text: &str) -> Result<HandoffId> {
    let (message, brief) = (MessageId::random(), Brief::note(text, ""));
    let (id, store) = (HandoffId::of(caller, message), &courier.store);
    let parts = store.keep_blobs(id, vec![store.blob(BRIEF_PART, &brief.to_bytes()?)?])?;
    let parties = [caller.into(), courier.me.address().into()];
    let handoff = Handoff::received(id, message, parties, title(&brief), parts, Route::Direct);
    store.write(|db| db.add_handoff(&handoff, now())).map(|()| id)
}

/// A reply with a secret is withheld whole: whatever talked a responder into one may have got more.
fn checked(audit: &Scanner, reply: String) -> Answer {
    match audit.check("the responder's reply", &reply.replace('\0', "")) {
        Ok(()) => Answer::Text(reply),
        Err(error) => {
            tracing::warn!("a reply was withheld: {error}");
            Answer::Refused(Refusal::Withheld)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Node;

    #[test]
    fn the_queue_holds_256_calls_or_64_mebibytes_and_a_caller_gets_120_a_minute() {
        let home = tempfile::tempdir().unwrap();
        let desk = Desk::new(Node::open(&home).unwrap().courier, None);
        let anyone = || hnode_keys::Identity::generate().address();
        for (calls, size) in [(256, 0), (16, MAX_TEXT)] {
            let _places: Vec<_> =
                (0..calls).map(|_| desk.enqueue(anyone(), size).unwrap()).collect();
            assert_eq!(desk.enqueue(anyone(), 0).err(), Some(BUSY));
        }
        let (caller, now, mut rate) = (anyone(), Instant::now(), desk.rate.lock().unwrap());
        assert_eq!((0..121).position(|_| rate.take(caller, now).is_err()), Some(120));
    }
}
