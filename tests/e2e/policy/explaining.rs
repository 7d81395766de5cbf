//! What a denial, `phasewall check` and the manual say about a verdict.

use phasewall_workflows::policy::Code;
use serde_json::{Value, json};

use super::{in_phase, shell};
use crate::world::World;

#[test]
fn a_denial_names_the_cause_the_phase_and_the_way_on() {
    let world = World::new();
    world.phasewall(&["start", "bugfix", "--test", "true"]).ok();
    shell(&world, "ls; sed -i s/a/b/ src/main.rs")
        .says("Blocked in 'planning': `sed -i` edits src/main.rs, and this phase cannot write.")
        .says("Allowed: Read, Grep, Glob")
        .says("phasewall transition READY");
}

#[test]
fn check_marks_the_cause_and_says_what_would_let_it_pass() {
    let world = in_phase("allowed_tools: [Read, Bash]");
    let checked = world.phasewall(&["check", "echo '\x1b[2J' > notes.txt"]).exits(1);
    let checked = checked.says("deny[read-only-phase]").says("`>` writes notes.txt").says("Add `Edit`");
    let lines: Vec<&str> = checked.stdout.lines().collect();
    let shown = lines.iter().position(|line| line.contains(r"echo '\u{1b}[2J'")).unwrap();
    assert_eq!(lines[shown].find('>'), lines[shown + 1].find('^'), "{}", checked.stdout);

    let json = world
        .phasewall(&["check", "--json", "--workflow", "bugfix", "--phase", "implementing", "touch a"])
        .ok()
        .json();
    assert_eq!([&json["verdict"], &json["code"]], [&json!("pass"), &Value::Null]);
    world.phasewall(&["check", "cat .env"]).ok().says("ask[secret]");
    world.phasewall(&["check", "--workflow", "bugfix", "--phase", "plan", "ls"]).exits(2).says("planning");
}

#[test]
fn the_manual_has_a_row_for_each_code_and_no_other() {
    let manual = include_str!("../../../docs/policy.md").split_once("## Codes").unwrap().1;
    let rows = manual.lines().take_while(|line| !line.starts_with("## "));
    let documented: Vec<&str> = rows.filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
    assert_eq!(documented, Code::ALL.iter().map(|code| code.name()).collect::<Vec<_>>());
}
