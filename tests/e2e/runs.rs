//! A run's life: who it holds, how it moves, and how it ends.

use serde_json::json;

use crate::world::{Ran, World};

const PLAN_THEN_EDIT: &str = "
id: demo
initial: plan
states:
  plan: {allowed_tools: [Read, Bash], instructions: Find the cause., on: {READY: edit}}
  edit: {allowed_tools: [Read, Write, Bash], on: {DONE: done}}
  done: {type: final}
";

fn write_as(world: &World, session: &str, cwd: &std::path::Path, file: &str) -> String {
    let input = json!({ "file_path": cwd.join(file), "content": "x" });
    world
        .hook(
            "PreToolUse",
            json!({ "session_id": session, "cwd": cwd, "tool_name": "Write", "tool_input": input }),
        )
        .verdict()
}

#[test]
fn bugfix_holds_each_phase() {
    let world = World::new();
    assert_eq!((&world.status()["workflow"], &world.status()["phase"]), (&json!(null), &json!(null)));
    world.phasewall(&["start", "bugfix"]).exits(1).says("--test");
    world
        .phasewall(&["start", "bugfix", "--test", "grep -q beta notes.txt"])
        .ok()
        .says("grep -q beta notes.txt");

    assert_eq!(world.judge_line("cat notes.txt"), "pass");
    assert_eq!(world.judge_write("notes.txt"), "deny");
    world
        .call("Bash", json!({ "command": "sed -i s/a/b/ src/main.rs" }))
        .says("Blocked in 'planning': `sed -i` edits src/main.rs, and this phase cannot write.")
        .says("To move on: phasewall transition READY (to implementing).");
    world.phasewall(&["transition", "PASS"]).exits(1).says("READY");

    world.phasewall(&["transition", "READY"]).ok();
    assert_eq!(world.judge_write("notes.txt"), "pass");
    assert_eq!(world.judge_line("git push"), "deny");
    world.phasewall(&["transition", "DONE"]).ok();
    world.phasewall(&["transition", "PASS", "--data", r#"{"tests_pass": true}"#]).exits(1);
    world.write("notes.txt", "beta\n");
    world.phasewall(&["transition", "PASS"]).ok();
    assert_eq!(world.status()["status"], "completed");
}

#[test]
fn killing_the_daemon_loses_neither_the_phase_nor_the_next_verdict() {
    let world = World::new();
    world.start(PLAN_THEN_EDIT, &[]);
    world.kill_daemon();
    assert_eq!((world.judge_write("a"), world.judge_line("ls")), ("deny".into(), "pass".into()));
    world.phasewall(&["transition", "READY"]).ok();
    world.kill_daemon();
    assert_eq!((world.judge_write("a"), world.phase()), ("pass".into(), "edit".into()));
}

#[test]
fn racing_hooks_start_one_daemon() {
    let world = World::new();
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| assert_eq!(world.judge_line("ls"), "pass"));
        }
    });
    let messages = std::fs::read_to_string(world.home.join(".local/state/phasewall/daemon.log")).unwrap();
    assert_eq!(messages.matches("listening").count(), 1, "{messages}");
}

#[test]
fn a_client_with_another_runtime_folder_finds_the_same_daemon() {
    let mut world = World::new();
    world.start(PLAN_THEN_EDIT, &[]);
    let first = world.daemon_pid();
    world.env.remove("XDG_RUNTIME_DIR");
    assert_eq!((world.judge_write("a"), world.daemon_pid()), ("deny".into(), first));
}

#[test]
fn no_change_of_folder_frees_a_conversation() {
    let world = World::new();
    let elsewhere = world.outside().to_path_buf();
    world.start(PLAN_THEN_EDIT, &[]);
    assert_eq!(write_as(&world, "held", &world.project.join("src"), "a"), "deny");
    world.kill_daemon();
    assert_eq!(write_as(&world, "held", &elsewhere, "a"), "deny");
    assert_eq!(write_as(&world, "stranger", &elsewhere, "a"), "pass");
    assert_eq!(write_as(&world, "stranger", &elsewhere, "dev/project/a"), "deny");
}

