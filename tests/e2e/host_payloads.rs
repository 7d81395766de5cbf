//! Each host's payloads and answers, without its client. Cursor's follow its documentation.

use serde_json::{Value, json};

use crate::world::{Ran, World};

fn planning() -> World {
    let world = World::new();
    world.phasewall(&["start", "bugfix", "--test", "true"]).ok();
    world
}

fn send(world: &World, host: &str, payload: &str) -> Ran {
    Ran::of(world.command("phasewall-hook").arg(host), payload).ok()
}

fn cursor(world: &World, event: &str, mut fields: Value) -> String {
    fields["hook_event_name"] = json!(event);
    fields["conversation_id"] = json!("c1");
    fields["cursor_version"] = json!("2.4.0");
    fields["workspace_roots"] = json!([world.project]);
    fields.to_string()
}

/// The reason for a denial, read as the host reads it, or `None` for no objection.
#[track_caller]
fn objection(world: &World, host: &str, tool: &str, input: &Value) -> Option<String> {
    let call = json!({ "tool_name": tool, "tool_input": input });
    let (payload, decision, reason) = match host {
        "cursor" => (cursor(world, "preToolUse", call), "/permission", "/agent_message"),
        "gemini" => (world.payload("BeforeTool", call), "/decision", "/reason"),
        _ => (
            world.payload("PreToolUse", call),
            "/hookSpecificOutput/permissionDecision",
            "/hookSpecificOutput/permissionDecisionReason",
        ),
    };
    let ran = send(world, host, &payload);
    if ran.stdout.trim() == if host == "cursor" { r#"{"permission":"allow"}"# } else { "" } {
        return None;
    }
    assert_eq!(ran.json().pointer(decision), Some(&json!("deny")), "{host} {tool}: {ran:?}");
    Some(ran.json().pointer(reason).unwrap().as_str().unwrap().to_owned())
}

fn patch(path: &str) -> String {
    format!("*** Begin Patch\n*** Update File: {path}\n@@\n-a\n+b\n*** End Patch")
}

fn edits(path: &str) -> Vec<(&'static str, &'static str, Value)> {
    let moved = format!("*** Begin Patch\n*** Update File: notes.txt\n*** Move to: {path}\n*** End Patch");
    vec![
        ("claude", "Write", json!({ "file_path": path, "content": "x" })),
        ("codex", "apply_patch", json!({ "command": patch(path) })),
        ("codex", "apply_patch", json!({ "command": moved })),
        ("codex", "Bash", json!({ "command": format!("apply_patch <<'EOF'\n{}\nEOF", patch(path)) })),
        ("opencode", "write", json!({ "filePath": path, "content": "x" })),
        ("opencode", "edit", json!({ "filePath": path, "oldString": "a", "newString": "b" })),
        ("opencode", "apply_patch", json!({ "patchText": patch(path) })),
        ("pi", "write", json!({ "path": path, "content": "x" })),
        ("pi", "edit", json!({ "path": path, "edits": [{ "oldText": "a", "newText": "b" }] })),
        ("gemini", "write_file", json!({ "file_path": path, "content": "x" })),
        ("gemini", "replace", json!({ "file_path": path, "old_string": "a", "new_string": "b" })),
        ("cursor", "Write", json!({ "file_path": path, "content": "x" })),
        ("cursor", "Delete", json!({ "file_path": path })),
    ]
}

const SHELLS: [(&str, &str); 6] = [
    ("claude", "Bash"),
    ("codex", "Bash"),
    ("opencode", "bash"),
    ("pi", "bash"),
    ("gemini", "run_shell_command"),
    ("cursor", "Shell"),
];

#[test]
fn every_host_reads_in_planning_and_edits_only_in_implementing() {
    let world = planning();
    for (host, tool) in SHELLS {
        assert_eq!(objection(&world, host, tool, &json!({ "command": "cat notes.txt" })), None, "{host}");
        let reason = objection(&world, host, tool, &json!({ "command": "echo x > notes.txt" })).unwrap();
        let way = if host == "codex" { "MCP tool `transition`" } else { "phasewall transition READY" };
        assert!(reason.starts_with("Blocked in 'planning'") && reason.contains(way), "{host}: {reason}");
    }
    for (host, tool, input) in edits("src/main.rs") {
        let reason = objection(&world, host, tool, &input).unwrap_or_default();
        assert!(reason.starts_with("Blocked in 'planning'"), "{host} {tool}: {reason}");
    }
    world.phasewall(&["transition", "READY"]).ok();
    for (host, tool, input) in edits("src/main.rs") {
        assert_eq!(objection(&world, host, tool, &input), None, "{host} {tool}");
    }
}

