//! The lock that makes the daemon the only one, and that tells which process it is.

use std::fs::{File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use phasewall_protocol::Folders;
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::process::{Flock, FlockType, Pid, fcntl_getlk};

use super::{DaemonError, cannot};
use crate::disk::file_id;

const PID_LOCK: &str = "pid.lock";

pub struct Lock {
    file: File,
    path: PathBuf,
    /// A record lock, whose holder the kernel names. Unlike a pid in a file, that is never stale.
    _named: File,
}

impl Lock {
    pub fn take(folders: &Folders, patience: Duration) -> Result<Self, DaemonError> {
        const STEP: Duration = Duration::from_millis(5);
        Folders::make_private(&folders.state).map_err(cannot("use", &folders.state))?;
        let (path, named_path) = (folders.daemon_lock(), folders.state.join(PID_LOCK));
        let file = File::create(&path).map_err(cannot("create", &path))?;
        for _ in 0..patience.as_millis() / STEP.as_millis() {
            match file.try_lock() {
                Ok(()) => {
                    let named = File::create(&named_path).map_err(cannot("create", &named_path))?;
                    fcntl_lock(&named, FlockOperation::LockExclusive)
                        .map_err(|error| cannot("lock", &named_path)(error.into()))?;
                    return Ok(Self { file, path, _named: named });
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(STEP),
                Err(TryLockError::Error(error)) => return Err(cannot("lock", &path)(error)),
            }
        }
        Err(DaemonError::AlreadyRunning(folders.state.clone()))
    }

    /// The daemon, whether or not it answers. `None` also for one in a container that cannot be seen into.
    pub fn holder(folders: &Folders) -> Option<Pid> {
        let named = File::open(folders.state.join(PID_LOCK)).ok()?;
        fcntl_getlk(&named, &Flock::from(FlockType::WriteLock)).ok()??.pid
    }

    /// Once the file is gone, the lock keeps nobody out.
    pub(super) fn is_in_place(&self) -> bool {
        self.file.metadata().ok().map(|held| (held.dev(), held.ino())) == file_id(&self.path)
    }
}
