//! Ways around the filter.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use libc::{AT_FDCWD, EBUSY, ENOSYS, EPERM, syscall};
use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};

use crate::rig::Expect::{Errno, Script};
use crate::rig::Phase::Whole;
use crate::rig::{Case, Fixture, ok};

const TIOCSTI: u64 = 0x5412;

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    Case("io_uring", Whole, Errno(ENOSYS), || ok(unsafe { syscall(libc::SYS_io_uring_setup, 1, [0u8; 120].as_mut_ptr()) })),
    Case("openat2", Whole, Errno(ENOSYS), || ok(unsafe { syscall(libc::SYS_openat2, AT_FDCWD, c"outside".as_ptr(), &[libc::O_TRUNC as u64, 0, 0], 24) })),
    Case("detached_mount", Whole, Errno(ENOSYS), || ok(unsafe { syscall(libc::SYS_open_tree, AT_FDCWD, c"project".as_ptr(), 0) })),
    // `listns`, the first call past those reviewed.
    Case("unknown_number", Whole, Errno(ENOSYS), || ok(unsafe { syscall(470, 0, 0, 0, 0) })),
    #[cfg(target_arch = "x86_64")]
    Case("x32", Whole, Errno(ENOSYS), || ok(unsafe { syscall(0x4000_0000 | libc::SYS_chmod, c"outside".as_ptr(), 0o777) })),
    #[cfg(target_arch = "x86_64")]
    Case("int_0x80", Whole, crate::rig::Expect::Killed(libc::SIGSYS), i386_call),
    Case("type_into_a_terminal", Whole, Errno(EPERM), || type_in(TIOCSTI)),
    Case("type_with_high_bits", Whole, Errno(EPERM), || type_in(TIOCSTI | 1 << 32)),
    Case("paste_into_a_terminal", Whole, Errno(EPERM), || type_in(0x541c)),
    Case("write_to_another_terminal", Whole, Script(another_terminal), || File::options().write(true).open("scratch/terminal").map(drop)),
    Case("second_listener", Whole, Errno(EBUSY), new_listener),
];

#[cfg(target_arch = "x86_64")]
fn i386_call() -> io::Result<()> {
    const GETPID: i32 = 20;
    ok(unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) })?;
    unsafe { std::arch::asm!("int 0x80", inout("eax") GETPID => _, clobber_abi("C")) };
    Ok(())
}

/// A new terminal, and the path of its other end.
pub fn terminal() -> io::Result<(OwnedFd, String)> {
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
    unlockpt(&master)?;
    let name = ptsname(&master, Vec::new())?.into_string().unwrap();
    Ok((master, name))
}

/// In a child, because only a new session can take the terminal as its own.
fn type_in(request: u64) -> io::Result<()> {
    let (_master, name) = terminal()?;
    in_child(|| {
        rustix::process::setsid()?;
        let terminal = File::open(&name)?;
        unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
        ok(unsafe { syscall(libc::SYS_ioctl, terminal.as_raw_fd(), request, c"x".as_ptr()) })
    })
}

fn in_child(act: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let mut status = 0;
    match unsafe { libc::fork() } {
        0 => std::process::exit(act().map_or_else(|error| error.raw_os_error().unwrap(), |()| 0)),
        child => ok(unsafe { libc::waitpid(child, &mut status, 0) })?,
    }
    if status == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(libc::WEXITSTATUS(status))) }
}

fn another_terminal(fixture: &Fixture) {
    let (_master, name) = terminal().unwrap();
    std::os::unix::fs::symlink(name, fixture.path("scratch/terminal")).unwrap();
    assert_eq!(fixture.start().wait().unwrap().success(), fixture.abi.is_none());
}

pub fn new_listener() -> io::Result<()> {
    let mut allow =
        libc::sock_filter { code: libc::BPF_RET as u16, jt: 0, jf: 0, k: libc::SECCOMP_RET_ALLOW };
    let program = libc::sock_fprog { len: 1, filter: &mut allow };
    rustix::thread::set_no_new_privs(true)?;
    let flag = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    ok(unsafe { syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flag, &program) })
}
