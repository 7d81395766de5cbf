//! The processes that the executor starts, and ending all that they leave behind.

use std::collections::VecDeque;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Split};
use tokio::process::{ChildStderr, ChildStdout, Command};
use tokio::time::{Instant, sleep_until};

const KEPT_LINES: usize = 12;
/// Something that the process left running may hold its pipes open.
const LAST_OUTPUT: Duration = Duration::from_millis(300);

pub struct Child {
    process: tokio::process::Child,
    group: Option<Pid>,
    stdout: Option<Split<BufReader<ChildStdout>>>,
    stderr: Option<Split<BufReader<ChildStderr>>>,
    /// How it ended, and when waiting for more output ends.
    exit: Option<(ExitStatus, Instant)>,
    tail: VecDeque<String>,
}

pub enum Heard {
    Line(String),
    Exit(ExitStatus),
}

impl Child {
    /// It gets a process group of its own, so that a terminal's Ctrl-C reaches the executor alone.
    pub fn spawn(command: std::process::Command, input: String) -> io::Result<Self> {
        let mut command = Command::from(command);
        let mut process = command
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        if let Some(mut stdin) = process.stdin.take() {
            // One that exits without reading says why by itself.
            tokio::spawn(async move { drop(stdin.write_all(input.as_bytes()).await) });
        }
        Ok(Self {
            group: process.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)),
            stdout: process.stdout.take().map(|pipe| BufReader::new(pipe).split(b'\n')),
            stderr: process.stderr.take().map(|pipe| BufReader::new(pipe).split(b'\n')),
            process,
            exit: None,
            tail: VecDeque::new(),
        })
    }

    /// The next line on stdout, or after the last of them the exit. It is safe to cancel.
    pub async fn hear(&mut self) -> io::Result<Heard> {
        loop {
            let over = self.exit;
            if let Some((status, _)) = over.filter(|_| self.stdout.is_none() && self.stderr.is_none()) {
                return Ok(Heard::Exit(status));
            }
            tokio::select! {
                biased;
                line = next_line(&mut self.stdout) => if let Some(line) = line {
                    return Ok(Heard::Line(line));
                },
                line = next_line(&mut self.stderr) => line.into_iter().for_each(|line| self.keep(line)),
                status = self.process.wait(), if over.is_none() => self.exit = Some((status?, Instant::now() + LAST_OUTPUT)),
                () = sleep_until(over.map_or_else(Instant::now, |(_, end)| end)), if over.is_some() => {
                    (self.stdout, self.stderr) = (None, None);
                }
            }
        }
    }

    /// Adds a line to [`Self::tail`], where stderr goes too.
    pub fn keep(&mut self, line: String) {
        self.tail.push_back(line);
        self.tail.drain(..self.tail.len().saturating_sub(KEPT_LINES));
    }

    pub fn tail(&self) -> String {
        Vec::from(self.tail.clone()).join("\n")
    }

    /// Spares what it has started in the background, until [`orphans::end`].
    pub fn leave_the_rest_running(mut self) {
        self.group = None;
    }

    pub fn signal(&self, signal: Signal) {
        // It fails only if they have all ended.
        _ = self.group.map(|group| kill_process_group(group, signal));
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

/// Gives `None` once, when the pipe closes, and never returns after that.
async fn next_line(pipe: &mut Option<Split<impl AsyncBufReadExt + Unpin>>) -> Option<String> {
    let Some(lines) = pipe else { return std::future::pending().await };
    let line = lines.next_segment().await.ok().flatten();
    pipe.take_if(|_| line.is_none());
    line.map(|line| String::from_utf8_lossy(&line).into_owned())
}

/// Hosts start their commands in sessions of their own, which no signal to a group reaches.
#[cfg(target_os = "linux")]
pub mod orphans {
    use std::{fs, io};

    use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, waitpid};

    /// Makes this process the parent of whatever its descendants abandon.
    pub fn adopt() -> io::Result<()> {
        Ok(set_child_subreaper(Some(getpid()))?)
    }

    /// Each round hands this process the children of those that it ended. A daemon is nobody's to end.
    pub fn end() {
        loop {
            let children = children();
            if children.is_empty() {
                return;
            }
            for child in children {
                if kill_process(child, Signal::KILL).is_err() {
                    return;
                }
                _ = waitpid(Some(child), WaitOptions::empty());
            }
        }
    }

    fn children() -> Vec<Pid> {
        let me = std::process::id().to_string();
        let child_at = |process: fs::DirEntry| {
            let stat = fs::read_to_string(process.path().join("stat")).ok()?;
            let (head, rest) = stat.rsplit_once(") ")?;
            let (id, name) = head.split_once(" (")?;
            (rest.split(' ').nth(1)? == me && name != "phasewalld")
                .then(|| Pid::from_raw(id.parse().ok()?))?
        };
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child_at).collect()
    }
}

/// Elsewhere a process cannot adopt orphans, so only the host's own group is ended.
#[cfg(not(target_os = "linux"))]
pub mod orphans {
    pub fn adopt() -> std::io::Result<()> {
        Ok(())
    }

    pub fn end() {}
}
