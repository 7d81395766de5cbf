//! Checkpoints and retention, on a thread of their own so that no verdict waits for them.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::Duration;

use phasewall_protocol::Folders;
use rusqlite::Connection;

use super::{StoreError, applied_migrations, connect};
use crate::audit::retention;

const WRITES_PER_ROUND: u32 = 256;
/// Entries grow old even while nothing is written.
const IDLE_ROUND: Duration = Duration::from_secs(3600);
/// Writes that never pause keep the write-ahead log from starting over. Past this size they are made to.
const MAX_WAL_PAGES: i64 = 4000;

pub struct Upkeep {
    wake: SyncSender<()>,
    /// The thread starts with the first round, so that a daemon's first verdict has the machine to itself.
    unstarted: Option<(Folders, Receiver<()>)>,
    is_at_work: Arc<AtomicBool>,
    writes: u32,
    writes_at_tick: u32,
}

impl Upkeep {
    pub fn new(folders: &Folders) -> Self {
        let (wake, woken) = mpsc::sync_channel(1);
        Self {
            wake,
            unstarted: Some((folders.clone(), woken)),
            is_at_work: Arc::default(),
            writes: 0,
            writes_at_tick: 0,
        }
    }

    pub fn is_at_work(&self) -> bool {
        self.is_at_work.load(Relaxed)
    }

    /// True if a round is due.
    pub fn note_write(&mut self) -> bool {
        self.writes = self.writes.saturating_add(1);
        self.writes >= WRITES_PER_ROUND
    }

    /// Asks for a round once writes have paused.
    pub fn tick(&mut self) {
        if self.unstarted.is_some() || self.writes > 0 && self.writes == self.writes_at_tick {
            self.ask_for_round();
        }
        self.writes_at_tick = self.writes;
    }

    pub fn ask_for_round(&mut self) {
        self.writes = 0;
        let is_at_work = Arc::clone(&self.is_at_work);
        if let Some((folders, woken)) = self.unstarted.take()
            && let Err(error) = thread::Builder::new().spawn(move || work(&folders, &woken, &is_at_work))
        {
            tracing::warn!(%error, "cannot start the database's upkeep");
        }
        // If it is full, a round is due already.
        let _ = self.wake.try_send(());
    }
}

fn work(folders: &Folders, woken: &Receiver<()>, is_at_work: &AtomicBool) {
    while woken.recv_timeout(IDLE_ROUND) != Err(RecvTimeoutError::Disconnected) {
        is_at_work.store(true, Relaxed);
        if let Err(error) = round(folders) {
            tracing::warn!(%error, "cannot keep the database up");
        }
        is_at_work.store(false, Relaxed);
    }
}

fn round(folders: &Folders) -> Result<(), StoreError> {
    let mut connection = connect(&folders.database())?;
    checkpoint(&connection)?;
    // Settings that cannot be read may ask to keep more than the defaults do.
    let Ok(settings) = crate::settings::load(folders, None) else { return Ok(()) };
    while retention::prune_some(&mut connection, &settings, jiff::Timestamp::now())? {
        checkpoint(&connection)?;
    }
    Ok(())
}

fn checkpoint(connection: &Connection) -> Result<(), StoreError> {
    let run = |mode: &str| -> rusqlite::Result<(i64, i64, i64)> {
        connection.query_row(&format!("PRAGMA wal_checkpoint({mode})"), [], |row| row.try_into())
    };
    let (_, pages, copied) = run("PASSIVE")?;
    // If fewer were copied, a reader is in the way, and waiting for it would hold up the writes.
    if copied == pages {
        if pages > MAX_WAL_PAGES {
            run("FULL")?;
        }
        // The first write after a checkpoint syncs the log's header. Let that be this one.
        connection.pragma_update(None, "user_version", applied_migrations(connection)?)?;
    }
    Ok(())
}
