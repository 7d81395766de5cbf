//! The Landlock domain, in which nothing but a few devices can be written.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::{checked, filter};
use crate::{Error, Kernel};

pub const DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty"];

/// The newest ABI whose rights have been reviewed.
const REVIEWED_ABI: u32 = 9;
const ASK_VERSION: u32 = 1;

/// A ruleset that is ready to be entered.
pub struct Domain {
    ruleset: OwnedFd,
    pub kernel: Kernel,
}

impl Domain {
    /// Tries each feature, because a distribution's kernel may report an ABI that it has only in part.
    pub fn new(newest_abi: Option<u32>, sockets: &[PathBuf]) -> Result<Self, Error> {
        let abi = kernel_abi()?.min(newest_abi.unwrap_or(u32::MAX));
        // Both came with Linux 5.19, so masking the ABI masks this too.
        let holds_calls = abi >= 2 && filter::can_hold_calls();
        let full = Kernel { abi, scopes: abi >= 6, sockets: abi >= 9, holds_calls };
        let bare = Kernel { scopes: false, sockets: false, ..full };
        let failed = |error| Error::Unsupported(format!("Landlock refuses its rules: {error}"));
        let (kernel, created) = create(full)
            .map(|created| (full, created))
            .or_else(|_| create(bare).map(|created| (bare, created)))
            .map_err(failed)?;

        let devices = DEVICES.iter().map(|device| (Path::new(device), AccessFs::WriteFile));
        let sockets = sockets.iter().filter(|_| kernel.sockets).map(|path| (&**path, AccessFs::ResolveUnix));
        // What is absent cannot be granted, and leaving it out only takes rights away.
        let rules = devices.chain(sockets).filter_map(|(path, right)| {
            let target = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?;
            Some(Ok(PathBeneath::new(target, right)))
        });
        let ruleset = Option::from(created.add_rules(rules).map_err(failed)?);
        Ok(Self { ruleset: ruleset.ok_or_else(|| io::Error::other("Landlock made no ruleset"))?, kernel })
    }

    /// Confines the calling thread and whatever it starts. Allocates nothing.
    pub fn enter(&self) -> Result<(), Errno> {
        rustix::thread::set_no_new_privs(true)?;
        // SAFETY: the call takes a descriptor and flags, and touches no memory.
        checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, self.ruleset.as_raw_fd(), 0) })
            .map(drop)
    }
}

/// Leaves root only what ordinary work in a container needs, none of which gets past Landlock.
pub fn drop_capabilities() -> Result<(), Errno> {
    let harmless = CapabilitySet::CHOWN
        | CapabilitySet::DAC_OVERRIDE
        | CapabilitySet::FOWNER
        | CapabilitySet::NET_BIND_SERVICE;
    let held = rustix::thread::capabilities(None)?;
    let kept = CapabilitySets {
        effective: held.effective & harmless,
        permitted: held.permitted & harmless,
        inheritable: CapabilitySet::empty(),
    };
    if kept == held { Ok(()) } else { rustix::thread::set_capabilities(None, kept) }
}

fn create(kernel: Kernel) -> Result<RulesetCreated, RulesetError> {
    let abi = ABI::from(kernel.abi.min(REVIEWED_ABI).cast_signed());
    // Terminals and GPUs are driven by ioctls. The filter refuses the few that do harm.
    let mut rights: BitFlags<AccessFs> = AccessFs::from_write(abi) & !AccessFs::IoctlDev;
    if !kernel.sockets {
        rights.remove(AccessFs::ResolveUnix);
    }
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(rights)?;
    if kernel.scopes { ruleset.scope(Scope::from_all(ABI::V6))?.create() } else { ruleset.create() }
}

fn kernel_abi() -> Result<u32, Error> {
    // SAFETY: with this flag the call reads no attributes, and returns a number.
    let answer = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) };
    checked(answer).map(|abi| abi as u32).map_err(|error| {
        Error::Unsupported(match error {
            Errno::OPNOTSUPP => "Landlock is switched off; add `landlock` to the kernel's `lsm=` list".into(),
            Errno::NOSYS => "this kernel, or the container's seccomp profile, has no Landlock".into(),
            other => format!("Landlock cannot be reached: {other}"),
        })
    })
}
