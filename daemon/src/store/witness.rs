//! A file beside the database that holds the id of the last entry known to be on disk.
//!
//! SQLite takes a missing file for a new database, and drops a damaged write-ahead log without a word.
//! Either would lose a run or a transition, and so free an agent.

use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub struct Witness(pub PathBuf);

impl Witness {
    pub fn of(database: &Path) -> Self {
        Self(database.with_extension("witness"))
    }

    /// `None` until a run has been stored. A file that a power cut left blank still says that one was.
    pub fn read(database: &Path) -> io::Result<Option<i64>> {
        match fs::read(Self::of(database).0) {
            Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).trim().parse().unwrap_or(0))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Written in place and at one width, which a kill cannot leave half done.
    pub fn record(&self, id: i64) -> io::Result<()> {
        let file = OpenOptions::new().create(true).write(true).truncate(false).mode(0o600).open(&self.0)?;
        file.write_all_at(format!("{id:<19}\n").as_bytes(), 0)
    }
}