#[test]
fn a_worktree_that_a_conversation_enters_is_its_project() {
    let world = World::new();
    world.sh("git worktree add -q ../tree && mkdir ../fake && echo 'gitdir: ../tree/../project/.git/worktrees/tree' >../fake/.git").ok();
    let tree = world.home.join("tree");
    world.start(PLAN_THEN_EDIT, &[]);
    assert_eq!(write_as(&world, "held", &world.project, "a"), "deny");
    assert_eq!(write_as(&world, "stranger", &tree, "a"), "pass");
    assert_eq!(write_as(&world, "held", &tree, "a"), "deny");
    world.phasewall(&["transition", "READY"]).ok();
    assert_eq!(write_as(&world, "held", &tree, "a"), "pass");
    assert_eq!(write_as(&world, "held", &world.home.join("fake"), "a"), "deny");
}

#[test]
fn a_final_state_is_read_only_until_a_person_prompts() {
    let world = World::new();
    world.start(PLAN_THEN_EDIT, &[]);
    world.phasewall(&["transition", "READY"]).ok();
    let schedule = json!({ "cron": "* * * * *", "prompt": "carry on" });
    assert_eq!(world.call("CronCreate", schedule).verdict(), "pass");
    world.phasewall(&["transition", "DONE"]).ok();
    assert_eq!((world.judge_write("a"), world.judge_line("ls")), ("deny".into(), "pass".into()));
    world.hook("UserPromptSubmit", json!({ "prompt": "carry on" })).ok();
    assert_eq!(world.judge_write("a"), "deny");
    world.hook("UserPromptSubmit", json!({ "prompt": "thanks, now something else" })).ok();
    assert_eq!((world.judge_write("a"), world.phase()), ("pass".into(), "no run".into()));
}

#[test]
fn the_agent_is_briefed_at_start_on_each_prompt_and_after_a_transition() {
    let world = World::new();
    world.start(PLAN_THEN_EDIT, &[]);
    let done = || {
        world.hook(
            "PostToolUse",
            json!({ "tool_name": "Bash", "tool_input": { "command": "ls" }, "tool_response": "" }),
        )
    };
    world.hook("SessionStart", json!({ "source": "startup" })).says("Find the cause.").says("READY");
    world.hook("UserPromptSubmit", json!({ "prompt": "go" })).says("Find the cause.");
    assert_eq!(done().stdout, "");
    world.phasewall(&["transition", "READY"]).ok();
    done().says("DONE");
    assert_eq!(done().stdout, "");
}

