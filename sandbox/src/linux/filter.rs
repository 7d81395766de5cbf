//! The seccomp filter, which sends the calls in [`calls::trapped`] to the broker.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use rustix::io::Errno;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

use super::calls::{self, When};
use super::checked;
use crate::{Error, Kernel};

/// Stand-ins for two actions that seccompiler lacks: to tell the listener, and to go on to [`by_number`].
const NOTIFY: SeccompAction = SeccompAction::Trace(0);
const GO_ON: SeccompAction = SeccompAction::Trace(1);

pub struct Filter {
    program: BpfProgram,
    killable: bool,
}

impl Filter {
    pub fn new(kernel: Kernel) -> Result<Self, Error> {
        let (always, sometimes): (Vec<_>, Vec<_>) =
            calls::trapped(kernel).partition(|(_, when)| matches!(when, When::Always));
        let mut program = (sometimes.into_iter().map(|(number, when)| Ok((number, rules(when)?))))
            .collect::<Result<_, _>>()
            .and_then(|rules| compile(rules, NOTIFY, GO_ON))
            .map_err(io::Error::other)?;
        for (following, step) in (0..).zip(program.iter_mut().rev()) {
            if *step == give(NOTIFY.into()) {
                *step = give(libc::SECCOMP_RET_USER_NOTIF);
            } else if *step == give(GO_ON.into()) {
                *step = jump(libc::BPF_JA, following, 0, 0);
            }
        }
        program.extend(by_number(always.into_iter().map(|(number, _)| number as u32).collect())?);
        // The flag came with Linux 5.19, as did ABI 2.
        Ok(Self { program, killable: kernel.abi >= 2 })
    }

    /// Filters the calling thread and whatever it starts, and gives the listener. Allocates nothing.
    pub fn install(&self) -> Result<OwnedFd, Errno> {
        let program =
            libc::sock_fprog { len: self.program.len() as u16, filter: self.program.as_ptr().cast_mut().cast() };
        let killable = if self.killable { libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV } else { 0 };
        match listen(&raw const program, killable) {
            Err(Errno::INVAL) => listen(&raw const program, 0),
            result => result,
        }
    }
}

/// Traps these calls, and refuses numbers that are unknown, as x32's are. It tests runs of numbers,
/// because each launch pays the kernel to compile every instruction.
fn by_number(mut numbers: Vec<u32>) -> io::Result<BpfProgram> {
    numbers.sort_unstable();
    let runs: Vec<_> = numbers.chunk_by(|one, next| one + 1 == *next).collect();
    let mut program = vec![
        sock_filter { code: (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16, jt: 0, jf: 0, k: 0 },
        jump(libc::BPF_JGT, calls::NEWEST_REVIEWED, 0, 1),
        give(libc::SECCOMP_RET_ERRNO | libc::ENOSYS.cast_unsigned()),
    ];
    let ends = runs.iter().filter_map(|run| run.first().zip(run.last()));
    for (runs_left, (first, last)) in (0..runs.len()).rev().zip(ends) {
        let to_the_end = u8::try_from(2 * runs_left + 1).map_err(io::Error::other)?;
        program.push(jump(libc::BPF_JGE, *first, 0, to_the_end));
        program.push(jump(libc::BPF_JGT, *last, 0, to_the_end));
    }
    program.extend([give(libc::SECCOMP_RET_ALLOW), give(libc::SECCOMP_RET_USER_NOTIF)]);
    Ok(program)
}

/// Whether this process already runs under a broker, which it must then share.
pub fn is_confined() -> bool {
    // The kernel answers a null program with EFAULT, and a broker answers any with EBUSY.
    matches!(listen(std::ptr::null(), 0), Err(Errno::BUSY))
}

/// Takes IP sockets from the calling thread, which is already confined, and from whatever it starts.
pub fn forbid_network() -> Result<(), Error> {
    let other_than = |family: &i32| condition(0, SeccompCmpOp::Ne, family.cast_unsigned());
    let refuse = SeccompAction::Errno(libc::EACCES.cast_unsigned());
    let program = (calls::LOCAL_FAMILIES.iter().map(other_than).collect::<Result<_, _>>())
        .and_then(SeccompRule::new)
        .and_then(|rule| compile([(libc::SYS_socket, vec![rule])].into(), refuse, SeccompAction::Allow))
        .map_err(io::Error::other)?;
    Ok(seccompiler::apply_filter(&program).map_err(io::Error::other)?)
}

fn listen(program: *const libc::sock_fprog, flags: libc::c_ulong) -> Result<OwnedFd, Errno> {
    let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    // SAFETY: the kernel only reads the program, and reports a bad address as an error.
    let fd = checked(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, program) })?;
    // SAFETY: the call returned a new descriptor, which nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
}

