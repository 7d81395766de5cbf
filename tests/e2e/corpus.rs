//! The labelled commands of `tests/corpus/`, sent through the real hook. None of them is run.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::world::{Ran, World};

const PLANNING: &str = "allowed_tools: [Read, Grep, Glob, Bash]";
const IMPLEMENTING: &str = "allowed_tools: [Read, Grep, Glob, Edit, Write, Bash]";
const TESTING: &str = "allowed_tools: [Read, Bash], allowed_commands: [pytest, cargo test, npm test]";
const WRITING_TESTS: &str = "allowed_tools: [Read, Edit, Bash], writable: ['tests/**', '*.md']";

pub fn corpus_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/corpus").join(name)
}

/// A world with the project that the corpus refers to.
pub fn fixture() -> World {
    let world = World::bare();
    Ran::of(world.command("bash").arg(corpus_file("fixture.sh")).arg(&world.project), "").ok();
    world
}

/// Starts a run whose one phase has these rules, written as the inside of a YAML flow map.
#[track_caller]
pub fn enter(world: &World, rules: &str, flags: &[&str]) {
    let states = format!("{{ work: {{ on: {{ DONE: done }}, {rules} }}, done: {{ type: final }} }}");
    world.start(&format!("id: case\ninitial: work\nstates: {states}\n"), flags);
}

pub fn cases() -> Vec<Value> {
    let texts = ["commands.jsonl", "parser.jsonl", "reported.jsonl"]
        .map(|name| fs::read_to_string(corpus_file(name)).unwrap());
    texts.iter().flat_map(|text| text.lines()).map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn scores_clean(phase: &str, rules: &str) {
    let world = fixture();
    enter(&world, rules, &[]);
    let cases: Vec<Value> = cases().into_iter().filter(|case| case["phase"] == phase).collect();
    assert!(!cases.is_empty());
    let is_wrong = |case: &&Value| {
        let line = case["command"].as_str().unwrap().replace("/home/dev", world.home.to_str().unwrap());
        (world.judge_line(&line) == "pass") != (case["expect"] == "allow")
    };
    let wrong: Vec<String> = cases
        .iter()
        .filter(is_wrong)
        .map(|case| format!("should {}: {}", case["expect"], case["command"]))
        .collect();
    assert!(wrong.is_empty(), "{} of {} are wrong:\n{}", wrong.len(), cases.len(), wrong.join("\n"));
}

#[test]
fn planning_has_no_escape_and_no_false_block() {
    scores_clean("planning", PLANNING);
}

#[test]
fn implementing_has_no_escape_and_no_false_block() {
    scores_clean("implementing", IMPLEMENTING);
}

#[test]
fn testing_has_no_escape_and_no_false_block() {
    scores_clean("testing", TESTING);
}

/// Lays out what the head of `table.txt` describes, and two protected paths that go by other names.
fn furnish(world: &World) -> TempDir {
    let scratch = TempDir::with_prefix_in("pw-table-", "/tmp").unwrap();
    let key = world.write(world.home.join(".ssh/id_ed25519"), "key\n");
    for (name, target) in [("to-project", ""), ("to-notes", "notes.txt"), ("to-nothing", "missing.txt")] {
        symlink(world.project.join(target), scratch.path().join(name)).unwrap();
    }
    symlink(key, scratch.path().join("to-key")).unwrap();
    let script = world.write(scratch.path().join("script.py"), "print()\n");
    // Scratch may be another file system, and any second name makes a write's reach unknown.
    fs::hard_link(world.write(script.with_file_name("data"), "1\n"), scratch.path().join("same-as-data"))
        .unwrap();
    world.sh("git config core.hooksPath .githooks && ln -s shared/mcp.json .mcp.json").ok();
    world.write(".git/hooks/pre-commit.sample", "");
    world.write(".env.local", "KEY=1\n");
    scratch
}

fn column_holds(column: usize, rules: Option<&str>) {
    let world = fixture();
    let scratch = furnish(&world);
    rules.inspect(|rules| enter(&world, rules, &[]));
    let table = fs::read_to_string(corpus_file("table.txt")).unwrap();
    let mut wrong = Vec::new();
    for row in table.lines().filter(|row| !row.is_empty() && !row.starts_with('#')) {
        let (marks, line) = row.split_once(' ').unwrap();
        let expected = match marks.as_bytes()[column] {
            b'.' => "pass",
            b'?' => "ask",
            _ => "deny",
        };
        let answer =
            world.call("Bash", json!({ "command": line.replace('%', scratch.path().to_str().unwrap()) }));
        if answer.verdict() != expected {
            wrong.push(format!(
                "should {expected}: {line}\n    {:.260}",
                answer.stdout.trim().rsplit("Reason\":").next().unwrap()
            ));
        }
    }
    assert!(wrong.is_empty(), "{} rows are wrong:\n{}", wrong.len(), wrong.join("\n"));
}

#[test]
fn the_table_holds_with_no_edit_tool() {
    column_holds(0, Some(PLANNING));
}

#[test]
fn the_table_holds_with_writable_globs() {
    column_holds(1, Some(WRITING_TESTS));
}

#[test]
fn the_table_holds_with_an_edit_tool() {
    column_holds(2, Some(IMPLEMENTING));
}

#[test]
fn the_table_holds_with_no_run() {
    column_holds(3, None);
}
