//! `phasewall daemon`

use std::fs::File;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use phasewall_protocol::{Client, Ping, Shutdown};
use serde_json::json;

use crate::exit::NO;
use crate::person;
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
    /// Stop the daemon. Runs are kept, and the next call starts it again
    Stop,
}

impl Daemon {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let client = Client::from_env()?;
        let Self::Status { json } = self else {
            person::require("daemon stop")?;
            say(if stop(&client)? { "The daemon has stopped." } else { NOT_RUNNING })?;
            return Ok(ExitCode::SUCCESS);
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

/// Stops the daemon and waits until it has let go of its files. False if none was running.
pub fn stop(client: &Client) -> anyhow::Result<bool> {
    let was_running = client.ask_if_running(Ping)?.is_some();
    if was_running {
        client.ask_if_running(Shutdown { proof: client.proof()? })?;
        let lock = File::open(client.folders().daemon_lock())?;
        // Another client may start the next daemon at once, and then the lock never comes free.
        let deadline = Instant::now() + Duration::from_secs(2);
        while lock.try_lock_shared().is_err() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    Ok(was_running)
}
