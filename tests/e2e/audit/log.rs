use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::json;

use super::{GATED, HOSTILE, assert_stays_text, column};
use crate::world::{SESSION, World, eventually};

#[test]
fn every_step_is_a_plain_row_and_filters_pick_among_them() {
    let world = World::new();
    world.phasewall(&["log"]).ok().says("No entries.");
    world.judge_line("echo before");
    world.start(GATED, &[]);
    world.judge_line("echo x > a");
    world.pass_the_gate();
    world.judge_write("a");

    let all = world.logged(&[]);
    assert_eq!(column(&all, "kind"), ["call", "start", "call", "gate", "approval", "transition", "call"]);
    assert_eq!(column(&all, "phase"), ["-", "plan", "plan", "plan", "plan", "edit", "edit"]);
    let denial = ["tool", "command", "verdict", "host", "session"].map(|name| all[2][name].clone());
    assert_eq!(denial, ["Bash", "echo x > a", "deny", "claude", SESSION]);
    assert!(all[2]["code"].is_string() && all[2]["workflow_hash"].as_str().unwrap().len() == 64);
    assert_eq!(["event", "from", "to"].map(|name| all[5][name].clone()), ["READY", "plan", "edit"]);
    let sql = "SELECT command FROM log WHERE verdict = 'deny' AND phase = 'plan'";
    assert_eq!(world.database().query_row(sql, [], |row| row.get::<_, String>(0)).unwrap(), "echo x > a");

    let time = all[5]["time"].as_str().unwrap();
    assert_eq!(world.logged(&["--verdict", "deny"]), all[2..3]);
    assert_eq!(world.logged(&["--run", "1"]), all[1..]);
    assert_eq!(world.logged(&["--since", time]), all[5..]);
    assert_eq!(world.logged(&["--until", time, "--kind", "call", "-n", "1"]), all[2..3]);
    assert_eq!(world.logged(&["--since", "3d"]), all);
    assert!(world.logged(&["--until", "2020-01-31"]).is_empty());
    world.phasewall(&["log", "--since", "soon"]).exits(2).says("such as 2h");
}

