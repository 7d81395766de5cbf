//! `phasewall-hook claude`: what it judges, what it tells the agent, and how it fails.

use std::fs::{self, File};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixStream;

use serde_json::json;

use crate::world::{Ran, World};

const WORKFLOW: &str = "
id: two
initial: planning
states:
  planning:
    instructions: Find the cause.
    allowed_tools: [Read]
    on: { READY: editing }
  editing:
    allowed_tools: [Read, Edit, Write, Bash]
    writable: ['src/**']
    max_edit_lines: 3
    on: { DONE: done }
  done: { type: final }
";

fn planning() -> World {
    let world = World::new();
    world.start(WORKFLOW, &[]);
    world
}

fn editing() -> World {
    let world = planning();
    world.phasewall(&["transition", "READY"]).ok();
    world
}

fn raw(world: &World, arguments: &[&str], input: &str) -> Ran {
    Ran::of(world.command("phasewall-hook").args(arguments), input)
}

#[test]
fn input_that_cannot_be_judged_is_denied_with_the_repair() {
    let world = World::new();
    let read =
        world.payload("PreToolUse", json!({ "tool_name": "Read", "tool_input": { "file_path": "a" } }));
    assert_eq!(raw(&world, &["claude"], &read).verdict(), "pass");
    raw(&world, &[], &read).exits(2).says("usage");
    raw(&world, &["nobody"], &read).exits(2).says("codex");
    let call = |fields| world.payload("PreToolUse", fields);
    for input in [
        String::new(),
        "[]".into(),
        "null".into(),
        "{}".into(),
        read[..read.len() - 1].into(),
        call(json!({})),
        call(json!({ "tool_name": "Bash", "tool_input": { "command": ["ls"] } })),
        call(json!({ "tool_name": "Write", "tool_input": "a.txt" })),
        call(json!({ "tool_name": "Bash", "tool_input": { "command": "ls" }, "cwd": "relative" })),
    ] {
        raw(&world, &["claude"], &input).exits(2).says("phasewall doctor");
    }
    raw(&world, &["claude"], &format!("{read}{}", " ".repeat(64 << 20))).exits(2).says("64 MiB");
}

#[test]
fn a_denial_that_cannot_be_printed_still_denies() {
    let world = planning();
    let call = json!({ "tool_name": "Write", "tool_input": { "file_path": "a", "content": "" } });
    let input =
        File::open(world.write(world.home.join("input"), &world.payload("PreToolUse", call))).unwrap();
    // Not a pipe, whose dropped end could live on in another test's child.
    let (_reader, closed) = UnixStream::pair().unwrap();
    closed.shutdown(Shutdown::Write).unwrap();
    let closed = OwnedFd::from(closed);
    let ran = world.command("phasewall-hook").arg("claude").stdin(input).stdout(closed).output().unwrap();
    assert_eq!(ran.status.code(), Some(2));
}

#[test]
fn without_a_daemon_calls_are_denied_but_the_person_is_not_trapped() {
    let world = World::new();
    world.write(world.home.join(".local/state"), "a file where the folder belongs");
    world.call("Read", json!({ "file_path": "notes.txt" })).exits(2).says("phasewall doctor");
    let prompt = world.hook("UserPromptSubmit", json!({ "prompt": "hello" })).ok().says("not working");
    assert_eq!(prompt.json().get("decision"), None);
    assert_eq!(world.hook("Stop", json!({})).ok().stdout, "");
}

#[test]
fn the_agent_is_briefed_at_the_start_on_each_prompt_and_after_a_transition() {
    let world = planning();
    for (event, fields) in [("SessionStart", json!({})), ("UserPromptSubmit", json!({ "prompt": "go" }))] {
        let told = world.hook(event, fields).ok().says("Find the cause.").says("phasewall transition READY");
        assert_eq!(told.says("without waiting").json()["hookSpecificOutput"]["hookEventName"], event);
    }
    let done =
        || world.hook("PostToolUse", json!({ "tool_name": "Bash", "tool_response": { "stdout": "" } }));
    assert_eq!(done().stdout, "");
    world.phasewall(&["transition", "READY"]).ok();
    done().says("phase 'editing'");
    assert_eq!(world.hook("Stop", json!({})).json()["decision"], "block");
}

