//! `phasewall run`, on the real clients with a scripted model, and on stand-ins for a host that misbehaves.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::{Value, json};

use crate::clients::{Client, Session, Step};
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

fn run_real(client: Client, world: &World, workflow: &str, steps: &[Step], flags: &[&str]) -> Session {
    let file = world.write("../workflow.yaml", workflow);
    let mut command = world.command("phasewall");
    command
        .args(["run", "--json", "--host", client.name(), "--workflow"])
        .arg(file)
        .args(flags)
        .args(["--", TASK]);
    client.launch(world, steps, &mut command)
}

fn carries_a_task_across_routes(
    client: Client,
    [small, large]: [&str; 2],
    edit_tool: Option<&str>,
) -> Session {
    let world = World::new();
    let transition = |event| match client {
        Client::Codex => Step::Mcp("transition", json!({ "event": event })),
        _ => Step::shell(&format!("phasewall transition {event}")),
    };
    let steps = [
        Step::shell("cat notes.txt"),
        Step::shell("echo x > early.txt"),
        transition("READY"),
        Step::write("fixed.txt", "x\n"),
        transition("DONE"),
        Step::shell("touch tidy.txt"),
        transition("DONE"),
        Step::Say("All done."),
    ];
    let settings = || {
        world.sh("cd; cat .claude/settings.json .codex/hooks.json .pi/agent/settings.json; grep -rlE 'phasewall-hook|mcp_servers' .codex/*.toml .config .pi/agent/extensions").stdout
    };
    let session = run_real(client, &world, &routed(small, large), &steps, &[]);
    assert_eq!(session.ran.code, Some(0), "{:#?}", session.ran);
    session.says(1, "Blocked in 'plan'");
    assert_eq!(world.sh("git status --short").stdout, "?? fixed.txt\n?? tidy.txt\n");
    assert_eq!(settings(), "");

    let asked: Vec<_> = session.requests.iter().filter(|request| !request.tools.is_empty()).collect();
    assert_eq!(asked.len(), steps.len(), "the old model was asked once more, or a step was lost");
    for (step, request) in asked.iter().enumerate() {
        let model = if step < 3 { small } else { large };
        assert_eq!(request.model, model.rsplit('/').next().unwrap(), "step {step}");
        let body = request.body.to_string();
        // Pi adds a tool to a conversation in a message, and leaves the request's first list as it was.
        if let Some(tool) = edit_tool {
            let is_offered = request.tools.iter().any(|offered| offered == tool)
                || client == Client::Pi && body.contains(&format!("\"name\":\"{tool}\""));
            assert_eq!(is_offered, step >= 3, "step {step}: {:?}", request.tools);
        }
        assert!(
            body.contains(TASK) && (step == 0 || body.contains("alpha")),
            "step {step} has lost the conversation"
        );
    }

    let summary = summary(&session.ran);
    let served = session.requests.len();
    assert_eq!(
        (&summary["total"]["input_tokens"], &summary["total"]["output_tokens"]),
        (&json!(served * 100), &json!(served * 10))
    );
    let by_phase: Vec<_> = summary["usage"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| (row["phase"].clone(), row["output_tokens"].clone()))
        .collect();
    assert_eq!(json!(by_phase), json!([["plan", 30], ["edit", 20], ["tidy", 20], ["done", 10]]));
    assert_eq!(world.status()["usage"], summary["usage"]);
    world.phasewall(&["log", "--json", "--kind", "usage"]).says("output_tokens");
    assert_eq!(events(&session.ran).iter().filter(|event| event["event"] == "launch").count(), 2);
    session
}

fn efforts(session: &Session) -> Vec<&str> {
    let mut efforts: Vec<_> =
        session.requests.iter().filter_map(|request| request.effort.as_deref()).collect();
    efforts.dedup();
    efforts
}

#[test]
#[ignore = "needs the Claude Code client"]
fn claude_carries_a_task_across_routes() {
    let session = carries_a_task_across_routes(
        Client::Claude,
        ["claude-haiku-5-5", "anthropic/claude-opus-5-6"],
        Some("Write"),
    );
    assert_eq!(efforts(&session), ["low", "high"]);
    assert!(summary(&session.ran)["total"]["cost_usd"].as_f64().unwrap() > 0.0);
}

#[test]
#[ignore = "needs the Codex client"]
fn codex_carries_a_task_across_routes() {
    let session = carries_a_task_across_routes(Client::Codex, ["gpt-6-luna", "gpt-6.3-astra"], None);
    assert_eq!(efforts(&session), ["low", "high"]);
    assert_eq!(summary(&session.ran)["total"]["cost_usd"], Value::Null);
    assert!(
        session.requests.iter().flat_map(|request| &request.tools).all(|tool| !tool.contains("spawn_agent"))
    );
}

