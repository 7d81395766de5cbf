//! Statewright's own files, and the thirteen ways in which its enforcement falls short.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use phasewall_workflows::definition::{self, Guard, Operator};
use serde_json::{Map, Value, json};

use crate::world::{Ran, World};

/// A run in the phase `a`, which has these keys. `rest` holds further states, then top-level keys.
fn running(keys: &str, rest: &str) -> World {
    let world = World::new();
    world.start(&workflow(keys, rest), &[]);
    world
}

fn workflow(keys: &str, rest: &str) -> String {
    format!("id: w\ninitial: a\nstates:\n  a: {{{keys}}}\n  done: {{type: final}}\n{rest}")
}

fn send(world: &World, event: &str, data: Value) -> Ran {
    world.phasewall(&["transition", event, "--data", &data.to_string()])
}

#[track_caller]
fn judged(world: &World, verdict: &str, lines: &[&str]) {
    for line in lines {
        assert_eq!(world.judge_line(line), verdict, "{line}");
    }
}

#[test]
fn s01_a_run_guard_does_not_take_the_agents_word() {
    let world = running("on: {GO: {target: done, guard: ok}}", "guards: {ok: {run: test -f fixed}}");
    send(&world, "GO", json!({ "ok": true })).exits(1);
    world.write("fixed", "");
    send(&world, "GO", json!({})).ok();
}

#[test]
fn s02_guards_see_the_events_own_data() {
    let rest = "context: {result: pass}\nguards: {ok: {field: result, op: eq, value: pass}}";
    let world = running("on: {GO: {target: done, guard: ok}}", rest);
    send(&world, "GO", json!({ "result": "fail" })).exits(1);
    assert_eq!(world.status()["context"]["result"], "pass", "a refused event stores nothing");
    send(&world, "GO", json!({ "result": "pass" })).ok();
}

#[test]
fn s03_an_undefined_guard_is_an_error_in_an_array_too() {
    let world = World::new();
    world.write("w.yaml", &workflow("on: {GO: [{target: done, guard: missing}]}", ""));
    world.phasewall(&["start", "./w.yaml"]).exits(1).says("no guard `missing`");
}

#[test]
fn s04_no_route_skips_an_approval() {
    let exits = "allowed_tools: [Read], safe_next: edit, on: {
        PLAIN: {target: edit, requires_approval: true},
        ARRAY: [{target: edit, requires_approval: true}],
        FORK: {fork: {branches: {b: {initial: edit, terminal: done}}, on_complete: done}, requires_approval: true},
        CHILD: {invoke: review, on_complete: edit, requires_approval: true}}";
    let rest = "  edit: {on: {GO: done}}\nmeta: {approval_mode: external}\ninterrupts: {i: {trigger: {file_pattern: x}, target: edit}}";
    let world = running(exits, rest);
    for event in ["MADE_UP", "INTERRUPT:i"] {
        send(&world, event, json!({})).exits(1);
    }
    assert_eq!(world.judge_write("notes.txt"), "deny", "a tool one step away takes no transition");
    for gated in ["PLAIN", "ARRAY", "FORK", "CHILD"] {
        for event in [gated, gated, "MADE_UP", "INTERRUPT:i", "BRANCH_DONE:b"] {
            send(&world, event, json!({})).exits(1);
        }
        assert_eq!((world.phase(), &world.status()["status"]), ("a".into(), &json!("waiting")), "{gated}");
        world.phasewall(&["reject"]).ok();
    }
}

#[test]
fn s05_the_agent_cannot_free_itself() {
    let world = running("on: {GO: done}", "");
    let lines = [
        "phasewall stop",
        "phasewall pause",
        "phasewall trust",
        "echo {} | phasewall mcp",
        "rm ~/.local/state/phasewall/phasewall.db",
    ];
    judged(&world, "deny", &lines);
    assert_eq!(world.judge_write(".phasewall/workflows/free.yaml"), "deny");
    send(&world, "GO", json!({})).ok();
    Ran::of(world.command("phasewall").env("CLAUDECODE", "1").args(["start", "review"]), "").exits(1);
    assert_eq!(world.judge_write("notes.txt"), "deny", "a final state is read-only");
}

