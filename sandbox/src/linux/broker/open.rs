//! Opening files to write them.

use std::os::fd::OwnedFd;
use std::thread;
use std::time::Duration;

use rustix::fs::{FileType, Mode, OFlags};
use rustix::io::Errno;

use super::resolve::{Entry, FileId, Found, Inode};
use super::{Broker, Caller, PROCEED, Reply, is_writable};
use crate::Change;
use crate::linux::calls::At;
use crate::linux::domain::DEVICES;
use crate::linux::listener::Answer;

/// The device numbers of `/dev/ptmx`, and of those that the Landlock domain grants.
const TERMINAL_MAKER: (u32, u32) = (5, 2);
const GRANTED_DEVICES: [(u32, u32); 4] = [(1, 3), (1, 5), (1, 7), (5, 0)];

/// Stands for the file that `O_TMPFILE` makes, which has no name.
const UNNAMED: &str = "#unnamed";

/// The broker's own descriptors never survive an exec, nor give it a terminal.
const OURS: OFlags = OFlags::CLOEXEC.union(OFlags::NOCTTY);

impl Broker<'_> {
    pub(super) fn open(&mut self, caller: &Caller, at: At, flags: i32, mode: u32) -> Result<Reply, Errno> {
        let flags = OFlags::from_bits_retain(flags.cast_unsigned());
        let mode = Mode::from_raw_mode(mode);
        if flags.contains(OFlags::PATH) {
            return PROCEED;
        }
        let path = match caller.string(at.address) {
            Err(Errno::PERM) => return self.leave_to_landlock(flags),
            // Every shell opens one of these, and Landlock alone decides rightly whatever lies there.
            Ok(path) if DEVICES.iter().any(|device| device.as_bytes() == path) => {
                return self.leave_to_landlock(flags);
            }
            path => path?,
        };
        let exclusive = flags.contains(OFlags::CREATE | OFlags::EXCL);
        loop {
            let (file, name) =
                match caller.find(at.base, path.clone(), !exclusive && !flags.contains(OFlags::NOFOLLOW)) {
                    // The path leads through a part of /proc that only the kernel can follow.
                    Err(Errno::LOOP) => return self.leave_to_landlock(flags),
                    Err(error) => return Err(error),
                    Ok(Found::Inode(folder)) if flags.contains(OFlags::TMPFILE) => {
                        let name = folder.path.join(UNNAMED);
                        self.require(caller, &name, Change::Write)?;
                        caller.adopt_umask()?;
                        (rustix::fs::openat(&folder.fd, ".", flags | OURS, mode)?, name)
                    }
                    Ok(Found::Inode(_)) if exclusive => return Err(Errno::EXIST),
                    Ok(Found::Inode(inode)) => return self.reopen(caller, inode, flags),
                    Ok(Found::Missing(entry)) => match self.create(caller, &entry, flags, mode) {
                        // Someone else made it meanwhile.
                        Err(Errno::EXIST) if !exclusive => continue,
                        file => (file?, entry.path),
                    },
                };
            self.granted.insert(FileId::of(&rustix::fs::fstat(&file)?), name);
            return Ok(Reply::Now(gift(file, flags)));
        }
    }

    fn create(
        &mut self,
        caller: &Caller,
        entry: &Entry,
        flags: OFlags,
        mode: Mode,
    ) -> Result<OwnedFd, Errno> {
        if !flags.contains(OFlags::CREATE) {
            return Err(Errno::NOENT);
        }
        self.require(caller, &entry.path, Change::Write)?;
        caller.adopt_umask()?;
        rustix::fs::openat(&entry.folder, entry.name(), flags | OFlags::EXCL | OURS, mode)
    }

    fn reopen(&mut self, caller: &Caller, inode: Inode, flags: OFlags) -> Result<Reply, Errno> {
        let device = (rustix::fs::major(inode.stat.st_rdev), rustix::fs::minor(inode.stat.st_rdev));
        let is_device = inode.kind() == FileType::CharacterDevice;
        match inode.kind() {
            FileType::Directory => return Err(Errno::ISDIR),
            FileType::Symlink => return Err(Errno::LOOP),
            FileType::Socket => return Err(Errno::NXIO),
            _ if is_device && GRANTED_DEVICES.contains(&device) => return self.leave_to_landlock(flags),
            _ if is_device && device == TERMINAL_MAKER => return self.make_terminal(flags),
            _ if !is_writable(flags) && !flags.contains(OFlags::TRUNC) => return PROCEED,
            _ if self.streams.contains(&inode.id()) => {}
            _ => {
                self.require_inode(caller, &inode, Change::Write)?;
                self.granted.insert(inode.id(), inode.path.clone());
            }
        }
        match open_at_once(&inode, flags) {
            Err(error) if would_wait(error, &inode, flags) => {
                let id = caller.id();
                Ok(Reply::Later(Box::new(move |listener| {
                    // Blocking in the open would outlast a caller that is killed.
                    while listener.is_waiting(id) {
                        match open_at_once(&inode, flags) {
                            Err(error) if would_wait(error, &inode, flags) => {
                                thread::sleep(Duration::from_millis(2))
                            }
                            file => return file.map(|file| gift(file, flags)),
                        }
                    }
                    Err(Errno::INTR)
                })))
            }
            file => Ok(Reply::Now(gift(file?, flags))),
        }
    }

    /// Landlock then refuses all but its devices, pipes and the like.
    fn leave_to_landlock(&self, flags: OFlags) -> Result<Reply, Errno> {
        let access = flags & OFlags::ACCMODE;
        // Before ABI 3 it does not see a file truncated through an open that is not for writing.
        let unseen = self.kernel.abi < 3 && access != OFlags::WRONLY && access != OFlags::RDWR;
        if unseen && flags.contains(OFlags::TRUNC) { Err(Errno::ACCESS) } else { PROCEED }
    }

    /// Granting all of /dev/pts would expose other terminals, so the command gets only those it makes.
    fn make_terminal(&mut self, flags: OFlags) -> Result<Reply, Errno> {
        let master = rustix::fs::open("/dev/ptmx", (flags - OFlags::CREATE) | OURS, Mode::empty())?;
        let made = rustix::fs::stat(rustix::pty::ptsname(&master, Vec::new())?)?;
        self.terminals.insert(FileId::of(&made), (made.st_ctime, made.st_ctime_nsec));
        Ok(Reply::Now(gift(master, flags)))
    }

    /// A terminal's number is used again once it closes, which its time of change gives away.
    pub(super) fn is_own_terminal(&self, inode: &Inode) -> bool {
        self.terminals.get(&inode.id()) == Some(&(inode.stat.st_ctime, inode.stat.st_ctime_nsec))
    }
}

fn open_at_once(inode: &Inode, flags: OFlags) -> Result<OwnedFd, Errno> {
    let ours = (flags - OFlags::CREATE - OFlags::NOFOLLOW) | OFlags::NONBLOCK | OURS;
    let file = rustix::fs::open(inode.handle(), ours, Mode::empty())?;
    rustix::fs::fcntl_setfl(&file, flags)?;
    Ok(file)
}

/// Whether the caller's open would have blocked: on a pipe with no reader, or on a lease.
fn would_wait(error: Errno, inode: &Inode, flags: OFlags) -> bool {
    let no_reader = error == Errno::NXIO && inode.kind() == FileType::Fifo && inode.path.is_absolute();
    !flags.contains(OFlags::NONBLOCK) && (no_reader || error == Errno::WOULDBLOCK)
}

fn gift(file: OwnedFd, flags: OFlags) -> Answer {
    Answer::File { file, close_on_exec: flags.contains(OFlags::CLOEXEC) }
}
