//! The system calls that the filter traps, and what their registers mean.

use libc::c_long;
use rustix::io::Errno;

use crate::Kernel;

/// `file_setattr`, from Linux 6.17. Any higher number fails with ENOSYS.
pub const NEWEST_REVIEWED: u32 = 469;

/// The socket families that reach no other machine.
pub const LOCAL_FAMILIES: [i32; 2] = [libc::AF_UNIX, libc::AF_NETLINK];

// The libc crate lacks these on one architecture or both.
const SYS_RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };
const SYS_FCHMODAT2: c_long = 452;
const SYS_SETXATTRAT: c_long = 463;
const SYS_REMOVEXATTRAT: c_long = 466;
const SYS_OPEN_TREE_ATTR: c_long = 467;
const SYS_FILE_SETATTR: c_long = 469;
const F_SETOWN_EX: u32 = 15;

const WRITING: u32 = (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC).cast_unsigned();

const FORBIDDEN_IOCTLS: [u32; 16] = [
    0x5412,      // TIOCSTI types into a terminal.
    0x541c,      // TIOCLINUX pastes into one.
    0x8901,      // FIOSETOWN and SIOCSPGRP aim SIGIO at any process.
    0x8902,      //
    0x4008_6602, // FS_IOC_SETFLAGS and the rest change files through a read-only descriptor.
    0x401c_5820, // FS_IOC_FSSETXATTR
    0x4008_7602, // FS_IOC_SETVERSION
    0x4080_6685, // FS_IOC_ENABLE_VERITY
    0x800c_6613, // FS_IOC_SET_ENCRYPTION_POLICY
    0x5000_9401, // BTRFS_IOC_SNAP_CREATE
    0x5000_940e, // BTRFS_IOC_SUBVOL_CREATE
    0x5000_940f, // BTRFS_IOC_SNAP_DESTROY
    0x5000_9417, // BTRFS_IOC_SNAP_CREATE_V2
    0x5000_9418, // BTRFS_IOC_SUBVOL_CREATE_V2
    0x4008_941a, // BTRFS_IOC_SUBVOL_SETFLAGS
    0x5000_943f, // BTRFS_IOC_SNAP_DESTROY_V2
];

/// Which uses of a call are trapped. The first field is an argument's place.
#[derive(Clone, Copy)]
pub enum When {
    Always,
    AnyBit(u8, u32),
    OneOf(u8, &'static [u32]),
}

/// A path in the caller's memory, with the descriptor that it is relative to.
#[derive(Debug, Clone, Copy)]
pub struct At {
    pub base: i32,
    pub address: u64,
}

/// The file whose metadata is to change.
#[derive(Debug, Clone, Copy)]
pub enum Subject {
    Descriptor(i32),
    Path { at: At, flags: i32 },
}

#[derive(Debug, Clone, Copy)]
pub enum Metadata {
    Mode(u32),
    Owner(u32, u32),
    /// The address of two times, or zero for the present.
    Times(u64, TimeUnit),
    Length(i64),
}

#[derive(Debug, Clone, Copy)]
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only old calls use the coarse units"))]
pub enum TimeUnit {
    Seconds,
    Microseconds,
    Nanoseconds,
}

#[derive(Debug, Clone, Copy)]
pub struct SocketAddress {
    pub socket: i32,
    pub address: u64,
    pub length: u32,
}

#[derive(Debug, Clone, Copy)]
pub enum Call {
    Open {
        at: At,
        flags: i32,
        mode: u32,
    },
    MakeFolder {
        at: At,
        mode: u32,
    },
    MakeNode {
        at: At,
        mode: u32,
    },
    Remove {
        at: At,
        flags: i32,
    },
    Rename {
        from: At,
        to: At,
        flags: u32,
    },
    HardLink {
        from: At,
        to: At,
        flags: i32,
    },
    Symlink {
        target: u64,
        at: At,
    },
    Set(Subject, Metadata),
    Socket {
        family: i32,
        kind: i32,
    },
    Bind(SocketAddress),
    Connect(SocketAddress),
    Kill {
        pid: i32,
        signal: i32,
    },
    KillByDescriptor {
        pidfd: i32,
        signal: i32,
    },
    /// Aims signals at a process or thread in some other way.
    Aim {
        pid: i32,
    },
    Harmless,
    Refused(Errno),
}

#[derive(Clone, Copy)]
struct Registers([u64; 6]);

impl Registers {
    fn word(self, place: usize) -> u64 {
        self.0.get(place).copied().unwrap_or_default()
    }

    fn unsigned(self, place: usize) -> u32 {
        self.word(place) as u32
    }

    fn int(self, place: usize) -> i32 {
        self.word(place) as i32
    }

