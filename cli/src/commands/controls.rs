//! A person's controls: `stop`, `pause`, `resume`, `force`, `approve` and `reject`.

use std::process::ExitCode;
use std::time::Duration;

use phasewall_protocol::{Client, Order};
use phasewall_workflows::definition::Context;

use crate::person;
use crate::terminal::say;

#[derive(clap::Subcommand)]
pub enum Control {
    /// End the run
    Stop,
    /// Let the agent work as if there were no run
    Pause {
        /// Resume after this long, such as 10m
        #[arg(long = "for", value_name = "DURATION", value_parser = duration)]
        span: Option<Duration>,
    },
    /// End a pause
    Resume,
    /// Move the run to any phase, past guards and gates
    Force {
        phase: String,
        /// A JSON object that joins the run's context
        #[arg(long, value_name = "JSON", value_parser = super::json_object)]
        data: Option<Context>,
    },
    /// Open a gate, waive a failed check, or let one denied call run once
    Approve {
        /// Needed only if several things wait
        id: Option<i64>,
    },
    /// Turn down a gate, a waiver or a denied call
    Reject {
        /// Needed only if several things wait
        id: Option<i64>,
    },
}

impl Control {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (name, order) = match self {
            Self::Stop => ("stop", Order::Stop),
            Self::Pause { span } => ("pause", Order::Pause(span)),
            Self::Resume => ("resume", Order::Resume),
            Self::Force { phase, data } => {
                ("force", Order::Force { phase, context: data.unwrap_or_default() })
            }
            Self::Approve { id } => ("approve", Order::Approve(id)),
            Self::Reject { id } => ("reject", Order::Reject(id)),
        };
        person::require(name)?;
        let client = Client::from_env()?;
        let done = client.ask(phasewall_protocol::Control {
            caller: person::caller()?,
            proof: client.proof()?,
            order,
        })?;
        say(done.summary)?;
        Ok(ExitCode::SUCCESS)
    }
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let span = text.parse::<jiff::SignedDuration>().ok().and_then(|span| Duration::try_from(span).ok());
    span.filter(|span| !span.is_zero()).ok_or_else(|| "expected a duration such as 90s, 10m or 2h".into())
}