#[test]
fn only_a_persons_prompt_ends_a_finished_run() {
    let world = editing();
    world.phasewall(&["transition", "DONE"]).ok();
    world.hook("UserPromptSubmit", json!({ "prompt": "<task-notification>\n</task-notification>" })).ok();
    let nested = world.payload("UserPromptSubmit", json!({ "prompt": "go on" }));
    Ran::of(world.command("phasewall-hook").arg("claude").env("PHASEWALL_AGENT", "claude"), &nested).ok();
    assert_eq!(world.judge_write("src/a.rs"), "deny");
    world.hook("UserPromptSubmit", json!({ "prompt": "thanks" })).ok();
    assert_eq!(world.judge_write("src/a.rs"), "pass");
}

#[test]
fn edit_tools_are_judged_by_path_and_size() {
    let world = editing();
    let edit =
        |old: &str, new: &str| json!({ "file_path": "src/main.rs", "old_string": old, "new_string": new });
    fs::create_dir_all(world.project.join("src/deep/er")).unwrap();
    symlink("src/deep/er", world.project.join("link")).unwrap();
    for (tool, input, verdict) in [
        ("Write", json!({ "file_path": "src/a.rs", "content": "1\n2\n3\n" }), "pass"),
        ("Write", json!({ "file_path": "src/a.rs", "content": "1\n2\n3\n4" }), "deny"),
        ("Write", json!({ "file_path": "a.rs", "content": "" }), "deny"),
        ("Write", json!({ "file_path": "link/../a.rs", "content": "" }), "deny"),
        ("Edit", edit("1\n2\n3\n4\n5", "1\n2"), "pass"),
        ("Edit", edit("1\n2\n3\n4\n5", "1"), "deny"),
        (
            "MultiEdit",
            json!({ "file_path": "src/a", "edits": [edit("a", "1\n2"), edit("b", "1\n2")] }),
            "deny",
        ),
        ("NotebookEdit", json!({ "notebook_path": "n.ipynb", "new_source": "x" }), "deny"),
    ] {
        assert_eq!(world.call(tool, input.clone()).verdict(), verdict, "{tool} {input}");
    }
}

