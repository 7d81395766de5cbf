//! A throwaway home with a git project in it, and a daemon of its own.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const SESSION: &str = "5f0c3b0e-7c1d-4a58-9d53-0d6f4c1b2a90";

pub struct World {
    pub home: PathBuf,
    pub project: PathBuf,
    /// The whole environment of everything that this world starts.
    pub env: BTreeMap<String, String>,
    root: TempDir,
    /// Apart from `root`, because a socket's path must be short.
    _runtime: TempDir,
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command, stdin: &str) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        let output = thread::scope(|scope| {
            // A program may refuse its input before it has read all of it.
            scope.spawn(move || drop(input.write_all(stdin.as_bytes())));
            child.wait_with_output().unwrap()
        });
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Asserts that stdout or stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "no {text:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// Claude Code's reading of a hook's answer: `pass`, `allow`, `ask` or `deny`.
    #[track_caller]
    pub fn verdict(&self) -> String {
        match self.code {
            Some(2) => "deny".into(),
            Some(0) if self.stdout.is_empty() => "pass".into(),
            Some(0) => {
                self.json()["hookSpecificOutput"]["permissionDecision"].as_str().unwrap_or("pass").into()
            }
            _ => panic!("a host would let this call through: {self:#?}"),
        }
    }
}

pub fn binaries() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_phasewall")).parent().unwrap()
}

/// Polls until `ready`, and fails if that takes so long that something must be wrong.
#[track_caller]
pub fn eventually(what: &str, mut ready: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !ready() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

impl World {
    /// The project has one commit, with `notes.txt` and `src/main.rs`.
    pub fn new() -> Self {
        let world = Self::bare();
        world.write("notes.txt", "alpha\n");
        world.write("src/main.rs", "fn main() {}\n");
        world.sh("git init -q -b main && git add -A && git commit -qm Start").ok();
        world
    }

    /// The project is an empty folder. It lies outside `/tmp`, which is scratch.
    pub fn bare() -> Self {
        let root = TempDir::with_prefix_in("world-", outside_any_repository()).unwrap();
        let runtime = TempDir::with_prefix_in("pw-", "/tmp").unwrap();
        let home = root.path().canonicalize().unwrap().join("dev");
        let project = home.join("project");
        fs::create_dir_all(&project).unwrap();
        // Git's upkeep would otherwise go on changing the project after a commit has returned.
        let git = "[user]\nname = dev\nemail = dev@example.com\n[gc]\nautoDetach = false\n";
        fs::write(home.join(".gitconfig"), git).unwrap();
        let env = [
            ("HOME", home.display().to_string()),
            ("XDG_RUNTIME_DIR", runtime.path().display().to_string()),
            ("PATH", format!("{}:{}", binaries().display(), env::var("PATH").unwrap())),
            ("LANG", "C.UTF-8".into()),
        ];
        Self {
            home,
            project,
            env: env.map(|(name, value)| (name.to_owned(), value)).into(),
            root,
            _runtime: runtime,
        }
    }

    /// A folder that is neither the home, the project nor scratch.
    pub fn outside(&self) -> &Path {
        self.root.path()
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.project);
        command
    }

    pub fn phasewall(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.command("phasewall").args(arguments), "")
    }

    /// Really runs a line in bash, in the project.
    pub fn sh(&self, line: &str) -> Ran {
        Ran::of(self.command("bash").args(["-c", line]), "")
    }

    /// `path` is relative to the project, or absolute.
    pub fn write(&self, path: impl AsRef<Path>, text: &str) -> PathBuf {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    /// Starts a run of a workflow that is given as YAML or JSON text.
    #[track_caller]
    pub fn start(&self, workflow: &str, flags: &[&str]) {
        let file = self.write(self.home.join("workflow.yaml"), workflow);
        self.phasewall(&[&["start", file.to_str().unwrap()], flags].concat()).ok();
    }

    pub fn status(&self) -> Value {
        self.phasewall(&["status", "--json"]).ok().json()
    }

    pub fn phase(&self) -> String {
        self.status()["phase"].as_str().unwrap_or("no run").to_owned()
    }

    /// A Claude Code payload for this event. `fields` add to the usual ones, or replace them.
    pub fn payload(&self, event: &str, fields: Value) -> String {
        let mut payload = json!({
            "session_id": SESSION,
            "transcript_path": self.home.join("transcript.jsonl"),
            "cwd": self.project,
            "permission_mode": "default",
            "hook_event_name": event,
        });
        payload.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        payload.to_string()
    }

    pub fn hook(&self, event: &str, fields: Value) -> Ran {
        Ran::of(self.command("phasewall-hook").arg("claude"), &self.payload(event, fields))
    }

    /// The hook's answer to a tool call, which is judged and never run.
    pub fn call(&self, tool: &str, input: Value) -> Ran {
        self.hook("PreToolUse", json!({ "tool_name": tool, "tool_input": input }))
    }

    pub fn judge_line(&self, line: &str) -> String {
        self.call("Bash", json!({ "command": line })).verdict()
    }

    pub fn judge_write(&self, path: impl AsRef<Path>) -> String {
        self.call("Write", json!({ "file_path": self.project.join(path), "content": "x\n" })).verdict()
    }

    pub fn daemon_pid(&self) -> Option<rustix::process::Pid> {
        let pid = self.phasewall(&["daemon", "status", "--json"]).json()["pid"].as_i64()?;
        rustix::process::Pid::from_raw(pid.try_into().unwrap())
    }

    pub fn kill_daemon(&self) {
        rustix::process::kill_process(self.daemon_pid().unwrap(), rustix::process::Signal::KILL).unwrap();
    }
}

impl Drop for World {
    fn drop(&mut self) {
        // A daemon that this misses ends by itself once its state folder is gone.
        drop(self.command("phasewall").args(["daemon", "stop"]).current_dir("/").output());
    }
}

/// Inside this repository's `target`, a bare world would count as part of our own git project.
fn outside_any_repository() -> PathBuf {
    let folder = PathBuf::from(env::var_os("HOME").unwrap()).join(".cache/phasewall-tests");
    fs::create_dir_all(&folder).unwrap();
    folder
}
