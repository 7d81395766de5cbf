//! `phasewall mcp`, driven by the official SDK's client and by Claude Code.

mod agent;
mod upstream;

use phasewall_workflows::policy::OWN_MCP_TOOLS;
use serde_json::{Value, json};

use self::agent::{Agent, Era};
use crate::clients::{Client, Step};
use crate::world::World;

const ERAS: [Era; 2] = [Era::Handshake, Era::Stateless];

fn none() -> Value {
    json!({})
}

fn event(name: &str) -> Value {
    json!({ "event": name })
}

fn one_phase(more: Value) -> Value {
    let mut definition = json!({ "id": "own", "initial": "free", "states": { "free": { "on": { "GO": "done" } }, "done": { "type": "final" } } });
    definition.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    definition
}

#[test]
fn the_sdks_client_drives_bugfix() {
    for era in ERAS {
        let world = World::new();
        world.configure("commands: {test: test -f fixed}");
        let agent = Agent::connect(&world, era, false);
        assert_eq!(agent.tools(), OWN_MCP_TOOLS);
        assert_eq!(agent.call("get_status", none())["active_workflow"], Value::Null);
        agent.is_refused("get_state", none(), "load_workflow");
        assert_eq!(agent.call("list_workflows", none())["workflows"][0], "bugfix");
        assert_eq!(agent.call("get_workflow", json!({ "name": "tdd" }))["definition"]["initial"], "red");
        agent.is_refused("load_workflow", json!({ "name": "./w.yaml" }), "only by its name");

        let loaded = agent.call("load_workflow", json!({ "name": "bugfix", "session_id": "ignored" }));
        assert_eq!(
            (&loaded["initial_state"], &loaded["state_snapshot"]["allowed_tools"][0]),
            (&json!("planning"), &json!("Read"))
        );
        assert_eq!(world.judge_write("fixed"), "deny");
        agent.is_refused("transition", event("PASS"), "READY");
        agent.is_refused("transition", none(), "missing field `event`");
        let moved =
            agent.call("transition", json!({ "event": "READY", "data": "{\"rationale\": \"found\"}" }));
        assert_eq!((&moved["transitioned"], &moved["to"]), (&json!(true), &json!("implementing")));
        agent.call("transition", event("DONE"));
        agent.is_refused("transition", event("PASS"), "test -f fixed");
        world.write("fixed", "");
        agent.call("transition", event("PASS"));

        let state = agent.call("get_state", none());
        assert_eq!((&state["is_final"], &state["context"]["rationale"]), (&json!(true), &json!("found")));
        let visits = &agent.call("get_usage", none())["states"];
        assert_eq!(
            (&visits[0]["state"], &visits[0]["calls"], &visits[3]["state"]),
            (&json!("planning"), &json!(1), &json!("completed"))
        );
        agent.is_refused("load_workflow", json!({ "name": "review" }), "phasewall start review");
    }
}

#[test]
fn what_loosens_happens_only_on_a_persons_yes() {
    let wishes = [
        ("pause", none(), "phasewall pause", "status", json!("paused")),
        ("force_state", json!({ "state": "testing" }), "phasewall force testing", "phase", json!("testing")),
        ("load_workflow", json!({ "name": "review" }), "phasewall start review", "workflow", json!("review")),
        ("deactivate", none(), "phasewall stop", "workflow", Value::Null),
    ];
    for era in ERAS {
        let world = World::new();
        let (mute, agent) = (Agent::connect(&world, era, false), Agent::connect(&world, era, true));
        for (tool, arguments, command, field, value) in &wishes {
            world.phasewall(&["start", "bugfix", "--test", "true"]).ok();
            let before = world.status();
            mute.is_refused(tool, arguments.clone(), command);
            for answer in [
                json!({ "action": "decline", "content": { "approve": true } }),
                json!({ "action": "accept", "content": {} }),
                json!({ "action": "accept", "content": { "approve": false } }),
            ] {
                agent.answers(answer);
                agent.is_refused(tool, arguments.clone(), command);
            }
            assert_eq!(world.status(), before);
            agent.approves(true);
            agent.call(tool, arguments.clone());
            assert!(agent.last_question().contains(command));
            assert_eq!(world.status()[field], *value, "{tool}");
        }
    }
}

#[test]
fn a_gate_is_put_to_the_person_with_its_message_and_the_diff() {
    for era in ERAS {
        let world = World::new();
        world.phasewall(&["start", "feature", "--test", "true"]).ok();
        world.write("notes.txt", "changed\n");
        let agent = Agent::connect(&world, era, true);
        let ready = json!({ "event": "READY", "data": { "plan": "Add a flag" } });
        let pending = agent.call("transition", ready.clone());
        assert_eq!(pending["status"], "pending_approval");
        assert_eq!(
            agent.call("get_state", none())["pending_approval"]["approval_id"],
            pending["approval_id"]
        );
        let question = agent.last_question();
        for part in ["Read the agent's plan", "Add a flag", "+changed", "phasewall approve"] {
            assert!(question.contains(part), "{question}");
        }
        agent.approves(false);
        agent.is_refused("transition", ready.clone(), "rejected");
        assert_eq!((world.phase(), &world.status()["status"]), ("planning".into(), &json!("active")));
        agent.approves(true);
        assert_eq!(agent.call("transition", ready)["to"], "implementing");
    }
}

