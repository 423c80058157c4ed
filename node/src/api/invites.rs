//! Making invites, and joining by one.

use std::time::Duration;

use hnode_keys::Address;
use hnode_protocol::{
    Host,
    invite::{Invite, InviteSecret},
    message::Message,
    thread::Delivery,
    trust::Standing,
};
use serde::Serialize;

use super::Node;
use crate::{
    error::{Error, Result},
    store::{
        now,
        outbox::{Outgoing, Pick},
        trust::Issued,
    },
    text,
};

/// How long `join` waits to hear from an inviter who may be online.
const RECEIPT: Duration = Duration::from_secs(2);

/// What came of showing an invite.
#[derive(Debug, Serialize)]
pub(crate) struct Joined {
    /// The inviter, and its standing here.
    pub address: Address,
    pub standing: Standing,
    /// `Delivered` once the inviter has let us in.
    pub delivery: Delivery,
    pub warnings: Vec<String>,
}

impl Node {
    /// Makes an invite for `uses` guests that lasts `seconds`. Also returns what went wrong in
    /// telling the relay of it.
    pub(crate) async fn invite(
        &self,
        uses: u32,
        seconds: u64,
        direct: Option<Host>,
    ) -> Result<(Invite, Vec<String>)> {
        self.consent(|| format!("make an invite for {uses}"))?;
        let (secret, expires) = (InviteSecret::random(), now() + seconds);
        let (relay, serving) = self.store().write(|db| {
            db.add_invite(&secret, uses, expires)?;
            Ok((db.home_relay()?.map(|home| home.host), db.meta::<String>(super::serve::LISTEN)?))
        })?;
        // With a relay, where we listen is told only if the owner says so.
        let direct = direct.or_else(|| serving.filter(|_| relay.is_none())?.parse().ok());
        let mut warnings = self.courier.renew().await?;
        if relay.is_none() && direct.is_none() {
            warnings.push("the code holds no route to this node: run `hnode relay use` first, or give --direct HOST:PORT".into());
        }
        Ok((Invite { inviter: self.address(), relay, direct, expires, secret }, warnings))
    }

    /// The invites that we made, newest first.
    pub(crate) fn invites(&self) -> Result<Vec<Issued>> {
        self.store().read(|db| db.invites())
    }

    /// Revokes an invite, given its code or the start of its id. Its guests stay guests.
    pub(crate) async fn revoke_invite(&self, which: &str) -> Result<(Issued, Vec<String>)> {
        self.consent(|| "revoke an invite".into())?;
        let id = which
            .parse::<Invite>()
            .map_or_else(|_| which.to_owned(), |invite| invite.secret.id().to_string());
        let revoked = self.store().write(|db| db.revoke_invite(&id))?;
        Ok((revoked, self.courier.renew().await?))
    }

    /// Shows an invite to its maker, who need not be online, and makes the maker our guest.
    pub(crate) async fn join(&self, code: &str) -> Result<Joined> {
        let bad = |why: &dyn ToString| {
            Error::new("bad_invite", why.to_string())
                .next("hnode join <a new code from `hnode invite`>")
        };
        let Invite { inviter, relay, direct, expires, secret } =
            code.parse().map_err(|error| bad(&error))?;
        if inviter == self.address() {
            return Err(Error::new(
                "own_address",
                "this is your own invite; give it to the other person",
            )
            .next("hnode invite --list"));
        }
        if expires <= now() {
            return Err(bad(&format!("this invite expired at {}", text::date(expires))));
        }
        self.consent(|| format!("join {inviter}, which becomes your guest"))?;
        let row = Outgoing::new(inviter, &Message::Join(secret), now());
        let before = self.store().write(|db| {
            let peer = db.peer(inviter)?;
            if peer.standing == Standing::Blocked {
                let message = format!("this invite is from {inviter}, whom you have blocked");
                return Err(
                    Error::new("blocked", message).next(format!("hnode trust remove {inviter}"))
                );
            }
            // Anyone can write a code, so it replaces no route that the owner gave.
            db.set_routes(
                inviter,
                relay.as_ref().filter(|_| peer.relay.is_none()),
                direct.as_ref().filter(|_| peer.direct.is_none()),
            )?;
            Ok(peer.standing)
        })?;
        // The inviter's own card may add one, though.
        self.courier.locate(inviter, &mut relay.into_iter()).await;
        self.check_route(inviter).await?;
        let standing = self.store().write(|db| {
            if db.standing(inviter)? == Standing::Stranger {
                self.courier.set_standing(db, inviter, Standing::Guest)?;
            }
            self.courier.enqueue(db, &row).and_then(|()| db.standing(inviter))
        })?;
        let warnings = self.courier.sync(Pick::Due).await?;

        let delivery = |db: &crate::store::Db| {
            Ok(db.outgoing(row.message)?.map_or(Delivery::Delivered, |row| row.delivery))
        };
        self.wait(Some(RECEIPT), |db| Ok(delivery(db)? > Delivery::Stored)).await?;
        match self.store().read(delivery)? {
            Delivery::Held => {
                self.store().write(|db| {
                    db.dequeue(row.message)?;
                    let undo =
                        before == Standing::Stranger && db.standing(inviter)? == Standing::Guest;
                    if undo {
                        self.courier.set_standing(db, inviter, before).map(drop)
                    } else {
                        Ok(())
                    }
                })?;
                Err(bad(&"the inviter turned this code down: it is used up, revoked or expired"))
            }
            delivery => Ok(Joined { address: inviter, standing, delivery, warnings }),
        }
    }
}
