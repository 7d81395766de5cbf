//! Hardened mode, from outside. The sandbox's own tests try the system calls one by one.

mod claude;
mod corpus;
mod lifetime;
mod phases;
mod work;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::world::{Ran, World};

const WORKFLOW: &str = "
id: hardened
initial: planning
states:
  planning:
    allowed_tools: [Read, Bash]
    on: { READY: implementing, RED: writing_tests, TEST: testing }
  writing_tests:
    allowed_tools: [Read, Edit, Bash]
    writable: ['tests/**', '!tests/golden/**', '*.md']
    on: { DONE: testing }
  implementing:
    allowed_tools: [Read, Edit, Write, Bash]
    on: { DONE: testing }
  testing:
    allowed_tools: [Read, Bash]
    allowed_commands: [pytest, cargo test, npm test, ./listed.sh, git commit, git add]
    on: { PASS: done, FAIL: implementing }
  done: { type: final }
";

/// Wires Claude Code, starts a hardened run, and takes these transitions.
fn harden(mut world: World, events: &[&str]) -> World {
    wire(&mut world);
    world.start(WORKFLOW, &["--hardened"]);
    for event in events {
        world.phasewall(&["transition", event]).ok();
    }
    world
}

/// Gives the world's processes the variable that Claude Code would take from its settings.
fn wire(world: &mut World) {
    world.phasewall(&["install", "claude"]).ok();
    let settings = fs::read_to_string(world.home.join(".claude/settings.json")).unwrap();
    let settings: serde_json::Value = serde_json::from_str(&settings).unwrap();
    let shell = settings["env"]["CLAUDE_CODE_SHELL"].as_str().unwrap();
    world.env.insert("CLAUDE_CODE_SHELL".into(), shell.into());
}

/// The wrapper as Claude Code's shell, where it judges nothing and so only the kernel holds the line.
fn shell(world: &World, line: &str) -> Command {
    let mut command = world.command(&world.env["CLAUDE_CODE_SHELL"]);
    command.args(["-c", line]);
    command
}

fn run(world: &World, line: &str) -> Ran {
    Ran::of(&mut shell(world, line), "")
}

/// Runs a line from a script outside the project, which no parser sees into.
fn hidden(world: &World, line: &str) -> Ran {
    let script = world.write(world.outside().join("hidden.sh"), line);
    run(world, &format!("bash {}", script.display()))
}

/// Any change to a file moves its time of change, and any new or lost name its folder's.
fn snapshot(folder: &Path) -> BTreeMap<PathBuf, (u64, u32, u64, i64, i64)> {
    let mut found = BTreeMap::new();
    let mut pending = vec![folder.to_owned()];
    while let Some(path) = pending.pop() {
        let seen = path.symlink_metadata().unwrap();
        if seen.is_dir() {
            pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        }
        found.insert(path, (seen.ino(), seen.mode(), seen.len(), seen.ctime(), seen.ctime_nsec()));
    }
    found
}

fn refusals(world: &World) -> Vec<serde_json::Value> {
    let log = world.phasewall(&["log", "--json", "--kind", "refusal"]).ok();
    log.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
