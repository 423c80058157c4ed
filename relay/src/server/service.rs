//! What each request of the mailbox protocol means.

use std::sync::atomic::AtomicU64;

use hnode_keys::Address;
use hnode_protocol::relay::{
    Bound, Bytes, CHUNK, Deposit, JoinSecret, MAX_LISTED, Plan, Refusal, Reply, Request,
};
use hnode_protocol::{Hash, SignedCard};
use tokio::sync::watch;

use super::Limits;
use super::circuit::Circuits;
use super::folder::Folder;
use super::gate::{Source, Tally};
use super::metrics::Counters;
use crate::now;
use crate::store::{Enrolment, Failure, New, Placed, Store};

/// What all of a relay's connections share.
pub(super) struct Service {
    pub store: Store,
    pub folder: Folder,
    pub limits: Limits,
    pub open: bool,
    /// Bytes of requests and answers in memory.
    pub load: AtomicU64,
    pub stopping: watch::Sender<bool>,
    pub connections: Tally<Source>,
    pub circuits: Circuits,
    pub counters: Counters,
}

pub(super) enum Answer {
    Now(Reply),
    /// An empty listing, to be held back until an arrival, or for this many seconds.
    Empty(watch::Receiver<()>, u32),
}

type Result<T> = std::result::Result<T, Failure>;

impl Service {
    /// Carries out a request from `owner`, or from somebody who has not logged in.
    pub async fn answer(
        &self,
        owner: Option<Address>,
        request: Request,
    ) -> std::result::Result<Answer, Refusal> {
        let outcome = self.dispatch(owner, request).await.map_err(Refusal::from);
        outcome.inspect_err(|refusal| self.counters.refused(*refusal))
    }

    async fn dispatch(&self, owner: Option<Address>, request: Request) -> Result<Answer> {
        let store = &self.store;
        let mine = || owner.map(|owner| *owner.as_bytes()).ok_or(Refusal::NotLoggedIn);
        let cards = |cards: Vec<Vec<u8>>| Reply::Cards(cards.into_iter().map(Bytes).collect());
        Ok(Answer::Now(match request {
            Request::Card(of) => cards(store.card(*of.as_bytes()).await?),
            Request::Named(name) => cards(store.named(name).await?),
            Request::Holds(to, hash) => {
                Reply::Holds(store.holds(*to.as_bytes(), hash.0, now()).await?)
            }
            Request::Deposit(deposit, Bytes(body)) => self.deposit(deposit, body).await?,
            Request::Chunk(to, hash, number, Bytes(data)) => {
                store
                    .put_chunk((*to.as_bytes(), hash.0), number, data, self.upload_expiry())
                    .await?;
                Reply::Done
            }
            Request::Finish(to, hash, expires) => {
                store.finish(*to.as_bytes(), hash.0, self.expiry(expires)?).await?;
                self.counters.stored();
                Reply::Done
            }
            Request::Register { card, passes, plan, listed } => {
                let (owner, card) = (mine()?, SignedCard::verify(&card.0).ok());
                let card = card.filter(|card| *card.address.as_bytes() == owner);
                // Boxed, or every request's future would be as large as this rare one.
                Box::pin(self.register(card.ok_or(Refusal::BadCard)?, passes, plan, listed)).await?
            }
            Request::List(seconds) => {
                let owner = mine()?;
                // Watching starts before looking, so no arrival falls between the two.
                let arrival = (seconds > 0).then(|| store.arrivals().watch(owner));
                match (store.list(owner, now()).await?, arrival) {
                    (list, Some(arrival)) if list.is_empty() => {
                        return Ok(Answer::Empty(arrival, seconds));
                    }
                    (list, _) => Reply::Waiting(list),
                }
            }
            Request::Fetch(hash, number) => {
                Reply::Chunk(Bytes(store.chunk(mine()?, hash.0, number).await?))
            }
            Request::Ack(hashes) if hashes.len() <= MAX_LISTED => {
                store.delete(mine()?, hashes.iter().map(|hash| hash.0).collect()).await?;
                Reply::Done
            }
            Request::Find(text) => match store.is_member(mine()?).await? {
                Some(true) => cards(store.find(&text).await?),
                _ => return Err(Refusal::MembersOnly.into()),
            },
            // The session takes the first two itself.
            Request::Challenge | Request::Login(..) | Request::Ack(_) => {
                return Err(Refusal::Malformed.into());
            }
        }))
    }

    async fn deposit(&self, deposit: Deposit, body: Vec<u8>) -> Result<Reply> {
        let Deposit { to, pass, hash, size, expires } = deposit;
        let expires = self.expiry(expires)?;
        let (body, expires) = if size > CHUNK && body.is_empty() {
            (None, self.upload_expiry())
        } else if size <= CHUNK && body.len() as u64 == size && Hash::of(&body) == hash {
            (Some(body), expires)
        } else {
            return Err(Refusal::Corrupt.into());
        };
        let (to, hash) = (*to.as_bytes(), hash.0);
        Ok(
            match self
                .store
                .deposit(New { to, pass: pass.hash(), hash, size, expires, body })
                .await?
            {
                Placed::Stored => {
                    self.counters.stored();
                    Reply::Done
                }
                Placed::Begun => Reply::Resume(self.store.resume_at(to, hash).await?),
            },
        )
    }

    fn expiry(&self, wanted: u64) -> Result<u64> {
        let now = now();
        if wanted <= now {
            return Err(Refusal::Expired.into());
        }
        Ok(wanted.min(now.saturating_add(self.limits.retention_seconds)))
    }

    fn upload_expiry(&self) -> u64 {
        now().saturating_add(self.limits.upload_seconds)
    }

    async fn register(
        &self,
        card: SignedCard,
        passes: Vec<[u8; 32]>,
        plan: Plan,
        listed: bool,
    ) -> Result<Reply> {
        if passes.len() as u64 > self.limits.passes {
            return Err(Refusal::TooManyPasses { limit: self.limits.passes as u32 }.into());
        }
        let membership = match &plan {
            Plan::Reply => None,
            Plan::Full { .. } if self.open => Some(Ok(())),
            Plan::Full { .. } => Some(Err(Refusal::JoinNeeded)),
        };
        let owner = *card.address.as_bytes();
        let mut enrolment = Enrolment { card, passes, membership, listed };
        // A member's renewal succeeds here, whatever its join string has become.
        let mut outcome = self.store.register(enrolment.clone(), now()).await;
        if let (Err(Failure::Refused(Refusal::JoinNeeded)), Plan::Full { join: Some(shown) }) =
            (&outcome, &plan)
        {
            enrolment.membership = Some(self.check_join(shown).await);
            outcome = self.store.register(enrolment, now()).await;
        }
        let (registered, is_vouched) = outcome?;
        if let (true, Plan::Full { join: Some(shown) }) = (is_vouched, &plan)
            && self.check_join(shown).await.is_ok()
        {
            self.store.drop_sponsor(owner).await?;
        }
        Ok(Reply::Registered(registered))
    }

    async fn check_join(&self, shown: &JoinSecret) -> std::result::Result<(), Refusal> {
        let current =
            self.folder.join_secret(&self.store, false).await.map_err(|_| Bound::Store)?;
        if current == *shown { Ok(()) } else { Err(Refusal::JoinWrong) }
    }
}
