//! The thread whose call was trapped.

use std::cell::OnceCell;
use std::fs::File;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags};

use super::processes::Listed;
use crate::linux::listener::Listener;
use crate::linux::{checked, errno};

const PATH_MAX: usize = 4096;
/// Every page size is a multiple of this.
const PAGE: usize = 4096;

pub struct Caller {
    listener: Arc<Listener>,
    id: u64,
    /// The thread, as system calls number it.
    pid: i32,
    /// The head of its `/proc/PID/status`.
    status: OnceCell<Result<String, Errno>>,
}

impl Caller {
    pub fn new(listener: Arc<Listener>, notice: &libc::seccomp_notif) -> Self {
        Self { listener, id: notice.id, pid: notice.pid.cast_signed(), status: OnceCell::new() }
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn thread(&self) -> Result<Listed, Errno> {
        Listed::of(self.pid).ok_or(Errno::SRCH)
    }

    pub fn process(&self) -> Result<Listed, Errno> {
        self.status_number("\nTgid:\t", 10).map(|number| Listed::read(number.cast_signed()))
    }

    /// Fails if the call no longer waits, in which case what was read may have been another process's.
    pub fn confirm(&self) -> Result<(), Errno> {
        if self.listener.is_waiting(self.id) { Ok(()) } else { Err(Errno::SRCH) }
    }

    /// Has the files that this process makes next get the modes that the caller's would.
    pub fn adopt_umask(&self) -> Result<(), Errno> {
        rustix::process::umask(Mode::from_raw_mode(self.status_number("\nUmask:\t", 8)?));
        Ok(())
    }

    pub fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Errno> {
        read_memory(self.pid, address, buffer)
    }

    pub fn string(&self, address: u64) -> Result<Vec<u8>, Errno> {
        let mut text = Vec::new();
        while text.len() < PATH_MAX {
            let (start, next) = (text.len(), address.wrapping_add(text.len() as u64));
            // The page after the string's end may not be mapped.
            text.resize(start + (PAGE - next as usize % PAGE).min(PATH_MAX - start).min(256), 0);
            self.read(next, text.split_at_mut(start).1)?;
            if let Some(end) = text.iter().skip(start).position(|byte| *byte == 0) {
                text.truncate(start + end);
                return Ok(text);
            }
        }
        Err(Errno::NAMETOOLONG)
    }

    /// Pins what one of its descriptors refers to, or its working folder for `AT_FDCWD`.
    pub fn pin(&self, fd: i32) -> Result<OwnedFd, Errno> {
        let link = match fd {
            libc::AT_FDCWD => format!("{}/cwd", self.thread()?),
            fd => format!("{}/fd/{fd}", self.thread()?),
        };
        rustix::fs::open(link, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
            .map_err(|error| if error == Errno::NOENT { Errno::BADF } else { error })
    }

    /// A copy of one of its descriptors, which shares the open file.
    pub fn descriptor(&self, fd: i32) -> Result<OwnedFd, Errno> {
        let process = self.process()?.pid().and_then(Pid::from_raw).ok_or(Errno::SRCH)?;
        let process = rustix::process::pidfd_open(process, PidfdFlags::empty())?;
        self.confirm()?;
        rustix::process::pidfd_getfd(process, fd, PidfdGetfdFlags::empty())
    }

    fn status_number(&self, label: &str, radix: u32) -> Result<u32, Errno> {
        let status = self.status.get_or_init(|| {
            let mut head = [0; 256];
            let mut file = File::open(format!("{}/status", self.thread()?)).map_err(|error| errno(&error))?;
            let length = file.read(&mut head).map_err(|error| errno(&error))?;
            Ok(String::from_utf8_lossy(head.split_at(length).0).into_owned())
        });
        let (_, rest) = status.as_ref().map_err(|error| *error)?.split_once(label).ok_or(Errno::SRCH)?;
        rest.lines().next().and_then(|number| u32::from_str_radix(number, radix).ok()).ok_or(Errno::SRCH)
    }
}

pub fn read_memory(pid: i32, address: u64, buffer: &mut [u8]) -> Result<(), Errno> {
    let ours = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let theirs = libc::iovec { iov_base: address as *mut libc::c_void, iov_len: buffer.len() };
    // SAFETY: the kernel writes only into `buffer`, and checks the other address itself.
    match checked(unsafe { libc::process_vm_readv(pid, &raw const ours, 1, &raw const theirs, 1, 0) }) {
        Ok(length) if length.cast_unsigned() == buffer.len() => Ok(()),
        // A host's own sandbox may forbid the call, and still leave the slower way open.
        Err(Errno::PERM) => {
            let memory = File::open(format!("{}/mem", Listed::of(pid).ok_or(Errno::SRCH)?))
                .map_err(|_| Errno::PERM)?;
            memory.read_exact_at(buffer, address).map_err(|_| Errno::FAULT)
        }
        Ok(_) => Err(Errno::FAULT),
        Err(error) => Err(error),
    }
}
