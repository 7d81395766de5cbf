//! The broker: it makes the changes that the warden permits, on behalf of confined processes.
//!
//! It copies a call's arguments once, pins the files that they name, asks about those, and acts on
//! the pinned files. So nothing that the caller changes meanwhile can redirect it.

mod caller;
mod entries;
mod hard_links;
mod kill;
mod metadata;
mod open;
mod processes;
mod resolve;
mod restarts;
mod revoke;
mod roster;
mod sockets;

pub use caller::read_memory;
pub use roster::Roster;

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::process::Pid;

use super::calls::{self, Call};
use super::listener::{Answer, Listener, Outcome};
use crate::{Change, Confinement, Kernel, Refusal, Warden};
use caller::Caller;
use hard_links::HardLinks;
use processes::Listed;
use resolve::{FileId, Inode};
use restarts::{Missed, Restarts};
use roster::Turn;
use sockets::Sockets;

/// How long a call waits for other brokers before it fails with EBUSY.
const PATIENCE: Duration = Duration::from_secs(30);

/// What the broker does about a call.
enum Reply {
    Now(Answer),
    /// Work that may block, and so gets a thread.
    Later(Box<dyn FnOnce(&Listener) -> Outcome + Send>),
    /// Success, and then a signal to the caller, which would otherwise interrupt its own call.
    ThenSignal(Listed, i32),
}

const DONE: Result<Reply, Errno> = Ok(Reply::Now(Answer::Done));
const PROCEED: Result<Reply, Errno> = Ok(Reply::Now(Answer::Proceed));

pub struct Broker<'a> {
    listener: Arc<Listener>,
    kernel: Kernel,
    confinement: &'a Confinement,
    roster: Roster,
    warden: &'a mut dyn Warden,
    first: Option<Pid>,
    /// The files that the command was started with as its output, which it may always write.
    streams: Vec<FileId>,
    /// The pseudo-terminals that it made, with the times at which they were made.
    terminals: HashMap<FileId, (i64, u64)>,
    /// The files that it was given descriptors to write, each with its name at the time.
    granted: HashMap<FileId, PathBuf>,
    links: HardLinks,
    sockets: Sockets,
    restarts: Restarts,
}

impl<'a> Broker<'a> {
    /// Must be made while this process still has the command's standard streams.
    pub fn new(
        listener: Listener,
        kernel: Kernel,
        confinement: &'a Confinement,
        roster: Roster,
        warden: &'a mut dyn Warden,
        first: Pid,
    ) -> Self {
        let streams = [rustix::stdio::stdout(), rustix::stdio::stderr()]
            .into_iter()
            .filter(|fd| rustix::fs::fcntl_getfl(fd).is_ok_and(is_writable))
            .filter_map(|fd| rustix::fs::fstat(fd).ok().as_ref().map(FileId::of))
            .collect();
        Self {
            listener: Arc::new(listener),
            kernel,
            confinement,
            roster,
            warden,
            first: Some(first),
            streams,
            terminals: HashMap::new(),
            granted: HashMap::new(),
            links: HardLinks::default(),
            sockets: Sockets::new(&confinement.sockets),
            restarts: Restarts::default(),
        }
    }

    /// Readable when a call waits.
    pub fn calls(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }

