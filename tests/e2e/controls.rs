//! Gates, checks, and a person's controls over them.

use std::fs;

use serde_json::json;

use crate::world::{Ran, World, eventually};

const GATED: &str = "
id: gated
initial: plan
states:
  plan:
    allowed_tools: [Read, Write, Bash]
    on:
      READY: {target: edit, requires_approval: true, approval_message: 'Is the plan $(sound)?'}
  edit: {allowed_tools: [Read], on: {DONE: done}}
  done: {type: final}
";

fn checked(guard: &str) -> String {
    format!(
        "{{id: checked, initial: test, guards: {{g: {guard}}}, states: {{test: {{on: {{PASS: {{target: done, guard: g}}}}}}, done: {{type: final}}}}}}"
    )
}

#[test]
fn a_gate_waits_for_a_person_and_shows_the_diff() {
    let world = World::new();
    world.configure(r#"notify: echo "$PHASEWALL_MESSAGE" > ~/told"#);
    world.start(GATED, &[]);
    world.write("notes.txt", "changed\n");
    world.phasewall(&["transition", "READY"]).exits(1).says("approval");
    eventually("the person is told", || {
        fs::read_to_string(world.home.join("told")).is_ok_and(|text| text == "Is the plan $(sound)?\n")
    });
    world.kill_daemon();
    world.phasewall(&["status"]).says("Is the plan").says("+changed");
    world.phasewall(&["transition", "READY"]).exits(1);
    assert_eq!((world.judge_write("a"), world.status()["status"].clone()), ("deny".into(), json!("waiting")));
    assert!(!world.hook("Stop", json!({})).stdout.contains("block"));

    world.phasewall(&["reject"]).ok();
    assert_eq!((world.judge_write("a"), world.phase()), ("pass".into(), "plan".into()));
    world.phasewall(&["transition", "READY"]).exits(1);
    world.phasewall(&["approve", "9999"]).exits(1);
    world.phasewall(&["approve", &world.status()["gate"]["id"].to_string()]).ok();
    assert_eq!(world.phase(), "edit");
}

#[test]
fn a_denied_call_can_be_let_through_once() {
    let world = World::new();
    world.phasewall(&["start", "review"]).ok();
    world.phasewall(&["approve"]).exits(1);
    assert_eq!(world.judge_line("make"), "deny");
    world.phasewall(&["approve"]).ok().says("make");
    assert_eq!(world.judge_line("make clean"), "deny");
    assert_eq!((world.judge_line("make"), world.judge_line("make")), ("pass".into(), "deny".into()));
    world.phasewall(&["approve"]).exits(1).says("make clean");
}

#[test]
fn a_pause_ends_when_told_or_by_itself() {
    let world = World::new();
    world.start(GATED, &[]);
    world.phasewall(&["force", "nowhere"]).exits(1).says("plan");
    world.phasewall(&["force", "edit"]).ok();
    world.phasewall(&["pause"]).ok();
    assert_eq!((world.judge_write("a"), world.judge_line("rm -rf src")), ("pass".into(), "ask".into()));
    world.phasewall(&["transition", "DONE"]).exits(1).says("paused");
    world.phasewall(&["resume"]).ok();
    assert_eq!(world.judge_write("a"), "deny");
    world.phasewall(&["pause", "--for", "soon"]).exits(2);
    world.phasewall(&["pause", "--for", "50ms"]).ok();
    eventually("the pause runs out", || world.judge_write("a") == "deny");
}

#[test]
fn a_failed_check_shows_its_tail_and_can_be_waived() {
    let world = World::new();
    world.start(&checked("{run: 'seq 100000; echo broke >&2; exit 3'}"), &[]);
    let refusal =
        world.phasewall(&["transition", "PASS"]).exits(1).says("100000\nbroke").says("exited with 3");
    assert!(refusal.stderr.len() < 5000);
    world.phasewall(&["approve"]).ok();
    assert_eq!(world.phase(), "done");
    world.phasewall(&["log", "--json"]).says("waiver");
}

#[test]
fn a_check_that_never_ran_or_timed_out_is_no_failing_test() {
    let world = World::new();
    world.start(&checked("{run: no-such-runner, expect: fail}"), &[]);
    world.phasewall(&["transition", "PASS"]).exits(1).says("could not be run");
    world.start(&checked("{run: sleep 600, expect: fail, timeout: 1s}"), &[]);
    world.phasewall(&["transition", "PASS"]).exits(1).says("timeout");
    world.start(&checked("{run: 'sleep 600 & false', expect: fail}"), &[]);
    world.phasewall(&["transition", "PASS"]).ok();
}

#[test]
fn a_long_check_outlives_its_caller_and_holds_up_nobody() {
    let world = World::new();
    world.start(
        &checked("{run: 'echo x >> ../starts; until test -e ../go; do sleep 0.02; done', timeout: 1m}"),
        &[],
    );
    let mut first = world.command("phasewall").args(["transition", "PASS"]).spawn().unwrap();
    eventually("the check starts", || world.home.join("starts").exists());
    first.kill().unwrap();
    first.wait().unwrap();
    assert_eq!((world.judge_line("ls"), world.phase()), ("pass".into(), "test".into()));
    world.write("../go", "");
    world.phasewall(&["transition", "PASS"]).ok();
    assert_eq!(fs::read_to_string(world.home.join("starts")).unwrap(), "x\n");
}

#[test]
fn an_edit_during_a_check_makes_it_run_again() {
    let world = World::new();
    world.start(
        &checked(
            "{run: 'grep -q alpha notes.txt && touch ../read && until test -e ../go; do sleep 0.02; done', timeout: 1m}",
        ),
        &[],
    );
    std::thread::scope(|scope| {
        scope.spawn(|| world.phasewall(&["transition", "PASS"]).exits(1));
        eventually("the check has read the file", || world.home.join("read").exists());
        assert_eq!(world.judge_write("notes.txt"), "pass");
        world.write("notes.txt", "broken\n");
        world.write("../go", "");
    });
}

#[test]
fn a_check_runs_in_the_starters_environment_whose_secrets_are_never_stored() {
    let world = World::new();
    let file = world.write("../w.yaml", &checked(r#"{run: 'echo "[$MODE] [${API_TOKEN:+set}]"; false'}"#));
    let variables = [("MODE", "quick"), ("API_TOKEN", "hunter2hunter2")];
    Ran::of(world.command("phasewall").arg("start").arg(file).envs(variables), "").ok();
    Ran::of(world.command("phasewall").args(["transition", "PASS"]).env("MODE", "forged"), "")
        .says("[quick] [set]");
    world.kill_daemon();
    world.phasewall(&["transition", "PASS"]).says("[quick] []");
    world.sh("grep -r -D skip hunter2 ~/.local/state").exits(1);
}

#[test]
fn the_summary_lists_the_tests_that_changed() {
    let world = World::new();
    world.write("tests/old.rs", "");
    world.sh("git add -A && git commit -qm Test").ok();
    world.start(&checked("{run: 'true'}"), &[]);
    world
        .sh("rm tests/old.rs && mkdir __pycache__ && touch tests/new.rs src/lib.rs __pycache__/test_a.pyc")
        .ok();
    world.phasewall(&["transition", "PASS"]).ok().says("tests/old.rs");
    assert_eq!(world.status()["changed_tests"], json!(["tests/old.rs", "tests/new.rs"]));
}
