//! `phasewall status`

use std::process::ExitCode;

use phasewall_hosts::wording::{self, Way};
use phasewall_protocol::{Caller, Client, Job, RunStatus, RunView};
use serde_json::json;

use crate::gate::diff_at_gate;
use crate::person;
use crate::terminal::{say, say_json};

#[derive(clap::Args)]
pub struct Status {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Print one line for a status bar, or nothing with no run
    #[arg(long, visible_alias = "short", conflicts_with = "json")]
    line: bool,
}

impl Status {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let caller = person::caller()?;
        let (client, for_person) = (Client::from_env()?, caller.host.is_none());
        match client.ask(phasewall_protocol::Status { caller: caller.clone() })? {
            Some(run) if self.json => say_json(&run)?,
            Some(run) if self.line => say(one_line(&run))?,
            Some(run) => {
                // Only a run of the executor's has a job.
                if for_person && client.ask(Job { caller: Caller { run: Some(run.id), ..caller } }).is_ok() {
                    let (id, folder) = (run.id, run.project.display());
                    say(format!(
                        "Run {id} holds only the agent that `phasewall run` launches, in {folder}."
                    ))?;
                }
                say(wording::briefing(&run, Way::Shell, false))?;
                if let Some(diff) = diff_at_gate(&run).filter(|_| for_person) {
                    say(format!("\n{}", diff.trim_end()))?;
                }
            }
            None if self.json => {
                say_json(
                    &json!({ "workflow": null, "phase": null, "status": "none", "hardened": false, "context": {} }),
                )?;
            }
            None if self.line => {}
            None => {
                say("No run holds this folder. Start one with `phasewall start NAME`; see `phasewall list`.")?
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn one_line(run: &RunView) -> String {
    let notes = [
        Some(run.status.as_str()).filter(|status| run.status != RunStatus::Active && *status != run.phase),
        run.hardened.then_some("hardened"),
        run.observed.then_some("observed"),
    ];
    let notes: String = notes.into_iter().flatten().map(|note| format!(" [{note}]")).collect();
    format!("{}: {}{notes}", run.workflow, run.phase).replace('\n', " ")
}