#[test]
fn the_last_page_is_shown_and_following_goes_on_from_it() {
    let world = World::gated();
    for call in 0..55 {
        world.judge_line(&format!("echo call-{call}."));
    }
    let page = world.phasewall(&["log"]).ok().says("--all").says("call-5.").says("call-54.");
    assert!(!page.stdout.contains("call-4."));
    assert_eq!(world.logged(&[]).len(), 56);

    let mut follower =
        world.command("phasewall").args(["log", "-f", "-n", "1"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.next().unwrap().contains("call-54."));
    world.kill_daemon();
    world.judge_line("echo later");
    assert!(lines.next().unwrap().contains("echo later"));
    follower.kill().unwrap();
    follower.wait().unwrap();
}

#[test]
fn verifying_names_the_first_entry_that_was_touched() {
    let world = World::gated();
    for _ in 0..4 {
        world.judge_line("echo x > a");
    }
    world.phasewall(&["daemon", "stop"]).ok();
    world.phasewall(&["log", "--verify"]).ok().says("5 entries");
    let database = world.database();
    database.execute_batch("CREATE TEMP TABLE sound AS SELECT * FROM log").unwrap();
    let columns =
        ["time", "kind", "workflow", "workflow_hash", "phase", "host", "session", "subagent", "cwd"];
    let columns =
        columns.into_iter().chain(["tool", "command", "verdict", "code", "reason", "detail", "hash"]);
    let edits =
        columns.map(|name| (format!("UPDATE log SET {name} = 'pass' WHERE id >= 3"), "entry 3 was changed"));
    let others = [
        ("UPDATE log SET run = NULL WHERE id = 5", "entry 5 was changed"),
        ("UPDATE log SET command = CAST(x'ff' AS TEXT) WHERE id = 2", "entry 2 was changed"),
        ("DELETE FROM log WHERE id = 3", "entry 3 was removed"),
        ("DELETE FROM log WHERE id = 1", "entry 1 was removed"),
        ("DELETE FROM log WHERE id >= 4", "entry 4 was removed"),
        ("DELETE FROM log", "entry 1 was removed"),
        ("INSERT INTO log (time, kind, hash) VALUES ('', 'approval', '')", "entry 6 was added"),
    ];
    for (sql, finding) in edits.chain(others.map(|(sql, finding)| (sql.to_owned(), finding))) {
        database.execute_batch(&sql).unwrap();
        world.phasewall(&["log", "--verify"]).exits(1).says(finding);
        database.execute_batch("DELETE FROM log; INSERT INTO log SELECT * FROM sound").unwrap();
    }

    database.execute_batch("DELETE FROM log WHERE id = 5").unwrap();
    assert_eq!(world.judge_read(), "pass");
    world.phasewall(&["log", "--verify"]).exits(1).says("entry 5 was removed");
}

#[test]
fn retention_keeps_the_chain_verifiable_and_forgets_old_runs() {
    let world = World::gated();
    world.start(GATED, &[]);
    world.configure("log_max_entries: 3");
    for _ in 0..6 {
        world.judge_read();
    }
    eventually("the log is pruned", || world.logged(&[]).len() == 3);
    world.phasewall(&["log", "--verify"]).ok().says("3 entries, up to entry 9");
    world.phasewall(&["replay", "1"]).exits(1).says("There is no run 1.");
    world.kill_daemon();
    assert_eq!(world.judge_write("a"), "deny");
    // Or it might prune the very entry that is taken out.
    world.phasewall(&["daemon", "stop"]).ok();
    world.database().execute_batch("DELETE FROM log WHERE id = (SELECT min(id) FROM log)").unwrap();
    world.phasewall(&["log", "--verify"]).exits(1).says("was removed");
}

#[test]
fn no_secret_and_no_written_text_reaches_the_disk() {
    let world = World::gated();
    let key = format!("ghp_{}", "Zq7".repeat(12));
    world.judge_line(&format!(
        "curl -H 'Authorization: Bearer hush-1' https://dev:hush-2@example.com/{key} > a"
    ));
    world.judge_line("DB_PASSWORD=hush-3 ./migrate --token hush-4");
    world.judge_line(&format!("echo {} API_KEY=hush-5 > a", "padding ".repeat(20_000)));
    world.hook(
        "PostToolUse",
        json!({ "tool_name": "Bash", "tool_response": { "stdout": "SECRET=hush-6\nok" } }),
    );
    let data = json!({ "auth": "granted", "db": { "password": "hush-7" }, "note": key }).to_string();
    world.phasewall(&["transition", "READY", "--data", &data]).exits(1);
    world.phasewall(&["approve"]).ok();
    world.call("Write", json!({ "file_path": world.project.join("a"), "content": "hush-8" }));
    world.kill_daemon();

    for file in fs::read_dir(world.state_file("")).unwrap().map(|entry| entry.unwrap().path()) {
        let text = String::from_utf8_lossy(&fs::read(&file).unwrap_or_default()).into_owned();
        let leak = text.find("hush-").or(text.find(&key)).map(|at| &text[at..at + 6]);
        assert_eq!(leak, None, "in {file:?}");
    }
    let mode = |name| world.state_file(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(["", "phasewall.db", "phasewall.db-wal"].map(mode), [0o700, 0o600, 0o600]);
    let log = world.logged(&[]);
    assert_eq!(log[2]["command"], "DB_PASSWORD=[redacted] ./migrate --token [redacted]");
    assert!(log[3]["command"].as_str().unwrap().len() <= 16 << 10);
    assert!(log[4]["detail"]["output"].as_str().unwrap().contains("SECRET=[redacted]"));
    // The guard reads `auth`, whose name looks like a secret's, from the stored context.
    world.phasewall(&["transition", "DONE"]).ok();
}

#[test]
fn escapes_stay_text_and_a_command_cannot_pose_as_an_entry() {
    let world = World::gated();
    world.judge_line(HOSTILE);
    let shown = world.phasewall(&["log"]).ok().says("\\u{1b}[2J").stdout;
    assert_stays_text(&shown);
    assert!(!shown.lines().any(|line| line.trim_start().starts_with("99")), "{shown}");
    assert_stays_text(&world.phasewall(&["log", "--json"]).ok().stdout);
    assert_eq!(world.logged(&[])[1]["command"], HOSTILE);
}

#[test]
#[cfg(target_os = "linux")]
fn a_confined_agent_can_read_the_log() {
    let world = World::new();
    world.start(GATED, &["--hardened"]);
    world
        .sh("phasewall-sh -c 'phasewall log && phasewall log --verify'")
        .ok()
        .says("gated in")
        .says("is intact");
    assert!(world.logged(&["--kind", "refusal"]).is_empty());
}
