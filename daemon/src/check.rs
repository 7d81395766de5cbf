//! Runs the command of a `run` guard.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use phasewall_protocol::sibling_binary;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::Command;

const TAIL_BYTES: usize = 4000;
/// The shell's codes for a command that it cannot run or cannot find.
const NEVER_RAN: [i32; 2] = [126, 127];

pub struct Check {
    pub line: String,
    pub folder: PathBuf,
    pub environment: BTreeMap<String, String>,
    pub expect_failure: bool,
    pub timeout: Duration,
    /// Confines it, where the agent's own commands are confined and so its code must be here too.
    pub ticket: Option<PathBuf>,
}

#[derive(Debug, Clone)]
pub struct Finished {
    /// The guard holds.
    pub holds: bool,
    /// What happened, as a clause: "exited with 1".
    pub ending: String,
    /// The last of its stdout and stderr.
    pub tail: String,
}

/// Ends everything that a check started, also when the check is abandoned.
struct Group(Pid);

impl Drop for Group {
    fn drop(&mut self) {
        // It fails only if they have all ended.
        let _ = kill_process_group(self.0, Signal::KILL);
    }
}

impl Check {
    pub async fn run(self) -> Finished {
        let mut tail = VecDeque::new();
        let (holds, ending) = match tokio::time::timeout(self.timeout, self.exit_code(&mut tail)).await {
            Ok(Ok(Some(0))) => (!self.expect_failure, "passed".to_owned()),
            Ok(Ok(Some(code))) if NEVER_RAN.contains(&code) => {
                (false, format!("could not be run (exit {code})"))
            }
            Ok(Ok(Some(code))) => (self.expect_failure, format!("exited with {code}")),
            Ok(Ok(None)) => (false, "was ended by a signal".to_owned()),
            Ok(Err(error)) => (false, format!("could not be started: {error}")),
            Err(_) => (false, format!("did not finish within its timeout of {:?}", self.timeout)),
        };
        Finished { holds, ending, tail: String::from_utf8_lossy(tail.make_contiguous()).into_owned() }
    }

    fn command(&self) -> io::Result<Command> {
        let (shell, flag, argument) = match &self.ticket {
            Some(ticket) => (sibling_binary("phasewall-sh")?, "--ticket", ticket.as_os_str()),
            None => ("bash".into(), "-c", self.line.as_ref()),
        };
        let mut command = Command::new(shell);
        command.arg(flag).arg(argument).env_clear().envs(&self.environment);
        Ok(command)
    }

    async fn exit_code(&self, tail: &mut VecDeque<u8>) -> io::Result<Option<i32>> {
        let (reader, writer) = io::pipe()?;
        let mut child = self
            .command()?
            .current_dir(&self.folder)
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .process_group(0)
            .spawn()?;
        let _group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)).map(Group);
        let mut output = pipe::Receiver::from_owned_fd(OwnedFd::from(reader))?;
        let mut keep = |bytes: &[u8]| {
            tail.extend(bytes);
            tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
        };

        // The pipe's end is no sign of the check's: a server that the tests left behind holds it open.
        let (mut buffer, mut open) = (vec![0; 64 << 10], true);
        let status = loop {
            tokio::select! {
                read = output.read(&mut buffer), if open => match read? {
                    0 => open = false,
                    length => keep(buffer.get(..length).unwrap_or_default()),
                },
                status = child.wait() => break status?,
            }
        };
        if let Ok(length) = rustix::io::read(&output, &mut buffer) {
            keep(buffer.get(..length).unwrap_or_default());
        }
        Ok(status.code())
    }
}
