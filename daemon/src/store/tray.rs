//! Entries that are safe from the daemon's death, but not yet in the database.
//!
//! A transaction is about a third of the daemon's work on a verdict. So the entry goes to this file in
//! one write, the verdict is sent, and the transaction follows. Each entry carries the hash that it will
//! have, so whoever finds the file can tell which entries the log still lacks.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use phasewall_protocol::Record;
use rusqlite::Connection;

use super::StoreError;
use crate::audit::chain::{self, Tip};

/// Past this many, a verdict waits for the database.
const CAPACITY: usize = 64;

pub struct Tray {
    path: PathBuf,
    file: Option<File>,
    /// Where the waiting entries end in the file. What follows them has been filed.
    length: u64,
    waiting: Vec<Record>,
    /// Known only while the last transaction has succeeded, so a failing database lets no more calls by.
    tip: Option<Tip>,
}

impl Tray {
    pub fn path_beside(database: &Path) -> PathBuf {
        database.with_extension("tray")
    }

    /// Holds what an earlier daemon, or a running one, has left there.
    pub fn beside(database: &Path) -> io::Result<Self> {
        let path = Self::path_beside(database);
        let text = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            text => text?,
        };
        // A line that is cut short was never answered for, or has been filed and written over.
        let lines = text.split(|byte| *byte == b'\n');
        let waiting = lines.filter_map(|line| serde_json::from_slice(line).ok()).collect();
        Ok(Self { path, file: None, length: text.len() as u64, waiting, tip: None })
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Gives the entry's id, or `None` if the entry must go straight to the database.
    pub fn put(&mut self, record: impl FnOnce() -> Record) -> Result<Option<i64>, StoreError> {
        let Some(tip) = self.tip.as_ref().filter(|_| self.waiting.len() < CAPACITY) else { return Ok(None) };
        let record = tip.link(record());
        let mut line = serde_json::to_vec(&record)?;
        line.push(b'\n');
        let file = self.file.take().map_or_else(|| self.open(), Ok)?;
        self.file.insert(file).write_all_at(&line, self.length)?;
        self.length += line.len() as u64;
        self.tip = Some(Tip { id: record.id, hash: record.hash.clone() });
        Ok(Some(self.waiting.push_mut(record).id))
    }

    /// The entries that carry the log on from where it ends.
    pub fn unfiled(&self, connection: &Connection) -> rusqlite::Result<Vec<&Record>> {
        if self.is_empty() {
            return Ok(Vec::new());
        }
        let mut previous = Tip::of(connection)?.hash;
        let follows = |record: &&Record| {
            let follows = chain::follows(&previous, record);
            if follows {
                previous.clone_from(&record.hash);
            }
            follows
        };
        Ok(self.waiting.iter().filter(follows).collect())
    }

    /// Inside the caller's transaction.
    pub fn file(&self, connection: &Connection) -> rusqlite::Result<()> {
        let unfiled = self.unfiled(connection)?;
        unfiled.into_iter().try_for_each(|record| chain::append(connection, record.clone()).map(drop))
    }

    /// A transaction begins, and may fail.
    pub fn doubt_tip(&mut self) {
        self.tip = None;
    }

    /// The transaction has succeeded, and the log now ends at `tip`.
    pub fn filed(&mut self, tip: Tip) {
        self.waiting.clear();
        (self.length, self.tip) = (0, Some(tip));
    }

    /// Wipes what has been filed, which would otherwise outlast the log's retention.
    pub fn tidy(&mut self) -> io::Result<()> {
        if self.is_empty() && self.path.metadata().is_ok_and(|found| found.len() > 0) {
            self.open()?.set_len(0)?;
        }
        // The next entry opens it again, in case it has been removed.
        self.file = None;
        Ok(())
    }

    fn open(&self) -> io::Result<File> {
        OpenOptions::new().create(true).write(true).truncate(false).mode(0o600).open(&self.path)
    }
}

#[cfg(test)]
mod tests {
    use phasewall_protocol::{Caller, Folders, ReadLog};
    use serde_json::Value;

    use crate::audit::{Entry, Kind, Verifier};
    use crate::store::tests::folders;
    use crate::store::{Archive, Store};

    fn log(store: &mut Store, command: &str) -> i64 {
        let caller = Caller::default();
        let entry =
            Entry { command: Some(command.into()), ..Entry::new(Kind::Call, &caller, None, Value::Null) };
        store.log_soon(&entry).unwrap()
    }

    fn logged(folders: &Folders) -> Vec<(i64, String)> {
        let archive = Archive::open(&folders.database()).unwrap().unwrap();
        let page = archive.page(&ReadLog { limit: 1000, ..ReadLog::default() }).unwrap();
        Verifier::default().check(&page.records, page.ends.as_ref()).unwrap();
        page.records.into_iter().map(|record| (record.id, record.command.unwrap())).collect()
    }

    #[test]
    fn an_entry_is_filed_once_whoever_finds_it() {
        for (reader_looks, daemon_dies) in [(false, false), (false, true), (true, false), (true, true)] {
            let root = tempfile::tempdir().unwrap();
            let folders = folders(&root);
            let mut store = Store::open(&folders).unwrap();
            let mut told = Vec::new();
            // The short lines leave pieces of the long ones behind them in the file.
            for commands in
                [["a".repeat(900), "b".repeat(900), "c".repeat(900)], ["d", "e", "f"].map(String::from)]
            {
                store.settle().unwrap();
                told.extend(commands.map(|command| (log(&mut store, &command), command)));
            }
            assert!(!store.tray.is_empty());
            if reader_looks {
                assert_eq!(logged(&folders), told);
            }
            if daemon_dies {
                drop(store);
                store = Store::open(&folders).unwrap();
            }
            told.push((log(&mut store, "g"), "g".into()));
            store.keep_house(&folders).unwrap();
            assert_eq!(logged(&folders), told);
            assert_eq!(std::fs::read(&store.tray.path).unwrap(), b"");
        }
    }

    #[test]
    fn a_database_that_fails_takes_no_further_entry_and_loses_none() {
        let root = tempfile::tempdir().unwrap();
        let folders = folders(&root);
        let mut store = Store::open(&folders).unwrap();
        let told = ["a", "b"].map(|command| (log(&mut store, command), command.to_owned()));
        store.connection.pragma_update(None, "query_only", true).unwrap();
        store.settle().unwrap_err();
        store.log_soon(&Entry::new(Kind::Call, &Caller::default(), None, Value::Null)).unwrap_err();
        store.connection.pragma_update(None, "query_only", false).unwrap();
        store.settle().unwrap();
        assert_eq!(logged(&folders), told);
    }
}
