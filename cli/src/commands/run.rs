//! `phasewall run`

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use phasewall_hosts::{HOSTS, Host};
use phasewall_protocol::RunId;

use super::controls::duration;
use crate::executor::{self, Limits, Task};
use crate::person;

const EXIT_CODES: &str = "Exit codes: 0 completed, 1 ended in a failing state or was refused, 2 wrong usage or a \
                          broken host, 3 stopped by a limit or a person, 130 interrupted.";

#[derive(clap::Args)]
#[command(after_help = EXIT_CODES)]
pub struct Run {
    /// The agent that does the work
    #[arg(long, value_parser = launchable_host(), required_unless_present = "resume")]
    host: Option<&'static dyn Host>,
    /// A name from `phasewall list`, or a workflow file
    #[arg(long, value_name = "NAME|FILE", required_unless_present = "resume")]
    workflow: Option<String>,
    /// Work in this folder
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Work in a new git worktree, on a branch of its own
    #[arg(long)]
    worktree: bool,
    /// Have the kernel hold the agent's commands to the phase too (Linux)
    #[arg(long)]
    hardened: bool,
    /// The command behind @test, for this run
    #[arg(long, value_name = "CMD")]
    test: Option<String>,
    /// The model for phases that name none
    #[arg(long)]
    model: Option<String>,
    /// The effort for phases that name none
    #[arg(long, value_name = "LEVEL")]
    effort: Option<String>,
    /// Go on with a run that was stopped: this one, or the latest in this project
    #[arg(long, value_name = "RUN", conflicts_with_all = ["worktree", "hardened", "test", "model", "effort"])]
    resume: Option<Option<RunId>>,
    /// Print one JSON event a line
    #[arg(long)]
    json: bool,
    /// Stop after this long, not counting waits for a person
    #[arg(long, visible_alias = "max-time", value_name = "DURATION", value_parser = duration, default_value = "4h")]
    timeout: Duration,
    /// Stop once the run has used this many tokens, in and out
    #[arg(long, value_name = "COUNT")]
    max_tokens: Option<u64>,
    /// Stop when the agent has ended this many turns in a row without a transition
    #[arg(long, value_name = "COUNT", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    max_idle_turns: u32,
    /// Stop when the model has answered this often without a transition
    #[arg(long, value_name = "COUNT", default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..))]
    max_answers: u32,
    /// Give up on a host that prints nothing for this long
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "15m")]
    max_silence: Duration,
    /// The task. With --resume, anything more that the agent should know
    #[arg(value_name = "PROMPT", required_unless_present = "resume")]
    prompt: Vec<String>,
}

fn launchable_host() -> impl TypedValueParser<Value = &'static dyn Host> {
    let names = HOSTS.iter().filter(|host| host.launcher().is_some()).map(|host| host.name());
    PossibleValuesParser::new(names).try_map(|name| phasewall_hosts::named(&name).ok_or("no such host"))
}

impl Run {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        person::require("run")?;
        // A workflow file is named from where the person stands.
        let file = self
            .workflow
            .as_ref()
            .map(std::path::absolute)
            .transpose()?
            .filter(|file| file.is_file() && self.cwd.is_some());
        let workflow = file.map(|file| file.display().to_string()).or(self.workflow);
        if let Some(cwd) = &self.cwd {
            std::env::set_current_dir(cwd).with_context(|| format!("cannot enter {}", cwd.display()))?;
        }
        let Self { worktree, hardened, test, model, effort, .. } = self;
        let prompt = self.prompt.join(" ");
        let begun = match (self.resume, self.host, workflow) {
            (None, Some(host), Some(workflow)) => {
                anyhow::ensure!(!prompt.trim().is_empty(), "the prompt is empty");
                executor::begin(Task { host, workflow, prompt, worktree, hardened, test, model, effort })?
            }
            (run, ..) => executor::resume(run.flatten(), &prompt)?,
        };
        let limits = Limits {
            time: self.timeout,
            tokens: self.max_tokens,
            idle_turns: self.max_idle_turns,
            answers: self.max_answers,
            silence: self.max_silence,
        };
        executor::carry(begun, limits, self.json)
    }
}
