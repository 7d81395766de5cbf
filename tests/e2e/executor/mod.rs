//! `phasewall run`, here on stand-ins for a host, which can misbehave.

mod real;
mod worktrees;

use std::fs;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::{Value, json};

use crate::world::{Ran, World, eventually};

const TASK: &str = "Fix the famous typo";

fn routed(small: &str, large: &str) -> String {
    format!(
        "
id: routed
initial: plan
states:
  plan: {{model: {small}, thinking_level: low, allowed_tools: [Read], on: {{READY: edit}}}}
  edit: {{model: {large}, thinking_level: high, allowed_tools: [Read, Write, Bash], on: {{DONE: tidy}}}}
  tidy: {{model: {large}, thinking_level: high, allowed_tools: [Read, Write, Bash], on: {{DONE: done}}}}
  done: {{type: final}}
"
    )
}

fn events(ran: &Ran) -> Vec<Value> {
    ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn summary(ran: &Ran) -> Value {
    events(ran).pop().unwrap_or_else(|| panic!("{ran:#?}"))
}

const SIMPLE: &str = "{id: simple, initial: edit, states: {edit: {on: {DONE: done, QUIT: failed}}, done: {type: final}, failed: {type: final}}}";

/// A world whose `claude` is this script. Each prompt is added to `~/prompts`.
fn with_host(script: &str, workflow: &str) -> World {
    let mut world = World::new();
    world.stand_in("claude", &format!("cat >> ~/prompts\n{script}"));
    world.write("../workflow.yaml", workflow);
    world
}

fn prompts(world: &World) -> String {
    fs::read_to_string(world.home.join("prompts")).unwrap_or_default()
}

fn arguments<'a>(flags: &[&'a str]) -> Vec<&'a str> {
    [&["run", "--host", "claude", "--workflow", "../workflow.yaml"], flags, &["--", TASK]].concat()
}

fn spawn(world: &World) -> Child {
    world
        .command("phasewall")
        .args(arguments(&[]))
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .spawn()
        .unwrap()
}

fn exit_code(mut executor: Child) -> Option<i32> {
    eventually("the executor ends", || executor.try_wait().unwrap().is_some());
    executor.wait().unwrap().code()
}

#[test]
fn the_exit_code_tells_completed_from_failed_from_stopped() {
    for (script, code, outcome) in [
        ("phasewall transition DONE", 0, "completed"),
        ("phasewall transition QUIT", 1, "failed"),
        ("true", 3, "stopped"),
    ] {
        let world = with_host(script, SIMPLE);
        assert_eq!(summary(&world.phasewall(&arguments(&["--json"])).exits(code))["outcome"], outcome);
    }
}

#[test]
fn a_missing_host_is_named_before_anything_starts() {
    let world = with_host("", SIMPLE);
    let arguments = ["run", "--host", "cursor", "--workflow", "review", "--worktree", "--", TASK];
    Ran::of(world.command("phasewall").args(arguments).env("PATH", crate::world::binaries()), "")
        .exits(2)
        .says("`cursor-agent`");
    assert_eq!(world.sh("git branch").stdout, "* main\n");
}

#[test]
fn a_crash_or_a_hang_leaves_the_work_and_the_run_intact() {
    let crash = ("touch work; echo out of cheese >&2; kill -SEGV $$", "1h", "out of cheese");
    for (fault, silence, message) in [crash, ("trap '' INT; sleep 600", "1s", "hang")] {
        let world =
            with_host(&format!("test -e ~/mended && exec phasewall transition DONE; {fault}"), SIMPLE);
        world.phasewall(&arguments(&["--max-silence", silence])).exits(2).says(message).says("--resume");
        assert_eq!(world.phase(), "edit");
        assert_eq!(world.project.join("work").exists(), fault == crash.0);
        world.sh("touch ~/mended; rm -f ~/prompts").ok();
        world.phasewall(&["run", "--resume"]).ok();
        assert!(prompts(&world).contains(TASK), "a model that never answered is told the task again");
    }
}

