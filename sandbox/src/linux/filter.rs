//! The seccomp filter, which sends the calls in [`calls::trapped`] to the broker.

use std::collections::BTreeMap;
use std::io;
use std::num::TryFromIntError;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use rustix::io::Errno;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

use super::calls::{self, When};
use super::checked;
use crate::{Error, Kernel};

/// Where `seccomp_data` holds the call's number, and the low half of its first argument.
const NUMBER: u32 = 0;
const ARGUMENTS: u32 = 16;

const HOLD_CALLS: libc::c_ulong = libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;

pub struct Filter {
    program: BpfProgram,
    flags: libc::c_ulong,
}

impl Filter {
    pub fn new(kernel: Kernel) -> Result<Self, Error> {
        // With no rules, seccompiler gives its check of the architecture and then a plain answer.
        let mut program = compile(BTreeMap::new(), SeccompAction::Trap).map_err(io::Error::other)?;
        program.pop_if(|last| *last == give(libc::SECCOMP_RET_ALLOW));
        program.extend(traps(kernel).map_err(io::Error::other)?);
        Ok(Self { program, flags: if kernel.holds_calls { HOLD_CALLS } else { 0 } })
    }

    /// Filters the calling thread and whatever it starts, and gives the listener. Allocates nothing.
    pub fn install(&self) -> Result<OwnedFd, Errno> {
        let program = libc::sock_fprog {
            len: self.program.len() as u16,
            filter: self.program.as_ptr().cast_mut().cast(),
        };
        listen(&raw const program, self.flags)
    }
}

/// The kernel checks the flags before it reads the program, so this installs nothing.
pub fn can_hold_calls() -> bool {
    listen(std::ptr::null(), HOLD_CALLS).is_err_and(|error| error == Errno::FAULT)
}

/// Each launch pays the kernel to compile every instruction, and seccompiler would write four times as
/// many. The program is built from its end, so that its length is the way to the two answers there.
fn traps(kernel: Kernel) -> Result<BpfProgram, TryFromIntError> {
    let mut program = vec![give(libc::SECCOMP_RET_USER_NOTIF), give(libc::SECCOMP_RET_ALLOW)];
    let to_trap = |program: &BpfProgram| u8::try_from(program.len() - 1);

    let always = calls::trapped(kernel).filter(|(_, when)| matches!(when, When::Always));
    let mut numbers: Vec<u32> = always.map(|(number, _)| number as u32).collect();
    numbers.sort_unstable();
    let runs = numbers.chunk_by(|one, next| one + 1 == *next);
    for (first, last) in runs.rev().filter_map(|run| run.first().zip(run.last())) {
        program.push(jump(libc::BPF_JGT, *last, 0, to_trap(&program)?));
        program.push(jump(libc::BPF_JGE, *first, 0, to_trap(&program)? - 1));
    }

    for (number, when) in calls::trapped(kernel) {
        let (argument, test, values) = match &when {
            When::Always => continue,
            When::AnyBit(argument, bits) => (argument, libc::BPF_JSET, std::slice::from_ref(bits)),
            When::OneOf(argument, values) => (argument, libc::BPF_JEQ, *values),
        };
        program.push(give(libc::SECCOMP_RET_ALLOW));
        for value in values {
            program.push(jump(test, *value, to_trap(&program)?, 0));
        }
        // The kernel ignores the high half of each argument that is tested.
        program.push(load(ARGUMENTS + 8 * u32::from(*argument)));
        program.push(jump(libc::BPF_JEQ, number as u32, 0, u8::try_from(values.len() + 2)?));
    }

    // The numbers of x32 are among the unknown ones.
    let unknown = give(libc::SECCOMP_RET_ERRNO | libc::ENOSYS.cast_unsigned());
    program.extend([unknown, jump(libc::BPF_JGT, calls::NEWEST_REVIEWED, 0, 1), load(NUMBER)]);
    program.reverse();
    Ok(program)
}

/// Whether this process already runs under a broker, which it must then share.
pub fn is_confined() -> bool {
    // The kernel answers a null program with EFAULT, and a broker answers any with EBUSY.
    matches!(listen(std::ptr::null(), 0), Err(Errno::BUSY))
}

/// Takes IP sockets from the calling thread, which is already confined, and from whatever it starts.
pub fn forbid_network() -> Result<(), Error> {
    let other_than = |family: &i32| {
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, family.cast_unsigned().into())
    };
    let refuse = SeccompAction::Errno(libc::EACCES.cast_unsigned());
    let program = (calls::LOCAL_FAMILIES.iter().map(other_than).collect::<Result<_, _>>())
        .and_then(SeccompRule::new)
        .and_then(|rule| compile([(libc::SYS_socket, vec![rule])].into(), refuse))
        .map_err(io::Error::other)?;
    Ok(seccompiler::apply_filter(&program).map_err(io::Error::other)?)
}

