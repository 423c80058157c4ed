//! Judges the calls of verified callers, and bounds what they can make this node do.
//!
//! A call is judged twice: on arrival, so that nobody unwelcome takes memory or a place in the
//! queue, and again when its turn comes, so that the owner's latest word counts. For a text that
//! has not had to wait, those are one moment.
//!
//! The public methods serve callers who have proved their address by some other protocol.

mod responding;

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use hnode_keys::{Address, Identity};
use hnode_protocol::{
    HandoffId, MessageId,
    brief::Brief,
    invite::InviteSecret,
    live::{Answer, MAX_TEXT, Refusal},
    message::BRIEF_PART,
    trust::{ExecGrant, Request, Standing, Verdict},
};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{sleep, timeout},
};

use super::{
    Calls, exec,
    fresh::{is_current, is_listed},
    gate::RecentGate,
    rate::Rate,
    responder::Responder,
};
use crate::{
    context::settings::LiveSettings,
    delivery::{Admission, Courier},
    error::{CallError, Result},
    ledger::{Handoff, Handoffs, Route, title},
    os::{blocking::Blocking, command_line},
    store::Store,
    trust::{GrantRows, InviteRows, Logged, Standings, TrustLog},
};

/// The bytes of text that wait or are being answered.
const QUEUE_BYTES: usize = 64 << 20;

/// The most calls that wait or are being answered.
const MAX_CALLS: u32 = 256;

/// The least that a call counts for.
const CALL_BYTES: usize = QUEUE_BYTES / MAX_CALLS as usize;

/// What the running calls share. Each takes the part that `concurrency` then gives it, so the
/// setting can change while others run. A square keeps the rounding from admitting one too many.
const RUNNING_SHARES: u32 = MAX_CALLS * MAX_CALLS;

/// How long calls that are under way get when the server stops.
const GRACE: Duration = Duration::from_secs(5);

/// What a caller is told when the queue is full.
const BUSY: Refusal = Refusal::SlowDown { seconds: 5 };

/// The serving side of live calls.
pub struct Callee {
    pub(super) store: Store,
    courier: Courier,
    responder: Option<Responder>,
    gate: RecentGate,
    rate: Mutex<Rate>,
    queue: Semaphore,
    running: Semaphore,
}

/// What came of a text from a caller who cannot send a handoff.
#[derive(Debug)]
pub enum Handled {
    /// The responder's answer.
    Answered(String),
    /// No responder answers that caller, so the text is in the inbox as this handoff.
    Filed(HandoffId),
}

/// A place in the queue.
pub(super) struct Admitted<'a> {
    caller: Address,
    place: SemaphorePermit<'a>,
    limits: LiveSettings,
    /// What a text was judged to get as it arrived, and when.
    judged: Option<(Verdict, Instant)>,
    /// Whether a roster lists the caller.
    is_listed: bool,
}

impl Calls {
    /// A serving side that listens nowhere, for a face that brings its own callers.
    pub fn callee(&self, responder: Option<Responder>) -> Callee {
        let about = responder.as_ref().and_then(|it| it.about.as_ref());
        Callee {
            store: self.store.clone(),
            courier: self.courier.clone(),
            gate: RecentGate::around(about.map(|it| it.folder.clone())),
            responder,
            rate: Mutex::default(),
            queue: Semaphore::new(QUEUE_BYTES),
            running: Semaphore::new(RUNNING_SHARES as usize),
        }
    }
}

impl Callee {
    /// The key with which this node proves its own address.
    pub fn identity(&self) -> &Identity {
        &self.store.me
    }

    /// This node's time, in Unix seconds.
    pub fn now(&self) -> u64 {
        self.store.now()
    }

    /// The standing of `caller` if it may call, after redeeming any `invite` that it shows.
    /// A stranger who is turned away is noted as wanting in.
    pub async fn admit(
        &self,
        caller: Address,
        invite: Option<InviteSecret>,
    ) -> Result<Option<Standing>> {
        let admitted = self.store.blocking(move |store| {
            if let Some(secret) = invite {
                store.write(|db| db.redeem(caller, &secret))?;
            }
            Ok(judge(store, caller)?.map(|(_, standing)| standing))
        });
        admitted.await
    }

    /// Whether there is an invite that a stranger could show.
    pub async fn has_open_invite(&self) -> Result<bool> {
        Ok(!self.store.read_async(|db| db.open_invites()).await?.is_empty())
    }