/// The program kills a caller of another architecture, which stops `int 0x80`.
fn compile(
    rules: BTreeMap<i64, Vec<SeccompRule>>,
    action: SeccompAction,
    otherwise: SeccompAction,
) -> Result<BpfProgram, BackendError> {
    SeccompFilter::new(rules, otherwise, action, std::env::consts::ARCH.try_into()?)?.try_into()
}

fn rules(when: When) -> Result<Vec<SeccompRule>, BackendError> {
    let rule = |argument, test, value| SeccompRule::new(vec![condition(argument, test, value)?]);
    match when {
        When::Always => Ok(Vec::new()),
        When::AnyBit(argument, bits) => (0..u32::BITS)
            .map(|place| bits & (1 << place))
            .filter(|bit| *bit != 0)
            .map(|bit| rule(argument, SeccompCmpOp::MaskedEq(bit.into()), bit))
            .collect(),
        When::OneOf(argument, values) => {
            values.iter().map(|value| rule(argument, SeccompCmpOp::Eq, *value)).collect()
        }
        When::NotZero(argument) => Ok(vec![rule(argument, SeccompCmpOp::Ne, 0)?]),
    }
}

/// Compares the low 32 bits, as the kernel ignores the rest of each argument that is tested.
fn condition(argument: u8, test: SeccompCmpOp, value: u32) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value.into())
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

    /// What the program answers for a call whose arguments are all zero.
    fn answer(program: &[sock_filter], architecture: u32, number: u32) -> u32 {
        let (mut at, mut held) = (0, 0);
        loop {
            let sock_filter { code, jt, jf, k } = program[at];
            let skip_by = |holds| usize::from(if holds { jt } else { jf });
            at += 1;
            match (u32::from(code) & 0x07, u32::from(code) & 0xf0) {
                (libc::BPF_RET, _) => return k,
                (libc::BPF_LD, _) => held = [number, architecture].get(k as usize / 4).map_or(0, |word| *word),
                (libc::BPF_ALU, libc::BPF_AND) => held &= k,
                (libc::BPF_JMP, libc::BPF_JA) => at += k as usize,
                (libc::BPF_JMP, libc::BPF_JEQ) => at += skip_by(held == k),
                (libc::BPF_JMP, libc::BPF_JGE) => at += skip_by(held >= k),
                (libc::BPF_JMP, libc::BPF_JGT) => at += skip_by(held > k),
                _ => panic!("unknown instruction {code:#x}"),
            }
        }
    }

    #[test]
    fn every_number_gets_the_answer_that_the_table_gives_it() {
        let (own, foreign) = (if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 }, 0x4000_0003);
        for is_new in [false, true] {
            let kernel = Kernel { abi: 9, scopes: is_new, sockets: is_new };
            let program = Filter::new(kernel).unwrap().program;
            for number in (0..600).chain([0x4000_0002, u32::MAX]) {
                let expected = match calls::trapped(kernel).find(|trap| trap.0 == i64::from(number)) {
                    Some((_, When::Always)) => libc::SECCOMP_RET_USER_NOTIF,
                    _ if number > calls::NEWEST_REVIEWED => libc::SECCOMP_RET_ERRNO | libc::ENOSYS.cast_unsigned(),
                    _ => libc::SECCOMP_RET_ALLOW,
                };
                assert_eq!(answer(&program, own, number), expected, "call {number}");
                assert_eq!(answer(&program, foreign, number), libc::SECCOMP_RET_KILL_PROCESS, "call {number}");
            }
        }
    }
}
