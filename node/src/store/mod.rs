//! The node's folder: keys, one SQLite database that all of its processes share, and blobs.

mod blobs;
pub(crate) mod drafts;
pub(crate) mod files;
pub(crate) mod handoffs;
mod health;
pub(crate) mod keys;
pub(crate) mod mail;
mod nearby;
pub(crate) mod outbox;
pub(crate) mod overview;
pub(crate) mod peers;
pub(crate) mod relays;
pub(crate) mod shares;
pub(crate) mod tasks;
pub(crate) mod trust;
pub(crate) mod works;

use std::{
    path::{Path, PathBuf},
    str::FromStr,
    sync::{Mutex, PoisonError},
    time::{Duration, SystemTime},
};

pub(crate) use blobs::Blob;
use rusqlite::{
    Connection, OptionalExtension, Params, Row, ToSql, TransactionBehavior,
    types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef},
};
use serde::{Serialize, de::DeserializeOwned};

use crate::error::{Error, Result};

/// Entry N takes a database from format N to N + 1. A released entry never changes.
const MIGRATIONS: &[&[&str]] = &[&[
    include_str!("schema.sql"),
    include_str!("tasks.sql"),
    include_str!("live.sql"),
    include_str!("continuity.sql"),
    include_str!("mail.sql"),
]];

/// An open node folder.
pub(crate) struct Store {
    home: PathBuf,
    connection: Mutex<Connection>,
}

/// The database inside a transaction. Each table's file adds its queries.
pub(crate) struct Db<'a>(&'a Connection);

/// A column that holds a value as its text.
pub(crate) struct Text<T>(pub T);

/// A column that holds a value as JSON.
pub(crate) struct Json<T>(pub T);

/// Reads typed columns by name.
pub(crate) trait Columns {
    fn text<T: FromStr>(&self, column: &str) -> rusqlite::Result<T>;
    fn optional<T: FromStr>(&self, column: &str) -> rusqlite::Result<Option<T>>;
    fn json<T: DeserializeOwned>(&self, column: &str) -> rusqlite::Result<T>;
}

/// The time since the Unix epoch.
pub(crate) fn clock() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// Unix seconds.
pub(crate) fn now() -> u64 {
    clock().as_secs()
}

impl Store {
    pub fn open(home: &Path) -> Result<Self> {
        let path = home.join("node.db");
        let named = |error: Error| Error {
            message: format!("{}: {}", path.display(), error.message),
            ..error
        };
        // Only one process may switch a new database to WAL.
        let _opening = files::lock(home, "database")?;
        if !path.exists() {
            // SQLite gives its journal files this file's private mode.
            files::write(&path, b"")?;
        }
        let connection = Self::connect(&path).map_err(named)?;
        Ok(Self { home: home.into(), connection: Mutex::new(connection) })
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Runs `work` on one consistent state.
    pub fn read<T>(&self, work: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        self.transact(TransactionBehavior::Deferred, work)
    }

    /// Runs `work` as the only writer. When this returns `Ok`, the change is on disk.
    pub fn write<T>(&self, work: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        self.transact(TransactionBehavior::Immediate, work)
    }

    fn transact<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Db) -> Result<T>,
    ) -> Result<T> {
        let mut connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        let transaction = connection.transaction_with_behavior(behavior)?;
        let value = work(&Db(&transaction))?;
        transaction.commit()?;
        Ok(value)
    }

    fn connect(path: &Path) -> Result<Connection> {
        let mut connection = Connection::open(path)?;
        connection.busy_timeout(Duration::from_secs(60))?;
        connection.set_prepared_statement_cache_capacity(96);
        let format: usize =
            connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        let pending = MIGRATIONS.get(format..).ok_or_else(|| {
            Error::new(
                "newer_release",
                format!("this database is format {format}, from a newer release; upgrade hnode"),
            )
        })?;
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON",
        )?;
        if !pending.is_empty() {
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            pending.iter().copied().flatten().try_for_each(|sql| transaction.execute_batch(sql))?;
            transaction.pragma_update(None, "user_version", MIGRATIONS.len())?;
            transaction.commit()?;
        }
        Ok(connection)
    }
}

impl Db<'_> {
    /// Runs a statement and returns how many rows it changed.
    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.0.prepare_cached(sql)?.execute(params)?)
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.0.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.0.prepare_cached(sql)?.query_map(params, read)?.collect::<Result<_, _>>()?)
    }

    /// The first column of a query that always has a row.
    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<T> {
        Ok(self.0.prepare_cached(sql)?.query_row(params, |row| row.get(0))?)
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
}

/// The one of `matches` that the short id `typed` stands for.
fn unique<T>(what: &str, typed: &str, matches: Vec<T>, listing: &str) -> Result<T> {
    let typed = crate::text::line(typed);
    let error = match <[T; 1]>::try_from(matches) {
        Ok([only]) => return Ok(only),
        Err(none) if none.is_empty() => {
            Error::new("not_found", format!("no {what} has the id \"{typed}\""))
        }
        Err(_) => Error::new(
            "ambiguous",
            format!("more than one {what} starts with {typed}; give more of the id"),
        ),
    };
    Err(error.next(listing))
}

/// The bounds of the hex ids that start with `typed`.
fn id_range(typed: &str) -> [String; 2] {
    let typed = typed.trim().to_lowercase();
    let end = if typed.is_empty() { String::new() } else { format!("{typed}g") };
    [typed, end]
}

impl<T: ToString> ToSql for Text<T> {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        self.0.to_string().to_sql(to)
    }
}

impl<T: FromStr> FromSql for Text<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map(Self).map_err(|_| FromSqlError::InvalidType)
    }
}

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        let json = serde_json::to_string(&self.0);
        json.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?.to_sql(to)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

impl Columns for Row<'_> {
    fn text<T: FromStr>(&self, column: &str) -> rusqlite::Result<T> {
        self.get(column).map(|Text(value)| value)
    }

    fn optional<T: FromStr>(&self, column: &str) -> rusqlite::Result<Option<T>> {
        self.get(column).map(|value: Option<Text<T>>| value.map(|Text(value)| value))
    }

    fn json<T: DeserializeOwned>(&self, column: &str) -> rusqlite::Result<T> {
        self.get(column).map(|Json(value)| value)
    }
}