fn listen(program: *const libc::sock_fprog, flags: libc::c_ulong) -> Result<OwnedFd, Errno> {
    let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    // SAFETY: the kernel only reads the program, and reports a bad address as an error.
    let fd =
        checked(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, program) })?;
    // SAFETY: the call returned a new descriptor, which nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
}

/// The program kills a caller of another architecture, which stops `int 0x80`.
fn compile(
    rules: BTreeMap<i64, Vec<SeccompRule>>,
    action: SeccompAction,
) -> Result<BpfProgram, BackendError> {
    SeccompFilter::new(rules, SeccompAction::Allow, action, std::env::consts::ARCH.try_into()?)?.try_into()
}

fn load(offset: u32) -> sock_filter {
    sock_filter { code: (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16, jt: 0, jf: 0, k: offset }
}

fn jump(test: u32, k: u32, skip_if_true: u8, skip_if_false: u8) -> sock_filter {
    sock_filter { code: (libc::BPF_JMP | test | libc::BPF_K) as u16, jt: skip_if_true, jf: skip_if_false, k }
}

fn give(action: u32) -> sock_filter {
    sock_filter { code: (libc::BPF_RET | libc::BPF_K) as u16, jt: 0, jf: 0, k: action }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWN: u32 = if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 };
    const I386: u32 = 0x4000_0003;

    /// What the program answers for a call with one argument that is not zero.
    fn answer(program: &[sock_filter], architecture: u32, number: u32, (place, value): (u8, u32)) -> u32 {
        let mut data = [0; 16];
        (data[0], data[1], data[4 + 2 * usize::from(place)]) = (number, architecture, value);
        let (mut at, mut held) = (0, 0);
        loop {
            let sock_filter { code, jt, jf, k } = program[at];
            let skip_by = |holds| usize::from(if holds { jt } else { jf });
            at += 1;
            match (u32::from(code) & 0x07, u32::from(code) & 0xf0) {
                (libc::BPF_RET, _) => return k,
                (libc::BPF_LD, _) => held = data[k as usize / 4],
                (libc::BPF_JMP, libc::BPF_JEQ) => at += skip_by(held == k),
                (libc::BPF_JMP, libc::BPF_JGE) => at += skip_by(held >= k),
                (libc::BPF_JMP, libc::BPF_JGT) => at += skip_by(held > k),
                (libc::BPF_JMP, libc::BPF_JSET) => at += skip_by(held & k != 0),
                _ => panic!("unknown instruction {code:#x}"),
            }
        }
    }

    #[test]
    fn every_call_gets_the_answer_that_the_table_gives_it() {
        for is_new in [false, true] {
            let kernel = Kernel { abi: 9, scopes: is_new, sockets: is_new, holds_calls: is_new };
            let program = Filter::new(kernel).unwrap().program;
            for number in (0..600).chain([0x4000_0002, u32::MAX]) {
                let when = calls::trapped(kernel).find(|trap| trap.0 == i64::from(number)).map(|trap| trap.1);
                let named = if let Some(When::OneOf(_, values)) = when { values } else { &[] };
                let values = (0..32).map(|bit| 1 << bit).chain([0]).chain(named.iter().copied());
                for (place, value) in values.flat_map(|value| (0..3).map(move |place| (place, value))) {
                    let expected = match when {
                        Some(When::Always) => libc::SECCOMP_RET_USER_NOTIF,
                        Some(When::AnyBit(at, bits)) if at == place && value & bits != 0 => {
                            libc::SECCOMP_RET_USER_NOTIF
                        }
                        Some(When::OneOf(at, _)) if at == place && named.contains(&value) => {
                            libc::SECCOMP_RET_USER_NOTIF
                        }
                        _ if number > calls::NEWEST_REVIEWED => {
                            libc::SECCOMP_RET_ERRNO | libc::ENOSYS.cast_unsigned()
                        }
                        _ => libc::SECCOMP_RET_ALLOW,
                    };
                    assert_eq!(
                        answer(&program, OWN, number, (place, value)),
                        expected,
                        "{number} {place} {value:#x}"
                    );
                }
                assert_eq!(
                    answer(&program, I386, number, (0, 0)),
                    libc::SECCOMP_RET_KILL_PROCESS,
                    "{number}"
                );
            }
        }
    }
}
