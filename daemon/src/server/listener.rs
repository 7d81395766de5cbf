//! The socket, which only its owner can reach.

use std::fs::{self, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use interprocess::local_socket::{GenericFilePath, ListenerOptions, ToFsName};
use interprocess::os::unix::uds_local_socket;
use phasewall_protocol::Folders;

use super::{DaemonError, cannot};
use crate::disk::{FileId, file_id};

/// A longer queue would only let a flood put more of its own in front of an honest client.
const BACKLOG: i32 = 256;

pub struct Listener {
    socket: tokio::net::UnixListener,
    path: PathBuf,
    id: Option<FileId>,
}

impl Listener {
    /// Takes the socket that a service manager passed, or makes one.
    pub fn open(folders: &Folders) -> Result<Self, DaemonError> {
        let Some(passed) = listenfd::ListenFd::from_env().take_unix_listener(0)? else {
            return Self::bind(folders);
        };
        let path =
            passed.local_addr()?.as_pathname().map_or_else(|| folders.socket.clone(), Path::to_path_buf);
        Self::publish(passed, path, folders)
    }

    fn bind(folders: &Folders) -> Result<Self, DaemonError> {
        let spare = folders.spare_socket();
        let (socket, path) = match bind_at(&folders.socket) {
            Ok(socket) => (socket, folders.socket.clone()),
            Err(_) => (bind_at(&spare).map_err(cannot("listen on", &spare))?, spare),
        };
        Self::publish(socket, path, folders)
    }

    fn publish(socket: UnixListener, path: PathBuf, folders: &Folders) -> Result<Self, DaemonError> {
        let pointer = folders.socket_pointer();
        if fs::read_link(&pointer).ok().as_ref() != Some(&path) {
            let draft = pointer.with_extension("new");
            // A draft is left only by a daemon that was killed right here.
            let _ = fs::remove_file(&draft);
            symlink(&path, &draft)
                .and_then(|()| fs::rename(&draft, &pointer))
                .map_err(cannot("write", &pointer))?;
        }
        socket.set_nonblocking(true)?;
        Ok(Self { socket: socket.try_into()?, id: file_id(&path), path })
    }

    /// Listens again if the socket's file has been removed, as a runtime folder is at logout.
    pub fn repair(&mut self, folders: &Folders) -> Result<(), DaemonError> {
        if file_id(&self.path) != self.id || file_id(&folders.socket_pointer()) != self.id {
            tracing::warn!(socket = %self.path.display(), "the socket is gone; making another");
            *self = Self::bind(folders)?;
        }
        Ok(())
    }

    /// Another user's connections are dropped.
    pub async fn accept(&self) -> io::Result<tokio::net::UnixStream> {
        loop {
            let (stream, _) = self.socket.accept().await?;
            let peer = stream.peer_cred()?.uid();
            if peer == rustix::process::geteuid().as_raw() {
                return Ok(stream);
            }
            tracing::warn!(uid = peer, "refused another user's connection");
        }
    }
}

fn bind_at(path: &Path) -> io::Result<UnixListener> {
    path.parent().map_or(Ok(()), Folders::make_private)?;
    // A socket that answers belongs to a daemon for another state folder, or to a service manager.
    if UnixStream::connect(path).is_ok() {
        return Err(io::ErrorKind::AddrInUse.into());
    }
    fs::remove_file(path)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
    let socket: uds_local_socket::Listener = ListenerOptions::new()
        .name(path.to_fs_name::<GenericFilePath>()?)
        .reclaim_name(false)
        .create_sync_as()?;
    rustix::net::listen(&socket, BACKLOG)?;
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    Ok(OwnedFd::from(socket).into())
}
