use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use super::HOSTILE;
use crate::world::{World, eventually};

/// `phasewall watch` on a terminal of our own.
struct Watcher {
    child: Child,
    terminal: File,
    seen: Vec<u8>,
}

impl Watcher {
    fn start(world: &World, variables: &[(&str, &str)]) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let terminal = openpt(flags).unwrap();
        unlockpt(&terminal).unwrap();
        tcsetwinsize(&terminal, Winsize { ws_row: 30, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        rustix::io::ioctl_fionbio(&terminal, true).unwrap();
        let theirs = || ioctl_tiocgptpeer(&terminal, flags).unwrap();
        // `setsid` keeps it off the terminal that the tests were started from.
        let mut command = world.command("setsid");
        command.args(["--ctty", "phasewall", "watch"]).envs(variables.iter().copied());
        let child = command.stdin(theirs()).stdout(theirs()).stderr(theirs()).spawn().unwrap();
        Self { child, terminal: terminal.into(), seen: Vec::new() }
    }

    /// Only changed cells are drawn, so `word` must be new where it appears, and hold no space.
    #[track_caller]
    fn shows(&mut self, word: &str) {
        eventually(&format!("the view shows {word}"), || {
            drop(self.terminal.read_to_end(&mut self.seen));
            String::from_utf8_lossy(&self.seen).contains(word)
        });
    }

    fn press(&mut self, keys: &str) {
        self.terminal.write_all(keys.as_bytes()).unwrap();
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        drop(self.child.kill().and_then(|()| self.child.wait()));
    }
}

#[test]
fn shows_calls_as_text_and_answers_a_denial_and_a_gate() {
    let world = World::gated();
    world.phasewall(&["watch"]).exits(2).says("log --follow");
    let mut watcher = Watcher::start(&world, &[]);
    watcher.shows("0/5000");
    watcher.shows("READY");

    assert_eq!(world.judge_line(HOSTILE), "deny");
    watcher.shows("\\u{1b}]0;owned");
    watcher.press("ka");
    eventually("the call is approved", || world.logged(&["--kind", "approval"]).len() == 1);
    assert_eq!(world.judge_line(HOSTILE), "pass");

    world.kill_daemon();
    world.phasewall(&["transition", "READY"]).exits(1);
    watcher.shows("waiting");
    let raw = String::from_utf8_lossy(&watcher.seen).into_owned();
    assert!(!raw.contains("\x1b]0;") && !raw.contains(['\x07', '\u{9b}', '\u{202e}']));
    watcher.press("a");
    eventually("the gate is open", || world.phase() == "edit");
    watcher.press("q");
    watcher.shows("\x1b[?1049l");
    assert!(watcher.child.wait().unwrap().success());
}

#[test]
fn its_keys_are_a_persons() {
    let world = World::gated();
    world.phasewall(&["transition", "READY"]).exits(1);
    let mut watcher = Watcher::start(&world, &[("CLAUDECODE", "1")]);
    watcher.shows("waiting");
    watcher.press("a");
    watcher.shows("(claude)");
    assert_eq!(world.phase(), "plan");
}
