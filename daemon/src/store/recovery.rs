//! Gets a working database back. Whatever is replaced is set aside, and never removed.

use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use phasewall_protocol::{Caller, Folders, RunView};
use rusqlite::Connection;
use serde_json::json;

use super::tray::Tray;
use super::witness::Witness;
use super::{Archive, Durability, Store, StoreError, connect, file_ids, files, last_id, runs};
use crate::audit::{Entry, Kind};

pub struct Repaired {
    /// What was wrong, as a clause.
    pub damage: String,
    /// The folder that now holds the damaged files.
    pub set_aside: PathBuf,
    /// The runs that could still be read, which hold their agents again.
    pub kept: Vec<RunView>,
}

/// `None` if the database is sound. The caller holds the daemon's lock.
pub fn repair(folders: &Folders) -> Result<Option<Repaired>, StoreError> {
    let damage = match examine(folders) {
        Ok(()) => return Ok(None),
        Err(error) if error.is_damage() => error.to_string(),
        Err(error) => return Err(error),
    };
    let path = folders.database();
    let (mut live, mut last) = (Vec::new(), Witness::read(&path)?.unwrap_or(0));
    if let Ok(Some(Archive(old))) = Archive::open(&path) {
        let ids = runs::live_ids(&old).unwrap_or_default();
        live.extend(ids.into_iter().filter_map(|id| runs::load(&old, id).ok()?));
        last = last.max(last_id(&old).unwrap_or(0));
    }

    // Made apart and moved in last, so that a repair that is cut short frees no run.
    let draft = Folders { state: new_folder(folders, "repair")?, ..folders.clone() };
    let set_aside = new_folder(folders, "damaged")?;
    let detail = json!({ "damage": damage, "set_aside": set_aside });
    Store::open(&draft)?.write(Durability::Synced, |batch| {
        // Entry ids go on from the old ones, which the runs' gates still go by.
        batch.0.execute("UPDATE log_ends SET pruned_id = ?1, last_id = ?1, exported_id = ?1", [last])?;
        for run in &live {
            batch.add_run(Some(run.id), &run.charter)?;
            batch.save_run(run)?;
        }
        batch.log(&Entry::new(Kind::Repair, &Caller::default(), None, detail))
    })?;
    move_into(&set_aside, &Tray::path_beside(&path))?;
    replace(&path, &draft.database(), &set_aside)?;
    fs::remove_dir_all(&draft.state)?;
    let kept = live.iter().filter_map(|run| run.view(&Caller::default()).ok()).collect();
    Ok(Some(Repaired { damage, set_aside, kept }))
}

fn examine(folders: &Folders) -> Result<(), StoreError> {
    let store = Store::open(folders)?;
    store.live_runs()?;
    let finding: String = store.connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    if finding == "ok" { Ok(()) } else { Err(StoreError::Damaged(finding.replace('\n', " "))) }
}

impl Store {
    /// The open connection still reaches a database whose name is gone.
    pub(super) fn write_out_again(&mut self, folders: &Folders) -> Result<(), StoreError> {
        // This fails after a try that got half way, whose copy must stay.
        let last = last_id(&self.connection)?;
        let copy = self.path.with_extension("copy");
        drop(OpenOptions::new().create(true).write(true).truncate(true).mode(0o600).open(&copy)?);
        self.connection.execute("VACUUM INTO ?", [copy.to_string_lossy()])?;
        let set_aside = new_folder(folders, "displaced")?;
        self.connection = Connection::open_in_memory()?;
        replace(&self.path, &copy, &set_aside)?;
        // It goes only if there was nothing to set aside.
        let _ = fs::remove_dir(set_aside);
        self.connection = connect(&self.path)?;
        self.connection.pragma_update(None, "journal_mode", "wal")?;
        // The files beside it appear with the first read.
        last_id(&self.connection)?;
        self.ids = file_ids(&self.path);
        Ok(self.witness.record(last)?)
    }
}

fn new_folder(folders: &Folders, purpose: &str) -> io::Result<PathBuf> {
    let folder =
        folders.state.join(format!("{purpose}-{}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3f")));
    Folders::make_private(&folder).map(|()| folder)
}

fn replace(database: &Path, with: &Path, set_aside: &Path) -> io::Result<()> {
    files(database).iter().try_for_each(|file| move_into(set_aside, file))?;
    fs::rename(with, database)
}

fn move_into(folder: &Path, file: &Path) -> io::Result<()> {
    let name = file.file_name().filter(|_| file.symlink_metadata().is_ok());
    name.map_or(Ok(()), |name| fs::rename(file, folder.join(name)))
}
