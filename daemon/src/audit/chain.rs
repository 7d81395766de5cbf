//! The hash chain: adding to it, and checking it.

use phasewall_protocol::{ChainEnds, Record};
use rusqlite::{Connection, params};
use sha2::{Digest, Sha256};

/// SHA-256 over the previous hash and each column, as `LENGTH:TEXT`, or `-` for a null.
fn hash(previous: &str, record: &Record) -> String {
    let (id, run) = (record.id.to_string(), record.run.map(|run| run.to_string()));
    let mut hasher = Sha256::new();
    for field in [Some(previous), Some(&id), run.as_deref()].into_iter().chain(record.texts().map(|(_, t)| t))
    {
        match field {
            Some(text) => {
                hasher.update(format!("{}:", text.len()));
                hasher.update(text);
            }
            None => hasher.update("-"),
        }
    }
    format!("{:x}", hasher.finalize())
}

/// Whether the record is whole, and comes straight after the one with this hash.
pub fn follows(previous: &str, record: &Record) -> bool {
    hash(previous, record) == record.hash
}

/// The end of the chain.
pub struct Tip {
    pub id: i64,
    pub hash: String,
}

impl Tip {
    pub fn of(connection: &Connection) -> rusqlite::Result<Self> {
        // Rows that somebody else added stop nothing here. Verifying names them.
        let sql = "SELECT max(last_id, coalesce((SELECT max(id) FROM log), 0)), last_hash FROM log_ends";
        connection.prepare_cached(sql)?.query_row([], |row| Ok(Self { id: row.get(0)?, hash: row.get(1)? }))
    }

    /// Gives the record the id and hash with which it comes next.
    pub fn link(&self, mut record: Record) -> Record {
        record.id = self.id + 1;
        record.hash = hash(&self.hash, &record);
        record
    }
}

/// Links the record and stores it, inside the caller's transaction. Returns its id.
pub fn append(connection: &Connection, record: Record) -> rusqlite::Result<i64> {
    let record = Tip::of(connection)?.link(record);
    let sql = "INSERT INTO log VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    connection.prepare_cached(sql)?.execute(params![
        record.id,
        record.time,
        record.kind,
        record.run,
        record.workflow,
        record.workflow_hash,
        record.phase,
        record.host,
        record.session,
        record.subagent,
        record.cwd,
        record.tool,
        record.command,
        record.verdict,
        record.code,
        record.reason,
        record.detail,
        record.hash,
    ])?;
    connection
        .prepare_cached("UPDATE log_ends SET last_id = ?, last_hash = ?")?
        .execute((record.id, &record.hash))?;
    Ok(record.id)
}

/// The first place at which the log is not what the daemon wrote.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Break {
    #[error("entry {0} was changed")]
    Changed(i64),
    #[error("entry {0} was removed")]
    Removed(i64),
    #[error("entry {0} was added by something other than the daemon")]
    Added(i64),
    #[error("the record of its first and last entries was removed")]
    NoEnds,
}

/// Follows the chain a page at a time, while the daemon may be adding to it and pruning it.
#[derive(Debug, Default)]
pub struct Verifier {
    /// The last entry that was found sound.
    pub id: i64,
    pub hash: String,
    pub count: u64,
}

impl Verifier {
    /// `records` are those that follow [`Self::id`]. An empty page is the end.
    pub fn check(&mut self, records: &[Record], ends: Option<&ChainEnds>) -> Result<(), Break> {
        let ends = ends.ok_or(Break::NoEnds)?;
        if self.id < ends.pruned_id {
            (self.id, self.hash) = (ends.pruned_id, ends.pruned_hash.clone());
        }
        for record in records {
            if record.id <= self.id || self.id >= ends.last_id {
                return Err(Break::Added(record.id));
            }
            if record.id > self.id + 1 {
                return Err(Break::Removed(self.id + 1));
            }
            let is_last = record.id == ends.last_id;
            if !follows(&self.hash, record) || is_last && record.hash != ends.last_hash {
                return Err(Break::Changed(record.id));
            }
            (self.id, self.count) = (record.id, self.count + 1);
            self.hash.clone_from(&record.hash);
        }
        if records.is_empty() && self.id < ends.last_id { Err(Break::Removed(self.id + 1)) } else { Ok(()) }
    }
}
