//! Making invites, and joining by one.

use std::time::Duration;

use hnode_keys::Address;
use hnode_protocol::{
    Host,
    invite::{Invite, InviteSecret},
    message::Message,
    roster::Code,
    thread::Delivery,
    trust::Standing,
};
use serde::Serialize;

use crate::{
    delivery::{Admission, Cleared, Outbox, Outgoing, Peers, Pick, Post, Relays, handle},
    error::{PeopleError, Result, Warning},
    store::Db,
    trust::{InviteRows, Issued, Standings},
};

/// How long `join` waits to hear from an inviter who may be online.
pub(super) const RECEIPT_WAIT: Duration = Duration::from_secs(2);

handle! {
    /// The invites that this node makes and shows.
    Invites
}

/// What came of showing an invite.
#[derive(Debug, Serialize)]
pub struct Joined {
    /// The inviter.
    pub address: Address,
    /// Its standing here.
    pub standing: Standing,
    /// `Delivered` once the inviter has let us in.
    pub delivery: Delivery,
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

impl Invites {
    /// Makes an invite for `uses` guests that lasts `seconds`. Also returns what went wrong in
    /// telling the relay of it.
    pub async fn create(
        &self,
        uses: u32,
        seconds: u64,
        direct: Option<Host>,
    ) -> Result<(Invite, Vec<Warning>)> {
        self.store.consent_async(format!("make an invite for {uses}")).await?;
        let made = self.store.write_async(move |db| {
            let (secret, expires) = (InviteSecret::random(), db.now() + seconds);
            db.add_invite(&secret, uses, expires)?;
            let relay = db.home_relay()?.map(|home| home.host);
            // With a relay, where we listen is told only if the owner says so.
            let direct = direct.or(db.listening()?.filter(|_| relay.is_none()));
            Ok(Invite { inviter: db.address(), relay, direct, expires, secret })
        });
        let (invite, mut warnings) = (made.await?, self.courier.renew().await?);
        if invite.relay.is_none() && invite.direct.is_none() {
            warnings.push(Warning::InviteWithoutRoute);
        }
        Ok((invite, warnings))
    }

    /// The invites that we made, newest first.
    pub fn list(&self) -> Result<Vec<Issued>> {
        self.store.read(|db| db.invites())
    }

    /// Revokes an invite, given its code or the start of its id. Its guests stay guests.
    pub async fn revoke(&self, which: &str) -> Result<(Issued, Vec<Warning>)> {
        self.store.consent_async("revoke an invite".into()).await?;
        let secret = which.parse::<Invite>().map(|invite| invite.secret);
        let secret = secret.or_else(|_| which.parse::<Code>().map(|code| code.secret));
        let id = secret.map_or_else(|_| which.to_owned(), |secret| secret.id().to_string());
        let revoked = self.store.write_async(move |db| db.revoke_invite(&id)).await?;
        Ok((revoked, self.courier.renew().await?))
    }

    /// Shows an invite to its maker, who need not be online, and makes the maker our guest.
    pub async fn join(&self, code: &str) -> Result<Joined> {
        let Invite { inviter, relay, direct, expires, secret } =
            code.parse().map_err(PeopleError::BadInvite)?;
        if inviter == self.store.address() {
            return Err(PeopleError::OwnInvite.into());
        }
        if expires <= self.store.now() {
            return Err(PeopleError::InviteExpired(expires).into());
        }
        self.store.consent_async(format!("join {inviter}, which becomes your guest")).await?;
        let row = Outgoing::new(inviter, &Message::Join(secret), self.store.now());
        let row = Cleared::default().letter(row);
        let message = row.message;
        self.find_way_to(inviter, relay, direct).await?;
        let standing = self.store.write_async(move |db| {
            db.admit_inviter(&row)?;
            db.post(&row).and_then(|()| db.standing(inviter))
        });
        let (standing, warnings) = (standing.await?, self.courier.sync(Pick::Due).await?);
        let delivery = move |db: &Db| {
            Ok(db.outgoing(message)?.map_or(Delivery::Delivered, |row| row.delivery))
        };
        self.courier
            .wait(Some(RECEIPT_WAIT), move |db| Ok(delivery(db)? > Delivery::Stored))
            .await?;
        let delivery = self.store.read_async(delivery).await?;
        if delivery != Delivery::Held {
            return Ok(Joined { address: inviter, standing, delivery, warnings });
        }
        let undone = self.store.write_async(move |db| db.dequeue(message));
        undone.await.and(Err(PeopleError::InviteRefused.into()))
    }

    /// Saves the routes that a code gives, and fails unless there is a way to its maker.
    pub(super) async fn find_way_to(
        &self,
        inviter: Address,
        relay: Option<Host>,
        direct: Option<Host>,
    ) -> Result<()> {
        let mut relays = relay.clone().into_iter();
        let routed = self.store.write_async(move |db| {
            if db.standing(inviter)? == Standing::Blocked {
                return Err(PeopleError::InviterBlocked(inviter).into());
            }
            // Anyone can write a code, so it replaces no route that the owner gave.
            let peer = db.peer(inviter)?;
            let (relay, direct) =
                (relay.filter(|_| peer.relay.is_none()), direct.filter(|_| peer.direct.is_none()));
            db.set_routes(inviter, relay.as_ref(), direct.as_ref())
        });
        routed.await?;
        // The inviter's own card may add one, though.
        self.courier.locate(inviter, &mut relays).await;
        self.courier.check_route(&inviter.into()).await
    }
}
