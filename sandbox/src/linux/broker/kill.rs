//! Signals, which may reach what this command and the others of its family started, and nothing else.

use std::fs;

use rustix::io::Errno;

use super::processes::Process;
use super::{Broker, Caller, DONE, PROCEED, Reply};
use crate::Refusal;
use crate::linux::signals;

impl Broker<'_> {
    pub(super) fn kill(&mut self, caller: &Caller, pid: i32, signal: i32) -> Result<Reply, Errno> {
        if pid <= 0 {
            return self.kill_many(caller, pid, signal);
        }
        let target = Process::find(pid).ok_or(Errno::SRCH)?;
        if target.is_ours() {
            PROCEED
        } else if signal == 0 || self.is_relative(target) {
            // Landlock would stop this, and with it one command ending an earlier one's server.
            signals::send(pid, signal).and(DONE)
        } else {
            self.refuse_signal(caller, pid)
        }
    }

    pub(super) fn kill_by_descriptor(&mut self, caller: &Caller, pidfd: i32, signal: i32) -> Result<Reply, Errno> {
        let info = fs::read_to_string(format!("/proc/{}/fdinfo/{pidfd}", caller.thread())).unwrap_or_default();
        let pid = info.lines().find_map(|line| line.strip_prefix("Pid:\t")?.parse().ok());
        match pid.and_then(Process::find) {
            Some(target) if !target.is_ours() => self.kill(caller, target.pid, signal),
            _ if self.kernel.scopes => PROCEED,
            // The descriptor could be swapped for another after this look.
            Some(target) => self.deliver(caller, &[target], signal),
            None => Err(if pid.is_some() { Errno::SRCH } else { Errno::BADF }),
        }
    }

    /// A group may come to hold anyone, so only a single process of the command's own will do.
    pub(super) fn aim(&mut self, caller: &Caller, pid: i32) -> Result<Reply, Errno> {
        match Process::find(pid) {
            Some(target) if target.is_ours() => PROCEED,
            None if pid > 0 => Err(Errno::SRCH),
            _ => self.refuse_signal(caller, pid),
        }
    }

    fn kill_many(&mut self, caller: &Caller, pid: i32, signal: i32) -> Result<Reply, Errno> {
        let own = Process::find(caller.process()?).ok_or(Errno::SRCH)?;
        let named: Vec<_> = Process::all()
            .filter(|process| match pid {
                0 => process.group == own.group,
                -1 => process.pid != own.pid && process.is_ours(),
                group => Some(process.group) == group.checked_neg(),
            })
            .collect();
        let (ours, others): (Vec<_>, Vec<_>) = named.iter().partition(|process| process.is_ours());
        // Commands may share the group of the host that started them, and `kill 0` is not meant for the rest.
        let relatives: Vec<_> = others.into_iter().filter(|other| pid != 0 && self.is_relative(*other)).collect();
        match (ours.is_empty(), relatives.is_empty()) {
            _ if named.is_empty() => Err(Errno::SRCH),
            (true, true) if signal == 0 => DONE,
            (true, true) => self.refuse_signal(caller, pid),
            (false, true) if self.kernel.scopes => PROCEED,
            _ => self.deliver(caller, &[ours, relatives].concat(), signal),
        }
    }

    fn deliver(&self, caller: &Caller, targets: &[Process], signal: i32) -> Result<Reply, Errno> {
        let pid = caller.process()?;
        let others = targets.iter().filter(|target| target.pid != pid);
        let sent = others.map(|target| signals::send(target.pid, signal)).reduce(Result::or);
        if targets.iter().any(|target| target.pid == pid) {
            Ok(Reply::ThenSignal { pid, signal })
        } else {
            sent.unwrap_or(Err(Errno::SRCH)).and(DONE)
        }
    }

    fn is_relative(&self, process: Process) -> bool {
        process.ancestors().any(|pid| self.roster.lists(pid))
    }

    fn refuse_signal(&mut self, caller: &Caller, pid: i32) -> Result<Reply, Errno> {
        self.refuse(caller, Refusal::Signal(pid));
        Err(Errno::PERM)
    }
}
