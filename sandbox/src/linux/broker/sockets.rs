//! Sockets. One that another program listens on, such as tmux's, would run any command for the caller.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, FileType, Stat};
use rustix::io::Errno;
use rustix::net::SocketAddrUnix;

use super::resolve::{FileId, Found, Inode, handle};
use super::roster::Turn;
use super::{Broker, Caller, DONE, PROCEED, Reply};
use crate::linux::calls::{LOCAL_FAMILIES, SocketAddress};
use crate::linux::checked;
use crate::linux::listener::Answer;
use crate::{Change, Refusal};

/// The size of `sockaddr_storage`.
const MAX_ADDRESS: usize = 128;
/// The bits of a socket's type that are not flags.
const KIND_BITS: i32 = 0xf;

/// The Unix sockets that the command may connect to.
pub struct Sockets {
    /// Known by inode and time, as a name in scratch can be taken over and a number used again.
    known: HashMap<FileId, (i64, u64)>,
    folders: Vec<PathBuf>,
}

impl Sockets {
    pub fn new(opened: &[PathBuf]) -> Self {
        let mut sockets = Self { known: HashMap::new(), folders: Vec::new() };
        for (path, stat) in opened.iter().filter_map(|path| Some((path, rustix::fs::stat(path).ok()?))) {
            match FileType::from_raw_mode(stat.st_mode) {
                FileType::Directory => sockets.folders.extend(path.canonicalize()),
                _ => sockets.admit(&stat),
            }
        }
        sockets
    }

    fn admit(&mut self, stat: &Stat) {
        self.known.insert(FileId::of(stat), modified(stat));
    }

    fn admits(&self, socket: &Inode) -> bool {
        self.known.get(&socket.id()) == Some(&modified(&socket.stat))
            || self.folders.iter().any(|folder| socket.path.starts_with(folder))
    }
}

fn modified(stat: &Stat) -> (i64, u64) {
    (stat.st_mtime, stat.st_mtime_nsec)
}

enum Address {
    Path(Vec<u8>),
    Abstract(Vec<u8>),
    Other,
}

impl Address {
    fn parse(bytes: &[u8]) -> Self {
        match bytes.split_first_chunk() {
            Some((family, name)) if i32::from(u16::from_ne_bytes(*family)) == libc::AF_UNIX => match name {
                [] => Self::Other,
                [0, name @ ..] => Self::Abstract(name.to_vec()),
                path => Self::Path(path.iter().copied().take_while(|byte| *byte != 0).collect()),
            },
            _ => Self::Other,
        }
    }
}

impl Broker<'_> {
    pub(super) fn socket(&mut self, caller: &Caller, family: i32, kind: i32) -> Result<Reply, Errno> {
        let connected = matches!(kind & KIND_BITS, libc::SOCK_STREAM | libc::SOCK_SEQPACKET);
        match family {
            // A datagram names its receiver anew each time, where the broker cannot see.
            libc::AF_UNIX if !connected && !self.kernel.sockets => Err(Errno::ACCESS),
            // It leads to the host of a virtual machine.
            libc::AF_VSOCK => Err(Errno::PERM),
            _ if self.confinement.network || LOCAL_FAMILIES.contains(&family) => PROCEED,
            // Libraries open one only to see whether they can, and a real connection tries IPv4 too.
            libc::AF_INET6 => Err(Errno::ACCESS),
            _ => {
                self.refuse(caller, Refusal::Network);
                Err(Errno::ACCESS)
            }
        }
    }

    pub(super) fn bind(&mut self, caller: &Caller, call: SocketAddress) -> Result<Reply, Errno> {
        // Landlock refuses a path that is slipped in after this look.
        let Ok(Address::Path(path)) = read_address(caller, call).map(|bytes| Address::parse(&bytes)) else {
            return PROCEED;
        };
        self.take_turn(Turn::Alone)?;
        let entry = caller.entry_named(libc::AT_FDCWD, path.clone())?;
        let entry = self.vacant(caller, entry, Change::Write).map_err(|error| match error {
            Errno::EXIST => Errno::ADDRINUSE,
            other => other,
        })?;
        let socket = caller.descriptor(call.socket)?;
        caller.adopt_umask()?;

        // Programs read their socket's name back, so it is kept as given wherever that is safe.
        let cwd = caller.inode_behind(libc::AT_FDCWD)?;
        let given = Path::new(OsStr::from_bytes(&path));
        let name =
            match SocketAddrUnix::new(if cwd.path.join(given) == entry.path { given } else { &entry.path }) {
                Ok(name) => name,
                Err(_) => SocketAddrUnix::new(Path::new(&handle(entry.folder.as_fd())).join(entry.name()))?,
            };
        rustix::process::fchdir(&cwd.fd)?;
        let bound = rustix::net::bind(&socket, &name);
        rustix::process::chdir("/").and(bound)?;

        self.sockets.admit(&rustix::fs::statat(&entry.folder, entry.name(), AtFlags::SYMLINK_NOFOLLOW)?);
        DONE
    }

    pub(super) fn connect(&mut self, caller: &Caller, call: SocketAddress) -> Result<Reply, Errno> {
        let bytes = match read_address(caller, call) {
            Err(_) if self.kernel.sockets => return PROCEED,
            bytes => bytes?,
        };
        let target = match Address::parse(&bytes) {
            Address::Path(path) => match caller.find(libc::AT_FDCWD, path, true).and_then(Found::existing)? {
                target if target.kind() != FileType::Socket => return Err(Errno::CONNREFUSED),
                target => self.require_own_socket(caller, &target).map(|()| Some(target))?,
            },
            Address::Abstract(name) if !self.kernel.sockets => {
                self.refuse(caller, Refusal::Socket(format!("@{}", name.escape_ascii()).into()));
                return Err(Errno::ACCESS);
            }
            Address::Abstract(_) | Address::Other => None,
        };
        if self.kernel.sockets {
            return PROCEED;
        }
        // Another thread could swap the address or the socket, so even an IP connection is made here.
        let socket = caller.descriptor(call.socket)?;
        Ok(Reply::Later(Box::new(move |_| {
            match target {
                Some(target) => rustix::net::connect(&socket, &SocketAddrUnix::new(target.handle())?),
                None => connect_raw(&socket, &bytes),
            }
            .map(|()| Answer::Done)
        })))
    }

    /// Another's socket may not be moved or linked either, lest it come to lie in an opened folder.
    pub(super) fn require_own_socket(&mut self, caller: &Caller, socket: &Inode) -> Result<(), Errno> {
        if self.sockets.admits(socket) {
            return Ok(());
        }
        self.refuse(caller, Refusal::Socket(socket.path.clone()));
        Err(Errno::ACCESS)
    }
}

pub(super) fn read_address(caller: &Caller, call: SocketAddress) -> Result<Vec<u8>, Errno> {
    if call.length as usize > MAX_ADDRESS {
        return Err(Errno::INVAL);
    }
    let mut bytes = vec![0; call.length as usize];
    caller.read(call.address, &mut bytes).map(|()| bytes)
}

fn connect_raw(socket: &OwnedFd, address: &[u8]) -> Result<(), Errno> {
    // SAFETY: the kernel reads as many bytes as the slice holds.
    checked(unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as u32) })
        .map(drop)
}
