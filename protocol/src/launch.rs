//! Starts the daemon on demand, once, however many clients race.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use crate::client::{encode, exchange};
use crate::{DaemonInfo, Folders, Ping};

/// What a daemon that was started on demand prints once it listens. Any other line is why it cannot.
pub const READY: &str = "ready";

/// The daemon outlives its starter and serves others, so it inherits nothing else.
const INHERITED: [&str; 7] =
    ["HOME", "PATH", "TMPDIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", "PHASEWALL_LOG"];

/// Another of phasewall's binaries, which are installed side by side.
pub fn sibling_binary(name: &str) -> io::Result<PathBuf> {
    Ok(env::current_exe()?.with_file_name(name))
}

/// Connects to the daemon if one is listening.
pub(crate) fn connect(folders: &Folders) -> io::Result<UnixStream> {
    // The pointer lies in the user's own folder, so nobody else can stand in for the daemon.
    UnixStream::connect(std::fs::read_link(folders.socket_pointer())?)
}

pub(crate) fn connect_or_start(folders: &Folders, deadline: Instant) -> Result<UnixStream, String> {
    if let Ok(stream) = connect(folders) {
        return Ok(stream);
    }
    let in_state = |error: io::Error| format!("cannot use {}: {error}", folders.state.display());
    Folders::make_private(&folders.state).map_err(in_state)?;
    let turn = File::create(folders.state.join("start.lock")).map_err(in_state)?;
    loop {
        let mine = match turn.try_lock() {
            Ok(()) => true,
            Err(TryLockError::WouldBlock) => false,
            Err(TryLockError::Error(error)) => return Err(in_state(error)),
        };
        if let Ok(stream) = connect(folders) {
            return Ok(stream);
        }
        if mine {
            if !activate(folders, deadline) {
                start(deadline)?;
            }
            turn.unlock().map_err(in_state)?;
        } else {
            thread::sleep(Duration::from_millis(1));
        }
        if Instant::now() >= deadline {
            return Err("it did not begin to listen in time; if one hangs, a person can end it with `phasewall daemon stop`".into());
        }
    }
}

/// Wakes the daemon through a service manager's socket, if one waits in the usual place.
fn activate(folders: &Folders, deadline: Instant) -> bool {
    let Ok(stream) = UnixStream::connect(&folders.socket) else { return false };
    let answer =
        encode(Ping.into()).and_then(|line| exchange::<DaemonInfo>(stream, &line, time_left(deadline) / 2));
    answer.is_ok_and(|(daemon, _)| daemon.state == folders.state) && connect(folders).is_ok()
}

/// Never zero, which a socket takes for no limit.
pub(crate) fn time_left(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(Instant::now()).max(Duration::from_millis(1))
}

fn start(deadline: Instant) -> Result<(), String> {
    let binary = sibling_binary("phasewalld").map_err(|error| error.to_string())?;
    let failed = |error: io::Error| format!("{}: {error}", binary.display());
    let (ours, theirs) = UnixStream::pair().map_err(failed)?;
    let mut daemon = Command::new(&binary)
        .arg("--on-demand")
        .env_clear()
        .envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))))
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(OwnedFd::from(theirs))
        .stderr(Stdio::null())
        .spawn()
        .map_err(failed)?;
    // A client that lives long, such as the MCP server, must not collect zombies.
    thread::spawn(move || daemon.wait());

    let mut line = String::new();
    ours.set_read_timeout(Some(time_left(deadline))).map_err(failed)?;
    BufReader::new(ours).read_line(&mut line).map_err(|_| "it did not start in time")?;
    match line.trim_end() {
        // A daemon that was killed as it started says nothing, and the next try may succeed.
        "" => thread::sleep(Duration::from_millis(50)),
        READY => {}
        reason => return Err(reason.to_owned()),
    }
    Ok(())
}
