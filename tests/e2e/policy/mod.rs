//! Tools, lists, limits, settings and `phasewall check`, through the real hook. No line is run.

mod commands;
mod explaining;
mod limits;
mod places;
mod settings;
mod tools;

use std::path::Path;

use serde_json::json;

use crate::corpus::{enter, fixture};
use crate::world::{Ran, World};

fn in_phase(rules: &str) -> World {
    let world = fixture();
    enter(&world, rules, &[]);
    world
}

#[track_caller]
fn lines_get(world: &World, expected: &str, lines: &[&str]) {
    let wrong: Vec<_> = lines.iter().filter(|line| world.judge_line(line) != expected).collect();
    assert!(wrong.is_empty(), "these should {expected}: {wrong:#?}");
}

#[track_caller]
fn tools_get(world: &World, expected: &str, tools: &[&str]) {
    let file = world.project.join("notes.txt");
    let input =
        json!({ "file_path": file, "notebook_path": file, "content": "", "pattern": "a", "prompt": "Go on" });
    let wrong: Vec<_> =
        tools.iter().filter(|tool| world.call(tool, input.clone()).verdict() != expected).collect();
    assert!(wrong.is_empty(), "these should {expected}: {wrong:#?}");
}

fn shell(world: &World, line: &str) -> Ran {
    world.call("Bash", json!({ "command": line }))
}

fn read(world: &World, path: impl AsRef<Path>) -> Ran {
    world.call("Read", json!({ "file_path": world.project.join(path) }))
}
