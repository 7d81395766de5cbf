//! Reads the log a page at a time, so that no reader holds the database or fills memory.

use phasewall_protocol::{ChainEnds, LogPage, ReadLog, Record};
use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension, Row, params_from_iter};

pub const MAX_PAGE_ENTRIES: usize = 1000;
const MAX_PAGE_BYTES: usize = 1 << 20;

/// A page may be shorter than asked for. Only an empty one is the end.
pub fn page(connection: &Connection, query: &ReadLog) -> rusqlite::Result<LogPage> {
    let verdict = query.verdict.map(|verdict| verdict.as_str());
    // Objections are few, so their index beats the run's, which the `+` keeps SQLite from using.
    let is_objection = verdict.is_some_and(|verdict| verdict != "pass");
    let tests = [
        (if is_objection { "+run = ?" } else { "run = ?" }, query.run.map(Value::from)),
        ("kind = ?", query.kind.clone().map(Value::from)),
        ("verdict = ?", verdict.map(|verdict| verdict.to_owned().into())),
        ("time >= ?", query.since.clone().map(Value::from)),
        ("time < ?", query.until.clone().map(Value::from)),
        ("id > ?", query.after.map(Value::from)),
        ("id < ?", query.before.map(Value::from)),
    ];
    let (mut clauses, values): (Vec<_>, Vec<_>) =
        tests.into_iter().filter_map(|(clause, value)| Some((clause, value?))).unzip();
    // SQLite uses a partial index only if the query repeats its condition.
    clauses.push(if is_objection { "verdict <> 'pass'" } else { "1" });
    let order = if query.last { "DESC" } else { "ASC" };
    let sql = format!("SELECT * FROM log WHERE {} ORDER BY id {order}", clauses.join(" AND "));

    let snapshot = connection.unchecked_transaction()?;
    let mut statement = snapshot.prepare(&sql)?;
    let mut rows = statement.query(params_from_iter(values))?;
    let (mut records, mut bytes) = (Vec::new(), 0);
    while records.len() < query.limit.min(MAX_PAGE_ENTRIES)
        && bytes < MAX_PAGE_BYTES
        && let Some(row) = rows.next()?
    {
        let record = record(row)?;
        bytes += record.texts().iter().filter_map(|(_, text)| text.map(str::len)).sum::<usize>();
        records.push(record);
    }
    if query.last {
        records.reverse();
    }
    Ok(LogPage { records, ends: ends(&snapshot)? })
}

pub fn ends(connection: &Connection) -> rusqlite::Result<Option<ChainEnds>> {
    let sql = "SELECT pruned_id, pruned_hash, last_id, last_hash FROM log_ends";
    let ends = connection.query_row(sql, [], |row| row.try_into()).optional()?;
    Ok(ends.map(|(pruned_id, pruned_hash, last_id, last_hash)| ChainEnds {
        pruned_id,
        pruned_hash,
        last_id,
        last_hash,
    }))
}

pub fn exported_id(connection: &Connection) -> rusqlite::Result<i64> {
    connection.query_row("SELECT exported_id FROM log_ends", [], |row| row.get(0))
}

fn record(row: &Row) -> rusqlite::Result<Record> {
    // Lossy, so that a row that was changed into bad UTF-8 is named by verifying and not an error.
    let text = |column: usize| -> rusqlite::Result<Option<String>> {
        Ok(row.get_ref(column)?.as_bytes_or_null()?.map(|bytes| String::from_utf8_lossy(bytes).into_owned()))
    };
    Ok(Record {
        id: row.get(0)?,
        time: text(1)?.unwrap_or_default(),
        kind: text(2)?.unwrap_or_default(),
        run: row.get(3)?,
        workflow: text(4)?,
        workflow_hash: text(5)?,
        phase: text(6)?,
        host: text(7)?,
        session: text(8)?,
        subagent: text(9)?,
        cwd: text(10)?,
        tool: text(11)?,
        command: text(12)?,
        verdict: text(13)?,
        code: text(14)?,
        reason: text(15)?,
        detail: text(16)?,
        hash: text(17)?.unwrap_or_default(),
    })
}
