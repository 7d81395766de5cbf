//! Reads lines from a terminal as bash's line editor would: of any length, and echoed as they are taken.

use std::cell::Cell;
use std::io::{self, Write};
use std::process::{self, ExitCode};

use rustix::process::Signal;
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};

use super::input;
use crate::shell::{Fault, MAX_COMMAND_BYTES};

/// What the terminal does by itself while a command runs, and not while one is typed.
const COOKED: LocalModes = LocalModes::ICANON.union(LocalModes::ECHO).union(LocalModes::ISIG);

/// Turns the terminal's own line editing off, and prints its modes as they were. This comes before the
/// prompt, because the terminal would cut a line that is typed at once to 4,095 bytes. For the first prompt
/// and after Ctrl-C it `is_late`, and also prints how many bytes the terminal has echoed meanwhile.
pub fn hold_terminal(is_late: bool) -> Result<ExitCode, Fault> {
    match tcgetattr(io::stdin()) {
        Ok(mut modes) => {
            let before = modes.local_modes & COOKED;
            modes.local_modes -= COOKED;
            modes.special_codes[SpecialCodeIndex::VMIN] = 1;
            modes.special_codes[SpecialCodeIndex::VTIME] = 0;
            _ = tcsetattr(io::stdin(), OptionalActions::Now, &modes);
            let echoed = if is_late { rustix::io::ioctl_fionread(io::stdin()).unwrap_or(0) } else { 0 };
            writeln!(io::stdout(), "{} {echoed}", before.bits())?;
        }
        Err(_) => writeln!(io::stdout(), "none")?,
    }
    Ok(ExitCode::SUCCESS)
}

/// A terminal that is held. It gets its modes back when this is dropped.
pub struct Terminal {
    modes: LocalModes,
    echoed: Cell<u64>,
}

impl Terminal {
    /// `printed` is what [`hold_terminal`] printed.
    pub fn held(printed: &str) -> Option<Self> {
        let (modes, echoed) = printed.split_once(' ')?;
        let modes = LocalModes::from_bits_truncate(modes.parse().ok()?) & COOKED;
        Some(Self { modes, echoed: Cell::new(echoed.parse().ok()?) })
    }

    /// As [`input::plain_line`], with the keys that erase, interrupt and end the input.
    pub fn line(&self) -> Vec<u8> {
        let mut line = Vec::new();
        while let Some(key) = input::byte() {
            match key {
                b'\n' | b'\r' => {
                    self.echo(b"\n");
                    line.push(b'\n');
                    break;
                }
                0x03 => self.interrupt(),
                0x04 if line.is_empty() => break,
                0x08 | 0x7f => self.erase(&mut line),
                0x15 => (0..line.len()).for_each(|_| self.erase(&mut line)),
                0x17 => {
                    let word =
                        line.trim_ascii_end().rsplit(u8::is_ascii_whitespace).next().unwrap_or_default();
                    let kept = line.trim_ascii_end().len() - word.len();
                    while line.len() > kept {
                        self.erase(&mut line);
                    }
                }
                0x1b => skip_escape(),
                b'\t' | b' '.. if line.len() <= MAX_COMMAND_BYTES => {
                    self.echo(&[key]);
                    line.push(key);
                }
                _ => {}
            }
        }
        line
    }

    fn echo(&self, bytes: &[u8]) {
        let echoed = self.echoed.replace(self.echoed.get().saturating_sub(1));
        if echoed == 0 && self.modes.contains(LocalModes::ECHO) {
            _ = io::stderr().write_all(bytes);
        }
    }

    fn erase(&self, line: &mut Vec<u8>) {
        if let Some(start) = line.iter().rposition(|byte| byte & 0xc0 != 0x80) {
            self.echo(b"\x08 \x08");
            line.truncate(start);
        } else {
            line.clear();
        }
    }

    /// Bash drops the turn and prompts again, so the terminal stays held.
    fn interrupt(&self) {
        self.echo(b"^C");
        _ = rustix::process::kill_current_process_group(Signal::INT);
        // The signal is ignored, and the turn ends with nothing to run.
        process::exit(0);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(mut modes) = tcgetattr(io::stdin()) {
            modes.local_modes |= self.modes;
            _ = tcsetattr(io::stdin(), OptionalActions::Now, &modes);
        }
    }
}

/// Arrow keys and the marks around pasted text.
fn skip_escape() {
    if matches!(input::byte(), Some(b'[' | b'O')) {
        while input::byte().is_some_and(|byte| byte < 0x40) {}
    }
}
