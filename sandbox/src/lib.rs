//! Landlock, seccomp and the broker.
//!
//! Landlock denies a confined command every write but those to a few devices. A seccomp filter
//! hands each attempt to a broker process, which asks a [`Warden`] and then makes the change itself.
//! So rights can be as fine as one file, and can be taken back while the command runs.

pub mod last_words;
pub mod start;

cfg_select! {
    all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")) => {
        mod linux;
        use linux as platform;
    }
    _ => {
        mod unsupported;
        use unsupported as platform;
    }
}

use std::os::fd::BorrowedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::{fmt, io, process};

pub use platform::{forbid_network, is_confined, probe, run};

/// What is fixed for the life of a confined command.
#[derive(Debug, Clone, Default)]
pub struct Confinement {
    /// Whether it may open IP sockets.
    pub network: bool,
    /// The Unix sockets, or folders of them, that it may connect to besides its own.
    pub sockets: Vec<PathBuf>,
    /// The file through which brokers take turns and find each other. No warden may permit it.
    pub roster: PathBuf,
    /// Commands of one family may signal each other's processes.
    pub family: Option<u32>,
    /// The first process is the agent itself, which is never ended for the files that it holds.
    pub is_agent: bool,
    /// Uses no more of the kernel than this Landlock ABI had, which lets tests stand in for old kernels.
    pub newest_abi: Option<u32>,
}

/// What a command wants to do at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// Makes a file, or changes its contents, mode, owner or times.
    Write,
    /// Makes a folder, or changes its times or, harmlessly, its mode.
    MakeFolder,
    /// Removes a file, or moves it away.
    Remove,
    /// The same for a folder, or changes who can use it.
    RemoveFolder,
    /// Makes the name lead somewhere else, as a symlink does.
    Link,
}

/// Something that a confined command tried and was refused.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    Change(PathBuf, Change),
    /// The file has other names, which the warden cannot be asked about.
    HardLinked(PathBuf),
    /// A Unix socket. An abstract name begins with `@`.
    Socket(PathBuf),
    Network,
    /// A signal to a process that is not confined with it.
    Signal(i32),
    /// The process was ended, because it held a file open that may no longer be written.
    Ended {
        pid: i32,
        path: PathBuf,
    },
}

/// The rules of a confined command. It lives in the broker's process.
pub trait Warden {
    /// `path` is absolute and free of symlinks, but for its last part.
    fn permits(&self, path: &Path, change: Change) -> bool;

    /// Hears of a refusal. Any words that it returns go to the refused process's stderr at once.
    fn refused(&mut self, refusal: Refusal) -> Option<String>;

    /// The command has ended, though what it started may live on. Gives words for the launcher's stderr.
    fn closing_words(&mut self, status: ExitStatus) -> String;

    /// Becomes readable when [`Self::catch_up`] has something to learn.
    fn news(&self) -> Option<BorrowedFd<'_>>;

    /// Brings the rules up to date, and tells whether they changed. Called when there is news, or,
    /// while there is no source of news, before each decision and a few times a second.
    fn catch_up(&mut self) -> bool;
}

/// What the running kernel offers. The broker makes up for whatever is missing here.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kernel {
    pub abi: u32,
    /// Landlock keeps signals and abstract sockets inside the sandbox.
    pub scopes: bool,
    /// Landlock controls connections to Unix sockets.
    pub sockets: bool,
    /// Only a fatal signal takes a caller away while the broker serves it.
    pub holds_calls: bool,
}

impl fmt::Display for Kernel {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let holder = |by_kernel| if by_kernel { "Landlock" } else { "the broker" };
        let (signals, sockets) = (holder(self.scopes), holder(self.sockets));
        write!(out, "Landlock ABI {}; signals are held by {signals}, sockets by {sockets}", self.abi)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A promise cannot be kept on this machine.
    #[error("hardened mode cannot work here: {0}")]
    Unsupported(String),
    #[error("the confined command could not be started: {0}")]
    Launch(String),
    #[error("the sandbox failed: {0}")]
    Io(#[from] io::Error),
}

/// Ends this process as another one ended: with the same code, or by the same signal.
#[allow(unsafe_code, reason = "resets a signal's action")]
pub fn exit_as(status: ExitStatus) -> ! {
    let Some(signal) = status.signal() else { process::exit(status.code().unwrap_or(1)) };
    // The command has already left its own core, if it was going to.
    let none = rustix::process::Rlimit { current: Some(0), maximum: Some(0) };
    let _ = rustix::process::setrlimit(rustix::process::Resource::Core, none);
    // SAFETY: the default action runs none of this program's code.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    process::exit(128 + signal)
}