#[test]
fn s06_a_branch_is_done_only_in_its_terminal_state() {
    let fork = "on: {GO: {fork: {branches: {b: {initial: work, terminal: end}}, on_complete: done}}}";
    let rest = "  work: {on: {OK: end, BAD: broken}}\n  end: {type: final}\n  broken: {type: final}\n  failed: {type: final}";
    for (event, ending) in [("OK", "done"), ("BAD", "failed")] {
        let world = running(fork, rest);
        send(&world, "GO", json!({})).ok();
        send(&world, "BRANCH_DONE:b", json!({})).exits(1);
        send(&world, event, json!({})).ok();
        assert_eq!(world.phase(), ending);
    }
}

#[test]
fn s07_limits_bind_and_leave_a_way_on() {
    let world = running(
        "max_iterations: 2, on: {GO: b}",
        "  b: {max_edit_lines: 2, max_files_per_state: 1, context_budget_bytes: 100, on: {GO: done}}",
    );
    judged(&world, "pass", &["ls", "pwd"]);
    world.call("Bash", json!({ "command": "ls src" })).says("phasewall transition GO");
    judged(&world, "deny", &["ls src"]);
    judged(&world, "pass", &["phasewall transition GO"]);
    send(&world, "GO", json!({})).ok();
    assert_eq!(
        world
            .call("Write", json!({ "file_path": world.project.join("x"), "content": "1\n2\n3\n" }))
            .verdict(),
        "deny"
    );
    assert_eq!(["x", "x", "y"].map(|file| world.judge_write(file)), ["pass", "pass", "deny"]);
    world.hook(
        "PostToolUse",
        json!({ "tool_name": "Bash", "tool_input": {}, "tool_response": "x".repeat(200) }),
    );
    judged(&world, "deny", &["ls"]);
}

#[test]
fn s08_variables_are_really_blocked_and_set() {
    let mut world = running("blocked_env: [TOKEN], env_overrides: {STAGE: test}, on: {GO: done}", "");
    judged(&world, "deny", &["printenv TOKEN", "echo ${TOKEN:-}", "env", "bash -c 'echo $TOKEN'"]);
    judged(&world, "pass", &["echo TOKEN"]);
    world.env.insert("TOKEN".into(), "hidden".into());
    world.write("show.sh", "echo \"[$TOKEN][$STAGE]\"");
    Ran::of(world.command("phasewall-sh").args(["-c", "sh show.sh"]), "").ok().says("[][test]");
}

#[test]
fn s09_listed_commands_match_parsed_words() {
    let world =
        running("allowed_tools: [Read, Bash], allowed_commands: ['*test*', pytest], on: {GO: done}", "");
    judged(&world, "pass", &["pytest -x", "npm test"]);
    judged(&world, "deny", &["echo x > f # test", "pytest; touch f", "pytest > f", "rm test"]);
}

#[test]
fn s10_nested_and_piped_writes_are_seen() {
    let world = running("allowed_tools: [Read, Bash], on: {GO: done}", "");
    judged(&world, "deny", &["bash -c \"echo x > f\"", "cat notes.txt | rm notes.txt"]);
    judged(&world, "pass", &["grep 'rm -rf > f' notes.txt"]);
}

#[test]
fn s11_the_hook_fails_closed_and_reads_both_lists() {
    let rest =
        "  b: {disallowed_tools: [Write, Edit], on: {GO: c}}\n  c: {allowed_tools: [Edit], on: {GO: done}}";
    let world = running("allowed_tools: [], on: {GO: b}", rest);
    let input =
        json!({ "file_path": world.project.join("notes.txt"), "old_string": "alpha", "new_string": "beta" });
    world.kill_daemon();
    assert_eq!(world.call("Read", input.clone()).verdict(), "deny");
    for verdict in ["deny", "pass"] {
        send(&world, "GO", json!({})).ok();
        assert_eq!(world.call("Edit", input.clone()).verdict(), verdict);
    }
    assert_eq!(Ran::of(world.command("phasewall-hook").arg("claude"), "{broken").verdict(), "deny");
}

