//! Signal masks, and signals read from a descriptor.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use rustix::io::Errno;

use super::checked;

#[derive(Clone, Copy)]
pub struct SignalSet(libc::sigset_t);

impl SignalSet {
    pub fn of(signals: &[i32]) -> Self {
        let mut set = MaybeUninit::zeroed();
        // SAFETY: `sigemptyset` initialises the set that the other calls use.
        unsafe {
            libc::sigemptyset(set.as_mut_ptr());
            for signal in signals {
                libc::sigaddset(set.as_mut_ptr(), *signal);
            }
            Self(set.assume_init())
        }
    }

    /// Blocks these signals in the calling thread, and gives the mask as it was.
    pub fn block(&self) -> Self {
        let mut before = Self::of(&[]);
        // SAFETY: both pointers are to initialised sets.
        unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, &raw const self.0, &raw mut before.0) };
        before
    }

    pub fn restore(&self) {
        // SAFETY: the pointer is to an initialised set.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &raw const self.0, std::ptr::null_mut()) };
    }
}

/// Receives signals that are blocked.
pub struct Inbox(OwnedFd);

impl Inbox {
    pub fn new(set: &SignalSet) -> Result<Self, Errno> {
        // SAFETY: the pointer is to an initialised set.
        let fd =
            checked(unsafe { libc::signalfd(-1, &raw const set.0, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) })?;
        // SAFETY: the call returned a new descriptor, which nothing else owns.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(fd) }))
    }

    pub fn take(&self) -> Option<libc::signalfd_siginfo> {
        let mut signal = MaybeUninit::<libc::signalfd_siginfo>::zeroed();
        // SAFETY: the buffer is as long as stated.
        let length =
            unsafe { libc::read(self.0.as_raw_fd(), signal.as_mut_ptr().cast(), size_of_val(&signal)) };
        // SAFETY: it holds only integers, and began as zeroes.
        (length > 0).then(|| unsafe { signal.assume_init() })
    }
}

impl AsFd for Inbox {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Sends any signal, the real-time ones and zero among them.
pub fn send(pid: i32, signal: i32) -> Result<(), Errno> {
    // SAFETY: the call takes two numbers, and touches no memory.
    checked(unsafe { libc::kill(pid, signal) }).map(drop)
}

/// Undoes an inherited choice to ignore children's exits, under which their statuses are lost.
pub fn keep_child_statuses() {
    // SAFETY: the default action runs none of this program's code.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}
