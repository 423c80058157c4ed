//! The default engine: one SQLite file.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use hnode_protocol::MailboxName;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, params_from_iter};

use super::engine::{Engine, Key, Result, Row, StoreError, Value};
use super::migrations::{Migration, pending};
use super::unavailable;

/// Disk that is set aside while there is some, and given up when it runs out. Deleting needs
/// room too: first for the log's checkpoint, then in the log.
const RESERVE: u64 = 16 << 20;

/// `synchronous = FULL` syncs the log at each commit: the relay's promise rests on it. The log
/// is checkpointed at 2,000 pages, which is half the reserve.
const PRAGMAS: &str = "
    PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;
    PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 2000;
    PRAGMA journal_size_limit = 16777216;";

pub(super) struct Sqlite {
    db: Connection,
    reserve: PathBuf,
    /// SQLite's count of other connections' commits, as last seen.
    version: i64,
}

impl Sqlite {
    /// Opens a database that [`Sqlite::migrate`] has made.
    pub fn open(path: &Path) -> Result<Sqlite> {
        Self::connect(path, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE)
    }

    /// Opens the database, making it first if need be, and runs the migrations that it lacks.
    pub fn migrate(path: &Path, migrations: &[Migration]) -> Result<Sqlite> {
        let store = Self::connect(path, OpenFlags::default())?;
        let pending = |format| pending(migrations, format, Migration::for_sqlite);
        // A store that needs nothing is only read, so it opens beside a busy writer.
        let format = store.format()?;
        if pending(format)?.is_none() {
            return Ok(store);
        }
        if format == 0 {
            store
                .db
                .execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")?;
        }
        // SQLite alters a table by copying it, and dropping the old one must not cascade. A
        // failure drops the connection, which rolls back.
        store.db.execute_batch("PRAGMA foreign_keys = OFF; BEGIN IMMEDIATE")?;
        // Another process may have got the lock first.
        if let Some(steps) = pending(store.format()?)? {
            store.db.execute_batch(&steps)?;
            if store.number("SELECT count(*) FROM pragma_foreign_key_check")? > 0 {
                return Err(unavailable("migrating it would leave rows that belong to nothing"));
            }
        }
        store.db.execute_batch("COMMIT; PRAGMA foreign_keys = ON")?;
        Ok(store)
    }

    fn format(&self) -> rusqlite::Result<i64> {
        match self.number("SELECT count(*) FROM sqlite_schema")? {
            0 => Ok(0),
            _ => self.number("SELECT format FROM relay"),
        }
    }

    fn connect(path: &Path, flags: OpenFlags) -> Result<Sqlite> {
        let db = Connection::open_with_flags(path, flags - OpenFlags::SQLITE_OPEN_URI)?;
        db.busy_timeout(Duration::from_secs(10))?;
        db.set_prepared_statement_cache_capacity(48);
        db.execute_batch(PRAGMAS)?;
        Ok(Sqlite { db, reserve: path.with_extension("reserve"), version: -1 })
    }

    fn number(&self, sql: &str) -> rusqlite::Result<i64> {
        self.db.prepare_cached(sql)?.query_row([], |row| row.get(0))
    }

    fn run(&self, sql: &str) -> rusqlite::Result<()> {
        let mut statement = self.db.prepare_cached(sql)?;
        let mut rows = statement.query([])?;
        while rows.next()?.is_some() {}
        Ok(())
    }

    /// Gives up the reserve if the disk turned out to be full.
    fn watch<T>(&self, outcome: rusqlite::Result<T>) -> Result<T> {
        let outcome = outcome.map_err(StoreError::from);
        if matches!(outcome, Err(StoreError::Full)) {
            let _ = fs::remove_file(&self.reserve);
        }
        outcome
    }

    /// Sets the reserve aside, if that leaves a quarter as much again for work.
    fn set_reserve(&self) -> io::Result<()> {
        let mut file = io::BufWriter::with_capacity(1 << 20, fs::File::create(&self.reserve)?);
        io::copy(&mut io::repeat(0).take(RESERVE + RESERVE / 4), &mut file)?;
        file.into_inner()?.set_len(RESERVE)
    }
}

impl Engine for Sqlite {
    fn begin(&mut self, _: &[MailboxName]) -> Result<bool> {
        self.watch(self.run("BEGIN IMMEDIATE"))?;
        let version = self.number("PRAGMA data_version")?;
        Ok(std::mem::replace(&mut self.version, version) != version)
    }

    fn snapshot(&mut self) -> Result<()> {
        Ok(self.run("BEGIN")?)
    }

    // One relay has the file to itself.
    fn announce(&mut self, _: Key) {}

    fn commit(&mut self) -> Result<()> {
        self.watch(self.run("COMMIT"))
    }

    fn rollback(&mut self) {
        // It fails if SQLite has rolled back by itself, as it does on a full disk.
        let _ = self.run("ROLLBACK");
    }

    fn each(&mut self, sql: &str, runs: &[Vec<Value>]) -> Result<Vec<Vec<Row>>> {
        if runs.is_empty() {
            return Ok(Vec::new());
        }
        let mut statement = self.db.prepare_cached(&sql.replace('$', "?"))?;
        let columns = statement.column_count();
        let read = |row: &rusqlite::Row| {
            let values = (0..columns).map(|column| row.get_ref(column).map(owned));
            values.collect::<rusqlite::Result<_>>().map(Row)
        };
        let run = |values| statement.query_map(params_from_iter(values), read)?.collect();
        self.watch(runs.iter().map(run).collect())
    }

    fn tidy(&mut self) -> Result<()> {
        let short = !fs::metadata(&self.reserve).is_ok_and(|file| file.len() == RESERVE);
        // Some free pages are kept for reuse, unless the disk needs them.
        let keep = if short { 0 } else { 2048 };
        if self.number("PRAGMA freelist_count")? > keep {
            self.watch(self.run("PRAGMA incremental_vacuum(1024)"))?;
            // The file shrinks only at a checkpoint.
            self.watch(self.run("PRAGMA wal_checkpoint(PASSIVE)"))?;
        }
        if short && let Err(error) = self.set_reserve() {
            let _ = fs::remove_file(&self.reserve);
            return Err(match error.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => StoreError::Full,
                _ => StoreError::Unavailable(error.to_string()),
            });
        }
        Ok(())
    }

    fn check(&mut self) -> Result<()> {
        let verdict: String = self.db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        if verdict == "ok" { Ok(()) } else { Err(StoreError::Damaged(verdict)) }
    }
}

fn owned(value: ValueRef) -> Value<'static> {
    match value {
        ValueRef::Null | ValueRef::Real(_) => Value::Null,
        ValueRef::Integer(number) => Value::Int(number),
        ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into_owned().into()),
        ValueRef::Blob(bytes) => Value::Bytes(bytes.to_vec().into()),
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        let value = match self {
            Value::Null => ValueRef::Null,
            Value::Int(number) => ValueRef::Integer(*number),
            Value::Bytes(bytes) => ValueRef::Blob(bytes),
            Value::Text(text) => ValueRef::Text(text.as_bytes()),
        };
        value.to_sql(to)
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> StoreError {
        let extended = error.sqlite_error().map(|error| error.extended_code.get());
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => StoreError::Full,
            _ if extended == Some(rusqlite::ffi::SQLITE_IOERR_SHMSIZE) => StoreError::Full,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                StoreError::Damaged(error.to_string())
            }
            _ => StoreError::Unavailable(error.to_string()),
        }
    }
}
