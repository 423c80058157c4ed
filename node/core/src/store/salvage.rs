//! Making a sound database of all the rows that can still be read from a damaged one.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, params_from_iter, types::Value};

use super::{OPEN, connect};
use crate::{
    error::{At, HomeError, Result},
    os::files,
};

const FILES: [&str; 3] = ["node.db", "node.db-wal", "node.db-shm"];

/// What a new database holds of a damaged one.
pub struct Salvaged {
    pub handoffs: usize,
    /// The addresses that have a standing.
    pub people: usize,
    /// The new folder that keeps the damaged one as it was.
    pub kept: PathBuf,
}

/// Replaces the database in `home`, unless a process has it open, and would go on writing to it.
pub(crate) fn salvage(home: &Path) -> Result<Salvaged> {
    let _alone = files::try_lock(home, OPEN)?.ok_or(HomeError::InUse(home.into()))?;
    let kept = tempfile::Builder::new().prefix("damaged-").tempdir_in(home).at(home)?;
    let work = tempfile::tempdir_in(files::folder(home.join("tmp"))?).at(home)?;
    let sound = files::folder(work.path().join("sound"))?;
    for name in FILES.iter().filter(|name| home.join(name).exists()) {
        files::copy(&home.join(name), &kept.path().join(name))?;
        files::copy(&home.join(name), &work.path().join(name))?;
    }
    let (old, mut new) = (Connection::open(work.path().join(FILES[0]))?, connect(&sound)?);
    let rows = new.transaction()?;
    // Triggers make the index, the sums and the arrivals again. A follower's place among the old
    // arrivals would mean nothing among the new.
    let tables = "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table'
                  AND name NOT IN ('sqlite_schema', 'unindexed', 'stored', 'counts', 'arrivals', 'followers')";
    for table in names(&rows, tables, [])? {
        // A scan ends at the first bad page, so each table is read from both ends.
        for order in ["", "ORDER BY rowid DESC"] {
            let _ = copy(&old, &rows, &table, order);
        }
    }
    // Who has used an invite may be among what was lost. Files that no row names now are kept.
    rows.execute_batch(
        "UPDATE invites SET revoked = 1; UPDATE meta SET value = unixepoch() WHERE key = 'made';
         UPDATE meta SET value = max(value, (SELECT coalesce(max(changed), 0) FROM handoffs)) WHERE key = 'commit'",
    )?;
    let counts =
        "SELECT (SELECT count(*) FROM handoffs), count(*) FROM peers WHERE standing != 'stranger'";
    let (handoffs, people) = rows.query_row(counts, [], |row| Ok((row.get(0)?, row.get(1)?)))?;
    rows.commit()?;
    new.close().map_err(|(_, error)| error)?;
    let kept = kept.keep();
    files::sync_parent(&kept)?;
    FILES[1..].iter().try_for_each(|name| files::remove(&home.join(name)))?;
    files::rename(&sound.join(FILES[0]), &home.join(FILES[0])).at(home)?;
    files::sync_parent(&home.join(FILES[0])).map(|()| Salvaged { handoffs, people, kept })
}

fn copy(old: &Connection, new: &Connection, table: &str, order: &str) -> rusqlite::Result<()> {
    let columns = |of| names(of, "SELECT name FROM pragma_table_info(?)", [table]);
    let (mut shared, has) = (columns(new)?, columns(old)?);
    shared.retain(|name| has.contains(name));
    // With its number, so that a row keeps its place and is not copied twice.
    if old.prepare(&format!("SELECT rowid FROM {table}")).is_ok()
        && !shared.iter().any(|it| it == "seq")
    {
        shared.push("rowid".into());
    }
    let (list, marks) = (shared.join(", "), vec!["?"; shared.len()].join(", "));
    let verb = if table == "meta" { "REPLACE" } else { "IGNORE" };
    let mut insert =
        new.prepare(&format!("INSERT OR {verb} INTO {table} ({list}) VALUES ({marks})"))?;
    let mut select = old.prepare(&format!("SELECT {list} FROM {table} NOT INDEXED {order}"))?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        let values: Result<Vec<Value>, _> = (0..shared.len()).map(|at| row.get(at)).collect();
        // A row that is garbled is left behind.
        let _ = values.and_then(|values| insert.execute(params_from_iter(values)));
    }
    Ok(())
}

fn names(
    of: &Connection,
    sql: &str,
    params: impl rusqlite::Params,
) -> rusqlite::Result<Vec<String>> {
    of.prepare(sql)?.query_map(params, |row| row.get(0))?.collect()
}
