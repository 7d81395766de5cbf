use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, thread};

use phasewall_protocol::VERSION;
use serde_json::json;

use super::take_turn;
use crate::audit::GATED;
use crate::world::{World, eventually};

fn request(body: &str) -> Vec<u8> {
    format!("{{\"version\": {VERSION}, \"request\": {body}}}\n").into_bytes()
}

/// The daemon may drop the connection before all is sent.
fn send(world: &World, bytes: &[u8]) -> UnixStream {
    let mut stream = UnixStream::connect(world.socket()).unwrap();
    drop(stream.write_all(bytes));
    stream
}

fn answer(stream: UnixStream) -> String {
    let mut line = String::new();
    drop(BufReader::new(stream).read_line(&mut line));
    line
}

#[test]
fn garbage_gets_a_short_answer_and_restarts_nothing() {
    let _turn = take_turn();
    let world = World::gated();
    let pid = world.daemon_pid();
    let cases = [
        (b"\xff\x00GET /\n".to_vec(), "cannot read"),
        (request(&format!("{{\"{}\": 1}}", "x".repeat(100_000))), "cannot read"),
        (request(&format!("{{\"Transition\": {{\"data\": {{\"a\": {}", "[".repeat(100_000))), "cannot read"),
        (request(&format!("{{\"Transition\": [{}0]}}", "0,".repeat(600_000))), "limit of 1 MiB"),
        (vec![b' '; 33 << 20], "limit of 32 MiB"),
        (request(r#"{"Shutdown": {"proof": "made up"}}"#), "a person's command"),
        (b"{\"version\": 999, \"request\": 1}\n".to_vec(), "Outdated"),
    ];
    for (bytes, expected) in cases {
        let said = answer(send(&world, &bytes));
        assert!(said.contains(expected) && said.len() < 500, "{said}");
    }
    world.assert_holds();
    assert_eq!(world.daemon_pid(), pid);
}

#[test]
fn clients_that_stall_or_flood_hold_up_no_other() {
    let _turn = take_turn();
    let world = World::gated();
    let pid = world.daemon_pid();
    let stalled: Vec<_> = (0..300).map(|_| send(&world, b"{\"version\"")).collect();
    let half = vec![b' '; 12 << 20];
    let half_sent: Vec<_> = (0..12).map(|_| send(&world, &half)).collect();
    let done = AtomicBool::new(false);
    let verdicts = thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                send(&world, &request(r#"{"Subscribe": {"run": 1}}"#));
            }
        });
        let verdicts: Vec<_> = (0..20).map(|_| world.judge_read()).collect();
        done.store(true, Ordering::Relaxed);
        verdicts
    });
    assert_eq!(verdicts, ["pass"; 20]);
    assert_eq!(world.daemon_pid(), pid);
    #[cfg(target_os = "linux")]
    {
        let peak = super::limits::daemon_figure(&world, "status", "VmHWM");
        assert!(peak < 90_000, "144 MiB of half-sent requests took {peak} kB");
    }
    drop((stalled, half_sent));
}

#[test]
fn a_verdict_or_a_transition_that_waits_for_git_holds_up_no_other() {
    let _turn = take_turn();
    let mut world = World::new();
    let hold = "if [ -e ~/slow ]; then : > ~/waiting; while [ -e ~/slow ]; do sleep 0.05; done; fi";
    world.stand_in("git", &format!("{hold}\nPATH=${{PATH#*:}} exec git \"$@\""));
    world.start(GATED, &[]);
    world.phasewall(&["force", "edit"]).ok();
    world.write("target/built", "");

    let meanwhile = |slow: &(dyn Fn() + Sync), other: &dyn Fn() -> bool| {
        world.sh("rm -f ~/waiting; touch ~/slow").ok();
        thread::scope(|scope| {
            let slow = scope.spawn(slow);
            eventually("git is asked", || world.home.join("waiting").exists());
            let overtook = other() && !slow.is_finished();
            fs::remove_file(world.home.join("slow")).unwrap();
            assert!(overtook);
        });
    };
    let is_answered = || answer(send(&world, &request(r#"{"Ping": null}"#))).contains("pid");
    meanwhile(&|| assert_eq!(world.judge_line("rm -rf target"), "pass"), &is_answered);
    // A verdict that a transition has overtaken is given again, in the new phase.
    let goes_back = || world.phasewall(&["transition", "BACK"]).code == Some(0);
    meanwhile(&|| assert_eq!(world.judge_line("rm -rf target"), "deny"), &goes_back);
    world.phasewall(&["force", "edit"]).ok();
    let data = json!({ "auth": "granted" }).to_string();
    meanwhile(&|| drop(world.phasewall(&["transition", "DONE", "--data", &data]).ok()), &|| {
        world.judge_read() == "pass"
    });
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root, to act as another user"]
fn another_users_process_is_refused() {
    let world = World::gated();
    let socket = world.socket();
    let as_stranger = || {
        let socket = socket.clone();
        let ask = move || {
            rustix::thread::set_thread_uid(rustix::process::Uid::from_raw(65534)).unwrap();
            let mut stream = UnixStream::connect(socket)?;
            drop(stream.write_all(&request(r#"{"Ping": null}"#)));
            std::io::Result::Ok(answer(stream))
        };
        thread::spawn(ask).join().unwrap()
    };
    assert_eq!(as_stranger().unwrap_err().kind(), std::io::ErrorKind::PermissionDenied);
    // Even if the modes were loosened, the daemon asks the kernel who is calling.
    for path in socket.ancestors().take(3) {
        fs::set_permissions(path, fs::Permissions::from_mode(0o777)).unwrap();
    }
    assert_eq!(as_stranger().unwrap(), "");
    assert!(fs::read_to_string(world.state_file("daemon.log")).unwrap().contains("uid=65534"));
    world.assert_holds();
}
