//! The process tree, as /proc shows it.
//!
//! Inside a host's own sandbox, /proc may belong to an outer pid namespace and number processes
//! otherwise than system calls do. So its numbers have a type of their own.

use std::os::fd::AsRawFd;
use std::sync::LazyLock;
use std::{fmt, fs, iter};

use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use crate::linux::signals;

/// Lets `pidfd_open` take any thread. From Linux 6.9.
const PIDFD_THREAD: PidfdFlags = PidfdFlags::from_bits_retain(libc::O_EXCL.cast_unsigned());

/// What /proc gives as the parent of the first process.
const NO_PARENT: Listed = Listed(0);

/// How many pid namespaces lie between /proc's and the broker's.
static DEPTH: LazyLock<usize> = LazyLock::new(|| pids_of("self").len().saturating_sub(1));

/// A process, thread or group as /proc numbers it. It displays as its folder there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Listed(i32);

impl Listed {
    pub fn of(pid: i32) -> Option<Self> {
        if *DEPTH == 0 {
            return Some(Self(pid));
        }
        let id = Pid::from_raw(pid.max(0))?;
        match pidfd_open(id, PidfdFlags::empty()).or_else(|_| pidfd_open(id, PIDFD_THREAD)) {
            Ok(pidfd) => Self::behind(&format!("/proc/self/fdinfo/{}", pidfd.as_raw_fd())),
            Err(_) => (Process::all().filter(|process| process.is_ours()))
                .flat_map(|process| process.id.threads())
                .find(|thread| thread.pid() == Some(pid)),
        }
    }

    /// The process that a pidfd stands for, from the descriptor's `fdinfo` file.
    pub fn behind(fdinfo: &str) -> Option<Self> {
        let info = fs::read_to_string(fdinfo).ok()?;
        info.lines().find_map(|line| line.strip_prefix("Pid:\t")?.parse().ok()).map(Self)
    }

    /// From a number that was read in /proc.
    pub fn read(number: i32) -> Self {
        Self(number)
    }

    /// The number that system calls know it by. That of an outer namespace has none.
    pub fn pid(self) -> Option<i32> {
        if *DEPTH == 0 { Some(self.0) } else { pids_of(&self.0.to_string()).get(*DEPTH).copied() }
    }

    pub fn signal(self, signal: i32) -> Result<(), Errno> {
        signals::send(self.pid().ok_or(Errno::SRCH)?, signal)
    }

    /// A number from what `fdinfo` says of one of its descriptors.
    pub fn descriptor_number(self, fd: i32, label: &str, radix: u32) -> Option<u32> {
        let info = fs::read_to_string(format!("{self}/fdinfo/{fd}")).ok()?;
        info.lines().find_map(|line| u32::from_str_radix(line.strip_prefix(label)?.trim(), radix).ok())
    }

    pub fn threads(self) -> impl Iterator<Item = Self> {
        numbered(&format!("{self}/task")).map(Self)
    }
}

impl fmt::Display for Listed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "/proc/{}", self.0)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Process {
    pub id: Listed,
    parent: Listed,
    pub group: Listed,
    pub has_ended: bool,
}

impl Process {
    /// `id` may be a thread's.
    pub fn find(id: Listed) -> Option<Self> {
        let stat = fs::read(format!("{id}/stat")).ok()?;
        // The program's name comes first, in brackets, and may hold anything.
        let after_name = stat.rsplit(|byte| *byte == b')').next()?;
        let mut fields = str::from_utf8(after_name).ok()?.split_ascii_whitespace();
        let has_ended = matches!(fields.next()?, "Z" | "X");
        let mut number = || fields.next()?.parse().ok().map(Listed);
        Some(Self { id, parent: number()?, group: number()?, has_ended })
    }

    pub fn with_pid(pid: i32) -> Option<Self> {
        Self::find(Listed::of(pid)?)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        numbered("/proc").map(Listed).filter_map(Self::find)
    }

    /// Its parent, that one's parent, and so on.
    pub fn ancestors(self) -> Vec<Listed> {
        let line = |first| -> Vec<_> {
            iter::successors(first, |process: &Self| Self::find(process.parent))
                .map(|process| process.parent)
                .collect()
        };
        let mut found = line(Some(self));
        // One that ends meanwhile breaks the line, but has handed its children to another by then.
        while found.last() != Some(&NO_PARENT) {
            let again = line(Self::find(self.id));
            if again.is_empty() || again == found {
                break;
            }
            found = again;
        }
        found
    }

    /// A broker adopts orphans, so whatever its command started stays below it.
    pub fn is_ours(self) -> bool {
        let broker = fs::read_link("/proc/self").ok().and_then(|own| own.to_str()?.parse().ok()).map(Listed);
        broker.is_some_and(|broker| self.ancestors().contains(&broker))
    }
}

/// The entries of a folder whose names are numbers.
pub fn numbered(folder: &str) -> impl Iterator<Item = i32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

/// A process's number in each namespace, from /proc's inwards.
fn pids_of(name: &str) -> Vec<i32> {
    let status = fs::read(format!("/proc/{name}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let pids = status.lines().find_map(|line| line.strip_prefix("NSpid:")).unwrap_or_default();
    pids.split_ascii_whitespace().filter_map(|pid| pid.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parent_that_ends_after_the_first_look_hides_no_ancestor() {
        let own = Process::with_pid(std::process::id().cast_signed()).unwrap();
        let outdated = Process { parent: Listed(i32::MAX), ..own };
        assert_eq!(outdated.ancestors().first(), Some(&own.parent));
    }
}