    fn path(self, place: usize) -> At {
        At { base: libc::AT_FDCWD, address: self.word(place) }
    }

    /// A descriptor, and the path after it.
    fn at(self, place: usize) -> At {
        At { base: self.int(place), address: self.word(place + 1) }
    }

    fn address(self) -> SocketAddress {
        SocketAddress { socket: self.int(0), address: self.word(1), length: self.unsigned(2) }
    }

    fn owner(self, place: usize) -> Metadata {
        Metadata::Owner(self.unsigned(place), self.unsigned(place + 1))
    }

    /// `utimensat` and `futimesat` take a null path to mean the descriptor itself.
    fn times(self, unit: TimeUnit, flags: i32) -> Call {
        let times = Metadata::Times(self.word(2), unit);
        if self.word(1) == 0 {
            Call::Set(Subject::Descriptor(self.int(0)), times)
        } else {
            set(self.at(0), flags, times)
        }
    }
}

fn set(at: At, flags: i32, metadata: Metadata) -> Call {
    Call::Set(Subject::Path { at, flags }, metadata)
}

type Trap = (c_long, When, fn(Registers) -> Call);

use Call::Refused;
use When::Always;

#[rustfmt::skip]
const ON_EVERY_KERNEL: &[Trap] = &[
    (libc::SYS_openat, When::AnyBit(2, WRITING), |r| Call::Open { at: r.at(0), flags: r.int(2), mode: r.unsigned(3) }),
    (libc::SYS_mkdirat, Always, |r| Call::MakeFolder { at: r.at(0), mode: r.unsigned(2) }),
    (libc::SYS_mknodat, Always, |r| Call::MakeNode { at: r.at(0), mode: r.unsigned(2) }),
    (libc::SYS_unlinkat, Always, |r| Call::Remove { at: r.at(0), flags: r.int(2) }),
    (SYS_RENAMEAT, Always, |r| Call::Rename { from: r.at(0), to: r.at(2), flags: 0 }),
    (libc::SYS_renameat2, Always, |r| Call::Rename { from: r.at(0), to: r.at(2), flags: r.unsigned(4) }),
    (libc::SYS_linkat, Always, |r| Call::HardLink { from: r.at(0), to: r.at(2), flags: r.int(4) }),
    (libc::SYS_symlinkat, Always, |r| Call::Symlink { target: r.word(0), at: r.at(1) }),
    (libc::SYS_truncate, Always, |r| set(r.path(0), 0, Metadata::Length(r.word(1).cast_signed()))),
    (libc::SYS_fchmod, Always, |r| Call::Set(Subject::Descriptor(r.int(0)), Metadata::Mode(r.unsigned(1)))),
    (libc::SYS_fchmodat, Always, |r| set(r.at(0), 0, Metadata::Mode(r.unsigned(2)))),
    (SYS_FCHMODAT2, Always, |r| set(r.at(0), r.int(3), Metadata::Mode(r.unsigned(2)))),
    (libc::SYS_fchown, Always, |r| Call::Set(Subject::Descriptor(r.int(0)), r.owner(1))),
    (libc::SYS_fchownat, Always, |r| set(r.at(0), r.int(4), r.owner(2))),
    (libc::SYS_utimensat, Always, |r| r.times(TimeUnit::Nanoseconds, r.int(3))),
    (libc::SYS_socket, Always, |r| Call::Socket { family: r.int(0), kind: r.int(1) }),
    (libc::SYS_bind, Always, |r| Call::Bind(r.address())),
    (libc::SYS_connect, Always, |r| Call::Connect(r.address())),
    (libc::SYS_kill, Always, |r| Call::Kill { pid: r.int(0), signal: r.int(1) }),
    (libc::SYS_pidfd_send_signal, Always, |r| Call::KillByDescriptor { pidfd: r.int(0), signal: r.int(1) }),
    (libc::SYS_prlimit64, When::AnyBit(0, u32::MAX), |r| if r.word(2) == 0 { Call::Harmless } else { Refused(Errno::PERM) }),
    (libc::SYS_ioctl, When::OneOf(1, &FORBIDDEN_IOCTLS), |_| Refused(Errno::PERM)),
    // A listener of the command's own could answer for a broker that has died.
    (libc::SYS_seccomp, When::AnyBit(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as u32), |_| Refused(Errno::BUSY)),
];

#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const OLD_CALLS: &[Trap] = &[
    (libc::SYS_open, When::AnyBit(1, WRITING), |r| Call::Open { at: r.path(0), flags: r.int(1), mode: r.unsigned(2) }),
    (libc::SYS_creat, Always, |r| Call::Open { at: r.path(0), flags: libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC, mode: r.unsigned(1) }),
    (libc::SYS_mkdir, Always, |r| Call::MakeFolder { at: r.path(0), mode: r.unsigned(1) }),
    (libc::SYS_mknod, Always, |r| Call::MakeNode { at: r.path(0), mode: r.unsigned(1) }),
    (libc::SYS_unlink, Always, |r| Call::Remove { at: r.path(0), flags: 0 }),
    (libc::SYS_rmdir, Always, |r| Call::Remove { at: r.path(0), flags: libc::AT_REMOVEDIR }),
    (libc::SYS_rename, Always, |r| Call::Rename { from: r.path(0), to: r.path(1), flags: 0 }),
    (libc::SYS_link, Always, |r| Call::HardLink { from: r.path(0), to: r.path(1), flags: 0 }),
    (libc::SYS_symlink, Always, |r| Call::Symlink { target: r.word(0), at: r.path(1) }),
    (libc::SYS_chmod, Always, |r| set(r.path(0), 0, Metadata::Mode(r.unsigned(1)))),
    (libc::SYS_chown, Always, |r| set(r.path(0), 0, r.owner(1))),
    (libc::SYS_lchown, Always, |r| set(r.path(0), libc::AT_SYMLINK_NOFOLLOW, r.owner(1))),
    (libc::SYS_utime, Always, |r| set(r.path(0), 0, Metadata::Times(r.word(1), TimeUnit::Seconds))),
    (libc::SYS_utimes, Always, |r| set(r.path(0), 0, Metadata::Times(r.word(1), TimeUnit::Microseconds))),
    (libc::SYS_futimesat, Always, |r| r.times(TimeUnit::Microseconds, 0)),
];