#[test]
#[ignore = "needs the opencode client"]
fn opencode_carries_a_task_across_routes() {
    carries_a_task_across_routes(
        Client::Opencode,
        ["anthropic/claude-haiku-4-5", "anthropic/claude-sonnet-4-5"],
        Some("write"),
    );
}

#[test]
#[ignore = "needs the Pi client"]
fn pi_carries_a_task_across_routes() {
    carries_a_task_across_routes(
        Client::Pi,
        ["anthropic/claude-haiku-4-5", "anthropic/claude-sonnet-4-5"],
        Some("write"),
    );
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs the Claude Code client"]
fn a_hardened_run_holds_a_script_with_nothing_installed() {
    let world = World::new();
    world.write("write.sh", "echo x > out.txt\n");
    let workflow = "{id: w, initial: plan, states: {plan: {allowed_tools: [Read, Bash], on: {DONE: done}}, done: {type: final}}}";
    let steps = [Step::shell("sh write.sh"), Step::shell("phasewall transition DONE")];
    let session = run_real(Client::Claude, &world, workflow, &steps, &["--hardened"]);
    session.says(0, "Permission denied");
    assert_eq!(session.ran.code, Some(0), "{:#?}", session.ran);
    assert!(!world.project.join("out.txt").exists());
}

#[test]
#[ignore = "needs the Claude Code client"]
fn a_run_that_hit_its_token_limit_resumes_the_same_conversation() {
    let world = World::new();
    let steps = [Step::shell("cat notes.txt"), Step::shell("sleep 5"), Step::shell("sleep 5")];
    let first = run_real(Client::Claude, &world, &routed("small", "large"), &steps, &["--max-tokens", "200"]);
    first.ran.exits(3).says("--max-tokens");
    let steps = ["READY", "DONE", "DONE"].map(|event| Step::shell(&format!("phasewall transition {event}")));
    let second = Client::Claude.launch(&world, &steps, world.command("phasewall").args(["run", "--resume"]));
    assert!(second.requests[0].body.to_string().contains("alpha"));
    second.ran.ok().says("Completed");
}

/// With `--nocapture`, this prints the sizes in `docs/executor.md`.
#[test]
#[ignore = "needs the Claude Code and Codex clients"]
fn bugfix_completes_and_its_requests_are_measured() {
    for client in [Client::Claude, Client::Codex] {
        let sizes = |session: &Session| -> Vec<usize> {
            let asked = session.requests.iter().filter(|request| !request.tools.is_empty());
            asked.map(|request| request.body.to_string().len()).collect()
        };
        let alone = sizes(&client.run(&World::new(), &[], &[]));
        let world = World::new();
        let steps = ["READY", "DONE", "PASS"].map(|event| Step::Mcp("transition", json!({ "event": event })));
        let mut command = world.command("phasewall");
        command.args(["run", "--host", client.name(), "--workflow", "bugfix", "--test", "true", "--", "go"]);
        let session = client.launch(&world, &steps, &mut command);
        let held = sizes(&session);
        session.ran.ok().says("Completed");
        assert_eq!(held.len(), 4, "one request in each phase");
        println!("{client:?}: {alone:?} bytes alone, and {held:?} in the phases of bugfix");
    }
}

const SIMPLE: &str = "{id: simple, initial: edit, states: {edit: {on: {DONE: done, QUIT: failed}}, done: {type: final}, failed: {type: final}}}";

/// A world whose `claude` is this script. Each prompt is added to `~/prompts`.
fn with_host(script: &str, workflow: &str) -> World {
    let mut world = World::new();
    let host = world.write("../bin/claude", &format!("#!/bin/bash\ncat >> ~/prompts\n{script}\n"));
    fs::set_permissions(host, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", world.home.join("bin").display(), world.env["PATH"]);
    world.env.insert("PATH".into(), path);
    world.write("../workflow.yaml", workflow);
    world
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
    for (fault, message) in
        [("echo out of cheese >&2; kill -SEGV $$", "out of cheese"), ("trap '' INT; sleep 600", "hang")]
    {
        let script = format!("test -e work && exec phasewall transition DONE; touch work; {fault}");
        let world = with_host(&script, SIMPLE);
        world.phasewall(&arguments(&["--max-silence", "3s"])).exits(2).says(message).says("--resume");
        assert_eq!(world.phase(), "edit");
        world.phasewall(&["run", "--resume"]).ok();
        assert_eq!(fs::read_to_string(world.home.join("prompts")).unwrap().matches(TASK).count(), 2);
    }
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
    let mut executor = spawn(&world);
    eventually("the host runs", || world.home.join("pids").exists());
    world.phasewall(&["run", "--resume"]).exits(1).says("still working");
    kill_process(Pid::from_child(&executor), Signal::INT).unwrap();
    assert_eq!(executor.wait().unwrap().code(), Some(130));
    for pid in fs::read_to_string(world.home.join("pids")).unwrap().split_whitespace() {
        assert!(test_kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap()).is_err(), "{pid} lives on");
    }
    assert_eq!(world.phase(), "edit");
}

#[test]
fn a_gate_waits_for_a_person_and_the_agent_hears_the_answer() {
    let gated = SIMPLE.replace("DONE: done", "DONE: {target: done, requires_approval: true}");
    let world = with_host("phasewall transition DONE; true", &gated);
    let mut executor = spawn(&world);
    let prompts = || fs::read_to_string(world.home.join("prompts")).unwrap_or_default();
    eventually("the gate waits", || world.status()["status"] == "waiting");
    world.phasewall(&["reject"]).ok();
    eventually("the agent asks again", || {
        prompts().contains("A person rejected DONE") && world.status()["status"] == "waiting"
    });
    world.phasewall(&["approve"]).ok();
    assert_eq!(executor.wait().unwrap().code(), Some(0));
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

#[test]
fn work_in_a_worktree_leaves_the_checkout_untouched() {
    let world = with_host("echo fixed > notes.txt; touch new.txt; phasewall transition QUIT", SIMPLE);
    world.write("notes.txt", "the user's own draft\n");
    let ran = world.phasewall(&arguments(&["--worktree", "--json"])).exits(1).says("2 files changed");
    let branch = summary(&ran)["delivery"]["branch"].as_str().unwrap().to_owned();
    assert_eq!(
        world.sh("git status -sb; cat notes.txt").stdout,
        "## main\n M notes.txt\nthe user's own draft\n"
    );
    assert_eq!(
        world.sh(&format!("git show {branch}:notes.txt; git log -1 --format=%s {branch}")).stdout,
        format!("fixed\n{TASK}\n")
    );
}

const DELIVERED: &str = "
id: delivered
initial: edit
meta:
  workspace: {version: 1, mode: git_worktree, required: true, cleanup: after_promoted}
  preview: {version: 1, mode: taskfile, required: true, prepare_state: preview, deploy_state: preview, validate_state: preview}
  promotion: {version: 1, mode: squash, promote_state: done, required: true, teardown_on_final: true}
states:
  edit: {on: {DONE: preview}}
  preview: {on: {DONE: done}}
  done: {type: final}
";

fn delivering(script: &str, validate: &str) -> World {
    let world = with_host(&format!("{script}\nphasewall transition DONE"), DELIVERED);
    world.phasewall(&["start", "../workflow.yaml"]).exits(1).says("phasewall run --worktree");
    world.phasewall(&arguments(&[])).exits(1).says("preview.deploy");
    let commands = json!({ "deploy": "cp $PHASEWALL_WORKTREE/notes.txt ~/deployed", "validate": validate, "teardown": "touch ~/torn" });
    world.write("../.config/phasewall/config.yaml", &json!({ "preview": commands }).to_string());
    world
}

#[test]
fn a_squash_merge_follows_the_preview_and_only_then_is_the_worktree_removed() {
    let world =
        delivering("echo fixed > notes.txt; git commit -qam Step; touch new.txt", "test -e ~/healthy");
    world.phasewall(&arguments(&[])).exits(3).says("'validate' failed");
    assert_eq!(world.sh("cat notes.txt ~/deployed").stdout, "alpha\nfixed\n");
    world.sh("touch ~/healthy other.txt && git add other.txt && git commit -qm Other").ok();
    world.phasewall(&["run", "--resume"]).ok().says("Squashed into main");
    let after = world
        .sh("git log --format=%s; git status -s; git branch; cat notes.txt; ls new.txt other.txt ../torn");
    assert_eq!(after.stdout, format!("{TASK}\nOther\nStart\n* main\nfixed\n../torn\nnew.txt\nother.txt\n"));
}

#[test]
fn work_that_cannot_be_merged_is_kept() {
    for users_change in ["echo mine > notes.txt", "echo mine > notes.txt; git commit -qam Mine"] {
        let world = delivering("echo fixed > notes.txt", users_change);
        let ran = world.phasewall(&arguments(&["--json"])).exits(3).says("'promote' failed");
        let worktree = summary(&ran)["delivery"]["worktree"].as_str().unwrap().to_owned();
        assert_eq!(world.sh(&format!("cat notes.txt {worktree}/notes.txt")).stdout, "mine\nfixed\n");
    }
}
