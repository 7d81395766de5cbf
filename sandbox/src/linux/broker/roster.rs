//! The file through which one user's brokers take turns and recognise each other.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use rustix::fs::{FlockOperation, flock};

use crate::linux::calls::Call;
use crate::linux::checked;

/// No pid needs more bits.
const PID_BITS: u32 = 22;

#[derive(Clone, Copy)]
pub enum Turn {
    Shared,
    /// For changes to where files lie, which would undo what another broker has checked.
    Alone,
}

impl Turn {
    pub fn needed_by(call: Call) -> Option<Self> {
        match call {
            Call::Rename { .. } | Call::HardLink { .. } | Call::Remove { .. } => Some(Self::Alone),
            Call::Open { .. }
            | Call::MakeFolder { .. }
            | Call::MakeNode { .. }
            | Call::Symlink { .. }
            | Call::Set(..) => Some(Self::Shared),
            _ => None,
        }
    }
}

pub struct Roster {
    file: File,
    family: Option<u32>,
    has_turn: bool,
}

impl Roster {
    /// A broker signs in by locking the byte that stands for its family and pid. That takes a
    /// descriptor open for writing, which no confined process can get, and ends with the process.
    pub fn join(path: &Path, family: Option<u32>) -> io::Result<Self> {
        let named = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
        let file = File::options().read(true).append(true).create(true).mode(0o600).open(path);
        // Inside a host's own sandbox the file is read-only, which is enough for taking turns.
        let file = file.or_else(|_| File::open(path)).map_err(named)?;
        let roster = Self { file, family, has_turn: false };
        // Without its entry, other commands merely cannot signal this one.
        roster.lock(libc::F_SETLK, libc::F_WRLCK, std::process::id().cast_signed());
        Ok(roster)
    }

    /// Whether a process is another broker of this family.
    pub fn lists(&self, pid: i32) -> bool {
        self.lock(libc::F_GETLK, libc::F_RDLCK, pid)
            .is_some_and(|held| i32::from(held.l_type) == libc::F_WRLCK)
    }

    pub fn try_turn(&mut self, turn: Turn) -> bool {
        let operation = match turn {
            Turn::Shared => FlockOperation::NonBlockingLockShared,
            Turn::Alone => FlockOperation::NonBlockingLockExclusive,
        };
        self.has_turn = flock(&self.file, operation).is_ok();
        self.has_turn
    }

    pub fn end_turn(&mut self) {
        if std::mem::take(&mut self.has_turn) {
            let _ = flock(&self.file, FlockOperation::Unlock);
        }
    }

    fn lock(&self, command: i32, kind: i32, pid: i32) -> Option<libc::flock> {
        let l_start = i64::from(self.family?) << PID_BITS | i64::from(pid);
        let mut lock = libc::flock { l_type: kind as i16, l_whence: 0, l_start, l_len: 1, l_pid: 0 };
        // SAFETY: both commands take one `flock`.
        checked(unsafe { libc::fcntl(self.file.as_raw_fd(), command, &raw mut lock) }).ok().map(|_| lock)
    }
}
