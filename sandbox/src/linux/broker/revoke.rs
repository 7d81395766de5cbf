//! Takes rights back. An open file cannot be closed from outside, so its holder is ended.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use rustix::fs::{FileType, OFlags};

use super::processes::{Listed, Process, numbered};
use super::resolve::Inode;
use super::{Broker, is_writable};
use crate::{Change, Refusal};

/// A holder may fork as it is ended, so the search goes on until it finds nobody new.
const MAX_ROUNDS: usize = 1000;

impl Broker<'_> {
    pub(super) fn revoke(&mut self) {
        if self.granted.is_empty() {
            return;
        }
        let agent = self.first.filter(|_| self.confinement.is_agent);
        let mut settled: HashSet<_> =
            agent.and_then(|pid| Listed::of(pid.as_raw_pid())).into_iter().collect();
        for _ in 0..MAX_ROUNDS {
            let before = settled.len();
            for process in Process::all().filter(|process| process.is_ours()) {
                if !settled.contains(&process.id)
                    && let Some(path) = self.held_by(process.id)
                {
                    let pid = process.id.pid().unwrap_or_default();
                    let _ = process.id.signal(libc::SIGKILL);
                    settled.insert(process.id);
                    self.warden.refused(Refusal::Ended { pid, path });
                }
            }
            if settled.len() == before {
                return;
            }
        }
    }

    /// A file that the process could still write, and may not.
    fn held_by(&self, process: Listed) -> Option<PathBuf> {
        // A thread may have a table of descriptors to itself, and may outlive the first thread.
        let threads: Vec<_> = process
            .threads()
            .filter(|thread| Process::find(*thread).is_some_and(|thread| !thread.has_ended))
            .collect();
        threads.iter().find_map(|thread| self.open_in(*thread)).or_else(|| self.mapped_in(*threads.first()?))
    }

    fn open_in(&self, thread: Listed) -> Option<PathBuf> {
        numbered(&format!("{thread}/fd")).find_map(|fd| {
            let inode = Inode::at(format!("{thread}/fd/{fd}")).ok()?;
            let number = |label, radix| thread.descriptor_number(fd, label, radix);
            if inode.kind() == FileType::Socket && number("scm_fds:", 10)? > 0 {
                // Descriptors wait in this socket, where they cannot be seen.
                return self.any_revoked();
            }
            let holds =
                self.is_revoked(&inode) && is_writable(OFlags::from_bits_retain(number("flags:", 8)?));
            holds.then_some(inode.path)
        })
    }

    fn mapped_in(&self, thread: Listed) -> Option<PathBuf> {
        let maps = match fs::read(format!("{thread}/smaps")) {
            // The process has hidden itself from inspection.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return self.any_revoked(),
            maps => maps.ok()?,
        };
        let mut file = None;
        maps.split(|byte| *byte == b'\n').find_map(|line| {
            let Some(flags) = line.strip_prefix(b"VmFlags:") else {
                file =
                    line.iter().position(|byte| *byte == b'/').map(|start| line.split_at(start).1).or(file);
                return None;
            };
            // `sh` is set only on a shared mapping of a file that was open for writing.
            let path = file.take().filter(|_| flags.split(|byte| *byte == b' ').any(|flag| flag == b"sh"))?;
            match Inode::at(path) {
                Ok(inode) => self.is_revoked(&inode).then_some(inode.path),
                Err(_) if path.ends_with(b" (deleted)") => None,
                Err(_) => self.any_revoked(),
            }
        })
    }

    fn is_revoked(&self, inode: &Inode) -> bool {
        self.granted.contains_key(&inode.id()) && self.objection(inode, Change::Write).is_some()
    }

    /// What a process that cannot be seen into is taken to hold.
    fn any_revoked(&self) -> Option<PathBuf> {
        self.granted.values().find(|path| !self.warden.permits(path, Change::Write)).cloned()
    }
}
