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

/// seccompiler has no action for a listener, so this one is rewritten to it.
const PLACEHOLDER: SeccompAction = SeccompAction::Trace(0);

pub struct Filter {
    program: BpfProgram,
    killable: bool,
}

impl Filter {
    pub fn new(kernel: Kernel) -> Result<Self, Error> {
        let rules = calls::trapped(kernel).map(|(number, when)| Ok((number, rules(when)?)));
        let mut program = rules
            .collect::<Result<_, _>>()
            .and_then(|rules| compile(rules, PLACEHOLDER))
            .map_err(io::Error::other)?;
        for step in &mut program {
            if *step == give(PLACEHOLDER.into()) {
                step.k = libc::SECCOMP_RET_USER_NOTIF;
            }
        }
        // seccompiler lets unknown numbers through, and x32's are among them.
        let unknown = [
            instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
            instruction(libc::BPF_JMP | libc::BPF_JGT | libc::BPF_K, calls::NEWEST_REVIEWED, 1),
            give(libc::SECCOMP_RET_ERRNO | libc::ENOSYS.cast_unsigned()),
        ];
        program.splice(0..0, unknown);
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
        .and_then(|rule| compile([(libc::SYS_socket, vec![rule])].into(), refuse))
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
fn compile(rules: BTreeMap<i64, Vec<SeccompRule>>, action: SeccompAction) -> Result<BpfProgram, BackendError> {
    SeccompFilter::new(rules, SeccompAction::Allow, action, std::env::consts::ARCH.try_into()?)?.try_into()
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

fn instruction(code: u32, k: u32, skip_if_false: u8) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: skip_if_false, k }
}

fn give(action: u32) -> sock_filter {
    instruction(libc::BPF_RET | libc::BPF_K, action, 0)
}