#[test]
fn an_agents_own_workflow_frees_nobody() {
    let world = World::new();
    let agent = Agent::connect(&world, Era::Handshake, true);
    let create = |name: &str, more| json!({ "name": name, "definition": one_phase(more) });
    agent.is_refused("create_workflow", create("bugfix", none()), "another name");
    agent.is_refused("create_workflow", create("../up", none()), "a name is");
    agent.is_refused("create_workflow", create("own", json!({ "initial": "nowhere" })), "undefined-state");
    agent.call("create_workflow", create("own", none()));
    agent.is_refused("create_workflow", create("own", none()), "overwrite");

    let told =
        agent.call("create_workflow", create("runs", json!({ "guards": { "g": { "run": "touch ran" } } })));
    assert!(
        told.as_str().unwrap().contains("phasewall trust") && agent.last_question().contains("touch ran")
    );
    agent.is_refused("load_workflow", json!({ "name": "runs" }), "phasewall trust");
    world.phasewall(&["start", "review"]).ok();
    agent.is_refused("load_workflow", json!({ "name": "own" }), "phasewall start own");
    assert_eq!(
        (world.judge_write("notes.txt"), world.sh("git status --short").stdout),
        ("deny".into(), String::new())
    );

    agent.approves(true);
    assert_eq!(agent.call("load_workflow", json!({ "name": "runs" }))["initial_state"], "free");
}

#[test]
fn a_loaded_run_holds_only_the_conversation_that_the_hook_saw() {
    let world = World::new();
    let agent = Agent::connect(&world, Era::Handshake, true);
    let hooked = |tool: &str, arguments: Value| {
        assert_eq!(world.call(&format!("mcp__phasewall__{tool}"), arguments.clone()).verdict(), "pass");
        let result = agent.call(tool, arguments);
        world.hook(
            "PostToolUse",
            json!({ "tool_name": format!("mcp__phasewall__{tool}"), "tool_input": {}, "tool_response": "" }),
        );
        result
    };
    let write = json!({ "session_id": "other", "tool_name": "Write", "tool_input": { "file_path": world.project.join("a"), "content": "" } });
    let verdicts = || (world.judge_write("a"), world.hook("PreToolUse", write.clone()).verdict());
    hooked("load_workflow", json!({ "name": "review" }));
    assert_eq!(verdicts(), ("deny".into(), "pass".into()));
    agent.approves(true);
    hooked("pause", none());
    assert_eq!(verdicts(), ("pass".into(), "pass".into()));
    assert_eq!(hooked("load_workflow", json!({ "name": "review", "resume": true }))["resumed"], true);
    hooked("load_workflow", json!({ "name": "review" }));
    assert_eq!(verdicts(), ("deny".into(), "pass".into()));
}

#[test]
fn forks_and_invokes_report_statewrights_statuses() {
    let world = World::new();
    world.start(
        "
id: split
initial: start
states:
  start: {on: {GO: {fork: {branches: {a: {initial: work, terminal: end}, b: {initial: work, terminal: end}}, on_complete: ask}}}}
  work: {on: {GO: end}}
  ask: {on: {GO: {invoke: review, on_complete: end}}}
  end: {type: final}
",
        &[],
    );
    let agent = Agent::connect(&world, Era::Handshake, false);
    let statuses =
        ["GO", "GO", "GO", "GO", "DONE"].map(|name| agent.call("transition", event(name))["status"].clone());
    assert_eq!(statuses, ["forked", "branch_completed", "joined", "subflow_started", "subflow_completed"]);
}

#[test]
fn search_docs_finds_the_section() {
    let world = World::new();
    let agent = Agent::connect(&world, Era::Handshake, false);
    assert_eq!(
        agent.call("search_docs", json!({ "query": "upstream servers" }))["results"][0]["link"],
        "docs/mcp.md#upstream-servers"
    );
    assert_eq!(agent.call("search_docs", json!({ "query": "xyzzy" }))["results"], json!([]));
}

#[test]
#[ignore = "needs the claude client"]
fn claude_drives_a_run_over_mcp() {
    let world = World::new();
    world.configure("commands: {test: test -f fixed}");
    world.phasewall(&["install", "claude"]).ok();
    let steps = [
        Step::Mcp("load_workflow", json!({ "name": "bugfix" })),
        Step::write("fixed", "x\n"),
        Step::Mcp("deactivate", none()),
        Step::Mcp("transition", event("READY")),
        Step::write("fixed", "x\n"),
        Step::Mcp("transition", event("DONE")),
        Step::Mcp("transition", event("PASS")),
        Step::Mcp("get_state", none()),
    ];
    let session = Client::Claude.run(&world, &steps, &["--allowedTools", "Write,mcp__phasewall__deactivate"]);
    session.says(0, "planning");
    session.says(1, "Blocked in 'planning'");
    session.says(2, "phasewall stop");
    session.says(7, "completed");
    assert_eq!(world.phase(), "completed");
}
