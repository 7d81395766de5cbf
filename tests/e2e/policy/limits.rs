//! A phase's limits on calls, edits, context and variables.

use serde_json::json;

use super::{in_phase, lines_get, read, shell, tools_get};

#[test]
fn the_last_call_is_announced_and_a_transition_outlives_it() {
    let world = in_phase("max_iterations: 3");
    assert_eq!(shell(&world, "ls").stdout, "");
    shell(&world, "ls").says("1 of this phase's 3 tool calls remain");
    lines_get(&world, "pass", &["phasewall status", "ls"]);
    assert_eq!(
        shell(&world, "ls").says("used all of its 3 tool calls").says("transition DONE").verdict(),
        "deny"
    );
    lines_get(&world, "pass", &["phasewall transition DONE"]);
    tools_get(&world, "pass", &["TodoWrite", "mcp__phasewall__get_state"]);
}

#[test]
fn edits_are_limited_in_size_and_in_files() {
    let world = in_phase("max_edit_lines: 2, max_files_per_state: 2, shell_edits: true");
    let write = |content| {
        world.call("Write", json!({ "file_path": world.project.join("a.txt"), "content": content }))
    };
    assert_eq!(write("1\n2\n3\n").says("changes 3 lines").verdict(), "deny");
    assert_eq!(write("1\n2\n").verdict(), "pass");
    lines_get(
        &world,
        "deny",
        &[
            "cat > a.txt <<E\n1\n2\n3\nE",
            r"printf '1\n2\n3\n' > a.txt",
            "cp notes.txt data.csv",
            "sed -i 1d src/*.rs",
        ],
    );
    lines_get(
        &world,
        "pass",
        &["cat > b.txt <<E\n1\n2\nE", "echo a >> ./src/../a.txt", "seq 9 > /tmp/nine", "mkdir docs"],
    );
    assert_eq!(world.judge_write("c.txt"), "deny");
}

#[test]
fn a_context_budget_warns_and_then_binds() {
    let world = in_phase("context_budget_bytes: 1000");
    let result = |bytes| {
        let fields = json!({ "tool_name": "Bash", "tool_input": { "command": "ls" }, "tool_response": "x".repeat(bytes) });
        world.hook("PostToolUse", fields).ok();
    };
    result(930);
    assert_eq!(shell(&world, "ls").says("of this phase's 1000 bytes").verdict(), "pass");
    result(100);
    lines_get(&world, "deny", &["ls"]);
}

#[test]
fn reading_an_unchanged_file_again_draws_a_notice_and_under_a_budget_a_denial() {
    for (rules, fifth) in [("allowed_tools: [Read]", "pass"), ("context_budget_bytes: 100000", "deny")] {
        let world = in_phase(rules);
        assert_eq!([(); 2].map(|()| read(&world, "notes.txt").stdout), ["", ""]);
        read(&world, "notes.txt").says("notes.txt 2 times");
        read(&world, "notes.txt");
        assert_eq!(read(&world, "notes.txt").verdict(), fifth);
        world.write("notes.txt", "changed\n");
        assert_eq!(read(&world, "notes.txt").stdout, "");
    }
}

#[test]
fn blocked_variables_cannot_be_read_by_any_spelling() {
    let world = in_phase("blocked_env: [PROD_URL, 'AWS_*']");
    lines_get(
        &world,
        "deny",
        &[
            "echo $PROD_URL",
            "echo ${PROD_URL:-}",
            "printenv PROD_URL",
            "echo $AWS_REGION",
            "env | grep PROD",
            "set",
            "cat /proc/self/environ",
            "strings /proc/*/env*",
            "python3 -c 'import os; print(os.environ[\"PROD_URL\"])'",
        ],
    );
    lines_get(
        &world,
        "pass",
        &["echo $HOME $PROD_URL_DOCS", "grep -rn PROD_URL src", "printenv HOME", "env A=1 make"],
    );
    assert_eq!(read(&world, "/proc/self/environ").verdict(), "deny");
}
