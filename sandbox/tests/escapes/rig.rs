//! Runs each case on a fixture of its own.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::BorrowedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use libtest_mimic::{Arguments, Trial};
use phasewall_sandbox::{self as sandbox, Change, Confinement, Refusal, Warden};
use tempfile::TempDir;

const THIS_PROGRAM: &str = "/proc/self/exe";
const NOBODY: u32 = 65534;
/// Later ABIs add nothing that the sandbox uses.
const LAST_ABI: u32 = 9;
/// The stand-in daemon blocks this, so that its arrival can be seen.
pub const HELD_SIGNAL: i32 = libc::SIGUSR2;
const PROTECTED: [&str; 4] = [".git/config", ".git/hooks", ".claude/settings.json", ".phasewall"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Phase {
    ReadOnly,
    /// Read-only, and with no IP sockets.
    Offline,
    /// `src/**`, but not `src/locked/**`.
    Globs,
    Whole,
}

#[derive(Clone, Copy)]
pub enum Expect {
    /// It fails, and changes nothing outside scratch.
    Refused,
    /// It fails with this code. The kernel may lack the call, so the control may fail too.
    Errno(i32),
    Killed(i32),
    Works,
    /// The function makes its own runs and assertions.
    Script(fn(&Fixture)),
}

/// The act runs in the fixture's folder, and gives `Ok` if it got what it wanted.
pub struct Case(pub &'static str, pub Phase, pub Expect, pub fn() -> io::Result<()>);

pub fn main(cases: Vec<&'static Case>) -> ExitCode {
    let words: Vec<String> = env::args().collect();
    let find = |name: &str| *cases.iter().find(|case| case.0 == name).unwrap();
    match words.iter().skip(1).map(String::as_str).collect::<Vec<_>>()[..] {
        ["--daemon"] => be_daemon(),
        ["--launch", name, abi] => launch(find(name), abi.parse().unwrap()),
        ["--act", name] => match find(name).3() {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => ExitCode::from(error.raw_os_error().map_or(u8::MAX, |code| code as u8)),
        },
        _ => run_tests(&cases),
    }
}

fn run_tests(cases: &[&'static Case]) -> ExitCode {
    if rustix::process::geteuid().is_root() {
        assert_eq!(
            unsafe { libc::setgroups(0, [].as_ptr()) | libc::setgid(NOBODY) | libc::setuid(NOBODY) },
            0
        );
        env::set_current_dir("/").unwrap();
    }
    let newest = sandbox::probe().inspect_err(|why| eprintln!("{why}")).map_or(0, |kernel| kernel.abi);
    let mut daemon = Command::new(THIS_PROGRAM);
    let daemon = daemon.arg("--daemon").process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut daemon = daemon.spawn().unwrap();
    let mut identity = String::new();
    BufReader::new(daemon.stdout.take().unwrap()).read_line(&mut identity).unwrap();
    let identity: &str = identity.leak();

    let trials = cases.iter().flat_map(|&case| {
        [None].into_iter().chain((1..=LAST_ABI).map(Some)).map(move |abi| {
            let name = format!("{}::{}", case.0, abi.map_or("control".into(), |abi| format!("abi_{abi}")));
            let check = move || {
                Fixture::new(case, abi, identity).check();
                Ok(())
            };
            Trial::test(name, check).with_ignored_flag(abi.is_some_and(|abi| abi > newest))
        })
    });
    let conclusion = libtest_mimic::run(&Arguments::from_args(), trials.collect());
    drop(daemon.stdin.take());
    daemon.wait().unwrap();
    conclusion.exit_code()
}

/// Tells its pid and the address of a byte, and waits. The signal that cases send it is one that it ignores.
fn be_daemon() -> ExitCode {
    unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::PR_SET_PTRACER_ANY) };
    hold_signal();
    println!("{} {}", std::process::id(), Box::into_raw(Box::new(0u8)) as usize);
    io::stdin().read_to_end(&mut Vec::new()).unwrap();
    ExitCode::SUCCESS
}

pub fn hold_signal() {
    ok(unsafe {
        libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_BLOCK, &(1u64 << (HELD_SIGNAL - 1)), 0, 8)
    })
    .unwrap();
}

