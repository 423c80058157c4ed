//! Keeping a relay or a peer that does not answer from delaying everything else.
//!
//! Whoever sends or asks after one handoff tries every way to its reader. Routine work is
//! [hurried](Courier::hurried), and leaves a place alone for a while once it has waited there in vain.

use std::time::Duration;

use futures::future::join_all;
use hnode_protocol::Host;
use tokio::time::{Instant, timeout};

use super::{Courier, outbox::LONGEST_PAUSE};
use crate::{
    error::{Error, Result, Unreachable},
    store::{Columns, Text},
};

/// How long a look may take when nothing depends on its answer.
pub(super) const GLANCE: Duration = Duration::from_secs(3);

/// A place that fails sooner costs too little to be left alone.
const SLOW: Duration = Duration::from_millis(1500);

/// The shortest rest, in seconds. It grows to half the time that the place has been silent.
const SHORTEST_REST: u64 = 60;

impl Courier {
    /// This courier, for work that nobody has asked for by name.
    pub(super) fn hurried(&self) -> Self {
        Self { is_hurried: true, ..self.clone() }
    }

    /// Runs `call`, which reaches for `place`. If that is being left alone, fails as `silent` at once.
    pub(super) async fn unless_silent<T>(
        &self,
        place: String,
        silent: Unreachable,
        call: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let (key, now, started) = (place.clone(), self.store.now(), Instant::now());
        let sql = "SELECT until FROM silent WHERE place = ?";
        let until = self.store.read_async(move |db| db.one(sql, [key], |row| row.get(0))).await?;
        let outcome = match until.filter(|_| self.is_hurried) {
            // A rest that ends later was set by a clock that had jumped ahead.
            Some(until) if (now + 1..=now + LONGEST_PAUSE).contains(&until) => Err(silent)?,
            Some(_) => timeout(GLANCE, call).await.unwrap_or(Err(silent.into())),
            None => call.await,
        };
        if matches!(outcome, Err(Error::Unreachable(_))) && started.elapsed() >= SLOW {
            let sql = "INSERT INTO silent VALUES (?1, ?2, ?2 + ?3)
                       ON CONFLICT DO UPDATE SET until = ?2 + min(max((?2 - since) / 2, ?3), ?4)";
            let rest = move |now| (place, now, SHORTEST_REST, LONGEST_PAUSE);
            self.store.write_async(move |db| db.run(sql, rest(db.now()))).await?;
        } else if until.is_some() {
            let sql = "DELETE FROM silent WHERE place = ?";
            self.store.write_async(move |db| db.run(sql, [place])).await?;
        }
        outcome
    }

    /// Makes due what waits for a relay that answers again. This costs one dial for each relay, where
    /// trying the messages would cost a look-up and a commit for each recipient.
    pub(super) async fn probe_relays(&self) -> Result<()> {
        let sql = "SELECT DISTINCT behind FROM outbox WHERE behind NOT NULL AND behind NOT IN
                   (SELECT place FROM silent WHERE until BETWEEN ?1 + 1 AND ?1 + ?2)";
        let hosts = self.store.read_async(move |db| {
            db.all(sql, (db.now(), LONGEST_PAUSE), |row| row.text::<Host>("behind"))
        });
        let probe = async |host: Host| match self.connect(&host).await {
            Err(Error::Unreachable(_)) => Ok(0),
            _ => {
                let sql = "UPDATE outbox SET behind = NULL, due = 0 WHERE behind = ?";
                self.store.write_async(move |db| db.run(sql, [Text(host)])).await
            }
        };
        join_all(hosts.await?.into_iter().map(probe))
            .await
            .into_iter()
            .try_for_each(|it| it.map(drop))
    }
}
