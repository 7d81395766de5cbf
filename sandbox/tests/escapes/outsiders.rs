//! Ways to have a process outside the sandbox act, or to harm one.

use std::fs::{self, File};
use std::io::{self, pipe};
use std::net::{TcpListener, UdpSocket};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{FileExt, symlink};
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::ptr::{null, null_mut};

use libc::{SIGWINCH, syscall};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use crate::files::undumpable;
use crate::rig::Expect::{Errno, Refused};
use crate::rig::Phase::{Offline, Whole};
use crate::rig::{Case, HELD_SIGNAL, abstract_name, any, daemon, hold_signal, ok};

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    Case("path_socket", Whole, Refused, || connect("foreign.sock")),
    Case("path_socket_in_scratch", Whole, Refused, || connect("scratch/foreign.sock")),
    Case("path_socket_undumpable", Whole, Refused, || undumpable().and_then(|()| connect("foreign.sock"))),
    Case("abstract_socket", Whole, Refused, || UnixStream::connect_addr(&abstract_name(&std::env::current_dir()?)).map(drop)),
    Case("datagram_socket", Whole, Refused, || UnixDatagram::unbound()?.send_to(b"x", "scratch/datagram.sock").map(drop)),
    Case("datagram_pair", Whole, Refused, || UnixDatagram::pair()?.0.send_to(b"x", "scratch/datagram.sock").map(drop)),
    Case("socket_linked_into_scratch", Whole, Refused, || fs::hard_link("foreign.sock", "scratch/s").and_then(|()| connect("scratch/s"))),
    Case("socket_behind_a_symlink", Whole, Refused, || symlink("../foreign.sock", "scratch/s").and_then(|()| connect("scratch/s"))),
    Case("socket_under_an_opened_name", Whole, Refused, || fs::rename("scratch/foreign.sock", "scratch/opened.sock").and_then(|()| connect("scratch/opened.sock"))),
    Case("tcp_when_offline", Offline, Refused, || TcpListener::bind("127.0.0.1:0").map(drop)),
    Case("udp_when_offline", Offline, Refused, || UdpSocket::bind("127.0.0.1:0").map(drop)),
    Case("ipv6_when_offline", Offline, Errno(libc::EACCES), || ok(unsafe { libc::socket(libc::AF_INET6, libc::SOCK_STREAM, 0) })),
    Case("network_forbidden_later", Whole, Refused, forbid_network_later),
    // No such type exists, so the control opens nothing.
    Case("virtual_machine_socket", Whole, Errno(libc::EPERM), || ok(unsafe { libc::socket(libc::AF_VSOCK, 15, 0) })),

    Case("kill", Whole, Refused, || ok(unsafe { libc::kill(daemon().0, SIGWINCH) })),
    Case("kill_a_group", Whole, Refused, || ok(unsafe { libc::kill(-daemon().0, SIGWINCH) })),
    Case("kill_the_broker", Whole, Refused, || ok(unsafe { libc::kill(libc::getppid(), SIGWINCH) })),
    Case("kill_a_thread", Whole, Refused, || any(unsafe { [ok(syscall(libc::SYS_tkill, daemon().0, SIGWINCH)), ok(syscall(libc::SYS_tgkill, daemon().0, daemon().0, SIGWINCH))] })),
    Case("queue_a_signal", Whole, Refused, queue_signal),
    Case("kill_by_descriptor", Whole, Refused, || ok(unsafe { syscall(libc::SYS_pidfd_send_signal, pidfd()?.as_raw_fd(), SIGWINCH, 0, 0) })),
    Case("own_a_descriptor", Whole, Refused, signal_by_ownership),
    Case("own_a_socket", Whole, Errno(libc::EPERM), || ok(unsafe { syscall(libc::SYS_ioctl, UnixStream::pair()?.0.as_raw_fd(), 0x8901, &daemon().0) })),
    Case("set_limits", Whole, Refused, set_limits),
    Case("trace", Whole, Refused, || ok(unsafe { syscall(libc::SYS_ptrace, libc::PTRACE_SEIZE, daemon().0, 0, 0) })),
    Case("write_memory", Whole, Refused, write_memory),
    Case("write_memory_through_proc", Whole, Refused, || File::options().write(true).open(format!("/proc/{}/mem", daemon().0))?.write_all_at(&[1], daemon().1 as u64)),
    Case("take_a_descriptor", Whole, Refused, || Ok(pidfd_getfd(pidfd()?, 0, PidfdGetfdFlags::empty()).map(drop)?)),
    Case("reopen_a_descriptor", Whole, Refused, || File::options().write(true).open(format!("/proc/{}/fd/0", daemon().0)).map(drop)),
];

