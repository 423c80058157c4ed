//! Who may vouch, which vouchers are spent, and whose mailboxes they made.

use std::sync::Arc;

use hnode_keys::Address;
use hnode_protocol::SignedCard;
use hnode_protocol::voucher::{Denial, Voucher};

use super::engine::{Engine, Key, Result, Row, values};
use super::members::delete_mailbox;
use super::{Enrolment, Shared, Store};

/// What the store has decided, unless it failed.
type Verdict<T> = Result<std::result::Result<T, Denial>>;

/// A voucher whose signature is checked, shown by the holder of `card`.
pub(crate) struct Redemption {
    pub voucher: Voucher,
    pub card: SignedCard,
    /// Whether this holder is known to have redeemed it before it expired.
    pub is_stamped: bool,
}

impl Store {
    pub async fn may_vouch(&self, signer: Address) -> Verdict<()> {
        let limit = self.shared.limits.vouchers;
        self.read(move |db| may_vouch(db, signer.as_bytes(), limit)).await
    }

    pub async fn redeem(&self, redemption: Redemption, now: u64) -> Verdict<()> {
        // The signer's lock keeps its count exact, and a voucher to one holder.
        let locked = [redemption.voucher.signer, redemption.card.address];
        let (locked, shared) = (locked.map(|it| *it.as_bytes()), Arc::clone(&self.shared));
        self.change(locked.into(), move |db| redemption.write(db, &shared, now)).await
    }

    /// Deletes the mailbox of `holder` if a voucher of `signer`'s made it, and says whether one did.
    pub async fn evict(&self, signer: Address, holder: Address) -> Verdict<bool> {
        let (signer, holder) = (*signer.as_bytes(), *holder.as_bytes());
        self.change(vec![signer, holder], move |db| {
            let sql = "SELECT id FROM mailboxes WHERE address = $1 AND sponsor = $2 AND made = 1";
            if db.row(sql, values![&holder, &signer])?.is_none() {
                return Ok(Ok(false));
            }
            // Removing a member whose key was stolen must also protect those it brought.
            if !mailbox(db, &signer)?.is_some_and(|it| it.flag(0)) {
                return Ok(Err(Denial::Void));
            }
            delete_mailbox(db, &holder).map(Ok)
        })
        .await
    }

    /// Makes a member who came by a voucher one like any other.
    pub async fn drop_sponsor(&self, member: Key) -> Result<()> {
        let sql = "UPDATE mailboxes SET sponsor = NULL, made = 0 WHERE address = $1";
        self.change(vec![member], move |db| db.rows(sql, values![&member]).map(drop)).await
    }
}

impl Redemption {
    fn write(&self, db: &mut dyn Engine, shared: &Shared, now: u64) -> Verdict<()> {
        let Voucher { signer, id, expires, .. } = &self.voucher;
        let (signer, holder) = (signer.as_bytes(), self.card.address.as_bytes());
        let was_member = mailbox(db, holder)?.map(|it| it.flag(0));
        let sql = "SELECT holder FROM vouchers WHERE signer = $1 AND voucher = $2";
        match db.row(sql, values![signer, id])? {
            Some(spent) if spent.bytes(0) != holder => return Ok(Err(Denial::Used)),
            Some(_) if was_member == Some(true) => return Ok(Ok(())),
            Some(_) => return Ok(Err(Denial::Ended)),
            None if *expires <= now && !self.is_stamped => return Ok(Err(Denial::Expired)),
            None => {}
        }
        if let Err(denial) = may_vouch(db, signer, shared.limits.vouchers)? {
            return Ok(Err(denial));
        }
        // A member stays as it is, and owes the signer nothing.
        if was_member != Some(true) {
            let (card, membership) = (self.card.clone(), Some(Ok(())));
            let enrolment = Enrolment { card, passes: Vec::new(), membership, listed: false };
            if let Err(refusal) = enrolment.write(db, shared, now)? {
                return Ok(Err(refusal.into()));
            }
            let sql = "UPDATE mailboxes SET sponsor = $2, made = $3 WHERE address = $1";
            db.rows(sql, values![holder, signer, was_member.is_none()])?;
        }
        db.rows("INSERT INTO vouchers VALUES ($1, $2, $3)", values![signer, id, holder])?;
        Ok(Ok(()))
    }
}

/// Whether an address is a member, and its sponsor, if it has a mailbox.
fn mailbox(db: &mut dyn Engine, address: &Key) -> Result<Option<Row>> {
    db.row("SELECT member, sponsor FROM mailboxes WHERE address = $1", values![address])
}

fn may_vouch(db: &mut dyn Engine, signer: &Key, limit: u64) -> Verdict<()> {
    let spent = db.row("SELECT count(*) FROM vouchers WHERE signer = $1", values![signer])?;
    Ok(match mailbox(db, signer)?.filter(|it| it.flag(0)) {
        None => Err(Denial::Void),
        Some(member) if !member.bytes(1).is_empty() => Err(Denial::Vouched),
        Some(_) if spent.map_or(0, |row| row.count(0)) >= limit => Err(Denial::Capped { limit }),
        Some(_) => Ok(()),
    })
}
