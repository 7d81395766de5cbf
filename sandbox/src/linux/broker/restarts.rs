//! Before Linux 5.19 a signal restarts a call even while it is being served. Its change must not be
//! made twice, so the restarted call gets the outcome that it missed.

use std::collections::HashMap;
use std::fs;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex, PoisonError};

use rustix::fs::{FileType, OFlags};
use rustix::io::Errno;

use super::Caller;
use super::sockets::read_address;
use crate::linux::calls::Call;
use crate::linux::listener::{Answer, Listener, Outcome};

/// The links of a `/proc/PID/task` that lists one thread.
const ONE_THREAD: u64 = 3;

/// All that a call asks for: its registers, and the memory that they point at.
#[derive(PartialEq)]
struct Request {
    number: i32,
    arguments: [u64; 6],
    memory: Vec<Vec<u8>>,
}

impl Request {
    /// `None` for a call that can safely be served twice.
    fn read(caller: &Caller, registers: &libc::seccomp_data, call: Call) -> Option<Self> {
        let memory = match call {
            Call::Open { at, .. }
            | Call::MakeFolder { at, .. }
            | Call::MakeNode { at, .. }
            | Call::Remove { at, .. }
            | Call::Symlink { at, .. } => vec![caller.string(at.address).ok()?],
            Call::Rename { from, to, .. } | Call::HardLink { from, to, .. } => {
                vec![caller.string(from.address).ok()?, caller.string(to.address).ok()?]
            }
            Call::Bind(address) | Call::Connect(address) => vec![read_address(caller, address).ok()?],
            Call::Kill { .. } | Call::KillByDescriptor { .. } => Vec::new(),
            _ => return None,
        };
        Some(Self { number: registers.nr, arguments: registers.args, memory })
    }
}

/// Each thread's last request, for as long as it may come again.
#[derive(Default)]
pub struct Restarts(HashMap<u32, (Request, Missed)>);

impl Restarts {
    pub fn missed(&mut self, caller: &Caller, notice: &libc::seccomp_notif, call: Call) -> Missed {
        self.0.retain(|_, (_, missed)| missed.is_in_use());
        let last = self.0.remove(&notice.pid);
        let Some(request) = Request::read(caller, &notice.data, call) else { return Missed(None) };
        let missed = last.filter(|(last, _)| *last == request).map(|(_, missed)| missed);
        let missed = missed.unwrap_or_else(|| Missed(Some(Arc::default())));
        self.0.insert(notice.pid, (request, missed.clone()));
        missed
    }

    pub fn forget(&mut self) {
        self.0.clear();
    }
}

/// Where the tries of one call leave an outcome that was not heard. The default is for a call with one try.
#[derive(Clone, Default)]
pub struct Missed(Option<Arc<Mutex<Option<Outcome>>>>);

impl Missed {
    /// False if no outcome waits. The lock is kept throughout, so that one that is missed again is not lost.
    pub fn replay(&self, listener: &Listener, caller: &Caller) -> bool {
        let Some(mut place) = self.0.as_ref().and_then(|place| place.try_lock().ok()) else { return false };
        let has_outcome = place.is_some();
        place.take_if(|outcome| is_heard(listener, caller, outcome));
        has_outcome
    }

    pub fn answer(&self, listener: &Listener, caller: &Caller, outcome: Outcome) {
        let Some(place) = &self.0 else {
            listener.answer(caller.id(), &outcome);
            return;
        };
        if !is_heard(listener, caller, &outcome)
            && !matches!(outcome, Ok(Answer::Proceed))
            && let Ok(mut place) = place.try_lock()
        {
            *place = Some(outcome);
        }
    }

    /// Waits for an earlier try that is still at work, and does the work only if that one did not.
    pub fn answer_after(
        &self,
        listener: &Listener,
        caller: &Caller,
        work: impl FnOnce(&Listener) -> Outcome,
    ) {
        let Some(place) = &self.0 else { return self.answer(listener, caller, work(listener)) };
        let mut place = place.lock().unwrap_or_else(PoisonError::into_inner);
        if listener.is_waiting(caller.id()) {
            let outcome = place.take().unwrap_or_else(|| work(listener));
            // A pipe that stayed open here would keep its reader waiting.
            let is_kept = !matches!(outcome, Err(Errno::INTR) | Ok(Answer::File { .. }));
            *place = Some(outcome).filter(|outcome| !is_heard(listener, caller, outcome) && is_kept);
        }
    }

    fn is_in_use(&self) -> bool {
        let holds_one = |place: &Mutex<Option<Outcome>>| place.try_lock().is_ok_and(|place| place.is_some());
        self.0.as_ref().is_some_and(|place| Arc::strong_count(place) > 1 || holds_one(place))
    }
}

fn is_heard(listener: &Listener, caller: &Caller, outcome: &Outcome) -> bool {
    let is_confirmed = matches!(outcome, Ok(Answer::Done)) && confirm_done(listener, caller).is_some();
    is_confirmed || listener.answer(caller.id(), outcome)
}

/// The kernel reports a plain answer as sent even when a signal has just voided it. Only an answer that
/// brings a descriptor is confirmed by the caller, and returns its number. So for success, the caller's
/// descriptor 0 is put back in its own place.
fn confirm_done(listener: &Listener, caller: &Caller) -> Option<()> {
    let thread = caller.thread().ok()?;
    // Another thread could change the descriptor meanwhile.
    fs::metadata(format!("{thread}/task")).ok().filter(|threads| threads.nlink() == ONE_THREAD)?;
    let input = caller.descriptor(libc::STDIN_FILENO).ok()?;
    let kind = FileType::from_raw_mode(rustix::fs::fstat(&input).ok()?.st_mode);
    // Replacing a file's descriptor would drop the caller's locks on it.
    if !matches!(kind, FileType::CharacterDevice | FileType::Fifo | FileType::Socket) {
        return None;
    }
    let flags = OFlags::from_bits_retain(thread.descriptor_number(libc::STDIN_FILENO, "flags:", 8)?);
    listener.give_as_input(caller.id(), input.as_fd(), flags.contains(OFlags::CLOEXEC)).ok()
}
