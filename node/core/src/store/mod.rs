//! The node's folder: keys, blobs, and one SQLite database that all of its processes share.
//!
//! It holds no feature's queries. Each feature adds its own to [`Db`] as a trait, so that using
//! them takes an import, and the layers show.

mod blobs;
mod columns;
pub(crate) mod keys;
mod salvage;

use std::{
    fs::File,
    path::Path,
    sync::{Arc, Mutex, PoisonError},
};

use rusqlite::{
    Connection, OptionalExtension, Params, Row, ToSql, TransactionBehavior, types::FromSql,
};

use crate::{
    context::Context,
    error::{At, HomeError, Result},
    os::{
        blocking::{self, Blocking},
        files,
    },
};

pub use self::salvage::Salvaged;
pub(crate) use self::{
    blobs::{Blob, Spool, check_room},
    columns::{Columns, Json, Text, id_range, unique},
    salvage::salvage,
};

/// The format of the database that this release writes.
pub(crate) const FORMAT: usize = MIGRATIONS.len();

/// Entry N takes a database from format N to N + 1. A released entry never changes.
const MIGRATIONS: &[&[&str]] = &[
    &[
        include_str!("format-1/schema.sql"),
        include_str!("format-1/tasks.sql"),
        include_str!("format-1/live.sql"),
        include_str!("format-1/continuity.sql"),
        include_str!("format-1/mail.sql"),
    ],
    &[
        include_str!("format-2/threads.sql"),
        include_str!("format-2/delivery.sql"),
        include_str!("format-2/space.sql"),
        include_str!("format-2/search.sql"),
    ],
    &[
        include_str!("format-3/vouchers.sql"),
        include_str!("format-3/rosters.sql"),
        include_str!("format-3/offers.sql"),
        include_str!("format-3/forwards.sql"),
    ],
    &[include_str!("format-4/calls.sql"), include_str!("format-4/waking.sql")],
    &[include_str!("format-5/page.sql")],
    &[include_str!("format-6/counts.sql")],
];

/// The lock that each process shares while it has the database open, so that none replaces the file.
const OPEN: &str = "open";

/// An open node folder, with its [`Context`]. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Store {
    pub context: Context,
    connection: Arc<Mutex<Connection>>,
    _open: Arc<File>,
}

/// The database inside a transaction, with its [`Context`].
pub(crate) struct Db<'a> {
    pub store: &'a Store,
    connection: &'a Connection,
}

impl Store {
    pub fn open(context: Context) -> Result<Self> {
        let open = files::try_share(&context.home, OPEN)?
            .ok_or(HomeError::InUse(context.home.to_path_buf()))?;
        // On a full disk SQLite says only that it could not read or write.
        let connection =
            connect(&context.home).or_else(|error| check_room(&context.home, 0).and(Err(error)));
        Ok(Self { connection: Arc::new(Mutex::new(connection?)), _open: open.into(), context })
    }

    /// Runs `work` on one consistent state.
    pub fn read<T>(&self, work: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        self.transact(TransactionBehavior::Deferred, work)
    }

    /// Runs `work` as the only writer. When this returns `Ok`, the change is on disk.
    pub fn write<T>(&self, work: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        self.transact(TransactionBehavior::Immediate, work)
    }

    pub async fn read_async<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.blocking(|store| store.read(work)).await
    }

    pub async fn write_async<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.blocking(|store| store.write(work)).await
    }

    /// Runs a statement that no transaction can hold, and returns its first value, if it has one.
    pub fn maintain(&self, sql: &str, params: impl Params) -> Result<Option<i64>> {
        blocking::check();
        let connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(connection.query_row(sql, params, |row| row.get(0)).optional()?)
    }

    fn transact<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Db) -> Result<T>,
    ) -> Result<T> {
        blocking::check();
        let mut connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        let transaction = connection.transaction_with_behavior(behavior)?;
        let value = work(&Db { store: self, connection: &transaction })?;
        transaction.commit()?;
        Ok(value)
    }
}

/// The first thing that SQLite finds wrong with the database in `home`, if anything.
pub(crate) fn damage(home: &Path) -> Result<Option<String>> {
    if is_lost(home) {
        return Err(HomeError::LostDatabase.into());
    }
    let verdict: String =
        connect(home)?.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    Ok((verdict != "ok").then_some(verdict))
}

fn connect(home: &Path) -> Result<Connection> {
    let path = home.join("node.db");
    // With no lock where there is nothing to migrate, so that a suspended process stops no other.
    if path.exists() {
        let (connection, pending) = opened(&path).at(&path)?;
        if pending.is_empty() {
            return Ok(connection);
        }
    }
    // Only one process may switch a new database to WAL.
    let _opening = files::lock(home, "database")?;
    let is_lost = is_lost(home);
    if !path.exists() {
        // SQLite gives its journal files this file's private mode.
        files::write(&path, b"")?;
    }
    let connection = migrated(&path).at(&path)?;
    if is_lost {
        connection
            .execute("INSERT INTO notices VALUES (?)", [HomeError::LostDatabase.to_string()])?;
    }
    Ok(connection)
}

/// Whether `home` has had a database, which is now gone or empty.
fn is_lost(home: &Path) -> bool {
    let has_sealed =
        || files::entries(&home.join("keys")).any(|key| keys::sealing_id(&key).is_some());
    files::size(&home.join("node.db")) == 0 && has_sealed()
}

