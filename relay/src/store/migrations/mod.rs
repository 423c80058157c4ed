//! The schema, as the numbered steps that lead to it.
//!
//! A store's format is the number of steps that it has had. An engine that opens one reads that
//! number under a lock, and runs what is [`pending`] in the same transaction.

use super::engine::{Result, StoreError};

/// Step N makes format N. Stores exist that a released step has made, so it never changes: add
/// one, and teach `copy.rs` what it adds.
pub(crate) const MIGRATIONS: &[Migration] = &[
    Migration {
        shared: include_str!("1.sql"),
        sqlite: "",
        // Ciphertext does not compress.
        postgres: "ALTER TABLE chunks ALTER data SET STORAGE EXTERNAL",
    },
    Migration { shared: include_str!("2.sql"), sqlite: "", postgres: "" },
];

/// One step: SQL for every engine, and then what only one of them needs.
#[derive(Clone, Copy)]
pub(crate) struct Migration {
    /// May use the types `ID` and `BYTES`, which each engine replaces with its own.
    pub shared: &'static str,
    pub sqlite: &'static str,
    pub postgres: &'static str,
}

impl Migration {
    pub(super) fn for_sqlite(&self) -> String {
        self.spelled("INTEGER", "BLOB", self.sqlite)
    }

    pub(super) fn for_postgres(&self) -> String {
        self.spelled("BIGINT GENERATED ALWAYS AS IDENTITY", "BYTEA", self.postgres)
    }

    fn spelled(&self, id: &str, bytes: &str, own: &str) -> String {
        let shared = self.shared.replace(" ID,", &format!(" {id} PRIMARY KEY,"));
        format!("{}\n;{own}\n;", shared.replace("BYTES", bytes))
    }
}

/// The SQL that brings a store from `format` to the last of `migrations`, or `None` if it is
/// there. An empty store has format 0.
pub(super) fn pending(
    migrations: &[Migration],
    format: i64,
    spell: fn(&Migration) -> String,
) -> Result<Option<String>> {
    let rest = usize::try_from(format).ok().and_then(|done| migrations.get(done..));
    let steps: String = rest.ok_or(StoreError::Newer(format))?.iter().map(spell).collect();
    Ok((!steps.is_empty())
        .then(|| format!("{steps} UPDATE relay SET format = {}", migrations.len())))
}
