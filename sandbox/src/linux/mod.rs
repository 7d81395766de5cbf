//! The sandbox on Linux.

#![allow(unsafe_code, reason = "seccomp, fork and signal masks have no safe wrappers")]

mod broker;
mod calls;
mod domain;
mod filter;
mod launch;
mod listener;
mod probe;
mod signals;
mod vfork;

pub use filter::{forbid_network, is_confined};
pub use launch::run;
pub use probe::probe;

use rustix::io::Errno;

/// The result of a libc call that returns -1 and sets `errno`.
fn checked<T: PartialEq + From<i8>>(result: T) -> Result<T, Errno> {
    if result == T::from(-1) { Err(errno(&std::io::Error::last_os_error())) } else { Ok(result) }
}

fn errno(error: &std::io::Error) -> Errno {
    Errno::from_io_error(error).unwrap_or(Errno::IO)
}
