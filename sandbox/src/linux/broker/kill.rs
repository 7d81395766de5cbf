//! Signals, which may reach what this command and the others of its family started, and nothing else.

use rustix::io::Errno;

use super::processes::{Listed, Process};
use super::{Broker, Caller, DONE, PROCEED, Reply};
use crate::Refusal;

impl Broker<'_> {
    pub(super) fn kill(&mut self, caller: &Caller, pid: i32, signal: i32) -> Result<Reply, Errno> {
        if pid <= 0 {
            return self.kill_many(caller, pid, signal);
        }
        match Process::with_pid(pid).ok_or(Errno::SRCH)? {
            target if target.is_ours() => PROCEED,
            target => self.kill_outsider(caller, target, signal),
        }
    }

    pub(super) fn kill_by_descriptor(
        &mut self,
        caller: &Caller,
        pidfd: i32,
        signal: i32,
    ) -> Result<Reply, Errno> {
        let named = Listed::behind(&format!("{}/fdinfo/{pidfd}", caller.thread()?));
        match named.and_then(Process::find) {
            Some(target) if !target.is_ours() => self.kill_outsider(caller, target, signal),
            _ if self.kernel.scopes => PROCEED,
            // The descriptor could be swapped for another after this look.
            Some(target) => deliver(caller, &[target], signal),
            None => Err(if named.is_some() { Errno::SRCH } else { Errno::BADF }),
        }
    }

    /// A group may come to hold anyone, so only a single process of the command's own will do.
    pub(super) fn aim(&mut self, caller: &Caller, pid: i32) -> Result<Reply, Errno> {
        match Process::with_pid(pid) {
            Some(target) if target.is_ours() => PROCEED,
            None if pid > 0 => Err(Errno::SRCH),
            _ => self.refuse_signal(caller, pid),
        }
    }

    /// Landlock would stop this, and with it one command ending an earlier one's server.
    fn kill_outsider(&mut self, caller: &Caller, target: Process, signal: i32) -> Result<Reply, Errno> {
        if signal == 0 || self.is_relative(target) {
            return target.id.signal(signal).and(DONE);
        }
        self.refuse_signal(caller, target.id.pid().unwrap_or_default())
    }

    fn kill_many(&mut self, caller: &Caller, pid: i32, signal: i32) -> Result<Reply, Errno> {
        let own = Process::find(caller.process()?).ok_or(Errno::SRCH)?;
        let group = if pid == 0 { Some(own.group) } else { pid.checked_neg().and_then(Listed::of) };
        let is_named = |process: &Process| match pid {
            -1 => process.id != own.id && process.is_ours(),
            _ => Some(process.group) == group,
        };
        let (ours, mut others): (Vec<_>, Vec<_>) =
            Process::all().filter(is_named).partition(|process| process.is_ours());
        if ours.is_empty() && others.is_empty() {
            return if self.kernel.scopes { PROCEED } else { Err(Errno::SRCH) };
        }
        // Commands may share the group of the host that started them, and `kill 0` is not meant for the rest.
        others.retain(|other| pid != 0 && self.is_relative(*other));
        match (ours.is_empty(), others.is_empty()) {
            (true, true) if signal == 0 => DONE,
            (true, true) => self.refuse_signal(caller, pid),
            (false, true) if self.kernel.scopes => PROCEED,
            _ => deliver(caller, &[ours, others].concat(), signal),
        }
    }

    fn is_relative(&self, process: Process) -> bool {
        process.ancestors().into_iter().filter_map(Listed::pid).any(|pid| self.roster.lists(pid))
    }

    fn refuse_signal(&mut self, caller: &Caller, pid: i32) -> Result<Reply, Errno> {
        self.refuse(caller, Refusal::Signal(pid));
        Err(Errno::PERM)
    }
}

fn deliver(caller: &Caller, targets: &[Process], signal: i32) -> Result<Reply, Errno> {
    let own = caller.process()?;
    let others = targets.iter().filter(|target| target.id != own);
    let sent = others.map(|target| target.id.signal(signal)).reduce(Result::or);
    if targets.iter().any(|target| target.id == own) {
        Ok(Reply::ThenSignal(own, signal))
    } else {
        sent.unwrap_or(Err(Errno::SRCH)).and(DONE)
    }
}
