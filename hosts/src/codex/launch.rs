//! Codex under the executor.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use phasewall_workflows::policy::Capability;
use serde_json::{Value, json};

use super::{Codex, config_folder, users_settings, wiring};
use crate::install::{self, Site};
use crate::launch::{self, Figures, Launch, Launcher, Reader, Sign, kind, text};

/// The file that Codex says its `--config` flags came from.
const FLAGS_FILE: &str = "/<session-flags>/config.toml";

const ANSWER: Figures = Figures {
    input: &["/input_tokens"],
    cached: "/cached_input_tokens",
    output: &["/output_tokens"],
    cost: None,
};

impl Launcher for Codex {
    fn tiers(&self) -> Option<[&'static str; 3]> {
        Some(["gpt-6-luna", "gpt-6.2-sol", "gpt-6.3-astra"])
    }

    fn own_name<'a>(&self, model: &'a str) -> &'a str {
        launch::without_provider(model)
    }

    fn ends_turn_when_told(&self) -> bool {
        false
    }

    fn prepare(&self, command: &mut Command, launch: &Launch) -> io::Result<()> {
        let mut entries = wiring::settings(launch.site);
        if !launch.is_installed(self) {
            entries.extend(install::hook_groups(self, launch.site));
            entries.extend(wiring::trust(launch.site, Path::new(FLAGS_FILE)).0);
        }
        let tables = launch::settings_of(entries);
        let mut overrides: Vec<_> = tables
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, value)| (key.as_str(), value.clone()))
            .collect();

        // A resumed thread keeps its last model and effort, so the user's own are named again.
        let users = |key| install::setting(&users_settings(launch.site), &[key]);
        let effort = launch.effort.map(|effort| json!(if effort == "off" { "low" } else { effort }));
        let model = launch.model.map(|model| json!(model));
        for (key, value) in [("model", model), ("model_reasoning_effort", effort)] {
            overrides.extend(value.or_else(|| users(key)).map(|value| (key, value)));
        }
        overrides.extend([("features.hooks", json!(true)), ("approval_policy", json!("never"))]);
        // Otherwise it tells the model after each handover that the user interrupted it on purpose.
        overrides.push(("agents.interrupt_message", json!(false)));
        if users("sandbox_mode").is_none_or(|mode| mode == "read-only") {
            overrides.push(("sandbox_mode", json!("workspace-write")));
        }
        // No hook sees a search, which runs on OpenAI's side.
        if !launch.tools.contains(&Capability::WebSearch) {
            overrides.push(("web_search", json!("disabled")));
        }
        if !launch.tools.contains(&Capability::Delegate) {
            overrides.push(("agents.enabled", json!(false)));
        }

        command.arg("exec").args(launch.session.map(|_| "resume")).args(["--json", "--skip-git-repo-check"]);
        command.args(
            overrides.iter().map(|(key, value)| format!("--config={key}={}", install::inline_toml(value))),
        );
        command.args(launch.session).arg("-");
        Ok(())
    }

    fn reader(&self, site: &Site) -> Box<dyn Reader> {
        let sessions = config_folder(&site.home).join("sessions");
        Box::new(Rollouts { sessions, began: SystemTime::now(), thread: None, read: BTreeMap::new() })
    }
}

/// An interrupted turn prints no usage, but the thread's rollout records each answer at once.
/// Subagents have rollouts of their own, whose records name the same session.
struct Rollouts {
    sessions: PathBuf,
    began: SystemTime,
    thread: Option<String>,
    /// How far each file has been read.
    read: BTreeMap<PathBuf, u64>,
}

impl Reader for Rollouts {
    fn read(&mut self, line: &Value) -> Vec<Sign> {
        let sign = match (kind(line, "/type"), kind(line, "/item/type")) {
            ("thread.started", _) => {
                self.thread = text(line, "/thread_id");
                self.thread.clone().map(Sign::Session)
            }
            ("item.completed", "agent_message") => text(line, "/item/text").map(Sign::Said),
            ("turn.failed", _) => text(line, "/error/message").map(Sign::Error),
            ("error", _) => text(line, "/message").map(Sign::Error),
            _ => None,
        };
        sign.into_iter().collect()
    }

    fn catch_up(&mut self) -> Vec<Sign> {
        let children =
            |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let is_recent = |file: &PathBuf| {
            file.metadata().and_then(|found| found.modified()).is_ok_and(|at| at >= self.began)
        };
        // They lie in YEAR/MONTH/DAY.
        let days = children(self.sessions.clone()).flat_map(children).flat_map(children);
        let files: Vec<_> = days.flat_map(children).filter(is_recent).collect();
        files.into_iter().flat_map(|file| self.new_answers(file).unwrap_or_default()).collect()
    }
}

impl Rollouts {
    fn new_answers(&mut self, file: PathBuf) -> io::Result<Vec<Sign>> {
        let Some(thread) = &self.thread else { return Ok(Vec::new()) };
        let began = jiff::Timestamp::try_from(self.began).map_err(io::Error::other)?;
        let mut lines = BufReader::new(File::open(&file)?);
        let offset = self.read.entry(file).or_default();
        lines.seek(SeekFrom::Start(*offset))?;
        let (mut answers, mut line) = (Vec::new(), String::new());
        // A line without its end is still being written.
        while lines.read_line(&mut line).is_ok() && line.ends_with('\n') {
            *offset += line.len() as u64;
            let record: Option<Value> =
                line.contains("token_usage_record").then(|| serde_json::from_str(&line).ok()).flatten();
            answers.extend(record.and_then(|record| {
                let is_ours = text(&record, "/payload/session_id").as_ref() == Some(thread)
                    && text(&record, "/timestamp")?.parse::<jiff::Timestamp>().ok()? >= began;
                let tokens = ANSWER.tokens(record.pointer("/payload/usage").filter(|_| is_ours)?);
                Some(Sign::Answer { model: text(&record, "/payload/model"), tokens })
            }));
            line.clear();
        }
        Ok(answers)
    }
}
