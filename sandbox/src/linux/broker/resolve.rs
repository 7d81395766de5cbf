//! From a caller's path to a pinned file or folder, and where that really lies.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, Stat};
use rustix::io::Errno;

use super::Caller;
use super::processes::Listed;
use crate::linux::calls::At;

/// The kernel's own limit.
const MAX_SYMLINKS: usize = 40;
const PIN: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId {
    device: u64,
    pub inode: u64,
}

impl FileId {
    pub fn of(stat: &Stat) -> Self {
        Self { device: stat.st_dev, inode: stat.st_ino }
    }
}

/// A name in a pinned folder, which may or may not exist.
pub struct Entry {
    pub folder: OwnedFd,
    name: OsString,
    /// The caller's path ended in a slash, and so demands a folder.
    pub slash: bool,
    pub path: PathBuf,
}

impl Entry {
    /// The name as the caller spelt it, so that the kernel gives the same errors.
    pub fn name(&self) -> OsString {
        let mut name = self.name.clone();
        name.extend(self.slash.then_some(OsStr::new("/")));
        name
    }

    /// What is there now. `.` and `..` are no entries that can be changed.
    pub fn kind(&self) -> Result<Option<FileType>, Errno> {
        match rustix::fs::statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => Ok(Some(FileType::from_raw_mode(stat.st_mode))),
            Err(Errno::NOENT) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn is_dots(&self) -> bool {
        matches!(self.name.as_bytes(), b"." | b"..")
    }
}

/// A pinned file of any kind.
pub struct Inode {
    pub fd: OwnedFd,
    pub stat: Stat,
    pub path: PathBuf,
}

impl Inode {
    pub fn new(fd: OwnedFd) -> Result<Self, Errno> {
        // In this order, a name that is removed meanwhile shows in the count of links.
        let path = real_path(fd.as_fd())?;
        Ok(Self { stat: rustix::fs::fstat(&fd)?, path, fd })
    }

    pub fn at(path: impl rustix::path::Arg) -> Result<Self, Errno> {
        Self::new(rustix::fs::open(path, PIN, Mode::empty())?)
    }

    pub fn id(&self) -> FileId {
        FileId::of(&self.stat)
    }

    pub fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.stat.st_mode)
    }

    /// A pipe, a socket, or a file that no folder holds: changing it changes no path.
    pub fn is_nameless(&self) -> bool {
        !self.path.is_absolute() || (self.stat.st_nlink == 0 && self.kind() == FileType::RegularFile)
    }

    /// Whether the name by which it was pinned is gone, while others remain.
    pub fn lost_its_name(&self) -> bool {
        self.path.as_os_str().as_bytes().ends_with(b" (deleted)")
            && rustix::fs::lstat(&self.path).map(|stat| FileId::of(&stat)) != Ok(self.id())
    }

    /// A path that leads to this very file, whatever has become of its name.
    pub fn handle(&self) -> String {
        handle(self.fd.as_fd())
    }
}

pub enum Found {
    Inode(Inode),
    Missing(Entry),
}

impl Found {
    pub fn existing(self) -> Result<Inode, Errno> {
        match self {
            Self::Inode(inode) => Ok(inode),
            Self::Missing(_) => Err(Errno::NOENT),
        }
    }
}

/// A path that is still to be walked, from a pinned start unless it is absolute.
struct Route {
    start: Option<OwnedFd>,
    /// Empty if the route ends where it starts.
    path: Vec<u8>,
}

impl Caller {
    /// The entry that a path names. A last symlink is not followed.
    pub fn entry(&self, at: At) -> Result<Entry, Errno> {
        self.entry_named(at.base, self.string(at.address)?)
    }

    pub fn entry_named(&self, base: i32, path: Vec<u8>) -> Result<Entry, Errno> {
        let entry = self.route(base, path)?.entry()?;
        self.confirm().map(|()| entry)
    }

    /// The file that a path names, under the `AT_` flags of a call.
    pub fn inode(&self, at: At, flags: i32) -> Result<Inode, Errno> {
        let path = self.string(at.address)?;
        if path.is_empty() && flags & libc::AT_EMPTY_PATH != 0 {
            return self.inode_behind(at.base);
        }
        self.find(at.base, path, flags & libc::AT_SYMLINK_NOFOLLOW == 0)?.existing()
    }

    pub fn inode_behind(&self, fd: i32) -> Result<Inode, Errno> {
        let inode = Inode::new(self.pin(fd)?)?;
        self.confirm().map(|()| inode)
    }