    /// Answers a text, or else files it.
    pub async fn answer(&self, caller: Address, text: String) -> Result<Handled> {
        let answer = match self.admit_input(caller, text.len()).await? {
            Ok(_) if text.len() > MAX_TEXT => Answer::Refused(Refusal::TooLarge),
            Ok(mut admitted) => self.input(&mut admitted, text.clone()).await?,
            Err(refusal) => Answer::Refused(refusal),
        };
        match answer {
            Answer::Text(reply) => Ok(Handled::Answered(reply)),
            Answer::Refused(refusal) => Err(CallError::Refused { caller, refusal }.into()),
            _ => self
                .store
                .blocking(move |store| file(store, caller, &text))
                .await
                .map(Handled::Filed),
        }
    }

    /// Logs that `caller` asked for a command and was refused.
    pub async fn log_refused_exec(&self, caller: Address, detail: String) -> Result<()> {
        self.store.write_async(move |db| db.log_noise(caller, Logged::ExecRefused, &detail)).await
    }

    /// Turns new calls away, and gives those under way a moment to end.
    pub(super) async fn finish(&self) {
        if self.queue.available_permits() < QUEUE_BYTES {
            let _all = timeout(GRACE, self.queue.acquire_many(QUEUE_BYTES as u32)).await;
            // The last answer is written after its place is given back.
            sleep(Duration::from_millis(200)).await;
        }
    }

    /// Decides whether a text of `size` bytes is worth reading.
    pub(super) async fn admit_input(
        &self,
        caller: Address,
        size: usize,
    ) -> Result<Result<Admitted<'_>, Refusal>> {
        let looked = self.store.blocking(move |store| {
            let (limits, is_listed) = (store.working_settings().live, is_listed(store, caller)?);
            let at = Instant::now();
            Ok(judge(store, caller)?.map(|(verdict, _)| (limits, is_listed, Some((verdict, at)))))
        });
        let Some((limits, is_listed, judged)) = looked.await? else {
            return Ok(Err(Refusal::NotPermitted));
        };
        Ok(self.enqueue(caller, size, limits).map(|it| Admitted { judged, is_listed, ..it }))
    }

    /// Runs `argv` if the caller has a grant for it. Nothing starts before its log entry is on disk.
    pub(super) async fn exec(&self, caller: Address, argv: &[String]) -> Result<Answer> {
        let (line, refused) = (command_line(argv), Ok(Answer::Refused(Refusal::NotPermitted)));
        if self.judge_exec(caller, argv.into(), false).await?.is_none() {
            return refused;
        }
        let admitted = match self.enqueue(caller, 0, self.limits().await?) {
            Ok(admitted) => admitted,
            Err(refusal) => {
                self.log_refused_exec(caller, format!("too many calls: {line}")).await?;
                return Ok(Answer::Refused(refusal));
            }
        };
        let (_turn, time) = self.turn(admitted.limits).await;
        if !is_current(&self.courier, caller).await? {
            let why = format!("the mailbox cannot be read, and may hold its removal: {line}");
            return self.log_refused_exec(caller, why).await.and(refused);
        }
        let Some(grant) = self.judge_exec(caller, argv.into(), true).await? else { return refused };
        let (ending, answer) = match exec::run(grant, time, &self.store).await {
            Ok(ran) if ran.timed_out => ("out of time".to_owned(), Answer::Ran(ran)),
            Ok(ran) => (format!("status {}", ran.status), Answer::Ran(ran)),
            Err(error) => (error.to_string(), Answer::Refused(Refusal::Failed)),
        };
        let detail = format!("{ending}: {line}");
        self.store.write_async(move |db| db.log(caller, Logged::ExecEnded, &detail)).await?;
        Ok(answer)
    }

    /// Logs a refusal, and also a grant that is `starting`.
    async fn judge_exec(
        &self,
        caller: Address,
        argv: Vec<String>,
        starting: bool,
    ) -> Result<Option<ExecGrant>> {
        self.store
            .write_async(move |db| {
                let request = Request::Exec { argv: &argv, grants: &db.grants(caller)? };
                let Verdict::Run(grant) = db.verdict(caller, request)? else {
                    let detail = format!("{}: {}", db.standing(caller)?, command_line(&argv));
                    return db.log_noise(caller, Logged::ExecRefused, &detail).map(|()| None);
                };
                if starting {
                    db.log(caller, Logged::ExecAllowed, &command_line(grant.argv()))?;
                }
                Ok(Some(grant))
            })
            .await
    }

    async fn limits(&self) -> Result<LiveSettings> {
        self.store.blocking(|store| Ok(store.working_settings().live)).await
    }

    fn enqueue(
        &self,
        caller: Address,
        size: usize,
        limits: LiveSettings,
    ) -> Result<Admitted<'_>, Refusal> {
        let size = size.clamp(CALL_BYTES, QUEUE_BYTES) as u32;
        let place = self.queue.try_acquire_many(size).map_err(|_| BUSY)?;
        let mut rate = self.rate.lock().unwrap_or_else(PoisonError::into_inner);
        let counted = rate.take(caller, limits.calls_per_minute, Instant::now());
        counted.map_err(|wait| Refusal::SlowDown { seconds: wait.as_secs() as u32 + 1 })?;
        Ok(Admitted { caller, place, limits, judged: None, is_listed: true })
    }

    /// Waits until one more call may run, and says for how long.
    async fn turn(&self, limits: LiveSettings) -> (Option<SemaphorePermit<'_>>, Duration) {
        let share = RUNNING_SHARES / MAX_CALLS.min(limits.concurrency.get().into());
        (
            self.running.acquire_many(share).await.ok(),
            Duration::from_secs(limits.seconds.get().into()),
        )
    }
}

