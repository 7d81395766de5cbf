//! The SQLite database: opening it, writing to it, and telling when it is not what was written.

mod archive;
mod recovery;
mod runs;
mod tray;
mod upkeep;
mod witness;

use std::fs::OpenOptions;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use phasewall_protocol::{Failure, Folders};
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

pub use archive::{Archive, PastRun};
pub use recovery::{Repaired, repair};
use tray::Tray;
use upkeep::Upkeep;
use witness::Witness;

use crate::audit::{Entry, chain, read};
use crate::disk::{FileId, file_id};

/// `user_version` counts how many of these have been applied.
const MIGRATIONS: [&str; 2] = [include_str!("schema.sql"), include_str!("kept_tests.sql")];
/// A write waits for another in short steps, since the daemon's own are brief.
const BUSY_STEP: Duration = Duration::from_micros(200);
const BUSY_STEPS: i32 = 10_000;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Sql(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("a stored run cannot be read: {0}")]
    Record(#[from] serde_json::Error),
    #[error("it was written by a newer phasewall (schema {0}); install that version again")]
    Newer(u32),
    /// A clause: "it is gone".
    #[error("{0}")]
    Damaged(String),
}

impl StoreError {
    fn is_damage(&self) -> bool {
        match self {
            Self::Sql(error) => matches!(
                error.sqlite_error_code(),
                None | Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown)
            ),
            Self::Record(_) | Self::Damaged(_) => true,
            Self::Io(_) | Self::Newer(_) => false,
        }
    }

    /// Names the database, and what a person can do about it.
    pub fn explained(&self, folders: &Folders) -> Failure {
        let lacks_room = match self {
            Self::Sql(error) => {
                matches!(error.sqlite_error_code(), Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure))
            }
            Self::Io(error) => {
                matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
            }
            _ => false,
        };
        let advice = match () {
            () if lacks_room => "; if its disk is full, make room, and calls pass again",
            () if self.is_damage() => "; it is damaged, and a person can run `phasewall daemon repair`",
            () => "",
        };
        Failure::Broken(format!("cannot use the database {}: {self}{advice}", folders.database().display()))
    }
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
    /// Dropped first: only the last connection to close folds the write-ahead log into the database.
    upkeep: Upkeep,
    connection: Connection,
    path: PathBuf,
    ids: [Option<FileId>; 3],
    witness: Witness,
    tray: Tray,
}

pub struct Batch<'a>(&'a Connection);

impl Store {
    /// Never starts afresh where a database has been, since that would free its runs.
    pub fn open(folders: &Folders) -> Result<Self, StoreError> {
        let path = folders.database();
        let witnessed = Witness::read(&path)?;
        let is_empty = !path.try_exists()? || path.metadata()?.len() == 0;
        if is_empty && witnessed.is_some() {
            return Err(StoreError::Damaged("it is empty or gone".into()));
        }
        if is_empty {
            // SQLite gives its other files the mode of this one.
            OpenOptions::new().create(true).append(true).mode(0o600).open(&path)?;
        }
        let mut connection = connect(&path)?;
        let applied = applied_migrations(&connection)?;
        if applied == 0 && witnessed.is_some() {
            return Err(StoreError::Damaged("its tables are gone".into()));
        }
        connection.pragma_update(None, "journal_mode", "wal")?;
        for (version, migration) in (1..).zip(MIGRATIONS).skip(applied as usize) {
            let transaction = connection.transaction()?;
            transaction.execute_batch(migration)?;
            transaction.pragma_update(None, "user_version", version)?;
            transaction.commit()?;
        }
        if let Some(id) = witnessed.filter(|id| last_id(&connection).is_ok_and(|last| last < *id)) {
            return Err(StoreError::Damaged(format!(
                "it has lost its newest changes, entry {id} among them"
            )));
        }
        last_id(&connection)?;
        let (ids, witness, tray) = (file_ids(&path), Witness::of(&path), Tray::beside(&path)?);
        Ok(Self { connection, path, ids, witness, tray, upkeep: Upkeep::new(folders) })
    }