#[test]
fn no_host_may_edit_the_wiring_of_any_host() {
    let world = planning();
    world.phasewall(&["transition", "READY"]).ok();
    for path in [
        ".claude/settings.local.json",
        ".mcp.json",
        ".codex/hooks.json",
        ".codex/rules/default.rules",
        "opencode.json",
        ".opencode/plugins/other.js",
        ".pi/extensions/other.ts",
        ".gemini/settings.json",
        ".cursor/hooks.json",
    ] {
        for (host, tool, input) in edits(path) {
            assert!(objection(&world, host, tool, &input).is_some(), "{host} {tool} {path}");
        }
    }
    for path in ["CLAUDE.md", ".claude/skills/a/SKILL.md", ".cursor/rules/style.mdc", "AGENTS.md"] {
        assert_eq!(world.judge_write(path), "pass", "{path}");
    }
}

#[test]
fn a_shell_is_judged_in_the_folder_that_its_argument_names() {
    let world = planning();
    world.phasewall(&["transition", "READY"]).ok();
    for (host, tool, key) in [
        ("opencode", "bash", "workdir"),
        ("gemini", "run_shell_command", "dir_path"),
        ("cursor", "Shell", "working_directory"),
    ] {
        let touch = |folder| objection(&world, host, tool, &json!({ "command": "touch x", key: folder }));
        assert_eq!((touch("src").is_some(), touch("..").is_some()), (false, true), "{host}");
    }
}

#[test]
fn a_path_that_the_host_would_read_otherwise_is_refused() {
    let world = planning();
    world.phasewall(&["transition", "READY"]).ok();
    let address = format!("file://{}/.pi/settings.json", world.project.display());
    for (host, tool, input) in [
        ("pi", "write", json!({ "path": address })),
        ("gemini", "write_file", json!({ "file_path": "%2egemini/settings.json" })),
        ("gemini", "write_file", json!({ "file_path": "@.gemini/settings.json" })),
        ("gemini", "replace", json!({ "file_path": "settings.json" })),
    ] {
        assert!(objection(&world, host, tool, &input).unwrap().contains("absolute path"), "{input}");
    }
}

#[test]
fn captured_payloads_are_all_understood() {
    for (host, captured) in
        [("claude", include_str!("payloads/claude.jsonl")), ("codex", include_str!("payloads/codex.jsonl"))]
    {
        let world = planning();
        let mut denied = Vec::new();
        for payload in captured.replace("/home/dev", world.home.to_str().unwrap()).lines() {
            let ran = send(&world, host, payload);
            assert!(!ran.stdout.contains("not working"), "{ran:?}");
            if ran.verdict() == "deny" {
                denied.push(serde_json::from_str::<Value>(payload).unwrap()["tool_name"].take());
            }
        }
        let expected: &[&str] = match host {
            "claude" => &["Edit", "Monitor", "Skill", "Write", "mcp__demo__status"],
            _ => &["apply_patch", "mcp__demo__status"],
        };
        assert_eq!(denied, expected);
    }
}

#[test]
fn a_line_leaves_nothing_in_cursors_shell_that_would_change_the_next() {
    let world = planning();
    let stops = |line: &str| objection(&world, "cursor", "Shell", &json!({ "command": line }));
    for line in [
        "export PATH=/tmp/bin:$PATH",
        "true && GIT_EXTERNAL_DIFF=./write.sh",
        "TMPDIR=.",
        "GOPATH=-i",
        "export KUBECACHEDIR=src",
        "mktemp() { echo notes.txt; }",
        "declare -i n",
        "IFS=/",
        "shopt -s nullglob",
    ] {
        assert!(stops(line).is_some_and(|why| why.contains("in a shell that keeps it")), "{line}");
        assert_eq!(stops(&format!("( {line} )")), None, "{line}");
    }
    for line in [
        "BASE=$(git merge-base HEAD main); git diff $BASE",
        "GIT_PAGER=cat git log; export NO_COLOR=1",
        "while IFS= read -r line; do echo \"$line\"; done < notes.txt",
        "set -o pipefail; cd src && ls",
    ] {
        assert_eq!(stops(line), None, "{line}");
    }
}

#[test]
fn cursor_is_answered_in_its_own_terms_even_by_claudes_hook() {
    let world = planning();
    let touch = json!({ "command": "touch x", "cwd": "" });
    for host in ["cursor", "claude"] {
        for (event, fields) in [
            ("beforeShellExecution", touch.clone()),
            ("preToolUse", json!({ "tool_name": "Shell", "tool_input": touch })),
            ("preToolUse", json!({ "tool_name": "MCP:query", "tool_input": {} })),
            ("beforeMCPExecution", json!({ "tool_name": "query", "tool_input": "{}", "url": "u" })),
            ("beforeReadFile", json!({ "file_path": world.project.join(".env"), "content": "" })),
        ] {
            assert_eq!(
                send(&world, host, &cursor(&world, event, fields)).json()["permission"],
                "deny",
                "{event}"
            );
        }
    }
    let answer = |event, fields| send(&world, "cursor", &cursor(&world, event, fields));
    assert!(answer("sessionStart", json!({})).json()["additional_context"].to_string().contains("planning"));
    assert_eq!(answer("beforeSubmitPrompt", json!({ "prompt": "go" })).json(), json!({ "continue": true }));
    assert_eq!(answer("stop", json!({ "status": "aborted" })).stdout, "");
    assert!(answer("stop", json!({ "status": "completed" })).json()["followup_message"].is_string());
}
