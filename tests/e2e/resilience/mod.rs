//! Whatever happens to the daemon, a call is judged rightly or denied, and nothing stored is lost.

mod clients;
mod damage;
#[cfg(target_os = "linux")]
mod limits;

use std::collections::BTreeSet;
use std::os::unix::net::UnixListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, thread};

use rustix::process::{Signal, kill_process};
use serde_json::json;

use crate::world::{Ran, World, binaries, eventually};

/// For the tests that crowd the processors, and those that need much of one within a call's deadline.
fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

impl World {
    fn socket(&self) -> std::path::PathBuf {
        fs::read_link(self.state_file("daemon.address")).unwrap()
    }

    /// An honest call, which only a fault can stop.
    fn try_read(&self) -> Ran {
        self.call("Read", json!({ "file_path": self.project.join("notes.txt") }))
    }

    /// The run of [`World::gated`] still holds the agent, and its log is whole.
    #[track_caller]
    fn assert_holds(&self) {
        assert_eq!([self.judge_read(), self.judge_write("a"), self.phase()], ["pass", "deny", "plan"]);
        assert_eq!(self.logged(&[])[0]["kind"], "start");
        self.phasewall(&["log", "--verify"]).ok();
    }
}

#[test]
fn sixteen_clients_get_right_verdicts_while_the_daemon_is_killed_ten_times() {
    const CALLS: usize = 2000;
    let _turn = take_turn();
    let (world, next) = (World::gated(), AtomicUsize::new(0));
    let line = |call: usize| format!("echo {call}{}", if call.is_multiple_of(2) { "" } else { " > a" });
    let expected = |call: usize| if call.is_multiple_of(2) { "pass" } else { "deny" };
    let kills = AtomicUsize::new(0);
    let client = || {
        for call in
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|call| *call < CALLS)
        {
            if call % 200 == 100 {
                // The others go on meanwhile, so the kill lands in the middle of their calls.
                // Asking for the phase starts a daemon if none runs.
                eventually("a daemon is killed", || {
                    world.daemon_pid().is_some_and(|pid| kill_process(pid, Signal::KILL).is_ok())
                        || world.phase() != "plan"
                });
                kills.fetch_add(1, Ordering::Relaxed);
            }
            let answer = world.call("Bash", json!({ "command": line(call) }));
            assert_eq!(answer.verdict(), expected(call), "{answer:?}");
            assert!(!answer.stderr.contains("could not judge"), "{answer:?}");
        }
    };
    thread::scope(|scope| (0..16).for_each(|_| drop(scope.spawn(client))));

    assert_eq!(kills.into_inner(), 10);
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let logged: BTreeSet<_> = world
        .logged(&["--kind", "call"])
        .iter()
        .map(|entry| (text(&entry["command"]), text(&entry["verdict"])))
        .collect();
    assert_eq!(logged, (0..CALLS).map(|call| (line(call), expected(call).to_owned())).collect());
    world.assert_holds();
}

#[test]
fn a_hung_daemon_denies_and_can_be_ended() {
    let world = World::gated();
    kill_process(world.daemon_pid().unwrap(), Signal::STOP).unwrap();
    let (answer, log) = (world.try_read(), world.phasewall(&["log"]));
    world.phasewall(&["daemon", "stop"]).ok().says("has stopped");
    assert_eq!(answer.says("phasewall daemon stop").verdict(), "deny");
    log.ok().says("gated");
    world.assert_holds();
}

#[test]
fn a_stale_socket_is_replaced() {
    let world = World::gated();
    let socket = world.socket();
    world.kill_daemon();
    world.assert_holds();
    world.phasewall(&["daemon", "stop"]).ok();
    fs::remove_file(&socket).unwrap();
    fs::write(&socket, "not a socket").unwrap();
    world.assert_holds();
    world.phasewall(&["daemon", "stop"]).ok();
    fs::remove_file(&socket).unwrap();
    drop(UnixListener::bind(&socket).unwrap());
    world.assert_holds();
}

#[test]
fn a_deleted_runtime_folder_is_made_again_by_the_same_daemon() {
    let world = World::gated();
    let pid = world.daemon_pid();
    fs::remove_dir_all(&world.env["XDG_RUNTIME_DIR"]).unwrap();
    world.assert_holds();
    assert_eq!(world.daemon_pid(), pid);
}

#[test]
fn an_upgrade_restarts_the_daemon_and_keeps_the_run() {
    let mut world = World::new();
    let folder = world.outside().join("bin");
    let install = format!(
        "mkdir -p {0} && cd {1} && for name in phasewall phasewalld phasewall-hook; do cp $name {0}/new && mv {0}/new {0}/$name; done",
        folder.display(),
        binaries().display()
    );
    world.sh(&install).ok();
    world.env.get_mut("PATH").unwrap().insert_str(0, &format!("{}:", folder.display()));
    world.start(crate::audit::GATED, &[]);
    let old = world.daemon_pid();
    world.sh(&install).ok();
    world.assert_holds();
    assert_ne!(world.daemon_pid(), old);

    world.phasewall(&["daemon", "stop"]).ok();
    world.database().pragma_update(None, "user_version", 99).unwrap();
    assert_eq!(world.try_read().says("a newer phasewall").verdict(), "deny");
    world.phasewall(&["daemon", "repair"]).exits(2).says("a newer phasewall");
}
