//! An interactive shell on a real pty.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::pty::{OpenptFlags, grantpt, ioctl_tiocgptpeer, openpt, unlockpt};

use super::{assert_unchanged, force, world_in};
use crate::world::{World, eventually};

const PROMPT: &str = "ready> ";
/// Whoever runs the tests may have left descriptors open, which would change the numbers that bash gives its own.
const WITH_STANDARD_STREAMS_ONLY: &str =
    r#"for fd in /dev/fd/*; do fd=${fd##*/}; ((fd < 3)) || exec {fd}<&-; done; exec setsid --ctty "$@""#;

struct Terminal {
    child: Child,
    master: File,
}

impl Terminal {
    fn open(world: &World, shell: &str) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = openpt(flags).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let end = || ioctl_tiocgptpeer(&master, flags).unwrap();
        let rc =
            world.write(world.home.join("rc"), &format!("PS1='$? {PROMPT}'\nalias greet='echo hello'\n"));
        let mut command = world.command("bash");
        command.args(["-c", WITH_STANDARD_STREAMS_ONLY, "-", shell, "--rcfile"]).arg(rc).env("TERM", "dumb");
        let child = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let mut terminal = Self { child, master: master.into() };
        terminal.until(PROMPT);
        terminal
    }

    #[track_caller]
    fn until(&mut self, end: &str) -> String {
        let mut shown = Vec::new();
        while !shown.ends_with(end.as_bytes()) {
            let patience = Timespec { tv_sec: 30, tv_nsec: 0 };
            let mut byte = [0];
            let is_ready = poll(&mut [PollFd::new(&self.master, PollFlags::IN)], Some(&patience)) == Ok(1);
            assert!(is_ready, "the shell fell silent with no {end:?} in {}", shown.escape_ascii());
            let lives = self.master.read_exact(&mut byte).is_ok();
            assert!(lives, "the shell ended with no {end:?} in {}", shown.escape_ascii());
            shown.extend(byte);
        }
        String::from_utf8_lossy(&shown).replace('\r', "")
    }

    /// What the terminal shows after these keys, up to `end`.
    #[track_caller]
    fn press(&mut self, keys: &str, end: &str) -> String {
        // Readline misses a Ctrl-C that comes before it is back to waiting for a key.
        let status = format!("/proc/{}/stat", self.child.id());
        eventually("the shell waits", || std::fs::read_to_string(&status).unwrap().contains(") S "));
        let mut keyboard = self.master.try_clone().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || keyboard.write_all(keys.as_bytes()).unwrap());
            self.until(end)
        })
    }

    #[track_caller]
    fn run(&mut self, line: &str, status: u8) -> String {
        let shown = self.press(&format!("{line}\n"), PROMPT);
        assert!(shown.ends_with(&format!("{status} {PROMPT}")), "{shown}");
        shown
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.child.kill();
        self.child.wait().unwrap();
    }
}

#[test]
fn it_shows_what_bash_shows() {
    let world = world_in("implementing");
    let [bash, wrapper] = ["bash", "phasewall-sh"].map(|shell| {
        let mut terminal = Terminal::open(&world, shell);
        let shown = [
            ("greet $0 $-\n", PROMPT),
            ("cd src; x=1; false\n", PROMPT),
            ("\n", PROMPT),
            ("for n in 1 2\n", "> "),
            ("do echo $n $x *; done\n", PROMPT),
            ("cat <<END\n", "> "),
            ("text\nEND\n", PROMPT),
            ("echo asking; read -r answer\n", "asking\r\n"),
            ("touch no-command\n", PROMPT),
            ("echo $answer $((1 / 0))\n", PROMPT),
            ("echo $answer; test -t 0\n", PROMPT),
            ("sh -c 'echo asleep; exec sleep 100'; echo never\n", "asleep\r\n"),
            ("\x03", PROMPT),
            ("sh -c 'echo asleep; exec head -n 1'\n", "asleep\r\n"),
            ("\x1a", PROMPT),
            ("fg\n", "1'\r\n"),
            ("awake\n", PROMPT),
            ("echo half", "half"),
            ("\x03", PROMPT),
            ("(exit 4)\n", PROMPT),
            ("\x04", "exit\r\n"),
        ]
        .map(|(keys, end)| terminal.press(keys, end));
        (shown, terminal.child.wait().unwrap().code())
    });
    assert_eq!(wrapper, bash);
}