#[test]
fn only_the_driver_is_sent_back_to_work_and_not_for_ever() {
    let world = World::new();
    world.start(PLAN_THEN_EDIT, &[]);
    let sent_back = |fields| world.hook("Stop", fields).ok().stdout.contains(r#""decision":"block""#);
    world.hook("UserPromptSubmit", json!({ "prompt": "go" })).ok();
    assert!(!sent_back(json!({ "session_id": "bystander" })));
    assert!(sent_back(json!({})));
    assert!(!sent_back(json!({})), "it did nothing since it was last sent back");
    let more =
        (0..10).filter(|n| world.judge_line(&format!("echo {n}")) == "pass" && sent_back(json!({}))).count();
    assert_eq!(more, 2);
}

#[test]
fn a_run_that_sat_idle_for_hours_urges_nobody_and_tells_the_person() {
    let world = World::new();
    world.start(PLAN_THEN_EDIT, &[]);
    world.phasewall(&["daemon", "stop"]).ok();
    let database =
        rusqlite::Connection::open(world.home.join(".local/state/phasewall/phasewall.db")).unwrap();
    database
        .execute("UPDATE run_states SET state = json_set(state, '$.last_active', unixepoch() - 86400)", [])
        .unwrap();
    drop(database);
    let answer = world.hook("UserPromptSubmit", json!({ "prompt": "what does main do?" })).json();
    assert!(answer["systemMessage"].as_str().unwrap().contains("phasewall stop"), "{answer}");
    assert_eq!(world.hook("Stop", json!({})).stdout, "");
    assert_eq!(world.judge_write("a"), "deny");
}

#[test]
fn an_agents_shell_cannot_loosen_anything() {
    let world = World::new();
    let as_agent =
        |arguments: &[&str]| Ran::of(world.command("phasewall").args(arguments).env("CLAUDECODE", "1"), "");
    as_agent(&["start", "bugfix", "--test", "true"]).exits(1);
    as_agent(&["start", "review"]).ok();
    for arguments in [
        &["stop"][..],
        &["pause"],
        &["force", "done"],
        &["approve"],
        &["daemon", "stop"],
        &["start", "review"],
    ] {
        as_agent(arguments).exits(1).says("person");
        assert_eq!(world.judge_write("a"), "deny");
    }
    world.phasewall(&["stop"]).ok();
    assert_eq!(world.judge_write("a"), "pass");
}

#[test]
fn a_run_keeps_the_definition_that_it_started_with() {
    let world = World::new();
    world.start(PLAN_THEN_EDIT, &[]);
    world.write(world.home.join("workflow.yaml"), &PLAN_THEN_EDIT.replace("[Read, Bash]", "[Write]"));
    world.kill_daemon();
    assert_eq!(world.judge_write("a"), "deny");
}

#[test]
fn an_observed_run_blocks_nothing() {
    let world = World::new();
    world.start(PLAN_THEN_EDIT, &["--observe"]);
    assert_eq!((world.judge_write("a"), world.judge_line("rm -rf src")), ("pass".into(), "pass".into()));
    assert_eq!(world.hook("Stop", json!({})).stdout, "");
}

#[test]
fn subagents_work_on_branches_side_by_side() {
    let world = World::new();
    world.start(
        "
id: split
initial: start
states:
  start: {on: {GO: {fork: {branches: {a: {initial: look, terminal: end}, b: {initial: edit, terminal: end}}, on_complete: done}}}}
  look: {allowed_tools: [Read], on: {DONE: end}}
  edit: {allowed_tools: [Read, Write], on: {DONE: end}}
  end: {type: final}
  done: {type: final}
",
        &[],
    );
    world.phasewall(&["transition", "GO"]).ok();
    let call = |agent: &str, tool: &str, input| {
        world
            .hook("PreToolUse", json!({ "agent_id": agent, "tool_name": tool, "tool_input": input }))
            .verdict()
    };
    let shell = |agent: &str, line: &str| {
        assert_eq!(call(agent, "Bash", json!({ "command": line })), "pass");
        world.sh(line)
    };
    let write = |agent| call(agent, "Write", json!({ "file_path": world.project.join("a"), "content": "" }));
    shell("one", "phasewall branch a").ok();
    shell("two", "phasewall branch b").ok();
    assert_eq!((write("one"), write("two")), ("deny".into(), "pass".into()));
    shell("two", "phasewall transition DONE").ok().says("Branch 'b' is finished");
    shell("two", "phasewall transition DONE").exits(1);
    assert_eq!(world.phase(), "look");
    shell("one", "phasewall transition DONE").ok();
    assert_eq!(world.phase(), "done");
}

#[test]
fn an_interrupt_sees_edit_tools_and_scripts_alike() {
    let world = World::new();
    world.start(
        "
id: watched
initial: edit
interrupts:
  schema: {trigger: {file_pattern: 'db/**'}, target: migrate}
states:
  edit: {on: {DONE: done}}
  migrate: {on: {BACK: $return}}
  done: {type: final}
",
        &[],
    );
    assert_eq!(world.judge_write("db/a.sql"), "pass");
    assert_eq!(
        (world.judge_line("ls"), world.phase()),
        ("pass".into(), "edit".into()),
        "nothing was written yet"
    );
    world.write("db/a.sql", "x");
    world
        .hook("PostToolUse", json!({ "tool_name": "Write", "tool_input": {}, "tool_response": "" }))
        .says("migrate");
    world.phasewall(&["transition", "BACK"]).ok();

    assert_eq!(world.judge_line("./generate"), "pass");
    world.write("db/b.sql", "x");
    world.phasewall(&["transition", "DONE"]).exits(1);
    assert_eq!(world.phase(), "migrate");
}
