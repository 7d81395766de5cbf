//! What counts as throwaway, as scratch and as a project.

use serde_json::json;
use tempfile::TempDir;

use super::{in_phase, lines_get};
use crate::corpus::enter;
use crate::world::World;

#[test]
fn a_run_may_delete_what_it_made() {
    let world = in_phase("allowed_tools: [Write, Bash]");
    lines_get(&world, "pass", &["mkdir -p generated/deep", "mv src moved"]);
    assert_eq!(world.judge_write("drafts/a.md"), "pass");
    world.sh("mkdir -p generated/deep drafts && touch generated/deep/a drafts/a.md && mv src moved").ok();
    lines_get(&world, "pass", &["rm -rf generated drafts"]);
    lines_get(&world, "deny", &["rm -rf moved"]);
}

#[test]
fn work_that_was_moved_aside_is_not_throwaway_in_a_later_call() {
    let world = in_phase("allowed_tools: [Write, Bash]");
    let scratch = TempDir::with_prefix_in("pw-", "/tmp").unwrap();
    let aside = scratch.path().join("aside").display().to_string();
    let (away, delete) = (format!("mv src {aside}"), format!("rm -rf {aside}"));
    lines_get(&world, "pass", &[&away]);
    world.sh(&away).ok();
    lines_get(&world, "deny", &[&delete]);
    world.sh(&format!("mv {aside} src")).ok();
    lines_get(&world, "pass", &[&delete]);
}

#[test]
fn a_project_and_a_home_in_the_temp_folder_are_not_scratch() {
    let root = TempDir::with_prefix_in("pw-", "/tmp").unwrap();
    let mut world = World::bare();
    world.home = root.path().canonicalize().unwrap().join("dev");
    world.project = world.home.join("project");
    world.env.insert("HOME".into(), world.home.display().to_string());
    world.write("src/main.rs", "");
    lines_get(&world, "ask", &["rm -rf src", "rm -rf ../.."]);
    enter(&world, "allowed_tools: [Read, Bash]", &[]);
    lines_get(&world, "deny", &["touch a", "touch ~/a", "mv ../.. /tmp/pw-moved", "rm -rf /tmp/pw-*"]);
    lines_get(&world, "pass", &["touch ../../a", "git status"]);
    world.phasewall(&["daemon", "stop"]).ok();
}

#[test]
fn a_write_into_a_project_is_judged_by_its_run() {
    let world = in_phase("allowed_tools: [Read, Bash]");
    let stranger = |line: &str| {
        let call = json!({ "session_id": "another", "cwd": world.home, "tool_name": "Bash", "tool_input": { "command": line } });
        world.hook("PreToolUse", call)
    };
    for line in ["touch project/a", "git -C project commit -am Fix", "cd project && make", "mv project moved"]
    {
        assert_eq!(stranger(line).verdict(), "deny", "{line}");
    }
    stranger("touch project/a").says("The run in ~/project is in 'work'");
    assert_eq!(stranger("cat project/notes.txt > a.txt; make").verdict(), "pass");
}
