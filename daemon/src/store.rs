//! The SQLite database: opening it, its schema, and the table of runs.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use phasewall_protocol::{LogPage, ReadLog, RunId};
use rusqlite::{Connection, OpenFlags, OptionalExtension, params};
use serde_json::Value;

use crate::audit::redact::Redactor;
use crate::audit::{Entry, chain, read};
use crate::run::{Charter, Run, RunState};

/// `user_version` counts how many of these have been applied.
const MIGRATIONS: [&str; 1] = [include_str!("schema.sql")];

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Sql(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("a stored run cannot be read: {0}")]
    Record(#[from] serde_json::Error),
    #[error("it was written by a newer phasewall (schema {0}); install that version again")]
    Newer(u32),
}

/// How far a write has got when it returns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// Survives the daemon's death.
    Written,
    /// Survives a power cut too.
    Synced,
}

pub struct Store {
    connection: Connection,
}

pub struct Batch<'a>(&'a Connection);

impl Store {
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        // SQLite gives its other files the mode of this one.
        OpenOptions::new().create(true).append(true).mode(0o600).open(path)?;
        let mut connection = Connection::open(path)?;
        connection.pragma_update(None, "journal_mode", "wal")?;
        connection.pragma_update(None, "synchronous", "normal")?;
        let applied = applied_migrations(&connection)?;
        for (version, migration) in (1..).zip(MIGRATIONS).skip(applied as usize) {
            let transaction = connection.transaction()?;
            transaction.execute_batch(migration)?;
            transaction.pragma_update(None, "user_version", version)?;
            transaction.commit()?;
        }
        Ok(Self { connection })
    }

    /// The runs that have not been stopped.
    pub fn live_runs(&self) -> Result<Vec<(RunId, Charter, RunState)>, StoreError> {
        let mut query = self.connection.prepare("SELECT id FROM runs WHERE live ORDER BY id")?;
        let ids: Vec<RunId> = query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        ids.into_iter().filter_map(|id| self.run(id).transpose()).collect()
    }

    pub fn run(&self, id: RunId) -> Result<Option<(RunId, Charter, RunState)>, StoreError> {
        let sql = "SELECT charter, state FROM runs JOIN run_states ON run = id WHERE id = ?";
        let texts =
            self.connection.query_row(sql, [id], |row| <(String, String)>::try_from(row)).optional()?;
        let Some((charter, state)) = texts else { return Ok(None) };
        Ok(Some((id, serde_json::from_str(&charter)?, serde_json::from_str(&state)?)))
    }

    /// Stores all that `fill` writes, or none of it.
    pub fn write<T>(
        &mut self,
        durability: Durability,
        fill: impl FnOnce(&Batch) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        if durability == Durability::Synced {
            self.connection.pragma_update(None, "synchronous", "full")?;
        }
        let result = self.connection.transaction().map_err(StoreError::from).and_then(|transaction| {
            let value = fill(&Batch(&transaction))?;
            transaction.commit()?;
            Ok(value)
        });
        if durability == Durability::Synced {
            self.connection.pragma_update(None, "synchronous", "normal")?;
        }
        result
    }
}

/// Reads the database beside the daemon, or without one.
pub struct Archive(Store);

impl Archive {
    /// `None` if nothing was ever stored.
    pub fn open(path: &Path) -> Result<Option<Self>, StoreError> {
        if !path.try_exists()? {
            return Ok(None);
        }
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let applied = applied_migrations(&connection)?;
        Ok((applied > 0).then_some(Self(Store { connection })))
    }

    pub fn page(&self, query: &ReadLog) -> Result<LogPage, StoreError> {
        Ok(read::page(&self.0.connection, query)?)
    }
}

fn applied_migrations(connection: &Connection) -> Result<u32, StoreError> {
    let applied: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if applied as usize > MIGRATIONS.len() { Err(StoreError::Newer(applied)) } else { Ok(applied) }
}

impl Batch<'_> {
    pub fn add_run(&self, charter: &Charter) -> Result<RunId, StoreError> {
        self.0
            .execute("INSERT INTO runs (live, charter) VALUES (1, ?)", [serde_json::to_string(charter)?])?;
        Ok(self.0.last_insert_rowid())
    }

    pub fn save_run(&self, Run { id, charter, state, .. }: &Run) -> Result<(), StoreError> {
        let mut stored = serde_json::to_value(state)?;
        // What the workflow itself spells out is no secret, and its guards compare against it.
        redact_data(&mut stored, &|text| charter.sources.iter().any(|source| source.text.contains(text)));
        let mut save =
            self.0.prepare_cached("INSERT OR REPLACE INTO run_states (run, state) VALUES (?, ?)")?;
        save.execute(params![id, stored.to_string()])?;
        if state.stopped {
            self.0.execute("UPDATE runs SET live = 0 WHERE id = ?", [id])?;
        }
        Ok(())
    }

    /// Returns the entry's id.
    pub fn log(&self, entry: &Entry) -> Result<i64, StoreError> {
        Ok(chain::append(self.0, entry.to_record())?)
    }
}

/// Redacts the contexts and event data in a run's state.
fn redact_data(state: &mut Value, is_public: &dyn Fn(&str) -> bool) {
    match state {
        Value::Array(items) => items.iter_mut().for_each(|item| redact_data(item, is_public)),
        Value::Object(fields) => {
            for (name, field) in fields {
                match name.as_str() {
                    "context" | "data" => Redactor::default().json(field, is_public),
                    _ => redact_data(field, is_public),
                }
            }
        }
        _ => {}
    }
}
