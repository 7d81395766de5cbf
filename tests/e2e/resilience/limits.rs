//! Size is measured in memory, processor time and bytes read, which a busy machine does not change.

use std::fs;

use serde_json::json;

use super::take_turn;
use crate::audit::GATED;
use crate::world::{Ran, World};

/// A number from one of the daemon's files in `/proc`.
pub fn daemon_figure(world: &World, file: &str, name: &str) -> u64 {
    let pid = world.daemon_pid().unwrap().as_raw_nonzero();
    figure(&fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap(), name)
}

fn figure(text: &str, name: &str) -> u64 {
    text.split_once(&format!("{name}:")).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

/// With 400 MB of address space and 5 seconds of processor time, which the daemon inherits.
fn capped(world: &World, line: &str, stdin: &str) -> Ran {
    Ran::of(world.command("bash").args(["-c", &format!("ulimit -v 400000 -t 5; exec {line}")]), stdin)
}

#[test]
fn every_limit_on_a_call_is_refused_by_name_under_a_memory_cap() {
    let _turn = take_turn();
    let world = World::new();
    world.write("gated.yaml", GATED);
    capped(&world, "phasewall start gated.yaml", "").ok();
    let pid = world.daemon_pid();
    let nested = |depth| format!("echo {}x{}", "$(echo ".repeat(depth), ")".repeat(depth));
    let cases = [
        (format!("echo {}", "a".repeat(1 << 20)), "1 MiB"),
        (format!("echo {}", "a".repeat(40 << 20)), "1 MiB"),
        (format!("echo {}", "a".repeat(64 << 20)), "64 MiB"),
        (nested(65), "64"),
        (nested(5000), "64"),
        ("a<<".repeat(300_000), "work limit"),
    ];
    let frame =
        world.payload("PreToolUse", json!({ "tool_name": "Bash", "tool_input": { "command": "LINE" } }));
    for (line, limit) in cases {
        let answer = capped(&world, "phasewall-hook claude", &frame.replace("LINE", &line));
        assert_eq!(answer.says(limit).verdict(), "deny");
    }
    world.assert_holds();
    assert_eq!(world.daemon_pid(), pid);
}

#[test]
fn a_workflow_or_settings_file_past_the_limit_is_refused_under_a_memory_cap() {
    let _turn = take_turn();
    let world = World::new();
    let level = |n: usize| format!("  l{n}: &l{n} [{}]\n", vec![format!("*l{}", n - 1); 9].join(", "));
    let deep = format!("context:\n  l0: &l0 x\n{}", (1..12).map(level).collect::<String>());
    let wide =
        format!("context:\n  text: &t {}\n  copies: [{}]\n", "x".repeat(300_000), vec!["*t"; 5000].join(","));
    for bomb in [deep, wide, format!("# {}", "x".repeat(1 << 20))] {
        world.write("big.yaml", &format!("{GATED}{bomb}"));
        assert_ne!(capped(&world, "phasewall validate big.yaml", "").says("1 MiB").code, Some(0));
        assert_ne!(capped(&world, "phasewall start big.yaml", "").says("1 MiB").code, Some(0));
        world.write(".phasewall/config.yaml", &bomb);
        let read =
            world.payload("PreToolUse", json!({ "tool_name": "Read", "tool_input": { "file_path": "a" } }));
        assert_eq!(capped(&world, "phasewall-hook claude", &read).says("1 MiB").verdict(), "deny");
        fs::remove_file(world.project.join(".phasewall/config.yaml")).unwrap();
    }
}

#[test]
#[ignore = "writes a log of 400 MB"]
fn a_million_entries_slow_nothing() {
    let world = World::gated();
    world.judge_line("echo x > a");
    let read_for_verdicts = || {
        world.phasewall(&["daemon", "stop"]).ok();
        assert!((0..300).all(|_| world.judge_read() == "pass"));
        daemon_figure(&world, "io", "rchar")
    };
    let with_none = read_for_verdicts();
    world.phasewall(&["daemon", "stop"]).ok();
    let columns =
        "time, kind, run, workflow, workflow_hash, phase, host, session, cwd, tool, command, verdict, hash";
    let fill = format!(
        "WITH RECURSIVE many(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM many WHERE n < 1000000)
         INSERT INTO log ({columns}) SELECT {columns} FROM log, many WHERE id = 3;
         UPDATE log_ends SET last_id = (SELECT max(id) FROM log)"
    );
    world.database().execute_batch(&fill).unwrap();

    let with_a_million = read_for_verdicts();
    assert!(with_a_million < with_none + (4 << 20), "{with_a_million} bytes read, against {with_none}");
    // An unoptimised daemon's own code takes most of the 30 MB, so there only what it allocates is counted.
    let (field, most) = if cfg!(debug_assertions) { ("RssAnon", 10_000) } else { ("VmHWM", 30_000) };
    assert!(daemon_figure(&world, "status", field) < most);
    for filters in ["", "--run 1", "--verdict deny", "--run 1 --verdict deny", "--since 1d"] {
        let shown =
            world.sh(&format!("phasewall log {filters} && cat /proc/$$/io; true")).ok().says(" plan ");
        assert!(
            figure(&shown.stdout, "rchar") < 1 << 20,
            "`log {filters}` read {}",
            figure(&shown.stdout, "rchar")
        );
    }
}
