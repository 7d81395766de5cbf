//! Reads one whole command from stdin, and not a byte more, since the rest may be that command's input.

use std::io::{self, Write};
use std::process::Stdio;

use phasewall_parsers::{Progress, progress};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

use crate::confine::watched;
use crate::shell::{MAX_COMMAND_BYTES, real};

#[derive(Default)]
pub struct Command {
    /// Cut short once it is past the limit.
    pub bytes: Vec<u8>,
    pub lines: usize,
    /// The input ended before the command did.
    pub is_last: bool,
}

/// `None` at the end of the input, which a terminal that has hung up reports as an error.
pub fn byte() -> Option<u8> {
    let (stdin, mut byte) = (io::stdin(), [0]);
    loop {
        match rustix::io::read(&stdin, &mut byte) {
            Ok(1) => return Some(u8::from_ne_bytes(byte)),
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => drop(poll(&mut [PollFd::new(&stdin, PollFlags::IN)], None)),
            _ => return None,
        }
    }
}

/// A line with its newline, which it lacks only at the end of the input. Bash drops NUL bytes too.
pub fn plain_line() -> Vec<u8> {
    let mut line = Vec::new();
    while line.last() != Some(&b'\n')
        && let Some(next) = byte()
    {
        if next == b'\n' || (next != 0 && line.len() <= MAX_COMMAND_BYTES) {
            line.push(next);
        }
    }
    line
}

/// `line` is told whether it reads a command's first line.
pub fn command(mut line: impl FnMut(bool) -> Vec<u8>) -> Command {
    let mut command = Command::default();
    let mut state = Progress::Unfinished;
    while state != Progress::Finished && !command.is_last {
        let next = line(command.lines == 0);
        command.lines += 1;
        command.is_last = next.last() != Some(&b'\n');
        let is_cut = command.bytes.len() > MAX_COMMAND_BYTES;
        if !is_cut {
            command.bytes.extend(&next);
        }
        state = match state {
            // A heredoc's lines are never taken for commands, and cost no parse each.
            Progress::InHeredoc(end) if !String::from_utf8_lossy(&next).trim_start().starts_with(&end) => {
                Progress::InHeredoc(end)
            }
            _ if is_cut => Progress::Finished,
            _ => match watched(|| progress(&String::from_utf8_lossy(&command.bytes))) {
                Progress::Unclear if bash_reads_on(&command.bytes) => Progress::Unfinished,
                Progress::Unclear => Progress::Finished,
                known => known,
            },
        };
    }
    command
}

/// Asks bash, which runs none of it. A command that cannot be read is thus denied whole, and the rest of
/// its lines are not taken for commands of their own.
fn bash_reads_on(lines: &[u8]) -> bool {
    let mut check = real::bash("bash");
    check
        .args(["-n", "-O", "extglob"])
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    let complaint = check.spawn().and_then(|mut child| {
        // Bash stops reading at an error.
        _ = child.stdin.take().map(|mut input| input.write_all(lines));
        Ok(child.wait_with_output()?.stderr)
    });
    let complaint = String::from_utf8_lossy(&complaint.unwrap_or_default()).into_owned();
    let first = complaint.lines().next().unwrap_or_default();
    ["unexpected end of file", "unexpected EOF", "token `EOF'", "delimited by end-of-file"]
        .iter()
        .any(|words| first.contains(words))
}