    /// Stores all that `fill` writes, or none of it.
    pub fn write<T>(
        &mut self,
        durability: Durability,
        fill: impl FnOnce(&Batch) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        if durability == Durability::Written {
            return self.commit(fill);
        }
        self.connection.pragma_update(None, "synchronous", "full")?;
        let result = self.commit(fill);
        self.connection.pragma_update(None, "synchronous", "normal")?;
        if result.is_ok()
            && let Err(error) = last_id(&self.connection).and_then(|id| Ok(self.witness.record(id)?))
        {
            tracing::warn!(%error, "cannot record how far the database has got");
        }
        result
    }

    fn commit<T>(&mut self, fill: impl FnOnce(&Batch) -> Result<T, StoreError>) -> Result<T, StoreError> {
        self.tray.doubt_tip();
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        self.tray.file(&transaction)?;
        let value = fill(&Batch(&transaction))?;
        let tip = chain::Tip::of(&transaction)?;
        transaction.commit()?;
        self.tray.filed(tip);
        // A checkpoint through other files than ours would ruin the database.
        if self.upkeep.note_write() && file_ids(&self.path) == self.ids {
            self.upkeep.ask_for_round();
        }
        Ok(value)
    }

    /// Logs an entry so that it survives the daemon's death, and leaves the slow part to [`Self::settle`].
    pub fn log_soon(&mut self, entry: &Entry) -> Result<i64, StoreError> {
        self.tray.put(|| entry.to_record())?.map_or_else(|| self.commit(|batch| batch.log(entry)), Ok)
    }

    pub fn settle(&mut self) -> Result<(), StoreError> {
        if self.tray.is_empty() { Ok(()) } else { self.commit(|_| Ok(())) }
    }

    /// Whether a transaction might have to wait for the upkeep's.
    pub fn is_busy(&self) -> bool {
        self.upkeep.is_at_work()
    }

    /// To be called every second or so.
    pub fn keep_house(&mut self, folders: &Folders) -> Result<(), StoreError> {
        if file_ids(&self.path) != self.ids {
            tracing::warn!("the database was removed or replaced; writing it out again");
            self.write_out_again(folders)?;
        }
        let settled = self.settle();
        self.upkeep.tick();
        settled?;
        Ok(self.tray.tidy()?)
    }
}

impl Batch<'_> {
    /// Returns the entry's id.
    pub fn log(&self, entry: &Entry) -> Result<i64, StoreError> {
        Ok(chain::append(self.0, entry.to_record())?)
    }
}

/// A connection that writes. Checkpoints are left to [`Upkeep`], so that no verdict waits for one.
pub(crate) fn connect(path: &Path) -> Result<Connection, StoreError> {
    let mut connection =
        Connection::open_with_flags(path, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE)?;
    connection.busy_handler(Some(|step| {
        std::thread::sleep(BUSY_STEP);
        step < BUSY_STEPS
    }))?;
    connection.execute_batch(
        "PRAGMA synchronous = normal; PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = 16777216;",
    )?;
    Ok(connection)
}

/// The database, and the two files that SQLite keeps beside it while it is open.
fn files(database: &Path) -> [PathBuf; 3] {
    ["db", "db-wal", "db-shm"].map(|extension| database.with_extension(extension))
}

fn file_ids(database: &Path) -> [Option<FileId>; 3] {
    files(database).map(|file| file_id(&file))
}

fn applied_migrations(connection: &Connection) -> Result<u32, StoreError> {
    let applied: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if applied as usize > MIGRATIONS.len() { Err(StoreError::Newer(applied)) } else { Ok(applied) }
}

fn last_id(connection: &Connection) -> Result<i64, StoreError> {
    let ends = read::ends(connection)?;
    Ok(ends.ok_or_else(|| StoreError::Damaged("the record of its log's ends is gone".into()))?.last_id)
}

#[cfg(test)]
mod tests {
    use super::*;

    pub fn folders(root: &tempfile::TempDir) -> Folders {
        let state = root.path().to_owned();
        Folders { home: state.clone(), config: state.clone(), socket: state.join("socket"), state }
    }
}
