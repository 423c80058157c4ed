//! The engine for clusters: any number of relays on one PostgreSQL.

mod target;
mod tls;
mod verifier;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use hnode_protocol::MailboxName;
use tokio::runtime::Runtime;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Statement};

pub(crate) use self::target::Target;
use super::engine::{Engine, Key, Result, Row, StoreError, Value};
use super::migrations::{MIGRATIONS, Migration, pending};
use super::{Arrivals, unavailable};

/// For one round trip, and for noticing that a server has vanished.
const PATIENCE: Duration = Duration::from_secs(30);
/// Addresses in one notification, whose text must stay under 8,000 bytes.
const ANNOUNCED_AT_ONCE: usize = 100;

/// A commit always waits for the disk. A relay that vanishes gives its locks back. A plan made
/// while the mailboxes were empty must not scan them once they are full.
const SESSION: &str = "
    SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') IN ('off', 'local');
    SET idle_in_transaction_session_timeout = '30s';
    SET default_transaction_isolation = 'read committed';
    SET enable_seqscan = off; SET jit = off;";

impl Target {
    /// Passes on the arrivals at the cluster's other relays, for ever.
    pub async fn listen(&self, arrivals: &Arrivals) {
        loop {
            if let Ok((client, mut notifications)) = self.connect().await
                && client.batch_execute("LISTEN hnode_arrivals").await.is_ok()
            {
                arrivals.announce_all();
                while let Some(text) = notifications.recv().await {
                    let addresses = hex::decode(text).unwrap_or_default();
                    addresses.as_chunks().0.iter().for_each(|mailbox| arrivals.announce(mailbox));
                }
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

pub(super) struct Postgres {
    target: Arc<Target>,
    /// Dropped at any failure, which rolls back; made again on the next use.
    link: Option<Link>,
    in_transaction: bool,
    arrivals: Vec<Key>,
    /// Always there, until it is dropped.
    runtime: Option<Runtime>,
}

struct Link {
    client: Client,
    statements: HashMap<String, Statement>,
}

impl Postgres {
    /// Connects, and runs the migrations that the database lacks. These, or another relay's, may
    /// take any time.
    pub fn migrate(target: Arc<Target>, migrations: &[Migration]) -> Result<Postgres> {
        Postgres::new(target, async |target| Link::open(target, migrations).await)
    }

    /// Connects, within the time of a round trip.
    pub fn open(target: Arc<Target>) -> Result<Postgres> {
        Postgres::new(target, async |target| patiently(Link::open(target, MIGRATIONS)).await)
    }

    fn new(target: Arc<Target>, link: impl AsyncFn(&Target) -> Result<Link>) -> Result<Postgres> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(unavailable)?;
        let link = runtime.block_on(link(&target));
        let runtime = Some(runtime);
        let mut db =
            Postgres { target, link: None, in_transaction: false, arrivals: Vec::new(), runtime };
        db.link = Some(link?);
        Ok(db)
    }

    fn with<T>(&mut self, work: impl AsyncFn(&mut Link) -> Result<T>) -> Result<T> {
        let runtime = self.runtime.as_ref().ok_or_else(|| unavailable("it is closed"))?;
        let attempt = async {
            if let Some(mut link) = self.link.take() {
                match work(&mut link).await {
                    // A connection that died while it was idle shows only now.
                    Err(StoreError::Unavailable(_)) if !self.in_transaction => {}
                    outcome => return outcome.map(|value| (value, link)),
                }
            }
            if self.in_transaction {
                return Err(unavailable("the transaction's connection was lost"));
            }
            let mut link = Link::open(&self.target, MIGRATIONS).await?;
            work(&mut link).await.map(|value| (value, link))
        };
        let outcome = runtime.block_on(patiently(attempt));
        // The connection's task runs only inside the runtime; let it see that it was dropped.
        let (value, link) = outcome.inspect_err(|_| runtime.block_on(tokio::task::yield_now()))?;
        self.link = Some(link);
        Ok(value)
    }

    fn run(&mut self, sql: &str) -> Result<()> {
        self.with(async |link| Ok(link.client.batch_execute(sql).await?))
    }
}

impl Link {
    async fn open(target: &Target, migrations: &[Migration]) -> Result<Link> {
        let session = async {
            let (client, _) = target.connect().await?;
            client.batch_execute(SESSION).await?;
            Ok(client)
        };
        let client = patiently(session).await?;
        // Of several relays that start at once, one migrates while the others wait. A failure
        // drops the connection, which rolls back.
        client.batch_execute("BEGIN; SELECT pg_advisory_xact_lock(-1)").await?;
        let sql =
            "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'relay'";
        let format = match client.query_opt(sql, &[]).await? {
            Some(_) => client.query_one("SELECT format FROM relay", &[]).await?.try_get(0)?,
            None => 0,
        };
        if let Some(steps) = pending(migrations, format, Migration::for_postgres)? {
            client.batch_execute(&steps).await?;
        }
        client.batch_execute("COMMIT").await?;
        Ok(Link { client, statements: HashMap::new() })
    }
}

/// Gives `work` the time of one round trip.
async fn patiently<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(PATIENCE, work).await.map_err(unavailable).flatten()
}

impl Engine for Postgres {
    fn begin(&mut self, mailboxes: &[MailboxName]) -> Result<bool> {
        // Every relay locks in ascending order, so no two wait for each other.
        let number = |&MailboxName([a, b, c, d, e])| i64::from_be_bytes([0, 0, 0, a, b, c, d, e]);
        let locks: std::collections::BTreeSet<_> = mailboxes.iter().map(number).collect();
        let locks = format!("unnest('{locks:?}'::bigint[]) AS name");
        self.run(&format!("BEGIN; SELECT pg_advisory_xact_lock(name) FROM {locks}"))?;
        self.in_transaction = true;
        Ok(true)
    }

    fn snapshot(&mut self) -> Result<()> {
        self.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")?;
        self.in_transaction = true;
        Ok(())
    }

    fn announce(&mut self, mailbox: Key) {
        self.arrivals.push(mailbox);
    }

    fn commit(&mut self) -> Result<()> {
        // After the commit: a transaction that notifies holds a global lock until its standbys
        // have answered.
        let notify = |keys: &[Key]| {
            format!("NOTIFY hnode_arrivals, '{}';", hex::encode(keys.as_flattened()))
        };
        let notices: String =
            std::mem::take(&mut self.arrivals).chunks(ANNOUNCED_AT_ONCE).map(notify).collect();
        self.run(&format!("COMMIT; {notices}"))?;
        self.in_transaction = false;
        Ok(())
    }

    fn rollback(&mut self) {
        let _ = self.run("ROLLBACK");
        self.in_transaction = false;
        self.arrivals.clear();
    }

    fn each(&mut self, sql: &str, runs: &[Vec<Value>]) -> Result<Vec<Vec<Row>>> {
        if runs.is_empty() {
            return Ok(Vec::new());
        }
        self.with(async |Link { client, statements }| {
            if !statements.contains_key(sql) {
                statements.insert(sql.into(), client.prepare(sql).await?);
            }
            let statement = &statements[sql];
            let run = async |values: &Vec<Value>| {
                let parameters: Vec<_> =
                    values.iter().zip(statement.params()).map(parameter).collect();
                client.query(statement, &parameters).await?.iter().map(row).collect()
            };
            try_join_all(runs.iter().map(run)).await
        })
    }

    // Autovacuum gives space back.
    fn tidy(&mut self) -> Result<()> {
        Ok(())
    }

    // PostgreSQL checks each page that it reads, and says so in the error.
    fn check(&mut self) -> Result<()> {
        self.run("SELECT format FROM relay")
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // A plain drop would panic inside another runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

fn parameter<'a>((value, wanted): (&'a Value, &Type)) -> &'a (dyn ToSql + Sync) {
    match value {
        Value::Null if *wanted == Type::TEXT => &None::<&str>,
        Value::Null => &None::<&[u8]>,
        Value::Int(number) => number,
        Value::Bytes(bytes) => bytes,
        Value::Text(text) => text,
    }
}

fn row(row: &tokio_postgres::Row) -> Result<Row> {
    let value = |(index, column): (usize, &tokio_postgres::Column)| {
        let value = match *column.type_() {
            Type::BYTEA => {
                row.try_get::<_, Option<Vec<u8>>>(index)?.map(|it| Value::Bytes(it.into()))
            }
            Type::TEXT => row.try_get::<_, Option<String>>(index)?.map(|it| Value::Text(it.into())),
            _ => row.try_get::<_, Option<i64>>(index)?.map(Value::Int),
        };
        Ok(value.unwrap_or(Value::Null))
    };
    row.columns().iter().enumerate().map(value).collect::<Result<_>>().map(Row)
}

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> StoreError {
        let message = message(&error);
        match error.code() {
            Some(&SqlState::DISK_FULL) => StoreError::Full,
            Some(&SqlState::DATA_CORRUPTED | &SqlState::INDEX_CORRUPTED) => {
                StoreError::Damaged(message)
            }
            _ => StoreError::Unavailable(message),
        }
    }
}

/// An error's detail can quote a row, so only its message is kept.
fn message(error: &tokio_postgres::Error) -> String {
    error.as_db_error().map_or_else(|| crate::net::root_cause(error), |it| it.message().to_owned())
}