#[test]
fn s12_a_shell_edit_fires_an_interrupt_unasked() {
    let rest = "  look: {allowed_tools: [Read], on: {BACK: $return}}\ninterrupts: {i: {trigger: {file_pattern: '*.txt'}, target: look}}";
    let world = running("shell_edits: true, on: {GO: done}", rest);
    judged(&world, "pass", &["echo beta >> notes.txt"]);
    world.sh("echo beta >> notes.txt").ok();
    assert_eq!((world.judge_write("other"), world.phase()), ("deny".into(), "look".into()));
    send(&world, "BACK", json!({})).ok();
    assert_eq!(world.phase(), "a");
}

#[test]
fn s13_a_blocked_child_has_failed() {
    let world = World::new();
    let child = "{id: child, initial: c, states: {c: {on: {STUCK: blocked}}, blocked: {type: final}}}";
    world.write(world.home.join("child.yaml"), child);
    world.start(
        &workflow(
            "on: {GO: {invoke: child, on_complete: done, on_fail: rescue}}",
            "  rescue: {on: {GO: done}}",
        ),
        &[],
    );
    send(&world, "GO", json!({})).ok();
    send(&world, "STUCK", json!({})).ok();
    assert_eq!(world.phase(), "rescue");
}

fn statewrights_files() -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/statewright/workflows");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "json")).collect()
}

/// Data that satisfies the guards of this exit.
fn evidence(workflow: &definition::Workflow, phase: &str, event: &str) -> Value {
    let choices = workflow.states.get(phase).into_iter().flat_map(|state| state.choices());
    let guards = choices.filter(|(name, _)| *name == event).flat_map(|(_, choice)| &choice.guards);
    let field = |guard: &String| match &workflow.guards[guard] {
        Guard::Field { field, op: Operator::Eq, value } => (field.clone(), value.clone()),
        Guard::Field { field, .. } => (field.clone(), json!("evidence")),
        Guard::Run { .. } => panic!("Statewright has no run guards"),
    };
    Value::Object(guards.map(field).collect::<Map<_, _>>())
}

#[test]
#[ignore = "needs ../shared/statewright/workflows"]
fn each_of_statewrights_files_validates_and_is_walked_to_its_end() {
    let files = statewrights_files();
    assert!(!files.is_empty());
    for file in files {
        let (world, path) = (World::new(), file.to_str().unwrap());
        assert!(!world.phasewall(&["validate", path]).ok().stdout.contains("unknown-workflow"), "{path}");
        let workflow = definition::load(path, &fs::read_to_string(path).unwrap()).unwrap();
        if workflow.meta.workspace.as_ref().is_some_and(|workspace| workspace.required) {
            // The executor's tests walk it.
            world.phasewall(&["start", path]).exits(1).says("worktree");
            continue;
        }
        world.phasewall(&["start", path]).ok();
        let mut visits = HashMap::new();
        loop {
            let status = world.status();
            let phase = status["phase"].as_str().unwrap();
            match status["status"].as_str().unwrap() {
                "completed" => break,
                "waiting" => drop(world.phasewall(&["approve"]).ok()),
                "active" => {
                    let tried = visits.entry(format!("{} {phase}", status["workflow"])).or_insert(0);
                    let event = status["exits"][*tried]["event"]
                        .as_str()
                        .unwrap_or_else(|| panic!("{path}: {status}"));
                    *tried += 1;
                    send(&world, event, evidence(&workflow, phase, event));
                }
                other => panic!("{path} is {other} in {phase}"),
            }
        }
    }
}
