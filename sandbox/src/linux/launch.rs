//! Starts a confined command under a broker.
//!
//! The launcher forks the broker and stands in for the command: it passes signals on and ends with
//! its status. The broker adopts whatever the command leaves behind, and lives as long as any of it.

use std::fs::{self, File};
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::panic::{self, AssertUnwindSafe};
use std::process::{Command, ExitStatus};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};
use rustix::process::{Pid, Signal, WaitOptions, kill_process};

use super::broker::Broker;
use super::domain::{Domain, drop_capabilities};
use super::filter::Filter;
use super::listener::Listener;
use super::probe::explain_refused_filter;
use super::signals::{self, Inbox, SignalSet};
use super::{checked, errno, vfork};
use crate::{Confinement, Error, Warden};

const RELAYED: [i32; 7] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM];

/// How often a warden with no source of news is asked to catch up.
const RETRY: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };

// The broker's one message to the launcher is one of these, a wait status, and words.
const FAILED: u8 = 0;
const ENDED: u8 = 1;
const ENDED_BUT_OTHERS_LIVE: u8 = 2;

/// Runs `command` confined, and waits for it, but not for what it leaves in the background.
///
/// This forks, and the warden carries on in the copy, so no other thread may hold a lock that it
/// needs. A process that [is confined](super::is_confined) shares its broker and does not call this.
pub fn run(
    command: Command,
    confinement: &Confinement,
    warden: &mut dyn Warden,
) -> Result<ExitStatus, Error> {
    // As files, because a host's own sandbox may forbid the calls that are particular to sockets.
    let (ours, theirs) = UnixStream::pair()?;
    let (ours, theirs) = (File::from(OwnedFd::from(ours)), File::from(OwnedFd::from(theirs)));
    let relayed = SignalSet::of(&RELAYED);
    let inbox = Inbox::new(&relayed).map_err(io::Error::from)?;
    let mask = relayed.block();
    // SAFETY: the child never returns from here. libc keeps its allocator usable across a fork.
    let result = match checked(unsafe { libc::fork() }).map(Pid::from_raw) {
        Ok(None) => {
            drop((ours, inbox));
            let serve = AssertUnwindSafe(|| be_broker(command, confinement, warden, theirs, mask));
            let failed = panic::catch_unwind(serve).is_err();
            // SAFETY: ends the copy without running what belongs to the launcher.
            unsafe { libc::_exit(failed.into()) }
        }
        Ok(Some(broker)) => {
            drop((theirs, command));
            stand_in(ours, &inbox, broker)
        }
        Err(error) => Err(Error::Io(error.into())),
    };
    mask.restore();
    result
}

fn stand_in(mut channel: File, inbox: &Inbox, broker: Pid) -> Result<ExitStatus, Error> {
    loop {
        let mut ready = [PollFd::new(&channel, PollFlags::IN), PollFd::new(inbox, PollFlags::IN)];
        retry_on_intr(|| poll(&mut ready, None)).map_err(io::Error::from)?;
        let [answered, _] = ready.map(|fd| !fd.revents().is_empty());
        while let Some(signal) = inbox.take() {
            // The terminal's keys reach the whole group, but a hang-up only the session's leader.
            if signal.ssi_code != libc::SI_KERNEL || signal.ssi_signo == libc::SIGHUP.cast_unsigned() {
                let _ = channel.write(&[signal.ssi_signo as u8]);
            }
        }
        if answered {
            break;
        }
    }
    let mut message = Vec::new();
    // A signal that the broker never read resets the connection, but only after its message.
    let _ = channel.read_to_end(&mut message);
    if message.first() != Some(&ENDED_BUT_OTHERS_LIVE) {
        let _ = retry_on_intr(|| rustix::process::waitpid(Some(broker), WaitOptions::empty()));
    }
    match message.split_first_chunk() {
        Some(([FAILED, _, _, _, _], words)) => Err(Error::Launch(String::from_utf8_lossy(words).into())),
        Some(([_, status @ ..], words)) => {
            let _ = io::stderr().write_all(words);
            Ok(ExitStatus::from_raw(i32::from_ne_bytes(*status)))
        }
        None => Err(Error::Io(io::Error::other("its broker was killed"))),
    }
}

