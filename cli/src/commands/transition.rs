//! `phasewall transition`

use std::process::ExitCode;
use std::time::Duration;

use phasewall_hosts::wording::{self, Way};
use phasewall_protocol::{Client, Outcome, proof};
use phasewall_workflows::definition::Context;
use phasewall_workflows::machine::Move;

use crate::exit::{NO, Refusal};
use crate::gate::diff_at_gate;
use crate::person;
use crate::terminal::say;

/// Hosts end a shell command after two minutes, so an agent gets an answer before that.
const AGENT_PATIENCE: Duration = Duration::from_secs(100);
const PERSON_PATIENCE: Duration = Duration::from_hours(24);

#[derive(clap::Args)]
pub struct Transition {
    event: String,
    /// A JSON object for the guards to see, which then joins the run's context
    #[arg(long, value_name = "JSON", value_parser = super::json_object)]
    data: Option<Context>,
    /// The branch of a fork that the event is for
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
}

impl Transition {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let caller = person::caller()?;
        let for_agent = caller.host.is_some();
        let patience = if for_agent { AGENT_PATIENCE } else { PERSON_PATIENCE };
        let (event, data, branch) = (self.event.clone(), self.data.unwrap_or_default(), self.branch);
        let request =
            phasewall_protocol::Transition { caller, event, data, branch, patience, nonce: proof::nonce()? };
        let moved = Client::from_env()?.with_deadline(patience + Duration::from_secs(10)).ask(request)?;

        let (from, to) = (&moved.from, &moved.run.phase);
        let (headline, code) = match &moved.outcome {
            Outcome::Changed(Move::BranchFinished(branch)) => {
                (format!("Branch '{branch}' is finished."), ExitCode::SUCCESS)
            }
            Outcome::Changed(_) => (format!("Moved from '{from}' to '{to}'."), ExitCode::SUCCESS),
            Outcome::Gated => (format!("{} waits for a person's approval.", self.event), ExitCode::from(NO)),
            Outcome::Checking(line) => {
                let again =
                    format!("`{line}` is still running. Send {} again to wait for its result.", self.event);
                return Err(Refusal(again).into());
            }
        };
        say(headline)?;
        say(wording::briefing(&moved.run, Way::Shell, false))?;
        if let Some(diff) = diff_at_gate(&moved.run).filter(|_| !for_agent) {
            say(format!("\n{}", diff.trim_end()))?;
        }
        Ok(code)
    }
}
