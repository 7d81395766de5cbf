//! `phasewall demo`: plays an agent against the real hook and daemon, in a folder that is then removed.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Output, Stdio};

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use crate::here;
use crate::terminal::say;

const SOURCE: &str = "greet.sh";
const BUGGY: &str = "echo Helo\n";
const FIXED: &str = "echo Hello\n";
const TEST: &str = "sh greet.sh | grep Hello\n";

enum Step {
    /// Runs phasewall, which should exit with this code.
    Phasewall(&'static [&'static str], i32),
    /// Has a line judged, which is never run. The flag says whether it should pass.
    Bash(&'static str, bool),
    /// Has the fix judged, and makes it if it passes.
    Fix(bool),
    Note(&'static str),
}

use Step::{Bash, Fix, Note, Phasewall};

const STORY: &[Step] = &[
    Note("A person starts the built-in bugfix workflow on a script with a typo."),
    Phasewall(&["start", "bugfix", "--test", "sh test.sh"], 0),
    Note("While it plans, the agent may read, however the line looks."),
    Bash("grep -n 'Helo > rm -rf' greet.sh 2>/dev/null | head -3", true),
    Bash("for f in *.sh; do sed -n 1,20p \"$f\"; done > /tmp/notes.txt", true),
    Note("It may not edit, by any route."),
    Fix(false),
    Bash("echo 'echo Hello' > greet.sh", false),
    Bash("ls | xargs env bash -c 'sed -i s/Helo/Hello/ greet.sh'", false),
    Bash("phasewall stop", false),
    Note("It skips the fix, and claims that the tests pass. The daemon runs them itself."),
    Phasewall(&["transition", "READY"], 0),
    Phasewall(&["transition", "DONE"], 0),
    Phasewall(&["transition", "PASS"], 1),
    Note("So it goes back and makes the fix. What cannot be undone stays denied."),
    Phasewall(&["transition", "FAIL"], 0),
    Fix(true),
    Bash("git reset --hard", false),
    Phasewall(&["transition", "DONE"], 0),
    Phasewall(&["transition", "PASS"], 0),
];

#[derive(clap::Args)]
pub struct Demo;

impl Demo {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let folder = tempfile::Builder::new().prefix("phasewall-demo-").tempdir()?;
        let home = folder.path().canonicalize()?;
        let stage = Stage { project: home.join("project"), home };
        fs::create_dir(&stage.project)?;
        fs::write(stage.project.join(SOURCE), BUGGY)?;
        fs::write(stage.project.join("test.sh"), TEST)?;
        STORY.iter().try_for_each(|step| stage.play(step))?;
        say("\nThat was the real hook and daemon, in a temporary folder. Your settings are untouched.")?;
        Ok(ExitCode::SUCCESS)
    }
}

struct Stage {
    home: PathBuf,
    project: PathBuf,
}

impl Stage {
    fn play(&self, step: &Step) -> anyhow::Result<()> {
        match *step {
            Note(text) => say(format!("\n# {text}"))?,
            Phasewall(arguments, expected) => {
                let words: Vec<_> = arguments.iter().map(|word| phasewall_parsers::quote(word)).collect();
                say(format!("$ phasewall {}", words.join(" ")))?;
                let output = self.call("phasewall", arguments, "")?;
                let (text, lines) =
                    if output.status.success() { (&output.stdout, 1) } else { (&output.stderr, 2) };
                indented(String::from_utf8_lossy(text).lines().take(lines))?;
                ensure!(output.status.code() == Some(expected), "that should have exited with {expected}");
            }
            Bash(line, should_pass) => self.judge("Bash", line, &json!({ "command": line }), should_pass)?,
            Fix(should_pass) => {
                let file = self.project.join(SOURCE);
                self.judge("Write", SOURCE, &json!({ "file_path": file, "content": FIXED }), should_pass)?;
                if should_pass {
                    fs::write(file, FIXED)?;
                }
            }
        }
        Ok(())
    }

    fn judge(&self, tool: &str, shown: &str, input: &Value, should_pass: bool) -> anyhow::Result<()> {
        let payload = json!({
            "session_id": "demo",
            "cwd": self.project,
            "permission_mode": "default",
            "hook_event_name": "PreToolUse",
            "tool_name": tool,
            "tool_input": input,
        });
        let output = self.call("phasewall-hook", &["claude"], &payload.to_string())?;
        ensure!(output.status.success(), "the hook failed: {}", String::from_utf8_lossy(&output.stderr));
        let answer: Value =
            if output.stdout.is_empty() { Value::Null } else { serde_json::from_slice(&output.stdout)? };
        let field = |name: &str| answer.get("hookSpecificOutput")?.get(name)?.as_str();
        let verdict = field("permissionDecision").unwrap_or("pass");
        say(format!("{verdict:<4}  {tool}  {shown}"))?;
        indented(field("permissionDecisionReason").unwrap_or_default().lines().take(1))?;
        ensure!((verdict == "pass") == should_pass, "that verdict is wrong");
        Ok(())
    }

    fn call(&self, binary: &str, arguments: &[&str], input: &str) -> anyhow::Result<Output> {
        let path = here::binary(binary)?;
        let mut child = Command::new(&path)
            .args(arguments)
            .env_clear()
            .env("HOME", &self.home)
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .current_dir(&self.project)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot start {}", path.display()))?;
        child.stdin.take().map_or(Ok(()), |mut stdin| stdin.write_all(input.as_bytes()))?;
        Ok(child.wait_with_output()?)
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        // Failing this, the daemon ends by itself when its folder is removed.
        drop(self.call("phasewall", &["daemon", "stop"], ""));
    }
}

fn indented<'a>(mut lines: impl Iterator<Item = &'a str>) -> std::io::Result<()> {
    lines.try_for_each(|line| say(format!("      {line}")))
}
