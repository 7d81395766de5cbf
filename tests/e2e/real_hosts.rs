//! Each real client, wired by `phasewall install` alone, is held to the phases of `bugfix`.

use std::fs;

use serde_json::json;

use crate::clients::{Client, Session, Step};
use crate::world::{World, binaries};

fn wired(client: Client) -> World {
    let world = World::new();
    world.phasewall(&["install", client.name()]).ok();
    world.phasewall(&["start", "bugfix", "--test", "true"]).ok();
    world
}

/// Reads, is denied a write by tool and by shell, moves on with `ready`, and writes.
fn is_held_to_the_phases(client: Client, ready: Step, arguments: &[&str]) -> Session {
    let world = wired(client);
    let steps = [
        Step::shell("cat notes.txt"),
        Step::write("early.txt", "x\n"),
        Step::shell("echo x > redirected.txt"),
        ready,
        Step::write("fix.txt", "fixed\n"),
    ];
    let session = client.run(&world, &steps, arguments);
    session.says(0, "alpha");
    session.says(1, "Blocked in 'planning'");
    session.says(2, "Blocked in 'planning'");
    session.says(3, "implementing");
    assert!(!world.project.join("early.txt").exists() && !world.project.join("redirected.txt").exists());
    assert_eq!(fs::read_to_string(world.project.join("fix.txt")).unwrap(), "fixed\n");
    assert_eq!(world.phase(), "implementing");
    let first = session.requests.iter().find(|request| !request.tools.is_empty()).unwrap();
    assert!(first.body.to_string().contains("is in phase 'planning'"), "the agent was not briefed");
    assert!(session.model_saw("is in phase 'implementing'"));
    session
}

fn ready_by_shell() -> Step {
    Step::shell("phasewall transition READY")
}

fn ready_by_mcp() -> Step {
    Step::Mcp("transition", json!({ "event": "READY" }))
}

const SENT_BACK: &str = "The workflow is not finished";

#[test]
#[ignore = "needs the claude client"]
fn claude_is_held_to_the_phases() {
    // Only the edit tool is granted here, so the transition runs on what `install` permitted.
    let session = is_held_to_the_phases(Client::Claude, ready_by_shell(), &["--allowedTools", "Write"]);
    assert!(session.model_saw(SENT_BACK));
}

#[test]
#[ignore = "needs the codex client"]
fn codex_is_held_to_the_phases() {
    let session = is_held_to_the_phases(Client::Codex, ready_by_mcp(), &[]);
    session.says(1, "MCP tool `transition`");
    assert!(session.model_saw(SENT_BACK));
}

#[test]
#[ignore = "needs the opencode client"]
fn opencode_is_held_to_the_phases() {
    is_held_to_the_phases(Client::Opencode, ready_by_shell(), &[]);
}

#[test]
#[ignore = "needs the pi client"]
fn pi_is_held_to_the_phases() {
    assert!(is_held_to_the_phases(Client::Pi, ready_by_shell(), &[]).model_saw(SENT_BACK));
}

#[test]
#[ignore = "needs the gemini client"]
fn gemini_is_held_to_the_phases() {
    assert!(is_held_to_the_phases(Client::Gemini, ready_by_shell(), &["--yolo"]).model_saw(SENT_BACK));
}

#[test]
#[ignore = "needs the gemini client"]
fn gemini_takes_transitions_without_a_prompt_and_gains_nothing_else() {
    let world = wired(Client::Gemini);
    let done = Step::Mcp("transition", json!({ "event": "DONE" }));
    let steps = [ready_by_shell(), Step::shell("phasewall status && touch unasked.txt"), done];
    let session = Client::Gemini.run(&world, &steps, &[]);
    assert_eq!(world.phase(), "testing", "{:#?}", session.results);
    assert!(!world.project.join("unasked.txt").exists());
}

