//! Making, moving and removing names.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, Mode, RenameFlags};
use rustix::io::Errno;

use super::resolve::{Entry, FileId, Inode};
use super::{Broker, Caller, DONE, Reply};
use crate::Change;
use crate::linux::calls::At;
use crate::linux::errno;

impl Broker<'_> {
    pub(super) fn make_folder(&mut self, caller: &Caller, at: At, mode: u32) -> Result<Reply, Errno> {
        let entry = self.vacant(caller, caller.entry(at)?, Change::MakeFolder)?;
        caller.adopt_umask()?;
        rustix::fs::mkdirat(&entry.folder, entry.name(), Mode::from_raw_mode(mode)).and(DONE)
    }

    pub(super) fn make_node(&mut self, caller: &Caller, at: At, mode: u32) -> Result<Reply, Errno> {
        let kind = match FileType::from_raw_mode(mode) {
            FileType::Unknown if mode & libc::S_IFMT == 0 => FileType::RegularFile,
            kind @ (FileType::RegularFile | FileType::Fifo | FileType::Socket) => kind,
            _ => return Err(Errno::PERM),
        };
        let entry = self.vacant(caller, caller.entry(at)?, Change::Write)?;
        caller.adopt_umask()?;
        rustix::fs::mknodat(&entry.folder, entry.name(), kind, Mode::from_raw_mode(mode), 0).and(DONE)
    }

    pub(super) fn symlink(&mut self, caller: &Caller, target: u64, at: At) -> Result<Reply, Errno> {
        let target = caller.string(target)?;
        let entry = self.vacant(caller, caller.entry(at)?, Change::Link)?;
        rustix::fs::symlinkat(target, &entry.folder, entry.name()).and(DONE)
    }

    pub(super) fn hard_link(
        &mut self,
        caller: &Caller,
        from: At,
        to: At,
        flags: i32,
    ) -> Result<Reply, Errno> {
        let no_follow = if flags & libc::AT_SYMLINK_FOLLOW == 0 { libc::AT_SYMLINK_NOFOLLOW } else { 0 };
        let source = caller.inode(from, flags & libc::AT_EMPTY_PATH | no_follow)?;
        let entry = self.vacant(caller, caller.entry(to)?, arrival(source.kind()))?;
        // Tools that link from a store fall back to copying on this error, so it is no refusal to report.
        if !source.is_nameless() && !self.warden.permits(&source.path, Change::Write) {
            return Err(Errno::XDEV);
        }
        if source.kind() == FileType::Socket {
            self.require_own_socket(caller, &source)?;
        }
        rustix::fs::linkat(CWD, source.handle(), &entry.folder, entry.name(), AtFlags::SYMLINK_FOLLOW)?;
        self.links.record(&source, entry.path);
        DONE
    }

    pub(super) fn remove(&mut self, caller: &Caller, at: At, flags: i32) -> Result<Reply, Errno> {
        let entry = caller.entry(at)?;
        self.require(caller, &entry.path, departure(occupant(&entry)?))?;
        rustix::fs::unlinkat(&entry.folder, entry.name(), AtFlags::from_bits_retain(flags.cast_unsigned()))
            .and(DONE)
    }

    pub(super) fn rename(&mut self, caller: &Caller, from: At, to: At, flags: u32) -> Result<Reply, Errno> {
        let flags = RenameFlags::from_bits_retain(flags);
        if !(RenameFlags::NOREPLACE | RenameFlags::EXCHANGE).contains(flags) {
            return Err(Errno::INVAL);
        }
        let (from, to) = (caller.entry(from)?, caller.entry(to)?);
        let moved = occupant(&from)?;
        match to.kind()? {
            Some(_) if flags.contains(RenameFlags::NOREPLACE) => return Err(Errno::EXIST),
            Some(_) if flags.contains(RenameFlags::EXCHANGE) => {
                self.require_move(caller, &to.path, &from.path, occupant(&to)?)?;
            }
            Some(_) => self.require(caller, &to.path, departure(occupant(&to)?))?,
            None => {}
        }
        self.require_move(caller, &from.path, &to.path, moved)?;
        rustix::fs::renameat_with(&from.folder, from.name(), &to.folder, to.name(), flags)?;
        if let Ok(moved) = rustix::fs::lstat(&to.path).as_ref().map(FileId::of) {
            self.granted.entry(moved).and_modify(|name| name.clone_from(&to.path));
            self.links.moved(moved, to.path);
        }
        DONE
    }

    /// A folder takes everything in it along, so each file must be free to leave and to arrive.
    fn require_move(&mut self, caller: &Caller, from: &Path, to: &Path, kind: FileType) -> Result<(), Errno> {
        let mut pending: Vec<(PathBuf, PathBuf, FileType)> = vec![(from.into(), to.into(), kind)];
        while let Some((from, to, kind)) = pending.pop() {
            self.require(caller, &from, departure(kind))?;
            if kind == FileType::Socket {
                self.require_own_socket(caller, &Inode::at(&from)?)?;
            }
            self.require(caller, &to, arrival(kind))?;
            if kind == FileType::Directory {
                for entry in fs::read_dir(&from).map_err(|error| errno(&error))? {
                    let entry = entry.map_err(|error| errno(&error))?;
                    let kind = match entry.file_type().map_err(|error| errno(&error))? {
                        kind if kind.is_dir() => FileType::Directory,
                        kind if kind.is_symlink() => FileType::Symlink,
                        kind if kind.is_socket() => FileType::Socket,
                        _ => FileType::RegularFile,
                    };
                    pending.push((entry.path(), to.join(entry.file_name()), kind));
                }
            }
        }
        Ok(())
    }

    /// A name that exists is reported as such before any refusal, which `mkdir -p` relies on.
    pub(super) fn vacant(&mut self, caller: &Caller, entry: Entry, change: Change) -> Result<Entry, Errno> {
        if entry.kind()?.is_some() {
            return Err(Errno::EXIST);
        }
        self.require(caller, &entry.path, change).map(|()| entry)
    }
}

fn occupant(entry: &Entry) -> Result<FileType, Errno> {
    if entry.is_dots() { Err(Errno::INVAL) } else { entry.kind()?.ok_or(Errno::NOENT) }
}

fn departure(kind: FileType) -> Change {
    if kind == FileType::Directory { Change::RemoveFolder } else { Change::Remove }
}

/// The change that puts a file of this kind under a new name.
fn arrival(kind: FileType) -> Change {
    match kind {
        FileType::Directory => Change::MakeFolder,
        FileType::Symlink => Change::Link,
        _ => Change::Write,
    }
}
