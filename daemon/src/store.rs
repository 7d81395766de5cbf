//! The SQLite database: opening it, its schema, and the table of runs.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use phasewall_protocol::RunId;
use rusqlite::{Connection, OptionalExtension, params};

use crate::audit::{self, Entry};
use crate::run::{Charter, RunState};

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
        let applied: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if applied as usize > MIGRATIONS.len() {
            return Err(StoreError::Newer(applied));
        }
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

impl Batch<'_> {
    pub fn add_run(&self, charter: &Charter) -> Result<RunId, StoreError> {
        self.0
            .execute("INSERT INTO runs (live, charter) VALUES (1, ?)", [serde_json::to_string(charter)?])?;
        Ok(self.0.last_insert_rowid())
    }

    pub fn save_run(&self, id: RunId, state: &RunState) -> Result<(), StoreError> {
        let mut save =
            self.0.prepare_cached("INSERT OR REPLACE INTO run_states (run, state) VALUES (?, ?)")?;
        save.execute(params![id, serde_json::to_string(state)?])?;
        if state.stopped {
            self.0.execute("UPDATE runs SET live = 0 WHERE id = ?", [id])?;
        }
        Ok(())
    }

    /// Returns the entry's id.
    pub fn log(&self, entry: &Entry) -> Result<i64, StoreError> {
        Ok(audit::append(self.0, entry)?)
    }
}
