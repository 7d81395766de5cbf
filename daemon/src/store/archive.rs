//! Reads the database beside the daemon, or without one.

use std::path::{Path, PathBuf};

use phasewall_protocol::{Caller, LogPage, ReadLog, RunId, RunView};
use phasewall_workflows::classes::Classes;
use phasewall_workflows::machine::Bundle;
use rusqlite::{Connection, OpenFlags, OptionalExtension, TransactionBehavior};

use super::tray::Tray;
use super::witness::Witness;
use super::{StoreError, applied_migrations, connect, runs};
use crate::audit::read;

pub struct Archive(pub(super) Connection);

/// A run as it was last stored.
pub struct PastRun {
    pub view: RunView,
    pub bundle: Bundle,
    pub classes: Classes,
    /// The project, then the worktrees of it that were entered.
    pub projects: Vec<PathBuf>,
}

impl Archive {
    /// `None` if nothing was ever stored.
    pub fn open(path: &Path) -> Result<Option<Self>, StoreError> {
        if path.try_exists()? && path.metadata()?.len() > 0 {
            let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            if applied_migrations(&connection)? > 0 {
                return Ok(Some(Self(connection)));
            }
        }
        Witness::read(path)?.map_or(Ok(None), |_| Err(StoreError::Damaged("it is empty or gone".into())))
    }

    pub fn page(&self, query: &ReadLog) -> Result<LogPage, StoreError> {
        if let Err(error) = self.file_tray() {
            tracing::debug!(%error, "the newest entries may be missing until a daemon files them");
        }
        Ok(read::page(&self.0, query)?)
    }

    /// The daemon may not have got to its tray yet, or may have been killed before it did.
    fn file_tray(&self) -> Result<(), StoreError> {
        let path = Path::new(self.0.path().unwrap_or_default());
        let tray = Tray::beside(path)?;
        if !tray.unfiled(&self.0)?.is_empty() {
            let mut writer = connect(path)?;
            let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
            tray.file(&transaction)?;
            transaction.commit()?;
        }
        Ok(())
    }

    /// The newest run of the innermost project that holds the resolved `folder`, or of a worktree made from it.
    pub fn last_run_in(&self, folder: &Path) -> Result<Option<RunId>, StoreError> {
        let sql = "SELECT id FROM runs WHERE ? IN (charter ->> 'project', charter ->> 'checkout') ORDER BY id DESC LIMIT 1";
        let mut query = self.0.prepare(sql)?;
        let newest =
            |project: &Path| query.query_row([project.to_string_lossy()], |row| row.get(0)).optional();
        Ok(folder.ancestors().map(newest).find_map(Result::transpose).transpose()?)
    }

    pub fn run(&self, id: RunId) -> Result<Option<PastRun>, StoreError> {
        let Some(run) = runs::load(&self.0, id)? else { return Ok(None) };
        Ok(Some(PastRun {
            view: run.view(&Caller::default()).map_err(|error| StoreError::Damaged(error.to_string()))?,
            bundle: Bundle::clone(&run.bundle),
            classes: run.charter.classes,
            projects: run.state.projects,
        }))
    }
}
