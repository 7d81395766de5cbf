//! The broker's end of the filter: trapped calls come in, and their results go out.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use rustix::io::Errno;

use super::checked;

/// Wakes the other side on the same processor, which halves a round trip. From Linux 6.6.
const SYNC_WAKE_UP: usize = 1;

/// How a trapped call succeeds.
#[derive(Debug)]
pub enum Answer {
    /// The broker has done it.
    Done,
    /// The kernel runs the call, reading its arguments afresh. This is safe only where the
    /// registers alone make it harmless, or where Landlock judges it.
    Proceed,
    /// The call returns this file.
    File { file: OwnedFd, close_on_exec: bool },
}

pub type Outcome = Result<Answer, Errno>;

pub struct Listener(OwnedFd);

impl Listener {
    pub fn new(fd: OwnedFd) -> Self {
        // SAFETY: the flag is passed by value. Older kernels refuse it, and are only slower.
        unsafe { libc::ioctl(fd.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
        Self(fd)
    }

    pub fn receive(&self) -> Result<libc::seccomp_notif, Errno> {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut notice = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
        // SAFETY: the request fills one `seccomp_notif`.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut notice) })?;
        Ok(notice)
    }

    /// Whether the call still waits, and so whether its pid still names the caller.
    pub fn is_waiting(&self, id: u64) -> bool {
        // SAFETY: the request reads one `u64`.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &raw const id) == 0 }
    }

    /// False if the caller was interrupted or killed before the outcome reached it.
    pub fn answer(&self, id: u64, outcome: &Outcome) -> bool {
        let (error, flags) = match outcome {
            Ok(Answer::Done) => (0, 0),
            Ok(Answer::Proceed) => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Ok(Answer::File { file, close_on_exec }) => {
                match self.give(id, file.as_fd(), *close_on_exec, 0) {
                    Ok(()) => return true,
                    Err(error) => (error.raw_os_error(), 0),
                }
            }
            Err(error) => (error.raw_os_error(), 0),
        };
        let response = libc::seccomp_notif_resp { id, val: 0, error: -error, flags };
        // SAFETY: the request reads one `seccomp_notif_resp`.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const response) == 0 }
    }

    /// Puts a file in the place of the caller's descriptor 0, so that its call returns 0.
    pub fn give_as_input(&self, id: u64, file: BorrowedFd<'_>, close_on_exec: bool) -> Result<(), Errno> {
        self.give(id, file, close_on_exec, libc::SECCOMP_ADDFD_FLAG_SETFD)
    }

    fn give(
        &self,
        id: u64,
        file: BorrowedFd<'_>,
        close_on_exec: bool,
        flags: libc::c_ulong,
    ) -> Result<(), Errno> {
        let gift = libc::seccomp_notif_addfd {
            id,
            flags: (flags | libc::SECCOMP_ADDFD_FLAG_SEND) as u32,
            srcfd: file.as_raw_fd().cast_unsigned(),
            newfd: 0,
            newfd_flags: if close_on_exec { libc::O_CLOEXEC.cast_unsigned() } else { 0 },
        };
        // SAFETY: the request reads one `seccomp_notif_addfd`.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const gift) })
            .map(drop)
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
