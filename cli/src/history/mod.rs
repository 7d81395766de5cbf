//! The audit log as `log`, `watch`, `report` and `replay` read it.

pub mod summary;

use phasewall_daemon::audit::{Break, MAX_PAGE_ENTRIES, Verifier};
use phasewall_daemon::{Archive, PastRun, StoreError, git};
use phasewall_protocol::{Client, Failure, LogPage, ReadLog, Record, RunId};

use crate::exit::Refusal;

pub struct History {
    client: Client,
}

impl History {
    pub fn open() -> anyhow::Result<Self> {
        Ok(Self { client: Client::from_env()? })
    }

    /// Reads the database itself, so that it works with the daemon down, hung or out of reach.
    pub fn page(&self, query: &ReadLog) -> anyhow::Result<LogPage> {
        // Even to read, SQLite opens files for writing, which the kernel refuses a confined process.
        if phasewall_sandbox::is_confined()
            && let Ok(Some(page)) = self.client.ask_if_running(query.clone())
        {
            return Ok(page);
        }
        let empty = || LogPage { records: Vec::new(), ends: Some(Default::default()) };
        Ok(self.read(|archive| archive.page(query))?.unwrap_or_else(empty))
    }

    /// The run with this id, or else the last one of the current project.
    pub fn run(&self, id: Option<RunId>) -> anyhow::Result<PastRun> {
        let here = git::resolved(&crate::here::folder()?);
        let found = self.read(|archive| {
            let id = if id.is_some() { id } else { archive.last_run_in(&here)? };
            id.map_or(Ok(None), |id| archive.run(id))
        })?;
        let missing = match id {
            Some(id) => format!("There is no run {id}."),
            None => "This project has had no run. Name another's with `--run ID`.".to_owned(),
        };
        Ok(found.flatten().ok_or(Refusal(missing))?)
    }

    /// Opens the file each time, since a repair may have replaced it. `None` if nothing was ever stored.
    fn read<T>(&self, read: impl FnOnce(&Archive) -> Result<T, StoreError>) -> Result<Option<T>, Failure> {
        let folders = self.client.folders();
        let result =
            Archive::open(&folders.database()).and_then(|archive| archive.as_ref().map(read).transpose());
        result.map_err(|error| error.explained(folders))
    }

    /// Visits the entries that match, oldest first, and leaves `query` at the end of the log.
    pub fn each(
        &self,
        query: &mut ReadLog,
        mut visit: impl FnMut(Record) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        query.limit = MAX_PAGE_ENTRIES;
        loop {
            let LogPage { records, ends } = self.page(query)?;
            let Some(last) = records.last() else {
                query.after = query.after.max(ends.map(|ends| ends.last_id));
                return Ok(());
            };
            query.after = Some(last.id);
            records.into_iter().try_for_each(&mut visit)?;
        }
    }

    /// Follows the hash chain to its end, or to the first break in it.
    pub fn verify(&self) -> anyhow::Result<(Verifier, Option<Break>)> {
        let (mut verifier, mut after) = (Verifier::default(), None);
        loop {
            let page = self.page(&ReadLog { after, limit: MAX_PAGE_ENTRIES, ..ReadLog::default() })?;
            match verifier.check(&page.records, page.ends.as_ref()) {
                Ok(()) if !page.records.is_empty() => after = Some(verifier.id),
                result => return Ok((verifier, result.err())),
            }
        }
    }

    /// Moves `query` on to its last `count` matches. True if that leaves some out.
    pub fn skip_to_last(&self, query: &mut ReadLog, count: usize) -> anyhow::Result<bool> {
        let mut backwards = ReadLog { last: true, limit: count.saturating_add(1), ..query.clone() };
        while backwards.limit > 0 {
            let records = self.page(&backwards)?.records;
            let Some(first) = records.first() else {
                query.after = backwards.before.map(|oldest| oldest - 1);
                return Ok(false);
            };
            (backwards.before, backwards.limit) = (Some(first.id), backwards.limit - records.len());
        }
        query.after = backwards.before;
        Ok(true)
    }
}
