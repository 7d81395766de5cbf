//! Which tools a phase allows, and on which files.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::{in_phase, lines_get, read, tools_get};
use crate::corpus::{enter, fixture};

#[test]
fn tool_names_are_capabilities() {
    let world = in_phase("allowed_tools: [read, statewright_transition]");
    tools_get(&world, "pass", &["Read", "Grep", "Glob", "Agent", "TodoWrite", "CronCreate"]);
    tools_get(&world, "deny", &["Write", "Edit", "NotebookEdit", "WebFetch", "EnterWorktree", "Novel"]);
    lines_get(&world, "pass", &["grep -rn a . 2>/dev/null | head", "phasewall transition DONE"]);
    lines_get(&world, "deny", &["ls > /tmp/files.txt", "npm test"]);

    enter(&world, "allowed_tools: [Edit, LS, WebFetch, Novel]", &[]);
    tools_get(&world, "pass", &["Write", "Edit", "NotebookEdit", "Glob", "WebFetch", "Novel"]);
    tools_get(&world, "deny", &["Read", "Grep", "WebSearch"]);
    lines_get(&world, "deny", &["cat notes.txt", "touch new.txt"]);

    enter(&world, "allowed_tools: []", &[]);
    tools_get(&world, "deny", &["Read", "Write"]);
    lines_get(&world, "deny", &["ls", "phasewall status; cat notes.txt"]);
    lines_get(&world, "pass", &["phasewall status 2>/dev/null | head -3"]);
}

#[test]
fn disallowed_tools_win() {
    let world = in_phase("disallowed_tools: [Write, Task, 'mcp__db__drop*']");
    tools_get(&world, "deny", &["Write", "Edit", "NotebookEdit", "Agent", "mcp__db__drop_table"]);
    tools_get(&world, "pass", &["Read", "WebFetch", "mcp__db__query"]);
    lines_get(&world, "deny", &["touch new.txt"]);

    enter(&world, "allowed_tools: [Read, Edit, Write], disallowed_tools: [Write]", &[]);
    tools_get(&world, "pass", &["Edit"]);
    tools_get(&world, "deny", &["Write"]);
}

#[test]
fn mcp_tools_need_listing_but_for_our_own() {
    let world = in_phase("allowed_tools: [Read, mcp__docs, 'mcp__db__get_*', lookup]");
    let own = ["mcp__phasewall__get_state", "mcp__plugin_phasewall_phasewall__transition"];
    tools_get(&world, "pass", &own);
    tools_get(&world, "pass", &["mcp__docs__search", "mcp__db__get_row", "mcp__phasewall__lookup"]);
    tools_get(
        &world,
        "deny",
        &["mcp__db__drop", "mcp__files__read", "mcp__other__transition", "mcp__phasewall__write_file"],
    );
}

#[test]
fn a_scheduled_prompt_carries_no_persons_command() {
    let world = in_phase("allowed_tools: [Read]");
    let schedule =
        |prompt| world.call("CronCreate", json!({ "cron": "* * * * *", "prompt": prompt })).verdict();
    assert_eq!(schedule("/phasewall:approve"), "deny");
    assert_eq!(schedule("now run Phasewall  stop"), "deny");
    assert_eq!(schedule("check phasewall status, then stop"), "pass");
}

#[test]
fn edit_tools_are_judged_by_where_their_path_leads() {
    let world = in_phase("allowed_tools: [Read, Write], writable: ['**', '!tests/']");
    symlink("../tests/test_app.py", world.project.join("src/alias.py")).unwrap();
    symlink("../../elsewhere.txt", world.project.join("src/dangling")).unwrap();
    for path in
        ["src/new.rs", "CLAUDE.md", ".claude/notes.md", ".env", "/tmp/note.txt", "../.claude/plans/a.md"]
    {
        assert_eq!(world.judge_write(path), "pass", "{path}");
    }
    for path in [
        "tests/new.py",
        "src/../tests/a.py",
        "src/alias.py",
        "src/dangling",
        "../a.txt",
        ".claude/settings.json",
        ".claude/settings.json ",
        ".git/hooks/pre-push",
        ".phasewall/config.yaml",
        "../.claude/plans/../settings.json",
    ] {
        assert_eq!(world.judge_write(path), "deny", "{path}");
    }
    enter(&world, "allowed_tools: [Read]", &[]);
    assert_eq!(world.judge_write("../.claude/plans/a.md"), "pass");
    assert_eq!(world.judge_write("../.claude/plans/../../project/notes.txt"), "deny");
}

#[test]
fn secrets_ask_and_where_nobody_is_asked_they_are_denied() {
    let world = fixture();
    assert_eq!(read(&world, ".env").verdict(), "ask");
    assert_eq!(read(&world, ".env.example").verdict(), "pass");
    assert_eq!(
        world.call("Grep", json!({ "pattern": "a", "path": world.home.join(".ssh") })).verdict(),
        "ask"
    );
    let search = |glob| world.call("Grep", json!({ "pattern": "a", "glob": glob })).verdict();
    for glob in ["**/.env*", "*.env", "*.{rs,env}", "*.rs .en?", "*.rs,*.key"] {
        assert_eq!(search(glob), "ask", "{glob}");
    }
    for glob in ["*", "*.*", "**/*.{rs,json}", "!.env", ".env.example", "src/**"] {
        assert_eq!(search(glob), "pass", "{glob}");
    }
    let call = json!({ "tool_name": "Bash", "tool_input": { "command": "cat .env" }, "permission_mode": "bypassPermissions" });
    assert_eq!(world.hook("PreToolUse", call).verdict(), "deny");
}
