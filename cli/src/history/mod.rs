//! The audit log as `log`, `watch`, `report` and `replay` read it.

pub mod summary;

use anyhow::Context;
use phasewall_daemon::Archive;
use phasewall_daemon::audit::MAX_PAGE_ENTRIES;
use phasewall_protocol::{Client, LogPage, ReadLog, Record};

pub struct History {
    client: Client,
    archive: Option<Archive>,
}

impl History {
    pub fn open() -> anyhow::Result<Self> {
        Ok(Self { client: Client::from_env()?, archive: None })
    }

    /// Reads the database itself, so that it works with the daemon down, hung or out of reach.
    pub fn page(&mut self, query: &ReadLog) -> anyhow::Result<LogPage> {
        // Even to read, SQLite opens files for writing, which the kernel refuses a confined process.
        if phasewall_sandbox::is_confined()
            && let Ok(Some(page)) = self.client.ask_if_running(query.clone())
        {
            return Ok(page);
        }
        let path = self.client.folders().database();
        let unreadable = || format!("cannot read the database {}", path.display());
        if self.archive.is_none() {
            self.archive = Archive::open(&path).with_context(unreadable)?;
        }
        let empty = || Ok(LogPage { records: Vec::new(), ends: Some(Default::default()) });
        self.archive.as_ref().map_or_else(empty, |archive| archive.page(query)).with_context(unreadable)
    }

    /// Visits the entries that match, oldest first, and leaves `query` at the end of the log.
    pub fn each(
        &mut self,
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

    /// Moves `query` on to its last `count` matches. True if that leaves some out.
    pub fn skip_to_last(&mut self, query: &mut ReadLog, count: usize) -> anyhow::Result<bool> {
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
