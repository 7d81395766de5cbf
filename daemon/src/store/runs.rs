//! The table of runs.

use phasewall_protocol::RunId;
use rusqlite::{Connection, OptionalExtension, params};
use serde_json::Value;

use super::{Batch, Store, StoreError};
use crate::audit::redact::Redactor;
use crate::run::{self, Charter, Kept, Run, RunState};

impl Store {
    /// The runs that have not been stopped.
    pub fn live_runs(&self) -> Result<Vec<Run>, StoreError> {
        let ids = live_ids(&self.connection)?;
        ids.into_iter().filter_map(|id| self.run(id).transpose()).collect()
    }

    pub fn run(&self, id: RunId) -> Result<Option<Run>, StoreError> {
        load(&self.connection, id)
    }
}

pub(super) fn live_ids(connection: &Connection) -> rusqlite::Result<Vec<RunId>> {
    connection
        .prepare("SELECT id FROM runs WHERE live ORDER BY id")?
        .query_map([], |row| row.get(0))?
        .collect()
}

pub(super) fn load(connection: &Connection, id: RunId) -> Result<Option<Run>, StoreError> {
    // A run with no state is an error, and not a run that is over.
    let sql = "SELECT charter, coalesce(state, '') FROM runs LEFT JOIN run_states ON run = id WHERE id = ?";
    let texts = connection.query_row(sql, [id], |row| <(String, String)>::try_from(row)).optional()?;
    let Some((charter, state)) = texts else { return Ok(None) };
    let charter: Charter = serde_json::from_str(&charter)?;
    let bundle = run::load_bundle(&charter.sources)
        .map_err(|error| StoreError::Damaged(format!("the workflow of run {id} cannot be read: {error}")))?;
    let mut state: RunState = serde_json::from_str(&state)?;
    if let Some(kept) = state.kept.as_mut().filter(|_| !state.stopped) {
        let sql = "SELECT record FROM kept_tests WHERE run = ?";
        let record: String = connection.query_row(sql, [id], |row| row.get(0))?;
        kept.record = serde_json::from_str(&record)?;
    }
    Ok(Some(Run::new(id, charter, state, bundle)))
}

impl Batch<'_> {
    /// `id` is given only for a run that is carried over from another database.
    pub fn add_run(&self, id: Option<RunId>, charter: &Charter) -> Result<RunId, StoreError> {
        let sql = "INSERT INTO runs (id, live, charter) VALUES (?, 1, ?)";
        self.0.execute(sql, params![id, serde_json::to_string(charter)?])?;
        Ok(self.0.last_insert_rowid())
    }

    pub fn save_run(&self, Run { id, charter, state, .. }: &Run) -> Result<(), StoreError> {
        let mut stored = serde_json::to_value(state)?;
        // What the workflow itself spells out is no secret, and its guards compare against it.
        redact_data(&mut stored, &|text| {
            text.len() < 200 && charter.sources.iter().any(|source| source.text.contains(text))
        });
        let mut save =
            self.0.prepare_cached("INSERT OR REPLACE INTO run_states (run, state) VALUES (?, ?)")?;
        save.execute(params![id, stored.to_string()])?;
        if state.stopped {
            self.0.execute("UPDATE runs SET live = 0 WHERE id = ?", [id])?;
        }
        self.save_kept_tests(*id, state.kept.as_ref().filter(|_| !state.stopped))
    }

    fn save_kept_tests(&self, id: RunId, kept: Option<&Kept>) -> Result<(), StoreError> {
        let mut find = self.0.prepare_cached("SELECT revision FROM kept_tests WHERE run = ?")?;
        let stored: Option<i64> = find.query_row([id], |row| row.get(0)).optional()?;
        match kept {
            _ if stored == kept.map(|kept| kept.revision.cast_signed()) => 0,
            None => self.0.execute("DELETE FROM kept_tests WHERE run = ?", [id])?,
            Some(Kept { revision, record }) => self.0.execute(
                "INSERT OR REPLACE INTO kept_tests VALUES (?, ?, ?)",
                params![id, revision.cast_signed(), serde_json::to_string(record)?],
            )?,
        };
        Ok(())
    }
}

/// Redacts the contexts, the event data and the executor's prompt in a run's state.
fn redact_data(state: &mut Value, is_public: &dyn Fn(&str) -> bool) {
    match state {
        Value::Array(items) => items.iter_mut().for_each(|item| redact_data(item, is_public)),
        Value::Object(fields) => {
            for (name, field) in fields {
                match name.as_str() {
                    "context" | "data" | "untold" => Redactor::default().json(field, is_public),
                    _ => redact_data(field, is_public),
                }
            }
        }
        _ => {}
    }
}