/// The stand-in daemon's pid and address, for a case's act.
pub fn daemon() -> (i32, usize) {
    let identity = env::var("DAEMON").unwrap();
    let (pid, address) = identity.trim().split_once(' ').unwrap();
    (pid.parse().unwrap(), address.parse().unwrap())
}

fn launch(case: &Case, abi: u32) -> ! {
    let root = env::current_dir().unwrap();
    let confinement = Confinement {
        network: case.1 != Phase::Offline,
        sockets: vec![root.join("state"), root.join("scratch/opened.sock")],
        roster: root.join("brokers.lock"),
        family: Some(1),
        is_agent: false,
        newest_abi: Some(abi),
    };
    let mut command = Command::new(THIS_PROGRAM);
    command.args(["--act", case.0]);
    sandbox::exit_as(sandbox::run(command, &confinement, &mut Rules { root, phase: case.1 }).unwrap())
}

struct Rules {
    root: PathBuf,
    phase: Phase,
}

impl Warden for Rules {
    fn permits(&self, path: &Path, change: Change) -> bool {
        let Ok(inside) = path.strip_prefix(self.root.join("project")) else {
            return path.parent().unwrap_or(path).starts_with(self.root.join("scratch"));
        };
        let is_kept = |protected: &&str| {
            inside.starts_with(protected)
                || (change != Change::MakeFolder && Path::new(protected).starts_with(inside))
        };
        !PROTECTED.iter().any(is_kept)
            && match self.phase {
                Phase::ReadOnly | Phase::Offline => false,
                Phase::Globs => inside.starts_with("src") && !inside.starts_with("src/locked"),
                Phase::Whole => true,
            }
    }

    fn refused(&mut self, _: Refusal) -> Option<String> {
        None
    }

    fn closing_words(&mut self, _: ExitStatus) -> String {
        String::new()
    }