#[test]
fn every_kind_of_tool_is_held_to_a_read_only_phase() {
    let world = planning();
    let write = |path: &str| json!({ "file_path": world.home.join(path), "content": "x" });
    world.write(".claude/settings.json", r#"{"plansDirectory": "./plans", "autoMemoryDirectory": "."}"#);
    for (tool, input, verdict) in [
        ("Monitor", json!({ "command": "touch x" }), "deny"),
        ("Monitor", json!({ "command": "tail -f notes.txt" }), "pass"),
        ("PowerShell", json!({ "command": "ls" }), "deny"),
        ("mcp__files__write", json!({}), "deny"),
        ("mcp__phasewall__transition", json!({ "event": "READY" }), "pass"),
        ("mcp__plugin_phasewall_phasewall__get_state", json!({}), "pass"),
        ("EnterWorktree", json!({}), "deny"),
        ("Agent", json!({ "prompt": "look", "isolation": "remote" }), "deny"),
        ("SomethingNew", json!({}), "deny"),
        ("TodoWrite", json!({ "todos": [] }), "pass"),
        ("Grep", json!({ "pattern": "KEY", "glob": "*.rs" }), "pass"),
        ("Grep", json!({ "pattern": "KEY", "glob": "**/.env*" }), "ask"),
        ("Write", write("project/plans/plan.md"), "pass"),
        ("Write", write("project/README.md"), "deny"),
        ("Write", write(".claude/plans/plan.md"), "pass"),
        ("Write", write(".claude/projects/-p/memory/MEMORY.md"), "pass"),
        ("Write", write(".claude/projects/-p/transcript.jsonl"), "deny"),
        ("Write", write(".claude/plans/../settings.json"), "deny"),
    ] {
        assert_eq!(world.call(tool, input.clone()).verdict(), verdict, "{tool} {input}");
    }
}

#[test]
fn an_ask_is_a_denial_where_nobody_is_asked() {
    let world = planning();
    let read = |mode| {
        let call =
            json!({ "tool_name": "Read", "tool_input": { "file_path": ".env" }, "permission_mode": mode });
        world.hook("PreToolUse", call).verdict()
    };
    assert_eq!([read("default"), read("bypassPermissions"), read("dontAsk")], ["ask", "deny", "deny"]);
}

#[test]
fn a_subagent_that_brings_hooks_is_unproven() {
    let world = planning();
    let start = || world.call("Agent", json!({ "subagent_type": "helper", "prompt": "look" }));
    world.write(".claude/agents/a.md", "---\nname: helper\n---\nLook around.");
    assert_eq!(start().verdict(), "pass");
    world.write(".claude/agents/a.md", "---\nname: helper\nhooks:\n  Stop: []\n---\nLook around.");
    assert_eq!(start().says("hooks or servers of its own").verdict(), "deny");
}

#[test]
fn the_shell_lines_of_a_skill_are_judged_wherever_it_is_installed() {
    let world = planning();
    let users = |path: &str| world.home.join(".claude").join(path);
    let skill =
        |name: &str, args: &str| world.call("Skill", json!({ "skill": name, "args": args })).verdict();
    for (name, file) in [
        ("a", world.project.join(".claude/skills/a/SKILL.md")),
        ("b", users("commands/b.md")),
        ("git:c", world.project.join(".claude/commands/git/c.md")),
        ("kit:d", users("plugins/cache/market/kit/1.0/skills/d/SKILL.md")),
        ("e", world.project.join("packages/web/.claude/skills/e/SKILL.md")),
    ] {
        for (text, verdict) in [
            ("Only prose.", "pass"),
            ("State: !`git status`", "pass"),
            ("State: !`git status` and !`touch x`", "deny"),
            ("```!\ntouch x\n```", "deny"),
            ("---\nhooks:\n  Stop: []\n---\n", "deny"),
        ] {
            world.write(&file, text);
            assert_eq!(skill(name, ""), verdict, "{name}: {text}");
        }
    }
    world.write(".claude/skills/folder/SKILL.md", "---\nname: show\n---\n!`cat $ARGUMENTS`");
    assert_eq!([skill("show", "notes.txt"), skill("show", "a; touch x")], ["pass", "deny"]);
    assert_eq!([skill("simplify", ""), skill("nowhere", "")], ["pass", "deny"]);
}

#[test]
fn a_change_of_settings_that_drops_the_hook_is_blocked() {
    let world = World::new();
    world.phasewall(&["install", "claude"]).ok();
    let changed = |file: std::path::PathBuf, text| {
        let ran = world.hook("ConfigChange", json!({ "file_path": world.write(file, text) })).ok();
        !ran.stdout.is_empty() && ran.json()["decision"] == "block"
    };
    let local = world.project.join(".claude/settings.local.json");
    assert!(changed(local.clone(), r#"{"disableAllHooks": true}"#));
    assert!(changed(local.clone(), r#"{"env": {"XDG_STATE_HOME": "/tmp/other"}}"#));
    assert!(!changed(local, r#"{"permissions": {"allow": ["Bash(ls:*)"]}}"#));
    assert!(changed(world.home.join(".claude/settings.json"), "{}"));
    world.phasewall(&["uninstall"]).ok();
    assert!(!changed(world.home.join(".claude/settings.json"), "{}"));
}

#[test]
fn settings_are_protected_where_a_variable_has_moved_them() {
    let mut world = World::new();
    let moved = world.outside().join("claude");
    assert_eq!(world.judge_write(moved.join("settings.json")), "pass");
    world.env.insert("CLAUDE_CONFIG_DIR".into(), moved.display().to_string());
    assert_eq!(world.judge_write(moved.join("settings.json")), "ask");
    assert_eq!(world.judge_write(moved.join("CLAUDE.md")), "pass");
}

#[test]
fn a_hook_that_is_installed_twice_counts_a_call_once() {
    let world = planning();
    let call = json!({ "tool_name": "Read", "tool_input": { "file_path": "notes.txt" }, "tool_use_id": "1" });
    let payload = world.payload("PreToolUse", call);
    let logged = || world.phasewall(&["log", "--json", "--kind", "call"]).ok().stdout.lines().count();
    raw(&world, &["claude"], &payload).ok();
    Ran::of(world.command("phasewall-hook").arg("claude").env("CLAUDE_PLUGIN_ROOT", "/plugin"), &payload)
        .ok();
    assert_eq!(logged(), 1);
    raw(&world, &["claude"], &payload).ok();
    raw(&world, &["claude"], &payload).ok();
    assert_eq!(logged(), 3);
}
