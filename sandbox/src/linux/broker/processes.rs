//! The process tree, as /proc shows it.

use std::fs;
use std::iter;

#[derive(Debug, Clone, Copy)]
pub struct Process {
    pub pid: i32,
    parent: i32,
    pub group: i32,
    pub has_ended: bool,
}

impl Process {
    /// `pid` may be a thread's.
    pub fn find(pid: i32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The program's name comes first, in brackets, and may hold anything.
        let after_name = stat.rsplit(|byte| *byte == b')').next()?;
        let mut fields = str::from_utf8(after_name).ok()?.split_ascii_whitespace();
        let has_ended = matches!(fields.next()?, "Z" | "X");
        Some(Self { pid, parent: fields.next()?.parse().ok()?, group: fields.next()?.parse().ok()?, has_ended })
    }

    pub fn all() -> impl Iterator<Item = Self> {
        numbered("/proc").filter_map(Self::find)
    }

    /// The pids of its parent, of that one's parent, and so on.
    pub fn ancestors(self) -> impl Iterator<Item = i32> {
        iter::successors(Some(self), |process| Self::find(process.parent)).map(|process| process.parent)
    }

    /// A broker adopts orphans, so whatever its command started stays below it.
    pub fn is_ours(self) -> bool {
        let broker = std::process::id().cast_signed();
        self.ancestors().any(|pid| pid == broker)
    }
}

/// The entries of a folder whose names are numbers.
pub fn numbered(folder: &str) -> impl Iterator<Item = i32> + use<> {
    fs::read_dir(folder).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}
