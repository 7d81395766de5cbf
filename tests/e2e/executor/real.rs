//! The real clients, with a scripted model.

use serde_json::{Value, json};

use super::{TASK, events, routed, summary};
use crate::clients::{Client, Session, Step};
use crate::world::World;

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
    let of_kind = |kind, field| -> Value {
        events(&session.ran)
            .iter()
            .filter(|event| event["event"] == kind)
            .map(|event| event[field].clone())
            .collect()
    };
    assert_eq!(of_kind("launch", "phase"), json!(["plan", "edit"]));
    assert_eq!(of_kind("phase", "phase"), json!(["plan", "edit", "tidy", "done"]));
    assert_eq!(of_kind("tool", "verdict"), json!(["pass", "deny", "pass", "pass", "pass", "pass", "pass"]));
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
    assert!(session.model_saw("reads as aborted went through") && !session.model_saw("on purpose"));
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
