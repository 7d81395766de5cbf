//! Checkpoints and retention, on a thread of their own so that no verdict waits for them.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread::{self, JoinHandle};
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
    thread: Option<JoinHandle<()>>,
    flags: Arc<Flags>,
    writes: u32,
    writes_at_tick: u32,
}

#[derive(Default)]
struct Flags {
    is_at_work: AtomicBool,
    must_end: AtomicBool,
}

impl Upkeep {
    pub fn new(folders: &Folders) -> Self {
        let (wake, woken) = mpsc::sync_channel(1);
        Self {
            wake,
            unstarted: Some((folders.clone(), woken)),
            thread: None,
            flags: Arc::default(),
            writes: 0,
            writes_at_tick: 0,
        }
    }

    pub fn is_at_work(&self) -> bool {
        self.flags.is_at_work.load(Relaxed)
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
        if let Some((folders, woken)) = self.unstarted.take() {
            let flags = Arc::clone(&self.flags);
            let started = thread::Builder::new().spawn(move || work(&folders, &woken, &flags));
            self.thread = started
                .inspect_err(|error| tracing::warn!(%error, "cannot start the database's upkeep"))
                .ok();
        }
        // If it is full, a round is due already.
        let _ = self.wake.try_send(());
    }
}

impl Drop for Upkeep {
    fn drop(&mut self) {
        self.flags.must_end.store(true, SeqCst);
        let _ = self.wake.try_send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn work(folders: &Folders, woken: &Receiver<()>, flags: &Flags) {
    while woken.recv_timeout(IDLE_ROUND) != Err(RecvTimeoutError::Disconnected)
        && !flags.must_end.load(SeqCst)
    {
        flags.is_at_work.store(true, Relaxed);
        if let Err(error) = round(folders, &flags.must_end) {
            tracing::warn!(%error, "cannot keep the database up");
        }
        flags.is_at_work.store(false, Relaxed);
    }
}

fn round(folders: &Folders, must_end: &AtomicBool) -> Result<(), StoreError> {
    let mut connection = connect(&folders.database())?;
    checkpoint(&connection)?;
    // Settings that cannot be read may ask to keep more than the defaults do.
    let Ok(settings) = crate::settings::load(folders, None) else { return Ok(()) };
    while !must_end.load(SeqCst) && retention::prune_some(&mut connection, &settings, jiff::Timestamp::now())?
    {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::tests::folders;
    use crate::store::{Durability, Store, files};

    #[test]
    fn a_store_that_closes_during_a_round_leaves_one_whole_file() {
        let root = tempfile::tempdir().unwrap();
        let folders = folders(&root);
        for microseconds in (0..20).map(|step| step * 100) {
            let mut store = Store::open(&folders).unwrap();
            let write = "UPDATE log_ends SET exported_id = exported_id + 1";
            store.write(Durability::Written, |batch| Ok(batch.0.execute(write, [])?)).unwrap();
            store.upkeep.ask_for_round();
            thread::sleep(Duration::from_micros(microseconds));
            drop(store);
            assert_eq!(files(&folders.database()).map(|file| file.exists()), [true, false, false]);
        }
    }
}