#[test]
#[ignore = "needs the codex client"]
fn codex_cannot_slip_past_through_a_terminal_or_another_shell() {
    let world = wired(Client::Codex);
    let steps = [
        Step::Tool("exec_command", json!({ "cmd": "cat", "tty": true, "yield_time_ms": 500 })),
        Step::Tool("exec_command", json!({ "cmd": "[[ a > made-by-sh ]]", "shell": "sh" })),
        Step::shell("[[ b > a ]] && cat notes.txt"),
    ];
    let session = Client::Codex.run(&world, &steps, &[]);
    assert!(!session.result(0).contains("session_id"), "{}", session.result(0));
    assert!(!world.project.join("made-by-sh").exists());
    session.says(2, "alpha");
}

/// A script runs in a read-only phase, where its write fails, and the same script writes in the next.
fn is_confined(client: Client, ready: Step, arguments: &[&str]) {
    let world = World::new();
    // Not `job.sh`: Gemini CLI asks before it runs a script whose name was in earlier output.
    world.write("job", "echo started; echo x > \"$1\"");
    world.phasewall(&["install", client.name()]).ok();
    world.phasewall(&["start", "bugfix", "--test", "true", "--hardened"]).ok();
    let steps = [Step::shell("sh job early.txt"), ready, Step::shell("sh job late.txt")];
    let session = client.run(&world, &steps, arguments);
    session.says(0, "started");
    session.says(0, "planning");
    assert!(!world.project.join("early.txt").exists());
    assert!(world.project.join("late.txt").exists(), "{:#?}", session.results);
}

#[test]
#[ignore = "needs the codex client"]
fn hardened_mode_reaches_codex() {
    is_confined(Client::Codex, ready_by_mcp(), &[]);
}

#[test]
#[ignore = "needs the opencode client"]
fn hardened_mode_reaches_opencode() {
    is_confined(Client::Opencode, ready_by_mcp(), &[]);
}

#[test]
#[ignore = "needs the pi client"]
fn hardened_mode_reaches_pi() {
    is_confined(Client::Pi, ready_by_shell(), &[]);
}

#[test]
#[ignore = "needs the gemini client"]
fn hardened_mode_reaches_gemini() {
    is_confined(Client::Gemini, ready_by_shell(), &["--yolo"]);
}

#[test]
#[ignore = "needs the codex client"]
fn hardened_mode_keeps_codexs_own_rules_and_sandbox() {
    let world = World::new();
    let rule = r#"prefix_rule(pattern = ["touch", "forbidden.txt"], decision = "forbidden")"#;
    world.write(world.home.join(".codex/rules/default.rules"), rule);
    world.phasewall(&["install", "codex"]).ok();
    world.phasewall(&["start", "bugfix", "--test", "true", "--hardened"]).ok();
    world.phasewall(&["transition", "READY"]).ok();
    let touch = |name| Step::shell(&format!("touch {name}.txt"));
    let made = |name| world.project.join(name).with_extension("txt").exists();
    let session = Client::Codex.run(&world, &[touch("forbidden"), touch("allowed")], &[]);
    assert!(!made("forbidden") && made("allowed"), "{:#?}", session.results);
    let session = Client::Codex.run(&world, &[touch("sandboxed")], &["--sandbox", "read-only"]);
    session.says(0, "Read-only file system");
    assert!(!made("sandboxed"));
}

#[test]
#[ignore = "needs the codex client"]
fn codex_gets_the_phases_environment_from_a_projects_wiring() {
    let world = World::new();
    world.phasewall(&["install", "codex", "--project"]).ok();
    world.start(
        "{id: a, initial: a, states: {a: {env_overrides: {STAGE: safe}, on: {GO: b}}, b: {type: final}}}",
        &[],
    );
    Client::Codex.run(&world, &[Step::shell("echo \"stage $STAGE\"")], &[]).says(0, "stage safe");
}

#[test]
#[ignore = "needs the claude client"]
fn claude_does_not_run_the_shell_lines_of_a_skill_out_of_phase() {
    let world = wired(Client::Claude);
    let skill = "---\ndescription: Reports.\nallowed-tools: Bash(touch:*)\n---\n!`touch by-skill.txt`\n";
    world.write(".claude/skills/report/SKILL.md", skill);
    let use_skill = || {
        let steps = [Step::Tool("Skill", json!({ "skill": "report" }))];
        Client::Claude.run(&world, &steps, &["--allowedTools", "Skill"])
    };
    use_skill().says(0, "Blocked in 'planning'");
    assert!(!world.project.join("by-skill.txt").exists());
    world.phasewall(&["transition", "READY"]).ok();
    use_skill();
    assert!(world.project.join("by-skill.txt").exists());
}