    pub fn find(&self, base: i32, path: Vec<u8>, follow: bool) -> Result<Found, Errno> {
        let mut route = self.route(base, path)?;
        for _ in 0..MAX_SYMLINKS {
            if route.path.is_empty() {
                let inode = Inode::new(route.start.ok_or(Errno::NOENT)?)?;
                return self.confirm().map(|()| Found::Inode(inode));
            }
            let entry = route.entry()?;
            let pinned =
                match rustix::fs::openat(&entry.folder, &entry.name, PIN | OFlags::NOFOLLOW, Mode::empty()) {
                    Err(Errno::NOENT) => return self.confirm().map(|()| Found::Missing(entry)),
                    pinned => pinned?,
                };
            let inode = Inode::new(pinned)?;
            if inode.kind() == FileType::Symlink && (follow || entry.slash) {
                let mut target = rustix::fs::readlinkat(&inode.fd, "", Vec::new())?.into_bytes();
                // A pipe behind another process's descriptor has no path, so only the kernel can follow.
                if entry.path.starts_with("/proc") && target.ends_with(b"]") {
                    return Err(Errno::LOOP);
                }
                target.extend(entry.slash.then_some(b'/'));
                route = self.through_proc(Route { start: Some(entry.folder), path: target })?;
            } else if entry.slash && inode.kind() != FileType::Directory {
                return Err(Errno::NOTDIR);
            } else {
                return self.confirm().map(|()| Found::Inode(inode));
            }
        }
        Err(Errno::LOOP)
    }

    fn route(&self, base: i32, path: Vec<u8>) -> Result<Route, Errno> {
        match path.first() {
            None => Err(Errno::NOENT),
            Some(b'/') => self.through_proc(Route { start: None, path }),
            Some(_) => Ok(Route { start: Some(self.pin(base)?), path }),
        }
    }

    /// `/proc/self` would mean the broker, so routes through the caller's descriptors start at them.
    fn through_proc(&self, route: Route) -> Result<Route, Errno> {
        let inside = match route.path.strip_prefix(b"/proc/") {
            Some(rest) => match first_part(rest) {
                (b"self" | b"thread-self", inside) => inside,
                (pid, inside) if number(pid).map(Listed::read) == self.process().ok() => inside,
                _ => return Ok(route),
            },
            None if route.path.starts_with(b"/dev/fd/") => route.path.split_at("/dev/".len()).1,
            None => return Ok(route),
        };
        let (fd, rest) = match first_part(inside) {
            (b"cwd", rest) => (Some(libc::AT_FDCWD), rest),
            (b"fd", rest) => (number(first_part(rest).0), first_part(rest).1),
            _ => (None, inside),
        };
        let Some(fd) = fd else { return Ok(route) };
        let start = self.pin(fd).map_err(|_| Errno::NOENT)?;
        Ok(Route { start: Some(start), path: rest.to_vec() })
    }
}

impl Route {
    fn entry(self) -> Result<Entry, Errno> {
        let end = self.path.iter().rposition(|byte| *byte != b'/').map_or(0, |last| last + 1);
        let (trimmed, slashes) = self.path.split_at(end);
        let (parent, name) = match trimmed.iter().rposition(|byte| *byte == b'/') {
            Some(slash) => trimmed.split_at(slash + 1),
            None if trimmed.is_empty() => (slashes, &b"."[..]),
            None => (&[][..], trimmed),
        };
        let folder = match self.start {
            Some(start) if parent.is_empty() => start,
            start => {
                let start = start.as_ref().map_or(CWD, AsFd::as_fd);
                let flags = PIN | OFlags::DIRECTORY;
                rustix::fs::openat2(start, parent, flags, Mode::empty(), ResolveFlags::NO_MAGICLINKS)?
            }
        };
        let name = OsStr::from_bytes(name).to_owned();
        Ok(Entry { path: real_path(folder.as_fd())?.join(&name), folder, name, slash: !slashes.is_empty() })
    }
}

pub fn handle(fd: BorrowedFd<'_>) -> String {
    format!("/proc/self/fd/{}", fd.as_raw_fd())
}

fn real_path(fd: BorrowedFd<'_>) -> Result<PathBuf, Errno> {
    Ok(OsString::from_vec(rustix::fs::readlink(handle(fd), Vec::new())?.into_bytes()).into())
}

/// A path's first name, and what follows the slashes after it.
fn first_part(path: &[u8]) -> (&[u8], &[u8]) {
    let (first, rest) = path.split_at(path.iter().position(|byte| *byte == b'/').unwrap_or(path.len()));
    (first, rest.split_at(rest.iter().take_while(|byte| **byte == b'/').count()).1)
}

fn number(digits: &[u8]) -> Option<i32> {
    str::from_utf8(digits).ok()?.parse().ok().filter(|number| *number >= 0)
}
