use std::fs;
use std::os::unix::fs::FileExt;

use crate::audit::GATED;
use crate::world::{World, eventually};

fn stopped() -> World {
    let world = World::gated();
    world.phasewall(&["daemon", "stop"]).ok();
    world
}

/// Calls are denied, the files are left alone, and a repair keeps them.
#[track_caller]
fn denies_until_repaired(world: &World) -> String {
    let damaged = fs::read(world.state_file("phasewall.db")).ok();
    for _ in 0..2 {
        assert_eq!(world.try_read().says("phasewall daemon repair").verdict(), "deny");
    }
    let told = world.phasewall(&["daemon", "repair"]).ok().says("was damaged").stdout;
    let set_aside = world.logged(&[])[0]["detail"]["set_aside"].as_str().unwrap().to_owned();
    assert!(told.contains(&set_aside));
    assert!(fs::read(format!("{set_aside}/phasewall.db")).ok() == damaged);
    assert_eq!(world.judge_read(), "pass");
    world.phasewall(&["log", "--verify"]).ok();
    told
}

#[test]
fn a_ruined_emptied_or_deleted_database_is_never_taken_for_a_new_one() {
    for remains in [Some("garbage ".repeat(4096)), Some(String::new()), None] {
        let world = stopped();
        let file = world.state_file("phasewall.db");
        remains.map_or_else(|| fs::remove_file(&file), |text| fs::write(&file, text)).unwrap();
        world.phasewall(&["log", "--verify"]).exits(2).says("daemon repair");
        assert!(denies_until_repaired(&world).contains("Start it again"));
    }
}

#[test]
fn a_repair_keeps_the_runs_that_can_be_read() {
    let world = stopped();
    world.phasewall(&["daemon", "repair"]).ok().says("is sound");
    let sql = "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = 'log'";
    let offset: u32 = world.database().query_row(sql, [], |row| row.get(0)).unwrap();
    let file = fs::OpenOptions::new().write(true).open(world.state_file("phasewall.db")).unwrap();
    file.write_all_at(&[0xff; 64], offset.into()).unwrap();

    assert_eq!(world.try_read().says("phasewall daemon repair").verdict(), "deny");
    world.phasewall(&["daemon", "repair"]).ok().says("Kept run 1: 'gated' in 'plan'");
    assert_eq!([world.judge_read(), world.judge_write("a")], ["pass", "deny"]);
}

#[test]
fn a_database_that_went_back_in_time_is_noticed() {
    let world = World::new();
    world.judge_read();
    world.phasewall(&["daemon", "stop"]).ok();
    let file = world.state_file("phasewall.db");
    let before_the_run = fs::read(&file).unwrap();
    world.start(GATED, &[]);
    world.phasewall(&["daemon", "stop"]).ok();
    // This is also what SQLite makes of a damaged write-ahead log.
    fs::write(&file, before_the_run).unwrap();
    assert!(denies_until_repaired(&world).contains("lost its newest changes"));
}

#[test]
fn a_run_without_its_state_frees_nobody() {
    let world = stopped();
    world.database().execute_batch("DELETE FROM run_states").unwrap();
    denies_until_repaired(&world);
}

#[test]
fn a_database_that_is_deleted_under_the_daemon_is_written_out_again() {
    for name in ["phasewall.db", "phasewall.db-wal"] {
        let world = World::gated();
        world.sh(&format!("rm ~/.local/state/phasewall/{name}*")).ok();
        assert_eq!(world.judge_write("a"), "deny");
        // A reader may bring a file of that name back too, so it is no sign by itself.
        let messages = || fs::read_to_string(world.state_file("daemon.log")).unwrap();
        eventually("the file is back", || {
            messages().contains("writing it out again") && world.state_file(name).exists()
        });
        world.kill_daemon();
        world.assert_holds();
        assert_eq!(world.logged(&[]).len(), 4);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn writes_that_fail_deny_and_move_nothing() {
    use rustix::process::{Resource, Rlimit, prlimit};
    let world = World::gated();
    let pid = world.daemon_pid();
    let limit = |bytes| prlimit(pid, Resource::Fsize, Rlimit { current: bytes, maximum: None }).unwrap();
    limit(Some(0));
    assert_eq!(world.try_read().says("make room").verdict(), "deny");
    world.phasewall(&["force", "edit"]).exits(2).says("make room");
    limit(None);
    world.assert_holds();
    assert_eq!(world.daemon_pid(), pid);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root, to mount a small disk"]
fn a_full_disk_denies_until_there_is_room() {
    struct Mounted<'a>(&'a World);
    impl Drop for Mounted<'_> {
        fn drop(&mut self) {
            self.0.sh("phasewall daemon stop; umount --lazy ~/.local");
        }
    }
    let world = World::new();
    world.sh("mkdir ~/.local && mount -t tmpfs -o size=2m small ~/.local").ok();
    let _mounted = Mounted(&world);
    world.start(GATED, &[]);
    world.sh("cat /dev/zero > ~/.local/filler").exits(1);
    // The write-ahead log may have some room of its own left.
    let passed = (0..200).take_while(|_| world.judge_read() == "pass").count();
    assert_eq!(world.try_read().says("make room").verdict(), "deny");
    world.kill_daemon();
    assert_eq!(world.judge_write("a"), "deny");
    world.sh("rm ~/.local/filler").ok();
    world.assert_holds();
    assert_eq!(world.logged(&["--verdict", "pass"]).len(), passed + 1);
}
