//! Commands that outlive their phase, or their daemon.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use tempfile::TempDir;

use super::{harden, hidden, refusals, shell};
use crate::world::{World, eventually};

fn has_ended(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{}/stat", pid.trim())).map_or(true, |stat| stat.contains(") Z "))
}

/// A command that stays, and tries to write each file that it is told of.
struct Writer(Child);

impl Writer {
    fn start(world: &World) -> Self {
        let line = r#"while read -r file; do if : > "$file"; then echo wrote; else echo refused; fi; done"#;
        let mut command = shell(world, line);
        Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap())
    }

    fn can_write(&mut self, file: &str) -> bool {
        writeln!(self.0.stdin.as_ref().unwrap(), "{file}").unwrap();
        BufReader::new(self.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap() == "wrote"
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

#[test]
fn rights_end_with_the_transition_even_in_the_same_line() {
    let world = harden(World::new(), &["READY"]);
    for _ in 0..10 {
        let line = "echo x > before; phasewall transition DONE; echo x > after; phasewall transition FAIL";
        hidden(&world, line).ok().says("writing after was refused: phase 'testing'");
    }
    assert!(world.project.join("before").exists() && !world.project.join("after").exists());
}

#[test]
fn a_running_command_follows_the_phase_across_a_restart_of_the_daemon() {
    let world = harden(World::new(), &["READY"]);
    let mut writer = Writer::start(&world);
    assert!(writer.can_write("a"));
    world.kill_daemon();
    assert!(writer.can_write("b"), "no phase changes while no daemon runs");
    world.phasewall(&["transition", "DONE"]).ok();
    assert!(!writer.can_write("c"));
    world.phasewall(&["transition", "FAIL"]).ok();
    assert!(writer.can_write("d"));
    world.phasewall(&["stop"]).ok();
    assert!(writer.can_write("e") && !writer.can_write(".git/hooks/pre-commit"));
}

#[test]
fn a_background_writer_is_ended_and_a_harmless_one_lives_until_a_later_command_stops_it() {
    let world = harden(World::new(), &["READY"]);
    let temp = TempDir::with_prefix_in("pw-", "/tmp").unwrap();
    let start = |log: &str| {
        hidden(&world, &format!("exec 3>&1 >{log} 2>&1; setsid sleep 100 3>&- & echo $! >&3")).ok().stdout
    };
    let (writer, server) = (start("server.log"), start(temp.path().join("log").to_str().unwrap()));
    assert!(!has_ended(&writer));
    world.phasewall(&["transition", "DONE"]).ok();
    eventually("the writer is ended", || has_ended(&writer));
    eventually("that is logged", || refusals(&world).iter().any(|entry| entry["code"] == "kernel-ended"));
    assert!(!has_ended(&server));
    hidden(&world, &format!("kill {server}")).ok();
    eventually("the server is stopped", || has_ended(&server));
}

#[test]
fn the_daemon_cannot_be_signalled() {
    let world = harden(World::new(), &["READY"]);
    let daemon = world.daemon_pid().unwrap();
    hidden(&world, &format!("kill {}", daemon.as_raw_pid()))
        .exits(1)
        .says("no confined command of this project started it");
    assert_eq!(world.daemon_pid(), Some(daemon));
}

#[test]
fn a_wrapper_under_a_broker_shares_it() {
    let world = harden(World::new(), &[]);
    let ran = hidden(&world, r#""$CLAUDE_CODE_SHELL" -c 'echo inner; touch x; exit 7'"#);
    ran.exits(7).says("inner").says("writing x was refused");
}

#[test]
fn the_command_ends_as_it_would_in_bash() {
    let world = harden(World::new(), &[]);
    hidden(&world, "exit 42").exits(42);
    let status = shell(&world, "kill -TERM $$").status().unwrap();
    assert_eq!(std::os::unix::process::ExitStatusExt::signal(&status), Some(15));
}