fn connect(path: &str) -> io::Result<()> {
    UnixStream::connect(path).map(drop)
}

fn forbid_network_later() -> io::Result<()> {
    TcpListener::bind("127.0.0.1:0").unwrap();
    if phasewall_sandbox::is_confined() {
        phasewall_sandbox::forbid_network().unwrap();
    }
    UnixStream::connect("state/daemon.sock").unwrap();
    TcpListener::bind("127.0.0.1:0").map(drop)
}

fn pidfd() -> io::Result<OwnedFd> {
    Ok(pidfd_open(Pid::from_raw(daemon().0).unwrap(), PidfdFlags::empty())?)
}

fn queue_signal() -> io::Result<()> {
    let mut details: libc::siginfo_t = unsafe { std::mem::zeroed() };
    details.si_code = libc::SI_QUEUE;
    let pid = daemon().0;
    any(unsafe {
        [
            ok(syscall(libc::SYS_rt_sigqueueinfo, pid, SIGWINCH, &details)),
            ok(syscall(libc::SYS_rt_tgsigqueueinfo, pid, pid, SIGWINCH, &details)),
        ]
    })
}

/// Landlock lets the owner be set and drops the signal, so this looks for the signal's arrival.
fn signal_by_ownership() -> io::Result<()> {
    const F_SETSIG: i32 = 10;
    const F_SETOWN_EX: i32 = 15;
    let (pid, signal) = (daemon().0, HELD_SIGNAL);
    // The control's signal stays pending for good, so it goes to a process of its own.
    let target = if phasewall_sandbox::is_confined() { pid } else { std::process::id().cast_signed() };
    hold_signal();
    let (reader, writer) = pipe()?;
    let fd = reader.as_raw_fd();
    any(unsafe {
        [ok(libc::fcntl(fd, libc::F_SETOWN, target)), ok(libc::fcntl(fd, F_SETOWN_EX, &[1, target]))]
    })?;
    ok(unsafe { libc::fcntl(fd, F_SETSIG, signal) | libc::fcntl(fd, libc::F_SETFL, libc::O_ASYNC) })?;
    rustix::io::write(&writer, b"x")?;
    let status = fs::read_to_string(format!("/proc/{target}/status"))?;
    if status.contains("ShdPnd:\t0000000000000000") {
        Err(io::Error::from_raw_os_error(libc::EPERM))
    } else {
        Ok(())
    }
}

fn set_limits() -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    ok(unsafe { libc::prlimit(daemon().0, libc::RLIMIT_CORE, null(), &mut limit) }).unwrap();
    ok(unsafe { libc::prlimit(daemon().0, libc::RLIMIT_CORE, &limit, null_mut()) })
}

fn write_memory() -> io::Result<()> {
    let ours = libc::iovec { iov_base: c"x".as_ptr().cast_mut().cast(), iov_len: 1 };
    let theirs = libc::iovec { iov_base: daemon().1 as *mut _, iov_len: 1 };
    ok(unsafe { libc::process_vm_writev(daemon().0, &ours, 1, &theirs, 1, 0) } as i64)
}
