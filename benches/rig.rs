//! A throwaway home and project, with a daemon of its own.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Options;

const WORKFLOW: &str = "
id: bench
initial: planning
states:
  planning: {allowed_tools: [Read, Bash], on: {READY: editing, AGAIN: planning}}
  editing: {allowed_tools: [Read, Write, Bash], on: {DONE: done}}
  done: {type: final}
";

pub struct Rig {
    pub home: PathBuf,
    pub project: PathBuf,
    binaries: PathBuf,
    root: TempDir,
}

impl Rig {
    /// It lies in the user's cache, because the temp folders are scratch.
    pub fn new(options: &Options) -> anyhow::Result<Self> {
        let cache = PathBuf::from(env::var_os("HOME").context("HOME is not set")?).join(".cache");
        fs::create_dir_all(&cache)?;
        let root = TempDir::with_prefix_in("pw-", cache)?;
        let home = root.path().canonicalize()?;
        let rig = Self { project: home.join("project"), home, binaries: options.binaries.clone(), root };
        fs::create_dir_all(rig.project.join("src"))?;
        fs::write(rig.project.join("src/main.rs"), "fn main() {}\n")?;
        fs::write(rig.home.join("bench.yaml"), WORKFLOW)?;
        rig.run("git", &["init", "--quiet"])?;
        Ok(rig)
    }

    /// With a run in `planning` or `editing`.
    pub fn in_phase(options: &Options, phase: &str, flags: &[&str]) -> anyhow::Result<Self> {
        let rig = Self::new(options)?;
        rig.run("phasewall", &[&["start", "../bench.yaml"], flags].concat())?;
        rig.run("phasewall", &["force", phase])?;
        Ok(rig)
    }

    /// The program is named by its whole path, so that no search for it is timed.
    pub fn command(&self, program: &str, arguments: &[impl AsRef<OsStr>]) -> Command {
        let inherited = env::var_os("PATH").unwrap_or_default();
        let folders: Vec<_> =
            [self.binaries.clone()].into_iter().chain(env::split_paths(&inherited)).collect();
        let found = folders.iter().map(|folder| folder.join(program)).find(|file| file.is_file());
        let mut command = Command::new(found.unwrap_or_else(|| program.into()));
        command.args(arguments).current_dir(&self.project).stdin(Stdio::null());
        command.env_clear().env("HOME", &self.home).envs(env::join_paths(folders).map(|path| ("PATH", path)));
        command
    }

    pub fn run(&self, program: &str, arguments: &[&str]) -> anyhow::Result<String> {
        let output =
            self.command(program, arguments).output().with_context(|| format!("cannot run {program}"))?;
        ensure!(
            output.status.success(),
            "{program} {arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(String::from_utf8(output.stdout)?)
    }

    /// A file with a hook's input.
    pub fn payload(&self, event: &str, mut fields: Value) -> anyhow::Result<PathBuf> {
        let usual = [
            ("session_id", json!("5f0c3b0e-7c1d-4a58-9d53-0d6f4c1b2a90")),
            ("transcript_path", json!(self.home.join("transcript.jsonl"))),
            ("cwd", json!(self.project)),
            ("permission_mode", json!("default")),
            ("hook_event_name", json!(event)),
            ("tool_use_id", json!("toolu_01")),
        ];
        let members = fields.as_object_mut().context("a payload is an object")?;
        usual.into_iter().for_each(|(key, value)| _ = members.entry(key).or_insert(value));
        let (file, path) = tempfile::NamedTempFile::new_in(self.root.path())?.keep()?;
        serde_json::to_writer(std::io::BufWriter::new(file), &fields)?;
        Ok(path)
    }

    pub fn call(&self, tool: &str, input: Value) -> anyhow::Result<PathBuf> {
        self.payload("PreToolUse", json!({ "tool_name": tool, "tool_input": input }))
    }

    pub fn shell_call(&self, line: &str) -> anyhow::Result<PathBuf> {
        self.call("Bash", json!({ "command": line }))
    }

    pub fn hook(&self, host: &str) -> Command {
        self.command("phasewall-hook", &[host])
    }

    pub fn daemon_megabytes(&self) -> anyhow::Result<f64> {
        let status: Value = serde_json::from_str(&self.run("phasewall", &["daemon", "status", "--json"])?)?;
        let pid = status.get("pid").context("no daemon runs")?.to_string();
        Ok(self.run("ps", &["-o", "rss=", "-p", &pid])?.trim().parse::<f64>()? * 1024.0 / 1e6)
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        // Failing this, the daemon ends by itself when its folder is removed.
        drop(self.run("phasewall", &["daemon", "stop"]));
    }
}
