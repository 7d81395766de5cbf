//! Removes the oldest entries, and moves the start of the chain with them.

use jiff::{SignedDuration, Timestamp};
use phasewall_protocol::{ReadLog, Record};
use phasewall_workflows::settings::Settings;
use rusqlite::{Connection, TransactionBehavior};

use super::{Verifier, read, stored_time};

const DEFAULT_ENTRIES: u64 = 2_000_000;
const DEFAULT_DAYS: u32 = 365;
/// Few enough that a verdict hardly notices waiting for their removal.
const BATCH: usize = 500;

/// Removes one batch of entries that are too old or too many. False if there were none.
pub fn prune_some(
    connection: &mut Connection,
    settings: &Settings,
    now: Timestamp,
) -> rusqlite::Result<bool> {
    let most = i64::try_from(settings.log_max_entries.unwrap_or(DEFAULT_ENTRIES)).unwrap_or(i64::MAX);
    let age = SignedDuration::from_hours(24 * i64::from(settings.log_max_days.unwrap_or(DEFAULT_DAYS)));
    let oldest_kept = now.checked_sub(age).map(stored_time).unwrap_or_default();
    let taken = if settings.otlp_endpoint.is_some() { read::exported_id(connection)? } else { i64::MAX };

    let page = read::page(connection, &ReadLog { limit: BATCH, ..ReadLog::default() })?;
    let Some(ends) = &page.ends else { return Ok(false) };
    let mut verifier = Verifier::default();
    // Age counts only while the chain holds, or backdating an entry would be a way to have it removed.
    let mut is_old = |record: &Record| {
        record.time < oldest_kept && verifier.check(std::slice::from_ref(record), Some(ends)).is_ok()
    };
    let expired =
        |record: &&Record| record.id <= taken && (is_old(record) || record.id <= ends.last_id - most);
    let Some(last) = page.records.iter().take_while(expired).last() else { return Ok(false) };

    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    transaction.execute("DELETE FROM log WHERE id <= ?", [last.id])?;
    transaction.execute("UPDATE log_ends SET pruned_id = ?, pruned_hash = ?", (last.id, &last.hash))?;
    let forgotten =
        "SELECT id FROM runs WHERE id = ?1 AND NOT live AND NOT EXISTS (SELECT 1 FROM log WHERE run = ?1)";
    let ended = page.records.iter().filter(|record| record.id <= last.id && record.kind == "stop");
    for run in ended.filter_map(|record| record.run) {
        transaction.execute(&format!("DELETE FROM run_states WHERE run IN ({forgotten})"), [run])?;
        transaction.execute(&format!("DELETE FROM runs WHERE id IN ({forgotten})"), [run])?;
    }
    transaction.commit()?;
    Ok(true)
}

#[cfg(test)]
mod tests {
    use phasewall_protocol::Caller;

    use super::*;
    use crate::audit::{Break, Entry, Kind, chain};

    fn log_of(entries: usize) -> Connection {
        let connection = Connection::open_in_memory().unwrap();
        connection.execute_batch(include_str!("../store/schema.sql")).unwrap();
        for _ in 0..entries {
            let record = Entry::new(Kind::Call, &Caller::default(), None, ().into()).to_record();
            chain::append(&connection, record).unwrap();
        }
        connection
    }

    /// The ids that are left, if they verify.
    fn prune(connection: &mut Connection, settings: &Settings, days_on: i64) -> Result<Vec<i64>, Break> {
        let now = Timestamp::now() + SignedDuration::from_hours(24 * days_on);
        while prune_some(connection, settings, now).unwrap() {}
        let page = read::page(connection, &ReadLog { limit: 1000, ..ReadLog::default() }).unwrap();
        let mut verifier = Verifier::default();
        verifier.check(&page.records, page.ends.as_ref())?;
        verifier.check(&[], page.ends.as_ref())?;
        Ok(page.records.iter().map(|record| record.id).collect())
    }

    #[test]
    fn keeps_the_newest_and_the_young() {
        let mut log = log_of(1203);
        let settings = Settings { log_max_entries: Some(3), log_max_days: Some(7), ..Settings::default() };
        assert_eq!(prune(&mut log, &settings, 6), Ok(vec![1201, 1202, 1203]));
        assert_eq!(prune(&mut log, &settings, 8), Ok(vec![]));
    }

    #[test]
    fn keeps_what_no_collector_has_taken() {
        let mut log = log_of(4);
        log.execute("UPDATE log_ends SET exported_id = 2", []).unwrap();
        let settings = Settings { otlp_endpoint: Some("http://localhost".into()), ..Settings::default() };
        assert_eq!(prune(&mut log, &settings, 1000), Ok(vec![3, 4]));
    }

    #[test]
    fn a_backdated_entry_stays_to_be_found() {
        let mut log = log_of(4);
        log.execute("UPDATE log SET time = '2001' WHERE id < 3", []).unwrap();
        assert_eq!(prune(&mut log, &Settings::default(), 0), Err(Break::Changed(1)));
    }
}