fn tell(mut channel: File, kind: u8, status: i32, words: &str) {
    let _ = channel.write_all(&[&[kind], &status.to_ne_bytes()[..], words.as_bytes()].concat());
}

fn be_broker(
    command: Command,
    confinement: &Confinement,
    warden: &mut dyn Warden,
    channel: File,
    mask: SignalSet,
) {
    match Supervisor::start(command, confinement, warden, mask) {
        Ok(supervisor) => supervisor.serve(channel),
        Err(Error::Io(error)) => tell(channel, FAILED, 0, &error.to_string()),
        Err(error) => tell(channel, FAILED, 0, &error.to_string()),
    }
}

struct Supervisor<'a> {
    broker: Broker<'a>,
    exits: Inbox,
    first: Pid,
    /// The listener hangs up as the last process begins to exit, and stays ready from then on.
    has_callers: bool,
}

impl<'a> Supervisor<'a> {
    fn start(
        command: Command,
        confinement: &'a Confinement,
        warden: &'a mut dyn Warden,
        mask: SignalSet,
    ) -> Result<Self, Error> {
        signals::keep_child_statuses();
        SignalSet::of(&[libc::SIGCHLD, libc::SIGPIPE, libc::SIGTTOU]).block();
        let exits = Inbox::new(&SignalSet::of(&[libc::SIGCHLD])).map_err(io::Error::from)?;
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))
            .and_then(|()| drop_capabilities())
            .map_err(io::Error::from)?;
        let domain = Domain::new(confinement.newest_abi, &confinement.sockets)?;
        let kernel = domain.kernel;
        let roster = super::broker::Roster::join(&confinement.roster, confinement.family)?;
        let (first, listener) = spawn(command, domain, mask)?;
        let broker = Broker::new(listener, kernel, confinement, roster, warden, first);

        // Whoever waits for the command's streams to close, or kills its group, is not held up by the broker.
        let _ = rustix::process::setsid();
        let _ = rustix::process::chdir("/");
        let null = File::options().read(true).write(true).open("/dev/null")?;
        let _ = (rustix::stdio::dup2_stdin(&null), rustix::stdio::dup2_stdout(&null));
        let _ = rustix::stdio::dup2_stderr(&null);
        Ok(Self { broker, exits, first, has_callers: true })
    }

    fn serve(mut self, channel: File) {
        let mut launcher = Some(channel);
        let mut first_lives = true;
        loop {
            let [call, exit, order, news] = self.wait(launcher.as_ref());
            if news {
                self.broker.catch_up();
            }
            if call {
                self.broker.serve_call();
            }
            if order && let Some(channel) = &mut launcher {
                let mut signal = [0];
                // A launcher that was killed takes the command with it, as if they were one process.
                if channel.read_exact(&mut signal).is_err() {
                    (signal, launcher) = ([libc::SIGKILL as u8], None);
                }
                let _ = signals::send(self.first.as_raw_pid(), u8::from_ne_bytes(signal).into());
            }
            if exit {
                let (status, others_live) = self.reap();
                if let Some(status) = status.filter(|_| first_lives) {
                    first_lives = false;
                    let words = self.broker.closing_words(ExitStatus::from_raw(status));
                    if others_live {
                        close_inherited();
                    }
                    if let Some(channel) = launcher.take() {
                        tell(
                            channel,
                            if others_live { ENDED_BUT_OTHERS_LIVE } else { ENDED },
                            status,
                            &words,
                        );
                    }
                }
                if !others_live {
                    return;
                }
            }
        }
    }

    /// Tells whether there is a trapped call, an exit, an order from the launcher, and news for the warden.
    fn wait(&mut self, launcher: Option<&File>) -> [bool; 4] {
        let (exits, news) = (self.exits.as_fd(), self.broker.news());
        // A source that is gone keeps its place, under a descriptor that is watched anyway.
        let calls = if self.has_callers { self.broker.calls() } else { exits };
        let sources = [calls, exits, launcher.map_or(exits, AsFd::as_fd), news.unwrap_or(exits)];
        let mut ready = sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        let _ = retry_on_intr(|| poll(&mut ready, news.is_none().then_some(&RETRY)));
        let [call, exit, order, heard] = ready.map(|fd| fd.revents());
        self.has_callers &= !call.contains(PollFlags::HUP);
        let call = self.has_callers && call.contains(PollFlags::IN);
        [call, !exit.is_empty(), !order.is_empty(), news.is_none() || !heard.is_empty()]
    }

    /// Gives the first process's status if it has just ended, and whether any child is left.
    fn reap(&self) -> (Option<i32>, bool) {
        while self.exits.take().is_some() {}
        let mut first = None;
        loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.first => first = Some(status.as_raw()),
                Ok(Some(_)) | Err(Errno::INTR) => {}
                Ok(None) => return (first, true),
                Err(_) => return (first, false),
            }
        }
    }
}