/// What a text from `caller` gets, unless it is refused. A stranger is then noted as wanting in.
fn judge(store: &Store, caller: Address) -> Result<Option<(Verdict, Standing)>> {
    match store.read(|db| Ok((db.verdict(caller, Request::Input)?, db.standing(caller)?)))? {
        (Verdict::Refuse, Standing::Stranger) => {
            store.write(|db| db.note_request(caller, crate::trust::Knock::Call)).map(|()| None)
        }
        (Verdict::Refuse, _) => Ok(None),
        judged => Ok(Some(judged)),
    }
}

/// Puts `text` in the inbox as a handoff from `caller`.
fn file(store: &Store, caller: Address, text: &str) -> Result<HandoffId> {
    if !store.read(|db| db.has_room_for(caller, text.len() as u64))? {
        return Err(CallError::OverQuota.into());
    }
    let (message, brief) = (MessageId::random(), Brief::note(text, ""));
    let id = HandoffId::of(caller, message);
    let parts = store.keep_blobs(id, vec![store.blob(BRIEF_PART, &brief.to_bytes()?)?])?;
    let handoff =
        Handoff::received(store, id, message, caller.into(), title(&brief), parts, Route::Direct);
    store.write(|db| db.add_handoff(&handoff)).map(|()| id)
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;
    use crate::Node;

    fn callee(home: &tempfile::TempDir) -> Callee {
        Node::open(home.path(), |_| String::new()).unwrap().calls().callee(None)
    }

    #[test]
    fn the_queue_holds_256_calls_or_64_mebibytes_and_a_caller_gets_120_a_minute() {
        let home = tempfile::tempdir().unwrap();
        let (callee, limits) = (callee(&home), LiveSettings::default());
        let anyone = || Identity::generate().address();
        for (calls, size) in [(256, 0), (16, MAX_TEXT)] {
            let _places: Vec<_> =
                (0..calls).map(|_| callee.enqueue(anyone(), size, limits).unwrap()).collect();
            assert_eq!(callee.enqueue(anyone(), 0, limits).err(), Some(BUSY));
        }
        let (caller, now, mut rate) = (anyone(), Instant::now(), callee.rate.lock().unwrap());
        assert_eq!(
            (0..121).position(|_| rate.take(caller, limits.calls_per_minute, now).is_err()),
            Some(120)
        );
    }

    #[tokio::test]
    async fn as_many_calls_run_at_once_as_the_settings_say_now() {
        let home = tempfile::tempdir().unwrap();
        let callee = callee(&home);
        for concurrency in [1, 3, 255, 256] {
            let settings = format!("[live]\nconcurrency = {concurrency}\nseconds = {concurrency}");
            std::fs::write(home.path().join("config.toml"), settings).unwrap();
            let mut turns = Vec::new();
            for _ in 0..concurrency {
                turns.push(callee.turn(callee.limits().await.unwrap()).await);
            }
            let (share, time) = turns
                .last()
                .map(|(turn, time)| (turn.as_ref().unwrap().num_permits(), *time))
                .unwrap();
            assert_eq!(time.as_secs(), concurrency);
            assert!(
                callee.running.acquire_many(share as u32).now_or_never().is_none(),
                "{concurrency}"
            );
        }
    }
}
