//! The audit log, and the commands that show it.

mod export;
mod log;
mod replay;
mod report;
#[cfg(target_os = "linux")]
mod watch;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::world::World;

/// `plan` only reads, and a person must open the way to `edit`.
pub const GATED: &str = "
id: gated
initial: plan
meta: { capture_output: true }
states:
  plan:
    allowed_tools: [Read, Bash]
    max_iterations: 5000
    on: { READY: { target: edit, requires_approval: true, approval_message: Is the plan good? } }
  edit:
    allowed_tools: [Read, Write, Bash]
    on: { DONE: { target: done, guard: signed_in }, BACK: plan }
  done: { type: final }
guards:
  signed_in: { field: auth, op: eq, value: granted }
";

/// Denied in `plan`, and full of what a terminal or a browser would act on.
const HOSTILE: &str =
    "echo '\x1b]0;owned\x07\x1b[2J\u{9b}31m\u{202e}\r</code><script>alert(1)</script>\n   99  forged' > x";

impl World {
    pub fn gated() -> Self {
        let world = Self::new();
        world.start(GATED, &[]);
        world
    }

    pub fn state_file(&self, name: &str) -> PathBuf {
        self.home.join(".local/state/phasewall").join(name)
    }

    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.state_file("phasewall.db")).unwrap()
    }

    pub fn logged(&self, filters: &[&str]) -> Vec<Value> {
        let log = self.phasewall(&[&["log", "--json"], filters].concat()).ok();
        log.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn judge_read(&self) -> String {
        self.call("Read", json!({ "file_path": self.project.join("notes.txt") })).verdict()
    }

    pub fn configure(&self, settings: &str) {
        self.write(self.home.join(".config/phasewall/config.yaml"), settings);
    }

    pub fn pass_the_gate(&self) {
        self.phasewall(&["transition", "READY"]).exits(1);
        self.phasewall(&["approve"]).ok();
    }
}

fn column<'a>(entries: &'a [Value], name: &str) -> Vec<&'a str> {
    entries.iter().map(|entry| entry[name].as_str().unwrap_or("-")).collect()
}

#[track_caller]
fn assert_stays_text(output: &str) {
    assert!(!output.contains(['\x1b', '\x07', '\r', '\u{9b}', '\u{202e}']), "{output:?}");
}
