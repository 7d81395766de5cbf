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
    world.sh(&format!("mkdir {aside}/part")).ok();
    lines_get(&world, "deny", &[&format!("mv {aside}/part {aside}-part && rm -rf {aside}-part")]);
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

#[test]
fn a_write_to_a_whole_folder_in_scratch_follows_the_links_in_it() {
    let world = in_phase("allowed_tools: [Read, Bash]");
    let scratch = TempDir::with_prefix_in("pw-", "/tmp").unwrap();
    let there = |line: &str| format!("cd {} && {line}", scratch.path().display());
    let setup = "mkdir from rc home hop far big hard venv && echo a > from/a && ln -s ~/.bashrc rc/a \
        && ln -s ~ home/h && ln -s ../far hop/d && ln -s ~/project/notes.txt far/a \
        && ln -s ~/project/notes.txt big/a && (cd big && seq 5000 | xargs touch) \
        && touch other && ln other hard/a && ln -s /bin/sh venv/sh && ln -s /dev/stdout out";
    world.sh(&there(setup)).ok();
    let unpack = |folder| there(&format!("unzip -o ~/project/bundle.zip -d {folder}"));
    let copy = |folder| there(&format!("cp -r from/. {folder}"));
    let at_once = [
        "mkdir new && ln -s ~/project/notes.txt new/a && cp -r from/. new",
        "cp -a far new && cp -r from/. new",
        "echo a 1<~/project/notes.txt >out",
    ];
    lines_get(&world, "deny", &at_once.map(there).each_ref().map(String::as_str));
    lines_get(&world, "deny", &[&copy("rc"), &copy("big"), &copy("hard")]);
    lines_get(&world, "deny", &[&unpack("rc"), &unpack("home"), &unpack("hop"), &unpack("big")]);
    lines_get(&world, "pass", &[&copy("home"), &copy("venv"), &unpack("from"), &unpack("new")]);
}

#[test]
fn a_folder_that_every_phase_may_write_cannot_be_pointed_elsewhere() {
    let world = in_phase("allowed_tools: [Read, Bash]");
    world.configure("writable_folders: [~/notes]");
    lines_get(
        &world,
        "deny",
        &["ln -s ~/project ~/.claude/plans", "ln -s ~ ~/notes", "mv /tmp/pw-link ~/notes"],
    );
    lines_get(&world, "pass", &["mkdir -p ~/notes/a", "cp -r src ~/notes", "echo a > ~/.claude/plans/a.md"]);

    world.write(".claude/settings.json", r#"{"plansDirectory": "plans"}"#);
    assert_eq!(world.judge_write("plans/a.md"), "pass");
    world.sh("ln -s . plans").ok();
    assert_eq!(world.judge_write("plans/README.md"), "deny");
}

#[test]
fn only_the_folder_that_git_ignores_is_output() {
    let world = in_phase("allowed_tools: [Write, Bash]");
    world.write(".gitignore", "/tmp/\n**/obj/*\n!src/vendor\n");
    world.sh("for d in tmp src/tmp src/obj src/vendor; do mkdir $d && touch $d/a; done").ok();
    lines_get(&world, "pass", &["rm -rf tmp src/obj"]);
    lines_get(&world, "deny", &["rm -rf src/tmp", "rm -rf src/vendor"]);
}