#[test]
fn denials_checks_and_refusals_are_shown_as_they_happen() {
    let checked = "{id: w, initial: plan, guards: {g: {run: exit 7}}, states: {
        plan: {allowed_tools: [Read], on: {DONE: {target: done, guard: g}}}, done: {type: final}}}";
    let mut world =
        with_host(r#"phasewall-hook claude <<<"$PAYLOAD"; phasewall transition DONE; true"#, checked);
    let write = json!({ "tool_name": "Write", "tool_input": { "file_path": world.project.join("a"), "content": "" } });
    world.env.insert("PAYLOAD".into(), world.payload("PreToolUse", write));
    let shown = " > Write a
   Denied: `Write` edits a, and this phase cannot write.
   The check `exit 7` exited with 7.
   Refused: DONE needs the guard 'g'";
    world.phasewall(&arguments(&[])).exits(3).says(shown).says("sent back to work");
}

#[test]
fn the_time_limit_stops_a_host_that_keeps_talking() {
    let world = with_host("while echo '{}'; do sleep 0.05; done", SIMPLE);
    world.phasewall(&arguments(&["--timeout", "1s"])).exits(3).says("--timeout");
}

#[test]
fn a_host_that_does_not_run_the_hook_is_ended() {
    let lines = [
        json!({ "type": "system", "subtype": "init", "session_id": "s" }),
        json!({ "type": "stream_event", "event": { "type": "message_delta", "usage": { "output_tokens": 1 } } }),
    ];
    let world = with_host(&format!("echo '{}'; echo '{}'; sleep 600", lines[0], lines[1]), SIMPLE);
    world.phasewall(&arguments(&[])).exits(2).says("does not run phasewall's hook");
}

#[test]
#[cfg(target_os = "linux")]
fn an_interrupt_leaves_no_child_behind() {
    let world = with_host("setsid sleep 600 & echo $$ $! > ~/draft; mv ~/draft ~/pids; wait", SIMPLE);
    let executor = spawn(&world);
    eventually("the host runs", || world.home.join("pids").exists());
    world.phasewall(&["run", "--resume"]).exits(1).says("still working");
    kill_process(Pid::from_child(&executor), Signal::INT).unwrap();
    assert_eq!(exit_code(executor), Some(130));
    for pid in fs::read_to_string(world.home.join("pids")).unwrap().split_whitespace() {
        assert!(test_kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap()).is_err(), "{pid} lives on");
    }
    assert_eq!(world.phase(), "edit");
}

#[test]
fn a_gate_waits_for_a_person_and_the_agent_hears_the_answer() {
    let gated = SIMPLE.replace("DONE: done", "DONE: {target: done, requires_approval: true}");
    let world = with_host("phasewall transition DONE; true", &gated);
    let executor = spawn(&world);
    eventually("the gate waits", || world.status()["status"] == "waiting");
    world.phasewall(&["reject"]).ok();
    eventually("the agent asks again", || {
        prompts(&world).contains("A person rejected DONE") && world.status()["status"] == "waiting"
    });
    world.phasewall(&["approve"]).ok();
    assert_eq!(exit_code(executor), Some(0));
}

#[test]
fn no_call_passes_on_the_old_route() {
    let script = r#"phasewall transition READY && echo "$PAYLOAD" | phasewall-hook claude > ~/answer
                    phasewall transition DONE; true"#;
    let mut world = with_host(script, &routed("small", "large"));
    let payload = world
        .payload("PreToolUse", json!({ "tool_name": "Read", "tool_input": { "file_path": "/etc/hosts" } }));
    world.env.insert("PAYLOAD".into(), payload);
    world.phasewall(&arguments(&[])).ok();
    assert!(fs::read_to_string(world.home.join("answer")).unwrap().contains("\"deny\""));
}
