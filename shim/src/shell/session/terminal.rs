//! Reads lines from a terminal as bash's line editor would: of any length, and echoed as they are taken.

use std::cell::Cell;
use std::io::{self, Write};
use std::process::{self, ExitCode};

use rustix::process::Signal;
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};

use super::input;
use crate::shell::MAX_COMMAND_BYTES;

/// What the terminal does by itself while a command runs, and not while one is typed.
const COOKED: [LocalModes; 3] = [LocalModes::ICANON, LocalModes::ECHO, LocalModes::ISIG];
/// While the terminal is held, `VTIME` is this plus a bit for each of those modes that was on. There the
/// note outlives this process, and with `VMIN` at 1 it has no effect.
const HELD: u8 = 0xa8;
/// The most that Linux keeps of a line while the terminal does the editing.
const COOKED_LINE_BYTES: u64 = 4095;

/// Holds the terminal from before a prompt until the turn that reads the command.
pub fn hold_terminal() -> ExitCode {
    std::mem::forget(Terminal::hold());
    ExitCode::SUCCESS
}

/// Stdin, with its own line editing off. It gets its modes back when this is dropped.
pub struct Terminal {
    modes: LocalModes,
    /// How many bytes were typed, and so echoed, before it was held.
    early: Cell<u64>,
    /// So many were that the terminal may have dropped some.
    pub has_overflowed: bool,
}

impl Terminal {
    pub fn hold() -> Option<Self> {
        let mut now = tcgetattr(io::stdin()).ok()?;
        let bits = || COOKED.into_iter().zip([1, 2, 4]);
        let mut note = now.special_codes[SpecialCodeIndex::VTIME];
        let mut early = 0;
        if note & !7 != HELD || now.local_modes.contains(LocalModes::ICANON) {
            note = bits()
                .filter(|(mode, _)| now.local_modes.contains(*mode))
                .fold(HELD, |all, (_, bit)| all | bit);
            now.local_modes -= COOKED.into_iter().collect();
            now.special_codes[SpecialCodeIndex::VMIN] = 1;
            now.special_codes[SpecialCodeIndex::VTIME] = note;
            tcsetattr(io::stdin(), OptionalActions::Now, &now).ok()?;
            early = rustix::io::ioctl_fionread(io::stdin()).unwrap_or(0);
        }
        let modes = bits().filter(|(_, bit)| note & bit != 0).map(|(mode, _)| mode).collect();
        Some(Self { modes, early: Cell::new(early), has_overflowed: early >= COOKED_LINE_BYTES })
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
        let early = self.early.replace(self.early.get().saturating_sub(1));
        if early == 0 && self.modes.contains(LocalModes::ECHO) {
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
            modes.special_codes[SpecialCodeIndex::VTIME] = 0;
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
