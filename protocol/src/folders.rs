//! Where phasewall keeps its files.

use std::env;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

/// `sun_path` holds 104 bytes on macOS and 108 on Linux, with the closing zero.
const MAX_SOCKET_PATH: usize = 103;

#[derive(Debug, thiserror::Error)]
#[error("HOME is not set to an absolute path")]
pub struct FoldersError;

#[derive(Debug, Clone)]
pub struct Folders {
    pub home: PathBuf,
    /// Settings and the user's own workflows.
    pub config: PathBuf,
    /// The database, the record of trust, and the daemon's lock and messages.
    pub state: PathBuf,
    pub socket: PathBuf,
}

impl Folders {
    pub fn from_env() -> Result<Self, FoldersError> {
        let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let home = absolute("HOME").ok_or(FoldersError)?;
        let config = absolute("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")).join("phasewall");
        let state = absolute("XDG_STATE_HOME").unwrap_or_else(|| home.join(".local/state")).join("phasewall");
        let runtime = absolute("XDG_RUNTIME_DIR").map_or_else(|| state.clone(), |dir| dir.join("phasewall"));
        let mut socket = runtime.join("daemon.sock");
        if socket.as_os_str().len() > MAX_SOCKET_PATH {
            socket = short_socket(&state);
        }
        Ok(Self { home, config, state, socket })
    }

    /// A symlink to the running daemon's socket, for clients that see another `XDG_RUNTIME_DIR`.
    pub fn socket_pointer(&self) -> PathBuf {
        self.state.join("daemon.address")
    }

    /// Where the daemon listens if the runtime folder cannot be used.
    pub fn spare_socket(&self) -> PathBuf {
        let socket = self.state.join("daemon.sock");
        if socket.as_os_str().len() > MAX_SOCKET_PATH { short_socket(&self.state) } else { socket }
    }

    /// Held by the one daemon that serves this state folder.
    pub fn daemon_lock(&self) -> PathBuf {
        self.state.join("daemon.lock")
    }

    /// The file through which brokers take turns.
    pub fn roster(&self) -> PathBuf {
        self.state.join("brokers.lock")
    }

    /// Holds a folder of tickets for each run.
    pub fn tickets(&self) -> PathBuf {
        self.state.join("tickets")
    }

    pub fn daemon_messages(&self) -> PathBuf {
        self.state.join("daemon.log")
    }

    /// Where the executor's worktrees go. Agents work there, so it lies beside the state folder, not in it.
    pub fn worktrees(&self) -> PathBuf {
        self.state.with_file_name("phasewall-worktrees")
    }

    pub fn database(&self) -> PathBuf {
        self.state.join("phasewall.db")
    }

    /// Makes a folder that only this user can enter, or checks and closes an existing one.
    pub fn make_private(folder: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let found = fs::metadata(folder)?;
        if found.uid() != rustix::process::geteuid().as_raw() {
            return Err(io::Error::other("it belongs to another user"));
        }
        if found.mode() & 0o077 != 0 {
            fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
        }
        Ok(())
    }
}

fn short_socket(state: &Path) -> PathBuf {
    let digest = Sha256::digest(state.as_os_str().as_bytes());
    PathBuf::from(format!("/tmp/phasewall-{digest:.16x}/daemon.sock"))
}