#[cfg(not(target_arch = "x86_64"))]
const OLD_CALLS: &[Trap] = &[];

#[rustfmt::skip]
const WITHOUT_SCOPES: &[Trap] = &[
    (libc::SYS_tkill, Always, |r| Call::Aim { pid: r.int(0) }),
    (libc::SYS_tgkill, Always, |r| Call::Aim { pid: r.int(0) }),
    (libc::SYS_rt_sigqueueinfo, Always, |r| Call::Aim { pid: r.int(0) }),
    (libc::SYS_rt_tgsigqueueinfo, Always, |r| Call::Aim { pid: r.int(0) }),
    (libc::SYS_fcntl, When::OneOf(1, &[libc::F_SETOWN as u32, F_SETOWN_EX]), |r| match r.unsigned(1) {
        // Its target lies in memory, where it could change after a check.
        F_SETOWN_EX => Refused(Errno::PERM),
        _ if r.int(2) == 0 => Call::Harmless,
        _ => Call::Aim { pid: r.int(2) },
    }),
];

const WITHOUT_SOCKET_RULES: &[Trap] =
    &[(libc::SYS_socketpair, Always, |r| Call::Socket { family: r.int(0), kind: r.int(1) })];

/// Calls that appear not to exist, so that programs fall back to ones that the broker follows.
const HIDDEN: &[c_long] = &[
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_openat2,
    SYS_SETXATTRAT,
    SYS_REMOVEXATTRAT,
    SYS_FILE_SETATTR,
    // Memory that stalls its reader would stall the broker.
    libc::SYS_userfaultfd,
    // In a detached mount, a file's path says nothing of where it really lies.
    libc::SYS_open_tree,
    SYS_OPEN_TREE_ATTR,
    libc::SYS_fsopen,
    libc::SYS_fspick,
    libc::SYS_fsmount,
    libc::SYS_mount_setattr,
];

/// Copying tools carry on when a file system has no extended attributes.
const EXTENDED_ATTRIBUTES: &[c_long] = &[
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
];

fn traps(kernel: Kernel) -> impl Iterator<Item = &'static Trap> {
    let signals = if kernel.scopes { &[] } else { WITHOUT_SCOPES };
    let sockets = if kernel.sockets { &[] } else { WITHOUT_SOCKET_RULES };
    [ON_EVERY_KERNEL, OLD_CALLS, signals, sockets].into_iter().flatten()
}

pub fn trapped(kernel: Kernel) -> impl Iterator<Item = (c_long, When)> {
    let refused = HIDDEN.iter().chain(EXTENDED_ATTRIBUTES).map(|number| (*number, Always));
    traps(kernel).map(|(number, when, _)| (*number, *when)).chain(refused)
}

pub fn decode(kernel: Kernel, data: &libc::seccomp_data) -> Call {
    let number = c_long::from(data.nr);
    match traps(kernel).find(|trap| trap.0 == number) {
        Some((_, _, read)) => read(Registers(data.args)),
        None if EXTENDED_ATTRIBUTES.contains(&number) => Refused(Errno::OPNOTSUPP),
        None => Refused(Errno::NOSYS),
    }
}