/// A connection, and the migrations that its database lacks.
fn opened(path: &Path) -> Result<(Connection, &'static [&'static [&'static str]])> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(files::PATIENCE)?;
    connection.set_prepared_statement_cache_capacity(128);
    let format: usize = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let pending = MIGRATIONS.get(format..).ok_or(HomeError::NewerDatabase(format))?;
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
    Ok((connection, pending))
}

/// All migrations are one transaction, so a database is never between two formats.
fn migrated(path: &Path) -> Result<Connection> {
    let (mut connection, pending) = opened(path)?;
    if !pending.is_empty() {
        connection.execute_batch("PRAGMA journal_mode = WAL")?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        pending.iter().copied().flatten().try_for_each(|sql| transaction.execute_batch(sql))?;
        transaction.pragma_update(None, "user_version", MIGRATIONS.len())?;
        transaction.commit()?;
    }
    Ok(connection)
}

// SQLite compiles a statement with `LIMIT ?` anew at each use, so those on every message's way write
// their limit out.
impl Db<'_> {
    /// Runs a statement and returns how many rows it changed.
    pub fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }

    pub fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    pub fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self
            .connection
            .prepare_cached(sql)?
            .query_map(params, read)?
            .collect::<Result<_, _>>()?)
    }

    /// The first column of a query that always has a row.
    pub fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<T> {
        Ok(self.connection.prepare_cached(sql)?.query_row(params, |row| row.get(0))?)
    }

    pub fn meta<T: FromSql>(&self, key: &str) -> Result<Option<T>> {
        self.one("SELECT value FROM meta WHERE key = ?", [key], |row| row.get(0))
    }

    pub fn set_meta(&self, key: &str, value: impl ToSql) -> Result<()> {
        self.run("REPLACE INTO meta VALUES (?, ?)", (key, value)).map(drop)
    }

    /// A number higher than that of any earlier change.
    pub fn tick(&self) -> Result<u64> {
        self.value("UPDATE meta SET value = value + 1 WHERE key = 'commit' RETURNING value", [])
    }

    /// The number of the last change.
    pub fn last_tick(&self) -> Result<u64> {
        Ok(self.meta("commit")?.unwrap_or_default())
    }
}

impl Blocking for Store {}

impl std::ops::Deref for Store {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl std::ops::Deref for Db<'_> {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.store.context
    }
}

/// A new node's store on a clock that stands still, and the Unix seconds that the clock shows.
#[cfg(test)]
pub(crate) fn for_test(home: &Path) -> (Store, Arc<std::sync::atomic::AtomicU64>) {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    let me = keys::install(home, hnode_keys::Identity::generate(), None).unwrap();
    let seconds = Arc::new(AtomicU64::new(0));
    let shown = seconds.clone();
    let clock = Arc::new(move || std::time::Duration::from_secs(shown.load(Relaxed)));
    let mut context = Context::new(home, me, |warning| format!("{warning:?}")).unwrap();
    context.clock = clock;
    (Store::open(context).unwrap(), seconds)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The five columns that `counts` goes by take their values from the bits of `i`.
    const ADD_HANDOFFS: &str = "
        WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 99)
        INSERT INTO handoffs (id, message, sender, recipient, title, parts, time, fresh, changed,
                              inbound, outbound, hidden, work, delivery)
        SELECT hex(randomblob(16)), '', '', '', '', '[]', 0, 0, 0,
               i & 1, i >> 1 & 1, i >> 2 & 1, iif(i & 8, 'done', 'offered'), iif(i & 16, 'read', 'held') FROM n";

    #[test]
    fn the_counts_are_true_after_their_migration_and_after_each_kind_of_change() {
        let home = tempfile::tempdir().unwrap();
        let old = Connection::open(home.path().join("node.db")).unwrap();
        old.execute_batch(&MIGRATIONS[..5].concat().concat()).unwrap();
        old.execute_batch(&format!("PRAGMA user_version = 5; {ADD_HANDOFFS}")).unwrap();
        drop(old);
        let (store, _) = for_test(home.path());
        let rows = |sql: &str| {
            let sql = format!(
                "SELECT json_array(inbound, outbound, hidden, work, delivery), {sql} ORDER BY 1"
            );
            store.read(|db| db.all(&sql, [], |row| <(String, i64)>::try_from(row))).unwrap()
        };
        let assert_true = |after: &str| {
            let counted = rows("count(*) FROM handoffs GROUP BY 1");
            assert_eq!(rows("handoffs FROM counts WHERE handoffs != 0"), counted, "{after}");
        };
        assert_true("the migration");
        for change in [
            ADD_HANDOFFS,
            "UPDATE handoffs SET work = 'blocked' WHERE seq % 3 = 0",
            "UPDATE handoffs SET hidden = 0, delivery = 'delivered' WHERE seq % 5 = 0",
            "UPDATE handoffs SET work = work",
            "DELETE FROM handoffs WHERE seq % 7 = 0",
            "DELETE FROM handoffs",
        ] {
            assert!(store.write(|db| db.run(change, [])).unwrap() > 0);
            assert_true(change);
        }
    }

    /// On macOS a plain `fsync` leaves a commit in the drive's cache.
    #[test]
    fn every_connection_commits_through_to_the_disk() {
        let home = tempfile::tempdir().unwrap();
        for connection in [(); 2].map(|()| connect(home.path()).unwrap()) {
            let value = |name| connection.pragma_query_value(None, name, |row| row.get::<_, u8>(0));
            assert_eq!(["synchronous", "fullfsync"].map(|name| value(name).unwrap()), [2, 1]);
        }
    }
}
