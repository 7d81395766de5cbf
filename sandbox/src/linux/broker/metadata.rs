//! Modes, owners, times and lengths. Landlock does not judge these, so the kernel never gets to run them.

use rustix::fs::{AtFlags, FileType, Gid, Mode, OFlags, Timespec, Timestamps, UTIME_NOW, Uid};
use rustix::io::Errno;

use super::resolve::Inode;
use super::{Broker, Caller, DONE, Reply};
use crate::Change;
use crate::linux::calls::{Metadata, Subject, TimeUnit};

/// An owner or group that is left as it is.
const UNCHANGED: u32 = u32::MAX;

impl Broker<'_> {
    pub(super) fn set(
        &mut self,
        caller: &Caller,
        subject: Subject,
        metadata: Metadata,
    ) -> Result<Reply, Errno> {
        let inode = match subject {
            Subject::Descriptor(fd) if fd < 0 => return Err(Errno::BADF),
            Subject::Descriptor(fd) => caller.inode_behind(fd)?,
            Subject::Path { at, flags } => caller.inode(at, flags)?,
        };
        if is_idle(&inode, metadata) && self.objection(&inode, Change::Write).is_some() {
            return DONE;
        }
        let change = match (inode.kind(), metadata) {
            (FileType::CharacterDevice | FileType::BlockDevice, _) if !self.is_own_terminal(&inode) => {
                return if is_idle(&inode, metadata) { DONE } else { Err(Errno::PERM) };
            }
            (FileType::Symlink, Metadata::Mode(_)) => return Err(Errno::OPNOTSUPP),
            // A socket's time is how the broker knows the command's own from others'.
            (FileType::Socket, Metadata::Times(..)) => return DONE,
            (FileType::Directory, Metadata::Length(_)) => return Err(Errno::ISDIR),
            (FileType::Directory, Metadata::Mode(mode))
                if mode & 0o700 != 0o700 || mode & 0o022 & !inode.stat.st_mode != 0 =>
            {
                Change::RemoveFolder
            }
            (FileType::Directory, Metadata::Owner(..)) => Change::RemoveFolder,
            (FileType::Directory, _) => Change::MakeFolder,
            _ => Change::Write,
        };
        self.require_inode(caller, &inode, change)?;
        apply(caller, &inode, metadata)?;
        if self.is_own_terminal(&inode) {
            let changed = rustix::fs::fstat(&inode.fd)?;
            self.terminals.insert(inode.id(), (changed.st_ctime, changed.st_ctime_nsec));
        }
        DONE
    }
}

/// Whether the call asks for nothing that is not so already, or only touches a device.
fn is_idle(inode: &Inode, metadata: Metadata) -> bool {
    let keeps = |wanted, present| wanted == UNCHANGED || wanted == present;
    match metadata {
        Metadata::Mode(mode) => mode & 0o7777 == inode.stat.st_mode & 0o7777,
        Metadata::Owner(user, group) => keeps(user, inode.stat.st_uid) && keeps(group, inode.stat.st_gid),
        Metadata::Times(..) => inode.kind() == FileType::CharacterDevice,
        Metadata::Length(_) => false,
    }
}

fn apply(caller: &Caller, inode: &Inode, metadata: Metadata) -> Result<(), Errno> {
    match metadata {
        Metadata::Mode(mode) => rustix::fs::chmod(inode.handle(), Mode::from_raw_mode(mode)),
        Metadata::Owner(user, group) => {
            let user = (user != UNCHANGED).then(|| Uid::from_raw(user));
            let group = (group != UNCHANGED).then(|| Gid::from_raw(group));
            rustix::fs::chownat(&inode.fd, "", user, group, AtFlags::EMPTY_PATH)
        }
        Metadata::Times(address, unit) => {
            rustix::fs::utimensat(&inode.fd, "", &read_times(caller, address, unit)?, AtFlags::EMPTY_PATH)
        }
        Metadata::Length(length) => {
            let length = u64::try_from(length).ok().filter(|_| inode.kind() == FileType::RegularFile);
            let length = length.ok_or(Errno::INVAL)?;
            let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
            rustix::fs::ftruncate(rustix::fs::open(inode.handle(), flags, Mode::empty())?, length)
        }
    }
}

fn read_times(caller: &Caller, address: u64, unit: TimeUnit) -> Result<Timestamps, Errno> {
    let number = |place: u64| {
        let mut bytes = [0; 8];
        caller.read(address.wrapping_add(place * 8), &mut bytes).map(|()| i64::from_ne_bytes(bytes))
    };
    let time = |place: u64| -> Result<Timespec, Errno> {
        let (tv_sec, tv_nsec) = match unit {
            _ if address == 0 => (0, UTIME_NOW),
            TimeUnit::Seconds => (number(place)?, 0),
            TimeUnit::Microseconds => (number(place * 2)?, number(place * 2 + 1)?.saturating_mul(1000)),
            TimeUnit::Nanoseconds => (number(place * 2)?, number(place * 2 + 1)?),
        };
        Ok(Timespec { tv_sec, tv_nsec })
    };
    Ok(Timestamps { last_access: time(0)?, last_modification: time(1)? })
}
