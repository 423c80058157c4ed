//! The node's folder: keys, blobs, and one SQLite database that all of its processes share.
//!
//! It holds no feature's queries. Each feature adds its own to [`Db`] as a trait, so that using
//! them takes an import, and the layers show.

mod blobs;
mod columns;
pub(crate) mod keys;

use std::{
    path::Path,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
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

pub(crate) use self::{
    blobs::Blob,
    columns::{Columns, Json, Text, id_range, unique},
};

/// Entry N takes a database from format N to N + 1. A released entry never changes.
const MIGRATIONS: &[&[&str]] = &[&[
    include_str!("format-1/schema.sql"),
    include_str!("format-1/tasks.sql"),
    include_str!("format-1/live.sql"),
    include_str!("format-1/continuity.sql"),
    include_str!("format-1/mail.sql"),
]];

/// An open node folder, with its [`Context`]. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Store {
    pub context: Context,
    connection: Arc<Mutex<Connection>>,
}

/// The database inside a transaction, with its [`Context`].
pub(crate) struct Db<'a> {
    pub store: &'a Store,
    connection: &'a Connection,
}

impl Store {
    pub fn open(context: Context) -> Result<Self> {
        Ok(Self { connection: Arc::new(Mutex::new(connect(&context.home)?)), context })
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
    let verdict: String =
        connect(home)?.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    Ok((verdict != "ok").then_some(verdict))
}

fn connect(home: &Path) -> Result<Connection> {
    let path = home.join("node.db");
    // Only one process may switch a new database to WAL.
    let _opening = files::lock(home, "database")?;
    if !path.exists() {
        // SQLite gives its journal files this file's private mode.
        files::write(&path, b"")?;
    }
    migrated(&path).at(&path)
}

fn migrated(path: &Path) -> Result<Connection> {
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(60))?;
    connection.set_prepared_statement_cache_capacity(96);
    let format: usize = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let pending = MIGRATIONS.get(format..).ok_or(HomeError::NewerDatabase(format))?;
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON",
    )?;
    if !pending.is_empty() {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        pending.iter().copied().flatten().try_for_each(|sql| transaction.execute_batch(sql))?;
        transaction.pragma_update(None, "user_version", MIGRATIONS.len())?;
        transaction.commit()?;
    }
    Ok(connection)
}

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
    let clock = Arc::new(move || Duration::from_secs(shown.load(Relaxed)));
    let mut context = Context::new(home, me, |warning| format!("{warning:?}")).unwrap();
    context.clock = clock;
    (Store::open(context).unwrap(), seconds)
}
