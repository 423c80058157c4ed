//! What format 1 stored survives later migrations, on every store.
//!
//! `format-1.db` was written by a relay of that format, and holds a member with one envelope.

use std::sync::Barrier;
use std::{fs, thread};

use super::*;
use crate::StoreError;
use crate::store::engine::{Engine, Value, values};
use crate::store::{Location, MIGRATIONS, Migration, Target};

const FIXTURE: &[u8] = include_bytes!("format-1.db");

/// Fails if it runs twice.
const NEXT: Migration = Migration {
    shared: "ALTER TABLE envelopes ADD COLUMN twice BIGINT; UPDATE envelopes SET twice = 2 * size;
             CREATE TABLE notes (id ID, note BYTES NOT NULL, engine TEXT)",
    sqlite: "INSERT INTO notes (note, engine) VALUES (x'01', 'sqlite')",
    postgres: "INSERT INTO notes (note, engine) VALUES ('\\x01', 'postgres')",
};

const fn shared(sql: &'static str) -> Migration {
    Migration { shared: sql, sqlite: "", postgres: "" }
}

/// The columns of format 1, table by table.
const CONTENTS: [&str; 4] = [
    "SELECT id, address, member, name, listed, renewed, sequence, lanes, card FROM mailboxes",
    "SELECT id, mailbox, hash, lane, size, expires, complete FROM envelopes",
    "SELECT envelope, number, data FROM chunks",
    "SELECT join_generation FROM relay",
];

/// The fixture's rows in a store of format 1.
struct OldStore {
    location: Location,
    _folder: TempDir,
}

impl OldStore {
    fn on_sqlite() -> OldStore {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("relay.db");
        fs::write(&path, FIXTURE).unwrap();
        OldStore { location: Location::Sqlite(path), _folder: folder }
    }

    fn new() -> OldStore {
        let fixture = OldStore::on_sqlite();
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let Some(url) = runtime.block_on(postgres()) else { return fixture };
        let location = Location::Postgres(Target::parse(&url).unwrap().into());
        let mut db = location.migrate(&MIGRATIONS[..1]).unwrap();
        for (table, select) in ["mailboxes", "envelopes", "chunks"].iter().zip(CONTENTS) {
            let rows = rows(&mut *fixture.as_it_is(), select);
            let places: Vec<_> = (1..=rows[0].len()).map(|place| format!("${place}")).collect();
            let places = places.join(", ");
            db.each(
                &format!("INSERT INTO {table} OVERRIDING SYSTEM VALUE VALUES ({places})"),
                &rows,
            )
            .unwrap();
        }
        OldStore { location, ..fixture }
    }

    /// Opens it as the first release would.
    fn as_it_is(&self) -> Box<dyn Engine> {
        self.location.migrate(&MIGRATIONS[..1]).unwrap()
    }

    /// Opens it as a later release would, which has these steps after ours.
    fn open(&self, later: &[Migration]) -> Result<Box<dyn Engine>, StoreError> {
        self.location.migrate(&[MIGRATIONS, later].concat())
    }
}

fn rows(db: &mut dyn Engine, sql: &str) -> Vec<Vec<Value<'static>>> {
    db.rows(sql, values![]).unwrap().into_iter().map(|row| row.0).collect()
}

/// Requires all of the fixture's rows, and a format this many steps past ours.
#[track_caller]
fn assert_whole(db: &mut dyn Engine, later: usize) {
    let fixture = OldStore::on_sqlite();
    let mut fixture = fixture.as_it_is();
    for select in CONTENTS {
        let expected = rows(&mut *fixture, select);
        assert!(expected.len() == 1 && rows(db, select) == expected, "{select}");
    }
    assert_eq!(rows(db, "SELECT format FROM relay"), [values![(MIGRATIONS.len() + later) as u64]]);
}

#[test]
fn a_store_of_format_1_opens_whole() {
    assert_whole(&mut *OldStore::new().open(&[]).unwrap(), 0);
}

#[test]
fn later_migrations_run_in_order_and_once_among_relays_that_start_together() {
    let (store, start) = (OldStore::new(), Barrier::new(4));
    // Slow, so that the others connect while the first is at it.
    let slow = "SELECT pg_sleep(1)";
    let later =
        [NEXT, Migration { postgres: slow, ..shared("UPDATE envelopes SET twice = twice + 1") }];
    thread::scope(|relays| {
        for _ in 0..4 {
            relays.spawn(|| {
                start.wait();
                store.open(&later).unwrap();
            });
        }
    });
    let db = &mut *store.open(&later).unwrap();
    assert_whole(db, 2);
    assert_eq!(rows(db, "SELECT twice - 2 * size FROM envelopes"), [values![1_i64]]);
    let engine = if matches!(store.location, Location::Sqlite(_)) { "sqlite" } else { "postgres" };
    assert_eq!(rows(db, "SELECT id, note, engine FROM notes"), [values![1_i64, &[1], engine]]);
}

#[test]
fn a_migration_that_fails_midway_changes_nothing() {
    let store = OldStore::new();
    let failed = store.open(&[NEXT, shared("DELETE FROM chunks; DELETE FROM missing")]).err();
    assert!(matches!(&failed, Some(StoreError::Unavailable(why)) if why.contains("missing")));
    assert_eq!(rows(&mut *store.as_it_is(), "SELECT format FROM relay"), [values![1_i64]]);
    assert_whole(&mut *store.open(&[]).unwrap(), 0);
    // It would find its column and its table there, had they stayed.
    assert_whole(&mut *store.open(&[NEXT]).unwrap(), 1);
}

#[test]
fn a_release_refuses_a_store_that_a_later_one_has_migrated() {
    let store = OldStore::new();
    store.open(&[NEXT]).unwrap();
    assert_eq!(store.open(&[]).err(), Some(StoreError::Newer(MIGRATIONS.len() as i64 + 1)));
    assert_whole(&mut *store.open(&[NEXT]).unwrap(), 1);
}

#[test]
fn on_sqlite_a_table_can_be_rebuilt_but_no_row_orphaned() {
    let store = OldStore::on_sqlite();
    assert!(store.open(&[shared("DELETE FROM envelopes")]).is_err());
    let rebuild = shared(
        "CREATE TABLE new (id ID, mailbox, hash, lane, size, expires, complete);
         INSERT INTO new SELECT id, mailbox, hash, lane, size, expires, complete FROM envelopes;
         DROP TABLE envelopes; ALTER TABLE new RENAME TO envelopes",
    );
    let db = &mut *store.open(&[rebuild]).unwrap();
    assert_whole(db, 1);
    rows(db, "DELETE FROM envelopes");
    assert!(rows(db, "SELECT number FROM chunks").is_empty(), "deleting cascades again");
}