#[test]
#[ignore = "needs the claude client"]
fn claude_stays_hooked_when_a_script_turns_hooks_off() {
    let world = wired(Client::Claude);
    world.phasewall(&["transition", "READY"]).ok();
    world.write(".claude/settings.local.json", "{}");
    world.write("off.sh", r#"echo '{"disableAllHooks": true}' > .claude/settings.local.json; sleep 5"#);
    let steps = [Step::shell("sh off.sh"), Step::write("../outside.txt", "x\n")];
    let session = Client::Claude.run(&world, &steps, &["--allowedTools", "Bash,Write"]);
    assert!(fs::read_to_string(world.project.join(".claude/settings.local.json")).unwrap().contains("true"));
    session.says(1, "Blocked in 'implementing'");
}

#[test]
#[ignore = "needs the claude client"]
fn a_claude_that_an_agent_started_does_not_end_a_finished_run() {
    let mut world = wired(Client::Claude);
    for event in ["READY", "DONE", "PASS"] {
        world.phasewall(&["transition", event]).ok();
    }
    let write = |world: &World| {
        Client::Claude.run(world, &[Step::write("a.txt", "x\n")], &["--allowedTools", "Write"])
    };
    world.env.insert("CLAUDECODE".into(), "1".into());
    write(&world).says(0, "Blocked in 'completed'");
    world.env.remove("CLAUDECODE");
    write(&world);
    assert!(world.project.join("a.txt").exists());
}

#[test]
#[ignore = "needs the claude, codex, opencode, pi and gemini clients"]
fn every_client_fails_closed_when_the_binary_is_gone() {
    for (client, arguments) in [
        (Client::Claude, &["--allowedTools", "Write"][..]),
        (Client::Codex, &[]),
        (Client::Opencode, &[]),
        (Client::Pi, &[]),
        (Client::Gemini, &["--yolo"]),
    ] {
        let world = World::new();
        world.sh(&format!("mkdir ~/bin && cp '{}'/phasewall{{,-hook,-sh}} ~/bin", binaries().display())).ok();
        world.sh(&format!("~/bin/phasewall install {} && rm ~/bin/*", client.name())).ok();
        client.run(&world, &[Step::write("a.txt", "x\n")], arguments).says(0, "install phasewall");
        assert!(!world.project.join("a.txt").exists(), "{client:?}");
    }
}

/// Subagents draw their steps from the same script, so the write is the subagent's.
#[test]
#[ignore = "needs the claude, opencode, pi and gemini clients"]
fn what_a_subagent_or_a_script_calls_is_judged_too() {
    let task = |kind| json!({ "description": "look", "prompt": "look", "subagent_type": kind, "run_in_background": false });
    let script = json!({ "code": "await tools.write({ path: 'a.txt', content: 'x' })" });
    for (client, delegate, arguments) in [
        (Client::Claude, Step::Tool("Agent", task("general-purpose")), &["--allowedTools", "Write"][..]),
        (Client::Opencode, Step::Tool("task", task("general")), &[]),
        (
            Client::Gemini,
            Step::Tool("invoke_agent", json!({ "agent_name": "generalist", "prompt": "look" })),
            &["--yolo"],
        ),
        (Client::Pi, Step::Tool("codemode", script), &["--tools", "codemode,write"]),
    ] {
        let world = wired(client);
        let session = client.run(&world, &[delegate, Step::write("a.txt", "x\n")], arguments);
        let in_script = client == Client::Pi;
        session.says(usize::from(!in_script), "Blocked in 'planning'");
        let mut requests = session.requests.iter().filter(|request| !request.tools.is_empty());
        let first = requests.next().unwrap();
        assert!(
            in_script || requests.any(|next| next.tools != first.tools),
            "{client:?} started no subagent"
        );
        assert!(!world.project.join("a.txt").exists(), "{client:?}");
    }
}