fn spawn(mut command: Command, domain: Domain, mask: SignalSet) -> Result<(Pid, Listener), Error> {
    let filter = Filter::new(domain.kernel)?;
    let (ours, theirs) = UnixStream::pair()?;
    let confine = move || {
        domain.enter()?;
        send_descriptor(&theirs, &filter.install()?)?;
        // An inherited descriptor would stay writable.
        // SAFETY: the call takes numbers, and only marks descriptors to be closed on exec.
        checked(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) })?;
        mask.restore();
        Ok(())
    };
    // SAFETY: the closure only makes system calls.
    unsafe { command.pre_exec(confine) };
    // SAFETY: the broker is a fresh fork, so it has one thread, and it never sets a variable.
    let spawned = unsafe { vfork::spawn(&mut command) };
    match (spawned, receive_descriptor(&ours)) {
        (Ok(child), Some(listener)) => Ok((child, Listener::new(listener))),
        (Ok(child), None) => {
            Err(io::Error::from(kill_process(child, Signal::KILL).err().unwrap_or(Errno::MFILE)).into())
        }
        (Err(error), Some(_)) => {
            Err(io::Error::other(format!("{}: {error}", command.get_program().display())).into())
        }
        (Err(error), None) => Err(explain_refused_filter(errno(&error))),
    }
}

fn send_descriptor(channel: &UnixStream, fd: &OwnedFd) -> Result<usize, Errno> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut extras = SendAncillaryBuffer::new(&mut space);
    let fds = [fd.as_fd()];
    extras.push(SendAncillaryMessage::ScmRights(&fds));
    rustix::net::sendmsg(channel, &[IoSlice::new(&[0])], &mut extras, SendFlags::NOSIGNAL)
}

fn receive_descriptor(channel: &UnixStream) -> Option<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut extras = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
    rustix::net::recvmsg(channel, &mut [IoSliceMut::new(&mut [0])], &mut extras, flags).ok()?;
    match extras.drain().next()? {
        RecvAncillaryMessage::ScmRights(mut fds) => fds.next(),
        _ => None,
    }
}

/// Closes what the launcher's own parent left open, which may be a pipe that it waits on.
fn close_inherited() {
    let open = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    for fd in open.filter_map(|entry| entry.file_name().to_str()?.parse::<RawFd>().ok()).filter(|fd| *fd > 2)
    {
        // SAFETY: every descriptor that Rust code owns here closes on exec, so none of those is closed.
        unsafe {
            if libc::fcntl(fd, libc::F_GETFD) == 0 {
                libc::close(fd);
            }
        }
    }
}