#[test]
fn a_long_line_and_the_editing_keys_work() {
    let world = world_in("planning");
    let mut terminal = Terminal::open(&world, "phasewall-sh");
    assert!(terminal.run(&format!("echo {} | wc -c", "a".repeat(9_999)), 0).contains("\n10000\n"));
    assert!(terminal.run("touch x\x15echo no \x17\x1b[Ayé\x7fes", 0).contains("\nyes\n"));
}

#[test]
fn it_lives_on_after_a_denial_and_nothing_typed_gets_round_it() {
    let world = world_in("planning");
    let mut terminal = Terminal::open(&world, "phasewall-sh");
    assert!(terminal.run("touch made", 126).contains("Blocked in 'planning'"));
    for line in [
        "PROMPT_COMMAND='touch made'",
        "PS0='$(touch made)'",
        r"PS1='\044\[(touch made)'",
        r"PS2='$(echo \w)'",
        "trap 'touch made' INT",
        "exec bash",
    ] {
        terminal.run(line, 126);
    }
    terminal.run("trap - DEBUG; unset PROMPT_COMMAND; unalias -a; exec 0<&0", 126);
    terminal.run("unset PROMPT_COMMAND; unalias -a; exec 0<&0", 0);
    // What is typed while a command runs waits for its own verdict.
    assert!(terminal.press("sleep 0.2\ntouch made\n", &format!("126 {PROMPT}")).contains("Blocked"));

    force(&world, "implementing");
    // While a command runs, bash keeps the terminal at 10 and the socket that carries its turns at 201.
    terminal.run("test -t 10 -a -S /dev/fd/201", 0);
    for line in
        ["exec 10<&-", "exec 201<&-", "n=10; : {n}<&-", "n=10; exec 3<&$n-", "set -o vi", "bash --norc"]
    {
        terminal.run(line, 126);
    }
    terminal.run("read -r -n 9 -u 201", 0);
    terminal.run("PROMPT_COMMAND='test ! -e /tmp/no/such/file || touch made'", 0);
    force(&world, "planning");
    assert!(terminal.run("touch made", 126).contains("has been undone"));
    assert_unchanged(&world);
}

#[test]
fn an_agents_harness_sets_its_own_prompts_in_any_phase() {
    let world = world_in("planning");
    world.write("notes.txt", "$(touch made)\n");
    let mut terminal = Terminal::open(&world, "phasewall-sh");
    let setup =
        r#"export PROMPT_COMMAND='export PS1="<\u $? $(cat notes.txt)\n[end]"'; export PS2="" PS0=''"#;
    terminal.press(&format!("{setup}\n"), " 0 $(touch made)\r\n[end]");
    let shown = terminal.press("false\n", "[end]");
    assert!(shown.ends_with(" 1 $(touch made)\n[end]") && !shown.contains("phasewall"), "{shown}");
    assert!(!world.project.join("made").exists());
}

#[test]
fn in_a_hardened_run_the_kernel_follows_the_phase() {
    let world = World::new();
    world.phasewall(&["start", "bugfix", "--test", "true", "--hardened"]).ok();
    let script = world.write(world.home.join("write.sh"), "touch made\n");
    let mut terminal = Terminal::open(&world, "phasewall-sh");
    assert!(terminal.run(&format!("sh {}", script.display()), 1).contains("planning"));
    assert_unchanged(&world);
    terminal.run("phasewall transition READY", 0);
    terminal.run(&format!("sh {}", script.display()), 0);
    assert!(world.project.join("made").exists());
}
