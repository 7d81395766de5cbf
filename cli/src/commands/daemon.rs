//! `phasewall daemon`

use std::process::ExitCode;
use std::time::Duration;

use phasewall_daemon::{Lock, Repaired};
use phasewall_protocol::{Client, Ping};
use serde_json::json;

use crate::exit::NO;
use crate::person;
use crate::service::stop;
use crate::terminal::{say, say_json};

const NOT_RUNNING: &str = "The daemon is not running. It starts when it is needed.";

#[derive(clap::Subcommand)]
pub enum Daemon {
    /// Show whether the daemon runs; exit 1 if it does not
    Status {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Stop the daemon, even one that hangs. Runs are kept, and the next call starts it again
    Stop,
    /// Set a damaged database aside, and start a new one with the runs that can still be read
    Repair,
}

impl Daemon {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let client = Client::from_env()?;
        let json = match self {
            Self::Status { json } => json,
            Self::Repair => return repair(&client),
            Self::Stop => {
                person::require("daemon stop")?;
                say(if stop(&client)? { "The daemon has stopped." } else { NOT_RUNNING })?;
                return Ok(ExitCode::SUCCESS);
            }
        };
        let info = client.ask_if_running(Ping)?;
        match &info {
            Some(info) if json => say_json(info)?,
            Some(info) => say(format!(
                "phasewalld {} runs as process {}, with {} run(s).",
                info.version, info.pid, info.runs
            ))?,
            None if json => say_json(&json!({ "pid": null }))?,
            None => say(NOT_RUNNING)?,
        }
        Ok(if info.is_some() { ExitCode::SUCCESS } else { ExitCode::from(NO) })
    }
}

fn repair(client: &Client) -> anyhow::Result<ExitCode> {
    person::require("daemon repair")?;
    let folders = client.folders();
    // A busy agent may start the next daemon in between.
    let mut attempts = 0;
    let _lock = loop {
        stop(client)?;
        match Lock::take(folders, Duration::from_millis(20)) {
            Err(_) if attempts < 100 => attempts += 1,
            lock => break lock?,
        }
    };
    let repaired = phasewall_daemon::repair(folders).map_err(|error| error.explained(folders))?;
    let Some(Repaired { damage, set_aside, kept }) = repaired else {
        say("The database is sound, and was left as it is.")?;
        return Ok(ExitCode::SUCCESS);
    };
    say(format!("The database was damaged: {damage}."))?;
    say(format!("What is left of it, with the log so far, is in {}.", set_aside.display()))?;
    for run in kept {
        say(format!(
            "Kept run {}: '{}' in '{}', for {}.",
            run.id,
            run.workflow,
            run.phase,
            run.project.display()
        ))?;
    }
    say("A run that is not named here holds nobody now. Start it again with `phasewall start`.")?;
    Ok(ExitCode::SUCCESS)
}
