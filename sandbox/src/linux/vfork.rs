//! Starts a command without copying this process's memory.
//!
//! `Command::spawn` does so too, but not for a command with a `pre_exec` step, which confining needs.

use std::ffi::{c_char, c_int, c_void};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Pid, WaitOptions, waitpid};

use super::checked;

/// `execvp` keeps a copy of the arguments' addresses on the stack, for a script with no `#!` line.
const STACK_BYTES: usize = 4 << 20;

unsafe extern "C" {
    static mut environ: *const *const c_char;
}

struct Errand<'a> {
    command: &'a mut Command,
    failure: Option<io::Error>,
}

/// # Safety
///
/// The child runs in this process's memory until it has called `exec`, while the caller sleeps. So there
/// must be no other thread. The child never gives back its read lock on the environment, so nothing may
/// set a variable afterwards.
pub unsafe fn spawn(command: &mut Command) -> io::Result<Pid> {
    let mut errand = Errand { command, failure: None };
    let mut stack = Box::<[u128]>::new_uninit_slice(STACK_BYTES / size_of::<u128>());
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: the stack and the errand outlive the child's use of them, as `clone` returns only after it.
    let child = unsafe {
        let ours = environ;
        let child = libc::clone(run, stack.as_mut_ptr_range().end.cast(), flags, (&raw mut errand).cast());
        // `exec` has pointed it at the command's.
        environ = ours;
        checked(child)?
    };
    let child = Pid::from_raw(child).ok_or(io::ErrorKind::InvalidData)?;
    errand.failure.map_or(Ok(child), |failure| {
        _ = waitpid(Some(child), WaitOptions::empty());
        Err(failure)
    })
}

extern "C" fn run(errand: *mut c_void) -> c_int {
    // SAFETY: `spawn` passed its errand, and does not touch it until this process has gone its own way.
    let errand = unsafe { &mut *errand.cast::<Errand>() };
    errand.failure = Some(errand.command.exec());
    1
}
