//! A shell that lives on: a script on stdin, or an interactive shell.
//!
//! Bash never reads the agent's input itself. All that it is given to run is one fixed *turn*, over and
//! over. In each turn it starts this program again, which reads one command, is told the shell's real
//! folder, variables and functions, has the command judged, and prints it for `eval` if it passes.
//! So there is no trap or binding to remove, and a line that breaks the turn ends the shell.

mod aliases;
mod input;
mod phase;
mod state;
mod terminal;
mod turn;

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;
use std::{env, thread};

use phasewall_parsers::quote;
use rustix::io::{Errno, FdFlags};
use rustix::net::{AddressFamily, SocketFlags, SocketType};

use super::arguments::Arguments;
use super::judge::Judge;
use super::{Fault, real};
use crate::confine::{self, Job};
pub use terminal::hold_terminal;
pub use turn::next;

// The first arguments with which this program starts itself.
pub const INTERACT: &str = "--interact";
pub const FEED: &str = "--feed";
pub const HOLD_TERMINAL: &str = "--hold-terminal";
pub const NEXT: &str = "--next";

const DRIVER: &str = include_str!("driver.bash");
/// Carries the driver into bash.
const DRIVER_VARIABLE: &str = "__pw_driver";
/// Ends with the last command's status, yet without setting off `set -e`.
const HOLD: &str = r#"\__pw_hold "$?" "$-" && ((1))"#;
const HOLD_LATE: &str = r#"\__pw_hold "$?" "$-" late && ((1))"#;
const NEXT_CODE: &str = r#"\__pw_next "$(\builtin trap -p)""#;
/// Where an interactive shell keeps the agent's input, which `driver.bash` knows too.
const INPUT: i32 = 200;
/// What the helper sees of the environment. It is fixed at the start, so that no line can send the
/// helper to another daemon or free it from its run.
const PINNED: [&str; 10] = [
    "HOME",
    "LOGNAME",
    "PATH",
    "TMPDIR",
    "USER",
    "XDG_CONFIG_HOME",
    "XDG_RUNTIME_DIR",
    "XDG_STATE_HOME",
    phasewall_hosts::AGENT_VARIABLE,
    phasewall_protocol::RUN_VARIABLE,
];

pub fn is_on_terminal() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

pub fn start(name: &str, arguments: &Arguments) -> Result<ExitCode, Fault> {
    let judge = Judge::here(None)?;
    let mut shell;
    let mut terminal = None;
    if arguments.is_interactive || is_on_terminal() {
        // Bash may refuse other options, and would then leave the terminal held.
        if arguments
            .short
            .iter()
            .all(|word| word.as_encoded_bytes().iter().all(|byte| b"-ils".contains(byte)))
        {
            terminal = terminal::Terminal::hold();
        }
        // The sandbox closes descriptors above 2, so they are set up inside it.
        shell = Command::new(env::current_exe()?);
        shell.args([INTERACT, name]).args(arguments.long).arg("--noediting").args(arguments.short);
        shell.args(["-i", "+o", "history", "-s", "--"]);
    } else {
        shell = real::bash(name);
        let turn = format!(r#"\builtin eval "$({NEXT_CODE})"; {HOLD}"#);
        // The outer loop catches a stray `break`.
        let turns = format!(
            r#"\builtin eval "${DRIVER_VARIABLE}"; while ((1)); do {HOLD}; while ((1)); do {turn}; done; done"#
        );
        shell.env(DRIVER_VARIABLE, driver(&arguments.traces)?);
        shell.args(arguments.options()).args(["+xv", "-c", "--", &turns, name]);
    }
    shell.args(arguments.operands);
    let failure = confine::launch(&judge.client, judge.caller, shell, Job::Shell);
    drop(terminal);
    Ok(failure)
}

/// Becomes an interactive bash whose input is a socket that carries nothing but turns. Bash's own loop
/// is kept, and with it prompts, job control and Ctrl-C.
pub fn interact(name: &OsStr, arguments: &[OsString]) -> Result<ExitCode, Fault> {
    // A turn is one message, so a command that reads from the socket cannot cut one in two.
    let kind = if cfg!(target_os = "linux") { SocketType::SEQPACKET } else { SocketType::DGRAM };
    let (ours, theirs) = rustix::net::socketpair(AddressFamily::UNIX, kind, SocketFlags::empty(), None)
        .map_err(io::Error::from)?;
    for end in [&ours, &theirs] {
        rustix::io::fcntl_setfd(end, FdFlags::CLOEXEC).map_err(io::Error::from)?;
    }
    let mut feeder = Command::new(env::current_exe()?);
    feeder.arg(FEED).current_dir("/").stdin(Stdio::null()).stdout(theirs).stderr(Stdio::null());
    feeder.process_group(0).spawn()?;

    let input = rustix::io::fcntl_dupfd_cloexec(io::stdin(), INPUT).map_err(io::Error::from)?;
    if std::os::fd::AsRawFd::as_raw_fd(&input) != INPUT {
        return Err(io::Error::other(format!("descriptor {INPUT} is taken")).into());
    }
    rustix::io::fcntl_setfd(&input, FdFlags::empty()).map_err(io::Error::from)?;
    let turn =
        quote(&format!(r#"{HOLD_LATE}; \builtin eval "$({NEXT_CODE} <&{INPUT})" <&{INPUT} {INPUT}<&-"#));
    let driver = format!("{}\nbuiltin readonly __pw_turn={turn}\nbuiltin eval \"$__pw_turn\"", driver("")?);
    Err(real::bash(name).args(arguments).env(DRIVER_VARIABLE, driver).stdin(ours).exec().into())
}

/// Sends turns until the shell is gone. Old versions of bash read no more than 128 bytes at once.
pub fn feed() -> Result<ExitCode, Fault> {
    let turn = format!("\\builtin eval \"${{__pw_turn-${{{DRIVER_VARIABLE}-exit 126}}}}\"; {HOLD}\n");
    loop {
        match rustix::io::write(io::stdout(), turn.as_bytes()) {
            Ok(_) | Err(Errno::INTR) => {}
            // macOS does not wait for room.
            Err(Errno::NOBUFS) => thread::sleep(Duration::from_millis(20)),
            Err(_) => return Ok(ExitCode::SUCCESS),
        }
    }
}

/// `traces` holds the letters of options that are to be on for commands, but are off for the driver.
fn driver(traces: &str) -> io::Result<String> {
    let word = |text: &OsStr| quote(&text.to_string_lossy());
    let pinned = PINNED.iter().filter_map(|name| Some(format!("{name}={}", word(&env::var_os(name)?))));
    let pinned = pinned.collect::<Vec<_>>().join(" ");
    let (helper, origin) = (word(env::current_exe()?.as_ref()), word(env::current_dir()?.as_ref()));
    let files: String = state::open_files("self").map(|file| format!("{}\n", file.path)).collect();
    Ok(format!(
        r#"{{ __pw_held=(0 "$-{traces}" "$0" 0); \builtin set +xv; }} 2>/dev/null
\builtin unset {DRIVER_VARIABLE}
\builtin shopt -q expand_aliases && __pw_aliases=on
\builtin shopt -u expand_aliases
{DRIVER}
__pw_helper() {{ builtin exec -c /usr/bin/env {pinned} {helper} "$@"; }}
builtin readonly -f __pw_hold __pw_return __pw_describe __pw_next __pw_helper
builtin readonly __pw_origin={origin} __pw_files={files}
builtin readonly __pw_start="$(builtin trap -p; __pw_describe '\n')""#,
        files = quote(&files)
    ))
}
