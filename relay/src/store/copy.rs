//! Copying one store into another of any engine: a backup, a restore, or a move.

use super::engine::{Engine, Result, Row, StoreError, Value, values};
use super::{Location, unavailable};

/// Copies one moment of `from`, which may be in use, into the empty `to`: all or nothing.
/// Returns the number of mailboxes.
pub(crate) async fn copy(from: Location, to: Location) -> Result<u64> {
    let copy = move || {
        let (mut to, mut from) = (to.create()?, from.open()?);
        let (from, to) = (&mut *from, &mut *to);
        from.snapshot()?;
        to.begin(&[])?;
        if to.row("SELECT id FROM mailboxes LIMIT 1", values![])?.is_some() {
            return Err(StoreError::NotEmpty);
        }
        for (select, insert) in [
            ("SELECT join_generation FROM relay", "UPDATE relay SET join_generation = $1"),
            (
                "SELECT address FROM removed",
                "INSERT INTO removed VALUES ($1) ON CONFLICT DO NOTHING",
            ),
            (
                "SELECT signer, voucher, holder FROM vouchers",
                "INSERT INTO vouchers VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
            ),
        ] {
            to.each(
                insert,
                &from.rows(select, values![])?.into_iter().map(|row| row.0).collect::<Vec<_>>(),
            )?;
        }
        let copied = mailboxes(from, to)?;
        to.commit().map(|()| copied)
    };
    tokio::task::spawn_blocking(copy).await.map_err(unavailable)?
}

fn mailboxes(from: &mut dyn Engine, to: &mut dyn Engine) -> Result<u64> {
    let select =
        "SELECT id, address, member, name, listed, renewed, sequence, lanes, card, sponsor, made
                  FROM mailboxes WHERE id > $1 ORDER BY id LIMIT 256";
    let insert =
        "INSERT INTO mailboxes (address, member, name, listed, renewed, sequence, lanes, card, sponsor, made)
                  VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) RETURNING id";
    let (mut after, mut copied) = (0_i64, 0);
    loop {
        let page = from.rows(select, values![after])?;
        let Some(last) = page.last() else { return Ok(copied) };
        after = last.int(0);
        copied += page.len() as u64;
        for (old, new) in renumber(to, insert, &page, None)? {
            envelopes(from, to, old, new)?;
        }
    }
}

fn envelopes(from: &mut dyn Engine, to: &mut dyn Engine, old: i64, new: i64) -> Result<()> {
    let select = "SELECT id, hash, lane, size, expires, complete FROM envelopes WHERE mailbox = $1 ORDER BY id";
    let insert = "INSERT INTO envelopes (hash, lane, size, expires, complete, mailbox)
                  VALUES ($1, $2, $3, $4, $5, $6) RETURNING id";
    for (old, new) in renumber(to, insert, &from.rows(select, values![old])?, Some(new))? {
        let select = "SELECT number, data FROM chunks WHERE envelope = $1 AND number > $2 ORDER BY number LIMIT 16";
        let mut after = -1_i64;
        loop {
            let page = from.rows(select, values![old, after])?;
            let runs: Vec<_> =
                page.iter().map(|row| values![new, row.int(0), row.bytes(1)]).collect();
            to.each("INSERT INTO chunks VALUES ($1, $2, $3)", &runs)?;
            let Some(last) = page.get(15) else { break };
            after = last.int(0);
        }
    }
    Ok(())
}

/// Inserts rows less their first column, and pairs that old id with the new one.
fn renumber(
    to: &mut dyn Engine,
    insert: &str,
    rows: &[Row],
    parent: Option<i64>,
) -> Result<Vec<(i64, i64)>> {
    let rest = |row: &Row| row.0.iter().skip(1).cloned().chain(parent.map(Value::Int)).collect();
    let inserted = to.each(insert, &rows.iter().map(rest).collect::<Vec<_>>())?;
    Ok(rows
        .iter()
        .zip(inserted.iter().flatten())
        .map(|(old, new)| (old.int(0), new.int(0)))
        .collect())
}