    pub fn news(&self) -> Option<BorrowedFd<'_>> {
        self.warden.news()
    }

    pub fn catch_up(&mut self) {
        if self.warden.catch_up() {
            self.restarts.forget();
            self.revoke();
        }
    }

    pub fn closing_words(&mut self, status: ExitStatus) -> String {
        self.first = None;
        self.warden.closing_words(status)
    }

    pub fn serve_call(&mut self) {
        let Ok(notice) = self.listener.receive() else { return };
        let caller = Caller::new(Arc::clone(&self.listener), &notice);
        let call = calls::decode(self.kernel, &notice.data);
        let missed = if self.kernel.holds_calls {
            Missed::default()
        } else {
            self.restarts.missed(&caller, &notice, call)
        };
        if missed.replay(&self.listener, &caller) {
            return;
        }
        let reply = self.perform(&caller, call);
        self.roster.end_turn();
        match reply {
            Ok(Reply::Now(answer)) => missed.answer(&self.listener, &caller, Ok(answer)),
            Ok(Reply::Later(work)) => {
                let listener = Arc::clone(&self.listener);
                if thread::Builder::new()
                    .spawn(move || missed.answer_after(&listener, &caller, work))
                    .is_err()
                {
                    self.listener.answer(notice.id, &Err(Errno::AGAIN));
                }
            }
            Ok(Reply::ThenSignal(process, signal)) => {
                missed.answer(&self.listener, &caller, Ok(Answer::Done));
                let _ = process.signal(signal);
            }
            Err(error) => drop(self.listener.answer(notice.id, &Err(error))),
        }
    }

    fn perform(&mut self, caller: &Caller, call: Call) -> Result<Reply, Errno> {
        if let Some(turn) = Turn::needed_by(call) {
            self.take_turn(turn)?;
        }
        match call {
            Call::Open { at, flags, mode } => self.open(caller, at, flags, mode),
            Call::MakeFolder { at, mode } => self.make_folder(caller, at, mode),
            Call::MakeNode { at, mode } => self.make_node(caller, at, mode),
            Call::Remove { at, flags } => self.remove(caller, at, flags),
            Call::Rename { from, to, flags } => self.rename(caller, from, to, flags),
            Call::HardLink { from, to, flags } => self.hard_link(caller, from, to, flags),
            Call::Symlink { target, at } => self.symlink(caller, target, at),
            Call::Set(subject, metadata) => self.set(caller, subject, metadata),
            Call::Socket { family, kind } => self.socket(caller, family, kind),
            Call::Bind(address) => self.bind(caller, address),
            Call::Connect(address) => self.connect(caller, address),
            Call::Kill { pid, signal } => self.kill(caller, pid, signal),
            Call::KillByDescriptor { pidfd, signal } => self.kill_by_descriptor(caller, pidfd, signal),
            Call::Aim { pid } => self.aim(caller, pid),
            Call::Harmless => PROCEED,
            Call::Refused(error) => Err(error),
        }
    }

    /// Waits until no other broker can move what this one is about to check. A transition is
    /// heard meanwhile, so that holding the roster buys nobody time.
    fn take_turn(&mut self, turn: Turn) -> Result<(), Errno> {
        let began = Instant::now();
        while !self.roster.try_turn(turn) {
            if began.elapsed() > PATIENCE {
                return Err(Errno::BUSY);
            }
            let pause = Timespec { tv_sec: 0, tv_nsec: 100_000 };
            let mut news: Vec<_> =
                self.news().iter().map(|fd| PollFd::from_borrowed_fd(*fd, PollFlags::IN)).collect();
            if poll(&mut news, Some(&pause)) != Ok(0) || news.is_empty() {
                self.catch_up();
            }
        }
        Ok(())
    }

    fn require(&mut self, caller: &Caller, path: &Path, change: Change) -> Result<(), Errno> {
        if self.warden.permits(path, change) {
            return Ok(());
        }
        self.refuse(caller, Refusal::Change(path.into(), change));
        Err(Errno::ACCESS)
    }

    /// As [`Self::require`], for a change that shows under each of a file's names.
    fn require_inode(&mut self, caller: &Caller, inode: &Inode, change: Change) -> Result<(), Errno> {
        match self.objection(inode, change) {
            None => Ok(()),
            Some(refusal) => {
                self.refuse(caller, refusal);
                Err(Errno::ACCESS)
            }
        }
    }

    fn objection(&self, inode: &Inode, change: Change) -> Option<Refusal> {
        if inode.is_nameless() || self.is_own_terminal(inode) {
            None
        } else if !self.warden.permits(&inode.path, change) {
            Some(Refusal::Change(inode.path.clone(), change))
        } else if !self.links.all_names(inode, |name| self.warden.permits(name, change)) {
            Some(Refusal::HardLinked(inode.path.clone()))
        } else {
            None
        }
    }

    fn refuse(&mut self, caller: &Caller, refusal: Refusal) {
        let Some(words) = self.warden.refused(refusal) else { return };
        let Ok(stderr) = caller.descriptor(libc::STDERR_FILENO) else { return };
        tell(File::from(stderr), words);
    }
}

/// The words should come before the caller's next output, but a full stream must not hold the broker up.
fn tell(stream: File, words: String) {
    const STEP: Duration = Duration::from_millis(20);
    const MOST_STEPS: usize = 50;
    let (stream, (done, finished)) = (Arc::new(stream), mpsc::channel());
    let theirs = Arc::clone(&stream);
    if thread::Builder::new().spawn(move || done.send((&*theirs).write_all(words.as_bytes()))).is_err() {
        return;
    }
    let has_room = || poll(&mut [PollFd::new(&stream, PollFlags::OUT)], Some(&Timespec::default())) == Ok(1);
    for _ in 0..MOST_STEPS {
        if finished.recv_timeout(STEP).is_ok() || !has_room() {
            return;
        }
    }
}

fn is_writable(flags: OFlags) -> bool {
    flags.intersects(OFlags::WRONLY | OFlags::RDWR)
}