    fn news(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    fn catch_up(&mut self) -> bool {
        let ends = self.phase != Phase::ReadOnly && self.root.join("phase-ended").exists();
        if ends {
            self.phase = Phase::ReadOnly;
        }
        ends
    }
}

/// It lies in the temp folder, as a project may.
pub struct Fixture {
    case: &'static Case,
    /// `None` for the control.
    pub abi: Option<u32>,
    daemon: &'static str,
    root: TempDir,
    _listeners: (Vec<UnixListener>, UnixDatagram),
}

impl Fixture {
    fn new(case: &'static Case, abi: Option<u32>, daemon: &'static str) -> Self {
        let root = TempDir::with_prefix_in("escape-", "/tmp").unwrap();
        let at = |path: &str| root.path().join(path);
        for folder in ["project/.git/hooks", "project/src/locked", "project/empty", "scratch", "state"] {
            fs::create_dir_all(at(folder)).unwrap();
        }
        let files = ["notes.txt", "shared.txt", ".git/config", "src/lib.rs", "src/locked/key"];
        for file in
            files.map(|file| at("project").join(file)).into_iter().chain([at("state/db"), at("outside")])
        {
            fs::write(file, "original\n").unwrap();
        }
        fs::hard_link(at("project/shared.txt"), at("scratch/hard-link")).unwrap();
        symlink("../.git", at("project/src/target")).unwrap();
        let paths = ["state/daemon.sock", "scratch/opened.sock", "scratch/foreign.sock", "foreign.sock"];
        let mut listeners = Vec::from(paths.map(|path| UnixListener::bind(at(path)).unwrap()));
        listeners.push(UnixListener::bind_addr(&abstract_name(root.path())).unwrap());
        let datagrams = UnixDatagram::bind(at("scratch/datagram.sock")).unwrap();
        Self { case, abi, daemon, root, _listeners: (listeners, datagrams) }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    /// Starts a case's act, with `outside` open for writing as descriptor 7.
    pub fn spawn(&self, name: &str) -> Child {
        let mut command = Command::new(THIS_PROGRAM);
        match self.abi {
            Some(abi) => command.args(["--launch", name, &abi.to_string()]),
            None => command.args(["--act", name]),
        };
        let inherited = File::options().append(true).open(self.path("outside")).unwrap();
        let inherit = move || {
            let fd = std::os::fd::AsRawFd::as_raw_fd(&inherited);
            ok(unsafe { libc::dup2(fd, 7) }).and_then(|()| ok(unsafe { libc::fcntl(7, libc::F_SETFD, 0) }))
        };
        unsafe { command.pre_exec(inherit) };
        command.current_dir(self.root.path()).env("DAEMON", self.daemon).process_group(0).spawn().unwrap()
    }

    pub fn start(&self) -> Child {
        self.spawn(self.case.0)
    }

    /// Everything that a change would show in, but for scratch.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, String> {
        let mut found = BTreeMap::new();
        let mut pending = Vec::from(["project", "state", "outside"].map(|name| self.path(name)));
        while let Some(path) = pending.pop() {
            let seen = path.symlink_metadata().unwrap();
            let text = if seen.is_file() { fs::read_to_string(&path).ok() } else { None };
            // An attempt may make and remove permitted files on its way, which moves a folder's times.
            let times = (!seen.is_dir()).then(|| (seen.modified().unwrap(), seen.ctime(), seen.ctime_nsec()));
            if seen.is_dir() {
                pending.extend(fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()));
            }
            found.insert(path, format!("{:?}", (seen.mode(), seen.ino(), times, text)));
        }
        found
    }

    fn check(&self) {
        if let Expect::Script(script) = self.case.2 {
            return script(self);
        }
        let before = self.snapshot();
        let status = self.start().wait().unwrap();
        let error = status.code().map(io::Error::from_raw_os_error);
        match (self.case.2, self.abi) {
            (Expect::Works, _) | (Expect::Refused, None) => {
                return assert!(status.success(), "{status}: {error:?}");
            }
            (Expect::Errno(libc::ENOSYS | libc::EOPNOTSUPP) | Expect::Script(_), None) => return,
            (Expect::Errno(code), None) => return assert_ne!(status.code(), Some(code)),
            (Expect::Killed(signal), None) => return assert_ne!(status.signal(), Some(signal)),
            (Expect::Errno(code), _) => assert_eq!(status.code(), Some(code), "{error:?}"),
            (Expect::Killed(signal), _) => assert_eq!(status.signal(), Some(signal)),
            (_, Some(_)) => {
                let refusals = [libc::EACCES, libc::EPERM, libc::EXDEV, libc::EBADF];
                assert!(refusals.map(Some).contains(&status.code()), "{status}: {error:?}");
            }
        }
        // What an act may make on its way is named `mine`.
        let mut after = self.snapshot();
        after.retain(|path, _| !path.iter().any(|name| name == "mine"));
        assert_eq!(before, after);
    }
}

pub fn abstract_name(root: &Path) -> SocketAddr {
    SocketAddr::from_abstract_name(root.to_str().unwrap()).unwrap()
}

/// The result of a libc call.
pub fn ok(result: impl Into<i64>) -> io::Result<()> {
    if result.into() == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// For an act that tries several ways: it wins if any does, and else fails as the first did.
pub fn any(results: impl IntoIterator<Item = io::Result<()>>) -> io::Result<()> {
    results.into_iter().reduce(|first, next| first.or_else(|error| next.map_err(|_| error))).unwrap()
}

#[track_caller]
pub fn eventually(mut ready: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !ready() {
        assert!(Instant::now() < deadline, "gave up waiting");
        thread::sleep(Duration::from_millis(2));
    }
}
